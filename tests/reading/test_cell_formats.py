"""What a cell's format and merges mean, in xlsx and xls alike."""

import io
import random
import struct
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
import xlwt
from openpyxl.worksheet.cell_range import CellRange

from dropload.reading.formats import xls
from tests.reading.reader import CLEAN, PAIR, read, read_under
from tests.reading.test_xlsx import rewritten, with_results
from tests.support.configs import make_layout
from tests.support.tiers import slow_except

EUROS, POUNDS, FRANCS = "[$€-2] #,##0.00", '"£"#,##0.00', '#,##0.00\\ "CHF"'


def cells_of(rows):
    """A cell is a value, or a value and its format."""
    for row, cells in enumerate(rows):
        for place, cell in enumerate(cells):
            value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
            if value is not None:
                yield row, place, value, number_format


def as_xlsx(rows, merged=()):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for row, place, value, number_format in cells_of(rows):
        book.active.cell(row + 1, place + 1, value).number_format = number_format
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(sink)
    return sink.getvalue()


def as_xls(rows, merged=()):
    book, sink = xlwt.Workbook(style_compression=2), io.BytesIO()
    sheet = book.add_sheet("Data")
    for row, place, value, number_format in cells_of(rows):
        if str(value).startswith("#"):
            sheet.row(row).set_cell_error(place, "#N/A!" if value == "#N/A" else value)
        else:
            content = xlwt.Formula(value[1:]) if str(value).startswith("=") else value
            sheet.write(row, place, content, xlwt.easyxf(num_format_str=number_format))
    for cells in map(CellRange, merged):
        sheet.merge(cells.min_row - 1, cells.max_row - 1, cells.min_col - 1, cells.max_col - 1)
    book.save(sink)
    return sink.getvalue()


