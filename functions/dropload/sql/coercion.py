"""The type that is marked on a node, and the conversions that GoogleSQL makes unasked.

Each conversion is written out as a CAST, so that both warehouses make the same one.
"""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from itertools import repeat

from sqlglot import exp

from dropload.sql.constants import DATE_TEXT, DATETIME_TEXT, TIME_TEXT, TIMESTAMP_TEXT, number_in
from dropload.sql.datatypes import DATE, DATETIME, FLOAT, INTEGER, NUMERIC, STRING, TIME, TIMESTAMP, Array, Struct, Type
from dropload.sql.syntax import cast

_TYPE = "dropload_type"
_WIDENINGS = {(INTEGER, NUMERIC), (INTEGER, FLOAT), (NUMERIC, FLOAT), (DATE, DATETIME)}
_NARROWEST_FIRST: dict[Type, int] = {INTEGER: -3, NUMERIC: -2, DATE: -1}
_LITERALS: dict[Type, tuple[str, str]] = {
    DATE: (DATE_TEXT, "2024-12-31"),
    DATETIME: (DATETIME_TEXT, "2024-12-31 23:59:00"),
    TIME: (TIME_TEXT, "23:59:00"),
    TIMESTAMP: (TIMESTAMP_TEXT, "2024-12-31 23:59:00"),
}


class Mistyped(Exception):
    """An error whose message says what is wrong with the SQL, or what in it is not supported."""


def type_of(node: exp.Expr) -> Type | None:
    """Return the node's type. Return None for NULL, which takes any type, and for what is not a value."""
    kind: Type | None = node.meta.get(_TYPE)
    return kind


def mark(node: exp.Expr, kind: Type | None) -> exp.Expr:
    node.meta[_TYPE] = kind
    return node


def bare(node: exp.Expr) -> exp.Expr:
    """Return the node without its brackets."""
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def is_null(node: exp.Expr) -> bool:
    """Return whether the node is NULL or ERROR(), which have no value and so take any type."""
    node = bare(node)
    return isinstance(node, exp.Null) or (isinstance(node, exp.Anonymous) and node.name == "ERROR")


def is_literal(node: exp.Expr) -> bool:
    """Return whether the value is written out, and so may take more types than its own."""
    node = bare(node)
    if isinstance(node, exp.Array):
        return all(map(is_literal, node.expressions))
    return isinstance(node, exp.Null) or node.is_string or number_in(node) is not None


def members(node: exp.Expr) -> list[exp.Expr]:
    """Return the values of a STRUCT(...) or a (..., ...)."""
    return [
        member.expression if isinstance(member, exp.PropertyEQ) else member.unalias() for member in node.expressions
    ]


def coerces(node: exp.Expr, to: Type) -> bool:
    kind, node = type_of(node), bare(node)
    if kind == to or is_null(node):
        return True
    if node.is_string and to in _LITERALS:
        return to == TIMESTAMP or bool(re.fullmatch(_LITERALS[to][0], node.name))
    if isinstance(node, exp.Struct | exp.Tuple) and isinstance(to, Struct):
        return len(node.expressions) == len(to.types) and all(map(coerces, members(node), to.types))
    if isinstance(node, exp.Array) and isinstance(to, Array) and is_literal(node):
        return all(coerces(element, to.element) for element in node.expressions)
    return (to == NUMERIC and number_in(node) is not None) or (kind is not None and _widens(kind, to))


def _widens(kind: Type, to: Type) -> bool:
    """Return whether one type converts to the other without a cast. The names of a struct's fields do not count."""
    if isinstance(kind, Struct) and isinstance(to, Struct):
        return len(kind.types) == len(to.types) and all(map(_widens, kind.types, to.types))
    if isinstance(kind, Array) and isinstance(to, Array):
        return _widens(kind.element, to.element) and _widens(to.element, kind.element)
    return kind == to or (kind, to) in _WIDENINGS


def supertype(nodes: Sequence[exp.Expr]) -> Type | None:
    """Return the narrowest type that all the nodes can take. NULLs alone are INTEGER."""
    typed = sorted((node for node in nodes if not is_null(node)), key=is_literal)
    kinds = list(dict.fromkeys(kind for node in typed if (kind := type_of(node))))
    if typed and all(isinstance(bare(node), exp.Struct | exp.Tuple) for node in typed):
        fields = [
            supertype(field_values) for field_values in zip(*(members(bare(node)) for node in typed), strict=False)
        ]
        if isinstance(first := kinds[0], Struct) and len(list(filter(None, fields))) == len(first.names):
            kinds.insert(0, Struct(first.names, tuple(filter(None, fields))))
    candidates = sorted(kinds, key=lambda kind: _NARROWEST_FIRST.get(kind, 0)) or [INTEGER]
    return next((kind for kind in candidates if all(coerces(node, kind) for node in nodes)), None)


def convert(node: exp.Expr, to: Type) -> exp.Expr:
    """Convert the node to a type that it `coerces` to, and put the result in its place in the tree."""
    if type_of(node) == to:
        return node
    inner = bare(node)
    check_literal(inner, to)
    if isinstance(inner, exp.Struct | exp.Tuple | exp.Array):  # Each member is converted where it stands.
        kinds = to.types if isinstance(to, Struct) else repeat(to.element) if isinstance(to, Array) else ()
        if is_literal(inner) or isinstance(to, Struct):
            for member, kind in zip(members(inner), kinds, strict=False):
                convert(member, kind)
            for wrapper in node.walk(prune=lambda part: part is inner):
                mark(wrapper, to)
    converted = mark(cast(exp.null(), to), to)
    node.replace(converted)
    if to == NUMERIC and (number := number_in(node)) is not None:  # By way of its digits, not of a float.
        node = mark(exp.Literal.string(_numeric_text(number)), STRING)
    converted.set("this", node)
    return converted


def _numeric_text(number: Decimal) -> str:
    if abs(number) >= 10**29:
        raise Mistyped(f"{number} is too large for a NUMERIC. Write CAST({number} AS FLOAT64).")
    return f"{number:f}"


def check_literal(node: exp.Expr, kind: Type) -> None:
    """Raise Mistyped for quoted text that is no date or time of this type."""
    if not (kind in _LITERALS and node.is_string):
        return
    pattern, example = _LITERALS[kind]
    try:
        if re.fullmatch(pattern, node.name):
            if kind != TIME:
                date(*map(int, re.findall(r"\d+", node.name)[:3]))
            return
    except ValueError:
        pass
    raise Mistyped(f"'{node.name}' is not a {kind}. Write one such as '{example}'.")
