"""The status of each integration and job, read from the journals and the bucket. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec import Struct, field

from dropload.app.features import shown_integrations
from dropload.buckets.port import FAILED
from dropload.config.matching import PatternIndex
from dropload.config.model import Integration, Strategy
from dropload.core.clock import iso
from dropload.core.errors import Outage
from dropload.core.parallel import in_parallel
from dropload.core.text import counted
from dropload.deadlines.overdue import overdue_since
from dropload.pipeline.context import Deployment
from dropload.pipeline.listing import Arrivals, list_drops
from dropload.pipeline.notify.concerns import LONG_WAIT
from dropload.pipeline.waiting import for_marker, for_missing_reference, for_reference_to_load
from dropload.state.batches import Batch
from dropload.state.delivery_log import DeliveryLog
from dropload.state.documents import DamagedState
from dropload.state.drops import Drop
from dropload.state.failures import failure_ids, read_failure
from dropload.state.journal import Journal, journal_name, read_journals
from dropload.state.progress import Progress

if TYPE_CHECKING:
    from dropload.jobs.status import JobStatus, JobStatuses

LATE_AFTER = timedelta(hours=2)  # Hourly runs have then missed it twice.
_LATE = "Its scheduled time has passed, and no run has served it."
TROUBLED = ("Held Up", "Failed", "Overdue")  # the worst first


class Unmatched(Struct, frozen=True):
    """A file that no integration takes."""

    file: str
    uploaded: datetime
    nearest_integration: str | None
    nearest_pattern: str | None


class Waiting(Struct, frozen=True):
    """A file that has yet to load, and why."""

    file: str = field(name="file")
    since: datetime = field(name="since")
    reason: str = field(name="reason")
    on_purpose: bool = field(name="on_purpose", default=False)  # paused, completed or not due


class IntegrationStatus(Struct, frozen=True, kw_only=True):
    """One integration, as `status --json` prints it."""

    status: str = field(name="status")
    problems: list[str] = field(name="problems")  # A sentence for each reason why rows are or may be missing.
    last_load: datetime | None = field(name="last_load")
    last_file: str | None = field(name="last_file")
    last_rows: int = field(name="last_rows")
    files_waiting: list[str] = field(name="files_waiting")
    waiting: list[Waiting] = field(name="waiting")  # the same files
    waiting_on: str | None = field(name="waiting_on")  # the fault that holds them up
    failed_files: list[str] = field(name="failed_files")  # as they are named in Failed/
    set_aside: dict[str, int] = field(name="set_aside")  # rows, by the file that holds or lists them
    unsent_notices: int = field(name="unsent_notices")


class Statuses(Struct, frozen=True):
    integrations: dict[str, IntegrationStatus]  # those with problems first
    unmatched: list[Unmatched]
    jobs: "JobStatuses | None"
    late_jobs: list[str]  # jobs and scheduled integrations that have been due for LATE_AFTER
    problems: list[str]  # those that belong to no integration

    def job_problems(self) -> dict[str, list[str]]:
        """Of each job and `after_load`, by its name; those with any first, failures before the rest."""
        jobs = self.jobs.by_job_name() if self.jobs else {}
        problems = {name: _job_problems(each, late=name in self.late_jobs) for name, each in jobs.items()}
        return dict(sorted(problems.items(), key=lambda item: (not item[1], not jobs[item[0]].last_error)))

    def to_look_at(self) -> dict[str, int]:
        """How many there are of each kind of thing that has a problem. An `after_load` counts as its integration."""
        problems = self.job_problems()
        counts = {
            "integration": sum(bool(each.problems) for each in self.integrations.values()),
            "job": sum(bool(problems[name]) for name in (self.jobs.jobs if self.jobs else ())),
            "unmatched file": len(self.unmatched),
            "other problem": len(self.problems),
        }
        return {noun: count for noun, count in counts.items() if count}


def read_statuses(deployment: Deployment) -> Statuses:
    return _Survey(deployment).statuses()


class _Survey:
    """One reading of the bucket, from which every status follows."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._config, self._now = deployment, deployment.config, deployment.clock()
        self._damaged: dict[str, str] = {}
        self._journals = read_journals(deployment.bucket, self._damaged)
        self._arrivals = list_drops(deployment.bucket, self._config, self._journals, self._now)
        self._patterns = PatternIndex(self._config.integrations.values())
        self._drops: dict[str, list[Drop]] = defaultdict(list)
        for drop in self._arrivals.drops:
            self._drops[drop.integration].append(drop)
        self._not_yet_drops = _not_yet_drops(self._arrivals)
        self._failed = self._failed_files()
        self._jobs: JobStatuses | None = None
        self._late: list[str] = []
        self._schedules_damage: str | None = None
        if self._config.uses_jobs:
            self._read_jobs()

    def statuses(self) -> Statuses:
        shown = shown_integrations(self._config)
        statuses = {name: self._status_of(each) for name, each in shown.items()}
        unmatched = []
        for stored in self._arrivals.unmatched:
            near = self._patterns.nearest(stored.name)
            unmatched.append(
                Unmatched(stored.name, stored.uploaded, *((near.name, near.file_name) if near else (None, None)))
            )
        ordered = dict(sorted(statuses.items(), key=lambda item: _urgency(item[1])))
        return Statuses(ordered, unmatched, self._jobs, self._late, list(self._other_problems(shown)))

    def _read_jobs(self) -> None:
        from dropload.jobs.status import read_job_statuses

        try:
            self._jobs = read_job_statuses(self._deployment)
            self._late = _late_jobs(self._deployment, self._jobs)
        except DamagedState as error:
            self._schedules_damage = str(error)

    def _failed_files(self) -> dict[str, list[str]]:
        """By integration; a renamed one's go to whichever takes them now."""
        bucket = self._deployment.bucket
        records = failure_ids(bucket)
        there = {stored.name for stored in bucket.under(FAILED)} if records else set()
        owners = {}
        for failure in sorted(in_parallel(lambda it: read_failure(bucket, it), records), key=lambda it: it.uploaded):
            for name, archived in (part for part in failure.parts if part[1] in there):
                heirs = [] if failure.integration in self._config.integrations else self._patterns.takers(name)
                owners[archived] = heirs[0].name if heirs else failure.integration
        failed = defaultdict(list)
        for archived, owner in owners.items():
            failed[owner].append(archived)
        return failed

    def _status_of(self, integration: Integration) -> IntegrationStatus:
        name, journal = integration.name, self._journal_of(integration)
        progress = journal.progress_of(name)
        unmoved = [it for it in journal.batches if it.record and it.integration == name]
        fault = self._fault_of(integration, journal)
        waiting = [*self._waiting_drops(integration, journal, fault), *self._not_yet_drops[name]]
        if not integration.enabled:
            waiting = [Waiting(it.file, it.since, "The integration is paused.", on_purpose=True) for it in waiting]
        after_load = self._jobs.after_loads.get(name) if self._jobs else None
        after_load_error = after_load.last_error if after_load and after_load.status == "Failed" else None
        set_aside = {each: rows for each, rows in progress.set_aside.items() if self._deployment.bucket.find(each)}
        failed = self._failed.get(name, [])
        unsent = sum(notice.topic == name for notice in journal.notices)
        overdue = overdue_since(integration, progress, self._now)
        stale = [it for it in waiting if not it.on_purpose and self._now - it.since >= LONG_WAIT and not fault]
        problems = [
            fault and f"It waits on a fault: {fault}",
            failed and f"{counted(len(failed), 'file')} in Failed/, the last of them {failed[-1]}.",
            progress.failed_in and not failed and "Its last load failed.",
            after_load_error and f"Its after_load failed: {after_load_error}",
            overdue and f"No rows have loaded since {iso(overdue)}.",
            name in self._late and _LATE,
            stale and f"{counted(len(stale), 'file')} waiting for over a day. {stale[0].file}: {stale[0].reason}",
            set_aside and f"{counted(sum(set_aside.values()), 'row')} set aside, the last in {[*set_aside][-1]}.",
            *(
                f"{batch.drops[0].drop.name} is {batch.drops[0].status}, but cannot be moved. {batch.attempts.reason}"
                for batch in unmoved[-1:]
                if batch.attempts
            ),
            unsent and f"{counted(unsent, 'notice')} could not be sent yet.",
        ]
        return IntegrationStatus(
            status=_word_for(integration, progress, fault=fault, failed=bool(after_load_error), overdue=bool(overdue)),
            problems=[each for each in problems if isinstance(each, str) and each],
            last_load=progress.last_load,
            last_file=progress.last_file,
            last_rows=progress.last_rows,
            files_waiting=[each.file for each in waiting],
            waiting=waiting,
            waiting_on=fault,
            failed_files=failed,
            set_aside=set_aside,
            unsent_notices=unsent,
        )

    def _journal_of(self, integration: Integration) -> Journal:
        return self._journals.get(journal_name(integration)) or Journal()

    def _fault_of(self, integration: Integration, journal: Journal) -> str | None:
        name = integration.name
        if damage := self._damaged.get(journal_name(integration)) or (integration.schedule and self._schedules_damage):
            return damage
        batches = _open_batches(journal, name)
        own = [batch.attempts for batch in batches]
        own += [journal.attempts.get(drop.id) for drop in self._drops[name] if journal.attempts]
        own.append(journal.progress_of(name).pull_attempts)
        # Where order matters, a fault of any integration of the table holds up the drops of all.
        shared = [batch.attempts for batch in journal.batches if batch.plan and batch.strategy is not Strategy.APPEND]
        has_work = self._drops[name] or batches
        if has_work and (table := journal.progress_of(name).last_table):
            try:
                _ = DeliveryLog(self._deployment.bucket, journal_name(integration), table).head
            except DamagedState as error:
                return str(error)
        reasons = [each.reason for each in (*own, *(shared if has_work else ())) if each and each.reason]
        reasons += [f"{it.name}: {it.reason}" for it, reaching in self._arrivals.unreadable if integration in reaching]
        return next(iter(reasons), None)

    def _waiting_drops(self, integration: Integration, journal: Journal, fault: str | None) -> Iterator[Waiting]:
        for batch in _open_batches(journal, integration.name):
            reason = (batch.attempts and batch.attempts.reason) or fault or "A run has begun to load it."
            yield from (Waiting(part.name, it.drop.dated, reason) for it in batch.drops for part in it.drop.parts)
        if not (drops := self._drops[integration.name]):
            return
        progress, usual = journal.progress_of(integration.name), self._why_not_loaded(integration)
        for drop in drops:
            attempts = journal.attempts.get(drop.id)
            if not progress.admits(integration, drop):
                why = f"'{integration.name}' loads once, and has. `dropload reset` lets it load again.", True
            elif fault:
                why = (attempts and attempts.reason) or f"It is held up by a fault: {fault}", False
            else:
                why = usual
            yield from (Waiting(part.name, drop.dated, *why) for part in drop.parts)

    def _why_not_loaded(self, integration: Integration) -> tuple[str, bool]:
        """The reason that a run would give for a drop with no fault, and whether the wait is meant."""
        timing = self._jobs.integrations.get(integration.name) if self._jobs else None
        if timing and not timing.due:
            return f"It is not due{f' until {iso(timing.next_time)}' if timing.next_time else ''}.", True
        for reference in self._config.references_of(integration):
            journal = self._journal_of(reference)
            if (
                (reference.enabled and self._drops[reference.name])
                or any(batch.plan for batch in journal.batches)
                or self._fault_of(reference, journal)
            ):
                return for_reference_to_load(reference).text, False
            with suppress(Outage):  # The next run reports that, if it lasts.
                if self._deployment.warehouse.identity(reference.table) is None:
                    return for_missing_reference(reference).text, False
        return "The next run takes it.", False

    def _other_problems(self, shown: Mapping[str, Integration]) -> Iterator[str]:
        in_use = set(map(journal_name, shown.values()))
        yield from (damage for name, damage in self._damaged.items() if name not in in_use)
        if self._schedules_damage:
            yield self._schedules_damage
        for name in self._failed.keys() - shown.keys():
            yield f"{counted(len(self._failed[name]), 'file')} in Failed/ of '{name}', which has left the config."
        if unsent := sum(it.topic not in shown for journal in self._journals.values() for it in journal.notices):
            yield f"{counted(unsent, 'notice')} about jobs or for the operators could not be sent yet."


