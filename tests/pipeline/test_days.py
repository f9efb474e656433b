"""Files with a day in their names, and the guards that go by names. Today is 23 August 2026."""

import gzip
import json
import random
import re
import shlex
from datetime import date
from itertools import permutations

import pytest

PAIR = "id:INTEGER, v:STRING"
DATED = "t_{yyyyMMdd}.csv"
REPLACE = {"insert_strategy": "replace"}
UPSERT = {"insert_strategy": "upsert", "key": "id"}
SNAPSHOTS = {"insert_strategy": "replace_partitions", "partition_by": "_day"}


def august(day):
    return date(2026, 8, day)


def rows(value, *ids):
    return "id,v\n" + "".join(f"{number},{value}\n" for number in ids)


def load(world, name, content):
    world.later(minutes=5)
    return world.load(content, name)


def outcome(result):
    return result.errors[0].code if result.errors else result.status


def follow(world, result):
    """Do what the first remedy says: make its edits, and run its commands in order."""
    problem, config = result.errors[0], json.loads(world.config_path.read_text())
    config["integrations"][result.integration] |= {edit.setting: json.loads(edit.value) for edit in problem.edits}
    world.configure(config["integrations"])
    for command in re.findall(r"`dropload ([^`]+)`(?! instead)", problem.message_about(result.moved_to)):
        answer = world.cli(*shlex.split(command))
        assert answer.exit_code == 0, answer.output


def open_failures(world):
    return bool(world.json("status")["t"]["problems"])


def test_sql_may_name_the_day(world):
    shaping = {"derive": {"d": "EXTRACT(DAY FROM _day)"}, "filter": "_day > '2026-08-19'", "keep": ["_day", "d", "id"]}
    world.one(PAIR, file_name=DATED, insert_strategy="upsert", key=["id", "_day"], partition_by="_day", **shaping)
    for day in (21, 19, 20):
        world.drop(f"t_202608{day}.csv.gz", gzip.compress(rows("a", 1).encode()))
    world.run()
    assert world.rows() == [(august(20), 20, 1), (august(21), 21, 1)]


def test_append_date_uses_the_day(world):
    world.one(PAIR, file_name=DATED, append_date=True)
    load(world, "t_20260105.csv", rows("a", 1))
    assert world.rows("t_20260105") == [(1, "a", date(2026, 1, 5))]


@pytest.mark.parametrize("order", [(21, 19, 20), (20, 21, 19), (19, 21, 20)], ids=str)
def test_replace_keeps_the_latest_day_and_undo_steps_back_by_days(world, order):
    world.one(PAIR, file_name=DATED, **REPLACE)
    for day in order:
        load(world, f"t_202608{day}.csv", rows(day, 1))
        world.later(days=3)
    for day in (21, 20, 19):
        assert world.rows() == [(1, str(day), august(day))]
        assert world.cli("undo", f"t_202608{day}.csv").exit_code == 0


def test_the_time_in_a_name_comes_before_the_upload_time(world):
    world.one(PAIR, file_name="t_{yyyyMMdd_HHmm}.csv", **REPLACE)
    load(world, "t_20260820_1800.csv", rows("evening", 1))
    assert outcome(load(world, "t_20260820_0600.csv", rows("morning", 1))) == "superseded"


@pytest.mark.parametrize("order", [pytest.param(order, id=str(order)) for order in permutations((19, 20, 21))][1::2])
@pytest.mark.parametrize("file_name", [DATED, "t*.csv"])
def test_the_remedy_puts_a_late_upsert_in_its_place(world, order, file_name):
    world.one(PAIR, file_name=file_name, **UPSERT)
    files = {19: rows(19, 1, 2, 3), 20: rows(20, 2, 3), 21: rows(21, 3, 4)}
    for day in order:
        before = world.rows()
        if (result := load(world, f"t_202608{day}.csv", files[day])).errors:
            assert (outcome(result), world.rows()) == ("out-of-order", before)
            follow(world, result)
    assert world.rows() == [(1, "19", august(19)), (2, "20", august(20)), (3, "21", august(21)), (4, "21", august(21))]
    assert not open_failures(world)
    assert world.cli("undo", "t_20260821.csv").exit_code == 0
    assert [row[:2] for row in world.rows()] == [(1, "19"), (2, "20"), (3, "20")]


def test_a_late_window_fails_only_where_a_later_file_holds_its_days(world):
    world.one("d:DATE, v:STRING", file_name=DATED, insert_strategy="replace_partitions", partition_by="d")
    load(world, "t_20260821.csv", "d,v\n2026-08-20,c\n2026-08-21,c\n")
    assert outcome(load(world, "t_20260818.csv", "d,v\n2026-08-18,a\n")) == "loaded"
    overlapping = "d,v\n2026-08-19,b\n2026-08-20,b\n"
    (world.root / "t_20260820.csv").write_text(overlapping)
    assert "out-of-order" in world.cli("check", str(world.root / "t_20260820.csv"), "--json").stdout
    result = load(world, "t_20260820.csv", overlapping)
    assert outcome(result) == "out-of-order"
    follow(world, result)
    assert [row[1] for row in world.rows()] == ["a", "b", "c", "c"]


