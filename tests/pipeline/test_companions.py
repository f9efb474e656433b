"""A data file waits for its companion, which serves that one upload."""

import gzip
import hashlib
import json
from datetime import timedelta

import pytest

from dropload.core.errors import ConfigError
from tests.shaping.loads import checked_config
from tests.support.world import MemoryWorld

CONTROL = {"file": "{stem}.ctl", "pattern": [r"rows=(?P<rows>\d+)", r"md5=(?P<md5>\w+)"]}
MARKER = {"file": "{name}.done"}


def data(*ids):
    return ("id\n" + "".join(f"{number}\n" for number in ids)).encode()


def control(content, rows=1):
    return f"rows={rows}\r\nmd5={hashlib.md5(content).hexdigest()}\r\n"


def outcomes(world):
    return [(result.file, result.errors[0].code if result.errors else result.status) for result in world.run().files]


def left(world):
    return [name for name in world.files() if not name.startswith(("Uploaded/", "Failed/"))]


def archived(world, ending):
    return next(name for name in world.files() if name.endswith(ending))


@pytest.mark.parametrize("data_first", [True, False])
def test_either_may_come_first_and_each_serves_once(world, data_first):
    world.one(control=CONTROL)
    for number in (1, 2):
        files = [("t.csv", data(number)), ("t.ctl", control(data(number)))]
        first, second = files if data_first else reversed(files)
        world.drop(*first)
        assert outcomes(world) == ([("t.csv", "waiting")] if data_first else [])
        assert first[0] in json.dumps(world.json("status")["t"]["waiting"])
        world.drop(*second)
        assert outcomes(world) == [("t.csv", "loaded")]
        assert left(world) == []


@pytest.mark.parametrize(
    ("pattern", "template", "name", "companion"),
    [
        ("t*", "{stem}.ctl", "t1.dat", "t1.ctl"),
        ("in/t*.csv", "{stem}.ctl", "in/t1.v2.csv.gz", "in/T1.v2.CTL"),
        ("*.csv", "{stem}_control.csv", "t1.csv", "t1_control.csv"),
        ("t_{yyyyMMdd}.csv", "{name}.md5", "t_20240101.csv.gz", "t_20240101.csv.gz.md5"),
        ("t.csv", "manifest.txt", "t.csv", "manifest.txt"),
    ],
)
def test_names(world, pattern, template, name, companion):
    world.one(file_name=pattern, format="csv", control=CONTROL | {"file": template})
    content = gzip.compress(data(1)) if name.endswith(".gz") else data(1)
    world.drop(companion, "\ufeff" + control(content))
    assert outcomes(world) == []
    world.drop(name, content)
    assert outcomes(world) == [(name, "loaded")]
    assert left(world) == []


def test_a_companion_left_over_from_yesterday_serves_no_new_file(world):
    world.one(control=MARKER)
    world.drop("t.csv.done", "")
    world.later(hours=23)
    world.drop("t.csv", data(1))
    assert outcomes(world) == [("t.csv", "waiting")]
    world.drop("t.csv.done", "")
    assert outcomes(world) == [("t.csv", "loaded")]


@pytest.mark.parametrize(
    ("uploads", "loaded", "waiting"),
    [
        ("d1 c1 d2", [1], ["t.csv"]),
        ("c1 d1 d2", [1], ["t.csv"]),
        ("d1 c1 d2 c2", [1, 2], []),
        ("c1 d1 c2 d2", [1, 2], []),
        ("d1 c1 c2 d2", [1, 2], []),
        ("d1 d2 c1 c2", [1, 2], []),
        ("d1 d2 c2", [2], []),
        ("d1 c9 c1", [1], []),
        ("c9 d1 c1", [1], []),
        ("c9 c1 d1", [1], []),
    ],
)
def test_versions_are_paired(uploads, loaded, waiting):
    world = MemoryWorld(versioned=True, dates_uploads=True)
    world.one(control=CONTROL)
    for kind, number in uploads.split():
        world.later(minutes=1)
        world.drop(*(("t.csv", data(number)) if kind == "d" else ("t.ctl", control(data(number)))))
    assert world.run().ok
    assert [row[0] for row in world.rows()] == loaded
    assert [stored.name for stored in world.memory.drops()] == waiting


def test_a_mismatch_fails_both_and_a_retry_reads_both(world):
    world.one(control=CONTROL)
    world.drop("t.csv", data(1))
    world.drop("t.ctl", control(data(2)))
    assert outcomes(world) == [("t.csv", "control-mismatch")]
    assert (left(world), world.cli("retry").exit_code) == ([], 1)
    world.write(archived(world, "t.ctl"), control(data(1)))
    assert world.cli("retry").exit_code == 0
    assert (world.rows(), world.files("Failed/")) == ([(1,)], [])


