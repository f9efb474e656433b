"""An integration's missed deadlines and its days, read from the bucket. Nothing here writes."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from dropload.app.missing_rows import Logs
from dropload.config.model import Integration
from dropload.core.errors import ConfigError
from dropload.deadlines.calendar import BEGINNING, names_give
from dropload.deadlines.days import Day, Days
from dropload.deadlines.misses import GRACE, Miss, Upload, find_misses
from dropload.deadlines.watches import all_deadlines, watches_now
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import read_failed
from dropload.pipeline.listing import list_drops
from dropload.pipeline.uploads import delivered, earliest_upload_for, logs_for, logs_for_deadlines, not_loaded
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.holdings import with_loss
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name, read_journals

_LOOK_AHEAD = timedelta(days=62)  # Deadlines further off than this are not shown as due.


def read_days(deployment: Deployment, name: str, first: date, last: date) -> list[Day]:
    """Return the named integration's days from `first` to `last`, each with its state and its deliveries.

    Raises ConfigError if it takes no files, and DamagedState.
    """
    bucket, config, now = deployment.bucket, deployment.config, deployment.clock()
    integration = config.integration(name)
    if not integration.file_name:
        raise ConfigError(f"'{name}' pulls from a source, so it has no file for a day.")
    if not BEGINNING.date() <= first <= last < date.max.replace(month=1):
        raise ConfigError(f"The days from {first} to {last} are out of order or out of range.")
    damaged: dict[str, str] = {}
    journals = read_journals(bucket, damaged)
    if damage := damaged.get(journal_name(integration)):
        raise ConfigError(damage)
    journal, logs = journals.get(journal_name(integration), Journal()), Logs(deployment)
    progress = journal.progress_of(name)
    uploads = not_loaded(integration, journal, list_drops(bucket, config, journals, now), read_failed(deployment).drops)
    deadlines = all_deadlines(watches_now(integration, progress, now), now + _LOOK_AHEAD)
    start = first.replace(day=1) if names_give(integration) == "month" else first
    tables, since = logs_for(bucket, integration, start, last), earliest_upload_for(start)
    if by_time := [deadline for deadline in deadlines if not deadline.by_name]:
        # Which deadline such a file counts for depends on all the files before it.
        since = min(since, by_time[0].previous)
        tables = logs_for(bucket, integration, since.date() - timedelta(days=1), last + timedelta(days=1))

    def as_they_stand(log: DeliveryLog) -> Iterator[Delivery]:
        return with_loss(log, logs.unrecorded_loss(log, journal))

    uploads += delivered(integration, tables, since, as_they_stand)
    return Days(integration, progress, deadlines, uploads, now).between(first, last)


def read_misses(
    deployment: Deployment, integration: Integration, journal: Journal, pending: Sequence[Upload] = ()
) -> list[Miss]:
    """Return the deadlines whose files are still wanted, oldest first. `pending` are the files that wait or failed."""
    now, progress = deployment.clock(), journal.progress_of(integration.name)
    watches = watches_now(integration, progress, now)
    if not (watches.current and (deadlines := all_deadlines(watches, now + GRACE))):
        return []
    logs = logs_for_deadlines(deployment.bucket, integration, deadlines, now)
    uploads = [*pending, *delivered(integration, logs, min(map(earliest_upload_for, deadlines)))]
    return find_misses(deadlines, uploads, progress.days_dismissed, now)


def day_from(written: date | str) -> date:
    """Return the day that a user gave. Of a time, only the date is kept."""
    if isinstance(written, date):
        return date(written.year, written.month, written.day)
    try:
        return date.fromisoformat(written)
    except ValueError:
        raise ConfigError(f"'{written}' is not a day such as 2027-03-12.") from None
