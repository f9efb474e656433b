import gzip
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from itertools import count
from threading import Event

import pytest

from dropload.console import actions, diagnosis, worker
from dropload.core.errors import ConfigError
from dropload.core.results import Decision
from dropload.pipeline.retry import retry_mended
from dropload.state.history import newest_first
from tests.console.acting import Tab, file_address, operator
from tests.console.pages import Page
from tests.guards.test_unusual import DATED, SCHEME, drop_days, name_of, sales
from tests.support.faults import Faults, Killed
from tests.support.world import MemoryWorld

pytestmark = pytest.mark.on_disk  # `check` and `fix` open the bucket and the warehouse for themselves.

MANY = "id\n" + "".join(f"{number}\n" for number in range(200))


def decisions(world):
    records = newest_first(world.deployment().bucket, ["t"])
    return [
        (record.files[0].status, record.decision.actor, record.decision.reason) for record in records if record.decision
    ]


def page_of(world, result, deploy=None):
    return Tab(operator(world, deploy), file_address(result.moved_to))


def test_a_failed_file_shows_its_bad_lines_and_only_the_actions_that_apply(world, console):
    world.one("id:INTEGER,name:STRING")
    failed = world.load("id,name\n1,fine\nx,<b>Bea</b>\n")
    tab = page_of(world, failed)
    assert set(tab.forms) == {"upload", "retry", "dismiss"}
    assert ("3 x,<b>Bea</b>" in tab.page.rows, "1 id,name" in tab.page.rows, "fine" in tab.text) == (True, True, False)
    looking = Tab(console(), file_address("t.csv"))
    assert (looking.forms, f"dropload retry {failed.moved_to}" in looking.text) == ({}, True)
    assert console().get(file_address("other.csv")).status_code == 404


def test_a_retry_is_previewed_and_recorded_and_happens_once(world):
    world.one()
    failed = world.load("id\n1\nx\n")
    world.one("id:STRING")
    tab = page_of(world, failed)
    preview = tab.send("retry")
    assert tab.send("retry").address == preview.address
    assert ("2 good rows" in preview.text, world.rows()) == (True, [])
    done = preview.send("confirm", reason="It is text")
    assert "2 rows loaded" in done.text
    assert preview.send("confirm", reason="Again").text == done.text
    assert (world.rows(), decisions(world)) == ([("1",), ("x",)], [("loaded", "ann@desk", "It is text")])
    afterwards = page_of(world, failed)  # The link in the failure's email follows the file.
    assert (afterwards.page.badges, set(afterwards.forms)) == ([("loaded", "good")], {"undo"})


def test_only_a_guard_can_be_overruled(world):
    world.one(insert_strategy="replace")
    world.load(MANY, "t1.csv")
    preview = page_of(world, world.load("id\n1\n", "t2.csv")).send("force")
    assert "replace all the rows of the table t. The table has 200 rows now" in preview.text
    assert "this will be overruled" in preview.text
    preview.send("confirm")
    assert world.rows() == [(1,)]


def test_a_mended_upload_keeps_the_place_and_the_day_and_the_original(world):
    world.configure({"t": {"file_name": "t_{yyyyMMdd}.csv", "scheme": "id:INTEGER", "insert_strategy": "replace_file"}})
    failed = world.load("id\nx\n", "t_20260820.csv")
    world.later(days=1)
    preview = page_of(world, failed).send("upload", "id\n7\n", "../../t_20260101.csv")
    assert ("1 good row" in preview.text, world.text(failed.moved_to)) == (True, "id\nx\n")
    preview.send("confirm")
    assert [row[0] for row in world.rows()] == [7]
    archived = failed.moved_to.replace("Failed/", "Uploaded/")
    assert world.files() == [f"{failed.moved_to}.original", archived]
    assert (world.text(f"{failed.moved_to}.original"), world.text(archived)) == ("id\nx\n", "id\n7\n")
    assert f"{failed.moved_to}.original" in decisions(world)[0][2]
    assert not [path for path in world.root.rglob("*") if "20260101" in path.name or path.suffix == ".upload"]
    assert page_of(world, failed).page.badges == [("loaded", "good")]


def test_a_mended_upload_does_not_overwrite_newer_rows(world):
    world.one("id:INTEGER,n:INTEGER", insert_strategy="upsert", key="id")
    failed = world.load("id,n\n1,x\n", "t1.csv")
    world.later(hours=1)
    world.load("id,n\n1,2\n", "t2.csv")
    done = page_of(world, failed).send("upload", "id,n\n1,1\n").send("confirm")
    assert ("out-of-order" in done.text, world.rows()) == (True, [(1, 2)])
    assert "force" in page_of(world, failed).forms


