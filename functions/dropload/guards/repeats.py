"""A file that holds the rows of an earlier delivery would put them in the table twice."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import islice

from dropload.config.model import Config, Integration, Strategy
from dropload.core.clock import iso
from dropload.core.names import path_of
from dropload.core.plan import LOADED_AT, SOURCE_FILE
from dropload.core.problems import Problem
from dropload.core.scheme import ColumnType
from dropload.core.text import counted
from dropload.guards.past import Objection, Past
from dropload.guards.profile import Observer, Samples
from dropload.shaping.codes import GuardCode
from dropload.shaping.plan import reads_clock
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.effect import in_effect

DELIVERIES_COMPARED = 1000
_CHANCE_OF_FALSE_ALARM = 1e-6  # for each pair of files


def observers_for(config: Config, integration: Integration) -> Callable[[str], Observer]:
    """Return a function that makes the observer of a drop from its name.

    Rows are not compared where the clock tells them apart, and only within one path where that does.
    """

    def derives_from(column: str) -> bool:
        shaping = integration.shaping
        texts = (*shaping.derive.values(), *shaping.conditions.values())
        return any(re.search(rf"\b{column}\b", text, re.IGNORECASE) for text in texts)

    compared = integration.refuses_repeats and not derives_from(LOADED_AT) and not reads_clock(config, integration)
    by_path = derives_from(SOURCE_FILE)
    return lambda name: Observer(hashes_rows=compared, salt=path_of(name) if by_path else "")


def is_beyond_chance(integration: Integration, rows: float, repeating: float, hits: int, tried: int) -> bool:
    """Say whether two files, the smaller of which has `rows`, share too many rows for that to be chance.

    How often a file's own rows come twice, `repeating`, is a fair guess at how often another's will be among them.
    """
    if rows <= 2 and not any(column.type is ColumnType.TIMESTAMP for column in integration.layout.columns):
        return False
    odds = (math.comb(tried, n) * repeating**n * (1 - repeating) ** (tried - n) for n in range(hits, tried + 1))
    return sum(odds) < _CHANCE_OF_FALSE_ALARM


def recent_samples(log: DeliveryLog, integration: Integration) -> list[bytes]:
    """Return the samples of the deliveries that a drop is likely to be compared with."""
    own = (delivery for delivery in in_effect(log.newest_first()) if delivery.integration == integration.name)
    return [delivery.traits.sample for delivery in islice(own, DELIVERIES_COMPARED)]


class Repeats:
    """Compares each drop of one run with the deliveries in effect, and with the drops before it."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self._compared: list[Delivery] = []  # Oldest first: those that have landed, and then the expected ones.
        self._landed_count: int | None = None
        self._samples = Samples()

    def objections(self, staged: StagedDrop, observer: Observer) -> Iterator[Objection]:
        if not staged.traits.sample:
            return
        landed_count = self._catch_up()
        replaces_file = self._past.integration.strategy is Strategy.REPLACE_FILE
        for position, hits, tried in reversed(list(observer.overlaps(self._samples))):
            earlier, has_landed = self._compared[position], position < landed_count
            if replaces_file and path_of(earlier.name) == path_of(staged.drop.name):
                continue
            if self._is_repeat(staged, earlier, hits, tried) and (not has_landed or self._past.is_in_table()):
                # Under `replace_file`, a drop that is on its way may take the earlier one's place.
                may_be_replaced = replaces_file and bool(self._past.expected)
                yield Objection(_repeats(earlier, hits, tried), final=has_landed and not may_be_replaced)
                return

    def _catch_up(self) -> int:
        """Add the samples that are not there yet. Return how many of the compared deliveries have landed."""
        new: list[Delivery] = []
        if self._landed_count is None:
            new = list(islice(self._past.own_in_effect(), DELIVERIES_COMPARED))[::-1]
            self._landed_count = len(new)
        new += self._past.expected[len(self._compared) + len(new) - self._landed_count :]
        self._compared += new
        self._samples.extend([delivery.traits.sample for delivery in new])
        self._samples.forget_before(len(self._compared) - DELIVERIES_COMPARED)
        return self._landed_count

    def _is_repeat(self, staged: StagedDrop, earlier: Delivery, hits: int, tried: int) -> bool:
        recent = self._compared[-DELIVERIES_COMPARED:]
        usually_repeating = sum(delivery.traits.repeating for delivery in recent) / len(recent)
        repeating = max(staged.traits.repeating, earlier.traits.repeating, usually_repeating)
        rows = math.inf if staged.drop.retry else min(staged.rows, earlier.rows_read)
        return is_beyond_chance(self._past.integration, rows, repeating, hits, tried)


def _repeats(earlier: Delivery, hits: int, tried: int) -> Problem:
    share = "all" if hits == tried else f"about {round(hits / tried * earlier.rows_read):,}"
    if hits == tried and earlier.rows_read > tried:
        share = "all or nearly all"
    return Problem(
        code=GuardCode.REPEATS,
        cause=f"This file holds {share} of the {counted(earlier.rows_read, 'row')} of {earlier.name}, which was "
        f"loaded at {iso(earlier.loaded)}, so they would be in the table twice.",
        for_sender="Send only the rows that are new.",
        for_operator=f"If this file corrects {earlier.label}, run `dropload undo {earlier.id}`, then `dropload retry`. "
        "To load both, run `dropload retry FILE --force`. For a feed that sends rows again, set 'insert_strategy' to "
        "'replace_file' or 'upsert', or 'duplicates' to 'load'.",
    )
