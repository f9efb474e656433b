import gzip
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from dropload.core.errors import ConfigError
from tests.reading.reader import parquet, read
from tests.support.configs import make_layout

ACCOUNT = {"name": "account", "type": "STRING", "at": "1-6"}
AMOUNT = {"name": "amount", "type": "NUMERIC", "at": "7-13", "scale": 2}
DAY = {"name": "day", "type": "DATE", "at": "14-21", "date_format": "yyyyMMdd"}
MEMO = {"name": "memo", "type": "STRING", "at": "22-31"}
LEDGER = [ACCOUNT, AMOUNT, DAY, MEMO]
LINES = ["Zoë   001234520240131rent      ", "AB0002-00005020240201          "]
ROWS = [("Zoë", Decimal("123.45"), date(2024, 1, 31), "rent"), ("AB0002", Decimal("-0.5"), date(2024, 2, 1), None)]
BODY = "".join(f"{line}\n" for line in LINES)
HEADER = "ACCT  AMOUNT DAY     MEMO\n"


def fixed(content, scheme=LEDGER, name="t.txt", **settings):
    return read(content, scheme, name, format="fixed", **settings)


@pytest.mark.parametrize("block", [None, 40])
@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (BODY, {}),
        (BODY.replace("\n", "\r\n") + "\x1a", {}),
        (BODY.replace("\n", "\r"), {}),
        ("\ufeff" + BODY.replace("\n", "\n\n   \n"), {}),
        ("\n".join(line.rstrip() for line in LINES), {}),
        (f"{LINES[0]}\n\f{LINES[1]}\n\f", {}),
        (gzip.compress(BODY.encode()), {}),
        (BODY.encode("cp1252"), {"encoding": "cp1252"}),
        (BODY.encode("cp037"), {"encoding": "cp037"}),
        (BODY.encode("utf-16"), {"encoding": "utf-16"}),
        ("# made today\n" + BODY, {"comment": "#"}),
        (f"HDR20240201\n{BODY}TRL2\n", {"skip_rows": 1, "footer_rows": 1}),
        (HEADER + BODY, {"header": True}),
        ("Konto Betrag Datum\n" + BODY, {"header": True}),
        (f"Ledger\n\n{HEADER}----- ------ ---\n{LINES[0]}\n{HEADER}----- ------ ---\n{LINES[1]}\n", {"header": True}),
    ],
)
def test_a_file_reads_alike_however_it_is_saved(content, settings, block):
    assert fixed(content, block=block, **settings).loaded == ROWS


def test_rows_keep_their_line_numbers():
    assert fixed(f"title\n{LINES[0]}\n\n{LINES[1]}\n", skip_rows=1).lines == [2, 4]


@pytest.mark.parametrize("length", [7, 12, 14, 20])
def test_a_line_that_ends_inside_a_number_or_date_is_bad(length):
    assert fixed(f"{LINES[1][:length]}\n{BODY}").faults == [(1, "too-few-values")]


def test_blank_values_may_be_trimmed_unless_the_file_may_be_cut():
    trimmed = "".join(f"{line.rstrip()}\n" for line in LINES)
    assert fixed(trimmed + "AB    0000100\n" + trimmed).loaded[2] == ("AB", 1, None, None)
    assert fixed(trimmed + "AB    0000100").faults == [(3, "too-few-values")]
    assert fixed(trimmed + "AB\n").faults == [(3, "too-few-values")]
    assert fixed("AB\n" + trimmed).faults == [(1, "too-few-values")]
    assert fixed(BODY + "TRL2\n").faults == [(3, "too-few-values")]
    assert fixed(trimmed + "AB").faults == [(3, "too-few-values")]
    assert len(fixed(BODY + "AB", short_rows="null").loaded) == 3


PAY = [{"name": "who", "type": "STRING", "at": "1-14"}, {"name": "net", "type": "INTEGER", "at": "15-18"}]
PAID = ["Ann             10", "Bob             25"]


@pytest.mark.parametrize("block", [None, 20])
@pytest.mark.parametrize("heading", ["PAYROLL p. 2", "\fPAYROLL p. 2", "  PAYROLL"])
def test_a_short_line_among_the_rows_is_bad_with_a_way_on_for_each_reading(heading, block):
    def read_with(**settings):
        return fixed(f"{PAID[0]}\n{heading}\n{PAID[1]}\n", PAY, block=block, **settings)

    problem = read_with().refusal
    assert (problem.line, problem.code, problem.edits) == (2, "too-few-values", ())
    assert "`skip_matching` a pattern for its characters 1 to 14" in problem.for_operator
    assert read_with(skip_matching="PAYROLL.*").loaded == [("Ann", 10), ("Bob", 25)]
    assert '`short_rows` to "null"' in problem.for_operator
    assert read_with(short_rows="null").loaded == [("Ann", 10), (heading.strip(), None), ("Bob", 25)]


@pytest.mark.parametrize(
    ("scheme", "settings"),
    [(PAY, {}), (PAY, {"short_rows": "null"}), ([PAY[0], PAY[1] | {"type": "STRING"}], {})],
    ids=["typed", "short rows", "texts"],
)
@pytest.mark.parametrize("title", ["PAYROLL (UK){:>20}", "{:<3} PAYROLL (UK)"])
@pytest.mark.parametrize("header", ["", "who            net\n"])
def test_a_title_that_comes_again_with_another_page_number_is_bad(header, title, scheme, settings):
    pages = [f"{title.format(page)}\n{header}{row}\n" for page, row in zip((9, 10), PAID, strict=True)]
    settings = settings | ({"header": True} if header else {"skip_rows": 1})
    outcome = fixed("\f".join(pages), scheme, **settings)
    assert outcome.faults == [(3 + bool(header), "too-few-values")]
    assert "repeats a title" in outcome.refusal.cause
    loaded = fixed("\f".join(pages), scheme, skip_matching=".*PAYROLL.*", **settings).loaded
    assert [who for who, _ in loaded] == ["Ann", "Bob"]


