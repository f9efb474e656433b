"""Taking a delivery out."""

import gzip
from datetime import timedelta

import pytest

from dropload.app import replay
from dropload.replay.table import Options
from tests.metrics import centre
from tests.replay.support import BY_DAY, BY_FILE, PAIR, REPLACE, UPSERT, by_hand, change, pairs, refusal, values
from tests.support.configs import KEY, NOW
from tests.support.faults import Faults


@pytest.mark.parametrize("lineage", [False, True])
@pytest.mark.parametrize("name", ["t2.csv", "Uploaded/20260823_t2.csv", "20260823_t2.csv", "its id"])
def test_an_append_goes_by_any_of_its_names_and_may_come_again(world, lineage, name):
    world.one(PAIR, lineage=lineage)
    world.load(pairs([1]), "t1.csv")
    delivery = world.load(pairs([2, 3, 4]), "t2.csv").delivery
    world.load(pairs([2], "y"), "t3.csv")
    name = delivery if name == "its id" else name
    assert (change(world, "undo", name, "--dry-run")["rows_removed"], len(world.rows())) == (3, 5)
    assert (change(world, "undo", name)["rows_removed"], values(world)) == (3, ["x1", "y2"])
    assert "undone already" in world.cli("undo", name).stderr
    assert "Uploaded/20260823_t2.csv" in world.files()
    assert world.load(pairs([2, 3, 4]), "t2.csv").status == "loaded"


def test_a_name_that_several_loads_had_lists_them(world):
    world.one(PAIR)
    ids = [world.load(pairs([n])).delivery for n in (1, 2)]
    done = world.cli("undo", "t.csv")
    assert (done.exit_code, [each in done.stderr for each in ids], len(world.rows())) == (2, [True, True], 2)
    assert "Did you mean 't.csv'" in world.cli("undo", "t.cvs").stderr


def test_with_lineage_no_archived_file_is_read_and_other_rows_are_left_alone(world):
    world.one(PAIR, lineage=True)
    world.load(pairs([1, 2]), "t1.csv")
    world.load(pairs([3]), "t2.csv")
    by_hand(world, "DELETE FROM t WHERE id = 1")
    faults = Faults()
    replay.undo(faults.wrap(world.deployment()), "t2.csv", Options())
    assert (values(world), "bucket.open" in faults.calls) == (["x2"], False)
    assert "1 row of Uploaded/20260823_t1.csv, and 2 were loaded" in refusal(world, "undo", "t1.csv")["message"]
    change(world, "undo", "t1.csv", "--force")
    assert world.rows() == []


def test_rows_go_even_where_the_config_no_longer_fits_the_table(world):
    world.one(PAIR, lineage=True)
    world.load(pairs([1]), "t1.csv")
    world.load(pairs([2]), "t2.csv")
    world.one("id:DATE", lineage=True)
    change(world, "undo", "t1.csv")
    assert values(world) == ["x2"]


def test_equal_rows_of_another_file_stay(world):
    world.one("id:INTEGER, v:STRING, tags:ARRAY<STRING>, more:JSON, ratio:FLOAT", duplicates="load")
    for name in ("t1.csv", "t2.csv"):
        world.load('id,v,tags,more,ratio\n1,a,["x"],"{""k"": 1.5}",0.1\n1,a,,,\n1,a,,,\n', name)
    assert (change(world, "undo", "t1.csv")["rows_removed"], values(world)) == (3, ["a"] * 3)


def test_an_upsert_gives_back_its_keys_and_touches_no_other(world):
    world.one(PAIR, **UPSERT)
    world.load(pairs([1, 2, 8, 9], "a"), "t1.csv")
    world.load(pairs([1, 2, 3], "wrong"), "t2.csv")
    world.load(pairs([2], "c"), "t3.csv")
    by_hand(world, "DELETE FROM t WHERE id = 9; UPDATE t SET v = 'edited' WHERE id = 8")
    done = change(world, "undo", "t2.csv")
    assert (values(world), done["rows_removed"], done["rows_added"]) == (["a1", "c2", "edited"], 2, 1)
    change(world, "undo", "t3.csv")
    assert values(world) == ["a1", "a2", "edited"]


@pytest.mark.parametrize("mishap", ["DELETE FROM t WHERE id = 1", "UPDATE t SET v = NULL WHERE id = 1"])
@pytest.mark.parametrize("settings", [UPSERT, REPLACE], ids=["upsert", "replace"])
def test_a_row_that_was_erased_does_not_come_back_unasked(world, mishap, settings):
    world.one(PAIR, **settings)
    world.load(pairs([1, 2], "a"), "t1.csv")
    world.load(pairs([1, 2], "b"), "t2.csv")
    by_hand(world, mishap)
    assert refusal(world, "undo", "t2.csv")["code"] == "changed-by-others"
    change(world, "undo", "t2.csv", "--force")
    assert values(world) == ["a1", "a2"]


