"""Files that share rows with an earlier one, and the remedies that their message offers."""

import json
import re
import shlex
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from msgspec.structs import replace

from dropload.config.model import Strategy
from dropload.guards.observer import Observer
from dropload.guards.repeats import overlap_of, shares_too_much
from dropload.guards.row_hashes import HashedRows, RowSampler
from dropload.state.deliveries import DeliveredFile, Delivery, Traits
from tests.replay.support import BY_FILE, PAIR, REPLACE, pairs
from tests.support.configs import NOW

REPEATS = "repeats-earlier-file"
DAILY = "day:DATE, v:STRING"


def outcome(result):
    return result.errors[0].code if result.status == "failed" else result.status


def days(numbers, v="x"):
    return "day,v\n" + "".join(f"{date(2026, 7, 1) + timedelta(n)},{v}{n}\n" for n in numbers)


def wide(numbers):
    return "id,v,w\n" + "".join(f"{n},x{n},w{n}\n" for n in numbers)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (range(31), range(26, 61), REPEATS),
        (range(31), range(27, 61), "loaded"),
        (range(1000), range(900, 2000), REPEATS),
        (range(1000), range(901, 2000), "loaded"),
        (range(20_000), range(19_995, 20_045), REPEATS),
        (range(20_000), range(19_995, 20_046), "loaded"),
        (range(20_000), range(3), REPEATS),
        (range(20_000), range(2), "loaded"),
        (range(3), range(500), REPEATS),
        (range(4), range(1, 500), "loaded"),
    ],
)
def test_small_files_are_compared_exactly(world, first, second, expected):
    world.one(PAIR)
    world.load(pairs(first), "t1.csv")
    assert outcome(world.load(pairs(second), "t2.csv")) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"derive": {"at_time": "CURRENT_TIMESTAMP()"}}, REPEATS),
        ({"derive": {"at_time": "_loaded_at"}, "lineage": True}, REPEATS),
        ({"file_name": "t{yyyyMMdd}.csv"}, REPEATS),
        ({"derive": {"seen": "CURRENT_DATE()"}}, "loaded"),
        ({"derive": {"at_time": "CURRENT_TIMESTAMP()", "seen": "DATE(at_time)"}}, "loaded"),
    ],
)
def test_what_tells_rows_apart(world, settings, expected):
    world.one(PAIR, **settings)
    world.load(pairs(range(40)), "t20260801.csv")
    assert outcome(world.load(pairs(range(40)), "t20260802.csv")) == expected


@pytest.mark.parametrize("rows", [200, 40_000])
@pytest.mark.parametrize(
    ("name", "scheme"), [("renamed", PAIR), ("t", "id:NUMERIC, v:STRING"), ("t", f"{PAIR}, w:STRING")]
)
def test_the_rule_survives_a_change_of_config(world, name, scheme, rows):
    world.one(PAIR)
    world.load(pairs(range(rows)), "t1.csv")
    world.configure({name: {"file_name": "t*.csv", "table": "t", "scheme": scheme}})
    content = wide(range(rows // 2, 2 * rows))
    (world.root / "t2.csv").write_text(content)
    (checked,) = world.json("check", str(world.root / "t2.csv"))["files"]
    assert (checked["errors"][0]["code"], outcome(world.load(content, "t2.csv"))) == (REPEATS, REPEATS)


@pytest.mark.parametrize("one_run", [False, True])
def test_a_column_that_was_absent_does_not_tell_rows_apart(world, one_run):
    optional = {"name": "w", "type": "STRING", "may_be_absent": True}
    world.one([{"name": "id", "type": "INTEGER"}, optional, {"name": "v", "type": "STRING"}])
    world.drop("t1.csv", pairs(range(100)))
    if not one_run:
        world.run()
    world.drop("t2.csv", wide(range(100)))
    assert world.statuses()["t2.csv"] == "failed"


@pytest.mark.parametrize("one_run", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {}, "failed"),
        (REPLACE, {}, "failed"),
        ({"scheme": f"{PAIR}, w:STRING"}, {}, "failed"),
        ({}, {"scheme": f"{PAIR}, w:STRING"}, "failed"),
        ({"derive": {"shop": "'north'"}}, {"derive": {"shop": "'south'"}}, "loaded"),
    ],
)
def test_one_file_sent_to_two_integrations(world, first, second, expected, one_run):
    shared = {"table": "t", "scheme": PAIR}
    world.configure({"a": shared | {"file_name": "a*"} | first, "b": shared | {"file_name": "b*"} | second})
    world.drop("a.csv", wide(range(100)))
    if not one_run:
        world.run()
    world.drop("b.csv", wide(range(100)))
    result = world.run().files
    assert [outcome(file) for file in result if file.file == "b.csv"] == [REPEATS if expected == "failed" else expected]


