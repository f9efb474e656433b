"""Working out a reload: the table as today's config would have made it from the files in the archive."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import takewhile

from msgspec import structs

from dropload.config.file_days import has_day
from dropload.config.matching import day_time_of, takers
from dropload.config.model import Integration, Strategy
from dropload.core.errors import ConfigError
from dropload.core.plan import Check, Plan
from dropload.core.scheme import ColumnType
from dropload.core.text import counted
from dropload.replay.codes import ReplayCode
from dropload.replay.lost import find_copies
from dropload.replay.recorded import OVERWRITING
from dropload.replay.refusals import named, refusal
from dropload.replay.reload_checks import ReloadChecks
from dropload.replay.side_tables import Load, Side
from dropload.replay.sql import Rows
from dropload.replay.table import Rework, TableReplay, compared, oldest_in_effect_first
from dropload.replay.verify import Verification, verify
from dropload.shaping.plan import output_fields
from dropload.state.deliveries import Delivery, Loss


def work_out_reload(replay: TableReplay) -> Rework:
    """Work out what a reload of the table would do, or raise ProblemError to refuse it."""
    return _Reload(replay).whole_table()


def work_out_period(replay: TableReplay, name: str, since: datetime | None, until: datetime | None) -> Rework:
    """Reload only the named integration's files that were uploaded in a period. Raises ProblemError to refuse."""
    return _Reload(replay).period(name, since, until)


