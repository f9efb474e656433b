"""Subtotals with no label: rows that leave a text or date empty, add no text of their own, and hold sums.

Real rows have empty cells too, and one of many may add up by chance. So all such rows of a column are judged together.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import mask_of, numbers_of, present, text_bytes
from dropload.core.problems import Message
from dropload.core.scheme import Column, ColumnType
from dropload.reading.checking import Checked
from dropload.reading.rules.sums import Sums
from dropload.reading.rules.totals import Floats, are_sums, numbers_in
from dropload.reading.scan import Indices, Mask

_GAPS_JUDGED = 200  # Of each column. After that, a column that is often empty costs nothing more.
_REAL_ROWS_CROSSED = 3  # A group may hold so many real rows with the same empty cell.
# This share of a column's candidates is enough, if their sums have three digits before any last zeros.
_SHARE_IF_LONG = 1 / 10
_FEWEST_IF_NUMBERS_REPEAT = 3


@dataclass(frozen=True)
class FoundSubtotals:
    line: int  # Of the first one.
    column: Column  # They leave this one empty.
    has_other_gaps: bool  # Real rows leave it empty too.

    @property
    def remedy(self) -> Message:
        """Return the way to leave them out. `skip_matching` has no label to go by."""
        name = self.column.name
        if self.has_other_gaps:
            return Message(for_operator=f"Other rows have no `{name}` either, so no setting can pass over just these.")
        has_value = f"`{name}` != ''" if self.column.type is ColumnType.STRING else f"`{name}` IS NOT NULL"
        return Message(
            for_operator=f"If every row with no `{name}` is a total, set `footer_rows` to 0 and set `filter` to "
            f'"{has_value}", joined by AND to any filter that there is.'
        )


class _Candidates(NamedTuple):
    """Rows that may be subtotals. Each array has an item for each row."""

    places: Indices  # Among the table's rows.
    lines: Indices
    is_bare: Mask  # The row has only numbers. Otherwise it repeats texts of the row above, as SQL's ROLLUP does.
    numbers: Floats
    sums_above: Floats
    counts_above: Indices  # For each column of numbers, how many above are neither empty nor zero.


class _Runs(NamedTuple):
    """A run of rows beside each candidate."""

    sums: Floats
    lengths: Indices  # Not counting other candidates. Below 1, there is no run.
    counts: Indices  # For each column of numbers, how many in the run are neither empty nor zero.
    is_nearest: bool  # No other candidate lies within it.


class SubtotalSearch:
    """Follows one table's rows in order. A block with no empty text or date costs next to nothing."""

    def __init__(self, sums: Sums) -> None:
        self._candidates: dict[int, list[_Candidates]] = defaultdict(list)  # By the column that they leave empty.
        self._gaps: dict[int, int] = defaultdict(int)
        self._last_row: pa.RecordBatch | None = None
        self._last_good_line = 0
        self._counts: Indices = np.zeros(len(sums.numbers), np.int64)  # As `counts_above`, for the next block.

    def add(self, checked: Checked, above: Sums, after: Sums) -> None:
        """Take the next block, with the table's sums before and after it."""
        gaps: dict[int, Indices] = {}
        for column in after.others:
            wanted = _GAPS_JUDGED - self._gaps[column]
            if wanted and (is_empty := _is_empty(checked.values.column(column))).any():
                is_empty[checked.bad] = False
                gaps[column] = np.flatnonzero(is_empty)[:wanted]
                self._gaps[column] += len(gaps[column])
        if gaps:
            self._note_candidates(checked, gaps, above, after)
        self._counts += np.array(
            [np.count_nonzero(_is_figure(checked.values.column(index))) for index in after.numbers]
        )
        self._last_row = checked.values.slice(len(checked) - 1)
        if len(checked.good_lines):
            self._last_good_line = int(checked.good_lines[-1])

    def finish(self, sums: Sums) -> FoundSubtotals | None:
        """Return the subtotals, by the column that tells them best from real rows."""
        found = []
        for column, parts in sorted(self._candidates.items()):
            rows = _Candidates(*map(np.concatenate, zip(*parts, strict=True)))
            first, is_total = self._judge(rows, sums)
            if first is not None:
                has_other_gaps = bool(is_total.sum() < self._gaps[column])
                subtotals = FoundSubtotals(int(rows.lines[first]), sums.checker.layout.columns[column], has_other_gaps)
                found.append((has_other_gaps, -int(is_total.sum()), subtotals))
        return min(found, key=lambda ranked: ranked[:2])[2] if found else None

    def _note_candidates(self, checked: Checked, gaps: dict[int, Indices], above: Sums, after: Sums) -> None:
        rows, is_bare = self._without_own_text(checked, np.unique(np.concatenate(list(gaps.values()))), after)
        if not len(rows):
            return
        numbers = numbers_in(checked, above, int(rows[-1]) + 1)
        filled = np.nan_to_num(numbers)
        is_figure = np.column_stack(
            [_is_figure(checked.values.column(index)[: len(numbers)]) for index in above.numbers]
        )
        candidates = _Candidates(
            places=rows + above.rows,
            lines=checked.block.lines[rows],
            is_bare=is_bare,
            numbers=numbers[rows],
            sums_above=np.cumsum(filled, axis=0)[rows] - filled[rows] + np.array(above.totals, np.float64),
            counts_above=np.cumsum(is_figure, axis=0)[rows] - is_figure[rows] + self._counts,
        )
        for column, empty in gaps.items():
            if (chosen := np.isin(rows, empty) & filled[rows].any(axis=1)).any():
                self._candidates[column].append(_Candidates._make(array[chosen] for array in candidates))

    def _without_own_text(self, checked: Checked, rows: Indices, sums: Sums) -> tuple[Indices, Mask]:
        """Return the rows in which each text or date is empty or as in the row above, and which have none at all."""
        is_bare = np.ones(len(rows), np.bool_)
        for column in sums.others:
            if not len(rows):
                break
            values = checked.values.column(column)
            if pa.types.is_list(values.type):
                is_same = np.zeros(len(rows), np.bool_)
            else:
                is_same = mask_of(pc.equal(values.take(rows), values.take(np.maximum(rows - 1, 0))))
                if rows[0] == 0:
                    is_same[0] = self._last_row is not None and self._last_row.column(column)[0] == values[0]
            is_empty = _is_empty(values.take(rows))
            rows, is_bare = rows[is_empty | is_same], (is_bare & is_empty)[is_empty | is_same]
        return rows, is_bare

    def _judge(self, rows: _Candidates, sums: Sums) -> tuple[int | None, Mask]:
        """Return the first row that shows these rows to be subtotals, if any does, and which of them add up."""
        decimals = np.array(sums.decimals)
        units = np.round(np.abs(np.nan_to_num(rows.numbers)) * 10.0**decimals)
        is_figure, has_three_digits = units > 0, _has_three_digits(units)
        magnitudes = np.abs(rows.sums_above).max(axis=0)
        adds_up, is_proof, is_long = np.zeros((3, len(units)), np.bool_)
        for runs, lengths, counts, is_nearest in _runs_beside(rows, sums, self._counts):
            is_sum = are_sums(rows.numbers, runs, np.maximum(lengths, 0), decimals, magnitudes) & (lengths > 0)[:, None]
            agrees = (is_sum | np.isnan(rows.numbers)).all(axis=1)
            if is_nearest:  # An average or a group's number may stand beside the sum.
                agrees |= (is_sum & has_three_digits).any(axis=1)
            adds_up |= agrees
            # The sum of a single number only repeats it, as real rows do too.
            is_sum_of_several = is_sum & is_figure & (counts > 1) & (agrees & (lengths > 1))[:, None]
            is_long |= (is_sum_of_several & has_three_digits).any(axis=1)
            is_proof |= is_long | (is_sum_of_several.any(axis=1) & is_nearest)
        # The total of several groups stands right under the last one's subtotal.
        for row in np.flatnonzero(np.diff(rows.places) == 1).tolist():
            adds_up[row + 1] |= adds_up[row] and _is_outer_total(rows, row + 1, decimals, magnitudes)
        counts_to_three = (rows.places == 2) & (units == 3 * 10.0**decimals).any(axis=1) & ~is_long
        # A last row that sums up the whole table is left to the rule for last rows.
        is_last_total = (rows.lines == self._last_good_line) & (len(units) == 1)
        is_proof &= ~(counts_to_three | is_last_total)
        is_long &= is_proof
        if is_long.any():
            is_no_chance = is_proof.sum() > 1 or (is_long & rows.is_bare).any()
            # A sum of one row, or of other subtotals, counts neither for nor against.
            half_add_up = is_proof.sum() >= (~adds_up).sum()
            are_subtotals = is_no_chance and (half_add_up or _are_enough(units[is_long], units))
        else:  # Small and round numbers often add up by chance.
            are_subtotals = is_proof.sum() > 1 and adds_up.all()
        return int(np.argmax(adds_up)) if are_subtotals else None, adds_up


