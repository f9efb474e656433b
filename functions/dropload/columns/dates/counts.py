"""Times written as a count: of seconds or their parts since 1970, or of days as spreadsheets number them."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import Integers, Mask, array_of, arrow_type, present
from dropload.columns.codes import ValueCode
from dropload.columns.dates.calendar import DAY
from dropload.columns.dates.cursor import TextCursor
from dropload.columns.dates.instants import FIRST_SECOND, LAST_SECOND
from dropload.columns.dates.scan import nanoseconds
from dropload.columns.dates.typed import convert_times
from dropload.columns.flags import Sign
from dropload.columns.parser import Parsed
from dropload.core.scheme import ColumnType

_MICROSECONDS = {"epoch_seconds": 10**6, "epoch_millis": 10**3, "epoch_micros": 1}
_OUR_TIMES = (10**9, 22 * 10**8)  # 2001 to 2039, in seconds

_SERIAL_OF_1970 = 25_569
_MISSING_SERIAL = 60  # 29 February 1900, which spreadsheets count although it never was
_FAR_SERIAL = 10**7  # past the year 9999
_POWERS = 10 ** np.arange(10, dtype=np.int64)


class _Counts(NamedTuple):
    fits: Mask
    whole: Integers  # rounded down
    billionths: Integers


def read_count(texts: pa.Array, name: str, kind: ColumnType, timezone: ZoneInfo) -> Parsed:
    """Read times that are written as counts, giving NULL and no fault where the text is no such count."""
    counts = _scan(texts)
    if name == "excel_serial":
        return _read_serial(counts, kind, timezone)
    unit = _MICROSECONDS[name]
    counted, whole, billionths = counts
    inside = counted & (whole >= FIRST_SECOND * 10**6 // unit) & (whole < (LAST_SECOND + 1) * 10**6 // unit)
    fraction, finer = np.divmod(billionths * unit, 10**9)
    microseconds = whole * inside * unit + fraction
    if kind is ColumnType.DATE:
        parsed = _midnights(microseconds, inside, timezone)
    else:
        parsed = Parsed.clean(array_of(microseconds, arrow_type(kind), inside))
    signs: dict[Sign | str, Mask] = {Sign.FINER_THAN_MICROSECONDS: present(parsed.values) & (finer != 0)}
    if unit < 10**6:
        coarser = (whole >= _OUR_TIMES[0]) & (whole < _OUR_TIMES[1])
        if unit == 1:
            coarser |= (whole >= _OUR_TIMES[0] * 1000) & (whole < _OUR_TIMES[1] * 1000)
        loaded = present(parsed.values) & (whole != 0)
        signs |= {Sign.COARSER_EPOCH: loaded & coarser, Sign.LIKELY_EPOCH: loaded & ~coarser}
    parsed = Parsed(parsed.values, parsed.faults, signs)
    return parsed.refusing(counted & ~inside, ValueCode.OUT_OF_RANGE)


def _scan(texts: pa.Array) -> _Counts:
    cursor = TextCursor(texts)
    negative = cursor.optional(b"-", cursor.alive)
    high, length = cursor.digits(9)
    cursor.alive &= length > 0
    low, more = cursor.digits(9)
    whole = high * _POWERS.take(more) + low
    marked = cursor.optional(b".,", cursor.alive)
    fraction, places = cursor.digits(9, marked)
    cursor.digits(9, marked)  # a float's last digits, which are finer than any time is kept
    # 45.306 may be a count that was written with a thousands mark.
    cursor.alive &= ((places > 0) == marked) & ((places != 3) | (length > 3) | (whole == 0))
    billionths = nanoseconds(fraction, places).astype(np.int64)
    if negative.any():
        borrowed = negative & (billionths > 0)
        whole, billionths = (
            np.where(negative, -whole, whole) - borrowed,
            np.where(borrowed, 10**9 - billionths, billionths),
        )
    return _Counts(cursor.finish(), whole, billionths)


def _midnights(microseconds: Integers, rows: Mask, timezone: ZoneInfo) -> Parsed:
    """Read instants as days. Programs write a day as its midnight in UTC, or in their own zone."""
    utc, local = (
        convert_times(array_of(microseconds, pa.timestamp("us", zone), rows), ColumnType.DATE, timezone)
        for zone in ("UTC", timezone.key)
    )
    return Parsed(pc.coalesce(utc.values, local.values), np.minimum(utc.faults, local.faults))


def _read_serial(counts: _Counts, kind: ColumnType, timezone: ZoneInfo) -> Parsed:
    """Read spreadsheet serials as local times, to the millisecond as spreadsheets show them."""
    rows = counts.fits & (counts.whole >= 1) & (counts.whole != _MISSING_SERIAL)
    days = counts.whole.clip(0, _FAR_SERIAL) + (counts.whole < _MISSING_SERIAL) - _SERIAL_OF_1970
    milliseconds = days * DAY * 1000 + (counts.billionths * DAY + 10**6 // 2) // 10**6
    timed = rows & (counts.billionths != 0)
    parsed = convert_times(array_of(milliseconds, pa.date64(), rows & ~timed), kind, timezone)
    if not timed.any():
        return parsed
    return parsed.filled(timed, convert_times(pa.array(milliseconds[timed], pa.timestamp("ms")), kind, timezone))