def test_every_original_is_kept_when_a_mended_file_fails_too(world):
    world.one()
    failed = world.load("id\nx\n")
    preview = page_of(world, failed).send("upload", "id\ny\n")
    assert "would fail" in preview.text
    preview.send("confirm")
    page_of(world, failed).send("upload", "id\n3\n").send("confirm")
    assert (sorted(map(world.text, world.files("Failed"))), world.rows()) == (["id\nx\n", "id\ny\n"], [(3,)])
    events = [row.split()[4] for row in page_of(world, failed).page.rows[1:]]
    assert events == ["loaded", "failed", "failed"]


def test_a_failed_file_can_be_downloaded_and_sent_back_compressed(world, console):
    world.one()
    loaded, tab = world.load("id\n1\n", "t1.csv"), page_of(world, world.load("id\nx\n"))
    address = tab.page.links["Download the failed file"]
    response = tab.client.get(address)
    assert response.headers["Content-Disposition"].startswith("attachment")
    other = tab.client.get(address.partition("?")[0], query_string={"file": loaded.moved_to})
    assert (other.status_code, console().get(address).status_code) == (404, 403)
    tab.send("upload", gzip.compress(response.data.replace(b"x", b"2")), "t.csv.gz").send("confirm")
    assert world.rows() == [(1,), (2,)]


def test_an_upload_is_neither_empty_nor_too_large(world):
    world.one()
    tab = page_of(world, world.load("id\nx\n"))
    assert "not empty" in Page(tab.post("upload", b""), 400).text
    for excess in (1, 2**20):
        assert "at most 30 MiB" in Page(tab.post("upload", b"1" * (actions.LARGEST_UPLOAD + excess)), 413).text
    assert world.files("_dropload/console") == []


def test_undo_is_previewed_and_two_tabs_undo_once(world):
    world.one()
    world.load("id\n1\n", "t1.csv")
    loaded = world.load("id\n2\n3\n", "t2.csv")
    previews = [page_of(world, loaded).send("undo") for _ in range(2)]
    assert ("2 rows will go from the table t" in previews[0].text, len(world.rows())) == (True, 3)
    with ThreadPoolExecutor(2) as pool:
        ends = list(pool.map(lambda preview: preview.send("confirm", reason="Wrong file").text, previews))
    assert sorted("2 rows went" in text for text in ends) == [False, True]
    assert (world.rows(), decisions(world)) == ([(1,)], [("undone", "ann@desk", "Wrong file")])
    assert page_of(world, loaded).forms == {}


@pytest.mark.parametrize("change", ["load", "config", "file"])
@pytest.mark.parametrize("kind", ["retry", "upload"])
def test_a_confirmation_holds_only_for_the_state_that_was_previewed(world, kind, change):
    world.one()
    failed = world.load("id\nx\n")
    world.write(failed.moved_to, "id\n1\n")
    preview = page_of(world, failed).send(kind, "id\n1\n" if kind == "upload" else None)
    if change == "load":
        world.load("id\n2\n", "t2.csv")
    elif change == "config":
        world.one(insert_strategy="replace")
    else:
        world.write(failed.moved_to, "id\n1\n5\n")
    assert "has changed since the preview" in preview.send("confirm").text
    assert ((1,) in world.rows(), decisions(world)) == (False, [])


def test_an_undo_that_waited_for_a_load_is_stale_too(world, monkeypatch):
    from dropload.app import replay

    world.one()
    preview, undo = page_of(world, world.load("id\n1\n")).send("undo"), replay.undo

    def after_a_load(*arguments):
        world.load("id\n2\n", "t2.csv")
        return undo(*arguments)

    monkeypatch.setattr(replay, "undo", after_a_load)
    assert "has changed since the preview" in preview.send("confirm").text
    assert world.rows() == [(1,), (2,)]


@pytest.mark.parametrize("kind", ["retry", "force", "upload"])
def test_a_load_just_before_the_lease_makes_a_retry_stale_too(world, monkeypatch, kind):
    from dropload.pipeline import retry

    world.one(insert_strategy="upsert", key="id")
    world.load("id\n1\n", "t1.csv")
    failed = world.load("id\n2\n", "t0.csv", at=world.now - timedelta(days=1))
    world.one()
    tab, run_pass = page_of(world, failed), retry.run_pass
    preview = tab.send(kind, "id\n2\n" if kind == "upload" else None, reason="It is right.")

    def after_a_load(*arguments, **options):
        world.load("id\n3\n", "t3.csv")
        return run_pass(*arguments, **options)

    monkeypatch.setattr(retry, "run_pass", after_a_load)
    assert "has changed since the preview" in preview.send("confirm").text
    assert (world.rows(), failed.moved_to in world.files()) == ([(1,), (3,)], True)


