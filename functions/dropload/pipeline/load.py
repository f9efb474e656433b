"""The driver: how a table's drops and pulled rows go through the stages. Each stage returns here."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dropload.core.errors import Outage, QueryError
from dropload.core.logs import logged_stage
from dropload.pipeline.archive import archive
from dropload.pipeline.commit import commit_batch, released_on_outage
from dropload.pipeline.context import Context
from dropload.pipeline.edits import after_own_write, before_own_write
from dropload.pipeline.finalize import finalize, record
from dropload.pipeline.prepare import prepare_batches
from dropload.pipeline.pull.attempt import prepare_piece, pull_attempt
from dropload.pipeline.stage.drops import Stager
from dropload.pipeline.table_work import TableWork
from dropload.pipeline.unmoved import finish_moves
from dropload.state.batches import Batch
from dropload.state.journal import Journal
from dropload.state.table_lease import TableLease

_WAIT_FOR_REFERENCE_SECONDS = 120.0


def load_table(context: Context, work: TableWork) -> None:
    """Take one table's turn. Raises LeaseLost, or Outage if the journal is unusable. Other faults are in the report."""
    with _lease_on(context, work) as lease:
        note_listing(lease, work)
        finish_earlier_work(context, lease, work)
        stager = Stager(context, lease, work)
        while drops := work.queue.ready():
            staged = stager.stage_drops(lease.reserve(drops), drops)
            prepare_batches(context, lease, work, staged, stager.observers)  # guards; the intent is in the journal now
            finish_open_batches(context, lease, work)
        while work.sources:
            with pull_attempt(context, lease, work) as pieces:
                for piece in pieces:
                    prepare_piece(context, lease, piece)
                    finish_open_batches(context, lease, work)


def finish_earlier_work(context: Context, lease: TableLease, work: TableWork) -> None:
    """Take over the batches that earlier runs left, and finish them."""
    if batch_ids := work.batches_to_adopt(lease.document.last_known()):
        lease.update(Journal.adopt_batches, lease.token, batch_ids)
    # One at a time, so that another crash is blamed on the right one.
    finish_open_batches(context, lease, work, singly=True)
    drop_side_tables(context, lease)


def finish_open_batches(context: Context, lease: TableLease, work: TableWork, *, singly: bool = False) -> None:
    """Commit, archive and record the open batches. Every step is safe to repeat, so this also ends a killed run's."""
    for batches in lease.open_batches(singly=singly):
        recorded, journal = [], lease.document.last_known()  # Decoding it for each batch would take quadratic time.
        for batch in batches:
            work.mark_tried(batch)
            with released_on_outage(context, lease, [batch]):
                if batch.record:
                    finish_moves(context, lease, batch)
                    continue
                with _noticing_edits(context, work, batch):
                    if outcome := commit_batch(context, lease, batch):
                        files = archive(context, lease, batch, outcome)
                        recorded.append(record(context, lease, work, journal, batch, outcome, files))
        if recorded:
            with released_on_outage(context, lease, [entry.batch for entry in recorded]):
                finalize(context, lease, recorded)


def note_listing(lease: TableLease, work: TableWork) -> None:
    """Bring the journal up to date with the listing, and the queue with the journal."""
    journal = lease.document.last_known()
    load_once = [integration.name for integration in work.integrations if integration.load_once]
    if load_once or journal.attempts:
        lease.update(Journal.note_listing, work.listed, load_once)
    work.see(lease.document.last_known())
    work.keep_admitted()


def drop_side_tables(context: Context, lease: TableLease) -> None:
    """Remove what replays have left in the warehouse. If that fails, loads go on and the next run tries again."""
    if unused := lease.document.last_known().unused_side_tables(lease.token):
        try:
            context.warehouse.drop(unused)
            lease.document.update(Journal.forget_side_tables, unused)
        except (Outage, QueryError) as error:
            context.report.note_outage(error)


@contextmanager
def _noticing_edits(context: Context, work: TableWork, batch: Batch) -> Iterator[None]:
    """Look at the table before and after a commit, if files can overwrite its rows."""
    if not (batch.plan and work.is_ordered and any(integration.file_name for integration in work.integrations)):
        yield
        return
    log = context.deliveries_to(work.name, batch.plan.target.table.name)
    before_own_write(context.warehouse, log)
    yield
    with suppress(Outage):  # The batch is done, and the next commit takes up the watch again.
        after_own_write(context.warehouse, log)


@contextmanager
def _lease_on(context: Context, work: TableWork) -> Iterator[TableLease]:
    # Rows are joined to a reference table next, so it is worth waiting for another run that is loading it.
    wait = min(_WAIT_FOR_REFERENCE_SECONDS, context.limits.seconds_left() or math.inf) if work.is_reference else 0
    exclusive = work.is_ordered or work.is_reference or bool(work.sources)
    with logged_stage("load", table=work.name):
        with TableLease(context, work.name).acquire(exclusive=exclusive, wait=wait) as lease:
            yield lease
        work.see(lease.document.last_known())
