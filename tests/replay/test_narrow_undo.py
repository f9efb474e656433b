"""An undo touches its own rows and those that they displaced, whatever else has changed."""

from decimal import Decimal

import pytest
from msgspec import structs

from dropload.app import replay
from dropload.replay.table import Options
from dropload.state.deliveries import Basis
from dropload.state.delivery_log import delivery_logs
from tests.replay.support import (
    BY_DAY,
    BY_FILE,
    PAIR,
    REPLACE,
    UPSERT,
    archived_files_read,
    by_hand,
    change,
    ids,
    pairs,
    refusal,
    values,
)
from tests.support.configs import KEY

ACCEPT_OTHERS = ("--accept", "changed-by-others")


@pytest.mark.parametrize(
    "today",
    [{"filter": "id >= 300"}, REPLACE, UPSERT, {"scheme": "id:DATE"}, {"scheme": f"{PAIR}, more:STRING"}],
    ids=["filter", "replace", "upsert", "another type", "a new column"],
)
def test_todays_config_does_not_matter(world, today):
    world.one(PAIR)
    for name, numbers in [("t1.csv", [1, 2]), ("t_wrong.csv", [900, 901]), ("t3.csv", [1000])]:
        world.load(pairs(numbers), name)
    world.one(**({"scheme": PAIR} | today))
    assert change(world, "undo", "t_wrong.csv")["files_read"] == 1
    assert world.rows() == [(1, "x1"), (2, "x2"), (1000, "x1000")]


@pytest.mark.parametrize("table", [{"table": "t"}, {}], ids=["same table", "no integration of the table"])
def test_nor_does_a_renamed_integration(world, table):
    world.one(PAIR, **UPSERT)
    world.load(pairs([1], "a"), "t1.csv")
    world.load(pairs([1, 2], "b"), "t2.csv")
    world.configure({"renamed": {"file_name": "t*.csv", "scheme": PAIR, **table}})
    change(world, "undo", "t2.csv")
    assert values(world) == ["a1"]


def test_restored_rows_are_read_under_their_own_settings(world):
    world.one("id:INTEGER, day:DATE", date_format="MM/dd/yyyy", **UPSERT)
    world.load("id,day\n1,03/04/2024\n", "t1.csv")
    before = world.rows()
    described = [{"name": "id", "type": "INTEGER", "description": "The order"}, {"name": "day", "type": "DATE"}]
    world.one(described, date_format="dd/MM/yyyy", **UPSERT)
    world.load("id,day\n1,25/12/2024\n", "t2.csv")
    change(world, "undo", "t2.csv")
    assert world.rows() == before


@pytest.mark.parametrize(
    ("then", "value", "now", "restored"),
    [("INTEGER", "007", "STRING", "7"), ("INTEGER", "7", "NUMERIC", Decimal(7)), ("NUMERIC", "7.5", "INTEGER", None)],
)
def test_after_a_reload_they_are_cast_to_todays_columns_but_never_rounded(world, then, value, now, restored):
    world.one(f"id:{then}, gone:STRING", **REPLACE)
    world.load(f"id,gone\n{value},a\n", "t1.csv")
    world.load("id,gone\n8,b\n", "t2.csv")
    world.one(f"id:{now}", **REPLACE)
    change(world, "reload", "t")
    if restored is None:
        assert "has fractions" in refusal(world, "undo", "t2.csv")["message"]
    else:
        change(world, "undo", "t2.csv")
        assert world.rows() == [(restored,)]


def test_plain_values_do_not_come_back_into_an_anonymized_column(world):
    def configure(anonymize):
        scheme = [{"name": "id", "type": "INTEGER"}, {"name": "v", "type": "STRING", "anonymize": anonymize}]
        world.configure({"t": {"file_name": "t*", "scheme": scheme, **REPLACE}}, anonymize_key=KEY)

    configure(False)
    world.load(pairs([1]), "t1.csv")
    configure(True)
    world.load("id,v\n2,x1\n", "t2.csv")
    hashes = values(world)
    assert refusal(world, "undo", "t2.csv")["code"] == "would-recompute"
    change(world, "undo", "t2.csv", "--accept", "would-recompute")
    assert (ids(world), values(world)) == ([1], hashes)


def with_staff(world, join_type="outer", **settings):
    join = [{"with": "staff", "on": {"v": "v"}, "type": join_type}]
    world.configure(
        {
            "staff": {"file_name": "staff.csv", "scheme": "v:STRING, team:STRING", **REPLACE},
            "t": {"file_name": "t*.csv", "scheme": PAIR, "join": join, **settings},
        }
    )


@pytest.mark.parametrize("join_type", ["outer", "inner"])
@pytest.mark.parametrize("settings", [{}, {"derive": {"loud": "UPPER(team)", "at": "CURRENT_TIMESTAMP()"}}])
def test_rows_that_only_go_are_not_recomputed(world, join_type, settings):
    with_staff(world, join_type, **settings)
    world.load("v,team\nann,amber\nbob,amber\n", "staff.csv")
    world.load("id,v\n1,ann\n", "t1.csv")
    before = world.rows()
    world.load("id,v\n2,ann\n3,bob\n4,cy\n", "t2.csv")
    world.load("v,team\nann,birch\ncy,birch\n", "staff.csv")
    change(world, "undo", "t2.csv")
    assert world.rows() == before


