import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from dropload.cli import main

DROPLOAD = str(Path(sys.executable).with_name("dropload"))


@pytest.mark.parametrize(("content", "code"), [(None, 0), ("id\n1\n", 0), ("id\nx\n", 1)])
def test_exit_codes(world, content, code):
    world.one()
    if content:
        world.drop("t.csv", content)
    assert world.cli("run").exit_code == code


@pytest.mark.parametrize(
    "arguments", [["query", "SELEC 1"], ["query", "SELECT * FROM nope"], ["reset", "x"], ["history", "x"]]
)
def test_a_users_mistake_is_a_message(world, arguments):
    world.one()
    done = world.cli(*arguments)
    assert (done.exit_code, done.stderr[:7]) == (2, "Error: ")


def test_a_missing_config_says_how_to_make_one(world):
    assert "dropload init" in world.cli("run").stderr


@pytest.mark.parametrize(("command", "code"), [("run", 2), ("check", 0), ("status", 0), ("history", 0)])
def test_only_what_sends_mail_needs_its_password(world, command, code):
    mail = {"url": "smtp://127.0.0.1", "from": "a@example.com", "user": "a", "password": "env:NOT_SET_ANYWHERE"}
    world.configure({}, mail=mail)
    done = world.cli(command)
    assert (done.exit_code, "NOT_SET_ANYWHERE" in done.stderr) == (code, bool(code))


def test_query_keeps_every_digit(world):
    world.one("n:NUMERIC, seen:TIMESTAMP")
    world.load("n,seen\n12345678901234567890.123456789,2016-08-23T12:00:00+02:00\n")
    assert world.json("query", "SELECT * FROM t") == [
        {"n": "12345678901234567890.123456789", "seen": "2016-08-23T10:00:00Z"}
    ]


def test_a_files_text_cannot_steer_the_terminal(world):
    world.one("note:STRING")
    world.load("note\n\x1b[2J[red]x\n")
    assert "\\x1b[2J[red]x" in world.cli("query", "SELECT * FROM t").stdout


def test_status_says_failed_while_a_failure_is_open_and_lists_strays(world):
    world.one()
    assert world.json("status")["t"]["status"] == "Waiting for Data"
    world.drop("t1.csv", "id\nx\n")
    world.load("id\n1\n", "t2.csv")
    assert world.json("status")["t"]["status"] == "Failed"
    world.load("id\n1\n", "t1.csv")
    assert world.json("status")["t"]["status"] == "Failed"
    world.cli("dismiss", "t1.csv")
    world.drop("t3.cvs", "id\n1\n")
    assert world.json("status")["t"]["status"] == "Data Received"
    assert world.json("status")["t"]["unmatched"] == ["t3.cvs"]
    assert "t*.csv" in world.cli("status").stdout
    world.one(enabled=False)
    assert world.json("status")["t"]["status"] == "Paused"


def test_history_is_newest_first(world):
    world.one()
    for number in range(3):
        world.load(f"id\n{number or 'x'}\n", f"t{number}.csv")
    assert [(row["file"], row["status"]) for row in world.json("history")] == [
        ("t2.csv", "loaded"),
        ("t1.csv", "loaded"),
        ("t0.csv", "failed"),
    ]
    assert "t1.csv" not in world.cli("history", "t", "-n", "1").stdout


