"""The keys and values of a chunk's objects, found with no loop. Values keep their spelling."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import numbers_of, text_bytes
from dropload.reading import limits
from dropload.reading.codes import too_many_columns
from dropload.reading.formats.json.outline import COLON, QUOTE, outline_of_objects, terminated
from dropload.reading.formats.json.records import SPACES, Records, too_deep
from dropload.reading.scan import Bytes, Indices, Mask, Pieces, present, skip
from dropload.reading.text import Chunk

_TEXTS = msgspec.json.Decoder(list[str])

_WORD = 8
_LONGEST_COMPARED = 8 * _WORD


class Members:
    """Member `m` is a key and its value in row `rows[m]`. What is nested in a value is not a member."""

    def __init__(self, records: Records) -> None:
        self._lines = records.lines
        outline = records.outline
        if outline.too_deep is not None:
            raise too_deep(records.chunk.line_at(outline.too_deep))
        self.is_flat = outline.is_flat
        self._data = data = outline.data
        self._escaping = outline.escaping
        buffer, quotes = outline.buffer, outline.quotes
        spaces = present(data, SPACES)
        objects = np.flatnonzero(records.objects)
        colons = skip(buffer, quotes[1::2] + 1, spaces, 1)
        keys = np.flatnonzero(buffer.take(colons) == COLON)
        key_opens, key_closes = quotes.take(2 * keys), quotes.take(2 * keys + 1)

        firsts = np.searchsorted(key_opens, records.starts[objects])
        counts = np.diff(firsts, append=len(keys))
        if counts.max(initial=0) > limits.COLUMNS:
            raise too_many_columns(int(records.lines[objects[counts.argmax()]]))
        self.rows = np.repeat(objects, counts)

        # A value stops at the comma before the next key, or at its object's closing brace.
        stops = np.empty_like(key_opens)
        stops[:-1] = skip(buffer, key_opens[1:] - 1, spaces, -1)
        stops[(firsts + counts - 1)[counts > 0]] = records.ends[objects[counts > 0]] - 1
        self._starts = skip(buffer, colons.take(keys) + 1, spaces, 1)
        self._ends = skip(buffer, stops - 1, spaces, -1) + 1
        self._kinds = np.append(buffer.take(self._starts), np.uint8(0))

        self._written: Pieces | None = None
        self._plain: Pieces | None = None
        self._groups = groups_by_key(data, buffer, key_opens, key_closes, counts)

    def by_key(self) -> list[tuple[str, Indices]]:
        """Return each key's members in order. A key comes twice if it is spelled with different escapes."""
        keys, groups = self._groups
        return list(zip(_decoded(keys), groups, strict=False))

    def texts(self, values: Pieces, which: Indices) -> tuple[pa.Array, Mask]:
        """Return the members' values, null for a JSON null and for index -1; and which were numbers."""
        kinds = self.kinds_of(which)
        if (is_null := kinds == ord("n")).any():
            which = np.where(is_null, -1, which)
        return values.text(which), (kinds >= ord("-")) & (kinds <= ord("9"))

    def kinds_of(self, which: Indices) -> Bytes:
        """Return each value's first byte; 0 for index -1."""
        return self._kinds.take(which)

    def inside(self, objects: Indices) -> "Members":
        """Return the members of those members' values, which are objects. Each of these is a row of the result."""
        joined, offsets = text_bytes(self.written.take(objects))
        chunk = Chunk(joined.tobytes(), 0, 0)
        lines = self._lines[self.rows[objects]]
        outline = outline_of_objects(chunk.data, terminated(chunk.data), len(lines))
        return Members(Records(chunk, offsets[:-1], offsets[1:], lines, np.ones(len(lines), np.bool_), outline))

    @property
    def written(self) -> Pieces:
        """Return each value as JSON."""
        self._written = self._written or Pieces.between(self._data, self._starts, self._ends)
        return self._written

    @property
    def plain(self) -> Pieces:
        """Return strings without their quotes and escapes, and other values as written."""
        self._plain = self._plain or self._unquoted()
        return self._plain

    def _unquoted(self) -> Pieces:
        is_string = self._kinds[:-1] == QUOTE
        values = Pieces.between(self._data, self._starts + is_string, self._ends - is_string)
        if len(self._escaping) and len(self._starts):
            holders = np.searchsorted(self._starts, self._escaping, "right") - 1
            holders = holders[(holders >= 0) & (self._escaping < self._ends[holders]) & is_string[holders]]
            escaped: Indices = holders[np.diff(holders, prepend=-1) != 0]
            written = Pieces.between(self._data, self._starts[escaped], self._ends[escaped]).take()
            values.replace(escaped, pa.array(_decoded(written), pa.binary()))
        return values


def _decoded(strings: pa.BinaryArray) -> list[str]:
    if not len(strings):
        return []
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(strings)], strings), pa.scalar(b","))
    return _TEXTS.decode(b"[" + joined[0].as_py() + b"]")


def groups_by_key(
    data: bytes, buffer: Bytes, opens: Indices, closes: Indices, counts: Indices
) -> tuple[pa.BinaryArray, list[Indices]]:
    """Group the members by key. `opens` and `closes` are the keys' quotes, and `counts` how many each row has."""
    if len(opens) and rows_are_alike(buffer, opens, closes, counts):
        width = int(counts[0])
        keys = Pieces.between(data, opens[:width], closes[:width] + 1).take()
        if len(keys.unique()) == width:
            return keys, [np.arange(place, len(opens), width) for place in range(width)]
    encoded = Pieces.between(data, opens, closes + 1).take().dictionary_encode()
    numbers = numbers_of(encoded.indices, np.int32)
    small = numbers.astype(np.min_scalar_type(len(encoded.dictionary)))  # so that the sort is a radix sort
    return encoded.dictionary, np.split(np.argsort(small, kind="stable"), np.cumsum(np.bincount(small))[:-1])


def rows_are_alike(buffer: Bytes, opens: Indices, closes: Indices, counts: Indices) -> bool:
    """Return whether, as is usual, every row has the same keys in the same order.

    They are compared a word at a time.
    """
    if (counts != counts[0]).any():
        return False
    starts = opens.reshape(len(counts), -1)
    lengths = closes.reshape(len(counts), -1) - starts
    if lengths[0].max() > _LONGEST_COMPARED or (lengths != lengths[0]).any():
        return False
    words = np.ndarray(len(buffer) - _WORD + 1, "<u8", buffer, strides=1)
    for offset in range(1, int(lengths[0].max()), _WORD):
        left = lengths[0] - offset
        places = np.flatnonzero(left > 0)
        found = words[offset:][starts if len(places) == len(left) else starts[:, places]]
        found <<= (8 * (_WORD - np.minimum(left[places], _WORD))).astype(np.uint64)  # drops what follows the key
        if (found != found[0]).any():
            return False
    return True
