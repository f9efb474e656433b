"""A bucket through which old state reads as today's, so that no other code has to know about it."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from threading import RLock
from typing import Any, cast

import msgspec

from dropload.buckets.port import STATE, Bucket, NewObject, ObjectVersion, PreconditionFailed
from dropload.config.model import Config
from dropload.core.errors import Outage
from dropload.core.logs import log
from dropload.state.documents import FORMAT, DamagedState, paths_under, wrap
from dropload.state.history import Record
from dropload.state.journal_store import journal_of
from dropload.state.migrations.steps import migrated, store_migration
from dropload.state.migrations.stored import (
    MigrationContext,
    OldState,
    decode_journal,
    head_path,
    journal_path,
    old_envelope,
    writers_of,
)
from dropload.state.migrations.to_2_logs_from_history import with_delivery_ids
from dropload.state.migrations.to_3_journal import follow_logs
from dropload.warehouses.port import Warehouse

_JOURNALS, _LOGS, _HISTORY = f"{STATE}journals/", f"{STATE}deliveries/", f"{STATE}history/"
_NOT_STORED = "not-stored"  # The version of a log that has been migrated only in memory.

_Found = tuple[bytes, str] | None


class MigratingBucket:
    """Reading migrates a table's state in memory, and the first write to its journal or log stores that.

    It learns what is old from the documents that pass through it, so on migrated state a run makes no extra call.
    """

    def __init__(self, bucket: Bucket, warehouse: Warehouse, config: Config) -> None:
        self._bucket, self._site = bucket, MigrationContext(bucket, warehouse, config)
        self._old_formats: dict[str, int | None] = {}  # By journal: its format, or None if it is not old.
        self._listed_journals: set[str] | None = None
        self._in_memory: dict[str, tuple[_Found, OldState]] = {}
        self._lock = RLock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._bucket, name)

    def get(self, name: str) -> _Found:
        found = self._bucket.get(name)
        if name.startswith(_JOURNALS):
            return self._journal(_journal_in(name), found)
        if name.startswith(_LOGS):
            return self._head(name, found)
        if name.startswith(_HISTORY):
            return self._history_record(found)
        return found

    def under(self, prefix: str) -> Iterator[ObjectVersion]:
        if prefix == _JOURNALS:
            journals = list(self._bucket.under(prefix))
            self._listed_journals = {_journal_in(stored.name) for stored in journals}
            return iter(journals)
        return self._logs_under(prefix) if prefix.startswith(_LOGS) else self._bucket.under(prefix)

    def put(self, name: str, content: bytes, *, replacing: str | None) -> str:
        if name.startswith((_JOURNALS, _LOGS)):
            journal = _journal_in(name)
            if replacing == _NOT_STORED or self.is_old(journal):
                self.migrate(journal)
                raise PreconditionFailed(name)  # The writer reads the migrated document, and tries again.
        return self._bucket.put(name, content, replacing=replacing)

    def is_old(self, journal: str) -> bool:
        if journal not in self._old_formats:
            if self._listed_journals is not None and journal not in self._listed_journals:
                return False
            self.get(journal_path(journal))
        return self._old_formats[journal] is not None

    def migrate(self, journal: str) -> None:
        with self._lock:
            store_migration(self._site, journal)
            self._old_formats[journal] = None
            self._in_memory.pop(journal, None)
        log(logging.INFO, f"The state of {journal} now has format {FORMAT}.", event="state-migrated")

    def journals_to_migrate(self) -> list[str]:
        """Return the old journals that have been read.

        Format 1 recorded no strategies, so a table that has left the config waits for its integration to come back.
        """
        return [
            journal
            for journal, old_format in self._old_formats.items()
            if old_format and (old_format > 1 or writers_of(self._site.config, journal))
        ]

    def _journal(self, name: str, found: _Found) -> _Found:
        """Show an old journal's progress as migrated. Its batches need no more, since finishing one takes a write."""
        if found and old_envelope(found):
            with suppress(DamagedState):  # Its reader reports the damage.
                journal, self._old_formats[name] = decode_journal(self._bucket, name, found[0])
                follow_logs(self._bucket, self._site.config, name, journal)
                return wrap(msgspec.json.encode(journal)), found[1]
        self._old_formats[name] = None
        return found

    def _head(self, name: str, found: _Found) -> _Found:
        journal, table_name = _journal_in(name), name.rpartition("/")[2].removesuffix(".json")
        needs_migration = old_envelope(found) if found else self.is_old(journal)
        if not needs_migration:
            return found
        state = self._migrated_in_memory(journal, expecting=table_name if found else None)
        if table_name in state.damaged:
            raise DamagedState(state.damaged[table_name])
        if table_name not in state.logs:
            return self._bucket.get(name)  # Another run may have migrated it in the meantime.
        return wrap(msgspec.json.encode(state.logs[table_name].migrated_head())), _NOT_STORED

    def _logs_under(self, prefix: str) -> Iterator[ObjectVersion]:
        journals = [path.removeprefix("journals/") for path in paths_under(self, "journals")] if prefix == _LOGS else []
        heads = {}
        for journal in filter(self.is_old, journals if prefix == _LOGS else [_journal_in(prefix)]):
            with suppress(DamagedState):  # Whoever reads that journal reports it.
                for table_name in self._migrated_in_memory(journal).logs:
                    name = head_path(journal, table_name)
                    heads[name] = ObjectVersion(name, _NOT_STORED, 0, datetime.fromtimestamp(0, UTC))
        heads |= {stored.name: stored for stored in self._bucket.under(prefix)}
        return (heads[name] for name in sorted(heads))

    def _migrated_in_memory(self, journal: str, expecting: str | None = None) -> OldState:
        """Return the journal's migration, which is worked out again only if its state has changed."""
        with self._lock:
            found = self._bucket.get(journal_path(journal))
            known = self._in_memory.get(journal)
            if not known or known[0] != found or (expecting and expecting not in known[1].logs):
                known = self._in_memory[journal] = found, migrated(self._site, journal, found)
            return known[1]

    def _history_record(self, found: _Found) -> _Found:
        envelope = old_envelope(found)
        if found and envelope and envelope.format == 1:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # Its reader reports the damage.
                record = with_delivery_ids(msgspec.json.decode(envelope.data, type=Record), self._site.config)
                return wrap(msgspec.json.encode(record)), found[1]
        return found


