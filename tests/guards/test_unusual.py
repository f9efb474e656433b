"""Valid files that differ from what their feed usually sends."""

from datetime import date

import pytest

from dropload.guards.profiler import unpacked
from dropload.guards.row_hashes import column_key
from dropload.state.delivery_log import delivery_logs

SCHEME = "id:INTEGER, sold:DATE, amount:NUMERIC, note:STRING"
DATED = {"file_name": "t_{yyyyMMdd}.csv"}


def sales(day, count=60, factor=1, note="ok", on=None):
    rows = (
        f"{day * 1000 + n},{on or date(2026, 8, day)},{(20 + (n + day) % 37) * factor},{note}" for n in range(count)
    )
    return "id,sold,amount,note\n" + "".join(f"{row}\n" for row in rows)


def name_of(day):
    return f"t_202608{day:02}.csv"


def drop_days(world, days, **mistake):
    for day in days:
        world.drop(name_of(day), sales(day, **mistake))


def warned(results):
    return {result.file: [warning.code for warning in result.warnings] for result in results if result.warnings}


MISTAKES = {
    "unusual-row-count": {"count": 20},
    "unusually-empty": {"note": ""},
    "unusual-scale": {"factor": 100},
    "unusual-dates": {"on": date(2026, 10, 8)},
}


@pytest.mark.parametrize("code", MISTAKES)
def test_a_mistake_is_foretold_told_and_can_be_undone(world, code):
    world.one(SCHEME, **DATED)
    drop_days(world, range(1, 10))
    assert warned(world.run().files) == {}
    (world.root / name_of(10)).write_text(content := sales(10, **MISTAKES[code]))
    (checked,) = world.json("check", str(world.root / name_of(10)))["files"]
    result = world.load(content, name_of(10))
    (warning,) = result.warnings
    assert [(shown["code"], shown["message"]) for shown in checked["warnings"]] == [(code, warning.message)]
    mail = " ".join(world.mail_text().split())
    assert warning.message in mail
    assert f"dropload undo {result.delivery}" in mail
    assert code in world.cli("history", "--json").stdout
    assert world.load(sales(11), name_of(11)).warnings == ()
    assert (world.cli("undo", result.delivery).exit_code, len(world.rows())) == (0, 600)


@pytest.mark.parametrize("settings", [{}, {"insert_strategy": "replace"}, {"append_date": True}])
@pytest.mark.parametrize("one_run", [False, True])
def test_a_lasting_change_is_told_once_however_the_files_come(world, settings, one_run):
    world.one(SCHEME, **DATED | settings)
    results = []
    for day in range(12, 0, -1) if one_run else range(1, 13):
        drop_days(world, [day], factor=100 if day >= 10 else 1)
        results += [] if one_run else world.run().files
    assert warned([*results, *world.run().files]) == {name_of(10): ["unusual-scale"]}


def test_seven_deliveries_are_too_few(world):
    world.one(SCHEME, **DATED)
    drop_days(world, range(1, 8))
    drop_days(world, [8], factor=100)
    assert warned(world.run().files) == {}


def test_a_late_file_is_held_against_the_days_before_it(world):
    world.one(SCHEME, **DATED)
    drop_days(world, range(1, 9))
    drop_days(world, range(10, 13), factor=100)
    world.run()
    assert warned([world.load(sales(9, factor=100), name_of(9))]) == {name_of(9): ["unusual-scale"]}


def test_a_file_that_the_warehouse_refuses_is_no_part_of_the_range(world):
    world.one(SCHEME, **DATED, derive={"share": "1 / (id - 9000)"})
    drop_days(world, range(1, 9))
    drop_days(world, [9, 10], factor=100)
    assert warned(world.run().files) == {name_of(10): ["unusual-scale"]}


