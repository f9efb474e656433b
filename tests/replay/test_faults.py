"""Every call of an undo or a reload fails in turn, and the next run leaves the table as it was or as it was wanted."""

from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from dropload.app import replay
from dropload.core.errors import Outage
from dropload.replay.table import Options
from dropload.state.delivery_log import delivery_logs
from tests.cloud.test_faults import Blackout, quick_retries  # noqa: F401
from tests.cloud.world import cloud_world
from tests.replay.support import PAIR, REPLACE, UPSERT, pairs, side_tables
from tests.support.faults import Faults, Killed
from tests.support.sweeps import after_a_fault_at_any_call, outline
from tests.support.tiers import slow_except
from tests.support.world import MemoryWorld

pytestmark = pytest.mark.usefixtures("one_thread")

# The settings of the loads, the scheme of the command, and the rows that it should leave.
CASES = {
    "undo by lineage": ({"lineage": True}, PAIR, [(1, "a1"), (2, "a2")]),
    "undo of an upsert": (UPSERT, PAIR, [(1, "a1"), (2, "a2")]),
    "reload as another type": (UPSERT, "id:STRING, v:STRING", [("1", "a1"), ("2", "b2"), ("3", "b3")]),
}


def set_up(world, case):
    settings, scheme, _ = CASES[case]
    world.one(PAIR, **settings)
    world.load(pairs([1, 2], "a"), "t1.csv")
    world.load(pairs([2, 3], "b"), "t2.csv")
    world.one(scheme, **settings)


def command(case, deployment):
    if case.startswith("undo"):
        return replay.undo(deployment, "t2.csv", Options())
    return replay.reload(deployment, "t", Options())


def rows(world):
    return [row[:2] for row in world.rows()]


def assert_all_or_nothing(world, case, before):
    """Return whether the command took effect."""
    wanted = CASES[case][2]
    assert rows(world) in (before, wanted)
    assert world.run().ok
    recorded = [entry for entry in world.json("history") if entry["status"] in ("undone", "reloaded")]
    assert (rows(world), len(recorded) <= 1) == (wanted if recorded else before, True)
    return bool(recorded)


def assert_work_can_go_on(world, case, took_effect):
    if not took_effect:
        command(case, world.deployment())
    assert (rows(world), side_tables(world)) == (CASES[case][2], [])
    assert world.files("_dropload/staging") == []
    # The records agree with the table, or this would be refused.
    replay.undo(world.deployment(), "t1.csv", Options())
    assert len(rows(world)) == (0 if case.startswith("undo") else 2)


@pytest.mark.parametrize("case", slow_except(CASES, "undo by lineage"))
def test_a_fault_at_any_call(case):
    start, endings = MemoryWorld(), set()
    set_up(start, case)
    before = rows(start)
    for world in after_a_fault_at_any_call(start, partial(command, case), more_calls_than=20):
        took_effect = assert_all_or_nothing(world, case, before)
        if (ending := outline(world)) not in endings:
            endings.add(ending)
            assert_work_can_go_on(world, case, took_effect)


def test_an_undo_that_changes_no_row_is_in_the_log_and_the_history_or_in_neither():
    start = MemoryWorld()
    start.one(PAIR, **REPLACE)
    start.load(pairs([1]), "t1.csv")
    start.load(pairs([2]), "t2.csv")
    for number in count(1):
        world, faults = start.copy(), Faults.at_call(number, "after", Killed)
        with suppress(Killed):
            replay.undo(faults.wrap(world.deployment()), "t1.csv", Options(reason="A test file"))
        assert world.run().ok
        (log,) = delivery_logs(world.deployment().bucket)
        in_history = sum(entry.get("reason") == "A test file" for entry in world.json("history"))
        assert sum(delivery.undone for delivery in log.newest_first()) == in_history
        if not faults.fired:
            break
    assert in_history == 1


@pytest.mark.cloud
@pytest.mark.parametrize(("undoes", "step"), [(True, 1), (False, 4)], ids=["undo", "reload as another type"])
def test_through_the_google_clients_cut_off_once_the_commit_is_worked_out(tmp_path, monkeypatch, undoes, step):
    """The stand-in is slow, so one deployment serves every cut, and a reload is cut at every fourth write."""
    with cloud_world(tmp_path, monkeypatch) as cloud:
        kinds, blackouts = ["INTEGER", "STRING"], []

        def load(name, ids):
            cloud.drop(name, pairs(ids))
            assert cloud.run().ok

        def cut_off(number, call, arguments, when):
            if (call, when) == ("bucket.create", "before") and arguments[0].endswith(".deliveries"):
                blackouts.append(Blackout(cloud, 1 + step * len(blackouts)))

        def ids():
            return [row[0] for row in cloud.rows()]

        cloud.one(PAIR, lineage=True)
        load("t1.csv", [1])
        while not blackouts or blackouts[-1].began:
            if undoes and len(ids()) == 1:
                load("t2.csv", [2])
            before = ids()
            wanted = [1] if undoes or before == ["1"] else ["1"]
            cloud.one(f"id:{kinds[wanted == ['1']]}, v:STRING", lineage=True)
            with suppress(Outage):
                command("undo" if undoes else "reload", Faults(cut_off).wrap(cloud.deployment()))
            cloud.gcs.fault = cloud.bigquery.fault = lambda call: None
            assert cloud.run().ok
            # Only a cut before the journal has the intent leaves the table as it was.
            assert (ids(), side_tables(cloud)) == (before if len(blackouts) == 1 else wanted, [])
        assert len(blackouts) > 3
