"""A file that comes too late for its place is superseded or refused, and never overwrites newer rows."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from dropload.config.model import Strategy
from dropload.core.clock import local_time
from dropload.core.problems import Problem
from dropload.core.results import Status
from dropload.guards import later_days
from dropload.guards.codes import OrderCode
from dropload.guards.past import Past
from dropload.shaping.days import PUT_IN_PLACE, put_in_place
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery

_PUT_IN_PLACE = "It came after a later file, so it is put in its place once it has loaded."


class Order:
    """Finds the place of each drop of one run among a table's deliveries."""

    def __init__(self, past: Past, *, table_is_replaced: bool) -> None:
        self._past, self._zone = past, past.integration.layout.timezone
        self._table_is_replaced = table_is_replaced  # Some integration of the table loads it under `replace`.

    def placed(self, staged: StagedDrop, *, was_held_up: bool) -> StagedDrop:
        """Return the drop with the delivery that it replaces, or with a status if it comes too late."""
        drop, strategy = staged.drop, self._past.integration.strategy
        if strategy is Strategy.REPLACE_FILE and (earlier := self._past.replaced_by_file(drop.name)):
            if drop.uploaded < earlier.uploaded <= earlier.loaded:
                return self._superseded(staged, earlier.label, was_held_up)
            staged = replace(staged, replaces=earlier.id)
        if drop.day:
            return self._placed_by_day(staged, was_held_up)
        newer = self._last_replacement if strategy.keeps_files_apart else self._newest_overwriting
        if not newer or drop.arrival >= newer.arrival or not self._past.is_in_table():
            return self._noting_place(staged, later_days.arrivals_after(drop, self._past) if self._is_mixed else [])
        described = f"{newer.name} of {local_time(newer.arrival[0], self._zone)}"
        if strategy is Strategy.REPLACE or strategy.keeps_files_apart:
            return self._superseded(staged, described, was_held_up)
        if drop.retry and drop.retry.force:
            return replace(staged, overwrites_newer=True)
        return staged.failing(
            Problem(
                code=OrderCode.OUT_OF_ORDER,
                cause=f"{self._lateness(staged, described)} Its rows could overwrite newer ones.",
                for_sender="If these rows are still right, send a fresh copy.",
                for_operator="To load it all the same, run `dropload retry FILE --force`.",
            )
        )

    def _placed_by_day(self, staged: StagedDrop, was_held_up: bool) -> StagedDrop:
        drop, integration = staged.drop, self._past.integration
        if all(writer.strategy.keeps_files_apart for writer in self._past.writers.values()):
            return staged
        later = later_days.deliveries_after(drop, self._past)
        if not later or not self._past.is_in_table():
            return staged
        # A delivery that has no day on record has no known place either, until a reload gives it one.
        if replacement := next((found for found in later if found.strategy is Strategy.REPLACE and found.day), None):
            note = f"{later_days.lateness(drop, replacement)} That one replaced the whole table."
            return replace(staged, status=Status.SUPERSEDED, surprising=not (drop.retry or was_held_up), note=note)
        overwritten = later_days.at_risk(drop, later, integration)
        if not overwritten:
            return self._noting_place(staged, later)
        if drop.retry and drop.retry.force:
            return replace(staged, overwrites_newer=True, out_of_place=True, note=_PUT_IN_PLACE)
        return staged.failing(
            Problem(
                code=OrderCode.OUT_OF_ORDER,
                cause=f"{later_days.lateness(drop, overwritten)} Its rows could overwrite newer ones.",
                for_operator=PUT_IN_PLACE if all(delivery.day for delivery in later) else put_in_place(integration),
            )
        )

    def _noting_place(self, staged: StagedDrop, later: Sequence[Delivery]) -> StagedDrop:
        """Let a drop load, and have it put in its place afterwards if its order among the later ones could matter."""
        integration = self._past.integration
        if not any(later_days.order_could_matter(staged.drop, delivery, integration) for delivery in later):
            return staged
        is_forced = bool(staged.drop.day) and staged.drop.is_forced
        return replace(staged, overwrites_newer=is_forced, out_of_place=True, note=_PUT_IN_PLACE)

    @cached_property
    def _is_mixed(self) -> bool:
        """Whether some integrations of the table overwrite rows that others add."""
        return len({writer.strategy.keeps_files_apart for writer in self._past.writers.values()}) > 1

    @cached_property
    def _newest_overwriting(self) -> Delivery | None:
        newest = None
        for delivery in self._past.in_effect():
            if delivery.strategy.keeps_files_apart:
                continue
            if newest is None or delivery.arrival > newest.arrival:
                newest = delivery
            # Only a file that was forced, or dated in the future, can have been loaded after a newer one.
            if not delivery.forced and delivery.uploaded <= delivery.loaded:
                break
        return newest

    @cached_property
    def _last_replacement(self) -> Delivery | None:
        """Return the delivery that replaced the whole table, and so would have removed any older file's rows."""
        if not self._table_is_replaced:
            return None
        return next((delivery for delivery in self._past.in_effect() if delivery.strategy is Strategy.REPLACE), None)

    def _superseded(self, staged: StagedDrop, newer: str, was_held_up: bool) -> StagedDrop:
        note = f"{self._lateness(staged, newer)} To load it all the same, drop a fresh copy."
        return replace(staged, status=Status.SUPERSEDED, surprising=not (staged.drop.retry or was_held_up), note=note)

    def _lateness(self, staged: StagedDrop, newer: str) -> str:
        uploaded = local_time(staged.drop.uploaded, self._zone)
        return f"This file's time is {uploaded}, and the table already holds the newer {newer}."
