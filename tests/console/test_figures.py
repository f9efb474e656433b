"""Finding one's way around an application's figures: moves, days, messages, search and downloads."""

import csv
import io
import re

import pytest

from tests.console.pages import Page, follow
from tests.metrics.centre import call, configure, load

CC = "/applications/cc"
CALLS = {"metrics": {"calls": {"aggregate": "count"}}, "discover": []}
ORDERS = """id,at,team_id,team_name,agent_id,agent_name,price,weight,opens,due,note
48151623,2026-08-20T09:05:00Z,T1,Amber,A07,Ann,12.50,1.5,08:15:00,2026-09-03 17:45:00.25,=1+1
90000001,2026-08-22T13:30:00Z,T2,Birch,A07,Ann,20.00,2,10:08:15,2026-10-04 06:00:00,
7,2026-08-22T14:40:00Z,T2,Birch,B31,Bob,1200.10,2,,,@home
"""


def load_calls(world, *calls, **settings):
    configure(world, source=CALLS, calculated={}, **settings)
    load(world, *calls)


def load_orders(world):
    source = {
        "time": "at",
        "groups": {name: {"id": f"{name}_id", "name": f"{name}_name"} for name in ("team", "agent")},
        "metrics": {
            "orders": {"aggregate": "count"},
            "revenue": {"aggregate": "sum", "value": "price"},
            "heaviest": {"aggregate": "max", "value": "weight"},
        },
        "detail": ["id", "at", "agent_name", "price", "opens", "due", "note"],
    }
    scheme = (
        "id:INTEGER, at:TIMESTAMP, team_id:STRING, team_name:STRING, agent_id:STRING, agent_name:STRING, "
        "price:NUMERIC, weight:FLOAT, opens:TIME, due:DATETIME, note:STRING"
    )
    application = {
        "groups": ["team", "agent"],
        "hierarchy": [["team", "agent"]],
        "inputs": {"t": source},
        "calculated": {"twice": "2 * revenue", "rounded": "ROUND(orders, 1)"},
    }
    world.configure({"t": {"file_name": "t*", "scheme": scheme}}, applications={"cc": application})
    assert world.load(ORDERS).status == "loaded"


@pytest.fixture
def orders(world, console):
    load_orders(world)
    return console()


def downloaded(client, address):
    response = client.get(address)
    assert (response.status_code, response.mimetype) == (200, "text/csv")
    return list(csv.reader(io.StringIO(response.data.decode("utf-8-sig"))))


def test_a_member_that_has_left_is_marked_whatever_came_before(world, console):
    careers = {  # Each word is one day's teams: red, blue or green.
        "returned": "r b r",
        "left again": "r r b b r r b",
        "went on": "r b r g",
        "trained": "r r r rb rb b",
        "at noon": "rb b",
        "in both": "rb rb rb b",
    }
    teams = {"r": "red", "b": "blue", "g": "green"}
    calls = [
        call(1, f"2026-08-{day}T09:00:00Z", agent=agent, team=teams[letter])
        for agent, career in careers.items()
        for day, letters in enumerate(career.split(), 10)
        for letter in letters
    ]
    load_calls(world, *calls)

    def marked(team):
        rows = follow(console(), f"{CC}?in=north&in={team}").rows
        return dict(found.groups() for row in rows if (found := re.match(r"(.*) Last seen in (\w+)", row)))

    assert marked("red") == {"left again": "blue", "went on": "green", "trained": "blue", "at noon": "blue"}
    assert marked("blue") == {"returned": "red", "went on": "green"}


def test_a_members_page_leads_to_its_other_shares_and_back(orders):
    old = follow(orders, f"{CC}?in=T1&in=A07&metric=revenue")
    assert "leave out what Ann has in Birch (22 Aug 2026)." in old.text
    new = follow(orders, old.links["Birch"])
    assert (new.rows[-1].split()[:3], "revenue per day" in new.text) == (["Total", "1", "20.00"], True)
    assert follow(orders, new.links["Amber"]).rows == old.rows
    assert follow(orders, f"{CC}?in=T1&in=A07&from=2026-08-20&to=2026-08-20", "Birch").rows == new.rows
    assert "leave out" not in follow(orders, f"{CC}?in=T2&in=B31").text


