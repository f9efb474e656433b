"""Arguments with rules of their own: date parts, intervals, zones, formats, patterns and paths."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlglot import exp

from dropload.sql.datatypes import STRING, Type

WEEKDAYS = ("SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY")
WEEK_STARTS = {"WEEK": 0, "ISOWEEK": 1} | {f"WEEK({day})": number for number, day in enumerate(WEEKDAYS)}
MICROSECONDS = {"MICROSECOND": 1, "MILLISECOND": 10**3, "SECOND": 10**6, "MINUTE": 60 * 10**6, "HOUR": 3600 * 10**6}
_CLOCK_UNITS = tuple(MICROSECONDS)
MICROSECONDS["DAY"] = 24 * MICROSECONDS["HOUR"]
_DATE_UNITS = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR")
_DATE_PARTS = {*_DATE_UNITS, *WEEK_STARTS, "ISOYEAR"}
_DATE_FIELDS = {*_DATE_PARTS, "DAYOFWEEK", "DAYOFYEAR"}

FORMAT_ELEMENT = re.compile(r"%(E[*0-6]S|E4Y|Ez|-?.?)", re.DOTALL)
PRINTF_ELEMENT = re.compile(r"%(?P<flags>[-+ 0']*)(?P<width>\d*)(?:\.(?P<precision>\d+))?(?P<letter>.?)", re.DOTALL)
_READ_DATE = [*"YymdebBhFDxaAj", "E4Y"]
_WRITE_DATE = [*_READ_DATE, *"uwGgVUWQCnt", "-d", "-m", "-j"]
_READ_CLOCK = [*"HIMSpTRXr", *(f"E{digits}S" for digits in "*0123456")]
_WRITE_CLOCK = [*_READ_CLOCK, *"klP", "-H", "-I", "-M", "-S"]
GROUP_OPENING = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?[^P<]|(\()", re.DOTALL)
_PATH_STEP = re.compile(r"""\.([\w: -]+)|\[(0|[1-9]\d*)\]|\."([^"\\]+)"|\['([^'\\]+)'\]""")

DATE_TEXT = r"\d{4}-\d\d?-\d\d?"
TIME_TEXT = r"\d\d?:\d\d?:\d\d?(?:\.\d{1,6})?"
DATETIME_TEXT = rf"{DATE_TEXT}(?:[Tt ]{TIME_TEXT})?"
OFFSET_TEXT = r"(?:UTC)?([+-])(\d\d?)(?::(\d\d?)|(\d\d?))?"
TIMESTAMP_TEXT = rf"{DATETIME_TEXT}(?:[Zz]| ?{OFFSET_TEXT}| [A-Za-z][\w/+-]+)?"


class Constant(NamedTuple):
    accepts: Callable[[exp.Expr], bool]
    description: str
    otherwise: Type | None = None  # the type of a value that may stand in for a literal


def number_in(node: exp.Expr) -> Decimal | None:
    """Return the value of a number that is written out, with its sign."""
    while isinstance(node, exp.Paren):
        node = node.this
    negative = isinstance(node, exp.Neg)
    node = node.this if negative else node
    if isinstance(node, exp.Literal) and not node.is_string:
        return Decimal(f"-{node.name}" if negative else node.name)
    return None


def groups_in(pattern: str) -> int:
    return sum(map(bool, GROUP_OPENING.findall(pattern)))


def offset_minutes(zone: str) -> int | None:
    """Return the offset of a zone such as '+05:30' or 'UTC', or None for any other zone."""
    if zone == "UTC":
        return 0
    if found := re.fullmatch(OFFSET_TEXT, zone):
        hours, minutes = int(found[2]), int(found[3] or found[4] or 0)
        if minutes < 60 and hours * 60 + minutes <= 14 * 60:
            return (hours * 60 + minutes) * int(f"{found[1]}1")
    return None


def path_steps(path: str) -> list[str]:
    """Return the keys and array positions along a JSON path."""
    return ["".join(groups) for groups in _PATH_STEP.findall(path)]


def _word(words: Collection[str]) -> Constant:
    listed = ", ".join(sorted(word for word in words if "(" not in word or "MONDAY" in word))
    return Constant(lambda node: isinstance(node, exp.Var) and node.name in words, f"one of {listed}")


def _interval(units: Collection[str]) -> Constant:
    return Constant(
        lambda node: isinstance(node, exp.Interval) and node.text("unit") in units,
        f"INTERVAL, an INTEGER and one of {', '.join(units)}",
    )


def _whole(least: int, most: int = 2**31 - 1) -> Constant:
    def accepts(node: exp.Expr) -> bool:
        return node.unnest().is_int and least <= (number_in(node) or 0) <= most

    return Constant(accepts, f"a whole number from {least} to {most}")


