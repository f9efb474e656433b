"""A table depends on the order of its drops, and not on when a late one came. Today is 23 August 2026."""

import random
from datetime import timedelta
from itertools import product

import pytest

from dropload.core.errors import Outage
from dropload.pipeline.retry import retry_failed
from tests.replay.support import PAIR, UPSERT, by_hand, change, pairs, side_tables, values
from tests.support.faults import Killed
from tests.support.sweeps import after_a_fault_at_any_call
from tests.support.tiers import slow_except
from tests.support.world import MemoryWorld

DATED = "t_{yyyyMMdd}.csv"
TIMED = "{yyyyMMdd_HH}.csv"
ROWS = "id:INTEGER, v:STRING, n:INTEGER, op:STRING, d:DATE"
FEEDS = {
    "upsert": {"t": UPSERT},
    "changes": {"t": UPSERT | {"delete_when": "op = 'D'"}},
    "order_by": {"t": UPSERT | {"order_by": "n"}},
    "days": {"t": {"insert_strategy": "replace_partitions", "partition_by": "d"}},
    "shared": {"t": UPSERT, "u": {}},
    "shared_order_by": {"t": UPSERT | {"order_by": "n"}, "u": {}},
}


def load(world, name, content):
    world.later(minutes=5)
    return world.load(content, name)


def force(world, result):
    done = world.cli("retry", result.moved_to, "--force")
    assert done.exit_code == 0, done.output


def problems(world):
    return world.json("status")["t"]["problems"]


def late_upsert(world, **settings):
    """Return the failure of the 20th, which has come after the 21st."""
    world.one(PAIR, file_name=DATED, **UPSERT, **settings)
    load(world, "t_20260821.csv", pairs([2, 3], "new"))
    return load(world, "t_20260820.csv", pairs([1, 2], "old"))


def random_files(names, rng):
    for day, hour in sorted(rng.sample([(day, hour) for day in (19, 20) for hour in (10, 11, 12)], 4)):
        rows = (
            f"{key},{day}-{hour},{rng.randrange(2)},{rng.choice('UUD')},2026-08-0{key}\n"
            for key in rng.sample(range(1, 5), 3)
        )
        yield f"{rng.choice(names)}_202608{day}_{hour}.csv", "id,v,n,op,d\n" + "".join(rows)


@pytest.mark.parametrize(("feed", "seed"), slow_except(product(FEEDS, range(3)), ("upsert", 0)))
def test_files_in_any_order_give_the_table_of_files_in_order(world, feed, seed):
    rng, punctual = random.Random(f"{feed}{seed}"), MemoryWorld()
    common = {"scheme": ROWS, "table": "t", "lineage": bool(seed % 2)}
    files = list(random_files(list(FEEDS[feed]), rng))
    for place in (world, punctual):
        place.configure({name: {"file_name": f"{name}_{TIMED}", **common, **own} for name, own in FEEDS[feed].items()})
    for name, content in files:
        punctual.drop(name, content)
    assert set(punctual.statuses().values()) == {"loaded"}
    for name, content in rng.sample(files, len(files)) if seed else files[::-1]:
        if (result := load(world, name, content)).errors:
            assert result.errors[0].code == "out-of-order"
            force(world, result)

    def rows_of(place):
        return sorted(row[:5] for row in place.rows())

    assert (rows_of(world), problems(world), side_tables(world)) == (rows_of(punctual), [], [])
    undone = rng.choice(files)[0]
    for place in (world, punctual):
        change(place, "undo", undone)
    assert rows_of(world) == rows_of(punctual)
    reloaded = change(world, "reload", "t")
    assert (reloaded["rows_removed"], reloaded["rows_added"]) == (0, 0)


def test_forcing_applies_no_change_of_config_to_other_rows(world):
    failed = late_upsert(world)
    world.one(PAIR, file_name=DATED, filter="id < 3", **UPSERT)
    force(world, failed)
    assert (values(world), problems(world)) == (["old1", "new2", "new3"], [])


def refused_retry(world, failed):
    """Return the error of a forced retry that must fail, and change nothing."""
    before = world.rows()
    (result,) = retry_failed(world.deployment(), failed.moved_to, force=True).files
    assert (result.status, result.errors[0].code) == ("failed", "out-of-order")
    assert (world.rows(), side_tables(world), result.moved_to in world.files()) == (before, [], True)
    return result


@pytest.mark.parametrize("change_by_hand", ["DELETE FROM t", "UPDATE t SET v = 'edited'"])
@pytest.mark.parametrize("lineage", [False, True])
def test_a_late_file_that_would_discard_the_work_of_others_does_not_load(world, change_by_hand, lineage):
    failed = late_upsert(world, lineage=lineage)
    by_hand(world, f"{change_by_hand} WHERE id = 2")
    failed = refused_retry(world, failed)
    assert "`dropload reload t --accept changed-by-others`" in failed.errors[0].for_operator
    change(world, "reload", "t", "--accept", "changed-by-others")
    force(world, failed)
    assert (values(world), problems(world)) == (["old1", "new2", "new3"], [])


@pytest.mark.parametrize(
    ("change_by_hand", "third"), [("DELETE FROM t", []), ("UPDATE t SET v = 'edited'", ["edited"])]
)
def test_changes_to_rows_that_a_late_file_does_not_affect_are_kept(world, change_by_hand, third):
    failed = late_upsert(world)
    by_hand(world, f"{change_by_hand} WHERE id = 3")
    force(world, failed)
    assert (values(world), problems(world)) == (["old1", "new2", *third], [])


