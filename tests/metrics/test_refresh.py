"""Aggregates stay right when the config changes, a run dies, or the table is changed by hand."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from dropload.core.errors import Outage
from dropload.core.results import Report
from dropload.metrics.refresh import refresh
from tests.metrics.centre import application, call, configure, figures, file_of, integration, load, reader, stored_calls
from tests.metrics.test_recomputation import assert_stores_are_right
from tests.support.faults import Faults, Killed
from tests.support.world import MemoryWorld

OTHER_DAY = "2026-08-01T09:00:00Z"
CALLS_ONLY = {"metrics": {"calls": {"aggregate": "count"}, "talk": {"aggregate": "count"}}}


def by_hand(world, sql):
    world.deployment().warehouse.execute(sql)


def test_a_new_application_covers_earlier_rows_even_before_its_first_run(world):
    world.configure({"t": integration()})
    load(world, call(1), call(2, OTHER_DAY))
    configure(world)
    assert figures(world, "day", "calls", options=("--from", "2026-08-02")) == {"2026-08-22": 1}
    assert "worked out from its rows" in reader(world).notes[0]
    assert world.run().ok
    assert_stores_are_right(world)


@pytest.mark.parametrize(
    "before",
    [
        {"timezone": "Pacific/Honolulu"},
        {"interval": "PT4H"},
        {"source": CALLS_ONLY},
        {"source": {"groups": {"site": "team", "team": "site", "agent": "agent"}}},
        {"source": {"groups": {"site": "site"}}},
        {"source": {"filter": "id = 1"}},
        {},
    ],
)
def test_a_changed_definition_is_recomputed(world, before):
    configure(world, **before)
    load(world, call(1, "2026-08-22T09:45:00Z"), call(2, OTHER_DAY))
    configure(world, rollups=[["team"]])
    assert figures(world, "team", "talk") == {"red": 200}
    assert world.run().ok
    assert_stores_are_right(world)


def test_a_metric_may_read_a_column_that_the_table_has_yet_to_get(world):
    configure(world)
    load(world, call(1))
    wider = {"metrics": {"calls": {"aggregate": "count"}, "talk": {"aggregate": "sum", "value": "double"}}}
    applications = {"cc": {"inputs": {"t": {"time": "started", **wider}}}}
    world.configure({"t": integration(derive={"double": "2 * seconds"})}, applications=applications)
    assert world.run().ok
    load(world, call(2))
    assert figures(world, "day", "calls", "talk") == {"2026-08-22": (2, 200)}


def test_an_idle_run_makes_no_query_and_a_new_formula_needs_none(world):
    configure(world)
    load(world, call(1))
    configure(world, calculated={"twice": "2 * calls"}, hierarchy=[["team"]])
    world.later(hours=1)
    faults = Faults()
    assert refresh(faults.wrap(world.deployment())).ok
    assert faults.calls == ["bucket.get", "warehouse.revision"]


@pytest.mark.parametrize("strategy", ["append", "upsert", "replace_partitions"])
def test_a_load_leaves_other_days_alone(world, strategy):
    configure(world, strategy)
    load(world, call(1), call(2, OTHER_DAY))
    for table in ("t__interval__agent__site__team", "t__day__agent__site__team"):
        by_hand(world, f"UPDATE cc.{table} SET value = 99 WHERE day = '2026-08-01'")
    load(world, call(3), call(4))
    assert stored_calls(world) == {"2026-08-01": 99, "2026-08-22": 2 if strategy == "replace_partitions" else 3}
    assert world.cli("metrics", "cc", "--rebuild").output == "t: recomputed.\n"
    assert_stores_are_right(world)


@pytest.mark.parametrize("strategy", ["append", "upsert"])
def test_a_table_that_is_dropped_starts_its_figures_afresh(world, strategy):
    configure(world, strategy)
    load(world, call(1), call(2, OTHER_DAY))
    by_hand(world, "DROP TABLE t")
    assert world.json("metrics", "cc") == []
    load(world, call(3))
    assert_stores_are_right(world)


def test_rows_deleted_by_hand_show_at_once_and_are_stored_by_the_next_run(world):
    configure(world)
    load(world, call(1), call(2, OTHER_DAY))
    by_hand(world, "DELETE FROM t WHERE id = 2")
    assert figures(world, "day", "calls") == {"2026-08-22": 1}
    load(world, call(3))
    assert_stores_are_right(world)


@pytest.mark.parametrize("strategy", ["append", "upsert", "replace"])
@pytest.mark.parametrize("had_application", [False, True])
def test_a_commit_planned_under_an_older_config_may_land_later(world, strategy, had_application):
    configure(world, strategy, CALLS_ONLY) if had_application else world.configure({"t": integration(strategy)})
    load(world, call(1))
    world.drop("t2.csv", file_of(call(1, OTHER_DAY, team="blue")))
    assert world.statuses(Faults.on("warehouse.commit")) == {"t2.csv": "waiting"}
    configure(world, strategy)
    assert world.statuses() == {"t2.csv": "loaded"}
    assert figures(world, "team", "talk")["blue"] == 100
    assert world.run().ok
    assert_stores_are_right(world)


def test_an_input_that_was_out_of_the_config_for_a_time_is_recomputed(world):
    configure(world, "upsert")
    load(world, call(1))
    world.configure({"t": integration("upsert")}, applications={"other": application()})
    load(world, call(1, team="blue"))
    configure(world, "upsert")
    assert figures(world, "team", "calls") == {"blue": 1}
    assert world.run().ok
    assert_stores_are_right(world)


@pytest.mark.parametrize(("fault", "moment"), [(Killed, "before"), (Outage, "after")])
@pytest.mark.slow
def test_a_fault_at_any_write_of_a_recomputation_and_a_load_is_mended_by_the_next_run(fault, moment):
    start = MemoryWorld()
    configure(start, "upsert", CALLS_ONLY)
    load(start, call(1), call(2, OTHER_DAY))
    configure(start, "upsert")
    start.drop("t2.csv", file_of(call(2, team="blue"), call(3)))
    for wanted in count():
        world, writes = start.copy(), count()

        def hook(number, name, arguments, when, wanted=wanted, writes=writes):
            ours = name == "warehouse.commit" or (name == "bucket.put" and "metrics" in arguments[0])
            if ours and when == moment and next(writes) == wanted:
                raise fault("injected")

        faults = Faults(hook)
        with suppress(Killed):
            world.run(faults)
        assert world.run().ok
        assert figures(world, "team", "talk") == {"red": 200, "blue": 100}
        assert world.run().ok
        assert_stores_are_right(world)
        if not faults.fired:
            break
    assert wanted >= 5


def test_a_recomputation_that_keeps_killing_the_run_does_not_starve_the_loads(world):
    configure(world)
    world.drop("t.csv", file_of(call(1)))

    def run():
        return world.run(
            Faults.on("warehouse.commit", Killed, naming="target=TableSpec(table=Table(project='', dataset='cc'")
        )

    for _ in range(2):
        with pytest.raises(Killed):
            run()
    report = run()
    assert ([each.status for each in report.files], "only loads" in report.outages[0]) == (["loaded"], True)
    assert figures(world, "team", "calls") == {"red": 1}


def test_runs_that_overlap_count_each_row_once(world):
    world.configure({"t": integration()})
    load(world, call(0))
    configure(world)
    for number in range(1, 5):
        world.drop(f"t{number}.csv", file_of(call(number)))
    with ThreadPoolExecutor(3) as pool:
        assert all(report.ok for report in pool.map(lambda _: world.run(), range(3)))
    assert figures(world, "team", "calls") == {"red": 5}
    assert world.run().ok
    assert_stores_are_right(world)


def test_a_recomputation_that_fails_is_reported_and_holds_up_no_other_load(world):
    world.configure({"t": integration()})
    load(world, call(1, seconds=0))
    configure(world, source={"metrics": {"rate": {"aggregate": "max", "value": "1 / seconds"}}}, calculated={})
    world.drop("t2.csv", file_of(call(2)))
    report = world.run()
    assert "applications.cc.inputs.t: its figures could not be recomputed" in report.outages[0]
    assert [each.status for each in report.files] == ["loaded"]


def test_with_no_detail_rows_are_counted_and_not_stored(world):
    configure(world, source={"detail": "none"})
    assert load(world, call(1), call(2, seconds=400)).rows == 2
    load(world, call(3, seconds=50), name="t2.csv")
    assert world.rows() == []
    assert figures(world, "team", "calls", "shortest", "longest") == {"red": (3, 50, 400)}
    assert "no rows to search" in world.cli("metrics", "cc", "--detail", "t").stderr
    assert "no detail was kept" in world.cli("metrics", "cc", "--rebuild").output
    configure(world, rollups=[["team"]])
    load(world, call(4))
    assert stored_calls(world, "t__day__team") == {"2026-08-22": 4}


def test_with_no_detail_a_file_sent_twice_counts_once(world):
    configure(world, source={"detail": "none"})
    load(world, call(1))
    load(world, call(2), name="t2.csv")
    assert world.load(file_of(call(1))).status == "duplicate"
    assert stored_calls(world) == {"2026-08-22": 2}


def test_with_no_detail_a_changed_definition_loses_nothing_and_says_what_to_do(world):
    configure(world, source={"detail": "none"})
    load(world, call(1))
    configure(world, source={"detail": "none", "filter": "seconds > 0"})
    world.drop("t2.csv", file_of(call(2)))
    report = world.run()
    assert "--rebuild --force" in report.outages[0]
    assert report.files[0].errors[0].code == "no-detail-kept"
    assert [world.cli("metrics", "cc", *options).exit_code for options in ([], ["--rebuild"])] == [2, 2]
    assert world.cli("metrics", "cc", "--rebuild", "--force").exit_code == 0
    assert world.cli("retry").exit_code == 0
    assert figures(world, "team", "calls") == {"red": 2}


def test_a_rebuild_lets_rows_go_unstored_and_counts_them_all(world, monkeypatch):
    configure(world)
    load(world, call(1))
    configure(world, source={"detail": "none", "filter": "seconds > 0"})
    with monkeypatch.context() as patched:  # As if the refresh at the start of the run had failed.
        patched.setattr("dropload.metrics.refresh.refresh_before_loads", lambda *_: Report())
        (problem,) = world.load(file_of(call(2)), "t2.csv").errors
    assert problem.code == "figures-not-recomputed"
    for command in re.findall("`dropload (.*?)`", problem.message):
        assert world.cli(*command.split()).exit_code == 0
    assert figures(world, "team", "calls") == {"red": 2}


def test_figures_whose_rows_are_gone_are_never_recomputed_away(world):
    configure(world, source={"detail": "none"})
    load(world, call(1))
    configure(world, "replace")
    assert world.load(file_of(call(2))).errors[0].code == "no-detail-kept"
    assert stored_calls(world) == {"2026-08-22": 1}


def test_an_application_that_is_put_back_sees_the_upserts_it_missed(world):
    configure(world, "upsert")
    load(world, call(1))
    world.configure({"t": integration("upsert")})
    load(world, call(1, OTHER_DAY))
    configure(world, "upsert")
    assert figures(world, "day", "calls") == {"2026-08-01": 1}
    assert world.run().ok
    assert_stores_are_right(world)
