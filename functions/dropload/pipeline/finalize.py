"""The last steps: record what a batch did, and only then take it out of the journal."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from dropload.alerts.notice import Notice, notice_to_owners
from dropload.config.model import Integration, Strategy
from dropload.core.logs import logged_stage
from dropload.core.results import FileResult, Report, Status, abridged
from dropload.pipeline.commit import Outcome
from dropload.pipeline.context import Context
from dropload.pipeline.mended import note_mended_failures
from dropload.pipeline.notify.batches import batch_notices, note_columns
from dropload.pipeline.record import record_deliveries, record_pull, record_replay, with_delivery_ids
from dropload.pipeline.table_work import TableWork
from dropload.state.batches import Batch, StagedDrop
from dropload.state.history import Record, record_id, write_record
from dropload.state.holdings import LastLoad, last_load_of
from dropload.state.journal import Journal
from dropload.state.progress import Archived
from dropload.state.table_lease import TableLease

_ERRORS_IN_HISTORY = 2000


class Recorded(Struct, frozen=True):
    """A finished batch that only has to be taken out of the journal."""

    batch: Batch
    outcome: Outcome
    results: list[FileResult]
    notices: list[Notice]
    watched: list[Archived]
    last_loads: dict[str, LastLoad]  # By integration, as the log now has them.
    no_longer_failed: set[str]  # Names under which nothing is in Failed/ any more.


def record(
    context: Context,
    lease: TableLease,
    work: TableWork,
    journal: Journal,
    batch: Batch,
    outcome: Outcome,
    files: Sequence[list[FileResult]],
) -> Recorded:
    """Write the batch's history and deliveries."""
    files = [
        _with_warnings(staged, with_delivery_ids(batch, staged, parts))
        for staged, parts in zip(outcome.drops, files, strict=True)
    ]
    results, now = [result for parts in files for result in parts], context.clock()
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
        last_loads = _last_loads(context, work, journal, batch) if outcome.landed or batch.replay else {}
        namesakes = [
            (staged, parts)
            for staged, parts in zip(outcome.drops, files, strict=True)
            if staged.drop.files and parts[0].delivery and journal.has_failed(staged.drop.name)
        ]
        no_longer_failed = note_mended_failures(context, lease, namesakes) if namesakes else set()
    if found_gone and integration and batch.strategy is not Strategy.REPLACE:
        notices += _table_was_gone(integration, batch)
    watched = [] if context.bucket.dates_uploads else _archived(outcome.drops, files, now)
    return Recorded(batch, outcome, results, notices, watched, last_loads, no_longer_failed)


def finalize(context: Context, lease: TableLease, recorded: Sequence[Recorded]) -> None:
    """Close the recorded batches, in the swap that queues their email."""
    integrations, now = context.config.integrations, context.clock()
    still_failed = {result.file for done in recorded for result in done.results if result.status is Status.FAILED}

    def close(journal: Journal) -> list[Recorded]:
        closed = []
        for done in recorded:
            integration = integrations.get(done.batch.integration)
            if journal.close_batch(lease.token, done.batch, integration, done.results, done.notices, now, done.watched):
                closed.append(done)
                journal.note_last_loads(done.last_loads, may_go_back=done.batch.replay is not None)
                journal.forget_failed(done.no_longer_failed - still_failed)
                if integration:
                    note_columns(journal, integration, done.outcome.drops)
        return closed

    with logged_stage("finalize", table=lease.name, batches=len(recorded)):
        # Not fenced by the lease: whoever gets here first may close a batch, and reports it.
        for done in lease.document.update(close):
            loads = done.outcome.landed and not done.batch.replay
            context.report.add(
                Report(files=done.results, windows={done.batch.integration: done.batch.span} if loads else {})
            )


def _with_warnings(staged: StagedDrop, results: list[FileResult]) -> list[FileResult]:
    """Put a loaded drop's warnings on its first file."""
    if not staged.warnings or staged.status is not Status.LOADED:
        return results
    return [replace(results[0], warnings=staged.warnings), *results[1:]]


def _add_to_log(
    context: Context, work: TableWork, batch: Batch, outcome: Outcome, files: Sequence[list[FileResult]]
) -> bool:
    """Return whether the commit found that earlier deliveries were lost."""
    if batch.replay:
        if outcome.landed or not batch.plan:
            record_replay(context, work.name, batch, outcome.landed)
        return False
    if batch.drops[0].drop.files:
        return record_deliveries(context, work.name, batch, outcome.landed, zip(outcome.drops, files, strict=True))
    takes_files = any(integration.file_name for integration in work.integrations)
    if outcome.landed and takes_files:
        return record_pull(context, work.name, batch, outcome.landed, files[0])
    return False


def _last_loads(context: Context, work: TableWork, journal: Journal, batch: Batch) -> dict[str, LastLoad]:
    """Ask the log for the last load of each file integration that this commit may have changed."""
    target, last_loads = batch.drops[0].table, {}
    for integration in work.integrations:
        if target and integration.file_name and (batch.replay or integration.name == batch.integration):
            table = target.name
            if batch.replay and (integration.append_date or integration.use_file_name_as_table):
                table = journal.progress_of(integration.name).last_table or table  # A replay may be of an older table.
            log = context.deliveries_to(work.name, table)
            last_loads[integration.name] = last_load_of(context.bucket, integration, log)
    return last_loads


def _table_was_gone(integration: Integration, batch: Batch) -> list[Notice]:
    assert batch.plan
    name = batch.plan.target.table.name
    text = (
        f"The table {name} was found dropped or emptied, so the files that were loaded before are "
        f"missing from it. New files load as usual. `dropload reload {integration.name}` restores the others from the "
        f"archive, and `--dry-run` shows what it would do. "
        f"To do without them, run `dropload dismiss {integration.name}`."
    )
    return notice_to_owners(integration, f"{batch.id}-gone", f"the table {name} was found gone", text, brief=text)


def _archived(drops: Sequence[StagedDrop], files: Sequence[list[FileResult]], now: datetime) -> list[Archived]:
    return [
        Archived(result.moved_to, part.stored.size, result.delivery, now)
        for staged, results in zip(drops, files, strict=True)
        for part, result in zip(staged.drop.parts, results, strict=True)
        if result.status is Status.LOADED and result.moved_to and result.delivery and part.stored
    ]