def test_not_even_once_the_reference_has_left_the_config(world):
    with_staff(world)
    world.load("v,team\nann,amber\n", "staff.csv")
    world.load("id,v\n1,ann\n", "t1.csv")
    world.load("id,v\n2,ann\n", "t2.csv")
    world.one(PAIR)
    change(world, "undo", "t2.csv")
    assert world.rows() == [(1, "ann", "amber")]


def test_rows_that_differ_only_in_joined_values_cannot_be_told_apart(world):
    with_staff(world, duplicates="load")
    for number, team in enumerate(["amber", "birch", "cedar"]):
        world.load(f"v,team\nann,{team}\n", "staff.csv")
        world.load("id,v\n1,ann\n", f"t{number}.csv")
    assert refusal(world, "undo", "t0.csv")["cause"].startswith("3 rows of t differ only")
    change(world, "undo", "t2.csv")
    assert [row[2] for row in world.rows()] == ["amber", "birch"]


def test_a_row_that_was_left_out_and_sent_again_is_not_taken_for_its_own(world):
    with_staff(world, "inner")
    world.load("v,team\nann,amber\n", "staff.csv")
    world.load("id,v\n1,ann\n2,bob\n", "t1.csv")
    world.load("v,team\nann,amber\nbob,amber\n", "staff.csv")
    world.load("id,v\n2,bob\n", "t2.csv")
    assert refusal(world, "undo", "t1.csv", *ACCEPT_OTHERS)["code"] == "would-recompute"
    change(world, "undo", "t2.csv")
    assert (change(world, "undo", "t1.csv")["rows_removed"], world.rows()) == (1, [])


def test_a_row_that_an_inner_join_would_now_leave_out_is_not_lost_unasked(world):
    with_staff(world, "inner", **UPSERT)
    world.load("v,team\nann,amber\nbob,amber\n", "staff.csv")
    world.load("id,v\n1,ann\n", "t1.csv")
    world.load("id,v\n1,bob\n", "t2.csv")
    world.load("id,v\n5,bob\n", "t3.csv")
    world.load("v,team\nbob,amber\n", "staff.csv")
    change(world, "undo", "t3.csv")
    assert refusal(world, "undo", "t2.csv")["code"] == "would-recompute"


def test_rows_that_read_the_clock_do_not_come_back_unasked(world):
    world.one(PAIR, **UPSERT, derive={"at": "CURRENT_TIMESTAMP()"})
    for name, numbers in [("t1.csv", [1, 2, 3]), ("t2.csv", [1, 2]), ("t3.csv", [9])]:
        world.load(pairs(numbers, name[:2]), name)
    change(world, "undo", "t3.csv")
    cause = refusal(world, "undo", "t2.csv")["cause"]
    assert (cause.startswith("2 rows"), "reads the clock" in cause) == (True, True)


def test_rows_that_a_later_reader_reads_differently_do_not_come_back_unasked(world):
    world.one(PAIR, **REPLACE)
    for number in (1, 2, 3):
        world.load(pairs([number]), f"t{number}.csv")
    (log,) = delivery_logs(world.deployment().bucket)
    _, second, first = log.newest_first()
    old = structs.replace(first.basis, reader=1)
    more_rows = (structs.replace(first.files[0], rows=2, rows_read=2),)
    log.add(log.head.table, [first.changed(basis=old, files=more_rows), second.changed(basis=old)], {})
    change(world, "undo", "t3.csv")
    assert "read differently" in refusal(world, "undo", "t2.csv")["cause"]


@pytest.mark.parametrize("settings", [UPSERT, REPLACE, BY_FILE], ids=["upsert", "replace", "replace_file"])
def test_a_row_that_was_deleted_does_not_come_back_until_that_gap_is_accepted_once(world, settings):
    world.one(PAIR, **settings)
    world.load(pairs([1, 2], "a"))
    by_hand(world, "DELETE FROM t WHERE id = 1")
    second = world.load(pairs([1, 2], "b")).delivery
    change(world, "undo", world.load(pairs([1, 2], "c")).delivery)
    error = refusal(world, "undo", second, "--accept", "would-recompute")
    assert "discard 2 rows and restore 2" in error["for_operator"]
    assert change(world, "undo", second, "--force")["accepted"] == ["changed-by-others"]
    change(world, "undo", world.load(pairs([1, 2], "d")).delivery)
    assert values(world) == ["a1", "a2"]


def test_a_gap_outlives_the_undo_of_the_file_that_noticed_it(world):
    world.one(PAIR, **UPSERT)
    world.load(pairs([1], "a") + "2,a2\n", "t1.csv")
    by_hand(world, "DELETE FROM t WHERE id = 1")
    world.load(pairs([7]), "t2.csv")
    change(world, "undo", "t2.csv")
    world.load(pairs([1], "c"), "t3.csv")
    assert refusal(world, "undo", "t3.csv")["code"] == "changed-by-others"


