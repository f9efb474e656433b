"""What a feature hands to the pipeline or to another feature: a source to pull, or an action that moves data."""

import dataclasses
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct, field

from dropload.alerts.notice import Notice
from dropload.config.model import Integration
from dropload.core.plan import Plan, Table
from dropload.core.problems import Problem
from dropload.core.results import Report, Window
from dropload.pipeline.context import Context, Deployment, Limits
from dropload.state.batches import Position

if TYPE_CHECKING:
    import pyarrow as pa


class Checkpoint(Struct, frozen=True):
    """Every row up to this position has been handed over."""

    position: Position
    last: bool = False
    window: Window | None = None  # covered so far


Stream = Generator["pa.RecordBatch | Checkpoint", None, None]
"""A source's rows. It ends with a checkpoint that is `last`."""


class Review(Struct, frozen=True):
    """What a second look at loaded rows found, and the position that records the look."""

    position: Position
    notices: Sequence[Notice]


class Pull(Struct, frozen=True, kw_only=True):
    """An open source, ready to be read."""

    integration: Integration  # with the source's own columns, where the config names none
    stream: Callable[[Position], Stream]  # from a position; an empty one is the beginning
    review: Callable[[Position], Review | None] = lambda position: None  # before the stream; None: none was due
    plan_for: Callable[[Integration, Table], Plan] | None = None  # in place of the usual plan
    whole: bool = False  # all in one commit, even if reading takes several runs
    definition: str = ""  # rows held under another definition are read again
    rereads: bool = False  # the very same rows as last time need no commit
    if_changed: Problem | None = None  # with `rereads`: other rows than last time fail with this


class PullSource(Struct, frozen=True):
    """Rows to pull. `open` connects, given a function that keeps the lease alive; None means that there are none."""

    integration: Integration
    name: str  # stands where a file's name would
    open: Callable[[Context, Callable[[], None]], AbstractContextManager[Pull | None]]
    # What tells a renamed integration from a new one: a hash of the settings that say which rows it pulls, and
    # whether rows that were loaded under some source's name could be the same rows.
    fingerprint: str | None = None
    may_have_been: Callable[[str], bool] = lambda name: False


TaskValue = int | str | datetime  # a date-time is always in UTC


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskResult:
    """What a call did. A fault in `report` fails it; unfinished work stops the action until a later run."""

    variables: Mapping[str, TaskValue] = dataclasses.field(default_factory=dict)
    report: Report = dataclasses.field(default_factory=Report)
    finished: bool = True  # false if there is more to do; a waiting file says the same


class TaskSpan(Struct, frozen=True):
    """The variables that bound what a call loaded."""

    names: tuple[str, str]
    next_start: Callable[[Deployment, Mapping[str, TaskValue]], datetime]  # where a call made now would begin


class TaskAction(Struct, frozen=True, kw_only=True):
    """A call of the action language that moves data.

    `run` gets the arguments by name, each of its declared type; an optional one that was not given is absent. It may
    raise Outage or ConfigError, which fail the call.
    """

    run: Callable[[Deployment, Limits, Mapping[str, TaskValue]], TaskResult]
    parameters: Mapping[str, type[TaskValue]] = field(default_factory=dict)  # in positional order
    optional: frozenset[str] = frozenset()
    sets: tuple[str, ...] = ()  # the variables that a finished call gives to later ones
    span: TaskSpan | None = None
