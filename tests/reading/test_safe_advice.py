"""Advice that would leave a table incomplete or wrong is not given, and what is given instead ends well."""

from datetime import date
from decimal import Decimal

import pytest

from tests.reading.reader import PAIR, parquet, read, workbook
from tests.reading.test_edits import with_edits
from tests.reading.test_whole_table import columns

DAYS = "id:INTEGER, day:DATE"
DAY_FIRST = {"date_format": "dd/MM/yyyy"}
TOWNS = "id:INTEGER, name:STRING, town:STRING, n:INTEGER"
FIXED = columns(name=("STRING", {"at": "1-12"}), n=("INTEGER", {"at": "13-15"}))
FIXED_ROWS = "Ann           1\nBob          22\n"


def with_values(*values, name="n"):
    return f"id;{name}\n" + "".join(f"{number};{value}\n" for number, value in enumerate(values))


def dates(*values):
    return with_values(*values, name="day")


NUMBERS = "id:INTEGER, n:INTEGER"
# The file, its scheme and settings, and words that no message may hold.
WITHHELD = {
    "a middle number is missing": ("id,name,town,n\n1,A,York,4\n2,Leeds,5\n3,C,Bath,6\n", TOWNS, {}, "short_rows"),
    "a middle text is missing": ("a,b,c\nx,y,z\nx,z\nx,y,z\n", "a:STRING, b:STRING, c:STRING", {}, "short_rows"),
    "either number is missing": ("id,n,b\n1,2,3\n2,3\n3,4,5\n", f"{NUMBERS}, b:INTEGER", {}, "short_rows"),
    "a value has shifted": ("id,n,name\n1,2,a\n2,b\n3,4\n4,5,c\n", f"{NUMBERS}, name:STRING", {}, "short_rows"),
    "the file is cut off": ("id,name\n1,a\n2", PAIR, {}, "short_rows"),
    "one text among numbers": (with_values(1, "oops", 3), NUMBERS, {}, "declared"),
    "two texts among many numbers": (with_values(*range(50), "x", "y", 1), NUMBERS, {}, "declared"),
    "one other currency": (with_values("$1", "€2", "$3"), "id:INTEGER, n:NUMERIC", {}, "declared"),
    "one list": ('{"id": 1}\n{"id": [2]}\n{"id": 3}\n', "id:INTEGER", {"format": "json"}, "JSON"),
    "one fraction": (with_values(1, 1.5, 3), NUMBERS, {}, "declared"),
    "one time among dates": (dates("2024-01-01", "2024-01-02 10:00"), DAYS, {}, "declared"),
    "a line of units": ("id,n\nno.,kg\n1,2\n", NUMBERS, {}, "STRING"),
    "days since 1970": (dates(19737, 19738), DAYS, {}, "excel_serial"),
    "the other date order": (dates("25/01/2024", "01/26/2024"), DAYS, DAY_FIRST, "date_format"),
    "the other order, alone": ("day\n25/01/2024\n01/26/2024\n", "day:DATE", DAY_FIRST, "date_format"),
    "another count": (dates(1705276800, 1705276800000), DAYS, {"date_format": "epoch_seconds"}, "date_format"),
    "another language": (dates("5 May 2024", "5 Okt 2024"), DAYS, {"date_format": "d MMM yyyy"}, "locale"),
    "the other decimal mark": (with_values(1.5, "2,5"), "id:INTEGER, n:FLOAT", {"decimal": "."}, "`decimal`"),
    "another unit": (with_values("1 kg", "2 lb"), columns(id="INTEGER", n=("INTEGER", {"unit": "kg"})), {}, "`unit`"),
    "a renamed column": ("id,security\n1,a\n", PAIR, {}, "may_be_absent"),
    "a renamed column that moved": ("security,id\na,1\n", PAIR, {}, "may_be_absent"),
    "a name that was blanked": (",id\na,1\n", PAIR, {}, "may_be_absent"),
    **{
        text: (with_values(text, text), NUMBERS, {}, "unit")
        for text in ("1:15:00", "1h 30m", "2h30", "1/2", "10 to 12", "about 12", "max 5", "3 million", "12?", "5 pm")
    },
}  # fmt: skip


@pytest.mark.parametrize("block", [None, 8])
@pytest.mark.parametrize("case", WITHHELD)
def test_harmful_advice_is_withheld(case, block):
    content, scheme, settings, words = WITHHELD[case]
    problems = read(content, scheme, block=block, **settings).verdict.problems
    assert problems
    assert all(problem.for_sender and words not in problem.message for problem in problems), problems


def under_first_edits(content, scheme, name="t.csv", **settings):
    """Return a reader for the config with the first problem's edits made."""
    edits = read(content, scheme, name, **settings).refusal.edits
    assert edits
    scheme, settings = with_edits(scheme, settings, edits)
    return lambda other: read(other, scheme, name, **settings).loaded