def _are_enough(long_sums: Floats, candidates: Floats) -> bool:
    """Say whether long sums show subtotals among many real rows. Numbers that repeat anyway prove less."""
    different = len(np.unique(long_sums, axis=0))
    numbers_repeat = len(np.unique(candidates, axis=0)) < len(candidates)
    return different >= max(_SHARE_IF_LONG * len(candidates), _FEWEST_IF_NUMBERS_REPEAT if numbers_repeat else 1)


def _runs_beside(rows: _Candidates, sums: Sums, table_counts: Indices) -> Iterator[_Runs]:
    """Yield the runs of rows whose sums each candidate may hold."""
    every = np.arange(len(rows.places))
    # These run up to and including each candidate. The top of the table counts as one more.
    ends = np.append(0, rows.places + 1)
    sums_through = np.pad(rows.sums_above + np.nan_to_num(rows.numbers), ((1, 0), (0, 0)))
    counts_through = np.pad(rows.counts_above + (np.nan_to_num(rows.numbers) != 0), ((1, 0), (0, 0)))
    for crossed in range(min(_REAL_ROWS_CROSSED + 1, len(every))):
        start = np.maximum(every - crossed, 0)
        yield _Runs(
            sums=rows.sums_above - sums_through[start],
            lengths=rows.places - ends[start] - crossed,
            counts=rows.counts_above - counts_through[start],
            is_nearest=not crossed,
        )
    # A running or grand total holds all the rows above it, less the subtotals.
    yield _Runs(_real_sums_above(rows), rows.places - every, rows.counts_above - every[:, None], is_nearest=False)
    # A row with only numbers may also stand above its group.
    yield _Runs(
        sums=np.vstack((rows.sums_above[1:], np.array(sums.totals, np.float64))) - sums_through[1:],
        lengths=np.where(rows.is_bare, np.append(rows.places[1:], sums.rows) - ends[1:], 0),
        counts=np.vstack((rows.counts_above[1:], table_counts)) - counts_through[1:],
        is_nearest=True,
    )


