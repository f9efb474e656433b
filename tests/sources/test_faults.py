"""Faults lose and repeat no row, and someone hears of them once."""

from contextlib import suppress

import pytest

from dropload.app.run import run_once
from tests.sources.marts import REPLACE, UPSERT, Mart, only_error
from tests.support.configs import KEY
from tests.support.faults import Faults, Killed
from tests.support.sweeps import after_a_fault_at_any_call
from tests.support.tiers import slow_except
from tests.support.world import MemoryWorld

IN_RANGES = {"id_column": "id", "chunk_rows": 2}
TIMED = "id:INTEGER, updated:TIMESTAMP"
DAYS = "SELECT * FROM tickets WHERE 1787356800 + id * 30000 >= :start_ts AND 1787356800 + id * 30000 < :end_ts"
MODES = {
    "ids": (IN_RANGES, {}),
    "changes": (IN_RANGES | {"updated_column": "updated"}, UPSERT),
    "windows": ({"query": DAYS, "start_date": "2026-08-22"}, {}),
    "replace": (IN_RANGES, REPLACE),
}


@pytest.fixture
def small_commits(monkeypatch):
    monkeypatch.setattr("dropload.pipeline.pull.pieces.SECONDS_A_COMMIT", 0)


@pytest.mark.usefixtures("one_thread", "small_commits")
@pytest.mark.parametrize("mode", slow_except(MODES, "ids"))
def test_a_fault_at_any_call_loses_and_repeats_nothing(mode):
    source, settings = MODES[mode]
    start = MemoryWorld()
    Mart(start).tickets([1, 2, 3])
    Mart(start).pull(source, **settings)
    for world in after_a_fault_at_any_call(start, run_once, more_calls_than=30):
        assert mode != "replace" or Mart(world).ids() in ([], [1, 2, 3])
        assert world.run().ok
        assert Mart(world).ids() == [1, 2, 3]
        assert world.files("_dropload/staging") == world.files("_dropload/held") == world.mail() == []


@pytest.mark.parametrize("call", ["bucket.create", "warehouse.commit"])
@pytest.mark.parametrize("mode", MODES)
def test_a_run_that_sleeps_while_another_takes_over_repeats_nothing(world, sqlite, mode, call):
    source, settings = MODES[mode]
    sqlite.tickets([1, 2, 3])
    sqlite.pull(source, **settings)
    others = []

    def fall_asleep(number, name, arguments, when):
        if name == call and not others:
            others.append(world.run())
            world.later(hours=1)
            others.append(world.run())

    world.run(Faults(fall_asleep))
    assert [each.busy for each in others] == [True, False]
    assert sqlite.ids() == [1, 2, 3]


def test_a_source_that_is_down_is_mailed_once_after_three_runs_over_two_hours(world, sqlite):
    sqlite.pull(IN_RANGES)
    for mails in (0, 0, 1, 1):
        assert not world.run().ok
        assert len(world.mail()) == mails
        world.later(hours=1)
    assert "no SQLite database" in world.mail_text()
    assert "no SQLite database" in world.json("status")["t"]["waiting_on"]
    sqlite.tickets([1])
    assert world.run().ok
    assert world.json("status")["t"]["waiting_on"] is None


def test_a_source_that_keeps_killing_the_run_is_mailed_and_lets_others_load(world, sqlite):
    sqlite.tickets([1])
    other = {"u": {"source": {"connection": "mart", "table": "tickets"}, "scheme": "id:INTEGER"}}
    sqlite.pull(IN_RANGES, others=other)
    for _ in range(4):
        with suppress(Killed):
            world.run(Faults.on("bucket.create", Killed, naming="staging/main.t/"))
        world.later(hours=1)
    assert "was killed" in world.mail_text()
    assert world.rows("u") == [(1,)]


@pytest.mark.parametrize(
    ("settings", "breaking"),
    [({}, "updated = 'never'"), ({"derive": {"x": "1 / IF(updated IS NULL, 0, 1)"}}, "updated = NULL")],
    ids=["refused in reading", "refused by the warehouse"],
)
def test_bad_data_is_mailed_once_and_holds_the_savepoint(world, sqlite, settings, breaking):
    sqlite.pull(IN_RANGES, TIMED, **settings)
    for mails, ids in ((1, [1, 2, 3]), (2, [4, 5, 6])):
        sqlite.tickets(ids)
        sqlite.sql(f"UPDATE tickets SET {breaking} WHERE id = {ids[1]}")
        for _ in range(3):
            assert world.statuses() == {"mart.tickets": "failed"}
            world.later(hours=1)
        assert (len(world.mail()), world.json("status")["t"]["status"]) == (mails, "Failed")
        sqlite.sql("UPDATE tickets SET updated = '2026-08-01'")
        assert world.run().ok
        assert sqlite.ids() == list(range(1, ids[-1] + 1))


def test_deleting_the_bad_row_ends_the_failure(world, sqlite):
    sqlite.tickets([1])
    sqlite.pull(IN_RANGES, TIMED)
    world.run()
    sqlite.tickets([2], "never")
    world.run()
    sqlite.sql("DELETE FROM tickets WHERE id = 2")
    world.run()
    assert world.json("status")["t"]["status"] == "Data Received"


def test_rows_set_aside_are_mailed_once_though_they_are_read_again(world, sqlite):
    sqlite.tickets([1], "never")
    sqlite.pull(MODES["changes"][0], TIMED, max_bad_rows=5, **UPSERT)
    for new in (2, 3):
        sqlite.tickets([new])
        (result,) = world.run().files
    assert (result.bad_rows, len(world.mail()), sqlite.ids()) == (1, 1, [2, 3])
    sqlite.tickets([4], "nor this")
    world.run()
    assert len(world.mail()) == 2


@pytest.mark.on_disk
def test_an_anonymized_value_is_stored_and_shown_nowhere(world, mart):
    mart.tickets([1, 2])
    mart.sql("UPDATE tickets SET state = 'Ada-Lovelace'")
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "state", "type": "STRING", "anonymize": True}]
    mart.pull(IN_RANGES, scheme, top={"anonymize_key": KEY})
    world.run()
    assert [len(state) for _, state in world.rows()] == [64, 64]
    if mart.engine == "mysql":  # this message puts no quotes around the value
        mart.sql(
            "CREATE FUNCTION f(v TEXT) RETURNS INT BEGIN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = v; RETURN 1; END"
        )
    quoting = {"sqlite": "json_extract('{}', state)", "postgresql": "state::integer", "mysql": "f(state)"}[mart.engine]
    mart.pull(IN_RANGES | {"filter": f"{quoting} = 1"}, scheme, top={"anonymize_key": KEY})
    assert "Lovelace" not in only_error(world.run()).message
    assert not any(b"Lovelace" in path.read_bytes() for path in world.bucket.rglob("*") if path.is_file())


@pytest.mark.services
def test_a_statement_that_outlasts_the_timeout_is_an_outage(world, postgres):
    connections = {"mart": {"url": postgres.url, "timeout": 1}}
    postgres.pull({"query": "SELECT 1 AS id FROM pg_sleep(60)"}, "id:INTEGER", top={"connections": connections})
    assert "statement timeout" in only_error(world.run()).message


@pytest.mark.services
def test_a_connection_lost_within_a_stream_loads_nothing(world, postgres):
    lost = "CASE WHEN id = 50 THEN pg_terminate_backend(pg_backend_pid()) END"
    postgres.pull({"query": f"SELECT id, {lost} FROM generate_series(1, 99) AS id", "chunk_rows": 10}, "id:INTEGER")
    assert only_error(world.run()).code == "outage"
    assert world.rows() == []
