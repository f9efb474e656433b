"""Placing a row in a day and an interval of the application's zone, as GoogleSQL."""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from dropload.metrics.model import Input
from dropload.metrics.stores import NO_DAY

# Years 1 and 9999 stand for "never" in many exports, and their days do not exist in every zone.
FIRST_DAY, LAST_DAY = date(2, 1, 1), date(9998, 12, 31)
_DAY_SECONDS = 86_400
_DAY_MICROS = _DAY_SECONDS * 1_000_000
_DAYS_BEFORE_1970 = 800_000  # more than there are, since DIV rounds negative numbers up


class TouchedDays(NamedTuple):
    """The days that a commit touches. Their span is given apart, since BigQuery prunes by it and not by a subquery."""

    table: str  # has a row for each, with the column `day`
    first: str
    last: str

    @property
    def query(self) -> str:
        return f"SELECT day FROM {self.table}"

    @property
    def condition(self) -> str:
        return f"(day BETWEEN {self.first} AND {self.last} OR day = DATE '{NO_DAY}') AND day IN ({self.query})"


def moment_sql(source: Input) -> str:
    """Return the SQL for a row's TIMESTAMP, or NULL if it has no time. A DATE counts as its day's first moment."""
    moment = f"TIMESTAMP({source.time}, '{source.timezone.key}')" if source.time_is_date else source.time
    return f"IF({_is_timed(source)}, {moment}, NULL)"


def day_sql(source: Input) -> str:
    return f"IF({_is_timed(source)}, {_day_of(source, source.time)}, DATE '{NO_DAY}')"


def extreme_day(source: Input, extreme: str, rows: str) -> str:
    """Return a query for the MIN or MAX day of the rows that have a time."""
    return f"SELECT {_day_of(source, f'{extreme}({source.time})')} FROM ({rows}) WHERE {_is_timed(source)}"


def with_intervals(source: Input, rows: str) -> str:
    """Return a query that adds `interval_start` to rows that have a `_moment`.

    Intervals follow the wall clock. Moments are turned into wall times and never back, since that has no one answer
    where the clocks change.
    """
    clocked = f"SELECT *, {_wall_seconds(source, '_moment')} AS _wall FROM ({rows})"
    into = f"MOD(_wall, {source.interval_seconds})"
    floor = f"TIMESTAMP_SUB(TIMESTAMP_TRUNC(_moment, SECOND), INTERVAL {into} SECOND)"
    floored = f"SELECT *, _wall - {into} AS _start_wall, {floor} AS _floor FROM ({clocked})"
    # Where the clocks have changed since the interval began, it began that much earlier or later.
    change = f"MOD(_start_wall - {_wall_seconds(source, '_floor')} + {_DAY_SECONDS * 3 // 2}, {_DAY_SECONDS})"
    start = f"TIMESTAMP_ADD(_floor, INTERVAL {change} - {_DAY_SECONDS // 2} SECOND)"
    started = f"SELECT *, {start} AS _start FROM ({floored})"
    return f"SELECT *, IF(_start > _moment, _floor, _start) AS interval_start FROM ({started})"


def on_days(source: Input, days: TouchedDays) -> str:
    """Return a query for the rows of the input's table that fall on the days."""
    if source.time_is_date:
        near = f"{source.time} BETWEEN {days.first} AND {days.last}"
    else:
        # Zones are slow to work out, so plain numbers first narrow the rows to the UTC days around those wanted.
        number = f"DIV(UNIX_MICROS({source.time}) + {_DAYS_BEFORE_1970 * _DAY_MICROS}, {_DAY_MICROS})"
        around = (f"SELECT UNIX_DATE(day) + {_DAYS_BEFORE_1970 + step} FROM {days.table}" for step in (-1, 0, 1))
        near = (
            f"{source.time} >= TIMESTAMP(DATE_SUB({days.first}, INTERVAL 1 DAY)) "
            f"AND {source.time} < TIMESTAMP(DATE_ADD({days.last}, INTERVAL 2 DAY)) "
            f"AND {number} IN ({' UNION ALL '.join(around)})"
        )
    timed = f"SELECT * FROM (SELECT * FROM {source.rows} WHERE {_is_timed(source)} AND {near})"
    untimed = f"SELECT * FROM {source.rows} WHERE {_is_untimed(source)} AND DATE '{NO_DAY}' IN ({days.query})"
    return f"{timed} WHERE {_day_of(source, source.time)} IN ({days.query}) UNION ALL {untimed}"


def between(source: Input, first: date | None, last: date | None) -> str:
    """Return the condition that a row falls on these days, in a form that prunes partitions."""
    start, end = max(first or FIRST_DAY, FIRST_DAY), min(last or LAST_DAY, LAST_DAY) + timedelta(days=1)
    return f"{source.time} >= {_start_of(source, start)} AND {source.time} < {_start_of(source, end)}"


def _is_timed(source: Input) -> str:
    return f"({between(source, None, None)})"


def _is_untimed(source: Input) -> str:
    start, end = _start_of(source, FIRST_DAY), _start_of(source, LAST_DAY + timedelta(days=1))
    return f"({source.time} IS NULL OR {source.time} < {start} OR {source.time} >= {end})"


def _start_of(source: Input, day: date) -> str:
    if source.time_is_date:
        return f"DATE '{day}'"
    return f"TIMESTAMP '{datetime.combine(day, time(), source.timezone).astimezone(UTC).isoformat(' ')}'"


def _day_of(source: Input, when: str) -> str:
    return when if source.time_is_date else f"DATE({when}, '{source.timezone.key}')"


def _wall_seconds(source: Input, moment: str) -> str:
    hour, minute, second = (
        f"EXTRACT({part} FROM {moment} AT TIME ZONE '{source.timezone.key}')" for part in ("HOUR", "MINUTE", "SECOND")
    )
    return f"({hour} * 3600 + {minute} * 60 + {second})"
