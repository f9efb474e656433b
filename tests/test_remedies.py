"""Every code that names a setting or a command has a case that follows it, and checks the rows that result."""

import importlib
import re
import shlex
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest

import dropload
from dropload.core.problems import Code
from tests.reading.reader import PAIR, parquet, read, workbook
from tests.reading.test_whole_table import columns
from tests.replay.support import by_hand, refusal
from tests.support.faults import Faults

for module in Path(dropload.__file__).parent.glob("*/codes.py"):
    importlib.import_module(f"dropload.{module.parent.name}.codes")
CODES = {code.value: code for family in Code.__subclasses__() for code in family}

CSV, ROWS = "id,name\n1,a\n2,b\n", [(1, "a"), (2, "b")]
LINES = '{"id": 1, "name": "a"}\n{"id": 2, "name": "b"}\n'
COUNTED = {"footer_rows": 1, "row_count": r"(\d+) pages"}
MONTHS = workbook(Jan=[("id", "name"), ROWS[0]], Feb=[("id", "name"), ROWS[1]])
NAMED = columns(id="INTEGER", name="STRING")


def named(**settings):
    return {"scheme": columns(id="INTEGER", name=(settings.pop("type", "STRING"), settings))}


# By code: the file's name and content, the settings that fail, the change that is advised, and the rows after it.
FILES = {
    "unknown-format": ("t.x", CSV, {}, {"format": "csv"}, ROWS),
    "wrong-format": ("t.csv", LINES, {}, {"format": "json"}, ROWS),
    "bad-encoding": ("t.csv", "id,name\n1,é\n".encode("cp1252"), {}, {"encoding": "cp1252"}, [(1, "é")]),
    "nul-bytes": (
        "t.csv",
        "名名名名,id,name\nx,1,a\n".encode("utf-16-le"),
        {},
        {"encoding": "utf-16-le"},
        ROWS[:1],
    ),
    "which-records": (
        "t.xml",
        "<a><b><r id='1'/></b><c/></a>",
        {"scheme": columns(id=("INTEGER", {"source": "@id"}))},
        {"records": "r"},
        [(1,)],
    ),
    "which-sheet": ("t.xlsx", MONTHS, {}, {"sheet": "*"}, ROWS),
    "which-delimiter": ("t.csv", "1;a,b\n", {"header": False}, {"delimiter": ";"}, [(1, "a,b")]),
    "no-header": ("t.csv", "1,a\n2,b\n", {}, {"header": False}, ROWS),
    "rows-above-header": ("t.csv", "x,y,z\n" * 5 + "id,name,z\n1,a,\n2,b,\n", {}, {"skip_rows": 5}, ROWS),
    "unexpected-header": ("t.csv", CSV, {"header": False}, {"header": True}, ROWS),
    "wrong-total": ("t.csv", "name,id\na,1\nb,2\nTotal,9\n", {}, {"footer_rows": 1}, ROWS),
    "wrong-footer": ("t.csv", f"{CSV}The end\n", {"footer_rows": 2}, {"footer_rows": 1}, ROWS),
    "wrong-row-count": ("t.csv", f"{CSV}3 pages\n", COUNTED, {"row_count": None}, ROWS),
    "control-mismatch": (
        "t.csv",
        f"{CSV}3 pages\n",
        {"footer_rows": 1, "control": {"pattern": r"(?P<rows>\d+) pages"}},
        {"control": {"pattern": r"\d+ pages"}},
        ROWS,
    ),
    "not-in-path": ("t-a.csv", "id\n1\n", named(from_path=r"t_(\w)"), named(from_path=r"t[_-](\w)"), ROWS[:1]),
    "not-unique": ("t.csv", "id,name\n1,a\n2,a\n", named(unique=True), named(unique=False), [(1, "a"), (2, "a")]),
    "missing-column": ("t.csv", "id,title\n1,a\n2,b\n", {}, named(source=["name", "title"]), ROWS),
    "repeated-column": ("t.csv", "id,name,name\n1,a,a\n2,b,b\n", {}, named(position=2), ROWS),
    "extra-column": ("t.csv", "id,name,x\n1,a,\n2,b,\n", {"extra_columns": "fail"}, {"extra_columns": "ignore"}, ROWS),
    "unclosed-quote": ("t.csv", 'id,name\n1,"a\n2,b\n', {}, {"quote": ""}, [(1, '"a'), (2, "b")]),
    "stray-quote": ("t.csv", 'id,name\n1,"\\"a\\" b"\n', {}, {"escape": "\\"}, [(1, '"a" b')]),
    "too-few-values": ("t.csv", "id,name\n1\n2,b\n", {}, {"short_rows": "null"}, [(1, None), (2, "b")]),
    "nested-value": ("t.jsonl", '{"id": 1, "name": [1]}\n', {}, named(type="JSON"), [(1, "[1]")]),
    "missing-value": ("t.csv", "id,name\n1,\n", named(required=True), named(required=False), [(1, None)]),
    "wrong-kind": ("t.parquet", parquet(id=[1], name=[[1]]), {}, named(type="JSON"), [(1, "[1]")]),
}