def test_yesterdays_file_under_todays_name_is_unchanged(world):
    day_from_name = {"name": "day", "type": "INTEGER", "from_path": r"t_(\d+)"}
    world.one([{"name": "id", "type": "INTEGER"}, day_from_name])
    for day in range(1, 12):
        world.drop(name_of(day), sales(min(day, 9)))
    assert warned(world.run().files) == {name_of(10): ["unchanged"]}
    assert world.cli("undo", name_of(10)).exit_code == 0
    assert {row[1] for row in world.rows()} == {20260800 + day for day in (*range(1, 10), 11)}


def test_a_second_file_for_a_day_names_the_first(world):
    world.one(SCHEME, **DATED)
    drop_days(world, range(1, 11))
    first = next(result for result in world.run().files if result.file == name_of(9))
    (warning,) = world.load(sales(9, note="mended"), name_of(9)).warnings
    assert (warning.code, f"dropload undo {first.delivery}" in warning.message) == ("same-day-again", True)
    assert world.load(sales(10, note="mended"), name_of(10)).warnings == ()
    assert f"dropload undo {first.delivery}" in world.cli("status").stdout
    assert world.cli("undo", first.delivery).exit_code == 0
    assert [row[3] for row in world.rows() if row[1].day == 9] == ["mended"] * 60


@pytest.mark.parametrize(
    ("settings", "codes"), [(DATED, ["same-day-again"]), (DATED | {"duplicates": "load"}, []), ({}, [])]
)
def test_a_correction_under_a_dated_name_is_noticed_from_the_first_file(world, settings, codes):
    world.one(SCHEME, **settings)
    world.load(sales(1), name_of(1))
    assert [warning.code for warning in world.load(sales(1, note="mended"), name_of(1)).warnings] == codes


@pytest.mark.parametrize(("count", "codes"), [(1, []), (60, ["same-day-again"])])
def test_mended_rows_that_were_set_aside_are_not_taken_for_a_correction(world, count, codes):
    world.one(SCHEME, **DATED, max_bad_rows=1)
    world.load(sales(1) + "x,2026-08-01,5,ok\n", name_of(1))
    assert [warning.code for warning in world.load(sales(1, count, note="mended"), name_of(1)).warnings] == codes


def test_fail_holds_the_file_back_until_it_is_forced(world):
    world.one(SCHEME, **DATED, unusual="fail")
    drop_days(world, range(1, 9))
    drop_days(world, [9], factor=100)
    assert [error.code for result in world.run().files for error in result.errors] == ["unusual-scale"]
    assert (len(world.rows()), world.cli("retry", name_of(9), "--force").exit_code) == (480, 0)
    assert world.load(sales(10, factor=100), name_of(10)).status == "loaded"


def test_ignore_turns_it_off(world):
    world.one(SCHEME, **DATED, unusual="ignore")
    drop_days(world, range(1, 9))
    drop_days(world, [9], factor=100)
    assert (warned(world.run().files), len(world.rows())) == ({}, 540)


def test_a_profile_has_rough_figures_and_nothing_of_an_anonymized_column(world):
    kinds = {"salary": "INTEGER", "amount": "FLOAT", "opened": "DATETIME", "seen": "TIMESTAMP", "hour": "TIME"}
    scheme = [{"name": name, "type": kind, "anonymize": name == "salary"} for name, kind in kinds.items()]
    settings = {"scheme": scheme, "timezone": "Asia/Tokyo", **DATED}
    world.configure({"t": settings}, anonymize_key="0123456789abcdef0123456789abcdef")
    row = "5,{},2026-08-07T23:00:00,2026-08-07T23:00:00Z,10:00:00\n"
    world.load(",".join(kinds) + "\n" + (row.format(1234.5) + row.format(0)) * 10_000, name_of(10))
    (log,) = delivery_logs(world.deployment().bucket)
    assert unpacked(next(log.newest_first()).traits.profile) == {
        column_key("amount"): (50, 3.1, None),
        column_key("opened"): (0, None, 3),
        column_key("seen"): (0, None, 2),
        column_key("hour"): (0, None, None),
    }
