"""A table's delivery log: the only record of what the table holds. `effect.py` says what follows from it.

The log is only ever added to: a delivery that changes is written again with a higher version. The newest records lie in
one document, the head, and older ones in sealed pages beside it, so a commit costs the same however many came before.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from dropload.buckets.port import Bucket
from dropload.core.parallel import THREADS, in_parallel
from dropload.core.plan import Landed, RowCounts, Table
from dropload.state.deliveries import Delivery, Loss
from dropload.state.documents import Document, paths_under

PAGE_SIZE = 100

Settings = Mapping[str, dict[str, Any]]
"""The settings that decided some deliveries' values, by the hash that their `Basis` holds."""


class Commit(Struct, frozen=True, kw_only=True):
    """A commit that has landed, as the log is told of it."""

    id: str
    landed: Landed
    deliveries: Sequence[Delivery]  # New ones, or for an undo or a reload, new versions.
    settings: Settings
    overwrites: bool = False  # It may have displaced rows, so a gap before it is noted on its first delivery.
    settles_gap: bool = False  # It leaves no row of another writer in the table, or the operator accepted them.


class LogPage(Struct):
    """A page of the log's older records, which no longer move."""

    records: list[Delivery] = field(name="records", default_factory=list)


class Head(Struct, kw_only=True, omit_defaults=True):
    """The end of a table's log. Its methods that change it are transitions, and are safe to repeat."""

    table: Table | None = field(name="table", default=None)
    identity: str = field(name="identity", default="")  # of the table at the last commit
    count: int = field(name="count", default=0)  # of deliveries
    pages: int = field(name="pages", default=0)
    records: list[Delivery] = field(name="records", default_factory=list)
    settings: dict[str, dict[str, Any]] = field(name="settings", default_factory=dict)  # by their hash in a `Basis`
    last_commit: str = field(name="last_commit", default="")
    found_gone_by: str = field(name="found_gone_by", default="")  # The last commit that found deliveries lost.
    rows: int | None = field(name="rows", default=None)  # The table's last known count of rows.
    # The rows that others added (or deleted, if negative) since the last delivery that overwrote rows. It is a running
    # sum because two runs may append at once and be logged in the other order, and those differences cancel out.
    gap: int = field(name="gap", default=0)
    # The table's revision as dropload left it. None while dropload writes to it, and for a table that only grows.
    revision: str | None = field(name="revision", default=None)
    edited: bool = field(name="edited", default=False)  # As `Delivery.follows_edit`, for the next that overwrites.

    def loss_seen(self, rows_now: int | None) -> Loss | None:
        """Say whether a table that has this many rows, or None if it is absent, has lost all its deliveries."""
        if rows_now is None:
            return Loss.DROPPED
        return Loss.EMPTIED if rows_now == 0 and self.rows != 0 else None

    def loss_before(self, landed: Landed) -> Loss | None:
        """Say whether a commit found that the table had lost all its deliveries."""
        is_new_table = landed.identity != self.identity
        if landed.rows is None:
            return Loss.DROPPED if is_new_table else None
        if landed.rows.before or self.rows == 0:
            return None  # A table that was recreated with its rows still holds them.
        return Loss.DROPPED if is_new_table else Loss.EMPTIED

    def add(self, table: Table, deliveries: Sequence[Delivery], settings: Settings) -> None:
        """Append the records that are not there yet."""
        for delivery in self._unknown(deliveries):
            if not delivery.number:
                self.count += 1
            self.records.append(replace(delivery, number=delivery.number or self.count))
        self.table, self.settings = table, self.settings | dict(settings)

    def add_commit(self, table: Table, commit: Commit, lost: Sequence[Delivery], rows_since_loss: int) -> bool:
        """Append a commit's records and take in its row counts. Return whether it found deliveries `lost`."""
        deliveries = self._unknown(commit.deliveries)
        is_repeat = commit.id == self.last_commit or (commit.deliveries and not deliveries)
        if is_repeat:
            return self.found_gone_by == commit.id
        self._count_rows(commit.landed.rows)
        if lost:
            self.found_gone_by, self.gap = commit.id, -rows_since_loss
        if commit.overwrites and deliveries:
            deliveries[0] = replace(deliveries[0], gap=self.gap, follows_edit=self.edited)
        if commit.overwrites or commit.settles_gap:
            self.gap, self.edited = 0, False
        self.identity, self.last_commit, self.revision = commit.landed.identity, commit.id, None
        self.add(table, [*lost, *deliveries], commit.settings)
        return bool(lost)

    def note_own_work(self, counts: RowCounts) -> None:
        """Take in the counts around an `after_load`, whose changes are dropload's own and so no gap."""
        if self.rows is not None:
            self._count_rows(counts)

    def note_revision(self, revision: str | None, *, edited: bool) -> None:
        self.revision, self.edited = revision, self.edited or edited

    def seal(self, first_page: int, pages: int) -> None:
        if self.pages == first_page:
            del self.records[: pages * PAGE_SIZE]
            self.pages += pages

    def _count_rows(self, counts: RowCounts | None) -> None:
        rows_expected = self.rows if self.count else 0
        if counts and rows_expected is not None:
            self.gap += counts.before - rows_expected
        self.rows = counts.after if counts else None

    def _unknown(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        known = {(record.id, record.version) for record in self.records}
        return [delivery for delivery in deliveries if (delivery.id, delivery.version) not in known]


class DeliveryLog:
    """One table's deliveries. Each document is read at most once."""

    def __init__(self, bucket: Bucket, journal: str, table_name: str) -> None:
        self.journal, self.table_name = journal, table_name
        self._bucket = bucket
        self._document = Document(bucket, f"deliveries/{journal}/{table_name}", Head)
        self._head: Head | None = None
        self._ids: dict[int, str] = {}  # A run that slept through a whole page may have given one id two numbers.
        self._latest: dict[str, Delivery] = {}
        self._unread_pages = 0

    @property
    def head(self) -> Head:
        if self._head is None:
            self._head = self._document.last_known()
            self._ids, self._latest, self._unread_pages = {}, {}, self._head.pages
            self._take_in(self._head.records)
        return self._head

    def newest_first(self) -> Iterator[Delivery]:
        """Yield the latest version of every delivery. Pages are fetched as they are needed."""
        seen = set()
        for number in range(self.head.count, 0, -1):
            while number not in self._ids and self._unread_pages:
                self._read_more_pages()
            if (found := self._ids.get(number)) and found not in seen:
                seen.add(found)
                yield self._latest[found]

    def all_versions(self) -> list[Delivery]:
        """Return every record that was ever written, also those that a later version has outdated."""
        pages = in_parallel(lambda number: self._page(number).read(), range(self.head.pages))
        return [*(record for page in pages for record in page.records), *self.head.records]

    def add(self, table: Table, deliveries: Sequence[Delivery], settings: Settings) -> None:
        """Record deliveries, or new versions of them, that changed no row. Safe to repeat."""
        self._make_room_for(deliveries)
        self._document.update(Head.add, table, deliveries, settings)

    def add_commit(self, table: Table, commit: Commit, *, could_be_lost: int | None = None) -> bool:
        """Record a commit, and return whether it found earlier deliveries lost. Safe to repeat.

        Only the first `could_be_lost` deliveries can be, or all if that is None. The caller gives the number that had
        been logged before the commit was begun, since another run may have logged later rows in the meantime.
        """
        if self._has_sealed(commit.deliveries, could_be_lost or 0):
            return False
        lost: list[Delivery] = []
        rows_since_loss = 0
        if self.head.count and could_be_lost != 0 and (loss := self.head.loss_before(commit.landed)):
            own = {delivery.id for delivery in commit.deliveries}
            for delivery in self.newest_first():
                if delivery.undone or delivery.lost or delivery.id in own:
                    continue
                if could_be_lost is None or delivery.number <= could_be_lost:
                    lost.insert(0, delivery.changed(lost=loss, found_lost_by=commit.id))
                else:
                    rows_since_loss += delivery.rows
        self._make_room_for(commit.deliveries)
        return self._document.update(Head.add_commit, table, commit, lost, rows_since_loss)

    def note_own_work(self, counts: RowCounts) -> None:
        self._head = None
        self._document.update(Head.note_own_work, counts)

    def note_revision(self, revision: str | None, *, edited: bool = False) -> None:
        self._head = None
        self._document.update(Head.note_revision, revision, edited=edited)

    def suppose(self, table: Table, deliveries: Sequence[Delivery], settings: Settings) -> None:
        """Have this object read as if the deliveries had been logged. Nothing is stored."""
        self.head.add(table, deliveries, settings)
        self._take_in(self.head.records)

    def _has_sealed(self, deliveries: Sequence[Delivery], logged_before: int) -> bool:
        """Say whether another run logged these new deliveries so long ago that they have left the head."""
        new_ids = {delivery.id for delivery in deliveries if not delivery.number}
        logged_since = self.head.count - logged_before
        if not new_ids or logged_since < PAGE_SIZE:
            return False
        return any(delivery.id in new_ids for delivery in islice(self.newest_first(), logged_since))

    def _make_room_for(self, deliveries: Sequence[Delivery]) -> None:
        """Move full pages out of the head, but for the newest."""
        head, self._head = self.head, None
        versions = {(delivery.id, delivery.version) for delivery in deliveries}
        # A commit that is recorded again must still find all its records in the head.
        is_repeat = any((last.id, last.version) in versions for last in head.records[-1:])
        pages = len(head.records) // PAGE_SIZE - 1

        def write(number: int) -> None:
            self._page(head.pages + number).create(LogPage(head.records[number * PAGE_SIZE : (number + 1) * PAGE_SIZE]))

        if pages > 0 and not is_repeat:
            in_parallel(write, range(pages))
            self._document.update(Head.seal, head.pages, pages)

    def _read_more_pages(self) -> None:
        """Fetch as many pages as have been read so far, so that a long walk takes few round trips."""
        wanted = min(max(1, self.head.pages - self._unread_pages), THREADS)
        numbers = range(max(0, self._unread_pages - wanted), self._unread_pages)
        for page in in_parallel(lambda number: self._page(number).read(), numbers):
            self._take_in(page.records)
        self._unread_pages = numbers.start

    def _page(self, number: int) -> Document[LogPage]:
        return Document(self._bucket, f"delivery-pages/{self.journal}/{self.table_name}/{number:06d}", LogPage)

    def _take_in(self, records: Iterable[Delivery]) -> None:
        for record in records:
            self._ids[record.number] = record.id
            if record.id not in self._latest or record.version > self._latest[record.id].version:
                self._latest[record.id] = record


def delivery_logs(bucket: Bucket, journal: str | None = None) -> list[DeliveryLog]:
    """Return the logs of one journal's tables, or of all."""
    paths = paths_under(bucket, f"deliveries/{journal}" if journal else "deliveries")
    return [DeliveryLog(bucket, *path.split("/")[1:]) for path in paths]
