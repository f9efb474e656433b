"""What follows FROM: tables, subqueries, UNNEST, PIVOT and joins."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from dropload.sql.coercion import Mistyped, supertype
from dropload.sql.constants import number_in
from dropload.sql.datatypes import INTEGER, Array, Struct
from dropload.sql.duckdb import tables
from dropload.sql.duckdb.expressions import condition, node_for, value_as, value_of
from dropload.sql.duckdb.operators import compare
from dropload.sql.duckdb.rewrites import without_pivot
from dropload.sql.duckdb.scopes import QueryScope, Range, SqlColumn, VisibleNames, columns_of
from dropload.sql.duckdb.text import Sql, quoted
from dropload.sql.signatures import FAMILIES
from dropload.sql.typed import only, unsupported


class Relation(NamedTuple):
    sql: str
    names: VisibleNames


def from_clause(first: exp.Expr, joins: Sequence[exp.Expr], scope: QueryScope) -> Relation:
    """Translate the first item of a FROM clause, with all that is joined to it."""
    relation = _item(first, scope)
    for join in (*(first.args.get("joins") or ()), *joins):
        relation = _joined(relation, join, scope)
    return relation


def together(left: VisibleNames, right: VisibleNames) -> VisibleNames:
    if twice := left.ranges.keys() & right.ranges.keys():
        raise Mistyped(f"Two tables are called {min(twice)}. Give one an alias.")
    return VisibleNames([*left.columns, *right.columns], {**left.ranges, **right.ranges})


def _item(node: exp.Expr, scope: QueryScope, before: VisibleNames | None = None) -> Relation:
    """Translate one item of a FROM clause. Only UNNEST can see the items `before` it."""
    lateral = scope.seeing(before) if before else scope
    if sample := node.args.get("sample"):
        return _sampled(node, sample, scope)
    if node.args.get("pivots"):
        node = without_pivot(node, lambda source: [column.name for column in _item(source, scope).names.columns])
    if isinstance(node, exp.Unnest):
        only(node, "expressions", "alias", "offset", "explode_array", "joins")
        if len(node.expressions) != 1:
            raise unsupported("UNNEST of several arrays")
        name = next(iter(node.alias_column_names), node.alias)
        return _unnested(value_of(node.expressions[0], lateral), name, node.args.get("offset"), scope)
    if isinstance(node, exp.Subquery):
        return _subquery(node, scope)
    if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
        raise unsupported(node)
    only(node, "this", "db", "catalog", "alias", "joins")
    path, name, alias = [part.name for part in node.parts], node.alias_or_name, scope.new_alias()
    if path[1:] and lateral.range_of(path[0]):
        return _unnested(lateral.find(path)[0], name, None, scope)
    if not path[1:] and (named := scope.named.get(node.name.lower())):
        return Relation(f"{named.sql} AS {alias}", _names(name, named.columns_as(alias), of_values=named.of_values))
    sql, columns = tables.read(node, alias, scope)
    known = ", ".join(quoted(column.name) for column in columns)
    later = "" if sql.startswith("(") else f"{alias}.* EXCLUDE ({known})"
    return Relation(f"{sql} AS {alias}", VisibleNames(columns, {name.lower(): Range(columns, later=later)}))


def _sampled(node: exp.Expr, sample: exp.Expr, scope: QueryScope) -> Relation:
    only(sample, "method", "percent")
    share = number_in(sample.args.get("percent") or exp.null())
    if sample.text("method").upper() != "SYSTEM" or share is None:
        raise unsupported(sample)
    node.set("sample", None)
    whole = _item(node, scope)
    return whole._replace(sql=f"{whole.sql} TABLESAMPLE {share} PERCENT (system)")


def _subquery(node: exp.Subquery, scope: QueryScope) -> Relation:
    only(node, "this", "alias", "joins")
    inner = node.this
    if isinstance(inner, exp.Table | exp.Unnest) or (inner.args.get("joins") and isinstance(inner, exp.Subquery)):
        joined = from_clause(inner, (), scope)
        return Relation(f"({joined.sql})", joined.names)
    query, alias = scope.compile(inner, scope.nested()), scope.new_alias()
    return Relation(f"({query.sql}) AS {alias}", _names(node.alias, query.columns_as(alias), of_values=query.of_values))


def _names(name: str, columns: Sequence[SqlColumn], *, of_values: bool) -> VisibleNames:
    value = columns[0].value if of_values else None
    if value:
        columns = columns_of(value) if isinstance(value.type, Struct) else [SqlColumn(name, value)]
    return VisibleNames(columns, {name.lower(): Range(columns, value)} if name else {})


def _unnested(items: Sql, name: str, offset: exp.Expr | None, scope: QueryScope) -> Relation:
    if not isinstance(items.type, Array):
        raise Mistyped(f"UNNEST takes an array, not a {items.type}.")
    alias = scope.new_alias()
    names = _names(name, [SqlColumn("", Sql(f'{alias}."item"', items.element))], of_values=True)
    if not offset:
        return Relation(f"(SELECT unnest({items}) AS item) AS {alias}", names)
    both = f"SELECT unnest(items) AS item, unnest(range(len(items))) AS place FROM (SELECT {items} AS items)"
    place = SqlColumn(offset.name, Sql(f'{alias}."place"', INTEGER))
    return Relation(f"({both}) AS {alias}", together(names, VisibleNames([place])))


def _joined(left: Relation, join: exp.Expr, scope: QueryScope) -> Relation:
    only(join, "this", "side", "kind", "on", "using")
    side, kind = join.text("side").upper(), join.text("kind").upper()
    if kind not in ("", "INNER", "OUTER", "CROSS"):
        raise unsupported(f"{kind} JOIN")
    right = _item(join.this, scope, left.names)
    for nested in join.this.args.get("joins") or ():
        right = _joined(right, nested, scope)
        right = right._replace(sql=f"({right.sql})")
    names, on = together(left.names, right.names), "TRUE"
    if using := join.args.get("using"):
        columns, on = _using([key.name for key in using], left.names, right.names, side)
        names = VisibleNames(columns, names.ranges)
    elif join.args.get("on"):
        on = condition(join.args["on"], scope.seeing(names), "ON")
    elif not side:
        return Relation(f"{left.sql} CROSS JOIN {right.sql}", names)
    return Relation(f"{left.sql} {side} JOIN {right.sql} ON {on}", names)


def _using(keys: Sequence[str], left: VisibleNames, right: VisibleNames, side: str) -> tuple[list[SqlColumn], str]:
    """Return the columns of a join with USING, with each key once and first, and the join's condition."""
    merged, tests = [], []
    for key in keys:
        pair = [column for column in (left.column(key), right.column(key)) if column]
        if len(pair) < 2:
            raise Mistyped(f"USING needs a column {key} on both sides of the join.")
        kind = supertype([node_for(column) for column in pair])
        if kind is None or not FAMILIES["E"](kind):
            raise Mistyped(f"USING cannot compare {key} as {pair[0].value.type} and as {pair[1].value.type}.")
        left_key, right_key = (value_as(node_for(column), kind, key) for column in pair)
        tests.append(compare(left_key, "=", right_key))
        either = SqlColumn(pair[0].name, Sql(f"coalesce({left_key}, {right_key})", kind))
        merged.append({"FULL": either, "RIGHT": pair[1]}.get(side, pair[0]))
    used = {key.lower() for key in keys}
    rest = [column for column in (*left.columns, *right.columns) if column.name.lower() not in used]
    return merged + rest, " AND ".join(tests)
