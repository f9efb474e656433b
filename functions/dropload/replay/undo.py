"""Working out an undo: the rows that one delivery put in go, those that it displaced come back, and no other changes.

The delivery's window is replayed twice, with it and without it. The rows that only the first has must be in the table.
"""

from collections.abc import Sequence
from dataclasses import replace

from dropload.core.plan import DELIVERY
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.codes import ReplayCode
from dropload.replay.matching import Removal, find_by_lineage, find_by_value
from dropload.replay.recorded import OVERWRITING
from dropload.replay.refusals import refusal
from dropload.replay.restoring import Exchange, Restoring
from dropload.replay.side_tables import Load, Side
from dropload.replay.table import Rework, TableReplay, oldest_in_effect_first
from dropload.replay.verify import verify
from dropload.replay.window import ReplayWindow, Windows
from dropload.shaping.fields import TAG
from dropload.state.deliveries import Delivery


def work_out_undo(replay: TableReplay, target: Delivery) -> Rework:
    """Work out what undoing a delivery would do, or raise ProblemError to refuse it."""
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
        """Check that today's settings give the very same table, before they stand in for unrecorded ones."""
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
        may_be_fewer = may_be_overwritten or replay.rows_expire
        if removal.count != target.rows and not (may_be_fewer and removal.count < target.rows):
            self._accept_mismatch(removal.count, target.rows, removal)
        removal.plan(replay, None)

    def _replay_window(self, windows: Windows) -> None:
        replay, target = self._replay, self._target
        own = self._load_of_target(windows)
        window = windows.choose(own or Load(target, replay.recorded.as_loaded(target)))
        self.prove_unknown_settings([load.delivery for load in window.in_effect])
        exchange = self._exchange(own, window, windows.position)
        restoring = Restoring(replay, target, window, exchange)
        self.accepted_gaps = restoring.refuse_across_gaps(windows.position)
        restoring.refuse_recomputing(own)
        self._rework.rows_to_insert = sum(exchange.insert_counts.values())
        removal = self._rows_to_remove(own, windows, exchange)
        for load in window.revived:
            restated = replay.restated(load, exchange.after.read[load.delivery.id])
            self._rework.records.append(restated.changed(tagged=replay.is_tagged(restated)))
        removal.plan(replay, exchange.to_insert if exchange.insert_counts else None)

    def _rows_to_remove(self, own: Load | None, windows: Windows, exchange: Exchange) -> Removal:
        """Find the target's rows in the table. Refuse unless they are all there, as it left them."""
        replay, target = self._replay, self._target
        is_whole_file = target.strategy not in OVERWRITING and not windows.later_overwriting
        expected = target.rows if is_whole_file and not replay.rows_expire else sum(exchange.delete_counts.values())
        found = self._find(exchange) if own else Removal.of(replay, replay.real)
        if found.count == expected and not found.changed:
            return found
        if own and replay.has_expired(target) and found.count < expected and not found.changed:
            # An append's rows are all there or all gone, so without lineage any that were found are another file's.
            is_another_files = is_whole_file and not replay.is_tagged(target)
            return Removal.of(replay, replay.real.within(sql.no_rows)) if is_another_files else found
        drift = replay.recorded.drift_of(target)
        if found.count > expected and not drift.keeps_same_rows and not replay.is_tagged(target):
            replay.consent.require(
                ReplayCode.WOULD_RECOMPUTE,
                f"{replay.table.name} has {counted(found.count, 'row')} that {target.label} holds, but only "
                f"{expected:,} of them came from that file. It cannot be told which, because "
                f"{' and '.join(drift.causes)}.",
                other_remedy="Undo the files that sent the other rows first, and drop them again afterwards.",
                in_order_to=f"discard all {found.count:,}",
            )
            return found
        # Edited copies of its rows go too, where no other delivery can have put them there.
        removal = found
        if windows.target_fills_table:
            removal = Removal.of(replay, replay.real)
        elif own and target.strategy in OVERWRITING and windows.later == windows.later_overwriting:
            removal = Removal.of(replay, replay.real.within(sql.overwritten_by(exchange.to_delete, own.integration)))
        self._accept_mismatch(found.count - found.changed, expected, removal)
        return removal

    def _load_of_target(self, windows: Windows) -> Load | None:
        """Say how to replay the target. None if its file has gone, but the table holds no other's rows."""
        replay, target = self._replay, self._target
        drift = replay.recorded.drift_of(target)
        if replay.archive.missing([target]):
            if replay.is_tagged(target):
                if not windows.shows_in_table(target):
                    replay.consent.require(
                        ReplayCode.FILE_MISSING,
                        f"The archive no longer has {target.label}, and only the file can tell which keys it deleted.",
                        other_remedy="Put it back.",
                        in_order_to="take out its rows, and leave those keys deleted",
                    )
                return Load(target, drift.integration, from_table=True)
            if windows.target_fills_table:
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

    def _exchange(self, own: Load | None, window: ReplayWindow, position: dict[str, int]) -> Exchange:
        replay, sides = self._replay, self._replay.sides

        def replayed(loads: Sequence[Load]) -> Side:
            return sides.build(sorted(loads, key=lambda load: position[load.delivery.id]), replay.real.fields)

        before = replayed([*window.in_effect, *filter(None, [own])])
        after = replayed([*window.in_effect, *window.revived])
        to_delete, to_insert = before.possible_rows, after.rows
        if window.in_effect:
            fields = [*replay.stable_fields(replay.real.fields, (load.delivery for load in window.in_effect)), TAG]
            to_delete = sides.copy(to_delete.without(after.possible_rows, fields))
            to_insert = sides.copy(to_insert.without(before.rows, fields))
        return Exchange(
            to_delete, to_insert, replay.rows_by_delivery(to_delete), replay.rows_by_delivery(to_insert), after
        )

    def _find(self, exchange: Exchange) -> Removal:
        replay, target = self._replay, self._target
        givers = [target, *(found for found in replay.ordered if found.id in exchange.delete_counts)]
        fields = replay.stable_fields(replay.real.fields, givers)
        is_only_giver = exchange.delete_counts.keys() <= {target.id}
        if is_only_giver and replay.is_tagged(target):
            removal = find_by_lineage(replay, target)
            if not exchange.insert_counts:
                return removal
            # A row that was edited by hand, perhaps to erase someone, must not give way to an older one unasked.
            difference = replay.difference(removal.rows, exchange.to_delete, fields)
            return replace(removal, changed=difference.only_first, check=difference.unchanged)
        real = replay.real
        if is_only_giver and real.type_of(DELIVERY):
            real = real.within(sql.of_no_other_delivery(target.id))
        return find_by_value(replay, target, real, exchange.to_delete, fields)

    def _accept_mismatch(self, intact: int, expected: int, removal: Removal) -> None:
        replay, rows_to_insert = self._replay, self._rework.rows_to_insert
        restoring = f" and restore {rows_to_insert:,} that they had displaced" if rows_to_insert else ""
        replay.consent.require(
            ReplayCode.CHANGED_BY_OTHERS,
            f"{replay.table.name} has {counted(intact, 'row')} of {self._target.label}, and {expected:,} were loaded "
            "and should still be there. Someone else has added, deleted or changed rows.",
            in_order_to=f"discard {counted(removal.count, 'row')}{restoring}",
        )
        # The gap is settled only if these rows explain all of it.
        self._rework.settles_gap |= replay.open_gap == removal.count - expected


def _merged(records: Sequence[Delivery], accepted_gaps: Sequence[Delivery]) -> list[Delivery]:
    """Return one new version for each delivery that changes. A gap that was accepted is struck from its record."""
    by_id = {record.id: record for record in records}
    for delivery in accepted_gaps:
        by_id[delivery.id] = (by_id.get(delivery.id) or delivery.changed()).with_gap_accepted()
    return list(by_id.values())
