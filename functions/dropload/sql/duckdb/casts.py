"""CAST and SAFE_CAST, and the functions that are named after a type."""

import re
from datetime import datetime

from dropload.sql.datatypes import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    FLOAT,
    INTEGER,
    INTERVAL,
    NUMERIC,
    STRING,
    TIME,
    TIMES,
    TIMESTAMP,
    Array,
    Struct,
    Type,
)
from dropload.sql.duckdb import date_text, dates
from dropload.sql.duckdb.text import Sql, Template, duckdb_type, fields, struct
from dropload.sql.typed import unsupported

_SPACE = r"[\s\v]*"
_DECIMAL_TEXT = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
# DuckDB reads more than these, and would round '1.5' to a whole number.
_READABLE: dict[Type, str] = {
    INTEGER: r"[+-]?\d+",
    FLOAT: rf"{_DECIMAL_TEXT}|(?i:[+-]?(inf|infinity|nan))",
    NUMERIC: _DECIMAL_TEXT,
}
# The usual forms, which DuckDB's own cast reads rightly, and several times as fast.
_DAY, _CLOCK = r"[1-8]\d{3}-\d\d-\d\d", r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?"
_ISO: dict[Type, str] = {
    DATE: _DAY,
    DATETIME: f"{_DAY}([T ]{_CLOCK})?",
    TIMESTAMP: rf"{_DAY}([T ]{_CLOCK}(Z|[+-](0\d|1[0-3])(:[0-5]\d)?)?)?",
}


def cast(value: Sql, to: Type, *, safe: bool = False) -> str:
    source = value.type
    if source == to:
        return value
    if isinstance(to, Struct):
        members = [cast(field, kind) for field, kind in zip(fields(value), to.types, strict=True)]
        return f"IF({value} IS NULL, NULL, {struct(to, members)})"
    if isinstance(to, Array):
        return f"list_transform({value}, lambda _item: {cast(Sql('_item', value.element), to.element)})"
    if source == STRING:
        return _from_text(value, to, safe=safe)
    if to == STRING:
        return f"TRY(decode({value}))" if safe and source == BYTES else _as_text(value)
    if source in TIMES:
        return dates.converted(value, to)
    if (source, to) == (NUMERIC, FLOAT):  # DuckDB rounds twice where the digits do not fit in a float.
        return f"IF(abs({value}) < 9000000, CAST({value} AS DOUBLE), CAST(CAST({value} AS VARCHAR) AS DOUBLE))"
    exact: str = value
    if source == FLOAT:  # DuckDB would round a half to the even number, and lose digits in scaling.
        exact = f"round({value})" if to == INTEGER else _as_decimal(value, safe=safe)
    return f"{'TRY_CAST' if safe else 'CAST'}({exact} AS {duckdb_type(to)})"


def _as_decimal(value: str, *, safe: bool) -> str:
    """Cast a float to a decimal by adding its whole part and its fraction.

    Where that leaves the rounding in doubt, go by its printed digits, which is slow.
    """
    billionths = f"(({value} - trunc({value})) * 1e9)"
    is_clear = f"abs({value}) < 1e18 AND abs(abs({billionths}) % 1 - 0.5) > 1e-6"
    by_parts = f"CAST(trunc({value}) AS BIGINT) + CAST(round({billionths}) AS BIGINT) * 0.000000001"
    by_digits = f"{'TRY_CAST' if safe else 'CAST'}(printf('%.30f', {value}) AS DECIMAL(38, 9))"
    return f"IF({is_clear}, CAST({by_parts} AS DECIMAL(38, 9)), {by_digits})"


