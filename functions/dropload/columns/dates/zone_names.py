"""Zones as texts name them: offsets, abbreviations and full names."""

import re
from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

from dropload.columns.dates.pattern import PatternField

LONGEST_ZONE = 64

_SIGN = rb"(?P<sign>[-+])"
_ISO_OFFSETS = {
    1: re.compile(rb"Z|" + _SIGN + rb"(?P<hours>\d\d)(?P<minutes>)"),
    2: re.compile(rb"Z|" + _SIGN + rb"(?P<hours>\d\d)(?P<minutes>\d\d)"),
    3: re.compile(rb"Z|" + _SIGN + rb"(?P<hours>\d\d):(?P<minutes>\d\d)"),
}
_RFC_822_OFFSET = re.compile(_SIGN + rb"(?P<hours>\d\d?)(?P<minutes>\d\d)")
_GMT_OFFSET = re.compile(rb"GMT(?:" + _SIGN + rb"(?P<hours>\d\d?):(?P<minutes>\d\d)|(?![-+]))", re.IGNORECASE)


class WrittenZone(NamedTuple):
    offset: int  # seconds east of UTC; for a name, as it is today
    home: str | None = None  # for a name whose offset has changed, the zone that tells how
    daylight: bool = False


UTC = WrittenZone(0)
Found = tuple[WrittenZone, int] | None  # with the length of its text


def zone_reader(field: PatternField, timezone: str | None) -> Callable[[bytes], Found]:
    """Return a function that reads the zone at the start of a text, for the letters z, Z and X."""
    if field.letter == "X":
        return partial(_offset, _ISO_OFFSETS[field.count])
    return lambda text: _offset(_RFC_822_OFFSET, text) or _offset(_GMT_OFFSET, text) or named_zone(text, timezone)


def offset_zone(found: re.Match[bytes]) -> Found:
    hours, minutes = int(found["hours"] or 0), int(found["minutes"] or 0)
    if hours > 23 or minutes > 59:
        return None
    return WrittenZone((hours * 3600 + minutes * 60) * (-1 if found["sign"] == b"-" else 1)), found.end()


def named_zone(text: bytes, timezone: str | None) -> Found:
    """Find the longest zone name that the text starts with.

    A name with several meanings takes the one that `timezone` uses, or else its usual one. With neither, it is not
    found. A caller that has no use for the offset passes no `timezone`, and gets any of the meanings.
    """
    names, folded = _names(), text.lower()
    for length in range(len(text), 1, -1):
        if meanings := names.get(folded[:length]):
            zone = meanings.get(timezone, meanings.get("*")) if timezone else next(iter(meanings.values()))
            return (zone, length) if zone else None
    return None


def zones_to_choose_from(text: str, timezone: str) -> list[str]:
    """Return a zone for each meaning of an abbreviation in the text, if `timezone` leaves its meaning open."""
    for word in re.findall("[a-z]+", text.lower()):
        meanings = _names().get(word.encode(), {})
        if meanings and meanings.keys().isdisjoint((timezone, "*")):
            zones: dict[WrittenZone, str] = {}
            for zone, meaning in meanings.items():
                zones.setdefault(meaning, zone)
            return list(zones.values())
    return []


def _offset(form: re.Pattern[bytes], text: bytes) -> Found:
    found = form.match(text)
    return offset_zone(found) if found else None


@cache
def _names() -> dict[bytes, dict[str, WrittenZone]]:
    names: dict[bytes, dict[str, WrittenZone]] = {}
    for line in (files("dropload.columns.dates") / "zone_names.tsv").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            name, minutes, season, home, zones = line.split("\t")
            meaning = WrittenZone(int(minutes) * 60, None if home == "-" else home, season == "daylight")
            names.setdefault(name.encode().lower(), {}).update(dict.fromkeys(zones.split(), meaning))
    return names
