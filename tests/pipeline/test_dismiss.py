"""A failure ends when someone dismisses it or a later delivery takes its place, and never on its name alone."""

import gzip
import json
from itertools import count

import pytest

from tests.support.faults import Faults, Killed

PAIR = "id:INTEGER, v:STRING"


def rows(ids, header="id,v"):
    return header + "\n" + "".join(f"{number},v{number}\n" for number in ids)


def as_json(ids):
    return json.dumps([{"id": number, "v": f"v{number}"} for number in ids])


def load_later(world, content, name="t.csv"):
    world.later(hours=1)
    result = world.load(content, name)
    assert result.status == "loaded"
    return result


def standing(world):
    status = world.json("status")["t"]
    return status["status"], status["problem_kinds"]


OPEN, ENDED = ("Failed", ["failed-files"]), ("Data Received", [])
ONE_BAD = rows(range(20)) + "oops,x\n"
LATER_FILES = {
    "mended": ("t.csv", ONE_BAD, rows(range(21)), ENDED),
    "mended and sorted": ("t.csv", ONE_BAD, rows(range(25, -1, -1)), ENDED),
    "one of two rows mended": ("t.csv", rows([0]) + "oops,x\n", rows(range(2)), ENDED),
    "half the same, with a good row gone": ("t.csv", rows(range(3)) + "oops,x\n", rows([0, 1, 8, 9]), OPEN),
    "without the bad row": ("t.csv", ONE_BAD, rows(range(20)), OPEN),
    "tomorrow's": ("t.csv", ONE_BAD, rows(range(100, 130)), OPEN),
    "half the rows": ("t.csv", ONE_BAD, rows(range(10, 40)), OPEN),
    "header mended": ("t.csv", rows(range(20), "number,text"), rows(range(20)), ENDED),
    "tomorrow's after a wrong header": ("t.csv", rows(range(20), "number,text"), rows(range(30, 60)), OPEN),
    "few could be typed": ("t.csv", rows([1, 2, *(f"x{n}" for n in range(20))]), rows(range(30)), OPEN),
    "only a header in common": ("t.csv", "id,v\noops,x\n", rows(range(5)), OPEN),
    "no rows to compare": ("t.csv", "number,text\n", rows(range(5)), OPEN),
    "one line of JSON": ("t.json", as_json([*range(20), "x"]), as_json(range(21)), ENDED),
    "other JSON": ("t.json", as_json([*range(20), "x"]), as_json(range(50, 80)), OPEN),
    "packed": ("t.csv.gz", gzip.compress(ONE_BAD.encode()), gzip.compress(rows(range(21)).encode()), ENDED),
    "cut off": ("t.csv.gz", gzip.compress(ONE_BAD.encode())[:-20], gzip.compress(rows(range(21)).encode()), OPEN),
}


@pytest.mark.parametrize("case", LATER_FILES)
def test_a_later_file_of_the_name_ends_a_failure_only_if_it_has_most_of_its_rows_and_as_many(world, case):
    name, failed, later, expected = LATER_FILES[case]
    world.one(PAIR, file_name="t*")
    assert world.load(failed, name).status == "failed"
    load_later(world, later, name)
    assert standing(world) == expected
    assert len(world.json("retry")["files"]) == (1 if expected == OPEN else 0)


def test_a_large_file_is_compared_by_a_sample(world, monkeypatch):
    monkeypatch.setattr("dropload.pipeline.stage.raw_rows._SAMPLED_ROWS", 200)
    world.one(PAIR)
    world.load(rows(range(3000)) + "oops,x\n")
    load_later(world, rows(range(5000, 9000)))
    assert standing(world) == OPEN
    load_later(world, rows(range(3001)))
    assert standing(world) == ENDED


def test_the_same_rows_under_another_name_end_nothing(world):
    world.one(PAIR)
    world.load(ONE_BAD)
    load_later(world, rows(range(21)), "t2.csv")
    assert standing(world) == OPEN


def test_a_guards_failure_stays_open_when_only_the_new_rows_are_sent(world):
    world.one(PAIR)
    world.load(rows(range(50)), "t1.csv")
    assert world.load(rows(range(60))).errors[0].code == "repeats-earlier-file"
    load_later(world, rows(range(50, 60)))
    assert standing(world) == OPEN


