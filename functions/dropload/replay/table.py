"""One table as an undo or a reload finds it, and what both need to work out their commit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, cached_property
from typing import Any

from msgspec import structs

from dropload.config.model import Integration
from dropload.core.plan import DELIVERY, Check, Field, Plan, Table, TableSpec
from dropload.core.problems import Problem, ProblemError
from dropload.core.scheme import ColumnType
from dropload.pipeline.context import Context
from dropload.pipeline.record import settings_hash
from dropload.replay import partitions, sql
from dropload.replay.archive import Archive, Reread
from dropload.replay.codes import ReplayCode
from dropload.replay.recorded import RecordedSettings
from dropload.replay.refusals import Consent, refusal
from dropload.replay.side_tables import Load, SideTables
from dropload.replay.sql import Rows
from dropload.shaping.change import Change
from dropload.shaping.fields import LINEAGE, TAG
from dropload.shaping.plan import plan_for
from dropload.state.deliveries import Delivery, Loss
from dropload.state.delivery_log import DeliveryLog
from dropload.state.effect import fates, in_effect
from dropload.state.table_lease import TableLease
from dropload.warehouses.codes import WarehouseCode
from dropload.warehouses.fit import Comparison, compare, differs

_NOT_COMPARED = {column.name for column in (*LINEAGE, TAG)}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Who asks for an undo or a reload, and what they allow."""

    dry_run: bool = False
    accept: frozenset[str] = frozenset()  # The codes of the refusals to overrule.
    force: bool = False  # Overrule every refusal that can be.
    readmit: frozenset[str] = frozenset()  # The deliveries whose set-aside rows a reload loads, if they are now valid.
    actor: str = "dropload"
    reason: str | None = None
    # Called under the table's lease, before anything is worked out. It raises ConfigError to stop the change.
    precondition: Callable[[], None] = lambda: None


@dataclass(kw_only=True)
class Rework:
    """What is to be done to one table. Without a plan, only its records change."""

    table: Table
    plan: Plan | None = None
    records: list[Delivery] = field(default_factory=list)
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)  # Those that the records name.
    side_tables: list[Table] = field(default_factory=list)
    overruled: set[ReplayCode] = field(default_factory=set)
    is_whole: bool = False  # Every row is made again.
    settles_gap: bool = False
    placed: tuple[str, ...] = ()  # The late deliveries that it puts in their places, if that is all that it does.
    files_read: int = 0
    rows_to_delete: int = 0
    rows_to_insert: int = 0
    notes: list[str] = field(default_factory=list)
    estimated_bytes: int | None = None  # What the warehouse bills for it, if this is a dry run.

    @property
    def accepted(self) -> tuple[str, ...]:
        return tuple(sorted(code.value for code in self.overruled))


@dataclass(frozen=True)
class Difference:
    """How many rows only one of two tables has."""

    only_first: int
    only_second: int
    unchanged: Check  # Refuses a commit if the first table has changed meanwhile.

    def __bool__(self) -> bool:
        return bool(self.only_first or self.only_second)