def test_a_delivery_that_version_0_2_recorded_is_compared(world, monkeypatch):
    rows = pa.record_batch({"id": pa.array(range(1000)), "v": [f"x{n}" for n in range(1000)]})
    sampler = RowSampler(rows.schema, rows.schema.names, "", list, as_in_0_2=True)
    sampler.add_first_rows(HashedRows(rows))
    world.one(PAIR)
    with monkeypatch.context() as patched:
        patched.setattr(Observer, "traits", lambda *_: Traits(sample=sampler.hashes[:32].astype("<u8").tobytes()))
        world.load(pairs(range(1000)), "t1.csv")
    assert outcome(world.load(pairs(range(500, 1500)), "t2.csv")) == REPEATS
    assert outcome(world.load(pairs(range(1000, 1500)), "t3.csv")) == "loaded"


@pytest.mark.parametrize("one_run", [False, True])
@pytest.mark.parametrize(
    ("piece", "expected"), [(range(3), REPEATS), (range(1995, 2045), REPEATS), (range(2), "loaded")]
)
def test_a_small_piece_of_a_much_older_file_is_found(world, monkeypatch, piece, expected, one_run):
    # Only some of the documents fit in memory, and the oldest is not among them.
    monkeypatch.setattr("dropload.guards.stored_hashes._MOST_KEPT", 1000)
    world.one(PAIR)
    world.drop("t00.csv", pairs(range(2000)))
    for number in range(1, 35):
        world.drop(f"t{number:02}.csv", pairs(range(10_000 * number, 10_000 * number + 120)))
    if not one_run:
        world.run()
    world.drop("t98.csv", pairs(range(5000, 5100)))
    world.drop("t99.csv", pairs(piece))
    *others, last = world.run().files
    assert ({outcome(other) for other in others}, last.file, outcome(last)) == ({"loaded"}, "t99.csv", expected)
    assert all("t00.csv" in problem.cause for problem in last.errors)


def test_the_hashes_in_the_log_stand_in_for_a_document_that_has_gone(world):
    world.one(PAIR)
    world.load(pairs(range(1000)), "t1.csv")
    (stored,) = world.deployment().bucket.under("_dropload/row-hashes/")
    world.delete(stored.name)
    assert outcome(world.load(pairs(range(300)), "t2.csv")) == REPEATS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows_before", "rows_now", "shared"),
    [(40_000, 40_000, 8_000), (100_000, 1_500, 300), (300, 100_000, 60), (66_000, 44, 44)],
)
def test_a_sample_catches_a_fifth_or_a_small_piece_99_times_in_100(world, rows_before, rows_now, shared):
    world.one("id:INTEGER, qty:INTEGER")
    layout, rng = world.deployment().config.integrations["t"].layout, np.random.default_rng(1)

    def observed(ids, earlier=()):
        observer = Observer(layout, [["id", "qty"]])
        observer.compare_with(earlier)
        observer.add_rows(pa.record_batch({"id": ids, "qty": ids % 7}))
        return observer, observer.traits()

    blank = Delivery(id="", integration="t", strategy=Strategy.APPEND, uploaded=NOW, loaded=NOW, files=())
    earlier = replace(blank, files=(DeliveredFile(name="t.csv", rows_read=rows_before),))
    caught = 0
    for _ in range(100):
        start = rng.integers(10**12)
        first, traits = observed(start + np.arange(rows_before))
        (sample,) = traits.samples
        second, _ = observed(start + rows_before - shared + np.arange(rows_now)[::-1], traits.samples)
        sampler = second.sampler_over(sample.columns)
        overlap = overlap_of(earlier, sample, first.more_hashes[sample.more], sampler, rows_now)
        caught += bool(overlap and shares_too_much(overlap))
    assert caught >= 99


