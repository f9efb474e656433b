"""Judge each remedy against the whole file. One that suits a single bad value may ruin the rows around it."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from dropload.columns.dates.pattern import COUNTS
from dropload.core.problems import Edit, Message, Problem, column_edit, setting_edit
from dropload.core.scheme import ColumnType
from dropload.reading.checking import NUMBER_TYPES, Checked, Checker
from dropload.reading.codes import FileCode
from dropload.reading.table import Block

_SAMPLED_TYPES = (*NUMBER_TYPES, ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP)
_SAMPLED_BLOCKS = 4
_SHORT_ROWS_JUDGED = 20
_HABIT = 0.1  # What so large a share of the rows has in common is no slip.
_TO_TEXT = column_edit("type", "STRING")[0].value
_IF_SHORT = Message(
    for_operator='If rows may leave out their last values, set `short_rows` to "null".',
    edits=setting_edit("short_rows", "null"),
)


class _Gap(IntEnum):
    """Where a short row lacks a value, from the harmless to the harmful."""

    AT_THE_END = 0
    UNKNOWN = 1
    IN_THE_MIDDLE = 2


class Remedies:
    """Follows a file's blocks, and then keeps only the remedies that its other rows allow."""

    def __init__(self, checker: Checker) -> None:
        self._checker, self._columns = checker, checker.layout.columns
        self._index_of = {column.name: index for index, column in enumerate(self._columns)}
        self._rows = 0
        self._loaded = [0] * len(self._columns)
        self._refused: Counter[int] = Counter()
        self._samples: dict[int, list[pa.Array]] = defaultdict(list)
        self._short_rows = 0
        self._gaps: dict[int, _Gap] = {}  # The first short rows, by line.
        self._ends_in_a_short_row = False

    def add(self, checked: Checked) -> None:
        if not len(checked):
            return
        for index, values in enumerate(checked.values.columns):
            self._loaded[index] += len(values) - values.null_count
            is_wanted = self._columns[index].stored_type in _SAMPLED_TYPES and (len(checked.bad) or not self._rows)
            if is_wanted and len(self._samples[index]) < _SAMPLED_BLOCKS:
                self._samples[index].append(values)
        for group in checked.bad_values:
            self._refused[group.column] += len(group.rows)
        for fault in checked.block.faults:
            if fault.code is FileCode.NESTED_VALUE and fault.column is not None:
                self._refused[fault.column] += len(fault.rows)
        self._rows += len(checked)
        self._note_short_rows(checked)

    def judged(self, problems: Sequence[Problem]) -> list[Problem]:
        """Return the problems with no remedy that would harm the table, and with `short_rows` where it is safe."""
        edits = {(problem.column, edit) for problem in problems for edit in problem.edits}
        harmful = {(name, edit) for name, edit in edits if name and self._would_harm(edit, self._index_of[name])}
        may_be_short = self._may_leave_out_last_values
        judged = []
        for problem in problems:
            if any((problem.column, edit) in harmful for edit in problem.edits):
                judged.append(replace(problem, for_operator="", edits=()))
            elif may_be_short and problem.code == FileCode.TOO_FEW_VALUES and not problem.for_operator:
                judged.append(problem.saying(problem.parts.plus(_IF_SHORT)))
            else:
                judged.append(problem)
        return judged

    def _would_harm(self, edit: Edit, index: int) -> bool:
        column, loaded, refused = self._columns[index], self._loaded[index], self._refused[index]
        match edit.setting:
            case "type" if loaded and refused:
                return refused == 1 or (edit.value == _TO_TEXT and refused < _HABIT * (loaded + refused))
            case "date_format":
                advised = json.loads(edit.value)
                keeps_the_present = isinstance(advised, list) or not column.date_formats
                return not keeps_the_present and self._needs_its_date_format(index)
            case "locale":
                return bool(loaded) and any("MMM" in pattern for pattern in column.date_formats)
            case "decimal":
                return self._has_fractions()
            case "unit":
                return bool(loaded and column.unit)
            case "scale":
                return bool(loaded)
        return False

    def _needs_its_date_format(self, index: int) -> bool:
        """Return whether a date loaded that could not be read with its day and month changed over."""
        if not COUNTS.keys().isdisjoint(self._columns[index].date_formats):
            return bool(self._loaded[index])
        return any((pc.max(pc.day(dates)).as_py() or 0) > 12 for dates in self._samples[index])

    def _has_fractions(self) -> bool:
        numbers = (
            values.cast(pa.float64(), safe=False)
            for index, samples in self._samples.items()
            if self._columns[index].type in NUMBER_TYPES and not self._columns[index].scale
            for values in samples
        )
        return any(pc.any(pc.not_equal(values, pc.floor(values))).as_py() for values in numbers)

    @property
    def _may_leave_out_last_values(self) -> bool:
        may_be_cut_off = self._short_rows == 1 and self._ends_in_a_short_row
        if not self._gaps or may_be_cut_off:
            return False
        is_a_habit = max(2, _HABIT * self._rows) <= self._short_rows < self._rows
        return max(self._gaps.values()) <= (_Gap.UNKNOWN if is_a_habit else _Gap.AT_THE_END)

    def _note_short_rows(self, checked: Checked) -> None:
        block = checked.block
        self._ends_in_a_short_row = False
        for fault in block.faults:
            if fault.code is not FileCode.TOO_FEW_VALUES or not block.places:
                continue
            rows = fault.rows[~np.isin(block.lines[fault.rows], list(checked.advice))]
            self._short_rows += len(rows)
            self._ends_in_a_short_row = block.may_be_cut_off and len(checked) - 1 in rows[-1:]
            for row in rows[: _SHORT_ROWS_JUDGED - len(self._gaps)].tolist():
                self._gaps[int(block.lines[row])] = self._gap_in(block, row)

    def _gap_in(self, block: Block, row: int) -> _Gap:
        """Tell where a short row lacks a value, by the columns that its values fit."""
        cells = block.cells_of(row)
        typed = {place: index for index, place in enumerate(block.places) if index in self._checker.typed}

        def fits(text: str, place: int) -> bool:
            return not len(self._checker.lenient[typed[place]].convert(pa.array([text], pa.string())).bad)

        if not cells or not all(fits(cell, place) for place, cell in enumerate(cells) if place in typed):
            return _Gap.IN_THE_MIDDLE
        later = [place for place in block.places if place is not None and place >= len(cells)]
        if not cells[-1].strip():
            return _Gap.IN_THE_MIDDLE  # A writer that leaves out empty last values would have left out this one.
        fits_a_later_type = any(fits(cells[-1], place) for place in later if place in typed)
        if len(cells) - 1 in typed:
            return _Gap.UNKNOWN if fits_a_later_type else _Gap.AT_THE_END
        if fits_a_later_type:
            return _Gap.IN_THE_MIDDLE
        return _Gap.AT_THE_END if all(place in typed for place in later) else _Gap.UNKNOWN
