"""The status is never green while rows are missing."""

import pytest

from tests.pipeline.test_telling import feed
from tests.support.faults import Faults


def test_a_failed_file_is_a_problem_until_it_has_left_failed_and_problems_come_first(world):
    world.configure(feed("a") | feed("t"))
    failed = world.load("id\nx\n", "t_tuesday.csv").moved_to
    world.load("id\n1\n", "t_wednesday.csv")
    statuses = world.json("status")
    assert (list(statuses), statuses["t"]["failed_files"]) == (["t", "a"], [failed])
    assert all(text in world.cli("status").stdout for text in ("To look at: 1 integration", "t: 1 file in Failed/"))
    assert (statuses["t"]["status"], statuses["t"]["problem_kinds"]) == ("Failed", ["failed-files"])
    world.configure(feed("renamed", file_name="t*.csv"))
    assert world.json("status")["renamed"]["failed_files"] == [failed]
    world.configure(feed("a"))
    assert "'t', which has left the config" in world.cli("status").stdout
    world.configure(feed("t"))
    world.delete(failed)
    assert (world.json("status")["t"]["problems"], "To look at" in world.cli("status").stdout) == ([], False)
    assert world.json("status")["t"]["status"] == "Data Received"


def test_a_fault_holds_up_every_integration_that_must_follow_it(world):
    shared = {"table": "t", "insert_strategy": "upsert", "key": "id"}
    world.configure(feed("a", **shared) | feed("b", **shared))
    world.drop("a.csv", "id\n1\n")
    world.drop("b.csv", "id\n2\n")
    world.run(Faults.on("warehouse.commit"))
    assert [each["status"] for each in world.json("status").values()] == ["Held Up"] * 2
    world.run()
    assert [each["status"] for each in world.json("status").values()] == ["Data Received"] * 2


@pytest.mark.parametrize("ending", ["delete", "reset", "replace"])
def test_rows_set_aside_are_a_problem_until_they_are_dealt_with(world, ending):
    world.one(max_bad_rows=5, insert_strategy="replace" if ending == "replace" else "append")
    rejects = world.load("id\n1\nx\ny\n").rejects
    if ending != "replace":
        world.load("id\n2\n", "t2.csv")
    assert world.json("status")["t"]["problems"] == [f"2 rows set aside, the last in {rejects}."]
    {
        "delete": lambda: world.delete(rejects),
        "reset": lambda: world.cli("reset", "t"),
        "replace": lambda: world.load("id\n2\n", "t2.csv"),
    }[ending]()
    assert world.json("status")["t"]["problems"] == []


@pytest.mark.parametrize(
    ("settings", "reason", "problems"),
    [
        ({}, "The next run takes it", 1),
        ({"wait_for": "_SUCCESS"}, "the marker _SUCCESS", 1),
        ({"enabled": False}, "paused", 0),
        ({"load_once": True}, "loads once", 0),
        ({"schedule": "P7D"}, "not due until", 0),
    ],
)
def test_a_waiting_file_has_its_reason_and_is_a_problem_after_a_day_unless_that_is_meant(
    world, settings, reason, problems
):
    world.one(**settings)
    world.drop("t1.csv", "id\n1\n")
    world.run()
    world.drop("t2.csv", "id\n2\n")
    assert world.json("status")["t"]["problems"] == []
    world.later(days=2)
    status = world.json("status")["t"]
    assert (reason in status["waiting"][-1]["reason"], len(status["problems"])) == (True, problems)


def test_a_job_that_no_run_has_served_is_late(world):
    world.configure({}, jobs={"j": {"schedule": "P1D", "actions": "print(1)"}})
    world.run()
    world.later(hours=25)
    assert world.json("status")["j"]["problems"] == []
    world.later(hours=2)
    assert "Completed, 1 problem" in world.cli("status").stdout
