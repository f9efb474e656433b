"""Made-up values that keep a column's rules, and how a sender would write them."""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from babel.dates import format_datetime

from dropload.app.spec.examples import example_of
from dropload.columns.dates.pattern import COUNTS
from dropload.columns.rule_values import typed_value
from dropload.core.scheme import Column, ColumnType, Layout

NUMBERS = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
TIMES = (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP, ColumnType.TIME)
_STEPS = (1, 2, 4)  # None is the sum of those before it, so no row looks like a totals row.
_PER_SECOND = {"epoch_seconds": 1, "epoch_millis": 10**3, "epoch_micros": 10**6}
_EXCEL_DAY_ZERO = date(1899, 12, 30)


def value_for(column: Column, layout: Layout, row: int, day: date) -> Any:
    """Return a value for one of the first three rows of that day's file: if possible, one within the column's rules."""
    least, most = (
        None if bound is None else typed_value(bound, column.type, layout.timezone)
        for bound in (column.minimum, column.maximum)
    )

    def fits(value: Any) -> bool:
        text = written(value, column, layout)
        is_in_range = (least is None or value >= least) and (most is None or value <= most)
        is_short_enough = not column.at or len(text) <= column.at[1] - column.at[0] + 1
        return bool(text) and text not in (layout.null_values or ()) and is_in_range and is_short_enough

    candidates = list(_candidates(column, layout, row, day, least, most))
    return next(filter(fits, candidates), candidates[0])


def written(value: Any, column: Column, layout: Layout) -> str:
    """Return the value as a text file would hold it."""
    if isinstance(value, str):
        return value
    if column.type in NUMBERS:
        if column.scale:
            return str(int(value * 10**column.scale))
        return f"{Decimal(str(value)):f}".replace(".", layout.decimal or ".")
    if column.type in TIMES:
        return _written_time(value, column, layout)
    return json.dumps(value)


def _candidates(column: Column, layout: Layout, row: int, day: date, least: Any, most: Any) -> Iterator[Any]:
    if column.enum:
        start = row % len(column.enum)
        for allowed in (*column.enum[start:], *column.enum[:start]):
            yield typed_value(allowed, column.type, layout.timezone)
    elif column.type is ColumnType.STRING:
        letter = "ABC"[row]
        yield from (example_of(column.pattern, row) if column.pattern else f"Sample {letter}", letter)
    elif column.type in NUMBERS:
        yield from _numbers(column, row, least, most)
    elif column.type in TIMES:
        yield from _times(column, layout, row, day, least, most)
    elif column.type is ColumnType.BOOLEAN:
        yield from (row % 2 == 0, 1 - row % 2)
    else:
        yield {"sample": row + 1} if column.type is ColumnType.JSON else ["a", "bcd"[row]]


def _numbers(column: Column, row: int, least: Any, most: Any) -> Iterator[int | Decimal]:
    step, kind = _STEPS[row], int if column.type is ColumnType.INTEGER else Decimal
    if kind is Decimal:
        yield from (step * 10 + Decimal("0.50"), Decimal(step * 10).scaleb(-2))
    yield kind(step)
    for distance in (row, 0):
        yield from (kind(str(bound)) + sign * distance for bound, sign in ((least, 1), (most, -1)) if bound is not None)


def _times(column: Column, layout: Layout, row: int, day: date, least: Any, most: Any) -> Iterator[date | time]:
    clock = time(9 + row, 30)
    if column.type is ColumnType.TIME:
        yield from (value for value in (clock, least, most) if value is not None)
        return
    if column.type is ColumnType.DATE:
        gap = timedelta(days=row if column.unique or column.in_key else 0)
        yield day - gap
    else:
        gap = timedelta(hours=row)
        yield datetime.combine(day, clock, layout.timezone if column.type is ColumnType.TIMESTAMP else None)
    for distance in (gap, timedelta()):
        yield from (bound + sign * distance for bound, sign in ((least, 1), (most, -1)) if bound is not None)


def _written_time(value: date | time, column: Column, layout: Layout) -> str:
    if isinstance(value, time):
        moment = datetime.combine(date(2000, 1, 1), value, UTC)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        moment = moment.astimezone(layout.timezone) if moment.tzinfo else moment.replace(tzinfo=layout.timezone)
    pattern = next(iter(column.date_formats), None)
    if not pattern:
        return (moment if column.type is ColumnType.TIMESTAMP else value).isoformat()
    if pattern in _PER_SECOND:
        return str(int(moment.timestamp()) * _PER_SECOND[pattern])
    if pattern in COUNTS:
        days = (moment - datetime.combine(_EXCEL_DAY_ZERO, time(), moment.tzinfo)) / timedelta(days=1)
        return f"{days:.10g}".replace(".", layout.decimal or ".")
    return format_datetime(moment, pattern, locale=(layout.locale or "en_US").replace("-", "_"))
