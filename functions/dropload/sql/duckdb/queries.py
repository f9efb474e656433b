"""A query as DuckDB SQL: WITH, set operations and the clauses of a SELECT."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from dropload.sql.coercion import Mistyped, bare, supertype
from dropload.sql.datatypes import Type
from dropload.sql.duckdb.aggregates import check_groupable, is_aggregate, sort_key, whole_number
from dropload.sql.duckdb.expressions import bind, condition, emit, is_random, literal_in, node_for, value_as, value_of
from dropload.sql.duckdb.relations import from_clause
from dropload.sql.duckdb.scopes import Query, QueryScope, SqlColumn, VisibleNames, columns_of, row_of, select_list
from dropload.sql.duckdb.text import Sql, distinct_names
from dropload.sql.typed import implicit_name, only, unsupported

_ENDINGS = ("with_", "order", "limit", "offset")
_CLAUSES = ("expressions", "distinct", "kind", "from_", "joins", "where", "group", "having", "qualify", "windows")
_SETS: dict[type[exp.Expr], str] = {
    exp.Rollup: "ROLLUP",
    exp.Cube: "CUBE",
    exp.GroupingSets: "GROUPING SETS",
    exp.Tuple: "",
}


class _Item(NamedTuple):
    column: SqlColumn
    is_key: bool  # GROUP BY ALL would group by it
    is_random: bool = False


def compile_query(node: exp.Expr, scope: QueryScope, *, of_view: bool = False) -> Query:
    """Translate a query, or raise Mistyped. A view's outermost `*` also takes the columns that its tables gain."""
    named = ""
    if node.args.get("with_"):
        named, scope = _with(node.args["with_"], scope)
    if isinstance(node, exp.Select):
        query = _select(node, scope, of_view=of_view)
    elif isinstance(node, exp.SetOperation):
        query = _sorted(_set_operation(node, scope), node, scope)
    elif isinstance(node, exp.Subquery):
        only(node, "this", *_ENDINGS)
        query = _sorted(compile_query(node.this, scope), node, scope)
    else:
        raise unsupported(node)
    if named and query.sql.startswith("WITH "):
        return query._replace(sql=f"{named}SELECT * FROM ({query.sql})")
    return query._replace(sql=named + query.sql)


def converted(query: Query, types: Sequence[Type], scope: QueryScope, places: Sequence[str] = ()) -> Query:
    """Return the query with its columns in these types. `places` say what each column is for, in an error."""
    if [column.value.type for column in query.columns] == list(types):
        return query
    alias, columns = scope.new_alias(), []
    for number, (inner, outer, kind) in enumerate(zip(query.columns, query.columns_as(alias), types, strict=True)):
        place = places[number] if places else f"Column {number + 1}"
        columns.append(SqlColumn(inner.name, value_as(node_for(outer._replace(literal=inner.literal)), kind, place)))
    return reselected(query, alias, columns)


def reselected(query: Query, alias: str, columns: Sequence[SqlColumn], ending: str = "") -> Query:
    items, given = _select_list(columns)
    return Query(f"SELECT {items} FROM ({query.sql}) AS {alias}{ending}", given, query.of_values)


def _select_list(columns: Sequence[SqlColumn]) -> tuple[str, list[SqlColumn]]:
    """Write a select list, calling unnamed columns f0_, f1_ and so on, as BigQuery's results do."""
    names = [column.name for column in columns]
    return select_list(columns, distinct_names(names, lambda place: f"f{names[:place].count('')}_"))


def _with(node: exp.Expr, scope: QueryScope) -> tuple[str, QueryScope]:
    only(node, "expressions", "recursive")
    definitions, recursive = [], bool(node.args.get("recursive"))
    for cte in node.expressions:
        only(cte, "this", "alias")
        only(cte.args["alias"], "this")
        name, alias = cte.alias.lower(), scope.new_alias()
        is_own = recursive and any(not table.db and table.name.lower() == name for table in cte.find_all(exp.Table))
        query = _recursive(cte.this, name, alias, scope) if is_own else compile_query(cte.this, scope)
        definitions.append(f"{alias} AS ({query.sql})")
        scope = replace(scope, named={**scope.named, name: query._replace(sql=alias)})
    return f"WITH {'RECURSIVE ' if recursive else ''}{', '.join(definitions)} ", scope


def _recursive(node: exp.Expr, name: str, alias: str, scope: QueryScope) -> Query:
    if not isinstance(node, exp.Union) or node.args.get("distinct"):
        raise Mistyped(f"The recursive query {name} must be a UNION ALL.")
    only(node, "this", "expression")
    first = compile_query(node.this, scope)
    again = compile_query(node.expression, replace(scope, named={**scope.named, name: first._replace(sql=alias)}))
    _check_widths([first, again])
    again = converted(again, [column.value.type for column in first.columns], scope)
    return first._replace(sql=f"({first.sql}) UNION ALL ({again.sql})")


