"""The status of each integration and job, read from the state and the bucket. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from datetime import date, timedelta
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from dropload.app.days import read_days, read_misses
from dropload.app.features import shown_integrations
from dropload.app.missing_rows import Logs
from dropload.app.status_problems import missed_deadlines, missing_rows, unfinished_work, unusual_delivery
from dropload.app.status_queue import Queue
from dropload.app.status_types import (
    LATE,
    TROUBLED,
    DayStatus,
    Ignored,
    IntegrationStatus,
    ProblemKind,
    ShowTime,
    Statuses,
    StatusProblem,
    Unmatched,
    Waiting,
)
from dropload.config.matching import PatternIndex
from dropload.config.model import Integration
from dropload.core.clock import iso
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.text import counted
from dropload.deadlines.misses import Miss
from dropload.deadlines.overdue import overdue_since
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import read_failed
from dropload.pipeline.listing import list_drops
from dropload.pipeline.notify.concerns import LONG_WAIT
from dropload.pipeline.uploads import not_loaded
from dropload.state.deliveries import Delivery
from dropload.state.documents import DamagedState
from dropload.state.holdings import last_load_of
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name, read_journals
from dropload.state.progress import Progress

if TYPE_CHECKING:
    from dropload.jobs.status import JobStatuses

LATE_AFTER = timedelta(hours=2)  # Hourly runs have then missed it twice.


def read_statuses(
    deployment: Deployment,
    name: str | None = None,
    *,
    show_time: ShowTime = iso,
    logs: Logs | None = None,
    with_deadlines: bool = True,
) -> Statuses:
    """Return the status of everything, or of only the named integration or job. Raises ConfigError.

    `show_time` writes the times that problems and reasons mention. `logs` is for a caller that reads them too.
    Without deadlines no day is missing, which spares going through each table's whole log.
    """
    with deployment.keep_warehouse_open():
        return _Survey(deployment, show_time, logs or Logs(deployment), with_deadlines=with_deadlines).statuses(name)


def read_day_status(deployment: Deployment, name: str, day: date) -> DayStatus:
    (found,) = read_days(deployment, name, day, day)
    status = read_statuses(deployment, name).integrations[name]
    files = [delivery.name for delivery in found.deliveries] or [upload.name for upload in found.not_loaded]
    return DayStatus(**asdict(status), day=found.day, complete=found.complete, day_state=found.state, day_files=files)


class _Survey:
    """One reading of the bucket, from which every status follows."""

    def __init__(self, deployment: Deployment, show_time: ShowTime, logs: Logs, *, with_deadlines: bool) -> None:
        self._show_time, self._logs, self._with_deadlines = show_time, logs, with_deadlines
        self._deployment, self._config, self._now = deployment, deployment.config, deployment.clock()
        self._damaged: dict[str, str] = {}
        self._journals = read_journals(deployment.bucket, self._damaged)
        self._arrivals = list_drops(deployment.bucket, self._config, self._journals, self._now)
        self._patterns = PatternIndex(self._config.integrations.values())
        self._failed: dict[str, list[str]] = defaultdict(list)
        self._failed_drops = read_failed(deployment).drops
        for failed in self._failed_drops:
            if failed.is_open:
                self._failed[failed.integration] += failed.files
        self._jobs: JobStatuses | None = None
        self._late: list[str] = []
        self._schedules_damage: str | None = None
        if self._config.uses_jobs:
            self._read_jobs()
        self._queue = Queue(
            deployment,
            journals=self._journals,
            arrivals=self._arrivals,
            logs=self._logs,
            damaged=self._damaged,
            schedules_damage=self._schedules_damage,
            failed=self._failed,
            jobs=self._jobs,
            show_time=show_time,
        )

    def statuses(self, only: str | None) -> Statuses:
        shown = shown_integrations(self._config)
        known = [*shown, *(self._jobs.jobs if self._jobs else ())]
        if only is not None and only not in known:
            raise ConfigError(f"There is no integration or job '{only}'.{did_you_mean(only, known)}")
        statuses = {name: self._status_of(integration) for name, integration in shown.items() if only in (None, name)}
        unmatched = []
        for stored in self._arrivals.unmatched:
            near = self._patterns.nearest(stored.name)
            unmatched.append(
                Unmatched(stored.name, stored.uploaded, *((near.name, near.file_name) if near else (None, None)))
            )
        if only is not None:
            unmatched = [stray for stray in unmatched if stray.nearest_integration == only]
            return Statuses(statuses, unmatched, self._jobs and self._jobs.only(only), self._late, [])
        ignored = [Ignored(stored.name, stored.uploaded) for stored in self._arrivals.ignored]
        ordered = dict(sorted(statuses.items(), key=lambda item: _urgency(item[1])))
        return Statuses(ordered, unmatched, self._jobs, self._late, list(self._other_problems(shown)), ignored)

    def _read_jobs(self) -> None:
        from dropload.jobs.status import read_job_statuses

        try:
            self._jobs = read_job_statuses(self._deployment)
            self._late = _late_jobs(self._deployment, self._jobs)
        except DamagedState as error:
            self._schedules_damage = str(error)

    def _status_of(self, integration: Integration) -> IntegrationStatus:
        name, journal = integration.name, self._queue.journal_of(integration)
        fault, progress = self._queue.fault_of(integration, journal), journal.progress_of(name)
        lost: list[Delivery] = []
        set_aside: dict[str, int] = {}
        misses: list[Miss] = []
        warned_of: list[Delivery] = []
        try:
            progress, lost = self._progress_by_log(integration, journal), self._logs.lost(integration, journal)
            set_aside = {rows.name: rows.rows for rows in self._logs.set_aside(integration, journal)}
            warned_of = self._logs.warned_of(integration, journal)
            if integration.expect and self._with_deadlines:
                pending = not_loaded(integration, journal, self._arrivals, self._failed_drops)
                misses = read_misses(self._deployment, integration, journal, pending)
        except DamagedState as error:
            fault = fault or str(error)
        waiting = self._queue.waiting(integration, fault)
        unsent = sum(notice.topic == name for notice in journal.notices)
        problems = [
            *self._queue.hold_ups(integration, fault, waiting),
            *self._failures(integration, progress),
            *missing_rows(name, lost, set_aside),
            *missed_deadlines(integration, misses),
            *map(unusual_delivery, warned_of),
            *self._delays(integration, progress, [] if fault else waiting),
            *unfinished_work(name, journal, unsent),
        ]
        return IntegrationStatus(
            status=_word_for(integration, progress, {problem.kind for problem in problems}),
            problems=problems,
            last_load=progress.last_load,
            last_file=progress.last_file,
            last_rows=progress.last_rows,
            files_waiting=[wait.file for wait in waiting],
            waiting=waiting,
            waiting_on=fault,
            failed_files=self._failed.get(name, []),
            set_aside=set_aside,
            missing=sorted({miss.deadline.day for miss in misses}),
            unusual=[delivery.label for delivery in warned_of],
            unsent_notices=unsent,
        )

    def _progress_by_log(self, integration: Integration, journal: Journal) -> Progress:
        """Return the integration's progress, with the last load as the log has it rather than the journal's copy."""
        progress = copy(journal.progress_of(integration.name))
        if integration.file_name and (log := self._logs.last_written(integration, journal)).head.count:
            progress.take_last_load(last_load_of(self._deployment.bucket, integration, log))
        return progress

    def _failures(self, integration: Integration, progress: Progress) -> Iterator[StatusProblem]:
        if failed := self._failed.get(integration.name):
            text = f"{counted(len(failed), 'file')} in Failed/, the last of them {failed[-1]}."
            yield StatusProblem(ProblemKind.FAILED_FILES, text)
        if progress.failed_in and not integration.file_name:
            yield StatusProblem(ProblemKind.FAILED_PULL, "Its last load failed.")
        after_load = self._jobs.after_loads.get(integration.name) if self._jobs else None
        if after_load and after_load.status == "Failed" and after_load.last_error:
            yield StatusProblem(ProblemKind.FAILED_JOB, f"Its after_load failed: {after_load.last_error}")

    def _delays(
        self, integration: Integration, progress: Progress, waiting: Sequence[Waiting]
    ) -> Iterator[StatusProblem]:
        if since := overdue_since(integration, progress, self._now):
            yield StatusProblem(ProblemKind.OVERDUE, f"No rows have loaded since {self._show_time(since)}.")
        if integration.name in self._late:
            yield LATE
        if stale := [wait for wait in waiting if not wait.on_purpose and self._now - wait.since >= LONG_WAIT]:
            text = f"{counted(len(stale), 'file')} waiting for over a day. {stale[0].file}: {stale[0].reason}"
            yield StatusProblem(ProblemKind.LONG_WAIT, text)

    def _other_problems(self, shown: Mapping[str, Integration]) -> Iterator[StatusProblem]:
        in_use = set(map(journal_name, shown.values()))
        damages = [damage for name, damage in self._damaged.items() if name not in in_use]
        yield from (StatusProblem(ProblemKind.FAULT, damage) for damage in (*damages, self._schedules_damage) if damage)
        for name in sorted(self._failed.keys() - shown.keys()):
            text = f"{counted(len(self._failed[name]), 'file')} in Failed/ of '{name}', which has left the config."
            yield StatusProblem(ProblemKind.FAILED_FILES, text)
        notices = (notice for journal in self._journals.values() for notice in journal.notices)
        if unsent := sum(notice.topic not in shown for notice in notices):
            text = f"{counted(unsent, 'notice')} about jobs or for the operators could not be sent yet."
            yield StatusProblem(ProblemKind.UNSENT, text)


def _late_jobs(deployment: Deployment, jobs: "JobStatuses") -> list[str]:
    from dropload.jobs.settings import integration_schedules, jobs_of
    from dropload.jobs.state import job_states_of

    config, now = deployment.config, deployment.clock()
    schedules = integration_schedules(config) | {
        name: job.schedule for name, job in jobs_of(config).items() if job.schedule
    }
    due = [name for name, timing in (jobs.jobs | jobs.integrations).items() if timing.due]
    states = job_states_of(deployment.bucket).read() if due else None
    return [
        name
        for name in due
        if states and states.of(name).timing_for(schedules[name], now).is_due(schedules[name], now - LATE_AFTER)
    ]


def _word_for(integration: Integration, progress: Progress, problems: set[ProblemKind]) -> str:
    if not integration.enabled and ProblemKind.FAILED_JOB not in problems:
        return "Paused"
    if problems & {ProblemKind.FAULT, ProblemKind.REFERENCE}:
        return "Held Up"
    if problems & {ProblemKind.FAILED_FILES, ProblemKind.FAILED_PULL, ProblemKind.FAILED_JOB, ProblemKind.OUT_OF_PLACE}:
        return "Failed"
    if ProblemKind.LOST in problems:
        return "Rows Lost"
    if integration.load_once and progress.completed:
        return "Completed"
    if problems & {ProblemKind.OVERDUE, ProblemKind.MISSING}:
        return "Overdue"
    return "Data Received" if progress.last_load else "Waiting for Data"


def _urgency(status: IntegrationStatus) -> tuple[bool, int]:
    rank = TROUBLED.index(status.status) if status.status in TROUBLED else len(TROUBLED)
    return not status.problems, rank
