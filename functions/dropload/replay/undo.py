"""Working out an undo: the rows that one delivery put in go, those that it displaced come back, and no other changes.

The delivery's window is replayed twice, with it and without it. The rows that only the first has must be in the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from dropload.config.model import Strategy
from dropload.core.plan import DELIVERY
from dropload.core.scheme import READER_VERSION
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.archive import Reread
from dropload.replay.codes import ReplayCode
from dropload.replay.matching import Removal, find_by_lineage, find_by_value
from dropload.replay.recorded import OVERWRITING
from dropload.replay.refusals import named, refusal
from dropload.replay.side_tables import Load, Side
from dropload.replay.sql import Rows
from dropload.replay.table import Rework, TableReplay, oldest_in_effect_first
from dropload.replay.verify import verify
from dropload.replay.window import Window, Windows
from dropload.shaping.fields import TAG
from dropload.state.deliveries import Delivery


def work_out_undo(replay: TableReplay, target: Delivery) -> Rework:
    """Raises ProblemError to refuse."""
    undo, rework = _Undo(replay, target), replay.rework
    # Advice to undo a file that does not load would lead in a circle.
    replay.archive.remedy_for_invalid = lambda _: "Put back the file and the settings that it was loaded with."
    if target.lost or replay.row_count is None or (replay.loss and target.rows):
        rework.notes.append("Its table has since been dropped or emptied, so no row changes.")
    else:
        undo.prove_unknown_settings([target])
        if target not in oldest_in_effect_first(replay.logged):
            rework.notes.append("A later file has replaced it, so no row changes.")
        else:
            undo.take_out()
    rework.records = _merged([*rework.records, target.changed(undone=True)], undo.accepted_gaps)
    rework.files_read = replay.archive.deliveries_read
    return rework


@dataclass(frozen=True)
class _Exchange:
    """The difference between the replays with and without the target."""

    going: Rows
    coming: Rows
    rows_going: dict[str, int]  # By delivery.
    rows_coming: dict[str, int]
    after: Side


class _Undo:
    def __init__(self, replay: TableReplay, target: Delivery) -> None:
        self._replay, self._target, self._rework = replay, target, replay.rework
        self._is_proved = False
        self.accepted_gaps: list[Delivery] = []

    def take_out(self) -> None:
        windows = Windows(self._replay, self._target)
        displaced_nothing = self._target.strategy.keeps_files_apart and not (windows.revived or windows.has_order_by)
        if displaced_nothing and self._replay.is_tagged(self._target):
            self._delete_by_lineage(may_be_overwritten=bool(windows.later_overwriting))
        else:
            self._replay_window(windows)

    def prove_unknown_settings(self, deliveries: Sequence[Delivery]) -> None:
        """Where settings were not recorded, today's may stand in for them only if they give the very same table."""
        replay = self._replay
        if self._is_proved or all(delivery.basis.settings for delivery in deliveries):
            return
        in_effect = oldest_in_effect_first(replay.logged)
        missing = replay.archive.missing(in_effect)
        gone = {delivery.id for delivery in missing}
        loads = replay.as_loaded(delivery for delivery in in_effect if delivery.id not in gone)
        finding = verify(replay, replay.real, loads, missing)
        if finding.changed_by_others:
            replay.consent.require(
                ReplayCode.CHANGED_BY_OTHERS,
                f"{finding.changed_by_others} So it cannot be proved which rows {self._target.label} put in.",
                other_remedy="If the config has changed, put it back for this undo.",
                in_order_to=f"take out up to {counted(self._target.rows, 'row')} as today's config reads the file",
            )
        self._is_proved = True

    def _delete_by_lineage(self, *, may_be_overwritten: bool) -> None:
        replay, target = self._replay, self._target
        removal = find_by_lineage(replay, target)
        if removal.count != target.rows and not (may_be_overwritten and removal.count < target.rows):
            self._accept_mismatch(removal, target.rows, rows_coming=0)
        self._plan(removal, None)

    def _replay_window(self, windows: Windows) -> None:
        replay, target = self._replay, self._target
        is_alone = target.strategy is Strategy.REPLACE and not windows.later
        own = self._load_of_target(windows, is_alone=is_alone)
        window = windows.choose(own or Load(target, replay.recorded.as_loaded(target)))
        self.prove_unknown_settings([load.delivery for load in window.in_effect])
        exchange = self._exchange(own, window, windows.position)
        rows_coming = sum(exchange.rows_coming.values())
        self._refuse_across_gaps(window, exchange, windows.position)
        self._refuse_recomputing(own, window, exchange)
        is_whole_file = target.strategy not in OVERWRITING and not windows.later_overwriting
        expected = target.rows if is_whole_file else sum(exchange.rows_going.values())
        removal = self._find(exchange, compare_values=rows_coming > 0) if own else Removal.of(replay, replay.real)
        if removal.count != expected or removal.changed:
            # The rows that come back must not join edited copies of those that go.
            if is_alone:
                widened = Removal.of(replay, replay.real)
            elif own and target.strategy in OVERWRITING and windows.later == windows.later_overwriting:
                widened = Removal.of(replay, replay.real.within(sql.overwritten_by(exchange.going, own.integration)))
            else:
                widened = removal
            self._accept_mismatch(removal, expected, rows_coming, rows_going=widened.count)
            removal = widened
        for load in window.revived:
            restated = replay.restated(load, exchange.after.read[load.delivery.id])
            self._rework.records.append(restated.changed(tagged=replay.is_tagged(restated)))
        self._rework.rows_coming = rows_coming
        self._plan(removal, exchange.coming if rows_coming else None)

    def _load_of_target(self, windows: Windows, *, is_alone: bool) -> Load | None:
        """Say how to replay the target. None if its file has gone, but the table holds no other's rows."""
        replay, target = self._replay, self._target
        drift = replay.recorded.drift_of(target)
        if replay.archive.missing([target]):
            if replay.is_tagged(target):
                return Load(target, drift.integration, from_table=True)
            if is_alone:
                return None
            raise refusal(
                ReplayCode.FILE_MISSING,
                f"The archive no longer has {target.label}, and without lineage only the file can tell its "
                f"{counted(target.rows, 'row')} from the others.",
                f"Put it back. Or give up the rows of all missing files with `dropload reload {target.integration} "
                f"--accept {ReplayCode.FILE_MISSING}`.",
            )
        # Rows that only go are not recomputed, unless joined or clock values decide what the file overwrote or kept.
        if target.strategy in OVERWRITING or windows.later_overwriting:
            rules = [replay.recorded.as_loaded(found) for found in windows.later_overwriting if not found.pulled]
            keys = {name for rule in rules for name in (*rule.key, rule.order_by, rule.partition_by) if name}
            if not (drift.overwrites_same_rows and all(map(drift.is_stable, keys))):
                return Load(target, drift.integration)
        return Load(target, drift.file_values_only)

    def _exchange(self, own: Load | None, window: Window, position: dict[str, int]) -> _Exchange:
        replay, sides = self._replay, self._replay.sides

        def replayed(loads: Sequence[Load]) -> Side:
            return sides.build(sorted(loads, key=lambda load: position[load.delivery.id]), replay.real.fields)

        before = replayed([*window.in_effect, *filter(None, [own])])
        after = replayed([*window.in_effect, *window.revived])
        going, coming = before.rows, after.rows
        if window.in_effect:
            fields = [*replay.stable_fields(replay.real.fields, (load.delivery for load in window.in_effect)), TAG]
            going = sides.copy(before.rows.within(sql.outside(sql.equal_to_any(before.rows, after.rows, fields))))
            coming = sides.copy(after.rows.within(sql.outside(sql.equal_to_any(after.rows, before.rows, fields))))
        return _Exchange(going, coming, replay.rows_by_delivery(going), replay.rows_by_delivery(coming), after)

    def _find(self, exchange: _Exchange, *, compare_values: bool) -> Removal:
        replay, target = self._replay, self._target
        givers = [target, *(found for found in replay.ordered if found.id in exchange.rows_going)]
        fields = replay.stable_fields(replay.real.fields, givers)
        is_only_giver = exchange.rows_going.keys() <= {target.id}
        if is_only_giver and replay.is_tagged(target):
            removal = find_by_lineage(replay, target)
            if not compare_values:
                return removal
            # A row that was edited by hand, perhaps to erase someone, must not give way to an older one unasked.
            difference = replay.difference(removal.rows, exchange.going, fields)
            return replace(removal, changed=difference.only_first, check=difference.unchanged)
        real = replay.real
        if is_only_giver and real.type_of(DELIVERY):
            real = real.within(sql.of_no_other_delivery(target.id))
        return find_by_value(replay, target, real, exchange.going, fields)

    def _refuse_across_gaps(self, window: Window, exchange: _Exchange, position: dict[str, int]) -> None:
        """Refuse if others deleted rows that may now come back, or added some that the target may have displaced."""
        replay, target = self._replay, self._target
        end = position[target.id]
        last_loss = max((position[found.id] for found in replay.ordered[:end] if found.lost), default=-1)
        floor = max(last_loss, position[window.floor.id] if window.floor else -1)
        oldest_restored = min(map(position.__getitem__, exchange.rows_coming), default=end)
        if replay.recorded.as_loaded(target).order_by:
            # The target may have met a table without the row that it would have lost to.
            oldest_restored = min(oldest_restored, floor if exchange.rows_coming else end)
        may_have_displaced = not target.strategy.keeps_files_apart
        gaps = [
            delivery
            for index, delivery in enumerate(replay.ordered[: end + 1])
            if (delivery.gap and index > oldest_restored) or (delivery.gap > 0 and index > floor and may_have_displaced)
        ]
        deleted_since = 0
        if window.revived and exchange.rows_coming:
            # A whole file comes back, and may repeat any row that has been deleted since.
            gaps += [delivery for delivery in replay.ordered[end + 1 :] if delivery.gap < 0]
            deleted_since = max(0, -replay.open_gap)
        if not gaps and not deleted_since:
            return
        causes = []
        if deleted := deleted_since + sum(-delivery.gap for delivery in gaps if delivery.gap < 0):
            causes.append(f"Someone else deleted {counted(deleted, 'row')}, which this undo could bring back.")
        if added := sum(delivery.gap for delivery in gaps if delivery.gap > 0):
            causes.append(
                f"The table had {counted(added, 'row')} that no file gave it, and any that {target.label} displaced "
                "cannot come back."
            )
        if gaps:
            causes.append(f"That was noticed when {named(gaps)} loaded.")
        replay.consent.require(
            ReplayCode.CHANGED_BY_OTHERS,
            " ".join(causes),
            in_order_to=f"discard {counted(sum(exchange.rows_going.values()), 'row')} and restore "
            f"{sum(exchange.rows_coming.values()):,} from the archive all the same",
        )
        self.accepted_gaps, self._rework.settles_gap = gaps, bool(deleted_since)

    def _refuse_recomputing(self, own: Load | None, window: Window, exchange: _Exchange) -> None:
        replay, causes, doubtful = self._replay, [], []
        rows = 0
        for load in (*window.in_effect, *window.revived):
            if load.from_table:
                continue
            delivery, drift = load.delivery, replay.recorded.drift_of(load.delivery)
            own_causes = [*drift.causes, *_reader_changes(delivery, exchange.after.read[delivery.id])]
            at_stake = exchange.rows_coming.get(delivery.id, 0)
            if not at_stake and not drift.overwrites_same_rows:
                at_stake = self._rows_that_may_matter(load, own, is_revived=load in window.revived)
            if own_causes and at_stake:
                causes += own_causes
                doubtful.append(delivery)
                rows += at_stake
        drift = replay.recorded.drift_of(self._target)
        if own and (at_stake := self._rows_target_may_have_displaced(own, window, exchange)):
            causes += drift.causes
            doubtful.append(self._target)
            rows = max(rows, at_stake)
        if doubtful:
            replay.consent.require(
                ReplayCode.WOULD_RECOMPUTE,
                f"{counted(rows, 'row')} would be worked out again from {named(doubtful)} and could differ, because "
                f"{' and '.join(dict.fromkeys(causes))}.",
                in_order_to="restore them as they come out today",
            )

    def _rows_that_may_matter(self, load: Load, own: Load | None, *, is_revived: bool) -> int:
        """Count the rows that a delivery may once have had under the target's keys, though today it gives others."""
        replay, drift = self._replay, self._replay.recorded.drift_of(load.delivery)
        rule = own.integration if own and self._target.strategy in OVERWRITING else load.integration
        keys = [name for name in (*rule.key, rule.partition_by) if name]
        if is_revived or not own or own.from_table or not (drift.has_stable_keys and all(map(drift.is_stable, keys))):
            return load.delivery.rows_read
        candidates = replay.sides.build([Load(load.delivery, drift.file_values_only)], replay.real.fields).rows
        target_rows = replay.sides.build([own], replay.real.fields).rows
        return replay.count(candidates.within(sql.overwritten_by(target_rows, rule)))

    def _rows_target_may_have_displaced(self, own: Load, window: Window, exchange: _Exchange) -> int:
        """Count the rows that may have to come back, where it is no longer certain which keys the target had."""
        replay, drift = self._replay, self._replay.recorded.drift_of(self._target)
        if self._target.strategy not in OVERWRITING or not window.in_effect or drift.overwrites_same_rows:
            return 0
        if own.from_table:
            return 0  # Its keys were taken from the table.
        if not drift.has_stable_keys:
            return self._target.rows
        candidates = replay.sides.build([Load(self._target, drift.file_values_only)], replay.real.fields).rows
        if (
            replay.count(candidates)
            == self._target.rows
            == replay.count(replay.sides.build([own], replay.real.fields).rows)
        ):
            return 0  # It let every row through then, and does so today.
        return replay.count(exchange.after.rows.within(sql.overwritten_by(candidates, own.integration)))

    def _accept_mismatch(self, found: Removal, expected: int, rows_coming: int, rows_going: int | None = None) -> None:
        replay = self._replay
        intact = found.count - found.changed
        restoring = f" and restore {rows_coming:,} that they had displaced" if rows_coming else ""
        replay.consent.require(
            ReplayCode.CHANGED_BY_OTHERS,
            f"{replay.table.name} has {counted(intact, 'row')} of {self._target.label}, and {expected:,} were loaded "
            "and should still be there. Someone else has added, deleted or changed rows.",
            in_order_to=f"discard {counted(found.count if rows_going is None else rows_going, 'row')}{restoring}",
        )
        # The gap is settled only if these rows explain all of it.
        self._rework.settles_gap |= replay.open_gap == (found.count if rows_going is None else rows_going) - expected

    def _plan(self, removal: Removal, coming: Rows | None) -> None:
        replay = self._replay
        if removal.spare:
            if coming:
                fields = removal.spare.fields
                replay.sides.write(removal.spare, sql.insert(removal.spare.table, fields, coming.as_fields(fields)))
            coming = removal.spare
        self._rework.rows_going = removal.count
        self._rework.plan = replay.plan_as_it_stands(removal.rows, coming, [removal.check])


def _reader_changes(delivery: Delivery, reread: Reread) -> list[str]:
    """Say whether a file that an earlier version read can be seen to give other rows today."""
    if delivery.basis.reader == READER_VERSION or delivery.superseded or reread.was_altered:
        return []
    samples = {sample for sample in (delivery.traits.sample, reread.traits.sample) if sample}
    if sum(file.rows_read for file in reread.files) == delivery.rows_read and len(samples) < 2:
        return []
    return ["it is read differently today"]


def _merged(records: Sequence[Delivery], accepted_gaps: Sequence[Delivery]) -> list[Delivery]:
    """Return one new version for each delivery that changes. A gap that was accepted is struck from its record."""
    by_id = {record.id: record for record in records}
    for delivery in accepted_gaps:
        by_id[delivery.id] = structs.replace(by_id.get(delivery.id) or delivery.changed(), gap=0)
    return list(by_id.values())