@pytest.mark.on_disk
class TestCheck:
    def check(self, world, content, *options, name="t.csv"):
        (world.root / name).write_text(content)
        return world.cli("check", str(world.root / name), *options)

    def test_it_previews_typed_rows_and_touches_nothing(self, world):
        world.one("id:INTEGER, day:DATE", date_format="d MMM yyyy", file_name="eu/t*.csv")
        (result,) = json.loads(self.check(world, "id,day\n1,2 Jan 2024\n", "--json").stdout)["files"]
        assert (result["status"], result["preview"]) == ("valid", [{"id": 1, "day": "2024-01-02"}])
        assert sorted(path.name for path in world.root.rglob("*")) == ["bucket", "dropload.json", "t.csv"]

    def test_a_long_value_is_cut_short_in_the_table_and_whole_in_json(self, world):
        world.one("note:STRING")
        content = f"note\n{'x' * 5000}\nshort\n"
        assert self.check(world, content).stdout.splitlines()[-2:] == [f"{'x' * 200}…", "short"]
        assert "x" * 5000 in self.check(world, content, "--json").stdout

    def test_it_previews_shaped_rows(self, world):
        world.one(derive={"twice": "id * 2"}, filter="id > 1", lineage=True, keep=["twice"])
        (result,) = json.loads(self.check(world, "id\n1\n2\n", "--json").stdout)["files"]
        assert [row["twice"] for row in result["preview"]] == [4]
        assert not (world.root / "warehouse.duckdb").exists()

    @pytest.mark.parametrize("content", ["id\nx\n", "id\n", "other\n1\n"])
    def test_it_fails_what_a_run_fails_for_the_same_reason(self, world, content):
        world.one(insert_strategy="replace")
        done = self.check(world, content, "--json")
        world.drop("t.csv", content)
        assert done.exit_code == 1
        assert json.loads(done.stdout)["files"][0]["errors"] == world.json("run")["files"][0]["errors"]

    def test_a_misnamed_file_is_told_the_pattern(self, world):
        world.one()
        assert "t*.csv" in self.check(world, "id\n1\n", name="x.csv").stderr
        assert self.check(world, "id\n1\n", "-i", "t", name="x.csv").exit_code == 0


def test_the_demo_shows_the_table_the_bucket_and_the_email(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("dropload-demo", "dropload-demo-2"):
        done = CliRunner().invoke(main, ["demo"], catch_exceptions=False)
        assert done.exit_code == 0
        assert all(text in done.stdout for text in (folder, "31.5", "_orders_west.csv.errors.csv", "Subject:"))


@pytest.mark.on_disk
def test_watch_loads_what_arrives_and_stops_cleanly(world, request):
    world.one()
    command = [DROPLOAD, "watch", "--every", "0.1", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test run that was started in the background ignores Ctrl-C, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    with subprocess.Popen(command, cwd=world.root, **pipes) as watch:
        try:
            assert "Watching" in watch.stderr.readline()
            world.drop(".upload", "id\n1\n")
            (world.bucket / ".upload").rename(world.bucket / "t.csv")
            assert json.loads(watch.stdout.readline())["files"][0]["status"] == "loaded"
        finally:
            watch.send_signal(signal.SIGINT)
    assert watch.returncode == 0


@pytest.mark.on_disk
def test_processes_that_start_together_load_each_row_once(world):
    world.one(duplicates="load")
    for number in range(20):
        world.drop(f"t{number}.csv", f"id\n{number}\n")
    runs = [subprocess.Popen([DROPLOAD, "run"], cwd=world.root, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert world.rows() == [(number,) for number in range(20)]


@pytest.mark.on_disk
def test_an_idle_run_imports_no_heavy_library(world):
    world.one("seen:DATE", date_format="dd/MM/yyyy")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        [DROPLOAD, "run"], cwd=world.root, env=environment, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "dropload.app.run" in imported
    assert not imported & {"pyarrow", "numpy", "sqlglot", "jinja2", "rich"}


def test_notes_that_many_files_share_are_shown_once(world):
    world.one(footer_rows=1)
    for number in range(4):
        world.drop(f"t{number}.csv", f"id\n{number}\nend\n")
    world.drop("t_bad.csv", "id\nx\nend\n")
    details = world.cli("run").stdout.partition("\n\n")[2]
    assert "Each of 4 files\n  Passed over 1 line at the end." in details
    assert "t_bad.csv\n" in details
    assert "t0.csv" not in details
