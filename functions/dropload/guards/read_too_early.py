"""In a folder, a file can be loaded while its sender is still writing it. The finished file must not load again."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

from dropload.buckets.port import ObjectVersion
from dropload.config.model import Strategy
from dropload.core.problems import Problem
from dropload.core.text import counted
from dropload.guards.past import Objection, Past
from dropload.shaping.codes import GuardCode
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery

_DELIVERIES_COMPARED = 1000


class ReadTooEarly:
    def __init__(self, past: Past, checksum_of_start: Callable[[ObjectVersion, int], str]) -> None:
        self._past, self._checksum_of_start = past, checksum_of_start

    def objections(self, staged: StagedDrop) -> Iterator[Objection]:
        stored = staged.drop.parts[0].stored
        if not stored or self._past.integration.strategy is not Strategy.APPEND:
            return
        if not (earlier := self._recent_by_name.get(staged.drop.name)):
            return
        file = earlier.files[0]
        has_grown = file.changed_when_archived and file.rows_read and file.size < stored.size
        if has_grown and self._past.is_in_table() and self._checksum_of_start(stored, file.size) == file.checksum:
            yield Objection(_grew(earlier), final=True)

    @cached_property
    def _recent_by_name(self) -> dict[str, Delivery]:
        recent = list(islice(self._past.own_in_effect(), _DELIVERIES_COMPARED))
        return {delivery.name: delivery for delivery in reversed(recent)}


def _grew(earlier: Delivery) -> Problem:
    return Problem(
        code=GuardCode.REPEATS,
        cause=f"This file was still being written when its first {counted(earlier.rows_read, 'row')} loaded, and the "
        "last of them may be cut short.",
        for_sender="In future, write the file under a name that ends in .tmp and rename it when it is whole.",
        for_operator=f"They loaded as {earlier.label}. Run `dropload undo {earlier.id}`, then `dropload retry`.",
    )