TEN = datetime(2024, 1, 15, 10, tzinfo=UTC)
# By code: a column's texts, its settings, the change that is advised, and its values after it.
VALUES = {
    "not-an-integer": (["1.5", "2.5"], {"type": "INTEGER"}, {"type": "NUMERIC"}, [Decimal("1.5"), Decimal("2.5")]),
    "not-a-number": (["5 kg"], {"type": "FLOAT"}, {"unit": "kg"}, [5]),
    "ambiguous-number": (["1,234"], {"type": "FLOAT"}, {"decimal": "."}, [1234]),
    "mixed-decimal-marks": (["1.234", "2,5"], {"type": "FLOAT"}, {"decimal": ","}, [1234, 2.5]),
    "mixed-currencies": (["$5", "€6"], {"type": "NUMERIC"}, {"type": "STRING"}, ["$5", "€6"]),
    "wrong-decimal-mark": (["2,5"], {"type": "FLOAT", "decimal": "."}, {"decimal": ","}, [2.5]),
    "out-of-range": (["9" * 20], {"type": "INTEGER"}, {"type": "STRING"}, ["9" * 20]),
    "too-precise": (["1e-10"], {"type": "NUMERIC"}, {"type": "FLOAT"}, [1e-10]),
    "not-a-date": (["31/01/2024"], {"type": "DATE"}, {"date_format": "dd/MM/yyyy"}, [date(2024, 1, 31)]),
    "not-a-time": (["14h30"], {"type": "TIME"}, {"date_format": "HH'h'mm"}, [time(14, 30)]),
    "has-a-zone": (["2024-01-15T10:00Z"], {"type": "DATETIME"}, {"type": "TIMESTAMP"}, [TEN]),
    "skipped-time": (
        ["2024-03-31 02:30"],
        {"type": "TIMESTAMP", "timezone": "Europe/Berlin"},
        {"timezone": "UTC"},
        [datetime(2024, 3, 31, 2, 30, tzinfo=UTC)],
    ),
    "wrong-epoch-unit": (
        ["1705312800"],
        {"type": "TIMESTAMP", "date_format": "epoch_millis"},
        {"date_format": "epoch_seconds"},
        [TEN],
    ),
    "not-allowed": (["b"], {"type": "STRING", "enum": ["a"]}, {"enum": ["a", "b"]}, ["b"]),
    "below-minimum": (["1"], {"type": "INTEGER", "minimum": 2}, {"minimum": 1}, [1]),
    "above-maximum": (["3"], {"type": "INTEGER", "maximum": 2}, {"maximum": 3}, [3]),
    "wrong-pattern": (["b"], {"type": "STRING", "pattern": "a"}, {"pattern": "a|b"}, ["b"]),
}


def numbered(count):
    return "id,name\n" + "".join(f"{number},x\n" for number in range(count))


def rows_of(count):
    return [(number, "x") for number in range(count)]