def test_under_order_by_a_late_file_loads_and_loses_ties(world):
    world.one(PAIR + ", n:INTEGER", file_name=DATED, order_by="n", **UPSERT)
    load(world, "t_20260821.csv", "id,v,n\n1,new,5\n2,new,5\n")
    load(world, "t_20260819.csv", "id,v,n\n1,old,5\n2,old,6\n")
    assert [row[:2] for row in world.rows()] == [(1, "new"), (2, "old")]


def test_a_future_day_blocks_nothing_and_may_be_retried_in_time(world):
    world.one(PAIR, file_name=DATED, **REPLACE)
    assert outcome(load(world, "t_20260826.csv", rows("early", 1))) == "future-day"
    assert outcome(load(world, "t_20260825.csv", rows("a", 1))) == "loaded"
    world.later(days=1)
    world.cli("retry")
    assert world.rows() == [(1, "early", august(26))]


def test_a_forced_future_day_does_not_block_the_feed(world):
    world.one(PAIR, file_name=DATED, **REPLACE)
    world.cli("retry", load(world, "t_20620823.csv", rows("typo", 1)).moved_to, "--force")
    assert world.rows()[0][1] == "typo"
    assert outcome(load(world, "t_20260824.csv", rows("a", 1))) == "loaded"


@pytest.mark.parametrize("one_run", [True, False])
def test_two_stores_of_one_day_end_up_side_by_side(world, one_run):
    world.one(PAIR, file_name="t_{yyyyMMdd}_*.csv", **SNAPSHOTS)
    world.drop("t_20260821_north.csv", rows("n", 1))
    if not one_run:
        world.run()
    result = load(world, "t_20260821_south.csv", rows("s", 2))
    assert outcome(result) == "second-file-for-day"
    load(world, "t_20260821_north.csv", rows("n2", 1))
    assert open_failures(world)
    follow(world, result)
    assert [row[:2] for row in world.rows()] == [(1, "n2"), (2, "s")]


def test_a_later_snapshot_replaces_its_day_and_dismisses_its_failure(world):
    world.one(PAIR, file_name="t_{yyyyMMdd_HH}.csv", **SNAPSHOTS)
    load(world, "t_20260820_06.csv", rows("a", 1, 2))
    load(world, "t_20260820_09.csv", rows("bad", "x"))
    load(world, "t_20260821_06.csv", rows("c", 1))
    assert open_failures(world)
    load(world, "t_20260820_12.csv", rows("b", 3))
    assert world.rows() == [(1, "c", august(21)), (3, "b", august(20))]
    assert not open_failures(world)
    world.cli("undo", "t_20260820_12.csv")
    assert open_failures(world)


def test_an_empty_snapshot_does_not_leave_the_old_rows_unheard(world):
    world.one(PAIR, file_name=DATED, **SNAPSHOTS)
    load(world, "t_20260820.csv", rows("a", 1))
    follow(world, load(world, "t_20260820.csv", rows("a")))
    assert (world.rows(), open_failures(world)) == ([], False)


def test_a_reload_does_not_let_one_store_erase_another(world):
    world.one(PAIR)
    load(world, "t_20260821_north.csv", rows("n", 1))
    load(world, "t_20260821_south.csv", rows("s", 2))
    world.one(PAIR, file_name="t_{yyyyMMdd}_*.csv", **SNAPSHOTS)
    assert "another name but the same day" in world.cli("reload", "t").output
    assert len(world.rows()) == 2


@pytest.mark.parametrize("settings", [{}, {"lineage": True}, UPSERT], ids=str)
def test_braces_that_are_added_later(world, settings):
    world.one(PAIR, **settings)
    load(world, "t_20260818.csv", rows("a", 1))
    load(world, "t_20260819.csv", rows("b", 2))
    world.one(PAIR, file_name=DATED, **settings)
    load(world, "t_20260820.csv", rows("c", 3))
    assert world.cli("undo", "t_20260818.csv").exit_code == 0

    def days():
        return [row["_day"] for row in world.deployment().warehouse.query("SELECT _day FROM t ORDER BY id")]

    assert days() == [None, august(20)]
    assert world.cli("reload", "t").exit_code == 0
    assert days() == [august(19), august(20)]
    world.one(PAIR, **settings)
    assert world.cli("undo", "t_20260819.csv").exit_code == 0
    assert days() == [august(20)]
    assert world.cli("reload", "t").exit_code == 0
    assert outcome(load(world, "t.csv", rows("d", 4))) == "loaded"
    assert [row[:2] for row in world.rows()] == [(3, "c"), (4, "d")]


def test_a_reload_mends_a_day_and_month_that_were_swapped(world):
    world.one(PAIR, file_name="t_{yyyyddMM}.csv")
    load(world, "t_20260305.csv", rows("a", 1))
    world.one(PAIR, file_name=DATED)
    assert world.cli("reload", "t").exit_code == 0
    assert world.rows() == [(1, "a", date(2026, 3, 5))]


