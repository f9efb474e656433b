"""The status of each integration and job, read from the state and the bucket. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import date, timedelta
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from dropload.app.days import read_days, read_misses
from dropload.app.features import shown_integrations
from dropload.app.missing_rows import Logs
from dropload.app.status_types import (
    LATE,
    TROUBLED,
    DayStatus,
    IntegrationStatus,
    ProblemKind,
    Statuses,
    StatusProblem,
    Unmatched,
    Waiting,
)
from dropload.config.matching import PatternIndex
from dropload.config.model import Integration, Strategy
from dropload.core.clock import iso
from dropload.core.errors import ConfigError, Outage, did_you_mean
from dropload.core.results import Status
from dropload.core.text import counted
from dropload.deadlines.misses import Miss
from dropload.deadlines.notices import describe
from dropload.deadlines.overdue import overdue_since
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import read_failed
from dropload.pipeline.listing import Arrivals, list_drops
from dropload.pipeline.notify.concerns import LONG_WAIT
from dropload.pipeline.uploads import not_loaded
from dropload.pipeline.waiting import for_marker, for_missing_reference, for_reference_to_load
from dropload.state.batches import Batch
from dropload.state.deliveries import Delivery
from dropload.state.documents import DamagedState
from dropload.state.drops import Drop
from dropload.state.holdings import last_load_of
from dropload.state.journal import Journal, journal_name, read_journals
from dropload.state.progress import Progress

if TYPE_CHECKING:
    from dropload.jobs.status import JobStatuses

LATE_AFTER = timedelta(hours=2)  # Hourly runs have then missed it twice.
_MISSES_SHOWN = 5


def read_statuses(deployment: Deployment, name: str | None = None) -> Statuses:
    """Return the status of everything, or of only the named integration or job. Raises ConfigError."""
    return _Survey(deployment).statuses(name)


def read_day_status(deployment: Deployment, name: str, day: date) -> DayStatus:
    (found,) = read_days(deployment, name, day, day)
    status = read_statuses(deployment, name).integrations[name]
    files = [delivery.name for delivery in found.deliveries] or [upload.name for upload in found.not_loaded]
    return DayStatus(**asdict(status), day=found.day, complete=found.complete, day_state=found.state, day_files=files)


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
        self._logs = Logs(deployment)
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
        ordered = dict(sorted(statuses.items(), key=lambda item: _urgency(item[1])))
        return Statuses(ordered, unmatched, self._jobs, self._late, list(self._other_problems(shown)))

    def _read_jobs(self) -> None:
        from dropload.jobs.status import read_job_statuses

        try:
            self._jobs = read_job_statuses(self._deployment)
            self._late = _late_jobs(self._deployment, self._jobs)
        except DamagedState as error:
            self._schedules_damage = str(error)

    def _status_of(self, integration: Integration) -> IntegrationStatus:
        name, journal = integration.name, self._journal_of(integration)
        fault, progress = self._fault_of(integration, journal), journal.progress_of(name)
        lost: list[Delivery] = []
        set_aside: dict[str, int] = {}
        misses: list[Miss] = []
        warned_of: list[Delivery] = []
        try:
            progress, lost = self._progress_by_log(integration, journal), self._logs.lost(integration, journal)
            set_aside = {rows.name: rows.rows for rows in self._logs.set_aside(integration, journal)}
            warned_of = self._logs.warned_of(integration, journal)
            if integration.expect:
                pending = not_loaded(integration, journal, self._arrivals, self._failed_drops)
                misses = read_misses(self._deployment, integration, journal, pending)
        except DamagedState as error:
            fault = fault or str(error)
        waiting = [*self._waiting_drops(integration, journal, fault), *self._not_yet_drops[name]]
        if not integration.enabled:
            waiting = [
                Waiting(wait.file, wait.since, "The integration is paused.", on_purpose=True) for wait in waiting
            ]
        unsent = sum(notice.topic == name for notice in journal.notices)
        problems = [
            *self._hold_ups(integration, fault, waiting),
            *self._failures(integration, progress),
            *_missing_rows(name, lost, set_aside),
            *_missed_deadlines(integration, misses),
            *map(_unusual, warned_of),
            *self._delays(integration, progress, [] if fault else waiting),
            *_unfinished_work(name, journal, unsent),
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

    def _hold_ups(
        self, integration: Integration, fault: str | None, waiting: Sequence[Waiting]
    ) -> Iterator[StatusProblem]:
        if fault:
            yield StatusProblem(ProblemKind.FAULT, f"It waits on a fault: {fault}")
        elif self._drops[integration.name] and not all(wait.on_purpose for wait in waiting):
            for reference in self._config.references_of(integration):
                if trouble := self._trouble_with(reference):
                    yield StatusProblem(ProblemKind.REFERENCE, f"Its files wait for '{reference.name}', {trouble}")

    def _trouble_with(self, reference: Integration) -> str | None:
        """Say why the next run will not make a reference table ready, as the end of a sentence."""
        journal = self._journal_of(reference)
        if fault := self._fault_of(reference, journal):
            return f"which is held up: {fault}"
        if self._has_work(reference) or not self._is_missing(reference):
            return None
        if journal.progress_of(reference.name).last_load:
            remedy = f" `dropload reload {reference.name}` restores it." if reference.file_name else ""
            return f"whose table {reference.table.name} is gone.{remedy}"
        if self._failed.get(reference.name) or journal.progress_of(reference.name).failed_in:
            return "whose first load failed."
        return None if reference.enabled else "which is paused and has never loaded."

    def _has_work(self, integration: Integration) -> bool:
        has_drops = integration.enabled and self._drops[integration.name]
        return bool(has_drops) or any(batch.plan for batch in self._journal_of(integration).batches)

    def _is_missing(self, reference: Integration) -> bool:
        with suppress(Outage):  # The next run reports that, if it lasts.
            return self._deployment.warehouse.identity(reference.table) is None
        return False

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
            yield StatusProblem(ProblemKind.OVERDUE, f"No rows have loaded since {iso(since)}.")
        if integration.name in self._late:
            yield LATE
        if stale := [wait for wait in waiting if not wait.on_purpose and self._now - wait.since >= LONG_WAIT]:
            text = f"{counted(len(stale), 'file')} waiting for over a day. {stale[0].file}: {stale[0].reason}"
            yield StatusProblem(ProblemKind.LONG_WAIT, text)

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
        reasons = [
            attempts.reason for attempts in (*own, *(shared if has_work else ())) if attempts and attempts.reason
        ]
        for folder, reaching in self._arrivals.unreadable:
            if integration in reaching:
                reasons.append(f"{folder.name}: {folder.reason}")
        if has_work and integration.file_name:
            try:
                _ = self._logs.last_written(integration, journal).head
            except DamagedState as error:
                return str(error)
        return next(iter(reasons), None)

    def _waiting_drops(self, integration: Integration, journal: Journal, fault: str | None) -> Iterator[Waiting]:
        for batch in _open_batches(journal, integration.name):
            reason = (batch.attempts and batch.attempts.reason) or fault or "A run has begun to load it."
            yield from (
                Waiting(part.name, staged.drop.dated, reason) for staged in batch.drops for part in staged.drop.parts
            )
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
        """Return the reason that a run would give for a drop with no fault, and whether the wait is meant."""
        timing = self._jobs.integrations.get(integration.name) if self._jobs else None
        if timing and not timing.due:
            return f"It is not due{f' until {iso(timing.next_time)}' if timing.next_time else ''}.", True
        for reference in self._config.references_of(integration):
            if self._has_work(reference) or self._fault_of(reference, self._journal_of(reference)):
                return for_reference_to_load(reference).text, False
            if self._is_missing(reference):
                return for_missing_reference(reference).text, False
        return "The next run takes it.", False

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


def _missing_rows(name: str, lost: Sequence[Delivery], set_aside: Mapping[str, int]) -> Iterator[StatusProblem]:
    if lost:
        rows = counted(sum(delivery.rows for delivery in lost), "row")
        yield StatusProblem(
            ProblemKind.LOST,
            f"Its table was dropped or emptied, and lacks {rows} of {counted(len(lost), 'earlier load')}. "
            f"`dropload reload {name}` restores them, and `dropload dismiss {name}` does without them.",
        )
    if set_aside:
        text = f"{counted(sum(set_aside.values()), 'row')} set aside, the last in {[*set_aside][-1]}."
        yield StatusProblem(ProblemKind.SET_ASIDE, text)


def _missed_deadlines(integration: Integration, misses: Sequence[Miss]) -> Iterator[StatusProblem]:
    if earlier := misses[:-_MISSES_SHOWN]:
        text = f"{counted(len(earlier), 'earlier deadline')} missed, from {earlier[0].deadline.day} on."
        yield StatusProblem(ProblemKind.MISSING, text)
    for miss in misses[-_MISSES_SHOWN:]:
        remedy = f"`dropload dismiss {integration.name} --day {miss.deadline.day}` does without it."
        yield StatusProblem(ProblemKind.MISSING, f"{describe(integration, miss)} {remedy}")


def _unusual(delivery: Delivery) -> StatusProblem:
    seen = " ".join(warning.cause for warning in delivery.warnings)
    return StatusProblem(
        ProblemKind.UNUSUAL,
        f"{delivery.name} loaded, but looks unusual. {seen} `dropload undo {delivery.id}` takes it back, "
        f"and `dropload dismiss {delivery.id}` accepts it.",
    )


def _unfinished_work(name: str, journal: Journal, unsent: int) -> Iterator[StatusProblem]:
    unmoved = [batch for batch in journal.batches if batch.record and batch.integration == name]
    if unmoved and (attempts := unmoved[-1].attempts):
        staged = unmoved[-1].drops[0]
        text = f"{staged.drop.name} is {staged.status}, but cannot be moved. {attempts.reason}"
        # A failed file gets its failure record only once it has been moved.
        has_failed = any(staged.status is Status.FAILED for batch in unmoved for staged in batch.drops)
        yield StatusProblem(ProblemKind.FAILED_FILES if has_failed else ProblemKind.UNMOVED, text)
    if unsent:
        yield StatusProblem(ProblemKind.UNSENT, f"{counted(unsent, 'notice')} could not be sent yet.")


def _open_batches(journal: Journal, name: str) -> list[Batch]:
    """Return the integration's batches, less those whose files have been dealt with and need only be moved."""
    return [batch for batch in journal.batches if batch.integration == name and not batch.record]


def _not_yet_drops(arrivals: Arrivals) -> Mapping[str, Sequence[Waiting]]:
    waiting = defaultdict(list)
    for integration, stored in arrivals.unmarked:
        waiting[integration.name].append(Waiting(stored.name, stored.uploaded, for_marker(integration).text))
    for file in arrivals.unfinished:
        waiting[file.integration.name].append(Waiting(file.stored.name, file.stored.uploaded, file.reason))
    for alone in arrivals.unpaired:
        waiting[alone.integration.name].append(Waiting(alone.stored.name, alone.stored.uploaded, alone.reason))
    return waiting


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
    if problems & {ProblemKind.FAILED_FILES, ProblemKind.FAILED_PULL, ProblemKind.FAILED_JOB}:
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
