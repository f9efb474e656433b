"""The migrations in their order, and how their result is stored."""

import secrets
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from dropload.buckets.port import Bucket, PreconditionFailed
from dropload.core.errors import Outage
from dropload.state.batches import Batch, Replay
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.documents import FORMAT, wrap
from dropload.state.migrations import to_2_logs_from_history, to_3_journal, to_3_memory, to_3_row_counts, to_3_settings
from dropload.state.migrations.stored import (
    MigrationContext,
    OldState,
    head_path,
    journal_path,
    memory_path,
    old_envelope,
    read_state,
)

_TRIES = 20


def migrated(site: MigrationContext, name: str, found: tuple[bytes, str] | None) -> OldState:
    """Work out the migration of the journal that was `found`, and of its logs. Nothing is written."""
    state = read_state(site, name, found)
    if state.format < 2:
        to_2_logs_from_history.migrate(site, state)
    # Every log that was read is older than format 3, even under a newer journal: it may come from a backup.
    to_3_settings.migrate(site, state)
    to_3_memory.migrate(site, state)
    to_3_row_counts.migrate(site, state)
    state.logs = {table_name: log for table_name, log in state.logs.items() if log.deliveries}
    return state


def store_migration(site: MigrationContext, name: str) -> None:
    """Migrate a journal and its logs in the bucket. Any number of runs may do so at once, or be killed in it."""
    for _ in range(_TRIES):
        with suppress(PreconditionFailed):
            return _store(site, name)
    raise Outage(f"Too many runs are writing {journal_path(name)} at once.")


def _store(site: MigrationContext, name: str) -> None:
    bucket, path = site.bucket, journal_path(name)
    found = bucket.get(path)
    envelope = old_envelope(found)
    if found and envelope and not envelope.migrating_from:
        # From this write on, an earlier release stops with its message to upgrade, so nothing changes under us.
        fence = replace(envelope, format=FORMAT, migrating_from=envelope.format, write_id=secrets.token_hex(8))
        content = msgspec.json.encode(fence)
        found = content, bucket.put(path, content, replacing=found[1])
    state = migrated(site, name, found)
    if envelope and bucket.get(path) != found:
        raise PreconditionFailed  # Another run has finished first, and may have loaded files since.
    for table_name, log in state.logs.items():
        head = log.migrated_head()
        bucket.put(head_path(name, table_name), wrap(msgspec.json.encode(head)), replacing=log.version)
        assert head.table
        DeliveryLog(bucket, name, table_name).add(head.table, [], {})  # This seals the full pages.
    # A damaged log is migrated once it has been restored, and needs the memory then.
    if not state.damaged and (memory := bucket.find(memory_path(name))):
        bucket.delete(memory)
    if found and envelope:
        to_3_journal.follow_logs(bucket, site.config, name, state.journal)
        to_3_journal.note_failures(bucket, site.config, name, state.journal)
        for batch in state.journal.batches:
            _rewrite_replay_records(bucket, state, batch)
        bucket.put(path, wrap(msgspec.json.encode(state.journal)), replacing=found[1])


def _rewrite_replay_records(bucket: Bucket, state: OldState, batch: Batch) -> None:
    """Make the records of an unfinished undo or reload follow the versions that the migration has just logged."""
    if not (batch.replay and batch.plan and (found := bucket.get(batch.replay.records.name))):
        return
    table_name = batch.plan.target.table.name
    log = DeliveryLog(bucket, state.name, table_name)
    logged = {} if table_name in state.damaged else {delivery.id: delivery for delivery in log.newest_first()}
    records = [
        _following(logged.get(record.id, record), record, batch.replay)
        for record in msgspec.json.decode(found[0], type=list[Delivery])
    ]
    with bucket.create(f"{batch.replay.records.name}.{secrets.token_hex(4)}") as rewritten:
        rewritten.write(msgspec.json.encode(records))
    batch.replay = replace(batch.replay, records=rewritten.stored)


def _following(logged: Delivery, record: Delivery, replay: Replay) -> Delivery:
    """Return the next version of a migrated delivery, with the changes of a replay's old record."""
    if record.undone:
        return logged.changed(undone=True)
    reloaded = logged.changed(
        strategy=record.strategy,
        files=record.files,
        basis=to_3_settings.rehashed(record.basis, replay.settings),
        traits=record.traits,
        tagged=record.tagged,
        superseded=record.superseded,
        lost=None,
        found_lost_by="",
    )
    earlier_settings = (file.set_aside_under for file in logged.files if file.set_aside_under is not None)
    return to_3_settings.with_set_aside_under(reloaded, next(earlier_settings, logged.basis.settings))
