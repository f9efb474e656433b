"""Keep count of the rows that a source gave for each recent day, so that `late_rows` can count them again."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from dropload.sources.cursor import Tally
from dropload.sources.row_prints import RowPrints

WATCHED = timedelta(days=31)


def by_day(tallies: Sequence[Tally], settled: datetime, now: datetime, prints: RowPrints) -> tuple[Tally, ...]:
    """Forget the old tallies, and join those of one UTC day that end by `settled`, which no run reads again."""
    days: list[Tally] = []
    for tally in tallies:
        if tally.end < now - WATCHED:
            continue
        if days and tally.end <= settled and _continues_day(days[-1], tally):
            earlier = days.pop()
            joined = prints.join(earlier, tally)
            days.append(Tally(earlier.start, tally.end, earlier.rows + tally.rows, earlier.late + tally.late, joined))
        else:
            days.append(tally)
    return tuple(days)


def _continues_day(earlier: Tally, later: Tally) -> bool:
    return earlier.end == later.start and earlier.start.astimezone(UTC).date() == later.start.astimezone(UTC).date()
