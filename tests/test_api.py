"""`import dropload`, as docs/python.md describes it."""

import json
import subprocess
import sys

import pytest

import dropload
from dropload.cli.output import plain

pytestmark = pytest.mark.on_disk

PRIVATE = [{"name": "id", "type": "STRING", "anonymize": True}]


def feeds(**settings):
    return {name: {"file_name": f"{name}*.csv", "scheme": "id:INTEGER", **settings} for name in ("sales", "stock")}


@pytest.mark.parametrize("only", ["sales", ["sales"], iter(["sales"])], ids=type)
def test_run_loads_only_what_is_asked_for(world, only):
    world.configure(feeds())
    for name, content in {"sales1.csv": "id\n1\n", "sales2.csv": "id\nx\n", "stock.csv": "id\n1\n"}.items():
        world.drop(name, content)
    report = dropload.run(world.config_path, only=only, now=world.now)
    assert isinstance(report, dropload.Report)
    assert {each.file: each.status for each in report.files} == {"sales1.csv": "loaded", "sales2.csv": "failed"}
    assert (report.ok, "stock.csv" in world.files()) == (False, True)


def test_check_gives_what_the_command_prints(world):
    world.configure(feeds(max_bad_rows=1))
    (file := world.root / "sales.csv").write_text("id\n1\nx\n")
    report = dropload.check(file, world.config_path)
    assert (report.ok, report.files[0].preview, report.files[0].errors[0].line) == (True, [{"id": 1}], 3)
    assert plain(report.files) == world.json("check", str(file))["files"]


def test_mistakes_are_config_errors(world):
    world.configure(feeds())
    for call in (
        lambda: dropload.run(world.root / "none.json"),
        lambda: dropload.run(world.config_path, only=["sale"]),
        lambda: dropload.check(world.root / "none.csv", world.config_path),
    ):
        with pytest.raises(dropload.ConfigError):
            call()


def test_check_needs_only_the_secrets_that_it_uses(world):
    integrations = feeds()
    integrations["stock"] |= {"scheme": PRIVATE, "alerts": ["env:NO_HOOK"]}
    mail = {"url": "env:NO_URL", "from": "a@example.com", "user": "a", "password": "env:NO_PASSWORD"}
    world.configure(integrations, mail=mail, anonymize_key="env:NO_KEY")
    for name in integrations:
        (world.root / f"{name}.csv").write_text("id\n1\n")
    assert "NO_HOOK, NO_URL, NO_PASSWORD, NO_KEY" in dropload.check(config=world.config_path).notes[0]
    assert dropload.check(world.root / "sales.csv", world.config_path).ok
    with pytest.raises(dropload.ConfigError, match="NO_KEY"):
        dropload.check(world.root / "stock.csv", world.config_path)


@pytest.mark.parametrize(
    ("scheme", "words"),
    [
        ("id:INTEGER", []),
        ("id:INTEGER, note:STRING", ["note", "would no longer load"]),
        ("id:DATE", ["dropload reload", "would no longer load"]),
    ],
)
def test_check_says_what_the_config_would_change(world, scheme, words):
    world.one()
    world.load("id\n1\n")
    world.one(scheme)
    changes = json.loads(world.cli("check", "--json").stdout).get("changes", [])
    assert all(word in change for word, change in zip(words, changes, strict=True))
    assert world.rows() == [(1,)]


def test_every_public_name_exists_and_the_import_alone_loads_none():
    assert all(getattr(dropload, name).__name__ == name for name in dropload.__all__)
    script = "import sys, dropload; print([name for name in sys.modules if name.startswith('dropload.')])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_check_previews_a_change_and_takes_several_files(world):
    world.one()
    world.load("id\n1\n")
    world.one(insert_strategy="replace")
    assert "would remove" in dropload.check(config=world.config_path).changes[0]
    files = [world.root / "t1.csv", world.root / "t2.csv"]
    for file in files:
        file.write_text("id\n2\n")
    assert [result.file for result in dropload.check(files, world.config_path).files] == ["t1.csv", "t2.csv"]