class TableReplay:
    """The table, its log, its archive and its side tables. Nothing but side tables changes through this."""

    def __init__(
        self, context: Context, lease: TableLease, log: DeliveryLog, writers: list[Integration], options: Options
    ) -> None:
        assert log.head.table
        self.context, self.head, self.table, self.writers = context, log.head, log.head.table, writers
        self.is_dry_run = options.dry_run
        self._bytes_at_start = context.warehouse.bytes_processed()
        self._refuse_masked_values()
        self._partitioning = context.warehouse.partitioning(self.table, writers[0].partition_by if writers else None)
        self.logged = list(log.newest_first())
        self.ordered = [fate.delivery for fate in fates(self.logged)][::-1]  # All, in the order of their effect.
        self.columns = context.warehouse.columns(self.table)
        self.row_count = context.warehouse.row_count(self.table)
        known = (column for column in self.columns or () if column.type in set(ColumnType))
        fields = tuple(Field(column.name, ColumnType(column.type), column.required) for column in known)
        self.real = Rows(self.table, fields)
        self.consent = Consent(set(ReplayCode) if options.force else options.accept)
        self.recorded = RecordedSettings(context, self.table, self.head.settings, writers)
        self.archive = Archive(context, lease, self.ordered, self.recorded, self.consent)
        self.archive.readmitted = options.readmit
        self._owner_name = writers[0].name if writers else self.logged[0].integration
        self.sides = SideTables(context, lease, self.archive, self.real, self._owner_name, self._partitioning)
        self.rework = Rework(table=self.table, side_tables=self.sides.made, overruled=self.consent.overruled)
        self._answer_to = cache(context.warehouse.query)

    @property
    def rows_expire(self) -> bool:
        """Whether rows leave the table by themselves, so that it may hold fewer than were loaded."""
        return bool(self._partitioning and self._partitioning.kept_from)

    @property
    def loss(self) -> Loss | None:
        """How the table has lost all its deliveries since its last commit, if it has."""
        if self.rows_expire and self.row_count is not None:
            return None
        if self.row_count == 0 and self.head.rows is None and not any(found.rows for found in in_effect(self.logged)):
            return None  # No count was recorded, but its deliveries gave it no row.
        return self.head.loss_seen(self.row_count)

    @property
    def open_gap(self) -> int:
        """The rows that others have added, or deleted if negative, since the last delivery that overwrote rows."""
        if self.head.rows is None or self.row_count is None or self.rows_expire:
            return self.head.gap
        return self.head.gap + self.row_count - self.head.rows

    def has_expired(self, delivery: Delivery) -> bool:
        return partitions.has_expired(delivery, self._partitioning)

    def is_tagged(self, delivery: Delivery) -> bool:
        return delivery.tagged and self.real.type_of(DELIVERY) is not None

    def as_loaded(self, deliveries: Iterable[Delivery]) -> list[Load]:
        return [Load(delivery, self.recorded.as_loaded(delivery)) for delivery in deliveries]

    def stable_fields(self, fields: Iterable[Field], deliveries: Iterable[Delivery]) -> list[Field]:
        """Return the fields, other than lineage, for which these deliveries would give the same values again."""
        drifts = {id(drift): drift for drift in map(self.recorded.drift_of, deliveries) if drift.causes}.values()
        return [column for column in compared(fields) if all(drift.is_stable(column.name) for drift in drifts)]

    def count(self, rows: Rows) -> int:
        return self.number_from(rows.count)

    def number_from(self, query: str) -> int:
        return int(self.context.warehouse.query(query)[0]["n"])

    def rows_by_delivery(self, rows: Rows, column: str = TAG.name) -> dict[str, int]:
        return {row["id"]: row["n"] for row in self.context.warehouse.query(sql.rows_by_delivery(rows, column))}

    def difference(self, first: Rows, second: Rows, fields: Sequence[Field]) -> Difference:
        # BigQuery bills for bytes, so there the commit checks the table by a checksum and leaves the side table unread.
        by_checksum = bool(self.table.project) and first.table == self.table
        query = sql.difference(first, second, fields, with_checksum=by_checksum)
        (answer,) = self._answer_to(query)
        counts = {name: int(answer[name]) for name in ("only_first", "only_second")}
        if by_checksum:
            unchanged = sql.still_answers(sql.checksum(first, fields), {"checksum": int(answer["checksum"])})
        else:
            unchanged = sql.still_answers(query, counts)
        return Difference(counts["only_first"], counts["only_second"], unchanged)

    def restated(self, load: Load, reread: Reread) -> Delivery:
        """Return the record of a delivery whose rows come into the table as they have just been read."""
        integration = load.integration
        self.rework.settings[settings_hash(integration)] = dict(integration.row_settings)
        return structs.replace(
            load.delivery,
            files=reread.files,
            traits=reread.traits,
            basis=self.recorded.basis_today(integration) or load.delivery.basis,
            tagged=integration.lineage,
            superseded=False,
        )

    @cached_property
    def declared(self) -> Plan:
        """The plan by which today's config loads the table."""
        return plan_for(self.context.config, self.writers[0], self.table)

    @cached_property
    def fit(self) -> Comparison:
        """How the table differs from what today's config declares."""
        if self.columns is None:
            return Comparison(added=self.declared.target.fields)
        return compare(self.declared.target.fields, self.columns)

    def plan_as_declared(self, to_delete: Rows, to_insert: Rows | None, checks: Sequence[Check]) -> Plan:
        """Plan an exchange of rows that also gives the table today's columns, and keeps its figures in step."""
        change = self._exchange(to_delete, to_insert, self.declared.target.fields, checks)
        return self.context.planner(self.context.config, self.writers[0], self.table, change)

    def plan_as_it_stands(self, to_delete: Rows, to_insert: Rows | None, checks: Sequence[Check]) -> Plan:
        """Plan an exchange of rows that leaves the table's columns alone, whatever the config has become."""
        if self.writers and self.fit.same:
            plan = self.plan_as_declared(to_delete, to_insert, checks)
            return structs.replace(plan, target=structs.replace(plan.target, partition_if_new=True))
        # This plan feeds no figures. They see that the table has changed, and are recomputed.
        target = TableSpec(table=self.table, fields=self.real.fields, owner=self._owner_name)
        change = self._exchange(to_delete, to_insert, target.fields, checks)
        return change.applied_to(Plan(target=target, staged=(), private=self.sides.is_private))

    def replacement(self, rows: Rows) -> Table:
        """Return a table of these rows that can be swapped in. In a dry run, the table itself stands for it."""
        target, days = self.declared.target, len(self._days_of(rows))
        if self._partitioning and days > self._partitioning.days_per_statement:
            how = f"Its rows fall on {days:,} days, which is too many for BigQuery to change its columns all at once."
            raise ProblemError(differs(target, how).answer.problem)
        return self.table if self.is_dry_run else self.sides.replacement_for(target, rows)

    def with_estimate(self, rework: Rework) -> Rework:
        """Note, in a dry run, the bytes that working out the rework has read and that committing it would."""
        if self.is_dry_run and self._bytes_at_start is not None:
            rework.estimated_bytes = (self.context.warehouse.bytes_processed(rework.plan) or 0) - self._bytes_at_start
        return rework

    def _exchange(
        self, to_delete: Rows, to_insert: Rows | None, fields: tuple[Field, ...], checks: Sequence[Check]
    ) -> Change:
        """Return the exchange, in several statements if it changes more days than the warehouse allows in one."""
        change = replace(sql.exchange(to_delete, to_insert, fields), checks=tuple(checks))
        partitioning = self._partitioning
        if not (partitioning and partitioning.column):
            return change
        days_to_insert = self._days_of(to_insert) if to_insert else []
        if len(days_to_insert) > partitioning.most_days:
            raise ProblemError(
                Problem(
                    code=WarehouseCode.TOO_MANY_DAYS,
                    cause=f"The rows fall on {len(days_to_insert):,} days of '{partitioning.column}', and the table "
                    f"can hold {partitioning.most_days:,}.",
                    for_operator="Rename the table, set 'partition_by' to another column or to none, and reload.",
                )
            )
        may_span_many_days = (self.row_count or 0) > partitioning.days_per_statement
        parts_to_delete = partitions.in_spans(
            to_delete, self._days_of(to_delete) if may_span_many_days else [], partitioning
        )
        parts_to_insert = partitions.in_spans(to_insert, days_to_insert, partitioning) if to_insert else []
        if len(parts_to_delete) == 1 and len(parts_to_insert) <= 1:
            return change
        return sql.exchange_in_parts(change, parts_to_delete, parts_to_insert)

    def _days_of(self, rows: Rows) -> list[date]:
        query = self._partitioning and partitions.days_query(rows, self._partitioning)
        return sorted(row["day"] for row in self.context.warehouse.query(query) if row["day"]) if query else []

    def _refuse_masked_values(self) -> None:
        config = self.context.config
        joined = (reference.table for writer in self.writers for reference in config.references_of(writer))
        for table in dict.fromkeys((self.table, *joined)):
            if self.context.warehouse.is_masked(table):
                raise refusal(
                    ReplayCode.VALUES_MASKED,
                    f"This account sees masked values in {table.name}, and could write them over real ones.",
                    "Use an account that has roles/datacatalog.categoryFineGrainedReader on its policy tags.",
                )


def compared(fields: Iterable[Field]) -> list[Field]:
    """Return the fields that hold a file's values, and not its lineage."""
    return [column for column in fields if column.name not in _NOT_COMPARED]


def oldest_in_effect_first(newest_first: Iterable[Delivery]) -> list[Delivery]:
    return list(in_effect(newest_first))[::-1]
