"""INSERT, UPDATE, DELETE and MERGE as DuckDB SQL."""

from collections.abc import Sequence

from sqlglot import exp

from dropload.core.errors import did_you_mean
from dropload.sql.coercion import Mistyped
from dropload.sql.duckdb.errors import fail
from dropload.sql.duckdb.expressions import bind, condition, node_for, value_as
from dropload.sql.duckdb.queries import compile_query, converted
from dropload.sql.duckdb.relations import Relation, from_clause, together
from dropload.sql.duckdb.scopes import QueryScope, SqlColumn, VisibleNames
from dropload.sql.duckdb.tables import table_name
from dropload.sql.duckdb.text import quoted
from dropload.sql.typed import only, unsupported


def insert(node: exp.Expr, scope: QueryScope) -> list[str]:
    only(node, "this", "expression")
    is_listed = isinstance(node.this, exp.Schema)
    table = node.this.this if is_listed else node.this
    columns = _listed(_target(table, scope).names, node.this.expressions if is_listed else ())
    if isinstance(node.expression, exp.Values):
        only(node.expression, "expressions")
        rows = "VALUES " + ", ".join(_row(columns, row.expressions, scope) for row in node.expression.expressions)
    else:
        query = compile_query(node.expression, scope)
        _check_width(columns, len(query.columns))
        types, places = [column.value.type for column in columns], [_place(column) for column in columns]
        rows = f"({converted(query, types, scope, places).sql})"
    return [f"INSERT INTO {table_name(table)} {_names(columns)} {rows}"]


def delete(node: exp.Expr, scope: QueryScope) -> list[str]:
    only(node, "this" if node.this else "tables", "where")
    target = _target(node.this or node.args["tables"][0], scope)
    return [f"DELETE FROM {target.sql} WHERE {_where(node, scope.seeing(target.names))}"]


def update(node: exp.Expr, scope: QueryScope) -> list[str]:
    only(node, "this", "expressions", "from_", "where")
    target = _target(node.this, scope)
    source = from_clause(node.args["from_"].this, (), scope) if node.args.get("from_") else None
    scope = scope.seeing(together(target.names, source.names) if source else target.names)
    changes, where = _assignments(node.expressions, target.names, scope), _where(node, scope)
    if source is None:
        return [f"UPDATE {target.sql} SET {changes} WHERE {where}"]
    return [_one_match(target, source, where), f"UPDATE {target.sql} SET {changes} FROM {source.sql} WHERE {where}"]


def merge(node: exp.Expr, scope: QueryScope) -> list[str]:
    only(node, "this", "using", "on", "whens")
    target, source = _target(node.this, scope), from_clause(node.args["using"], (), scope)
    both = together(target.names, source.names)
    on = condition(node.args["on"], scope.seeing(both), "ON")
    clauses, matching, updates = [], [], False
    for when in node.args["whens"].expressions:
        words, names = (
            ("NOT MATCHED BY SOURCE", target.names) if when.args.get("source") else ("NOT MATCHED", source.names)
        )
        if when.args.get("matched"):
            words, names = "MATCHED", both
        test = (
            condition(when_condition, scope.seeing(names), "WHEN")
            if (when_condition := when.args.get("condition"))
            else "TRUE"
        )
        action = _action(when.args["then"], target.names, source.names, scope.seeing(names))
        clauses.append(f"WHEN {words} AND {test} THEN {action}")
        if words == "MATCHED":
            matching.append(test)
            updates |= action.startswith("UPDATE")
    checks = [_one_match(target, source, f"{on} AND ({' OR '.join(matching)})")] if updates else []
    return [*checks, f"MERGE INTO {target.sql} USING {source.sql} ON {on} {' '.join(clauses)}"]


