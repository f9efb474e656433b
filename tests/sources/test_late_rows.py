"""Rows that commit long after their time are reported once, and doing what the email says loads each of them once."""

from datetime import timedelta

import pytest

from tests.sources.marts import REPLACE, UPSERT, no_time
from tests.support.configs import NOW

SCHEME = "id:INTEGER, stamped:TIMESTAMP, note:STRING"
CHUNKS = {"table": "facts", "filter": "ts BETWEEN :start_ts AND :end_ts", "days_back": 35}
BY_DAY = {"insert_strategy": "replace_partitions", "partition_by": "stamped"}
WAYS = {
    "append": (CHUNKS, {}),
    "append by id": (CHUNKS | {"id_column": "id", "chunk_size": "P1M"}, {}),
    "upsert": (CHUNKS, UPSERT),
    "replace_partitions": (CHUNKS | {"chunk_size": "P7D"}, BY_DAY),
    "updated_column": ({"table": "facts", "updated_column": "stamped"}, UPSERT),
}


def add(mart, **days_ago):
    """Add rows by id, as in `n3=20` for the row 3 of twenty days before NOW."""
    with_no_zone = "DATETIME" if mart.engine == "mysql" else "TIMESTAMP"
    mart.sql(f"CREATE TABLE IF NOT EXISTS facts (id INTEGER, ts BIGINT, stamped {with_no_zone}, note TEXT)")
    for name, days in days_ago.items():
        moment = NOW - timedelta(days=days)
        mart.sql(f"INSERT INTO facts VALUES ({name[1:]}, {int(moment.timestamp())}, '{moment:%F %T}', 'a')")


def run_days(world, days):
    for _ in range(days):
        world.later(days=1)
        assert world.run().ok


def run_the_mailed_command(world):
    assert world.cli(*world.mail_text().rpartition("run: dropload ")[2].split()[:3]).exit_code == 0


@pytest.mark.parametrize("way", WAYS)
def test_following_the_mail_loads_what_is_missing(world, mart, way):
    source, settings = WAYS[way]
    add(mart, n0=33, n1=20, n2=3, n3=0.2)
    mart.pull(source, SCHEME, **settings)
    world.run()
    run_days(world, 3)
    assert not world.mail()
    add(mart, n4=20, n5=26, n6=0.5)
    run_days(world, 2)
    assert mart.ids() == [0, 1, 2, 3]
    assert len(world.mail()) == world.mail_text().count("has gained 3 rows") == 1
    for _ in range(2):
        run_the_mailed_command(world)
        assert world.run().ok
        assert mart.ids() == list(range(7))
    run_days(world, 1)
    assert (mart.ids(), len(world.mail())) == (list(range(7)), 1)


@pytest.mark.parametrize("deleted", ["1", "1, 2"])
@pytest.mark.parametrize("way", WAYS)
def test_deleted_rows_do_not_hide_a_late_one(world, sqlite, way, deleted):
    source, settings = WAYS[way]
    add(sqlite, n0=5, n1=5, n2=5, n3=0.2)
    sqlite.pull(source, SCHEME, **settings)
    world.run()
    sqlite.sql(f"DELETE FROM facts WHERE id IN ({deleted})")
    add(sqlite, n4=5)
    run_days(world, 2)
    assert len(world.mail()) == world.mail_text().count("has gained 1 row ") == 1
    if way == "append":  # With no id, it may be a changed copy of a row that was loaded.
        assert "set 'insert_strategy' to 'upsert'" in world.mail_text()
        sqlite.pull(source, SCHEME, **UPSERT)
        run_days(world, 1)
    run_the_mailed_command(world)
    run_days(world, 2)
    assert (sqlite.ids().count(4), sqlite.ids().count(0), len(world.mail())) == (1, 1, 1)


@pytest.mark.parametrize("way", WAYS)
def test_deleted_rows_and_a_new_column_are_no_late_rows(world, sqlite, way):
    source, settings = WAYS[way]
    add(sqlite, n0=5, n1=5, n2=0.2)
    sqlite.pull(source, SCHEME, **settings)
    world.run()
    sqlite.sql("DELETE FROM facts WHERE id = 0")
    run_days(world, 1)
    sqlite.sql("ALTER TABLE facts ADD COLUMN extra TEXT")
    sqlite.pull(source, f"{SCHEME}, extra:STRING", **settings)
    run_days(world, 1)
    assert "has gained" not in world.mail_text()


