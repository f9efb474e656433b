"""The prepare step: hold staged drops against what the table has had, and fix them into batches in one swap."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dropload.config.model import Integration, Strategy
from dropload.core.clock import iso
from dropload.core.errors import Outage
from dropload.core.logs import logged_stage
from dropload.core.names import path_of
from dropload.core.plan import Plan, Table
from dropload.core.problems import Problem
from dropload.core.results import Status
from dropload.pipeline.codes import LoadCode, gave_up
from dropload.pipeline.context import Context
from dropload.pipeline.guards import Guards
from dropload.pipeline.key_guard import key_print_of
from dropload.pipeline.queue import Deferred, TableQueue
from dropload.shaping.plan import without_guards
from dropload.state.attempts import PERSISTENT, after_outage
from dropload.state.batches import Batch, StagedDrop
from dropload.state.commit_index import DUPLICATE_WINDOW, CommitIndex, TableIndex, commit_index_of
from dropload.state.drops import Drop
from dropload.state.history import work_id
from dropload.state.journal import BatchesChanged, Journal
from dropload.state.table_lease import TableLease

if TYPE_CHECKING:
    from dropload.guards.profile import Observer

MOST_FILES = 10_000  # BigQuery's limit for one load job


def prepare_batches(
    context: Context,
    lease: TableLease,
    queue: TableQueue,
    staged: Sequence[StagedDrop | Deferred],
    observers: Mapping[str, "Observer"],
) -> None:
    """Open batches for the drops that may go now, and defer the others."""
    with logged_stage("prepare", table=queue.name, drops=len(staged)):
        journal = lease.document.last_known()
        while True:
            rulings = Judge(context, queue, journal, observers).rule_on(staged)
            accepted = [each for each in rulings if isinstance(each, StagedDrop)]
            deferred = [each for each in rulings if isinstance(each, Deferred)]
            batches = _batches_of(context, lease.token, accepted, in_order=queue.in_order)
            faults = {
                each.drop.id: after_outage(journal.attempts.get(each.drop.id), each.reason, context.clock())
                for each in deferred
                if each.fault
            }
            used = [context.config.integrations[batch.integration] for batch in batches if batch.plan]
            try:
                lease.update(Journal.open_batches, lease.token, journal.revision, batches, faults, key_print_of(used))
                break
            except BatchesChanged:
                journal = lease.document.last_known()
    for each in deferred:
        queue.defer(each)
    queue.remove([each.drop for each in accepted])


def new_batch(context: Context, token: str, integration: Integration, staged: StagedDrop, plan: Plan | None) -> Batch:
    return Batch(
        id=work_id(),
        integration=integration.name,
        strategy=integration.strategy,
        opened=context.clock(),
        plan=plan,
        drops=[staged],
        holder=token,
        settings=dict(integration.row_settings) if staged.delivery else None,
    )


def _batches_of(context: Context, token: str, accepted: Sequence[StagedDrop], *, in_order: bool) -> list[Batch]:
    batches: list[Batch] = []
    filling: dict[object, tuple[Batch, int]] = {}
    for staged in accepted:
        name = staged.drop.integration
        # Where order matters, another integration's drop into the same table ends the batch.
        key = name if staged.status else (staged.table, "" if in_order else name)
        batch, files = filling.get(key, (None, 0))
        alike = batch and batch.integration == name and batch.drops[0].drop.is_forced == staged.drop.is_forced
        if batch and alike and files + len(staged.parts) <= MOST_FILES:
            batch.drops.append(staged)
        else:
            plan = context.plan_of(name, staged.table) if staged.table and not staged.status else None
            if plan and staged.drop.is_forced:
                plan = without_guards(plan)
            batch, files = new_batch(context, token, context.config.integrations[name], staged, plan), 0
            batches.append(batch)
        filling[key] = batch, files + len(staged.parts)
    return batches


class Judge:
    """Decides, from one reading of the journal, which drops wait, and which are duplicates, too late or wrong."""

    def __init__(
        self, context: Context, queue: TableQueue, journal: Journal, observers: Mapping[str, "Observer"]
    ) -> None:
        self._context, self._queue, self._journal, self._observers = context, queue, journal, observers
        self._guards = Guards(context, journal)
        committing = [batch for batch in journal.batches if batch.plan]
        self._loading = {self._key_of(each) for batch in committing for each in batch.drops}
        self._open = {batch.drops[0].table: batch for batch in committing}
        self._undecided: dict[str, Drop] = {}  # by integration: a drop on which the verdict on later ones depends

    def rule_on(self, staged: Sequence[StagedDrop | Deferred]) -> list[StagedDrop | Deferred]:
        blockers = self._queue.blockers(besides=[each.drop for each in staged])
        rulings = []
        for each in staged:
            ruling = each if isinstance(each, Deferred) else blockers.deferral_of(each.drop) or self._rule_on(each)
            if isinstance(ruling, Deferred):
                blockers.add(ruling.drop)
            rulings.append(ruling)
        return rulings

    def _rule_on(self, staged: StagedDrop) -> StagedDrop | Deferred:
        drop, now = staged.drop, self._context.clock()
        if staged.status or not staged.table:
            return staged
        earlier = self._open.get(staged.table)
        if earlier and (self._queue.in_order or earlier.strategy is not Strategy.APPEND):
            return Deferred(drop, f"It is queued behind {earlier.drops[0].drop.name}.", queued=True)
        if ahead := self._undecided.get(drop.integration):
            return Deferred(drop, f"It is queued behind {ahead.name}.", queued=True)
        if (key := self._key_of(staged)) and key in self._loading:
            reason = "The same file is being loaded; this copy waits to see whether that one lands."
            return Deferred(drop, reason, queued=True)
        try:
            ruled = self._against_the_past(staged, staged.table)
            return ruled if ruled.status else self._guarded(ruled)
        except Outage as error:
            attempts = after_outage(self._journal.attempts.get(drop.id), str(error), now)
            if PERSISTENT.is_exhausted(attempts, now):
                return staged.failing(gave_up(attempts))
            return Deferred(drop, str(error), fault=True)

    def _guarded(self, staged: StagedDrop) -> StagedDrop | Deferred:
        drop = staged.drop
        objection = self._guards.objection_to(staged, self._observers[drop.id])
        if objection and objection.final:
            return staged.failing(objection.problem)
        if objection:
            self._undecided[drop.integration] = drop
            return Deferred(drop, "It waits to be compared with a file that is being loaded.", queued=True)
        self._guards.expect(staged)
        self._loading.add(self._key_of(staged))
        return staged

    def _key_of(self, staged: StagedDrop) -> tuple[object, ...] | None:
        """What two drops share if the second must see how the first ends."""
        drop = staged.drop
        integration = self._context.config.integrations.get(drop.integration)
        if integration and integration.strategy is Strategy.REPLACE_FILE:
            return staged.table, drop.integration, path_of(drop.name)
        return (staged.table, staged.fingerprint) if staged.fingerprint else None

    def _against_the_past(self, staged: StagedDrop, table: Table) -> StagedDrop:
        drop, identity_of = staged.drop, self._guards.identity_of
        strategy = self._context.config.integrations[drop.integration].strategy
        if strategy is Strategy.REPLACE_FILE:
            earlier = self._guards.replaced_by(staged)
            # A file dated in the future must not shut out all that come after it.
            if earlier and drop.uploaded < earlier.uploaded <= earlier.loaded:
                return self._late(staged, strategy, earlier.label)
            return replace(staged, replaces=earlier.id if earlier else None)
        past = self._index.tables.get(table.name, TableIndex())
        # A table that was dropped or recreated has another identity, and starts afresh.
        if strategy is Strategy.APPEND:
            seen = past.fingerprints.get(staged.fingerprint or "") if not drop.is_forced else None
            if seen and abs(drop.dated - seen) <= DUPLICATE_WINDOW and identity_of(table) == past.identity:
                note = (
                    f"A file with the same name and bytes, dropped at {iso(seen)}, is already in the table. If such "
                    "files are meant to load again, set 'duplicates' to 'load'."
                )
                return replace(staged, status=Status.DUPLICATE, surprising=True, note=note)
        elif past.newest and drop.place < past.newest and identity_of(table) == past.identity:
            return self._late(staged, strategy, f"{past.newest[1]} of {iso(past.newest[0])}")
        return staged

    def _late(self, staged: StagedDrop, strategy: Strategy, newer: str) -> StagedDrop:
        drop = staged.drop
        cause = f"This file's time is {iso(drop.uploaded)}, and the table already holds the newer {newer}."
        if strategy in (Strategy.REPLACE, Strategy.REPLACE_FILE):
            surprising = not drop.retry and drop.id not in self._journal.attempts
            note = f"{cause} To load it all the same, drop a fresh copy."
            return replace(staged, status=Status.SUPERSEDED, surprising=surprising, note=note)
        if drop.retry and drop.retry.force:
            return staged
        remedy = "Its rows could overwrite newer ones. To load it all the same, run `dropload retry FILE --force`."
        return staged.failing(Problem(code=LoadCode.OUT_OF_ORDER, message=f"{cause} {remedy}"))

    @cached_property
    def _index(self) -> CommitIndex:
        # Read after the journal: a batch is indexed before it is closed, so it shows in one or the other.
        return commit_index_of(self._context.bucket, self._queue.name).read()
