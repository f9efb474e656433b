"""Files whose batch is closed, and that could not be moved to the archive: each run tries again."""

from collections.abc import Sequence

from msgspec.structs import replace

from dropload.alerts.notice import Notice, notice_to_operators, notice_to_owners
from dropload.core.errors import Outage
from dropload.core.results import FileResult, Status
from dropload.core.text import counted, one_line
from dropload.pipeline.archive import try_to_archive
from dropload.pipeline.context import Context
from dropload.state.attempts import PERSISTENT, after_outage
from dropload.state.batches import Batch, StagedDrop
from dropload.state.documents import Document
from dropload.state.history import Record
from dropload.state.journal import Journal
from dropload.state.table_lease import TableLease

_FILES_NAMED = 10


def finish_moves(context: Context, lease: TableLease, batch: Batch) -> None:
    """Remove the batch, or release it with what is still to move. Safe to repeat."""
    assert batch.record
    tried = list(zip(batch.drops, try_to_archive(context.bucket, batch.drops, None), strict=True))
    if moved := [(staged, files) for staged, files in tried if isinstance(files, list)]:
        Document(context.bucket, f"history/{batch.integration}/{batch.record}", Record).update(_note_moves, moved)
        for staged, files in moved:
            _mend_delivery(context, lease.name, staged, files)
    stuck = [(staged, error) for staged, error in tried if isinstance(error, Outage)]
    if not stuck:
        lease.update(Journal.remove_batch, batch.id)
        return
    error, now, left = stuck[0][1], context.clock(), [staged for staged, _ in stuck]
    attempts, notices = after_outage(batch.attempts, str(error), now), []
    if PERSISTENT.is_exhausted(attempts, now) and not attempts.notified:
        attempts.notified, notices = True, _notices(context, batch, left, str(error))

    def release(journal: Journal) -> None:
        if stored := journal.batch(batch.id):
            stored.drops = left
        journal.release_batch(batch.id, attempts, notices)

    lease.update(release)
    context.report.note_outage(error)


def _note_moves(record: Record, moved: Sequence[tuple[StagedDrop, list[FileResult]]]) -> None:
    """Give the history record the new places of its files, and the notes that now apply to them."""
    files = list(record.files)
    for staged, results in moved:
        for result in results:
            if result.moved_to and any(file.moved_to == result.moved_to for file in files):
                continue  # An earlier try has noted it.
            for position, file in enumerate(files):
                if file.file == result.file and file.delivery in (None, staged.delivery) and not file.moved_to:
                    files[position] = replace(file, moved_to=result.moved_to, notes=result.notes)
                    break
    record.files = tuple(files)


def _mend_delivery(context: Context, journal: str, staged: StagedDrop, results: Sequence[FileResult]) -> None:
    if not (staged.table and staged.delivery and staged.status in (Status.LOADED, Status.SUPERSEDED)):
        return
    context.forget_deliveries()
    log = context.deliveries_to(journal, staged.table.name)
    delivery = next((logged for logged in log.newest_first() if logged.id == staged.delivery), None)
    if delivery:
        files = tuple(
            replace(file, archived=result.moved_to) for file, result in zip(delivery.files, results, strict=True)
        )
        if files != delivery.files:
            log.add(staged.table, [delivery.changed(files=files)], {})


def _notices(context: Context, batch: Batch, drops: Sequence[StagedDrop], reason: str) -> list[Notice]:
    names = [f"{part.name} ({staged.status})" for staged in drops for part in staged.drop.parts]
    headline = f"{counted(len(names), 'file')} cannot be moved to the archive"
    fact = one_line(f"{headline}: {', '.join(names[:_FILES_NAMED])}.")
    text = (
        f"{fact} {reason}\n\nNo rows are missing because of this, and nothing is loaded twice. Let the account "
        "that runs dropload move the files, and the next run does. Until then `reload` cannot read them."
    )
    if integration := context.config.integrations.get(batch.integration):
        return notice_to_owners(integration, batch.id, headline, text, brief=fact)
    return notice_to_operators(batch.id, headline, text, brief=fact)
