"""An integration's calendar, description and specification."""

import re

import pytest

from tests.console.pages import Page, follow


def test_each_day_says_its_state_in_words_and_leads_to_its_files(world, console):
    world.one(
        file_name="t_{yyyyMMdd}.csv", expect={"by": "0 12 * * *", "except": ["2026-08-27"]}, description="<Sales>"
    )
    world.load("id\n1\n2\n", "t_20260823.csv")
    world.later(days=1, hours=5)
    world.load("id\n3\n", "t_20260824.csv")
    world.later(days=2)
    world.load("id\nx\n", "t_20260826.csv")
    client = console()
    page = follow(client, "/", "t")
    assert "<Sales>" in page.text
    assert "22 23 ✓ loaded, 2 rows 24 ◷ late, 1 row 25 ? missing 26 ✕ failed 27 ☆ holiday 28 ○ due" in page.text
    late = follow(client, "/", "t", "24 ◷ late, 1 row")
    assert "24 Aug 2026: late. Its deadline: 24 Aug 2026, 12:00." in late.text
    assert any(re.fullmatch(r"t_20260824.csv .* loaded 1", row) for row in late.rows[:5])
    assert "not-an-integer" in follow(client, "/", "t", "26 ✕ failed", "t_20260826.csv").text
    assert "July 2026" in follow(client, "/", "t", "‹ Earlier").text
    assert "September 2026" in follow(client, "/", "t", "Later ›").text
    assert "`t_20260828.csv`" in client.get(page.links["For the sender"]).text


def test_monthly_files_get_a_year_of_months(world, console):
    world.one(file_name="t_{yyyyMM}.csv")
    world.load("id\n1\n", "t_202607.csv")
    assert "Jun Jul ✓ loaded, 1 row Aug" in follow(console(), "/", "t").text
    assert "2025 ‹ Earlier" in follow(console(), "/", "t", "‹ Earlier").text


@pytest.mark.parametrize(
    ("query", "status", "text"),
    [("month=0001-01", 200, "January 1970"), ("day=9999-12-31", 200, "December 2027"), ("month=May", 400, "2027-03")],
)
def test_an_odd_month_gives_the_nearest_or_a_message(world, console, query, status, text):
    world.one(expect={"by": "0 12 * * *", "holidays": "GB"})
    world.run()
    assert text in Page(console().get(f"/integrations/t?{query}"), status).text


def test_the_page_still_shows_when_the_days_cannot_be_read(world, console):
    world.one()
    world.load("id\n1\n")
    for name in world.files("_dropload"):
        if "history" not in name:
            world.write(name, "{")
    assert "damaged" in follow(console(), "/integrations/t").text.partition("August 2026")[2]