def test_a_habit_of_short_rows_is_advised():
    content = "id,name,note\n1,a\n2,b,late\n3,c\n"
    reader = under_first_edits(content, columns(id="INTEGER", name="STRING", note="STRING"))
    assert reader(content) == [(1, "a", None), (2, "b", "late"), (3, "c", None)]


def test_a_date_of_another_form_is_added_to_the_present_one():
    content = dates("25/01/2024", "26.01.2024")
    reader = under_first_edits(content, columns(id="INTEGER", day="DATE"), **DAY_FIRST)
    assert reader(content) == [(0, date(2024, 1, 25)), (1, date(2024, 1, 26))]


def test_days_since_1970_become_their_dates(world):
    world.one(DAYS)
    assert "2024-01-15" in world.load(dates(19737)).errors[0].for_operator
    world.one("id:INTEGER, day:INTEGER", derive={"sold": "DATE_FROM_UNIX_DATE(day)"})
    world.cli("retry")
    world.run()
    assert world.rows() == [(0, 19737, date(2024, 1, 15))]


@pytest.mark.parametrize("header", ["symbol,security,sector", "symbol,Names,sector", "ticker,security,sector"])
def test_a_rename_keeps_earlier_files_readable(header):
    scheme = columns(symbol="STRING", name="STRING", sector="STRING")
    problems = read(f"{header}\nA,Alder,Oil\n", scheme).verdict.problems
    assert all("`dropload fix`" in problem.for_operator for problem in problems)
    scheme, _ = with_edits(scheme, {}, [edit for problem in problems for edit in problem.edits])
    for names in (header, "symbol,name,sector"):
        assert read(f"{names}\nA,Alder,Oil\n", scheme).loaded == [("A", "Alder", "Oil")]


@pytest.mark.parametrize("settings", [{}, {"sheet": "*"}])
@pytest.mark.parametrize(
    ("february", "n"), [([("id", "name", "m"), (2, "b", 6)], 6), ([("id", "name"), (2, "b")], None)]
)
def test_no_month_is_dropped_for_its_header(settings, february, n):
    content = workbook(Jan=[("id", "name", "n"), (1, "a", 5)], Feb=february)
    reader = under_first_edits(content, columns(id="INTEGER", name="STRING", n="INTEGER"), "t.xlsx", **settings)
    assert reader(content) == [(1, "a", 5), (2, "b", n)]


def test_every_hidden_month_is_advised():
    def hide(book):
        book["Jan"].sheet_state = book["Feb"].sheet_state = "hidden"

    content = workbook(Cover=[], Jan=[("id",), (1,)], Feb=[("id",), (2,)], edit=hide)
    assert under_first_edits(content, columns(id="INTEGER"), "t.xlsx")(content) == [(1,), (2,)]


def test_a_column_with_no_name_is_followed_when_it_moves():
    scheme = columns(id="INTEGER", name=("STRING", {"position": 1}))
    assert read("id,\n1,a\n", scheme).loaded == read(",id\na,1\n", scheme).loaded == [(1, "a")]
    assert "declare that one" in read("new,,id\nx,a,1\n", scheme).refusal.for_operator
    scheme += columns(new=("STRING", {"may_be_absent": True}))
    assert read("new,,id\nx,a,1\n", scheme).loaded == [(1, "a", "x")]
    assert read(",id\na,1\n", scheme).loaded == [(1, "a", None)]


def test_raw_bytes_are_not_told_to_be_json():
    problem = read(parquet(id=[1], name=[b"\xff\x00"]), PAIR, "t.parquet").refusal
    assert (problem.code, problem.for_operator) == ("wrong-kind", "")


@pytest.mark.parametrize("value", [[1, 2], {"a": 1}, [b"\xff\x00"]])
def test_json_is_advised_for_what_it_takes(value):
    content = parquet(id=[1], name=[value])
    assert under_first_edits(content, columns(id="INTEGER", name="STRING"), "t.parquet")(content)[0][1]


def test_a_real_date_in_a_path_is_not_the_senders_to_mend():
    scheme = columns(sold="DATE", day=("DATE", {"from_path": r"t_(.+)\.csv"}))
    content, name = "sold\n30/01/2024\n", "t_01-31-2024.csv"
    assert not read(content, scheme, name, **DAY_FIRST).refusal.for_sender
    assert under_first_edits(content, scheme, name, **DAY_FIRST)(content) == [(date(2024, 1, 30), date(2024, 1, 31))]


@pytest.mark.parametrize("block", [None, 8])
@pytest.mark.parametrize(
    ("content", "setting", "lines"),
    [(f"SALES\nMarch\n{FIXED_ROWS}", "skip_rows", 2), (f"{FIXED_ROWS}END\nOF FILE\n", "footer_rows", 2)],
)
def test_a_short_title_or_trailer_is_no_row(content, setting, lines, block):
    def fixed(**settings):
        return read(content, FIXED, "t.txt", block=block, format="fixed", header=False, **settings)

    assert f"`{setting}` to {lines}" in fixed().refusal.for_operator
    assert fixed(**{setting: lines}).loaded == [("Ann", 1), ("Bob", 22)]
    assert len(fixed(short_rows="null").loaded) == 4


