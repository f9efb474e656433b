"""The pages over the Cloud Storage and BigQuery stand-ins."""

import pytest

from tests.cloud.world import BUCKET, cloud_world
from tests.console import test_applications, test_figures, test_files
from tests.console.acting import Tab, file_address, operator
from tests.console.pages import follow
from tests.console.test_safety import crawl
from tests.metrics.centre import application, call, file_of, integration, load
from tests.stand_ins.bigquery import NO_JOB

pytestmark = pytest.mark.cloud


@pytest.fixture
def world(tmp_path, monkeypatch):
    with cloud_world(tmp_path, monkeypatch) as made:
        made.bigquery.analyzed = NO_JOB  # It covers commits, and the pages only query.
        configure, drop = made.configure, made.drop

        def with_own_datasets(integrations, applications=None, **top):
            """Every test has the same local-bigquery behind it."""
            own = {
                name: each | {"dataset": f"{name}_{made.bigquery.dataset}"}
                for name, each in (applications or {}).items()
            }
            configure(integrations, applications=own, **top)

        made.configure = with_own_datasets
        made.drop = lambda name, content, at=None: drop(name, content)
        yield made


def test_every_page_is_served_and_nothing_is_written(world, console):
    world.configure({"t": integration(after_load="print(t_rows)")}, applications={"cc": application()})
    delivery = load(world, call(1, "2026-08-20T09:00:00Z"), call(2, team="blue")).delivery
    world.load(file_of(call(3, seconds="x")), "t2.csv")
    before, client = world.gcs.contents(BUCKET, ""), console()
    pages = crawl(client)
    assert "1 file in Failed/" in pages["/", 0].text
    assert f"dropload undo {delivery}" in pages["/files", 0].text
    assert "ok 2" in pages["/jobs/t.after_load", 0].text
    team = follow(client, "/applications/cc?in=north&in=red")
    assert ("Last seen in blue" in team.text, "out of date" in team.text) == (True, False)
    assert world.gcs.contents(BUCKET, "") == before


@pytest.mark.parametrize(
    "case",
    [
        test_applications.test_search_finds_values_as_they_are_shown_and_takes_curly_quotes,
        test_figures.test_search_finds_ids_and_times_as_any_page_writes_them,
        test_figures.test_a_member_that_has_left_is_marked_whatever_came_before,
        test_files.test_a_file_that_was_retried_is_followed_to_where_it_is_now,
    ],
)
def test_as_on_a_folder(world, console, case):
    case(world, console)


def test_the_actions(world):
    world.one()
    failed, client = world.load("id\nx\n").moved_to, operator(world)

    def file_page():
        return Tab(client, file_address(failed))

    assert "1 good row" in Tab(client, "/integrations/t/actions").send("check", "id\n1\n", "t.csv").text
    assert "not-an-integer" in file_page().send("retry").send("confirm").text
    assert "It stays in Failed/" in file_page().send("dismiss").text
    assert "2 rows loaded" in file_page().send("upload", "id\n1\n2\n").send("confirm").text
    assert (world.rows(), world.deployment().bucket.get(f"{failed}.original")[0]) == ([(1,), (2,)], b"id\nx\n")
    assert "2 rows went" in file_page().send("undo").send("confirm").text
    assert world.rows() == []
