"""Giving each row of a merged range the value that the range shows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from dropload.core.scheme import Column, ColumnType
from dropload.reading.formats.xlsx.grid import Grid, Kind
from dropload.reading.scan import Indices, Mask

_NUMBER_TYPES = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)


def with_merged_cells(
    grids: Iterable[Grid], columns: Mapping[int, Sequence[Column]], find_ranges: Callable[[], Indices]
) -> Iterator[tuple[Grid, Grid]]:
    """Yield each grid as written, and with the same rows filled in. `columns` are those that read each place.

    `find_ranges` gives each range's place, first line and last line. A sheet lists them after its rows, so finding
    them costs a pass over it, which a sheet with no empty cell is spared.
    """
    places = np.array(sorted(columns), np.int64)
    spans: dict[int, Indices] | None = None
    above: Grid | None = None  # For each place, the last cell that earlier grids have there.
    for grid in grids:
        if spans is None and np.count_nonzero(np.isin(grid.places, places)) < len(grid.lines) * len(places):
            spans = _spans_by_place(find_ranges(), places)
        if spans is None:
            above = grid.taking(grid.cells_in(len(grid.lines) - 1))
        if not spans:
            yield grid, grid
            continue
        both = above.followed_by(grid) if above else grid
        yield grid, _filled(both, len(both.lines) - len(grid.lines), spans, columns)
        last_cells = [cells.max() for cells in both.cells_at(list(spans)).values()]
        above = both.taking(np.setdiff1d(last_cells, [-1]))


def with_merged_names(rows: Iterable[tuple[int, list[str]]], ranges: Indices) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line and texts, with those of merged ranges filled in. It is meant for the first few."""
    ranges = ranges[np.argsort(ranges[:, 1])]
    tops = np.ascontiguousarray(ranges[:, 1])
    merged: dict[int, tuple[str, int]] = {}  # By place, a range's text and its last line.
    for line, written in rows:
        texts = dict(enumerate(written))
        texts |= {place: text for place, (text, bottom) in merged.items() if line <= bottom and not texts.get(place)}
        for place, _, bottom in ranges[slice(*np.searchsorted(tops, [line, line + 1]))].tolist():
            if texts.get(place):
                merged[place] = texts[place], bottom
        yield line, [texts.get(place, "") for place in range(max(texts) + 1)]


def _spans_by_place(ranges: Indices, places: Indices) -> dict[int, Indices]:
    """Return the first and the last lines of the ranges that start in each place, from the top down."""
    ranges = ranges[np.isin(ranges[:, 0], places) & (ranges[:, 2] > ranges[:, 1])]
    ranges = ranges[np.lexsort((ranges[:, 1], ranges[:, 0]))]
    distinct, starts = np.unique(ranges[:, 0], return_index=True)
    parts = np.split(ranges[:, 1:], starts[1:])
    return {place: np.ascontiguousarray(part.T) for place, part in zip(distinct.tolist(), parts, strict=False)}


def _filled(grid: Grid, first_row: int, spans: Mapping[int, Indices], columns: Mapping[int, Sequence[Column]]) -> Grid:
    """Return the rows from `first_row` on, with a copy of its range's value in each empty cell that should have one."""
    own = np.flatnonzero(grid.rows >= first_row)
    cells, rows = [own], [grid.rows[own]]
    for place, written in grid.cells_at(list(spans)).items():
        tops, bottoms = spans[place]
        span = np.searchsorted(tops, grid.lines, "right") - 1
        nearest = np.maximum.accumulate(written)  # The last cell at or above each row.
        is_covered = (written < 0) & (nearest >= 0) & (span >= 0) & (grid.lines <= bottoms[span])
        is_covered &= grid.lines[grid.rows[nearest]] >= tops[span]
        is_covered &= _belongs_to_each_row(grid.kinds[nearest], columns[place])
        is_covered[:first_row] = False
        cells.append(nearest[is_covered])
        rows.append(np.flatnonzero(is_covered))
    order = np.argsort(np.concatenate(rows), kind="stable")
    return grid.taking(np.concatenate(cells)[order], np.concatenate(rows)[order])


def _belongs_to_each_row(kinds: Indices, columns: Sequence[Column]) -> Mask | bool:
    """Return which merged cells to copy down. A number may be a sum, which copies would multiply."""
    if any(column.needs_value for column in columns):
        return True
    if any(column.type in _NUMBER_TYPES for column in columns):
        return False
    return ~np.isin(kinds, (Kind.NUMBER, Kind.DURATION))
