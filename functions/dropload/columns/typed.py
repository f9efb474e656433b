"""Arrays that arrive with a type of their own: Parquet columns, spreadsheet dates, database rows."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from dropload.columns.arrays import (
    among,
    array_of,
    arrow_type,
    mask_of,
    numbers_of,
    only,
    present,
    rewritten,
)
from dropload.columns.codes import ValueCode
from dropload.columns.dates.typed import convert_times, convert_times_of_day, times_as_text
from dropload.columns.parser import Parsed
from dropload.core.scheme import ColumnType, Layout

_JSON = msgspec.json.Encoder(decimal_format="number")
_NO_TEXT = (ValueError, KeyError, TypeError, OverflowError)
_TOO_LARGE_FOR_NUMERIC = 10**29
_DASHES_IN_A_UUID = (8, 12, 16, 20)


def convert(array: pa.Array, kind: ColumnType, layout: Layout, parse: Callable[[pa.Array, bool], Parsed]) -> Parsed:
    """Convert a typed array to a column's type.

    What has no direct conversion goes through its text, which `parse` reads exactly or refuses.
    """
    array = _unwrapped(array)
    given = array.type
    if types.is_floating(given) and kind is ColumnType.STRING:
        array = only(array, ~mask_of(pc.is_nan(array.cast(pa.float64()))))  # pandas writes NaN for no value.
    if layout.null_values and any(_may_be_written_as(given, text) for text in layout.null_values):
        array = only(array, ~among(_texts(array), layout.null_values))
    if _is_time(given) and kind in (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP):
        return convert_times(array, kind, layout.timezone)
    if types.is_time(given) and kind is ColumnType.TIME:
        return convert_times_of_day(array)
    if (direct := _directly(array, kind)) is not None:
        return direct
    if types.is_nested(given) and kind not in (ColumnType.JSON, ColumnType.STRING_ARRAY):
        return Parsed.clean(pa.nulls(len(array), arrow_type(kind))).refusing(present(array), ValueCode.WRONG_KIND)
    texts = _texts(array)
    unwritten = present(array) & ~present(texts)
    if kind is ColumnType.JSON and (_is_time(given) or types.is_time(given)):
        texts = pa.array([text and f'"{text}"' for text in texts.to_pylist()], pa.string())
    return parse(texts, _is_number(given)).refusing(unwritten, ValueCode.WRONG_KIND)


def as_text(array: pa.Array) -> pa.Array:
    """Write any array as strings: ISO 8601 for times, JSON for lists and records, NULL for what has no text."""
    return _texts(_unwrapped(array))


def _directly(array: pa.Array, kind: ColumnType) -> Parsed | None:
    given, wanted = array.type, arrow_type(kind)
    if kind is ColumnType.FLOAT and types.is_floating(given):
        return Parsed.clean(array.cast(wanted))
    if kind is ColumnType.FLOAT and types.is_integer(given):
        whole = numbers_of(array.cast(pa.uint64() if given == pa.uint64() else pa.int64()), np.int64)
        size = whole.view(np.uint64) if given == pa.uint64() else np.abs(whole).view(np.uint64)
        lowest_bit = np.maximum(size & (~size + np.uint64(1)), np.uint64(1))
        rounded = present(array) & (size // lowest_bit >= 2**53)
        return Parsed.clean(array.cast(wanted, safe=False)).refusing(rounded, ValueCode.TOO_PRECISE)
    if kind is ColumnType.INTEGER and types.is_floating(given):
        return _whole_floats(array.cast(pa.float64()))
    if kind is ColumnType.INTEGER and types.is_integer(given) and given != pa.uint64():
        return Parsed.clean(array.cast(wanted))
    if kind is ColumnType.STRING_ARRAY and _is_list_of_texts(given) and not array.flatten().null_count:
        return Parsed.clean(array.cast(wanted))
    if kind is ColumnType.BOOLEAN and given == wanted:
        return Parsed.clean(array)
    if kind in (ColumnType.NUMERIC, ColumnType.INTEGER) and types.is_decimal(given):
        return _exact_decimals(array, wanted)
    return None


def _exact_decimals(array: pa.Array, wanted: pa.DataType) -> Parsed | None:
    """Cast decimals, unless one of them does not fit. Arrow refuses to round, but may let a large one wrap around."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        extremes = pc.min_max(array).as_py().values()
        if all(-_TOO_LARGE_FOR_NUMERIC < (number or 0) < _TOO_LARGE_FOR_NUMERIC for number in extremes):
            return Parsed.clean(array.cast(wanted))
    return None