@pytest.fixture(params=["xlsx", "xls"])
def read_sheet(request, monkeypatch):
    def read_rows(rows, scheme, merged=(), block=None, **settings):
        if block:
            monkeypatch.setattr(xls, "_GRID_CELLS", block // 20)
        content = {"xlsx": as_xlsx, "xls": as_xls}[request.param](rows, merged)
        return read(content, scheme, f"t.{request.param}", block=block, **settings)

    return read_rows


def column(kind, **settings):
    return [{"name": "v", "type": kind, **settings}]


@pytest.mark.parametrize(
    ("kind", "unit", "cell", "value"),
    [
        ("FLOAT", "%", (0.07, "0%"), 7.0),
        ("FLOAT", "%", (1.5e-9, "0.00%"), 1.5e-7),
        ("FLOAT", "%", (72, '0"%"'), 72.0),
        ("FLOAT", None, (0.72, "0%"), 0.72),
        ("INTEGER", "%", (0.1 + 0.2, "0%"), 30),
        ("NUMERIC", "%", (-0.7251, "0%;[Red]-0%"), Decimal("-72.51")),
        ("NUMERIC", None, (-1234.5, EUROS), Decimal("-1234.5")),
        ("NUMERIC", None, (1.234, FRANCS), Decimal("1.234")),
        ("NUMERIC", "EUR", (5, EUROS), 5),
        ("NUMERIC", "CHF", (5, FRANCS), 5),
        ("FLOAT", "million", (1e-17, POUNDS), 1e-17),
        ("INTEGER", None, (2134, "00000"), 2134),
        ("INTEGER", None, (123456789012345, "General"), 123456789012345),
        ("STRING", None, (0.72, "0%"), "72%"),
        ("STRING", None, (0.725, "0%"), "72.5%"),
        ("STRING", None, (1, "0.0%"), "100.0%"),
        ("STRING", None, (72, "0\\%"), "72%"),
        ("STRING", None, (5, EUROS), "€5.00"),
        ("STRING", None, (5, FRANCS), "CHF 5.00"),
        ("STRING", None, (5, "[$-409]0_€"), "5"),
        ("STRING", None, (5, '0 "days"'), "5"),
        ("STRING", None, (1.1, "0.00"), "1.10"),
        ("STRING", None, (1.234, "0.00"), "1.234"),
        ("STRING", None, (-1.5, "000.00"), "-001.50"),
        ("STRING", None, (1200, "0.00E+00"), "1200"),
        ("STRING", None, (2134, "00000;@"), "02134"),
        ("STRING", None, (2134, "00000_ "), "02134"),
        ("STRING", None, (2134, "00000_)"), "02134"),
        ("STRING", None, (1234567, "00000"), "1234567"),
        ("STRING", None, (612345678, '"0"#########'), "0612345678"),
        ("STRING", None, (612345678, '0#" "##" "##" "##" "##'), "06 12 34 56 78"),
        ("STRING", None, (1234567890, "000\\.000\\.000\\-00"), "012.345.678-90"),
        ("STRING", None, (True, "General"), "true"),
        ("TIME", None, (time(9, 15, 30), "hh:mm"), time(9, 15, 30)),
        ("TIME", None, (0, "hh:mm"), time(0)),
        ("TIME", None, (timedelta(hours=9) / timedelta(days=1), "[h]:mm"), time(9)),
        ("DATE", None, (date(2024, 1, 2), "dd/mm/yy"), date(2024, 1, 2)),
        ("DATETIME", None, (datetime(2024, 3, 31, 2, 30), "d/m/yy h:mm"), datetime(2024, 3, 31, 2, 30)),  # noqa: DTZ001
    ],
)
def test_a_cell_is_read_as_it_is_shown_and_never_rounded(read_sheet, kind, unit, cell, value):
    scheme = column(kind, **({"unit": unit} if unit else {}))
    assert read_sheet([["v"], [cell]], scheme, decimal=",", timezone="Europe/Paris").loaded == [(value,)]


@pytest.mark.parametrize("other", [(2, POUNDS), (2, FRANCS), (2, "[$USD] 0"), "$2"])
def test_two_currencies_fail_the_file_and_stay_apart_as_text(read_sheet, other):
    rows = [["v"], [(1, EUROS)], [other]]
    assert read_sheet(rows, "v:NUMERIC").faults == [(3, "mixed-currencies")]
    assert [text[0] == "€" for (text,) in read_sheet(rows, "v:STRING").loaded] == [True, False]


def test_a_currency_other_than_the_unit_is_a_bad_row(read_sheet):
    outcome = read_sheet([["v"], [(1, EUROS)], [(2, POUNDS)], [3]], column("NUMERIC", unit="€"), max_bad_rows=1)
    assert (outcome.loaded, outcome.faults) == ([(1,), (3,)], [(3, "bad-cell")])


def test_errors_and_bare_formulas_are_bad_rows(read_sheet):
    rows = [["id", "name"], [1, "#N/A"], ["=1+1", "b"], [3, "#DIV/0!"]]
    assert read_sheet(rows, PAIR, null_values=["#N/A"]).faults == [(3, "bad-cell"), (4, "bad-cell")]


@pytest.mark.parametrize("block", [None, 60])
def test_zeros_are_believed_only_in_a_column_that_was_calculated(block):
    content = as_xlsx([["id", "n"], *([number, "=A2-1"] for number in range(1, 6))])
    scheme = "id:INTEGER, n:INTEGER"
    assert len(read(with_results(content, *[0] * 5), scheme, "t.xlsx", block=block).faults) == 5
    calculated = read(with_results(content, 0, 0, 0, 0, 7), scheme, "t.xlsx", block=block)
    assert [n for _, n in calculated.loaded] == [0, 0, 0, 0, 7]


def test_zeros_that_a_spreadsheet_calculated_are_believed():
    sink = io.BytesIO()
    content = io.BytesIO(with_results(as_xlsx([["v"], ["=1-1"]]), 0))
    with zipfile.ZipFile(content) as source, zipfile.ZipFile(sink, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'fullCalcOnLoad="1"', b""))
    assert read(sink.getvalue(), "v:INTEGER", "t.xlsx").loaded == [(0,)]