@pytest.mark.parametrize("altered", [None, pairs([2], "other"), "id,v\nx,y\n"])
def test_a_late_file_does_not_load_while_a_later_one_is_missing_or_altered(world, altered):
    failed = late_upsert(world)
    (later,) = world.files("Uploaded")
    original = world.read(later)
    if altered:
        world.write(later, altered)
    else:
        world.delete(later)
    failed = refused_retry(world, failed)
    assert later in failed.errors[0].cause
    assert "--accept" not in failed.errors[0].for_operator.replace("reload t --accept", "")
    world.write(later, original)
    force(world, failed)
    assert (values(world), problems(world)) == (["old1", "new2", "new3"], [])


def test_a_late_file_that_needs_no_force_is_rehearsed_too_and_fails_alone(world):
    shared = {"scheme": PAIR, "table": "t"}
    world.configure({"t": {"file_name": DATED, **shared, **UPSERT}, "u": {"file_name": f"u{DATED}", **shared}})
    world.delete(load(world, "t_20260820.csv", pairs([1], "new")).moved_to)
    world.drop("ut_20260819.csv", pairs([1], "old"))
    world.drop("ut_20260821.csv", pairs([2], "last"))
    assert world.statuses() == {"ut_20260819.csv": "failed", "ut_20260821.csv": "loaded"}
    assert values(world) == ["new1", "last2"]


def test_a_late_file_with_a_fault_of_its_own_fails_for_that(world):
    world.one(PAIR, file_name=DATED, derive={"k": "NULLIF(id, 1)"}, insert_strategy="upsert", key="k")
    load(world, "t_20260821.csv", pairs([2, 3], "new"))
    failed = load(world, "t_20260820.csv", pairs([1, 2], "old"))
    (result,) = retry_failed(world.deployment(), failed.moved_to, force=True).files
    assert (result.errors[0].code, values(world)) == ("empty-key", ["new2", "new3"])


def test_a_late_file_with_a_bad_row_and_a_companion_is_placed(world):
    control = {"file": "{stem}.ctl", "pattern": "(?P<rows>\\d+)"}
    world.one(PAIR, file_name=DATED, max_bad_rows=1, control=control, **UPSERT)
    for stem, content in (("t_20260821", pairs([2, 3, 4], "new")), ("t_20260820", pairs([1, "x", 2], "old"))):
        world.drop(f"{stem}.ctl", "3")
        result = load(world, f"{stem}.csv", content)
    world.cli("retry", result.moved_to, "--force")
    assert values(world) == ["old1", "new2", "new3", "new4"]


def cut_short(*arguments):
    raise Outage("The warehouse is down.")


def test_a_change_between_loading_and_placing_is_told_once_and_shown_until_a_reload(world, monkeypatch):
    failed = late_upsert(world)
    with monkeypatch.context() as patched:
        patched.setattr("dropload.replay.late_files.put_in_place", cut_short)
        world.cli("retry", failed.moved_to, "--force")
    by_hand(world, "DELETE FROM t WHERE id = 2")
    assert not world.run().ok
    assert world.run().ok
    assert world.mail_text().count("may lie over newer ones") == 1
    assert "`dropload reload t` puts it in its place" in problems(world)[0]
    assert world.json("status")["t"]["status"] == "Failed"
    change(world, "reload", "t", "--accept", "changed-by-others")
    assert (values(world), problems(world)) == (["old1", "new2", "new3"], [])


def test_the_next_run_places_a_file_if_the_retry_was_cut_short(world, monkeypatch):
    failed = late_upsert(world)
    with monkeypatch.context() as patched:
        patched.setattr("dropload.replay.late_files.put_in_place", cut_short)
        world.cli("retry", failed.moved_to, "--force")
    assert "The next run puts it in its place" in problems(world)[0]
    assert world.run().ok
    assert (values(world), problems(world)) == (["old1", "new2", "new3"], [])


def test_without_a_day_a_forced_file_still_overwrites_newer_rows(world):
    world.one(PAIR, timezone="Europe/Berlin", **UPSERT)
    load(world, "ta.csv", pairs([1], "new"))
    failed = world.load(pairs([1], "old"), "tb.csv", at=world.now - timedelta(hours=5))
    assert failed.errors[0].cause.count("(Europe/Berlin)") == 2
    force(world, failed)
    assert (values(world), problems(world)) == (["old1"], [])


@pytest.mark.parametrize(("late", "wanted"), [("u", ["t1"]), ("t", ["t1", "u1"])])
def test_without_a_day_a_shared_table_keeps_the_order_of_upload(world, late, wanted):
    shared = {"scheme": PAIR, "table": "t"}
    world.configure({"t": {"file_name": "t*", **shared, **UPSERT}, "u": {"file_name": "u*", **shared}})
    punctual = "t" if late == "u" else "u"
    load(world, f"{punctual}.csv", pairs([1], punctual))
    world.load(pairs([1], late), f"{late}.csv", at=world.now - timedelta(hours=5))
    assert values(world) == wanted


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
def test_a_kill_anywhere_ends_with_the_file_in_its_place():
    start = MemoryWorld()
    name = late_upsert(start).moved_to

    def retry(deployment):
        retry_failed(deployment, name, force=True)

    for world in after_a_fault_at_any_call(start, retry, [("after", Killed)], more_calls_than=50):
        if values(world) == ["old1", "old2", "new3"]:
            assert problems(world)
        world.later(hours=1)
        world.run()
        if name in world.files():
            retry(world.deployment())
        assert (values(world), problems(world), side_tables(world)) == (["old1", "new2", "new3"], [], [])
