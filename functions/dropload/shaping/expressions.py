"""A user's expression over one row, or over a drop's rows: parsed, checked against the columns, and typed."""

import re
from collections.abc import Iterable, Mapping

from sqlglot import exp

from dropload.core.errors import ConfigError, QueryError, SqlSyntaxError, at_setting, did_you_mean
from dropload.core.plan import Field
from dropload.core.scheme import ColumnType
from dropload.sql.coercion import Mistyped, coerces, convert, mark, type_of
from dropload.sql.constants import number_in
from dropload.sql.datatypes import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    INTERVAL,
    NUMERIC,
    ORDERED,
    STRING,
    Array,
    Type,
    from_column_type,
    to_column_type,
)
from dropload.sql.signatures import AGGREGATES, CLOCK_FUNCTIONS, RANDOM_FUNCTIONS
from dropload.sql.syntax import call, cast, literal, parse, render
from dropload.sql.typed import resolve, result_type, unsupported

_ONE = "Write one expression, such as seconds / 60, with no AS and no statement."
_DEEPEST = 150
_MOST_PARTS = 20_000
_BEYOND_THE_ROW = {
    (exp.Query, exp.Exists): "a subquery; use 'join' to look in another table",
    (exp.Window,): "a window function",
    (exp.Parameter, exp.Placeholder, exp.SessionParameter): "a parameter",
}
_TAKE_DISTINCT = {"COUNT", "SUM", "AVG", "MIN", "MAX", "ARRAY_AGG", "STRING_AGG"}
_GIVE_FLOAT = {"POW", "POWER", "SQRT", "EXP", "LN", "LOG", "LOG10"}


def parse_expression(text: str, *, over_rows: bool = False) -> exp.Expr:
    """Return the expression in brackets. Raise ConfigError for anything but one expression that looks at one row.

    With `over_rows` it may hold aggregates.
    """
    try:
        trees = parse(f"({text}\n)")  # in brackets, no word can be taken for the start of a statement
    except SqlSyntaxError as error:  # Its line and column count the brackets too, so they are left out.
        raise ConfigError(f"{error.cause}. {_ONE}") from None
    except QueryError as error:
        raise ConfigError(f"{error} {_ONE}") from None
    if len(trees) != 1 or not isinstance(trees[0], exp.Paren | exp.Subquery) or isinstance(trees[0].this, exp.Alias):
        raise ConfigError(_ONE)
    for kinds, what in _BEYOND_THE_ROW.items():
        if trees[0].find(*kinds):
            sees = "A check sees one drop as a whole" if over_rows else "An expression sees one row"
            raise ConfigError(f"{sees}, so it cannot hold {what}.")
    for name in (function.name for function in trees[0].find_all(exp.Anonymous)):
        if name in AGGREGATES and not over_rows:
            raise ConfigError("An expression sees one row, so it cannot hold an aggregate.")
        if name in RANDOM_FUNCTIONS:
            raise ConfigError(
                f"{name} is not among the functions that an expression may use, since a load works it out more than "
                "once. For a value that looks random, hash a key with FARM_FINGERPRINT or MD5."
            )
    return trees[0]


def typed_expression(
    text: str, fields: Iterable[Field], conditions: Mapping[str, str] | None = None
) -> tuple[exp.Expr, ColumnType]:
    """Return the expression, in brackets and with its conditions written out, and its type. Raise ConfigError."""
    tree = _typed(text, fields, conditions or {})
    kind = type_of(tree)
    if isinstance(kind, Array) and coerces(tree, Array(STRING)):  # An empty list has no type of its own.
        convert(tree.this, kind := Array(STRING))
    if kind is None:
        raise ConfigError("The type of this value cannot be told. Write it as CAST(... AS STRING) or the like.")
    if column_type := to_column_type(kind):
        return tree, column_type
    if kind == INTERVAL:
        raise ConfigError("No column can hold an INTERVAL. Use DATE_ADD, TIMESTAMP_DIFF or the like.")
    raise ConfigError(f"No column can hold a {kind}. CAST takes it to one of {', '.join(ColumnType)}.")


def typed_condition(text: str, fields: Iterable[Field], conditions: Mapping[str, str] | None = None) -> exp.Expr:
    return _as_condition(_typed(text, fields, conditions or {}))


def typed_aggregate_condition(text: str, fields: Iterable[Field], conditions: Mapping[str, str]) -> exp.Expr:
    """Return a condition that is true or false of many rows together. Raise ConfigError."""
    tree = _Typing({field.name.lower(): field for field in fields}, conditions).of(text, (), over_rows=True)
    if not aggregates_in(tree):
        raise ConfigError(
            "A check needs an aggregate, such as SUM(debit) = SUM(credit). "
            "For a rule that every row must meet, write LOGICAL_AND(amount > 0)."
        )
    for aggregate in aggregates_in(tree):
        if len(aggregates_in(aggregate)) > 1:
            raise ConfigError(f"{aggregate.name} cannot hold another aggregate.")
    for node in tree.walk(prune=_is_aggregate):
        if isinstance(node, exp.Column):
            raise ConfigError(f"'{node.name}' has a value in each row, so put it inside an aggregate such as SUM.")
    if type_of(tree) != BOOLEAN:
        raise ConfigError(
            f"A check must be true or false, such as SUM(amount) = 0, but this is {type_of(tree) or 'NULL'}."
        )
    return tree


