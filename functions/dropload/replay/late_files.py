"""Putting late files in their places: a rehearsal before they load, and the change at the end of the table's turn."""

from collections import defaultdict

from msgspec.structs import replace

from dropload.alerts.notice import notice_to_owners
from dropload.core.errors import ConfigError, QueryError
from dropload.core.problems import Problem, ProblemError
from dropload.guards.codes import OrderCode
from dropload.pipeline.context import Context, Deployment
from dropload.pipeline.load import drop_side_tables
from dropload.pipeline.record import delivery_of
from dropload.pipeline.table_work import TableWork
from dropload.replay.codes import ReplayCode
from dropload.replay.commands import put_in_place, writers_of
from dropload.replay.placing import rehearse_placing, reload_accepting
from dropload.replay.table import Options, TableReplay
from dropload.shaping.days import PUT_IN_PLACE
from dropload.state.batches import Batch, StagedDrop
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_of
from dropload.state.table_lease import TableLease

_MOST_TRIES = 3  # A replay that kills its run must not kill every run.


def obstacle_to_placing(context: Context, lease: TableLease, batch: Batch) -> Problem | None:
    """Say why the batch's late files could not be put in their places if it landed. Only side tables are written."""
    assert batch.plan
    table = batch.plan.target.table
    log = DeliveryLog(context.bucket, lease.name, table.name)
    if any(record.id == batch.drops[0].delivery for record in log.head.records):
        return None  # An earlier try has landed.
    coming = [_as_if_loaded(batch, staged) for staged in batch.drops]
    log.suppose(table, coming, {delivery.basis.settings: batch.settings for delivery in coming if batch.settings})
    late_ids = {key for key, late_file in lease.document.last_known().late_files().items() if not late_file.refusal}
    try:
        replay = TableReplay(context, lease, log, writers_of(context, lease.name, first=batch.integration), Options())
        rehearse_placing(replay, late_ids, {delivery.id for delivery in coming}, batch.plan.target)
    except ProblemError as error:
        cause, remedy = error.problem.cause, error.problem.for_operator
        if error.problem.code == ReplayCode.FILE_ALTERED:
            remedy = f"Put the original back, or {reload_accepting(batch.integration, ReplayCode.FILE_ALTERED)}."
    except (ConfigError, QueryError) as error:
        cause, remedy = str(error), "Mend that."
    else:
        return None
    finally:
        drop_side_tables(context, lease)
    return Problem(
        code=OrderCode.OUT_OF_ORDER,
        cause=f"This file came after a later one and cannot be put in its place, so it was not loaded. {cause}",
        for_operator=f"{remedy} {PUT_IN_PLACE}".lstrip(),
    )


def _as_if_loaded(batch: Batch, staged: StagedDrop) -> Delivery:
    """Return the record that the drop will have, with its files and their companions where they lie now."""
    delivery, drop = delivery_of(batch.strategy, staged, batch.opened), staged.drop
    lies_at = {part.name: part.stored.name for part in (*drop.parts, *drop.companions) if part.stored}
    files = (
        replace(file, archived=lies_at.get(file.name), companion=lies_at.get(read.companion or ""))
        for file, read in zip(delivery.files, staged.parts, strict=True)
    )
    return replace(delivery, files=tuple(files))


def place_late_files(deployment: Deployment, work: TableWork) -> None:
    """Place the late files that have loaded. Raises Outage, and then the next run tries again.

    It is refused only if the table or the archive has changed since the rehearsal. An operator must then act.
    """
    document = journal_of(deployment.bucket, work.name)
    by_table: dict[str, list[str]] = defaultdict(list)
    for delivery_id, late_file in document.update(Journal.begin_placing).items():
        by_table[late_file.table].append(delivery_id)
    for table, delivery_ids in by_table.items():
        late_files = [document.last_known().out_of_place[delivery_id] for delivery_id in delivery_ids]
        cause = None
        if min(late_file.tries for late_file in late_files) > _MOST_TRIES:
            cause = f"{_MOST_TRIES} runs have tried to put it in its place."
        else:
            try:
                put_in_place(deployment, work.name, table, delivery_ids)
            except ProblemError as error:
                cause = error.problem.cause
            except (ConfigError, QueryError) as error:
                cause = str(error)
        for delivery_id, late_file in zip(delivery_ids, late_files, strict=True) if cause else ():
            text, notices = replace(late_file, refusal=cause).describe(delivery_id), []
            if integration := deployment.config.integrations.get(late_file.integration):
                headline = f"{late_file.name} is out of its place"
                notices = notice_to_owners(integration, f"{delivery_id}-out-of-place", headline, text, brief=text)
            document.update(Journal.give_up_placing, delivery_id, cause, notices)
            work.report.outages.append(text)
    work.see(document.read())