def _action(node: exp.Expr, target: VisibleNames, source: VisibleNames, scope: QueryScope) -> str:
    if isinstance(node, exp.Update):
        only(node, "expressions")
        return f"UPDATE SET {_assignments(node.expressions, target, scope)}"
    if not isinstance(node, exp.Insert):
        if node.name.upper() != "DELETE":
            raise unsupported(node)
        return "DELETE"
    only(node, "this", "expression")
    columns = _listed(target, node.this.expressions if node.this else ())
    if node.expression:
        return f"INSERT {_names(columns)} VALUES {_row(columns, node.expression.expressions, scope)}"
    _check_width(columns, len(source.columns))
    pairs = zip(source.columns, columns, strict=True)
    values = (
        value_as(node_for(source_column), target_column.value.type, _place(target_column))
        for source_column, target_column in pairs
    )
    return f"INSERT {_names(columns)} VALUES ({', '.join(values)})"


def _one_match(target: Relation, source: Relation, matches: str) -> str:
    """Write a statement that fails, as BigQuery does, if a row has several matches. DuckDB would pick one."""
    table, _, alias = target.sql.rpartition(" AS ")
    numbered = f"(SELECT *, row_number() OVER () AS _dropload_number FROM {table}) AS {alias}"
    twice = f"SELECT 1 FROM {numbered}, {source.sql} WHERE {matches} GROUP BY _dropload_number HAVING count(*) > 1"
    complaint = fail("UPDATE or MERGE must match at most one source row for each target row.")
    return f"SET VARIABLE _dropload_checked = (SELECT IF(EXISTS({twice}), {complaint}, NULL))"


def _target(table: exp.Expr, scope: QueryScope) -> Relation:
    table_name(table)
    only(table, "this", "db", "catalog", "alias")
    if table.name.endswith("*"):
        raise unsupported("Changing a wildcard table")
    return from_clause(table, (), scope)


def _where(node: exp.Expr, scope: QueryScope) -> str:
    return condition(where.this, scope, "WHERE") if (where := node.args.get("where")) else "TRUE"


def _listed(target: VisibleNames, names: Sequence[exp.Expr]) -> Sequence[SqlColumn]:
    """Return the named columns of a table, or all of them if there are no names."""
    columns = []
    for name in (identifier.name for identifier in names):
        if (column := target.column(name)) is None:
            raise Mistyped(f"The table has no column {name}.{did_you_mean(name, (c.name for c in target.columns))}")
        columns.append(column)
    return columns or target.columns


def _assignments(nodes: Sequence[exp.Expr], target: VisibleNames, scope: QueryScope) -> str:
    written = []
    for node in nodes:
        named = node.this if isinstance(node, exp.EQ) else None
        if not isinstance(named, exp.Column) or named.db or named.table.lower() not in ("", *target.ranges):
            raise unsupported(node)
        [column] = _listed(target, [named])
        written.append(f"{quoted(column.name)} = {_value(column, node.expression, scope)}")
    return ", ".join(written)


def _row(columns: Sequence[SqlColumn], nodes: Sequence[exp.Expr], scope: QueryScope) -> str:
    _check_width(columns, len(nodes))
    return f"({', '.join(_value(*pair, scope) for pair in zip(columns, list(nodes), strict=True))})"


def _value(column: SqlColumn, node: exp.Expr, scope: QueryScope) -> str:
    is_word = isinstance(node, exp.Var) or (isinstance(node, exp.Column) and not (node.table or node.this.quoted))
    if is_word and node.name.upper() == "DEFAULT":
        return "DEFAULT"
    return value_as(bind(node, scope), column.value.type, _place(column))


def _check_width(columns: Sequence[SqlColumn], given: int) -> None:
    if given != len(columns):
        raise Mistyped(f"INSERT has {given} values for {len(columns)} columns.")


def _place(column: SqlColumn) -> str:
    return f"The value for {column.name}"


def _names(columns: Sequence[SqlColumn]) -> str:
    return f"({', '.join(quoted(column.name) for column in columns)})"
