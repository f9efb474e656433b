"""The last steps: record what a batch did, and only then take it out of the journal."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dropload.alerts.notice import Notice, notice_to_owners
from dropload.config.model import Integration, Strategy
from dropload.core.logs import logged_stage
from dropload.core.results import FileResult, Report, Status, abridged
from dropload.pipeline.commit import Outcome
from dropload.pipeline.context import Context
from dropload.pipeline.notify.batches import batch_notices, note_columns
from dropload.pipeline.record import record_deliveries, record_pull, record_replay, with_delivery_ids
from dropload.pipeline.table_work import TableWork
from dropload.state.batches import Batch, StagedDrop
from dropload.state.history import Record, record_id, write_record
from dropload.state.journal import Journal
from dropload.state.progress import Archived
from dropload.state.table_lease import TableLease

_ERRORS_IN_HISTORY = 2000


@dataclass(frozen=True)
class Recorded:
    """A batch of which all is done but to take it out of the journal."""

    batch: Batch
    outcome: Outcome
    results: list[FileResult]
    notices: list[Notice]
    watched: list[Archived]


def record(
    context: Context,
    lease: TableLease,
    work: TableWork,
    batch: Batch,
    outcome: Outcome,
    files: Sequence[list[FileResult]],
) -> Recorded:
    """Write the batch's history and deliveries."""
    files = [with_delivery_ids(batch, staged, each) for staged, each in zip(outcome.drops, files, strict=True)]
    results, now = [result for each in files for result in each], context.clock()
    integration = context.config.integrations.get(batch.integration)
    with logged_stage("record", integration=batch.integration, batch=batch.id):
        kept = abridged(results, _ERRORS_IN_HISTORY)
        write_record(
            context.bucket,
            Record(
                id=record_id(batch.opened, batch.id),
                name=batch.integration,
                at=now,
                files=kept,
                decision=batch.decision,
            ),
        )
        notices = batch_notices(context.config, lease, batch, outcome.drops, files)
        found_gone = _add_to_log(context, work, batch, outcome, files)
    if found_gone and integration and batch.strategy is not Strategy.REPLACE:
        notices += _table_was_gone(integration, batch)
    watched = [] if context.bucket.dates_uploads else _archived(outcome.drops, files, now)
    return Recorded(batch, outcome, results, notices, watched)


def finalize(context: Context, lease: TableLease, recorded: Sequence[Recorded]) -> None:
    """Close the recorded batches, in the swap that queues their email."""
    integrations, now = context.config.integrations, context.clock()

    def close(journal: Journal) -> list[Recorded]:
        closed = []
        for each in recorded:
            integration = integrations.get(each.batch.integration)
            if journal.close_batch(lease.token, each.batch, integration, each.results, each.notices, now, each.watched):
                closed.append(each)
                if integration:
                    note_columns(journal, integration, each.outcome.drops)
        return closed

    with logged_stage("finalize", table=lease.name, batches=len(recorded)):
        # Not fenced by the lease: whoever gets here first may close a batch, and reports it.
        for each in lease.document.update(close):
            loads = each.outcome.landed and not each.batch.replay
            context.report.add(
                Report(files=each.results, windows={each.batch.integration: each.batch.span} if loads else {})
            )


def _add_to_log(
    context: Context, work: TableWork, batch: Batch, outcome: Outcome, files: Sequence[list[FileResult]]
) -> bool:
    """Return whether the commit found that earlier deliveries were lost."""
    if batch.replay:
        if outcome.landed:
            record_replay(context, work.name, batch, outcome.landed)
        return False
    if batch.drops[0].drop.files:
        return record_deliveries(context, work.name, batch, outcome.landed, zip(outcome.drops, files, strict=True))
    takes_files = any(integration.file_name for integration in work.integrations)
    if outcome.landed and takes_files:
        return record_pull(context, work.name, batch, outcome.landed, files[0])
    return False


def _table_was_gone(integration: Integration, batch: Batch) -> list[Notice]:
    assert batch.plan
    name = batch.plan.target.table.name
    text = (
        f"The table {name} was found dropped or emptied, so the files that were loaded before are "
        f"missing from it. New files load as usual. `dropload reload {integration.name}` restores the others from the "
        "archive, and `--dry-run` shows what it would do."
    )
    return notice_to_owners(integration, f"{batch.id}-gone", f"the table {name} was found gone", text, brief=text)


def _archived(drops: Sequence[StagedDrop], files: Sequence[list[FileResult]], now: datetime) -> list[Archived]:
    return [
        Archived(result.moved_to, part.stored.size, result.delivery, now)
        for staged, results in zip(drops, files, strict=True)
        for part, result in zip(staged.drop.parts, results, strict=True)
        if result.status is Status.LOADED and result.moved_to and result.delivery and part.stored
    ]
