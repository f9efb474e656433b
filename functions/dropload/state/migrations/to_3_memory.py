"""Format 2 to 3: move into the log what `memory/` knew of duplicates and of the order of drops."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
from xxhash import xxh3_128

from dropload.buckets.port import Bucket, VersionNotFound
from dropload.config.model import Strategy
from dropload.core.parallel import in_parallel
from dropload.state.deliveries import DeliveredFile, Delivery
from dropload.state.drops import Arrival, digest
from dropload.state.migrations.stored import MigrationContext, OldLog, OldState, Remembered
from dropload.state.migrations.to_2_logs_from_history import writer_for

_DUPLICATE_WINDOW = timedelta(days=7)
_REMEMBERED_FOR = 2 * _DUPLICATE_WINDOW
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_MOST_BYTES_READ = 2**28  # For each table, so that a migration fits into one run.
_TICK = timedelta(microseconds=1)
_UNKNOWN_FILE = "(a file whose history was deleted)"


def migrate(site: MigrationContext, state: OldState) -> None:
    for table_name, log in state.logs.items():
        remembered = state.memory.get(table_name, Remembered())
        if remembered.identity != log.head.identity and log.head.identity != "gone":
            remembered = Remembered()  # It describes an earlier table of this name.
        # Open batches log their own deliveries when they are finished.
        unfinished = [staged for batch in state.open_batches(table_name) for staged in batch.drops]
        in_batches = {staged.fingerprint for staged in unfinished}
        fingerprints = {key: dated for key, dated in remembered.fingerprints.items() if key not in in_batches}
        newest = None if any(staged.drop.arrival == remembered.newest for staged in unfinished) else remembered.newest
        _restore_fingerprints(site.bucket, state, log, fingerprints)
        _restore_places(state, log, newest)


def _restore_fingerprints(bucket: Bucket, state: OldState, log: OldLog, remembered: dict[str, datetime]) -> None:
    """Format 1 kept fingerprints with no file names, so they are matched by reading the archived files."""
    candidates = _recent_appends_without_fingerprint(state, log, remembered)
    found = _fingerprints_from_archive(bucket, candidates)
    taken = {*found.values(), *(delivery.fingerprint for delivery in log.deliveries)}
    unmatched = [fingerprint for fingerprint in remembered if fingerprint not in taken]
    # Both lists are in the order of loading, which settles the files that are too large, gone or edited.
    for delivery in reversed(candidates):
        is_matched = found.get(delivery.id) in remembered
        if unmatched and not is_matched and remembered[unmatched[-1]] <= delivery.loaded + timedelta(days=1):
            found[delivery.id] = unmatched.pop()
    if remembered:
        _note_forgotten(log, candidates, found, remembered)
    for position, delivery in enumerate(log.deliveries):
        fingerprint = found.get(delivery.id, delivery.fingerprint)
        dated = remembered.get(fingerprint or "")
        # The same file may have loaded before, and only its last date was remembered.
        if dated is None or dated == delivery.uploaded or dated > delivery.loaded:
            dated = delivery.dated
        log.deliveries[position] = replace(delivery, fingerprint=fingerprint, dated=dated)
    for fingerprint in unmatched:
        stand_in = _stand_in(state, Strategy.APPEND, (remembered[fingerprint], _UNKNOWN_FILE), fingerprint)
        log.deliveries.append(replace(stand_in, fingerprint=fingerprint))


def _note_forgotten(
    log: OldLog, candidates: list[Delivery], fingerprints: dict[str, str], remembered: dict[str, datetime]
) -> None:
    """Note that a recent file which the memory lacks went to an earlier table, since each table began it afresh.

    This is format 1's only trace of a lost table. The next migration holds it against the count of rows.
    """
    loaded_again: dict[str, datetime] = {}
    for delivery in reversed(candidates):
        if not (fingerprint := fingerprints.get(delivery.id)):
            continue
        was_no_duplicate = loaded_again.get(fingerprint, _END_OF_TIME) - delivery.loaded < _DUPLICATE_WINDOW
        if fingerprint not in remembered or was_no_duplicate:
            earlier = log.deliveries[: log.deliveries.index(delivery) + 1]
            log.identities |= {forgotten.id: "an earlier table" for forgotten in earlier}
            return
        loaded_again[fingerprint] = delivery.loaded


def _recent_appends_without_fingerprint(
    state: OldState, log: OldLog, remembered: dict[str, datetime]
) -> list[Delivery]:
    appends = [delivery for delivery in log.deliveries if delivery.strategy is Strategy.APPEND]
    if not appends or not (remembered or any(writer.skip_duplicates for writer in state.writers)):
        return []
    since = appends[-1].loaded - _REMEMBERED_FOR
    return [
        delivery
        for delivery in appends
        if delivery.loaded >= since and not (delivery.fingerprint or delivery.traits.sample)
    ]


def _fingerprints_from_archive(bucket: Bucket, deliveries: list[Delivery]) -> dict[str, str]:
    """Return the fingerprints, by delivery, of the newest files that are still in the archive."""
    names = [file.archived for delivery in reversed(deliveries) for file in delivery.files if file.archived]
    affordable, bytes_left = [], _MOST_BYTES_READ
    for stored in in_parallel(bucket.find, names):
        if stored and stored.size <= bytes_left:
            affordable.append(stored)
            bytes_left -= stored.size
    checksums: dict[str | None, str] = {}

    def read(position: int) -> None:
        content = xxh3_128()
        with suppress(VersionNotFound), bucket.open(affordable[position]) as stream:
            while block := stream.read(2**20):
                content.update(block)
            checksums[affordable[position].name] = content.hexdigest()

    in_parallel(read, range(len(affordable)))
    return {
        delivery.id: digest(
            *(file.name for file in delivery.files), *(checksums[file.archived] for file in delivery.files)
        )
        for delivery in deliveries
        if all(file.archived in checksums for file in delivery.files)
    }


def _restore_places(state: OldState, log: OldLog, newest: Arrival | None) -> None:
    """Restore the newest delivery's upload time.

    History has only the time of loading, which would shut out a newer file that was uploaded before then.
    """
    if newest and newest[1]:
        if (position := _position_of(log, newest)) is not None:
            _date_from(log, position, newest[0])
        elif not any(delivery.arrival >= newest for delivery in log.deliveries if not delivery.undone):
            log.deliveries.append(_stand_in(state, None, newest))
    if not log.deliveries:
        # With neither memory nor history, no file from before the last load may overwrite rows.
        for writer in state.writers:
            progress = state.journal.progress.get(writer.name)
            if progress and progress.last_load and writer.file_name and not writer.strategy.keeps_files_apart:
                place = progress.last_load, progress.last_file or _UNKNOWN_FILE
                log.deliveries.append(replace(_stand_in(state, writer.strategy, place), integration=writer.name))
    _keep_load_order(log)


def _position_of(log: OldLog, place: Arrival) -> int | None:
    uploaded, name = place
    for position, delivery in reversed(list(enumerate(log.deliveries))):
        could_be = delivery.uploaded == uploaded or uploaded < delivery.uploaded == delivery.loaded
        if could_be and delivery.name == name and not (delivery.undone or delivery.late):
            return position
    return None


def _date_from(log: OldLog, position: int, uploaded: datetime) -> None:
    """Give the newest drop its upload time. Those that overwrote rows after it were older, and so were forced."""
    log.deliveries[position] = replace(log.deliveries[position], uploaded=uploaded)
    for later, delivery in enumerate(log.deliveries[position + 1 :], position + 1):
        if _has_estimated_time(delivery) and not (delivery.strategy.keeps_files_apart or delivery.undone):
            log.deliveries[later] = replace(delivery, uploaded=uploaded - _TICK, forced=True)


def _keep_load_order(log: OldLog) -> None:
    """Move estimated upload times back as far as it takes for the places to rise in the order of loading."""
    following: Delivery | None = None
    for position, delivery in reversed(list(enumerate(log.deliveries))):
        if delivery.late or delivery.forced or delivery.basis.settings:
            continue
        if following and _has_estimated_time(delivery) and delivery.arrival >= following.arrival:
            log.deliveries[position] = replace(delivery, uploaded=following.uploaded - _TICK)
        following = log.deliveries[position]


def _has_estimated_time(delivery: Delivery) -> bool:
    return delivery.uploaded == delivery.loaded and not (delivery.basis.settings or delivery.late)


def _stand_in(state: OldState, strategy: Strategy | None, place: Arrival, unique: str = "") -> Delivery:
    """Return a record for a load whose history is gone. It has no archived file, so nothing is restored from it."""
    uploaded, name = place
    writer = writer_for(state, next(iter(state.journal.progress), ""))
    if strategy is None:
        strategy = writer.strategy if writer and not writer.strategy.keeps_files_apart else Strategy.UPSERT
    return Delivery(
        id=digest(state.name, name, str(uploaded.timestamp()), unique)[:12],
        integration=writer.name if writer else next(iter(state.journal.progress), ""),
        strategy=strategy,
        uploaded=uploaded,
        loaded=uploaded,
        files=(DeliveredFile(name=name),),
        late=True,
    )
