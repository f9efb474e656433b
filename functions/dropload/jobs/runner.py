"""A pass under a config with schedules or jobs: the integrations that are due, each `after_load`, then due jobs."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from dropload.core.errors import Outage
from dropload.core.results import Report
from dropload.jobs.catalog import Catalog
from dropload.jobs.loading import left_work, other_runs, share_of
from dropload.jobs.schedules import Schedule
from dropload.jobs.settings import Job, integration_schedules, jobs_of
from dropload.jobs.state import JobLease, JobState, JobStates, job_states_of
from dropload.jobs.worker import Services, Worker
from dropload.pipeline.context import Deployment, Limits
from dropload.pipeline.selection import Request
from dropload.state.attempts import Attempts
from dropload.state.journal_store import read_journals

_SHARE_FOR_LOADS = 3 / 4  # Loads get this share of the time, so that a long backlog does not starve the jobs.


def run_with_jobs(
    deployment: Deployment, limits: Limits, services: Services, only: Collection[str] | None = None
) -> Report:
    """Make one pass. With `only`, those integrations load whatever their schedules, and no scheduled job runs."""
    config, now = deployment.config, deployment.clock()
    schedules, jobs = integration_schedules(config), jobs_of(config)
    states = _survey(deployment, {**schedules, **{name: job.schedule for name, job in jobs.items()}}, now)
    due = {
        name
        for name, schedule in schedules.items()
        if config.integrations[name].enabled and states.of(name).timing_for(schedule, now).is_due(schedule, now, limits)
    }
    candidates = [job for job in jobs.values() if job.enabled and _may_be_due(job, states.of(job.name), now)]
    request = Request(not_due=schedules.keys() - due)
    if only is not None:
        request, due = Request(only=only), set()
        candidates = [job for job in candidates if not job.schedule and job.owner in only]
    left = limits.seconds_left()
    for_loads = replace(limits, deadline=time.monotonic() + left * _SHARE_FOR_LOADS) if left and candidates else limits
    report = services.load(deployment, for_loads, request)
    try:
        if due:
            _note_served(deployment, due, report, now, limits)
        if candidates:
            report.add(_run_jobs(deployment, limits, services, report, candidates, states))
    except Outage as error:
        report.note_outage(error)
    return report


def _survey(deployment: Deployment, schedules: Mapping[str, Schedule | None], now: datetime) -> JobStates:
    """Note new schedules and runs that have died. With neither, nothing is written."""
    states = job_states_of(deployment.bucket).update(JobStates.follow, schedules, now)
    for name in [name for name, state in states.by_name.items() if state.claim]:
        JobLease(deployment, name).evict_stale(states)
    return states


def _may_be_due(job: Job, state: JobState, now: datetime) -> bool:
    return state.pending or not job.schedule or state.timing_for(job.schedule, now).is_due(job.schedule, now)


def _note_served(deployment: Deployment, due: Collection[str], report: Report, now: datetime, limits: Limits) -> None:
    """Mark the schedules as served. An integration stays due until a pass leaves none of its work behind."""
    done = [
        integration.name
        for integration in map(deployment.config.integration, due)
        if not left_work(share_of(report, integration)) and not (report.busy and other_runs(deployment, integration))
    ]
    job_states_of(deployment.bucket).update(JobStates.serve, done, now, limits)


def _run_jobs(
    deployment: Deployment, limits: Limits, services: Services, loaded: Report, candidates: list[Job], states: JobStates
) -> Report:
    following = any(job.schedule is None for job in candidates)
    journals = read_journals(deployment.bucket) if following else {}
    waiting = {follow_up.integration for journal in journals.values() for follow_up in journal.follow_ups}
    jobs = [job for job in candidates if job.schedule or job.owner in waiting or states.of(job.name).pending]
    if not jobs:
        return Report()

    def risk(job: Job) -> tuple[int, bool]:
        """Return a sort key that puts last the jobs that killed a run or used up its time."""
        attempts = states.of(job.name).attempts or Attempts(deployment.clock())
        return attempts.crash_count, attempts.unfinished_count > 0

    worker = Worker(deployment, limits, services, Catalog(deployment.config, services.library), loaded)
    for job in sorted(jobs, key=risk):
        if not limits.out_of_time():
            worker.run(job)
    return worker.report
