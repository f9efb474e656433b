"""An expression as DuckDB SQL: `bind` finds its names and types, and `emit` then writes it."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from dropload.sql.coercion import Mistyped, bare, coerces, convert, is_literal, is_null, mark, members, type_of
from dropload.sql.constants import number_in
from dropload.sql.datatypes import BOOLEAN, BYTES, FLOAT, INTEGER, INTERVAL, JSON, NUMBERS, NUMERIC, Array, Struct, Type
from dropload.sql.duckdb import casts, date_text, dates, json, numbers, operators, strings
from dropload.sql.duckdb.aggregates import aggregate_sql, is_aggregate, take_apart
from dropload.sql.duckdb.rewrites import AS_SUBQUERIES, as_subquery
from dropload.sql.duckdb.scopes import Query, QueryScope, SqlColumn, TempFunction, VisibleNames, field_of
from dropload.sql.duckdb.text import Sql, apply, duckdb_type, fields, integer, string, struct
from dropload.sql.signatures import RANDOM_FUNCTIONS, SIGNATURES
from dropload.sql.typed import only, operation, resolve, result_type, unsupported

_SQL, _IS_OWN = "dropload_sql", "dropload_is_own"
TEMPLATES = {
    name: template
    for module in (operators, numbers, strings, casts, dates, date_text, json)
    for name, template in module.TEMPLATES.items()
}
# These have a quicker way to NULL than catching an error for each row.
_SAFE_FORMS = {
    name: partial(read, safe=True) for name, read in (date_text.READERS | {"PARSE_JSON": json.parse}).items()
}
_TAKE_INTERVAL = {name for name, overloads in SIGNATURES.items() if "_interval" in " ".join(overloads[0].parameters)}


def value_of(node: exp.Expr, scope: QueryScope) -> Sql:
    return emit(bind(node, scope))


def value_as(node: exp.Expr, kind: Type, place: str) -> Sql:
    """Return the SQL of a bound node, in the type that its place needs."""
    if not coerces(node, kind):
        raise Mistyped(f"{place} must be {kind}, but is {type_of(node)}.")
    return emit(convert(node, kind))


def condition(node: exp.Expr, scope: QueryScope, clause: str) -> Sql:
    return value_as(bind(node, scope), BOOLEAN, clause)


def node_for(column: SqlColumn) -> exp.Expr:
    """Return a bound node that stands for the column."""
    return column.literal.copy() if column.literal else _bound(exp.Placeholder(), column.value)


def literal_in(node: exp.Expr) -> exp.Expr | None:
    return bare(node) if is_literal(node) else None


def is_random(node: exp.Expr) -> bool:
    return any(call.name in RANDOM_FUNCTIONS for call in node.find_all(exp.Anonymous))


def bind(root: exp.Expr, scope: QueryScope) -> exp.Expr:
    def is_whole(node: exp.Expr) -> bool:
        return isinstance(node, exp.DataType) or _binder(node, scope) is not None

    for node in reversed(list(root.walk(prune=is_whole))):  # Operands first, and without recursion.
        if binder := _binder(node, scope):
            _bound(node, binder(node, scope))
        elif isinstance(node, exp.SafeFunc) and _SQL in node.this.meta:
            raise unsupported(f"SAFE.{node.this.name}")
        else:
            resolve(node)
    return root


def _bound(node: exp.Expr, value: Sql) -> exp.Expr:
    node.meta[_SQL] = value
    return mark(node, value.type)


def _binder(node: exp.Expr, scope: QueryScope) -> Callable[[exp.Expr, QueryScope], Sql] | None:
    """Return the function that binds a node whose SQL depends on the scope, or None for any other node."""
    match node:
        case exp.Column():
            return _column
        case exp.Query() | exp.Exists() | exp.Array(expressions=[exp.Select() | exp.SetOperation()]):
            return _subquery
        case exp.In() if node.args.get("query"):
            return _in_subquery
        case exp.Anonymous() if node.name.lower() in scope.functions:
            return _temporary_function
        case exp.Anonymous() if node.name.upper() in AS_SUBQUERIES:
            return lambda call, within: value_of(as_subquery(call), within)
    return _aggregate if is_aggregate(node) else None


def _column(node: exp.Expr, scope: QueryScope) -> Sql:
    if not isinstance(node, exp.Column) or not isinstance(node.this, exp.Identifier):
        raise unsupported(node)
    value, node.meta[_IS_OWN] = scope.find([part.name for part in node.parts])
    return Sql(value, value.type)


def _one_column(query: Query) -> SqlColumn:
    if len(query.columns) != 1:
        raise Mistyped("This subquery must have one column. For several, write SELECT AS STRUCT.")
    return query.columns[0]


def _subquery(node: exp.Expr, scope: QueryScope) -> Sql:
    if isinstance(node, exp.Exists):
        return Sql(f"EXISTS({scope.compile(node.this, scope.nested()).sql})", BOOLEAN)
    query = scope.compile(node.expressions[0] if isinstance(node, exp.Array) else node, scope.nested())
    kind = _one_column(query).value.type
    if not isinstance(node, exp.Array):
        return Sql(f"({query.sql})", kind)
    if isinstance(kind, Array):
        raise Mistyped("An array cannot hold arrays. Put each in a STRUCT.")
    return Sql(f"ARRAY({query.sql})", Array(kind))


def _in_subquery(node: exp.Expr, scope: QueryScope) -> Sql:
    only(node, "this", "query")
    alias = scope.new_alias()
    query = scope.compile(node.args["query"], scope.nested())
    _one_column(query)
    pair = exp.Tuple(expressions=[bind(node.this, scope), node_for(query.columns_as(alias)[0])])
    result_type("IN", pair.expressions)
    sought, found = map(emit, pair.expressions)
    rows = f"FROM ({query.sql}) AS {alias}"
    if not isinstance(sought.type, Struct):
        return Sql(f"({_not_nan(sought)} IN (SELECT {found} {rows}))", BOOLEAN)
    if not scope.reaches_out(query.sql, alias) and not any(
        isinstance(field_type, Struct) for field_type in sought.type.types
    ):
        return Sql(
            f"(({', '.join(map(_not_nan, fields(sought)))}) IN (SELECT {', '.join(fields(found))} {rows}))", BOOLEAN
        )
    # DuckDB has no join for these, so each row is compared.
    verdict = "CASE WHEN bool_or(equal) THEN TRUE WHEN count(equal) = count(*) THEN FALSE END"
    return Sql(f"(SELECT {verdict} FROM (SELECT {apply(TEMPLATES['='], [sought, found])} AS equal {rows}))", BOOLEAN)


def _not_nan(value: Sql) -> Sql:
    return operators.not_nan(value, "IN")


def _aggregate(node: exp.Expr, scope: QueryScope) -> Sql:
    call = take_apart(node, scope.windows)
    for operand in call.operands:
        bind(operand, scope)
    parts = (
        descendant
        for operand in call.operands
        for descendant in operand.walk(prune=lambda part: isinstance(part, exp.Query))
    )
    owned = [part.meta.get(_IS_OWN) for part in parts if isinstance(part, exp.Column)]
    if owned and not any(owned) and call.window is None:
        raise unsupported(f"{call.name} of an outer query's columns alone")  # DuckDB would aggregate the outer query.
    return aggregate_sql(call, emit)


def _temporary_function(node: exp.Expr, scope: QueryScope) -> Sql:
    """Write out a temporary function's body in place of its call."""
    function: TempFunction = scope.functions[node.name.lower()]
    if len(node.expressions) != len(function.parameters):
        raise Mistyped(f"{node.name} takes {len(function.parameters)} arguments.")
    if is_random(node):
        raise unsupported(f"A random argument of {node.name}")
    arguments = [
        SqlColumn(
            name, value_as(bind(argument, scope), kind, f"{name} in {node.name}") if kind else value_of(argument, scope)
        )
        for (name, kind), argument in zip(function.parameters.items(), list(node.expressions), strict=True)
    ]
    others = {name: other for name, other in scope.functions.items() if other is not function}
    inside = replace(scope, own=(VisibleNames(arguments),), outer=(), named={}, windows={}, functions=others)
    body = bind(function.body.copy(), inside)
    value = value_as(body, function.result, f"The result of {node.name}") if function.result else emit(body)
    return Sql(value, value.type)


