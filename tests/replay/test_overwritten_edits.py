"""An edit by hand leaves the count of rows as it was, and a later load may overwrite every trace of it."""

import pytest

from dropload.app.run import run_once
from dropload.pipeline.retry import retry_failed
from tests.replay.support import BY_DAY, BY_FILE, REPLACE, UPSERT, by_hand, change, refusal, values
from tests.support.faults import Killed
from tests.support.sweeps import after_a_fault_at_any_call
from tests.support.world import MemoryWorld

SCHEME = "id:INTEGER, v:STRING, day:DATE"
EDIT = "UPDATE t SET v = 'edited' WHERE id = 1"


def row(number, value):
    return f"id,v,day\n{number},{value},2026-08-0{number}\n"


def load(world, number, value, name="t.csv"):
    world.later(minutes=5)
    result = world.load(row(number, value), name)
    assert result.status == "loaded", result.errors
    return result.delivery


@pytest.mark.parametrize("settings", [UPSERT, UPSERT | {"lineage": True}, REPLACE, BY_DAY, BY_FILE], ids=str)
def test_an_undo_that_would_lose_an_overwritten_edit_is_refused_until_accepted_once(world, settings):
    world.one(SCHEME, **settings)
    load(world, 1, "first")
    by_hand(world, EDIT)
    second = load(world, 1, "second")
    error = refusal(world, "undo", second)
    assert (error["code"], "without the edits" in error["message"]) == ("changed-by-others", True)
    assert change(world, "undo", second, "--accept", "changed-by-others")["accepted"] == ["changed-by-others"]
    change(world, "undo", load(world, 1, "third"))
    assert values(world) == ["first"]


def test_an_edit_is_remembered_across_loads_and_undos_that_leave_it_alone(world):
    world.one(SCHEME, **UPSERT)
    load(world, 1, "first")
    other = load(world, 2, "other")
    by_hand(world, EDIT)
    change(world, "undo", other)
    change(world, "undo", load(world, 3, "new"))
    assert values(world) == ["edited"]
    assert refusal(world, "undo", load(world, 1, "second"))["code"] == "changed-by-others"


def test_rows_that_loaded_after_an_edit_are_restored_freely(world):
    world.one(SCHEME, **UPSERT)
    load(world, 1, "first")
    by_hand(world, EDIT)
    load(world, 1, "second")
    change(world, "undo", load(world, 1, "third"))
    assert values(world) == ["second"]


def test_a_deleted_row_does_not_come_back_because_another_was_inserted(world):
    world.one(SCHEME, **UPSERT)
    load(world, 1, "first")
    by_hand(world, "DELETE FROM t WHERE id = 1; INSERT INTO t (id) VALUES (9)")
    assert refusal(world, "undo", load(world, 1, "second"))["code"] == "changed-by-others"


def test_an_edit_counts_although_a_late_file_was_the_first_to_follow_it(world):
    world.one(SCHEME, file_name="t_{yyyyMMdd}.csv", **UPSERT)
    load(world, 1, "first", "t_20260821.csv")
    by_hand(world, EDIT)
    late = world.load(row(2, "late"), "t_20260820.csv")
    assert retry_failed(world.deployment(), late.moved_to, force=True).ok
    assert refusal(world, "undo", load(world, 1, "second", "t_20260822.csv"))["code"] == "changed-by-others"


def test_a_reload_that_brings_back_an_overwritten_row_is_refused_until_accepted_once(world):
    world.one(SCHEME, **UPSERT)
    load(world, 1, "first")
    by_hand(world, EDIT)
    load(world, 1, "second")
    world.one(SCHEME)
    assert "without any edits" in refusal(world, "reload", "t")["message"]
    change(world, "reload", "t", "--accept", "changed-by-others")
    world.one(SCHEME, **UPSERT)
    change(world, "reload", "t")
    assert values(world) == ["second"]


def test_what_dropload_itself_does_to_a_table_is_no_edit(world):
    (world.root / "procedures").mkdir()
    (world.root / "procedures/mend.sql").write_text("UPDATE t SET v = 'mended' WHERE id = 2")
    integration = {"file_name": "t*.csv", "scheme": SCHEME, "after_load": "mend()", **UPSERT}
    world.configure({"t": integration}, procedures="procedures")
    load(world, 1, "first")
    load(world, 2, "other")
    world.configure({"t": integration | {"derive": {"twice": "id * 2"}}}, procedures="procedures")
    load(world, 3, "wider")
    change(world, "undo", load(world, 1, "second"))
    assert values(world) == ["first", "mended", "wider"]


@pytest.mark.parametrize("is_edited", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_kill_neither_hides_an_edit_nor_looks_like_one(one_thread, is_edited):
    start = MemoryWorld()
    start.one(SCHEME, **UPSERT)
    load(start, 1, "first")
    if is_edited:
        by_hand(start, EDIT)
    start.drop("t2.csv", row(1, "second"))
    for world in after_a_fault_at_any_call(start, run_once, [("after", Killed)], more_calls_than=20):
        world.later(hours=1)
        world.run()
        assert bool(change(world, "undo", "t2.csv", "--force")["accepted"]) == is_edited