def test_days_come_back_and_other_days_stay(world):
    world.one("day:DATE, v:STRING", **BY_DAY)
    world.load("day,v\n2024-01-01,a\n2024-01-02,a\n,a\n", "t1.csv")
    world.load("day,v\n2024-01-02,b\n2024-01-03,b\n,b\n", "t2.csv")
    by_hand(world, "UPDATE t SET v = 'edited' WHERE day = '2024-01-01'")
    change(world, "undo", "t2.csv")
    assert values(world) == ["edited", "a", "a"]


def test_a_superseded_file_takes_effect_once_the_newer_is_undone(world):
    world.one(PAIR, **REPLACE)
    world.drop("t1.csv", pairs([1]))
    world.drop("t3.csv", pairs([3]))
    world.run()
    world.load(pairs([4]), "t4.csv")
    assert world.load(pairs([0]), "t0.csv", at=NOW - timedelta(days=1)).status == "superseded"
    for name, left in [("t4.csv", ["x3"]), ("t3.csv", ["x1"]), ("t1.csv", ["x0"]), ("t0.csv", [])]:
        change(world, "undo", name)
        assert values(world) == left


def test_an_undone_file_does_not_shut_out_an_older_one(world):
    world.one(PAIR, **UPSERT)
    world.load("id,v\nx,1\n", "t1.csv")
    world.load(pairs([1], "new"), "t2.csv")
    world.write("Failed/20260823_t1.csv", pairs([1], "old"))
    change(world, "undo", "t2.csv")
    assert (world.cli("retry").exit_code, values(world)) == (0, ["old1"])


def test_a_correction_gives_way_to_the_file_that_it_replaced(world):
    world.one(PAIR, **BY_FILE)
    first = world.load(pairs([1, 2]), "t_jan.csv").delivery
    world.load(pairs([3]), "t_feb.csv")
    second = world.load(gzip.compress(pairs([1], "second").encode()), "t_jan.csv.gz").delivery
    third = world.load(pairs([], "third"), "t_jan.csv").delivery
    assert values(world) == ["x3"]
    world.delete("Uploaded/20260823_t_feb.csv")
    assert (change(world, "undo", third)["files_read"], values(world)) == (2, ["second1", "x3"])
    assert (change(world, "undo", first)["rows_removed"], values(world)) == (0, ["second1", "x3"])
    world.load(pairs([1], "fourth"), "t_jan.csv")
    assert values(world) == ["fourth1", "x3"]
    assert [each["delivery_state"] for each in world.json("history", "--file", second)] == ["stands"]


def test_a_shared_table_keeps_its_order(world):
    shared = {"scheme": PAIR, "table": "t"}
    world.configure({"full": shared | REPLACE | {"file_name": "f*"}, "delta": shared | UPSERT | {"file_name": "d*"}})
    for name, ids in [("f1.csv", [1, 2]), ("d1.csv", [2, 3]), ("f2.csv", [4]), ("d2.csv", [1])]:
        world.load(pairs(ids, name[:2]), name)
    change(world, "undo", "f2.csv")
    assert values(world) == ["d21", "d12", "d13"]
    world.configure({"delta": shared | UPSERT | {"file_name": "d*"}})
    assert "'full', which no longer loads it" in refusal(world, "reload", "delta")["message"]
    change(world, "undo", "d1.csv")
    assert values(world) == ["d21", "f12"]
    change(world, "undo", "f1.csv")
    assert values(world) == ["d21"]


@pytest.mark.parametrize(
    ("settings", "tables"),
    [({"append_date": True}, ["t_20260823", "t_20260824"]), ({"use_file_name_as_table": True}, ["t1", "t2"])],
)
def test_only_its_own_table_of_a_family_changes(world, settings, tables):
    world.one(PAIR, **settings)
    world.load(pairs([1]), "t1.csv")
    world.later(days=1)
    world.load(pairs([2]), "t2.csv")
    assert change(world, "undo", "t1.csv")["table"] == tables[0]
    assert [values(world, table) for table in tables] == [[], ["x2"]]


def test_the_parts_under_a_marker_go_together(world):
    world.one(PAIR, wait_for="_DONE")
    for parts in (["t1.csv", "t2.csv"], ["t3.csv"]):
        for name in parts:
            world.drop(name, pairs([name[1]]))
        world.drop("_DONE", "")
        world.run()
    change(world, "undo", "t2.csv")
    assert values(world) == ["x3"]


