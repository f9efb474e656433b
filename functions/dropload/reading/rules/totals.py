"""Rows anywhere in a table that look like a total, and are the sum of the rows next to them.

Such a row is never left out on a guess. It fails the file, and `skipping.py` words the way on.
"""

from collections import deque
from dataclasses import dataclass, field, fields
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropload.columns.arrays import booleans_of, mask_of
from dropload.reading.checking import Checked
from dropload.reading.rules.labels import is_group_label, with_total_word
from dropload.reading.rules.sums import FLOAT_ERROR, Sums
from dropload.reading.scan import Indices, Mask

Floats = NDArray[np.float64]

TOO_MANY_FOR_CHANCE = 5  # So many rows do not add up to a number by chance.
# A group may end at either end of the table, or at one of this many labelled rows to either side, however far away.
_NEIGHBOURS = 4
# Beside a row that is worded like a total and has no other text, any run of up to this many rows may be its group.
_NEARBY_ROWS = 1_000
_NEARBY_SEARCHES = 20  # Where there are more such rows, they mark the ends of each other's groups.
# Where many rows only mention a total, as notes do, a few add up by chance. So at least this share of them must.
_SHARE_BEYOND_CHANCE = 1 / 20
_BATCH_ROWS = 20_000  # Labelled rows are judged so many at a time, which keeps memory flat.
_KEPT_LABELS = 10_000

_is_group_label = lru_cache(1_000)(is_group_label)


@dataclass
class FoundTotals:
    """The totals among a table's rows, and the rows that only look like them."""

    count: int = 0
    line: int = 0  # Of the first total.
    label: str = ""
    is_clear: bool = False  # A total is worded as one, so it can hardly be a real row that adds up by chance.
    labels_come_first: bool = True  # Each total has its label in its first filled cell.
    total_labels: dict[str, None] = field(default_factory=dict)
    other_labels: dict[str, None] = field(default_factory=dict)  # The first cells of labelled rows that are no sums.
    has_all_labels: bool = True


@dataclass
class _Labelled:
    """Rows that hold a word for a total. Each array has an item for each row."""

    places: Indices  # Among the table's rows.
    lines: Indices
    first_cells: NDArray[np.object_]
    label_is_first: Mask
    is_clear: Mask  # The row starts with the wording of a total, and has no other text or date.
    numbers: Floats  # One column for each column of numbers. NaN stands for an empty cell.
    sums_above: Floats
    is_total: Mask
    is_long_sum: Mask  # It is the sum of many rows, to three digits or more, which is no chance.
    adds_up: Mask  # It is a sum, but perhaps only of one row or of zeros, which alone proves nothing.

    def take(self, chosen: Indices) -> "_Labelled":
        return _Labelled(*(getattr(self, array.name)[chosen] for array in fields(self)))

    @staticmethod
    def joined(parts: "list[_Labelled]") -> "_Labelled":
        return _Labelled(*(np.concatenate([getattr(part, array.name) for part in parts]) for array in fields(parts[0])))


