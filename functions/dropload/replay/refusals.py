"""Refusing an undo or a reload, unless the operator has accepted that refusal."""

from collections.abc import Collection, Sequence

from dropload.core.problems import Problem, ProblemError
from dropload.replay.codes import ReplayCode
from dropload.state.deliveries import Delivery

_FILES_NAMED = 5


def refusal(code: ReplayCode, cause: str, remedy: str) -> ProblemError:
    """Return a refusal that nothing overrules."""
    return ProblemError(Problem(code=code, cause=cause, for_operator=remedy))


class Consent:
    """The refusals that the operator has accepted, and which of them have come up."""

    def __init__(self, accepted: Collection[str]) -> None:
        self._accepted = accepted
        self.overruled: set[ReplayCode] = set()

    def covers(self, code: ReplayCode) -> bool:
        return code in self._accepted

    def require(self, code: ReplayCode, cause: str, *, in_order_to: str, other_remedy: str = "") -> None:
        """Raise ProblemError unless this refusal was accepted. `in_order_to` says what accepting it does."""
        if not self.covers(code):
            offer = f"To {in_order_to}, add `--accept {code}`."
            raise refusal(code, cause, f"{other_remedy} {offer}" if other_remedy else offer)
        self.overruled.add(code)


def named(deliveries: Sequence[Delivery]) -> str:
    """List the first few deliveries for a message."""
    names = ", ".join(delivery.label for delivery in deliveries[:_FILES_NAMED])
    rest = len(deliveries) - _FILES_NAMED
    return f"{names} and {rest:,} more" if rest > 0 else names
