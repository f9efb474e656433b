"""The tables of an input's aggregates.

A metric is a row, so its name is only ever data. A table's name fixes its columns, so a plan made under any config
fits the tables that it finds. No table is shared by two inputs, so their commits cannot conflict.
"""

from dataclasses import dataclass
from datetime import date

from msgspec.structs import replace

from dropload.core.plan import Field, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.metrics.model import Input, Per, name_column
from dropload.sql.names import table_sql

NO_DAY = date.min  # not NULL, so that a plain IN finds every day

_DAY = Field("day", ColumnType.DATE, description=f"In the application's zone; {NO_DAY} for rows with no time.")
_INTERVAL = Field("interval_start", ColumnType.TIMESTAMP)
_FIGURE = (
    Field("metric", ColumnType.STRING),
    Field("discovered_from", ColumnType.STRING, description="The column that named the metric; NULL if it is static."),
    Field("aggregate", ColumnType.STRING, description="count, sum, min or max: how these rows roll up."),
    Field("value", ColumnType.NUMERIC),
    Field("float_value", ColumnType.FLOAT, description="In place of value, for a metric over FLOAT values."),
    Field("latest", ColumnType.TIMESTAMP, description="The time of the latest row behind the figure."),
)
_STATE = (
    Field("definition", ColumnType.STRING, description="What the aggregates were made under; NULL if out of step."),
    Field("stores", ColumnType.STRING, description="The tables of aggregates that are in step."),
    Field("table_rows", ColumnType.INTEGER, description="The rows that the input's table had then."),
    Field("discarded", ColumnType.BOOLEAN, description="Whether rows were counted and not stored."),
)
RESERVED = frozenset(field.name for field in (_DAY, _INTERVAL, *_FIGURE)) | set(Per)


@dataclass(frozen=True)
class Store:
    of: Input
    per: Per
    groups: tuple[str, ...]

    @property
    def table(self) -> Table:
        return _table(self.of, self.per, *(group.lower() for group in self.groups))

    @property
    def sql(self) -> str:
        return table_sql(self.table)

    @property
    def keys(self) -> list[str]:
        """The columns that tell one figure of a metric from another."""
        return [field.name for field in self._key_fields]

    @property
    def spec(self) -> TableSpec:
        fields = (*self._key_fields, *_FIGURE)
        return TableSpec(table=self.table, fields=fields, partition_by=_DAY.name, owner=self.of.application)

    @property
    def _key_fields(self) -> list[Field]:
        members = (Field(name, ColumnType.STRING) for group in self.groups for name in (group, name_column(group)))
        return [_DAY, *([_INTERVAL] if self.per is Per.INTERVAL else []), *members]


def stores_of(source: Input) -> list[Store]:
    """Return the input's stores. The finest comes first, and all the others are rolled up from it."""
    subsets = [source.groups, *([group for group in rollup if group in source.groups] for rollup in source.rollups)]
    distinct = dict.fromkeys(tuple(sorted(groups, key=str.lower)) for groups in subsets)
    return [Store(source, per, groups) for groups in distinct for per in (Per.INTERVAL, Per.DAY)]


def store_names(source: Input) -> str:
    return " ".join(sorted(store.table.name for store in stores_of(source)))


def state_spec(source: Input) -> TableSpec:
    return TableSpec(table=_table(source, "state"), fields=_STATE, owner=source.application)


def specs_of(source: Input) -> tuple[TableSpec, ...]:
    return (state_spec(source), *(store.spec for store in stores_of(source)))


def _table(source: Input, *parts: str) -> Table:
    return replace(source.home, name="__".join((source.home.name, *parts)))
