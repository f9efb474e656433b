"""Which files have yet to load, and what holds them up. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from dropload.app.missing_rows import Logs
from dropload.app.status_types import (
    ProblemKind,
    ShowTime,
    StatusProblem,
    Waiting,
)
from dropload.config.model import Integration, Strategy
from dropload.core.errors import Outage
from dropload.pipeline.context import Deployment
from dropload.pipeline.listing import Arrivals
from dropload.pipeline.waiting import for_marker, for_missing_reference, for_reference_to_load
from dropload.state.batches import Batch
from dropload.state.documents import DamagedState
from dropload.state.drops import Drop
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name

if TYPE_CHECKING:
    from dropload.jobs.status import JobStatuses


class Queue:
    """The files that wait in one reading of the bucket. `damaged` and `failed` are by journal and by integration."""

    def __init__(
        self,
        deployment: Deployment,
        *,
        journals: Mapping[str, Journal],
        arrivals: Arrivals,
        logs: Logs,
        damaged: Mapping[str, str],
        schedules_damage: str | None,
        failed: Mapping[str, Sequence[str]],
        jobs: "JobStatuses | None",
        show_time: ShowTime,
    ) -> None:
        self._deployment, self._config = deployment, deployment.config
        self._journals, self._arrivals, self._logs = journals, arrivals, logs
        self._damaged, self._schedules_damage = damaged, schedules_damage
        self._failed, self._jobs, self._show_time = failed, jobs, show_time
        self._not_yet_drops = _not_yet_drops(arrivals)
        self._drops: dict[str, list[Drop]] = defaultdict(list)
        for drop in arrivals.drops:
            self._drops[drop.integration].append(drop)

    def waiting(self, integration: Integration, fault: str | None) -> list[Waiting]:
        """Return the integration's files that have yet to load, each with its reason."""
        drops = self._waiting_drops(integration, self.journal_of(integration), fault)
        waiting = [*drops, *self._not_yet_drops[integration.name]]
        if integration.enabled:
            return waiting
        return [Waiting(wait.file, wait.since, "The integration is paused.", on_purpose=True) for wait in waiting]

    def hold_ups(
        self, integration: Integration, fault: str | None, waiting: Sequence[Waiting]
    ) -> Iterator[StatusProblem]:
        """Yield the fault or the reference tables that keep the integration's files from loading."""
        if fault:
            yield StatusProblem(ProblemKind.FAULT, f"It waits on a fault: {fault}")
        elif self._drops[integration.name] and not all(wait.on_purpose for wait in waiting):
            for reference in self._config.references_of(integration):
                if trouble := self._trouble_with(reference):
                    yield StatusProblem(ProblemKind.REFERENCE, f"Its files wait for '{reference.name}', {trouble}")

    def _trouble_with(self, reference: Integration) -> str | None:
        """Say why the next run will not make a reference table ready, as the end of a sentence."""
        journal = self.journal_of(reference)
        if fault := self.fault_of(reference, journal):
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
        return bool(has_drops) or any(batch.plan for batch in self.journal_of(integration).batches)

    def _is_missing(self, reference: Integration) -> bool:
        with suppress(Outage):  # The next run reports that, if it lasts.
            return self._deployment.warehouse.identity(reference.table) is None
        return False

    def journal_of(self, integration: Integration) -> Journal:
        return self._journals.get(journal_name(integration)) or Journal()

    def fault_of(self, integration: Integration, journal: Journal) -> str | None:
        """Return the reason of the fault that holds the integration up, if there is one."""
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
            return f"It is not due{f' until {self._show_time(timing.next_time)}' if timing.next_time else ''}.", True
        for reference in self._config.references_of(integration):
            if self._has_work(reference) or self.fault_of(reference, self.journal_of(reference)):
                return for_reference_to_load(reference).text, False
            if self._is_missing(reference):
                return for_missing_reference(reference).text, False
        return "The next run takes it.", False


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
