"""Aggregate and window functions, with their clauses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from dropload.sql.coercion import Mistyped, type_of
from dropload.sql.datatypes import FLOAT, INTEGER, INTERVAL, JSON, NUMBERS, NUMERIC, ORDERED, Array, Struct, Type
from dropload.sql.duckdb.dates import divided, from_parts, parts_of
from dropload.sql.duckdb.errors import fail
from dropload.sql.duckdb.numbers import divide_exactly
from dropload.sql.duckdb.operators import not_nan
from dropload.sql.duckdb.text import Sql, Template, apply, duckdb_type, let
from dropload.sql.signatures import AGGREGATES, WINDOW_FUNCTIONS
from dropload.sql.syntax import render
from dropload.sql.typed import only, result_type, unsupported

Emit = Callable[[exp.Expr], Sql]

_LISTING = {"ARRAY_AGG", "STRING_AGG", "ARRAY_CONCAT_AGG"}
_PICKING = {"FIRST_VALUE", "LAST_VALUE", "NTH_VALUE"}
_RENAMED = {
    "LOGICAL_AND": "bool_and",
    "LOGICAL_OR": "bool_or",
    "STDDEV": "stddev_samp",
    "VARIANCE": "var_samp",
    "PERCENTILE_CONT": "quantile_cont",
    "PERCENTILE_DISC": "quantile_disc",
}
_BY_CONSTANT = {"NTILE", "LAG", "LEAD", "NTH_VALUE", "PERCENTILE_DISC"}


def is_aggregate(node: exp.Expr) -> bool:
    """Return whether the node calls an aggregate or a window function."""
    named = isinstance(node, exp.Anonymous) and (node.name in AGGREGATES or node.name in WINDOW_FUNCTIONS)
    return named or isinstance(node, exp.Window)


def sort_key(value: Sql, ordered: exp.Expr, *, written: str | None = None, single: bool = False) -> str:
    """Write an ORDER BY key that sorts NULL, then NaN, before the numbers, as GoogleSQL does.

    NaN needs a second key. `single` leaves that out, for the places where DuckDB allows only one.
    """
    only(ordered, "this", "desc", "nulls_first")
    if value.type not in ORDERED:
        raise Mistyped(f"ORDER BY cannot take a {value.type}.")
    descending, nulls = ordered.args.get("desc"), f"NULLS {'FIRST' if ordered.args.get('nulls_first') else 'LAST'}"
    key = f"{written or value} {'DESC' if descending else 'ASC'} {nulls}"
    if value.type != FLOAT or single:
        return key
    return f"isnan({value}) {'ASC' if descending else 'DESC'} {nulls}, {key}"


def check_groupable(kind: Type, clause: str) -> None:
    if kind == JSON:
        raise Mistyped(f"{clause} cannot take JSON. Use TO_JSON_STRING or JSON_VALUE.")
    for inner in kind.types if isinstance(kind, Struct) else [kind.element] if isinstance(kind, Array) else []:
        check_groupable(inner, clause)


def whole_number(node: exp.Expr | None, clause: str) -> int:
    if node is None or not node.unnest().is_int or int(node.unnest().to_py()) < 0:
        raise Mistyped(f"{clause} takes a whole number that is not negative.")
    return int(node.unnest().to_py())


@dataclass
class AggregateCall:
    """The parts of a call of an aggregate or a window function."""

    name: str
    arguments: list[exp.Expr] = field(default_factory=list)
    distinct: bool = False
    nulls: str = ""  # IGNORE or RESPECT
    order: list[exp.Expr] = field(default_factory=list)
    limit: int | None = None
    having: tuple[str, exp.Expr] | None = None  # HAVING MAX or HAVING MIN, and its expression
    window: dict[str, list[exp.Expr]] | None = None  # its partition_by, order and spec

    @property
    def operands(self) -> list[exp.Expr]:
        window = self.window or {}
        keys = [key.this for key in (*self.order, *window.get("order", ()))]
        return [*self.arguments, *keys, *window.get("partition_by", ()), *(self.having[1:] if self.having else ())]


def take_apart(node: exp.Expr, windows: Mapping[str, exp.Expr]) -> AggregateCall:
    function = node.this if isinstance(node, exp.Window) else node
    if not is_aggregate(function):
        raise unsupported(f"{render(function).partition('(')[0].upper()} as a window function")
    call = AggregateCall(function.name, window=_window(node, windows) if isinstance(node, exp.Window) else None)
    for modifier in list(function.find_all(exp.IgnoreNulls, exp.RespectNulls)):  # The parser puts it at any depth.
        if modifier.find_ancestor(exp.Anonymous) is function:
            call.nulls = "IGNORE" if isinstance(modifier, exp.IgnoreNulls) else "RESPECT"
            modifier.replace(modifier.this)
    for argument in function.expressions:
        _unwrap(argument, call)
    if call.name == "COUNT" and [type(argument) for argument in call.arguments] == [exp.Star]:
        call.arguments = [exp.true()]
    if call.name in ("MAX_BY", "MIN_BY") and len(call.arguments) == 2:
        call.name, call.having = "ANY_VALUE", (call.name[:3].lower(), call.arguments.pop())
    allowed = {
        "no OVER": call.window is not None or call.name in AGGREGATES,
        "DISTINCT": not call.distinct or call.name in AGGREGATES,
        "ORDER BY or LIMIT": call.name in _LISTING or not (call.order or call.limit is not None),
        "HAVING": not call.having or call.name == "ANY_VALUE",
        f"{call.nulls} NULLS": call.nulls in _null_handling(call.name),
    }
    if clause := next((clause for clause, is_allowed in allowed.items() if not is_allowed), None):
        raise unsupported(f"{call.name} with {clause}")
    return call


def _null_handling(name: str) -> tuple[str, ...]:
    if name in _PICKING or name == "ARRAY_AGG":
        return "", "IGNORE", "RESPECT"
    return ("", "IGNORE") if name.startswith(("PERCENTILE", "APPROX_QUANTILES")) else ("",)


def _unwrap(node: exp.Expr, call: AggregateCall) -> None:
    match node:
        case exp.Limit():
            only(node, "this", "expression")
            call.limit = whole_number(node.expression, "LIMIT")
        case exp.Order():
            call.order = node.expressions
        case exp.HavingMax():
            call.having = "max" if node.args.get("max") else "min", node.expression
        case exp.Distinct():
            call.distinct = True
            call.arguments += node.expressions
            return
        case _:
            call.arguments.append(node)
            return
    _unwrap(node.this, call)


def _window(node: exp.Expr, windows: Mapping[str, exp.Expr]) -> dict[str, list[exp.Expr]]:
    only(node, "this", "alias", "over", "partition_by", "order", "spec")
    clauses: dict[str, list[exp.Expr]] = {}
    if name := node.text("alias").lower():
        if name not in windows:
            raise Mistyped(f"There is no window named {name}.")
        clauses = _window(windows[name].copy(), {key: other for key, other in windows.items() if key != name})
    order, spec = node.args.get("order"), node.args.get("spec")
    own = {"partition_by": node.args.get("partition_by"), "order": order and order.expressions, "spec": spec and [spec]}
    return clauses | {key: parts for key, parts in own.items() if parts}


def aggregate_sql(call: AggregateCall, emit: Emit) -> Sql:
    """Write the SQL of an aggregate call whose operands are typed."""
    holder = exp.Anonymous(this=call.name, expressions=call.arguments)  # where converted arguments take their places
    given = type_of(call.arguments[0]) if call.arguments else None
    if call.name == "PERCENTILE_CONT" and NUMERIC in map(type_of, call.arguments[1:]):
        raise unsupported("PERCENTILE_CONT at a NUMERIC fraction")  # Its result would be a NUMERIC.
    kind = result_type(call.name, call.arguments)
    values = [emit(argument) for argument in holder.expressions]
    if call.distinct:
        check_groupable(values[0].type, "DISTINCT")
        if kind == INTERVAL and call.name in ("SUM", "AVG"):  # Its parts are added up one by one.
            raise unsupported(f"{call.name} of DISTINCT intervals")
    if call.name == "AVG" and given == INTEGER:  # Whole numbers add up exactly.
        values = [emit(call.arguments[0])]
    if call.name.startswith(("PERCENTILE", "APPROX_QUANTILES", "STDDEV", "VAR")) or (call.distinct and call.order):
        values[0] = not_nan(values[0], call.name)
    sql = _result(call, values, _caller(call, values, emit), emit)
    return Sql(f"CAST({sql} AS {duckdb_type(kind)})" if kind in NUMBERS else sql, kind)


def _caller(call: AggregateCall, values: list[Sql], emit: Emit) -> Callable[..., str]:
    """Return a function that writes a call of one of DuckDB's aggregates, with this call's clauses."""
    keys = [sort_key(emit(ordered.this), ordered) for ordered in call.order]
    if call.distinct and call.order:
        if len(keys) > 1 or not_nan(emit(call.order[0].this), call.name) != values[0]:
            raise Mistyped(f"{call.name} with DISTINCT can be ordered only by its own value.")
        keys = [sort_key(values[0], call.order[0], single=True)]
    order = f" ORDER BY {', '.join(keys)}" if keys else ""
    over = f" OVER ({_over(call.window, emit)})" if call.window is not None else ""
    inside = " IGNORE NULLS" if call.nulls == "IGNORE" and call.name in _PICKING else ""
    distinct = "DISTINCT " if call.distinct else ""

    def written(name: str, *arguments: str, skip_nulls: bool = False) -> str:
        kept = f" FILTER (WHERE {values[0]} IS NOT NULL)" if skip_nulls else ""
        return f"{name}({distinct}{', '.join(arguments)}{order}{inside}){kept}{over}"

    return written


def _result(call: AggregateCall, values: list[Sql], written: Callable[..., str], emit: Emit) -> str:
    name, first = call.name, values[0] if values else Sql("")
    if name in _LISTING:
        return _listed(call, values, written)
    if call.having:
        key = emit(call.having[1])
        if key.type not in ORDERED:
            raise Mistyped(f"HAVING MAX, HAVING MIN, MAX_BY and MIN_BY cannot take a {key.type}.")
        return written(f"arg_{call.having[0]}_null", first, not_nan(key, "MAX_BY or MIN_BY"))
    match name, first.type:
        case "COUNTIF", _:
            return written("count", f"IF({first}, TRUE, NULL)")
        case "APPROX_COUNT_DISTINCT", _:
            return written("count", first if call.distinct else f"DISTINCT {first}")
        case "APPROX_QUANTILES", _:
            parts = int(values[1].constant or 1)
            return written("quantile_disc", first, f"list_transform(range({parts + 1}), lambda _n: _n / {parts})")
        case "SUM" | "AVG", _:
            return _added(name, first, written)
        case "MIN", kind if kind == FLOAT:  # So that a NaN wins, as it does in MAX.
            return f"(-{written('max', f'-{first}')})"
        case "CORR", _:
            return f"IF({written('regr_count', *values)} > 1, {written('corr', *values)}, NULL)"
    if name in _BY_CONSTANT and values[1:] and values[1].constant:
        values[1] = Sql(values[1].constant)
    return written(_RENAMED.get(name, name), *values)


def _added(name: str, value: Sql, written: Callable[..., str]) -> str:
    """Write the SQL of SUM or AVG."""
    if value.type == FLOAT:
        overflows = f"isinf({written(name, value)}) AND isfinite({written('max', f'abs({value})')})"
        return f"IF({overflows}, {fail(f'FLOAT overflow in {name}.')}, {written(name, value)})"
    divide: Template
    if value.type == INTERVAL:
        total, divide = from_parts(*(written("sum", part) for part in parts_of(value))), divided
    elif value.type == NUMERIC:
        total, divide = written("sum", value), divide_exactly
    else:
        return written(name, value)
    return total if name == "SUM" else apply(divide, [Sql(total), Sql(written("count", value))])


def _listed(call: AggregateCall, values: list[Sql], written: Callable[..., str]) -> str:
    first, separator = values[0], values[1] if values[1:] else "','"
    if call.name == "STRING_AGG" and call.limit is None:
        return written("string_agg", first, separator)
    items = written("list", first, skip_nulls=call.name != "ARRAY_AGG" or call.nulls == "IGNORE")
    if call.limit is not None:
        items = let(f"IF({call.limit} = 0, NULL, _items[:{call.limit}])", _items=items)
    joined = {"STRING_AGG": f"array_to_string({items}, {separator})", "ARRAY_CONCAT_AGG": f"flatten({items})"}
    return joined.get(call.name, items)


def _over(window: dict[str, list[exp.Expr]], emit: Emit) -> str:
    parts = [emit(partition) for partition in window.get("partition_by", ())]
    for part in parts:
        check_groupable(part.type, "PARTITION BY")
    frame = "".join(map(_frame, window.get("spec", ())))
    by_distance = frame.startswith("RANGE") and any(map(str.isdecimal, frame))
    keys = []
    for ordered in window.get("order", ()):
        key = emit(ordered.this)
        if by_distance and key.type not in NUMBERS:
            raise Mistyped(f"A RANGE with a distance needs a number to order by, not a {key.type}. Try UNIX_DATE.")
        keys.append(
            sort_key(key, ordered, written=not_nan(key, "a RANGE") if by_distance else None, single=by_distance)
        )
    clauses: dict[str, Sequence[str]] = {"PARTITION BY": parts, "ORDER BY": keys}
    return " ".join([*(f"{words} {', '.join(keys)}" for words, keys in clauses.items() if keys), frame])


def _frame(spec: exp.Expr) -> str:
    only(spec, "kind", "start", "start_side", "end", "end_side")

    def bound(which: str) -> str:
        place = spec.args.get(which) or "CURRENT ROW"
        distance = place if isinstance(place, str) else whole_number(place, "A window's frame")
        return f"{distance} {spec.args.get(f'{which}_side') or ''}"

    return f"{spec.args['kind'].upper()} BETWEEN {bound('start')} AND {bound('end')}"
