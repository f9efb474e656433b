"""The four types of the action language, and the operators between them."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from dropload.core.errors import ConfigError


class DateText(str):
    """A text in the form of a date-time. It counts as a date-time, except where only a string will do."""

    __slots__ = ()


Value = int | str | datetime | timedelta
Kind = type[Value]

KINDS: dict[Kind, str] = {
    int: "an integer",
    DateText: "a date-time",
    str: "a string",
    datetime: "a date-time",
    timedelta: "an interval",
}
UNITS = {
    "day": timedelta(days=1),
    "hour": timedelta(hours=1),
    "minute": timedelta(minutes=1),
    "second": timedelta(seconds=1),
}

_MOMENT = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,6}))?Z?)?", re.ASCII)
_INTEGERS = range(-(2**63), 2**63)


def _divide(left: int, right: int) -> int:
    if right == 0:
        raise ConfigError("Division by zero.")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


# Each result has the type of the first operand.
_OPERATIONS: dict[tuple[str, tuple[Kind, ...]], Callable[..., Any]] = {
    ("+", (int, int)): operator.add,
    ("-", (int, int)): operator.sub,
    ("*", (int, int)): operator.mul,
    ("/", (int, int)): _divide,
    ("-", (int,)): operator.neg,
    ("+", (str, str)): operator.add,
    ("+", (datetime, timedelta)): operator.add,
    ("-", (datetime, timedelta)): operator.sub,
    ("+", (timedelta, timedelta)): operator.add,
    ("-", (timedelta, timedelta)): operator.sub,
    ("-", (timedelta,)): operator.neg,
}


def passes_for(given: Kind | None, wanted: Kind) -> bool:
    """Return whether the given type will do for the wanted one. None is a type known only when the action runs."""
    return given in (None, wanted) or (given is DateText and wanted in (str, datetime))


def settled(value: Value, wanted: Kind | None = None) -> Value:
    """Resolve text that looks like a date-time: it stays text if text is wanted, and else becomes a date-time."""
    if not isinstance(value, DateText):
        return value
    return str(value) if wanted is str else from_text(value)


def result_kind(symbol: str, operands: tuple[Kind | None, ...]) -> Kind | None:
    results = {
        kinds[0]
        for its_symbol, kinds in _OPERATIONS
        if (its_symbol, len(kinds)) == (symbol, len(operands))
        and all(passes_for(given, kind) for given, kind in zip(operands, kinds, strict=True))
    }
    if not results:
        names = " and ".join(KINDS[kind] for kind in operands if kind)
        takes = {
            "+": "two integers, two strings, two intervals, or a date-time and then an interval",
            "-": "integers, intervals, or a date-time and then an interval",
        }.get(symbol, "two integers")
        raise ConfigError(f"Type error: cannot use {symbol} on {names}. It takes {takes}.")
    return results.pop() if len(results) == 1 else None


def operate(symbol: str, operands: tuple[Value, ...]) -> Value:
    wanted = result_kind(symbol, tuple(map(kind_of, operands)))
    operands = tuple(settled(operand, wanted) for operand in operands)
    kinds = tuple(map(kind_of, operands))
    try:
        result: Value = _OPERATIONS[symbol, kinds](*operands)
    except OverflowError:
        raise ConfigError(f"The result is out of range for {KINDS[kinds[0]]}.") from None
    return in_range(result) if isinstance(result, int) else result


def kind_of(value: Value) -> Kind:
    return next(kind for kind in KINDS if isinstance(value, kind))


def in_range(number: int) -> int:
    if number not in _INTEGERS:
        raise ConfigError("The number is too large for a 64-bit integer.")
    return number


def integer_from(digits: str) -> int:
    sign = "-" if digits.startswith("-") else ""
    significant = digits.lstrip("-").lstrip("0")
    return in_range(int(f"{sign}0{significant[:20]}"))  # twenty digits are already too many


def from_text(text: str) -> str | datetime:
    """Return the date-time that the text spells, or the text itself if it has another form."""
    found = _MOMENT.fullmatch(text)
    if not found:
        return text
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    try:
        return datetime(year, month, day, hour, minute, second, int((found[7] or "").ljust(6, "0")), UTC)
    except ValueError:
        raise ConfigError(f"'{text}' is not a real date-time. Write 'YYYY-MM-DD' or 'YYYY-MM-DD HH:MM:SS'.") from None


def written_text(text: str) -> str:
    """Return a quoted text or a setting as the value that it stands for."""
    return DateText(text) if isinstance(from_text(text), datetime) else text


def shown(value: Value) -> str:
    value = settled(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "seconds")
    if isinstance(value, timedelta):
        unit = next((name for name, length in UNITS.items() if not value % length), "second")
        count = value // UNITS[unit]
        return f"{count} {unit}{'' if abs(count) == 1 else 's'}"
    return str(value)