def _real_sums_above(rows: _Candidates) -> Floats:
    filled = np.nan_to_num(rows.numbers)
    sums: Floats = rows.sums_above - (np.cumsum(filled, axis=0) - filled)
    return sums


def _is_outer_total(rows: _Candidates, row: int, decimals: Indices, magnitudes: Floats) -> bool:
    """Say whether a row is the sum of the real rows back to any earlier candidate."""
    real_above = _real_sums_above(rows)
    runs = real_above[row] - real_above[:row]
    is_sum = are_sums(rows.numbers[[row]], runs, rows.places[row] - rows.places[:row], decimals, magnitudes)
    return bool((is_sum & (rows.numbers[row] != 0)).any())


def _has_three_digits(units: Floats) -> Mask:
    """Return which whole numbers have three digits or more before any zeros at their end."""
    second_digit = 10.0 ** (np.floor(np.log10(np.maximum(units, 1))) - 1)
    is_long: Mask = (units >= 100) & (units % second_digit != 0)
    return is_long


def _is_figure(values: pa.Array) -> Mask:
    """Return which numbers are neither empty nor zero. Arrow's own comparison is slow for NUMERIC."""
    if pa.types.is_decimal(values.type):
        words = np.frombuffer(values.buffers()[1], np.int64)[2 * values.offset :: 2][: len(values)]
    else:
        words = numbers_of(values, np.float64 if pa.types.is_floating(values.type) else np.int64)
    is_figure: Mask = words != 0
    return is_figure & present(values) if values.null_count else is_figure


def _is_empty(values: pa.Array) -> Mask:
    is_empty = ~present(values)
    if values.type == pa.string() and len(values):
        offsets = text_bytes(values)[1]
        is_empty |= offsets[1:] == offsets[:-1]
    elif pa.types.is_list(values.type):
        is_empty |= mask_of(pc.equal(values.value_lengths(), 0))
    return is_empty
