"""ISO 8601 calendar dates and times, also with a space for T and with a trailing UTC."""

import re

import numpy as np
import pyarrow as pa

from dropload.columns.arrays import Integers, Mask
from dropload.columns.dates.cursor import TextCursor
from dropload.columns.dates.scan import Parts, nanoseconds
from dropload.columns.dates.zone_names import WrittenZone, offset_zone

_ZONE = re.compile(rb" ?(?:[Zz]|UTC|(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)")
_LONGEST_ZONE = 8
_OFFSET_LETTERS = {len("+01"): "X", len("+0100"): "XX", len("+01:00"): "XXX"}
_FIXED = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(?:(:)\d\d(?:\.(\d{1,9}))?)?(Z| UTC|[-+]\d\d(?::?\d\d)?)?)?")


def scan_iso(texts: pa.Array, bare_digits: bool) -> Parts:
    """Scan ISO 8601 texts.

    `bare_digits` allows 20160823, which beside a pattern such as ddMMyyyy would be a second reading.
    """
    cursor = TextCursor(texts)
    if not cursor.alive.any():
        return Parts(cursor.alive)
    everywhere = np.ones(len(texts), np.bool_)
    numbers = {"y": _exactly(cursor, 4, everywhere)}
    dashed = cursor.optional(b"-", everywhere)
    numbers["M"] = _exactly(cursor, 2, everywhere)
    cursor.alive &= cursor.optional(b"-", dashed) == dashed
    numbers["d"] = _exactly(cursor, 2, everywhere)
    spaced = cursor.optional(b" ", dashed)
    timed = spaced | cursor.optional(b"Tt", ~spaced)
    cursor.alive &= dashed | timed | bare_digits
    if not (timed & cursor.alive).any():
        return Parts(cursor.finish(), numbers)
    numbers["H"] = _exactly(cursor, 2, timed)
    cursor.alive &= cursor.optional(b":", timed & dashed) == (timed & dashed)
    numbers["m"] = _exactly(cursor, 2, timed)
    colon = cursor.optional(b":", timed & dashed)
    numbers["s"], count = cursor.digits(2, colon | (timed & ~dashed))
    cursor.alive &= (count == 2) | ((count == 0) & ~colon)
    fractional = cursor.optional(b".,", count == 2)
    fraction, count = cursor.digits(9, fractional)
    cursor.alive &= (count > 0) == fractional
    numbers["S"] = nanoseconds(fraction, count)
    cursor.alive &= timed | cursor.finish()
    zone_index, zones = cursor.distinct(_LONGEST_ZONE, _zone)
    return Parts(cursor.finish(), numbers, timed=timed, zones=zones, zone_index=zone_index)


def fixed_pattern_like(text: str) -> str | None:
    """Return a fixed-width pattern that reads ISO texts of this one's form."""
    found = _FIXED.fullmatch(text)
    if not found:
        return None
    separator, seconds, fraction, zone = found.groups("")
    time = f"'{separator}'HH:mm{seconds and ':ss'}{fraction and '.'}{'S' * len(fraction)}" if separator else ""
    if zone.startswith(("-", "+")):
        return f"yyyy-MM-dd{time}{_OFFSET_LETTERS[len(zone)]}"
    return f"yyyy-MM-dd{time}{zone and repr(zone)}"


def _exactly(cursor: TextCursor, digits: int, rows: Mask) -> Integers:
    value, count = cursor.digits(digits, rows)
    cursor.alive &= (count == digits) | ~rows
    return value


def _zone(text: bytes) -> tuple[WrittenZone | None, int] | None:
    if not text:
        return None, 0
    found = _ZONE.fullmatch(text)
    return offset_zone(found) if found else None