def emit(root: exp.Expr) -> Sql:
    """Return the SQL of a node that is bound."""
    done: dict[int, Sql] = {}
    for node in reversed(list(root.walk(prune=lambda node: _SQL in node.meta or isinstance(node, exp.DataType)))):
        if _SQL in node.meta:
            done[id(node)] = node.meta[_SQL]
        elif (kind := type_of(node)) is not None:
            done[id(node)] = _written(
                node, kind, lambda operand: done[id(operand)] if id(operand) in done else _untyped(operand)
            )
    return done[id(root)] if id(root) in done else _untyped(root)


def _untyped(node: exp.Expr) -> Sql:
    if is_null(node):
        return Sql("NULL::BIGINT", INTEGER)
    if isinstance(node, exp.Var | exp.Kwarg) and node.parent and not isinstance(node.parent, exp.Select):
        word = node.expression.name if isinstance(node, exp.Kwarg) else node.name
        return Sql(word, constant=word)
    raise unsupported(node)


def _written(node: exp.Expr, kind: Type, sql: Callable[[exp.Expr], Sql]) -> Sql:
    match node:
        case exp.Paren() | exp.SafeFunc():
            return sql(node.this)
        case exp.Literal() | exp.Neg(this=exp.Literal()) | exp.Boolean() | exp.ByteString():
            return _literal(node, kind)
        case exp.Cast():
            return _cast(node, kind, sql)
        case exp.Case():
            return Sql(_case(node, sql), kind)
        case exp.Struct() | exp.Tuple() if isinstance(kind, Struct):
            return struct(kind, [sql(member) for member in members(node)])
        case exp.Dot():
            return field_of(sql(node.this), node.name)
        case exp.Array():
            return Sql(f"CAST([{', '.join(map(sql, node.expressions))}] AS {duckdb_type(kind)})", kind)
        case exp.And() | exp.Or():  # Without brackets down the left, since DuckDB limits how deep they go.
            left = sql(node.this)[1:-1] if type(node.this) is type(node) else sql(node.this)
            return Sql(f"({left} {node.key.upper()} {sql(node.expression)})", kind)
    return Sql(_operation(node, kind, sql), kind)