def _set_operation(node: exp.SetOperation, scope: QueryScope) -> Query:
    def operator(link: exp.Expr) -> str:
        return f"{link.key.upper()} {'DISTINCT' if link.args.get('distinct') else 'ALL'}"

    only(node, "this", "expression", "distinct", "by_name", *_ENDINGS)
    links = [node]
    while isinstance(link := links[-1].this, exp.SetOperation):  # A long run would be too deep to recurse into.
        only(link, "this", "expression", "distinct", "by_name")
        if operator(link) != operator(node) or link.args.get("by_name") != node.args.get("by_name"):
            raise Mistyped(f"{operator(link)} and {operator(node)} need brackets to say which comes first.")
        links.append(link)
    parts = [
        compile_query(operand, scope) for operand in (links[-1].this, *(link.expression for link in reversed(links)))
    ]
    _check_widths(parts)
    if node.args.get("by_name"):
        parts = [_in_order_of(parts[0], part, scope) for part in parts]
    types = []
    for number, columns in enumerate(zip(*(part.columns for part in parts), strict=True), 1):
        if (kind := supertype([node_for(column) for column in columns])) is None:
            found = ", ".join(dict.fromkeys(str(column.value.type) for column in columns))
            raise Mistyped(f"Column {number} of the {operator(node)} has no one type: {found}.")
        if operator(node) != "UNION ALL":
            check_groupable(kind, operator(node))
        types.append(kind)
    parts = [converted(part, types, scope) for part in parts]
    sql = f" {operator(node)} ".join(f"({part.sql})" for part in parts)
    return Query(sql, [column._replace(literal=None) for column in parts[0].columns], parts[0].of_values)


def _check_widths(parts: Sequence[Query]) -> None:
    if len(widths := {len(part.columns) for part in parts}) > 1:
        raise Mistyped(f"The parts of a set operation have {' and '.join(map(str, sorted(widths)))} columns.")


def _in_order_of(first: Query, query: Query, scope: QueryScope) -> Query:
    alias, names = scope.new_alias(), [column.name for column in first.columns]
    pairs = zip(query.columns, query.columns_as(alias), strict=True)
    offered = VisibleNames([outer._replace(literal=inner.literal) for inner, outer in pairs])
    columns = [column for name in names if name and (column := offered.column(name))]
    if len(columns) < len(names):
        raise Mistyped("BY NAME needs the same column names in each part.")
    return reselected(query, alias, columns)


def _sorted(query: Query, node: exp.Expr, scope: QueryScope) -> Query:
    """Add the ORDER BY and LIMIT that follow a set operation or a query in brackets."""
    if not any(node.args.get(key) for key in ("order", "limit", "offset")):
        return query
    alias = scope.new_alias()
    columns = query.columns_as(alias)
    listed = _SelectList([_Item(column, False) for column in columns], scope, by_number=True)
    return reselected(query, alias, columns, listed.ending(node))


def _select(node: exp.Select, scope: QueryScope, *, of_view: bool) -> Query:
    only(node, *_CLAUSES, *_ENDINGS)
    source, names = "", VisibleNames()
    if node.args.get("from_"):
        sql, names = from_clause(node.args["from_"].this, node.args.get("joins") or (), scope)
        source = f" FROM {sql}"
    scope = replace(
        scope.seeing(names), windows={window.name.lower(): window for window in node.args.get("windows") or ()}
    )
    if where := node.args.get("where"):
        source += f" WHERE {condition(where.this, scope, 'WHERE')}"
    items = [item for selected in list(node.expressions) for item in _items(selected, names, scope)]
    columns, kind = [item.column for item in items], node.args.get("kind")
    if not columns or (kind == "VALUE" and columns[1:]):
        raise Mistyped(f"SELECT {kind or ''} cannot have {len(columns)} columns.")
    if distinct := node.args.get("distinct"):
        only(distinct)
        check_groupable(row_of(columns).type, "SELECT DISTINCT")
    listed = _SelectList(items, scope, by_number=kind != "STRUCT")
    written, given = _select_list([SqlColumn("", row_of(columns))] if kind == "STRUCT" else columns)
    if of_view and not (kind or node.args.get("group")):
        starred = {
            selected.text("table").lower()
            for selected in node.expressions
            if isinstance(selected, exp.Star | exp.Column) and selected.is_star
        }
        written += "".join(
            f", {table.later}" for name, table in names.ranges.items() if table.later and starred & {"", name}
        )
    rest = listed.grouping(node) + listed.ending(node)
    return Query(f"SELECT {'DISTINCT ' if distinct else ''}{written}{source}{rest}", given, of_values=bool(kind))


