"""One pass: list the bucket, give each table its turn, and send the mail."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from dropload.config.model import Config, Integration
from dropload.core.errors import ConfigError, Outage
from dropload.core.logs import logged_stage, own_fault
from dropload.core.results import Report, Wait
from dropload.guards.anonymize_key import refuse_changed_keys
from dropload.pipeline.archive import archive_shared_markers, report_grown_files
from dropload.pipeline.context import UNLIMITED, Context, Deployment, Limits
from dropload.pipeline.listing import Arrivals, LastScans, last_scans_of, list_drops
from dropload.pipeline.load import load_table
from dropload.pipeline.notify import concerns
from dropload.pipeline.notify.once import JOURNAL
from dropload.pipeline.notify.send import notify, tell
from dropload.pipeline.pull.port import PullSource
from dropload.pipeline.references import references_first
from dropload.pipeline.selection import EVERYTHING, PassSelection, Request, select
from dropload.pipeline.table_work import Risk, TableWork
from dropload.pipeline.waiting import (
    BUSY,
    OUT_OF_TIME,
    Reason,
    fault,
    for_marker,
    waiting_result,
)
from dropload.state.attempts import POISON
from dropload.state.documents import DAMAGED, DamagedState
from dropload.state.drops import Drop
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name, read_journals
from dropload.state.leases import LeaseLost
from dropload.state.migrations import migrate_tables


def run_pass(
    deployment: Deployment,
    limits: Limits = UNLIMITED,
    request: Request = EVERYTHING,
    source_for: Callable[[Integration], PullSource] | None = None,
) -> Report:
    """Finish all open work, then load what is asked for and whatever must load before it.

    Raises Outage if the bucket cannot be listed. Every later fault is in the report.
    """
    config, bucket, now = deployment.config, deployment.bucket, deployment.clock()
    damaged: dict[str, str] = {}
    with logged_stage("list"):
        journals = read_journals(bucket, damaged)
        _refuse_changed_keys(deployment, journals)
        if migrate_tables(bucket):
            journals = read_journals(bucket, damaged)
        arrivals = list_drops(bucket, config, journals, now)
    listed = [drop for drop in arrivals.drops if _will_load(config, journals, drop)]
    selection = select(config, request, listed)
    with suppress(Outage):  # The files are watched for a day, so a later run looks again.
        report_grown_files(deployment, journals)
    tables = _work_by_table(config, journals | {name: Journal() for name in damaged}, listed, selection, source_for)
    for work in tables:
        work.may_retry = request.may_retry
        if work.name in damaged:
            work.hold_up_for_damage(damaged[work.name])
    report = load_tables(deployment, limits, tables)
    report.add(_left_in_place(arrivals, selection, limits))
    try:
        archive_shared_markers(bucket, arrivals.shared_markers, report)
        if not bucket.dates_uploads:
            # A drop that stays behind must keep its date, so its integration's scan is not recorded.
            behind = {drop.integration for work in tables for drop in work.queue.pending.values()}
            behind |= {integration.name for _, reaching in arrivals.unreadable for integration in reaching}
            last_scans_of(bucket).update(LastScans.record, selection.integrations - behind, now)
    except Outage as error:
        report.note_outage(error)
    try:
        found = [*request.faults, *concerns.concerns_of(config, arrivals, tables, deployment.clock())]
        # Only work rebuilds a document, so an idle run on a cloud bucket saves this call.
        if (config.notify or config.alerts) and (report.files or not bucket.dates_uploads):
            found.append(concerns.rebuilt_documents(copy.name for copy in bucket.under(DAMAGED)))
        saw_everything = request.only is None and limits.task_count == 1 and not report.busy
        told = journals.get(JOURNAL, Journal())
        lasting = concerns.lasting_keys(arrivals, found if saw_everything else None) if told.told else {}
        tell(deployment, found, lasting, last_seen=told)
    except Outage as error:
        report.note_outage(error)
    return report


def load_tables(deployment: Deployment, limits: Limits, tables: Sequence[TableWork]) -> Report:
    """Give each table its turn, with a share of the time. Work that runs have crashed on comes after all the rest."""
    report = Report()
    damaged = [work for work in tables if work.damage]
    working = [work for work in references_first(tables) if work.has_work and _is_mine(work, limits)]
    working = [work for work in working if not work.damage]
    with deployment.keep_warehouse_open():
        for position, work in enumerate(working):
            work.narrow(limits)
            _take_turn(deployment, limits, work, turns_left=len(working) - position)
    if any(POISON.is_reached(work.crash_count) for work in working):
        report.add(notify(deployment, tables))  # This run is likely to crash too.
    risky: set[str] = set()
    for work in working:
        joins_risky_table = any(reference.name in risky for reference in work.references.values())
        if work.crash_count or (work.queue.pending and joins_risky_table):
            risky.add(work.name)
            for risk in [Risk.POISON_BATCHES] if work.queue.in_order else [Risk.DROPS, Risk.POISON_BATCHES]:
                work.allow(risk)
                _take_turn(deployment, limits, work, turns_left=1)
    for work in [*damaged, *working]:
        report.add(work.report)
        report.files += work.waiting_results()
    report.add(notify(deployment, tables))
    return report


def _take_turn(deployment: Deployment, limits: Limits, work: TableWork, turns_left: int) -> None:
    if limits.out_of_time():
        work.hold_up_drops(OUT_OF_TIME)  # A source always gets one piece, or a backfill might never move.
        if not work.sources:
            return
    if (left := limits.seconds_left()) is not None:
        limits = replace(limits, deadline=time.monotonic() + left / turns_left)
    try:
        load_table(Context.of(deployment, limits, work.report), work)
        if work.journal.has_files_to_place and work.integrations and not work.journal.batches_to_commit:
            deployment.place_late_files(deployment, work)
    except LeaseLost:
        work.report.busy = True
        work.hold_up(BUSY)
    except Outage as error:
        work.report.note_outage(error)
        work.hold_up(fault(error))
    except DamagedState as error:
        work.hold_up_for_damage(str(error))
    except Exception as error:
        # Its lease stays, so the next run counts this as a crash. The other tables need not wait for that.
        work.report.outages.append(reason := own_fault(error))
        work.hold_up(fault(reason))


def _refuse_changed_keys(deployment: Deployment, journals: Mapping[str, Journal]) -> None:
    try:
        refuse_changed_keys(deployment.config, deployment.warehouse, journals)
    except ConfigError as error:
        with suppress(Outage):  # The notice is kept for the next run.
            tell(deployment, [concerns.wrong_config(str(error))])
        raise


def _left_in_place(arrivals: Arrivals, selection: PassSelection, limits: Limits) -> Report:
    """Report the files that are no drop yet, and the folders that could not be looked in."""
    waiting = [
        replace_fields(
            waiting_result(integration.name, stored.name, for_marker(integration)), missing_marker=integration.wait_for
        )
        for integration, stored in arrivals.unmarked
    ]
    waiting += [
        waiting_result(file.integration.name, file.stored.name, Reason(Wait.BEING_WRITTEN, file.reason))
        for file in arrivals.unfinished
    ]
    waiting += [
        replace_fields(
            waiting_result(file.integration.name, file.stored.name, Reason(Wait.MARKER, file.reason)),
            missing_marker=file.wanted,
        )
        for file in arrivals.unpaired
        if file.wanted
    ]
    return Report(
        files=[file for file in waiting if file.integration in selection.integrations and limits.is_mine(file.file)],
        unmatched=[stored.name for stored in arrivals.unmatched],
        outages=[
            f"{folder.name}: {folder.reason}"
            for folder, integrations in arrivals.unreadable
            if any(integration.name in selection.integrations for integration in integrations)
        ],
    )


def _will_load(config: Config, journals: Mapping[str, Journal], drop: Drop) -> bool:
    integration = config.integrations[drop.integration]
    if not (integration.enabled and integration.load_once):
        return integration.enabled
    return journals.get(journal_name(integration), Journal()).progress_of(drop.integration).admits(integration, drop)


def _work_by_table(
    config: Config,
    journals: Mapping[str, Journal],
    listed: Sequence[Drop],
    selection: PassSelection,
    source_for: Callable[[Integration], PullSource] | None,
) -> list[TableWork]:
    names = {name: journal_name(integration) for name, integration in config.integrations.items()}
    tables = {
        name: TableWork(name=name, integrations=[], journal=journals.get(name, Journal()))
        for name in [*names.values(), *journals]
    }
    for name, integration in config.integrations.items():
        work = tables[names[name]]
        work.integrations.append(integration)
        completed = integration.load_once and work.journal.progress_of(name).completed
        if source_for and name in selection.sources and not completed:
            work.sources.append(source_for(integration))
        for reference in config.references_of(integration):
            work.references[reference.name] = tables[names[reference.name]]
            work.references[reference.name].is_reference = True
    for drop in listed:
        tables[names[drop.integration]].listed.append(drop)
    for drop in selection.not_due:
        tables[names[drop.integration]].queue.not_due.append(drop)
    for drop in selection.drops:
        tables[names[drop.integration]].queue.pending[drop.id] = drop
    return list(tables.values())


def _is_mine(work: TableWork, limits: Limits) -> bool:
    # Every task needs the reference tables, so whichever comes first loads them.
    return not work.is_indivisible or work.is_reference or limits.is_mine(work.name)
