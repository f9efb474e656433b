"""Calculated metrics. They are worked out from rolled-up figures, in decimal, so both warehouses agree."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal, localcontext
from graphlib import CycleError, TopologicalSorter
from typing import Any

import sqlglot
from sqlglot import exp

from dropload.core.errors import ConfigError

DIGITS = 80  # the product of two NUMERIC values is exact

Values = Mapping[str, Decimal | None]
_Work = Callable[[Values], Any]

# Each gives NULL if an argument is NULL.
_ARITHMETIC: dict[type[exp.Expr], Callable[..., Decimal]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.SafeDivide: operator.truediv,
    exp.Neg: operator.neg,
    exp.Pow: operator.pow,
    exp.Abs: abs,
    exp.Sqrt: Decimal.sqrt,
    exp.Greatest: lambda *values: max(values),
    exp.Least: lambda *values: min(values),
    exp.Floor: lambda value: value.to_integral_value(ROUND_FLOOR),
    exp.Ceil: lambda value: value.to_integral_value(ROUND_CEILING),
    exp.Round: lambda value, places=0: value.quantize(Decimal(1).scaleb(-int(places)), ROUND_HALF_UP),
}
_COMPARISONS: dict[type[exp.Expr], Callable[..., bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.Between: lambda value, low, high: low <= value <= high,
}
_MOST_ARGUMENTS: dict[type[exp.Expr], int] = {exp.Round: 2, exp.Floor: 1, exp.Ceil: 1}
_ALLOWED = (
    "A formula has metrics, numbers, + - * /, and IF, CASE, COALESCE, IFNULL, NULLIF, SAFE_DIVIDE, ROUND, FLOOR, "
    "CEIL, ABS, SQRT, POW, GREATEST and LEAST. Write a name with spaces in `backticks`."
)


@dataclass(frozen=True)
class Formula:
    names: tuple[str, ...]  # the metrics that it reads
    rounded_to: int | None  # the decimals of a ROUND that is around the whole formula
    _work: _Work

    def value(self, values: Values) -> Decimal | None:
        with localcontext(prec=DIGITS):
            answer: Decimal | None = self._work(values)
        return answer


def parse_formula(text: str) -> Formula:
    try:
        trees = sqlglot.parse(text, "bigquery")
    except sqlglot.errors.SqlglotError:
        trees = []
    if len(trees) != 1 or trees[0] is None:
        raise ConfigError(f"This is not one formula. {_ALLOWED}")
    work = _number(trees[0])
    return Formula(tuple(dict.fromkeys(map(_name, trees[0].find_all(exp.Column)))), _rounded_to(trees[0]), work)


def working_order(formulas: Mapping[str, Formula]) -> list[str]:
    """Order the formulas' names so that each comes after those that it reads."""
    try:
        order = TopologicalSorter({name: formula.names for name, formula in formulas.items()}).static_order()
        return [name for name in order if name in formulas]
    except CycleError as error:
        raise ConfigError(f"These formulas form a cycle: {' -> '.join(reversed(error.args[1]))}.") from None


def _rounded_to(formula: exp.Expr) -> int | None:
    outermost = formula.unnest()
    if not isinstance(outermost, exp.Round):
        return None
    places = outermost.args.get("decimals")
    return int(places.name) if isinstance(places, exp.Literal) and places.is_int else 0


def _name(column: exp.Column) -> str:
    return ".".join(part.name for part in column.parts)


def _number(node: exp.Expr) -> _Work:
    node = node.unnest()
    if isinstance(node, exp.Column) and not node.is_star:
        name = _name(node)
        return lambda values: values.get(name)
    if isinstance(node, exp.Null) or (isinstance(node, exp.Literal) and node.is_number):
        number = None if isinstance(node, exp.Null) else Decimal(node.name)
        return lambda values: number
    if type(node) in _ARITHMETIC:
        parts = [_number(argument) for argument in _arguments(node)]
        if len(parts) > _MOST_ARGUMENTS.get(type(node), len(parts)):
            raise ConfigError(f"{node.sql('bigquery')} has too many arguments.")
        return _strict(_ARITHMETIC[type(node)], parts)
    if isinstance(node, exp.Coalesce):
        parts = [_number(argument) for argument in _arguments(node)]
        return lambda values: next((value for part in parts if (value := part(values)) is not None), None)
    if isinstance(node, exp.Nullif):
        first, second = map(_number, _arguments(node))
        return lambda values: None if first(values) == second(values) else first(values)
    if isinstance(node, exp.If | exp.Case):
        return _choice(node)
    raise ConfigError(f"{node.sql('bigquery')} cannot stand for a number here. {_ALLOWED}")


def _choice(node: exp.If | exp.Case) -> _Work:
    subject = node.this if isinstance(node, exp.Case) else None
    branches = [
        (_condition(subject.eq(branch.this) if subject else branch.this), _number(branch.args["true"]))
        for branch in node.args.get("ifs") or [node]
    ]
    otherwise = _number(node.args.get("default") or node.args.get("false") or exp.null())
    return lambda values: next((then for holds, then in branches if holds(values)), otherwise)(values)


def _condition(node: exp.Expr) -> _Work:
    node = node.unnest()
    if type(node) in _COMPARISONS:
        return _strict(_COMPARISONS[type(node)], [_number(argument) for argument in _arguments(node)])
    if isinstance(node, exp.Not):
        return _strict(operator.not_, [_condition(node.this)])
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        subject = _number(node.this)
        return lambda values: subject(values) is None
    if isinstance(node, exp.And | exp.Or):
        sides, decisive = [_condition(argument) for argument in _arguments(node)], isinstance(node, exp.Or)

        def connect(values: Values) -> bool | None:
            answers = [side(values) for side in sides]
            return decisive if decisive in answers else None if None in answers else not decisive

        return connect
    raise ConfigError(f"{node.sql('bigquery')} is not a condition. Compare it with something, as in calls > 0.")


def _arguments(node: exp.Expr) -> list[exp.Expr]:
    written = (node.args.get(name) for name in node.arg_types)
    listed = (child for value in written for child in (value if isinstance(value, list) else [value]))
    return [child for child in listed if isinstance(child, exp.Expr)]


def _strict(function: Callable[..., Any], parts: list[_Work]) -> _Work:
    def work(values: Values) -> Any:
        arguments = [part(values) for part in parts]
        try:
            return None if None in arguments else function(*arguments)
        except ArithmeticError:  # division by zero, or the root of a negative number
            return None

    return work
