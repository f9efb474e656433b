"""An attempt to pull a source: when it may go ahead, how its pieces join the journal, and who hears of a fault.

A bookmark is stored with the batch that reaches it, so it moves exactly when those rows land.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct, field

from dropload.alerts.notice import notice_to_owners
from dropload.buckets.port import Bucket
from dropload.config.model import Integration, Strategy
from dropload.core.clock import iso
from dropload.core.errors import ConfigError, Outage
from dropload.core.logs import logged_stage, own_fault
from dropload.core.results import FileResult, Status
from dropload.core.scheme import ColumnType
from dropload.guards.anonymize_key import key_print_of
from dropload.pipeline.context import Context
from dropload.pipeline.prepare import new_batch
from dropload.pipeline.pull.port import PullSource
from dropload.pipeline.pull.renames import find_renames, rename_progress
from dropload.pipeline.references import ReferenceWaits
from dropload.pipeline.table_work import TableWork
from dropload.pipeline.waiting import (
    Reason,
    fault,
    queued_behind,
    waiting_result,
)
from dropload.state.attempts import PERSISTENT, Attempts
from dropload.state.batches import Batch, Bookmark, Position
from dropload.state.documents import Document
from dropload.state.drops import digest
from dropload.state.journal import Journal
from dropload.state.leases import LeaseLost
from dropload.state.table_lease import TableLease

if TYPE_CHECKING:
    from dropload.pipeline.pull.pieces import Piece

_KILLED = "The run was killed while it pulled these rows, perhaps for lack of memory or time."


class PullNotes(Struct, omit_defaults=True):
    """What an integration's pulls need only now and then."""

    reported: str = field(name="told", default="")  # a hash of the bad data that the last email was about
    guessed: dict[str, ColumnType] = field(name="guessed", default_factory=dict)  # types that only values could tell

    def note_reported(self, summary: str) -> bool:
        """Return whether this bad data was reported before."""
        same, self.reported = self.reported == summary, summary
        return same

    def keep_guesses(self, guessed: dict[str, ColumnType]) -> None:
        self.guessed = guessed


def pull_notes_of(bucket: Bucket, name: str) -> Document[PullNotes]:
    return Document(bucket, f"pulls/{name}", PullNotes)


@contextmanager
def pull_attempt(context: Context, lease: TableLease, work: TableWork) -> Iterator[Iterator["Piece"]]:
    """Yield the staged pieces of the table's next source. Its faults, also those of the body, go into the report."""
    _follow_renames(context, lease, work)
    source = work.sources[0]
    integration, before, reported = source.integration, lease.read(), len(context.report.files)

    def wait(reason: Reason) -> None:
        context.report.files.append(waiting_result(integration.name, source.name, reason))

    if integration.load_once and before.progress_of(integration.name).completed:
        yield iter(())
    elif reason := _reason_to_wait(context, work, before, integration):
        wait(reason)
        yield iter(())
    elif not lease.update(begin_pull, source, context.clock()):
        wait(fault(_KILLED))
        yield iter(())
    else:
        from dropload.pipeline.pull.pieces import stage_pieces  # Arrow is slow to import

        cause = None
        try:
            with logged_stage("pull", source=source.name), closing(stage_pieces(context, lease, source)) as pieces:
                yield pieces
        except LeaseLost:
            lease.update(end_pull, source, None, context.clock())
            raise
        except (Outage, ConfigError) as error:
            wait(fault(cause := str(error)))
        except Exception as error:
            wait(fault(cause := own_fault(error)))  # One source that trips it must not stop the others.
        lease.update(end_pull, source, cause, context.clock())
        _withdraw_repeated_mail(context, lease, integration, before, context.report.files[reported:])
    work.sources.remove(source)


def prepare_piece(context: Context, lease: TableLease, piece: "Piece") -> None:
    """Open a batch for a piece. Raises LeaseLost if the bookmark has moved since the piece was read."""
    batch = new_batch(context, lease.token, piece.integration, piece.staged, piece.plan)
    if piece.bookmark and piece.end:
        batch.cursor, batch.window, batch.completes = piece.bookmark.as_cursor(), piece.end.window, piece.end.last
    lease.update(open_pulled_batch, batch, piece.start, key_print_of([piece.integration] if piece.plan else []))


