"""The warehouse port. All SQL that crosses it is GoogleSQL. Any call may raise `Outage`.

tests/warehouses/test_contract.py holds each adapter to this page.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from dropload.buckets.port import ObjectVersion
from dropload.core.errors import Outage
from dropload.core.plan import Landed, Plan, Refused, Table, TableSpec
from dropload.core.scheme import ColumnType

PARTITION_TYPES = (ColumnType.DATE, ColumnType.TIMESTAMP, ColumnType.DATETIME)


class StillRunning(Outage):
    """The warehouse is still at work on the commit. Ask again later."""


class Existing(NamedTuple):
    """A column as the warehouse has it."""

    name: str
    type: str  # a ColumnType, else the warehouse's own word
    required: bool


class Cost(NamedTuple):
    dollars_a_month: float  # at most, with hourly loads and the table at its present size
    explanation: str


class Partitioning(NamedTuple):
    """How a table is split by a dated column, or by the time at which its rows were written."""

    column: str | None  # None for the time of writing.
    days_per_statement: int  # The most that one statement may change. Undated rows are allowed for.
    most_days: int  # The most that the table can hold.
    kept_from: datetime | None = None  # In UTC. Earlier partitions have expired. None if they never do.


class Warehouse(Protocol):
    def identity(self, table: Table) -> str | None:
        """Return a token that changes when the table is recreated, or None if it does not exist.

        No change of rows alters it. A table that was made by hand may get its lasting token from its first commit.
        """

    def columns(self, table: Table) -> Sequence[Existing] | None:
        """Return the table's columns in order, or None if it does not exist."""

    def row_count(self, table: Table, *, wait: float | None = None) -> int | None:
        """Return how many rows the table has, or None if it does not exist. It reads no row, and is not billed.

        Raises StillRunning if it would have to wait for a commit for more than `wait` seconds.
        """

    def revision(self, table: Table) -> str | None:
        """Return a token that changes whenever anyone changes the table's rows, or None if it does not exist.

        It may also change with the table's columns or settings.
        """

    def partitioning(self, table: Table, column_if_new: str | None = None) -> Partitioning | None:
        """Return how the table is partitioned, or would be once created. None if no date or time splits it."""

    def is_masked(self, table: Table) -> bool:
        """Say whether queries by this account are given masked values in the place of some of the table's own."""

    def work_place(self, table: Table) -> Table:
        """Return the table's namesake in the dataset where working copies of its rows belong.

        Raises ProblemError if people who may not read the rows could read such copies.
        """

    def drop(self, tables: Sequence[Table]) -> None:
        """Remove those of the tables that exist, wherever they lie."""

    def bytes_processed(self, planned: Plan | None = None) -> int | None:
        """Return the bytes that this object's jobs have read, plus an estimate for a plan. None if none are billed."""

    def changes(self, spec: TableSpec) -> list[str]:
        """Describe each change that a commit would make to the existing table, or say why it would be refused."""

    def upsert_cost(self, spec: TableSpec, key: Sequence[str]) -> Cost | None:
        """Return what upserts by this key are billed, or None where the bill does not grow with the table."""

    def commit(
        self, commit_id: str, plan: Plan, files: Sequence[ObjectVersion], *, wait: float | None = None
    ) -> Landed | Refused:
        """Apply the plan to the staged files, all or nothing, at most once for this id.

        Every later call with the id, from any process, gives the same answer and needs no file.
        A plan whose steps read only other tables has no `staged` fields and no files.
        The answer's row counts differ by exactly this commit's own change. While another commit runs, `before` may
        leave out that one's rows. A commit that release 0.2.0 began has no counts.
        Raises StillRunning after `wait` seconds. Ids hold lower-case letters and digits.
        """

    def abandon(self, commit_id: str, plan: Plan) -> Landed | Refused:
        """Take the id so that the commit can never land (ABANDONED), or report how it had already ended."""

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
        """Return the rows of one query, with `@name` parameters bound. Bare table names are in the default dataset."""

    def execute(self, script: str, parameters: Mapping[str, object] | None = None) -> None:
        """Run statements that write, with `@name` parameters bound."""

    def purge_deleted(self) -> None:
        """Remove every deleted or overwritten value from the warehouse's own storage. No table changes.

        DuckDB rewrites its whole file, and a refused commit then keeps its code but not its words, which may quote
        a cell. BigQuery does nothing, since its old versions expire by themselves.
        """

    def routine(self, name: str) -> tuple[str, ...] | None:
        """Return the parameter names of a stored procedure, or None if there is no such procedure."""
