import re
from decimal import Decimal

import pytest

from dropload.console.charts import Point, chart_of
from dropload.console.formats import column_of
from tests.console.pages import Page, follow
from tests.metrics.centre import call, configure, load

CC = "/applications/cc"
SOURCE = {"metrics": {"calls": {"aggregate": "count"}, "talk": {"aggregate": "sum", "value": "seconds"}}}


@pytest.fixture
def client(world, console):
    configure(world, source=SOURCE, hierarchy=[["site", "team", "agent"], ["agent"]])
    load(
        world,
        call(1, "2026-08-20T09:00:00Z"),
        call(2, "2026-08-20T10:00:00Z", agent="b", seconds=500, outcome="Lost"),
        call(3, "2026-08-22T09:10:00Z", team="blue", seconds=61),
        call(4, "2026-08-22T09:20:00Z", team=None, agent="c"),
        call(5, "2026-01-01T09:00:00Z", site="south", agent="d"),
    )
    return console()


def test_the_hierarchy_is_drilled_down_and_totals_come_after_roll_up(client):
    assert follow(client, CC, "north").rows == [
        "team calls talk aht Lost Sale",
        "blue 1 61 61.00 0 1",
        "red 2 600 300.00 1 1",
        "No team 1 100 100.00 0 1",
        "Total 4 761 190.25 1 3",
    ]
    assert follow(client, CC, "north", "No team", "c").rows[1:] == ["Total 1 100 100 0 1"]


def test_an_agent_who_moved_is_marked_under_the_old_team_only(client):
    assert follow(client, CC, "north", "red").rows[1:3] == ["a Last seen in blue 1 100 100 0 1", "b 1 500 500 1 0"]
    assert follow(client, CC, "north", "red", "blue").rows[1] == "a 1 61 61 0 1"


def test_a_move_is_decided_by_the_whole_path_and_is_not_work_in_several_places(world, console):
    def on(day, agent, site, team):
        return call(day, f"2026-08-{day}T09:00:00Z", agent=agent, site=site, team=team)

    configure(world, source=SOURCE)
    moved = [on(10, "moved", "north", "red"), on(12, "moved", "south", "red")]
    shared = [on(day, "shared", "north", team) for day in (11, 12) for team in ("red", "blue")]
    shared.append(on(13, "shared", "north", "blue"))
    load(world, *moved, *shared)
    for days in ("", "&from=2026-08-12"):
        assert follow(console(), f"{CC}?in=north&in=red{days}").rows[-2].startswith("shared " + ("1" if days else "2"))
    assert follow(console(), f"{CC}?in=north&in=red").rows[1].startswith("moved Last seen in south › red 1")
    assert "Last seen" not in follow(console(), f"{CC}?in=south&in=red").text


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([1 / 3000, 2.5, 0, None], ["0.00033", "2.50", "0.00", "–"]),
        ([-1 / 300, 1], ["-0.0033", "1.00"]),
        ([1e-20, 0.5], ["1e-20", "0.500"]),
        ([Decimal("0.001"), 12], ["0.001", "12.000"]),
    ],
)
def test_a_small_rate_never_shows_as_zero(values, shown):
    assert column_of(values) == shown


def test_rows_with_no_time_are_mentioned_and_count_under_all_days(client, world):
    assert "no time" not in follow(client, CC).text
    load(world, call(6, None), name="t2.csv")
    assert follow(client, CC).rows[-1].startswith("Total 4 ")
    everything = follow(client, CC, "all days", "north")
    assert (everything.rows[-1][:8], "not in the chart" in everything.text) == ("Total 5 ", True)
    assert "no time" in world.cli("metrics", "cc", "--from", "2026-01-01").stderr


def test_chart_labels_carry_the_day_or_the_year_where_needed(client):
    def labels(query):
        return re.findall(r'text-anchor="middle">(.*?)<', client.get(f"{CC}?{query}").text)

    assert labels("from=2026-08-22&to=2026-08-22")[0] == "02:00"
    assert labels("from=2026-08-21&to=2026-08-22")[::2] == ["21 Aug, 06:00", "22 Aug, 06:00"]
    assert labels("from=2026-08-20&to=2026-08-22")[0] == "20 Aug"
    assert labels("from=2025-12-30&to=2026-01-01") == ["30 Dec 2025", "31 Dec 2025", "1 Jan 2026"]


