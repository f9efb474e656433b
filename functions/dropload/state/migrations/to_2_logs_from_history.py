"""Format 1 to 2: give each table a delivery log, made from the history of its loads."""

import re
from datetime import datetime

from msgspec.structs import replace

from dropload.config.model import Config, Integration, Strategy
from dropload.core.plan import Table
from dropload.core.results import MOST_ERRORS, FileResult, Status
from dropload.state.deliveries import DeliveredFile, Delivery
from dropload.state.delivery_log import Head
from dropload.state.drops import digest
from dropload.state.history import Record, newest_first, record_id
from dropload.state.migrations.stored import MigrationContext, OldLog, OldState, Remembered

_DELIVERED = (Status.LOADED, Status.SUPERSEDED)


def migrate(site: MigrationContext, state: OldState) -> None:
    have_logs = {*state.logs, *state.migrated, *state.damaged}
    # The batches that are still open log their own deliveries when they are finished.
    unfinished = {record_id(batch.opened, batch.id) for batch in state.journal.batches}
    loaded = {name: progress for name, progress in state.journal.progress.items() if progress.last_load}
    for record in reversed(list(newest_first(site.bucket, loaded))):
        drops: dict[str, list[FileResult]] = {}
        for result in with_delivery_ids(record, site.config).files:
            if result.delivery and result.status in _DELIVERED and record.id not in unfinished:
                drops.setdefault(result.delivery, []).append(result)
        for results in drops.values():
            table_name = results[0].table or ""
            if table_name not in have_logs and _is_in_family(table_name, state.name):
                strategy = _strategy_of(state, record, table_name)
                _log_of(site, state, table_name).deliveries.append(_delivery_of(record, results, strategy))
    # Where the history has been deleted, the next migration fills these logs from what else is known.
    file_writers = [writer for writer in state.writers if writer.file_name]
    fixed_tables = [writer.table.name for writer in file_writers if writer.has_one_table and writer.name in loaded]
    remembered = list(state.memory) if file_writers or not state.writers else []
    for table_name in {*remembered, *fixed_tables} - have_logs:
        _log_of(site, state, table_name)


def with_delivery_ids(record: Record, config: Config) -> Record:
    """Give each delivered file of a format 1 record the id that its delivery has in the log."""
    if any(result.delivery for result in record.files):
        return record
    integration = config.integrations.get(record.name)
    results: list[FileResult] = []
    last: FileResult | None = None
    for result in record.files:
        is_file = integration.file_name if integration else result.moved_to
        if is_file and result.status in _DELIVERED and result.table:
            if last and integration and integration.wait_for and _is_next_part(last, result):
                delivery = last.delivery
            else:
                delivery = digest(record.id, result.moved_to or result.file)[:12]
            last = result = replace(result, delivery=delivery)
        results.append(result)
    return replace(record, files=tuple(results))


def _is_next_part(last: FileResult, result: FileResult) -> bool:
    """Return whether a result is the next part under one marker: same folder, same status, and a later name."""
    same_folder = last.file.rpartition("/")[0] == result.file.rpartition("/")[0]
    return same_folder and last.status is result.status and last.file < result.file


def _is_in_family(table_name: str, journal: str) -> bool:
    """Return whether the table belongs to this journal.

    An integration whose `table` was changed has history for the tables of several journals.
    """
    family = journal.removesuffix(".dated")
    if family.endswith(".files"):
        return True
    date = r"_\d{8}" if family != journal else ""
    return bool(re.fullmatch(re.escape(family.rpartition(".")[2]) + date, table_name.lower()))


def _log_of(site: MigrationContext, state: OldState, table_name: str) -> OldLog:
    if table_name not in state.logs:
        identity = state.memory.get(table_name, Remembered()).identity
        state.logs[table_name] = OldLog(head=Head(table=_table_of(site.config, state, table_name), identity=identity))
    return state.logs[table_name]


def _table_of(config: Config, state: OldState, table_name: str) -> Table:
    planned = [batch.plan.target.table for batch in state.journal.batches if batch.plan]
    if known := [*(writer.table for writer in state.writers), *planned]:
        return replace(known[0], name=table_name)
    # No integration loads it any more, so only the journal's name says where it is, and that is in lower case.
    *project, dataset, _ = state.name.removesuffix(".dated").removesuffix(".files").split(".")
    return Table(".".join(project), config.dataset if config.dataset.lower() == dataset else dataset, table_name)


def _strategy_of(state: OldState, record: Record, table_name: str) -> Strategy:
    """Format 1 recorded no strategy. Take today's, unless the state shows that it was another."""
    remembered = state.memory.get(table_name, Remembered())
    if any(result.status is Status.SUPERSEDED for result in record.files):
        return Strategy.REPLACE
    if remembered.fingerprints and not remembered.newest:
        return Strategy.APPEND
    if writer := writer_for(state, record.name):
        return writer.strategy
    return Strategy.UPSERT if remembered.newest else Strategy.APPEND


def writer_for(state: OldState, name: str) -> Integration | None:
    """Return the integration of this name, or else the one that has taken over its table."""
    writers = [writer for writer in state.writers if writer.file_name]
    return next((writer for writer in writers if writer.name == name), writers[0] if writers else None)


def _delivery_of(record: Record, results: list[FileResult], strategy: Strategy) -> Delivery:
    first = results[0]
    superseded = first.status is Status.SUPERSEDED
    return Delivery(
        id=first.delivery or "",
        integration=record.name,
        strategy=strategy,
        uploaded=_upload_time(first) or record.at,
        loaded=record.at,
        files=tuple(map(_file_of, results)),
        superseded=superseded,
        late=superseded and not any(result.status is Status.LOADED for result in record.files),
    )


def _file_of(result: FileResult) -> DeliveredFile:
    lines = tuple(sorted({problem.line for problem in result.errors if problem.line}))
    all_are_listed = len(lines) == result.bad_rows and len(result.errors) <= MOST_ERRORS
    return DeliveredFile(
        name=result.file,
        archived=result.moved_to,
        rows=result.rows,
        rows_read=result.rows + result.rows_left_out,
        set_aside=lines if all_are_listed or not result.report else result.report,
    )


def _upload_time(result: FileResult) -> datetime | None:
    """Format 1 kept the upload time only in its note about a file that came too late."""
    found = re.search(r"This file's time is (\S+),", " ".join(result.notes))
    return datetime.fromisoformat(found[1]) if found else None