def test_a_row_that_only_starts_like_the_title_loads():
    assert len(fixed("Bob 2024\n" + "\n".join(PAID), PAY, skip_rows=1).loaded) == 2
    assert len(fixed("AB0001        0010\nAB0002        0025\nAB0003        0030\n", PAY, skip_rows=1).loaded) == 2


def test_a_missing_header_costs_no_row():
    assert fixed(BODY, header=True).refusal.code == "no-header"


def test_a_header_is_not_loaded_as_a_row():
    assert fixed("accountmemo\nAB     x\n", [ACCOUNT | {"at": "1-7"}, MEMO | {"at": "8-11"}]).refusal.code == (
        "unexpected-header"
    )


def test_rows_with_no_line_breaks_are_refused():
    assert "no line breaks" in fixed("".join(LINES)).refusal.message


def test_a_line_that_is_padded_by_bytes_is_bad():
    assert fixed("Zoe   00123459\nZoë  00123459\n", [ACCOUNT, AMOUNT]).faults == [(2, "too-few-values")]


def test_text_after_the_last_column_is_an_extra_column():
    assert "(characters 14 on)" in fixed(BODY, [ACCOUNT, AMOUNT]).notes


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[("0012345", "123.45"), ("  12345", "123.45"), ("+012345", "123.45"), ("012345+", "123.45")],
        *[("-012345", "-123.45"), ("012345-", "-123.45"), ("- 12345", "-123.45"), ("(12345)", "-123.45")],
        *[("001234E", "123.45"), ("001234N", "-123.45"), ("001234{", "123.40"), ("001234}", "-123.40")],
    ],
)
def test_signs(written, meant):
    assert fixed(f"AB    {written}\n", [ACCOUNT, AMOUNT]).loaded == [("AB", Decimal(meant))]


@pytest.mark.parametrize("written", ["    12K", "001234D", "001234C", "01234CR", " 123.45", " 123,45", "  1e-02"])
def test_a_number_with_two_readings_is_refused(written):
    assert fixed(f"AB    {written}\n", [ACCOUNT, AMOUNT]).refusal.line == 1


def test_other_overpunches_prove_that_d_is_a_digit():
    rows = fixed("AB    001234D\nAB    001234}\n", [ACCOUNT, AMOUNT], block=16).loaded
    assert [amount for _, amount in rows] == [Decimal("123.44"), Decimal("-123.40")]


@pytest.mark.parametrize(
    ("name", "whole", "marked"),
    [
        ("t.csv", "n\n12345\n", "n\n123.45\n"),
        ("t.json", '{"n": 12345}', '{"n": 123.45}'),
        ("t.parquet", parquet(n=[12345]), parquet(n=[123.45])),
        ("t.parquet", parquet(n=pa.array([Decimal(12345)])), parquet(n=pa.array([Decimal("123.45")]))),
    ],
)
def test_scale_holds_in_any_format(name, whole, marked):
    scheme = [{"name": "n", "type": "NUMERIC", "scale": 2}]
    assert read(whole, scheme, name).loaded == [(Decimal("123.45"),)]
    assert "`scale`" in read(marked, scheme, name).refusal.message


def test_a_trailer_proves_the_file_whole():
    settings = {"footer_rows": 1, "control": {"pattern": r"^TRL(?P<rows>\d{3})(?P<amount>\d{9})"}}
    assert fixed(BODY + "TRL002000012295\n", **settings).loaded == ROWS
    assert fixed(BODY + "TRL002000012296\n", **settings).refusal.code == "control-mismatch"


def test_set_aside_rows_load_once_mended():
    settings = {"header": True, "skip_rows": 1, "footer_rows": 1, "encoding": "cp1252", "max_bad_rows": 1}
    verdict = fixed(f"x\n{HEADER}{BODY.replace('0131', '0132')}END\n".encode("cp1252"), **settings).verdict
    with verdict.rejects as rejects:
        mended = rejects.read().replace(b"0132", b"0131")
    assert fixed(mended, name=f"t{verdict.rejects_extension}", **settings).loaded == ROWS[:1]


@pytest.mark.parametrize(
    ("scheme", "settings", "words"),
    [
        ("a:STRING", {"format": "fixed"}, "needs an 'at'"),
        ([ACCOUNT], {}, "Only a column of a fixed-width file"),
        ([ACCOUNT, AMOUNT | {"at": "6-13"}], {"format": "fixed"}, "overlap"),
        ([ACCOUNT | {"position": 1}], {"format": "fixed"}, "Remove its 'position'"),
        ([ACCOUNT], {"format": "fixed", "delimiter": ";"}, "no separator"),
    ],
)
def test_mistakes_in_the_config(scheme, settings, words):
    with pytest.raises(ConfigError, match=words):
        make_layout(scheme, **settings)


def test_any_text_is_cut_as_python_cuts_it():
    chance = random.Random(1)
    scheme = [ACCOUNT, MEMO | {"at": "9-12"}, {"name": "inner", "type": "STRING", "at": "2-3"}]
    for _ in range(40):
        lines = ["x" + "".join(chance.choices('ab é€😀,"', k=chance.randrange(15))) for _ in range(20)]
        expected = [tuple(line[a:b].strip() or None for a, b in ((0, 6), (8, 12), (1, 3))) for line in lines]
        content = chance.choice(["\n", "\r\n", "\r"]).join(lines)
        assert fixed(content, scheme, block=chance.choice([None, 70])).loaded == expected