class TotalsSearch:
    """Follows one table's rows in order. A block with no labelled row costs next to nothing."""

    def __init__(self) -> None:
        self._findings = FoundTotals()
        self._parts: list[_Labelled] = []
        self._labelled_rows = self._waiting = 0
        self._has_long_sum = False
        self._recent: deque[pa.RecordBatch] = deque()  # The numbers of the last `_NEARBY_ROWS` good rows, or more.
        self._searches_left = _NEARBY_SEARCHES
        self._open: list[tuple[_Labelled, int, Floats]] = []  # Rows that wait for more of the numbers below them.
        self._nearby: list[tuple[_Labelled, int, Floats]] = []

    def add(self, checked: Checked, above: Sums, after: Sums) -> None:
        """Take the next block, with the table's sums before and after it."""
        good = checked.good.select(above.numbers)
        if self._open:
            below = _matrix(good.slice(0, _NEARBY_ROWS).columns)
            self._open = [(part, at, np.concatenate((rows, below))[:_NEARBY_ROWS]) for part, at, rows in self._open]
        if len(checked.labelled):
            self._parts.append(_labelled_in(checked, above))
            self._labelled_rows += len(checked.labelled)
            self._waiting += len(checked.labelled)
            self._note_nearby(self._parts[-1], checked, good)
        self._nearby += [search for search in self._open if len(search[2]) == _NEARBY_ROWS]
        self._open = [search for search in self._open if len(search[2]) < _NEARBY_ROWS]
        self._recent.append(good)
        while len(self._recent) > 1 and sum(map(len, self._recent)) - len(self._recent[0]) >= _NEARBY_ROWS:
            self._recent.popleft()
        if after.has_full_sample:
            self._search_nearby(after)
        if self._waiting >= _BATCH_ROWS and not self._open:
            self._judge(after, is_end=False)

    def finish(self, sums: Sums) -> FoundTotals:
        self._nearby += self._open
        self._search_nearby(sums)
        if self._parts:
            self._judge(sums, is_end=True)
        found = self._findings
        are_many = found.count >= _SHARE_BEYOND_CHANCE * self._labelled_rows
        return found if found.is_clear or self._has_long_sum or are_many else FoundTotals()

    def _note_nearby(self, part: _Labelled, checked: Checked, good: pa.RecordBatch) -> None:
        for at in np.flatnonzero(part.is_clear)[: self._searches_left].tolist():
            self._searches_left -= 1
            row = int(checked.labelled[at])
            place = row - int(np.searchsorted(checked.bad, row))
            earlier = pa.Table.from_batches([*self._recent, good.slice(0, place)])
            self._nearby.append((part, at, _matrix(earlier.slice(max(len(earlier) - _NEARBY_ROWS, 0)).columns)[::-1]))
            below = good.slice(place + (not checked.is_bad(row)), _NEARBY_ROWS)
            self._open.append((part, at, _matrix(below.columns)))

    def _search_nearby(self, sums: Sums) -> None:
        decimals = np.array(sums.decimals if self._nearby else [], np.int64)
        for part, at, rows in self._nearby:
            runs = np.nancumsum(rows, axis=0)[1:]
            numbers = part.numbers[[at]]
            is_sum = are_sums(numbers, runs, np.arange(2, len(runs) + 2), decimals, np.abs(runs))
            # Many runs are tried, so one of several numbers could agree by chance.
            is_figure = np.nan_to_num(numbers) != 0
            part.is_total[at] |= bool((2 * (is_sum & is_figure).sum(axis=1) > is_figure.sum()).any())
        self._nearby = []

    def _judge(self, sums: Sums, *, is_end: bool) -> None:
        rows = _Labelled.joined(self._parts)
        # Once the subtotals are taken out, the totals above them are the sums of the rows next to them.
        inner = np.zeros(len(rows.places), np.bool_)
        for _ in range(_NEIGHBOURS):
            _compare(rows, inner, sums, is_end=is_end)
            if not (rows.is_total & ~inner).any():
                break
            inner = rows.is_total | (rows.adds_up & rows.is_clear)
        every = np.arange(len(rows.places))
        # The first rows may yet be the totals of all below them, and the last ones have neighbours still to come.
        kept = every[:0] if is_end else np.union1d(every[:_NEIGHBOURS], every[-_NEIGHBOURS:])
        self._record(rows.take(np.setdiff1d(every, kept)))
        self._parts, self._waiting = [rows.take(kept)], 0

    def _record(self, rows: _Labelled) -> None:
        found = self._findings
        totals = np.flatnonzero(rows.is_total)
        if len(totals) and (not found.count or rows.lines[totals[0]] < found.line):
            found.line, found.label = int(rows.lines[totals[0]]), rows.first_cells[totals[0]]
        found.count += len(totals)
        self._has_long_sum |= bool(rows.is_long_sum.any())
        found.is_clear |= bool(rows.is_clear[totals].any())
        found.labels_come_first &= bool(rows.label_is_first[totals].all())
        is_no_data = rows.is_total | (rows.adds_up & rows.is_clear)
        for labels, chosen in ((found.total_labels, is_no_data), (found.other_labels, ~is_no_data)):
            if len(labels) < _KEPT_LABELS:
                labels.update(dict.fromkeys(rows.first_cells[chosen & rows.label_is_first]))
            else:
                found.has_all_labels = False


def _labelled_in(checked: Checked, above: Sums) -> _Labelled:
    block, rows = checked.block, checked.labelled
    numbers = numbers_in(checked, above, len(checked))
    filled = np.nan_to_num(numbers)
    sums_above = (np.cumsum(filled, axis=0) - filled)[rows] + np.array(above.totals, np.float64)
    first_cells = block.first_cells(rows)
    label_is_first = np.zeros(len(rows), np.bool_)
    label_is_first[with_total_word(first_cells)] = True
    labels = first_cells.filter(booleans_of(label_is_first)).dictionary_encode()
    texts, codes = labels.dictionary.to_pylist(), labels.indices.to_numpy()
    is_clear = np.zeros(len(rows), np.bool_)
    is_clear[label_is_first] = np.array(list(map(_is_group_label, texts)), np.bool_)[codes]
    for column in above.others if is_clear.any() else ():
        cells = block.texts_at(rows, column)
        is_clear &= mask_of(pc.or_(pc.equal(cells, ""), pc.equal(cells, first_cells)))
    return _Labelled(
        places=rows + above.rows,
        lines=block.lines[rows],
        first_cells=first_cells.to_numpy(zero_copy_only=False),
        label_is_first=label_is_first,
        is_clear=is_clear,
        numbers=numbers[rows],
        sums_above=sums_above,
        is_total=np.zeros(len(rows), np.bool_),
        is_long_sum=np.zeros(len(rows), np.bool_),
        adds_up=np.zeros(len(rows), np.bool_),
    )