def _text(accepts: Callable[[str], object], description: str, otherwise: Type | None = None) -> Constant:
    return Constant(lambda node: node.is_string and bool(accepts(node.name)), description, otherwise)


def _format(*elements: str) -> Constant:
    return _text(
        lambda text: set(FORMAT_ELEMENT.findall(text)) <= {*elements, "%"},
        f"a format in quotes made of %{' %'.join(elements)}",
    )


def _path(other_quoting: int, example: str) -> Constant:
    def accepts(text: str) -> bool:
        return _PATH_STEP.sub("", text) == "$" == text[0] and not any(
            step[other_quoting] for step in _PATH_STEP.finditer(text)
        )

    return _text(accepts, f"a path in quotes, such as '$.a[0].b' or {example}")


def _is_zone(name: str) -> bool:
    try:
        return offset_minutes(name) is not None or bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


def _is_pattern(text: str) -> bool:
    import pyarrow as pa
    import pyarrow.compute as pc  # Arrow uses RE2, as both warehouses do.

    try:
        pc.match_substring_regex(pa.array([""]), text)
    except pa.ArrowInvalid:
        return False
    return True


def _is_number_mode(node: exp.Expr) -> bool:
    named = isinstance(node, exp.Kwarg) and node.name.lower() == "wide_number_mode"
    return named and node.expression.name in ("round", "exact")


CONSTANTS = {
    "date_part": _word(_DATE_PARTS),
    "time_part": _word(MICROSECONDS),
    "clock_part": _word(_CLOCK_UNITS),
    "any_part": _word({*_DATE_PARTS, *_CLOCK_UNITS}),
    "period": _word(_DATE_PARTS - {"DAY"}),
    "date_field": _word(_DATE_FIELDS),
    "any_field": _word({*_DATE_FIELDS, *_CLOCK_UNITS}),
    "interval_field": _word({"YEAR", "MONTH", *MICROSECONDS}),
    "interval_unit": _word({*_DATE_UNITS, *_CLOCK_UNITS}),
    **{f"{word.lower()}_word": _word({word}) for word in ("DATE", "TIME", "DATETIME")},
    "date_interval": _interval(_DATE_UNITS),
    "day_interval": _interval(("DAY", "WEEK")),
    "time_interval": _interval(MICROSECONDS),
    "clock_interval": _interval(_CLOCK_UNITS),
    "any_interval": _interval((*_CLOCK_UNITS, *_DATE_UNITS)),
    "digits": _whole(-308, 308),
    "rounding_mode": _text(
        {"ROUND_HALF_EVEN", "ROUND_HALF_AWAY_FROM_ZERO"}.__contains__, "'ROUND_HALF_EVEN' or the like"
    ),
    "normal_form": _word({"NFC"}),
    "count": _whole(1),
    "distance": _whole(0),
    "fraction": Constant(lambda node: (n := number_in(node)) is not None and 0 <= n <= 1, "a number from 0 to 1"),
    "quoted": _text(lambda _: True, "text in quotes"),
    "value": Constant(lambda node: not isinstance(node, exp.Var | exp.Kwarg), "of any type"),
    "zone": _text(_is_zone, "a time zone, such as 'Europe/Berlin' or '+05:30'", STRING),
    "date_format": _format(*_WRITE_DATE),
    "time_format": _format(*_WRITE_CLOCK),
    "datetime_format": _format(*_WRITE_DATE, *_WRITE_CLOCK, "c"),
    "timestamp_format": _format(*_WRITE_DATE, *_WRITE_CLOCK, *"cszZ", "Ez"),
    "date_reading": _format(*_READ_DATE),
    "time_reading": _format(*_READ_CLOCK),
    "datetime_reading": _format(*_READ_DATE, *_READ_CLOCK, "c"),
    "timestamp_reading": _format(*_READ_DATE, *_READ_CLOCK, *"cszZ", "Ez"),
    "printf_format": _text(
        lambda text: all(element["letter"] in {*"dioxXfFeEgGst%"} for element in PRINTF_ELEMENT.finditer(text)),
        "a format in quotes made of %d %i %o %x %f %e %g %s %t",
    ),
    "pattern": _text(_is_pattern, "an RE2 pattern", STRING),
    "one_group_pattern": _text(
        lambda text: _is_pattern(text) and groups_in(text) < 2, "an RE2 pattern with one group at most", STRING
    ),
    "number_mode": Constant(_is_number_mode, "wide_number_mode => 'round' or 'exact'"),
    "json_path": _path(4, "'$.\"a b\"'"),
    "legacy_path": _path(3, "\"$['a b']\""),
}