def test_a_row_that_changed_again_does_not_hide_a_late_one(world, sqlite):
    source, settings = WAYS["updated_column"]
    add(sqlite, n0=5, n1=5, n2=0.2)
    sqlite.pull(source, SCHEME, **settings)
    world.run()
    sqlite.sql(f"UPDATE facts SET stamped = '{NOW:%F %T}' WHERE id = 0")
    run_days(world, 1)
    assert not world.mail()
    add(sqlite, n3=5)
    run_days(world, 1)
    run_the_mailed_command(world)
    world.run()
    assert sqlite.ids() == [0, 1, 2, 3]


def test_totals_for_each_chunk_are_not_compared_with_those_of_a_whole_day(world, sqlite):
    add(sqlite, n0=3.1, n1=3.2)
    sqlite.sql("INSERT INTO facts SELECT id, ts, stamped, 'b' FROM facts WHERE id = 0")
    query = "SELECT note, COUNT(*) AS n FROM facts WHERE ts >= :start_ts AND ts < :end_ts GROUP BY note"
    sqlite.pull({"query": query, "days_back": 4, "chunk_size": "PT1H"}, "note:STRING, n:INTEGER")
    world.run()
    run_days(world, 1)
    assert (len(world.rows()), world.mail()) == (3, [])


@pytest.mark.parametrize("settings", [{}, UPSERT, BY_DAY], ids=str)
def test_frequent_runs_raise_no_false_alarm_and_leave_no_hour_unwatched(world, sqlite, settings):
    add(sqlite, **{f"n{number}": -number / 8 for number in range(16)})
    sqlite.pull(CHUNKS | {"days_back": 1, "chunk_size": "PT5H", "delay": "PT0S"}, SCHEME, **settings)
    for _ in range(12):
        world.run()
        world.later(hours=7)
    assert not world.mail()
    sqlite.sql("INSERT INTO facts SELECT id + 16, ts, stamped, note FROM facts")
    run_days(world, 1)
    assert "has gained 16 rows" in world.mail_text()
    run_the_mailed_command(world)
    while "waiting" in world.statuses(limits=no_time()).values():
        pass
    assert sqlite.ids() == list(range(32))


def test_replace_needs_no_mail(world, sqlite):
    add(sqlite, n0=3)
    sqlite.pull(CHUNKS, SCHEME, **REPLACE)
    world.run()
    add(sqlite, n1=20)
    run_days(world, 1)
    assert (sqlite.ids(), world.mail()) == ([0, 1], [])


def test_a_late_row_that_equals_a_loaded_one_is_appended(world, sqlite):
    add(sqlite, n0=3)
    sqlite.pull(CHUNKS, SCHEME)
    world.run()
    add(sqlite, n0=3)
    run_days(world, 1)
    run_the_mailed_command(world)
    world.run()
    assert sqlite.ids() == [0, 0]


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_row_that_changed_is_not_appended_again(world, sqlite, has_ids):
    source = CHUNKS | ({"id_column": "id"} if has_ids else {})
    add(sqlite, n0=3, n1=3)
    sqlite.pull(source, SCHEME)
    world.run()
    sqlite.sql("UPDATE facts SET note = 'b' WHERE id = 0")
    add(sqlite, n2=3)
    run_days(world, 1)
    run_the_mailed_command(world)
    world.run()
    assert ("'upsert'" in world.mail_text()) != has_ids
    if not has_ids:
        assert sqlite.ids() == [0, 1]
        sqlite.pull(source, SCHEME, **UPSERT)
        run_the_mailed_command(world)
        world.run()
    assert sqlite.ids() == [0, 1, 2]


def test_prints_are_deleted_once_their_day_is_no_longer_watched(world, sqlite):
    add(sqlite, n0=3)
    sqlite.pull(CHUNKS, SCHEME)
    world.run()
    assert len(world.files("_dropload/prints")) == 1
    world.later(days=31)
    world.run()
    assert not world.files("_dropload/prints")