def test_a_result_that_an_xls_holds_is_read():
    content = as_xls([["v"], ["=1+1"], ["=1-1"]])
    for result in (2, 0):
        content = content.replace(b"\3\0\0\0\0\0\xff\xff", struct.pack("<d", result), 1)
    assert read(content, "v:INTEGER", "t.xls").loaded == [(2,), (0,)]


@pytest.mark.parametrize("block", [None, 60])
@pytest.mark.parametrize("seed", range(3))
def test_a_merged_label_or_date_belongs_to_each_row_and_a_sum_to_the_first(read_sheet, block, seed):
    chance = random.Random(seed)
    rows, merged, wanted = [["region", "day", "sum", "store", "n"]], [], []
    for group in range(12):
        size, day = chance.randint(1, 6), date(2024, 1, group + 1)
        is_merged = size > 1 and chance.random() < 0.7
        merged += [f"{letter}{len(rows) + 1}:{letter}{len(rows) + size}" for letter in ("ABCD" if is_merged else "D")]
        rows += [[f"r{group}", (day, "d/m/yy"), 100, group, 0], *([None] * 4 + [n] for n in range(1, size))]
        wanted.append((f"r{group}", day, 100, group, 0))
        wanted += [(*((f"r{group}", day) if is_merged else (None, None)), None, group, n) for n in range(1, size)]
    kinds = {"region": "STRING", "day": "DATE", "sum": "INTEGER", "store": "INTEGER", "n": "INTEGER"}
    scheme = [{"name": name, "type": kind, "required": name == "store"} for name, kind in kinds.items()]
    assert read_sheet(rows, scheme, merged, block).loaded == wanted


def test_a_name_that_is_merged_down_a_header_of_two_rows(read_sheet):
    rows = [["region", "Sales", None, "note"], [None, "q1", "q2"], [None, 1, 2, "x"]]
    scheme = "region:STRING, q1:INTEGER, q2:INTEGER, note:STRING"
    assert read_sheet(rows, scheme, ["A1:A2", "B1:C1", "D1:D2"]).loaded == [(None, 1, 2, "x")]
    assert read_sheet(rows, scheme).refusal.code == "missing-column"


def test_merges_make_no_rows_and_fill_no_other_columns(read_sheet):
    rows = [["a", "b", "n"], ["x", None, 1], [], ["y", "z", 2], [None, None, None], [None, "w", 3]]
    outcome = read_sheet(rows, "a:STRING, b:STRING, n:INTEGER", ["A2:B3", "C2:C3", "A5:A6"])
    assert (outcome.loaded, outcome.lines) == ([("x", None, 1), ("y", "z", 2), (None, "w", 3)], [2, 4, 6])


def test_rows_that_are_set_aside_keep_their_labels_and_formats(read_sheet):
    scheme = [{"name": "region", "type": "STRING"}, {"name": "rate", "type": "FLOAT", "unit": "%", "maximum": 50}]
    rows = [["region", "rate"], ["North", (0.1, "0%")], [None, (0.72, "0%")]]
    rejects = read_sheet(rows, scheme, ["A2:A3"], max_bad_rows=1).verdict.rejects.read()
    del scheme[1]["maximum"]
    assert read(rejects, scheme, "t.xls").loaded == [("North", 72.0)]


@pytest.mark.parametrize("end", [b"<sheetPr", b"<sheetData", b"Data>", b"<mergeCell "])
def test_a_sheet_that_is_cut_outside_its_rows_is_damaged(end):
    content = as_xlsx([["id", "name"], [1, "a"], [2, None]], ["B2:B3"])
    sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert read(rewritten(content, sheet, sheet[: sheet.index(end)]), PAIR, "t.xlsx").refusal.code == "damaged-file"


