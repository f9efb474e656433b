"""An application as the rest of the package uses it. Every expression is checked GoogleSQL over an input's table."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.plan import Field, Table
from dropload.sql.names import table_sql

if TYPE_CHECKING:  # it imports sqlglot, which is slow
    from dropload.metrics.formulas import Formula


class Aggregate(StrEnum):
    COUNT = "count"
    SUM = "sum"
    MIN = "min"
    MAX = "max"


class Per(StrEnum):
    DAY = "day"
    INTERVAL = "interval"


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One static metric, or the family of metrics that a column's values name."""

    name: str  # of the metric; of a family, what goes before each value
    column: str | None  # set for a family
    aggregate: Aggregate
    value: str | None
    inexact: bool  # the value is a FLOAT
    is_amount: bool  # the value is a FLOAT or NUMERIC, as money is
    when: str | None

    @property
    def family(self) -> str | None:
        return f"{self.column} as {self.name}" if self.column and self.name else self.column


@dataclass(frozen=True)
class Group:
    id: str
    name: str | None


@dataclass(frozen=True, kw_only=True)
class Input:
    name: str  # the integration's
    application: str
    table: Table
    home: Table  # the application's dataset, with the start of the names of this input's tables there
    timezone: ZoneInfo
    interval_seconds: int
    time: str
    time_is_date: bool
    groups: Mapping[str, Group]
    rollups: tuple[tuple[str, ...], ...]
    filter: str | None
    measures: tuple[Measure, ...]
    detail: tuple[Field, ...]  # none: the rows are not stored
    definition: str  # changes when the same rows would give other figures

    @property
    def path(self) -> str:
        return f"applications.{self.application}.inputs.{self.name}"

    @property
    def rows(self) -> str:
        """The table, after FROM. Without an alias, BigQuery would take a column of the table's name for the row."""
        return f"{table_sql(self.table)} AS _rows"


@dataclass(frozen=True, kw_only=True)
class Application:
    name: str
    timezone: ZoneInfo
    interval_seconds: int
    groups: tuple[str, ...]
    hierarchies: tuple[tuple[str, ...], ...]
    inputs: Mapping[str, Input]
    calculated: Mapping[str, "Formula"]

    @property
    def measures(self) -> list[Measure]:
        return [measure for source in self.inputs.values() for measure in source.measures]

    @property
    def static(self) -> dict[str, Aggregate]:
        return {measure.name: measure.aggregate for measure in self.measures if not measure.column}

    @property
    def headings(self) -> list[str]:
        """What a row of figures can hold beside its metrics."""
        return [*Per, *self.groups, *map(name_column, self.groups)]

    def has_names(self, group: str) -> bool:
        return any(group in source.groups and source.groups[group].name for source in self.inputs.values())

    def check_group(self, name: str) -> None:
        if name not in self.groups:
            advice = did_you_mean(name, self.groups) or f" Its groups are: {', '.join(self.groups) or 'none'}."
            raise ConfigError(f"'{self.name}' has no group named '{name}'.{advice}")


def name_column(group: str) -> str:
    return f"{group}_name"
