"""The record stage: write a finished batch into its table's delivery log."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128

from dropload.buckets.port import Bucket, ObjectVersion
from dropload.config.model import Integration, Strategy
from dropload.core.plan import DELIVERY, Landed, Table
from dropload.core.results import MOST_ERRORS, FileResult, Status
from dropload.core.scheme import READER_VERSION
from dropload.guards.anonymize_key import key_print_of
from dropload.pipeline.context import Context, Deployment
from dropload.state.batches import Batch, StagedDrop, StagedPart
from dropload.state.deliveries import Basis, DeliveredFile, Delivery
from dropload.state.delivery_log import Commit, Settings
from dropload.state.drops import Part, digest
from dropload.state.history import record_id

DELIVERED = (Status.LOADED, Status.SUPERSEDED)


def delivery_id(*unique: str) -> str:
    return digest(*unique)[:12]


def checksum_of(bucket: Bucket, stored: ObjectVersion, size: int) -> str:
    """Return the checksum of the file's first `size` bytes."""
    content = xxh3_128()
    with bucket.open(stored) as stream:
        while size and (block := stream.read(min(size, 2**20))):
            content.update(block)
            size -= len(block)
    return content.hexdigest()


def settings_hash(integration: Integration) -> str:
    # The order of derived columns matters, and that of the settings does not.
    return digest(msgspec.json.encode(sorted(integration.row_settings.items())).decode())[:16]


def basis_of(deployment: Deployment, integration: Integration) -> Basis:
    """Return what the integration would make rows from now."""
    revisions = [
        deployment.warehouse.revision(reference.table) for reference in deployment.config.references_of(integration)
    ]
    return Basis(
        settings=settings_hash(integration),
        anonymize_key=key_print_of([integration]),
        references=digest(*map(str, revisions))[:16] if revisions else None,
        reader=READER_VERSION,
    )


def delivery_of(strategy: Strategy, staged: StagedDrop, now: datetime, results: Sequence[FileResult] = ()) -> Delivery:
    """Return the drop's record. Without `results`, it is as it will be if the drop lands."""
    drop = staged.drop
    files = [_file_of(part, read) for part, read in zip(drop.parts, staged.parts, strict=True)]
    if results:
        files = [as_archived(file, result) for file, result in zip(files, results, strict=True)]
    return Delivery(
        id=(results[0].delivery if results else None) or staged.delivery or "",
        integration=drop.integration,
        strategy=strategy,
        uploaded=drop.uploaded,
        dated=drop.dated if drop.dated != drop.uploaded else None,
        day_time=drop.day_time,
        loaded=staged.read_at or now,
        files=tuple(files),
        basis=staged.basis,
        traits=staged.traits,
        warnings=staged.warnings,
        fingerprint=staged.fingerprint,
        superseded=staged.status is Status.SUPERSEDED,
        forced=staged.overwrites_newer,
    )


def with_delivery_ids(batch: Batch, staged: StagedDrop, results: list[FileResult]) -> list[FileResult]:
    if batch.replay:
        return [replace(result, delivery=batch.replay.delivery) for result in results]
    if staged.status not in DELIVERED or not staged.drop.files:
        return results
    known = staged.delivery or delivery_id(record_id(batch.opened, batch.id), results[0].moved_to or results[0].file)
    return [replace(result, delivery=known) for result in results]


def record_deliveries(
    context: Context,
    journal: str,
    batch: Batch,
    landed: Landed | None,
    drops: Iterable[tuple[StagedDrop, list[FileResult]]],
) -> bool:
    """Add a batch of files to the logs. Return whether its commit found earlier deliveries lost. Safe to repeat."""
    tagged = bool(batch.plan and batch.settings and any(field.name == DELIVERY for field in batch.plan.target.fields))
    by_table: dict[Table, list[Delivery]] = defaultdict(list)
    for staged, results in drops:
        if staged.table and results[0].delivery:
            delivery = delivery_of(batch.strategy, staged, batch.opened, results)
            by_table[staged.table].append(replace(delivery, tagged=tagged, late=not landed))
    found_lost = False
    for table, deliveries in by_table.items():
        settings = {delivery.basis.settings: batch.settings for delivery in deliveries if batch.settings}
        log = context.deliveries_to(journal, table.name)
        if landed:
            commit = _commit_of(batch, landed, deliveries, settings)
            found_lost |= log.add_commit(table, commit, could_be_lost=batch.logged_before)
        else:
            log.add(table, deliveries, settings)
    return found_lost


def record_pull(context: Context, journal: str, batch: Batch, landed: Landed, results: Sequence[FileResult]) -> bool:
    """Log rows that a source gave to a table which also takes files. The answer is as from `record_deliveries`."""
    assert batch.plan
    table, delivery = batch.plan.target.table, delivery_of(batch.strategy, batch.drops[0], batch.opened, results)
    pulled = replace(delivery, id=delivery_id(batch.id), pulled=True)
    return context.deliveries_to(journal, table.name).add_commit(table, _commit_of(batch, landed, [pulled], {}))


def record_replay(context: Context, journal: str, batch: Batch, landed: Landed | None) -> None:
    """Log the new versions of the deliveries that an undo or a reload has changed. Safe to repeat.

    One that changes no row has no commit, and so nothing that `landed`.
    """
    table = batch.drops[0].table
    assert table
    assert batch.replay
    found = context.bucket.get(batch.replay.records.name)
    if not found:
        return  # Another run has closed the batch.
    log, deliveries = context.deliveries_to(journal, table.name), msgspec.json.decode(found[0], type=list[Delivery])
    if not landed:
        log.add(table, deliveries, batch.replay.settings)
        return
    commit = Commit(
        id=batch.id,
        landed=landed,
        deliveries=deliveries,
        settings=batch.replay.settings,
        settles_gap=batch.replay.settles_gap,
    )
    # A replay has looked at the table, and its own records say what was lost.
    log.add_commit(table, commit, could_be_lost=0)


def _commit_of(batch: Batch, landed: Landed, deliveries: Sequence[Delivery], settings: Settings) -> Commit:
    overwrites = batch.strategy is not Strategy.APPEND
    return Commit(id=batch.id, landed=landed, deliveries=deliveries, settings=settings, overwrites=overwrites)


def _file_of(part: Part, read: StagedPart) -> DeliveredFile:
    size = part.stored.size if part.stored else 0
    return DeliveredFile(
        name=part.name,
        companion=read.companion_archived,
        checksum=read.checksum,
        size=size,
        rows=read.rows,
        rows_read=read.rows,
        changed_when_archived=read.spare_archived,
    )


def as_archived(file: DeliveredFile, result: FileResult) -> DeliveredFile:
    lines = tuple(sorted({problem.line for problem in result.errors if problem.line}))
    listed = len(lines) == result.bad_rows and len(result.errors) <= MOST_ERRORS
    set_aside = lines if listed or not result.report else result.report
    return replace(file, archived=result.moved_to, rows=result.rows, set_aside=set_aside)