def _items(node: exp.Expr, names: VisibleNames, scope: QueryScope) -> list[_Item]:
    star = node if isinstance(node, exp.Star) else node.expression if isinstance(node, exp.Dot) else node.this
    if not isinstance(node, exp.Star | exp.Column | exp.Dot) or not isinstance(star, exp.Star):
        return [_item(node, scope)]
    only(star, "except_", "replace")
    items = [_Item(column, True) for column in _starred(node, names, scope) if not column.hidden]
    known = {item.column.name.lower() for item in items}
    left_out = {column.name.lower() for column in star.args.get("except_") or ()}
    replaced = {
        replacement.alias.lower(): _item(replacement, scope) for replacement in list(star.args.get("replace") or ())
    }
    if unknown := (left_out | replaced.keys()) - known:
        raise Mistyped(f"There is no column {min(unknown)} for EXCEPT or REPLACE.")
    return [replaced.get(name, item) for item in items if (name := item.column.name.lower()) not in left_out]


def _starred(node: exp.Expr, names: VisibleNames, scope: QueryScope) -> Sequence[SqlColumn]:
    if isinstance(node, exp.Dot):
        return columns_of(value_of(node.this, scope))
    path = [part.name for part in node.parts[:-1]] if isinstance(node, exp.Column) else []
    if not path:
        return names.columns
    table = scope.range_of(path[0]) if len(path) == 1 else None
    return table.columns if table else columns_of(scope.find(path)[0])


def _item(node: exp.Expr, scope: QueryScope) -> _Item:
    value = node.this if isinstance(node, exp.Alias) else node
    own = list(value.walk(prune=lambda part: isinstance(part, exp.Query)))
    is_key, random = bool(value.find(exp.Column)) and not any(map(is_aggregate, own)), is_random(value)
    return _Item(SqlColumn(implicit_name(node), emit(bind(value, scope)), literal_in(value)), is_key, random)


class _SelectList:
    """The clauses that can refer to a SELECT's columns, by name or by number."""

    def __init__(self, items: Sequence[_Item], scope: QueryScope, *, by_number: bool) -> None:
        self._items, self._scope, self._by_number = items, scope, by_number
        self._columns = [item.column for item in items]
        self._names = VisibleNames(self._columns)

    def grouping(self, node: exp.Expr) -> str:
        sql, tests = "", []
        if group := node.args.get("group"):
            only(group, "expressions", "all")
            if group.args.get("all"):
                keys = [self._key(exp.Literal.number(n)) for n, item in enumerate(self._items, 1) if item.is_key]
            else:
                keys = [self._key(key) for key in list(group.expressions)]
            sql = f" GROUP BY {', '.join(keys) or '()'}"
            if group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
                if len({item.column.value for item in self._items if item.is_key}) < sum(e.is_key for e in self._items):
                    raise unsupported("Selecting a value twice under ROLLUP, CUBE or GROUPING SETS")
                tests.append("count(*) > 0")  # DuckDB would give a total of no rows.
        if having := node.args.get("having"):
            tests.append(condition(having.this, self._seen_from(having), "HAVING"))
        if tests:
            sql += f" HAVING {' AND '.join(tests)}"
        if qualify := node.args.get("qualify"):
            sql += f" QUALIFY {condition(qualify.this, self._seen_from(qualify), 'QUALIFY')}"
        return sql

    def ending(self, node: exp.Expr) -> str:
        keys = []
        for ordered in order.expressions if (order := node.args.get("order")) else ():
            place = self._place(ordered.this)
            value = value_of(ordered.this, self._seen_from(ordered)) if place is None else self._columns[place].value
            if value.constant is None and value not in ("TRUE", "FALSE"):
                keys.append(sort_key(value, ordered, written=None if place is None else self._reference(place)))
        sql = f" ORDER BY {', '.join(keys)}" if keys else ""
        for word in ("limit", "offset"):
            if clause := node.args.get(word):
                only(clause, "expression")
                sql += f" {word.upper()} {whole_number(clause.expression, word.upper())}"
        return sql

    def _key(self, node: exp.Expr) -> str:
        if type(node) in _SETS:
            return f"{_SETS[type(node)]} ({', '.join(self._key(key) for key in list(node.expressions))})"
        place = self._place(node)
        value = value_of(node, self._scope) if place is None else self._columns[place].value
        check_groupable(value.type, "GROUP BY")
        return value if place is None else self._reference(place)

    def _place(self, node: exp.Expr) -> int | None:
        """Return the position of the column that a bare name or number stands for."""
        node = bare(node)
        if node.is_int:
            if not 1 <= node.to_py() <= len(self._columns):
                raise Mistyped(f"There is no column number {node.to_py()}.")
            return int(node.to_py()) - 1
        return self._names.place_of(node.name) if isinstance(node, exp.Column) and not node.table else None

    def _reference(self, place: int) -> Sql:
        return Sql(str(place + 1)) if self._by_number else self._columns[place].value

    def _seen_from(self, clause: exp.Expr) -> QueryScope:
        """Return the scope in which a clause sees the selected columns.

        A column's name stands for its SQL, so a random column is refused: it would not give the same value twice.
        """
        random = {item.column.name.lower() for item in self._items if item.is_random}
        if used := random & {column.name.lower() for column in clause.find_all(exp.Column)}:
            raise Mistyped(f"Using the random column {min(used)} here is not supported. Select it in a subquery.")
        return self._scope.seeing(self._names)
