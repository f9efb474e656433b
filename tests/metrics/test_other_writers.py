"""Figures follow whoever changes the table, at no cost to ordinary loads and within a run's time."""

import time
from dataclasses import replace

import pytest

from dropload.app.replay import reload
from dropload.app.run import run_once
from dropload.core.errors import Outage
from dropload.pipeline.context import Limits
from dropload.replay.table import Options
from dropload.warehouses.port import StillRunning
from tests.metrics.centre import SCHEME, application, call, configure, figures, file_of, integration, load, reader
from tests.metrics.test_recomputation import assert_stores_are_right
from tests.metrics.test_refresh import by_hand
from tests.support.faults import Faults, Killed

UPDATE = "UPDATE t SET seconds = 7 WHERE id = 1"


def is_recomputation(name, arguments):
    return name == "warehouse.commit" and arguments[1].target.table.name == "t__state"


class Commits(Faults):
    """Lists the commits' kinds and ids. `before(kind)` may raise."""

    def __init__(self, before=lambda kind: None):
        self.kinds, self.ids = [], []

        def hook(number, name, arguments, when):
            if (name, when) == ("warehouse.commit", "before"):
                self.kinds.append("recompute" if is_recomputation(name, arguments) else "load")
                self.ids.append(arguments[0])
                before(self.kinds[-1])

        super().__init__(hook)


def commits_of_a_run(world, limits=None, before=lambda kind: None):
    commits = Commits(before)
    assert world.run(commits, limits or Limits()).ok
    return commits.kinds


def within(seconds):
    return Limits(deadline=time.monotonic() + seconds)


def with_procedure(world, script, **top):
    (world.root / "procedures").mkdir()
    (world.root / "procedures/mend.sql").write_text(script)
    world.configure({"t": integration()}, applications={"cc": application()}, procedures="procedures", **top)


def test_an_update_by_another_program_shows_at_once_and_is_stored_by_the_next_run(world):
    configure(world)
    load(world, call(1), call(2))
    by_hand(world, UPDATE)
    assert figures(world, "team", "talk") == {"red": 107}
    assert [commits_of_a_run(world), commits_of_a_run(world)] == [["recompute"], []]
    assert_stores_are_right(world)


def test_a_load_does_not_hide_an_update_that_came_before_it(world):
    configure(world)
    load(world, call(1, "2026-08-01T09:00:00Z"))
    by_hand(world, UPDATE)
    world.drop("t2.csv", file_of(call(2)))
    assert commits_of_a_run(world, within(600)) == ["load", "recompute"]
    assert_stores_are_right(world)


def test_a_jobs_update_is_stored_by_the_same_run(world):
    with_procedure(world, UPDATE, jobs={"nightly": {"schedule": "P1D", "actions": "mend()"}})
    load(world, call(1))
    assert (figures(world, "team", "talk"), reader(world).notes) == ({"red": 7}, [])
    assert_stores_are_right(world)


def test_an_update_by_do_is_stored_though_a_load_overlaps_it(world):
    with_procedure(world, UPDATE)
    load(world, call(1, "2026-08-01T09:00:00Z"))
    world.drop("t2.csv", file_of(call(2)))
    commits_of_a_run(world, before=lambda kind: world.cli("do", "mend()"))
    assert (figures(world, "team", "talk"), reader(world).notes) == ({"red": 107}, [])


@pytest.mark.parametrize("strategy", ["append", "upsert"])
def test_a_load_causes_no_recomputation(world, strategy):
    configure(world, strategy)
    load(world, call(1))
    world.drop("t2.csv", file_of(call(2)))
    assert [commits_of_a_run(world), commits_of_a_run(world, within(600))] == [["load"], []]
    assert reader(world).notes == []


def test_a_retry_causes_no_recomputation(world):
    configure(world)
    load(world, call(1))
    failed = world.load(file_of(call(2, seconds="x")), "t2.csv")
    world.write(failed.moved_to, file_of(call(2)))
    assert world.cli("retry").exit_code == 0
    assert (commits_of_a_run(world), figures(world, "team", "calls")) == ([], {"red": 2})


def test_neither_an_undo_nor_a_job_that_writes_elsewhere_causes_a_recomputation(world):
    jobs = {"nightly": {"schedule": "PT1H", "actions": "mend()"}}
    with_procedure(world, "CREATE OR REPLACE TABLE other AS SELECT id FROM t", jobs=jobs)
    load(world, call(1))
    load(world, call(2), name="t2.csv")
    by_hand(world, "UPDATE cc.t__day__agent__site__team SET value = 99 WHERE TRUE")
    world.later(hours=1)
    assert commits_of_a_run(world) == []
    assert world.cli("undo", "t2.csv").exit_code == 0
    assert (commits_of_a_run(world), figures(world, "team", "calls")) == ([], {"red": 1})


