"""The drops that wait for one table, and the rules for which of them may go next."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from msgspec import Struct, field

from dropload.pipeline.waiting import Deferred, queued_behind
from dropload.state.attempts import Attempts
from dropload.state.drops import Drop

_SUSPECT_GROUPS = 8


class Blockers:
    """Drops that stay in the bucket, and so hold up those that must come after them."""

    def __init__(self, drops: Iterable[Drop], *, in_order: bool) -> None:
        self._in_order = in_order
        self._first: dict[str, Drop] = {}
        for drop in drops:
            self.add(drop)

    def add(self, drop: Drop) -> None:
        for key in self._keys(drop):
            if key not in self._first or drop.place < self._first[key].place:
                self._first[key] = drop

    def deferral_of(self, drop: Drop) -> Deferred | None:
        for ahead in map(self._first.get, self._keys(drop)):
            if ahead and ahead.place <= drop.place and ahead != drop:
                return Deferred(drop, queued_behind(ahead.name))
        return None

    def _keys(self, drop: Drop) -> list[str]:
        # Namesakes wait because an overwritten version looks deleted by hand once its successor is archived.
        return [""] if self._in_order else [part.name for part in drop.parts]


class DropQueue(Struct, kw_only=True):
    """Hands out one table's drops in groups. A *suspect* is a drop that an earlier run crashed on."""

    in_order: bool  # Every drop waits for all earlier ones.
    pending: dict[str, Drop] = field(default_factory=dict)  # Those for this pass to take, in order, by id.
    not_due: list[Drop] = field(default_factory=list)  # They are not taken, and hold up those after them.
    attempts: Mapping[str, Attempts] = field(default_factory=dict)  # By the drop's id, as the journal has them.
    _deferred: dict[str, Deferred] = field(default_factory=dict)
    _tried: set[str] = field(default_factory=set)
    _suspects_at_once: int = 0

    @property
    def most_crashes(self) -> int:
        return max(map(self._crashes_on, self.pending.values()), default=0)

    def ready(self) -> list[Drop]:
        """Return the next drops to read together, in order, or none once all that can be tried have been."""
        while group := self._next_group():
            self._tried |= {drop.id for drop in group}
            blockers = self.blockers(besides=group)
            ready = []
            for drop in group:
                if deferred := blockers.deferral_of(drop):
                    self.defer(deferred)
                else:
                    ready.append(drop)
            if ready:
                return ready
        return []

    def blockers(self, besides: Iterable[Drop]) -> Blockers:
        in_hand = {drop.id for drop in besides}
        others = (drop for drop in self.pending.values() if drop.id not in in_hand)
        return Blockers([*others, *self.not_due], in_order=self.in_order)

    def defer(self, deferred: Deferred) -> None:
        self._deferred[deferred.drop.id] = deferred
        self._tried.add(deferred.drop.id)

    def deferred(self) -> list[Deferred]:
        """Return the drops that still wait, each with its last reason."""
        return [deferred for drop_id, deferred in self._deferred.items() if drop_id in self.pending]

    def remove(self, drops: Sequence[Drop]) -> None:
        """Forget drops that are in a batch or no longer in the bucket. Those queued behind them get another try."""
        for drop in drops:
            del self.pending[drop.id]
        if drops:
            self._try_queued_again()

    def allow_suspects(self) -> None:
        """Hand out the suspects too, and with them whatever waited for them."""
        suspects = sum(1 for drop in self.pending.values() if self._crashes_on(drop))
        self._suspects_at_once = max(1, math.ceil(suspects / _SUSPECT_GROUPS))
        self._try_queued_again()

    def _try_queued_again(self) -> None:
        self._tried -= {drop_id for drop_id, deferred in self._deferred.items() if deferred.reason.may_end_in_this_run}

    def _next_group(self) -> list[Drop]:
        """Return all drops that are not suspects, and after them a few suspects, so that a crash clears the others."""
        untried = [drop for drop in self.pending.values() if drop.id not in self._tried]
        clean = [drop for drop in untried if not self._crashes_on(drop)]
        if not self._suspects_at_once or len(clean) == len(untried):
            return clean
        if self.in_order and not self._crashes_on(untried[0]):
            return list(takewhile(lambda drop: not self._crashes_on(drop), untried))
        suspects = list(filter(self._crashes_on, untried))
        if not self.in_order:
            # Among equals, large files and those that have lain longest are the likelier causes.
            suspects.reverse()
            suspects.sort(key=lambda drop: (self._crashes_on(drop), drop.size // 2**20))
        return sorted(suspects[: self._suspects_at_once], key=lambda drop: drop.place)

    def _crashes_on(self, drop: Drop) -> int:
        attempts = self.attempts.get(drop.id) if self.attempts else None
        return attempts.crash_count if attempts else 0
