"""Reading the archive again."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from dropload.app import replay
from dropload.core.problems import ProblemError
from dropload.replay.table import Options
from tests.replay.support import BY_FILE, PAIR, REPLACE, UPSERT, by_hand, change, pairs, refusal, values
from tests.replay.test_undo import hashed
from tests.support.configs import KEY
from tests.support.faults import Faults

TIMED = "id:INTEGER, seen:TIMESTAMP"


def hours(world):
    return [row[1].astimezone(UTC).hour for row in world.rows()]


def test_a_mended_zone_a_new_column_and_another_type(world):
    world.one(TIMED)
    world.load("id,seen,note\n007,2024-01-01 12:00,a\n", "t1.csv")
    world.one("id:STRING, seen:TIMESTAMP, note:STRING", timezone="Europe/Berlin")
    failed = world.load("id,seen,note\n008,2024-01-02 12:00,b\n", "t2.csv")
    assert ("dropload reload t" in failed.errors[0].message, "DROP" in failed.errors[0].message) == (True, False)
    assert (change(world, "reload", "t", "--dry-run")["rows_added"], hours(world)) == (1, [12])
    change(world, "reload", "t")
    world.cli("retry")
    assert world.rows() == [(f"00{n}", datetime(2024, 1, n - 6, 11, tzinfo=UTC), v) for n, v in ((7, "a"), (8, "b"))]
    change(world, "undo", "t1.csv")
    assert (len(world.rows()), "found gone" in world.mail_text()) == (1, False)


def test_files_of_several_eras_are_checked_each_under_its_own_settings(world):
    world.one("id:INTEGER")
    world.load("id,v\n1,a\n", "t1.csv")
    world.one("id:NUMERIC, v:STRING")
    world.load("id,v\n2.5,b\n", "t2.csv")
    done = change(world, "reload", "t")
    assert (world.rows(), done["rows_removed"], done["rows_added"]) == ([(1, "a"), (Decimal("2.5"), "b")], 1, 1)


def test_lineage_stays_as_it_was(world):
    world.one(PAIR, lineage=True)
    world.load(pairs([1]))
    before = world.rows()
    world.later(days=3)
    assert (change(world, "reload", "t")["rows_added"], world.rows()) == (0, before)


def test_turning_lineage_on_lets_later_undos_read_nothing(world):
    world.one(PAIR)
    world.load(pairs([1]), "t1.csv")
    world.load(pairs([2]), "t2.csv")
    world.one(PAIR, lineage=True)
    change(world, "reload", "t")
    assert (change(world, "undo", "t1.csv")["files_read"], values(world)) == (0, ["x2"])


@pytest.mark.parametrize(("settings", "expected"), [(UPSERT, ["b1", "a2"]), (REPLACE, ["b1"]), (BY_FILE, ["b1"])])
def test_another_strategy(world, settings, expected):
    world.one(PAIR)
    world.load(pairs([1, 2], "a"))
    world.load(pairs([1], "b"))
    world.one(PAIR, **settings)
    for _ in range(2):
        change(world, "reload", "t")
        assert values(world) == expected


def test_a_period_narrows_it(world):
    world.one(TIMED, lineage=True)
    for number in (1, 2, 3):
        world.load(f"id,seen\n{number},2024-01-01 12:00\n")
        world.later(days=1)
    world.one(TIMED, lineage=True, timezone="Europe/Berlin")
    assert change(world, "reload", "t", "--since", "2026-08-24", "--until", "2026-08-24")["files_read"] == 1
    assert hours(world) == [12, 11, 12]
    change(world, "reload", "t")
    assert hours(world) == [11, 11, 11]
    world.one(TIMED, lineage=True, **UPSERT)
    assert world.cli("reload", "t", "--since", "2026-08-24").exit_code == 2


@pytest.mark.parametrize(
    "mishap",
    [
        "INSERT INTO t (id, v) VALUES (3, 'x')",
        "DELETE FROM t WHERE id = 1",
        "DELETE FROM t WHERE TRUE",
        "UPDATE t SET v = 'erased' WHERE id = 1",
        "CREATE OR REPLACE TABLE t AS SELECT * FROM t WHERE id != 1",
    ],
)
def test_the_work_of_others_is_discarded_only_when_asked(world, mishap):
    world.one(PAIR)
    world.load(pairs([1, 2]))
    by_hand(world, mishap)
    world.one("id:STRING, v:STRING")
    assert refusal(world, "reload", "t")["code"] == "changed-by-others"
    change(world, "reload", "t", "--force")
    assert world.rows() == [("1", "x1"), ("2", "x2")]
    change(world, "reload", "t")


def test_a_change_just_before_the_commit_is_noticed_too(world):
    world.one(PAIR)
    world.load(pairs([1, 2]))
    world.one(PAIR, lineage=True)

    def hook(number, call, arguments, when):
        if (call, when) == ("warehouse.commit", "before") and arguments[1].target.table.name == "t":
            by_hand(world, "DELETE FROM t WHERE id = 1")

    with pytest.raises(ProblemError, match="Someone else changed"):
        replay.reload(Faults(hook).wrap(world.deployment()), "t", Options())
    assert values(world) == ["x2"]


def test_drops_wait_behind_it(world):
    world.one(PAIR)
    world.load(pairs([1]), "t1.csv")
    during = []

    def hook(number, call, arguments, when):
        if (call, when) == ("warehouse.commit", "after") and not during:
            world.drop("t2.csv", pairs([2]))
            during.append((world.run().busy, values(world)))

    replay.reload(Faults(hook).wrap(world.deployment()), "t", Options())
    world.run()
    assert (during, values(world)) == ([(True, ["x1"])], ["x1", "x2"])


def test_erasing_removes_the_stored_hashes_of_the_files_as_they_were(world):
    world.one(PAIR)
    world.load(pairs(range(500)))
    before = world.files("_dropload/row-hashes")
    world.write("Uploaded/20260823_t.csv", pairs(range(1, 500)))
    change(world, "reload", "t", "--erase")
    after = world.files("_dropload/row-hashes")
    assert (len(before), len(after), before == after) == (1, 1, False)


def test_a_person_is_erased_from_the_archive_and_the_table(world):
    world.one(PAIR, max_bad_rows=1)
    world.load("id,v\n1,ann\nx,bad\n2,bob\n")
    world.write("Uploaded/20260823_t.csv", "id,v\nx,bad\n2,bob\n")
    assert refusal(world, "reload", "t")["code"] == "archive-altered"
    change(world, "reload", "t", "--force")
    change(world, "reload", "t")
    assert values(world) == ["bob"]


@pytest.mark.parametrize("settings", [{}, UPSERT], ids=["append", "upsert"])
def test_the_rows_of_an_expired_file_are_kept_by_their_lineage(world, settings):
    world.one(PAIR, lineage=True, **settings)
    world.load(pairs([1, 2], "a"), "t1.csv")
    world.load(pairs([2, 3], "b"), "t2.csv")
    world.delete("Uploaded/20260823_t2.csv")
    before = values(world)
    world.one("id:NUMERIC, v:STRING", lineage=True, derive={"loud": "UPPER(v)"}, **settings)
    for _ in range(2):
        assert "Kept as they are" in change(world, "reload", "t")["notes"][0]
    loud = {row["v"]: row["loud"] for row in world.json("query", "SELECT v, loud FROM t")}
    assert (values(world), loud["a1"], loud["b3"]) == (before, "A1", None)


def test_without_lineage_they_must_be_given_up(world):
    world.one(PAIR)
    world.load(pairs([1, 2]), "t1.csv")
    world.load(pairs([3, 4]), "t2.csv")
    world.delete("Uploaded/20260823_t1.csv")
    assert refusal(world, "reload", "t", "--accept", "changed-by-others")["code"] == "archive-missing"
    erased = world.copy()
    by_hand(erased, "DELETE FROM t WHERE id = 3")
    assert refusal(erased, "reload", "t", "--discard-missing")["code"] == "changed-by-others"
    change(world, "reload", "t", "--discard-missing")
    change(world, "reload", "t")
    assert values(world) == ["x3", "x4"]


@pytest.mark.parametrize("bad", [2, 150])
def test_lines_that_were_set_aside_stay_aside(world, bad):
    world.one(PAIR, max_bad_rows=bad)
    world.load(pairs([1, *(f"n{n}" for n in range(bad)), 2]))
    world.one("id:STRING, v:STRING")
    for _ in range(2):
        change(world, "reload", "t")
        assert values(world) == ["x1", "x2"]


def test_changed_reference_data_or_the_clock_needs_force(world):
    calls = {"file_name": "t*", "scheme": "id:INTEGER", "join": [{"with": "ref", "on": {"id": "id"}}]}
    world.configure({"ref": {"file_name": "r*", "scheme": PAIR, **REPLACE}, "t": calls})
    world.load(pairs([1], "old"), "r1.csv")
    world.load("id\n1\n", "t1.csv")
    world.load(pairs([1], "old") + "2,more\n", "r2.csv")
    change(world, "reload", "t")
    world.load(pairs([1], "new"), "r3.csv")
    assert "reference data has changed" in refusal(world, "reload", "t")["message"]
    change(world, "reload", "t", "--force")
    assert values(world) == ["new1"]
    world.configure({"c": {"file_name": "c*", "scheme": "id:INTEGER", "derive": {"at": "CURRENT_TIMESTAMP()"}}})
    world.load("id\n1\n", "c.csv")
    assert "reads the clock" in refusal(world, "reload", "c", table="c")["message"]


def test_another_key_hashes_every_row_again(world):
    hashed(world)
    world.load(pairs([1]), "t1.csv")
    before = values(world)
    hashed(world, KEY + "2")
    change(world, "reload", "t")
    world.load("id,v\n2,x1\n", "t2.csv")
    first, second = values(world)
    assert first == second != before[0]


def test_a_table_that_has_gone_is_restored_without_what_was_sent_again(world):
    world.one(PAIR)
    world.load(pairs([1, 2, 3]), "t1.csv")
    world.load(pairs([4, 5, 6]), "t2.csv")
    world.load(pairs([7]), "t3.csv")
    by_hand(world, "DROP TABLE t")
    assert world.load(pairs([6, 5, 4]), "t2 (1).csv").status == "loaded"
    world.load(pairs([7]), "t3.csv")
    assert world.mail_text().count("dropload reload t") == 1
    assert [each["delivery_state"] for each in world.json("history", "--file", "t1")] == ["lost"]
    assert "t2.csv" in change(world, "reload", "t")["notes"][0]
    for _ in range(2):
        change(world, "reload", "t")
        assert [row[0] for row in world.rows()] == [1, 2, 3, 4, 5, 6, 7]
    by_hand(world, "DROP TABLE t")
    change(world, "reload", "t")
    assert len(world.rows()) == 7


def test_no_table_of_a_family_changes_unless_all_can(world):
    world.one("id:STRING", use_file_name_as_table=True)
    world.load("id\n1\n", "t1.csv")
    world.load("id\nx\n", "t2.csv")
    world.one("id:INTEGER", use_file_name_as_table=True)
    assert refusal(world, "reload", "t", table="t1")["code"] == "archive-invalid"
    world.one("id:STRING", use_file_name_as_table=True, derive={"n": "LENGTH(id)"})
    assert world.cli("reload", "t").exit_code == 0
    assert (world.rows("t1"), world.rows("t2")) == ([("1", 1)], [("x", 1)])


def test_the_file_that_the_warehouse_refuses_is_named(world):
    world.one()
    for number in (3, 2, 0, 1):
        world.load(f"id\n{number}\n", f"t{number}.csv")
    world.one(derive={"share": "1 / id"})
    assert refusal(world, "reload", "t")["message"].startswith("Uploaded/20260823_t0.csv does not load")
