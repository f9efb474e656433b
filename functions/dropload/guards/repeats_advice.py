"""What to say of a file that repeats an earlier one. Each remedy must end with every row in the table once."""

from msgspec import Struct

from dropload.config.file_days import DAY
from dropload.config.model import Strategy
from dropload.core.clock import local_time
from dropload.core.problems import Message, Problem, setting_edit
from dropload.core.scheme import ColumnType
from dropload.core.text import counted
from dropload.guards.observer import Observer
from dropload.guards.past import Past
from dropload.shaping.codes import GuardCode
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery

_SHARE_OF_A_SNAPSHOT = 0.8
_SHARE_OF_A_WINDOW = 0.95  # Of the rows that would be replaced, so many must come again.


class Overlap(Struct, frozen=True, kw_only=True):
    """The rows that a drop shares with an earlier delivery. Rows that are alike count once."""

    earlier: Delivery
    earlier_rows: int
    rows: int
    tried: int  # So many of the earlier rows were looked for,
    hits: int  # and so many were found.

    @property
    def is_exact(self) -> bool:
        return self.tried == self.earlier_rows

    @property
    def shared(self) -> int:
        return min(self.rows, round(self.hits / self.tried * self.earlier_rows))

    def about(self, rows: int) -> str:
        """Phrase a count that was worked out from the overlap."""
        return f"{rows:,}" if self.is_exact else f"about {rows:,}"


def problem_of(overlap: Overlap, staged: StagedDrop, observer: Observer, past: Past, *, is_only_one: bool) -> Problem:
    """Word the refusal. Unless the earlier delivery `is_only_one`, a new strategy might remove others' rows."""
    earlier, integration = overlap.earlier, past.integration
    may_change_strategy = is_only_one and integration.has_one_table and len(past.writers) == 1
    strategy = Message()
    if may_change_strategy:
        strategy = _for_window(overlap, observer, past) or _for_snapshots(overlap, staged, past) or strategy
    elif len(past.writers) == 1:
        strategy = Message(
            for_operator=f"If this feed often sends rows again, `dropload fix {integration.name}` looks for a strategy "
            "that fits all its files."
        )
    remedies = [_for_nothing_new(overlap), strategy.for_operator, _for_correction(overlap)]
    share = (
        "all" if overlap.is_exact and overlap.shared == overlap.earlier_rows else f"{overlap.about(overlap.shared)} of"
    )
    return Problem(
        code=GuardCode.REPEATS,
        cause=f"This file holds {share} the {counted(overlap.earlier_rows, 'row')} of {earlier.name}, which was "
        f"loaded at {local_time(earlier.loaded, integration.layout.timezone)}, so they would be in the table "
        "twice.",
        for_sender="Send only the rows that are new.",
        for_operator=" ".join(filter(None, remedies))
        + " Only if these rows really occurred twice, run `dropload retry FILE --force`.",
        edits=strategy.edits,
    )


def _for_nothing_new(overlap: Overlap) -> str:
    if not overlap.is_exact or overlap.shared < overlap.rows:
        return ""
    return "It has no row that the table lacks, so `dropload dismiss` with its name loses nothing."


def _for_correction(overlap: Overlap) -> str:
    earlier, others = overlap.earlier, overlap.earlier_rows - overlap.shared
    remedy = f"If it takes the place of {earlier.label}, run `dropload undo {earlier.id}`, then `dropload retry`."
    return (
        f"{remedy} That removes the rows that only the earlier file has: {overlap.about(others)}." if others else remedy
    )


def _for_window(overlap: Overlap, observer: Observer, past: Past) -> Message | None:
    """Recommend replacing days, if the file starts later than the one before and repeats the days that they share."""
    if not observer.profiler or past.integration.shaping.drops_rows:
        return None
    for column, first, last in observer.profiler.spans():
        if column.type is ColumnType.DATETIME:
            continue  # A table cannot be partitioned by it.
        counts = past.count_around(column, first, last)
        if not counts or not counts.before or not counts.within:
            continue
        if overlap.shared >= _SHARE_OF_A_WINDOW * counts.within and not counts.undated:
            seen = f"The files look like a moving window of days in '{column.name}'. If each file holds its days whole,"
            return _new_strategy(past, seen, Strategy.REPLACE_PARTITIONS, column.name)
    return None


def _for_snapshots(overlap: Overlap, staged: StagedDrop, past: Past) -> Message | None:
    if overlap.shared < _SHARE_OF_A_SNAPSHOT * overlap.earlier_rows:
        return None
    if not staged.drop.day:
        return _new_strategy(past, "If every file is a full snapshot, of which only the last counts,", Strategy.REPLACE)
    if staged.drop.day == overlap.earlier.day:
        return None  # It is a correction, which says nothing of how the days relate.
    return _new_strategy(past, "If every file is the full snapshot of its day,", Strategy.REPLACE_PARTITIONS, DAY)


def _new_strategy(past: Past, condition: str, strategy: Strategy, partition_by: str | None = None) -> Message:
    integration = past.integration
    changes, edits = f"'insert_strategy' to '{strategy}'", setting_edit("insert_strategy", strategy)
    commands = "`dropload retry`"
    if partition_by and partition_by != integration.partition_by:
        changes += f" and 'partition_by' to '{partition_by}'"
        edits += setting_edit("partition_by", partition_by)
        commands = f"`dropload reload {integration.name}` and {commands}"
    if integration.strategy is Strategy.REPLACE_FILE:  # That strategy gave the table its lineage columns.
        changes += " and 'lineage' to true"
        edits += setting_edit("lineage", True)
    return Message(for_operator=f"{condition} set {changes}, then run {commands}.", edits=edits)
