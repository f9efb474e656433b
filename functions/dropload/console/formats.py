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
    """Applied to all that a template writes, so that no text can hide or reorder its neighbours."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def figure(value: Number | None) -> str:
    """Exact, except for a float: that has two decimals, or three digits if it is small."""
    if value is None:
        return NOTHING
    if not isinstance(value, float):
        return f"{Decimal(value):,f}"
    return f"{value:,.2f}" if 1 <= abs(value) < 1e15 else f"{value:.3g}"


def column_of(values: list[Number | None]) -> list[str]:
    """Write a column with one number of decimals, so that it lines up. A figure too small for them gets two digits."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    if any(isinstance(value, float) for value in known):
        largest = max(math.fabs(value) for value in known)
        places = 2 if largest >= 1 else min(2 - math.floor(math.log10(largest or 1)), 12)
    else:
        places = max((len(f"{Decimal(value):f}".partition(".")[2]) for value in known), default=0)

    def written(value: Number) -> str:
        is_too_small = 0 < math.fabs(value) < 10**-places
        return f"{Decimal(f'{value:.2g}'):g}" if is_too_small else f"{Decimal(str(value)):,.{places}f}"

    return [NOTHING if value is None else written(value) for value in values]


def day(when: date) -> str:
    return f"{when.day} {when:%b} {when.year}"


def moment(when: datetime, zone: ZoneInfo) -> str:
    local = when.astimezone(zone)
    return f"{day(local)}, {local:%H:%M}"


def since(when: datetime, now: datetime) -> str:
    gap = abs(now - when)
    length = next((counted(gap // span, name) for name, span in _SPANS if gap >= span), None)
    return "just now" if length is None else f"{length} ago" if when < now else f"in {length}"


def cell(value: object, zone: ZoneInfo) -> str:
    """Write a value of a loaded row, or of a savepoint."""
    match value:
        case None:
            return NOTHING
        case datetime() if value.tzinfo and MINYEAR < value.year < MAXYEAR:
            return value.astimezone(zone).replace(tzinfo=None).isoformat(" ", "seconds")
        case Decimal():
            digits = f"{value:f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case bool() | list() | dict():
            return one_line(json.dumps(value, ensure_ascii=False))
    return one_line(str(value))


def member(found: Member, group: str) -> str:
    return f"No {group}" if found.id is None else one_line(found.name or found.id)


def tone(status: str, troubled: object = False) -> str:
    """Nothing that is `troubled` is green or grey, whatever its status."""
    usual = next((name for name, words in _TONES.items() if status in words), "quiet")
    return "warn" if troubled and usual != "bad" else usual


def with_code(text: str) -> Markup:
    """Escape a message, and set what it has in backticks as code."""
    parts = one_line(text).split("`")
    if len(parts) % 2 == 0:
        return escape(one_line(text))
    return Markup().join(Markup("<code>%s</code>") % part if place % 2 else part for place, part in enumerate(parts))


FILTERS = {
    function.__name__: function
    for function in (cell, counted, day, figure, iso, member, moment, one_line, since, tone, with_code)
}
