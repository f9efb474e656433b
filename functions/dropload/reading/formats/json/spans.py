"""Where the values of a chunk's objects lie, and which key each belongs to."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import numbers_of, text_bytes
from dropload.reading import limits
from dropload.reading.bits import Bits, bits_at, bits_of, count_before, places_of
from dropload.reading.codes import too_many_columns
from dropload.reading.formats.json.records import SPACES, Records
from dropload.reading.scan import Bytes, Indices, Pieces, present, skip

_TEXTS = msgspec.json.Decoder(list[str])
_SPACE = max(SPACES)  # No value starts or ends with a byte as low as this.


class Spans(NamedTuple):
    """Member `m` is a key and its value, which runs from `starts[m]` to `ends[m]` in row `rows[m]`."""

    rows: Indices
    starts: Indices
    ends: Indices
    kinds: Bytes  # each value's first byte
    by_key: Sequence[tuple[str, Indices]]  # A key comes twice if it is spelled with different escapes.


def spans_of(records: Records) -> Spans:
    objects = np.flatnonzero(records.objects)
    colons = bits_of(records.outline.data, b":") & records.outline.in_values
    return spans_like_the_first(records, objects, colons) or _spans(records, objects, colons)


def decoded(strings: pa.Array) -> list[str]:
    """Decode JSON strings, as the items of one list."""
    joined, _ = text_bytes(pc.binary_replace_slice(strings, 0, 0, ","))
    return _TEXTS.decode(b"[%b]" % joined[1:].tobytes())


def _spans(records: Records, objects: Indices, colon_bits: Bits) -> Spans:
    """Find the members of any objects. Each has a colon, and stops at a comma or at its object's closing brace."""
    closes = records.ends[objects] - 1
    size = int(closes.max(initial=-1)) + 1
    data, buffer, words = records.outline.data[:size], records.outline.buffer[:size], size // 64 + 1
    counts = np.diff(count_before(colon_bits[:words], closes), prepend=0)
    if counts.max(initial=0) > limits.COLUMNS:
        raise too_many_columns(int(records.lines[objects[counts.argmax()]]))
    is_filled = counts > 0
    colons = places_of(colon_bits[:words])[: counts.sum()]
    commas = bits_of(data, b",") & records.outline.in_values[:words]
    stops = places_of(commas | bits_at(closes[is_filled], words))
    before_keys = np.roll(stops, 1)
    before_keys[(np.cumsum(counts) - counts)[is_filled]] = records.starts[objects[is_filled]]
    spaces = present(data, SPACES)

    def between(before: Indices, after: Indices) -> tuple[Indices, Indices]:
        return skip(buffer, before + 1, spaces, 1), skip(buffer, after - 1, spaces, -1) + 1

    keys = Pieces.between(data, *between(before_keys, colons)).take().dictionary_encode()
    numbers = numbers_of(keys.indices, np.int32)
    small = numbers.astype(np.min_scalar_type(len(keys.dictionary)))  # so that the sort is a radix sort
    groups = np.split(np.argsort(small, kind="stable"), np.cumsum(np.bincount(small))[:-1])
    starts, ends = between(colons, stops)
    by_key = list(zip(decoded(keys.dictionary), groups, strict=False))
    return Spans(np.repeat(objects, counts), starts, ends, buffer.take(starts), by_key)


def spans_like_the_first(records: Records, objects: Indices, colon_bits: Bits) -> Spans | None:
    """Find the members from their colons alone, if all objects differ only in their values, as is usual.

    A gap is all that stands before a value, or after the last one: `{"id": `, `, "name": `, `}`.
    """
    count, buffer = len(objects), records.outline.buffer
    if count < 2:
        return None
    first = _spans(records, objects[:1], colon_bits)
    width = len(first.by_key)
    if not width or len(first.rows) > width or np.bitwise_count(colon_bits).sum() != width * count:
        return None
    opens, closes, colons = records.starts[objects], records.ends[objects], places_of(colon_bits)
    first_gaps = np.append(opens[0], first.ends[:-1])
    gaps = colons + np.tile(first_gaps - colons[:width], count)
    last_gaps = closes + (first.ends[-1] - closes[0])
    starts = colons + np.tile(first.starts - colons[:width], count)
    if (gaps[::width] != opens).any() or not _are_the_same(buffer, last_gaps, closes[0] - last_gaps[0]):
        return None
    if not all(_are_the_same(buffer, gaps[place::width], starts[place] - gaps[place]) for place in range(width)):
        return None
    ends = np.roll(gaps, -1)
    ends[width - 1 :: width] = last_gaps
    kinds = buffer.take(starts)
    if min(kinds.min(), buffer.take(ends - 1).min()) <= _SPACE:  # Some value has more space around it.
        return None
    by_key = [(name, np.arange(place, len(starts), width)) for place, (name, _) in enumerate(first.by_key)]
    return Spans(np.repeat(objects, width), starts, ends, kinds, by_key)


def _are_the_same(buffer: Bytes, starts: Indices, length: int) -> bool:
    """Return whether the same bytes stand at each of these places, which ascend."""
    stretch_at_each_byte = np.ndarray(len(buffer) - length + 1, f"V{length}", buffer, strides=1)
    if starts[-1] >= len(stretch_at_each_byte):
        return False
    written = stretch_at_each_byte[starts].tobytes()
    return written == written[:length] * len(starts)
