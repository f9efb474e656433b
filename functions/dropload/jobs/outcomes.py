"""What follows from the way a job ended: its history, its email, and whether the next run starts it again."""

from datetime import datetime

from dropload.alerts.notice import Notice
from dropload.core.clock import iso
from dropload.core.errors import Outage
from dropload.core.results import JobResult, Report
from dropload.jobs.interpreter import Cause, Stop
from dropload.jobs.settings import Job
from dropload.jobs.state import JobLease, JobStates
from dropload.pipeline.context import Deployment
from dropload.pipeline.notify.send import send_notices
from dropload.state.attempts import JOB_OUTAGES, PERSISTENT, Attempts
from dropload.state.history import Record, record_id, work_id, write_record
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_of

JOURNAL = "jobs"  # it holds their notices; a table's journal has a dot in its name

_AGAIN = "The next run starts it again from its first call."


def conclude(
    deployment: Deployment, job: Job, lease: JobLease, began: datetime, stop: Stop | None, printed: tuple[str, ...]
) -> Report:
    """Record how a job ended. Its state changes last, so that a crash in here loses no record or email."""
    now = deployment.clock()
    attempts = lease.state().attempts or Attempts(began)
    again, headline = _judge(stop, attempts, now)
    quiet = stop is not None and stop.cause is Cause.UNFINISHED and not headline
    result = JobResult(job=job.name, error=stop.message if stop else None, printed=printed)
    unique = work_id()
    if not quiet:
        write_record(deployment.bucket, Record(id=record_id(began, unique), name=job.owner, at=now, job=result))
    integration = deployment.config.integrations.get(job.owner)
    wanted = not integration or "failure" in integration.notify_on
    notice = _notice(job, unique, began, stop, headline, again) if stop and headline and wanted else None
    if notice:
        journal_of(deployment.bucket, JOURNAL).update(Journal.queue_notices, [notice])

    def end(states: JobStates) -> None:
        state = states.of(job.name)
        state.pending, state.attempts = again, attempts if again else None
        if not quiet:
            state.last_run, state.last_error = began, result.error
        if state.timing and not again:
            state.timing.serve(began)
        if not stop:
            state.spans = {}

    lease.release(end)
    report = Report() if quiet else Report(jobs=[result])
    if notice:
        try:
            send_notices(deployment, JOURNAL)
        except Outage as error:
            report.note_outage(error)
    return report


def _judge(stop: Stop | None, attempts: Attempts, now: datetime) -> tuple[bool, str | None]:
    """Count a failed attempt. Gives whether to try again, and the headline of the email if one is to go."""
    if stop is None:
        return False, None
    attempts.reason = stop.message
    if stop.cause is Cause.MISTAKE:
        return False, "failed"
    if stop.cause is Cause.OUTAGE:
        attempts.record_outage(stop.message)
        if JOB_OUTAGES.is_reached(attempts.outage_count):
            return False, f"failed {attempts.outage_count} times"
        return True, "failed" if attempts.outage_count == 1 else None
    attempts.unfinished_count += 1
    if attempts.notified or not PERSISTENT.is_reached(attempts.unfinished_count, now - attempts.first):
        return True, None
    attempts.notified = True
    return True, "has not finished"


def _notice(job: Job, notice_id: str, began: datetime, stop: Stop, headline: str, again: bool) -> Notice:
    later = "at its next scheduled time" if job.schedule else "after the next load, and then covers this one too"
    remedy = _AGAIN if again else f"It runs again {later}. To run it sooner: dropload do --job {job.name}"
    text = (
        f"The actions in {job.setting} stopped in the run of {iso(began)}:\n\n{stop.message}\n\n"
        f"Calls before that point have taken effect, and later ones were not made. {remedy}"
    )
    what = "job" if job.schedule else "after_load"
    return Notice(id=notice_id, topic=job.owner, recipients=job.notify, headline=f"{what} {headline}", text=text)
