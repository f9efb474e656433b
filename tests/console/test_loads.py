from tests.console.pages import Page, follow


def test_integrations_show_their_status_last_load_next_run_and_rows_per_day(world, console):
    plain = {"scheme": "id:INTEGER"}
    world.configure(
        {
            "t": {"file_name": "t*", **plain},
            "nightly": {"file_name": "n*", "schedule": "0 2 * * *", **plain},
            "off": {"file_name": "o*", "enabled": False, **plain},
        },
        timezone="Asia/Tokyo",
    )
    world.load("id\n1\n2\n")
    world.later(hours=5)
    world.load("id\n3\n")
    world.later(hours=2)
    _, loaded, nightly, off = follow(console(), "/").rows
    assert loaded.startswith("t t* Data Received 24 Aug 2026, 00:00 2 hours ago 1 Every run")
    assert loaded.endswith("22 Aug 2026: 0 23 Aug 2026: 2 24 Aug 2026: 1")
    assert "Waiting for Data Never – Due now" in nightly
    assert "Paused Never – None" in off
    world.run()
    assert "25 Aug 2026, 02:00 in 1 day" in follow(console(), "/integrations/nightly").text


def test_a_loads_page_gives_errors_by_line_and_column(world, console):
    world.one("id:INTEGER, n:INTEGER")
    world.load("id,n\n1,2\n3,x\n")
    page = follow(console(), "/", "t", "23 Aug 2026, 10:00")
    assert page.rows[1].startswith("3 n x ")
    assert page.rows[1].endswith("not-an-integer")
    assert "Where it is now Failed/20260823_t.csv" in page.text


def test_older_loads_are_on_further_pages(world, console, monkeypatch):
    monkeypatch.setattr("dropload.console.loads._LOADS_ON_A_PAGE", 2)
    world.one()
    for number in range(3):
        world.load(f"id\n{number}\n", f"t{number}.csv")
    first, second = (follow(console(), "/integrations/t", *links) for links in ([], ["Older"]))
    assert [[row.split()[4] for row in page.rows[1:]] for page in (first, second)] == [["t2.csv", "t1.csv"], ["t0.csv"]]
    assert "Older" not in second.links


def test_jobs_show_their_runs_and_savepoints(world, console):
    actions = "print('hello') setsavepoint('mark', 41)"
    world.configure({}, jobs={"tick": {"schedule": "PT1H", "actions": actions}})
    world.run()
    rows = follow(console(), "/", "Jobs").rows
    assert "tick Completed PT1H UTC 23 Aug 2026, 10:00 just now 23 Aug 2026, 11:00 in 1 hour" in rows
    assert "23 Aug 2026, 10:00 tick ok hello" in rows
    assert "mark 41 23 Aug 2026, 10:00 just now" in rows


def test_an_unmatched_file_is_shown_with_the_nearest_pattern(world, console):
    world.one()
    world.drop("t.cvs", "id\n1\n")
    row = follow(console(), "/", "1 unmatched file").rows[1]
    assert (row.split()[0], row.split()[-1]) == ("t.cvs", "t*.csv")


def test_every_page_has_an_empty_state(world, console):
    world.configure({})
    client = console()
    assert "No integrations yet" in follow(client, "/").text
    assert "No files yet" in follow(client, "/files").text
    assert "No jobs" in follow(client, "/jobs").text
    assert "No unmatched files" in follow(client, "/unmatched").text
    world.one()
    assert "Nothing loaded yet" in follow(client, "/", "t").text


def test_a_broken_config_is_explained_until_it_is_mended(world, console):
    world.one()
    client = console()
    world.one(scheme="id:INTEGR")
    assert "Did you mean 'INTEGER'" in Page(client.get("/"), 500).text
    world.one()
    assert "Waiting for Data" in follow(client, "/").text


def test_the_chart_leaves_out_an_undone_file_and_a_dismissal_shows_its_reason(world, console):
    world.one()
    world.load("id\n1\n2\n")
    world.cli("undo", world.load("id\n3\n", "t2.csv").delivery)
    assert follow(console(), "/").rows[1].endswith("23 Aug 2026: 2")
    world.load("id\nx\n", "t3.csv")
    world.later(hours=1)
    world.cli("dismiss", "t3.csv", "--reason", "A test file")
    assert "Reason A test file" in follow(console(), "/", "t", "23 Aug 2026, 11:00").text
    assert [status for status, _ in follow(console(), "/files?q=t3").badges] == ["dismissed", "dismissed"]
