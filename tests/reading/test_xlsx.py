import io
import re
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tests.reading.reader import CLEAN, PAIR, read, workbook
from tests.reading.remedies import suggested

TABLE = [("id", "name"), *CLEAN]


def read_book(content, scheme=PAIR, **settings):
    return read(content, scheme, "t.xlsx", **settings)


def rewritten(content, old, new):
    """The workbook with its sheet's XML edited."""
    sink = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(sink, "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new) if "sheet1.xml" in name else source.read(name))
    return sink.getvalue()


def with_results(content, *results):
    """The workbook with these results saved for its formulas, in turn."""
    sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    left = iter(results)
    return rewritten(content, sheet, re.sub(rb"<v ?/>|<v></v>", lambda _: b"<v>%a</v>" % next(left), sheet))


def test_titles_gaps_and_notes_beside_the_table():
    rows = [("Export",), (), (None, "NAME ", "Id"), (None, " Zoë", 1), (" ",), (None, "a,b", "2", None, "check")]
    outcome = read_book(workbook(rows))
    assert (outcome.loaded, outcome.lines) == (CLEAN, [4, 6])
    assert "(column 5)" in outcome.notes


def test_a_header_sorted_into_the_rows():
    assert read_book(workbook(CLEAN * 25 + TABLE)).faults == [(51, "rows-above-header")]


def test_no_header():
    assert read_book(workbook([("Export",), *CLEAN]), header=False, skip_rows=1).loaded == CLEAN


@pytest.mark.parametrize(
    ("kind", "cell", "number_format", "value"),
    [
        ("STRING", 4101, "00000", "04101"),
        ("STRING", 123456, "000\\-0000", "012-3456"),
        ("STRING", 0.00001, "General", "0.00001"),
        ("STRING", 12.0, "General", "12"),
        ("STRING", "a_x000D_\nb", "General", "a\r\nb"),
        ("STRING", datetime(2024, 1, 31), "dd/mm/yyyy", "2024-01-31"),  # noqa: DTZ001
        ("STRING", time(9, 30), "hh:mm", "09:30:00"),
        ("STRING", timedelta(hours=26, seconds=5), "[h]:mm:ss", "26:00:05"),
        ("INTEGER", 1000, "#,##0", 1000),
        ("FLOAT", 1.234, "0.0", 1.234),
        ("FLOAT", "1,5", "@", 1.5),
        ("NUMERIC", 1.1 * 3 + 1e-15, "General", Decimal("3.3")),
        ("BOOLEAN", True, "General", True),
        ("DATE", date(2024, 1, 2), "mm-dd-yy", date(2024, 1, 2)),
        ("TIMESTAMP", datetime(2024, 7, 1, 12), "yyyy-mm-dd h:mm", datetime(2024, 7, 1, 10, tzinfo=UTC)),  # noqa: DTZ001
    ],
)
def test_typed_cells(kind, cell, number_format, value):
    content = workbook([("v",), (cell,)], lambda book: setattr(book["Data"]["A2"], "number_format", number_format))
    assert read_book(content, f"v:{kind}", decimal=",", timezone="Europe/Paris").loaded == [(value,)]


@pytest.mark.parametrize("kind", ["STRING", "NUMERIC", "INTEGER"])
def test_a_number_that_the_spreadsheet_shortened_is_a_bad_row(kind):
    content = workbook([("v",), (999_999_999_999_999,), (8_944_500_102_198_304_826,)])
    outcome = read_book(content, f"v:{kind}", max_bad_rows=1)
    assert [int(value) for (value,) in outcome.loaded] == [999_999_999_999_999]
    assert [(each.line, "digits are lost" in each.message) for each in outcome.verdict.problems] == [(3, True)]


def test_date_cells_among_texts_ignore_the_pattern():
    rows = [("v",), ("2024-03-01",), (date(2024, 1, 2),), ("soon",), (date(2024, 1, 4),)]
    content = workbook(rows, lambda book: setattr(book, "epoch", CALENDAR_MAC_1904))
    outcome = read_book(content, "v:DATE", date_format="yyyy-dd-MM", max_bad_rows=1)
    assert outcome.loaded == [(date(2024, 1, day),) for day in (3, 2, 4)]
    assert outcome.faults == [(4, "not-a-date")]


def test_errors_and_formulas_without_a_result_are_not_empty_cells():
    content = workbook([("id", "name"), (1, "#N/A"), ("=1+1", "b")])
    assert read_book(content).faults == [(2, "bad-cell"), (3, "bad-cell")]
    calculated = with_results(content, 2)
    assert read_book(calculated, null_values=["#N/A"]).loaded == [(1, None), (2, "b")]


def test_a_sheet_that_understates_its_size_is_read_whole():
    assert read_book(rewritten(workbook(TABLE), b'ref="A1:B3"', b'ref="A1"')).loaded == CLEAN


def test_a_sheet_that_breaks_off():
    assert read_book(rewritten(workbook(TABLE), b'<row r="3">', b"<<")).refusal.code == "damaged-file"


def test_the_sheet_is_the_one_with_the_header():
    outcome = read_book(workbook(Notes=[("Read me",)], Data=TABLE, Empty=[]))
    assert outcome.loaded == CLEAN
    assert "not 'Notes'." in outcome.notes


def test_two_sheets_with_the_header_need_the_setting():
    sheets = {"Jan": TABLE[:2], "Feb": TABLE}
    assert read_book(workbook(**sheets)).refusal.code == "which-sheet"
    assert read_book(workbook(**sheets), sheet="feb").loaded == CLEAN
    assert "Did you mean 'Feb'" in read_book(workbook(**sheets), sheet="Febr").refusal.message
    assert (
        read_book(workbook(edit=lambda book: setattr(book["Jan"], "sheet_state", "hidden"), **sheets)).loaded == CLEAN
    )


@pytest.mark.parametrize(("rows", "code"), [([("id", "nom")], "missing-column"), (CLEAN, "no-header")])
def test_header_faults(rows, code):
    assert read_book(workbook(rows)).faults == [(1, code)]


def hide(name):
    return lambda book: setattr(book[name], "sheet_state", "hidden")


MONTHS = {"Jan": TABLE[:2], "Notes": [("Read me",)], "Feb": [("Title",), ("name", "id"), ("a,b", 2)], "Mar": []}


def test_several_sheets():
    assert read_book(workbook(**MONTHS), sheet="*").loaded == CLEAN
    assert read_book(workbook(edit=hide("Feb"), **MONTHS), sheet="*").loaded == CLEAN
    assert read_book(workbook(**MONTHS), sheet=["feb", "Mar", "Jan", "Feb"]).loaded == CLEAN[::-1]
    assert read_book(workbook(**MONTHS), sheet=["Jan", "Notes"]).refusal.message.startswith("In sheet 'Notes': No head")
    assert read_book(workbook(**MONTHS), sheet=["Jan", "Apr"]).refusal.code == "which-sheet"


def test_sheets_that_repeat_each_other():
    head, *rows = [TABLE[0], *((number, "a") for number in range(20))]
    content = workbook(All=[head, *rows], Jan=[head, *rows[:10]], Feb=[head, *rows[10:]])
    assert read_book(content, sheet="*").refusal.code == "repeated-part"
    assert read_book(content, sheet=["Jan", "Feb"]).loaded == rows


@pytest.mark.parametrize(
    ("content", "scheme", "settings", "results"),
    [
        (workbook(**MONTHS), PAIR, {}, [CLEAN]),
        (workbook(Cover=[], Data=TABLE, edit=hide("Data")), PAIR, {}, [CLEAN]),
        (workbook(Cover=[("Report",)], Data=TABLE, edit=hide("Data")), PAIR, {}, [CLEAN]),
    ],
    ids=["like sheets", "only hidden", "hidden header"],
)
def test_a_sheet_in_doubt_is_refused_and_each_remedy_works(content, scheme, settings, results):
    problem = read_book(content, scheme, max_bad_rows=9, **settings).refusal
    assert problem.code == "which-sheet"
    assert [read_book(content, scheme, **settings | each).loaded for each in suggested(problem.message)] == results


def test_only_an_empty_workbook_or_a_bare_header_has_no_rows():
    assert read_book(workbook()).loaded == read_book(workbook(TABLE[:1])).loaded == []
    assert "`skip_rows`" in read_book(workbook(TABLE), skip_rows=3).refusal.message


@pytest.mark.parametrize("block", [None, 50])
@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ([TABLE[0], ("---", "---"), CLEAN[0], TABLE[0], CLEAN[1]], {}),
        ([TABLE[0], ("no.", "text"), *CLEAN], {"skip_after_header": 1}),
        ([*TABLE, (), ("2 rows",)], {"footer_rows": 1, "row_count": r"(\d+) rows"}),
        ([("Rows", 2), *TABLE], {"skip_rows": 1, "row_count": r"Rows,(\d+)"}),
        ([("# id", "name"), *TABLE[:2], ("# x",), CLEAN[1], ("# 2",)], {"comment": "#", "row_count": r"# (\d+)"}),
    ],
)
def test_lines_that_are_not_data(rows, settings, block):
    scheme = [{"name": "id", "type": "NUMERIC"}, {"name": "name", "type": "STRING"}]
    assert read_book(workbook(rows), scheme, block=block, **settings).loaded == CLEAN


