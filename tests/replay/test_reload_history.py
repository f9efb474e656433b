"""A reload after the table was lost, rows were set aside, files came late, or people were erased."""

import io
import json
import zipfile

import pytest

from dropload.app import replay
from dropload.replay.table import Options
from tests.replay.support import PAIR, REPLACE, UPSERT, by_hand, change, ids, pairs, refusal, values
from tests.support.faults import Faults


@pytest.mark.parametrize("sent_again", [range(30), range(70), range(100), range(120)], ids=str)
def test_a_lost_table_neither_loses_nor_doubles_rows(world, sent_again):
    world.one(PAIR)
    world.load(pairs(range(100)), "t1.csv")
    by_hand(world, "DROP TABLE t")
    world.load(pairs(sent_again), "t2.csv")
    for _ in range(2):
        change(world, "reload", "t")
        assert ids(world) == sorted({*range(100), *sent_again})


def test_files_that_share_only_some_rows_are_refused_with_advice_that_works(world):
    world.one(PAIR)
    world.load(pairs(range(100)), "t1.csv")
    by_hand(world, "DROP TABLE t")
    world.load(pairs(range(70, 110)), "t2.csv")
    error = refusal(world, "reload", "t")
    assert (error["code"], "has 30 rows" in error["cause"]) == ("repeats-lost-rows", True)
    both = world.copy()
    change(both, "reload", "t", "--accept", "repeats-lost-rows")
    assert len(both.rows()) == 140
    world.write("Uploaded/20260823_t2.csv", pairs(range(100, 110)))
    change(world, "reload", "t", "--accept", "archive-altered")
    assert ids(world) == list(range(110))


def test_a_table_that_was_lost_twice(world):
    world.one(PAIR)
    for name, numbers in [("t1.csv", range(5)), ("t2.csv", range(8))]:
        world.load(pairs(numbers), name)
        by_hand(world, "DROP TABLE t")
    world.load(pairs([9]), "t3.csv")
    change(world, "reload", "t")
    assert ids(world) == [*range(8), 9]


@pytest.mark.parametrize("loads_since", [0, 1])
def test_a_table_that_someone_emptied_is_not_filled_again_unasked(world, loads_since):
    world.one(PAIR)
    world.load(pairs([1, 2]), "t1.csv")
    by_hand(world, "DELETE FROM t WHERE TRUE")
    for _ in range(loads_since):
        world.load(pairs([3]), "t2.csv")
    assert "bring back up to 2 rows" in refusal(world, "reload", "t")["message"]
    change(world, "undo", "t1.csv")
    world.cli("reload", "t")
    assert ids(world) == [3] * loads_since


def test_nor_by_an_undo_that_follows_a_reload(world):
    world.one(PAIR, **REPLACE)
    world.load(pairs([1]), "t1.csv")
    by_hand(world, "DELETE FROM t WHERE TRUE")
    world.load(pairs([2]), "t2.csv")
    change(world, "reload", "t")
    change(world, "undo", "t2.csv")
    assert world.rows() == []


@pytest.mark.parametrize("settings", [UPSERT, REPLACE], ids=["upsert", "replace"])
def test_another_strategy_does_not_bring_back_a_deleted_row_unasked(world, settings):
    world.one(PAIR, **settings)
    world.load(pairs([1, 2], "a"), "t1.csv")
    by_hand(world, "DELETE FROM t WHERE id = 1")
    world.load(pairs([1], "b"), "t2.csv")
    change(world, "reload", "t")
    world.one(PAIR)
    assert refusal(world, "reload", "t")["code"] == "changed-by-others"


def test_a_file_is_read_under_the_integration_that_matches_it_now(world):
    shared = {"table": "t", "scheme": "id:INTEGER, day:DATE"}
    american = shared | {"date_format": "MM/dd/yyyy"}
    world.configure({"us": american | {"file_name": "*.csv"}})
    world.load("id,day\n1,03/04/2024\n", "us.csv")
    world.load("id,day\n2,03/04/2024\n", "uk.csv")
    british = shared | {"date_format": "dd/MM/yyyy", "file_name": "uk*"}
    world.configure({"us": american | {"file_name": "us*"}, "uk": british})
    change(world, "reload", "us")
    assert [day.month for day in values(world)] == [3, 4]
    change(world, "undo", "uk.csv")
    assert ids(world) == [1]


def load_older_file_last(world, *retry_options):
    world.load("id,v\nx,old\n", "t1.csv")
    world.load(pairs([1], "new"), "t2.csv")
    world.write("Failed/20260823_t1.csv", pairs([1], "old"))
    assert world.cli("retry", *retry_options).exit_code == 0


def test_files_go_in_the_order_of_their_drops(world):
    world.one(PAIR)
    load_older_file_last(world)
    world.one(PAIR, **UPSERT)
    for _ in range(2):
        change(world, "reload", "t")
        assert values(world) == ["new1"]
    change(world, "undo", "t2.csv")
    assert values(world) == ["old1"]