class _Rehearsal:
    """A bucket that keeps its changes to documents in memory, and deletes only the working files that it made."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._written: dict[str, tuple[bytes, str]] = {}
        self._created: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._bucket, name)

    def get(self, name: str) -> _Found:
        return self._written.get(name) or self._bucket.get(name)

    def put(self, name: str, content: bytes, *, replacing: str | None) -> str:
        self._written[name] = content, _NOT_STORED
        return _NOT_STORED

    def create(self, name: str) -> AbstractContextManager[NewObject]:
        self._created.add(name)
        return self._bucket.create(name)

    def delete(self, stored: ObjectVersion) -> None:
        if stored.name in self._created:
            self._bucket.delete(stored)


def migrate_tables(bucket: Bucket) -> bool:
    """Migrate the old journals that have been read through this bucket. Return whether there were any."""
    if not isinstance(bucket, MigratingBucket):
        return False
    journals = bucket.journals_to_migrate()
    for journal in journals:
        # The other tables go on. This one is tried again, and reports its fault, as soon as it has work.
        try:
            bucket.migrate(journal)
        except (Outage, DamagedState) as error:
            log(logging.WARNING, f"The state of {journal} was not migrated. {error}", event="state-not-migrated")
    return bool(journals)


def without_migrating(bucket: Bucket, journal: str) -> Bucket:
    """Return a bucket for a dry run on this journal's tables, which leaves old state as it is."""
    if not (isinstance(bucket, MigratingBucket) and bucket.is_old(journal)):
        return bucket
    if journal_of(bucket, journal).read().batches:
        raise Outage("An earlier load of this table has not ended. `dropload run` finishes it; then try again.")
    return cast(Bucket, _Rehearsal(bucket))


def _journal_in(name: str) -> str:
    """Return the journal that the name of a journal, a log or a folder of logs belongs to."""
    if name.startswith(_JOURNALS):
        return name.removeprefix(_JOURNALS).removesuffix(".json")
    return name.removeprefix(_LOGS).partition("/")[0]
