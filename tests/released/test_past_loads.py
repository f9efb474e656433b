"""What the release loaded is still known."""

from datetime import UTC, date, datetime

LONG_AGO = datetime(2026, 8, 1, tzinfo=UTC)


def test_the_same_file_again_is_a_duplicate(released):
    world = released("at-rest")
    assert (world.load("id\n1\n", "t1.csv").status, world.rows()) == ("duplicate", [(1,)])


def test_late_files_overwrite_nothing_and_are_dated_by_the_last_look(released):
    world = released("at-rest", minutes_later=2 * 24 * 60)
    world.drop("r0.csv", "id\n0\n", at=LONG_AGO)
    world.drop("u0.csv", "id\n0\n", at=LONG_AGO)
    assert world.outcomes() == [("r0.csv", "superseded", 0), ("u0.csv", "failed", 0)]
    assert world.rows("r") == world.rows("u") == [(1,)]
    assert {"Uploaded/20260823_r0.csv", "Failed/20260823_u0.csv"} <= set(world.files())


def test_load_once_takes_only_the_files_that_were_there(released):
    world = released("load-once")
    world.drop("t3.csv", "id\n3\n")
    assert world.outcomes() == [("t2.csv", "loaded", 1)]
    assert (world.rows(), world.json("status")["t"]["status"]) == ([(1,), (2,)], "Completed")


def test_four_days_of_append_and_upsert(released):
    world = released("finished-folder")
    assert world.warehouse_calls_of_a_run() == []
    assert world.history() == [
        ("customers_1.csv", "loaded", 2, "Uploaded/20260823_customers_1.csv"),
        ("customers_2.csv", "loaded", 2, "Uploaded/20260824_customers_2.csv"),
        ("customers_3.csv", "loaded", 1, "Uploaded/20260824_customers_3.csv"),
        ("customers_4.csv", "loaded", 2, "Uploaded/20260826_customers_4.csv"),
        ("events.csv", "loaded", 1, "Uploaded/20260824_events.csv"),
        ("events.csv", "loaded", 2, "Uploaded/20260823_events.csv"),
        ("events_a.csv", "loaded", 1, "Uploaded/20260825_events_a.csv"),
        ("events_b.csv", "loaded", 2, "Uploaded/20260825_events_b.csv"),
        ("events_c.csv", "failed", 0, "Failed/20260826_events_c.csv"),
        ("orders_1.csv", "duplicate", 0, "Uploaded/20260825_orders_1.csv"),
        ("orders_1.csv", "loaded", 2, "Uploaded/20260823_orders_1.csv"),
        ("orders_2.csv", "failed", 0, "Failed/20260824_orders_2.csv"),
        ("orders_2.csv", "loaded", 2, "Uploaded/20260824_orders_2.csv"),
        ("orders_3.csv", "loaded", 1, "Uploaded/20260825_orders_3.csv"),
        ("orders_4.csv", "loaded", 1, "Uploaded/20260826_orders_4.csv"),
    ]
    standings = world.json("status").items()
    assert {name: (it["status"], it["last_load"], it["last_file"], it["last_rows"]) for name, it in standings} == {
        "orders": ("Data Received", "2026-08-26T10:00:00Z", "orders_4.csv", 1),
        "events": ("Failed", "2026-08-25T10:00:00Z", "events_b.csv", 2),
        "customers": ("Data Received", "2026-08-26T10:00:00Z", "customers_4.csv", 2),
    }
    world.drop("orders_5.csv", "id,amount\n8,80\n")
    world.drop("events_d.csv", "id,kind\n4,open\n")
    world.drop("customers_5.csv", "id,city\n2,Nice\n")
    assert world.run().ok
    assert world.rows("orders") == [(1, 10.5), (2, 20), (3, 30), (4, 40), (5, 50), (7, 70), (8, 80)]
    assert [row[0] for row in world.rows("events")] == [1, 1, 2, 2, 3, 3, 4]
    assert world.rows("customers") == [(1, "Linz"), (2, "Nice"), (3, "Kyiv"), (4, "Cork")]


def test_history_keeps_every_detail(released):
    (entry,) = (each for each in released("finished-folder").json("history") if each["file"] == "orders_3.csv")
    (error,) = entry["errors"]
    assert (error["line"], error["column"], error["value"], error["code"]) == (3, "amount", "z", "not-a-number")
    assert (entry["at"], entry["integration"], entry["table"]) == ("2026-08-25T10:00:00Z", "orders", "orders")
    assert (entry["bad_rows"], entry["report"], entry["rejects"]) == (
        1,
        "Uploaded/20260825_orders_3.csv.errors.csv",
        "Uploaded/20260825_orders_3.csv.rejected.csv",
    )


def test_history_keeps_what_was_remarked_about_a_file(released):
    (entry,) = released("remarks").json("history")
    assert (entry["rows"], entry["rows_left_out"], entry["repeats"][0]["count"]) == (1, 1, 5)
    assert "extra" in entry["notes"][0]


def test_four_days_of_replace_and_replace_partitions(released):
    world = released("finished-cloud")
    assert world.warehouse_calls_of_a_run() == []
    assert world.history() == [
        ("prices.csv", "loaded", 2, "Uploaded/20260823_prices.csv"),
        ("prices.csv", "loaded", 2, "Uploaded/20260824_055004_prices.csv"),
        ("prices.csv", "loaded", 3, "Uploaded/20260826_prices.csv"),
        ("prices.csv", "superseded", 0, "Uploaded/20260824_prices.csv"),
        ("readings_1.csv", "loaded", 2, "Uploaded/20260823_readings_1.csv"),
        ("readings_2.csv", "loaded", 2, "Uploaded/20260824_readings_2.csv"),
        ("readings_3.csv", "loaded", 2, "Uploaded/20260825_readings_3.csv"),
        ("sales_1.csv", "loaded", 2, "Uploaded/20260823_sales_1.csv"),
        ("sales_2.csv", "failed", 0, "Failed/20260824_sales_2.csv"),
        ("sales_2.csv", "loaded", 2, "Uploaded/20260824_sales_2.csv"),
        ("sales_3.csv", "loaded", 2, "Uploaded/20260825_sales_3.csv"),
        ("sales_4.csv", "loaded", 1, "Uploaded/20260825_sales_4.csv"),
        ("sales_5.csv", "loaded", 1, "Uploaded/20260826_sales_5.csv"),
    ]
    world.drop("sales_6.csv", "day,n\n2026-08-25,9\n")
    assert world.outcomes() == [("sales_6.csv", "loaded", 1)]
    assert world.rows("sales") == [(date(2026, 8, day), n) for day, n in ((21, 1), (22, 3), (23, 5), (24, 7), (25, 9))]
    assert world.rows("prices") == [("a", 7), ("c", 8), ("d", 9)]
    assert [n for _, n in world.rows("readings")] == [1, 3, 5, 6]
