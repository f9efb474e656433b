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
