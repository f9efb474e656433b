"""`variants` holds wherever a file is read: in a run, a check, a retry, an undo, a reload and an email."""

from datetime import date

import pytest

MARCH, APRIL = date(2024, 3, 4), date(2024, 4, 3)
DATED = {"scheme": "id:INTEGER, sold:DATE", "file_name": "t_{yyyyMMdd}*.csv", "date_format": "dd/MM/yyyy"}
MONTH_FIRST = {"date_format": "MM/dd/yyyy"}


def configure(world, *variants, **settings):
    world.configure({"t": DATED | {"variants": list(variants)} | settings})


def sold(world):
    return dict(row[:2] for row in world.rows())


def test_the_first_variant_that_fits_applies_and_both_days_count(world):
    by_name = {"file_name": "*_iso.csv", "date_format": None, "delimiter": "~"}
    configure(world, by_name, {"from": "2024-05-02", "until": "2024-05-03"} | MONTH_FIRST)
    for day in range(1, 5):
        world.drop(f"t_2024050{day}.csv", f"id,sold\n{day},03/04/2024\n")
    world.drop("t_20240502_iso.csv", "id~sold\n5~2024-01-02\n")
    world.run()
    assert sold(world) == {1: APRIL, 2: MARCH, 3: MARCH, 4: APRIL, 5: date(2024, 1, 2)}


def test_a_column_has_settings_of_its_own(world):
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "sold", "type": "DATE", "date_format": "dd/MM/yyyy"}]
    configure(world, {"until": "2024-05-01", "columns": {"SOLD": MONTH_FIRST | {"source": "when"}}}, scheme=scheme)
    world.load("id,when\n1,03/04/2024\n", "t_20240501.csv")
    world.load("id,sold\n2,03/04/2024\n", "t_20240502.csv")
    assert sold(world) == {1: MARCH, 2: APRIL}


def test_a_retry_goes_by_the_first_upload_date(world):
    configure(world, file_name="t*.csv")
    first_day = world.now.date().isoformat()
    world.load("id,sold\n1,03/24/2024\n")
    world.later(days=3)
    configure(world, {"until": first_day} | MONTH_FIRST, file_name="t*.csv")
    assert world.cli("retry").exit_code == 0
    world.load("id,sold\n2,03/04/2024\n", "t2.csv")
    assert sold(world) == {1: date(2024, 3, 24), 2: APRIL}


def test_a_reload_mends_swapped_dates_and_an_undo_keeps_the_recorded_variant(world):
    configure(world, insert_strategy="upsert", key="id")
    world.load("id,sold\n1,03/04/2024\n", "t_20240501.csv")
    world.load("id,sold\n2,03/04/2024\n", "t_20240502.csv")
    configure(world, {"until": "2024-05-01"} | MONTH_FIRST, insert_strategy="upsert", key="id")
    assert world.cli("reload", "t").exit_code == 0
    assert sold(world) == {1: MARCH, 2: APRIL}
    world.load("id,sold\n1,09/09/2024\n", "t_20240503.csv")
    configure(world, insert_strategy="upsert", key="id")
    assert world.cli("undo", "t_20240503.csv").exit_code == 0
    assert sold(world) == {1: MARCH, 2: APRIL}


def test_a_reload_keeps_out_the_rows_that_a_variant_set_aside(world):
    configure(world, {"until": "2024-05-01", "max_bad_rows": 1, "delimiter": "~"} | MONTH_FIRST)
    world.load("id~sold\n1~03/24/2024\n2~24/03/2024\n", "t_20240501.csv")
    assert world.cli("reload", "t").exit_code == 0
    assert sold(world) == {1: date(2024, 3, 24)}


def test_a_sender_is_told_what_their_own_variant_expects(world):
    variant = {"until": world.now.date().isoformat(), "columns": {"sold": {"source": "Sold on"}}} | MONTH_FIRST
    configure(world, variant, file_name="t*.csv", sender="shop@example.com")
    world.load("id,Sold on\nx,03/24/2024\n")
    assert "Sold on" in world.mail_text()
    assert "dd/MM/yyyy" not in world.mail_text()


def test_check_names_the_variant(world):
    configure(world, {"until": "2024-05-01"} | MONTH_FIRST)
    (file := world.root / "t_20240501.csv").write_text("id,sold\n1,03/04/2024\n")
    (result,) = world.json("check", str(file))["files"]
    assert (result["preview"][0]["sold"], "variants[0]" in result["notes"][0]) == ("2024-03-04", True)


@pytest.mark.parametrize(
    ("variants", "words"),
    [
        ([MONTH_FIRST], "Say which files"),
        ([{"until": "2024-02-30"}], "is not a day"),
        ([{"from": "2024-02-02", "until": "2024-02-01"}], "is after"),
        ([{"until": "2024-02-02"}, {"until": "2024-02-01"}], "No file would get it"),
        ([{"until": "2024-02-02", "scheme": "a:STRING"}], "holds for the whole table"),
        ([{"until": "2024-02-02", "filter": "id > 0"}], "holds for the whole table"),
        ([{"until": "2024-02-02", "columns": {"id": {"anonymize": True}}}], "holds for the whole table"),
        ([{"until": "2024-02-02", "columns": {"sol": {}}}], "Did you mean 'sold'"),
        ([{"until": "2024-02-02", "encoding": "utf-9"}], "variants[0].encoding"),
        ([{"until": "2024-02-02", "control": {"file": "{stem}.ctl"}}], "same companion"),
    ],
)
def test_mistakes(world, variants, words):
    configure(world, *variants)
    done = world.cli("check")
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
