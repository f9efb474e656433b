"""The commit step: get the warehouse's answer to a batch, whoever opened it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from dropload.config.model import Strategy
from dropload.core.errors import Outage
from dropload.core.logs import logged_stage
from dropload.core.plan import ABANDONED, Landed, Plan, Refused
from dropload.core.results import FileResult, Status, Wait
from dropload.pipeline.codes import gave_up
from dropload.pipeline.context import Context
from dropload.pipeline.notify.batches import owners_notices
from dropload.pipeline.waiting import Reason, fault, waiting_result
from dropload.shaping.plan import PASSED, only_checks, replacing_deliveries, with_empty_drop
from dropload.state.attempts import PERSISTENT, Attempts, after_outage
from dropload.state.batches import Batch, StagedDrop
from dropload.state.journal import Journal
from dropload.state.table_lease import TableLease
from dropload.warehouses.codes import WarehouseCode
from dropload.warehouses.port import StillRunning

_LEAST_WAIT_SECONDS = 20.0
# These would refuse any file, so there is no bad one to look for.
_TABLE_REFUSALS = (WarehouseCode.TABLE_DIFFERS, WarehouseCode.TABLE_NOT_OURS, WarehouseCode.TABLE_NAME_CASE)


@dataclass(frozen=True)
class Outcome:
    """How a batch ended: its drops, each with a status, and the warehouse's answer if rows landed."""

    drops: list[StagedDrop]
    landed: Landed | None = None


def commit_batch(context: Context, lease: TableLease, batch: Batch) -> Outcome | None:
    """Return how the batch ended, or None if it was split in two or another run has closed it."""
    if not batch.plan:
        return Outcome([_checked_if_superseded(context, lease, batch, staged) for staged in batch.drops])
    with logged_stage("commit", table=batch.plan.target.table.name, batch=batch.id, drops=len(batch.drops)):
        answer, attempts = _answer(context, lease, batch, batch.plan)
    if isinstance(answer, Landed):
        return Outcome([_checked_if_superseded(context, lease, batch, staged) for staged in _loaded(batch)], answer)
    if answer.code == ABANDONED.code:
        stored = lease.document.read().batch(batch.id)
        if not stored:
            return None
        split, problem = stored.giving_up == "divide", gave_up(attempts or Attempts(batch.opened))
    else:
        split, problem = answer.code not in _TABLE_REFUSALS, answer.problem
    if split and len(batch.drops) > 1:
        lease.document.update(Journal.split_batch, batch.id)
        return None
    return Outcome([staged.failing(problem) for staged in batch.drops])


@contextmanager
def released_on_outage(context: Context, lease: TableLease, batches: Sequence[Batch]) -> Iterator[None]:
    """Leave the batches for a later run if a service fails. Their files stay, and in the end an email says so."""
    try:
        yield
    except Outage as error:
        for batch in batches:
            _release(context, lease, batch, error)


def _release(context: Context, lease: TableLease, batch: Batch, error: Outage) -> None:
    now = context.clock()
    attempts = after_outage(batch.attempts, str(error), now)
    exhausted = PERSISTENT.is_exhausted(attempts, now)

    def waiting(reason: Reason) -> list[FileResult]:
        return [
            waiting_result(batch.integration, part.name, reason, staged.table.name if staged.table else None)
            for staged in batch.drops
            for part in staged.drop.parts
        ]

    notices = []
    if exhausted and not attempts.notified:
        attempts.notified = True
        notices = owners_notices(context.config, lease.name, batch, f"{batch.id}-waiting", waiting(fault(error)))
    lease.update(Journal.release_batch, batch.id, attempts, notices)
    is_only_slow = isinstance(error, StillRunning) and not exhausted
    context.report.files += waiting(Reason(Wait.STILL_RUNNING, str(error)) if is_only_slow else fault(error))


def _answer(context: Context, lease: TableLease, batch: Batch, plan: Plan) -> tuple[Landed | Refused, Attempts | None]:
    """Commit, or give the batch up once it has failed often enough. Also return the attempts that have failed."""

    def abandon(then: Literal["divide", "fail"]) -> Landed | Refused:
        lease.update(Journal.mark_giving_up, batch.id, then)
        return context.warehouse.abandon(batch.id, plan)

    attempts = batch.attempts
    try:
        if batch.is_poison and len(batch.drops) > 1:
            return abandon("divide"), attempts
        if attempts and attempts.crashed_alone and PERSISTENT.is_exhausted(attempts, context.clock()):
            return abandon("fail"), attempts
        is_late = any(staged.out_of_place for staged in batch.drops)
        if is_late and (obstacle := context.obstacle_to_placing(context, lease, batch)):
            # An earlier try may have landed it all the same, and only taking its id can tell.
            answer = abandon("divide")
            refused = Refused(obstacle.code, obstacle.cause, obstacle.for_sender, obstacle.for_operator)
            return refused if answer == ABANDONED else answer, attempts
        return _commit(context, lease, batch, plan), attempts
    except Outage as error:
        attempts = after_outage(attempts, str(error), context.clock())
        if PERSISTENT.is_exhausted(attempts, context.clock()):
            with suppress(Outage):  # nobody can say yet whether it landed
                return abandon("fail"), attempts
        raise


def _commit(context: Context, lease: TableLease, batch: Batch, plan: Plan) -> Landed | Refused:
    drops = batch.drops[-1:] if batch.strategy is Strategy.REPLACE else batch.drops
    files = [part.data for staged in drops for part in staged.parts if part.data]
    if replaced := [staged.replaces for staged in drops if staged.replaces]:
        plan = replacing_deliveries(plan, replaced)
    if not all(staged.rows for staged in drops):
        plan = with_empty_drop(plan)
    lease.keep_alive()
    return context.warehouse.commit(batch.id, plan, files, wait=_seconds_to_wait(context))


def _checked_if_superseded(context: Context, lease: TableLease, batch: Batch, staged: StagedDrop) -> StagedDrop:
    """Fail a superseded drop if `checks` would have. No commit has seen its rows, and an undo could bring them in."""
    if staged.status is not Status.SUPERSEDED or not staged.table:
        return staged
    plan, integration = batch.plan, context.config.integrations.get(batch.integration)
    if not plan and integration and integration.checks:
        plan = context.plan_of(integration.name, staged.table)
    if not (trial := plan and only_checks(plan)):
        return staged
    lease.keep_alive()
    files = [part.data for part in staged.parts if part.data]
    trial_id = f"{batch.id}c{staged.parts[0].number}"
    answer = context.warehouse.commit(trial_id, trial, files, wait=_seconds_to_wait(context))
    assert isinstance(answer, Refused)
    if answer.code in (PASSED.code, *_TABLE_REFUSALS):
        return staged
    return replace(staged.failing(answer.problem), note=None, surprising=False)


def _seconds_to_wait(context: Context) -> float | None:
    left = context.limits.seconds_left()
    return None if left is None else max(left, _LEAST_WAIT_SECONDS)


def _loaded(batch: Batch) -> list[StagedDrop]:
    *earlier, last = batch.drops
    if batch.replay:
        return [replace(last, status=batch.replay.status)]
    if batch.strategy is not Strategy.REPLACE:
        return [replace(staged, status=Status.LOADED) for staged in batch.drops]
    note = f"The newer {last.drop.name} replaced it."
    superseded = [replace(staged, status=Status.SUPERSEDED, note=note) for staged in earlier]
    return [*superseded, replace(last, status=Status.LOADED)]
