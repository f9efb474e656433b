"""Deciding which staged drops go into a batch now, which wait, and which the guards refuse."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dropload.config.model import Integration, Strategy
from dropload.core.errors import Outage, QueryError
from dropload.core.names import path_of
from dropload.core.plan import Field, Table
from dropload.core.problems import Problem
from dropload.core.results import Wait
from dropload.core.scheme import Column
from dropload.guards.past import Objection, Past, RowsAround
from dropload.pipeline.codes import gave_up
from dropload.pipeline.context import Context
from dropload.pipeline.recent import RecentDeliveries
from dropload.pipeline.record import checksum_of, delivery_of
from dropload.pipeline.table_work import TableWork
from dropload.pipeline.waiting import Deferred, Reason, fault, queued_behind
from dropload.shaping.days import PartitionDays
from dropload.sql.names import table_sql
from dropload.state.attempts import PERSISTENT, after_outage
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import delivery_logs
from dropload.state.drops import Drop
from dropload.state.effect import in_effect
from dropload.state.journal import Journal
from dropload.state.samples import read_hashes

if TYPE_CHECKING:
    from dropload.guards.observer import Observer
    from dropload.guards.rules import Guards

_DAYS_LOOKED_BACK = 10
_SAME_FILE = Reason(Wait.QUEUED, "The same file is being loaded; this copy waits to see whether that one lands.")
_TO_BE_COMPARED = Reason(Wait.QUEUED, "It waits to be compared with a file that is being loaded.")


class Judge:
    """Rules on drops in their order, from one reading of the journal."""

    def __init__(
        self, context: Context, work: TableWork, journal: Journal, observers: Mapping[str, "Observer"]
    ) -> None:
        self._context, self._work, self._journal, self._observers = context, work, journal, observers
        # A batch is recorded before it is closed, so in logs read after the journal it shows in one or the other.
        context.forget_deliveries()
        committing = [batch for batch in journal.batches if batch.plan]
        self._loading: set[tuple[object, ...] | None] = set()
        self._expected: dict[Table | None, list[Delivery]] = {}
        self._recent = RecentDeliveries(context, work.name)
        for batch in committing:
            for staged in () if batch.replay else batch.drops:
                self._accept(staged, delivery_of(batch.strategy, staged, context.clock()))
        self._open_batches = {batch.drops[0].table: batch for batch in committing}
        self._undecided: dict[str, Drop] = {}  # By integration: a drop on which the verdict on later ones depends.
        self._guards: dict[tuple[str, Table], Guards] = {}
        self._expected_kinds: dict[tuple[str, Table | None], dict[str, Delivery]] = {}
        self._row_count = cache(context.warehouse.row_count)

    def rule_on(self, drops: Sequence[StagedDrop | Deferred]) -> list[StagedDrop | Deferred]:
        blockers = self._work.queue.blockers(besides=[staged.drop for staged in drops])
        rulings = []
        for staged in drops:
            if isinstance(staged, StagedDrop):
                staged = blockers.deferral_of(staged.drop) or self.rule_on_one(staged)
            if isinstance(staged, Deferred):
                blockers.add(staged.drop)
            self._remember(staged)
            rulings.append(staged)
        return rulings

    def _remember(self, ruling: StagedDrop | Deferred) -> None:
        """Make a ruling count for the drops that come after it."""
        if isinstance(ruling, Deferred):
            if ruling.reason is _TO_BE_COMPARED:
                self._undecided[ruling.drop.integration] = ruling.drop
        elif ruling.table and not ruling.status:
            past = self._guards_of(ruling.drop.integration, ruling.table).past
            delivery = delivery_of(past.integration.strategy, ruling, self._context.clock())
            past.expect(delivery)
            self._accept(ruling, delivery)

    def rule_on_one(self, staged: StagedDrop) -> StagedDrop | Deferred:
        """Rule on a drop, and leave later rulings as they would be without it."""
        drop, now = staged.drop, self._context.clock()
        if staged.status or not staged.table:
            return staged
        if reason := self._reason_to_wait(staged):
            return Deferred(drop, reason)
        try:
            return self._guarded(staged, self._guards_of(drop.integration, staged.table))
        except Outage as error:
            self._guards.clear()  # They may have been cut off halfway through the log.
            attempts = after_outage(self._journal.attempts.get(drop.id), str(error), now)
            if PERSISTENT.is_exhausted(attempts, now):
                return staged.failing(gave_up(attempts))
            return Deferred(drop, fault(error))

    def _reason_to_wait(self, staged: StagedDrop) -> Reason | None:
        batch = self._open_batches.get(staged.table)
        if batch and (self._work.queue.in_order or batch.strategy is not Strategy.APPEND):
            return queued_behind(batch.drops[0].drop.name)
        if ahead := self._undecided.get(staged.drop.integration):
            return queued_behind(ahead.name)
        key = self._key_of(staged)
        return _SAME_FILE if key and key in self._loading else None

    def _guarded(self, staged: StagedDrop, guards: "Guards") -> StagedDrop | Deferred:
        drop = staged.drop
        staged = guards.placed(staged, was_held_up=drop.id in self._journal.attempts)
        if staged.status:
            return staged
        objection = guards.objection_to(staged, self._observers[drop.id])
        delivery = delivery_of(guards.past.integration.strategy, staged, self._context.clock())
        warnings: tuple[Problem, ...] = ()
        if not objection and not drop.is_forced:
            warnings, objection = self._unusual(guards.past.integration, staged, delivery)
        if objection and objection.final:
            return staged.failing(objection.problem)
        if objection:
            return Deferred(drop, _TO_BE_COMPARED)
        return replace(staged, warnings=warnings)

    def _unusual(
        self, integration: Integration, staged: StagedDrop, delivery: Delivery
    ) -> tuple[tuple[Problem, ...], Objection | None]:
        """Return the drop's warnings, and an objection if it must fail or wait because of something unusual."""
        from dropload.guards.unusual import as_refusal, warnings_of  # Arrow is slow to import.

        if integration.unusual == "ignore" or not staged.table:
            return (), None
        earlier = self._recent.before(integration, staged.table, delivery)
        warnings, expected = (
            warnings_of(integration, delivery, earlier),
            self._recent.expected(integration, staged.table),
        )
        # A drop that is on its way may yet fail, and then it is no part of the range. So an unusual one goes alone.
        if expected and (doubts := warnings or expected[-1].warnings):
            return (), Objection(doubts[0], final=False)
        if warnings and integration.unusual == "fail":
            return (), Objection(as_refusal(warnings), final=True)
        return warnings, None

    def _accept(self, staged: StagedDrop, delivery: Delivery) -> None:
        self._loading.add(self._key_of(staged))
        self._expected.setdefault(staged.table, []).append(delivery)
        if staged.table and (integration := self._context.config.integrations.get(delivery.integration)):
            self._recent.expect(integration, staged.table, delivery)

    def _key_of(self, staged: StagedDrop) -> tuple[object, ...] | None:
        """Return what two drops share if the second must see how the first ends."""
        drop = staged.drop
        integration = self._context.config.integrations.get(drop.integration)
        if integration and integration.strategy is Strategy.REPLACE_FILE:
            return staged.table, drop.integration, path_of(drop.name)
        return (staged.table, staged.fingerprint) if staged.fingerprint else None

    def _guards_of(self, name: str, table: Table) -> "Guards":
        from dropload.guards.rules import Guards  # Arrow is slow to import, and most runs are idle.

        if (name, table) not in self._guards:
            bucket, strategies = self._context.bucket, {writer.strategy for writer in self._work.integrations}
            self._guards[name, table] = Guards(
                self._past_of(self._context.config.integrations[name], table),
                table_is_replaced=Strategy.REPLACE in strategies,
                checksum_of_start=None if bucket.dates_uploads else partial(checksum_of, bucket),
            )
        return self._guards[name, table]

    def _past_of(self, integration: Integration, table: Table) -> Past:
        is_dated = integration.append_date and not integration.use_file_name_as_table
        past = Past(
            integration=integration,
            writers={writer.name: writer for writer in self._work.integrations},
            log=self._context.deliveries_to(self._work.name, table.name),
            read_hashes=partial(read_hashes, self._context.bucket),
            count_around=partial(self._count_around, integration, table),
            expected_in_table=self._expected.setdefault(table, []),
            count_rows=partial(self._row_count, table),
            last_of_earlier_days=cache(lambda: self._last_before(integration, table) if is_dated else None),
            # The files of one family of dated tables follow each other, whichever table each goes to.
            expected_kinds=self._expected_kinds.setdefault((integration.name, None if is_dated else table), {}),
        )
        _ = past.log.head  # Read here, so that a fault in reading it defers the drop.
        for delivery in past.expected_in_table:
            if delivery.integration == integration.name:
                past.expect(delivery)
        return past

    def _count_around(
        self, integration: Integration, table: Table, column: Column, first: date, last: date
    ) -> RowsAround | None:
        day = PartitionDays(Field(column.name, column.type), integration.layout.timezone.key).of("loaded")
        query = (
            f"SELECT COUNTIF({day} < @first_day) AS earlier, "
            f"COUNTIF({day} BETWEEN @first_day AND @last_day) AS shared, "
            f"COUNTIF({day} IS NULL) AS undated FROM {table_sql(table)} AS loaded"
        )
        try:
            (counts,) = self._context.warehouse.query(query, {"first_day": first, "last_day": last})
        except QueryError:
            return None
        return RowsAround(*(int(count or 0) for count in counts.values()))

    def _last_before(self, integration: Integration, table: Table) -> Delivery | None:
        """Find the integration's last delivery with rows in the dated tables of the days before this one."""
        logs = [log for log in delivery_logs(self._context.bucket, self._work.name) if log.table_name < table.name]
        for log in reversed(logs[-_DAYS_LOOKED_BACK:]):
            for delivery in in_effect(log.newest_first()):
                if delivery.integration == integration.name and delivery.rows_read:
                    return delivery
        return None
