"""However a query compares with :start_ts and :end_ts, a row on the edge of two chunks loads once."""

from datetime import UTC, datetime, timedelta

import pytest

from dropload.core.errors import ConfigError
from dropload.sources.sql.bounds import half_open
from dropload.sources.sql.overlap import chunks_may_overlap
from tests.sources.marts import REPLACE, UPSERT, no_time
from tests.support.configs import NOW

AUGUST_21 = int(datetime(2026, 8, 21, tzinfo=UTC).timestamp())
BETWEEN = "SELECT id FROM facts WHERE ts BETWEEN :start_ts AND :end_ts"
BY_DAY = {"insert_strategy": "replace_partitions", "partition_by": "stamped"}


def add(mart, *times):
    """A row at each of these epoch seconds, numbered from 0."""
    rows = (
        f"({n}, {int(at)}, {round(at * 1000)}, '{datetime.fromtimestamp(at, UTC).isoformat()}')"
        for n, at in enumerate(times)
    )
    mart.sql("CREATE TABLE IF NOT EXISTS facts (id INTEGER, ts BIGINT, ms BIGINT, stamped TEXT)")
    mart.sql(f"INSERT INTO facts VALUES {', '.join(rows)}")


def around_midnight(mart):
    add(mart, *(AUGUST_21 + seconds for seconds in (-86400, -1, -0.5, 0, 0.5, 1, 86400)))


@pytest.mark.parametrize(
    "query",
    [
        BETWEEN,
        "SELECT id FROM facts f WHERE f.ms between (:start_ts * 1000) /* ms */ and (:end_ts * 1000) ORDER BY 1",
        "SELECT id FROM facts WHERE ts >= :start_ts AND ts <= :end_ts",
        "SELECT id FROM facts WHERE :end_ts>=ts AND :start_ts<=ts",
        "SELECT id FROM facts WHERE ts > :start_ts AND ts < :end_ts",
        "SELECT id FROM facts WHERE ts BETWEEN :start_ts AND :end_ts - 1",
        "SELECT id FROM facts WHERE ts + 60 BETWEEN :start_ts + 60 AND :end_ts + 60",
        "SELECT id FROM facts WHERE CASE WHEN id >= 0 AND ts > 0 THEN ts ELSE 0 END BETWEEN :start_ts AND :end_ts",
        f"{BETWEEN} AND id < 3 UNION ALL {BETWEEN} AND id BETWEEN 3 AND 9",
        "WITH s AS (SELECT :start_ts AS lo, :end_ts AS hi) SELECT id FROM facts JOIN s ON ts BETWEEN s.lo AND s.hi",
    ],
)
def test_each_row_loads_once(world, mart, query):
    around_midnight(mart)
    mart.pull({"query": query, "start_date": "2026-08-20"}, "id:INTEGER")
    assert world.run().ok
    assert mart.ids() == list(range(7))


@pytest.mark.parametrize("settings", [{}, REPLACE, UPSERT, BY_DAY], ids=str)
@pytest.mark.parametrize("condition", ["ts BETWEEN :start_ts AND :end_ts", "ts > :start_ts AND ts <= :end_ts"])
def test_a_filter_under_each_strategy_and_over_several_runs(world, sqlite, settings, condition):
    add(sqlite, *(AUGUST_21 + hours * 3600 for hours in range(-23, 62)))
    source = {"table": "facts", "filter": condition, "start_date": "2026-08-20", "id_column": "id"}
    sqlite.pull(source, "id:INTEGER, stamped:TIMESTAMP", **settings)
    for _ in range(2):
        while "waiting" in world.statuses(limits=no_time()).values():
            pass
        world.later(hours=5)
    assert sqlite.ids() == list(range(85))


THROUGH_A_CTE = (
    "WITH s (lo, hi) AS (SELECT :start_ts, :end_ts) SELECT id, ts, stamped FROM facts, s WHERE ts BETWEEN lo AND hi"
)
PAIR = "ts >= :start_ts AND ts < :end_ts"


