"""One damaged document holds up at most its own table, and fails no file."""

import pytest

from tests.pipeline.test_telling import OPS, OWNER, feed, heard, runs

DAMAGE = [b"", b'{"format": 1, "da', b'{"format": 1, "data": 7}', b"\xff\xfe"]


@pytest.fixture
def loaded(world):
    """`a` has loaded once, and each table has a file waiting."""
    world.configure(feed("a") | feed("b"), notify=OPS)
    world.load("id\n1\n", "a1.csv")
    world.drop("a2.csv", "id\n2\n")
    world.drop("b.csv", "id\n3\n")
    return world


@pytest.mark.parametrize(
    ("document", "content"), [*(("journals/main.a.json", each) for each in DAMAGE), ("deliveries/main.a/a.json", b"")]
)
def test_a_damaged_journal_holds_up_its_table_until_it_is_restored(loaded, document, content):
    name = f"_dropload/{document}"
    backup = loaded.read(name)
    loaded.write(name, content)
    report = runs(loaded, 0, 2, 2, 48)
    assert (report.ok, [(each.file, each.status) for each in report.files]) == (False, [("a2.csv", "waiting")])
    assert (loaded.rows("b"), heard(loaded)) == ([(3,)], [(f"{OWNER}, {OPS}", "a: state is damaged")])
    status = loaded.json("status")["a"]
    assert (status["status"], "a.json is damaged" in status["waiting"][0]["reason"]) == ("Held Up", True)
    loaded.write(name, backup)
    assert (loaded.run().ok, loaded.rows("a")) == (True, [(1,), (2,)])


def test_a_document_that_is_safe_to_delete_is_rebuilt_and_the_operators_hear(loaded):
    loaded.write("_dropload/looks.json", DAMAGE[1])
    assert all(runs(loaded, hours).ok for hours in (0, 2, 2))
    assert (loaded.rows("a"), loaded.rows("b")) == ([(1,), (2,)], [(3,)])
    assert heard(loaded) == [(OPS, "state was damaged")]
    assert [loaded.read(name) for name in loaded.files("_dropload/damaged")] == [DAMAGE[1]]


def test_the_operators_hear_even_if_their_own_journal_is_damaged(loaded):
    loaded.write("_dropload/journals/operators.json", b"")
    loaded.drop("stray.csv", "")
    assert runs(loaded, 2, 2, 2).ok
    assert heard(loaded) == [(OPS, "no integration takes 1 file"), (OPS, "state was damaged")]


def test_a_damaged_record_hides_only_itself(loaded):
    loaded.drop("a3.csv", "id\nx\n")
    loaded.drop("a4.csv", "id\nx\n")
    (first,) = loaded.files("_dropload/history")
    loaded.run()
    loaded.write(first, b"")
    loaded.write(loaded.files("_dropload/failures")[0], b"")
    assert {each["file"] for each in loaded.json("history")} >= {"a2.csv", "a3.csv", "a4.csv", "b.csv"}
    assert (len(loaded.json("status")["a"]["failed_files"]), len(loaded.json("retry")["files"])) == (1, 1)


def test_damaged_schedules_hold_up_only_what_has_a_schedule(loaded):
    loaded.configure(feed("a", schedule="PT1H") | feed("b"))
    loaded.write("_dropload/schedules.json", b"")
    assert "schedules.json is damaged" in runs(loaded, 0, 2).outages[0]
    assert (loaded.rows("a"), loaded.rows("b"), heard(loaded)) == ([(1,)], [(3,)], [(OWNER, "a: state is damaged")])
    assert [each["status"] for each in loaded.json("status").values()] == ["Held Up", "Data Received"]
