"""`dropload check` on a change to the config, on several files, and on archived files."""

import re

import pytest

pytestmark = pytest.mark.on_disk

SCHEME, DAY_FIRST = "id:INTEGER, sold:DATE", {"date_format": "dd/MM/yyyy"}
ROWS = "id,sold\n1,05/05/2024\n2,03/04/2024\n"


def changes(world):
    return " ".join(world.json("check").get("changes", ()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"date_format": "MM/dd/yyyy"}, "On line 3, 2024-04-03 would become 2024-03-04."),
        ({"date_format": "yyyy-MM-dd"}, "would no longer load"),
        ({"skip_after_header": 1}, "would give 1 row in place of 2"),
        ({"insert_strategy": "replace"}, "would remove all 2 rows"),
        ({"insert_strategy": "upsert", "key": "id"}, "overwrite the rows that have the same id"),
        ({"filter": "id > 1"}, "1 would reach the table in place of 2"),
        ({"derive": {"twice": "id * 3"}}, "2 would become 3"),
        ({"file_name": "x*.csv"}, "such as t.csv"),
    ],
)
def test_a_change_is_previewed_and_nothing_is_touched(world, change, words):
    settings = DAY_FIRST | {"derive": {"twice": "id * 2"}}
    world.one(SCHEME, **settings)
    world.load(ROWS)
    assert not changes(world)
    world.one(SCHEME, **settings | change)
    before = {name: world.read(name) for name in world.files()}
    assert words in changes(world)
    assert {name: world.read(name) for name in world.files()} == before


@pytest.mark.parametrize("change", [{"date_format": ["dd/MM/yyyy", "yyyy-MM-dd"]}, {"file_name": "*.csv"}])
def test_a_change_that_alters_nothing_is_not_listed(world, change):
    world.one(SCHEME, **DAY_FIRST)
    world.load(ROWS)
    world.one(SCHEME, **DAY_FIRST | change)
    assert not changes(world)


@pytest.mark.parametrize(
    ("before", "change", "remedy"),
    [
        ({}, {}, {"table": "Sales"}),
        ({"append_date": True}, {}, {"table": "Sales"}),
        ({"dataset": "raw"}, {"dataset": "shop"}, {"dataset": "raw", "table": "Sales"}),
    ],
)
def test_a_renamed_integration_is_told_how_to_keep_its_table(world, before, change, remedy):
    settings = {"file_name": "t*.csv", "scheme": "id:INTEGER"} | before
    world.configure({"Sales": settings})
    world.load("id\n1\n")
    world.configure({"orders": settings | change})
    assert dict(re.findall(r'`(\w+)` to "(\w+)"', changes(world))) == remedy
    world.configure({"orders": settings | change | remedy})
    assert not changes(world)
    world.drop("t.csv", "id\n1\n")
    assert [file["status"] for file in world.json("run")["files"]] == ["duplicate"]


def test_a_renamed_integration_of_file_named_tables_is_told_to_keep_its_name(world):
    settings = {"file_name": "t*.csv", "scheme": "id:INTEGER", "use_file_name_as_table": True}
    world.configure({"sales": settings})
    world.load("id\n1\n")
    world.configure({"orders": settings})
    assert "keep the name 'sales'" in changes(world)


def test_a_new_feed_is_not_taken_for_one_that_has_left_the_config(world):
    world.one("id:INTEGER")
    world.load("id\n1\n")
    world.configure({"orders": {"file_name": "orders*.csv", "scheme": "id:INTEGER"}})
    assert not changes(world)


def test_a_variant_for_old_files_is_tried_on_one_of_them(world):
    settings = DAY_FIRST | {"file_name": "t{yyyyMMdd}.csv"}
    world.one(SCHEME, **settings)
    for day in range(1, 7):
        world.load(f"id,sold\n{day},03/04/2024\n", f"t2024050{day}.csv")
    world.one(SCHEME, **settings, variants=[{"until": "2024-05-01", "date_format": "MM/dd/yyyy"}])
    assert "t20240501.csv. On line 2" in changes(world)
    world.cli("reload", "t")
    assert not changes(world)


@pytest.mark.parametrize("date_format", ["MM/dd/yyyy", "yyyy-MM-dd"])
def test_no_value_of_an_anonymized_file_is_shown(world, date_format):
    def configure(**settings):
        scheme = [{"name": "id", "type": "INTEGER", "anonymize": True}, {"name": "sold", "type": "DATE"}]
        world.configure({"t": {"file_name": "t*", "scheme": scheme, **settings}}, anonymize_key="k" * 16)

    configure(**DAY_FIRST)
    world.load("id,sold\n1,03/04/1987\n")
    configure(date_format=date_format)
    assert changes(world)
    assert "1987" not in changes(world)


def test_files_and_folders(world):
    world.one("id:INTEGER")
    (folder := world.root / "samples/inner").mkdir(parents=True)
    for name, content in {"t1.csv": "id\n1\n", "t2.csv": "id\nx\n", "README": "", ".DS_Store": ""}.items():
        (folder / name).write_text(content)
    (single := world.root / "t3.csv").write_text("id\n3\n")
    paths = str(folder.parent), str(single), str(folder / "t1.csv")
    report = world.json("check", *paths)
    found = [(result["file"], result["status"]) for result in report["files"]]
    assert found == [("t1.csv", "valid"), ("t2.csv", "failed"), ("t3.csv", "valid")]
    assert "1 other file" in report["notes"][0]
    done = world.cli("check", *paths)
    assert (done.exit_code, "1 of 3 files would fail" in done.output) == (1, True)


def test_an_archived_file_has_its_first_name_and_day(world):
    world.one(SCHEME, **DAY_FIRST, file_name="shop/{yyyyMMdd}_*.csv")
    world.load(ROWS, "shop/20240501_120000_a.csv")
    world.load("id,sold\n3,03/24/2024\n", "shop/20240502_b.csv")
    variant = {"from": "2024-05-02", "until": "2024-05-02", "date_format": "MM/dd/yyyy"}
    world.one(SCHEME, **DAY_FIRST, file_name="shop/{yyyyMMdd}_*.csv", variants=[variant])
    files = world.json("check", "Failed", str(world.root / "bucket/Uploaded"))["files"]
    assert [(result["file"], result["status"], result["preview"][0]["_day"]) for result in files] == [
        ("shop/20240502_b.csv", "valid", "2024-05-02"),
        ("shop/20240501_120000_a.csv", "valid", "2024-05-01"),
    ]


def test_a_folder_of_failed_files_is_checked_without_its_reports(world):
    world.one()
    world.load("id\nx\n")
    assert len(world.files("Failed/")) > 1
    report = world.json("check", "Failed")
    assert ([(result["file"], result["status"]) for result in report["files"]], "notes" in report) == (
        [("t.csv", "failed")],
        False,
    )


def test_files_that_are_checked_together_are_held_against_the_table_and_not_each_other(world):
    world.one("id:INTEGER")
    loaded, fresh = ("id\n" + "".join(f"{first + row}\n" for row in range(20)) for first in (0, 100))
    world.load(loaded)
    (folder := world.root / "samples").mkdir()
    for name, content in {"t1.csv": fresh, "t2.csv": loaded, "t3.csv": fresh}.items():
        (folder / name).write_text(content)
    assert [result["status"] for result in world.json("check", str(folder))["files"]] == ["valid", "failed", "valid"]
