"""Finding an action's mistakes without running it: names, arguments, types and endless recursion."""

from collections.abc import Mapping

from dropload.core.errors import ConfigError, did_you_mean
from dropload.jobs.catalog import BuiltIn, Catalog, Command, Routine, Task
from dropload.jobs.functions import FUNCTIONS, setting
from dropload.jobs.loading import load_variable_kinds
from dropload.jobs.syntax import (
    Argument,
    Call,
    Expression,
    Literal,
    OperatorCall,
    Signature,
    Variable,
    at,
    inside,
    parse,
)
from dropload.jobs.values import Kind, kind_of, result_kind

_MOST_CALLS = 10_000
_DEEPEST_COMMAND = 30
_DEEPEST_EXPRESSION = 100


class Analysis:
    """What checking one action has found.

    A command shares its caller's variables, so it is checked wherever it is called.
    """

    def __init__(self, catalog: Catalog, variables: Mapping[str, Kind] | None = None) -> None:
        self.commands: set[str] = set()  # those reached
        self.loads: set[str] = set()  # the integrations that it loads
        self._catalog = catalog
        self._variables: dict[str, Kind | None] = dict(variables or {})
        self._calls = 0

    def check(self, text: str, within: tuple[str, ...] = ()) -> "Analysis":
        """Check each call in an action, or raise ActionError. `within` holds the commands that led to this text."""
        for call in parse(text):
            with at(call.place):
                self._calls += 1
                if self._calls > _MOST_CALLS:
                    raise ConfigError(f"An action may make up to {_MOST_CALLS:,} calls.")
                self._call(call, within)
        return self

    def _call(self, call: Call, within: tuple[str, ...]) -> None:
        callee = self._catalog.find(call.name)
        if isinstance(callee, Command):
            self._command(call, callee, within)
        elif isinstance(callee, Routine):
            for argument in call.arguments:
                self._kind(argument.value)
        elif callee.signature is None:
            self._set(call)
        else:
            bound = self._bind(call, callee.signature)
            if isinstance(callee, Task):
                self._variables |= dict.fromkeys(callee.action.sets)
            elif isinstance(callee, BuiltIn) and call.name == "load":
                self._load(bound["name"])

    def _command(self, call: Call, command: Command, within: tuple[str, ...]) -> None:
        if call.arguments:
            raise ConfigError(f"The command {call.name}() takes no arguments. It sees the variables set before it.")
        if call.name in within:
            circle = " -> ".join([*within[within.index(call.name) :], call.name])
            raise ConfigError(f"Commands call each other without end: {circle}.")
        if len(within) >= _DEEPEST_COMMAND:
            raise ConfigError(f"Commands may be nested up to {_DEEPEST_COMMAND} deep.")
        self.commands.add(call.name)
        with inside(call):
            self.check(command.text, (*within, call.name))

    def _set(self, call: Call) -> None:
        if not call.arguments or not all(argument.name for argument in call.arguments):
            raise ConfigError("Write set(name = value).")
        for argument in call.arguments:
            self._variables[str(argument.name)] = self._kind(argument.value)

    def _load(self, argument: Argument) -> None:
        with at(argument.place):
            if not isinstance(argument.value, Literal):
                raise ConfigError("Write the integration's name in quotes, as in load('calls').")
            name = self._catalog.config.integration(str(argument.value.value)).name
        self.loads.add(name)
        self._variables |= load_variable_kinds(name)

    def _bind(self, call: Call, signature: Signature, depth: int = 0) -> dict[str, Argument]:
        bound = signature.bind(call)
        for name, argument in bound.items():
            with at(argument.place):
                signature.check_kind(call, name, self._kind(argument.value, depth))
        return bound

    def _kind(self, expression: Expression, depth: int = 0) -> Kind | None:
        with at(expression.place):
            if depth > _DEEPEST_EXPRESSION:
                raise ConfigError("This expression is too long. Split it with set().")
            match expression:
                case Literal(value=value):
                    return kind_of(value)
                case Variable(name=name):
                    return self._variable(name)
                case OperatorCall(symbol=symbol, operands=operands):
                    return result_kind(symbol, tuple(self._kind(operand, depth + 1) for operand in operands))
                case Call():
                    return self._function(expression, depth + 1)

    def _variable(self, name: str) -> Kind | None:
        if name not in self._variables:
            advice = f" Write {name}(...)." if name in FUNCTIONS else did_you_mean(name, self._variables)
            raise ConfigError(f"No variable named '{name}' is set here.{advice or ' A string goes in quotes.'}")
        return self._variables[name]

    def _function(self, call: Call, depth: int) -> Kind | None:
        if call.name in self._catalog:
            raise ConfigError(f"{call.name}() is an action and gives no value.")
        if call.name not in FUNCTIONS:
            raise ConfigError(f"There is no function named '{call.name}'.{did_you_mean(call.name, FUNCTIONS)}")
        bound = self._bind(call, FUNCTIONS[call.name].signature, depth)
        if call.name == "config" and isinstance(name := bound["name"].value, Literal):
            return kind_of(setting(self._catalog.config, str(name.value)))
        return FUNCTIONS[call.name].returns
