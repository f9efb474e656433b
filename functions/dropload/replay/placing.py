"""Working out how to put late files in their places, after they have loaded behind files that should follow them.

Like an undo, it reads files under their recorded settings, and changes only the rows that depend on the order.
"""

import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from dropload.config.matching import day_time_of
from dropload.config.model import Strategy
from dropload.core.plan import Field, TableSpec
from dropload.core.problems import ProblemError
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.codes import ReplayCode
from dropload.replay.matching import find_by_value
from dropload.replay.refusals import named, refusal
from dropload.replay.sql import Rows
from dropload.replay.table import Rework, TableReplay, oldest_in_effect_first
from dropload.shaping.fields import TAG
from dropload.state.deliveries import Delivery
from dropload.warehouses.fit import compare


class _Reordering(NamedTuple):
    """The rows that only the order of loading gives, and those that only the right order gives."""

    replayed: Sequence[Delivery]  # Those that were read to find them.
    to_delete: Rows
    to_insert: Rows
    losing: list[Delivery]  # Those that have rows to delete.
    restored: list[Delivery]  # Those that have rows to insert.


def work_out_placing(replay: TableReplay, late_ids: Collection[str]) -> Rework:
    """Work out the change that puts the late deliveries in their places, or raise ProblemError to refuse it."""
    rework = replay.rework
    rework.placed = tuple(late_ids)
    if change := _needed_change(replay, late_ids, replay.real.fields):
        target = next(delivery for delivery in replay.ordered if delivery.id in late_ids)
        fields = replay.stable_fields(replay.real.fields, change.losing)
        removal = find_by_value(replay, target, replay.real, change.to_delete, fields)
        if removal.count != replay.count(change.to_delete):
            cause = f"Someone else has changed the rows of {named(change.losing)}."
            raise refusal(ReplayCode.CHANGED_BY_OTHERS, cause, "")
        rework.rows_to_insert = replay.count(change.to_insert)
        removal.plan(replay, change.to_insert if change.restored else None)
    rework.files_read = replay.archive.deliveries_read
    return rework


def rehearse_placing(
    replay: TableReplay, late_ids: Collection[str], coming_ids: Collection[str], target: TableSpec
) -> None:
    """Raise ProblemError if placing would be refused, or would discard others' work, once the coming ones have loaded.

    The replay's log has the coming deliveries already. The table does not, so it still has the rows that they displace.
    Their commit gives it the columns of `target`.
    """
    widened = {field.name.lower(): field for field in compare(target.fields, replay.columns or ()).widened}
    columns = tuple(widened.get(field.name.lower(), field) for field in replay.real.fields)
    try:
        change = _needed_change(replay, late_ids, columns)
    except ProblemError as error:
        if error.problem.code == ReplayCode.FILE_INVALID and not _can_load(replay, coming_ids):
            return  # Their own commit refuses them, and says better why.
        raise
    if not change:
        return
    loaded = oldest_in_effect_first(delivery for delivery in replay.logged if delivery.id not in coming_ids)
    replayed_ids = {delivery.id for delivery in change.replayed}
    held = replay.sides.build(
        replay.as_loaded(delivery for delivery in loaded if delivery.id in replayed_ids), columns
    ).rows
    fields = replay.stable_fields(columns, change.replayed)
    remedy = f"To discard such changes, {reload_accepting(replay.logged[0].integration, ReplayCode.CHANGED_BY_OTHERS)}."
    for rows, deliveries in ((change.to_delete, change.losing), (change.to_insert, change.restored)):
        at_stake = held.within(sql.equal_to_any(held, rows, [*fields, TAG]))
        if deliveries and (changed := replay.difference(replay.real, at_stake, fields).only_second):
            givers = [delivery for delivery in deliveries if delivery.id not in coming_ids]
            cause = f"Someone else has changed or deleted {counted(changed, 'row')} of {named(givers)} that it affects."
            raise refusal(ReplayCode.CHANGED_BY_OTHERS, cause, remedy)


