"""Running an action that `analysis` has passed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.logs import own_fault
from dropload.core.results import Report, Status
from dropload.jobs.catalog import BuiltIn, Catalog, Command, Routine, Task
from dropload.jobs.functions import FUNCTIONS, Surroundings
from dropload.jobs.loading import fault_of, left_work
from dropload.jobs.procedures import Procedure, stored_routine
from dropload.jobs.syntax import ActionError, Call, Expression, Literal, OperatorCall, Signature, Variable, at, parse
from dropload.jobs.values import Value, kind_of, operate, settled, shown
from dropload.pipeline.context import Deployment
from dropload.pipeline.pull.port import TaskAction, TaskResult, TaskValue
from dropload.state.leases import LeaseLost
from dropload.state.savepoints import Savepoints

TaskRunner = Callable[[str, TaskAction, Mapping[str, TaskValue]], TaskResult]


class Cause(Enum):
    MISTAKE = auto()  # another try would end the same way
    OUTAGE = auto()
    UNFINISHED = auto()  # no fault: a load has more to do


@dataclass(frozen=True)
class Stop:
    """Why an action ended early."""

    cause: Cause
    message: str


class _Unfinished(Exception):
    pass


class Interpreter:
    """Runs one action. `before_effect` is called before each call that changes anything, and may raise to stop it."""

    def __init__(
        self,
        deployment: Deployment,
        catalog: Catalog,
        savepoints: Savepoints,
        load: Callable[[str], TaskResult],
        run_task: TaskRunner,
        before_effect: Callable[[], None] = lambda: None,
    ) -> None:
        self.variables: dict[str, Value] = {}
        self.printed: list[str] = []
        self.report = Report()  # of the connections' actions
        self._deployment = deployment
        self._catalog = catalog
        self._load = load
        self._run_task = run_task
        self._before_effect = before_effect
        self._savepoints = savepoints
        now = deployment.clock().replace(microsecond=0)
        self._surroundings = Surroundings(deployment.config, now, self._savepoints.get)

    def run(self, text: str) -> Stop | None:
        for call in parse(text):
            try:
                stop = self._call(call)
            except ActionError as error:
                return Stop(Cause.MISTAKE, str(error))
            except (ConfigError, QueryError) as error:
                return Stop(Cause.MISTAKE, f"{call.place}: {call.name}() failed. {error}")
            except Outage as error:
                return Stop(Cause.OUTAGE, f"{call.place}: {call.name}() met an outage. {error}")
            except _Unfinished as error:
                return Stop(Cause.UNFINISHED, f"{call.place}: {call.name}() has not finished. {error}")
            except LeaseLost:
                raise
            except Exception as error:
                # One job that trips a fault must not stop the others.
                return Stop(Cause.MISTAKE, f"{call.place}: {call.name}() failed. {own_fault(error)}")
            if stop:
                return Stop(stop.cause, f"{call.place}: in {call.name}(), {stop.message}")
        return None

    def _call(self, call: Call) -> Stop | None:
        callee = self._catalog.find(call.name)
        if isinstance(callee, Routine):
            callee = stored_routine(self._deployment, call.name)
        if isinstance(callee, Command):
            return self.run(callee.text)
        if callee.signature is None:
            for argument in call.arguments:
                self.variables[str(argument.name)] = self._value(argument.value)
        else:
            self._perform(call.name, callee, self._arguments(call, callee.signature))
        return None

    def _perform(self, name: str, callee: BuiltIn | Task | Procedure, arguments: Mapping[str, Any]) -> None:
        if name == "print":
            self.printed.append(shown(arguments["expr"]))
            return
        if name == "printVars":
            self.printed += [f"{variable} = {shown(value)}" for variable, value in self.variables.items()]
            return
        self._before_effect()
        if isinstance(callee, Procedure):
            callee.run(self._deployment.warehouse, arguments)
        elif isinstance(callee, Task):
            result = self._run_task(name, callee.action, arguments)
            self.report.add(result.report)
            self._take(result)
        elif name == "load":
            self._take(self._load(arguments["name"]))
        else:
            self._savepoints.set(arguments["name"], arguments["value"])

    def _take(self, result: TaskResult) -> None:
        report = result.report
        if failed := next((file for file in report.files if file.status is Status.FAILED), None):
            raise ConfigError(
                " ".join([f"{failed.file} was refused.", *(error.message for error in failed.errors[:1])])
            )
        if fault := fault_of(report):
            raise Outage(fault)
        if left_work(report) or not result.finished:
            waiting = [file for file in report.files if file.status is Status.WAITING]
            notes = (f"{file.file}: {note}" for file in waiting for note in file.notes)
            raise _Unfinished(next(notes, "Another run is loading its table, or time ran out."))
        self.variables |= result.variables

    def _arguments(self, call: Call, signature: Signature) -> dict[str, Value]:
        values = {}
        for name, argument in signature.bind(call).items():
            value = self._value(argument.value)
            with at(argument.place):
                signature.check_kind(call, name, kind_of(value))
            values[name] = settled(value, signature.parameters[name])
        return values

    def _value(self, expression: Expression) -> Value:
        with at(expression.place):
            match expression:
                case Literal(value=value):
                    return value
                case Variable(name=name):
                    if name not in self.variables:
                        raise ConfigError(f"The call before this gave '{name}' no value.")
                    return self.variables[name]
                case OperatorCall(symbol=symbol, operands=operands):
                    return operate(symbol, tuple(map(self._value, operands)))
                case Call(name=name):
                    function = FUNCTIONS[name]
                    return function.compute(self._surroundings, **self._arguments(expression, function.signature))
