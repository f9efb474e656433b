"""Failing every call of some work in turn, and recovering once from each state that this can leave."""

import random
import re
import time
from contextlib import contextmanager, suppress
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

from dropload.core.errors import Outage
from tests.support.faults import Faults, Killed

# To the next run, a kill before one call is the same as a kill after the one before it.
FAULTS = [("before", Outage), ("after", Outage), ("after", Killed)]


def after_a_fault_at_any_call(start, work, kinds=FAULTS, *, more_calls_than):
    """Yield a copy of a `MemoryWorld` for each state in which a fault can leave `work(deployment)`, and once unharmed.

    Every call fails in every way. Most calls only read, so many faults leave the same bytes in the bucket, the same
    rows and the same mail. The next run cannot tell those apart, and only the first of them is yielded.
    """
    seen, began = set(), time.time_ns()
    for moment, fault in kinds:
        if fault is Killed:
            worlds = _killed_at_each_call(start, work, moment, began)
        else:
            worlds = _failing_at_each_call(start, work, moment, fault, began)
        for number, world in enumerate(worlds, 1):
            if (state := world.stored_state()) not in seen:
                seen.add(state)
                print(f"{fault.__name__} {moment} call {number}")  # The report of a failure ends with this line.
                yield world
        assert number > more_calls_than


def outline(world):
    """Return what is stored, without the random ids and the version numbers that tell only how it came to be."""
    bucket, *rest = world.stored_state()
    return re.sub(r"[0-9a-f]{12,}", "", repr(([(stored.name, stored.content) for stored in bucket.objects], rest)))


def _failing_at_each_call(start, work, moment, fault, began):
    for number in count(1):
        world, faults = start.copy(), Faults.at_call(number, moment, fault)
        with _same_ids(began), suppress(fault):
            work(faults.wrap(world.deployment()))
        yield world
        if not faults.fired:
            return


def _killed_at_each_call(start, work, moment, began):
    """A killed process changes nothing more, so a copy taken at a call is what a kill there would leave."""
    world, copies = start.copy(), []

    def keep_a_copy(number, call, arguments, when):
        if when == moment:
            copies.append(world.copy())

    with _same_ids(began):
        work(Faults(keep_a_copy).wrap(world.deployment()))
    return [*copies, world]


@contextmanager
def _same_ids(began):
    """Give out the same ids each time. Those that hold a time still sort between earlier and later work's."""
    ids, clock = random.Random(began), SimpleNamespace(time_ns=count(began).__next__)
    with (
        patch("secrets.token_hex", lambda size: ids.randbytes(size).hex()),
        patch("dropload.state.history.time", clock),
    ):
        yield
