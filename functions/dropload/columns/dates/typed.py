"""Arrow dates and timestamps of any unit and zone, as DATE, DATETIME or TIMESTAMP, and its times as TIME."""

import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa

from dropload.columns.arrays import Integers, array_of, arrow_type, numbers_of, present
from dropload.columns.codes import ValueCode
from dropload.columns.dates.calendar import DAY
from dropload.columns.dates.instants import clocks_at, in_range, instants
from dropload.columns.flags import Sign, Signs
from dropload.columns.parser import Parsed
from dropload.core.scheme import ColumnType

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")


def convert_times(array: pa.Array, kind: ColumnType, timezone: ZoneInfo) -> Parsed:
    """Take a time with no zone as local to `timezone`. A zoned one is a DATE only at midnight in its own zone."""
    zone = getattr(array.type, "tz", None)
    if kind is ColumnType.TIMESTAMP and (zone or timezone.key == "UTC") and _is_microseconds_in_range(array):
        return Parsed.clean(array.view(arrow_type(kind)))
    valid = present(array)
    seconds, nanoseconds = _split(array)
    if kind is ColumnType.DATE:
        days, time = np.divmod(_on_the_clocks_of(zone, seconds), DAY)
        parsed = Parsed.clean(array_of(days.astype(np.int32), pa.date32(), valid))
        parsed = parsed.refusing(valid & ~in_range(days * DAY), ValueCode.OUT_OF_RANGE)
        return parsed.refusing(valid & ((time != 0) | (nanoseconds != 0)), ValueCode.TOO_PRECISE)
    if kind is ColumnType.DATETIME:
        parsed = Parsed.clean(array_of(seconds * 10**6 + nanoseconds // 1000, arrow_type(kind), valid))
        parsed = parsed.refusing(valid & (zone is not None), ValueCode.HAS_A_ZONE)
        parsed = parsed.refusing(valid & ~in_range(seconds), ValueCode.OUT_OF_RANGE)
        return parsed.refusing(valid & (nanoseconds % 1000 != 0), ValueCode.TOO_PRECISE)
    local = valid & in_range(seconds) & (zone is None)
    utc, skipped, repeated = instants(seconds, local, pa.types.is_timestamp(array.type), timezone)
    signs: Signs = {Sign.REPEATED_TIME: repeated}
    parsed = Parsed.clean(array_of(utc * 10**6 + nanoseconds // 1000, arrow_type(kind), valid), signs)
    parsed = parsed.refusing(valid & ~in_range(utc), ValueCode.OUT_OF_RANGE).refusing(skipped, ValueCode.SKIPPED_TIME)
    return parsed.refusing(valid & (nanoseconds % 1000 != 0), ValueCode.TOO_PRECISE)


def convert_times_of_day(array: pa.Array) -> Parsed:
    valid = present(array)
    ticks = numbers_of(array, np.int64 if pa.types.is_time64(array.type) else np.int32).astype(np.int64)
    per_second = _PER_SECOND[array.type.unit]
    in_the_day = valid & (ticks >= 0) & (ticks < DAY * per_second)
    microseconds, finer = np.divmod(ticks * in_the_day * (10**9 // per_second), 1000)
    parsed = Parsed.clean(array_of(microseconds, arrow_type(ColumnType.TIME), valid))
    return parsed.refusing(valid & ~in_the_day, ValueCode.NOT_A_TIME).refusing(finer != 0, ValueCode.TOO_PRECISE)


def times_as_text(array: pa.Array) -> pa.Array:
    """Write ISO 8601, with a zoned time in UTC. numpy does it, since Arrow garbles years far from ours."""
    seconds, nanoseconds = _split(array)
    if pa.types.is_date(array.type):
        texts = np.datetime_as_string(seconds.astype("datetime64[s]"), "D")
    else:
        texts = np.datetime_as_string(seconds.astype("datetime64[s]"))
        if nanoseconds.any():
            fractions = np.strings.rstrip(np.strings.add(".", np.strings.zfill(nanoseconds.astype(str), 9)), "0.")
            texts = np.strings.add(texts, fractions)
        texts = np.strings.add(texts, "Z" if array.type.tz else "")
    return pa.array(texts, pa.string(), mask=~present(array))


def _is_microseconds_in_range(array: pa.Array) -> bool:
    if getattr(array.type, "unit", None) != "us":
        return False
    ticks = numbers_of(array, np.int64)
    return bool(in_range(np.array([ticks.min(initial=0), ticks.max(initial=0)]) // 10**6).all())


def _split(array: pa.Array) -> tuple[Integers, Integers]:
    """Return whole seconds since 1970 and nanoseconds, both zero under NULL."""
    if pa.types.is_date32(array.type):
        ticks, per_second = numbers_of(array, np.int32).astype(np.int64) * DAY, 1
    else:
        ticks, per_second = numbers_of(array, np.int64), _PER_SECOND[getattr(array.type, "unit", "ms")]
    seconds, rest = np.divmod(ticks * present(array), per_second)
    return seconds, rest * (10**9 // per_second)


def _on_the_clocks_of(zone: str | None, utc: Integers) -> Integers:
    if zone is None:
        return utc
    if offset := _OFFSET.fullmatch(zone):
        return utc + int(f"{offset[1]}1") * (int(offset[2]) * 3600 + int(offset[3]) * 60)
    try:
        rules = ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):  # a Parquet file may name anything; its times are still UTC
        return utc
    local: Integers = utc + clocks_at(rules, utc + clocks_at(rules, utc).after).after
    return local
