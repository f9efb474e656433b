"""What the migrated logs know: duplicates, the order of drops, lost deliveries, row counts and settings."""

from datetime import UTC, datetime, timedelta

import pytest

from dropload.pipeline.record import settings_hash
from dropload.state.effect import fates
from dropload.state.journal_store import journal_of
from tests.replay.support import change, refusal

FIRST_RUN = datetime(2026, 8, 23, 10, tzinfo=UTC)
UPLOAD_OF_U1 = datetime(2026, 8, 23, 9, 50, 2, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


def effects(world, table):
    return [(fate.delivery.name, fate.effect) for fate in fates(reversed(world.logs()[table][1]))][::-1]


@pytest.mark.parametrize("gone", ["history", "memory", "archive"])
def test_a_duplicate_is_known_from_whatever_is_left(released, gone):
    world = released("at-rest")
    if gone == "memory":
        world.damage("memory/main.t")
    elif gone == "history":
        world.delete_state("history/")
    else:
        world.memory.remove("Uploaded/20260823_t1.csv")
    assert (world.load("id\n1\n", "t1.csv").status, world.rows()) == ("duplicate", [(1,)])
    assert world.load("id\n2\n", "t1.csv").status == "loaded"


@pytest.mark.parametrize("gone", [(), ("history",), ("memory",), ("history", "memory")])
def test_an_older_file_never_overwrites_newer_rows(released, gone):
    world = released("at-rest")
    if "history" in gone:
        world.delete_state("history/")
    if "memory" in gone:
        world.damage("memory/main.u")
        world.damage("memory/main.r")
    world.drop("u0.csv", "id\n0\n", at=UPLOAD_OF_U1 - MINUTE)
    world.drop("r0.csv", "id\n0\n", at=UPLOAD_OF_U1 - MINUTE)
    assert world.outcomes() == [("r0.csv", "superseded", 0), ("u0.csv", "failed", 0)]
    assert world.load("id\n2\n", "u2.csv").status == "loaded"


@pytest.mark.parametrize("history_is_gone", [False, True])
def test_a_newer_file_loads_though_it_was_uploaded_before_the_last_run(released, history_is_gone):
    world = released("at-rest")
    if history_is_gone:
        world.delete_state("history/")
    world.drop("u2.csv", "id\n2\n", at=FIRST_RUN - MINUTE)
    world.drop("r2.csv", "id\n2\n", at=FIRST_RUN - MINUTE)
    assert world.outcomes() == [("r2.csv", "loaded", 1), ("u2.csv", "loaded", 1)]


def test_an_undone_file_of_format_1_is_no_duplicate_but_the_others_are(released):
    world = released("finished-folder")
    change(world, "undo", "orders_4.csv")
    world.drop("orders_4.csv", world.text("Uploaded/20260826_orders_4.csv"))
    world.drop("orders_2.csv", world.text("Uploaded/20260824_orders_2.csv"))
    assert world.outcomes() == [("orders_2.csv", "duplicate", 0), ("orders_4.csv", "loaded", 1)]


@pytest.mark.parametrize("name", ["finished-folder", "finished-cloud", "format-2/half-imported"])
def test_history_and_the_logs_agree_on_ids(released, name):
    world = released(name)
    world.run()
    shown = {entry["delivery"] for entry in world.json("history") if entry["status"] in ("loaded", "superseded")}
    logged = [delivery.id for _, deliveries in world.logs().values() for delivery in deliveries]
    assert sorted(shown) == sorted(logged)


@pytest.mark.parametrize("name", ["finished-folder", "finished-cloud", "format-2/at-rest", "format-2/sealed-pages"])
def test_a_table_that_only_dropload_wrote_has_its_count_and_no_gap(released, name):
    world = released(name)
    world.run()
    for table, (head, deliveries) in world.logs().items():
        assert (head.rows, head.gap) == (len(world.rows(table)), 0), table
        assert not any(delivery.gap or delivery.lost for delivery in deliveries)


def test_every_strategy_keeps_its_deliveries_in_effect(released):
    world = released("format-2/at-rest")
    world.run()
    assert effects(world, "a") == [("a1.csv", "in-effect"), ("a2.csv", "undone")]
    assert effects(world, "r") == [("r0.csv", "replaced"), ("r1.csv", "replaced"), ("r2.csv", "in-effect")]
    assert effects(world, "f") == [("f.csv", "replaced"), ("f.csv", "in-effect")]
    world.drop("a1.csv", "id,v\n1,a\n2,a\n")
    world.drop("a2.csv", "id,v\n3,b\n")
    # It is newer than the forced file that was loaded last, but older than u2.csv.
    world.drop("u3.csv", "id,v\n2,stale\n", at=FIRST_RUN + timedelta(hours=3, minutes=10))
    assert world.outcomes() == [("a1.csv", "duplicate", 0), ("a2.csv", "loaded", 1), ("u3.csv", "failed", 0)]


@pytest.mark.parametrize(
    ("file", "rows"),
    [
        ("a1.csv", []),
        ("u2.csv", ["a", "a", "forced"]),
        ("r2.csv", ["a"]),
        ("f.csv", ["a"]),
        ("p2.csv", ["a", "a"]),
    ],
)
def test_every_strategy_can_be_undone_and_reloaded(released, file, rows):
    world = released("format-2/at-rest")
    table = file[0]
    change(world, "undo", world.logs()["f"][1][-1].id if table == "f" else file)
    assert [row[1] for row in world.rows(table)] == rows
    if rows:
        change(world, "reload", table)
        assert [row[1] for row in world.rows(table)] == rows


@pytest.mark.parametrize("name", ["sealed-pages", "load-claimed", "load-logged", "reload-claimed", "reload-logged"])
def test_recorded_settings_get_todays_hash(released, name):
    world = released(f"format-2/{name}")
    world.run()
    integration = world.deployment().config.integrations["t"]
    head, deliveries = world.logs()["t"]
    assert {delivery.basis.settings for delivery in deliveries} == {settings_hash(integration)}
    assert head.settings[settings_hash(integration)] == dict(integration.row_settings)


def test_only_the_deliveries_of_a_dropped_table_are_lost(released):
    world = released("format-2/other-writers")
    for name in "gn":
        world.drop(f"{name}2.csv", "id,v\n3,b\n")
    world.run()
    logs = world.logs()
    assert [delivery.name for _, found in logs.values() for delivery in found if delivery.lost] == ["d1.csv", "g1.csv"]
    assert [table for table, (head, _) in logs.items() if head.gap] == []
    change(world, "reload", "d")
    assert world.rows("d") == [(1, "a"), (2, "a"), (3, "b")]
    for name in "kn":
        change(world, "undo", f"{name}1.csv")
        assert world.rows(name) == [(3, "b")]


def test_a_table_of_format_1_that_was_emptied_and_sent_its_files_again_holds_them_once(released):
    world = released("finished-folder")
    world.sql("DELETE FROM orders")
    assert world.load(world.text("Uploaded/20260826_orders_4.csv"), "orders_4.csv").status == "loaded"
    assert [effect for _, effect in effects(world, "orders")] == ["lost"] * 4 + ["in-effect"]


def test_a_loss_under_format_1_is_found_from_its_memory_and_the_count_of_rows(released):
    world = released("sent-again")
    assert effects(world, "t") == [("t1.csv", "lost"), ("t2.csv", "lost"), ("t1.csv", "in-effect")]
    change(world, "reload", "t")
    assert world.rows() == [(1,), (2,), (3,)]


def test_undo_spares_rows_that_are_older_than_dropload(released):
    world = released("format-2/other-writers")
    assert refusal(world, "undo", "o1.csv", table="o")["code"] == "changed-by-others"


def test_undo_of_an_append_leaves_the_rows_that_others_added(released):
    world = released("finished-folder")
    world.sql("INSERT INTO orders VALUES (99, 1)")
    # With unknown settings, nothing proves that the extra row is not one of this file's.
    assert refusal(world, "undo", "orders_4.csv", table="orders")["code"] == "changed-by-others"
    change(world, "undo", "orders_4.csv", "--accept", "changed-by-others")
    assert [row[0] for row in world.rows("orders")] == [1, 2, 3, 4, 5, 99]
    assert refusal(world, "reload", "orders", table="orders")["code"] == "changed-by-others"


@pytest.mark.parametrize("command", [["undo", "customers_4.csv"], ["reload", "customers"]])
def test_a_hand_update_of_rows_of_format_1_is_not_reverted_unasked(released, command):
    world = released("finished-folder")
    world.sql("UPDATE customers SET city = 'By hand' WHERE id = 1")
    assert refusal(world, *command, table="customers")["code"] == "changed-by-others"


def test_undo_does_not_delete_a_key_whose_earlier_file_has_left_the_history(released):
    world = released("finished-folder")
    for name in world.files("_dropload/history/customers/")[1:]:
        world.memory.remove(name)
    refusal(world, "undo", "customers_4.csv", table="customers")


@pytest.mark.parametrize("stage", ["claimed", "committed", "logged", "remembered"])
def test_a_killed_load_of_format_2_lands_once(released, stage):
    world = released(f"format-2/load-{stage}")
    assert world.outcomes() == [("t2.csv", "loaded", 2)]
    assert (world.rows(), world.commits(), world.mail()) == ([(1, "a"), (2, "b"), (3, "b")], 2, [])
    assert effects(world, "t") == [("t1.csv", "in-effect"), ("t2.csv", "in-effect")]
    change(world, "undo", "t2.csv")
    assert world.rows() == [(1, "a"), (2, "a")]


@pytest.mark.parametrize("stage", ["claimed", "committed", "remembered", "logged"])
def test_a_killed_undo_of_format_2_lands_once(released, stage):
    world = released(f"format-2/undo-{stage}")
    assert world.run().ok
    assert (world.rows(), world.files("_dropload/staging/")) == ([(1, "a"), (2, "a")], [])
    assert effects(world, "t") == [("t1.csv", "in-effect"), ("t2.csv", "undone")]
    assert world.sql("SELECT table_name FROM duckdb_tables() WHERE table_name LIKE '%replay%'") == []
    world.load("id,v\n1,c\n", "t3.csv")
    change(world, "undo", "t3.csv")
    assert world.rows() == [(1, "a"), (2, "a")]


@pytest.mark.parametrize("stage", ["claimed", "committed", "logged"])
def test_a_killed_reload_of_format_2_lands_once(released, stage):
    world = released(f"format-2/reload-{stage}")
    assert world.run().ok
    assert world.rows() == [(2, "b"), (3, "b")]
    change(world, "undo", "t2.csv")
    assert world.rows() == [(2, "a")]


def test_a_file_that_format_2_undid_is_not_the_last_load(released):
    world = released("format-2/at-rest")
    assert world.json("status")["a"]["last_file"] == "a1.csv"
    world.run()
    assert journal_of(world.memory, "main.a").read().progress_of("a").last_file == "a1.csv"


def test_a_failure_of_format_1_is_listed_for_its_mended_copy_to_clear(released):
    world = released("append-mailed")
    world.run()
    assert journal_of(world.memory, "main.t").read().has_failed("t3.csv")


def test_undo_clears_the_set_aside_rows_of_format_2(released):
    world = released("format-2/set-aside")
    assert "t1.csv.rejected.csv" in world.cli("status").stdout
    change(world, "reload", "t")
    assert world.rows() == [(1, "a"), (2, "a"), (3, "b")]
    change(world, "undo", "t1.csv")
    assert "t1.csv.rejected.csv" not in world.cli("status").stdout


def test_a_row_that_was_set_aside_before_a_reload_of_format_2_stays_aside(released):
    world = released("format-2/set-aside-reloaded")
    with world.editing_config() as config:
        config["integrations"]["t"]["filter"] = "v != 'z'"
    change(world, "reload", "t")
    assert world.rows() == [("1", "a"), ("2", "a"), ("x", "sent again")]