def test_a_forced_late_file_is_put_in_its_place(world):
    world.one("id:INTEGER, v:STRING", file_name="t_{yyyyMMdd}.csv", insert_strategy="upsert", key="id")
    world.load("id,v\n1,new\n", "t_20260821.csv")
    failed = world.load("id,v\n1,old\n2,old\n", "t_20260820.csv")
    page_of(world, failed).send("force", reason="It came late.").send("confirm")
    assert [row[:2] for row in world.rows()] == [(1, "new"), (2, "old")]


def test_a_refused_undo_cannot_be_confirmed(world):
    world.one(insert_strategy="replace")
    first, second = world.load("id\n1\n", "t1.csv"), world.load("id\n2\n", "t2.csv")
    world.delete(first.moved_to)
    tab = page_of(world, second)
    refused = tab.send("undo")
    assert ("archive-missing" in refused.text, refused.forms) == (True, {})
    tab.client.post(f"{refused.address}/confirm", data=tab.forms["undo"][1] | {"force": "1"})
    assert world.rows() == [(2,)]


def test_a_failed_file_and_rows_set_aside_are_dismissed_once(world):
    world.one(max_bad_rows=1)
    for result, left in (
        (world.load("id\nx\ny\n"), {"upload", "retry"}),
        (world.load("id\n1\n2\nz\n", "t2.csv"), {"undo"}),
    ):
        tab = page_of(world, result)
        assert tab.send("dismiss", reason="A test").address == tab.send("dismiss", reason="Again").address
        afterwards = page_of(world, result)
        assert (set(afterwards.forms), "ann@desk A test" in afterwards.text) == (left, True)
    assert decisions(world) == [("dismissed", "ann@desk", "A test")] * 2


def test_a_warning_is_dismissed(world):
    world.one(SCHEME, **DATED)
    drop_days(world, range(1, 11))
    world.run()
    warned = world.load(sales(9, note="mended"), name_of(9))
    tab, rows = page_of(world, warned), world.rows()
    assert warned.warnings[0].cause in tab.text
    tab.send("dismiss")
    assert (set(page_of(world, warned).forms), world.rows()) == ({"undo"}, rows)


def test_a_missing_day_is_dismissed(world):
    world.configure({"t": {"file_name": "t_{yyyyMMdd}.csv", "scheme": "id:INTEGER", "expect": {"by": "0 12 * * *"}}})
    world.run()
    world.later(hours=12)
    world.run()
    tab = Tab(operator(world), "/integrations/t/actions")
    assert "1 missing day" in tab.text
    assert "no longer waited for" in tab.send("dismiss-day", reason="Closed").text
    assert "dismiss-day" not in Tab(tab.client, tab.address).forms
    assert decisions(world) == [("dismissed", "ann@desk", "Closed")]


# The test client does not escape a backslash in the header, so the Windows path is escaped here.
@pytest.mark.parametrize(
    "file_name", ["any name.csv", "../../t.csv", "../.csv/../x.csv", r"C:\\x\\t.csv", "é" * 300 + ".csv"]
)
def test_a_checked_file_is_not_loaded_or_kept(world, file_name):
    world.one()
    tab = Tab(operator(world), "/integrations/t/actions")
    text = tab.send("check", "id\n41\n42\n", file_name).text
    assert ("2 good rows" in text, "would not take a file of this name" in text) == (
        True,
        not file_name.endswith("t.csv"),
    )
    assert (world.rows(), world.files(), len(world.files("_dropload/console"))) == ([], [], 1)
    assert "Check a file" in Tab(tab.client, tab.address).page.links


@pytest.mark.parametrize("private", [{"anonymize": True}, {}])
def test_no_cell_of_an_anonymized_or_encrypted_integration_is_shown(world, private):
    scheme = [
        {"name": "id", "type": "INTEGER"},
        {"name": "email", "type": "STRING", **private},
        {"name": "town", "type": "STRING"},
    ]
    settings = {"file_name": "t*.csv", "scheme": scheme} | ({} if private else {"pgp_passphrase": "env:PHRASE"})
    world.configure({"t": settings}, anonymize_key="k" * 32)
    tab = page_of(world, world.load("id,email,town\nx,bea@example.com,Leeds\n"))
    preview = tab.send("upload", "id,email,town\n1,bea@example.com,Leeds\n")
    assert "1 good row" in preview.text
    assert tab.client.get(tab.address.replace("/file?", "/actions/failed-file?")).status_code == 403
    stored = "".join(world.text(name) for name in world.files("_dropload/console") if name.endswith(".json"))
    assert [cell for cell in ("bea@", "Leeds") if cell in tab.text + preview.text + stored] == []


