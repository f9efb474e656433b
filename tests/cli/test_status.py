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


@pytest.mark.parametrize("settings", [{}, {"append_date": True}, {"use_file_name_as_table": True}], ids=str)
def test_an_undone_file_counts_nowhere(world, settings):
    world.one(expect_every="P2D", max_bad_rows=5, **settings)
    world.load("id\n1\n2\n", "t1.csv")
    world.later(days=5)
    wrong = world.load("id\n3\nx\n", "t_wrong.csv")
    assert world.cli("undo", wrong.delivery).exit_code == 0
    status = world.json("status")["t"]
    assert (status["status"], status["last_file"], status["last_rows"]) == ("Overdue", "t1.csv", 2)
    assert status["problem_kinds"] == ["overdue"]
    world.run()
    world.run()
    assert sum("overdue" in message["Subject"] for message in world.mail()) == 1


def test_undoing_a_replace_brings_back_the_rows_that_the_earlier_file_set_aside(world):
    world.one(max_bad_rows=5, insert_strategy="replace")
    rejects = world.load("id\n1\nx\n").rejects
    world.cli("undo", world.load("id\n2\n", "t2.csv").delivery)
    assert world.json("status")["t"]["set_aside"] == {rejects: 1}
    world.cli("dismiss", "t.csv")
    assert (world.json("status")["t"]["problems"], rejects in world.files()) == ([], True)


@pytest.mark.parametrize("loss", ["DROP TABLE t", "DELETE FROM t WHERE TRUE"])
@pytest.mark.parametrize("loads_since", [0, 1])
@pytest.mark.parametrize("ending", ["reload", "dismiss", "replace"])
def test_lost_deliveries_are_a_problem_until_they_are_restored_replaced_or_dismissed(world, loss, loads_since, ending):
    world.one()
    world.load("id\n1\n2\n")
    world.deployment().warehouse.execute(loss)
    if loads_since:
        world.load("id\n3\n", "t2.csv")
    status = world.json("status")["t"]
    assert (status["status"], "lacks 2 rows" in status["problems"][0]) == ("Rows Lost", True)
    assert world.json("history")[-1]["delivery_state"] == "lost"
    if ending == "replace":
        world.one(insert_strategy="replace")
    else:
        assert world.cli(ending, "t", *(["--force"] if ending == "reload" else [])).exit_code == 0
        assert world.json("status")["t"]["problems"] == []
    world.load("id\n4\n5\n", "t3.csv")
    assert world.json("status")["t"]["problems"] == []


@pytest.mark.parametrize("trouble", ["gone", "held up"])
def test_a_wait_for_a_reference_that_is_gone_or_held_up_is_a_problem(world, trouble):
    join = {"with": "staff", "on": {"id": "id"}, "columns": ["team"]}
    staff = feed("staff", scheme="id:INTEGER, team:STRING", insert_strategy="replace")
    world.configure(staff | feed("t", join=[join]))
    world.load("id,team\n1,a\n", "staff.csv")
    world.drop("t.csv", "id\n1\n")
    assert world.json("status")["t"]["problems"] == []
    if trouble == "gone":
        world.deployment().warehouse.execute("DROP TABLE staff")
    else:
        world.drop("staff.csv", "id,team\n1,b\n")
        world.run(Faults.on("warehouse.commit"))
    status = world.json("status")["t"]
    assert (status["status"], status["problem_kinds"], trouble in status["problems"][0]) == (
        "Held Up",
        ["reference"],
        True,
    )


def test_neither_an_empty_first_file_nor_a_reload_restarts_the_overdue_clock(world):
    world.one(expect_every="P2D")
    world.run()
    world.later(days=1)
    world.load("id\n")
    world.later(hours=25)
    world.run()
    assert world.json("status")["t"]["status"] == "Overdue"
    world.load("id\n1\n")
    world.later(days=3)
    world.run()
    world.one("id:STRING", expect_every="P2D")
    assert world.cli("reload", "t").exit_code == 0
    world.run()
    assert sum("overdue" in message["Subject"] for message in world.mail()) == 2
