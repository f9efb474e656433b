"""Workbooks as different programs write their XML."""

import io
import re
import zipfile
from datetime import UTC, date, datetime, time
from unittest.mock import patch

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropload.reading.formats.xlsx.cells import rounded
from dropload.reading.formats.xlsx.workbook import Workbook
from tests.reading.reader import CLEAN, PAIR, read, workbook

SHEET, SHARED = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
with zipfile.ZipFile(io.BytesIO(workbook())) as _empty:
    PARTS = {name: _empty.read(name).decode() for name in _empty.namelist()}

HEADER = '<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="s"><v>1</v></c></row>'
ONE = '<row r="2"><c r="A2"><v>1</v></c><c r="B2" t="s"><v>3</v></c></row>'
TWO = '<row r="3"><c r="A3"><v>2</v></c><c r="B3" t="inlineStr"><is><t>a,b</t></is></c></row>'
TEXTS = "<si><t>id</t></si><si><t>name</t></si><si><t/></si><si><t>Zoë</t></si>"


def book(rows=HEADER + ONE + TWO, texts=TEXTS, edit=lambda name, part: (name, part)):
    parts = PARTS | {
        SHEET: f'<worksheet xmlns="{MAIN}"><sheetData>{rows}</sheetData><rowBreaks/></worksheet>',
        SHARED: f'<sst xmlns="{MAIN}">{texts}</sst>',
    }
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(*edit(name, part))
    return sink.getvalue()


def everywhere(pattern, new):
    return book(edit=lambda name, part: (name, re.sub(pattern, new, part) if name in (SHEET, SHARED) else part))


def strict(name, part):
    part = part.replace(MAIN, "http://purl.oclc.org/ooxml/spreadsheetml/main")
    return name, part.replace("schemas.openxmlformats.org/officeDocument/2006/", "purl.oclc.org/ooxml/officeDocument/")


def prefixed(name, part):
    return name, re.sub(r"<(/?)(?=\w+[ />])", r"<\1x:", part).replace("xmlns=", "xmlns:x=") if MAIN in part else part


def one_cell(cell, kind="STRING", **settings):
    return read(book(f"<row>{cell}</row>"), f"v:{kind}", "t.xlsx", header=False, **settings)


SAME_AS_CLEAN = {
    "as Excel writes it": book(),
    "Strict Open XML": book(edit=strict),
    "backslashes": book(
        edit=lambda name, part: (name.replace("/", "\\"), part.replace("/xl/worksheets/", "worksheets\\"))
    ),
    "other letter case": book(edit=lambda name, part: (name.upper(), part)),
    "namespace prefixes": book(edit=prefixed),
    "UTF-16": book(edit=lambda name, part: (name, part.encode("utf-16"))),
    "Latin-1": book(edit=lambda name, part: (name, f'<?xml version="1.0" encoding="latin1"?>{part}'.encode("latin1"))),
    "indented": everywhere("><(?!/t)", ">\r\n  <"),
    "no references": everywhere(r' r="\w+"', ""),
    "some references": everywhere(r' r="(B\d|3)"', ""),
    "single quotes, and spaces": everywhere(r'="([^"]*)"', r" = '\1' "),
    "attributes in another order": everywhere(r'(r="\w+") (t="\w+")', r'\2 s="99" \1'),
    "comments": everywhere("</(row|si)>", r"<!-- <row><c><v>9</v></c></row></sheetData><si> --></\1>"),
    "CDATA": everywhere("<t>([^<]*)</t>", r"<t><![CDATA[\1]]></t>"),
    "runs, and a pronunciation": everywhere(
        "<t>(.)([^<]*)</t>", r'<r><rPr><b/><family val="2"/></rPr><t>\1</t></r><r><t>\2</t></r><rPh><t>x</t></rPh>'
    ),
    "empty cells and rows": everywhere("</row>", '<c r="C1" s="0"/><c t="s"><v>2</v></c><c><v/></c></row><row/>'),
    "a formula for each value": everywhere("<v>", "<f>A1&gt;0</f><v>"),
    "a note in the last cell of the sheet": book(
        HEADER + ONE + TWO.replace('"3"', '"1048576"').replace("</row>", '<c r="XFD1048576"><v>1</v></c></row>')
    ),
}


