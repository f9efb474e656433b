"""GoogleSQL as DuckDB SQL that means the same. What is not known to mean the same is refused."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

from sqlglot import exp

from dropload.core.errors import QueryError
from dropload.sql.coercion import Mistyped
from dropload.sql.datatypes import INTERVAL, STRING, Struct
from dropload.sql.duckdb import changes, definitions
from dropload.sql.duckdb.casts import cast
from dropload.sql.duckdb.queries import compile_query, reselected
from dropload.sql.duckdb.scopes import Catalog, QueryScope, SqlColumn, TableNames, TempFunction, columns_of
from dropload.sql.duckdb.text import Sql
from dropload.sql.syntax import literal, parse
from dropload.sql.typed import only, unsupported

_TRANSACTIONS: dict[type[exp.Expr], str] = {exp.Transaction: "BEGIN", exp.Commit: "COMMIT", exp.Rollback: "ROLLBACK"}
_STATEMENTS: dict[type[exp.Expr], Callable[[exp.Expr, QueryScope], list[str]]] = {
    exp.Insert: changes.insert,
    exp.Update: changes.update,
    exp.Delete: changes.delete,
    exp.Merge: changes.merge,
    exp.Create: definitions.create,
    exp.Alter: definitions.alter,
    exp.Drop: definitions.drop,
    exp.TruncateTable: definitions.truncate,
}


def translate(script: str, parameters: Mapping[str, object], catalog: Catalog, names_in: TableNames) -> Iterator[str]:
    """Yield DuckDB's statements one at a time, since each may make the tables of the next.

    Raise QueryError for a script that cannot be translated.
    """
    functions: dict[str, TempFunction] = {}
    statements = parse(script)
    try:
        for statement in statements:  # Before any runs, so that a script is not left half done.
            if not isinstance(statement, (exp.Query, *_TRANSACTIONS, *_STATEMENTS)):
                raise unsupported(statement)
            _fill_in(statement, parameters)
        for statement in statements:
            scope = QueryScope(
                catalog=_remembering(catalog), names_in=names_in, compile=compile_query, functions=functions
            )
            if statement.args.get("kind") == "FUNCTION" and definitions.is_temporary(statement):
                functions.update([definitions.temporary_function(statement)])
            else:
                yield from _statement(statement, scope)
    except Mistyped as error:
        raise QueryError(str(error)) from None
    except RecursionError:
        raise QueryError("The SQL is nested too deeply.") from None


def _fill_in(statement: exp.Expr, parameters: Mapping[str, object]) -> None:
    for parameter in list(statement.find_all(exp.Parameter)):
        if parameter.name not in parameters:
            raise QueryError(f"The parameter @{parameter.name} has no value.")
        parameter.replace(literal(parameters[parameter.name]))


def _statement(statement: exp.Expr, scope: QueryScope) -> list[str]:
    if type(statement) in _TRANSACTIONS:
        only(statement)
        return [_TRANSACTIONS[type(statement)]]
    if type(statement) in _STATEMENTS:
        return _STATEMENTS[type(statement)](statement, scope)
    query, alias = compile_query(statement, scope), scope.new_alias()
    columns = given = query.columns_as(alias)
    if query.of_values and isinstance(given[0].value.type, Struct):
        columns = columns_of(given[0].value)
    columns = [_shown(column) for column in columns]
    query = query if columns == given else reselected(query, alias, columns)
    definitions.check_names(query, unnamed_allowed=True)
    return [query.sql]


def _shown(column: SqlColumn) -> SqlColumn:
    """Cast an INTERVAL column to text for a result, since Python has no type for it."""
    return SqlColumn(column.name, Sql(cast(column.value, STRING), STRING)) if column.value.type == INTERVAL else column


def _remembering(catalog: Catalog) -> Catalog:
    look_up = cache(catalog)
    return lambda path: look_up(tuple(path))
