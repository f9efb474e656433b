"""The keys and values of a chunk's objects, found with no loop. Values keep their spelling."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dropload.columns.arrays import text_bytes
from dropload.reading.bits import count_before
from dropload.reading.formats.json.outline import QUOTE, outline
from dropload.reading.formats.json.records import Records, too_deep
from dropload.reading.formats.json.spans import decoded, spans_of
from dropload.reading.scan import Bytes, Indices, Mask, Pieces
from dropload.reading.text import Chunk


class Members:
    """Member `m` is a key and its value in row `rows[m]`. What is nested in a value is not a member."""

    def __init__(self, records: Records) -> None:
        self._lines = records.lines
        found = records.outline
        if found.too_deep is not None:
            raise too_deep(records.chunk.line_at(found.too_deep))
        self.is_flat = found.is_flat
        self._data, self._backslashes = found.data, found.backslashes
        self.rows, self._starts, self._ends, kinds, self._by_key = spans_of(records)
        self._kinds = np.append(kinds, np.uint8(0))
        self._written: Pieces | None = None
        self._plain: Pieces | None = None

    def by_key(self) -> Sequence[tuple[str, Indices]]:
        """Return each key's members in order. A key comes twice if it is spelled with different escapes."""
        return self._by_key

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
        are_objects = np.ones(len(lines), np.bool_)
        return Members(
            Records(chunk, offsets[:-1], offsets[1:], lines, are_objects, outline(chunk.data, objects=len(lines)))
        )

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
        if self._backslashes.any():
            # A backslash in the key counts too, which does no harm.
            backslashes = np.diff(count_before(self._backslashes, self._ends), prepend=0)
            escaped = np.flatnonzero(is_string & (backslashes > 0))
            written = Pieces.between(self._data, self._starts[escaped], self._ends[escaped]).take()
            values.replace(escaped, pa.array(decoded(written), pa.binary()))
        return values
