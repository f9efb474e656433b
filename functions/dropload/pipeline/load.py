"""The driver: how a table's drops and pulled rows go through the stages. Each stage returns here."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from dropload.core.errors import Outage, QueryError
from dropload.core.logs import logged_stage
from dropload.pipeline.archive import archive
from dropload.pipeline.commit import commit_batch, released_on_outage
from dropload.pipeline.context import Context
from dropload.pipeline.finalize import finalize, record
from dropload.pipeline.prepare import prepare_batches
from dropload.pipeline.pull.attempt import prepare_piece, pull_attempt
from dropload.pipeline.queue import TableQueue
from dropload.pipeline.record import import_history
from dropload.pipeline.stage.drops import Stager
from dropload.pipeline.unmoved import finish_moves
from dropload.sql.names import table_sql
from dropload.state.journal import Journal
from dropload.state.table_lease import TableLease

_WAIT_FOR_REFERENCE_SECONDS = 120.0


def load_table(context: Context, queue: TableQueue) -> None:
    """Raises LeaseLost, or Outage if the journal cannot be used. Every other fault is in the report."""
    with _lease_on(context, queue) as lease:
        note_listing(lease, queue)
        finish_earlier_work(context, lease, queue)
        stager = Stager(context, lease, queue)
        while drops := queue.ready():
            staged = stager.stage_drops(lease.reserve(drops), drops)
            prepare_batches(context, lease, queue, staged, stager.observers)  # guards; the intent is in the journal now
            finish_open_batches(context, lease, queue)
        while queue.sources:
            with pull_attempt(context, lease, queue) as pieces:
                for piece in pieces:
                    prepare_piece(context, lease, piece)
                    finish_open_batches(context, lease, queue)


def finish_earlier_work(context: Context, lease: TableLease, queue: TableQueue) -> None:
    """Take over the batches that earlier runs left, and finish them."""
    if import_history(context, queue.integrations, lease.document.last_known()):
        lease.update(Journal.note_imported)
    if batch_ids := queue.batches_to_adopt(lease.document.last_known()):
        lease.update(Journal.adopt_batches, lease.token, batch_ids)
    # One at a time, so that another crash is blamed on the right one.
    finish_open_batches(context, lease, queue, singly=True)
    drop_side_tables(context, lease)


def finish_open_batches(context: Context, lease: TableLease, queue: TableQueue, *, singly: bool = False) -> None:
    """Every step is safe to repeat, so this is also how a killed run's work is finished."""
    for batches in lease.open_batches(singly=singly):
        recorded = []
        for batch in batches:
            queue.mark_tried(batch)
            with released_on_outage(context, lease, [batch]):
                if batch.record:
                    finish_moves(context, lease, batch)
                elif outcome := commit_batch(context, lease, batch):
                    files = archive(context, lease, batch, outcome)
                    recorded.append(record(context, lease, batch, outcome, files))
        if recorded:
            with released_on_outage(context, lease, [each.batch for each in recorded]):
                finalize(context, lease, recorded)


def note_listing(lease: TableLease, queue: TableQueue) -> None:
    """Bring the journal up to date with the listing, and the queue with the journal."""
    journal = lease.document.last_known()
    load_once = [each.name for each in queue.integrations if each.load_once]
    if load_once or journal.attempts:
        lease.update(Journal.note_listing, queue.listed, load_once)
    queue.admit(lease.document.last_known())


def drop_side_tables(context: Context, lease: TableLease) -> None:
    """Remove what replays have left in the warehouse. If that fails, loads go on and the next run tries again."""
    if unused := lease.document.last_known().unused_side_tables(lease.token):
        try:
            context.warehouse.execute(";\n".join(f"DROP TABLE IF EXISTS {table_sql(table)}" for table in unused))
            lease.document.update(Journal.forget_side_tables, unused)
        except (Outage, QueryError) as error:
            context.report.note_outage(error)


@contextmanager
def _lease_on(context: Context, queue: TableQueue) -> Iterator[TableLease]:
    # Rows are joined to a reference table next, so it is worth waiting for another run that is loading it.
    wait = min(_WAIT_FOR_REFERENCE_SECONDS, context.limits.seconds_left() or math.inf) if queue.is_reference else 0
    exclusive = queue.is_ordered or queue.is_reference or bool(queue.sources)
    with logged_stage("load", table=queue.name):
        with TableLease(context, queue.name).acquire(exclusive=exclusive, wait=wait) as lease:
            yield lease
        queue.journal = lease.document.last_known()
