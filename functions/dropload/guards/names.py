"""The guards that go by a file's name, in the order in which a drop meets them."""

from collections.abc import Iterator

from dropload.guards import earlier_name, future_day, parts, second_file
from dropload.guards.past import Objection, Past
from dropload.state.batches import StagedDrop


def objections(staged: StagedDrop, past: Past) -> Iterator[Objection]:
    for guard in (future_day, second_file, earlier_name, parts):
        yield from guard.objections(staged, past)
