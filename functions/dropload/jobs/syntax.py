"""The grammar of actions, and the tree that it gives."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from dropload.core.errors import ConfigError, did_you_mean
from dropload.jobs.values import KINDS, UNITS, Kind, Value, integer_from, passes_for, written_text

_GRAMMAR = r"""
    start: call+
    call: NAME "(" (argument ("," argument)* ","?)? ")"
    argument: NAME "=" sum -> named
            | sum          -> positional

    ?sum: product | sum (PLUS | MINUS) product     -> binary
    ?product: factor | product (TIMES | OVER) factor -> binary
    ?factor: atom | MINUS factor                   -> negative
    ?atom: INTEGER      -> integer
         | INTEGER NAME -> interval
         | STRING       -> string
         | NAME         -> variable
         | call
         | "(" sum ")"

    PLUS: "+"
    MINUS: "-"
    TIMES: "*"
    OVER: "/"
    NAME: /[A-Za-z_][A-Za-z0-9_]*/
    INTEGER: /[0-9]+/
    STRING: /'([^'\\\n]|\\.)*'/ | /"([^"\\\n]|\\.)*"/

    %ignore /\s+/
    %ignore /#[^\n]*/
"""
_EXPECTED = {"LPAR": "'('", "RPAR": "')'", "COMMA": "','"}
_STRAY = {
    "'": "This quote is not closed on its line.",
    '"': "This quote is not closed on its line.",
    ";": "Calls are split by white space, not by ';'.",
    ".": "Unexpected '.'. Numbers are whole, and names have no dots.",
    ":": "Unexpected ':'. A date-time goes in quotes, and a named argument is written name = value.",
}


@dataclass(frozen=True)
class Place:
    line: int
    column: int

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}"


class ActionError(ConfigError):
    """A mistake whose message starts with its place."""


@contextmanager
def at(place: Place) -> Iterator[None]:
    """Give a place to any config error raised inside that has none yet."""
    try:
        yield
    except ActionError:
        raise
    except ConfigError as error:
        raise ActionError(f"{place}: {error}") from None


@dataclass(frozen=True)
class Literal:
    place: Place
    value: Value


@dataclass(frozen=True)
class Variable:
    place: Place
    name: str


@dataclass(frozen=True)
class OperatorCall:
    place: Place
    symbol: str
    operands: tuple["Expression", ...]


@dataclass(frozen=True)
class Argument:
    place: Place
    name: str | None
    value: "Expression"


@dataclass(frozen=True)
class Call:
    place: Place
    name: str
    arguments: tuple[Argument, ...]


Expression = Literal | Variable | OperatorCall | Call
Action = tuple[Call, ...]


@dataclass(frozen=True)
class Signature:
    """The parameters of a function, a procedure or an action."""

    parameters: Mapping[str, Kind | None] = field(default_factory=dict)  # None takes any type
    optional: Collection[str] = ()

    def bind(self, call: Call) -> dict[str, Argument]:
        bound: dict[str, Argument] = {}
        for position, argument in enumerate(call.arguments):
            with at(argument.place):
                name = self._name_of(call, position)
                if name in bound:
                    raise ConfigError(f"'{name}' is given twice.")
            bound[name] = argument
        if missing := [name for name in self.parameters if name not in bound and name not in self.optional]:
            raise ConfigError(f"{self._usage(call)} needs a value for {', '.join(missing)}.")
        return bound

    def check_kind(self, call: Call, name: str, given: Kind | None) -> None:
        wanted = self.parameters[name]
        if wanted and given and not passes_for(given, wanted):
            raise ConfigError(f"Type error: {self._usage(call)} needs {KINDS[wanted]} for {name}, not {KINDS[given]}.")

    def _name_of(self, call: Call, position: int) -> str:
        name = call.arguments[position].name
        if name and name in self.parameters:
            return name
        if name:
            raise ConfigError(f"{self._usage(call)} has no parameter '{name}'.{did_you_mean(name, self.parameters)}")
        if any(earlier.name for earlier in call.arguments[:position]):
            raise ConfigError("An argument without a name cannot follow a named one.")
        if position >= len(self.parameters):
            raise ConfigError(f"Too many arguments for {self._usage(call)}.")
        return list(self.parameters)[position]

    def _usage(self, call: Call) -> str:
        return f"{call.name}({', '.join(self.parameters)})"


@contextmanager
def inside(call: Call) -> Iterator[None]:
    """Lead from the call of a command to a mistake in its text."""
    try:
        yield
    except ActionError as error:
        raise ActionError(f"{call.place}: in {call.name}(), {error}") from None


@lru_cache(256)
def parse(text: str) -> Action:
    """Parse an action, or raise ActionError."""
    try:
        action: Action = _parser().parse(text)  # type: ignore[assignment]  # the transformer has made the tree
    except UnexpectedCharacters as error:
        reason = _STRAY.get(error.char, f"Unexpected {error.char!r}.")
        raise ActionError(f"{Place(error.line, error.column)}: {reason}") from None
    except UnexpectedToken as error:
        raise _unexpected(error) from None
    return action


def _unexpected(error: UnexpectedToken) -> ActionError:
    token = error.token
    accepted = error.accepts or error.expected
    if "INTEGER" in accepted:
        wanted = "a value"
    else:
        wanted = " or ".join(text for name, text in _EXPECTED.items() if name in accepted) or "a call such as print(1)"
    if token.type != "$END":
        return ActionError(f"{_place(token)}: Expected {wanted}, not {token.value!r}.")
    end = Place(token.end_line or 1, token.end_column or 1)
    return ActionError(f"{end}: Expected {wanted}, but the text ends here.")


def _place(token: Token) -> Place:
    return Place(token.line or 1, token.column or 1)


@v_args(inline=True)
class _Builder(Transformer[Token, Action]):
    def start(self, *calls: Call) -> Action:
        return calls

    def call(self, name: Token, *arguments: Argument) -> Call:
        return Call(_place(name), name.value, arguments)

    def named(self, name: Token, value: Expression) -> Argument:
        return Argument(_place(name), name.value, value)

    def positional(self, value: Expression) -> Argument:
        return Argument(value.place, None, value)

    def binary(self, left: Expression, symbol: Token, right: Expression) -> OperatorCall:
        return OperatorCall(_place(symbol), symbol.value, (left, right))

    def negative(self, symbol: Token, operand: Expression) -> OperatorCall:
        return OperatorCall(_place(symbol), symbol.value, (operand,))

    def variable(self, name: Token) -> Variable:
        return Variable(_place(name), name.value)

    def integer(self, digits: Token) -> Literal:
        with at(_place(digits)):
            return Literal(_place(digits), integer_from(digits))

    def interval(self, digits: Token, word: Token) -> Literal:
        unit = UNITS.get(word.lower().removesuffix("s"))
        if not unit:
            advice = did_you_mean(word, UNITS) if not word.lower().startswith("month") else ""
            raise ActionError(f"{_place(word)}: '{word}' is not a unit: use days, hours, minutes or seconds.{advice}")
        with at(_place(digits)):
            try:
                return Literal(_place(digits), integer_from(digits) * unit)
            except OverflowError:
                raise ConfigError("The interval is too long.") from None

    def string(self, quoted: Token) -> Literal:
        with at(_place(quoted)):
            return Literal(_place(quoted), written_text(re.sub(r"""\\(['"\\])""", r"\1", quoted[1:-1])))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())
