"""What a group's members are called, and where they belong, going by their latest rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from dropload.metrics.figures import Member, Path, Share, in_order
from dropload.metrics.model import name_column

_LONG_AGO = datetime.min.replace(tzinfo=UTC)

Cell = Mapping[str, Any]


def paths_of(cells: Sequence[Cell], groups: Sequence[str]) -> list[Path]:
    """Return each cell's members, under their latest names."""
    names = _latest_names(cells, groups)
    return [tuple(Member(cell[group], names.get((group, cell[group]))) for group in groups) for cell in cells]


def places(sightings: Iterable[Cell], levels: Sequence[str]) -> dict[str | None, Path]:
    """Return where each member of the lowest level is now. A row that names no parent does not move a member."""

    def weight(cell: Cell) -> tuple[int, datetime, list[str]]:
        return sum(cell[level] is not None for level in levels), _latest(cell), [cell[level] or "" for level in levels]

    return {path[-1].id: path for path in paths_of(sorted(sightings, key=weight), levels)}


def moves(sightings: Sequence[Cell], levels: Sequence[str], parents: Sequence[str | None]) -> dict[str | None, Path]:
    """Return where the members are now that have been seen elsewhere since their last day under these parents.

    A member that also had rows elsewhere on most of its days here works in several places, and has not moved.
    """
    seen = _by_place((cell for cell in sightings if cell["_last_day"]), levels)

    def has_moved(path: Path) -> bool:
        at_old_place, at_new_place = seen.get((*parents, path[-1].id)), seen.get(tuple(member.id for member in path))
        if not (at_old_place and at_new_place):
            return False
        days, shared_days = (sum(cell[count] for cell in at_old_place) for count in ("_days", "_shared_days"))
        # The day of a move may be shared, even if it is the member's only day here.
        works_in_several = shared_days > max(1, days / 2)
        has_left = max(cell["_last_day"] for cell in at_old_place) < max(cell["_last_day"] for cell in at_new_place)
        return has_left and not works_in_several

    return {member: path for member, path in places(sightings, levels).items() if has_moved(path)}


def shares(sightings: Sequence[Cell], levels: Sequence[str]) -> list[Share]:
    """Return each place in the sightings with its first and last day, the most recent first."""
    paths = {tuple(member.id for member in path): path for path in paths_of(sightings, levels)}
    found = []
    for place, cells in _by_place(sightings, levels).items():
        days = [cell[end] for cell in cells for end in ("_first_day", "_last_day") if cell[end]]
        found.append(Share(paths[place], min(days, default=None), max(days, default=None)))
    return sorted(found, key=lambda share: (-share.last_day.toordinal() if share.last_day else 0, in_order(share.path)))


def named(within: Mapping[str, str | None], cells: Sequence[Cell]) -> Path:
    """Return the members with the latest names that the cells give them."""
    names = _latest_names(cells, list(within))
    return tuple(Member(member, names.get((group, member))) for group, member in within.items())


def _latest_names(cells: Sequence[Cell], groups: Sequence[str]) -> dict[tuple[str, str | None], str]:
    namings = (
        (_latest(cell), cell[name_column(group)], group, cell[group])
        for cell in cells
        for group in groups
        if cell[group] is not None and cell[name_column(group)] is not None
    )
    return {(group, member): name for _, name, group, member in sorted(namings)}


def _by_place(sightings: Iterable[Cell], levels: Sequence[str]) -> dict[tuple[str | None, ...], list[Cell]]:
    """Group the sightings by their members' ids. A place has several if a member was renamed."""
    grouped = defaultdict(list)
    for cell in sightings:
        grouped[tuple(cell[level] for level in levels)].append(cell)
    return dict(grouped)


def _latest(cell: Cell) -> datetime:
    return cell["latest"] or _LONG_AGO
