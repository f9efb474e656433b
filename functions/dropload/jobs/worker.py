"""Running jobs and actions for one pass or one command."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from dropload.core.errors import Outage
from dropload.core.logs import logged_stage
from dropload.core.plan import RowCounts
from dropload.core.results import JobResult, Report, Status
from dropload.jobs.catalog import Catalog, Library
from dropload.jobs.interpreter import Cause, Interpreter, Stop, TaskRunner
from dropload.jobs.loading import Load, LoadSpan, joined, load_in_full, load_variables, share_of, span_in
from dropload.jobs.outcomes import conclude
from dropload.jobs.settings import Job, after_load_name, jobs_of
from dropload.jobs.state import KILLED, JobLease, JobState
from dropload.pipeline.context import Deployment, Limits
from dropload.pipeline.edits import after_own_write, before_own_write
from dropload.pipeline.pull.port import TaskAction, TaskResult, TaskValue
from dropload.state.attempts import PERSISTENT, Attempts
from dropload.state.delivery_log import DeliveryLog
from dropload.state.documents import DamagedState
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name, journal_of, read_journals
from dropload.state.leases import LeaseLost
from dropload.state.savepoints import Savepoints


@dataclass(frozen=True)
class Services:
    """What actions need of the rest of the product."""

    load: Load
    library: Library
    savepoints: Savepoints


class Worker:
    """Runs actions, and adds all that they do to `report`. `earlier` is what the pass loaded before its jobs began."""

    def __init__(
        self,
        deployment: Deployment,
        limits: Limits,
        services: Services,
        catalog: Catalog,
        earlier: Report | None = None,
    ) -> None:
        self.report = Report()
        self._deployment = deployment
        self._limits = replace(limits, task_index=0, task_count=1)  # whichever task has a job does all of it
        self._catalog = catalog
        self._services = services
        self._earlier = earlier or Report()
        self._jobs = jobs_of(deployment.config)

    def do(self, text: str) -> JobResult:
        """Run actions that someone is watching, so nothing is recorded or mailed."""
        stop, printed = self._interpret(text, {}, None)
        return JobResult(job="do", error=stop.message if stop else None, printed=printed)

    def run(self, job: Job, *, forced: bool = False) -> bool:
        """Run a job if it is due, or `forced`. False if another run has it."""
        try:
            with logged_stage("job", job=job.name), JobLease(self._deployment, job.name).acquire() as lease:
                self._work(job, lease, forced)
        except LeaseLost:
            return False
        except Outage as error:
            self.report.note_outage(error)
        return True

    def _work(self, job: Job, lease: JobLease, forced: bool) -> None:
        now = self._deployment.clock()
        lease.change(JobState.begin, job.schedule, now, forced=forced)
        if not job.schedule:
            self._absorb_follow_ups(job, lease)
        state = lease.state()
        if not state.pending:
            return
        stop: Stop | None
        printed: tuple[str, ...]
        attempts = state.attempts or Attempts(now)
        if PERSISTENT.is_reached(attempts.crash_count, now - attempts.first) and not forced:
            stop, printed = Stop(Cause.MISTAKE, f"{KILLED} That happened {attempts.crash_count} times."), ()
        else:
            own = {} if job.schedule else load_variables(job.owner, state.spans.get(job.owner) or _nothing(now))
            with self._counting_rows(job):
                stop, printed = self._interpret(job.text, own, lease)
        self.report.add(conclude(self._deployment, job, lease, now, stop, printed))

    @contextmanager
    def _counting_rows(self, job: Job) -> Iterator[None]:
        """Log what an `after_load` does to its own table, so that no replay blames others."""
        deployment = self._deployment
        integration = None if job.schedule else deployment.config.integrations.get(job.owner)
        if not (integration and integration.file_name and integration.has_one_table):
            yield
            return
        log = DeliveryLog(deployment.bucket, journal_name(integration), integration.table.name)
        before, is_watched = None, False
        # Without the counts its changes look like another writer's, which is safe, so a fault must not stop the job.
        with suppress(Outage, DamagedState):
            before = deployment.warehouse.row_count(integration.table)
            is_watched = log.head.revision is not None
            before_own_write(deployment.warehouse, log)
        yield
        with suppress(Outage, DamagedState):
            after = deployment.warehouse.row_count(integration.table)
            if before is not None and after is not None and before != after:
                log.note_own_work(RowCounts(before, after))
            if is_watched:
                after_own_write(deployment.warehouse, log)

    def _absorb_follow_ups(self, job: Job, lease: JobLease) -> None:
        """Move the loads that journals have noted for an `after_load` into the job's own state."""
        bucket = self._deployment.bucket
        by_journal = {
            name: found
            for name, journal in read_journals(bucket).items()
            if (found := [load for load in journal.follow_ups if load.integration == job.owner])
        }
        lease.change(JobState.absorb, job.owner, [load for found in by_journal.values() for load in found])
        for name, found in by_journal.items():
            journal_of(bucket, name).update(Journal.remove_follow_ups, found)

    def _interpret(
        self, text: str, variables: Mapping[str, TaskValue], lease: JobLease | None
    ) -> tuple[Stop | None, tuple[str, ...]]:
        def still_mine() -> None:
            if lease:
                lease.read()

        interpreter = Interpreter(
            self._deployment,
            self._catalog,
            self._services.savepoints,
            self._loader(lease),
            self._task_runner(lease),
            still_mine,
        )
        interpreter.variables |= variables
        try:
            return interpreter.run(text), tuple(interpreter.printed)
        finally:
            self.report.add(interpreter.report)

    def _loader(self, lease: JobLease | None) -> Callable[[str], TaskResult]:
        """Return one action's load(). A first call also covers what the pass and the job's failed attempts loaded."""
        called: set[str] = set()

        def load(name: str) -> TaskResult:
            integration = self._deployment.config.integrations[name]
            report, alone = load_in_full(self._deployment, self._limits, self._services.load, integration)
            self.report.add(report)
            earlier = Report() if name in called else self._earlier
            span = joined(span_in(earlier, name), span_in(report, name))
            if lease:
                pending = lease.change(JobState.add_span, name, span)
                span = span if name in called else pending
            called.add(name)
            if integration.after_load and name in report.windows:
                self.run(self._jobs[after_load_name(name)])
            share = share_of(report, integration)
            share.files += [file for file in share_of(earlier, integration).files if file.status is Status.FAILED]
            variables = load_variables(name, span or _nothing(self._deployment.clock()))
            return TaskResult(variables=variables, report=share, finished=alone)

        return load

    def _task_runner(self, lease: JobLease | None) -> TaskRunner:
        """Return the runner of one action's tasks. A first call also covers what the job's failed attempts loaded."""
        called: set[str] = set()

        def run(name: str, action: TaskAction, arguments: Mapping[str, TaskValue]) -> TaskResult:
            if not (lease and action.span):
                return action.run(self._deployment, self._limits, arguments)
            key = f"{name}()"
            # Noted first: the rows may land after this run has died, or has stopped waiting for them.
            start = action.span.next_start(self._deployment, arguments)
            lease.change(JobState.add_span, key, LoadSpan(start, start, 0))
            result = action.run(self._deployment, self._limits, arguments)
            span = joined(*(span_in(result.report, loaded) for loaded in result.report.windows))
            pending = span and lease.change(JobState.add_span, key, span)
            if name in called or not pending:
                return result
            called.add(name)
            bounds = dict(
                zip(action.span.names, (pending.start.astimezone(UTC), pending.end.astimezone(UTC)), strict=True)
            )
            return replace(result, variables={**result.variables, **bounds})

        return run


def _nothing(now: datetime) -> LoadSpan:
    return LoadSpan(now.replace(microsecond=0), now.replace(microsecond=0), 0)
