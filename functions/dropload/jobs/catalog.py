"""Everything that an action can call under one config. Procedures are read only when they are called."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from dropload.config.model import Config
from dropload.core.errors import ConfigError, did_you_mean
from dropload.jobs.functions import FUNCTIONS
from dropload.jobs.procedures import Procedure
from dropload.jobs.settings import action_settings
from dropload.jobs.syntax import Signature
from dropload.pipeline.pull.port import TaskAction


@dataclass(frozen=True)
class BuiltIn:
    signature: Signature | None  # None for `set`, which takes any names


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Task:
    action: TaskAction

    @property
    def signature(self) -> Signature:
        return Signature(self.action.parameters, self.action.optional)


class Routine:
    """A procedure stored in the warehouse, which alone knows its parameters."""


Callee = BuiltIn | Command | Task | Procedure | Routine

_BUILT_IN = {
    "set": BuiltIn(None),
    "print": BuiltIn(Signature({"expr": None})),
    "printVars": BuiltIn(Signature()),
    "setsavepoint": BuiltIn(Signature({"name": str, "value": None})),
    "load": BuiltIn(Signature({"name": str})),
}


@dataclass(frozen=True)
class Library:
    """The procedures and actions that other features add to the language."""

    tasks: Mapping[str, TaskAction] = field(default_factory=dict)
    procedures: Mapping[str, str] = field(default_factory=dict)  # GoogleSQL by name


class Catalog:
    """Finds what a name calls. `is_routine` may confirm a stored routine that the config does not list."""

    def __init__(
        self, config: Config, library: Library | None = None, is_routine: Callable[[str], bool] = lambda name: False
    ) -> None:
        library = library or Library()
        self.config = config
        self._is_routine = is_routine
        self._on_bigquery = config.warehouse.startswith("bigquery://")
        self._callees: dict[str, Callee | Callable[[], Procedure]] = dict(_BUILT_IN)
        self._origins = dict.fromkeys([*_BUILT_IN, *FUNCTIONS], "built in")
        for name, action in library.tasks.items():
            self._add(name, Task(action), "an action of a connection")
        for name, text in action_settings(config).commands.items():
            self._add(name, Command(text), f"commands.{name}")
        self._add_procedures()
        for name, script in library.procedures.items():
            self._callees.setdefault(name, partial(Procedure, script))  # the user's own version comes first

    def find(self, name: str) -> Callee:
        if name in FUNCTIONS:
            raise ConfigError(f"{name}() gives a value and does nothing else. Use it inside set() or print().")
        if name not in self._callees and self._is_routine(name):
            self._callees[name] = Routine()
        if name not in self._callees:
            stored = " A routine stored in BigQuery must be listed in procedures.routines." if self._on_bigquery else ""
            advice = did_you_mean(name, self._callees)
            raise ConfigError(f"There is no action, command or procedure named '{name}'.{advice}{stored}")
        callee = self._callees[name]
        if callable(callee):
            callee = self._callees[name] = callee()
        return callee

    def __contains__(self, name: str) -> bool:
        return name in self._callees

    def _add_procedures(self) -> None:
        settings = action_settings(self.config)
        if (folder := settings.procedure_folder) is not None:
            try:
                files = self.config.folder.names(folder)
            except ConfigError as error:
                raise ConfigError(f"procedures: {error}") from None
            for file in (file for file in files if file.lower().endswith(".sql")):
                path = f"{folder.rstrip('/')}/{file}"
                self._add(file[: -len(".sql")], partial(self._read_procedure, path), path)
        if settings.routines and not self._on_bigquery:
            raise ConfigError("procedures.routines: DuckDB stores no routines. Put NAME.sql in procedures.folder.")
        for name in settings.routines:
            self._add(name, Routine(), "in procedures.routines")

    def _read_procedure(self, path: str) -> Procedure:
        script = self.config.folder.read(path)
        if not script.strip():
            raise ConfigError(f"{path} is empty.")
        return Procedure(script)

    def _add(self, name: str, callee: Callee | Callable[[], Procedure], origin: str) -> None:
        if name in self._origins:
            raise ConfigError(f"The name '{name}' is both {self._origins[name]} and {origin}. Rename one.")
        self._callees[name], self._origins[name] = callee, origin
