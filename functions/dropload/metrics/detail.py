"""Searching the rows behind an application's figures."""

import re
from typing import Any

from dropload.core.errors import ConfigError, QueryError
from dropload.core.plan import Field
from dropload.core.scheme import ColumnType
from dropload.metrics.aggregating import member_sql, names_sql
from dropload.metrics.days import between
from dropload.metrics.figures import Scope
from dropload.metrics.model import Input
from dropload.metrics.queries import member_conditions, member_parameters
from dropload.sql.names import name_sql
from dropload.warehouses.port import Warehouse

MOST_WORDS = 10
# Phones and word processors curl the quotes that people type.
_WORD = re.compile(r'["“”„«»]([^"“”„«»]+)["“”„«»]|(\S+)')
_APOSTROPHES = re.compile("['‘’]")
_EXACT_NUMBER = re.compile(r"-?[0-9]{1,29}(\.[0-9]{1,9})?")
_NUMBER = re.compile(r"-?[0-9]{1,29}(\.[0-9]{1,29})?(e[+-]?[0-9]{1,2})?")
_CLOCK = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}([+-][0-9]{2}:[0-9]{2})?)?"
_MOMENT = re.compile(rf"[0-9]{{4}}-[0-9]{{2}}(-[0-9]{{2}}( {_CLOCK})?)?|{_CLOCK}")
_AS_TEXT = {
    ColumnType.STRING: "{}",
    ColumnType.STRING_ARRAY: "ARRAY_TO_STRING({}, '\\n')",
    ColumnType.JSON: "CAST(TO_JSON_STRING({}) AS STRING)",
}


def search(
    warehouse: Warehouse, source: Input, scope: Scope, text: str, *, limit: int, skip: int = 0
) -> list[dict[str, Any]]:
    """The newest rows that hold every word, or "quoted phrase": within a text, or as another value is shown."""
    if not source.detail:
        raise ConfigError(f"{source.path} has no rows to search: its 'detail' is 'none'.")
    words = [phrase or word for phrase, word in _WORD.findall(text)]
    if len(words) > MOST_WORDS:
        raise ConfigError(f"Search for {MOST_WORDS} words at most.")
    members = {name: member_sql(source.groups[name].id if name in source.groups else None) for name in scope.within}
    conditions, parameters = member_conditions(scope, members), member_parameters(scope)
    conditions.append(source.filter or "TRUE")
    if scope.first or scope.last:
        conditions.append(between(source, scope.first, scope.last))
    for number, word in enumerate(words):
        parameters[f"word_{number}"] = _APOSTROPHES.sub("'", word)
        matches = (_match(source, field, word, f"@word_{number}") for field in source.detail)
        conditions.append(f"({' OR '.join(filter(None, matches)) or 'FALSE'})")
    # The other columns settle ties, so that no row is on two pages.
    order = [f"{source.time} DESC", *(name_sql(each.name) for each in source.detail if _can_be_ordered(each))]
    query = (
        f"SELECT {names_sql(field.name for field in source.detail)} FROM {source.rows} "
        f"WHERE {' AND '.join(conditions)} ORDER BY {', '.join(order)} LIMIT {limit} OFFSET {skip}"
    )
    try:
        return warehouse.query(query, parameters)
    except QueryError:
        if warehouse.identity(source.table) is None:
            return []
        raise


def _match(source: Input, field: Field, word: str, parameter: str) -> str | None:
    """Whether the column holds the word. None if no value of its type could."""
    column = name_sql(field.name)
    if field.type in _AS_TEXT:
        text = _AS_TEXT[field.type].format(column)
        if _APOSTROPHES.search(word):
            text = f"""REPLACE(REPLACE({text}, '‘', "'"), '’', "'")"""
        return f"STRPOS(LOWER({text}), LOWER({parameter})) > 0"
    if field.type in (ColumnType.INTEGER, ColumnType.NUMERIC) and _EXACT_NUMBER.fullmatch(word):
        return f"{column} = CAST({parameter} AS NUMERIC)"
    if field.type is ColumnType.FLOAT and _NUMBER.fullmatch(word):
        return f"{column} = CAST({parameter} AS FLOAT64)"
    if field.type is ColumnType.BOOLEAN and word.lower() in ("true", "false"):
        return f"{column} = {word.upper()}"
    if field.type is ColumnType.DATE and _MOMENT.fullmatch(word):
        return f"STARTS_WITH(CAST({column} AS STRING), {parameter})"
    if field.type in (ColumnType.DATETIME, ColumnType.TIME) and _MOMENT.fullmatch(word):
        return f"STRPOS(CONCAT(' ', CAST({column} AS STRING)), CONCAT(' ', {parameter})) > 0"
    if field.type is ColumnType.TIMESTAMP and _MOMENT.fullmatch(word):
        # The spaces keep 09:05 from being found in 10:09:05.
        return f"STRPOS(CONCAT(' ', {_as_shown(source, column)}), CONCAT(' ', {parameter})) > 0"
    return None


def _as_shown(source: Input, moment: str) -> str:
    """In the application's zone, but for the years 1 and 9999, whose days do not exist in every zone."""
    local, utc = (f"FORMAT_TIMESTAMP('%F %T%Ez', {moment}, '{zone}')" for zone in (source.timezone.key, "UTC"))
    return f"IF({moment} >= TIMESTAMP '0002-01-01' AND {moment} < TIMESTAMP '9999-01-01', {local}, {utc})"


def _can_be_ordered(field: Field) -> bool:
    return field.type not in (ColumnType.STRING_ARRAY, ColumnType.JSON)
