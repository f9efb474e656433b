"""Files that are wrong as a whole, and feeds that must never be taken for such."""

import gzip
import json
import random
from datetime import timedelta

import pytest

from tests.replay.support import BY_DAY, BY_FILE, PAIR, REPLACE, UPSERT, by_hand, pairs, values
from tests.support.configs import NOW
from tests.support.faults import Faults
from tests.support.world import MemoryWorld


def outcome(result):
    return result.errors[0].code if result.status == "failed" else result.status


def by_day(**rows):
    lines = (f"{n},2024-01-0{day[1]}\n" for day, count in rows.items() for n in range(count))
    return "id,day\n" + "".join(lines)


def at_hours(day, *hours):
    return "id,day\n" + "".join(f"{hour},2024-01-0{day}T{hour:02}:00-05:00\n" for hour in hours)


def json_lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


DATED, TIMED = "id:INTEGER, day:DATE", "id:INTEGER, day:TIMESTAMP"
FORTY = pairs(range(40))
AMOUNTS = {"file_name": "t*", "scheme": "id:INTEGER, amount:NUMERIC"}
# A scheme and settings, the files in order, and how each ends.
FEEDS = {
    "sent again": (
        {},
        {
            "t.csv": (FORTY, "loaded"),
            "t (1).csv": (FORTY, "repeats-earlier-file"),
            "t2.csv.gz": (gzip.compress(FORTY.encode(), mtime=0), "repeats-earlier-file"),
            "t3.csv": ("v,id\n" + "".join(f"x{n},0{n}\n" for n in reversed(range(40))), "repeats-earlier-file"),
            "t4.csv": (pairs(range(5, 400)), "repeats-earlier-file"),
            "t5.csv": (pairs(range(36, 80)), "loaded"),
            "t6.csv": (pairs([]), "loaded"),
            "t7.csv": (pairs([]), "loaded"),
        },
    ),
    "tiny": ({}, {"t1.csv": (pairs([1, 2]), "loaded"), "t2.csv": (pairs([1, 2]), "loaded")}),
    "tiny with a time": (
        {"scheme": TIMED},
        {"t1.csv": (at_hours(1, 9), "loaded"), "t2.csv": (at_hours(1, 9), "repeats-earlier-file")},
    ),
    "meant to repeat": ({"duplicates": "load"}, {"t1.csv": (FORTY, "loaded"), "t2.csv": (FORTY, "loaded")}),
    "told apart by the clock": (
        {"derive": {"seen": "DATE(_loaded_at)"}, "lineage": True},
        {"t1.csv": (FORTY, "loaded"), "t2.csv": (FORTY, "loaded")},
    ),
    "told apart by the path": (
        {"derive": {"shop": "_source_file"}, "lineage": True},
        {
            "t1.csv": (FORTY, "loaded"),
            "t2.csv": (FORTY, "loaded"),
            "t2.csv.gz": (gzip.compress(FORTY.encode(), mtime=0), "repeats-earlier-file"),
        },
    ),
    "whole files": (
        BY_FILE,
        {
            "t1.csv": (pairs(range(200)), "loaded"),
            "t2.csv": (pairs(range(200)), "repeats-earlier-file"),
            "t1.csv.gz": (gzip.compress(pairs(range(99)).encode(), mtime=0), "shrunk"),
            "t1.csv.gz.gz": (
                gzip.compress(gzip.compress(pairs(range(900, 1000)).encode(), mtime=0), mtime=0),
                "loaded",
            ),
            "t3.csv": (pairs(range(200)), "loaded"),
        },
    ),
    "cut short": (
        REPLACE,
        {
            "t1.csv": (pairs(range(400)), "loaded"),
            "t2.csv": (pairs(range(199)), "shrunk"),
            "t3.csv": (pairs(range(150)), "shrunk"),
            "t4.csv": (pairs(range(200)), "loaded"),
            "t5.csv": (pairs(range(100)), "loaded"),
            "t6.csv": (pairs(range(49)), "shrunk"),
            "t7.csv": (pairs(range(50)), "loaded"),
            "t8.csv": (pairs(range(1)), "loaded"),
        },
    ),
    "allowed to shrink": (
        REPLACE | {"max_shrink": 0.9},
        {"t1.csv": (pairs(range(400)), "loaded"), "t2.csv": (pairs(range(39)), "shrunk"), "t3.csv": (FORTY, "loaded")},
    ),
    "mostly filtered": (
        REPLACE | {"filter": "id < 120"},
        {"t1.csv": (pairs(range(400)), "loaded"), "t2.csv": (pairs(range(119, 500)), "loaded")},
    ),
    "a day cut short": (
        BY_DAY | {"scheme": DATED},
        {
            "t1.csv": (by_day(d1=300, d2=90), "loaded"),
            "t2.csv": (by_day(d1=149), "shrunk"),
            "t3.csv": (by_day(d2=1), "loaded"),
            "t4.csv": (by_day(d1=100, d3=100), "loaded"),
            "t5.csv": (by_day(d1=10, d3=89), "shrunk"),
        },
    ),
    "another zone's days": (
        BY_DAY | {"scheme": TIMED},
        {"t1.csv": (at_hours(1, 9, 21), "loaded"), "t2.csv": (at_hours(2, 9, 21), "other-days-rows")},
    ),
    "the sender's zone": (
        BY_DAY | {"scheme": TIMED, "timezone": "America/New_York"},
        {"t1.csv": (at_hours(1, 9, 21), "loaded"), "t2.csv": (at_hours(2, 9, 21), "loaded")},
    ),
    "a renamed key": (
        AMOUNTS | UPSERT,
        {
            "t1.jsonl": (json_lines({"id": 1, "amount": 1, "note": 1}), "loaded"),
            "t2.jsonl": (json_lines({"id": 1, "usd": 2}, {"id": 2, "usd": 3}), "renamed-key"),
            "t3.jsonl": (json_lines({"id": 1, "amount": 1, "new": 1}, {"id": 2, "amount": 1}), "loaded"),
            "t4.jsonl": (json_lines({"id": 3, "new": 2}), "loaded"),
            "t5.jsonl": (json_lines({"id": 3, "usd": 2}), "loaded"),
        },
    ),
    "another currency": (
        AMOUNTS | {"append_date": True},
        {
            "t1.csv": ("id,amount\n1,$5\n", "loaded"),
            "t2.csv": ("id,amount\n2,€5\n", "changed-currency"),
            "t3.csv": ("id,amount\n", "loaded"),
            "t4.csv": ("id,amount\n3,£5\n", "changed-currency"),
            "t5.csv": ("id,amount\n4,5\n", "loaded"),
        },
    ),
    "stray quotes": ({}, {"t1.csv": ('id,v\n1,"x\n2,b\n3,c\n4,5 inch"\n', "swallowed-rows")}),
}


