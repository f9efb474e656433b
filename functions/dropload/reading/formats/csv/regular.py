"""The fast path: Arrow's parser, for chunks so regular that it must agree with `rows`, which is the definition."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dropload.columns.arrays import only, text_bytes
from dropload.columns.arrays import present as has_value
from dropload.reading.bits import Bits, between_pairs, bits_of, just_after, just_before
from dropload.reading.formats.csv.dialect import Dialect
from dropload.reading.scan import Indices, among, present, view
from dropload.reading.text import Chunk

_UNIT_SEPARATOR = b"\x1f"  # stands for a long delimiter, since Arrow takes only one ASCII character


class Regular(NamedTuple):
    columns: dict[int, pa.Array]  # by place
    lines: Indices
    last_lines: Indices
    has_quoted: bool


class _Form(NamedTuple):
    is_padded: bool
    has_quoted: bool
    quoted: Bits | None  # the bytes inside quotes, if a line end is among them


class RegularRows:
    """Rows of `width` values each, with no blank lines, escapes or stray quotes."""

    def __init__(self, dialect: Dialect, width: int, places: Sequence[int]) -> None:
        self._dialect = dialect
        self._names = [str(place) for place in range(width)]
        self._parse = pyarrow.csv.ParseOptions(
            delimiter=_UNIT_SEPARATOR.decode() if dialect.is_long else dialect.delimiter,
            quote_char=dialect.quote or False,
            newlines_in_values=True,
        )
        self._places = sorted(set(places))
        self._convert = pyarrow.csv.ConvertOptions(
            include_columns=[str(place) for place in self._places],
            default_column_type=pa.string(),
            check_utf8=False,  # `Text` has
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        self._misses = 0

    def read(self, chunk: Chunk) -> Regular | None:
        """Return None if the chunk is not regular.

        Both paths give the same, so threads may race on the count of misses.
        """
        if self._misses >= 2:
            self._misses = (self._misses + 1) % 10  # A file may turn regular again.
            return None
        form = None if chunk.is_long else self._form(chunk.data)
        rows = self._read(chunk, form) if form else None
        self._misses = 0 if rows else self._misses + 1
        return rows

    def _form(self, data: bytes) -> _Form | None:
        """Return how the chunk is quoted and padded, if Arrow's parser and a trim can read it."""
        dialect = self._dialect
        foreign = dialect.escape_byte + (_UNIT_SEPARATOR if dialect.is_long else b"")
        if not data or not self._places or dialect.is_dump or present(data, foreign):
            return None
        if not present(data, dialect.quote_byte):
            return _Form(bool(present(data, dialect.spaces)), False, None)
        quotes, delimiters = bits_of(data, dialect.quote_byte), bits_of(data, dialect.delimiter_byte)
        line_ends, spaces = bits_of(data, b"\r\n"), bits_of(data, dialect.spaces)
        inside = between_pairs(quotes)
        stops = delimiters | line_ends
        stops[-1] |= np.uint64(1 << len(data) % 64)
        after_stop, before_stop = just_after(stops), just_before(stops)
        after_stop[0] |= np.uint64(1)
        opening, closing = quotes & inside & ~just_after(quotes), quotes & ~inside & ~just_before(quotes)
        if inside[-1] >> np.uint64(63) or (opening & ~after_stop).any() or (closing & ~before_stop).any():
            return None
        is_padded = bool((spaces & ~inside & (after_stop | before_stop)).any())
        if is_padded and (spaces & (just_after(opening) | just_before(closing))).any():
            return None  # A trim would take the spaces inside quotes too.
        if dialect.is_long and (delimiters & inside).any():
            return None
        return _Form(is_padded, True, inside if (line_ends & inside).any() else None)

    def _read(self, chunk: Chunk, form: _Form) -> Regular | None:
        dialect = self._dialect
        data = chunk.data.replace(dialect.delimiter_byte, _UNIT_SEPARATOR) if dialect.is_long else chunk.data
        # Arrow's own memory: its reader may let go of the buffer on a thread that cannot take the GIL at exit.
        copy = pa.allocate_buffer(len(data) + 1)
        # Without a line end, Arrow takes a last empty value for a quoted one if the value before it was.
        np.concatenate((view(data), view(b"\n")), out=np.frombuffer(copy, np.uint8))
        options = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(copy) + 1, column_names=self._names)
        try:
            table = pyarrow.csv.read_csv(copy, options, self._parse, self._convert)
        except pa.ArrowInvalid:
            return None
        lines, last_lines = _lines_of_rows(chunk, form.quoted)
        if table.num_rows != len(lines):
            return None
        arrays = [
            chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks() for chunked in table.columns
        ]
        if form.is_padded:
            arrays = [_trimmed(array, dialect.spaces) for array in arrays]
        if all(array.null_count for array in arrays) and not np.any([has_value(array) for array in arrays], 0).all():
            return None
        if unwrap := dialect.unwrapping(data):
            arrays = list(map(unwrap, arrays))
        return Regular(dict(zip(self._places, arrays, strict=True)), lines, last_lines, form.has_quoted)


def _lines_of_rows(chunk: Chunk, quoted: Bits | None) -> tuple[Indices, Indices]:
    """Return the first and the last line of each row, if no line is blank."""
    if quoted is None:
        lines = np.arange(chunk.first_line, chunk.first_line + chunk.line_count)
        return lines, lines
    ends = chunk.line_starts[1 : chunk.line_count] - 1
    runs_on = quoted.view(np.uint8).take(ends >> 3) >> (ends & 7).astype(np.uint8) & 1
    last_lines = np.append(np.flatnonzero(runs_on == 0), len(ends)) + chunk.first_line
    return np.append(chunk.first_line, last_lines[:-1] + 1), last_lines


def _trimmed(texts: pa.Array, spaces: bytes) -> pa.Array:
    """Return the values without padding. A value that was nothing else is NULL."""
    data, offsets = text_bytes(texts)
    if not len(data) or data.min() > max(spaces):
        return texts
    # Beside an empty value this sees a neighbour's edge, which is to be looked at anyway.
    if not any(among(data.take(edges, mode="clip"), spaces).any() for edges in (offsets, offsets - 1)):
        return texts
    trimmed = pc.ascii_trim(texts, spaces.decode())
    return only(trimmed, (np.diff(text_bytes(trimmed)[1]) > 0) | (np.diff(offsets) == 0))
