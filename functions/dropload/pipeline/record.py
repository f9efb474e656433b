"""Making delivery records: from a finished batch, and from the history of loads that predate them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128

from dropload.buckets.port import Bucket, ObjectVersion
from dropload.config.model import Integration, Strategy
from dropload.core.plan import DELIVERY, Landed, Table
from dropload.core.results import MOST_ERRORS, FileResult, Status
from dropload.pipeline.context import Context, Deployment
from dropload.pipeline.key_guard import key_print_of
from dropload.state.batches import Batch, StagedDrop, StagedPart
from dropload.state.commit_index import CommitIndex, commit_index_of
from dropload.state.deliveries import Basis, DeliveredFile, Delivery, DeliveryLog
from dropload.state.drops import Part, digest
from dropload.state.history import Record, newest_first, record_id
from dropload.state.journal import Journal, journal_name

_DELIVERED = (Status.LOADED, Status.SUPERSEDED)


def delivery_id(*unique: str) -> str:
    return digest(*unique)[:12]


def checksum_of(bucket: Bucket, stored: ObjectVersion, size: int) -> str:
    """Of the file's first `size` bytes."""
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
    """What the integration would make rows from now."""
    revisions = [deployment.warehouse.revision(each.table) for each in deployment.config.references_of(integration)]
    return Basis(
        settings=settings_hash(integration),
        anonymize_key=key_print_of([integration]),
        references=digest(*map(str, revisions))[:16] if revisions else None,
    )


def delivery_of(strategy: Strategy, staged: StagedDrop, now: datetime, results: Sequence[FileResult] = ()) -> Delivery:
    """Without `results`, as it will be if the drop lands."""
    drop = staged.drop
    files = [_file_of(part, read) for part, read in zip(drop.parts, staged.parts, strict=True)]
    if results:
        files = [_as_archived(file, result) for file, result in zip(files, results, strict=True)]
    return Delivery(
        id=(results[0].delivery if results else None) or staged.delivery or "",
        integration=drop.integration,
        strategy=strategy,
        uploaded=drop.uploaded,
        loaded=staged.read_at or now,
        files=tuple(files),
        basis=staged.basis,
        traits=staged.traits,
        fingerprint=staged.fingerprint,
        superseded=staged.status is Status.SUPERSEDED,
    )


def with_delivery_ids(batch: Batch, staged: StagedDrop, results: list[FileResult]) -> list[FileResult]:
    if batch.replay:
        return [replace(each, delivery=batch.replay.delivery) for each in results]
    if staged.status not in _DELIVERED or not staged.drop.files:
        return results
    known = staged.delivery or _imported_id(record_id(batch.opened, batch.id), results[0])
    return [replace(each, delivery=known) for each in results]


def record_deliveries(
    context: Context,
    journal: str,
    batch: Batch,
    landed: Landed | None,
    drops: Iterable[tuple[StagedDrop, list[FileResult]]],
) -> bool:
    """Safe to repeat. Returns whether the commit found that the table of earlier deliveries had gone."""
    tagged = bool(batch.plan and any(each.name == DELIVERY for each in batch.plan.target.fields) and batch.settings)
    by_table: dict[Table, list[Delivery]] = defaultdict(list)
    for staged, results in drops:
        if staged.table and results[0].delivery and not batch.replay:
            delivery = delivery_of(batch.strategy, staged, batch.opened, results)
            by_table[staged.table].append(replace(delivery, tagged=tagged, late=not landed))
    found_gone = False
    for table, records in by_table.items():
        settings = {each.basis.settings: batch.settings for each in records if batch.settings}
        log = context.deliveries_to(journal, table.name)
        found_gone |= log.add(table, batch.id, landed.identity if landed else "", records, settings)
    return found_gone


def record_replay(context: Context, journal: str, batch: Batch, landed: Landed) -> None:
    """Safe to repeat."""
    assert batch.plan
    assert batch.replay
    if found := context.bucket.get(batch.replay.records.name):  # else another run has closed the batch
        records = msgspec.json.decode(found[0], type=list[Delivery])
        records = [each if each.undone else replace(each, identity=landed.identity) for each in records]
        log = context.deliveries_to(journal, batch.plan.target.table.name)
        restate(context, log, batch.plan.target.table, landed.identity, records, batch.replay.settings)