def configure(world, settings):
    world.one(**{"scheme": PAIR} | settings)


def as_loaded(status):
    return "loaded" if status == "superseded" else status


@pytest.mark.parametrize("feed", FEEDS)
def test_check_foretells_each_verdict_and_force_loads_the_file(world, feed):
    settings, files = FEEDS[feed]
    configure(world, settings)
    for name, (content, expected) in files.items():
        (world.root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (checked,) = world.json("check", str(world.root / name))["files"]
        assert [error["code"] for error in checked["errors"]] == ([] if expected == "loaded" else [expected]), name
        assert outcome(world.load(content, name)) == expected, name
        if expected != "loaded":
            assert expected in world.text(f"Failed/{world.now:%Y%m%d}_{name}.errors.csv")
            forced = world.copy()
            assert forced.json("retry", name)["files"][0]["status"] == "failed"
            assert forced.json("retry", name, "--force")["files"][0]["status"] == "loaded"
        world.later(days=1)


@pytest.mark.parametrize("feed", FEEDS)
def test_one_run_gives_the_same_verdicts(world, feed):
    settings, files = FEEDS[feed]
    configure(world, settings)
    for name, (content, _) in files.items():
        world.drop(name, content)
    verdicts = {each.file: as_loaded(outcome(each)) for each in world.run().files}
    assert verdicts == {name: expected for name, (_, expected) in files.items()}


def test_the_email_shows_the_evidence_and_its_remedy_works(world):
    world.one(PAIR)
    first = world.load(FORTY, "t1.csv")
    world.load(FORTY.replace("x7\n", "mended\n"), "t2.csv")
    text = " ".join(world.mail_text().split())
    assert (
        "40 rows of t1.csv" in text and "Uploaded/20260823_t1.csv" in text,
        f"dropload undo {first.delivery}" in text,
    ) == (True, True)
    world.cli("undo", first.delivery)
    assert (world.cli("retry").exit_code, values(world)[6:9]) == (0, ["x6", "mended", "x8"])


def test_force_is_for_one_file(world):
    world.one(PAIR)
    for _ in range(3):
        world.load(FORTY)
        world.later(days=8)
    assert world.cli("retry", "--force").exit_code == world.cli("retry", "t", "--force").exit_code == 1
    done = world.cli("retry", "t.csv", "--force")
    assert (done.exit_code, done.stderr.count("Failed/2026"), len(world.rows())) == (2, 2, 40)


def test_a_copy_loads_if_the_first_is_refused(world):
    world.one(PAIR, derive={"share": "1 / id"})
    world.drop("t1.csv", FORTY)
    world.drop("t2.csv", pairs(range(1, 40)))
    assert world.statuses() == {"t1.csv": "failed", "t2.csv": "loaded"}


def test_of_two_runs_with_a_copy_each_only_one_loads(world):
    world.one(PAIR)
    world.drop("t1.csv", FORTY)

    def hook(number, call, arguments, when):
        if (call, when) == ("bucket.open", "after") and "t2.csv" not in str(world.files()):
            world.drop("t2.csv", FORTY)
            world.run()

    assert (world.statuses(Faults(hook)), len(world.rows())) == ({"t1.csv": "failed"}, 40)


@pytest.mark.parametrize("settings", [{}, REPLACE, BY_FILE])
def test_a_table_that_has_gone_starts_afresh(world, settings):
    world.one(PAIR, **settings)
    world.load(pairs(range(200)), "t1.csv")
    by_hand(world, "DROP TABLE t")
    assert (
        world.load(pairs(range(200) if settings == {} else [1]), "t1.csv" if settings else "t2.csv").status == "loaded"
    )


def test_what_a_snapshot_replaces_is_what_the_table_holds(world):
    shared = {"scheme": PAIR, "table": "t"}
    world.configure({"full": shared | REPLACE | {"file_name": "f*"}, "more": shared | {"file_name": "m*"}})
    world.load(pairs(range(60)), "f1.csv")
    world.load(pairs(range(60, 200)), "m1.csv")
    assert outcome(world.load(pairs(range(60)), "f2.csv")) == "shrunk"
    world.load(pairs(range(200)), "f3.csv")
    by_hand(world, "DELETE FROM t WHERE id > 90")
    assert outcome(world.load(pairs(range(60)), "f4.csv")) == "loaded"


def test_an_old_version_does_not_replace_a_newer_file(world):
    world.one(PAIR, **BY_FILE)
    world.load(pairs([1], "new"), "t1.csv")
    assert world.load(pairs([1], "old"), "t1.csv", at=NOW - timedelta(days=1)).status == "superseded"
    assert world.load(pairs([2], "old"), "t2.csv", at=NOW - timedelta(days=1)).status == "loaded"
    assert values(world) == ["new1", "old2"]


def test_a_refused_correction_leaves_its_file_in_place_whatever_shares_its_commit(world):
    world.one(PAIR, **BY_FILE, derive={"share": "1 / id"})
    world.load(pairs([1]), "t1.csv")
    world.load(pairs([2]), "t2.csv")
    world.drop("t1.csv", pairs([1], "mended"))
    world.drop("t2.csv", pairs([0]))
    world.run()
    assert values(world) == ["mended1", "x2"]


@pytest.mark.parametrize("earlier", [50, 5_000, 100_000])
def test_rows_are_found_anywhere_in_a_large_file(world, earlier):
    world.one(PAIR)
    world.load(pairs(range(10**6, 10**6 + earlier)), "t1.csv")
    assert world.load(pairs(range(2 * 10**6, 2 * 10**6 + 70_000)), "t2.csv").status == "loaded"
    later = [*range(3 * 10**6, 3 * 10**6 + 70_000), *reversed(range(10**6, 10**6 + earlier))]
    assert outcome(world.load(pairs(later), "t3.csv")) == "repeats-earlier-file"


@pytest.mark.on_disk
class TestAWriterThatCannotBeSeen:
    START, REST = "id,v\n1,1000\n2,12", "345\n3,3000\n"

    def append_to(self, world, name):
        with (world.bucket / name).open("a") as file:
            file.write(self.REST)

    def test_goes_on_before_the_file_is_moved(self, world):
        world.one(PAIR, duplicates="load")
        world.drop("t.csv", self.START)

        def hook(number, call, arguments, when):
            if (call, when) == ("warehouse.commit", "after"):
                self.append_to(world, "t.csv")

        (first,) = world.run(Faults(hook)).files
        (second,) = world.run().files
        assert (values(world), f"dropload undo {first.delivery}" in second.errors[0].message) == (["1000", "12"], True)
        world.cli("undo", first.delivery)
        world.cli("retry")
        assert values(world) == ["1000", "12345", "3000"]

    def test_goes_on_in_the_archive(self, world):
        world.one(PAIR, lineage=True)
        first = world.load(self.START)
        self.append_to(world, first.moved_to)
        for _ in range(2):
            world.run()
        assert " ".join(world.mail_text().split()).count(f"dropload undo {first.delivery}") == 1


def orders(rng, day):
    return [(day * 10**4 + n, f"sku{rng.randint(1, 30)}") for n in range(rng.randint(1, 80))]


def ratings(rng, day):
    return [(rng.randint(1, 5), rng.choice(["web", "shop"])) for _ in range(rng.randint(3, 40))]


def sales_of_a_small_range(rng, day):
    return [(rng.randint(1, 3), f"sku{int(rng.paretovariate(1)) % 200}") for _ in range(rng.randint(20, 300))]


def a_snapshot_that_drifts(rng, day):
    return [(n, f"sku{n}") for n in range(int(300 * 0.985**day * rng.uniform(0.8, 1.2)))]


@pytest.mark.parametrize(
    ("feed", "seed"),
    [(orders, 1), (ratings, 1), (ratings, 2), (sales_of_a_small_range, 1), (a_snapshot_that_drifts, 1)],
)
@pytest.mark.slow
def test_a_feed_that_behaves_meets_no_guard_in_a_year(feed, seed):
    world, rng = MemoryWorld(), random.Random(seed)
    configure(world, REPLACE | {"allow_empty": False} if feed is a_snapshot_that_drifts else {})
    for day in range(365):
        world.drop(f"t{day}.csv", "id,v\n" + "".join(f"{a},{b}\n" for a, b in feed(rng, day) or [(0, "x")]))
        if day % 60 == 0:
            assert world.run().ok
    assert world.run().ok


def test_the_newest_file_wins_across_two_replace_integrations(world):
    shared = {"table": "t", "scheme": "v:STRING", "insert_strategy": "replace"}
    world.configure({name: shared | {"file_name": f"{name}*.csv"} for name in "ab"})
    for name in ("b1", "a2", "b3"):
        world.drop(f"{name}.csv", f"v\n{name}\n")
    assert (world.run().ok, world.rows()) == (True, [("b3",)])


def test_a_file_from_before_the_table_was_replaced_is_not_appended_after_it(world):
    shared = {"table": "t", "scheme": "id:INTEGER"}
    world.configure(
        {"a": shared | {"file_name": "a*"}, "b": shared | {"file_name": "b*", "insert_strategy": "replace"}}
    )
    failed = world.load("id\nx\n", "a.csv")
    world.load("id\n2\n", "b.csv")
    world.write(failed.moved_to, "id\n1\n")
    assert ([file["status"] for file in world.json("retry", "a.csv")["files"]], world.rows()) == (
        ["superseded"],
        [(2,)],
    )


def test_a_table_that_was_recreated_with_its_rows_still_knows_its_duplicates(world):
    world.one(PAIR)
    world.load(FORTY)
    world.deployment().warehouse.execute("CREATE OR REPLACE TABLE t AS SELECT * FROM t")
    assert (world.load(FORTY).status, len(world.rows()), "found gone" in world.mail_text()) == ("duplicate", 40, False)
