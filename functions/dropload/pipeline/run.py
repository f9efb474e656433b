"""One pass: list the bucket, give each table its turn, and send the mail."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from dropload.config.model import Config, Integration
from dropload.core.errors import ConfigError, Outage
from dropload.core.logs import logged_stage, own_fault
from dropload.core.results import Report
from dropload.pipeline.archive import archive_shared_markers, report_grown_files
from dropload.pipeline.context import UNLIMITED, Context, Deployment, Limits
from dropload.pipeline.key_guard import refuse_changed_keys
from dropload.pipeline.listing import Arrivals, LastScans, last_scans_of, list_drops, marker_wait
from dropload.pipeline.load import load_table
from dropload.pipeline.notify import concerns
from dropload.pipeline.notify.once import JOURNAL
from dropload.pipeline.notify.send import notify, tell
from dropload.pipeline.pull.port import Source
from dropload.pipeline.queue import OUT_OF_TIME, Risk, TableQueue, waiting_result
from dropload.pipeline.selection import EVERYTHING, Request, Selection, select
from dropload.state.attempts import POISON
from dropload.state.documents import DAMAGED, DamagedState
from dropload.state.drops import Drop
from dropload.state.journal import Journal, journal_name, read_journals
from dropload.state.leases import LeaseLost


def run_pass(
    deployment: Deployment,
    limits: Limits = UNLIMITED,
    request: Request = EVERYTHING,
    source_for: Callable[[Integration], Source] | None = None,
) -> Report:
    """Finish all open work, then load what is asked for and whatever must load before it.

    Raises Outage if the bucket cannot be listed. Every later fault is in the report.
    """
    config, bucket, now = deployment.config, deployment.bucket, deployment.clock()
    damaged: dict[str, str] = {}
    with logged_stage("list"):
        journals = read_journals(bucket, damaged)
        _refuse_changed_keys(deployment, journals)
        arrivals = list_drops(bucket, config, journals, now)
    listed = [drop for drop in arrivals.drops if _will_load(config, journals, drop)]
    selection = select(config, request, listed)
    with suppress(Outage):  # The files are watched for a day, so a later run looks again.
        report_grown_files(deployment, journals)
    queues = _queues(config, journals | {name: Journal() for name in damaged}, listed, selection, source_for)
    for queue in queues:
        if queue.name in damaged:
            queue.hold_up_for_damage(damaged[queue.name])
    report = load_tables(deployment, limits, queues)
    report.add(_left_in_place(arrivals, selection, limits))
    try:
        archive_shared_markers(bucket, arrivals.shared_markers, report)
        if not bucket.dates_uploads:
            # A drop that stays behind must keep its date, so its integration's scan is not recorded.
            behind = {drop.integration for queue in queues for drop in queue.pending.values()}
            behind |= {each.name for _, integrations in arrivals.unreadable for each in integrations}
            last_scans_of(bucket).update(LastScans.record, selection.integrations - behind, now)
    except Outage as error:
        report.note_outage(error)
    try:
        found = [*request.faults, *concerns.concerns_of(config, arrivals, queues, deployment.clock())]
        # Only work rebuilds a document, so an idle run on a cloud bucket saves this call.
        if (config.notify or config.alerts) and (report.files or not bucket.dates_uploads):
            found.append(concerns.rebuilt_documents(each.name for each in bucket.under(DAMAGED)))
        saw_everything = request.only is None and limits.task_count == 1 and not report.busy
        told = journals.get(JOURNAL, Journal())
        lasting = concerns.lasting_keys(arrivals, found if saw_everything else None) if told.told else {}
        tell(deployment, found, lasting, last_seen=told)
    except Outage as error:
        report.note_outage(error)
    return report


def load_tables(deployment: Deployment, limits: Limits, queues: Sequence[TableQueue]) -> Report:
    """Give each table its turn, with a share of the time. Work that runs have crashed on comes after all the rest."""
    report = Report()
    damaged = [queue for queue in queues if queue.damage]
    working = [it for it in _references_first(queues) if it.has_work and _is_mine(it, limits) and not it.damage]
    for place, queue in enumerate(working):
        queue.narrow(limits)
        _take_turn(deployment, limits, queue, turns_left=len(working) - place)
    if any(POISON.is_reached(queue.crash_count) for queue in working):
        report.add(notify(deployment, queues))  # this run is likely to crash too
    risky: set[str] = set()
    for queue in working:
        if queue.crash_count or (queue.pending and any(each.name in risky for each in queue.references.values())):
            risky.add(queue.name)
            for risk in [Risk.POISON_BATCHES] if queue.in_order else [Risk.DROPS, Risk.POISON_BATCHES]:
                queue.allow(risk)
                _take_turn(deployment, limits, queue, turns_left=1)
    for queue in [*damaged, *working]:
        report.add(queue.report)
        report.files += queue.waiting_results()
    report.add(notify(deployment, queues))
    return report


def _take_turn(deployment: Deployment, limits: Limits, queue: TableQueue, turns_left: int) -> None:
    if limits.out_of_time():
        queue.hold_up(OUT_OF_TIME, sources=False)  # a source always gets one piece, or a backfill might never move
        if not queue.sources:
            return
    if (left := limits.seconds_left()) is not None:
        limits = replace(limits, deadline=time.monotonic() + left / turns_left)
    try:
        load_table(Context.of(deployment, limits, queue.report), queue)
    except LeaseLost:
        queue.report.busy = True
        queue.hold_up("Another run is loading this table.")
    except Outage as error:
        queue.report.note_outage(error)
        queue.hold_up(str(error), fault=True)
    except DamagedState as error:
        queue.hold_up_for_damage(str(error))
    except Exception as error:
        # Its lease stays, so the next run counts this as a crash. The other tables need not wait for that.
        queue.report.outages.append(reason := own_fault(error))
        queue.hold_up(reason, fault=True)


def _refuse_changed_keys(deployment: Deployment, journals: Mapping[str, Journal]) -> None:
    try:
        refuse_changed_keys(deployment, journals)
    except ConfigError as error:
        with suppress(Outage):  # The notice is kept for the next run.
            tell(deployment, [concerns.wrong_config(str(error))])
        raise


def _left_in_place(arrivals: Arrivals, selection: Selection, limits: Limits) -> Report:
    """The files that are no drop yet, and the folders that could not be looked in."""
    waiting = [
        replace_fields(waiting_result(each.name, stored.name, marker_wait(each)), missing_marker=each.wait_for)
        for each, stored in arrivals.unmarked
    ]
    waiting += [waiting_result(each.integration.name, each.stored.name, each.reason) for each in arrivals.unfinished]
    return Report(
        files=[each for each in waiting if each.integration in selection.integrations and limits.is_mine(each.file)],
        outages=[
            f"{folder.name}: {folder.reason}"
            for folder, integrations in arrivals.unreadable
            if any(each.name in selection.integrations for each in integrations)
        ],
    )


def _will_load(config: Config, journals: Mapping[str, Journal], drop: Drop) -> bool:
    integration = config.integrations[drop.integration]
    if not (integration.enabled and integration.load_once):
        return integration.enabled
    return journals.get(journal_name(integration), Journal()).progress_of(drop.integration).admits(integration, drop)


def _queues(
    config: Config,
    journals: Mapping[str, Journal],
    listed: Sequence[Drop],
    selection: Selection,
    source_for: Callable[[Integration], Source] | None,
) -> list[TableQueue]:
    names = {name: journal_name(each) for name, each in config.integrations.items()}
    queues = {
        name: TableQueue(name=name, journal=journals.get(name, Journal())) for name in [*names.values(), *journals]
    }
    for name, integration in config.integrations.items():
        queue = queues[names[name]]
        queue.integrations.append(integration)
        completed = integration.load_once and queue.journal.progress_of(name).completed
        if source_for and name in selection.sources and not completed:
            queue.sources.append(source_for(integration))
        for reference in config.references_of(integration):
            queue.references[reference.name] = queues[names[reference.name]]
            queue.references[reference.name].is_reference = True
    for drop in listed:
        queues[names[drop.integration]].listed.append(drop)
    for drop in selection.not_due:
        queues[names[drop.integration]].not_due.append(drop)
    for drop in selection.drops:
        queues[names[drop.integration]].pending[drop.id] = drop
    return list(queues.values())


def _is_mine(queue: TableQueue, limits: Limits) -> bool:
    # Every task needs the reference tables, so whichever comes first loads them.
    return not queue.is_indivisible or queue.is_reference or limits.is_mine(queue.name)


def _references_first(queues: Sequence[TableQueue]) -> list[TableQueue]:
    """The queues with each after those that it joins, and otherwise the lightest first.

    The busiest table then gets all the time that the others leave.
    """
    seen: set[str] = set()
    ordered: list[TableQueue] = []

    def add(queue: TableQueue) -> None:
        if queue.name not in seen:
            seen.add(queue.name)
            for reference in queue.references.values():
                add(reference)
            ordered.append(queue)

    for queue in sorted(queues, key=lambda it: (bool(it.sources), sum(drop.size for drop in it.pending.values()))):
        add(queue)
    return ordered
