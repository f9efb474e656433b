"""What people have asked of the console. It lies in the bucket, so that every server sees the same."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from msgspec import Struct, field

from dropload.buckets.port import STATE, Bucket
from dropload.core.results import FileResult
from dropload.state.documents import Document, paths_under

KEPT_FOR = timedelta(days=7)
_FOLDER = "console"
_NEVER = datetime.min.replace(tzinfo=UTC)


class ActionKind(StrEnum):
    RETRY = "retry"
    FORCE = "force"
    UPLOAD = "upload"
    UNDO = "undo"
    DISMISS = "dismiss"
    DISMISS_DAY = "dismiss-day"
    CHECK = "check"

    @property
    def changes_table(self) -> bool:
        return self in (ActionKind.RETRY, ActionKind.FORCE, ActionKind.UPLOAD, ActionKind.UNDO)


class ActionStage(StrEnum):
    PREVIEWING = "previewing"
    PREVIEWED = "previewed"  # It waits for its confirmation.
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"  # It was refused, or met a fault.


class ActionFindings(Struct, frozen=True, kw_only=True):
    """What a preview foresees, or what an action did."""

    notes: tuple[str, ...] = field(name="notes", default=())
    files: tuple[FileResult, ...] = field(name="files", default=())
    first_rows: tuple[dict[str, str], ...] = field(name="first_rows", default=())
    basis: str = field(name="basis", default="")  # A digest of the state that a preview saw.


class Action(Struct, kw_only=True):
    """One request, from the first click to its end. The form supplies the id, so a repeated click finds it taken."""

    id: str = field(name="id", default="")
    integration: str = field(name="integration", default="")
    kind: ActionKind = field(name="kind", default=ActionKind.CHECK)
    # A name in Failed/, a delivery's id or a day. For a check, it is the name of the uploaded file.
    target: str = field(name="target", default="")
    actor: str = field(name="actor", default="")
    reason: str | None = field(name="reason", default=None)
    at: datetime = field(name="at", default=_NEVER)
    stage: ActionStage = field(name="stage", default=ActionStage.RUNNING)
    heartbeat: float = field(name="heartbeat", default=0.0)  # When its server last wrote, in seconds since 1970.
    progress: tuple[str, int, int] | None = field(name="progress", default=None)  # A label, bytes read, and all bytes.
    findings: ActionFindings = field(name="findings", default=ActionFindings())
    error: str | None = field(name="error", default=None)

    @property
    def is_working(self) -> bool:
        return self.stage in (ActionStage.PREVIEWING, ActionStage.RUNNING)

    @property
    def upload(self) -> str:
        """Return the name under which its uploaded bytes wait for the confirmation."""
        return f"{STATE}{_FOLDER}/{self.integration}/{self.id}.upload"


def action_document(bucket: Bucket, integration: str, action_id: str) -> Document[Action]:
    return Document(bucket, f"{_FOLDER}/{integration}/{action_id}", Action)


def recent_actions(bucket: Bucket, integration: str) -> Iterator[Action]:
    """Yield the integration's actions, newest first."""
    return (Document(bucket, path, Action).read() for path in paths_under(bucket, f"{_FOLDER}/{integration}"))


def forget_old_actions(bucket: Bucket, now: datetime) -> None:
    for stored in list(bucket.under(f"{STATE}{_FOLDER}/")):
        if now - stored.uploaded > KEPT_FOR:
            bucket.delete(stored)


def forget_actions(bucket: Bucket, integration: str) -> None:
    """Delete the integration's previews and unconfirmed uploads, which hold cells of its files."""
    for stored in list(bucket.under(f"{STATE}{_FOLDER}/{integration}/")):
        bucket.delete(stored)