def hashed(world, key=KEY):
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "v", "type": "STRING", "anonymize": True}]
    world.configure({"t": {"file_name": "t*", "scheme": scheme, **UPSERT}}, anonymize_key=key)


def test_anonymized_values_come_back_and_the_state_never_holds_one(world):
    hashed(world)
    world.load(pairs([1], "secret"), "t1.csv")
    before = world.rows()
    world.load(pairs([1], "hidden"), "t2.csv")
    hashed(world, KEY + "2")
    assert "'anonymize_key' is another" in refusal(world, "undo", "t2.csv")["message"]
    hashed(world)
    change(world, "undo", "t2.csv")
    assert world.rows() == before
    assert not any(b"secret" in world.read(name) or b"hidden" in world.read(name) for name in world.files("_dropload"))


def test_rows_come_back_under_the_settings_that_they_were_loaded_with(world):
    world.one(PAIR, **REPLACE)
    world.load(pairs([1, 2]), "t1.csv")
    world.one(PAIR, **REPLACE, filter="id > 1", notify=["others@example.com"])
    world.load(pairs([3]), "t2.csv")
    change(world, "undo", "t2.csv")
    assert values(world) == ["x1", "x2"]


def test_a_changed_reference_matters_only_to_rows_that_come_back(world):
    calls = {"file_name": "t*", "scheme": "id:INTEGER", "join": [{"with": "ref", "on": {"id": "id"}}], **UPSERT}
    world.configure({"ref": {"file_name": "r*", "scheme": PAIR, **REPLACE}, "t": calls})
    world.load(pairs([1, 2, 3], "old"), "r1.csv")
    world.load("id\n1\n2\n", "t1.csv")
    world.load(pairs([1, 2, 3], "new"), "r2.csv")
    world.load("id\n3\n", "t2.csv")
    world.load("id\n1\n", "t3.csv")
    change(world, "undo", "t2.csv")
    assert values(world) == ["new1", "old2"]
    error = refusal(world, "undo", "t3.csv")
    assert (error["code"], error["cause"].startswith("1 row would be")) == ("would-recompute", True)
    assert change(world, "undo", "t3.csv", "--accept", "would-recompute")["rows_added"] == 1
    assert values(world) == ["new1", "old2"]


def test_a_file_that_must_come_back_must_be_there(world):
    world.one(PAIR, **UPSERT, lineage=True)
    for name, ids in [("t1.csv", [1, 2]), ("t2.csv", [5]), ("t3.csv", [1])]:
        world.load(pairs(ids, name[:2]), name)
    world.delete("Uploaded/20260823_t1.csv")
    world.delete("Uploaded/20260823_t2.csv")
    message = refusal(world, "undo", "t3.csv")["message"]
    assert ("t1.csv" in message, "t2.csv" in message, "--accept archive-missing" in message) == (True, False, True)
    change(world, "undo", "t3.csv", "--discard-missing")
    assert values(world) == ["t12", "t25"]


def test_files_that_no_longer_load_can_be_taken_out(world):
    world.one("id:STRING, v:STRING")
    world.load(pairs(["a"]), "t1.csv")
    world.load(pairs([2]), "t2.csv")
    world.load(pairs(["b"]), "t3.csv")
    world.one(PAIR)
    assert "dropload undo Uploaded/20260823_t1.csv" in refusal(world, "reload", "t")["message"]
    change(world, "undo", "t1.csv")
    change(world, "undo", "t3.csv")
    change(world, "reload", "t")
    assert world.rows() == [(2, "x2")]


def test_pulled_rows_cannot_be_undone_or_reloaded(world):
    pulled = {"source": {"connection": "db", "query": "SELECT 1 AS id"}, "scheme": "id:INTEGER", **REPLACE}
    world.configure({"t": pulled}, connections={"db": {"type": "sql", "url": "sqlite://"}})
    for command in ("undo", "reload"):
        assert "savepoints clear t" in refusal(world, command, "t")["message"]


@pytest.mark.parametrize("lineage", [False, True])
def test_figures_follow(world, lineage):
    def configure(**settings):
        written = centre.integration("append") | {"lineage": lineage} | settings
        world.configure({"t": written}, applications={"cc": centre.application()})

    configure()
    centre.load(world, centre.call(1), name="t1.csv")
    first = world.json("metrics", "cc")
    centre.load(world, centre.call(2, seconds=7), name="t2.csv")
    assert world.json("metrics", "cc") != first
    change(world, "undo", "t2.csv")
    assert world.json("metrics", "cc") == first
    configure(filter="id > 1")
    change(world, "reload", "t")
    assert world.json("metrics", "cc") != first
