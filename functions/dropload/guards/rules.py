"""All the rules, in the order in which a drop meets them."""

from collections.abc import Callable

from dropload.buckets.port import ObjectVersion
from dropload.config.model import Strategy
from dropload.guards import cell_formats, changed_form, earlier_name, future_day, parts, second_file, shrunk
from dropload.guards.duplicate import Duplicates
from dropload.guards.observer import Observer
from dropload.guards.order import Order
from dropload.guards.past import Objection, Past
from dropload.guards.read_too_early import ReadTooEarly
from dropload.guards.repeats import Repeats
from dropload.state.batches import StagedDrop


class Guards:
    """The guards of one integration's drops into one table, for one reading of its log. Any call may raise Outage.

    `checksum_of_start` is None where the bucket shows only finished uploads.
    """

    def __init__(
        self,
        past: Past,
        *,
        table_is_replaced: bool,
        checksum_of_start: Callable[[ObjectVersion, int], str] | None,
    ) -> None:
        self.past = past
        self._duplicates = Duplicates(past)
        self._order = Order(past, table_is_replaced=table_is_replaced)
        self._read_too_early = ReadTooEarly(past, checksum_of_start) if checksum_of_start else None
        self._repeats = Repeats(past)

    def placed(self, staged: StagedDrop, *, was_held_up: bool) -> StagedDrop:
        """Return the drop with a status if it is a duplicate or comes too late."""
        if self.past.integration.strategy is Strategy.APPEND and (duplicate := self._duplicates.skipped(staged)):
            return duplicate
        return self._order.placed(staged, was_held_up=was_held_up)

    def objection_to(self, staged: StagedDrop, observer: Observer) -> Objection | None:
        if staged.drop.is_forced:
            return None
        if observer.swallowed_rows:
            return Objection(observer.swallowed_rows, final=True)
        objections = [
            *future_day.objections(staged, self.past),
            *second_file.objections(staged, self.past),
            *earlier_name.objections(staged, self.past),
            *parts.objections(staged, self.past),
            *shrunk.objections(staged, self.past),
            *cell_formats.objections(staged, observer.read_by_format, self.past),
            *changed_form.objections(staged, observer, self.past),
            *(self._read_too_early.objections(staged) if self._read_too_early else ()),
            *self._repeats.objections(staged, observer),
        ]
        # One that is not final comes first, since the drop that it waits for could change the others.
        return min(objections, key=lambda objection: objection.final, default=None)
