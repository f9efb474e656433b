"""Deliveries from the history of loads that were made before there was a log."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby

from msgspec.structs import replace

from dropload.config.model import Integration
from dropload.core.plan import Table
from dropload.core.results import FileResult, Status
from dropload.pipeline.context import Deployment
from dropload.pipeline.record import DELIVERED, as_archived, delivery_id
from dropload.state.deliveries import DeliveredFile, Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.history import Record, newest_first
from dropload.state.journal import Journal, journal_name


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
                as_archived(DeliveredFile(name=each.file, rows_read=each.rows + each.rows_left_out), each)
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
        if not log.head.count:
            log.add(table, records, {})
    return True


def drops_in(record: Record, integration: Integration | None) -> Iterator[list[FileResult]]:
    """The files of each delivery in a history record, with its id also where the record is too old to have one."""
    delivered = [each for each in record.files if each.status in DELIVERED and each.table]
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
