"""Stored tables as GoogleSQL sees them: one by its name, several by a wildcard, and INFORMATION_SCHEMA."""

from collections.abc import Mapping

from sqlglot import exp

from dropload.sql.coercion import Mistyped
from dropload.sql.datatypes import ORDERED, STRING, Array, spelling
from dropload.sql.duckdb.scopes import QueryScope, SqlColumn
from dropload.sql.duckdb.text import Sql, duckdb_type, quoted, stored_type, string
from dropload.sql.typed import unsupported

_SUFFIX = "_TABLE_SUFFIX"
_SPELLINGS = " ".join(
    f"WHEN '{duckdb_type(kind)}' THEN '{spelling(kind)}'" for scalar in ORDERED for kind in (scalar, Array(scalar))
)
_TEXT = dict.fromkeys(("table_schema", "table_name"), "VARCHAR")
# The columns of each view that mean the same here, and DuckDB's SQL for those that it spells otherwise.
_VIEWS = {
    "TABLES": (_TEXT | {"table_type": "VARCHAR"}, "*"),
    "COLUMNS": (
        _TEXT
        | {"column_name": "VARCHAR", "ordinal_position": "INTEGER", "is_nullable": "VARCHAR", "data_type": "VARCHAR"},
        f"* REPLACE (CASE data_type {_SPELLINGS} ELSE data_type END AS data_type)",
    ),
}


def path_of(table: exp.Expr) -> list[str]:
    """Return a table's dataset and name. Its project means nothing in DuckDB."""
    if not isinstance(table, exp.Table) or isinstance(table.this, exp.Func | exp.Dot):
        raise unsupported(table)
    return [name for name in (table.db, table.name) if name]


def table_name(table: exp.Expr) -> str:
    return ".".join(map(quoted, path_of(table)))


def read(table: exp.Table, alias: str, scope: QueryScope) -> tuple[str, list[SqlColumn]]:
    """Return what to write after FROM for a table, and its columns under the alias."""
    if table.name.upper().startswith("INFORMATION_SCHEMA."):  # The parser makes one name of the two.
        return _information(table, alias)
    if table.name.endswith("*"):
        return _matching(table, alias, scope)
    return table_name(table), _columns(scope.catalog(path_of(table)), alias)


def _columns(types: Mapping[str, str], alias: str) -> list[SqlColumn]:
    columns = []
    for name, type_name in types.items():
        kind, value = stored_type(type_name), f"{alias}.{quoted(name)}"
        if duckdb_type(kind) != type_name:
            value = f"CAST({value} AS {duckdb_type(kind)})"
        if isinstance(kind, Array):  # BigQuery stores a missing list as an empty one.
            value = f"coalesce({value}, [])"
        columns.append(SqlColumn(name, Sql(value, kind)))
    return columns


def _information(table: exp.Table, alias: str) -> tuple[str, list[SqlColumn]]:
    view = table.name.upper().partition(".")[2]
    if view not in _VIEWS or table.db.lower().startswith("region-"):
        raise unsupported(".".join(path_of(table)))
    types, items = _VIEWS[view]
    in_dataset = f"table_catalog = current_database() AND lower(table_schema) = {string(table.db.lower() or 'main')}"
    return f"(SELECT {items} FROM information_schema.{view} WHERE {in_dataset})", _columns(types, alias)


def _matching(table: exp.Table, alias: str, scope: QueryScope) -> tuple[str, list[SqlColumn]]:
    """Unite the tables that match a wildcard. Columns are matched by name, since later tables may have more."""
    prefix, dataset = table.name.removesuffix("*"), path_of(table)[:-1]
    types: dict[str, tuple[str, str]] = {}
    selects = []
    for name in sorted(name for name in scope.names_in(table.db) if name.startswith(prefix)):
        for column, kind in scope.catalog([*dataset, name]).items():
            if types.setdefault(column.lower(), (column, kind))[1] != kind:
                raise Mistyped(f"The column {column} has another type in {name} than in the tables before it.")
        path = ".".join(map(quoted, [*dataset, name]))
        selects.append(f"SELECT *, {string(name.removeprefix(prefix))} AS {_SUFFIX} FROM {path}")
    if not selects:
        raise Mistyped(f"No table matches {table.name}.")
    suffix = SqlColumn(_SUFFIX, Sql(f'{alias}."{_SUFFIX}"', STRING), hidden=True)
    return _united(selects), [*_columns(dict(types.values()), alias), suffix]


def _united(selects: list[str]) -> str:
    """Unite the selects in halves, since a chain of years of daily tables would nest too deep."""
    half = len(selects) // 2
    return f"({_united(selects[:half])} UNION ALL BY NAME {_united(selects[half:])})" if half else f"({selects[0]})"