def _from_text(text: Sql, to: Type, *, safe: bool) -> str:
    if to == BYTES:
        return f"encode({text})"
    if _is_plain_constant(text.constant, to):
        return f"CAST({text} AS {duckdb_type(to)})"
    if to == BOOLEAN:
        value = (
            f"IF(regexp_full_match({text}, '[tT][rR][uU][eE]|[fF][aA][lL][sS][eE]'), TRY_CAST({text} AS BOOL), NULL)"
        )
    elif to in _READABLE:
        readable = f"regexp_full_match({text}, '{_SPACE}({_READABLE[to]}){_SPACE}')"
        value = f"IF({readable}, TRY_CAST({text} AS {duckdb_type(to)}), {_from_hex(text, to)})"
    elif to == INTERVAL:
        raise unsupported("CAST of text to INTERVAL")
    else:
        value = date_text.from_text(text, str(to))
        if to in _ISO:
            value = f"IF(regexp_full_match({text}, '{_ISO[to]}'), TRY_CAST({text} AS {duckdb_type(to)}), {value})"
    return value if safe else date_text.or_fail(value, text, f"{to} value")


def _is_plain_constant(text: str | None, to: Type) -> bool:
    """Return whether DuckDB's own cast reads the constant rightly, which keeps the SQL short."""
    number = r"-?\d{1,18}" if to == INTEGER else r"-?\d{1,18}(\.\d+)?"
    if text is None or not re.fullmatch(_ISO.get(to, number), text, re.ASCII):
        return False
    try:
        return to in _READABLE or (to in _ISO and bool(datetime.fromisoformat(text)))
    except ValueError:
        return False


def _from_hex(text: str, to: Type) -> str:
    is_hex = f"regexp_full_match({text}, '{_SPACE}[+-]?0[xX][0-9a-fA-F]+{_SPACE}')"
    size = f"CAST(TRY_CAST(regexp_extract({text}, '0[xX]\\w+') AS UBIGINT) AS HUGEINT)"
    signed = f"TRY_CAST({size} * IF(contains({text}, '-'), -1, 1) AS {duckdb_type(to)})"
    return "NULL" if to == NUMERIC else f"IF({is_hex}, {signed}, NULL)"


def _as_text(value: Sql) -> str:
    if value.type == FLOAT:
        short = f"printf('%.15g', {value})"
        digits = f"IF(CAST({short} AS DOUBLE) = {value}, {short}, printf('%.17g', {value}))"
        return f"CASE WHEN isnan({value}) THEN 'nan' WHEN {value} = 0 THEN '0' ELSE {digits} END"
    if value.type == NUMERIC:
        return f"rtrim(rtrim(CAST({value} AS VARCHAR), '0'), '.')"
    if value.type in (DATETIME, TIME, TIMESTAMP):
        return date_text.as_text(value)
    if value.type == INTERVAL:
        return _interval_text(value)
    return f"decode({value})" if value.type == BYTES else f"CAST({value} AS VARCHAR)"


def _interval_text(value: str) -> str:
    year, month, day, hour, minute, second, past = (
        f"{part}({value})" for part in ("year", "month", "day", "hour", "minute", "second", "microsecond")
    )
    months = f"IF({year} + {month} < 0, '-', ''), abs({year}), abs({month})"
    clock = f"IF({hour} + {minute} + {past} < 0, '-', ''), abs({hour}), abs({minute}), abs({second})"
    rest = date_text.fraction(f"make_timestamp(abs({past}))")
    return f"printf('%s%d-%d %d %s%d:%d:%d%s', {months}, {day}, {clock}, {rest})"


def _timestamp(value: Sql, zone: Sql | None = None) -> str:
    if value.type != STRING:
        return dates.converted(value, TIMESTAMP, zone or dates.UTC)
    if zone is None:
        return cast(value, TIMESTAMP)
    usual = dates.instant(f"TRY_CAST({value} AS TIMESTAMP)", zone)
    read = f"IF(regexp_full_match({value}, '{_ISO[DATETIME]}'), {usual}, {date_text.from_text(value, TIMESTAMP, zone)})"
    return date_text.or_fail(read, value, "time", zone)


def _datetime(first: Sql, *rest: Sql) -> str:
    return cast(first, DATETIME) if first.type == STRING else dates.datetime_of(first, *rest)


TEMPLATES: dict[str, Template] = {"TIMESTAMP": _timestamp, "DATETIME": _datetime}
