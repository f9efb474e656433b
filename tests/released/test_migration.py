"""The migration itself: when it is stored, and that nothing can cut it off or run it twice."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from dropload.app.run import run_once
from dropload.core.errors import Outage
from dropload.state.documents import FORMAT
from tests.support.faults import Faults, Killed

LONG_AGO = datetime(2026, 8, 1, tzinfo=UTC)
AT_REST = ["finished-folder", "finished-cloud", "format-2/at-rest", "format-2/half-imported", "format-2/sealed-pages"]


def summary(world):
    """What the logs say, without the ids of commits."""
    return {table: (head.rows, head.gap, head.count, found) for table, (head, found) in world.logs().items()}


@pytest.mark.parametrize("name", AT_REST)
def test_a_run_migrates_every_table_so_that_an_earlier_release_stops(released, name):
    world = released(name)
    world.run()
    assert (world.formats("journals/main", "deliveries/"), world.files("_dropload/memory/")) == ({FORMAT}, [])


@pytest.mark.parametrize("name", ["finished-folder", "format-2/at-rest", "format-2/other-writers"])
def test_old_state_reads_as_it_will_once_it_is_migrated(released, name):
    world = released(name)
    before = world.memory.snapshot()
    seen = summary(world), world.json("history"), world.cli("status", "--json").stdout
    assert world.cli("check").exit_code == 0
    assert world.memory.snapshot() == before
    world.run()
    assert (summary(world), world.json("history"), world.cli("status", "--json").stdout) == seen


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("finished-folder", ["undo", "customers_4.csv"]),
        ("finished-folder", ["reload", "orders"]),
        ("format-2/at-rest", ["undo", "u2.csv"]),
        ("format-2/at-rest", ["reload", "a"]),
    ],
)
def test_a_dry_run_changes_nothing_and_foretells_the_real_one(released, name, command):
    world = released(name)
    before = world.memory.snapshot().objects
    foretold = world.json(*command, "--dry-run")["tables"]
    assert world.memory.snapshot().objects == before
    assert foretold == world.json(*command)["tables"] != []


def test_a_dry_run_leaves_an_open_batch_to_a_run(released):
    world = released("format-2/load-claimed")
    before = world.memory.snapshot(), world.rows()
    assert "`dropload run` finishes it" in world.cli("undo", "t1.csv", "--dry-run").stderr
    assert (world.memory.snapshot(), world.rows()) == before


def test_an_idle_run_on_migrated_state_makes_no_call_for_the_migration(released):
    world = released("format-2/at-rest")
    world.run()
    made, asked_for = Faults(), Faults()
    world.run_with_faults_in_migration(made)
    world.run(asked_for)
    assert sorted(made.calls) == sorted(asked_for.calls)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize(
    "name",
    [
        "at-rest",
        "format-2/undo-committed",
        *(pytest.param(name, marks=pytest.mark.slow) for name in [*AT_REST, "format-2/other-writers"]),
    ],
)
def test_a_kill_at_any_write_ends_as_if_there_had_been_none(released, name, moment):
    world = released(name)
    for waiting in world.memory.drops():  # Only the bucket is put back after each kill, so nothing may load.
        world.memory.remove(waiting.name)
    start, writes = world.memory.snapshot(), []

    def kill_at(wanted):
        writes.clear()

        def hook(number, call, arguments, when):
            if when == moment and call in ("bucket.put", "bucket.delete", "bucket.create"):
                writes.append(call)
                if len(writes) == wanted:
                    raise Killed

        world.memory.restore(start)
        world.run_with_faults_in_migration(Faults(hook))

    kill_at(None)
    expected, write_count = summary(world), len(writes)
    assert write_count >= 4
    for wanted in range(1, write_count + 1):
        with pytest.raises(Killed):
            kill_at(wanted)
        world.run()
        assert (summary(world), world.files("_dropload/memory/")) == (expected, []), wanted


@pytest.mark.parametrize("name", ["at-rest", "format-2/sealed-pages"])
def test_a_second_run_may_overtake_the_first_at_any_write(released, name):
    world = released(name)
    start, writes = world.memory.snapshot(), []

    def overtake_at(wanted):
        writes.clear()

        def hook(number, call, arguments, when):
            if when == "before" and call in ("bucket.put", "bucket.delete"):
                writes.append(call)
                if len(writes) == wanted:
                    world.run()

        world.memory.restore(start)
        world.run_with_faults_in_migration(Faults(hook))
        return summary(world)

    expected = overtake_at(None)
    assert len(writes) >= 4
    for wanted in range(1, len(writes) + 1):
        assert overtake_at(wanted) == expected, wanted


def test_runs_that_start_together_load_a_new_file_once(released):
    world = released("finished-folder")
    world.drop("orders_5.csv", "id,amount\n8,80\n")
    deployments = [world.deployment() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run_once, deployments))
    assert [row[0] for row in world.rows("orders")] == [1, 2, 3, 4, 5, 7, 8]
    assert [delivery.name for delivery in world.logs()["orders"][1]] == [f"orders_{n}.csv" for n in range(1, 6)]


def test_no_file_is_judged_until_the_warehouse_lets_its_table_be_migrated(released):
    world = released("at-rest")
    world.drop("u0.csv", "id\n0\n", at=LONG_AGO)
    report = world.run_with_faults_in_migration(Faults.on("warehouse.row_count", Outage))
    assert (report.ok, "u0.csv" in world.files()) == (False, True)
    assert world.outcomes() == [("u0.csv", "failed", 0)]


@pytest.mark.parametrize("path", ["journals/main.t.dated", "deliveries/main.t.dated/t_20260823"])
def test_a_damaged_document_holds_up_no_other_table_and_is_migrated_once_restored(released, path):
    world = released("format-2/dated")
    content = world.damage(path)
    world.drop("u2.csv", "id,v\n2,b\n")
    world.run()
    assert world.rows("u") == [(1, "a"), (2, "b")]
    world.memory.upload(f"_dropload/{path}.json", content, world.now)
    assert world.load("id,v\n1,a\n", "t1.csv", at=datetime(2026, 8, 23, 12, tzinfo=UTC)).status == "duplicate"
    assert world.load("id,v\n5,e\n", "t5.csv", at=datetime(2026, 8, 23, 13, tzinfo=UTC)).status == "loaded"
    head, deliveries = world.logs()["t_20260823"]
    assert (head.rows, head.gap, len(deliveries), world.files("_dropload/memory/")) == (2, 0, 2, [])


def test_a_damaged_page_is_never_passed_over(released):
    world = released("format-2/sealed-pages")
    world.damage("delivery-pages/main.t/t/000000")
    world.drop("t8.csv", "id,v\n8,a\n")
    assert "000000.json is damaged" in world.cli("run").output
    assert (world.formats("deliveries/"), "t8.csv" in world.files()) == ({2}, True)


def test_a_renamed_integration_keeps_its_past(released):
    world = released("at-rest")
    with world.editing_config() as config:
        for name in "tu":
            config["integrations"][f"new_{name}"] = config["integrations"].pop(name) | {"table": name}
    world.drop("t1.csv", "id\n1\n")
    world.drop("u0.csv", "id\n0\n", at=LONG_AGO)
    assert world.outcomes() == [("t1.csv", "duplicate", 0), ("u0.csv", "failed", 0)]


def test_a_removed_integration_is_migrated_with_its_strategy_when_it_comes_back(released):
    world = released("at-rest")
    with world.editing_config() as config:
        removed = config["integrations"].pop("r")
    assert world.run().ok
    with world.editing_config() as config:
        config["integrations"]["r"] = removed
    assert world.load("id\n0\n", "r0.csv", at=LONG_AGO).status == "superseded"
    assert world.logs()["r"][1][0].strategy == "replace"


def test_the_open_batch_of_a_removed_integration_is_finished(released):
    world = released("upsert-claimed")
    with world.editing_config() as config:
        config["integrations"] = {"other": {"file_name": "other.csv", "scheme": "id:INTEGER"}}
    assert world.outcomes() == [("t1.csv", "loaded", 2), ("t2.csv", "loaded", 1)]
    assert [delivery.name for delivery in world.logs()["t"][1]] == ["t0.csv", "t1.csv", "t2.csv"]
