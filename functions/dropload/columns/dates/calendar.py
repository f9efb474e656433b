"""From written parts to a day and a time, strictly: every part must exist and agree with the rest.

The calendar is Gregorian in all years. Weeks are American: they start on Sunday, and week 1 holds the first day.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np

from dropload.columns.arrays import Integers, Mask
from dropload.columns.dates.scan import Parts

DAY = 86_400

_RANGES = {
    "G": (1, 1), "y": (1, 9999), "Y": (1, 9999), "M": (1, 12), "d": (1, 31), "D": (1, 366), "w": (1, 53), "W": (1, 6),
    "F": (1, 5), "u": (1, 7), "H": (0, 24), "k": (1, 24), "K": (0, 11), "h": (1, 12), "m": (0, 59), "s": (0, 59),
}  # fmt: skip
_SUNDAY = 7

Numbers = Mapping[str, Integers]


class Local(NamedTuple):
    exists: Mask
    days: Integers  # since 1970
    seconds: Integers  # since midnight


def resolve(parts: Parts, now: datetime) -> Local:
    """Turn the parts that were read into local times.

    `now` is in the integration's zone. Two-digit years fall within the 80 years before it and the 20 after.
    """
    if parts.short_year is None:
        return _resolve(parts.numbers, parts.fits)
    letter = "y" if "y" in parts.numbers else "Y"
    written = parts.numbers[letter]
    first_year = now.year - 80
    years = np.where(parts.short_year, first_year + (written - first_year) % 100, written)
    local = _resolve({**parts.numbers, letter: years}, parts.fits)
    undecided = parts.short_year & (years == first_year)
    if not undecided.any():
        return local
    start = now.replace(year=first_year, day=1) + timedelta(days=now.day - 1)
    local_offset = (now.utcoffset() or timedelta()).total_seconds()
    offsets = np.array([zone.offset if zone else local_offset for zone in parts.zones])
    offset = offsets[0] if parts.zone_index is None else offsets.take(parts.zone_index)
    if parts.east is not None:
        offset = offset + parts.east
    too_early = undecided & (local.days.astype(np.int64) * DAY + local.seconds - offset < start.timestamp())
    return _resolve({**parts.numbers, letter: years + 100 * too_early}, parts.fits)


def _resolve(numbers: Numbers, fits: Mask) -> Local:
    exists = fits.copy()
    for letter in numbers.keys() & _RANGES.keys():
        lowest, highest = _RANGES[letter]
        exists &= (numbers[letter] >= lowest) & (numbers[letter] <= highest)
    zeros = np.zeros(len(fits), np.int32)
    if numbers.keys().isdisjoint("YDwWF" if "d" in numbers else "YDwWFu"):
        month = _month(numbers.get("y", zeros + 1970), numbers.get("M", 1))
        days = _first_day(month) + (numbers.get("d", 1) - 1)
        exists &= days < _first_day(month + 1)
        if "u" in numbers:
            exists &= numbers["u"] == _weekday(days)
    else:
        days = _day_from_weeks(numbers, zeros)
        for letter, actual in _parts_of(days).items():
            exists &= numbers.get(letter, actual) == actual
    minutes = _hour(numbers, exists, zeros) * 60 + numbers.get("m", zeros)
    seconds = minutes * 60 + numbers.get("s", zeros)
    if (late := exists & (seconds >= DAY)).any():  # 24:00 exactly is the next midnight
        exists &= ~late | ((seconds == DAY) & (numbers.get("S", zeros) == 0))
        days, seconds = days + late, seconds * ~late
    return Local(exists, days, seconds)


def _hour(numbers: Numbers, exists: Mask, zeros: Integers) -> Integers:
    """Return each row's hour, and remove from `exists` the rows whose hours disagree, such as 13:00 AM."""
    hours = [numbers["H"]] if "H" in numbers else []
    if "k" in numbers:
        hours.append(numbers["k"] % 24)
    if "a" in numbers:
        half_days = [numbers[letter] for letter in "hK" if letter in numbers] or hours or [zeros]
        hours += [hour % 12 + 12 * numbers["a"] for hour in half_days]
    for hour in hours[1:]:
        exists &= hour == hours[0]
    return hours[0] if hours else zeros


def _day_from_weeks(numbers: Numbers, zeros: Integers) -> Integers:
    year = numbers.get("y", numbers.get("Y", zeros + 1970))
    new_year, first = _first_day(_month(year, 1)), _first_day(_month(year, numbers.get("M", 1)))
    weekday = numbers.get("u", zeros + _SUNDAY) % 7
    if "Y" in numbers and not numbers.keys() >= set("yMd"):
        return _sunday(_first_day(_month(numbers["Y"], 1))) + 7 * (numbers["w"] - 1) + weekday
    if "d" in numbers:
        return first + numbers["d"] - 1
    if "D" in numbers:
        return new_year + numbers["D"] - 1
    if "W" in numbers:
        return _sunday(first) + 7 * (numbers["W"] - 1) + weekday
    if "w" in numbers and "F" not in numbers:
        return _sunday(new_year) + 7 * (numbers["w"] - 1) + weekday
    first_such_day: Integers = first + (_sunday(first) + weekday - first) % 7
    return first_such_day + 7 * (numbers.get("F", zeros + 1) - 1)


def _parts_of(days: Integers) -> dict[str, Integers]:
    month = _month_of(days)
    first, sunday = _first_day(month), _sunday(days)
    week_year = _month_of(sunday + 6) // 12
    return {
        "y": month // 12,
        "M": month % 12 + 1,
        "d": days - first + 1,
        "D": days - _first_day(month - month % 12) + 1,
        "u": _weekday(days),
        "F": (days - first) // 7 + 1,
        "W": (sunday - _sunday(first)) // 7 + 1,
        "Y": week_year,
        "w": (sunday - _sunday(_first_day(week_year * 12))) // 7 + 1,
    }


def _weekday(days: Integers) -> Integers:
    return (days + 3) % 7 + 1


def _sunday(days: Integers) -> Integers:
    return days - (days + 4) % 7


def _month(year: Integers, month: Integers | int) -> Integers:
    """Count the months since January of the year 0."""
    return year * 12 + (month - 1)


def _month_of(days: Integers) -> Integers:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int32) + 1970 * 12


def _first_day(month: Integers) -> Integers:
    return _first_days().take(month, mode="clip")


@cache
def _first_days() -> Integers:
    return np.arange("0000-01", "10001-02", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int32)
