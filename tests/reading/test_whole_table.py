"""The rules that hold for a table as a whole, in every format and at any block size."""

import io
import json
import re
import zipfile
from contextlib import ExitStack
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from dropload.core.errors import ConfigError
from dropload.reading import repeats
from tests.reading.reader import PAIR, parquet, read, workbook
from tests.support.configs import make_layout

SHOPS = "shop:STRING, n:INTEGER"
TWO = [("North", 10), ("South", 20)]
TEXTS = "a:STRING, b:STRING"


def columns(**declared):
    pairs = ((name, (kind, {}) if isinstance(kind, str) else kind) for name, kind in declared.items())
    return [{"name": name, "type": kind, **settings} for name, (kind, settings) in pairs]


def as_csv(rows):
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)


def as_json(rows):
    return "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:])


def as_parquet(rows):
    return parquet(**{name: values for name, *values in zip(*rows, strict=True)})


def zipped(*parts):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for number, part in enumerate(parts, 1):
            archive.writestr(f"{number}.csv", part)
    return sink.getvalue()


SHEETS = [(as_csv, "csv", None), (as_csv, "csv", 4), (workbook, "xlsx", None)]


def reader_of(write, extension, block):
    return lambda rows, scheme, name="t", **settings: read(
        write(rows), scheme, f"{name}.{extension}", block=block, **settings
    )


@pytest.fixture(params=[*SHEETS, (as_json, "json", 4), (as_parquet, "parquet", None)], ids=lambda each: str(each[1:]))
def read_rows(request):
    return reader_of(*request.param)


@pytest.fixture(params=SHEETS, ids=lambda each: str(each[1:]))
def read_sheet(request):
    return reader_of(*request.param)


@pytest.mark.parametrize("label", ["Total", "GRAND TOTAL:", "Summe", "Total général", "合計", None])
def test_a_totals_row_is_passed_over(read_rows, label):
    outcome = read_rows([("shop", "n"), *TWO, (label, 30)], SHOPS)
    assert outcome.loaded == TWO
    assert "totals row" in outcome.notes


@pytest.mark.parametrize(
    "rows",
    [
        [*TWO, ("East", 30)],
        [*TWO, ("Total Wine", 5)],
        [*TWO, (None, 31)],
        [("North", 10), (None, 10)],
        [("North", 10), (None, 20), (None, 30)],
        [("North", 10), ("South", -10), (None, 0)],
        [("Total", 5), *TWO],
    ],
)
def test_rows_that_are_no_totals(read_rows, rows):
    assert read_rows([("shop", "n"), *rows], SHOPS).loaded == rows


def test_a_total_that_does_not_add_up_fails_the_file(read_rows):
    rows = [("shop", "n"), *TWO, ("Total", 31)]
    assert read_rows(rows, SHOPS, max_bad_rows=5).refusal.code == "wrong-total"
    assert read_rows(rows, SHOPS, footer_rows=1).loaded == TWO
    assert read_rows(rows, SHOPS, footer_rows=0).loaded == rows[1:]


def test_an_absent_column_does_not_hide_a_total(read_sheet):
    scheme = columns(shop="STRING", n="INTEGER", note=("STRING", {"may_be_absent": True}))
    assert len(read_sheet([("shop", "n"), *TWO, (None, 30)], scheme).loaded) == 2


def test_a_shop_called_total_is_data():
    assert len(read("id,shop,n\n1,A,10\n2,B,20\n3,Total,5\n", f"id:INTEGER, {SHOPS}").loaded) == 3


def test_rules_around_a_total_go_with_it(read_sheet):
    assert read_sheet([("shop", "n"), *TWO, ("-----", "--"), ("Total", 30), ("-----", "--")], SHOPS).loaded == TWO


def test_joined_files_with_their_totals(read_sheet):
    assert read_sheet([("shop", "n"), *TWO, ("Total", 30), ("shop", "n"), *TWO * 9], SHOPS).faults == [
        (4, "wrong-total")
    ]


def test_a_third_row_is_no_total_of_the_first_two(read_rows):
    assert read_rows([("id", "name"), (1, "a"), (2, "b"), (3, None)], PAIR).loaded[-1] == (3, None)
    assert read("id,name\n10,a\n20,b\n30").faults == [(4, "too-few-values")]