@pytest.mark.parametrize(
    ("inner", "holder"), [("<row><id>2</id></row>", "row"), ("<sub><row><id>2</id></row></sub>", "sub")]
)
def test_an_xml_row_inside_a_row_is_not_lost(inner, holder):
    content = f"<rows><row><id>1</id>{inner}</row></rows>"
    assert read(content, "id:INTEGER", "t.xml").faults == [(1, "nested-value")]
    [(_, kept)] = read(content, columns(id="INTEGER", inner=("JSON", {"source": holder})), "t.xml").loaded
    assert '"id":"2"' in kept
    assert read(content, "id:INTEGER", "t.xml", records="rows.row").loaded == [(1,)]


def test_a_subtotal_under_a_real_first_cell_is_filtered_out(world):
    scheme, content = (
        "region:STRING, shop:STRING, n:INTEGER",
        "region,shop,n\nEast,a,10\nEast,b,20\nEast,Total,30\nWest,c,5\n",
    )
    world.one(scheme)
    remedy = world.load(content).errors[0].for_operator
    assert "`filter`" in remedy
    assert "`footer_rows` to 0" in remedy
    world.one(scheme, footer_rows=0, filter="shop IS DISTINCT FROM 'Total'")
    world.cli("retry")
    world.run()
    assert world.rows() == [("East", "a", 10), ("East", "b", 20), ("West", "c", 5)]


SUMMED = "id:INTEGER, n:NUMERIC"
TRAILER = {"control": {"pattern": r"TRL,(?P<rows>\d+),(?P<n>[\d.]+)"}}
BODY = "id,n\n1,10.50\n?,2.25\n3,4\n"
STATED = {
    "a footer": (f"{BODY}TRL,3,16.75\n", SUMMED, "t.csv", TRAILER | {"footer_rows": 1}),
    "a title": (f"TRL,3,16.75\n{BODY}", SUMMED, "t.csv", TRAILER),
    "a skipped row": (f"{BODY}TRL,3,16.75\n", SUMMED, "t.csv", TRAILER | {"skip_matching": "TRL"}),
    "a comment": (f"{BODY}# 3 rows\n", SUMMED, "t.csv", {"row_count": r"(\d+) rows", "comment": "#"}),
    "fixed width": (
        "11050\n?0225\n30400\nT003001675\n",
        columns(id=("INTEGER", {"at": "1"}), n=("NUMERIC", {"at": "2-5", "scale": 2})),
        "t.txt",
        {"format": "fixed", "header": False, "footer_rows": 1, "control": {"pattern": r"T(?P<rows>\d{3})(?P<n>\d{6})"}},
    ),
    "xml": (
        '<rows count="2"><row><id>1</id><n>1</n></row><row><id>?</id><n>2.25</n></row></rows>',
        SUMMED,
        "t.xml",
        {"row_count": r'count="(\d+)"'},
    ),
}


@pytest.mark.parametrize("case", STATED)
def test_set_aside_rows_state_their_own_totals(case):
    content, scheme, name, settings = STATED[case]
    with read(content, scheme, name, max_bad_rows=1, **settings).verdict.rejects as rejects:
        mended = rejects.read().replace(b">?<", b">2<") if case == "xml" else rejects.read().replace(b"?", b"2")
    assert read(mended, scheme, name, **settings).loaded == [(2, Decimal("2.25"))]


@pytest.mark.parametrize("is_title", [True, False])
def test_set_aside_rows_of_a_sheet_state_their_own_totals(is_title):
    rows, control = [("id", "n"), (1, 10.5), (2, 2.25)], ("TRL", 2, 12.75)
    settings = TRAILER if is_title else TRAILER | {"footer_rows": 1}
    content = workbook([control, *rows] if is_title else [*rows, control])
    strict = columns(id=("INTEGER", {"maximum": 1}), n="NUMERIC")
    with read(content, strict, "t.xlsx", max_bad_rows=1, **settings).verdict.rejects as rejects:
        assert read(rejects.read(), SUMMED, "t.xlsx", **settings).loaded == [(2, Decimal("2.25"))]


def test_owners_are_told_the_likely_change_and_the_command(world):
    world.one(columns(id="INTEGER", name="STRING", town=("STRING", {"may_be_absent": True})))
    world.load("id,name,town\n1,a,York\n", "t1.csv")
    world.load("id,name,towns\n2,b,Bath\n", "t2.csv")
    assert "'towns' may be a new name for 'town'. To keep them, run `dropload fix t`" in " ".join(
        world.mail_text().split()
    )
    world.load("id,title\n3,c\n", "t3.csv")
    assert "the column 'name' was renamed, and `dropload fix t`" in " ".join(world.mail_text().split())