def _literal(node: exp.Expr, kind: Type) -> Sql:
    if isinstance(node, exp.Boolean):
        return Sql(str(node.this).upper(), kind)
    if kind == BYTES:
        return Sql(f"unhex('{node.name.encode('latin-1').hex()}')", kind)
    if (number := number_in(node)) is None:
        return string(node.name)
    return Sql(f"'{number}'::DOUBLE", kind, str(number)) if kind == FLOAT else integer(int(number))


def _cast(node: exp.Expr, kind: Type, sql: Callable[[exp.Expr], Sql]) -> Sql:
    value = sql(node.this)
    if is_null(node.this):
        return Sql(f"CAST({'NULL' if isinstance(bare(node.this), exp.Null) else value} AS {duckdb_type(kind)})", kind)
    if value.constant and (value.type, kind) in ((INTEGER, FLOAT), (INTEGER, NUMERIC)):
        return Sql(f"'{value.constant}'::{duckdb_type(kind)}", kind, value.constant)
    if value.type == kind:
        return value
    return Sql(apply(partial(casts.cast, to=kind, safe=bool(node.args.get("safe"))), [value]), kind)


def _case(node: exp.Expr, sql: Callable[[exp.Expr], Sql]) -> str:
    subject, tests = "", [sql(branch.this) for branch in node.args["ifs"]]
    if node.this and is_random(node.this):
        raise unsupported("CASE of a random value")  # DuckDB would draw one for each WHEN.
    if node.this and (type_of(node.this) == FLOAT or isinstance(type_of(node.this), Struct)):
        tests = [Sql(apply(TEMPLATES["="], [sql(node.this), candidate])) for candidate in tests]
    elif node.this:
        subject = sql(node.this)
    results = (sql(branch.args["true"]) for branch in node.args["ifs"])
    branches = " ".join(f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=True))
    default = node.args.get("default")
    return f"(CASE {subject} {branches} {f'ELSE {sql(default)} ' if default else ''}END)"


def _operation(node: exp.Expr, kind: Type, sql: Callable[[exp.Expr], Sql]) -> str:
    name, arguments = operation(node) or ("", [])
    if name in _TAKE_INTERVAL:  # As its count and its unit.
        arguments = [part for argument in arguments for part in _unpacked(argument)]
    values = [sql(argument) for argument in arguments]
    if name in operators.CONDITIONS:
        return operators.CONDITIONS[name](*values)
    if name == "[OFFSET]":
        return apply(partial(_subscript, node), values)
    negated, safe = node.args.get("negate"), isinstance(node.parent, exp.SafeFunc)
    if negated:
        name = {"LIKE_ANY": "LIKE_ALL", "LIKE_ALL": "LIKE_ANY"}.get(name, name)
    if safe and name in _SAFE_FORMS:
        return apply(_SAFE_FORMS[name], values)
    written = apply(TEMPLATES[name], values, safe=safe)
    if negated:
        return f"(NOT {written})"
    if kind == INTERVAL and not (name == "INTERVAL" and re.fullmatch(r"-?\d{1,4}", values[0].constant or "")):
        return dates.within_limits(written)
    # DuckDB's numbers come in several widths and scales.
    keeps_type = name == "ERROR" or (name in ("+", "-", "*", "/") and kind != NUMERIC)
    return f"CAST({written} AS {duckdb_type(kind)})" if kind in NUMBERS and not keeps_type else written


def _unpacked(node: exp.Expr) -> list[exp.Expr]:
    return [node.this, node.args["unit"]] if isinstance(node, exp.Interval) else [node]


def _subscript(node: exp.Expr, items: Sql, index: Sql) -> str:
    if items.type == JSON:
        return json.member(items, index)
    offset = f"({index} - 1)" if node.args.get("offset") else index
    return operators.element(items, offset, safe=bool(node.args.get("safe")))
