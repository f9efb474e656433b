"""The status of each job, `after_load` and scheduled integration. Nothing here writes."""

from datetime import datetime
from itertools import islice

from msgspec import Struct, field

from dropload.jobs.schedules import Schedule
from dropload.jobs.settings import after_load_name, integration_schedules, jobs_of
from dropload.jobs.state import JobLease, JobState, job_states_of
from dropload.pipeline.context import Deployment


class JobStatus(Struct, frozen=True, kw_only=True):
    """One job or schedule, as `status --json` prints it."""

    # Paused, Running, Failed, Waiting (to run again, or for the first time) or Completed.
    status: str = field(name="status")
    schedule: str | None = field(name="schedule")  # None for an `after_load`
    timezone: str | None = field(name="timezone")
    due: bool = field(name="due")  # the next run takes it
    next_times: list[datetime] = field(name="next_times")  # none once the schedule has ended, or while paused
    last_run: datetime | None = field(name="last_run")
    last_error: str | None = field(name="last_error")
    waiting_on: str | None = field(name="waiting_on")  # why its last try did not end

    @property
    def next_time(self) -> datetime | None:
        return next(iter(self.next_times), None)


class JobStatuses(Struct, frozen=True):
    jobs: dict[str, JobStatus]
    after_loads: dict[str, JobStatus]  # by integration
    integrations: dict[str, JobStatus]  # those with a schedule

    def by_job_name(self) -> dict[str, JobStatus]:
        return self.jobs | {after_load_name(name): status for name, status in self.after_loads.items()}

    def only(self, name: str) -> "JobStatuses":
        """Return what concerns one job or integration."""
        sections = (self.jobs, self.after_loads, self.integrations)
        return JobStatuses(*({name: section[name]} if name in section else {} for section in sections))


def read_job_statuses(deployment: Deployment, times: int = 1) -> JobStatuses:
    """Read the status of every job and scheduled integration, with the next `times` times of each schedule."""
    config, now = deployment.config, deployment.clock()
    states = job_states_of(deployment.bucket).read()
    for name in list(states.by_name):
        JobLease(deployment, name).evict_stale(states, store=False)
    statuses = JobStatuses({}, {}, {})
    for job in jobs_of(config).values():
        section = statuses.jobs if job.schedule else statuses.after_loads
        section[job.owner] = _job_status(states.of(job.name), job.schedule, job.enabled, now, times)
    for name, schedule in integration_schedules(config).items():
        enabled = config.integrations[name].enabled
        statuses.integrations[name] = _job_status(states.of(name), schedule, enabled, now, times)
    return statuses


def _job_status(state: JobState, schedule: Schedule | None, enabled: bool, now: datetime, times: int) -> JobStatus:
    due, next_times = state.pending, []
    if schedule and enabled:
        timing = state.timing_for(schedule, now)
        due |= timing.is_due(schedule, now)
        at_once = [now.replace(microsecond=0)] if timing.is_due(schedule, now) and timing.first_seen == now else []
        next_times = [*at_once, *islice(schedule.times_after(now, timing.first_seen), times)][:times]
    return JobStatus(
        status=_status(state, enabled),
        schedule=schedule.text if schedule else None,
        timezone=schedule.zone.key if schedule else None,
        due=enabled and due and not state.claim,
        next_times=next_times,
        last_run=state.last_run,
        last_error=state.last_error,
        waiting_on=state.attempts.reason if state.attempts else None,
    )


def _status(state: JobState, enabled: bool) -> str:
    if not enabled:
        return "Paused"
    if state.claim:
        return "Running"
    if state.last_error:
        return "Failed"
    return "Completed" if state.last_run and not state.pending else "Waiting"
