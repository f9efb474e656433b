"""What a pass works with, and how much of the work it may take."""

import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from dropload.alerts.port import Alerter, Mailer
from dropload.buckets.port import Bucket
from dropload.config.model import Config, Integration
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError
from dropload.core.plan import Plan, Table
from dropload.core.problems import Problem
from dropload.core.results import Report
from dropload.state.delivery_log import DeliveryLog
from dropload.warehouses.port import Warehouse

if TYPE_CHECKING:
    from dropload.pipeline.table_work import TableWork
    from dropload.shaping.change import Change
    from dropload.state.batches import Batch
    from dropload.state.table_lease import TableLease


class Planner(Protocol):
    def __call__(self, config: Config, integration: Integration, table: Table, change: "Change | None" = None) -> Plan:
        """Return the plan of the integration's commits, or with a `change`, of that one change to its table."""


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """A config with its adapters. `planner` builds a commit's plan, with all that the config's features add to it."""

    config: Config
    bucket: Bucket
    warehouse: Warehouse
    mailer: Mailer
    alerter: Alerter | None = None  # None where the config has no `alerts`
    clock: Clock
    lock_folder: Path  # on this machine: shows at once that a run here has died
    planner: Planner
    # These two need a replay, which the stages do not know.
    obstacle_to_placing: Callable[["Context", "TableLease", "Batch"], Problem | None]
    place_late_files: Callable[["Deployment", "TableWork"], None]
    on_progress: Callable[[str, int, int], None] = lambda label, done, total: None
    # Within it, the warehouse may stay open between commits.
    keep_warehouse_open: Callable[[], AbstractContextManager[None]] = nullcontext

    def plan_for(self, integration: Integration, table: Table) -> Plan:
        return self.planner(self.config, integration, table)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much of the work one process may take."""

    deadline: float | None = None  # by time.monotonic(): take no new work after it
    largest_file: int | None = None  # bytes; larger files are left for a run without this limit
    task_index: int = 0
    task_count: int = 1

    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic())

    def out_of_time(self) -> bool:
        return self.seconds_left() == 0

    def is_mine(self, key: str) -> bool:
        """Say whether this task, of those that share the pass, takes the named piece of work."""
        return zlib.crc32(key.encode()) % self.task_count == self.task_index


UNLIMITED = Limits()


@dataclass(frozen=True, kw_only=True)
class Context(Deployment):
    """What the stages share while they load one table."""

    limits: Limits
    report: Report
    _plans: dict[tuple[str, Table], Plan] = field(default_factory=dict)
    _logs: dict[tuple[str, str], DeliveryLog] = field(default_factory=dict)

    @classmethod
    def of(cls, deployment: Deployment, limits: Limits, report: Report) -> "Context":
        parts = {part.name: getattr(deployment, part.name) for part in fields(Deployment)}
        return cls(**parts, limits=limits, report=report)

    def plan_of(self, name: str, table: Table) -> Plan:
        """Return the named integration's plan, which is made once for all its drops."""
        if (name, table) not in self._plans:
            self._plans[name, table] = self.plan_for(self.config.integrations[name], table)
        return self._plans[name, table]

    def deliveries_to(self, journal: str, table_name: str) -> DeliveryLog:
        """Return a table's log, as it was first read since `forget_deliveries`."""
        return self._logs.setdefault((journal, table_name), DeliveryLog(self.bucket, journal, table_name))

    def forget_deliveries(self) -> None:
        self._logs.clear()


def task_limits(environment: Mapping[str, str]) -> Limits:
    """Return this process's share of the work, as Cloud Run gives it to the tasks of a job."""
    index, count = environment.get("CLOUD_RUN_TASK_INDEX", "0"), environment.get("CLOUD_RUN_TASK_COUNT", "1")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise ConfigError("CLOUD_RUN_TASK_INDEX must be a whole number below CLOUD_RUN_TASK_COUNT.")
    return Limits(task_index=int(index), task_count=int(count))