REPLACE = {"insert_strategy": "replace"}
AMOUNTS = {"scheme": "id:INTEGER, amount:NUMERIC"}
DERIVED_KEY = {"derive": {"k": "UPPER(name)"}, "insert_strategy": "upsert", "key": "k"}
RENAMED = named(source=["name", "title"])
SWALLOWING = 'id,name\n1,"a\n2,b\n3,c"\n'
# By code: the settings, files of which the last fails, the change and the command that are advised, and the table.
RUNS = {
    "no-rows": (REPLACE, [CSV, "id,name\n"], {"allow_empty": True}, "retry", []),
    "no-rows-left": (REPLACE | {"filter": "id > 1"}, [CSV, "id,name\n1,a\n"], {"allow_empty": True}, "retry", []),
    "shrunk": (REPLACE, [numbered(200), numbered(5)], {}, "retry t1.csv --force", rows_of(5)),
    "check-failed": (
        {"checks": {"enough": "COUNT(*) > 2"}},
        [CSV],
        {"checks": {"enough": "COUNT(*) > 1"}},
        "retry",
        ROWS,
    ),
    "empty-key": (DERIVED_KEY, ["id,name\n1,a\n2,\n"], {"filter": "name IS NOT NULL"}, "retry", [(1, "a", "A")]),
    "swallowed-rows": ({}, [SWALLOWING], {"quote": ""}, "retry", [(1, '"a'), (2, "b"), (3, 'c"')]),
    "changed-currency": (
        AMOUNTS,
        ["id,amount\n1,$5\n", "id,amount\n2,€6\n"],
        {},
        "retry t1.csv --force",
        [(1, 5), (2, 6)],
    ),
    "renamed-key": (
        {"format": "json"},
        ['{"id": 1, "name": "a"}\n', '{"id": 2, "title": "b"}\n'],
        RENAMED,
        "retry",
        ROWS,
    ),
    "rejected-by-warehouse": (
        {"derive": {"n": "CAST(name AS INT64)"}},
        ["id,name\n1,a\n"],
        {"derive": {"n": "SAFE_CAST(name AS INT64)"}},
        "retry",
        [(1, "a", None)],
    ),
}

# These need a setup of their own, so their remedies are followed beside the feature's other tests.
ELSEWHERE = {
    "pipeline/test_days.py": {
        "out-of-order": "test_the_remedy_puts_a_late_upsert_in_its_place",
        "future-day": "test_a_future_day_blocks_nothing_and_may_be_retried_in_time",
        "second-file-for-day": "test_two_stores_of_one_day_end_up_side_by_side",
        "looks-like-a-part": "test_parts_load_together_after_the_remedy",
    },
    "pipeline/test_markers.py": {"part-failed": "test_one_bad_part_fails_them_all_and_they_are_retried_together"},
    "pipeline/test_cell_formats.py": {"read-differently": "test_a_column_never_has_two_scales"},
    "guards/test_repeats.py": {"repeats-earlier-file": "test_a_window_replaces_its_days"},
    "guards/test_unusual.py": dict.fromkeys(
        ("unusual-row-count", "unusually-empty", "unusual-scale", "unusual-dates"),
        "test_a_mistake_is_foretold_told_and_can_be_undone",
    )
    | {
        "unchanged": "test_yesterdays_file_under_todays_name_is_unchanged",
        "same-day-again": "test_a_second_file_for_a_day_names_the_first",
    },
    "sources/test_remedies.py": {
        "bad-id-column": "test_another_id_column_is_named",
        "bad-updated-column": "test_another_updated_column_is_named",
        "other-savepoint": "test_the_savepoint_is_set_again",
    },
    "reading/test_pgp.py": {"wrong-key": "test_keys_that_were_rotated"},
    "metrics/test_refresh.py": {
        "no-detail-kept": "test_with_no_detail_a_changed_definition_loses_nothing_and_says_what_to_do",
        "figures-not-recomputed": "test_a_rebuild_lets_rows_go_unstored_and_counts_them_all",
    },
    "sources/test_mariadb.py": {"other-time-zone": "test_a_procedures_timestamp_needs_the_sessions_zone"},
    "replay/test_remedies.py": {"side-table-changed": "test_a_reload_whose_side_table_was_altered_works_the_next_time"}
    | dict.fromkeys(
        ("no-work-dataset", "values-masked"), "test_a_protected_table_reloads_with_its_work_dataset_and_unmasked_values"
    ),
    "replay/test_undo.py": {"would-recompute": "test_a_changed_reference_matters_only_to_rows_that_come_back"},
    "replay/test_reload.py": {
        "archive-altered": "test_a_person_is_erased_from_the_archive_and_the_table",
        "archive-missing": "test_without_lineage_they_must_be_given_up",
        "archive-invalid": "test_no_table_of_a_family_changes_unless_all_can",
    },
    "replay/test_reload_history.py": {
        "repeats-lost-rows": "test_files_that_share_only_some_rows_are_refused_with_advice_that_works"
    },
    "sources/test_renames.py": {"unclear-rename": "test_where_it_is_unclear_append_asks_once_and_takes_the_answer"},
    "sources/test_new_ids.py": {"rows-behind-savepoint": "test_a_row_that_append_cannot_reach_fails_the_pull"},
    "sources/test_whole.py": {"would-repeat-rows": "test_append_does_not_add_a_whole_source_twice"},
    "test_remedies.py": {
        "ambiguous-match": "test_narrower_patterns_part_two_feeds",
        "bad-table-name": "test_a_renamed_file_gets_its_table",
        "mixed-days": "test_each_day_loads_under_a_marker_of_its_own",
        "delta-table": "test_an_export_loads_and_the_delta_table_gets_its_file_back",
        "gave-up": "test_a_load_that_was_given_up_lands_once_on_retry",
        "table-differs": "test_a_reload_gives_the_table_its_new_type",
        "changed-by-others": "test_accepting_discards_only_what_others_did",
        "repeated-lookup-key": "test_a_wider_join_matches_one_row",
        "other-days-rows": "test_the_senders_zone_keeps_every_day",
    },
}


