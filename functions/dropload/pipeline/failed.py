"""The drops in `Failed/`, and which of them still need attention. `status`, `retry` and `dismiss` all ask here."""

from collections.abc import Mapping
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from dropload.buckets.port import FAILED, ObjectVersion
from dropload.config.file_days import replaces_its_day
from dropload.config.matching import PatternIndex, day_time_of
from dropload.config.model import Integration, Strategy
from dropload.core.names import path_of
from dropload.core.parallel import in_parallel
from dropload.core.plan import Table
from dropload.guards.second_file import is_same_feed, snapshots_of
from dropload.pipeline.context import Deployment
from dropload.pipeline.routing import table_for
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.documents import DamagedState
from dropload.state.effect import Effect, fates, in_effect
from dropload.state.failures import Failure, failure_ids, read_failure
from dropload.state.journal_store import journal_name


class FailedDrop(Struct, frozen=True, kw_only=True):
    """A failed drop of which at least one file is still in `Failed/`."""

    record: str
    failure: Failure
    integration: str  # If its own has left the config, this is the one that takes its name now.
    files: tuple[str, ...]  # The names that its parts have in Failed/.
    successor: Delivery | None  # The delivery that has taken its place.

    @property
    def is_dismissed(self) -> bool:
        """Say whether a plain `retry` passes over it."""
        return self.failure.dismissed or self.successor is not None

    @property
    def is_open(self) -> bool:
        """Say whether it is a problem."""
        return not (self.is_dismissed or self.failure.reset)

    def is_named(self, name: str) -> bool:
        """Say whether one of its files was dropped or archived under this name. `Failed/` may be left off."""
        known = {known for names in (*self.failure.parts, *self.failure.companions) for known in names}
        return name in known or FAILED + name in known


class FailedFolder(Struct, frozen=True):
    """One reading of `Failed/` and the failure records."""

    drops: list[FailedDrop]  # Oldest first.
    stored: Mapping[str, ObjectVersion]
    stale_records: list[str]  # Their files were deleted, or a later failure has their names.


def read_failed(deployment: Deployment) -> FailedFolder:
    bucket, config = deployment.bucket, deployment.config
    records = failure_ids(bucket)
    if not records:
        return FailedFolder([], {}, [])
    failures = dict(zip(records, in_parallel(partial(read_failure, bucket), records), strict=True))
    # Files are moved before their record is written, so this listing must follow that of the records.
    stored = {file.name: file for file in bucket.under(FAILED)}
    records.sort(key=lambda record: (failures[record].uploaded, failures[record].parts))
    # A name in Failed/ that was cleared by hand and used again has two records, and the later one is right.
    owners = {archived: record for record in records for _, archived in failures[record].parts if archived in stored}
    patterns, log_of = PatternIndex(config.integrations.values()), cache(partial(DeliveryLog, bucket))
    folder = FailedFolder([], stored, [])
    for record in records:
        failure = failures[record]
        files = tuple(archived for _, archived in failure.parts if owners.get(archived) == record)
        if not files:
            folder.stale_records.append(record)
            continue
        integration = config.integrations.get(failure.integration) or next(iter(patterns.takers(failure.name)), None)
        successor = None
        if integration:
            table = table_for(config, integration, failure.name, failure.dated)
            if isinstance(table, Table):
                successor = _successor(failure, integration, log_of(journal_name(integration), table.name))
            for delivery_id, table_name in failure.mended_by.items():
                successor = successor or _unless_undone(delivery_id, log_of(journal_name(integration), table_name))
        name = integration.name if integration else failure.integration
        folder.drops.append(
            FailedDrop(record=record, failure=failure, integration=name, files=files, successor=successor)
        )
    return folder


def _successor(failure: Failure, integration: Integration, log: DeliveryLog) -> Delivery | None:
    """Find a later delivery that replaced the whole table (which may be one day's) or the failed file's path or day."""
    failure = replace(failure, day_time=day_time_of(integration, *(name for name, _ in failure.parts)))
    try:
        if replaces_its_day(integration):
            return _later_snapshot(failure, integration, log)
        since, file = min(failure.uploaded, failure.dated), (integration.name, path_of(failure.name))
        for delivery, effect, _ in fates(log.newest_first()):
            if delivery.loaded < since:
                break
            replaces = delivery.strategy is Strategy.REPLACE or (
                delivery.strategy is Strategy.REPLACE_FILE and (delivery.integration, path_of(delivery.name)) == file
            )
            if replaces and effect is not Effect.UNDONE and _is_later(delivery, failure):
                return delivery
    except DamagedState:
        pass  # Nothing proves that its place was taken, so it stays open.
    return None


def _is_later(delivery: Delivery, failure: Failure) -> bool:
    have_days = delivery.day and failure.day
    return delivery.place > failure.place if have_days else delivery.arrival > failure.arrival


def _later_snapshot(failure: Failure, integration: Integration, log: DeliveryLog) -> Delivery | None:
    """Find a later file that replaced the failed one's day."""
    snapshots = snapshots_of(failure.day, in_effect(log.newest_first())) if failure.day else []
    if not snapshots or snapshots[0].place < failure.place:
        return None
    # If one store sends its own file again, that does not stand in for the failed file of another store.
    was_held_by_another = snapshots[-1].place < failure.place and not is_same_feed(integration, snapshots[0], failure)
    return None if was_held_by_another else snapshots[0]


def _unless_undone(delivery_id: str, log: DeliveryLog) -> Delivery | None:
    try:
        fate = next((fate for fate in fates(log.newest_first()) if fate.delivery.id == delivery_id), None)
    except DamagedState:
        return None
    return fate.delivery if fate and fate.effect is not Effect.UNDONE else None
