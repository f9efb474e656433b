"""Which deliveries are in effect. The guards, replay, deadlines, `status`, `history` and the console all ask here.

Every function is pure. It takes a table's deliveries in the order of its log, newest first, and consumes no more of
them than its caller does, so a question about recent deliveries reads only the end of a long log.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from dropload.config.model import Strategy
from dropload.core.names import path_of
from dropload.state.deliveries import Delivery, earliest_load_of
from dropload.state.drops import Arrival, Place


class Effect(StrEnum):
    IN_EFFECT = "in-effect"  # The table holds its rows, less those whose keys or days a later one overwrote.
    REPLACED = "replaced"  # A later delivery took its place whole. Undoing that one brings it back.
    UNDONE = "undone"
    LOST = "lost"  # Its table was found dropped or emptied.


class Fate(NamedTuple):
    """What has become of a delivery."""

    delivery: Delivery
    effect: Effect
    replaced_by: Delivery | None = None


def fates(newest_first: Iterable[Delivery]) -> Iterator[Fate]:
    """Yield the fate of every delivery, starting with the last to take effect."""
    replacing_table: Delivery | None = None
    replacing_file: dict[tuple[str, str], Delivery] = {}
    for delivery in _last_to_take_effect_first(newest_first):
        if delivery.undone or delivery.lost:
            yield Fate(delivery, Effect.UNDONE if delivery.undone else Effect.LOST)
            continue
        successor = replacing_table
        if delivery.strategy is Strategy.REPLACE_FILE:
            file = delivery.integration, path_of(delivery.name)
            successor = replacing_file.get(file) or replacing_table
            replacing_file[file] = delivery
        elif delivery.strategy is Strategy.REPLACE:
            replacing_table = delivery
        yield Fate(delivery, Effect.REPLACED if successor else Effect.IN_EFFECT, successor)


def in_effect(newest_first: Iterable[Delivery]) -> Iterator[Delivery]:
    """Yield the deliveries whose rows the table holds, starting with the last to take effect."""
    for delivery, effect, _ in fates(newest_first):
        if effect is Effect.IN_EFFECT:
            yield delivery
            if delivery.strategy is Strategy.REPLACE:
                return  # It replaced all that came before, so the rest of the log need not be read.


def _last_to_take_effect_first(newest_first: Iterable[Delivery]) -> Iterator[Delivery]:
    """Reorder the log around its late deliveries, holding back only the stretch in which they could belong."""
    stretch: list[Delivery] = []
    earliest_late: datetime | None = None
    for delivery in newest_first:
        # What was loaded before a late file's upload, and well before its day, cannot come after that file.
        if earliest_late and delivery.loaded < earliest_late:
            yield from reversed(_with_late_ones_in_place(stretch[::-1]))
            stretch, earliest_late = [], None
        if delivery.late:
            reach = min(delivery.uploaded, earliest_load_of(delivery.day)) if delivery.day else delivery.uploaded
            earliest_late = min(reach, earliest_late or reach)
        if earliest_late:
            stretch.append(delivery)
        else:
            yield delivery
    yield from reversed(_with_late_ones_in_place(stretch[::-1]))


def _with_late_ones_in_place(oldest_first: Sequence[Delivery]) -> list[Delivery]:
    """Move each late delivery to just before the first one that has a later place."""
    ordered: list[Delivery] = []
    # These hold the latest value up to each position, which keeps them sorted.
    latest_places: list[Place] = []
    latest_arrivals: list[Arrival] = []
    for delivery in oldest_first:
        if not delivery.late:
            position = len(ordered)
        elif delivery.day:
            position = bisect_right(latest_places, delivery.place)
        else:
            position = bisect_right(latest_arrivals, delivery.arrival)
        ordered.insert(position, delivery)
        latest_places.insert(position, max([delivery.place, *latest_places[position - 1 : position]]))
        latest_arrivals.insert(position, max([delivery.arrival, *latest_arrivals[position - 1 : position]]))
    return ordered