def _compare(rows: _Labelled, left_out: Mask, sums: Sums, *, is_end: bool) -> None:
    """Mark the rows that are the sum of a run above or below them, as if the `left_out` rows were not there."""
    filled = np.nan_to_num(rows.numbers)
    removed = np.cumsum(filled * left_out[:, None], axis=0)
    chosen = np.flatnonzero(~left_out)
    places = (rows.places - np.cumsum(left_out))[chosen]
    above = (rows.sums_above - removed)[chosen]
    through = above + filled[chosen]
    decimals = np.array(sums.decimals)
    magnitudes = np.abs(above).max(axis=0, initial=0)

    chosen_numbers = rows.numbers[chosen]
    largest = np.abs(filled).max(axis=0, initial=0)
    most_rounding = 1 + 3 * np.sqrt(sums.rows) * 10.0**-decimals
    most_error = np.where(decimals > 0, most_rounding, 0) + FLOAT_ERROR * (magnitudes + largest)

    def try_runs(part: slice, runs: Floats, lengths: Indices) -> None:
        # Few rows are anywhere near the sum of a run, and only those need the exact test.
        near = np.unique(np.flatnonzero(np.abs(chosen_numbers[part] - runs) <= most_error) // len(decimals))
        which, runs, lengths = chosen[part][near], runs[near], lengths[near]
        numbers, is_clear = rows.numbers[which], rows.is_clear[which]
        is_sum = are_sums(numbers, runs, lengths, decimals, magnitudes) & (lengths > 0)[:, None]
        is_figure = filled[which] != 0
        all_agree = (is_sum | np.isnan(numbers)).all(axis=1) & is_sum.any(axis=1)
        one_agrees = (is_sum & is_figure).any(axis=1)
        is_long = (is_sum & (np.abs(numbers) * 10.0**decimals >= 100)).any(axis=1)  # Three digits or more agree.
        is_no_chance = (lengths > 1) & (all_agree | is_long | (lengths >= TOO_MANY_FOR_CHANCE))
        rows.is_total[which] |= one_agrees & (is_clear | is_no_chance)
        rows.is_long_sum[which] |= is_long & (lengths >= TOO_MANY_FOR_CHANCE)
        rows.adds_up[which] |= one_agrees | all_agree

    try_runs(slice(None), above, places)
    if is_end:
        table_sums = np.array(sums.totals, np.float64) - removed[-1]
        try_runs(slice(None), table_sums - through, sums.rows - left_out.sum() - places - 1)
    for step in range(1, min(_NEIGHBOURS + 1, len(chosen))):
        runs, lengths = above[step:] - through[:-step], places[step:] - places[:-step] - 1
        try_runs(slice(step, None), runs, lengths)
        try_runs(slice(-step), runs, lengths)


def are_sums(numbers: Floats, runs: Floats, lengths: Indices, decimals: Indices, magnitudes: Floats) -> Mask:
    """Return which numbers equal the sums of their runs, within the rounding that `Sums` allows a last row."""
    # A total may be rounded to cents although its rows are not.
    own = np.where(np.round(numbers, 2) == numbers, np.minimum(decimals, 2), decimals)
    of_rows = np.minimum(lengths, 3 * np.sqrt(lengths))[:, None] * 10.0**-decimals
    rounding = np.where(decimals > 0, (10.0**-own + of_rows) / 2, 0)
    is_sum: Mask = np.abs(numbers - runs) <= rounding + FLOAT_ERROR / 10 * (magnitudes + np.abs(numbers))
    return is_sum


def numbers_in(checked: Checked, sums: Sums, rows: int) -> Floats:
    """Return the numbers of the block's first rows, bad ones too."""
    if len(checked.bad):
        return _matrix(sums.checker.values_in(checked.block, np.arange(rows), sums.numbers))
    return _matrix(checked.good.select(sums.numbers).slice(0, rows).columns)


def _matrix(columns: list[pa.Array]) -> Floats:
    """Return the numbers with a row for each row. What is empty, infinite or too large to add up is NaN."""
    matrix = np.column_stack(
        [values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) for values in columns]
    )
    return np.where(np.abs(matrix) < 1e100, matrix, np.nan)
