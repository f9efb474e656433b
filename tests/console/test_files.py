"""Finding a file, what has become of it, and its load's page."""

import re

import pytest

from tests.console.pages import follow
from tests.console.trouble import get_into_trouble
from tests.support.faults import Faults


def found(client, query=""):
    return follow(client, f"/files?{query}").rows[1:]


def test_any_file_is_found_by_name_or_date(world, console):
    get_into_trouble(world)
    world.drop("fine_3.csv", "id\n3\n")
    world.run()
    client = console()

    def names(query):
        return sorted(row.split()[0] for row in found(client, query))

    assert names("q=ORDER") == ["order.txt", *["orders_north.csv"] * 2, "orders_south.csv", "orders_west.csv"]
    assert names("from=2026-08-25") == ["fine_3.csv"]
    assert names("q=fine&to=2026-08-23") == ["fine_1.csv", "fine_2.csv"]
    assert "waiting Where it was dropped" in found(client, "q=parts/")[0]
    assert "No file found" in follow(client, "/files?q=nothing").text


def test_files_are_paged_with_those_that_wait_first(world, console, monkeypatch):
    monkeypatch.setattr("dropload.console.files._FILES_ON_A_PAGE", 2)
    world.one()
    for number in range(2):
        world.load(f"id\n{number}\n", f"t{number}.csv")
    world.drop("t2.csv", "id\n2\n")
    pages = [follow(console(), "/files?q=.csv", *links) for links in ([], ["Older"])]
    assert [[row.split()[0] for row in page.rows[1:]] for page in pages] == [["t2.csv", "t1.csv"], ["t0.csv"]]


def test_the_command_that_is_shown_takes_the_file_back(world, console):
    world.one(lineage=True)
    world.load("id\n1\n")
    client = console()
    (row,) = found(client)
    assert "loaded 1 Uploaded/20260823_t.csv To take it back" in row
    world.later(hours=1)
    assert world.cli(*re.search(r"dropload (undo \w+)$", row)[1].split()).exit_code == 0
    assert world.rows() == []
    undo, load = found(client)
    assert (
        "took back the 1 row that came on 23 Aug 2026, 10:00" in undo,
        load.endswith("It loads if it is dropped again."),
    ) == (True, True)
    assert {word for word, _ in follow(client, "/", "t").badges[1:]} == {"undone"}


def test_a_file_that_was_retried_is_followed_to_where_it_is_now(world, console):
    world.one()
    world.load("id\nx\n", "t 1.csv")
    client = console()
    assert found(client)[0].endswith("To try it again: dropload retry 'Failed/20260823_t 1.csv'")
    for scheme in ("id:INTEGER", "id:STRING"):
        world.later(hours=1)
        world.one(scheme)
        world.cli("retry")
    loaded, second, first = found(client)
    assert "loaded 1 Uploaded/20260823_t 1.csv" in loaded
    assert second.endswith("Uploaded/20260823_t 1.csv It failed, and was tried again on 23 Aug 2026, 12:00: loaded.")
    assert first.endswith("was tried again on 23 Aug 2026, 11:00: failed.")
    page = follow(client, "/", "t", "23 Aug 2026, 11:00")
    assert (page.badges, "What to do" in page.text) == ([("retried", "quiet")], False)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_file_that_was_sent_again_is_not_taken_for_retried(world, console, deleted):
    world.one()
    world.load("id\nx\n")
    if deleted:
        world.delete("Failed/20260823_t.csv")
    world.later(hours=1)
    world.load("id\n1\n")
    failed = found(console())[1]
    assert "The next file of this name, on 23 Aug 2026, 11:00: loaded." in failed
    assert ("No longer at Failed/" in failed, "dropload retry" in failed) == (deleted, not deleted)


@pytest.mark.parametrize(("strategy", "superseded"), [("append", 0), ("replace_file", 1), ("replace", 2)])
def test_a_file_whose_place_another_took_is_superseded_until_that_is_undone(world, console, strategy, superseded):
    world.one(insert_strategy=strategy)
    for number, name in enumerate(("t1.csv", "t2.csv", "t1.csv")):
        last = world.load(f"id\n{number}\n", name)
        world.later(hours=1)
    assert sum("superseded" in row and "took its place" in row for row in found(console())) == superseded
    world.cli("undo", last.delivery)
    assert sum("superseded" in row for row in found(console())) == (strategy == "replace")


