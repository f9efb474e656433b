"""The problems that an integration's deliveries, deadlines and unfinished work give it, in words."""

from collections.abc import Iterator, Mapping, Sequence

from dropload.app.status_types import (
    ProblemKind,
    StatusProblem,
)
from dropload.config.model import Integration, Strategy
from dropload.core.results import Status
from dropload.core.text import counted
from dropload.deadlines.misses import Miss
from dropload.deadlines.notices import describe
from dropload.state.deliveries import Delivery
from dropload.state.journal import Journal

_MISSES_SHOWN = 5


def missing_rows(name: str, lost: Sequence[Delivery], set_aside: Mapping[str, int]) -> Iterator[StatusProblem]:
    if lost:
        rows = counted(sum(delivery.rows for delivery in lost), "row")
        if any(delivery.strategy is not Strategy.APPEND for delivery in lost) and len(lost) > 1:
            rows = f"up to {rows}"  # Some of these loads may have overwritten others.
        yield StatusProblem(
            ProblemKind.LOST,
            f"Its table was dropped or emptied, and lacks {rows} of {counted(len(lost), 'earlier load')}. "
            f"`dropload reload {name}` restores them, and `dropload dismiss {name}` does without them.",
        )
    if set_aside:
        text = f"{counted(sum(set_aside.values()), 'row')} set aside, the last in {[*set_aside][-1]}."
        yield StatusProblem(ProblemKind.SET_ASIDE, text)


def missed_deadlines(integration: Integration, misses: Sequence[Miss]) -> Iterator[StatusProblem]:
    if earlier := misses[:-_MISSES_SHOWN]:
        text = f"{counted(len(earlier), 'earlier deadline')} missed, from {earlier[0].deadline.day} on."
        yield StatusProblem(ProblemKind.MISSING, text)
    for miss in misses[-_MISSES_SHOWN:]:
        remedy = f"To stop waiting, run `dropload dismiss {integration.name} --day {miss.deadline.day}`."
        yield StatusProblem(ProblemKind.MISSING, f"{describe(integration, miss)} {remedy}")


def unusual_delivery(delivery: Delivery) -> StatusProblem:
    seen = " ".join(warning.message for warning in delivery.warnings)
    return StatusProblem(
        ProblemKind.UNUSUAL,
        f"{delivery.name} loaded, but looks unusual. {seen} `dropload undo {delivery.id}` takes it back, "
        f"and `dropload dismiss {delivery.id}` accepts it.",
    )


def unfinished_work(name: str, journal: Journal, unsent: int) -> Iterator[StatusProblem]:
    for delivery_id, late_file in journal.late_files().items():
        if late_file.integration == name:
            yield StatusProblem(ProblemKind.OUT_OF_PLACE, late_file.describe(delivery_id))
    unmoved = [batch for batch in journal.batches if batch.record and batch.integration == name]
    if unmoved and (attempts := unmoved[-1].attempts):
        staged = unmoved[-1].drops[0]
        text = f"{staged.drop.name} is {staged.status}, but cannot be moved. {attempts.reason}"
        # A failed file gets its failure record only once it has been moved.
        has_failed = any(staged.status is Status.FAILED for batch in unmoved for staged in batch.drops)
        yield StatusProblem(ProblemKind.FAILED_FILES if has_failed else ProblemKind.UNMOVED, text)
    if unsent:
        yield StatusProblem(ProblemKind.UNSENT, f"{counted(unsent, 'notice')} could not be sent yet.")