def test_a_scheme_of_numbers_has_no_unlabelled_total(read_rows):
    assert len(read_rows([("a", "b"), (1, 10), (2, 20), (3, 30)], "a:INTEGER, b:INTEGER").loaded) == 3


@pytest.mark.parametrize("block", [None, 4])
@pytest.mark.parametrize(
    ("rows", "good"),
    [
        ("1,a,10.10\n2,b,20.20\nTotal,,30.30\n", 2),
        ("1,a,10.10\n2,b,20.20\n,Total,30.31\n", 2),
        ("1,a,33.3\n2,b,33.3\n3,c,33.3\nTotal,,100\n", 3),
        ("1,a,10.50\n2,b,20.50\nTotal,,31.10\n", None),
        ("1,a,10\n2,b,20\nTotal,,31\n", None),
        ("1,a,10\nx,b,20\n3,c,5,surplus\n4,d,99\nTotal,,134\n", 1),
        ("1,a,10\n2,b,20\nTotal,,30,\n\nPrinted today\n", 2),
        ("1,a,1\n" * 500 + "Total,,500\n", 500),
        ("Total,,0\n", 0),
    ],
    ids=lambda value: repr(value)[-40:],
)
@pytest.mark.parametrize("kind", ["FLOAT", "NUMERIC"])
def test_sums_include_bad_rows_and_allow_for_rounding(rows, good, kind, block):
    scheme = columns(id="INTEGER", name="STRING", n=(kind, {"maximum": 50}))
    outcome = read(f"id,name,n\n{rows}", scheme, block=block and len(rows) // 20 + block, max_bad_rows=3)
    assert (outcome.verdict.rows if outcome.verdict.ok else None) == good
    assert outcome.verdict.ok or outcome.refusal.code == "wrong-total"


def test_a_total_leaves_no_trace_on_the_column():
    verdict = read('shop,n\nA,600.5\nB,600.5\nTotal,"$1,201.00"\n', "shop:STRING, n:NUMERIC").verdict
    assert (verdict.ok, verdict.rows, verdict.currencies) == (True, 2, {})


def test_a_label_may_stand_in_an_undeclared_column(read_sheet):
    assert read_sheet([("shop", "n"), *TWO, ("Total", 30)], "n:INTEGER").loaded == [(10,), (20,)]


def test_a_footer_that_is_data_fails_the_file(read_rows):
    problem = read_rows([("shop", "n"), *TWO], SHOPS, footer_rows=1).refusal
    assert (problem.code, "cut short" in problem.message) == ("wrong-footer", True)


@pytest.mark.parametrize("last", [("Page 1 of 1", None), ("Closing balance", 1200)])
def test_a_declared_footer(read_rows, last):
    assert read_rows([("shop", "n"), *TWO, ("Total", 30), last], SHOPS, footer_rows=2).loaded == TWO
    assert read_rows([("shop", "n"), *TWO, ("Total", 30), last], SHOPS, footer_rows=1).loaded == TWO


def test_row_count(read_sheet):
    settings = {"row_count": r"^N,(\d+)", "max_bad_rows": 1}
    table = [("shop", "n"), *TWO, ("East", "x")]
    assert read_sheet([*table, ("N", 3)], SHOPS, footer_rows=1, **settings).loaded == TWO
    assert read_sheet([("N", 3), *table], SHOPS, **settings).loaded == TWO
    assert read_sheet([("N", 3), *table], SHOPS, skip_rows=1, **settings).loaded == TWO
    assert "has 3 rows, but says that it has 4" in read_sheet([("N", 4), *table], SHOPS, **settings).refusal.message
    assert read_sheet(table, SHOPS, **settings).refusal.code == "wrong-row-count"


def test_row_count_in_a_comment_and_in_an_empty_file():
    settings = {"comment": "#", "row_count": "# ([0-9,]+) rows"}
    assert len(read("id,name\n" + "1,a\n" * 1000 + "# 1,000 rows\n", **settings).loaded) == 1000
    assert read("", **settings).refusal.code == "wrong-row-count"


def test_rules_units_and_the_header_again(read_sheet):
    top = [("shop", "n"), ("name", "pieces"), ("----", "-")]
    assert read_sheet([*top, TWO[0], *top, TWO[1]], SHOPS, skip_after_header=1).loaded == TWO


@pytest.mark.parametrize(
    ("rows", "scheme", "line"),
    [
        ([("a", "b"), ("A1", "x"), ("B", "A"), ("y", "B2")], TEXTS, 3),
        ([("a", "b"), ("A1", "x"), ("a", "new", "b"), ("B2", "z", "y")], TEXTS, 3),
        ([("a", "b"), ("A1", "x"), (), ("a", "price"), ("A1", 5)], TEXTS, 4),
        ([("shop", "n"), *TWO, ("n", "shop"), (1, 2)], SHOPS, 4),
        ([("shop", "n"), *TWO, (), ("product", "stock"), ("Nails", 5)], SHOPS, 5),
        ([("shop", "n"), *TWO, (), ("Refunds",), ("product", "stock"), ("Nails", 5)], SHOPS, 6),
    ],
)
def test_a_second_header_fails_the_file(read_sheet, rows, scheme, line):
    problem = read_sheet(rows, scheme, max_bad_rows=9).refusal
    assert (problem.line, problem.code) == (line, "second-header")


def test_a_bad_row_among_blank_lines_is_no_header(read_sheet):
    rows = [("shop", "n"), (), TWO[0], (), ("East", "unknown"), (), TWO[1]]
    assert read_sheet(rows, SHOPS, max_bad_rows=1).loaded == TWO


def test_renamed_absent_and_path_columns(read_rows):
    scheme = columns(
        day=("DATE", {"from_path": "dt=([^/]+)/"}),
        shop=("STRING", {"source": ["store", "branch"]}),
        note=("STRING", {"may_be_absent": True}),
    )
    rows = [("branch", "day"), ("North", "other")]
    assert read_rows(rows, scheme, "dt=2024-01-31/t").loaded == [(date(2024, 1, 31), "North", None)]
    assert read_rows(rows, scheme, "t").faults == [(None, "not-in-path")]
    assert read_rows(rows, scheme, "dt=2024-02-30/t").refusal.value == "2024-02-30"
    assert read_rows([("branch", "store"), ("a", "b")], scheme, "dt=2024-01-31/t").refusal.code == "repeated-column"
    assert read_rows([("x", "y"), ("a", "b")], scheme[2:]).refusal.code in ("no-header", "missing-column")


def test_absent_and_path_columns_without_a_header():
    scheme = columns(
        k=("STRING", {"from_path": "^(.)"}), id="INTEGER", name="STRING", n=("INTEGER", {"may_be_absent": True})
    )
    assert read("1;a\n", scheme, header=False).loaded == [("t", 1, "a", None)]
    assert read("1;a;5\n", scheme, header=False).loaded == [("t", 1, "a", 5)]


def test_position_under_a_header(read_sheet):
    scheme = columns(n="INTEGER", shop=("STRING", {"position": 1}), again=("INTEGER", {"position": 3}))
    assert read_sheet([(None, "n", "n"), ("North", 1, 2)], scheme, extra_columns="fail").loaded == [(1, "North", 2)]
    assert read_sheet([("n", "x", "y"), (1, 2, 3)], scheme).refusal.code in ("no-header", "missing-column")


def test_a_title_is_no_header_for_columns_by_position():
    scheme = columns(a=("STRING", {"position": 1}), b=("STRING", {"position": 2}))
    assert read("Report\nx,y\n1,2\n", scheme).loaded == [("1", "2")]


def test_unique(read_rows):
    scheme = columns(shop=("STRING", {"unique": True}), n="INTEGER")
    rows = [("shop", "n"), ("a", 1), (None, 5), ("b", 1), (None, 1)]
    assert len(read_rows(rows, scheme).loaded) == 4
    problem = read_rows([*rows, ("a", 3)], scheme, max_bad_rows=9).refusal
    assert (problem.code, problem.column, problem.value) == ("not-unique", "shop", "a")
    assert f"on line {problem.line - 4} too" in problem.message


@pytest.mark.parametrize(
    "make", [int, float, Decimal, lambda n: "x" * (n % 20) + str(n), lambda n: date.fromordinal(n + 1)]
)
def test_unique_values_that_outgrow_memory(make, monkeypatch):
    monkeypatch.setattr(repeats, "_HELD_BYTES", 9000)
    numbers = [*range(2000), 1999, 7, *range(2000, 2500), 7]
    values = pa.array(map(make, numbers))
    with ExitStack() as stack:
        unique = repeats.UniqueValues(stack)
        for start in range(0, len(values), 300):
            unique.add(values[start : start + 300], np.arange(len(values))[start : start + 300])
        count, found = unique.repeats(2)
    assert (count, [each[:2] for each in found]) == (3, [(2000, 1999), (2001, 7)])


def test_parts_are_one_table():
    scheme = columns(id=("INTEGER", {"unique": True}), name="STRING")
    first = "id,name\n1,a\nx,b\n"
    outcome = read(zipped(first, "name,id\nc,3\nd,x\n"), scheme, "t.zip", max_bad_rows=2)
    assert (outcome.loaded, outcome.lines) == ([(1, "a"), (3, "c")], [2, 2])
    assert [problem.message[:10] for problem in outcome.verdict.problems] == ["In '1.csv'", "In '2.csv'"]
    assert read(outcome.verdict.rejects.read(), "id:STRING, name:STRING", "t.zip").loaded == [("x", "b"), ("x", "d")]
    repeated = read(zipped(first, "id,name\n1,c\n"), scheme, "t.zip", max_bad_rows=2).refusal
    assert repeated.message.startswith("In '2.csv': This value is on line 2 of '1.csv' too")
    mixed = read(zipped("n\n$1\n", "n\n€2\n"), "n:NUMERIC", "t.zip").refusal
    assert mixed.code == "mixed-currencies"


@pytest.mark.parametrize("sampled", [50, 1000])
@pytest.mark.parametrize(
    ("parts", "ok"),
    [
        ([range(200), range(200, 400)], True),
        ([range(200), range(190, 400)], True),
        ([[1, 2] * 100, [2, 1, 1] * 50], True),
        ([range(200), range(199, -1, -1)], False),
        ([range(200), range(200, 400), range(400)], False),
        ([[1], [1]], False),
    ],
)
def test_parts_that_repeat_each_other(parts, ok, sampled, monkeypatch):
    monkeypatch.setattr(repeats, "_SAMPLED_ROWS", sampled)
    outcome = read(zipped(*(as_csv([("id", "name"), *((n, "a") for n in part)]) for part in parts)), PAIR, "t.zip")
    assert outcome.faults == ([] if ok else [(None, "repeated-part")])


def test_the_keys_of_all_blocks_are_merged():
    keys = read('{"id": 1, "name": "a", "x": 1, "y": 1}\n{"id": 2, "x": 1}\n', name="t.json", block=4).verdict.keys
    assert (keys.declared_in_all, keys.declared_in_some) == ({"id"}, {"id", "name"})
    assert (keys.others_in_all, keys.others_in_some) == ({"x"}, {"x", "y"})


def test_rejects_keep_what_the_settings_expect():
    settings = {"skip_after_header": 1, "footer_rows": 1, "max_bad_rows": 1}
    rejects = read("sep=~\nid~name\nunits\n1~a\nx~b\nThe end\n", **settings).verdict.rejects.read()
    assert read(rejects.replace(b"x", b"2"), **settings).loaded == [(2, "b")]


ROWS = [(1, "a"), (2, "b")]
SUGGESTED = {
    "footer": ("id,name\n1,a\n2,b\n\n(2 rows affected)\nCompleted,today\n", PAIR, {}, ROWS),
    "footer under a total": ("shop,n\nNorth,10\nSouth,20\nTotal,30\nAverage,15\n", SHOPS, {}, TWO),
    "two totals": ("shop,n\nNorth,10\nSouth,20\nSubtotal,30\nTotal,30\n", SHOPS, {}, TWO),
    "sums with no label": ("a,b,n\n" + "x,,1\n" * 5 + ",,5\n", f"{TEXTS}, n:INTEGER", {}, [("x", None, 1)] * 5),
    "a footer that has gone": ("id,name\n1,a\n2,b\nThe end\n", PAIR, {"footer_rows": 2}, ROWS),
    "a count in an undeclared footer": ("id,name\n1,a\n2,b\nTRL,2\n", PAIR, {"row_count": r"TRL,(\d+)"}, ROWS),
    "units": ("id,name\nno.,text\n[1],[2]\n1,a\n2,b\n", PAIR, {}, ROWS),
    "comments": ("id,name\n1,a\n# checked\n2,b\n", PAIR, {}, ROWS),
    "short rows": ("id,name\n1\n2,b\n", PAIR, {}, [(1, None), (2, "b")]),
    "a short last row": ("id,name\n1,a\n2\n", PAIR, {}, [(1, "a"), (2, None)]),
    "a long separator": ("id::name\n1::a\n2::b\n", PAIR, {}, ROWS),
    "a long separator of bars": ("id||name\n1||a\n2||b|\n", PAIR, {}, [(1, "a"), (2, "b|")]),
    "no header": ("1,a\n2,b\n", PAIR, {}, ROWS),
    "a header after all": ("id,name\n1,a\n2,b\n", PAIR, {"header": False}, ROWS),
    "rows above the header": ("0,x,y\n" * 5 + "id,name,z\n1,a,\n2,b,\n", PAIR, {}, ROWS),
    "nothing is quoted": ('id\tname\n1\t"Big" a\n', PAIR, {}, [(1, '"Big" a')]),
    "a lone quote": ('id\tname\n1\t"Big\n', PAIR, {}, [(1, '"Big')]),
    "escaped quotes": ('id,name\n1,"\\"Big\\" a"\n', PAIR, {}, [(1, '"Big" a')]),
    "an extra column": ("id,name,x\n1,a,\n2,b,\n", PAIR, {"extra_columns": "fail"}, ROWS),
    "an absent column": ("id\n1\n", columns(id="INTEGER", name="STRING"), {}, [(1, None)]),
    "a renamed column": ("id,names\n1,a\n2,b\n", columns(id="INTEGER", name="STRING"), {}, ROWS),
    "a repeated column": ("id,name,name\n1,a,x\n2,b,y\n", columns(id="INTEGER", name="STRING"), {}, ROWS),
    "a repeated value": ("n\n1\n1\n", columns(n=("INTEGER", {"unique": True})), {}, [(1,), (1,)]),
    "utf-16": ("id,name\n1,a\n2,b\n".encode("utf-16"), PAIR, {}, ROWS),
    "utf-16 with no mark": ("id,name\n1,a\n2,b\n".encode("utf-16-be"), PAIR, {}, ROWS),
}


@pytest.mark.parametrize("case", SUGGESTED)
def test_the_suggested_setting_loads_the_file(case):
    content, scheme, settings, rows = SUGGESTED[case]
    problems = read(content, scheme, **settings).verdict.problems
    setting = r'set `(\w+)` to (?:that one, such as )?(\[.*?\]|".*?"|[\w-]+)( for this column)?'
    problem, found = next((each, found) for each in problems if (found := re.findall(setting, each.message)))
    name, written, of_column = found[-1 if case in ("footer", "comments") else 0]
    change = {name: written if written.startswith("utf") else json.loads(written)}
    if of_column:
        scheme, change = [column | change if column["name"] == problem.column else column for column in scheme], {}
    outcome = read(content, scheme, **settings | change)
    if case == "units":  # Each line names the setting that reaches it.
        assert "`skip_after_header` to 2" in outcome.refusal.message
        outcome = read(content, scheme, skip_after_header=2)
    assert outcome.loaded == rows


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ("555,a,1\nTotal,555,555\n", {}),
        ("555,a,1\n555,b,1\n", {}),
        ("1,a,1\nN 555\n", {"footer_rows": 1, "row_count": r"N (\d+)"}),
        ("555,a,1\n", {"footer_rows": 1}),
        ("1,a,1\n\nx555,y555,z555\n2,b,1\n", {}),
        ("1,555\0,1\n", {}),
        ('1,555"a,555"\n2,"b",1\n', {}),
        ("#x555\n1,a,1\n", {}),
    ],
)
def test_no_refusal_shows_a_cell_where_a_column_is_anonymized(rows, settings):
    scheme = columns(id=("INTEGER", {"unique": True}), phone=("STRING", {"anonymize": True}), n="INTEGER")
    verdict = read(f"id,phone,n\n{rows}", scheme, **settings).verdict
    assert not verdict.ok
    assert "555" not in repr(verdict)


@pytest.mark.parametrize(
    "settings",
    [
        {"row_count": "TRL"},
        {"row_count": "("},
        {"comment": "#\n"},
        {"delimiter": "|\\|", "escape": "\\"},
        {"skip_after_header": 1, "header": False},
    ],
)
def test_settings_that_cannot_work(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        make_layout(PAIR, **settings)


def test_nobody_is_told_to_skip_the_only_rows_that_a_file_has():
    problems = read("id,name\nC-4,a\nC-5,b\n", PAIR).verdict.problems
    assert [(problem.line, "skip_after_header" in problem.message) for problem in problems] == [(2, False), (3, False)]
