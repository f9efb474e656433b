"""Typing one block. This is the work that the threads share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import arrow_type, booleans_of, present, text_bytes
from dropload.columns.codes import ValueCode
from dropload.columns.convert import Converted, Converter
from dropload.columns.flags import Flags
from dropload.columns.typed import as_text
from dropload.core.problems import Message
from dropload.core.scheme import Column, ColumnType, Layout
from dropload.reading.path_values import value_in_path
from dropload.reading.rules.labels import with_total_word
from dropload.reading.scan import NONE, Indices, Mask
from dropload.reading.table import Block, Cells

NUMBER_TYPES = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
_LABEL_COLUMNS = 3
# In a small or a wide file a block has few rows, and the fixed cost of converting each column would outweigh the rest.
_FEW_ROWS = 12_000
_VALUES_TOGETHER = 80_000

ConvertedParts = Sequence[tuple[Cells, Converted]]  # One column of a block.


@dataclass(frozen=True)
class BadValues:
    """Values of one column in one block that were refused with the same code."""

    code: ValueCode
    column: int
    rows: Indices
    cells: pa.Array  # one for each of the rows

    def texts(self, which: Indices, longest: int) -> list[str | None]:
        texts: list[str | None] = pc.utf8_slice_codeunits(as_text(self.cells.take(which)), 0, longest).to_pylist()
        return texts


@dataclass(frozen=True)
class Checked:
    block: Block
    values: pa.RecordBatch  # Every row, with NULL for each value that was refused.
    good: pa.RecordBatch
    good_lines: Indices
    bad: Indices
    bad_values: Sequence[BadValues]
    flags: Sequence[Flags]  # for each column, placed at lines
    swallowing: int | None  # the first row with a quoted value whose lines would each pass as a row, by its line
    labelled: Indices  # the rows in which a cell holds a word for a total
    advice: Mapping[int, Message] = field(default_factory=dict)  # by line, for bad rows that may be no data at all

    def __len__(self) -> int:
        return len(self.block.lines)

    def is_bad(self, row: int) -> bool:
        at = np.searchsorted(self.bad, row)
        return bool(at < len(self.bad) and self.bad[at] == row)


class Checker:
    def __init__(self, layout: Layout, now: datetime, path: str) -> None:
        """Refuse a `path` that lacks the value of a `from_path` column."""
        self.layout, self.now = layout, now
        self.converters = [Converter(column, layout, now) for column in layout.columns]
        # The columns that can tell a row from other text.
        self.typed = [
            index
            for index, column in enumerate(layout.columns)
            if column.type is not ColumnType.STRING and not column.from_path
        ]
        has_sums = any(column.stored_type in NUMBER_TYPES and not column.from_path for column in layout.columns)
        self.looks_for_totals = bool(path) and has_sums and layout.footer_rows != 0
        self._schema = pa.schema((column.name, arrow_type(column.stored_type)) for column in layout.columns)
        self._from_path = {
            index: value_in_path(path, converter, layout, now)
            for index, converter in enumerate(self.converters)
            if converter.column.from_path
        }
        self._alike: dict[Column, list[int]] = {}  # The columns that are converted in the same way.
        for index, column in enumerate(layout.columns):
            if not column.from_path:
                self._alike.setdefault(_without_identity(column), []).append(index)

    def check(self, build: Callable[[], Block]) -> Checked:
        block = build()
        broken = block.broken
        broken_cells: dict[int, list[Indices]] = {}
        for fault in block.faults:
            if fault.column is not None:
                broken_cells.setdefault(fault.column, []).append(fault.rows)
        arrays, flags = [], []
        bad_values: list[BadValues] = []
        trusted = (
            [[part.emptied(broken) for part in parts] for parts in block.columns] if block.faults else block.columns
        )
        together = self._convert_together(trusted, len(broken)) if 0 < len(broken) <= _FEW_ROWS else {}
        for index, parts in enumerate(trusted):
            reported = broken
            if index in broken_cells:
                reported = broken.copy()
                reported[np.concatenate(broken_cells[index])] = True
            if index in self._from_path:
                array, column_flags = pa.repeat(self._from_path[index], len(broken)), Flags()
            else:
                converted = together.get(index) or _convert(self.converters[index], parts, len(broken))
                array, column_flags = _joined(converted), _flags_of(converted, block.lines)
                bad_values += _bad_values_of(converted, index, reported)
            arrays.append(array)
            flags.append(column_flags)
        batch = pa.RecordBatch.from_arrays(arrays, schema=self._schema)
        swallowing = self._swallowing(block)
        labelled = self._labelled(block, bad_values) if self.looks_for_totals else NONE
        if not block.faults and not bad_values:
            return Checked(block, batch, batch, block.lines, NONE, (), flags, swallowing, labelled)
        bad = np.zeros(len(block.lines), np.bool_)
        bad[np.concatenate([fault.rows for fault in block.faults] + [group.rows for group in bad_values])] = True
        good = batch.filter(booleans_of(~bad))
        return Checked(
            block, batch, good, block.lines[~bad], np.flatnonzero(bad), bad_values, flags, swallowing, labelled
        )

    def without(self, checked: Checked, rows: Indices | Sequence[int]) -> Checked:
        """Return the block checked again without rows that are not data, so that they leave no trace."""
        if not len(rows):
            return checked
        return replace(self.check(lambda: checked.block.without(rows)), advice=checked.advice)

    def values_in(self, block: Block, rows: Indices | Sequence[int], columns: Iterable[int]) -> list[pa.Array]:
        """Return what these rows hold, bad ones too, read by the columns' types alone. NULL where that fails."""
        chosen = np.zeros(len(block.lines), np.bool_)
        chosen[rows] = True
        count = int(np.count_nonzero(chosen))
        return [
            _joined(_convert(self.lenient[index], [part.only(chosen) for part in block.columns[index]], count))
            for index in columns
        ]

    def have_typed_values(self, block: Block, rows: Indices | Sequence[int]) -> Mask:
        """Return which of the rows, in ascending order, hold a number, a date or any other value that is no
        mere text.
        """
        found = np.zeros(len(rows), np.bool_)
        for values in self.values_in(block, rows, self.typed):
            is_list = pa.types.is_list(values.type)  # where an empty one stands for NULL
            found |= values.value_lengths().fill_null(0).to_numpy() > 0 if is_list else present(values)
        return found

    @cached_property
    def lenient(self) -> list[Converter]:
        """Return converters that know each column's type, but none of its rules."""
        plain = (
            replace(
                column,
                required=False,
                in_key=False,
                anonymize=False,
                enum=None,
                minimum=None,
                maximum=None,
                pattern=None,
            )
            for column in self.layout.columns
        )
        return [Converter(column, self.layout, self.now) for column in plain]

    def _convert_together(self, columns: Sequence[Sequence[Cells]], rows: int) -> dict[int, ConvertedParts]:
        """Convert text columns with the same settings together, and return them by index. The caller does the rest."""
        done: dict[int, ConvertedParts] = {}
        for alike in self._alike.values():
            of_text = [index for index in alike if len(columns[index]) == 1 and not columns[index][0].typed]
            step = _VALUES_TOGETHER // rows
            for start in range(0, len(of_text) - 1, step):
                indices = of_text[start : start + step]
                parts = [columns[index][0] for index in indices]
                results = self.converters[alike[0]].convert_alike(
                    [part.values for part in parts], [part.numbers for part in parts]
                )
                done |= {index: [(part, result)] for index, part, result in zip(indices, parts, results, strict=True)}
        return done

    def _labelled(self, block: Block, bad_values: Sequence[BadValues]) -> Indices:
        """Search the cells that can hold a label: the first column, text columns and refused values."""
        columns = [parts for index, parts in enumerate(block.columns) if parts and index not in self.typed]
        texts = [part for parts in columns[:_LABEL_COLUMNS] for part in parts]
        # Searching every text would slow wide files down. A label further right has an empty cell before it.
        if len(columns) > _LABEL_COLUMNS and (has_gap := _rows_with_a_gap(columns[:_LABEL_COLUMNS], block)).any():
            chosen = np.flatnonzero(has_gap)
            for part in (part.only(has_gap) for parts in columns[_LABEL_COLUMNS:] for part in parts):
                texts.append(Cells(part.values, rows=chosen if part.rows is None else chosen[part.rows]))
        texts += [Cells(group.cells, rows=group.rows) for group in bad_values if group.column in self.typed]
        searched = [*texts, *(part for index in self.typed for part in block.columns[index] if not block.faults)]
        if block.first_column is not None and not any(part.values is block.first_column for part in searched):
            texts.append(Cells(block.first_column))
        is_labelled = np.zeros(len(block.lines), np.bool_)
        for part in texts:
            places = with_total_word(part.values)
            is_labelled[places if part.rows is None else part.rows[places]] = True
        return np.flatnonzero(is_labelled)

    def _swallowing(self, block: Block) -> int | None:
        if not block.swallowed or not self.typed:
            return None
        inner, owners = block.swallowed
        passing = self.have_typed_values(inner, np.arange(len(owners)))
        passing[self.check(lambda: inner).bad] = False
        found = np.intersect1d(np.setdiff1d(owners, owners[~passing]), block.lines)
        return int(found[0]) if len(found) else None