@pytest.mark.parametrize("block", [None, 9])
@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_workbooks_that_excel_opens(form, block):
    assert read(SAME_AS_CLEAN[form], PAIR, "t.xlsx", block=block).loaded == CLEAN


DAMAGED = {
    "a shared text that is not there": everywhere("<v>3</v>", "<v>4</v>"),
    "a negative one": everywhere("<v>3</v>", "<v>-1</v>"),
    "no shared texts": book(edit=lambda name, part: (name.replace("shared", "other"), part)),
    "no sheet": book(edit=lambda name, part: (name.replace("sheet1", "other"), part)),
    "a sheet that ends early": everywhere('<row r="3">.*', ""),
    "rows outside the sheet's data": everywhere("</?sheetData>", ""),
    "cells outside a row": everywhere("</?row( [^>]*)?>", ""),
    "a text with a bare <": everywhere("a,b", "a<c b"),
    "a text with a bare &": everywhere("a,b", "a&b"),
    "a text that is not UTF-8": book(edit=lambda name, part: (name, part.encode("latin1"))),
    "a reference that does not end": everywhere('"A2"><v>1', '"A2><v>"'),
    "a type that does not end": everywhere('"s"><v>3', '"s><v>3'),
    "a row that does not start": everywhere('<row r="3">', ""),
    "an entity": everywhere("^", '<!DOCTYPE a [<!ENTITY b "c">]>'),
}


@pytest.mark.parametrize("form", DAMAGED)
def test_a_damaged_workbook_never_loads_as_fewer_rows(form):
    assert read(DAMAGED[form], PAIR, "t.xlsx", max_bad_rows=9).refusal.code == "damaged-file"


def test_a_row_of_a_million_empty_cells_is_refused():
    assert read(book(f"<row>{'<c/>' * 2_100_000}</row>"), PAIR, "t.xlsx").refusal.code == "too-many-columns"


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("a_x005F_x000D_b", "a_x000D_b"),
        ("_x005F_x005F_", "_x005F_"),
        ("max005F_", "max005F_"),
        ("a_x000D__x000A_b_x0020_c", "a\r\nb c"),
        ("_xD83D__xDE00_ _xD83D_", "😀 _xD83D_"),
        ("&amp;lt; &#233;&#x1F600;&apos; > &#128;", "&lt; é😀' > \x80"),
        ("a\r\nb&#13;c", "a\nb\rc"),
        ("<![CDATA[<row>&amp;]]>!", "<row>&amp;!"),
    ],
)
def test_escapes_are_decoded_once(written, text):
    assert one_cell(f'<c t="inlineStr"><is><t>{written}</t></is></c>').loaded == [(text,)]
    shared = book('<row><c t="s"><v>0</v></c></row>', f"<si><t>{written}</t></si>")
    assert read(shared, "v:STRING", "t.xlsx", header=False).loaded == [(text,)]


