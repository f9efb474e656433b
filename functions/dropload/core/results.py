"""What became of each file in a pass."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from dropload.core.problems import Problem, Repeat

MOST_ERRORS = 100


class Status(StrEnum):
    LOADED = "loaded"
    FAILED = "failed"
    DUPLICATE = "duplicate"
    SUPERSEDED = "superseded"
    WAITING = "waiting"
    VALID = "valid"
    UNDONE = "undone"
    RELOADED = "reloaded"
    DISMISSED = "dismissed"


class Wait(StrEnum):
    """Why a file stays where it is for now."""

    QUEUED = "queued"  # It follows another drop or load of its table.
    REFERENCE = "reference"  # A table that it joins is missing, or has rows to load first.
    MARKER = "marker"
    BEING_WRITTEN = "being-written"
    BUSY = "busy"  # Another run has the table.
    STILL_RUNNING = "still-running"  # The warehouse has not finished the commit.
    OUT_OF_TIME = "out-of-time"
    TOO_LARGE = "too-large"
    FAULT = "fault"


class Decision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who asked for an undo, a reload, a retry or a dismissal, and why."""

    actor: str = field(name="actor")
    reason: str | None = field(name="reason", default=None)
    accepted: tuple[str, ...] = field(name="accepted", default=())  # The codes of the refusals that were overruled.


class FileResult(Struct, frozen=True, kw_only=True):
    """What became of one file, or of one piece of a pull."""

    integration: str = field(name="integration")
    file: str = field(name="file")
    status: Status = field(name="status")
    rows: int = field(name="rows", default=0)
    table: str | None = field(name="table", default=None)
    moved_to: str | None = field(name="moved_to", default=None)
    errors: tuple[Problem, ...] = field(name="errors", default=())
    warnings: tuple[Problem, ...] = field(name="warnings", default=())  # What is unusual about a valid file.
    repeats: tuple[Repeat, ...] = field(name="repeats", default=())
    notes: tuple[str, ...] = field(name="notes", default=())
    bad_rows: int = field(name="bad_rows", default=0)
    rows_left_out: int = field(name="rows_left_out", default=0)  # by a filter or an inner join
    report: str | None = field(name="report", default=None)
    rejects: str | None = field(name="rejects", default=None)
    missing_marker: str | None = field(name="missing_marker", default=None)
    delivery: str | None = field(name="delivery", default=None)
    waits_for: Wait | None = field(name="waits_for", default=None)

    @property
    def is_fault(self) -> bool:
        return self.status is Status.FAILED or (self.status is Status.WAITING and bool(self.errors))


class JobResult(Struct, frozen=True, kw_only=True):
    """How one run of a job ended."""

    job: str = field(name="job")
    error: str | None = field(name="error", default=None)
    printed: tuple[str, ...] = field(name="printed", default=())


class Window(Struct, frozen=True):
    """The span of time that a load covers: its files' upload times, or what a source was asked for."""

    start: datetime = field(name="start")
    end: datetime = field(name="end")


class Report(Struct, kw_only=True):
    """All that a run did."""

    files: list[FileResult] = field(default_factory=list)
    jobs: list[JobResult] = field(default_factory=list)
    outages: list[str] = field(default_factory=list)  # services that failed, whether or not a file waits on them
    missed: list[str] = field(default_factory=list)  # a sentence for each deadline that this run found missed
    unmatched: list[str] = field(default_factory=list)  # the files that no integration takes
    busy: bool = False  # another run had a table that this one has files for
    windows: dict[str, Window] = field(default_factory=dict)  # of what loaded, by integration

    @property
    def ok(self) -> bool:
        return not (self.outages or any(file.is_fault for file in self.files) or any(job.error for job in self.jobs))

    def add(self, other: "Report") -> None:
        self.files += other.files
        self.jobs += other.jobs
        self.outages += [outage for outage in other.outages if outage not in self.outages]
        self.missed += other.missed
        self.unmatched = other.unmatched or self.unmatched  # Each pass lists the whole bucket.
        self.busy |= other.busy
        for name, window in other.windows.items():
            earlier = self.windows.get(name, window)
            self.windows[name] = Window(min(earlier.start, window.start), max(earlier.end, window.end))

    def note_outage(self, error: Exception) -> None:
        self.add(Report(outages=[str(error)]))


def public_fields(value: Struct) -> dict[str, object]:
    """Return a struct's values under their wire names, which are the keys of all `--json` output."""
    fields = dict(zip(value.__struct_encode_fields__, astuple(value), strict=True))
    if isinstance(value, Problem):  # Its whole message is shown, but only the parts are stored.
        fields["message"] = value.message
    return fields


def abridged(results: Sequence[FileResult], errors_in_all: int) -> tuple[FileResult, ...]:
    """Cut the results' errors down to few enough to store. Each file keeps at least its first."""
    per_file = max(1, errors_in_all // max(1, sum(bool(result.errors) for result in results)))
    return tuple(replace(result, errors=result.errors[:per_file]) for result in results)
