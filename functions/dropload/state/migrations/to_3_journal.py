"""Format 2 to 3: fill in what a journal now keeps about failed files, undone loads and set-aside rows."""

from contextlib import suppress

from dropload.buckets.port import Bucket
from dropload.config.model import Config, Integration
from dropload.core.parallel import in_parallel
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.documents import DamagedState
from dropload.state.failures import failure_ids, read_failure
from dropload.state.holdings import last_load_of
from dropload.state.journal import Journal
from dropload.state.migrations.stored import writers_of
from dropload.state.progress import Progress, SetAsideOrigin


def follow_logs(bucket: Bucket, config: Config, name: str, journal: Journal) -> None:
    """Bring each integration's progress in line with the stored logs, which may be of format 2 or 3."""
    for writer in writers_of(config, name):
        if writer.file_name and (progress := journal.progress.get(writer.name)):
            with suppress(DamagedState):  # Whoever needs that log reports it.
                _take_back_undone_loads(bucket, name, writer, progress)
                _trace_set_aside_rows(bucket, name, progress)


def note_failures(bucket: Bucket, config: Config, name: str, journal: Journal) -> None:
    """List the names in Failed/, so that a mended copy clears its failure."""
    integrations = {*journal.progress, *(writer.name for writer in writers_of(config, name))}
    failures = in_parallel(lambda record: read_failure(bucket, record), failure_ids(bucket))
    for failure in sorted(failures, key=lambda failure: failure.uploaded):
        if failure.parts and failure.integration in integrations:
            journal.note_failed(failure.name)


def _take_back_undone_loads(bucket: Bucket, name: str, writer: Integration, progress: Progress) -> None:
    """Format 2 went on counting an undone file as the last load."""
    log = DeliveryLog(bucket, name, progress.last_table or writer.table.name)
    last = next((delivery for delivery in log.newest_first() if delivery.integration == writer.name), None)
    if last and last.undone:
        progress.take_last_load(last_load_of(bucket, writer, log))


def _trace_set_aside_rows(bucket: Bucket, name: str, progress: Progress) -> None:
    """Name the delivery behind each file of set-aside rows, so that undoing it clears the warning."""
    if not progress.set_aside:
        return
    by_archived_name = {
        listing.removesuffix(".rejected.csv").removesuffix(".errors.csv"): listing for listing in progress.set_aside
    }
    for log in delivery_logs(bucket, name):
        for delivery in log.newest_first():
            for file in delivery.files:
                if listing := by_archived_name.pop(file.archived or "", None):
                    progress.set_aside_by[listing] = SetAsideOrigin(delivery.id, log.table_name)
            if not by_archived_name:
                return
