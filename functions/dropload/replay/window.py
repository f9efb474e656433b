"""Choosing the few deliveries that an undo has to replay."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from dropload.config.model import Integration, Strategy
from dropload.core.plan import DELIVERY
from dropload.core.problems import ProblemError
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.codes import ReplayCode
from dropload.replay.recorded import OVERWRITING
from dropload.replay.refusals import named
from dropload.replay.side_tables import Load
from dropload.replay.sql import Rows
from dropload.replay.table import TableReplay, oldest_in_effect_first
from dropload.state.deliveries import Delivery


@dataclass(frozen=True)
class ReplayWindow:
    """The deliveries to replay with the target and without it. The undo is the difference of the two."""

    in_effect: list[Load]  # Those besides the target that are in effect both before and after the undo.
    revived: list[Load]  # Those that the target had replaced whole.
    # The last delivery before which the target can have displaced nothing. None if it may reach back to the start.
    floor: Delivery | None


class Windows:
    """Finds the window of one target."""

    def __init__(self, replay: TableReplay, target: Delivery) -> None:
        self._replay, self._target = replay, target
        self.position = {delivery.id: index for index, delivery in enumerate(replay.ordered)}
        before = oldest_in_effect_first(replay.logged)
        after = oldest_in_effect_first(delivery for delivery in _with_undone(replay.logged, target))
        ids_before = {delivery.id for delivery in before}
        self.revived = [delivery for delivery in after if delivery.id not in ids_before]
        self._others = [delivery for delivery in before if delivery.id != target.id]
        start = min(self.position[delivery.id] for delivery in (target, *self.revived))
        self._earlier = [delivery for delivery in self._others if self.position[delivery.id] < start]
        self.later = self._others[len(self._earlier) :]
        self.later_overwriting = [delivery for delivery in self.later if delivery.strategy in OVERWRITING]
        self.target_fills_table = target.strategy is Strategy.REPLACE and not self.later
        self._last_replacement = next((found for found in after if found.strategy is Strategy.REPLACE), None)

    @cached_property
    def has_order_by(self) -> bool:
        """Whether the target or a later delivery overwrites only rows that are not greater than its own."""
        upserts = (found for found in (self._target, *self.later_overwriting) if found.strategy is Strategy.UPSERT)
        return any(self._replay.recorded.as_loaded(found).order_by for found in upserts if not found.pulled)

    def choose(self, target_rows: Load) -> ReplayWindow:
        revived = [Load(delivery, self._settings_to_revive(delivery)) for delivery in self._present(self.revived)]
        if self.has_order_by:
            # Any delivery may hold the next greatest value.
            return ReplayWindow(self._loads_of(self._others), revived, self._last_replacement)
        later = self._loads_of(self.later_overwriting)
        if self._target.strategy in OVERWRITING:
            earlier, floor = self._earlier_holding_keys(target_rows)
            return ReplayWindow([*earlier, *later], revived, floor)
        return ReplayWindow(later, revived, self._last_replacement)

    def _earlier_holding_keys(self, target: Load) -> tuple[list[Load], Delivery | None]:
        """Walk back in growing steps, until each of the target's keys or days is in a file that overwrote it too."""
        replay = self._replay
        open_keys = replay.sides.copy(replay.sides.keys_touched([target], replay.real.fields))
        if not replay.count(open_keys):
            return [], self._target
        unread, floor = self._earlier[::-1], self._last_replacement
        walked: list[Delivery] = []
        missing: list[Delivery] = []
        start, step, growth = 0, 1, 2
        while start < len(unread):
            chunk, have_gone = self._first_alike(unread[start : start + step])
            if have_gone:
                missing += chunk
                start, step = start + len(chunk), len(chunk) * growth
                continue
            try:
                oldest_needed = self._close_keys(open_keys, chunk, target.integration)
            except ProblemError:
                if len(chunk) == 1:
                    raise
                step = growth = 1  # The file at fault may lie further back than is needed.
                continue
            if oldest_needed:
                walked += chunk[: chunk.index(oldest_needed) + 1]
                floor = oldest_needed
                break
            walked += chunk
            start, step = start + len(chunk), len(chunk) * growth
        self._give_up([delivery for delivery in missing if not self._is_whole_in_table(delivery)])
        return replay.as_loaded(reversed(walked)), floor

    def _first_alike(self, deliveries: Sequence[Delivery]) -> tuple[list[Delivery], bool]:
        """Return the leading deliveries whose files are all there or have all gone, and whether they have gone."""
        gone = {delivery.id for delivery in self._replay.archive.missing(deliveries)}
        have_gone = deliveries[0].id in gone
        return list(takewhile(lambda delivery: (delivery.id in gone) == have_gone, deliveries)), have_gone

    def _close_keys(self, open_keys: Rows, newest_first: Sequence[Delivery], rule: Integration) -> Delivery | None:
        """Strike off the keys that these deliveries hold. If none is left, return the oldest one that was needed."""
        replay = self._replay
        loads = [
            load for load in replay.as_loaded(reversed(newest_first)) if _rule_of(load.integration) == _rule_of(rule)
        ]
        if not loads:
            return None
        rows = replay.sides.keys_touched(loads, open_keys.fields)
        holders = replay.rows_by_delivery(rows.within(sql.overwritten_by(open_keys, rule)))
        if not holders:
            return None
        replay.sides.write(open_keys, f"DELETE {open_keys.within(sql.overwritten_by(rows, rule)).source()}")
        return None if replay.count(open_keys) else next(load.delivery for load in loads if load.delivery.id in holders)

    def _loads_of(self, deliveries: Sequence[Delivery]) -> list[Load]:
        """Return loads for deliveries in effect. Where a file has gone, the rows with its lineage stand in for it."""
        replay = self._replay
        gone = {delivery.id for delivery in replay.archive.missing(deliveries)}
        self._give_up([found for found in deliveries if found.id in gone and not self.shows_in_table(found)])
        return [
            Load(delivery, replay.recorded.as_loaded(delivery), from_table=delivery.id in gone)
            for delivery in deliveries
            if delivery.id not in gone or replay.is_tagged(delivery)
        ]

    def _present(self, revived: Sequence[Delivery]) -> list[Delivery]:
        """Return those that can be read. The others cannot come back, so they are undone too."""
        replay = self._replay
        given_up: list[Delivery] = []
        while gone := replay.archive.missing(revived):
            self._give_up(gone)
            given_up += gone
            # What they had replaced comes back in their place.
            standing = {delivery.id for delivery in self._others}
            after = oldest_in_effect_first(_with_undone(replay.logged, self._target, *given_up))
            revived = [delivery for delivery in after if delivery.id not in standing]
        replay.rework.records += [delivery.changed(undone=True) for delivery in given_up]
        return list(revived)

    def _settings_to_revive(self, delivery: Delivery) -> Integration:
        """Return its recorded settings, unless they would put plain values into a column that is now anonymized."""
        recorded, today = self._replay.recorded.as_loaded(delivery), self._replay.recorded.writer_of(delivery)
        plain = {column.name.lower() for column in recorded.layout.columns if not column.anonymize}
        if not today or not any(column.anonymize and column.name.lower() in plain for column in today.layout.columns):
            return recorded
        self._replay.consent.require(
            ReplayCode.WOULD_RECOMPUTE,
            f"The {counted(delivery.rows_read, 'row')} of {delivery.label} would come back, and were loaded before a "
            "column was anonymized.",
            in_order_to="read them under today's config",
        )
        return today

    def shows_in_table(self, delivery: Delivery) -> bool:
        """Say whether lineage can stand in for the delivery's file. It does not show which keys a file deleted."""
        return self._replay.is_tagged(delivery) and not self._replay.recorded.as_loaded(delivery).delete_when

    def _is_whole_in_table(self, delivery: Delivery) -> bool:
        """Say whether lineage proves that none of its rows has been displaced."""
        return self._replay.is_tagged(delivery) and self._rows_in_table.get(delivery.id, 0) == delivery.rows

    @cached_property
    def _rows_in_table(self) -> dict[str, int]:
        return self._replay.rows_by_delivery(self._replay.real, DELIVERY)

    def _give_up(self, missing: Sequence[Delivery]) -> None:
        if pulled := [delivery for delivery in missing if delivery.pulled]:
            self._replay.consent.require(
                ReplayCode.NOT_REPLAYABLE,
                f"The source of '{pulled[0].integration}' also feeds this table. Its rows are in no file, so any that "
                f"{self._target.label} displaced cannot come back.",
                in_order_to=f"go on without up to {counted(sum(pull.rows for pull in pulled), 'row')}",
            )
        if files := [delivery for delivery in missing if not delivery.pulled]:
            deletes = any(self._replay.recorded.as_loaded(file).delete_when for file in files)
            self._replay.consent.require(
                ReplayCode.FILE_MISSING,
                f"The archive no longer has {named(files)}, which may hold rows that must come back"
                f"{', or delete keys that must stay deleted' if deletes else ''}.",
                other_remedy="Put back what is missing.",
                in_order_to=f"go on without up to {counted(sum(file.rows for file in files), 'row')}",
            )
            self._replay.rework.notes.append(f"No row comes back from files that have gone: {named(files)}.")


def _with_undone(newest_first: Sequence[Delivery], *undone: Delivery) -> list[Delivery]:
    ids = {delivery.id for delivery in undone}
    return [delivery.changed(undone=True) if delivery.id in ids else delivery for delivery in newest_first]


def _rule_of(integration: Integration) -> object:
    """Return what two integrations share if they overwrite the same rows."""
    if integration.strategy is Strategy.REPLACE_PARTITIONS:
        return (integration.partition_by or "").lower(), integration.layout.timezone
    return integration.strategy, {name.lower() for name in integration.key}, integration.order_by
