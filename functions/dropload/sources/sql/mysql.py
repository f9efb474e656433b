"""MySQL's and MariaDB's values, where a driver gives something other than what the column means."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from dropload.sources.settings import EPOCH

DIALECTS = ("mysql", "mariadb")
SESSION_OFFSET = sa.text("SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())")

# The protocol's type codes.
_TIMESTAMP, _DATE, _TIME, _DATETIME, _BIT, _FIXED_STRING = 7, 10, 11, 12, 16, 254
_UUID_BYTES = 16
_LONGEST_CLOCK_CHANGE = 3 * 3600


class _Instant(sa.TypeDecorator[datetime]):
    """Epoch seconds as a time. Zero is the zero date, since a TIMESTAMP begins a second later."""

    impl = sa.types.NullType
    cache_ok = True

    def process_result_value(self, value: int | Decimal | None, dialect: sa.Dialect) -> datetime | None:
        return EPOCH + timedelta(microseconds=int(value * 1_000_000)) if value else None


def is_instant(described: Sequence[Any]) -> bool:
    """Return whether a described column is a TIMESTAMP, which is sent in the session's zone and names none."""
    return bool(described[1] == _TIMESTAMP)


def is_dated(described: Sequence[Any]) -> bool:
    return described[1] in (_TIMESTAMP, _DATE, _DATETIME)


def instant(column: sa.ColumnElement[Any]) -> sa.ColumnElement[datetime]:
    """Select a TIMESTAMP as it is stored, whatever the session's zone, even in the hour that clocks repeat."""
    return sa.func.unix_timestamp(column, type_=_Instant())


def exact_form(name: str, described: Sequence[Any]) -> sa.ColumnElement[Any] | None:
    """Return what to select in place of a column whose values would come in an ambiguous form."""
    if is_instant(described):
        return instant(sa.column(name))
    if described[1] == _BIT and described[3] != 1:  # it comes as bits, but its MAX as digits
        return sa.column(name) + sa.literal_column("0")
    return None


def not_before(column: sa.ColumnElement[Any], moment: datetime) -> sa.ColumnElement[bool]:
    """Write `column >= moment` as two conditions: the first can use an index, and the second is exact."""
    seconds = max(0, int(moment.timestamp()))
    roughly = column >= sa.func.from_unixtime(max(0, seconds - _LONGEST_CLOCK_CHANGE))
    return sa.and_(roughly, sa.func.unix_timestamp(column) >= seconds)


def is_zero_date(column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    return column < sa.literal_column("'0001-01-01'")


def meant(described: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
    """Convert one column's values from the driver's forms, given its entry in the cursor's description."""
    code, size = described[1], described[3]
    if is_dated(described):
        return _changed(values, str, _none_if_zero)
    if code == _TIME:
        return _changed(values, timedelta, _clock_time)
    if code == _BIT:
        return _changed(values, bytes, _flag if size == 1 else int.from_bytes)
    if code == _FIXED_STRING and size == _UUID_BYTES:
        return _changed(values, bytes, bytes.hex)
    return values


def _changed(values: Sequence[Any], kind: type, change: Callable[[Any], object]) -> Sequence[Any]:
    return [change(value) if type(value) is kind else value for value in values]


def _none_if_zero(text: str) -> str | None:
    """Return None for a date of all zeros, which means that there is none. Other invalid dates stay text."""
    return text if text.strip("0-:. ") else None


def _flag(bits: bytes) -> bool:
    return bool(bits[-1] & 1)  # an expression of a BIT gives its digit, b"1"


def _clock_time(span: timedelta) -> str:
    """Format a TIME as the database does. It may be negative, or longer than a day."""
    minutes, seconds = divmod(abs(span) // timedelta(seconds=1), 60)
    fraction = f".{abs(span).microseconds:06}" if span.microseconds else ""
    return f"{'-' if span.days < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
