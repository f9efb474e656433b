"""Whether the rows that an undo brings back are the ones that were displaced."""

from dataclasses import dataclass

from dropload.core.scheme import READER_VERSION
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.archive import Reread
from dropload.replay.codes import ReplayCode
from dropload.replay.recorded import OVERWRITING
from dropload.replay.refusals import named
from dropload.replay.side_tables import Load, Side
from dropload.replay.sql import Rows
from dropload.replay.table import TableReplay
from dropload.replay.window import ReplayWindow
from dropload.state.deliveries import Delivery


@dataclass(frozen=True)
class Exchange:
    """The difference between the replays with and without the target."""

    to_delete: Rows
    to_insert: Rows
    delete_counts: dict[str, int]  # By delivery.
    insert_counts: dict[str, int]
    after: Side


class Restoring:
    """The checks on one undo's restored rows. Each raises ProblemError unless its refusal was accepted."""

    def __init__(self, replay: TableReplay, target: Delivery, window: ReplayWindow, exchange: Exchange) -> None:
        self._replay, self._target, self._window, self._exchange = replay, target, window, exchange

    def refuse_across_gaps(self, position: dict[str, int]) -> list[Delivery]:
        """Refuse if others deleted or edited rows that may come back, or added some that the target may have displaced.

        Return the deliveries whose gaps have been accepted.
        """
        replay, target, window, exchange = self._replay, self._target, self._window, self._exchange
        end = position[target.id]
        last_loss = max((position[found.id] for found in replay.ordered[:end] if found.lost), default=-1)
        floor = max(last_loss, position[window.floor.id] if window.floor else -1)
        oldest_restored = min(map(position.__getitem__, exchange.insert_counts), default=end)
        if replay.recorded.as_loaded(target).order_by:
            # The target may have met a table without the row that it would have lost to.
            oldest_restored = min(oldest_restored, floor if exchange.insert_counts else end)
        may_have_displaced = not target.strategy.keeps_files_apart
        since_restored = self._loaded_after(oldest_restored, end)
        gaps = [
            delivery
            for index, delivery in enumerate(replay.ordered)
            if (delivery.id in since_restored and (delivery.gap or delivery.follows_edit))
            or (delivery.gap > 0 and floor < index <= end and may_have_displaced)
        ]
        deleted_since = 0
        if window.revived and exchange.insert_counts:
            # A whole file comes back, and may repeat any row that has been deleted since.
            gaps += [delivery for delivery in replay.ordered[end + 1 :] if delivery.gap < 0 and delivery not in gaps]
            deleted_since = max(0, -replay.open_gap)
        if not gaps and not deleted_since:
            return []
        causes = []
        if deleted := deleted_since + sum(-delivery.gap for delivery in gaps if delivery.gap < 0):
            causes.append(f"Someone else deleted {counted(deleted, 'row')}, which this undo could bring back.")
        if added := sum(delivery.gap for delivery in gaps if delivery.gap > 0):
            causes.append(
                f"The table had {counted(added, 'row')} that no file gave it, and any that {target.label} displaced "
                "cannot come back."
            )
        if any(delivery.follows_edit for delivery in gaps):
            causes.append(
                f"Someone else changed {replay.table.name}. Any rows that they edited would come back as their files "
                "have them, without the edits."
            )
        if gaps:
            causes.append(f"That was noticed when {named(gaps)} loaded.")
        replay.consent.require(
            ReplayCode.CHANGED_BY_OTHERS,
            " ".join(causes),
            in_order_to=f"discard {counted(sum(exchange.delete_counts.values()), 'row')} and restore "
            f"{sum(exchange.insert_counts.values()):,} from the archive all the same",
        )
        replay.rework.settles_gap = bool(deleted_since)
        return gaps

    def refuse_recomputing(self, own: Load | None) -> None:
        """Refuse if rows that come back could differ from those that were loaded. `own` is how the target is read."""
        replay, window, exchange = self._replay, self._window, self._exchange
        causes, doubtful = [], []
        rows = 0
        for load in (*window.in_effect, *window.revived):
            if load.from_table:
                continue
            delivery, drift = load.delivery, replay.recorded.drift_of(load.delivery)
            own_causes = [*drift.causes, *_reader_changes(delivery, exchange.after.read[delivery.id])]
            at_stake = exchange.insert_counts.get(delivery.id, 0)
            if not at_stake and not drift.overwrites_same_rows:
                at_stake = self._rows_that_may_matter(load, own, is_revived=load in window.revived)
            if own_causes and at_stake:
                causes += own_causes
                doubtful.append(delivery)
                rows += at_stake
        drift = replay.recorded.drift_of(self._target)
        if own and (at_stake := self._rows_target_may_have_displaced(own)):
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

    def _loaded_after(self, start: int, end: int) -> set[str]:
        """Return the ids after one position and up to another, and those of the late files that loaded in that time."""
        ordered = self._replay.ordered
        first_number = ordered[start].number if start >= 0 else 0
        late = (found for found in ordered if start < end and first_number < found.number <= ordered[end].number)
        return {delivery.id for delivery in (*ordered[start + 1 : end + 1], *late)}

    def _rows_that_may_matter(self, load: Load, own: Load | None, *, is_revived: bool) -> int:
        """Count the rows that a delivery may once have had under the target's keys, though today it gives others."""
        replay, drift = self._replay, self._replay.recorded.drift_of(load.delivery)
        rule = own.integration if own and self._target.strategy in OVERWRITING else load.integration
        keys = [name for name in (*rule.key, rule.partition_by) if name]
        if is_revived or not own or own.from_table or not (drift.has_stable_keys and all(map(drift.is_stable, keys))):
            return load.delivery.rows_read
        candidates = replay.sides.build([Load(load.delivery, drift.file_values_only)], replay.real.fields).rows
        target_rows = replay.sides.keys_touched([own], replay.real.fields)
        return replay.count(candidates.within(sql.overwritten_by(target_rows, rule)))

    def _rows_target_may_have_displaced(self, own: Load) -> int:
        """Count the rows that may have to come back, where it is no longer certain which keys the target had."""
        replay, drift = self._replay, self._replay.recorded.drift_of(self._target)
        if self._target.strategy not in OVERWRITING or not self._window.in_effect or drift.overwrites_same_rows:
            return 0
        if own.from_table:
            return 0  # Its keys were taken from the table.
        if not drift.has_stable_keys:
            return self._target.rows
        candidates = replay.sides.keys_touched([Load(self._target, drift.file_values_only)], replay.real.fields)
        if (
            replay.count(candidates)
            == self._target.rows
            == replay.count(replay.sides.keys_touched([own], replay.real.fields))
        ):
            return 0  # It let every row through then, and does so today.
        return replay.count(self._exchange.after.rows.within(sql.overwritten_by(candidates, own.integration)))


def _reader_changes(delivery: Delivery, reread: Reread) -> list[str]:
    """Say whether a file that an earlier version read can be seen to give other rows today."""
    if delivery.basis.reader == READER_VERSION or delivery.superseded or reread.was_altered:
        return []
    if sum(file.rows_read for file in reread.files) == delivery.rows_read and not reread.has_other_rows:
        return []
    return ["it is read differently today"]