@pytest.mark.parametrize("written", ["&nbsp;", "a & b", "&amp", "&#233", "&#;", "&#0;", "&#xD800;", "&#x110000;"])
def test_an_entity_that_xml_does_not_allow_is_damage(written):
    assert one_cell(f'<c t="inlineStr"><is><t>&#233;{written}</t></is></c>').refusal.code == "damaged-file"


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        ('<c t="d"><v>2024-01-31</v></c>', "DATE", date(2024, 1, 31)),
        ('<c t="d"><v>1900-01-01</v></c>', "DATE", date(1900, 1, 1)),
        ('<c t="d"><v>2024-01-31T09:29:59.9999997</v></c>', "TIMESTAMP", datetime(2024, 1, 31, 9, 30, tzinfo=UTC)),
        ('<c t="d"><v>09:30:00</v></c>', "STRING", "09:30:00"),
        ('<c t="d"><v>PT26H0M5.000S</v></c>', "STRING", "26:00:05"),
        ("<c><v>45.100000000000001</v></c>", "STRING", "45.1"),
        ("<c><v>1.5E+3</v></c>", "INTEGER", 1500),
        ("<c><v>9007199254740993</v></c>", "INTEGER", 9007199254740993),
        ("<c><v> 1.50\n</v></c>", "STRING", "1.5"),
        ("<c><v>007</v></c>", "STRING", "7"),
        ("<c><v>seven</v></c>", "STRING", "seven"),
        ('<c t="inlineStr"><v>a</v></c>', "STRING", "a"),
        ('<c t="str"><f>""</f><v></v></c><c><v>1</v></c>', "STRING", None),
    ],
)
def test_cells(cell, kind, value):
    assert one_cell(cell, kind).loaded == [(value,)]


@given(st.lists(st.floats(-1e14, 1e14, allow_subnormal=False).filter(bool), min_size=1, max_size=9))
def test_numbers_are_rounded_as_one_at_a_time(numbers):
    content = book("".join(f"<row><c><v>{number:.16e}</v></c></row>" for number in numbers))
    assert read(content, "v:STRING", "t.xlsx", header=False).loaded == [(rounded(each),) for each in numbers]
    assert read(content, "v:FLOAT", "t.xlsx", header=False).loaded == [(each,) for each in numbers]


VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**14), 10**14),
    st.text(" a<>&\"'é😀\n", min_size=1).map(lambda text: f"({text})"),
    st.datetimes(datetime(1900, 1, 1), datetime(9999, 1, 1)).map(lambda at: at.replace(microsecond=0)),  # noqa: DTZ001
    st.times().map(lambda at: at.replace(microsecond=0)),
)


def as_text(value):
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value).lower() if isinstance(value, bool) else value if value is None else str(value)


@settings(max_examples=40)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=5), st.sampled_from([1, 25, 701]), st.sampled_from([None, 50]))
def test_cells_read_as_openpyxl_reads_them_with_and_without_the_fast_path(rows, place, block):
    content = workbook(
        [{1: "n", place + 1: "a", place + 2: "b"}] + [{1: 1, place + 1: a, place + 2: b} for a, b in rows]
    )
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    expected = [tuple(map(as_text, row)) for row in sheet.iter_rows(2, None, place + 1, place + 2, values_only=True)]
    assert read(content, "a:STRING, b:STRING", "t.xlsx", block=block).loaded == expected
    with (
        patch("dropload.reading.formats.xlsx.grid.usual_references", lambda _, at: (np.full(len(at), -1), at + 2)),
        patch("dropload.reading.formats.xlsx.markup.Tags.is_usual", lambda _: False),
    ):
        assert read(content, "a:STRING, b:STRING", "t.xlsx", block=block).loaded == expected


@given(st.data())
def test_damaged_markup_gives_rows_or_a_named_error(data):
    rows = HEADER + ONE + TWO
    at = data.draw(st.integers(0, len(rows)))
    rows = rows[:at] + data.draw(st.text('<>/"&cvt 9', max_size=2)) + rows[at + data.draw(st.integers(0, 5)) :]
    verdict = read(book(rows), PAIR, "t.xlsx").verdict
    assert verdict.ok or verdict.problems[0].message


def test_cells_that_share_a_long_text_come_in_small_blocks():
    content = book('<row><c t="s"><v>0</v></c></row>' * 1000, f"<si><t>{'x' * 30_000}</t></si>")
    opened = Workbook(io.BytesIO(content))
    sizes = [(len(grid.lines), grid.texts.nbytes) for grid in opened.grids(opened.sheets[0])]
    assert sum(rows for rows, _ in sizes) == 1000
    assert max(size for _, size in sizes) < 5 * 2**20
