"""Nothing is green while rows are missing."""

import re

from tests.console.pages import follow
from tests.console.trouble import get_into_trouble
from tests.support.faults import Faults


def test_problems_come_first_with_a_count_and_are_never_green(world, console):
    get_into_trouble(world)
    client = console()
    home = follow(client, "/")
    assert "To look at: 3 integrations, 1 job, 1 unmatched file." in home.text
    assert [row.split()[0] for row in home.rows[1:]] == ["orders", "lenient", "parts", "fine"]
    assert [tone for _, tone in home.badges] == ["bad", "warn", "warn", "good"]
    for row, words in zip(home.rows[1:], ("2 files in Failed/", "1 row set aside", "over a day"), strict=False):
        assert words in row
    assert "good" not in dict(follow(client, "/", "lenient").badges).values()
    assert "_SUCCESS" in follow(client, "/", "parts").rows[1]
    assert follow(client, "/jobs").badges[:2] == [("Failed", "bad"), ("Needs Attention", "warn")]
    assert "no run has served it" in follow(client, "/jobs", "hourly").text


def test_a_failed_file_is_a_problem_until_it_leaves_failed(world, console):
    world.one()
    world.load("id\nx\n")
    world.later(hours=1)
    world.load("id\n1\n", "t2.csv")
    assert follow(console(), "/").badges == [("Failed", "bad")]
    assert "not-an-integer" in follow(console(), "/", "t", "Failed/20260823_t.csv").text
    world.delete("Failed/20260823_t.csv")
    assert follow(console(), "/").badges == [("Data Received", "good")]


def test_a_fault_shows_on_the_integration_and_the_file_that_it_holds_up(world, console):
    world.one()
    world.drop("t.csv", "id\n1\n")
    world.run(Faults.on("warehouse.commit"))
    page = follow(console(), "/", "t")
    assert (page.badges[0], page.rows[1].endswith("the service is down")) == (("Held Up", "bad"), True)
    assert "the service is down" in follow(console(), "/files").rows[1]


def test_a_failed_after_load_shows_on_its_integration_and_its_runs_in_jobs(world, console):
    world.one(after_load="print(t_rows) print(savepoint('nope'))")
    world.load("id\n1\n2\n")
    client = console()
    assert "Its after_load failed" in follow(client, "/", "t").text
    assert "t.after_load failed 2 line 1" in follow(client, "/jobs").rows[-1]
    assert "dropload do --job t.after_load 23 Aug 2026, 10:00 failed 2 " in follow(client, "/", "t", "after_load").text


def test_a_job_has_its_own_paged_history_with_whole_output(world, console, monkeypatch):
    monkeypatch.setattr("dropload.console.jobs._RUNS_ON_A_PAGE", 2)
    talk = " ".join(f"print({number})" for number in range(8))
    jobs = {"talk": {"schedule": "PT1H", "actions": talk}, "other": {"schedule": "PT1H", "actions": "print('x')"}}
    world.configure({}, jobs=jobs)
    for _ in range(3):
        world.run()
        world.later(hours=1)
    first, second = (follow(console(), "/jobs", "talk", *links) for links in ([], ["Older"]))
    assert [page.text.count("ok 0 1 2 3 4 5 6 7") for page in (first, second)] == [2, 1]
    assert ("10:00" in second.text, "Older" in second.links) == (True, False)


def test_damaged_schedules_are_explained_on_each_page(world, console):
    world.configure({}, jobs={"tick": {"schedule": "PT1H", "actions": "print(1)"}})
    world.write("_dropload/schedules.json", "")
    for address in ("/", "/jobs", "/jobs/tick"):
        assert "schedules.json is damaged" in follow(console(), address).text


def test_the_banner_links_the_integrations_that_need_attention(world, console):
    get_into_trouble(world)
    banner = console().get("/").text.partition("<table")[0]
    assert re.findall(r'href="/integrations/(\w+)"', banner) == ["orders", "lenient", "parts"]


def test_problems_give_local_times_and_the_terminal_keeps_utc(world, console):
    feed = {"file_name": "t*.csv", "scheme": "id:INTEGER", "expect_every": "PT1H", "schedule": "P1D"}
    world.configure({"t": feed}, timezone="Asia/Tokyo")
    world.load("id\n1\n")
    world.later(hours=3)
    world.drop("t2.csv", "id\n2\n")
    text = follow(console(), "/", "t").text
    assert "No rows have loaded since 23 Aug 2026, 19:00." in text
    assert "It is not due until 24 Aug 2026, 19:00." in text
    assert "since 2026-08-23T10:00:00Z" in world.cli("status").stdout
