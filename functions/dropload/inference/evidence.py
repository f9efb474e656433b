"""What a whole sample shows about each of its columns, gathered block by block."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from dropload.columns.arrays import Mask, mask_of, matches, present, rows_of, text_bytes
from dropload.columns.parser import NO_VALUE
from dropload.core.scheme import ColumnType
from dropload.inference.dates import DateEvidence
from dropload.inference.numbers import NumberEvidence
from dropload.inference.trial import Values
from dropload.reading.sample import RawColumn

_FORMS = {  # a type is proposed only for values that look like it, although it takes more
    ColumnType.BOOLEAN: "(?i)true|false|yes|no|[tfyn]",
    ColumnType.TIME: r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?|(?i)(0?[1-9]|1[0-2]):[0-5]\d(:[0-5]\d)? ?[AP]M",
    ColumnType.STRING_ARRAY: r'\[\s*("(?:[^"\\]|\\.)*"\s*,?\s*)*\]',
    ColumnType.JSON: r"(?s)[\[{].*",
}
_BY_ARROW_TYPE = (
    (types.is_integer, ColumnType.INTEGER),
    (types.is_floating, ColumnType.FLOAT),
    (types.is_decimal, ColumnType.NUMERIC),
    (types.is_boolean, ColumnType.BOOLEAN),
    (types.is_date, ColumnType.DATE),
    (types.is_timestamp, ColumnType.TIMESTAMP),
    (types.is_time, ColumnType.TIME),
    (lambda given: given in (pa.list_(pa.string()), pa.large_list(pa.large_string())), ColumnType.STRING_ARRAY),
    (types.is_nested, ColumnType.JSON),
)
_STARTS_A_MARKER = np.array([not bytes([byte]).isalnum() or byte in b"bBeEkKmMnNuU" for byte in range(256)])
_LONGEST_MARKER = 12
_LONGEST_CODE = 5
_MOST_MARKERS = 20
_TRIAL_ROWS = 100
_EXAMPLES = 300


class Evidence:
    """Unless `thorough`, it stops looking at a column where a run would refuse any value that proved it wrong."""

    def __init__(self, first: RawColumn, position: int | None, locale: str | None, thorough: bool) -> None:
        arrow_type = first.arrow_type
        self.source = first.source
        self.position = position
        self.numbers = NumberEvidence()
        self.dates = DateEvidence(locale)
        self.has_values = False
        self.examples: set[str] = set()  # Its first values, by which it is recognised under another name.
        self.first_rows: list[str | None] = []  # The same values by row, so that they can be set beside a key's.
        self.markers: set[str] = set()  # the texts that may stand for no value
        self.errors: set[str] = set()  # a spreadsheet's, such as #N/A
        self.holds_codes = True  # whether every text is short, so that NA may be a country
        self.stored = next((kind for test, kind in _BY_ARROW_TYPE if arrow_type and test(arrow_type)), None)
        self._fitting = list(_FORMS)
        self._thorough = thorough
        self.skimmed = False
        self._nested = False
        self._truths: set[str] = set()

    def add(self, column: RawColumn, now: datetime) -> None:
        if self.stored or not len(text_bytes(column.texts)[0]):
            return
        if not self._thorough and self.has_values and not self.numbers.is_open:
            self.skimmed = self.skimmed or self.dates.is_settled or self.plain_type() is ColumnType.BOOLEAN
        if self.skimmed:
            return
        is_open = self._fitting or self.numbers.is_open or self.dates.is_open
        texts = _trimmed(column.texts) if is_open else column.texts
        lengths = np.diff(text_bytes(texts)[1])
        kept = present(texts) & (lengths > 0)
        if kept.any():
            kept &= ~self._marked(texts, kept & (lengths <= _LONGEST_MARKER))
        self._nested |= column.nested
        if not kept.any():
            return
        if not self.has_values:
            self.examples = set(rows_of(texts, kept)[:_EXAMPLES].to_pylist())
            firsts = zip(texts[:_EXAMPLES].to_pylist(), kept[:_EXAMPLES].tolist(), strict=True)
            self.first_rows = [text if is_kept else None for text, is_kept in firsts]
        self.has_values = True
        self.holds_codes = self.holds_codes and int((lengths * kept).max()) <= _LONGEST_CODE
        if is_open:
            values = Values(rows_of(texts, kept), np.broadcast_to(column.numbers, len(kept))[kept], now)
            self._add_forms(values)
            self.numbers.add(values)
            self.dates.add(values)

    def plain_type(self) -> ColumnType | None:
        """Return the type, where no setting or choice bears on it."""
        if self.stored or not self.has_values:
            return self.stored or ColumnType.STRING
        # F alone may be a sex, and NO a country.
        believable = len({word[0] in "ty" for word in self._truths}) == 2 or self._truths & {"true", "false", "yes"}
        fitting = [kind for kind in self._fitting if believable or kind is not ColumnType.BOOLEAN]
        return fitting[0] if fitting else ColumnType.JSON if self._nested else None

    def _marked(self, texts: pa.Array, short: Mask) -> Mask:
        """Return the rows that hold a marker. Few texts start and end as one does, so the rest are not matched."""
        data, offsets = text_bytes(texts)
        rows: Mask = short & _STARTS_A_MARKER.take(data.take(offsets[:-1], mode="clip"))
        rows &= data.take(offsets[1:] - 1, mode="clip") - np.uint8(ord("0")) > 9
        if self.dates.is_open:
            rows |= mask_of(pc.starts_with(texts, "0000-00-00"))
        if rows.any():
            rows[rows] = matches(rows_of(texts, rows), NO_VALUE)
            self.markers.update(rows_of(texts, rows).unique()[:_MOST_MARKERS].to_pylist())
        return rows

    def _add_forms(self, values: Values) -> None:
        """Keep the types whose form these values have.

        Only the first values are parsed here. Reading the sample under the proposal finds any that is not valid.
        """
        first = values.first(_TRIAL_ROWS)
        if not self._fitting:
            return
        texts = values.texts.unique() if self._truths else values.texts
        self._fitting = [
            kind
            for kind in self._fitting
            if matches(first.texts, _FORMS[kind]).all()
            and not len(first.read_as(kind).bad)
            and matches(texts, _FORMS[kind]).all()
        ]
        if ColumnType.BOOLEAN in self._fitting:
            self._truths.update(word.lower() for word in texts.unique().to_pylist())


def _trimmed(texts: pa.Array) -> pa.Array:
    data, offsets = text_bytes(texts)
    edges = data.take(np.concatenate((offsets, offsets - 1)), mode="clip")
    return pc.utf8_trim_whitespace(texts) if (edges.view(np.int8) <= ord(" ")).any() else texts
