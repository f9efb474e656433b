"""Working out how to put late files in their places, after they have loaded behind files that should follow them.

Like an undo, it reads files under their recorded settings, and changes only the rows that depend on the order.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from dropload.config.matching import day_time_of
from dropload.config.model import Strategy
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.codes import ReplayCode
from dropload.replay.matching import find_by_value
from dropload.replay.refusals import named, refusal
from dropload.replay.sql import Rows
from dropload.replay.table import Rework, TableReplay, oldest_in_effect_first
from dropload.shaping.fields import TAG
from dropload.state.deliveries import Delivery


class _Reordering(NamedTuple):
    """The rows that only the order of loading gives, and those that only the right order gives."""

    to_delete: Rows
    to_insert: Rows
    delete_counts: dict[str, int]  # By delivery.
    insert_counts: dict[str, int]


def work_out_placing(replay: TableReplay, delivery_ids: Collection[str]) -> Rework:
    """Raises ProblemError to refuse."""
    rework, as_loaded = replay.rework, [] if replay.loss else oldest_in_effect_first(replay.logged)
    rework.placed = tuple(delivery_ids)
    targets = [delivery for delivery in as_loaded if delivery.id in delivery_ids]
    if not targets:
        return rework
    # A late file that replaced the whole table has put the later ones out of effect, and they must come back.
    standing = [delivery for delivery in replay.ordered if not delivery.undone and not delivery.lost]
    was_replaced_late = any(target.strategy is Strategy.REPLACE for target in targets)
    passed = standing if was_replaced_late else as_loaded
    _refuse_unknown_days(replay, passed, targets)
    late = {delivery.id: delivery.changed(late=True) for delivery in _late_ones(passed, targets)}
    rework.records = list(late.values())
    in_order = oldest_in_effect_first(late.get(delivery.id, delivery) for delivery in replay.logged)
    start = _first_difference(as_loaded, in_order)
    if start is None:
        return rework
    change = _reordering(replay, as_loaded[start:], in_order[start:])
    rules = [replay.recorded.as_loaded(delivery) for delivery in as_loaded[start:]]
    # Under `order_by`, any earlier delivery may hold a greater value, which neither order displaces.
    has_order_by = [bool(rule.order_by) for rule in rules]
    if any(has_order_by) and (change.delete_counts or not all(has_order_by)):
        change = _reordering(replay, as_loaded, in_order)
    if change.delete_counts or change.insert_counts:
        _plan(replay, change, passed, targets[0])
    rework.files_read = replay.archive.deliveries_read
    return rework


def _first_difference(as_loaded: Sequence[Delivery], in_order: Sequence[Delivery]) -> int | None:
    """Return the position from which both orders must be replayed, or None if they are the same."""
    if len(as_loaded) != len(in_order):
        return 0
    pairs = enumerate(zip(as_loaded, in_order, strict=True))
    return next((index for index, (loaded, wanted) in pairs if loaded.id != wanted.id), None)


def _late_ones(as_loaded: Sequence[Delivery], targets: Sequence[Delivery]) -> list[Delivery]:
    """Return the targets, and the other late files that they will pass, whose order has not mattered until now."""
    first_place = min(target.place for target in targets)
    latest, late = as_loaded[0].place, []
    for delivery in as_loaded:
        # A file with no day that an operator forced over newer rows keeps its place in the log.
        may_move = not delivery.late and (delivery.day or not delivery.forced)
        if may_move and max(delivery.place, first_place) < latest:
            late.append(delivery)
        latest = max(latest, delivery.place)
    return late


def _refuse_unknown_days(replay: TableReplay, as_loaded: Sequence[Delivery], targets: Sequence[Delivery]) -> None:
    """Refuse if a file that loaded before `file_name` had its braces may belong after a target."""
    for target in targets:
        if not target.day_time or not (writer := replay.recorded.writer_of(target)):
            continue
        for delivery in (delivery for delivery in as_loaded if not delivery.day):
            in_name = day_time_of(writer, delivery.name)
            if (in_name or target.day_time, delivery.arrival) > target.place:
                cause = f"{delivery.label} was loaded without a day, so it has no place among the days yet."
                raise refusal(ReplayCode.NOT_REPLAYABLE, cause, "")


def _reordering(replay: TableReplay, as_loaded: Sequence[Delivery], in_order: Sequence[Delivery]) -> _Reordering:
    deliveries = [*as_loaded, *in_order]
    if missing := replay.archive.missing(list({delivery.id: delivery for delivery in deliveries}.values())):
        raise refusal(ReplayCode.FILE_MISSING, f"The archive no longer has {named(missing)}.", "")
    before, after = (
        replay.sides.build(replay.as_loaded(order), replay.real.fields).rows for order in (as_loaded, in_order)
    )
    fields = [*replay.stable_fields(replay.real.fields, deliveries), TAG]
    to_delete = replay.sides.copy(before.within(sql.outside(sql.equal_to_any(before, after, fields))))
    to_insert = replay.sides.copy(after.within(sql.outside(sql.equal_to_any(after, before, fields))))
    return _Reordering(to_delete, to_insert, replay.rows_by_delivery(to_delete), replay.rows_by_delivery(to_insert))


def _plan(replay: TableReplay, change: _Reordering, as_loaded: Sequence[Delivery], target: Delivery) -> None:
    losing = [delivery for delivery in as_loaded if delivery.id in change.delete_counts]
    _refuse_doubtful_rows(replay, change, as_loaded, target)
    fields = replay.stable_fields(replay.real.fields, losing)
    removal = find_by_value(replay, target, replay.real, change.to_delete, fields)
    if removal.count != sum(change.delete_counts.values()):
        raise refusal(ReplayCode.CHANGED_BY_OTHERS, f"Someone else has changed the rows of {named(losing)}.", "")
    replay.rework.rows_to_insert = sum(change.insert_counts.values())
    removal.plan(replay, change.to_insert if change.insert_counts else None)


def _refuse_doubtful_rows(
    replay: TableReplay, change: _Reordering, as_loaded: Sequence[Delivery], target: Delivery
) -> None:
    """Refuse to restore rows that someone may have deleted since, or that could come out differently today."""
    restored = [delivery for delivery in as_loaded if delivery.id in change.insert_counts]
    if not restored:
        return
    gaps = [replay.open_gap, *(delivery.gap for delivery in as_loaded[as_loaded.index(restored[0]) + 1 :])]
    if deleted := sum(-gap for gap in gaps if gap < 0):
        cause = f"Someone else has deleted {counted(deleted, 'row')}, which could come back."
        raise refusal(ReplayCode.CHANGED_BY_OTHERS, cause, "")
    if causes := [cause for delivery in restored for cause in replay.recorded.drift_of(delivery).causes]:
        if not target.forced:
            cause = f"The rows of {named(restored)} could differ, because {' and '.join(dict.fromkeys(causes))}."
            raise refusal(ReplayCode.WOULD_RECOMPUTE, cause, "")
        # The operator has chosen to load it, and newer rows as they come out today are better than older ones.
        replay.rework.overruled.add(ReplayCode.WOULD_RECOMPUTE)
