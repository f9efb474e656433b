"""The same behaviour on the BigQuery stand-in."""

from uuid import uuid4

import pytest

from dropload.metrics.figures import Scope
from dropload.metrics.model import Per
from tests.metrics import test_figures, test_other_writers, test_refresh
from tests.metrics.centre import STRATEGIES, application, call, configure, figures, file_of, integration, load, reader
from tests.metrics.test_recomputation import assert_stores_are_right, load_at_random
from tests.stand_ins.bigquery import NO_JOB, BigQueryServer, FailedJob
from tests.support.world import World

pytestmark = pytest.mark.cloud


class CloudWorld(World):
    def __init__(self, root, server):
        super().__init__(root)
        self.server = server
        self._suffix = uuid4().hex[:8]  # every test has the same local-bigquery behind it

    def configure(self, integrations, applications=None, **top):
        named = {name: {**each, "dataset": f"{name}_{self._suffix}"} for name, each in (applications or {}).items()}
        warehouse = f"bigquery://{self.server.project}/{self.server.dataset}"
        super().configure(integrations, warehouse=warehouse, applications=named, **top)


@pytest.fixture
def world(tmp_path, monkeypatch):
    with BigQueryServer() as server:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", server.url)
        yield CloudWorld(tmp_path, server)


@pytest.mark.parametrize(("strategy", "seed"), list(zip(STRATEGIES, (1, 2, 3, 4), strict=True)))
def test_aggregates_equal_a_recomputation(world, strategy, seed):
    world.server.analyzed = NO_JOB  # tests/warehouses/test_googlesql.py has ZetaSQL analyze each strategy's SQL.
    load_at_random(world, strategy, seed, loads=2)


@pytest.mark.parametrize(
    "case",
    [
        test_figures.test_sums_are_exact,
        test_figures.test_a_name_is_only_ever_text,
        test_figures.test_an_agent_who_moves_leaves_past_figures_with_the_old_team,
        test_figures.test_detail_is_searched_in_the_chosen_columns,
        test_refresh.test_a_new_application_covers_earlier_rows_even_before_its_first_run,
        test_refresh.test_with_no_detail_a_changed_definition_loses_nothing_and_says_what_to_do,
        test_refresh.test_with_no_detail_a_file_sent_twice_counts_once,
        test_other_writers.test_an_update_by_another_program_shows_at_once_and_is_stored_by_the_next_run,
        test_other_writers.test_figures_follow_a_reload_that_is_killed_once_it_has_swapped_the_table,
    ],
)
def test_as_on_duckdb(world, case):
    case(world)


def test_a_load_causes_no_recomputation(world):
    test_other_writers.test_a_load_causes_no_recomputation(world, "append")


def test_the_consoles_overview(world):
    configure(world)
    load(world, call(1, "2026-08-20T09:00:00Z"), call(2, team="blue"))
    overview = reader(world).overview(("team", "agent"), Per.INTERVAL, Scope(within={"team": "red"}))
    assert [row.values["calls"] for row in (*overview.rows, overview.total, *overview.series)] == [1, 1, 1]
    assert overview.moves["a"][0].id == "blue"


def test_a_transaction_that_loses_to_another_is_run_again(world):
    configure(world)
    load(world, call(1))
    conflict = FailedJob("invalidQuery", "Transaction is aborted due to concurrent update against table t__state.")
    world.server.fail_next(conflict, "jobs.insert", name=r"^dropload_[0-9a-f]+_0$")
    load(world, call(2))
    assert any(each.name.endswith("_1") for each in world.server.calls)
    assert_stores_are_right(world)


def test_two_inputs_of_an_application_change_no_table_in_common(world):
    written = application()
    written["inputs"]["u"] = written["inputs"]["t"]
    world.configure({"t": integration(), "u": integration(file_name="u*")}, applications={"cc": written})
    for name in ("t.csv", "u.csv"):
        world.drop(name, file_of(call(1)))
    assert world.run().ok
    scripts = [each.job["configuration"].get("query", {}).get("query", "") for each in world.server.calls if each.job]
    inputs = [{name for name in "tu" if f"`{name}__" in script} for script in scripts if "COMMIT" in script]
    assert sorted(map("".join, inputs)) == ["t", "t", "u", "u"]  # a recomputation and a load for each
    assert figures(world, "team", "calls") == {"red": 2}
