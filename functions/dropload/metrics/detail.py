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
from dropload.metrics.terms import Term, terms_of
from dropload.sql.names import name_sql
from dropload.warehouses.port import Warehouse

MOST_WORDS = 10
_APOSTROPHES = re.compile("['‘’]")
_EXACT_NUMBER = re.compile(r"-?[0-9]{1,29}(\.[0-9]{1,9})?")
_NUMBER = re.compile(r"-?[0-9]{1,29}(\.[0-9]{1,29})?(e[+-]?[0-9]{1,2})?")
_GROUPED_NUMBER = re.compile(r"-?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?")
# One or two digits are in nearly every id, so they must be a whole number.
_PART_OF_A_NUMBER = re.compile("[0-9]{3,}")
_AS_TEXT = {
    ColumnType.STRING: "{}",
    ColumnType.STRING_ARRAY: "ARRAY_TO_STRING({}, '\\n')",
    ColumnType.JSON: "CAST(TO_JSON_STRING({}) AS STRING)",
}


def search(
    warehouse: Warehouse, source: Input, scope: Scope, text: str, *, limit: int, skip: int = 0
) -> list[dict[str, Any]]:
    """Return the newest rows that hold every term of the text, in a column or in a member's id or name."""
    if not source.detail:
        raise ConfigError(f"{source.path} has no rows to search: its 'detail' is 'none'.")
    terms = terms_of(text)
    if len(terms) > MOST_WORDS:
        raise ConfigError(f"Search for {MOST_WORDS} words at most.")
    members = {name: member_sql(source.groups[name].id if name in source.groups else None) for name in scope.within}
    conditions, parameters = member_conditions(scope, members), member_parameters(scope)
    conditions.append(source.filter or "TRUE")
    if scope.first or scope.last:
        conditions.append(between(source, scope.first, scope.last))
    for number, term in enumerate(terms):
        condition, used = _term_condition(source, term, f"term_{number}")
        conditions.append(condition)
        parameters.update(used)
    # The other columns settle ties, so that no row is on two pages.
    order = [f"{source.time} DESC", *(name_sql(field.name) for field in source.detail if _can_be_ordered(field))]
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


def _term_condition(source: Input, term: Term, name: str) -> tuple[str, dict[str, object]]:
    """Return the condition that a row holds the term, and its parameters, whose names start with `name`."""
    number = term.text.replace(",", "") if _GROUPED_NUMBER.fullmatch(term.text) else term.text
    texts = [_AS_TEXT[field.type].format(name_sql(field.name)) for field in source.detail if field.type in _AS_TEXT]
    # The figures show such a member's name beside its id, so either finds its rows, whichever of them `detail` lists.
    named_groups = [group for group in source.groups.values() if group.name]
    texts += [member_sql(group.name) for group in named_groups]
    ids = [member_sql(group.id) for group in named_groups]
    if term.text.isdigit() and not _PART_OF_A_NUMBER.fullmatch(term.text):
        matches = [f"{member} = @{name}_text" for member in ids]
    else:
        matches, texts = [], [*texts, *ids]
    if _APOSTROPHES.search(term.text):
        texts = [f"""REPLACE(REPLACE({text}, '‘', "'"), '’', "'")""" for text in texts]
    matches += [f"STRPOS(LOWER({text}), LOWER(@{name}_text)) > 0" for text in texts]
    for field in source.detail:
        matches += _number_matches(field, number, f"@{name}_number")
        if field.type is ColumnType.BOOLEAN and term.text.lower() in ("true", "false"):
            matches.append(f"{name_sql(field.name)} = {term.text.upper()}")
        if term.moment_pattern and (moment := _moment_text(source, field)):
            matches.append(f"CONCAT(' ', {moment}) LIKE @{name}_moment")
    condition = f"({' OR '.join(matches) or 'FALSE'})"
    values = {"text": _APOSTROPHES.sub("'", term.text), "number": number, "moment": term.moment_pattern}
    return condition, {f"{name}_{kind}": value for kind, value in values.items() if f"@{name}_{kind}" in condition}


def _number_matches(field: Field, number: str, parameter: str) -> list[str]:
    """Return the ways in which the column can hold the number: by being equal to it, or by having its digits."""
    column, matches = name_sql(field.name), []
    if field.type in (ColumnType.INTEGER, ColumnType.NUMERIC):
        if _EXACT_NUMBER.fullmatch(number):
            matches.append(f"{column} = CAST({parameter} AS NUMERIC)")
        if _PART_OF_A_NUMBER.fullmatch(number):
            matches.append(f"STRPOS(CAST({column} AS STRING), {parameter}) > 0")
    elif field.type is ColumnType.FLOAT and _NUMBER.fullmatch(number):
        matches.append(f"{column} = CAST({parameter} AS FLOAT64)")
    return matches


def _moment_text(source: Input, field: Field) -> str | None:
    """Return the SQL that writes a date or time column as text, or None for a column of another type."""
    if field.type is ColumnType.TIMESTAMP:
        return _as_shown(source, name_sql(field.name))
    if field.type in (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIME):
        return f"CAST({name_sql(field.name)} AS STRING)"
    return None


def _as_shown(source: Input, moment: str) -> str:
    """Write a TIMESTAMP in the application's zone. The years 1 and 9999 stay in UTC, since some zones lack them."""
    local, utc = (f"FORMAT_TIMESTAMP('%F %H:%M:%E6S%Ez', {moment}, '{zone}')" for zone in (source.timezone.key, "UTC"))
    return f"IF({moment} >= TIMESTAMP '0002-01-01' AND {moment} < TIMESTAMP '9999-01-01', {local}, {utc})"


def _can_be_ordered(field: Field) -> bool:
    return field.type not in (ColumnType.STRING_ARRAY, ColumnType.JSON)