@pytest.mark.parametrize("address", [f"{CC}/detail?", f"{CC}?from=2020-01-01&to=2020-01-02&"])
def test_members_keep_their_names_where_there_are_no_figures_to_name_them(orders, address):
    assert "cc Amber Ann" in follow(orders, f"{address}in=T1&in=A07").text


def test_an_empty_range_leads_to_the_members_own_days(orders):
    assert follow(orders, f"{CC}?in=T1&from=2026-08-22", "20 Aug 2026").rows[-1].startswith("Total 1 12.50")
    assert "No row has had this team here" in follow(orders, f"{CC}?in=T9").text


def test_money_keeps_its_last_zero(orders):
    page = follow(orders, f"{CC}?in=T1&metric=revenue")
    assert page.rows[-1] == "Total 1 12.50 1.50 25.00 1.0"
    assert "20 Aug 2026: 12.50" in page.text
    assert [row.split()[4] for row in follow(orders, f"{CC}/detail").rows[1:]] == ["1200.10", "20.00", "12.50"]
    assert follow(orders, f"{CC}/detail?q=90000001").rows[1].split()[4] == "20.00"


def test_search_finds_ids_and_times_as_any_page_writes_them(world, console):
    load_orders(world)
    first, second, third = "48151623", "90000001", "7"
    wanted = {
        "a07": [second, first],
        "birch B31": [third],
        "1516": [first],
        "7": [third],
        "12.50": [first],
        "1,200.10": [third],
        "20 Aug 2026": [first],
        "22 aug": [third, second],
        "22 Aug 2026, 13:30": [second],
        '"August 22, 2026 14:40"': [third],
        '"22 Aug 2026, 09:05"': [],
        "Sep 2026": [first],
        "9:05": [first],
        "2026-08-20T09:05:00+00:00": [first],
        "08:15": [first],
        "4 Oct 2026, 06:00": [second],
        "2026-09-03 17:45:00.250000": [first],
    }
    client = console()
    found = {words: Page(client.get(f"{CC}/detail", query_string={"q": words})).rows[1:] for words in wanted}
    assert {words: [row.split()[0] for row in rows] for words, rows in found.items()} == wanted


def test_a_bar_leads_to_its_day_and_a_day_to_its_neighbours(orders):
    month = f"{CC}?in=T2&metric=revenue"
    day = follow(orders, month, "22 Aug 2026: 1,220.10")
    assert ("revenue per interval" in day.text, day.rows[-1][:7], "Next day" in day.links) == (True, "Total 2", False)
    assert follow(orders, month, "22 Aug 2026", "Previous day", "Next day").text == day.text
    assert "from=2026-08-19&to=2026-08-20" in follow(orders, f"{CC}?from=2026-08-21").links["Previous 2 days"]
    assert "from=2026-08-21&to=2026-08-21" in follow(orders, f"{CC}?from=2026-08-21").links["21 Aug 2026, 09:00"]


@pytest.mark.parametrize(
    ("zone", "day", "slots", "titles"),
    [
        ("Europe/Berlin", "2025-10-26", 50, ["02:00 +02:00", "02:30 +02:00", "02:00 +01:00", "02:30 +01:00"]),
        ("Australia/Lord_Howe", "2026-04-05", 49, ["01:30 +11:00", "01:30 +10:30"]),
        ("Europe/Berlin", "2026-03-29", 46, []),
    ],
)
def test_a_day_on_which_the_clocks_change_has_a_slot_for_each_interval(world, console, zone, day, slots, titles):
    load_calls(world, call(1, f"{day}T08:00:00Z"), timezone=zone)
    bars = re.findall(r"<title>\d+ \w+ \d+, (.*): \d</title>", console().get(f"{CC}?from={day}&to={day}").text)
    assert (len(set(bars)), len(bars), [bar for bar in bars if "+" in bar]) == (slots, slots, titles)