def _rows_with_a_gap(columns: Sequence[Sequence[Cells]], block: Block) -> Mask:
    filled = np.zeros(len(block.lines), np.int8)
    for part in (part for parts in columns for part in parts):
        is_filled = present(part.values)
        if part.values.type == pa.string() and len(part.values):
            is_filled = is_filled & (np.diff(text_bytes(part.values)[1]) > 0)
        filled[slice(None) if part.rows is None else part.rows] += is_filled
    return filled < len(columns)


def _without_identity(column: Column) -> Column:
    """Return the column without its names and its place in the file, which do not change how its values are read."""
    return replace(column, name="", source="", other_sources=(), description=None, position=None, at=None)


def _convert(converter: Converter, parts: Sequence[Cells], rows: int) -> ConvertedParts:
    return [
        (part, converter.convert_typed(part.values) if part.typed else converter.convert(part.values, part.numbers))
        for part in parts or [Cells(pa.nulls(rows, pa.string()))]
    ]


def _joined(column: ConvertedParts) -> pa.Array:
    """Return the column's values in the order of the rows."""
    if len(column) == 1:
        return column[0][1].values
    order = np.argsort(np.concatenate([part.rows for part, _ in column if part.rows is not None]))
    return pa.concat_arrays([converted.values for _, converted in column]).take(order)


def _flags_of(column: ConvertedParts, lines: Indices) -> Flags:
    flags = Flags()
    for part, converted in column:
        if converted.flags:
            flags = flags.merge(converted.flags.placed((lines if part.rows is None else lines[part.rows]).item))
    return flags


def _bad_values_of(column: ConvertedParts, index: int, reported: Mask) -> Iterator[BadValues]:
    """Yield the column's refused values, but not those in rows that are `reported` already."""
    for part, converted in column:
        for code, at in converted.by_code() if len(converted.bad) else ():
            rows = at if part.rows is None else part.rows[at]
            if (fresh := ~reported[rows]).any():
                yield BadValues(code, index, rows[fresh], part.values.take(at[fresh]))