@pytest.mark.parametrize(
    "query",
    [
        THROUGH_A_CTE,
        "WITH s AS (SELECT :start_ts lo, :end_ts hi) SELECT id FROM facts, s WHERE ts BETWEEN lo AND hi",
        "WITH s AS (SELECT :start_ts AS lo, :end_ts AS hi FROM one) SELECT id FROM facts, s WHERE ts BETWEEN lo AND hi",
        "WITH s AS (SELECT :start_ts AS lo, :end_ts AS hi) SELECT f.* FROM s, calls(lo, hi) f",
        "SET @lo = :start_ts, @hi = :end_ts; SELECT id FROM facts WHERE ts BETWEEN @lo AND @hi",
        "SELECT * FROM calls(:start_ts, :end_ts)",
        "SELECT calls(:start_ts, :end_ts) AS id",
        "CALL calls(:start_ts, :end_ts)",
        "EXEC calls :start_ts, :end_ts",
        f"{BETWEEN} UNION ALL SELECT id FROM calls(:start_ts, :end_ts)",
        f"SELECT id FROM calls(:start_ts, :end_ts) UNION ALL {BETWEEN}",
        f"WITH a AS ({BETWEEN}) SELECT * FROM calls(:start_ts, :end_ts) LEFT JOIN a USING (id)",
        "SELECT id FROM facts WHERE ts >= :start_ts - 60 AND ts <= :end_ts + 60",
        "SELECT id FROM facts WHERE ts >= floor(:start_ts) AND ts < end_of_day(:end_ts)",
        "SELECT id FROM facts WHERE ended >= :start_ts AND began <= :end_ts",
        "SELECT id FROM facts WHERE ts >= :start_ts OR ts < :end_ts",
        f"SELECT id FROM facts WHERE ({PAIR}) OR (updated BETWEEN :start_ts AND :end_ts)",
    ],
)
def test_bounds_that_cannot_be_followed_may_overlap(query):
    assert chunks_may_overlap(query, None)
    assert not chunks_may_overlap(query, PAIR)


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT * FROM calls(:start_ts, :end_ts) WHERE {PAIR}",
        f"WITH c AS (SELECT * FROM calls(:start_ts, :end_ts)) SELECT * FROM c WHERE ({PAIR})",
        f"WITH c AS ({BETWEEN}) SELECT :start_ts AS chunk, COUNT(*) AS n FROM c",
        f"SELECT id FROM facts WHERE {PAIR} AND (a OR b) AND valid_from <= :end_ts",
        "SELECT id FROM facts WHERE (at >= to_timestamp(:start_ts)) AND (at <= to_timestamp(:end_ts))",
        "WITH s AS (SELECT to_timestamp(:start_ts) AS lo, to_timestamp(:end_ts) AS hi), "
        "c AS (SELECT id FROM facts, s WHERE at BETWEEN s.lo AND s.hi) SELECT * FROM c",
    ],
)
def test_a_pair_of_comparisons_keeps_chunks_apart(query):
    assert not chunks_may_overlap(query, None)


@pytest.mark.parametrize("settings", [{}, REPLACE, BY_DAY], ids=str)
@pytest.mark.parametrize("way_on", ["upsert", "filter"])
def test_hidden_bounds_are_refused_and_either_way_on_loads_each_row_once(world, sqlite, settings, way_on):
    around_midnight(sqlite)
    source, scheme = {"query": THROUGH_A_CTE, "start_date": "2026-08-20"}, "id:INTEGER, stamped:TIMESTAMP"
    sqlite.pull(source, scheme, **settings)
    with pytest.raises(ConfigError, match=f"`{PAIR}`.*'upsert'"):
        world.run()
    if way_on == "upsert":
        sqlite.pull(source, scheme, **UPSERT)
    else:
        sqlite.pull(source | {"filter": PAIR}, scheme, **settings)
    assert world.run().ok
    assert sqlite.ids() == list(range(7))


def test_totals_per_chunk_count_a_row_once(world, sqlite):
    around_midnight(sqlite)
    query = "SELECT :start_ts AS id, COUNT(*) AS n FROM facts WHERE ts BETWEEN :start_ts AND :end_ts"
    sqlite.pull({"query": query, "start_date": "2026-08-20"}, "id:INTEGER, n:INTEGER", **UPSERT)
    world.run()
    assert [n for _, n in world.rows()] == [3, 3, 1, 0]


@pytest.mark.parametrize(("settings", "today"), [({}, []), (UPSERT, [1])], ids=str)
def test_a_comparison_of_days_gives_today_only_where_it_is_read_again(world, sqlite, settings, today):
    add(sqlite, AUGUST_21, NOW.timestamp() - 7200)
    days = "date(stamped) BETWEEN date(:start_ts, 'unixepoch') AND date(:end_ts, 'unixepoch')"
    sqlite.pull({"table": "facts", "filter": days, "start_date": "2026-08-20"}, "id:INTEGER", **settings)
    for expected in ([0, *today], [0, 1]):
        world.run()
        assert sqlite.ids() == expected
        world.later(days=1)