def _open_batches(journal: Journal, name: str) -> list[Batch]:
    """The integration's batches, less those whose files have been dealt with and need only be moved."""
    return [batch for batch in journal.batches if batch.integration == name and not batch.record]


def _not_yet_drops(arrivals: Arrivals) -> Mapping[str, Sequence[Waiting]]:
    waiting = defaultdict(list)
    for integration, stored in arrivals.unmarked:
        waiting[integration.name].append(Waiting(stored.name, stored.uploaded, for_marker(integration).text))
    for each in arrivals.unfinished:
        waiting[each.integration.name].append(Waiting(each.stored.name, each.stored.uploaded, each.reason))
    return waiting


def _late_jobs(deployment: Deployment, jobs: "JobStatuses") -> list[str]:
    from dropload.jobs.settings import integration_schedules, jobs_of
    from dropload.jobs.state import job_states_of

    config, now = deployment.config, deployment.clock()
    schedules = integration_schedules(config) | {
        name: it.schedule for name, it in jobs_of(config).items() if it.schedule
    }
    due = [name for name, each in (jobs.jobs | jobs.integrations).items() if each.due]
    states = job_states_of(deployment.bucket).read() if due else None
    return [
        name
        for name in due
        if states and states.of(name).timing_for(schedules[name], now).is_due(schedules[name], now - LATE_AFTER)
    ]


def _job_problems(job: "JobStatus", *, late: bool) -> list[str]:
    problems = [f"It failed: {job.last_error}"] if job.last_error else []
    if job.waiting_on and job.waiting_on != job.last_error:
        problems.append(f"It is to run again: {job.waiting_on}")
    return [*problems, _LATE] if late else problems


def _word_for(integration: Integration, progress: Progress, *, fault: str | None, failed: bool, overdue: bool) -> str:
    if not integration.enabled and not failed:
        return "Paused"
    if fault:
        return "Held Up"
    if failed or progress.failed_in:
        return "Failed"
    if integration.load_once and progress.completed:
        return "Completed"
    if overdue:
        return "Overdue"
    return "Data Received" if progress.last_load else "Waiting for Data"


def _urgency(status: IntegrationStatus) -> tuple[bool, int]:
    rank = TROUBLED.index(status.status) if status.status in TROUBLED else len(TROUBLED)
    return not status.problems, rank
