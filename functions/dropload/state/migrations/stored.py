"""One journal and its tables' logs as an earlier release stored them. The migrations change this in memory."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from dropload.buckets.port import STATE, Bucket
from dropload.config.model import Config, Integration
from dropload.core.parallel import in_parallel
from dropload.state.batches import Batch
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import Head, LogPage
from dropload.state.documents import FORMAT, DamagedState, paths_under
from dropload.state.drops import Arrival
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name
from dropload.warehouses.port import Warehouse

T = TypeVar("T")


class Envelope(Struct, omit_defaults=True):
    """A stored document of any format."""

    format: int
    data: msgspec.Raw
    write_id: str = ""
    # Set on a journal while its migration is being stored. Its data still has this format.
    migrating_from: int | None = None

    @property
    def data_format(self) -> int:
        return self.migrating_from or self.format


class Remembered(Struct):
    """What formats 1 and 2 kept in `memory/` about one table, since it was last created."""

    identity: str = ""
    fingerprints: dict[str, datetime] = {}  # Those of recent appends, each with its `Drop.dated`.
    newest: Arrival | None = None  # The latest place of a drop that overwrote rows.


class _Memory(Struct):
    tables: dict[str, Remembered] = {}


class _JournalOfFormat2(Struct):
    has_deliveries: bool = False


class _RecordOfFormat2(Struct):
    id: str
    version: int = 0
    identity: str = ""


class _RecordsOfFormat2(Struct):
    records: list[_RecordOfFormat2] = []


class MigrationContext(NamedTuple):
    """What a migration may consult. It writes to none of these."""

    bucket: Bucket
    warehouse: Warehouse
    config: Config


class OldLog(Struct, kw_only=True):
    """One table's log."""

    head: Head
    version: str | None = None  # The version of the stored head, or None if there is none yet.
    stored: dict[str, Delivery] = field(default_factory=dict)  # The latest stored record of each delivery.
    deliveries: list[Delivery] = field(default_factory=list)  # Oldest first, as the migrations have made them.
    first_settings: dict[str, str] = field(default_factory=dict)  # By delivery: its settings before any reload.
    identities: dict[str, str] = field(default_factory=dict)  # By delivery: the identity of the table that took it.

    def migrated_head(self) -> Head:
        """Return the head with a new record for each changed delivery, so that no sealed page has to be rewritten."""
        assert self.head.table
        head = msgspec.structs.replace(self.head, records=list(self.head.records))
        changed = [delivery for delivery in self.deliveries if delivery != self.stored.get(delivery.id)]
        head.add(self.head.table, [record.changed() if record.id in self.stored else record for record in changed], {})
        return head


class OldState(Struct, kw_only=True):
    """A journal, with those of its tables' logs that are not yet in today's format."""

    name: str
    journal: Journal
    format: int  # The format of the journal, but 1 for as long as its earlier loads are only in history.
    writers: list[Integration]  # The integrations that load these tables today.
    memory: dict[str, Remembered]
    logs: dict[str, OldLog] = field(default_factory=dict)
    migrated: set[str] = field(default_factory=set)  # The tables whose logs need no migration.
    damaged: dict[str, str] = field(default_factory=dict)  # By table: why its log cannot be read.

    def open_batches(self, table_name: str) -> list[Batch]:
        """Return the table's unfinished commits, each of which may or may not have landed."""
        return [batch for batch in self.journal.batches if batch.plan and batch.plan.target.table.name == table_name]


def journal_path(name: str) -> str:
    return f"{STATE}journals/{name}.json"


def head_path(journal: str, table_name: str) -> str:
    return f"{STATE}deliveries/{journal}/{table_name}.json"


def memory_path(journal: str) -> str:
    return f"{STATE}memory/{journal}.json"


def old_envelope(found: tuple[bytes, str] | None) -> Envelope | None:
    """Return the envelope of a document in an earlier format. A damaged one is left for its reader to report."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        if found and (envelope := msgspec.json.decode(found[0], type=Envelope)).data_format < FORMAT:
            return envelope
    return None


def writers_of(config: Config, journal: str) -> list[Integration]:
    return [integration for integration in config.integrations.values() if journal_name(integration) == journal]


def decode_journal(bucket: Bucket, name: str, content: bytes) -> tuple[Journal, int]:
    """Return a stored journal, and its format as in `OldState.format`. Raises DamagedState."""
    path = journal_path(name)
    envelope = _decode(bucket, path, content, Envelope)
    journal = _decode(bucket, path, envelope.data, Journal)
    if envelope.data_format == 2 and not _decode(bucket, path, envelope.data, _JournalOfFormat2).has_deliveries:
        return journal, 1
    return journal, envelope.data_format


def read_state(site: MigrationContext, name: str, found: tuple[bytes, str] | None) -> OldState:
    """Read what belongs to the journal that was `found`. Raises DamagedState only if that itself is damaged."""
    bucket = site.bucket
    state = OldState(name=name, journal=Journal(), format=FORMAT, writers=writers_of(site.config, name), memory={})
    if found:
        state.journal, state.format = decode_journal(bucket, name, found[0])
    if memory := old_envelope(bucket.get(memory_path(name))):
        with suppress(DamagedState):  # The migrations then rely on the history and the journal.
            state.memory = _decode(bucket, memory_path(name), memory.data, _Memory).tables
    tables = [path.rpartition("/")[2] for path in paths_under(bucket, f"deliveries/{name}")]
    in_parallel(lambda table_name: _read_log(bucket, state, table_name), tables)
    return state


def _read_log(bucket: Bucket, state: OldState, table_name: str) -> None:
    path = head_path(state.name, table_name)
    found = bucket.get(path)
    if not found or not (envelope := old_envelope(found)):
        state.migrated.add(table_name)
        return
    try:
        log = OldLog(head=_decode(bucket, path, envelope.data, Head), version=found[1])
        folder = f"{STATE}delivery-pages/{state.name}/{table_name}"
        pages = [_read_page(bucket, f"{folder}/{number:06d}.json") for number in range(log.head.pages)]
        for place, data in [*pages, (path, envelope.data)]:
            old_records = _decode(bucket, place, data, _RecordsOfFormat2).records
            for record, old in zip(_decode(bucket, place, data, LogPage).records, old_records, strict=True):
                log.first_settings.setdefault(record.id, record.basis.settings)
                if record.id not in log.stored or record.version > log.stored[record.id].version:
                    log.stored[record.id], log.identities[record.id] = record, old.identity
    except DamagedState as error:
        state.damaged[table_name] = str(error)
        return
    log.deliveries = sorted(log.stored.values(), key=lambda delivery: delivery.number)
    state.logs[table_name] = log


def _read_page(bucket: Bucket, path: str) -> tuple[str, msgspec.Raw]:
    found = bucket.get(path)
    return path, _decode(bucket, path, found[0] if found else b"", Envelope).data


def _decode(bucket: Bucket, path: str, content: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedState.at(bucket.locate(path), error) from None
