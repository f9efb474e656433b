"""Every bucket, warehouse and mail call fails in turn, before and after it takes effect."""

from contextlib import suppress
from itertools import count

import pytest

from dropload.app.run import run_once
from dropload.state.history import newest_first
from tests.pipeline.scenario import DROPS, STRATEGIES, assert_settled, set_up
from tests.support.faults import Faults, Killed
from tests.support.sweeps import after_a_fault_at_any_call
from tests.support.tiers import slow_except
from tests.support.world import MemoryWorld, World

pytestmark = pytest.mark.usefixtures("one_thread")


def assert_the_next_run_finishes(world, strategy):
    world.run()
    assert_settled(world, strategy)
    recorded = [file.file for record in newest_first(world.deployment().bucket, ["t"]) for file in record.files]
    assert sorted(recorded) == sorted(DROPS)


@pytest.mark.parametrize("strategy", slow_except(STRATEGIES, "append"))
def test_a_fault_at_any_call_loses_and_repeats_nothing(strategy):
    start = MemoryWorld()
    set_up(start, strategy)
    for world in after_a_fault_at_any_call(start, run_once, more_calls_than=30):
        assert_the_next_run_finishes(world, strategy)


@pytest.mark.slow
def test_nor_does_a_kill_on_a_folder_and_a_duckdb_file(tmp_path):
    for number in count(1):
        world, faults = World(tmp_path / str(number)), Faults.at_call(number, "after", Killed)
        set_up(world, "append")
        with suppress(Killed):
            world.run(faults)
        assert_the_next_run_finishes(world, "append")
        if not faults.fired:
            break
    assert number > 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "call", "moment"),
    [
        ("append", "warehouse.commit", "after"),
        ("replace", "warehouse.commit", "before"),
        ("append", "bucket.move", "after"),
    ],
)
def test_a_second_fault_during_recovery_does_not_either(strategy, call, moment):
    start = MemoryWorld()
    set_up(start, strategy)
    with pytest.raises(Killed):
        start.run(Faults.on(call, Killed, moment))
    for world in after_a_fault_at_any_call(start, run_once, more_calls_than=20):
        assert_the_next_run_finishes(world, strategy)
