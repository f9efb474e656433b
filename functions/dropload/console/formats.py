"""Values as the pages show them. The templates escape whatever is given as plain text."""

import json
import math
from datetime import MAXYEAR, MINYEAR, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape

from dropload.core.clock import iso
from dropload.core.text import counted, one_line, printable
from dropload.metrics.figures import Member, Number

NOTHING = "–"
_TONES = {
    "good": ("loaded", "reloaded", "Data Received", "Completed", "ok"),
    "bad": ("failed", "lost", "Failed", "Held Up", "Rows Lost"),
    "warn": ("waiting", "unmatched", "duplicate", "Overdue"),
}
_SPANS = (("day", timedelta(days=1)), ("hour", timedelta(hours=1)), ("minute", timedelta(minutes=1)))


def shown(value: object) -> object:
    """Spell out control characters in all that a template writes, so that no text can hide or reorder other text."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def figure(value: Number | None, least_places: int = 0) -> str:
    """Write a figure exactly, except for a float: that has two decimals, or three digits if it is small."""
    if value is None:
        return NOTHING
    if not isinstance(value, float):
        return _padded(f"{Decimal(value):,f}", least_places)
    return f"{value:,.2f}" if 1 <= abs(value) < 1e15 else f"{value:.3g}"


def column_of(values: list[Number | None], least_places: int = 0) -> list[str]:
    """Write a column with one number of decimals, so that it lines up. A figure too small for them gets two digits."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    if any(isinstance(value, float) for value in known):
        largest = max(math.fabs(value) for value in known)
        places = 2 if largest >= 1 else min(2 - math.floor(math.log10(largest or 1)), 12)
    else:
        places = max((len(f"{Decimal(value):f}".partition(".")[2]) for value in known), default=0)
    places = max(places, least_places)

    def written(value: Number) -> str:
        is_too_small = 0 < math.fabs(value) < 10**-places
        return f"{Decimal(f'{value:.2g}'):g}" if is_too_small else f"{Decimal(str(value)):,.{places}f}"

    return [NOTHING if value is None else written(value) for value in values]


def day(when: date) -> str:
    return f"{when.day} {when:%b} {when.year}"


def moment(when: datetime, zone: ZoneInfo) -> str:
    return f"{day(when.astimezone(zone))}, {clock(when, zone)}"


def clock(when: datetime, zone: ZoneInfo, precision: str = "minutes") -> str:
    """Write the time of day. One that the clocks show twice has its UTC offset, as in 02:30 +01:00."""
    local = when.astimezone(zone)
    written = local.time().isoformat(precision)
    if not is_repeated(local):
        return written
    offset = f"{local:%z}"
    return f"{written} {offset[:3]}:{offset[3:5]}"


def is_repeated(local: datetime) -> bool:
    """Say whether this wall time happens twice, because the clocks go back."""
    return (local.replace(fold=0).utcoffset() or timedelta()) > (local.replace(fold=1).utcoffset() or timedelta())


def since(when: datetime, now: datetime) -> str:
    gap = abs(now - when)
    length = next((counted(gap // span, name) for name, span in _SPANS if gap >= span), None)
    return "just now" if length is None else f"{length} ago" if when < now else f"in {length}"


def cell(value: object, zone: ZoneInfo, least_places: int = 0) -> str:
    """Write a value of a loaded row, or of a savepoint."""
    match value:
        case None:
            return NOTHING
        case datetime() if value.tzinfo and MINYEAR < value.year < MAXYEAR:
            return f"{value.astimezone(zone).date()} {clock(value, zone, 'seconds')}"
        case Decimal():
            digits = f"{value:f}"
            return _padded(digits.rstrip("0").rstrip(".") if "." in digits else digits, least_places)
        case float() if math.isfinite(value) and "e" not in str(value):
            return _padded(str(value), least_places)
        case bool() | list() | dict():
            return one_line(json.dumps(value, ensure_ascii=False))
    return one_line(str(value))


def member(found: Member, group: str) -> str:
    return f"No {group}" if found.id is None else one_line(found.name or found.id)


def tone(status: str, troubled: object = False) -> str:
    """Choose a status's colour. Nothing that is `troubled` is green or grey."""
    usual = next((name for name, words in _TONES.items() if status in words), "quiet")
    return "warn" if troubled and usual != "bad" else usual


def with_code(text: str) -> Markup:
    """Escape a message, and set what it has in backticks as code."""
    parts = one_line(text).split("`")
    if len(parts) % 2 == 0:
        return escape(one_line(text))
    return Markup().join(Markup("<code>%s</code>") % part if place % 2 else part for place, part in enumerate(parts))


def _padded(digits: str, least_places: int) -> str:
    whole, _, fraction = digits.partition(".")
    return f"{whole}.{fraction.ljust(least_places, '0')}" if least_places else digits


FILTERS = {
    function.__name__: function
    for function in (cell, clock, counted, day, figure, iso, member, moment, one_line, since, tone, with_code)
}
