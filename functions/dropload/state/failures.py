"""The record of each drop in `Failed/`: its first name, its place in the order, and whether it has been dealt with."""

from datetime import UTC, date, datetime

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from dropload.buckets.port import Bucket
from dropload.state.documents import Document, paths_under
from dropload.state.drops import NO_DAY, Arrival, Drop, Place, digest

_NEVER = datetime.min.replace(tzinfo=UTC)


class Failure(Struct, kw_only=True):
    """Where a failed drop's files lie, and what they were called."""

    integration: str = field(name="integration", default="")
    uploaded: datetime = field(name="uploaded", default=_NEVER)
    dated: datetime = field(name="dated", default=_NEVER)
    day_time: datetime | None = field(name="day", default=None)  # The date and time in its name, in no zone.
    parts: list[tuple[str, str]] = field(name="parts", default_factory=list)  # the name as dropped, and in Failed/
    companions: list[tuple[str, str]] = field(name="companions", default_factory=list)
    reports: list[str] = field(name="reports", default_factory=list)
    dismissed: bool = field(name="dismissed", default=False)
    reset: bool = field(name="reset", default=False)  # It is no problem any more, but a plain `retry` still takes it.
    # The deliveries that were its mended copy, each with its table. They count for as long as they are not undone.
    mended_by: dict[str, str] = field(name="mended_by", default_factory=dict)

    @property
    def name(self) -> str:
        return self.parts[0][0]

    @property
    def day(self) -> date | None:
        return self.day_time.date() if self.day_time else None

    @property
    def arrival(self) -> Arrival:
        """Return its upload time and name. `dated` is never in the future, though an upload time may be."""
        return min(self.uploaded, self.dated), self.name

    @property
    def place(self) -> Place:
        return self.day_time or NO_DAY, self.arrival


def record_failure(bucket: Bucket, drop: Drop, failure: Failure) -> None:
    """Store the record. A retry that fails again overwrites its own, which opens it again if it was dismissed."""
    failure = replace(failure, day_time=drop.day_time)

    def overwrite(stored: Failure) -> None:
        for name, value in asdict(failure).items():
            setattr(stored, name, value)

    if drop.retry:
        _document(bucket, drop.retry.record).update(overwrite)
    else:
        _document(bucket, digest(drop.id, *(archived for _, archived in failure.parts))).create(failure)


def note_dismissed(bucket: Bucket, record: str) -> None:
    def dismiss(failure: Failure) -> None:
        failure.dismissed = True

    _document(bucket, record).update(dismiss)


def note_reset(bucket: Bucket, record: str) -> None:
    def reset(failure: Failure) -> None:
        failure.reset = True

    _document(bucket, record).update(reset)


def note_mended(bucket: Bucket, record: str, delivery: str, table: str) -> None:
    _document(bucket, record).update(lambda failure: failure.mended_by.update({delivery: table}))


def forget_failure(bucket: Bucket, record: str) -> None:
    _document(bucket, record).delete()


def failure_ids(bucket: Bucket) -> list[str]:
    return [path.removeprefix("failures/") for path in paths_under(bucket, "failures")]


def read_failure(bucket: Bucket, record: str) -> Failure:
    return _document(bucket, record).read()


def _document(bucket: Bucket, record: str) -> Document[Failure]:
    return Document(bucket, f"failures/{record}", Failure)