def open_pulled_batch(journal: Journal, batch: Batch, start: Position | None, key_print: str | None) -> None:
    """Record in the journal the intent to commit a piece."""
    assert batch.holder
    journal.require_bookmark(batch.integration, start)
    journal.open_batches(batch.holder, journal.revision, [batch], {}, key_print)
    progress = journal.progress_of(batch.integration)
    if progress.bookmark.held:
        # If this fails, the held rows may be why, so the next pull starts again.
        progress.cursor = Bookmark(checksum=progress.bookmark.checksum).as_cursor()


def begin_pull(journal: Journal, source: PullSource, now: datetime) -> bool:
    """Mark a pull as under way in the journal, so that the next run can tell if this one was killed.

    False if the pull is to be skipped. Then every other run lives to send its mail and to serve the other sources.
    """
    progress = journal.progress_of(source.integration.name)
    progress.source_print = source.fingerprint
    attempts = progress.pull_attempts = progress.pull_attempts or Attempts(now)
    if attempts.crashed_alone:
        _count_fault(journal, source, attempts, _KILLED, now)
        if PERSISTENT.is_exhausted(attempts, now):
            return False
    attempts.crashed_alone = True
    return True


def end_pull(journal: Journal, source: PullSource, cause: str | None, now: datetime) -> None:
    """Count a pull's fault in the journal, or forget the earlier ones."""
    progress = journal.progress_of(source.integration.name)
    progress.pull_attempts = (progress.pull_attempts or Attempts(now)) if cause else None
    if cause and progress.pull_attempts:
        _count_fault(journal, source, progress.pull_attempts, cause, now)


def _count_fault(journal: Journal, source: PullSource, attempts: Attempts, reason: str, now: datetime) -> None:
    integration = source.integration
    attempts.record_outage(reason)
    if attempts.notified or not PERSISTENT.is_exhausted(attempts, now):
        return
    attempts.notified = True
    text = (
        f"{attempts.count} runs since {iso(attempts.first)} could not pull from {source.name}. {reason} "
        "No row is lost: every run tries again from the savepoint."
    )
    brief = f"{attempts.count} runs could not pull from {source.name}."
    notice_id, headline = f"source-{iso(attempts.first)}", f"cannot pull from {source.name}"
    journal.queue_notices(notice_to_owners(integration, notice_id, headline, text, brief=brief))


def _follow_renames(context: Context, lease: TableLease, work: TableWork) -> None:
    journal = lease.document.last_known()
    if any(batch.plan for batch in journal.batches):
        return  # it may yet move a bookmark under the former name
    for former, name in find_renames(context.config, journal, work.sources).items():
        if guessed := pull_notes_of(context.bucket, former).read().guessed:
            pull_notes_of(context.bucket, name).update(PullNotes.keep_guesses, guessed)
        lease.update(rename_progress, former, name)


def _reason_to_wait(context: Context, work: TableWork, journal: Journal, integration: Integration) -> Reason | None:
    if any(batch.plan for batch in journal.batches):
        return queued_behind("a load that has not ended")
    if work.is_ordered and (earlier := [*work.queue.pending.values(), *work.queue.not_due]):
        return queued_behind(earlier[0].name)
    return ReferenceWaits(context, work).reason_for(integration, context.clock())


def _withdraw_repeated_mail(
    context: Context, lease: TableLease, integration: Integration, before: Journal, results: Sequence[FileResult]
) -> None:
    """Take back an email about bad rows that was sent before: they stay in a source, and every run meets them."""
    bad = [result for result in results if result.errors and result.status is not Status.WAITING]
    if not bad:
        return
    failed = all(result.status is Status.FAILED for result in bad)
    kinds = {f"{error.code} {error.column} {'' if failed else error.value}" for file in bad for error in file.errors}
    summary = digest(str(failed), *sorted(kinds))
    reported = pull_notes_of(context.bucket, integration.name).update(PullNotes.note_reported, summary)
    was_failed = before.progress_of(integration.name).failed_in is not None
    # Rows that `append` sets aside are new each time, and a notice of an upload is wanted in any case.
    may_repeat = integration.strategy is not Strategy.APPEND and "upload" not in integration.notify_on
    if reported and (was_failed if failed else may_repeat):
        earlier = {notice.id for notice in before.notices}
        new = (notice for notice in lease.document.last_known().notices if notice.id not in earlier)
        repeated = [notice for notice in new if any(file.status is bad[0].status for file in notice.files)]
        lease.update(Journal.remove_notices, repeated)
