import pytest


def test_a_file_that_fails_again_stays_put_with_a_new_report(world):
    world.one("id:INTEGER, day:DATE")
    world.load("id,day\nx,y\n")
    world.one("id:STRING, day:DATE")
    assert world.cli("retry").exit_code == 1
    assert world.files() == ["Failed/20260823_t.csv", "Failed/20260823_t.csv.errors.csv"]
    assert "not-an-integer" not in world.text(world.files()[1])


def test_a_retried_file_keeps_its_date(world):
    world.one(append_date=True)
    world.load("id\nx\n")
    world.later(days=3)
    world.one("id:STRING", append_date=True)
    world.cli("retry")
    assert (world.rows("t_20260823"), world.files()) == ([("x",)], ["Uploaded/20260823_t.csv"])
    assert world.json("retry") == {"files": []}
    assert world.json("status")["t"]["status"] == "Data Received"


@pytest.fixture
def overtaken(world):
    def fail_then_load_a_newer(**settings):
        world.one("id:INTEGER, v:STRING", extra_columns="fail", **settings)
        world.load("id,v,extra\n1,old,x\n", "t1.csv")
        world.load("id,v\n1,new\n", "t2.csv")
        world.one("id:INTEGER, v:STRING", **settings)
        return world

    return fail_then_load_a_newer


def test_under_replace_an_older_file_is_superseded(overtaken):
    world = overtaken(insert_strategy="replace")
    assert world.json("retry", "--force")["files"] == []
    assert world.json("retry", world.files("Failed/")[0], "--force")["files"][0]["status"] == "superseded"
    assert world.rows() == [(1, "new")]


def test_under_upsert_an_older_file_needs_force(overtaken):
    world = overtaken(insert_strategy="upsert", key="id")
    assert world.json("retry")["files"][0]["errors"][0]["code"] == "out-of-order"
    assert world.rows() == [(1, "new")]
    world.cli("retry", "--force")
    assert world.rows() == [(1, "old")]


@pytest.mark.parametrize("name", ["t1.csv", "20260823_t1.csv", "Failed/20260823_t1.csv"])
def test_one_file_can_be_named(world, name):
    world.one()
    world.load("id\nx\n", "t1.csv")
    world.load("id\nx\n", "t2.csv")
    assert [each["file"] for each in world.json("retry", name)["files"]] == ["t1.csv"]


def test_an_unknown_name_is_a_usage_error(world):
    world.one()
    assert world.cli("retry", "nope").exit_code == 2


def test_a_file_deleted_from_failed_is_forgotten(world):
    world.one()
    world.delete(world.load("id\nx\n").moved_to)
    assert world.json("retry") == {"files": []}
    assert world.files("_dropload/failures") == []