def test_an_erasure_deletes_the_previews(world):
    world.one()
    world.load("id\n1\n")
    Tab(operator(world), "/integrations/t/actions").send("check", "id\n42\n")
    assert world.cli("reload", "t", "--erase").exit_code == 0
    assert world.files("_dropload/console") == []


def test_long_work_shows_its_progress_and_then_its_silence(world, monkeypatch):
    world.one()
    failed, may_go_on = world.load("id\nx\n"), Event()
    world.write(failed.moved_to, "id\n1\n")

    def slow_deployment():
        deployment = world.deployment()
        commit = deployment.warehouse.commit
        deployment.warehouse.commit = lambda *given, **named: may_go_on.wait(60) and commit(*given, **named)
        return deployment

    preview = page_of(world, failed, slow_deployment).send("retry")
    monkeypatch.setattr(worker, "_REQUEST_WAIT_SECONDS", 0)
    monkeypatch.setattr(worker, "_HEARTBEAT_SECONDS", 0.02)
    preview.post("confirm")
    try:
        while "5 Bytes of 5 Bytes read" not in (tab := Tab(preview.client, preview.address, waits=False)).text:
            assert "Working" in tab.text
            time.sleep(0.02)
        with monkeypatch.context() as patched:
            patched.setattr(worker, "_SILENCE_SECONDS", -1)
            assert "The server stopped before this had ended" in Tab(preview.client, preview.address).text
    finally:
        may_go_on.set()
    assert "1 row loaded" in Tab(preview.client, preview.address).text


def test_looking_at_a_fix_writes_nothing_and_shows_no_secret(world, console, monkeypatch):
    monkeypatch.setattr(diagnosis, "_FIX_WAIT_SECONDS", 120)
    world.configure({"t": {"file_name": "t*.csv", "scheme": "id:INTEGER,amount:INTEGER"}}, anonymize_key="k" * 32)
    world.load("id,amount\n1,10\n2,20\n", "t1.csv")
    failed = world.load("id,amount\nA-3,10.5\nB-4,20.25\n", "t2.csv")

    def contents():
        return {path: path.read_bytes() for path in world.root.rglob("*") if path.is_file()}

    before, text = contents(), Tab(console(), file_address(failed.moved_to)).text
    assert ("This file would load after this change" in text, "amount:NUMERIC" in text) == (True, True)
    assert "is reloaded from the archive" in text
    assert (contents() == before, "k" * 32 in text) == (True, False)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_the_next_run_finishes_the_undo_of_a_killed_server(world):
    world.one()
    world.load("id\n1\n", "t1.csv")
    loaded, faults = world.load("id\n2\n", "t2.csv"), Faults.on("bucket.put", Killed, naming="history/")
    preview = page_of(world, loaded, lambda: faults.wrap(world.deployment())).send("undo")
    preview.post("confirm")
    while any("_work" in thread.name for thread in threading.enumerate()):
        time.sleep(0.05)
    assert (faults.fired, decisions(world)) == (True, [])
    world.later(hours=1)
    world.run()
    assert (world.rows(), decisions(world)) == ([(1,)], [("undone", "ann@desk", None)])


@pytest.mark.slow
def test_a_kill_anywhere_in_a_mended_upload_loses_nothing_and_doubles_nothing():
    start = MemoryWorld()
    start.one()
    failed = start.load("id\nx\n").moved_to

    def upload(deployment):
        retry_mended(deployment, deployment.bucket.find(failed), b"id\n1\n", Decision(actor="ann"))

    for call in count(1):
        world, faults = start.copy(), Faults.at_call(call, "after", Killed)
        with suppress(Killed):
            upload(faults.wrap(world.deployment()))
        if not faults.fired:
            break
        world.later(hours=1)
        if failed in world.files():  # The operator tries again before any run has.
            with suppress(ConfigError):
                upload(world.deployment())
        world.run()
        assert (world.rows(), world.text(f"{failed}.original")) == ([(1,)], "id\nx\n"), call
    assert call > 10