def test_every_code_that_names_a_setting_has_a_case():
    elsewhere = {code for tests in ELSEWHERE.values() for code in tests}
    followed = {*FILES, *VALUES, *RUNS, *elsewhere}
    naming = {value for value, code in CODES.items() if "`" in code.meaning or code.general.for_operator}
    assert not naming - followed
    assert followed <= CODES.keys()
    for path, tests in ELSEWHERE.items():
        source = (Path(__file__).parent / path).read_text()
        assert all(f"def {name}(" in source for name in tests.values()), path


def assert_is_named(change, problem):
    """Check that the problem, or its code, names what the case changes."""
    words = f"{problem.message} {CODES[problem.code].meaning}"
    for setting, value in change.items():
        if setting == "scheme":
            assert_is_named({key: value[1][key] for key in value[1].keys() - {"name", "type"}}, problem)
        else:
            assert (value if setting == "type" else setting) in words


def changed(settings, change):
    return {name: value for name, value in (settings | change).items() if value is not None}


@pytest.mark.parametrize("code", FILES)
def test_a_file_is_read_whole_after_the_remedy(code):
    name, content, settings, change, rows = FILES[code]
    settings = {"scheme": NAMED, **settings}
    problem = read(content, name=name, **settings).refusal
    assert problem.code == code
    assert_is_named(change, problem)
    assert read(content, name=name, **changed(settings, change)).loaded == rows


@pytest.mark.parametrize("code", VALUES)
def test_values_are_read_as_meant_after_the_remedy(code):
    texts, settings, change, values = VALUES[code]

    def read_under(settings):
        shared = {name: settings[name] for name in ("decimal", "timezone") if name in settings}
        column = {name: settings[name] for name in settings.keys() - shared.keys()}
        content = "id;v\n" + "".join(f"{number};{text}\n" for number, text in enumerate(texts))
        return read(content, [NAMED[0], {"name": "v", **column}], **shared)

    problem = read_under(settings).refusal
    assert problem.code == code
    assert_is_named(change, problem)
    assert read_under(settings | change).loaded == list(enumerate(values))


def run_command(world, command):
    done = world.cli(*shlex.split(command))
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize("code", RUNS)
def test_the_table_is_right_after_the_remedy(world, code):
    settings, contents, change, command, rows = RUNS[code]
    settings = {"scheme": NAMED, **settings}
    world.one(**settings)
    results = [world.load(content, f"t{number}.csv") for number, content in enumerate(contents)]
    assert [problem.code for result in results for problem in result.errors] == [code]
    assert_is_named(change, results[-1].errors[0])
    world.one(**changed(settings, change))
    run_command(world, command)
    assert world.rows() == rows


def test_narrower_patterns_part_two_feeds(world):
    feeds = {"t": {"file_name": "t*.csv", "scheme": PAIR}, "u": {"file_name": "*u.csv", "scheme": PAIR}}
    world.configure(feeds)
    assert world.load(CSV, "tu.csv").errors[0].code == "ambiguous-match"
    feeds["u"]["file_name"] = "u*.csv"
    world.configure(feeds)
    run_command(world, "retry")
    assert (world.rows(), world.rows("u")) == (ROWS, [])


def test_a_reload_gives_the_table_its_new_type(world):
    world.one(PAIR)
    world.load(CSV, "t1.csv")
    world.one("id:STRING, name:STRING")
    assert world.load("id,name\nx,c\n", "t2.csv").errors[0].code == "table-differs"
    run_command(world, "reload t")
    run_command(world, "retry")
    assert world.rows() == [("1", "a"), ("2", "b"), ("x", "c")]