def test_a_forced_file_keeps_its_place(world):
    world.one(PAIR, **UPSERT)
    load_older_file_last(world, "t1.csv", "--force")
    change(world, "reload", "t")
    assert values(world) == ["old1"]


def allow(world, *accepted):
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "v", "type": "STRING", "enum": list(accepted)}]
    world.one(scheme, file_name="t*", max_bad_rows=5)


def zipped(*parts):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for number, part in enumerate(parts):
            archive.writestr(f"part{number}.csv", part)
    return sink.getvalue()


WITH_ROWS_TO_SET_ASIDE = {
    "t1.json": json.dumps([{"id": number, "v": v} for number, v in enumerate("abza", 1)]),
    "t1.zip": zipped("id,v\n1,a\n2,b\n", "id,v\n3,z\n4,a\n"),
    "t1.csv": "id,v\n1,a\n2,b\n3,z\n4,a\n",
}


@pytest.mark.parametrize("name", WITH_ROWS_TO_SET_ASIDE)
def test_set_aside_rows_that_were_sent_again_do_not_double(world, name):
    allow(world, "a")
    world.load(WITH_ROWS_TO_SET_ASIDE[name], name)
    allow(world, "a", "b")
    world.load("id,v\n2,b\n", "t2.csv")
    for _ in range(2):
        change(world, "reload", "t")
        assert ids(world) == [1, 2, 4]
    change(world, "undo", name)
    assert ids(world) == [2]


def test_nor_after_lines_above_them_were_erased(world):
    allow(world, "a")
    world.load(WITH_ROWS_TO_SET_ASIDE["t1.csv"], "t1.csv")
    allow(world, "a", "b")
    world.load("id,v\n2,b\n", "t2.csv")
    world.write("Uploaded/20260823_t1.csv", "id,v\n2,b\n3,z\n4,a\n")
    for options in (["--erase"], []):
        change(world, "reload", "t", *options)
        assert ids(world) == [2, 4]


@pytest.mark.on_disk
@pytest.mark.parametrize("total", ["Total,60", ",60"])
def test_the_erasure_recipe(world, total):
    def holders_of_name():
        paths = (path for path in world.root.rglob("*") if path.is_file() and path.parent.name != "outbox")
        return {path.name for path in paths if b"Zenobia" in path.read_bytes()}

    world.one("who:STRING, amount:INTEGER", lineage=True)
    loaded = world.load(f"who,amount\nAnn,10\nZenobia,20\nBob,30\n{total}\n", "t1.csv")
    failed = world.load("who,amount\n5,Zenobia\n", "t2.csv")
    assert len(world.rows()) == 3
    assert "warehouse.duckdb" in holders_of_name()
    world.write(loaded.moved_to, f"who,amount\nAnn,10\nBob,30\n{total}\n")
    world.delete(failed.moved_to)
    world.delete(failed.report)
    change(world, "reload", "t", "--erase", "--reason", "Request 17")
    assert (ids(world), holders_of_name()) == (["Ann", "Bob"], set())
    history = world.json("history")
    assert [entry["status"] for entry in history] == ["reloaded", "failed", "loaded"]
    assert (history[0]["reason"], history[0]["accepted"]) == ("Request 17", ["archive-altered"])
    assert history[1]["errors"][0]["code"] == failed.errors[0].code
    change(world, "reload", "t")


def test_an_altered_file_does_not_excuse_the_changes_of_others(world):
    world.one(PAIR)
    world.load(pairs([1, 2]), "t1.csv")
    world.load(pairs([3]), "t2.csv")
    world.write("Uploaded/20260823_t1.csv", pairs([1]))
    for mishap in ("DELETE FROM t WHERE id = 3", "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (9, 'x')"):
        changed = world.copy()
        by_hand(changed, mishap)
        assert refusal(changed, "reload", "t", "--erase")["code"] == "changed-by-others"


def test_a_reload_scans_the_table_at_most_four_times_and_lists_no_ids(world):
    world.one(PAIR, lineage=True)
    deliveries = [world.load(pairs([number]), f"t{number}.csv").delivery for number in range(4)]
    world.one(PAIR, lineage=True, derive={"twice": "id * 2"})
    statements = []

    def hook(number, call, arguments, when):
        if (call, when) == ("warehouse.query", "before"):
            statements.append(arguments[0])
        if (call, when) == ("warehouse.commit", "before"):
            statements.extend(getattr(step, "sql", step) for step in arguments[1].steps)

    replay.reload(Faults(hook).wrap(world.deployment()), "t", Options(), since=world.now.replace(year=2000))
    assert 1 <= sum("`t` AS" in sql for sql in statements) <= 4
    assert not any(delivery in sql for sql in statements for delivery in deliveries)


def test_a_reload_that_changes_nothing_reads_its_side_table_once(world):
    world.one(PAIR)
    world.load(pairs([1, 2]))
    queries = []

    def hook(number, call, arguments, when):
        if (call, when) == ("warehouse.query", "before"):
            queries.append(arguments[0])

    replay.reload(Faults(hook).wrap(world.deployment()), "t", Options())
    assert sum(query.count("_dropload_replay_") for query in queries) == 1