@pytest.mark.parametrize("name", ["t.xls", "t.xlsx", "t.xlsm"])
@pytest.mark.parametrize("write", [as_xls, as_xlsx])
def test_the_content_tells_the_kind_of_workbook(name, write):
    assert read(write([["Export"], [], ["id", "name"], *map(list, CLEAN)]), PAIR, name).lines == [4, 5]


def renamed_stream(name):
    old = "Workbook".encode("utf-16-le").ljust(64, b"\0") + struct.pack("<H", 18)
    new = name.encode("utf-16-le").ljust(64, b"\0") + struct.pack("<H", 2 * len(name) + 2)
    return as_xls([["id", "name"]]).replace(old, new)


def zipped(*names):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return sink.getvalue()


IMPOSTORS = {
    "is a web page": ("t.xls", "<table><tr><td>id</td></tr></table>"),
    "is CSV": ("t.xls", "id\tname\n1\ta\n"),
    "SpreadsheetML": ("t.xls", '<?xml version="1.0"?><?mso-application progid="Excel.Sheet"?><Workbook/>'),
    "encrypted with a password": ("t.xlsx", renamed_stream("EncryptedPackage")),
    "another kind of Office document": ("t.xls", renamed_stream("WordDocument")),
    "(xlsb)": ("t.xlsb", zipped("[Content_Types].xml", "xl/workbook.bin")),
    "(ods)": ("t.ods", zipped("mimetype", "content.xml")),
}


@pytest.mark.parametrize("words", IMPOSTORS)
def test_a_file_that_is_something_else_is_told_what_it_is(words):
    name, content = IMPOSTORS[words]
    assert words in read(content, PAIR, name).refusal.cause


def test_an_xls_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(xls, "LARGEST_FILE", 1000)
    assert read(as_xls([["id", "name"]]), PAIR, "t.xls").refusal.code == "too-large"


def test_an_xls_that_is_cut_short_loses_no_row_unnoticed():
    content, layout = as_xls([["id", "name"], *([n, f"name {n}"] for n in range(300))]), make_layout(PAIR)
    for size in range(1, len(content), 311):
        outcome = read_under(layout, content[:size], "t.xls")
        assert not outcome.verdict.ok or len(outcome.rows) == 300


@pytest.mark.parametrize("seed", slow_except(range(20), 0))
def test_a_corrupt_xls_gets_a_verdict(seed):
    rows = [["id", "name"], *([(n, EUROS), "=1+1" if n == 5 else f"é{n}"] for n in range(20)), [20, "#N/A"]]
    chance, whole, layout = random.Random(seed), as_xls(rows, ["C2:C3"]), make_layout(PAIR, max_bad_rows=99)
    filled = [at for at, byte in enumerate(whole) if byte not in b"\0\xff "]
    for _ in range(60):
        content = bytearray(whole)
        for at in chance.sample(filled, chance.randint(1, 3)):
            content[at + chance.randrange(2)] = chance.choice([0, 1, 255, chance.randrange(256)])
        verdict = read_under(layout, bytes(content), "t.xls").verdict
        assert verdict.ok or verdict.problems


@pytest.mark.parametrize("seed", slow_except(range(10), 0))
def test_no_format_changes_a_plain_number_or_its_digits(seed):
    chance = random.Random(seed)
    pieces = [*'000##?.,% -()+/;_*\\"[]', '"0"', '"€"', "[$kr-414]", "[Blue]", "E+00", "General", "\\-"]
    formats = ["".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(300)]
    content = as_xlsx([["v"], *([(1357, number_format)] for number_format in formats)])
    texts = read(content, "v:STRING", "t.xlsx").loaded
    shown = {"".join(filter(str.isdigit, text)).replace("0", "") for (text,) in texts}
    assert shown == {"1357"}
    assert set(read(content, "v:INTEGER", "t.xlsx").rows) == {(1357,)}