class _Reload:
    def __init__(self, replay: TableReplay) -> None:
        self._replay, self._rework = replay, replay.rework
        self._writers = {writer.name: writer for writer in replay.writers}
        self._logged = {delivery.id: delivery for delivery in replay.logged}
        self._held = [] if replay.loss else oldest_in_effect_first(replay.logged)  # Those that the table holds.
        self._held_ids = {delivery.id for delivery in self._held}
        self._checks = ReloadChecks(replay, self._held_ids)
        self._records = dict(self._logged)  # As they will be, newest first.
        self._kept: set[str] = set()  # Those whose files have gone, and whose rows stay as they are.

    def whole_table(self) -> Rework:
        replay = self._replay
        self._checks.refuse_sources()
        self._put_in_order_of_drops()
        loads = self._loads_wanted()
        after = self._build(loads)
        while copies := find_copies(replay, loads, after):
            self._mark_undone(copies)
            self._rework.notes.append(f"Marked as undone, since other files hold all their rows: {named(copies)}.")
            loads = self._loads_wanted()
            after = self._build(loads)
        self._checks.refuse_refilling(loads)
        for delivery in self._checks.refuse_across_gaps(loads, overwrites_as_before=self._overwrites_as_before):
            self._records[delivery.id] = self._records[delivery.id].with_gap_accepted()
        self._exchange(replay.real, self._held, loads, after, is_whole=True)
        self._rework.is_whole, self._rework.settles_gap = not self._kept, True
        return self._rework

    def period(self, name: str, since: datetime | None, until: datetime | None) -> Rework:
        replay = self._replay
        chosen = [
            delivery
            for delivery in self._held
            if delivery.integration == name and _is_within(delivery.uploaded, since, until)
        ]
        if not chosen:
            return self._rework
        can_narrow = (
            self._writers[name].strategy is Strategy.APPEND
            and all(delivery.strategy.keeps_files_apart for delivery in self._held)
            and all(delivery.strategy is Strategy.APPEND and replay.is_tagged(delivery) for delivery in chosen)
        )
        if not can_narrow or replay.fit.conflicts:
            raise ConfigError(
                "--since and --until need files that were loaded under 'append' with 'lineage', and columns that "
                "have kept their types. Reload without them."
            )
        self._settle_missing(chosen)
        wanted = [delivery for delivery in chosen if not self._records[delivery.id].undone]
        for delivery in wanted:
            self._records[delivery.id] = structs.replace(
                delivery, day_time=self._under_todays_writer(delivery).day_time
            )
        loads = self._loads_of([self._records[delivery.id] for delivery in wanted])
        real = replay.real.within(replay.sides.scope_of(chosen))
        self._exchange(real, chosen, loads, self._build(loads), is_whole=False)
        return self._rework

    def _put_in_order_of_drops(self) -> None:
        """Give each delivery today's integration and its place among the drops, and count it as not lost."""
        is_ordered = not all(writer.strategy.keeps_files_apart for writer in self._replay.writers)
        latest_place, latest_arrival = None, None
        for delivery in reversed(self._replay.logged):
            if delivery.undone:
                continue
            record = structs.replace(self._under_todays_writer(delivery), lost=None, found_lost_by="")
            latest_place = max(record.place, latest_place or record.place)
            latest_arrival = max(record.arrival, latest_arrival or record.arrival)
            if record.day:
                came_late = is_ordered and record.place < latest_place
            else:
                # A file with no day that an operator forced over newer rows keeps its place in the log.
                came_late = record.arrival < latest_arrival and not record.forced
            self._records[delivery.id] = structs.replace(record, late=record.late or came_late)

    def _under_todays_writer(self, delivery: Delivery) -> Delivery:
        """Return the record with today's integration, strategy and day. A name that no longer matches keeps its day."""
        writer = self._writer_for(delivery)
        if not writer:
            return delivery
        day_time = None
        if has_day(writer):
            day_time = day_time_of(writer, *(file.name for file in delivery.files)) or delivery.day_time
        return structs.replace(delivery, integration=writer.name, strategy=writer.strategy, day_time=day_time)

    def _writer_for(self, delivery: Delivery) -> Integration | None:
        """Return the integration of this table that would take the file now, or else the one that did."""
        own = self._writers.get(delivery.integration)
        matching = takers(self._replay.writers, delivery.name)
        if delivery.pulled or not matching:
            return own
        return min(matching, key=lambda writer: (not writer.enabled, writer is not own))

    def _loads_wanted(self) -> list[Load]:
        while True:
            wanted = oldest_in_effect_first(self._records.values())
            self._checks.refuse_orphans(wanted)
            self._checks.refuse_erasing_snapshots(wanted)
            # A file that is given up may have replaced others, which are then wanted instead.
            if not self._settle_missing(wanted):
                return self._loads_of(wanted)

    def _loads_of(self, deliveries: Sequence[Delivery]) -> list[Load]:
        return [Load(found, self._writers[found.integration], found.id in self._kept) for found in deliveries]

    def _settle_missing(self, wanted: Sequence[Delivery]) -> bool:
        """Keep the rows of missing files, or else give them up. Return whether any were given up."""
        missing = self._replay.archive.missing([delivery for delivery in wanted if delivery.id not in self._kept])
        if kept := [delivery for delivery in missing if self._can_keep(delivery)]:
            self._kept.update(delivery.id for delivery in kept)
            self._rework.notes.append(f"Kept as they are, since their files have gone: {named(kept)}.")
        lacking = [delivery for delivery in missing if delivery.id not in self._kept]
        if lacking:
            self._replay.consent.require(
                ReplayCode.FILE_MISSING,
                f"The archive no longer has {named(lacking)}.",
                other_remedy="Put back what is missing, with any error report that lay beside it.",
                in_order_to=f"discard {counted(sum(delivery.rows for delivery in lacking), 'row')}",
            )
            self._mark_undone(lacking)
            self._rework.notes.append(f"Given up, since their files have gone: {named(lacking)}.")
        return bool(lacking)

    def _can_keep(self, delivery: Delivery) -> bool:
        """Say whether the rows that carry a delivery's lineage can stand in for its file."""
        replay, logged = self._replay, self._logged[delivery.id]
        if delivery.id not in self._held_ids or not replay.is_tagged(logged):
            return False
        writer = self._writers[delivery.integration]
        deletes_keys = writer.delete_when or replay.recorded.as_loaded(logged).delete_when
        if deletes_keys and delivery.id not in self._missing_from_start:
            return False  # Only its file can tell which keys it deleted, and an earlier file would bring them back.
        today = replay.recorded.basis_today(writer)
        if not (writer.lineage and replay.real.can_give(replay.declared.target.fields)):
            return False
        if today and logged.basis.anonymize_key != today.anonymize_key:
            return False
        # Under another key or day, rows that it overwrote or that were overwritten could be wanted back.
        return self._overwrites_as_before

    @cached_property
    def _missing_from_start(self) -> set[str]:
        """The deliveries whose files have gone, as have those of all before them."""
        gone = {delivery.id for delivery in self._replay.archive.missing(self._held)}
        return set(takewhile(gone.__contains__, (delivery.id for delivery in self._held)))

    @cached_property
    def _overwrites_as_before(self) -> bool:
        def rule(integration: Integration) -> object:
            is_overwriting = integration.strategy in OVERWRITING
            return is_overwriting and (integration.strategy, integration.key, integration.partition_by)

        pairs = ((found, self._writers.get(self._records[found.id].integration)) for found in self._held)
        return all(
            writer and rule(writer) == rule(self._replay.recorded.as_loaded(found))
            for found, writer in pairs
            if not found.pulled
        )

    def _mark_undone(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            self._records[delivery.id] = structs.replace(self._logged[delivery.id], undone=True)

    def _build(self, loads: Sequence[Load]) -> Side:
        replay = self._replay
        declared = {field.name.lower(): field.type for field in replay.declared.target.fields}
        for writer in {load.integration.name: load.integration for load in loads}.values():
            for field in output_fields(replay.context.config, writer):
                kinds = declared.get(field.name.lower(), field.type), field.type
                if kinds[0] is not kinds[1] and kinds != (ColumnType.NUMERIC, ColumnType.INTEGER):
                    raise refusal(
                        ReplayCode.FILE_INVALID,
                        f"The integrations that load {replay.table.name} give '{field.name}' different types: "
                        f"{' and '.join(sorted(kinds))}.",
                        "Declare it alike in all.",
                    )
        return replay.sides.build(loads, replay.declared.target.fields)

    def _exchange(
        self, real: Rows, held: Sequence[Delivery], loads: Sequence[Load], after: Side, *, is_whole: bool
    ) -> None:
        """Plan to put the replayed rows in the place of those that the `held` deliveries gave the table."""
        replay, rework = self._replay, self._rework
        finding = None if replay.columns is None else self._verify(real, held)
        self._count_changes((finding and finding.same_rows) or real, after.rows)
        if finding and finding.changed_by_others:
            replay.consent.require(
                ReplayCode.CHANGED_BY_OTHERS,
                finding.changed_by_others,
                in_order_to=f"discard {counted(rework.rows_to_delete, 'row')} and put in "
                f"{rework.rows_to_insert:,} from the archive, which may bring back rows "
                "that were deleted on purpose",
            )
            self._accept_gaps(held[1:] if held and held[0].strategy is Strategy.REPLACE else held)
        self._checks.refuse_recomputing(finding.drifted if finding else (), loads, after)
        self._restate(loads, after)
        rework.files_read = len(after.read)
        if newly_bad := sum(reread.newly_bad for reread in after.read.values()):
            rework.notes.append(f"{counted(newly_bad, 'row')} no longer valid, and left out under 'max_bad_rows'.")
        if rework.records or rework.rows_to_delete or rework.rows_to_insert or replay.open_gap or not replay.fit.same:
            checks = [finding.check] if finding else []
            # A warehouse may refuse to widen a column in place, so a whole reload does not ask it to.
            if replay.fit.conflicts or (replay.fit.widened and is_whole):
                rework.plan = self._swapping(after.rows, checks)
            else:
                rework.plan = replay.plan_as_declared(real, after.rows if loads else None, checks)

    def _verify(self, real: Rows, held: Sequence[Delivery]) -> Verification:
        replay = self._replay
        gone = {delivery.id for delivery in replay.archive.missing(held)}
        missing = [delivery for delivery in held if delivery.id in gone and not replay.is_tagged(delivery)]
        loads = [
            Load(delivery, replay.recorded.as_loaded(delivery), from_table=delivery.id in gone)
            for delivery in held
            if delivery.id not in gone or replay.is_tagged(delivery)
        ]
        return verify(replay, real, loads, missing)

    def _count_changes(self, before: Rows, after: Rows) -> None:
        replay, rework = self._replay, self._rework
        fields = {field.name.lower(): field for field in compared((*before.fields, *after.fields))}.values()
        if before is after:
            rework.rows_to_delete = rework.rows_to_insert = 0
        elif replay.columns is not None and before.can_give(fields):
            difference = replay.difference(before, after, list(fields))
            rework.rows_to_delete, rework.rows_to_insert = difference.only_first, difference.only_second
        else:
            rework.rows_to_delete = 0 if replay.columns is None else replay.count(before)
            rework.rows_to_insert = replay.count(after)

    def _accept_gaps(self, deliveries: Sequence[Delivery]) -> None:
        """Strike off the gaps from the first of these deliveries on, since the rows of others are now gone."""
        first = min((delivery.number for delivery in deliveries), default=None)
        for record in list(self._records.values()):
            if first is not None and record.number >= first:
                self._records[record.id] = record.with_gap_accepted()

    def _restate(self, loads: Sequence[Load], after: Side) -> None:
        """Note a new version of each record that no longer says how its delivery stands in the table."""
        for load in loads:
            if reread := after.read.get(load.delivery.id):
                current = Load(self._records[load.delivery.id], load.integration)
                self._records[load.delivery.id] = self._replay.restated(current, reread)
        for record in reversed(self._records.values()):
            logged = self._logged[record.id]
            if record.id not in after.read and record.strategy in OVERWRITING:
                # It keeps its recorded settings, which have no key for another strategy.
                record = structs.replace(record, strategy=logged.strategy)
            if record.id not in after.read and logged.lost is Loss.EMPTIED:
                # Nobody has agreed to its return, so undoing the file that replaces it must not bring it back.
                record = structs.replace(record, lost=logged.lost, found_lost_by=logged.found_lost_by)
            if record != logged:
                self._rework.records.append(record.changed())

    def _swapping(self, rows: Rows, checks: Sequence[Check]) -> Plan:
        replay, target = self._replay, self._replay.declared.target
        side = replay.replacement(rows)
        return Plan(target=target, staged=(), steps=tuple(checks), swap_in=side, private=replay.declared.private)


def _is_within(moment: datetime, since: datetime | None, until: datetime | None) -> bool:
    return (since is None or since <= moment) and (until is None or moment < until)