@pytest.mark.parametrize(
    ("settings", "name", "hours", "expected"),
    [
        ({"insert_strategy": "replace"}, "t2.csv", 0, ENDED),
        ({"insert_strategy": "replace_file"}, "t.csv", 0, ENDED),
        ({"insert_strategy": "replace_file"}, "t2.csv", 0, OPEN),
        ({"insert_strategy": "replace", "append_date": True}, "t2.csv", 0, ENDED),
        ({"insert_strategy": "replace", "append_date": True}, "t.csv", 24, OPEN),
        ({"insert_strategy": "upsert", "key": "id"}, "t.csv", 0, OPEN),
    ],
)
def test_a_delivery_that_replaces_its_table_path_or_day_ends_a_failure(world, settings, name, hours, expected):
    world.one(PAIR, **settings)
    world.load(ONE_BAD)
    world.later(hours=hours)
    load_later(world, rows([100]), name)
    assert standing(world) == expected


@pytest.mark.parametrize("strategy", ["append", "replace"])
def test_undoing_the_file_that_took_its_place_opens_the_failure_again(world, strategy):
    world.one(PAIR, insert_strategy=strategy)
    world.load(rows(range(100, 121)), "t0.csv")
    world.load(ONE_BAD)
    mended = load_later(world, rows(range(21)))
    assert standing(world) == ENDED
    assert world.cli("undo", mended.delivery).exit_code == 0
    assert standing(world) == OPEN


@pytest.mark.slow
def test_a_kill_at_any_call_still_ends_the_failure(world):
    world.one(PAIR)
    world.load(ONE_BAD)
    world.later(hours=1)
    world.drop("t.csv", rows(range(21)))
    for number in count(1):
        copy, faults = world.copy(), Faults.at_call(number, "after", Killed)
        try:
            copy.run(faults)
        except Killed:
            copy.later(hours=1)
            copy.run()
        assert (standing(copy), len(copy.rows())) == (ENDED, 21), number
        if not faults.fired:
            break


def test_a_dismissed_file_stays_and_is_tried_again_only_by_its_name(world):
    world.one(PAIR)
    failed = world.load(ONE_BAD).moved_to
    assert world.cli("dismiss", "t.csv", "--reason", "=A test file").exit_code == 0
    assert (standing(world), failed in world.files()) == (("Waiting for Data", []), True)
    assert world.json("retry")["files"] == world.json("retry", "t")["files"] == []
    assert len(world.mail()) == 1
    newest = world.json("history")[0]
    assert (newest["status"], newest["reason"], bool(newest["actor"])) == ("dismissed", "=A test file", True)
    assert "'=A test file" in world.cli("history", "--csv").stdout
    assert "=A test file" in world.cli("history").stdout
    assert "nothing left to dismiss" in world.cli("dismiss", failed).stdout
    assert world.json("retry", failed)["files"][0]["status"] == "failed"
    assert standing(world) == OPEN


def test_dismiss_asks_which_of_several_files_of_one_name_and_takes_an_integration_for_all(world):
    world.one(PAIR)
    for day in range(3):
        failed = world.load(f"id,v\nx{day},x\n").moved_to
        world.later(days=1)
    refusal = world.cli("dismiss", "t.csv")
    assert (refusal.exit_code, failed in refusal.stderr, world.cli("dismiss", "nothing.csv").exit_code) == (2, True, 2)
    world.cli("dismiss", failed)
    assert len(world.json("status")["t"]["failed_files"]) == 2
    assert len(world.json("dismiss", "t")["files"]) == 2
    assert world.json("status")["t"]["problems"] == []


def test_a_new_failure_under_a_dismissed_and_deleted_files_name_is_open(world):
    world.one(PAIR)
    failed = world.load(ONE_BAD).moved_to
    world.cli("dismiss", failed)
    world.delete(failed)
    assert world.load("id,v\nx,y\n").moved_to == failed
    assert standing(world) == OPEN


def test_reset_clears_the_failed_status_and_leaves_the_file_to_retry(world):
    world.one(PAIR)
    world.load(ONE_BAD)
    world.cli("reset", "t")
    assert standing(world) == ("Waiting for Data", [])
    assert len(world.json("retry")["files"]) == 1


def test_a_forced_retry_is_recorded_with_its_reason(world):
    world.one(PAIR)
    world.load(rows(range(50)), "t1.csv")
    world.load(rows(range(60)))
    world.later(hours=1)
    world.cli("retry", "t.csv", "--force", "--reason", "Both are wanted")
    newest = world.json("history")[0]
    assert (newest["status"], newest["reason"], newest["accepted"]) == ("loaded", "Both are wanted", ["force"])
