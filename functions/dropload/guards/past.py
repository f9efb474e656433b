"""What a drop is held against: the deliveries before it, and the drops that are on their way to the same table."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct, field

from dropload.config.model import Integration, Strategy
from dropload.core.names import path_of
from dropload.core.problems import Problem
from dropload.core.scheme import Column
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.effect import in_effect


class Objection(Struct, frozen=True):
    """A guard's reason to fail a drop. It is `final` unless it rests on a drop that may yet fail to land."""

    problem: Problem
    final: bool


class RowsAround(NamedTuple):
    """A table's rows, counted by where their dates lie relative to a span of days."""

    before: int
    within: int
    undated: int


class Past(Struct, kw_only=True, dict=True):
    """One table's past, as one of its integrations sees it. Any question may raise Outage."""

    integration: Integration
    writers: Mapping[str, Integration]  # All the table's integrations, by name.
    log: DeliveryLog
    read_hashes: Callable[[str], bytes]  # The document that a `RowSample` names.
    count_around: Callable[[Column, date, date], RowsAround | None]  # None if the table lacks that column.
    count_rows: Callable[[], int | None]  # The table's rows now, or None if it does not exist.
    # In a family of dated tables: the integration's last delivery with rows to the table of an earlier day.
    last_of_earlier_days: Callable[[], Delivery | None]
    # Expected deliveries with rows, one for each set of keys and currencies. A family of dated tables shares them.
    expected_kinds: dict[str, Delivery]
    expected_in_table: list[Delivery]  # The drops of all its integrations that are about to be committed.
    expected: list[Delivery] = field(default_factory=list)  # Those of this integration.
    most_rows_expected: int = 0

    def expect(self, delivery: Delivery) -> None:
        """Count a drop that is about to be committed among those that later ones are held against."""
        self.expected.append(delivery)
        self.most_rows_expected = max(self.most_rows_expected, delivery.rows_read)
        if delivery.rows_read:
            traits = delivery.traits
            self.expected_kinds[repr((traits.keys_in_all, traits.other_keys, traits.currencies))] = delivery

    def in_effect(self) -> Iterator[Delivery]:
        """Yield the table's deliveries in effect, newest first. They count only if `is_in_table`."""
        return in_effect(self.log.newest_first())

    def own_in_effect(self) -> Iterator[Delivery]:
        return (delivery for delivery in self.in_effect() if delivery.integration == self.integration.name)

    def is_in_table(self) -> bool:
        """Return False if the table was dropped or emptied since its last commit. It costs a call, so ask it last."""
        return self.log.head.loss_seen(self.count_rows()) is None

    def replaced_by_file(self, name: str) -> Delivery | None:
        """Return the delivery whose place a file of this name takes under `replace_file`."""
        delivery = self._replaceable.get(path_of(name))
        return delivery if delivery and self.is_in_table() else None

    @cached_property
    def _replaceable(self) -> dict[str, Delivery]:
        own = self.own_in_effect()
        return {path_of(delivery.name): delivery for delivery in own if delivery.strategy is Strategy.REPLACE_FILE}