def _whole_floats(floats: pa.Array) -> Parsed:
    numbers, valid = numbers_of(floats, np.float64), present(floats)
    with np.errstate(invalid="ignore"):
        parsed = Parsed.clean(array_of(numbers.astype(np.int64), pa.int64(), valid))
        parsed = parsed.refusing(valid & (np.trunc(numbers) != numbers), ValueCode.NOT_AN_INTEGER)
        parsed = parsed.refusing(valid & (np.abs(numbers) > 2.0**63), ValueCode.OUT_OF_RANGE)
        # From here on a float stands for several whole numbers.
        return parsed.refusing(valid & (np.abs(numbers) >= 2.0**53), ValueCode.LOST_DIGITS)


def _unwrapped(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(array.type, pa.UuidType):
        return _uuids_as_text(array.storage)
    if types.is_null(array.type):
        return pa.nulls(len(array), pa.string())
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _uuids_as_text(uuids: pa.Array) -> pa.Array:
    start = uuids.offset * 16
    digits = np.frombuffer(memoryview(uuids.buffers()[1])[start : start + len(uuids) * 16].hex().encode(), np.uint8)
    written = np.insert(digits.reshape(-1, 32), _DASHES_IN_A_UUID, ord("-"), axis=1)
    return array_of(np.ascontiguousarray(written), pa.binary(36), present(uuids)).cast(pa.string())


def _is_list_of_texts(given: pa.DataType) -> bool:
    is_list = types.is_list(given) or types.is_large_list(given)
    return is_list and given.value_type in (pa.string(), pa.large_string())


def _may_be_written_as(given: pa.DataType, text: str) -> bool:
    """Return false if no value of the type has this text, which spares writing them all out to look for it."""
    if _is_time(given):
        return bool(re.search(r"\d-\d\d-\d\d|NaT", text))
    if types.is_boolean(given):
        return text in ("true", "false")
    return not _is_number(given) or bool(re.search(r"\d|nan|inf", text))


def _is_number(given: pa.DataType) -> bool:
    return bool(types.is_integer(given) or types.is_floating(given) or types.is_decimal(given))


def _is_time(given: pa.DataType) -> bool:
    return bool(types.is_timestamp(given) or types.is_date(given))


def _texts(array: pa.Array) -> pa.Array:
    if _is_time(array.type):
        return times_as_text(array)
    if types.is_float64(array.type):  # Arrow would write a long identifier as 1.2345678901234e+13
        return pc.coalesce(_whole_floats(array).values.cast(pa.string()), array.cast(pa.string()))
    if types.is_decimal(array.type):
        return _decimals_as_text(array)
    if not (types.is_nested(array.type) or types.is_duration(array.type) or types.is_interval(array.type)):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes that are not UTF-8
            return array.cast(pa.string())
    return pa.array([_text(value) for value in _python_values(array)], pa.string())


def _decimals_as_text(array: pa.Array) -> pa.Array:
    """Write decimals with no exponent. Arrow gives one to the smallest, as in 1E-9 and 0E-18."""
    texts = array.cast(pa.string())
    return rewritten(texts, mask_of(pc.match_substring(texts, "E")), lambda text: f"{Decimal(text):f}")


def _python_values(array: pa.Array) -> list[Any]:
    """Return the values, with maps as dictionaries, and None for what Python cannot hold."""
    maps = str(array.type).count("map<")
    try:
        # Arrow takes eight times as long if it is asked for dictionaries, so it makes only the inner ones.
        if maps == 1 and types.is_map(array.type):
            return [None if pairs is None else _dictionary(pairs) for pairs in array.to_pylist()]
        values: list[Any] = array.to_pylist(maps_as_pydicts="strict" if maps else None)
    except _NO_TEXT:
        if len(array) == 1:
            return [None]
        return [value for row in range(len(array)) for value in _python_values(array.slice(row, 1))]
    return values


def _dictionary(pairs: list[tuple[Any, Any]]) -> dict[Any, Any] | None:
    """Return a map's pairs as a dictionary, or None if a key comes twice."""
    by_key = dict(pairs)
    return by_key if len(by_key) == len(pairs) else None


def _text(value: Any) -> str | None:
    try:
        if value is None or isinstance(value, bytes):
            return None if value is None else value.decode()
        text = _JSON.encode(value).decode()
        if "null" in text:
            _check_finite(value)
    except _NO_TEXT:
        return None
    return text.strip('"')


def _check_finite(value: Any) -> None:
    """Raise ValueError for a NaN or an infinity anywhere in the value, which the JSON encoder writes as null."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(value)
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _check_finite(item)
