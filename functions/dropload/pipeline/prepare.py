"""The prepare step: hold staged drops against what the table has had, and fix them into batches in one swap."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dropload.config.model import Integration
from dropload.core.logs import logged_stage
from dropload.core.plan import Plan
from dropload.core.results import Wait
from dropload.guards.anonymize_key import key_print_of
from dropload.pipeline.context import Context
from dropload.pipeline.judge import Judge
from dropload.pipeline.table_work import TableWork
from dropload.pipeline.waiting import (
    Deferred,
)
from dropload.shaping.plan import without_guards
from dropload.state.attempts import after_outage
from dropload.state.batches import Batch, StagedDrop
from dropload.state.history import work_id
from dropload.state.journal import BatchesChanged, Journal
from dropload.state.table_lease import TableLease

if TYPE_CHECKING:
    from dropload.guards.observer import Observer

MOST_FILES = 10_000  # BigQuery's limit for one load job


def prepare_batches(
    context: Context,
    lease: TableLease,
    work: TableWork,
    staged: Sequence[StagedDrop | Deferred],
    observers: Mapping[str, "Observer"],
) -> None:
    """Open batches for the drops that may go now, and defer the others."""
    with logged_stage("prepare", table=work.name, drops=len(staged)):
        journal = lease.document.last_known()
        while True:
            rulings = Judge(context, work, journal, observers).rule_on(staged)
            accepted = [ruling for ruling in rulings if isinstance(ruling, StagedDrop)]
            deferred = [ruling for ruling in rulings if isinstance(ruling, Deferred)]
            batches = _batches_of(context, lease.token, work, accepted)
            faults = {
                wait.drop.id: after_outage(journal.attempts.get(wait.drop.id), wait.reason.text, context.clock())
                for wait in deferred
                if wait.reason.kind is Wait.FAULT
            }
            used = [context.config.integrations[batch.integration] for batch in batches if batch.plan]
            try:
                lease.update(Journal.open_batches, lease.token, journal.revision, batches, faults, key_print_of(used))
                break
            except BatchesChanged:
                journal = lease.document.last_known()
    for wait in deferred:
        work.queue.defer(wait)
    work.queue.remove([ruling.drop for ruling in accepted])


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


def _batches_of(context: Context, token: str, work: TableWork, accepted: Sequence[StagedDrop]) -> list[Batch]:
    batches: list[Batch] = []
    filling: dict[object, tuple[Batch, int]] = {}
    for staged in accepted:
        name = staged.drop.integration
        # Where order matters, another integration's drop into the same table ends the batch.
        key = name if staged.status else (staged.table, "" if work.is_ordered else name)
        batch, files = filling.get(key, (None, 0))
        alike = batch and batch.integration == name and batch.drops[0].drop.is_forced == staged.drop.is_forced
        if batch and alike and files + len(staged.parts) <= MOST_FILES:
            batch.drops.append(staged)
        else:
            plan = context.plan_of(name, staged.table) if staged.table and not staged.status else None
            if plan and staged.drop.is_forced:
                plan = without_guards(plan)
            batch, files = new_batch(context, token, context.config.integrations[name], staged, plan), 0
            if plan:
                batch.logged_before = context.deliveries_to(work.name, plan.target.table.name).head.count
            batches.append(batch)
        filling[key] = batch, files + len(staged.parts)
    return batches
