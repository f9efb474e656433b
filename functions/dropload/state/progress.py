"""What the journal remembers of each integration."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime

from msgspec import Struct, field

from dropload.config.model import Integration
from dropload.core.results import FileResult
from dropload.state.attempts import Attempts
from dropload.state.batches import Bookmark, Position
from dropload.state.drops import Drop
from dropload.state.holdings import LastLoad
from dropload.state.watches import Watches

_SET_ASIDE_KEPT = 20
_DUPLICATES_KEPT = 20


class Archived(Struct, frozen=True):
    """A loaded file, as large as it was when it was read."""

    name: str = field(name="name")
    size: int = field(name="size")
    delivery: str = field(name="delivery")
    at: datetime = field(name="at")


class SetAsideOrigin(Struct, frozen=True):
    """The delivery that set some rows aside."""

    delivery: str = field(name="delivery")
    table: str = field(name="table")


class Progress(Struct, kw_only=True, omit_defaults=True):
    """What one integration has loaded so far.

    For files, the last load is a copy of what `holdings.last_load_of` finds in the log, which an idle run then need
    not read. A source has no deliveries, so for it this is the only record.
    """

    # The lease under which a pull failed, until one succeeds under a later lease.
    failed_in: str | None = field(name="failed_in", default=None)
    last_file: str | None = field(name="last_file", default=None)
    last_load: datetime | None = field(name="last_load", default=None)
    last_rows: int = field(name="last_rows", default=0)
    # While loads bring no rows: the time of the last one that did.
    empty_since: datetime | None = field(name="empty_since", default=None)
    # How many rows recent loads set aside, by the name of the file that holds or lists them.
    set_aside: dict[str, int] = field(name="set_aside", default_factory=dict)
    set_aside_by: dict[str, SetAsideOrigin] = field(name="set_aside_by", default_factory=dict)  # By the same names.
    # For each table, the number of the last lost delivery that an operator has chosen to do without.
    loss_dismissed: dict[str, int] = field(name="loss_dismissed", default_factory=dict)
    # The table of each delivery whose warnings nobody has dismissed, by the delivery's id.
    warned_of: dict[str, str] = field(name="warned_of", default_factory=dict)
    watches: Watches = field(name="watches", default=Watches())  # For `expect`.
    # The missing days that an operator has chosen to do without, each with the time of that choice.
    days_dismissed: dict[date, datetime] = field(name="days_dismissed", default_factory=dict)
    # The name and time of the last files that were skipped as duplicates, which have no record in the log.
    duplicates: list[tuple[str, datetime]] = field(name="duplicates", default_factory=list)
    watched_since: datetime | None = field(name="watched_since", default=None)
    overdue_notified: bool = field(name="overdue_told", default=False)
    completed: bool = field(name="completed", default=False)  # under load_once
    admitted: list[str] = field(name="admitted", default_factory=list)  # under load_once: the drops that were there
    cursor: Position | None = field(name="cursor", default=None)
    cursor_updated: datetime | None = field(name="cursor_updated", default=None)
    pull_attempts: Attempts | None = field(name="source_tries", default=None)
    source_print: str | None = field(name="source_print", default=None)  # of what says which rows are pulled
    last_table: str | None = field(name="last_table", default=None)
    # Files just archived in a folder, where a sender that still has one open can go on writing.
    just_archived: list[Archived] = field(name="just_archived", default_factory=list)

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark.of(self.cursor)

    def admits(self, integration: Integration, drop: Drop) -> bool:
        """Say whether `load_once` lets the drop load."""
        return not (integration.load_once and self.completed) or drop.id in self.admitted or bool(drop.retry)

    def take_last_load(self, last: LastLoad) -> None:
        """Copy in the last load. If it has brought rows since, the next silence is told afresh."""
        rows_came_before = self.empty_since or self.last_load
        self.last_load, self.last_file, self.last_rows = last.at, last.file, last.rows
        self.last_table, self.empty_since = last.table or self.last_table, last.empty_since
        if last.never_had_rows and last.empty_since and self.watched_since:
            self.empty_since = min(last.empty_since, self.watched_since)  # An empty file must not restart the clock.
        if last.at and not last.empty_since:
            has_new_rows = rows_came_before is None or last.at > rows_came_before
            self.overdue_notified = self.overdue_notified and not has_new_rows

    def record_pull(self, loaded: Sequence[FileResult], now: datetime, *, replaces_all: bool) -> None:
        has_rows = any(result.rows or result.rows_left_out for result in loaded)
        empty_since = None if has_rows else self.empty_since or self.last_load or self.watched_since or now
        rows, last = sum(result.rows for result in loaded), loaded[-1]
        self.take_last_load(LastLoad(at=now, file=last.file, rows=rows, table=last.table, empty_since=empty_since))
        if replaces_all:
            self.set_aside = {}

    def record_set_aside(self, loaded: Sequence[FileResult]) -> None:
        for result in loaded:
            if result.bad_rows and (name := result.rejects or result.report):
                self.set_aside[name] = result.bad_rows
                if result.delivery and result.table:
                    self.set_aside_by[name] = SetAsideOrigin(result.delivery, result.table)
        self.forget_set_aside(list(self.set_aside)[:-_SET_ASIDE_KEPT])

    def record_duplicates(self, drops: Iterable[Drop]) -> None:
        self.duplicates = [*self.duplicates, *((drop.name, drop.dated) for drop in drops)][-_DUPLICATES_KEPT:]

    def record_warnings(self, loaded: Sequence[FileResult]) -> None:
        for result in loaded:
            if result.warnings and result.delivery and result.table:
                self.warned_of[result.delivery] = result.table

    def forget_set_aside(self, names: Sequence[str]) -> None:
        for name in names:
            self.set_aside.pop(name, None)
            self.set_aside_by.pop(name, None)