def test_a_retry_does_not_load_a_file_whose_companion_was_deleted(world):
    world.one(control=CONTROL)
    world.drop("t.csv", data(1))
    world.drop("t.ctl", control(data(2)))
    world.run()
    world.delete(archived(world, "t.ctl"))
    assert world.cli("retry").exit_code == 1
    assert world.rows() == []


def test_a_reload_holds_a_file_to_its_archived_companion(world):
    world.one(control=CONTROL)
    world.drop("t.csv", data(1))
    world.drop("t.ctl", control(data(1)) + "sum=2\n")
    world.run()
    world.one("id:NUMERIC", control=CONTROL)
    assert world.cli("reload", "t").exit_code == 0
    world.one("id:NUMERIC", control=CONTROL | {"pattern": r"sum=(?P<id>\d+)"})
    assert world.json("reload", "t")["errors"][0]["code"] == "archive-invalid"


def test_a_large_companion_is_refused_unless_it_is_only_a_marker(world):
    for settings, outcome in ((CONTROL, "control-mismatch"), ({"file": "{stem}.ctl"}, "loaded")):
        world.one(control=settings)
        world.drop("t.csv", data(1))
        world.drop("t.ctl", control(data(1)) + " " * 2**16)
        assert outcomes(world) == [("t.csv", outcome)]


def test_a_set_waits_for_its_marker_and_every_companion(world):
    world.one(control=CONTROL, wait_for="_SUCCESS")
    for name, content in {"t1.csv": data(1), "t1.ctl": control(data(1)), "t2.csv": data(2), "_SUCCESS": ""}.items():
        world.drop(name, content)
    assert outcomes(world) == [("t1.csv", "waiting"), ("t2.csv", "waiting")]
    world.drop("t2.ctl", control(data(2)))
    assert outcomes(world) == [("t1.csv", "loaded"), ("t2.csv", "loaded")]
    assert left(world) == []


def test_a_part_and_its_companion_that_wait_for_a_marker_are_not_alone(world):
    world.one(control=CONTROL, wait_for="_SUCCESS")
    world.drop("t1.csv", data(1))
    world.drop("t1.ctl", control(data(1)))
    world.later(hours=25)
    world.run()
    assert "_SUCCESS" in world.mail_text()
    assert "t1.ctl" not in world.mail_text()


def test_a_late_companion_does_not_let_older_rows_overwrite_newer_ones(world):
    world.one(control=MARKER, insert_strategy="replace")
    for name, content in {"t1.csv": data(1), "t2.csv": data(2), "t2.csv.done": ""}.items():
        world.drop(name, content)
    world.run()
    world.drop("t1.csv.done", "")
    assert outcomes(world) == [("t1.csv", "superseded")]


def test_either_one_alone_for_a_day_is_told_once(world):
    world.configure({"t": {"file_name": "t*.csv", "scheme": "id:INTEGER", "control": CONTROL}}, notify="o@example.com")
    world.drop("t1.csv", data(1))
    world.drop("t2.ctl", control(data(2)), at=world.now - timedelta(minutes=5))
    world.later(hours=23)
    world.run()
    assert world.mail() == []
    for _ in range(2):
        world.later(hours=2)
        world.run()
    assert len(world.mail()) == 1
    assert "t1.csv: It waits for the companion t1.ctl." in world.mail_text()
    assert "t2.ctl: It is a companion" in world.mail_text()


def test_check_reads_the_companion_beside_the_file(world):
    def checked():
        return json.loads(world.cli("check", str(world.root / "t.csv"), "--json").stdout)["files"][0]

    world.one(control=CONTROL)
    (world.root / "t.csv").write_bytes(data(1))
    assert (checked()["status"], "No t.ctl" in checked()["notes"][0]) == ("valid", True)
    (world.root / "t.ctl").write_text(control(data(2)))
    assert checked()["errors"][0]["code"] == "control-mismatch"
    (world.root / "t.ctl").write_text(control(data(1)))
    assert (checked()["status"], checked()["notes"]) == ("valid", [])
    assert "is a companion" in world.cli("check", str(world.root / "t.ctl")).output


@pytest.mark.parametrize("template", ["*.ctl", "{base}.ctl", "control/{stem}.ctl", "{name}", "{stem}.csv", "{name}.gz"])
def test_a_name_that_no_companion_could_have_is_a_config_error(template):
    with pytest.raises(ConfigError, match=r"integrations\.t\.control\.file"):
        checked_config({"t": {"file_name": "t*.csv", "scheme": "id:INTEGER", "control": {"file": template}}})
