"""A table's journal, and every transition that changes it. Transitions are pure: they do no I/O and read no clock.

A journal holds only open work, so reading it costs the same however much has been loaded.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from datetime import date, datetime
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from dropload.alerts.notice import Notice
from dropload.config.model import Integration, Strategy
from dropload.core.names import path_of
from dropload.core.plan import Table
from dropload.core.results import FileResult, Status, Window
from dropload.state.attempts import KILLED_ON_A_FILE, Attempts
from dropload.state.batches import Batch, Position, Replay, StagedDrop
from dropload.state.documents import Conflict
from dropload.state.drops import Drop, digest
from dropload.state.holdings import LastLoad
from dropload.state.late_files import LateFile
from dropload.state.leases import LeaseLost
from dropload.state.progress import Archived, Progress
from dropload.state.watches import Watches

_MOST_WATCHED = 50
_MOST_FAILED_NAMES = 200


class BatchesChanged(Conflict):
    """A batch was opened or closed after the journal was read, so what was decided from it may be wrong."""


class Holder(Struct, kw_only=True):
    """The record of a run's lease. The run can open batches for what it has reserved only while this stands."""

    since: datetime = field(name="since")
    until: datetime = field(name="until")
    reserved: list[str] = field(name="reserved", default_factory=list)  # keys of files
    reading: list[str] = field(name="reading", default_factory=list)  # ids of drops, to blame if the run crashes
    replaying: bool = field(name="replaying", default=False)  # drops wait until it has finished


class FollowUp(Struct, kw_only=True):
    """A load whose `after_load` has yet to run."""

    id: str = field(name="id")
    integration: str = field(name="integration")
    rows: int = field(name="rows")
    window: Window = field(name="window")


