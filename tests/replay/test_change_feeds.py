"""`delete_when`, in loads, undos and reloads."""

import json

import pytest

from dropload.core.errors import ConfigError
from tests.metrics import centre
from tests.replay.support import REPLACE, UPSERT, change, refusal
from tests.shaping.loads import checked_config

SCHEME = "op:STRING, id:INTEGER, v:STRING"
FEED = UPSERT | {"delete_when": "op = 'D'"}


def changes(*lines):
    return "op,id,v\n" + "".join(f"{line}\n" for line in lines)


def held(world):
    return {row["id"]: row["v"] for row in world.deployment().warehouse.query("SELECT id, v FROM t")}


def load_all(world, *files):
    for number, lines in enumerate(files, 1):
        assert world.load(changes(*lines.split()), f"t{number}.csv").status == "loaded"


@pytest.mark.parametrize("in_one_run", [False, True])
def test_the_last_row_of_a_key_decides(world, in_one_run):
    world.one(SCHEME, **FEED)
    for number, lines in enumerate(["I,1,a I,2,b I,3,c I,5,e", "D,1, D,2, I,2,x I,4,d D,4, D,5, D,9,", ",5,y D,3,"]):
        world.drop(f"t{number}.csv", changes(*lines.split()))
        assert in_one_run or world.run().ok
    assert world.run().ok
    assert held(world) == {2: "x", 5: "y"}


def test_no_filter_join_or_derived_column_keeps_a_row_from_deleting(world):
    shaping = {
        "join": [{"with": "names", "on": {"v": "v"}, "type": "inner"}],
        "derive": {"code": "id * 10", "share": "1 / (LENGTH(v) - 4)"},
        "filter": "v != 'b'",
        "keep": ["code", "id", "v", "share"],
    }
    feed = {"file_name": "t*.csv", "scheme": SCHEME} | FEED | shaping | {"key": "code"}
    world.configure({"t": feed, "names": {"file_name": "names.csv", "scheme": "v:STRING"}})
    world.load("v\na\nb\nfour\n", "names.csv")
    load_all(world, "I,1,a I,2,a I,3,a I,4,a")
    result = world.load(changes("D,1,", "D,2,b", "D,3,four", "U,4,b"), "t2.csv")
    assert (held(world), result.rows, result.rows_left_out) == ({4: "a"}, 3, 1)
    change(world, "undo", "t2.csv")
    assert held(world) == dict.fromkeys([1, 2, 3, 4], "a")


def test_a_key_may_be_joined(world):
    shaping = {"join": [{"with": "names", "on": {"id": "id"}, "type": "inner"}], "key": "person"}
    feed = {"file_name": "t*.csv", "scheme": SCHEME} | FEED | shaping
    world.configure({"t": feed, "names": {"file_name": "names.csv", "scheme": "id:INTEGER, person:STRING"}})
    world.load("id,person\n1,ann\n2,bob\n3,ann\n", "names.csv")
    load_all(world, "I,1,a I,2,b", "D,3,")
    assert held(world) == {2: "b"}
    assert world.load(changes("D,4,"), "t3.csv").errors[0].code == "empty-key"


def test_a_deletion_reaches_a_partition_that_no_other_row_of_the_file_does(world):
    world.one("op:STRING, id:INTEGER, v:DATE", **FEED | {"key": ["id", "v"], "partition_by": "v"})
    load_all(world, "I,1,2024-01-01 I,2,2024-01-02", "D,1,2024-01-01 I,3,2024-02-01", "D,2,2024-01-02")
    assert list(held(world)) == [3]


@pytest.mark.on_disk
@pytest.mark.parametrize("lineage", [False, True])
def test_only_a_row_that_deletes_may_lack_a_required_value(world, lineage):
    scheme = [{"name": name, "type": kind, "required": True} for name, kind in (("id", "INTEGER"), ("v", "STRING"))]
    scheme.insert(0, {"name": "op", "type": "STRING"})
    world.one(scheme, **UPSERT, lineage=lineage)
    load_all(world, "I,1,a I,2,b")
    world.one(scheme, **FEED, lineage=lineage)
    assert world.load(changes("D,1,"), "t2.csv").status == "loaded"
    (world.root / "t3.csv").write_text(bad := changes("D,2,", "I,3,"))
    (tried,) = json.loads(world.cli("check", str(world.root / "t3.csv"), "--json").stdout)["files"]
    (error,) = world.load(bad, "t3.csv").errors
    assert (error.code, tried["errors"][0]["code"], "line 3" in error.cause) == ("missing-value", "missing-value", True)
    assert world.load(changes("D,,"), "t4.csv").errors[0].code == "missing-value"
    assert held(world) == {2: "b"}
    change(world, "undo", "t2.csv")
    assert held(world) == {1: "a", 2: "b"}