@pytest.mark.parametrize("settings", [UPSERT, REPLACE], ids=["upsert", "replace"])
def test_rows_that_are_older_than_dropload_are_not_lost_unasked(world, settings):
    world.one(PAIR, **settings)
    by_hand(world, "CREATE TABLE t AS SELECT 1 AS id, 'older' AS v")
    world.load(pairs([1], "a"), "t1.csv")
    world.load(pairs([1], "b"), "t2.csv")
    change(world, "undo", "t2.csv")
    assert "1 row that no file gave it" in refusal(world, "undo", "t1.csv")["cause"]


@pytest.mark.parametrize("lineage", [False, True])
def test_an_append_leaves_the_rows_of_others_in_a_table_that_was_recreated(world, lineage):
    world.one(PAIR, lineage=lineage)
    world.load(pairs([1]), "t1.csv")
    by_hand(world, "INSERT INTO t (id, v) VALUES (2, 'x2'), (9, 'by hand')")
    world.load(pairs([2, 3]), "t2.csv")
    by_hand(world, "CREATE OR REPLACE TABLE t AS SELECT * FROM t")
    change(world, "undo", "t2.csv")
    assert values(world) == ["x1", "x2", "by hand"]


def test_an_append_is_refused_unless_all_its_rows_are_found(world):
    world.one(PAIR)
    world.load(pairs([1, 2, 3]))
    by_hand(world, "UPDATE t SET v = 'edited' WHERE id = 2")
    assert "To discard 2 rows, add `--accept changed-by-others`." in refusal(world, "undo", "t.csv")["message"]
    change(world, "undo", "t.csv", *ACCEPT_OTHERS)
    assert values(world) == ["edited"]


def test_under_order_by_the_next_greatest_may_be_in_any_file(world):
    world.one("id:INTEGER, version:INTEGER", order_by="version", **UPSERT)
    for number, version in enumerate([5, 3, 9, 7]):
        world.load(f"id,version\n1,{version}\n", f"t{number}.csv")
    for name, left in [("t2.csv", 7), ("t3.csv", 5), ("t1.csv", 5)]:
        change(world, "undo", name)
        assert world.rows() == [(1, left)]


@pytest.mark.parametrize("files", [40, pytest.param(250, marks=pytest.mark.slow)])
@pytest.mark.parametrize("settings", [UPSERT, BY_DAY], ids=["upsert", "replace_partitions"])
def test_the_newest_of_many_files_reads_a_handful(world, files, settings):
    world.one(f"{PAIR}, day:DATE", **settings)
    for number in range(files):
        world.drop(f"t{number:04}.csv", f"id,v,day\n{number % 3},{number},2024-01-0{number % 3 + 1}\n")
    while world.run().files:
        pass
    read = archived_files_read(world, lambda deployment: replay.undo(deployment, f"t{files - 1:04}.csv", Options()))
    assert (len(read), sorted(map(int, values(world)))) == (4, [files - 4, files - 3, files - 2])


def test_a_fault_in_a_file_further_back_than_is_needed_does_not_matter(world):
    world.one(PAIR, **UPSERT)
    for number, key in enumerate([5, 1, 6, 1]):
        world.load(pairs([key], f"t{number}-"), f"t{number}.csv")
    world.write("Uploaded/20260823_t0.csv", "garbage")
    change(world, "undo", "t3.csv")
    assert values(world) == ["t1-1", "t0-5", "t2-6"]


def test_the_history_says_who_why_and_what_was_overruled(world):
    world.one(PAIR, **REPLACE)
    world.load(pairs([1]), "t1.csv")
    world.load(pairs([2]), "t2.csv")
    assert change(world, "undo", "t1.csv", "--force", "--reason", "A test file")["rows_removed"] == 0
    by_hand(world, "UPDATE t SET v = 'edited' WHERE TRUE")
    change(world, "undo", "t2.csv", *ACCEPT_OTHERS, "--accept", "archive-altered")
    undos = {entry["file"]: entry for entry in world.json("history") if entry.get("actor")}
    assert (undos["t1.csv"]["reason"], undos["t1.csv"]["accepted"]) == ("A test file", [])
    assert (undos["t2.csv"]["accepted"], world.rows()) == (["changed-by-others"], [])


def test_a_load_with_unknown_settings_is_undone_only_if_todays_give_the_whole_table(world):
    world.one(PAIR)
    for name, numbers in [("t1.csv", [1, 2]), ("t2.csv", [900])]:
        world.load(pairs(numbers), name)
    (log,) = delivery_logs(world.deployment().bucket)
    log.add(log.head.table, [delivery.changed(basis=Basis()) for delivery in log.newest_first()], {})
    world.one(PAIR, filter="id > 1")
    assert "cannot be proved" in refusal(world, "undo", "t2.csv")["cause"]
    world.one(PAIR)
    change(world, "undo", "t2.csv")
    assert ids(world) == [1, 2]