def test_the_parts_under_a_marker_have_one_day(world):
    world.one(PAIR, file_name="*/{yyyyMMdd}_*.csv", wait_for="done")
    for number, name in enumerate(("a/20260820_1.csv", "a/20260820_2.csv", "b/20260820_1.csv", "b/20260821_1.csv")):
        world.drop(name, rows("x", number))
    world.drop("a/done", "")
    world.drop("b/done", "")
    assert sorted(map(outcome, world.run().files)) == ["loaded", "loaded", "mixed-days", "mixed-days"]
    assert world.rows() == [(0, "x", august(20)), (1, "x", august(20))]


@pytest.mark.parametrize("one_run", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        ("t_2024-03-30.csv", "t_2024-03-28.csv", "out-of-order"),
        ("t_20240330T0600.csv", "t_20240328T0700.csv", "out-of-order"),
        ("t_20240328.csv", "t_20240330.csv", "loaded"),
        ("t_a_20240330.csv", "t_b_20240328.csv", "loaded"),
        ("t_30032024.csv", "t_01042024.csv", "loaded"),
        ("t-part-00000.csv", "t-part-00001.csv", "looks-like-a-part"),
        ("t_1_of_2.csv", "t_2_of_2.csv", "looks-like-a-part"),
        ("t_depart_1.csv", "t_depart_2.csv", "loaded"),
    ],
)
def test_names_with_no_day_under_replace(world, one_run, first, second, wanted):
    world.one(PAIR, **REPLACE)
    world.drop(first, rows("first", 1))
    if not one_run:
        world.run()
    result = load(world, second, rows("second", 1))
    assert outcome(result) == wanted
    if wanted == "out-of-order":
        follow(world, result)
        assert not open_failures(world)
    assert world.rows()[0][1] == ("second" if wanted == "loaded" else "first")


def test_parts_load_together_after_the_remedy(world):
    world.one(PAIR, **REPLACE)
    load(world, "t-part-0.csv", rows("a", 1))
    follow(world, load(world, "t-part-1.csv", rows("b", 2)))
    world.cli("retry")
    assert world.rows() == [(1, "a")]
    world.later(minutes=20)
    for name, content in (("t-part-0.csv", rows("a", 1)), ("t-part-1.csv", rows("b", 2)), ("_SUCCESS", "")):
        world.drop(name, content)
    world.run()
    assert (world.rows(), open_failures(world)) == ([(1, "a"), (2, "b")], False)


def test_the_files_of_a_delta_table_are_refused_even_on_retry(world):
    world.one(PAIR, file_name="**")
    world.drop("lake/_delta_log/00000000000000000000.json", '{"add": {}}')
    world.drop("lake/a.csv", rows("a", 1))
    world.drop("lake/day=1/b.csv", rows("b", 2))
    world.drop("lake2/_temporary/0/c.csv", rows("c", 3))
    world.drop("lake2/d.csv", rows("d", 4))
    outcomes = {result.file: outcome(result) for result in world.run().files}
    assert outcomes == {"lake/a.csv": "delta-table", "lake/day=1/b.csv": "delta-table", "lake2/d.csv": "loaded"}
    world.cli("retry")
    assert world.rows() == [(4, "d")]


def test_check_shows_the_day_or_says_that_the_path_has_none(world):
    world.one(PAIR, file_name="{yyyy}/{MM}/t_{dd}.csv", **SNAPSHOTS)
    answers = []
    for folder in (world.root / "2026" / "08", world.root):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "t_20.csv").write_text(rows("a", 1))
        answers += world.json("check", str(folder / "t_20.csv"))["files"]
    assert [answer["preview"][0]["_day"] for answer in answers] == ["2026-08-20", None]
    assert "without a day" in answers[1]["notes"][0]


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, 2, 3))])
def test_snapshots_and_deltas_in_any_order_and_any_runs(world, seed):
    chance, shared = random.Random(seed), {"scheme": PAIR, "table": "t"}
    full, delta = {"file_name": "full_{yyyyMMdd}.csv", **REPLACE}, {"file_name": "delta_{yyyyMMdd}.csv", **UPSERT}
    world.configure({"full": shared | full, "delta": shared | delta})
    files = {day: (chance.choice(["full", "delta", "delta"]), chance.sample(range(6), 3)) for day in range(10, 17)}

    def table_in_order():
        table = {}
        for day, (kind, ids) in sorted(files.items()):
            table = ({} if kind == "full" else table) | {key: (key, str(day), august(day)) for key in ids}
        return sorted(table.values())

    for position, day in enumerate(chance.sample(list(files), len(files)), 1):
        world.drop(f"{files[day][0]}_202608{day}.csv", rows(day, *files[day][1]))
        if position == len(files) or chance.random() < 0.6:
            for result in (result for result in world.run().files if result.errors):
                follow(world, result)
            world.later(days=chance.choice([1, 9]))
    assert world.rows() == table_in_order()
    for day in chance.sample(list(files), 2):
        assert world.cli("undo", f"{files.pop(day)[0]}_202608{day}.csv").exit_code == 0
        assert world.rows() == table_in_order()