def test_accepting_discards_only_what_others_did(world):
    world.one(PAIR)
    world.load(CSV)
    by_hand(world, "DELETE FROM t WHERE id = 1")
    assert refusal(world, "reload", "t")["code"] == "changed-by-others"
    run_command(world, "reload t --accept changed-by-others")
    assert world.rows() == ROWS


def test_a_wider_join_matches_one_row(world):
    def configure(**on):
        reference = {"file_name": "r*", "scheme": f"{PAIR}, n:INTEGER", **REPLACE}
        join = {"with": "ref", "on": on, "columns": ["n"]}
        world.configure({"ref": reference, "t": {"file_name": "t*", "scheme": PAIR, "join": [join]}})

    configure(id="id")
    world.load("id,name,n\n1,a,5\n1,b,6\n", "r.csv")
    assert world.load("id,name\n1,a\n").errors[0].code == "repeated-lookup-key"
    configure(id="id", name="name")
    run_command(world, "retry")
    assert world.rows() == [(1, "a", 5)]


def test_the_senders_zone_keeps_every_day(world):
    def new_york_day(day):
        return "id,at\n" + "".join(f"{day * 100 + n},2026-08-0{day}T{n // 4:02}:00:00-04:00\n" for n in range(96))

    settings = {"scheme": "id:INTEGER, at:TIMESTAMP", "insert_strategy": "replace_partitions", "partition_by": "at"}
    world.one(**settings)
    world.load(new_york_day(1), "t1.csv")
    problem = world.load(new_york_day(2), "t2.csv").errors[0]
    assert problem.code == "other-days-rows"
    world.one(**settings, timezone="America/New_York")
    run_command(world, "retry")
    assert len(world.rows()) == 2 * 96


def assert_ends_well(world, failed):
    """Check that no problem is left once the operator has run the commands in a failure's message."""
    for result in failed:
        for command in re.findall(r"`dropload ([^`]+)`", result.errors[0].message_about(result.moved_to)):
            run_command(world, command)
    assert world.json("status")["t"]["problems"] == []


def test_a_renamed_file_gets_its_table(world):
    world.one(PAIR, use_file_name_as_table=True)
    failed = world.load(CSV, "t-1.csv")
    assert failed.errors[0].code == "bad-table-name"
    world.load(CSV, "t_1.csv")
    assert_ends_well(world, [failed])
    assert world.rows("t_1") == ROWS


@pytest.mark.parametrize("folders", ["bc", "aa"])
def test_each_day_loads_under_a_marker_of_its_own(world, folders):
    world.one(PAIR, file_name="*/{yyyyMMdd}.csv", wait_for="done")
    parts = {"20260820.csv": "id,name\n1,a\n", "20260821.csv": "id,name\n2,b\n"}
    for name, content in (*parts.items(), ("done", "")):
        world.drop(f"a/{name}", content)
    failed = world.run().files
    assert {result.errors[0].code for result in failed} == {"mixed-days"}
    for folder, (name, content) in zip(folders, parts.items(), strict=True):
        world.later(hours=1)
        world.drop(f"{folder}/{name}", content)
        world.drop(f"{folder}/done", "")
        world.run()
    assert_ends_well(world, failed[:1])
    assert [row[:2] for row in world.rows()] == ROWS


def test_an_export_loads_and_the_delta_table_gets_its_file_back(world):
    world.one(PAIR, file_name="**/*.csv")
    world.drop("lake/_delta_log/0.json", "{}")
    failed = world.load(f"{CSV}3,deleted\n", "lake/a.csv")
    assert failed.errors[0].code == "delta-table"
    world.one(PAIR, file_name="export/*.csv")
    world.drop("lake/a.csv", world.read(failed.moved_to))
    world.delete(failed.moved_to)
    world.load(CSV, "export/a.csv")
    assert_ends_well(world, [failed])
    assert (world.rows(), "lake/a.csv" in world.files()) == (ROWS, True)


def test_a_load_that_was_given_up_lands_once_on_retry(world):
    world.one(PAIR)
    world.drop("t.csv", CSV)
    for _ in range(30):
        (result,) = world.run(Faults.on("warehouse.commit")).files
        world.later(hours=6)
        if result.moved_to:
            break
    assert (result.errors[0].code, world.rows()) == ("gave-up", [])
    assert_ends_well(world, [result])
    assert world.rows() == ROWS
