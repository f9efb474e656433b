"""What the pages say of one file in the history: where it is now, what has become of it, and what can be done."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dropload.alerts.advice import next_step
from dropload.app.history import DeliveryState, Entry
from dropload.buckets.port import ObjectVersion
from dropload.config.model import Integration
from dropload.core.parallel import in_parallel
from dropload.core.results import MOST_ERRORS, FileResult, Status
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import read_failed
from dropload.state.effect import Effect, Fate


@dataclass(frozen=True, kw_only=True)
class Trace:
    entry: Entry
    file: FileResult
    integration: Integration | None
    stored: ObjectVersion | None  # what lies where it was moved to
    stored_later: ObjectVersion | None  # the same for its next try
    is_dismissed: bool  # It failed, and was dismissed or has had its place taken.

    @property
    def status(self) -> str:
        if self.was_retried:
            return "retried"
        return Status.DISMISSED if self.is_dismissed else status_now(self.file, self.entry.fate)

    @property
    def place(self) -> str | None:
        """Return the name that the file has in the bucket now."""
        stored = self.stored_later if self.was_retried else self.stored
        return stored.name if stored else None

    @property
    def was_retried(self) -> bool:
        """Say whether the next try of its name was of this very file, and not of one that was sent after it."""
        later = self.entry.next_try
        if not (later and isinstance(later.result, FileResult) and self.file.moved_to):
            return False
        if later.result.moved_to == self.file.moved_to:
            return True
        if self.stored and self.stored.uploaded <= later.at:
            return False  # It never left Failed/.
        if later.fate:
            return later.fate.delivery.uploaded <= self.entry.at
        # An archived name starts with the day of the upload, in whichever folder it lies.
        return _day_in(later.result.moved_to or "") == _day_in(self.file.moved_to)

    @property
    def command(self) -> tuple[str, str] | None:
        """Return a label and the command that an operator would run next."""
        file, state = self.file, self.entry.state
        if file.status is Status.FAILED and file.moved_to and self.stored and not self.was_retried:
            return "To try it again", f"dropload retry {shlex.quote(file.moved_to)}"
        if file.status is Status.UNDONE:
            return None
        if state is DeliveryState.LOST:
            return "To restore it", f"dropload reload {file.integration}"
        return ("To take it back", f"dropload undo {file.delivery}") if state is DeliveryState.STANDS else None

    @property
    def advice(self) -> str | None:
        """Return the email's advice, unless the file's status has changed since."""
        return next_step(self.file, self.integration) if self.status == self.file.status else None

    @property
    def errors_in_all(self) -> int | None:
        """Return the least number of errors that the file had, or None if history has kept them all."""
        file = self.file
        kept = Counter((error.code, error.column) for error in file.errors)
        unlisted = sum(max(0, repeat.count - kept[repeat.code, repeat.column]) for repeat in file.repeats)
        known = max(file.bad_rows, len(file.errors) + unlisted)
        return known if file.errors and (known > len(file.errors) or known >= MOST_ERRORS) else None

    def header_of(self, column: str | None) -> str:
        """Return what the file calls a column of the scheme."""
        columns = self.integration.layout.columns if self.integration else ()
        found = next((declared for declared in columns if declared.name == column), None)
        return " or ".join((found.source, *found.other_sources)) if found else column or ""


def traces_of(deployment: Deployment, entries: Sequence[Entry]) -> list[Trace]:
    """Trace each entry, which costs one look in the bucket."""
    has_failures = any(isinstance(entry.result, FileResult) and entry.result.is_fault for entry in entries)
    failed = read_failed(deployment).drops if has_failures else []
    dismissed = {file for drop in failed if drop.is_dismissed for file in drop.files}

    def stored(entry: Entry | None) -> ObjectVersion | None:
        name = entry.result.moved_to if entry and isinstance(entry.result, FileResult) else None
        return deployment.bucket.find(name) if name else None

    def trace(entry: Entry) -> Trace:
        assert isinstance(entry.result, FileResult)
        return Trace(
            entry=entry,
            file=entry.result,
            integration=deployment.config.integrations.get(entry.result.integration),
            stored=stored(entry),
            stored_later=stored(entry.next_try),
            is_dismissed=entry.result.status is Status.FAILED and entry.result.moved_to in dismissed,
        )

    return in_parallel(trace, entries)


def status_now(file: FileResult, fate: Fate | None) -> str:
    """Return the file's status today, which an undo, a loss or a later delivery may have changed."""
    if not fate or file.status is Status.UNDONE:
        return file.status
    if fate.effect in (Effect.UNDONE, Effect.LOST):
        return fate.effect
    return Status.SUPERSEDED if fate.effect is Effect.REPLACED else Status.LOADED


def _day_in(archived: str) -> str:
    return archived.rpartition("/")[2].partition("_")[0]
