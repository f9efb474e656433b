"""The files that have come for an integration, loaded or not, in the form that deadlines are checked against."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta

from dropload.buckets.port import Bucket
from dropload.config.matching import day_of
from dropload.config.model import Integration
from dropload.core.parallel import in_parallel
from dropload.core.results import Status
from dropload.deadlines.calendar import BEGINNING, Deadline
from dropload.deadlines.misses import Stage, Upload
from dropload.pipeline.failed import FailedDrop
from dropload.pipeline.listing import Arrivals
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name

_EARLIEST_BEFORE_ITS_DAY = timedelta(days=62)  # The log is read this far back for a file that came ahead of its day.
_OLD_RECORDS_TO_STOP = 20  # A load that was held up is logged after later ones, so one old record proves nothing.
_MOST_TABLES_TO_TRY = 10  # For more days than this, listing the dated tables takes fewer calls.


def earliest_upload_for(wanted: Deadline | date) -> datetime:
    """Return how far back the log must be read to find the file for a deadline, or for a day."""
    if isinstance(wanted, Deadline) and not wanted.by_name:
        return wanted.previous
    day = wanted.day if isinstance(wanted, Deadline) else wanted
    return max(datetime.combine(day, time.min, UTC), BEGINNING) - _EARLIEST_BEFORE_ITS_DAY


def logs_for(bucket: Bucket, integration: Integration, first: date, last: date) -> list[DeliveryLog]:
    """Return the logs of the tables that may hold the integration's files of these days."""
    journal, table = journal_name(integration), integration.table.name
    if integration.has_one_table:
        return [DeliveryLog(bucket, journal, table)]
    count = (last - first).days + 1
    if count <= _MOST_TABLES_TO_TRY and not integration.use_file_name_as_table:
        logs = [DeliveryLog(bucket, journal, f"{table}_{first + timedelta(n):%Y%m%d}") for n in range(count)]
    else:
        logs = delivery_logs(bucket, journal)
        if integration.append_date:
            logs = [log for log in logs if f"{first:%Y%m%d}" <= log.table_name[-8:] <= f"{last:%Y%m%d}"]
    in_parallel(lambda log: log.head, logs)
    return logs


def logs_for_deadlines(
    bucket: Bucket, integration: Integration, deadlines: Sequence[Deadline], now: datetime
) -> list[DeliveryLog]:
    days, zone = [deadline.day for deadline in deadlines], integration.layout.timezone
    if by_time := [deadline for deadline in deadlines if not deadline.by_name]:
        days += [moment.astimezone(zone).date() for moment in (by_time[0].previous, now)]
    return logs_for(bucket, integration, min(days), max(days))


def delivered(
    integration: Integration,
    logs: Iterable[DeliveryLog],
    since: datetime,
    read: Callable[[DeliveryLog], Iterable[Delivery]] = DeliveryLog.newest_first,
) -> Iterator[Upload]:
    """Yield the integration's deliveries since a time, and perhaps a few older. Each log is read from its end."""
    for log in logs:
        old_records = 0
        for delivery in read(log):
            old_records += delivery.loaded < since
            if old_records > _OLD_RECORDS_TO_STOP:
                break
            if delivery.integration == integration.name:
                day = delivery.day or day_of(integration, delivery.name)
                stage = Stage.UNDONE if delivery.undone else Stage.DELIVERED
                yield Upload(delivery.name, delivery.dated or delivery.uploaded, day, stage, delivery)


def not_loaded(
    integration: Integration, journal: Journal, arrivals: Arrivals, failed: Iterable[FailedDrop]
) -> list[Upload]:
    """Return the integration's files that wait in the bucket, lie in `Failed/` or were lately skipped."""
    name = integration.name
    found = [(drop.name, drop.dated, Stage.QUEUED) for drop in arrivals.drops if drop.integration == name]
    for batch in journal.batches:
        if batch.integration == name and not batch.replay:
            for staged in batch.drops:
                stage = Stage.FAILED if staged.status is Status.FAILED else Stage.QUEUED
                found.append((staged.drop.name, staged.drop.dated, stage))
    incomplete = [*arrivals.unmarked, *((file.integration, file.stored) for file in arrivals.unfinished)]
    incomplete += [(file.integration, file.stored) for file in arrivals.unpaired]
    found += [(stored.name, stored.uploaded, Stage.INCOMPLETE) for taker, stored in incomplete if taker.name == name]
    found += [(drop.failure.name, drop.failure.dated, Stage.FAILED) for drop in failed if drop.integration == name]
    found += [(file, at, Stage.DUPLICATE) for file, at in journal.progress_of(name).duplicates]
    return [Upload(file, at, day_of(integration, file), stage) for file, at, stage in found]