@pytest.mark.on_disk
def test_an_untouched_duckdb_file_is_not_opened_and_a_touched_one_is_checked_once(world):
    def warehouse_calls():
        faults = Faults()
        assert world.run(faults).ok
        return [each for each in faults.calls if each.startswith("warehouse.")]

    configure(world)
    load(world, call(1))
    assert warehouse_calls() == []
    by_hand(world, "CREATE TABLE other AS SELECT 1 AS n")
    assert [warehouse_calls(), warehouse_calls()] == [["warehouse.revision"], []]
    by_hand(world, UPDATE)
    assert figures(world, "team", "talk") == {"red": 7}


def test_a_run_that_dies_between_its_commit_and_its_note_leaves_right_figures(world):
    configure(world)
    load(world, call(1))
    world.drop("t2.csv", file_of(call(2)))
    with pytest.raises(Killed):
        world.run(Faults.on("warehouse.commit", Killed, "after"))
    assert figures(world, "team", "calls") == {"red": 2}
    assert world.run().ok
    assert_stores_are_right(world)


def test_a_recomputation_is_not_begun_once_the_loads_have_used_the_time(world):
    world.configure({"t": integration()})
    load(world, call(1))
    configure(world)
    world.drop("t2.csv", file_of(call(2)))
    limits = within(600)
    assert commits_of_a_run(world, limits, lambda kind: object.__setattr__(limits, "deadline", 0.0)) == ["load"]
    assert figures(world, "team", "calls") == {"red": 2}
    assert commits_of_a_run(world, within(600)) == ["recompute"]
    assert_stores_are_right(world)


def test_a_recomputation_that_outlasts_the_run_is_waited_for_by_the_next_and_not_begun_again(world):
    world.configure({"t": integration()})
    load(world, call(1))
    configure(world)
    deployment, waits = world.deployment(), []

    class Slow:
        def __getattr__(self, name):
            return getattr(deployment.warehouse, name)

        def commit(self, commit_id, plan, files, *, wait):
            waits.append((commit_id, wait))
            deployment.warehouse.commit(commit_id, plan, files)
            raise StillRunning("It is still at work.")

    assert run_once(replace(deployment, warehouse=Slow()), within(600)).ok
    [(commit_id, wait)] = waits
    assert (0 < wait <= 600, len(reader(world).notes)) == (True, 1)
    world.drop("t2.csv", file_of(call(2)))
    commits = Commits()
    assert world.run(commits, within(600)).ok
    assert (commits.kinds, commits.ids[1], reader(world).notes) == (["load", "recompute"], commit_id, [])
    assert_stores_are_right(world)


def reload_with_another_type(world, faults):
    """The agents 007 and 7 become one, and the number of rows stays."""
    configure(world)
    load(world, call(1, agent="007"), call(2, agent="7"))
    retyped = integration(scheme=SCHEME.replace("agent:STRING", "agent:INTEGER"))
    world.configure({"t": retyped}, applications={"cc": application()})
    reload(faults.wrap(world.deployment()), "t", Options())


def test_figures_follow_a_reload_that_is_killed_once_it_has_swapped_the_table(world):
    def hook(number, name, arguments, when):
        if (name, when) == ("warehouse.commit", "after") and arguments[1].swap_in:
            raise Killed

    with pytest.raises(Killed):
        reload_with_another_type(world, Faults(hook))
    assert figures(world, "agent", "calls") == {"7": 2}
    assert world.run().ok
    assert (figures(world, "agent", "calls"), reader(world).notes) == ({"7": 2}, [])


@pytest.mark.parametrize("fault", [None, Outage])
def test_a_reload_that_swaps_the_table_recomputes_its_figures_or_leaves_that_to_a_run(world, fault):
    def before(kind):
        if fault and kind == "recompute":
            raise fault("the service is down")

    reload_with_another_type(world, Commits(before))
    assert figures(world, "agent", "calls") == {"7": 2}
    assert commits_of_a_run(world) == (["recompute"] if fault else [])


def test_a_manager_under_a_manager_is_two_groups(world):
    groups = {"senior_manager": "site", "manager": "team"}
    configure(world, source={"groups": groups}, groups=list(groups), hierarchy=[["manager", "manager"]])
    assert "Add a group such as 'senior_manager'" in world.cli("check").stderr
    configure(world, source={"groups": groups}, groups=list(groups), hierarchy=[list(groups)])
    load(world, call(1, site="Ada", team="Bo"), call(2, site="Bo", team="Cy"), call(3, site="Bo", team="Cy"))
    assert figures(world, "senior_manager", "calls") == {"Ada": 1, "Bo": 2}
    assert figures(world, "manager", "calls", options=("--where", "senior_manager=Ada")) == {"Bo": 1}