def test_search_finds_values_as_they_are_shown_and_takes_curly_quotes(world, console):
    source = {"time": "seen", "metrics": {"rows": {"aggregate": "count"}}}
    world.configure(
        {
            "t": {
                "file_name": "t*",
                "scheme": "id:INTEGER, seen:TIMESTAMP, due:DATE, paid:BOOLEAN, note:STRING, x:FLOAT",
            }
        },
        applications={"cc": {"timezone": "Asia/Tokyo", "inputs": {"t": source}}},
    )
    world.load(
        "id,seen,due,paid,note,x\n1,2026-08-21T23:05:00Z,2026-09-01,true,no answer: it's late,0.00001\n"
        "2,2026-08-20T01:08:05Z,2026-10-01,false,answer: no; it’s early,2\n3,9999-12-31T23:59:59Z,,,,\n"
    )
    client = console()
    assert "1 2026-08-22 08:05:00 2026-09-01 true no answer: it's late 1e-05" in follow(client, f"{CC}/detail").rows
    wanted = {
        "2026-08-22 08:05:00": "1",
        '"2026-08-22 08:05"': "1",
        "08:05": "1",
        "2026-08-21": "",
        "2026-10": "2",
        "9999-12-31": "3",
        "FALSE": "2",
        "“no answer”": "1",
        "it’s": "12",
        "1e-05": "1",
        "20": "",
    }
    found = {words: Page(client.get(f"{CC}/detail", query_string={"q": words})).rows[1:] for words in wanted}
    assert {words: "".join(row[0] for row in rows) for words, rows in found.items()} == wanted


def test_another_hierarchy_can_be_chosen_and_sorted_by_a_metric(client):
    assert [row[0] for row in follow(client, CC, "agent", "talk").rows[1:-1]] == ["b", "a", "c"]


def test_the_range_starts_as_the_latest_month_and_is_kept_while_drilling(client):
    assert "south" not in follow(client, CC).links
    assert "1 Jan 2026: 1 2 Jan 2026: 0" in follow(client, CC, "Year", "south", "red").text
    assert "has rows from 1 Jan 2026 to 22 Aug 2026" in follow(client, f"{CC}?from=2020-01-01&to=2020-01-02").text


def test_the_chart_shows_the_chosen_metric_by_day_or_by_interval(client):
    assert "20 Aug 2026: 300 21 Aug 2026: – 22 Aug 2026: 80.5" in follow(client, f"{CC}?metric=aht").text
    assert "08:30: 0 22 Aug 2026, 09:00: 2 22 Aug 2026, 09:30: 0" in follow(client, CC, "Day").text


def test_detail_is_searched_within_the_member_and_the_days(client, monkeypatch):
    def found(query, *links):
        return [row.split()[0] for row in follow(client, f"{CC}/detail?{query}", *links).rows[1:]]

    assert found("q=sale&in=north&in=red") == ["1"]
    assert found("in=north&in=") == ["4"]
    assert found("to=2026-08-19") == ["5"]
    monkeypatch.setattr("dropload.console.applications._ROWS_ON_A_PAGE", 3)
    assert (found("q=sale"), found("q=sale", "Older")) == (["4", "3", "1"], ["5"])


@pytest.mark.parametrize(
    ("address", "status"),
    [
        (f"{CC}?from=yesterday", 400),
        (f"{CC}?from=0001-01-01&to=9999-12-31", 200),
        (f"{CC}?to=0001-01-01", 200),
        (f"{CC}?from=9999-12-31", 200),
        (f"{CC}?from=2026-08-22&to=2026-08-20&metric=x&sort=y&page=-1", 200),
        (f"{CC}?hierarchy=2", 404),
        (f"{CC}?in=a&in=b&in=c&in=d", 404),
        (f"{CC}?in=%00", 200),
        (f"{CC}/detail?q=%00%27%5C&page={10**30}", 200),
        (f"{CC}/detail?q={'a+' * 11}", 400),
        (f"{CC}/detail?input=nope", 404),
        ("/applications/nope", 404),
        ("/integrations/nope", 404),
        ("/jobs/nope", 404),
        ("/files?q=%00&from=0001-01-01&to=9999-12-31&page=99999", 200),
        ("/files?to=soon", 400),
        (f"{CC}?days=all&in=north", 200),
        ("/integrations/../loads/0", 404),
        ("/integrations/t/loads/0", 404),
        ("/integrations/t/loads/..", 404),
    ],
)
def test_any_address_gets_a_page(client, address, status):
    assert "h1" in Page(client.get(address), status).tags


def test_an_application_with_no_rows_says_what_it_waits_for(world, console):
    configure(world)
    assert "No figures yet" in follow(console(), "/", "cc").text


def test_an_application_needs_no_groups_or_times(world, console):
    configure(world, source={"groups": {}}, groups=[], hierarchy=[])
    load(world, call(1, None))
    assert follow(console(), CC).rows[1].startswith("Total 1 100")


@pytest.mark.parametrize(
    ("values", "levels", "heights"),
    [
        ([0, 0], ["0", "1"], [100, 100]),
        ([1, 2], ["0", "1", "2"], [50, 0]),
        ([-1500, None, 3000], ["-2k", "0", "2k", "4k"], [91.67, None, 16.67]),
        ([0.03, float("inf"), float("nan")], ["0", "0.01", "0.02", "0.03"], [0, None, None]),
    ],
)
def test_a_chart_starts_at_zero_and_has_round_levels(values, levels, heights):
    chart = chart_of([Point("", "", value) for value in values])
    assert ([level.text for level in chart.levels], [mark.y for mark in chart.marks]) == (levels, heights)
