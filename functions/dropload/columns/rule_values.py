"""The settings `enum`, `minimum`, `maximum` and `pattern` as values of a column's type. This loads no Arrow."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

from dropload.core.errors import ConfigError
from dropload.core.scheme import ColumnType

Written = str | float | bool
Typed = str | int | float | bool | Decimal | date | time

_EXAMPLES = {
    ColumnType.STRING: 'a text in quotes, such as "1"',
    ColumnType.INTEGER: "a whole number, such as 42",
    ColumnType.FLOAT: "a number, such as 12.5",
    ColumnType.NUMERIC: "a number with up to 9 decimal places, such as 12.5",
    ColumnType.BOOLEAN: "true or false, without quotes",
    ColumnType.DATE: 'an ISO 8601 date, such as "2024-01-31"',
    ColumnType.DATETIME: 'an ISO 8601 time with no zone, such as "2024-01-31 14:30:00"',
    ColumnType.TIME: 'a time of day, such as "14:30:00"',
    ColumnType.TIMESTAMP: 'an ISO 8601 time, such as "2024-01-31 14:30:00"',
}
_MOST_PLACES, _MOST_WHOLE_DIGITS = 9, 29
# What Python's `re` takes and RE2 may not: lookarounds, other escapes, possessive and large or nested repeats.
_BEYOND_THE_BASICS = re.compile(r"\(\?[^:]|\\[^dswDSW!-/:-@\[-`{-~]|[*+?}]\+|\)\{|\d{4}|\[[]^]?\[|.{200}", re.DOTALL)


def typed_value(written: Written, kind: ColumnType, timezone: ZoneInfo) -> Typed:
    """Convert a rule's value to its column's type, or raise ConfigError.

    A time that names no zone is local to `timezone`.
    """
    with suppress(ValueError, ArithmeticError):
        if (value := _typed(written, kind, timezone)) is not None:
            return value
    raise ConfigError(f"{shown(written)} does not suit a column of type {kind}. Write {_EXAMPLES[kind]}.")


def shown(written: Written) -> str:
    return str(written).lower() if isinstance(written, bool) else str(written)


def check_pattern(pattern: str) -> None:
    """Raise ConfigError if RE2 refuses the pattern.

    Arrow is asked only about unusual patterns, so that an idle run need not import it.
    """
    with suppress(re.error, OverflowError):
        if not _BEYOND_THE_BASICS.search(pattern) and re.compile(pattern):
            return
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        for regex in (pattern, f"^(?:{pattern})$"):
            pc.match_substring_regex(pa.array([""]), regex)
    except pa.ArrowInvalid as error:
        raise ConfigError(f"{error}. Patterns are RE2's, which has no lookaround or backreference.") from None


def _typed(written: Written, kind: ColumnType, timezone: ZoneInfo) -> Typed | None:
    if kind is ColumnType.BOOLEAN or isinstance(written, bool):
        return written if kind is ColumnType.BOOLEAN and isinstance(written, bool) else None
    if kind in (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC):
        return _number(Decimal(str(written)), kind)
    if not isinstance(written, str):
        return None
    if kind is ColumnType.DATE:
        return date.fromisoformat(written)
    if kind is ColumnType.TIMESTAMP:
        moment = datetime.fromisoformat(written)
        return moment.replace(tzinfo=moment.tzinfo or timezone, fold=1).astimezone(UTC)
    if kind in (ColumnType.DATETIME, ColumnType.TIME):
        local = datetime.fromisoformat(written) if kind is ColumnType.DATETIME else time.fromisoformat(written)
        return None if local.tzinfo else local
    return written


def _number(number: Decimal, kind: ColumnType) -> Typed | None:
    if not math.isfinite(number):
        return None
    if kind is ColumnType.FLOAT:
        return float(number)
    if kind is ColumnType.INTEGER:
        return int(number) if number == int(number) and -(2**63) <= number < 2**63 else None
    rounded = Decimal(f"{number:.{_MOST_PLACES}f}")
    return rounded if rounded == number and number.adjusted() < _MOST_WHOLE_DIGITS else None