@pytest.mark.parametrize("lineage", [False, True])
@pytest.mark.parametrize(
    ("undone", "left"),
    [
        ("t1.csv", {2: "again"}),
        ("t2.csv", {1: "a", 2: "again", 4: "d"}),
        ("t3.csv", {4: "d"}),
        ("t4.csv", {2: "again", 3: "new", 4: "d"}),
    ],
)
def test_an_undo_leaves_what_the_other_files_would(world, lineage, undone, left):
    world.one(SCHEME, **FEED, lineage=lineage)
    load_all(world, "I,1,a I,2,b I,3,c I,4,d", "D,1, D,2,", "I,2,again U,3,new", "D,3,")
    change(world, "undo", undone)
    assert held(world) == left
    assert change(world, "reload", "t")["rows_removed"] == 0
    assert held(world) == left


def test_a_feed_that_deletes_every_key_has_lost_nothing(world):
    world.one(SCHEME, **FEED)
    load_all(world, "I,1,a", "D,1,", "I,2,b")
    assert world.json("status")["t"]["problems"] == []
    change(world, "undo", "t3.csv")
    change(world, "undo", "t2.csv")
    assert held(world) == {1: "a"}


def test_figures_follow_deletions_and_their_undoing(world):
    def calls_by_day():
        return [row["calls"] for row in world.json("metrics", "cc", "--per", "day", "--from", "2026-08-01")]

    feed = centre.integration("upsert", delete_when="outcome = 'gone'")
    world.configure({"t": feed}, applications={"cc": centre.application()})
    centre.load(world, centre.call(1, "2026-08-20T09:00:00Z"), centre.call(2), centre.call(3))
    last = centre.load(world, *(centre.call(number, "", outcome="gone") for number in (1, 2)))
    assert calls_by_day() == [1]
    change(world, "undo", last.delivery)
    assert calls_by_day() == [1, 2]


def test_a_reload_applies_a_new_condition_to_old_files(world):
    world.one(SCHEME, **UPSERT)
    load_all(world, "I,1,a I,2,b", "D,1,")
    world.one(SCHEME, **FEED)
    change(world, "reload", "t")
    assert held(world) == {2: "b"}


def test_deletions_hold_in_files_that_come_back_under_older_types(world):
    def configure(kind):
        shared = {"table": "t", "scheme": SCHEME.replace("INTEGER", kind)}
        world.configure({"a": shared | REPLACE | {"file_name": "a*"}, "t": shared | FEED | {"file_name": "t*"}})

    configure("INTEGER")
    world.load(changes("I,1,a", "I,2,b"), "a1.csv")
    load_all(world, "D,1,")
    world.load(changes("I,3,c"), "a2.csv")
    configure("STRING")
    change(world, "reload", "t")
    change(world, "undo", "a2.csv")
    assert held(world) == {"2": "b"}


@pytest.mark.parametrize("command", [("undo", "t2.csv"), ("undo", "t3.csv"), ("reload", "t")])
def test_lineage_cannot_stand_in_for_a_file_that_deleted_keys(world, command):
    world.one(SCHEME, **FEED, lineage=True)
    load_all(world, "I,1,a I,2,b", "U,1,new", "D,1, I,3,c")
    world.delete(next(name for name in world.files() if name.endswith("t3.csv")))
    assert refusal(world, *command)["code"] == "archive-missing"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"delete_when": "op = 'D'"}, "must be 'upsert'"),
        (FEED | {"order_by": "v"}, "'order_by'"),
        (FEED | {"delete_when": "op"}, "true or false"),
        (FEED | {"delete_when": "gone", "derive": {"gone": "op = 'D'"}}, "no column"),
        (FEED | {"delete_when": "CAST(v AS DATE) < CURRENT_DATE()"}, "clock"),
    ],
)
def test_config_errors(settings, words):
    with pytest.raises(ConfigError, match=r"integrations\.t\.delete_when") as raised:
        checked_config({"t": {"scheme": SCHEME} | settings})
    assert words in str(raised.value)
