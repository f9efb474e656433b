"""Arrays that arrive with a type of their own: Parquet columns, spreadsheet dates, database rows."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from dropload.columns.arrays import among, array_of, arrow_type, mask_of, numbers_of, only, present
from dropload.columns.codes import ValueCode
from dropload.columns.dates.typed import convert_times, convert_times_of_day, times_as_text
from dropload.columns.parser import Parsed
from dropload.core.scheme import ColumnType, Layout

_JSON = msgspec.json.Encoder(decimal_format="number")


def convert(array: pa.Array, kind: ColumnType, layout: Layout, parse: Callable[[pa.Array, bool], Parsed]) -> Parsed:
    """Convert a typed array to a column's type.

    What has no direct conversion goes through its text, which `parse` reads exactly or refuses.
    """
    array = _unwrapped(array)
    given = array.type
    if types.is_floating(given) and kind is ColumnType.STRING:
        array = only(array, ~mask_of(pc.is_nan(array.cast(pa.float64()))))  # pandas writes NaN for no value.
    if layout.null_values:
        array = only(array, ~among(_texts(array), layout.null_values))
    if _is_time(given) and kind in (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP):
        return convert_times(array, kind, layout.timezone)
    if types.is_time(given) and kind is ColumnType.TIME:
        return convert_times_of_day(array)
    is_number = types.is_integer(given) or types.is_floating(given) or types.is_decimal(given)
    if (direct := _directly(array, kind)) is not None:
        return direct
    if types.is_nested(given) and kind not in (ColumnType.JSON, ColumnType.STRING_ARRAY):
        return Parsed.clean(pa.nulls(len(array), arrow_type(kind))).refusing(present(array), ValueCode.WRONG_KIND)
    texts = _texts(array)
    unwritten = present(array) & ~present(texts)
    if kind is ColumnType.JSON and (_is_time(given) or types.is_time(given)):
        texts = pa.array([text and f'"{text}"' for text in texts.to_pylist()], pa.string())
    return parse(texts, is_number).refusing(unwritten, ValueCode.WRONG_KIND)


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
    if kind is ColumnType.STRING_ARRAY and given == wanted and not array.flatten().null_count:
        return Parsed.clean(array.cast(wanted))
    if kind is ColumnType.BOOLEAN and given == wanted:
        return Parsed.clean(array)
    if (
        kind is ColumnType.NUMERIC
        and types.is_decimal(given)
        and given.scale <= 9
        and given.precision - given.scale <= 29
    ):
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
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if types.is_null(array.type):
        return pa.nulls(len(array), pa.string())
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _is_time(given: pa.DataType) -> bool:
    return bool(types.is_timestamp(given) or types.is_date(given))


def _texts(array: pa.Array) -> pa.Array:
    if _is_time(array.type):
        return times_as_text(array)
    if types.is_float64(array.type):  # Arrow would write a long identifier as 1.2345678901234e+13
        return pc.coalesce(_whole_floats(array).values.cast(pa.string()), array.cast(pa.string()))
    if types.is_decimal(array.type):  # and a small amount as 1E-9
        return pa.array([None if number is None else f"{number:f}" for number in array.to_pylist()], pa.string())
    if not (types.is_nested(array.type) or types.is_duration(array.type) or types.is_interval(array.type)):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes that are not UTF-8
            return array.cast(pa.string())
    return pa.array([_text(scalar) for scalar in array], pa.string())


def _text(scalar: pa.Scalar) -> str | None:
    try:
        value = scalar.as_py(maps_as_pydicts="strict")
        if value is None or isinstance(value, bytes):
            return None if value is None else value.decode()
        text = _JSON.encode(_finite(value)).decode()
    except (ValueError, KeyError, TypeError, OverflowError):
        return None
    return text if types.is_nested(scalar.type) else text.strip('"')


def _finite(value: Any) -> Any:
    """Raise ValueError for a NaN or an infinity anywhere in the value, which the JSON encoder would write as null."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(value)
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _finite(item)
    return value
