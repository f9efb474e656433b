"""One column's values, block by block, as the declared type. This is all that `reading` calls."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from dropload.columns import typed
from dropload.columns.anonymize import anonymized
from dropload.columns.arrays import Bytes, Integers, Mask, among, arrow_type, only, present, rows_of, text_bytes
from dropload.columns.codes import ValueCode
from dropload.columns.dates.parser import DateParser, TimeParser
from dropload.columns.flags import Flags, Judgement, judge
from dropload.columns.json_types import JsonParser, StringArrayParser
from dropload.columns.number_types import FloatParser, IntegerParser, NumericParser
from dropload.columns.numbers import NumberParser
from dropload.columns.parser import CODES, Advice, Parsed, Parser
from dropload.columns.plain_types import BooleanParser, StringParser
from dropload.columns.rules import Rules
from dropload.columns.scale import ScaledParser
from dropload.core.problems import Message, column_edit
from dropload.core.scheme import Column, ColumnType, Layout

NULL_MARKERS = ("NULL", "null", "Null", "NA", "N/A", "n/a", "\\N")

_TRIAL_ROWS = 64
_NUMBER_PARSERS: dict[ColumnType, type[NumberParser]] = {
    ColumnType.INTEGER: IntegerParser,
    ColumnType.FLOAT: FloatParser,
    ColumnType.NUMERIC: NumericParser,
}
_PLAIN_PARSERS: dict[ColumnType, Parser] = {
    ColumnType.STRING: StringParser(),
    ColumnType.BOOLEAN: BooleanParser(),
    ColumnType.STRING_ARRAY: StringArrayParser(),
    ColumnType.JSON: JsonParser(),
}
_ADVICE = {
    ValueCode.MISSING_VALUE: Advice(
        Message(
            "This column needs a value in every row.",
            "Fill it in.",
            "If it is no part of `key` or `order_by`, it may instead have `required` set to false.",
            column_edit("required", False),
        ),
        "are missing",
    ),
    ValueCode.WRONG_KIND: Advice(
        Message(
            "This is a list, a record or raw bytes, which this column cannot hold.",
            "Export it as a single plain value.",
            "Or have the column declared as JSON.",
            column_edit("type", "JSON"),
        ),
        "are not plain values",
    ),
}


class Converted(Struct, frozen=True):
    values: pa.Array  # of `arrow_type(column.stored_type)`; NULL where bad
    bad: Integers  # row indices, ascending
    flags: Flags
    _faults: Bytes

    def code(self, row: int) -> ValueCode:
        """Return the code of a row that is in `bad`."""
        code = CODES[int(self._faults[row])]
        assert code is not None
        return code

    def by_code(self) -> Iterator[tuple[ValueCode, Integers]]:
        """Yield the bad rows, grouped."""
        faults = self._faults[self.bad]
        for fault in np.flatnonzero(np.bincount(faults)):
            rows = self.bad[faults == fault]
            yield self.code(rows[0]), rows


class Explanation(NamedTuple):
    code: ValueCode
    message: Message  # It repeats neither the column nor the value
    summary: str  # continues "4,210 values in `born` ...": "look like dd/MM/yyyy"


class Converter:
    """Cheap to make, and safe to share between threads."""

    def __init__(self, column: Column, layout: Layout, now: datetime) -> None:
        self.column = column
        self._layout, self._now = layout, now
        self._rules = Rules(column, layout.timezone)
        self._parser = self._real_parser = _parser(column, layout, now)
        if column.type in _NUMBER_PARSERS:
            self._real_parser = _NUMBER_PARSERS[column.type](".", real=True)
        if column.scale:
            self._parser = ScaledParser(self._parser, column.scale)
            self._real_parser = ScaledParser(self._real_parser, column.scale)

    def convert(self, texts: pa.Array, numbers: bool | Mask = False) -> Converted:
        """Convert texts. In `texts` NULL is an unquoted empty cell or a missing key, and "" a quoted empty one.

        `numbers` marks the rows (or all) that were numbers in the file, as in JSON and xlsx: their mark is a point
        whatever `decimal` says, and they are never ambiguous. Null markers count whether quoted or not.
        """
        return _converted(self._finish(self._parse(texts, numbers)), texts)

    def convert_alike(self, columns: Sequence[pa.Array], numbers: Sequence[bool | Mask]) -> list[Converted]:
        """Convert several columns in one call. They must be equally long, and have the same settings as this one."""
        rows = len(columns[0])
        were_numbers = np.empty((len(columns), rows), np.bool_)
        for place, column_numbers in enumerate(numbers):
            were_numbers[place] = column_numbers
        parsed = self._finish(self._parse(pa.concat_arrays(columns), were_numbers.ravel()))
        return [
            _converted(parsed.slice(slice(place * rows, (place + 1) * rows)), texts)
            for place, texts in enumerate(columns)
        ]

    def convert_typed(self, array: pa.Array) -> Converted:
        """Convert any Arrow array, exactly or not at all. `typed.as_text` gives its values for reports."""
        if not len(array):
            return _converted(self._finish(self._nulls(0)), array)
        if self.column.scale:  # Only the parser applies it.
            return self.convert(typed.as_text(array), numbers=True)
        return _converted(self._finish(typed.convert(array, self.column.type, self._layout, self._parse)), array)

    def explain(self, text: str | None, code: ValueCode | None = None) -> Explanation:
        """Explain a refusal.

        This is slow, so call it only for values that get reported. Without `code`, the text is converted again to find
        it.
        """
        code = code or self.convert(pa.array([text], pa.string())).code(0)
        advice = _ADVICE.get(code) or self._rules.advise(text or "", code)
        return Explanation(code, *(advice or self._parser.advise((text or "").strip(), code)))

    def explain_kind(self, values: pa.Array) -> Message:
        """Explain typed values of the wrong kind, and advise JSON only if such a column would take them."""
        as_json = Column(name=self.column.name, type=ColumnType.JSON, source=self.column.source)
        if len(Converter(as_json, self._layout, self._now).convert_typed(values).bad):
            return Message("This holds raw bytes, which no column can hold.", "Export them as text, such as Base64.")
        return _ADVICE[ValueCode.WRONG_KIND].message

    def judge(self, flags: Flags, comma_separated: bool) -> Judgement:
        """Judge the column at the file's end, from the flags of all its blocks, placed at lines.

        Any problem fails the whole file.
        """
        return judge(flags, comma_separated, self.column.name, self._layout.timezone)

    def _parse(self, texts: pa.Array, numbers: bool | Mask) -> Parsed:
        if not len(texts):
            return self._nulls(0)
        texts = self._without_null_values(texts)
        if self.column.type is not ColumnType.STRING and _starts_padded(texts):
            texts = self._without_null_values(pc.ascii_trim(texts, " "))  # so that the fast paths can read them
        if self._parser is self._real_parser or not np.any(numbers):
            return self._parse_with(self._parser, texts)
        real = np.broadcast_to(numbers, len(texts))
        written = ~real & present(texts)
        parsed = self._parse_with(self._real_parser, only(texts, real))
        if written.any():
            parsed = parsed.filled(written, self._parse_with(self._parser, rows_of(texts, written)))
        return parsed

    def _without_null_values(self, texts: pa.Array) -> pa.Array:
        return only(texts, ~among(texts, self._layout.null_values)) if self._layout.null_values else texts

    def _parse_with(self, parser: Parser, texts: pa.Array) -> Parsed:
        parsed = parser.quick(texts) or self._nulls(len(texts))
        if parsed.values.null_count == texts.null_count:
            return parsed
        left = present(texts) & ~present(parsed.values)
        trimmed = pc.utf8_trim_whitespace(rows_of(texts, left))
        markers = NULL_MARKERS if self._layout.null_values is None else self._layout.null_values
        meant = ~among(trimmed, ("", *markers))
        if not meant.any():
            return parsed
        left[left] = meant
        return parsed.filled(left, parser.parse(rows_of(trimmed, meant)))

    def _nulls(self, rows: int) -> Parsed:
        return Parsed.clean(pa.nulls(rows, arrow_type(self.column.type)))

    def _finish(self, parsed: Parsed) -> Parsed:
        """Apply the column's rules, and give the values their stored form."""
        if self.column.needs_value and parsed.values.null_count:
            parsed = parsed.refusing(~present(parsed.values), ValueCode.MISSING_VALUE)
        parsed = self._rules.check(parsed)
        values = parsed.values
        if self.column.anonymize:
            assert self._layout.anonymize_key is not None
            values = anonymized(values, self.column.type, self._layout.anonymize_key)
        elif self.column.type is ColumnType.STRING_ARRAY and values.null_count:
            # BigQuery stores a NULL array as an empty one, so DuckDB gets the same.
            values = only(values.fill_null(pa.scalar([], values.type)), parsed.faults == 0)
        return Parsed(values, parsed.faults, parsed.signs)


def _converted(parsed: Parsed, cells: pa.Array) -> Converted:
    def text_at(row: int) -> str:
        cell = cells[row] if cells.type == pa.string() else typed.as_text(cells.slice(row, 1))[0]
        return str(cell.as_py())

    return Converted(parsed.values, np.flatnonzero(parsed.faults != 0), Flags.of(parsed.signs, text_at), parsed.faults)


def _starts_padded(texts: pa.Array) -> bool:
    data, offsets = text_bytes(texts[:_TRIAL_ROWS])
    return bool(len(data)) and ord(" ") in data.take(np.concatenate((offsets, offsets - 1)), mode="clip")


def _parser(column: Column, layout: Layout, now: datetime) -> Parser:
    if column.type in _NUMBER_PARSERS:
        return _NUMBER_PARSERS[column.type](layout.decimal, column.unit)
    if column.type in _PLAIN_PARSERS:
        return _PLAIN_PARSERS[column.type]
    if column.type is ColumnType.TIME:
        return TimeParser(column.date_formats, layout.timezone, now, layout.locale)
    return DateParser(column.type, column.date_formats, layout.timezone, now, layout.locale)
