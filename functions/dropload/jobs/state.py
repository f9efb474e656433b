"""The stored state of each job and scheduled integration, and the lease under which a job runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Concatenate, ParamSpec, TypeVar

from msgspec import Struct, field

from dropload.buckets.port import Bucket
from dropload.core.clock import real_clock
from dropload.jobs.loading import LoadSpan, joined
from dropload.jobs.schedules import Schedule
from dropload.pipeline.context import Limits
from dropload.state.attempts import Attempts
from dropload.state.documents import Document
from dropload.state.journal import FollowUp
from dropload.state.leases import DURATION, Host, Lease

KILLED = "The run was killed while it worked on this, perhaps for lack of memory or time."
_CLOCK_SKEW = timedelta(hours=1)

R = TypeVar("R")
P = ParamSpec("P")


class Timing(Struct, kw_only=True, omit_defaults=True):
    """How far runs have served one schedule."""

    key: str = field(name="key")
    first_seen: datetime = field(name="first_seen")
    served: datetime | None = field(name="served", default=None)
    # "index/count", where later than `served`.
    served_by_task: dict[str, datetime] = field(name="served_by_task", default_factory=dict)

    def is_due(self, schedule: Schedule, now: datetime, limits: Limits | None = None) -> bool:
        """Return whether a time has come that no run has served. With `limits`, ask only about that task's share."""
        served = self.served_by_task.get(_task(limits.task_index, limits), self.served) if limits else self.served
        due = schedule.due(self.first_seen, served)
        return due is not None and due <= now

    def serve(self, now: datetime, limits: Limits | None = None) -> None:
        whole: datetime | None = now
        if limits:
            this_task = _task(limits.task_index, limits)
            self.served_by_task[this_task] = max(now, self.served_by_task.get(this_task, now))
            shares = [self.served_by_task.get(_task(index, limits)) for index in range(limits.task_count)]
            whole = min(filter(None, shares)) if all(shares) else None
        if whole:
            self.served = served = max(whole, self.served or whole)
            self.served_by_task = {task: at for task, at in self.served_by_task.items() if at > served}


class Claim(Struct):
    """The record of a job's lease."""

    token: str = field(name="token")
    until: datetime = field(name="until")


class JobState(Struct, kw_only=True, omit_defaults=True):
    """When a job or a scheduled integration last ran, and what it has yet to do."""

    timing: Timing | None = field(name="timing", default=None)
    claim: Claim | None = field(name="claim", default=None)  # the lease of the run that is at work on it
    pending: bool = field(name="owed", default=False)  # begun and not ended, so due whatever the schedule says
    attempts: Attempts | None = field(name="setbacks", default=None)
    spans: dict[str, LoadSpan] = field(
        name="spans", default_factory=dict
    )  # loads that it has yet to follow with a success
    # The ids of the follow-ups last added to `spans`.
    absorbed: list[str] = field(name="absorbed", default_factory=list)
    last_run: datetime | None = field(name="last_run", default=None)
    last_error: str | None = field(name="last_error", default=None)

    def timing_for(self, schedule: Schedule, now: datetime) -> Timing:
        """Return the schedule's timing.

        It starts afresh if the schedule was changed, or was served into the future by a run with --now.
        """
        known = self.timing
        if known and known.key == schedule.key:
            latest = known.served or known.first_seen
            if latest - max(now, real_clock()) < _CLOCK_SKEW:
                return known
        return Timing(key=schedule.key, first_seen=now)

    def begin(self, schedule: Schedule | None, now: datetime, *, forced: bool) -> None:
        """Mark a run as pending if one is due."""
        if schedule:
            self.timing = self.timing_for(schedule, now)
            self.pending |= self.timing.is_due(schedule, now)
        self.pending |= forced

    def absorb(self, name: str, follow_ups: Sequence[FollowUp]) -> None:
        """Take over loads from a journal. Their ids are kept, so a crash before they leave it counts none twice."""
        new = [
            LoadSpan(follow_up.window.start, follow_up.window.end, follow_up.rows)
            for follow_up in follow_ups
            if follow_up.id not in self.absorbed
        ]
        if new:
            self.add_span(name, joined(*new))
            self.pending, self.absorbed = True, [follow_up.id for follow_up in follow_ups]

    def add_span(self, name: str, span: LoadSpan | None) -> LoadSpan | None:
        """Add a span of loads, and return all that the job has yet to follow under that name."""
        if whole := joined(self.spans.get(name), span):
            self.spans[name] = whole
        return whole


class JobStates(Struct):
    """The states of all jobs and scheduled integrations, in one document."""

    by_name: dict[str, JobState] = field(name="by_name", default_factory=dict)

    def of(self, name: str) -> JobState:
        return self.by_name.setdefault(name, JobState())

    def follow(self, schedules: Mapping[str, Schedule | None], now: datetime) -> "JobStates":
        """Make these the names and schedules that are kept."""
        self.by_name = {name: state for name, state in self.by_name.items() if name in schedules or state.claim}
        for name, schedule in schedules.items():
            self.of(name).timing = self.of(name).timing_for(schedule, now) if schedule else None
        return self

    def serve(self, names: Iterable[str], now: datetime, limits: Limits) -> None:
        """Record that a pass has left none of these integrations' work behind."""
        for state in map(self.of, names):
            state.last_run = now
            if state.timing:
                state.timing.serve(now, limits)


class JobLease(Lease[JobStates]):
    """One run's hold on a job. While it stands, no other run starts the job."""

    evicts_stalled = False  # procedures are not fenced, so a run that only sleeps must be left to go on
    has_heartbeat = True  # one procedure can outlast the lease

    def __init__(self, host: Host, name: str) -> None:
        super().__init__(host, job_states_of(host.bucket))
        self._name = name

    def state(self) -> JobState:
        """Read this job's state, or raise LeaseLost."""
        return self.read().of(self._name)

    def change(self, transition: Callable[Concatenate[JobState, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return self.update(lambda states: transition(states.of(self._name), *args, **kwargs))

    def _holders(self, value: JobStates) -> Mapping[str, datetime]:
        claim = value.of(self._name).claim
        return {claim.token: claim.until} if claim else {}

    def _grant(self, value: JobStates, now: datetime) -> None:
        value.of(self._name).claim = Claim(self.token, now + DURATION)

    def _revoke(self, value: JobStates, token: str, *, crashed: bool) -> None:
        state = value.of(self._name)
        if crashed and state.claim:
            state.attempts = state.attempts or Attempts(state.claim.until - DURATION)
            state.attempts.record_crash(KILLED, alone=False)
        state.claim = None


def job_states_of(bucket: Bucket) -> Document[JobStates]:
    return Document(bucket, "schedules", JobStates)


def _task(index: int, limits: Limits) -> str:
    return f"{index}/{limits.task_count}"