def test_a_file_is_found_once_its_integration_is_renamed_or_its_history_has_gone(world, console):
    world.one()
    delivery = world.load("id\n1\n").delivery
    world.configure({"u": {"file_name": "t*.csv", "scheme": "id:INTEGER", "table": "t"}})
    assert f"dropload undo {delivery}" in follow(console(), "/files?q=t.csv", "23 Aug 2026, 10:00").text
    world.one()
    world.delete(*world.files("_dropload/history"))
    assert found(console(), "q=t.csv")[0].endswith(f"dropload undo {delivery}")


def test_a_file_that_is_moved_late_is_then_shown_in_the_archive(world, console):
    world.one()
    world.drop("t.csv", "id\n1\n")
    world.run(Faults.on("bucket.move"))
    client = console()
    assert "could not be moved" in found(client)[0]
    world.run()
    assert "Uploaded/20260823_t.csv" in found(client)[0]


def test_a_load_lists_all_its_files(world, console, monkeypatch):
    monkeypatch.setattr("dropload.console.loads._FILES_ON_A_PAGE", 2)
    world.one()
    names = [f"t{number}.csv" for number in range(5)]
    for number, name in enumerate(names):
        world.drop(name, f"id\n{number}\n")
    world.run()
    assert re.findall(r"t\d\.csv", follow(console(), "/", "t").rows[1]) == names
    assert [row.split()[0] for row in follow(console(), "/", "t", "23 Aug 2026, 10:00").rows[1:]] == names
    assert "Uploaded/20260823_t4.csv" in follow(console(), "/", "t", "23 Aug 2026, 10:00", "t4.csv").text


@pytest.mark.parametrize(("bad", "cut"), [(2, False), (150, True)])
def test_a_loads_page_says_what_the_email_says_to_do_and_names_the_files_own_header(world, console, bad, cut):
    world.one([{"name": "id", "type": "INTEGER", "source": "Order No."}])
    world.load("Order No.\n" + "x\n" * bad)
    page = follow(console(), "/", "t", "23 Aug 2026, 10:00")
    mailed = re.search("What to do: .*", world.mail_text())[0].strip()
    assert mailed.replace("`", "").replace("this email", "this page") in page.text
    assert page.rows[1].startswith("2 Order No. loads as id x ")
    assert ("the first 100 of at least 150 errors. More are in Failed/" in page.text) == cut
    assert ("only the first" in page.text) == cut


def test_ignored_files_and_set_aside_rows_can_be_found(world, console):
    world.one(max_bad_rows=1)
    rejects = world.load("id\n1\n2\nx\n").rejects
    for name in ("t2.csv.part", ".DS_Store"):
        world.drop(name, "id\n")
    client = console()
    assert "ignored Where it was dropped" in found(client, "q=.part")[0]
    assert {row.split()[0] for row in follow(client, "/unmatched").rows[1:]} == {"t2.csv.part", ".DS_Store"}
    assert "ignored file" not in follow(client, "/").text
    assert rejects.endswith(".rejected.csv")
    assert f"Rows set aside in {rejects}" in found(client, "q=rejected.csv")[0]
    assert follow(client, "/files").badges == [("partly loaded", "warn")]


def test_only_a_similar_name_has_a_nearest_pattern_and_a_trailing_space_shows(world, console):
    world.configure({"sales": {"file_name": "sales_*.csv", "scheme": "id:INTEGER"}}, notify=["ops@example.com"])
    for name in ("zzz.pdf", "zzz.csv", "slaes_1.csv", "sales_1.csv "):
        world.drop(name, "id\n1\n")
    world.later(days=2)
    world.run()
    wanted = {"zzz.pdf": False, "zzz.csv": False, "slaes_1.csv": True, "sales_1.csv␣": True}
    for lines in (
        follow(console(), "/unmatched").rows,
        *map(str.splitlines, (world.cli("status").stdout, world.mail_text())),
    ):
        assert {name: "sales_*" in next(line for line in lines if name in line) for name in wanted} == wanted
    assert len(world.json("status")["sales"]["unmatched"]) == 4


def test_a_retried_file_is_not_red_on_its_integrations_page(world, console, monkeypatch):
    world.one()
    world.load("id\nx\n")
    assert ("failed", "bad") in follow(console(), "/", "t").badges
    world.later(hours=1)
    world.one("id:STRING")
    world.cli("retry")
    assert follow(console(), "/", "t").badges == [("Data Received", "good"), ("loaded", "good"), ("retried", "quiet")]
    monkeypatch.setattr("dropload.console.loads._LOADS_ON_A_PAGE", 1)
    assert follow(console(), "/", "t", "Older").badges[1:] == [("retried", "quiet")]