def aggregates_in(tree: exp.Expr) -> list[exp.Anonymous]:
    return [function for function in tree.find_all(exp.Anonymous, bfs=False) if _is_aggregate(function)]


def reads_clock(tree: exp.Expr) -> bool:
    """Return whether an expression, or a query that holds some, may give another value when it is worked out again."""
    return any(function.name in CLOCK_FUNCTIONS for function in tree.find_all(exp.Anonymous))


def column(name: str, table: str | None = None) -> exp.Column:
    return exp.column(name, table, quoted=True)


def _typed(text: str, fields: Iterable[Field], conditions: Mapping[str, str]) -> exp.Expr:
    return _Typing({field.name.lower(): field for field in fields}, conditions).of(text, ())


def _as_condition(tree: exp.Expr) -> exp.Expr:
    if type_of(tree) != BOOLEAN:
        raise ConfigError(
            f"A condition must be true or false, such as seconds > 0, but this is {type_of(tree) or 'NULL'}."
        )
    return tree


def _is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name in AGGREGATES


def _aggregate_type(call: exp.Expr) -> Type:
    if call.name == "GROUPING":
        raise unsupported(call)
    match call.expressions:
        case [exp.Star()] if call.name == "COUNT":
            return INTEGER
        case [exp.Star()]:
            raise Mistyped(f"{call.name} takes a value, not *.")
        case [exp.Distinct() as distinct]:
            arguments = distinct.expressions
            if call.name not in _TAKE_DISTINCT or any(type_of(value) not in ORDERED for value in arguments):
                raise unsupported(call)
            return result_type(call.name, arguments)
    return result_type(call.name, call.expressions)


def _resolve(node: exp.Expr) -> None:
    """Apply GoogleSQL's rules, with casts to FLOAT where a NUMERIC would lose digits or differ between warehouses."""
    if isinstance(node, exp.Star | exp.Distinct) and node.parent and _is_aggregate(node.parent):
        return  # It is judged with its aggregate.
    if _is_aggregate(node):
        mark(node, _aggregate_type(node))
        return
    if isinstance(node, exp.Anonymous) and node.name in _GIVE_FLOAT:
        for argument in [argument for argument in node.expressions if type_of(argument) == NUMERIC]:
            convert(argument, FLOAT)
    resolve(node)
    number = number_in(node) if isinstance(node, exp.Literal) and type_of(node) == FLOAT else None
    if number is not None and (number >= 10**19 or number != round(number, 9)):
        node.replace(mark(cast(mark(node.copy(), FLOAT), FLOAT), FLOAT))
    reads_day = isinstance(node, exp.Anonymous) and node.name in ("PARSE_DATE", "PARSE_DATETIME", "PARSE_TIMESTAMP")
    if reads_day and not re.search("%(E4)?[YyFDx]", node.expressions[0].name):
        raise Mistyped(f"{node.name} needs a format with a year, or every date would fall in 1970.")


class _Typing:
    def __init__(self, fields: Mapping[str, Field], conditions: Mapping[str, str]) -> None:
        self._fields = fields
        self._conditions = {name.lower(): (name, text) for name, text in conditions.items()}
        self._parts = 0

    def of(self, text: str, within: tuple[str, ...], *, over_rows: bool = False) -> exp.Expr:
        """Type the expression. `within` holds the conditions that are being written out."""
        tree = parse_expression(text, over_rows=over_rows)
        nodes = list(tree.walk(prune=lambda node: isinstance(node, exp.Column | exp.DataType)))
        self._parts += len(nodes)
        if self._parts > _MOST_PARTS or nodes[-1].depth > _DEEPEST:
            raise ConfigError("The expression is too long. Split it, or use IN (...) or a join for a long list.")
        for node in reversed(nodes):  # operands first
            if isinstance(node, exp.Column):
                node.replace(self._named(node, within))
                continue
            try:
                _resolve(node)
            except Mistyped as error:
                raise ConfigError(str(error)) from None
        return tree

    def _named(self, node: exp.Column, within: tuple[str, ...]) -> exp.Expr:
        key = node.name.lower()
        if node.table:
            raise ConfigError(f"{render(node)}: write a column's bare name. For a part of JSON, use JSON_VALUE.")
        if field := self._fields.get(key):
            value: exp.Expr = column(field.name)
            if field.type is ColumnType.STRING_ARRAY:  # BigQuery stores a missing list as an empty one
                value = call("IFNULL", value, literal([]))
            return mark(value, from_column_type(field.type))
        if key not in self._conditions:
            known = [field.name for field in self._fields.values()] + [name for name, _ in self._conditions.values()]
            hint = did_you_mean(node.name, known) or " Text goes in quotes; a derived column can use only earlier ones."
            raise ConfigError(f"There is no column or condition '{node.name}'.{hint}")
        name, text = self._conditions[key]
        if name in within:
            raise ConfigError(f"The conditions refer to each other in a circle: {' > '.join((*within, name))}.")
        with at_setting(f"conditions.{name}"):
            return _as_condition(self.of(text, (*within, name)))
