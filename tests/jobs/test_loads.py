"""Where loads and actions meet: an integration's `schedule`, its `after_load`, and load()."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Event

import pytest

from dropload.core.errors import Outage
from dropload.jobs import loading
from dropload.pipeline.context import Limits
from dropload.state.journal_store import journal_name
from dropload.state.table_lease import TableLease
from tests.jobs.support import FILES, configure, job, notes, printed, subjects
from tests.support.faults import Faults, Killed

pytestmark = pytest.mark.usefixtures("procedures")

DAILY = {**FILES, "schedule": "P1D"}
NEVER = {**FILES, "schedule": "0 0 0 31 2 ?"}


def drop_two(world):
    world.drop("t1.csv", "id\n1\n2\n", at=world.now.replace(hour=8))
    world.drop("t2.csv", "id\n3\n", at=world.now.replace(hour=9))


def holding_the_table(world):
    deployment = world.deployment()
    return TableLease(deployment, journal_name(deployment.config.integrations["t"])).acquire()


def test_a_scheduled_integration_looks_only_when_due_and_others_always(world):
    configure(world, {"t": {**FILES, "schedule": "0 12 * * *"}, "u": {**FILES, "file_name": "u.csv"}})
    world.drop("t.csv", "id\n1\n")
    world.drop("u.csv", "id\n1\n")
    assert world.statuses() == {"u.csv": "loaded"}
    world.later(hours=2)
    assert world.statuses() == {"t.csv": "loaded"}
    world.drop("t.csv", "id\n2\n")
    assert world.statuses() == {}
    assert world.json("status")["t"]["next_times"] == ["2026-08-24T12:00:00Z"]


@pytest.mark.parametrize(
    "first_run",
    [
        lambda world: world.run(Faults.on("bucket.open")),
        lambda world: world.run(Faults.on("bucket.open", Killed)),
        lambda world: world.run(limits=Limits(deadline=time.monotonic())),
        lambda world: world.run(limits=Limits(largest_file=1)),
    ],
    ids=["outage", "killed", "out of time", "too large"],
)
def test_it_stays_due_until_a_pass_leaves_nothing_behind(world, first_run):
    configure(world, {"t": DAILY})
    world.drop("t.csv", "id\n1\n")
    with suppress(Killed):
        first_run(world)
    world.later(hours=1)
    assert world.statuses() == {"t.csv": "loaded"}


def test_it_stays_due_while_another_run_has_its_table(world):
    configure(world, {"t": {**DAILY, "insert_strategy": "replace"}})
    world.drop("t.csv", "id\n1\n")
    with holding_the_table(world):
        assert world.run().busy
    assert world.statuses() == {"t.csv": "loaded"}


def test_neither_a_bad_file_nor_a_missing_marker_keeps_it_due(world):
    configure(world, {"t": DAILY, "u": {**DAILY, "file_name": "u*.csv", "wait_for": "_SUCCESS"}})
    world.drop("t.csv", "id\nx\n")
    world.drop("u.csv", "id\n1\n")
    assert world.statuses() == {"t.csv": "failed", "u.csv": "waiting"}
    assert [each["due"] for each in world.json("status").values()] == [False, False]


def test_each_task_of_a_job_sees_it_as_due_once(world):
    configure(world, {"t": DAILY})
    for number in range(12):
        world.drop(f"t{number}.csv", f"id\n{number}\n")
    first, second, third = (Limits(task_index=index, task_count=3) for index in range(3))
    assert world.run(limits=first).files
    assert world.run(limits=second).files
    assert world.json("status")["t"]["due"]
    assert world.run(limits=third).files
    assert len(world.rows()) == 12
    drop_two(world)
    assert world.statuses() == world.statuses(limits=first) == {}


def test_after_load_runs_once_for_all_that_loaded(world):
    configure(world, {"t": {**FILES, "after_load": "printVars()"}})
    assert world.run().jobs == []
    drop_two(world)
    assert printed(world.run()) == [
        "t_start_date = 2026-08-23 08:00:00",
        "t_end_date = 2026-08-23 09:00:00",
        "t_rows = 3",
    ]
    world.drop("t3.csv", "id\nbad\n")
    assert world.run().jobs == []
    assert [each.get("job") for each in world.json("history", "t")].count("t.after_load") == 1


def test_a_failed_after_load_is_told_and_its_span_is_covered_by_the_next(world, procedures):
    configure(world, {"t": {**FILES, "after_load": ["broken()", "print(t_start_date) print(t_rows)"]}})
    drop_two(world)
    assert not world.run().ok
    assert subjects(world) == ["[dropload] t: after_load failed"]
    standing = world.json("status")["t"]
    assert (standing["status"], standing["after_load"]["status"]) == ("Failed", "Failed")
    assert world.run().jobs == []

    (procedures / "broken.sql").write_text("SELECT 1")
    world.drop("t3.csv", "id\n4\n")
    assert printed(world.run()) == ["2026-08-23 08:00:00", "4"]
    assert world.json("status")["t"]["status"] == "Data Received"
    world.drop("t4.csv", "id\n5\n")
    assert printed(world.run())[1] == "1"


@pytest.mark.parametrize("fault", [Killed, Outage])
def test_a_fault_at_any_call_loses_no_after_load_and_counts_no_row_twice(world, fault):
    configure(world, {"t": {**FILES, "after_load": "setsavepoint('rows', t_rows) setsavepoint('end', t_end_date)"}})
    faults = Faults()
    world.drop("t.csv", "id\n0\n")
    world.run(faults)
    committed = faults.calls.index("warehouse.commit")
    for number in count(committed):
        world.later(days=1)
        world.drop("t.csv", f"id\n{number}\n", at=world.now)
        faults = Faults.at_call(number, "after", fault)
        with suppress(Killed, Outage):
            world.run(faults)
        world.run()
        saved = {name: each["value"] for name, each in world.json("savepoints").items()}
        assert saved == {"rows": 1, "end": f"{world.now:%Y-%m-%dT%H:%M:%SZ}"}
        if not faults.fired:
            break
    assert number > committed + 15


def test_load_ignores_the_schedule_runs_after_load_and_sets_its_variables(world):
    configure(world, {"2-t": {**NEVER, "table": "t", "after_load": "note('after')"}})
    drop_two(world)
    done = world.cli("do", "load('2-t') printVars() load('2-t') printVars()")
    assert done.stdout.splitlines() == [
        *("_2_t_start_date = 2026-08-23 08:00:00", "_2_t_end_date = 2026-08-23 09:00:00", "_2_t_rows = 3"),
        *("_2_t_start_date = 2026-08-23 10:00:00", "_2_t_end_date = 2026-08-23 10:00:00", "_2_t_rows = 0"),
    ]
    assert "t1.csv" in done.stderr
    assert notes(world) == ["after"]


def test_after_load_may_load_another_integration_of_the_same_table(world):
    replacing = {"table": "t", "insert_strategy": "replace"}
    first = {**FILES, **replacing, "after_load": "load('u') print(t_rows + u_rows)"}
    configure(world, {"t": first, "u": {**NEVER, **replacing, "file_name": "u.csv"}})
    drop_two(world)
    world.drop("u.csv", "id\n9\n")
    assert printed(world.run()) == ["2"]


def test_load_in_a_job_counts_what_the_same_run_has_loaded(world):
    configure(world, {"t": FILES}, j=job("load('t') print(t_rows) load('t') print(t_rows)"))
    drop_two(world)
    report = world.run()
    assert (printed(report), len(report.files)) == (["3", "0"], 2)


@pytest.mark.parametrize("integration", [FILES, NEVER])
def test_a_bad_file_fails_the_load_call(world, integration):
    configure(world, {"t": integration}, j=job("load('t') setsavepoint('s', 1)"))
    world.drop("t.csv", "id\nx\n")
    (result,) = world.run().jobs
    assert result.error.startswith("line 1, column 1: load() failed. t.csv was refused.")
    assert world.json("savepoints") == {}


def test_a_job_that_starts_again_is_told_of_what_its_first_try_loaded(world):
    configure(world, {"t": NEVER}, j=job("load('t') note(t_rows)"))
    drop_two(world)
    with pytest.raises(Killed):
        world.run(Faults.on("warehouse.execute", Killed))
    world.run()
    world.later(days=1)
    world.run()
    assert notes(world) == ["0", "3"]


def test_a_job_whose_load_cannot_finish_waits_and_says_so_once(world):
    configure(world, {"t": NEVER}, j=job("load('t') note(t_rows)"))
    drop_two(world)
    for hour in range(4):
        assert world.run(limits=Limits(largest_file=1)).jobs == [] or hour == 2
        world.later(hours=1)
    assert subjects(world) == ["[dropload] j: job has not finished"]
    assert "too large" in world.json("status")["j"]["waiting_on"]
    assert world.run().ok
    assert notes(world) == ["3"]


def test_load_waits_for_files_that_another_run_has_in_hand(world):
    configure(world, {"t": FILES})
    (world.root / "procedures/tally.sql").write_text("CREATE TABLE notes AS SELECT COUNT(*) AS body FROM t")
    drop_two(world)
    committing = Event()

    def slow_commit(number, call, arguments, when):
        if (call, when) == ("warehouse.commit", "before"):
            committing.set()
            time.sleep(1)

    with ThreadPoolExecutor() as pool:
        pool.submit(world.run, Faults(slow_commit))
        assert committing.wait(60)
        assert world.cli("do", "load('t') tally()").exit_code == 0
    assert notes(world) == [3]


def test_load_stops_the_action_if_the_other_run_takes_too_long(world, monkeypatch):
    monkeypatch.setattr(loading, "WAIT_SECONDS", 0)
    configure(world, {"t": FILES})
    with holding_the_table(world):
        done = world.cli("do", "load('t') print('went on')")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "Another run is loading its table" in done.stderr


def test_a_run_in_another_table_keeps_no_integration_due(world):
    configure(world, {"t": {**FILES, "insert_strategy": "replace"}, "u": {**DAILY, "file_name": "u.csv"}})
    with holding_the_table(world):
        assert world.run().busy
    assert not world.json("status")["u"]["due"]