@pytest.mark.parametrize(
    "sql",
    [
        "ts >= :start_ts AND ts < :end_ts AND valid_from <= :end_ts",
        "ts NOT BETWEEN :start_ts AND :end_ts",
        "ts >= :start_ts - 60 AND ts <= :end_ts + 60",
        "note = 'BETWEEN :start_ts AND :end_ts' -- ts BETWEEN :start_ts AND :end_ts",
        "SELECT :start_ts AS lo, :end_ts AS hi FROM shifts WHERE at BETWEEN lo AND hi",
        "NOT ts BETWEEN :start_ts AND :end_ts",
        "ts BETWEEN",
    ],
)
def test_other_comparisons_are_left_as_written(sql):
    assert half_open(sql, start_was_read=False, keep_end=False, may_end_closed=True) == sql


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("WHERE t BETWEEN :start_ts AND :end_ts WITH UR", "WHERE t >= :start_ts AND t < :end_ts WITH UR"),
        ("t BETWEEN SYMMETRIC f(:start_ts::int) AND f(:end_ts)", "t >= f(:start_ts::int) AND t < f(:end_ts)"),
        ("a OR [s t].end BETWEEN :start_ts AND :end_ts", "a OR [s t].end >= :start_ts AND [s t].end < :end_ts"),
    ],
)
def test_other_databases_spellings(written, meant):
    assert half_open(written, start_was_read=False, keep_end=False, may_end_closed=True) == meant


@pytest.mark.parametrize("late", [timedelta(seconds=1), timedelta(minutes=59)], ids=str)
@pytest.mark.parametrize("settings", [{}, UPSERT, BY_DAY], ids=str)
@pytest.mark.parametrize(
    "span", [{"start_date": "2026-08-20"}, {"days_back": 1}, {"days_back": 1, "end_date": NOW.isoformat()}], ids=str
)
def test_a_row_that_commits_after_a_run_lands_once(world, sqlite, settings, span, late):
    add(sqlite, NOW.timestamp() - 7200)
    sqlite.pull({"query": BETWEEN.replace("id", "*"), **span}, "id:INTEGER, stamped:TIMESTAMP", **settings)
    world.run()
    add(sqlite, (NOW - late).timestamp())
    sqlite.sql("UPDATE facts SET id = rowid")
    for _ in range(3):
        world.later(minutes=30)
        assert world.run().ok
    assert [stamped for _, stamped in world.rows()].count(NOW - late) == 1


@pytest.mark.parametrize(
    ("query", "late", "mails"),
    [
        (BETWEEN, [], 0),
        (BETWEEN, [-3, -20], 1),
        ("SELECT COUNT(*) AS id FROM facts WHERE ts BETWEEN :start_ts AND :end_ts GROUP BY ts / 86400", [], 0),
    ],
)
def test_rows_later_than_the_delay_are_mailed_once(world, mart, query, late, mails):
    add(mart, *(NOW.timestamp() + hours * 3600 for hours in range(-40, 60)))
    mart.pull({"query": query, "days_back": 1, "chunk_size": "PT5H"}, "id:INTEGER")
    world.run()
    add(mart, 0, *(NOW.timestamp() + hours * 3600 for hours in late))
    for _ in range(5):
        world.later(hours=13)
        assert world.run().ok
    assert len(world.mail()) == world.mail_text().count("has gained 2 rows") == mails


def test_a_pull_that_begins_now_is_not_outrun_by_its_own_start(world, sqlite):
    add(sqlite, NOW.timestamp() - 1, NOW.timestamp() + 1)
    sqlite.pull({"query": BETWEEN, "days_back": 0}, "id:INTEGER")
    for _ in range(3):
        world.run()
        world.later(hours=1)
    assert sqlite.ids() == [1]


def test_load_once_does_not_stay_behind(world, sqlite):
    add(sqlite, NOW.timestamp() - 1)
    sqlite.pull({"query": BETWEEN, "days_back": 1}, "id:INTEGER", load_once=True)
    world.run()
    assert sqlite.ids() == [0]


def test_a_savepoint_set_by_hand_takes_the_row_at_it(world, sqlite):
    around_midnight(sqlite)
    sqlite.pull({"query": BETWEEN, "start_date": "2026-08-20"}, "id:INTEGER")
    world.cli("savepoints", "set", "t", "2026-08-21")
    world.run()
    assert sqlite.ids() == [3, 4, 5, 6]