def restate(
    context: Context,
    log: DeliveryLog,
    table: Table,
    identity: str,
    records: Sequence[Delivery],
    settings: Mapping[str, Any],
) -> None:
    """Write later versions of deliveries, and have the index follow. Safe to repeat."""
    undone = [each for each in records if each.undone]
    gone = {each.id for each in undone}
    others = (each for each in log.newest_first() if log.stands(each) and each.id not in gone)
    overwriting = (each for each in others if not each.strategy.keeps_files_apart and not each.superseded)
    ordered = any(not each.strategy.keeps_files_apart for each in undone)
    newest = next((each.place for each in overwriting), None) if ordered else None
    commit_index_of(context.bucket, log.journal).update(CommitIndex.follow_replay, table.name, identity, undone, newest)
    log.add(table, "replay", identity, records, settings)


def import_history(deployment: Deployment, integrations: Sequence[Integration], journal: Journal) -> bool:
    """Give each table a log of the loads that were made before there were any. False if there is no need."""
    loaded = {each.name: each for each in integrations if each.file_name and journal.progress_of(each.name).last_load}
    if journal.has_deliveries or not loaded:
        return False
    by_table: dict[Table, list[Delivery]] = defaultdict(list)
    for record in reversed(list(newest_first(deployment.bucket, loaded))):
        integration = loaded[record.name]
        for results in drops_in(record, integration):
            first = results[0]
            files = (
                _as_archived(DeliveredFile(name=each.file, rows_read=each.rows + each.rows_left_out), each)
                for each in results
            )
            delivery = Delivery(
                id=first.delivery or "",
                integration=integration.name,
                strategy=integration.strategy,
                uploaded=_upload_time(first) or record.at,
                loaded=record.at,
                files=tuple(files),
                superseded=first.status is Status.SUPERSEDED,
                late=first.status is Status.SUPERSEDED and not any(it.status is Status.LOADED for it in record.files),
            )
            by_table[replace(integration.table, name=first.table or "")].append(delivery)
    for table, records in by_table.items():
        log = DeliveryLog(deployment.bucket, journal_name(integrations[0]), table.name)
        log.begin(table, deployment.warehouse.identity(table) or "gone", records)
    return True


def drops_in(record: Record, integration: Integration | None) -> Iterator[list[FileResult]]:
    """The files of each delivery in a history record, with its id also where the record is too old to have one."""
    delivered = [each for each in record.files if each.status in _DELIVERED and each.table]
    if any(each.delivery for each in delivered):
        yield from (list(files) for _, files in groupby(delivered, lambda each: each.delivery))
        return
    if not integration or not integration.file_name:
        return
    drops: list[list[FileResult]] = []
    for result in delivered:
        last = drops[-1][-1] if drops and integration.wait_for else None
        # The parts under one marker share a folder, and are listed by name.
        folder = result.file.rpartition("/")[0]
        if last and last.file < result.file and (last.file.rpartition("/")[0], last.status) == (folder, result.status):
            drops[-1].append(result)
        else:
            drops.append([result])
    for files in drops:
        yield [replace(each, delivery=_imported_id(record.id, files[0])) for each in files]


def _imported_id(record: str, first: FileResult) -> str:
    return delivery_id(record, first.moved_to or first.file)


def _upload_time(result: FileResult) -> datetime | None:
    """History has it only in the note about a file that came too late."""
    found = re.search(r"This file's time is (\S+),", " ".join(result.notes))
    return datetime.fromisoformat(found[1]) if found else None


def _file_of(part: Part, read: StagedPart) -> DeliveredFile:
    size = part.stored.size if part.stored else 0
    return DeliveredFile(
        name=part.name,
        checksum=read.checksum,
        size=size,
        rows=read.rows,
        rows_read=read.rows,
        changed_when_archived=read.spare_archived,
    )


def _as_archived(file: DeliveredFile, result: FileResult) -> DeliveredFile:
    lines = tuple(sorted({problem.line for problem in result.errors if problem.line}))
    listed = len(lines) == result.bad_rows and len(result.errors) <= MOST_ERRORS
    set_aside = lines if listed or not result.report else result.report
    return replace(file, archived=result.moved_to, rows=result.rows, set_aside=set_aside)