class TestTheAdviceEndsWell:
    def follow_edits(self, world, scheme, settings, failed):
        """Make the problem's edits, and run the commands in the sentence that proposes them."""
        (problem,) = failed.errors
        world.one(scheme, **settings | {edit.setting: json.loads(edit.value) for edit in problem.edits})
        (sentence,) = (text for text in problem.for_operator.split(". ") if "'insert_strategy'" in text)
        for command in re.findall("`dropload (.*?)`", sentence):
            done = world.cli(*shlex.split(command))
            assert done.exit_code == 0, done.output

    @pytest.mark.parametrize("settings", [{}, BY_FILE, {"partition_by": "day"}])
    def test_a_window_replaces_its_days(self, world, settings):
        world.one(DAILY, **settings)
        world.load(days(range(31)), "t1.csv")
        self.follow_edits(world, DAILY, settings, world.load(days(range(24, 55)), "t2.csv"))
        world.load(days(range(50, 70)), "t3.csv")
        assert sorted(row[1] for row in world.rows()) == sorted(f"x{n}" for n in range(70))

    def test_days_that_would_lose_rows_are_no_window(self, world):
        world.one(DAILY)
        world.load(days(range(31)) + days(range(31), "y").partition("\n")[2], "t1.csv")
        assert world.load(days(range(20, 55)), "t2.csv").errors[0].edits == ()

    @pytest.mark.parametrize("settings", [{}, BY_FILE])
    def test_snapshots_replace_the_table(self, world, settings):
        world.one(PAIR, **settings)
        world.load(pairs(range(200)), "t1.csv")
        self.follow_edits(world, PAIR, settings, world.load(pairs(range(5, 210)), "t2.csv"))
        assert sorted(row[0] for row in world.rows()) == list(range(5, 210))

    def test_snapshots_with_a_day_replace_their_day(self, world):
        settings = {"file_name": "t{yyyyMMdd}.csv"}
        world.one(PAIR, **settings)
        world.load(pairs(range(200)), "t20260801.csv")
        self.follow_edits(world, PAIR, settings, world.load(pairs(range(201)), "t20260802.csv"))
        assert (len(world.rows()), len(set(world.rows()))) == (401, 401)

    def test_no_strategy_is_proposed_that_would_remove_other_files(self, world):
        world.one(PAIR)
        world.load(pairs(range(1000, 1100)), "t0.csv")
        world.load(pairs(range(200)), "t1.csv")
        (problem,) = world.load(pairs(range(201)), "t2.csv").errors
        assert problem.edits == ()
        world.cli("undo", re.search(r"dropload undo (\w+)", problem.for_operator)[1])
        world.cli("retry")
        assert len(world.rows()) == 301

    def test_replace_file_does_not_pass_over_rows_that_it_would_not_replace(self, world):
        world.one(PAIR)
        first = world.load(pairs(range(200)))
        world.load(pairs(range(201)))
        world.one(PAIR, **BY_FILE)
        assert (world.cli("retry").exit_code, len(world.rows())) == (1, 200)
        world.cli("undo", first.delivery)
        assert (world.cli("retry").exit_code, len(world.rows())) == (0, 201)

    def test_a_part_that_was_sent_again_can_be_dismissed(self, world):
        world.one(PAIR)
        world.load(pairs(range(1000)), "t1.csv")
        (problem,) = world.load(pairs(range(300)), "t2.csv").errors
        assert "dropload dismiss" in problem.for_operator
        assert "only the earlier file has: 700" in problem.for_operator
        assert (world.cli("dismiss", "t2.csv").exit_code, len(world.rows())) == (0, 1000)
