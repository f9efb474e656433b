"""What a group's members are called, and where they belong, going by their latest rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from itertools import pairwise
from typing import Any, NamedTuple

from dropload.metrics.figures import Member, Path
from dropload.metrics.model import name_column

_LONG_AGO = datetime.min.replace(tzinfo=UTC)

Cell = Mapping[str, Any]


class _Span(NamedTuple):
    first: date
    last: date


def paths_of(cells: Sequence[Cell], groups: Sequence[str]) -> list[Path]:
    """Return each cell's members, under their latest names."""
    named = (
        (_latest(cell), cell[name_column(group)], group, cell[group])
        for cell in cells
        for group in groups
        if cell[group] is not None and cell[name_column(group)] is not None
    )
    names = {(group, member): name for _, name, group, member in sorted(named)}
    return [tuple(Member(cell[group], names.get((group, cell[group]))) for group in groups) for cell in cells]


def places(sightings: Iterable[Cell], levels: Sequence[str]) -> dict[str | None, Path]:
    """Return where each member of the lowest level is now. A row that names no parent does not move a member."""

    def weight(cell: Cell) -> tuple[int, datetime, list[str]]:
        return sum(cell[level] is not None for level in levels), _latest(cell), [cell[level] or "" for level in levels]

    return {path[-1].id: path for path in paths_of(sorted(sightings, key=weight), levels)}


def moves(sightings: Sequence[Cell], levels: Sequence[str], parents: Sequence[str | None]) -> dict[str | None, Path]:
    """The places of the members that have left these parents for others.

    One whose times in any two places overlap works in several at once, and has not moved.
    """
    spans: dict[str | None, dict[tuple[str | None, ...], _Span]] = defaultdict(dict)
    for cell in (sighting for sighting in sightings if sighting["_first_day"]):
        *above, member = (cell[level] for level in levels)
        first, last = spans[member].get(tuple(above), (date.max, date.min))
        spans[member][tuple(above)] = _Span(min(first, cell["_first_day"]), max(last, cell["_last_day"]))

    def has_moved(member: str | None, path: Path) -> bool:
        seen, now = spans[member], tuple(parent.id for parent in path[:-1])
        here, there = seen.get(tuple(parents)), seen.get(now)
        named = sorted(span for above, span in seen.items() if above.count(None) <= now.count(None))
        in_turn = all(earlier.last <= later.first for earlier, later in pairwise(named))
        return bool(in_turn and here and there and here.last < there.last)

    return {member: path for member, path in places(sightings, levels).items() if has_moved(member, path)}


def _latest(cell: Cell) -> datetime:
    return cell["latest"] or _LONG_AGO