def test_rows_of_a_repeated_hour_are_told_apart_and_found(world, console):
    load_calls(world, call(1, "2025-10-26T00:30:00Z"), call(2, "2025-10-26T01:30:00Z"), timezone="Europe/Berlin")
    (row,) = Page(console().get(f"{CC}/detail", query_string={"q": "26 Oct 2025, 02:30 +01:00"})).rows[1:]
    assert row.startswith("2 2025-10-26 02:30:00 +01:00 ")


def test_the_page_says_when_it_was_read(orders, world):
    world.now = world.now.replace(hour=11, minute=12, second=13)
    assert re.search(r"Read on \d+ \w+ 2026, 11:12:13", follow(orders, CC).text)


@pytest.mark.parametrize(
    ("rest", "status", "message"),
    [
        ("?page=9", 200, "There is no page 9: the table has 1 page."),
        ("?metric=revenu", 200, "There is no metric named 'revenu' to chart. Did you mean 'revenue'?"),
        ("?sort=zzz", 200, "There is no metric named 'zzz' to sort by."),
        ("?to=2026-02-30", 400, "'2026-02-30' is not a day, so 'to' was left out."),
        ("?from=2020-01-01", 200, "These 2,426 days are too many to chart"),
        ("/detail?page=9", 200, "There is no page 9 of these rows."),
        ("/detail?from=soon", 400, "'soon' is not a day"),
    ],
)
def test_a_wrong_address_is_explained_and_the_view_is_kept(orders, rest, status, message):
    page = Page(orders.get(f"{CC}{rest}&in=T2"), status)
    assert message in page.text
    assert "cc Birch" in page.text
    assert any("Bob" in row for row in page.rows)


def test_a_range_too_long_to_chart_leads_to_one_that_is_not(orders):
    assert "20 Aug 2026: 1" in follow(orders, f"{CC}?from=1990-01-01&to=2090-01-01", "Chart the latest 1,100").text


def test_too_many_words_keep_the_search_form(orders):
    page = Page(orders.get(f"{CC}/detail?q={'a+' * 11}"), 400)
    assert ("10 words at most" in page.text, "form" in page.tags, "No rows found" in page.text) == (True, True, False)


def test_each_table_is_downloaded_with_all_its_pages(orders, monkeypatch):
    monkeypatch.setattr("dropload.console.applications._MEMBERS_ON_A_PAGE", 1)
    monkeypatch.setattr("dropload.console.applications._ROWS_ON_A_PAGE", 1)
    page = follow(orders, f"{CC}?in=T2&sort=revenue")
    assert [row[:6] for row in downloaded(orders, page.links["Download CSV"])] == [
        ["team", "agent", "team_name", "agent_name", "orders", "revenue"],
        ["T2", "B31", "Birch", "Bob", "1", "1200.1"],
        ["T2", "A07", "Birch", "Ann", "1", "20"],
    ]
    series = downloaded(orders, page.links["Download every metric per day as CSV"])
    assert [row[:3] for row in series] == [["day", "orders", "revenue"], ["2026-08-22", "2", "1220.1"]]
    rows = downloaded(orders, follow(orders, f"{CC}/detail?q=ann").links["Download CSV"])
    assert [(row[1], row[-1]) for row in rows[1:]] == [
        ("2026-08-22T13:30:00+00:00", ""),
        ("2026-08-20T09:05:00+00:00", "'=1+1"),
    ]


def test_a_download_keeps_names_as_text_and_is_never_cut_short(world, console, monkeypatch):
    configure(world)
    load(world, call(1, site="=cmd()", outcome="+Sale", seconds=-5), call(2))
    header, row, _ = downloaded(console(), f"{CC}/figures.csv")
    assert (row[0], row[header.index("talk")], "'+Sale" in header) == ("'=cmd()", "-5", True)
    assert "as a day" in Page(console().get(f"{CC}/figures.csv?from=soon"), 400).text
    monkeypatch.setattr("dropload.console.applications._MOST_ROWS_DOWNLOADED", 1)
    assert "choose fewer days" in Page(console().get(f"{CC}/detail.csv"), 400).text