def test_columns_by_position_from_the_path_and_absent():
    scheme = [
        {"name": "id", "type": "INTEGER"},
        {"name": "name", "type": "STRING", "position": 1},
        {"name": "n", "type": "INTEGER", "may_be_absent": True},
        {"name": "file", "type": "STRING", "from_path": r"(\w+)\."},
    ]
    assert read_book(workbook([(None, "id"), ("a", 1)]), scheme, extra_columns="fail").loaded == [(1, "a", None, "t")]


def test_set_aside_rows_keep_their_cells():
    def edit(book):
        book.epoch = CALENDAR_MAC_1904
        book["Jan"]["C3"].number_format = "00000"

    row = ("x", "a_x005F_x000D__x0001_", 4101, date(2024, 1, 2), 0.1 + 0.2, True)
    content = workbook(edit=edit, Jan=[("id", *"abcde"), ("units",), row], Feb=[("id", *"abcde")])
    settings = {"sheet": ["Jan", "Feb"], "skip_after_header": 1}
    rest = "a:STRING, b:STRING, c:DATE, d:FLOAT, e:BOOLEAN"
    rejects = read_book(content, f"id:INTEGER, {rest}", max_bad_rows=1, **settings).verdict.rejects.read()
    expected = read_book(content, f"id:STRING, {rest}", **settings).loaded
    assert read_book(rejects, f"id:STRING, {rest}", **settings).loaded == expected
    assert expected[0][1:4] == ("a_x000D_\x01", "04101", date(2024, 1, 2))