class Journal(Struct, kw_only=True, omit_defaults=True):
    """The open work of one table."""

    holders: dict[str, Holder] = field(name="workers", default_factory=dict)
    batches: list[Batch] = field(name="batches", default_factory=list)  # in the order they must land
    revision: int = field(name="revision", default=0)  # rises when a batch is opened or closed
    attempts: dict[str, Attempts] = field(name="troubles", default_factory=dict)  # by the id of a drop in no batch
    notices: list[Notice] = field(name="notices", default_factory=list)
    # The keys of what people have heard of once, by kind.
    told: dict[str, list[str]] = field(name="told", default_factory=dict)
    follow_ups: list[FollowUp] = field(name="follow_ups", default_factory=list)
    progress: dict[str, Progress] = field(name="progress", default_factory=dict)
    anonymize_key_print: str | None = field(name="anonymize_key_print", default=None)
    # Hashes of the names that have lately failed. Only a delivery under one of them is compared with Failed/.
    failed_names: list[str] = field(name="failed_names", default_factory=list)
    # The tables that a replay has made, by the token of its lease.
    side_tables: dict[str, list[Table]] = field(name="side_tables", default_factory=dict)
    out_of_place: dict[str, LateFile] = field(name="out_of_place", default_factory=dict)  # By the delivery's id.

    @property
    def batches_to_commit(self) -> list[Batch]:
        return [batch for batch in self.batches if not batch.record]

    @property
    def has_files_to_place(self) -> bool:
        return any(not late_file.refusal for late_file in self.out_of_place.values())

    def claimed_keys(self) -> set[str]:
        return {key for batch in self.batches for staged in batch.drops for key in staged.drop.keys}

    def working_files(self) -> set[str]:
        parts = (part for batch in self.batches for staged in batch.drops for part in staged.parts)
        records = {batch.replay.records.name for batch in self.batches if batch.replay}
        return records | {stored.name for part in parts for stored in part.objects}

    def batch(self, batch_id: str) -> Batch | None:
        return next((batch for batch in self.batches if batch.id == batch_id), None)

    def ready_batches(self, token: str) -> list[Batch]:
        """Return the holder's batches that wait for no other, in order, with at most one for each table."""
        ready: dict[object, Batch] = {}
        earlier: dict[object, list[Batch]] = {}
        for batch in self.batches:
            ahead = earlier.setdefault(table := batch.plan.target.table if batch.plan else batch.id, [])
            if batch.holder == token and table not in ready and not any(other.must_precede(batch) for other in ahead):
                ready[table] = batch
            ahead.append(batch)
        return list(ready.values())

    def progress_of(self, name: str) -> Progress:
        return self.progress.setdefault(name, Progress())

    # Leases

    def remove_holder(self, token: str, *, crashed: bool) -> None:
        """Free all that a run had. After a crash, what it was working on is blamed."""
        holder = self.holders.pop(token)
        own = [batch for batch in self.batches if batch.holder == token]
        if crashed:
            for drop_id in holder.reading:
                attempts = self.attempts.setdefault(drop_id, Attempts(holder.since))
                attempts.record_crash(KILLED_ON_A_FILE, alone=len(holder.reading) == 1)
            # A run finishes its batches in order and releases those that must wait, so it died on its first.
            for batch in own[:1]:
                batch.attempts = batch.attempts or Attempts(holder.since)
                batch.attempts.record_crash(KILLED_ON_A_FILE, alone=len(batch.drops) == 1)
        for batch in own:
            batch.holder = None
        for notice in self.notices:
            if notice.holder == token:
                notice.holder = None

    # Drops

    def note_listing(self, listed: Sequence[Drop], load_once: Iterable[str]) -> None:
        """Forget the attempts at drops that have gone, and admit those that a `load_once` integration finds."""
        listed_ids = {drop.id for drop in listed}
        self.attempts = {drop_id: attempts for drop_id, attempts in self.attempts.items() if drop_id in listed_ids}
        for name in load_once:
            if not (progress := self.progress_of(name)).completed:
                progress.admitted = [drop.id for drop in listed if drop.integration == name]

    def reserve(self, token: str, drops: Sequence[Drop]) -> list[Drop]:
        """Give the holder those of the drops that no batch or other run has."""
        if any(holder.replaying for holder in self.holders.values()):
            drops = []
        others = (holder.reserved for other, holder in self.holders.items() if other != token)
        taken = self.claimed_keys().union(*others)
        free = [drop for drop in drops if taken.isdisjoint(drop.keys)]
        self.holders[token].reserved = [key for drop in free for key in drop.keys]
        self.holders[token].reading = [drop.id for drop in free]
        return free

    # Batches

    def open_batches(
        self, token: str, revision: int, batches: Sequence[Batch], faults: Mapping[str, Attempts], key_print: str | None
    ) -> None:
        """Record the intent to commit, and the drops that met a fault. Raises BatchesChanged."""
        if revision != self.revision:
            raise BatchesChanged
        self.holders[token].reading = []
        self.attempts |= faults
        for batch in batches:
            for staged in batch.drops:
                self.attempts.pop(staged.drop.id, None)
        self.batches += batches
        self.revision += len(batches)
        self.anonymize_key_print = key_print or self.anonymize_key_print

    def adopt_batches(self, token: str, batch_ids: Collection[str]) -> None:
        for batch in self.batches:
            if batch.holder is None and batch.id in batch_ids:
                batch.holder = token

    def mark_giving_up(self, batch_id: str, then: Literal["divide", "fail"]) -> None:
        if batch := self.batch(batch_id):
            batch.giving_up = batch.giving_up or then

    def split_batch(self, batch_id: str) -> None:
        """Replace a refused batch with its halves, so that one bad file fails alone."""
        batch = self.batch(batch_id)
        if not batch:
            return
        middle = -1 if batch.strategy is Strategy.REPLACE else len(batch.drops) // 2
        attempts = batch.attempts and replace(batch.attempts, crash_count=min(batch.attempts.crash_count, 1))
        place = self.batches.index(batch)
        self.batches[place : place + 1] = [
            replace(batch, id=batch.id + suffix, drops=drops, attempts=copy(attempts), giving_up=None)
            for suffix, drops in (("b", batch.drops[:middle]), ("a", batch.drops[middle:]))
        ]

    def release_batch(self, batch_id: str, attempts: Attempts, notices: Sequence[Notice]) -> None:
        """Leave a batch for a later run."""
        if batch := self.batch(batch_id):
            batch.holder, batch.attempts = None, attempts
            self.notices += notices

    def mark_unmoved(self, batch_id: str, drops: list[StagedDrop], attempts: Attempts) -> None:
        if batch := self.batch(batch_id):
            batch.unmoved, batch.attempts = [*batch.unmoved, *drops], attempts

    def remove_batch(self, batch_id: str) -> None:
        self.batches = [batch for batch in self.batches if batch.id != batch_id]
        self.revision += 1

    def close_batch(
        self,
        token: str,
        batch: Batch,
        integration: Integration | None,
        results: Sequence[FileResult],
        notices: Sequence[Notice],
        now: datetime,
        archived: Sequence[Archived] = (),
    ) -> bool:
        """Remove a finished batch and queue what follows from it. Return False if another run has done so."""
        if not (stored := self.batch(batch.id)):
            return False
        self.remove_batch(batch.id)
        if stored.unmoved:
            self.batches.append(stored.remainder())
        self.notices += notices
        progress = self.progress_of(batch.integration)
        closed = {staged.drop.id for staged in batch.drops}
        progress.admitted = [drop_id for drop_id in progress.admitted if drop_id not in closed]
        loaded = [result for result in results if result.status is Status.LOADED]
        if batch.replay:
            if results[0].status is batch.replay.status:
                self._record_replay(batch.replay, results[0].table)
            return True
        failed = [result for result in results if result.status is Status.FAILED]
        if batch.drops[0].drop.files:
            for result in failed:
                self.note_failed(result.file)
        elif failed:
            progress.failed_in = token
        elif loaded and progress.failed_in != token:
            progress.failed_in = None
        progress.just_archived = [*progress.just_archived, *archived][-_MOST_WATCHED:]
        progress.record_duplicates(staged.drop for staged in batch.drops if staged.status is Status.DUPLICATE)
        if loaded:
            self._record_load(batch, integration, loaded, now)
            self._note_late_files(batch, loaded)
        return True

    def note_last_loads(self, last_loads: Mapping[str, LastLoad], *, may_go_back: bool) -> None:
        """Copy in what the logs say. Only a replay may move it back, since two appends can close in either order."""
        for name, last in last_loads.items():
            progress = self.progress_of(name)
            is_stale = progress.last_load and last.at and last.at < progress.last_load
            if may_go_back or not is_stale:
                progress.take_last_load(last)

    def _note_late_files(self, batch: Batch, loaded: Sequence[FileResult]) -> None:
        late = {staged.delivery for staged in batch.drops if staged.out_of_place}
        for result in loaded:
            if result.delivery and result.delivery in late and result.table:
                late_file = LateFile(integration=batch.integration, table=result.table, name=result.file)
                self.out_of_place.setdefault(result.delivery, late_file)

    def late_files(self) -> dict[str, LateFile]:
        """Return the late files not yet in place. Open batches count too, since one may have landed before a crash."""
        opened = {
            staged.delivery: LateFile(integration=batch.integration, table=staged.table.name, name=staged.drop.name)
            for batch in self.batches
            for staged in batch.drops
            if batch.plan and staged.out_of_place and staged.delivery and staged.table
        }
        return opened | self.out_of_place

    def begin_placing(self) -> dict[str, LateFile]:
        """Count a try for each late file that is not left to an operator, and return those."""
        waiting = {key: late_file for key, late_file in self.out_of_place.items() if not late_file.refusal}
        for late_file in waiting.values():
            late_file.tries += 1
        return waiting

    def give_up_placing(self, delivery_id: str, cause: str | None, notices: Sequence[Notice]) -> None:
        if late_file := self.out_of_place.get(delivery_id):
            late_file.refusal = cause
            self.notices += notices

    def _record_replay(self, replay: Replay, table: str | None) -> None:
        is_whole_reload = replay.status is Status.RELOADED and replay.settles_gap
        self.out_of_place = {
            key: late_file
            for key, late_file in self.out_of_place.items()
            if key not in (*replay.placed, replay.delivery) and not (is_whole_reload and late_file.table == table)
        }
        self.anonymize_key_print = replay.key_print or self.anonymize_key_print
        if replay.status is Status.RELOADED and not replay.placed:
            # The lost deliveries are back, so it is news if they are lost again.
            for progress in self.progress.values():
                progress.loss_dismissed = {}

    def _record_load(
        self, batch: Batch, integration: Integration | None, loaded: Sequence[FileResult], now: datetime
    ) -> None:
        progress = self.progress_of(batch.integration)
        if not batch.drops[0].drop.files:
            progress.record_pull(loaded, now, replaces_all=batch.strategy is Strategy.REPLACE)
        progress.record_set_aside(loaded)
        progress.record_warnings(loaded)
        progress.completed = bool(integration and integration.load_once and (progress.completed or batch.completes))
        if batch.cursor is not None:
            progress.cursor, progress.cursor_updated = batch.cursor, now
        if integration and integration.after_load:
            rows = sum(result.rows for result in loaded)
            self.follow_ups.append(FollowUp(id=batch.id, integration=batch.integration, rows=rows, window=batch.span))

    # Failures

    def note_failed(self, name: str) -> None:
        self.forget_failed([name])
        self.failed_names = [*self.failed_names, _name_key(name)][-_MOST_FAILED_NAMES:]

    def has_failed(self, name: str) -> bool:
        """Say whether a file of this name may be in Failed/. That includes one whose batch is still open."""
        failing = (
            staged.drop.name for batch in self.batches for staged in batch.drops if staged.status is Status.FAILED
        )
        return _name_key(name) in self.failed_names or path_of(name) in map(path_of, failing)

    def forget_failed(self, names: Collection[str]) -> None:
        keys = set(map(_name_key, names))
        self.failed_names = [key for key in self.failed_names if key not in keys]

    # Pulls

    def require_bookmark(self, name: str, cursor: Position | None) -> None:
        """Raise LeaseLost unless the source's bookmark is where it was, and no open commit could move it."""
        if self.progress_of(name).cursor != cursor or any(batch.plan for batch in self.batches):
            raise LeaseLost

    # Deliveries

    def begin_replay(self, token: str) -> None:
        """Have drops wait for the holder. Raises LeaseLost if another run has come in."""
        if self.holders.keys() != {token}:
            raise LeaseLost
        self.holders[token].replaying = True

    def add_side_table(self, token: str, table: Table) -> None:
        self.side_tables.setdefault(token, []).append(table)

    def unused_side_tables(self, token: str) -> list[Table]:
        """Return the side tables of this holder and of runs that have ended, unless a batch reads them."""
        needed = {table for batch in self.batches if batch.replay for table in batch.replay.side_tables}
        idle = (tables for owner, tables in self.side_tables.items() if owner == token or owner not in self.holders)
        return [table for tables in idle for table in tables if table not in needed]

    def forget_side_tables(self, dropped: Collection[Table]) -> None:
        left = {
            owner: [table for table in tables if table not in dropped] for owner, tables in self.side_tables.items()
        }
        self.side_tables = {owner: tables for owner, tables in left.items() if tables}

    def stop_watching(self, archived: Collection[Archived], notices: Sequence[Notice]) -> list[Notice]:
        """Stop watching these files, and queue the notices unless another run has. Return all unsent notices."""
        for progress in self.progress.values():
            left = [file for file in progress.just_archived if file not in archived]
            if left != progress.just_archived:
                self.notices += notices
                progress.just_archived, notices = left, []
        return self.notices

    # Notices and follow-ups

    def queue_notices(self, notices: Sequence[Notice]) -> None:
        self.notices += notices

    def advance_watches(self, name: str, before: Watches, after: Watches, notices: Sequence[Notice]) -> None:
        """Record a check of deadlines and queue its notices, unless another run has made the check first."""
        progress = self.progress_of(name)
        if progress.watches == before:
            progress.watches = after
            self.notices += notices

    def claim_notices(self, token: str) -> list[Notice]:
        """Give the holder those that no other run is sending."""
        for notice in self.notices:
            notice.holder = notice.holder or token
        return [notice for notice in self.notices if notice.holder == token]

    def remove_notices(self, notices: Iterable[Notice]) -> None:
        keys = {(notice.topic, notice.id) for notice in notices}
        self.notices = [notice for notice in self.notices if (notice.topic, notice.id) not in keys]

    def remove_follow_ups(self, follow_ups: Collection[FollowUp]) -> None:
        self.follow_ups = [owed for owed in self.follow_ups if owed not in follow_ups]

    # Operators

    def dismiss_set_aside(self, name: str, file: str) -> None:
        self.progress_of(name).forget_set_aside([file])

    def dismiss_warnings(self, name: str, delivery_id: str) -> None:
        self.progress_of(name).warned_of.pop(delivery_id, None)

    def dismiss_days(self, name: str, days: Iterable[date], now: datetime) -> None:
        self.progress_of(name).days_dismissed.update(dict.fromkeys(days, now))

    def dismiss_loss(self, name: str, table: str, last_number: int) -> None:
        self.progress_of(name).loss_dismissed[table] = last_number

    def reset(self, name: str, *, anonymize_key: bool) -> None:
        progress = self.progress_of(name)
        progress.completed, progress.admitted, progress.failed_in = False, [], None
        progress.forget_set_aside(list(progress.set_aside))
        if anonymize_key:
            self.anonymize_key_print = None


def _name_key(name: str) -> str:
    return digest(path_of(name))[:8]