def reload_accepting(integration: str, code: ReplayCode) -> str:
    return f"run `dropload reload {shlex.quote(integration)} --accept {code}`"


def _can_load(replay: TableReplay, delivery_ids: Collection[str]) -> bool:
    try:
        replay.sides.build(replay.as_loaded(found for found in replay.ordered if found.id in delivery_ids), ())
    except ProblemError:
        return False
    return True


def _needed_change(replay: TableReplay, late_ids: Collection[str], columns: tuple[Field, ...]) -> _Reordering | None:
    """Mark the deliveries as late in the rework, and return the rows that this changes, if any."""
    as_loaded = [] if replay.loss else oldest_in_effect_first(replay.logged)
    targets = [delivery for delivery in as_loaded if delivery.id in late_ids]
    if not targets:
        return None
    # A late file that replaced the whole table has put the later ones out of effect, and they must come back.
    standing = [delivery for delivery in replay.ordered if not delivery.undone and not delivery.lost]
    was_replaced_late = any(target.strategy is Strategy.REPLACE for target in targets)
    passed = standing if was_replaced_late else as_loaded
    _refuse_unknown_days(replay, passed, targets)
    late = {delivery.id: delivery.changed(late=True) for delivery in _late_ones(passed, targets)}
    replay.rework.records = list(late.values())
    in_order = oldest_in_effect_first(late.get(delivery.id, delivery) for delivery in replay.logged)
    start = _first_difference(as_loaded, in_order)
    if start is None:
        return None
    change = _reordering(replay, as_loaded[start:], in_order[start:], columns)
    rules = [replay.recorded.as_loaded(delivery) for delivery in as_loaded[start:]]
    # Under `order_by`, any earlier delivery may hold a greater value, which neither order displaces.
    has_order_by = [bool(rule.order_by) for rule in rules]
    if any(has_order_by) and (change.losing or not all(has_order_by)):
        change = _reordering(replay, as_loaded, in_order, columns)
    _refuse_recomputing(replay, change.restored, is_forced=targets[0].forced)
    return change if change.losing or change.restored else None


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
                raise refusal(
                    ReplayCode.NOT_REPLAYABLE,
                    f"{delivery.label} was loaded without a day, so it has no place among the days yet.",
                    f"Run `dropload reload {shlex.quote(writer.name)}` to give the loaded files their days.",
                )


def _reordering(
    replay: TableReplay, as_loaded: Sequence[Delivery], in_order: Sequence[Delivery], columns: tuple[Field, ...]
) -> _Reordering:
    deliveries = list({delivery.id: delivery for delivery in (*as_loaded, *in_order)}.values())
    if missing := replay.archive.missing(deliveries):
        raise refusal(
            ReplayCode.FILE_MISSING, f"The archive no longer has {named(missing)}.", "Put back what is missing."
        )
    before, after = (replay.sides.build(replay.as_loaded(order), columns).rows for order in (as_loaded, in_order))
    fields = [*replay.stable_fields(columns, deliveries), TAG]
    to_delete = replay.sides.copy(before.without(after, fields))
    to_insert = replay.sides.copy(after.without(before, fields))
    losing, restored = (
        [delivery for delivery in deliveries if delivery.id in counts]
        for counts in map(replay.rows_by_delivery, (to_delete, to_insert))
    )
    return _Reordering(deliveries, to_delete, to_insert, losing, restored)


def _refuse_recomputing(replay: TableReplay, restored: Sequence[Delivery], *, is_forced: bool) -> None:
    """Refuse to restore rows that could come out differently today."""
    if causes := [cause for delivery in restored for cause in replay.recorded.drift_of(delivery).causes]:
        if not is_forced:
            cause = f"The rows of {named(restored)} could differ, because {' and '.join(dict.fromkeys(causes))}."
            raise refusal(ReplayCode.WOULD_RECOMPUTE, cause, "")
        # The operator has chosen to load it, and newer rows as they come out today are better than older ones.
        replay.rework.overruled.add(ReplayCode.WOULD_RECOMPUTE)
