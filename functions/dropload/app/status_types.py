"""What `status` reports, as data."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import TYPE_CHECKING

from msgspec import Struct, field

from dropload.deadlines.days import DayState

if TYPE_CHECKING:
    from dropload.jobs.status import JobStatus, JobStatuses

ShowTime = Callable[[datetime], str]

TROUBLED = ("Held Up", "Failed", "Rows Lost", "Overdue")  # The worst comes first.


class ProblemKind(StrEnum):
    FAULT = "fault"
    REFERENCE = "reference"  # Files wait for a table that is gone or held up.
    FAILED_FILES = "failed-files"
    FAILED_PULL = "failed-pull"
    FAILED_JOB = "failed-job"
    JOB_TO_REPEAT = "job-to-repeat"
    LOST = "lost"
    MISSING = "missing"  # A deadline of `expect` has passed.
    OUT_OF_PLACE = "out-of-place"  # A late file's rows may lie over newer ones.
    OVERDUE = "overdue"
    LATE = "late"
    LONG_WAIT = "long-wait"
    SET_ASIDE = "set-aside"
    UNMOVED = "unmoved"
    UNSENT = "unsent"
    UNUSUAL = "unusual"


class StatusProblem(Struct, frozen=True):
    """A reason why rows are or may be missing. Code looks at its kind, and only people at its text."""

    kind: ProblemKind
    text: str


LATE = StatusProblem(ProblemKind.LATE, "Its scheduled time has passed, and no run has served it.")


class Unmatched(Struct, frozen=True):
    """A file that no integration takes."""

    file: str
    uploaded: datetime
    nearest_integration: str | None
    nearest_pattern: str | None


class Ignored(Struct, frozen=True):
    """A file whose name marks it as hidden or temporary, so that no run looks at it."""

    file: str
    uploaded: datetime


class Waiting(Struct, frozen=True):
    """A file that has yet to load, and why."""

    file: str = field(name="file")
    since: datetime = field(name="since")
    reason: str = field(name="reason")
    on_purpose: bool = field(name="on_purpose", default=False)  # paused, completed or not due


class IntegrationStatus(Struct, frozen=True, kw_only=True):
    """One integration, as `status --json` prints it."""

    status: str = field(name="status")
    problems: list[StatusProblem] = field(name="problems")  # JSON has only their texts.
    last_load: datetime | None = field(name="last_load")
    last_file: str | None = field(name="last_file")
    last_rows: int = field(name="last_rows")
    files_waiting: list[str] = field(name="files_waiting")
    waiting: list[Waiting] = field(name="waiting")  # the same files
    waiting_on: str | None = field(name="waiting_on")  # the fault that holds them up
    failed_files: list[str] = field(name="failed_files")  # as they are named in Failed/
    set_aside: dict[str, int] = field(name="set_aside")  # rows, by the file that holds or lists them
    missing: list[date] = field(name="missing")  # The days whose deadlines have passed and whose files are wanted.
    unusual: list[str] = field(name="unusual")  # The archived files whose warnings stand.
    unsent_notices: int = field(name="unsent_notices")


class DayStatus(IntegrationStatus, frozen=True, kw_only=True):
    """One integration and one of its days, as `status NAME --day DAY --json` prints them."""

    day: date = field(name="day")
    complete: bool = field(name="complete")  # That day's file has loaded.
    day_state: DayState = field(name="day_state")
    day_files: list[str] = field(name="day_files")  # Those that loaded, or else those that wait, failed or were undone.


class Statuses(Struct, frozen=True):
    integrations: dict[str, IntegrationStatus]  # those with problems first
    unmatched: list[Unmatched]
    jobs: "JobStatuses | None"
    late_jobs: list[str]  # jobs and scheduled integrations that are long due
    problems: list[StatusProblem]  # those that belong to no integration
    ignored: Sequence[Ignored] = ()

    def job_problems(self) -> dict[str, list[StatusProblem]]:
        """Return the problems of each job and `after_load` by name: failed ones first, and those with none last."""
        jobs = self.jobs.by_job_name() if self.jobs else {}
        problems = {name: _job_problems(job, late=name in self.late_jobs) for name, job in jobs.items()}
        return dict(sorted(problems.items(), key=lambda item: (not item[1], not jobs[item[0]].last_error)))

    def to_look_at(self) -> dict[str, int]:
        """Count the things that have a problem, by their kind. An `after_load` counts as its integration."""
        problems = self.job_problems()
        counts = {
            "integration": sum(bool(status.problems) for status in self.integrations.values()),
            "job": sum(bool(problems[name]) for name in (self.jobs.jobs if self.jobs else ())),
            "unmatched file": len(self.unmatched),
            "other problem": len(self.problems),
        }
        return {noun: count for noun, count in counts.items() if count}


def _job_problems(job: "JobStatus", *, late: bool) -> list[StatusProblem]:
    problems = [StatusProblem(ProblemKind.FAILED_JOB, f"It failed: {job.last_error}")] if job.last_error else []
    if job.waiting_on and job.waiting_on != job.last_error:
        problems.append(StatusProblem(ProblemKind.JOB_TO_REPEAT, f"It is to run again: {job.waiting_on}"))
    return [*problems, LATE] if late else problems
