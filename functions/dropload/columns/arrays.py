"""How each declared type is held in Arrow, and passing between Arrow and numpy without copying values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropload.core.scheme import ColumnType

_ARROW_TYPES = {
    ColumnType.STRING: pa.string(),
    ColumnType.INTEGER: pa.int64(),
    ColumnType.FLOAT: pa.float64(),
    ColumnType.BOOLEAN: pa.bool_(),
    ColumnType.TIMESTAMP: pa.timestamp("us", "UTC"),
    ColumnType.DATE: pa.date32(),
    ColumnType.DATETIME: pa.timestamp("us"),
    ColumnType.TIME: pa.time64("us"),
    ColumnType.NUMERIC: pa.decimal128(38, 9),
    ColumnType.STRING_ARRAY: pa.list_(pa.string()),  # neither the list nor an element is ever NULL
    ColumnType.JSON: pa.string(),  # valid JSON text: BigQuery loads no JSON column from Parquet
}

Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Integers = NDArray[np.signedinteger[Any]]


def arrow_type(kind: ColumnType) -> pa.DataType:
    return _ARROW_TYPES[kind]


def text_bytes(texts: pa.Array) -> tuple[Bytes, Integers]:
    """Return all the texts end to end, and the offsets at which each starts and the last ends."""
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, texts.offset * 4)
    first, last = int(offsets[0]), int(offsets[-1])
    return np.frombuffer(data or b"", np.uint8)[first:last], offsets - first if first else offsets


def texts_of(data: Bytes, offsets: Integers) -> pa.Array:
    """Build an array of texts from what `text_bytes` returns."""
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def slices(data: Bytes, starts: Integers, ends: Integers) -> pa.Array:
    """Return stretches of the bytes as a binary array. They must be in order and must not overlap."""
    bounds = np.full(2 * len(starts) + 1, len(data), np.int32)
    bounds[:-1:2], bounds[1::2] = starts, ends
    return pc.take(texts_of(data, bounds).view(pa.binary()), np.arange(0, 2 * len(starts), 2), boundscheck=False)


def numbers_of(array: pa.Array, dtype: type[np.number[Any]]) -> NDArray[Any]:
    """Return the values of a fixed-width array. Those under a NULL are arbitrary."""
    return np.frombuffer(array.buffers()[1], dtype)[array.offset : array.offset + len(array)]


def present(array: pa.Array) -> Mask:
    return _bits(array, 0) if array.null_count else np.ones(len(array), np.bool_)


def mask_of(booleans: pa.Array) -> Mask:
    """Turn Arrow's booleans into a mask, in which NULL is false."""
    return _bits(booleans, 1) & _bits(booleans, 0) if booleans.null_count else _bits(booleans, 1)


def booleans_of(mask: Mask) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, _bitmap(mask)])


def array_of(values: NDArray[Any], kind: pa.DataType, valid: Mask) -> pa.Array:
    return pa.Array.from_buffers(kind, len(values), [None if valid.all() else _bitmap(valid), pa.py_buffer(values)])


def only(array: pa.Array, kept: Mask) -> pa.Array:
    """Return the array with NULL in every row that is not `kept`."""
    if kept.all():
        return array
    if array.offset or pa.types.is_nested(array.type):
        return pc.if_else(booleans_of(kept), array, pa.nulls(len(array), array.type))
    return pa.Array.from_buffers(array.type, len(array), [_bitmap(kept & present(array)), *array.buffers()[1:]])


def rows_of(array: pa.Array, chosen: Mask) -> pa.Array:
    return array if chosen.all() else array.filter(booleans_of(chosen))


def rows_holding(places: Integers, offsets: Integers) -> Mask:
    """Return which texts hold any of these bytes. `places` ascend, and `offsets` are as `text_bytes` gives them."""
    places = places.astype(np.int32)
    if len(places) > len(offsets):
        return np.not_equal(np.diff(np.searchsorted(places, offsets)), 0)
    rows = np.zeros(len(offsets) - 1, np.bool_)
    rows[np.searchsorted(offsets, places, "right") - 1] = True
    return rows


def rewritten(texts: pa.Array, chosen: Mask, rewrite: Callable[[str], str]) -> pa.Array:
    """Return the texts with the chosen ones rewritten. `rewrite` is called once for each distinct text."""
    if not chosen.any():
        return texts
    distinct = rows_of(texts, chosen).dictionary_encode()
    new_texts = pa.array(map(rewrite, distinct.dictionary.to_pylist()), pa.string())
    return pc.replace_with_mask(texts, booleans_of(chosen), new_texts.take(distinct.indices))


def matches(texts: pa.Array, regex: str) -> Mask:
    return mask_of(pc.match_substring_regex(texts, f"^(?:{regex})$"))


def among(texts: pa.Array, words: tuple[str, ...]) -> Mask:
    return mask_of(pc.is_in(texts, value_set=pa.array(words, pa.string())))


def _bits(array: pa.Array, buffer: int) -> Mask:
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)
    return np.unpackbits(packed, count=array.offset + len(array), bitorder="little")[array.offset :].view(np.bool_)


def _bitmap(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
