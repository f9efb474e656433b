import hashlib
import hmac
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropload.columns.anonymize import anonymized
from dropload.columns.arrays import arrow_type
from dropload.columns.codes import ValueCode as Code
from dropload.columns.plain_types import without_excel_wrapper
from dropload.core.scheme import ColumnType
from tests.columns.support import converter, outcomes, read
from tests.support.configs import KEY

VALUES = {
    "STRING": [("04101", "04101"), ("NA", "NA"), ("", ""), (" a ", " a "), (None, None)],
    "INTEGER": [
        ("007", 7), ("-7", -7), ("+12.0", 12), ("12,00", 12), (" 7\u00a0", 7), ("−7", -7), ("1e+05", 100_000),
        ("1,234,567", 1_234_567), ("1.234.567", 1_234_567), ("1 234", 1234), ("1,234.00", 1234),
        ("9007199254740993", 9007199254740993), ("9223372036854775807", 2**63 - 1), ("-9223372036854775808", -(2**63)),
        ("0" * 50 + "1", 1), ("1.23456789012E+11", 123456789012), ("12,34,567", 1_234_567),
        ("", None), (" N/A ", None), ("\\N", None),
        ("9223372036854775808", Code.OUT_OF_RANGE), ("-9223372036854775809", Code.OUT_OF_RANGE),
        ("9" * 60, Code.OUT_OF_RANGE), ("1e9999", Code.OUT_OF_RANGE), ("1.23457E+15", Code.LOST_DIGITS),
        ("12.5", Code.NOT_AN_INTEGER), ("0x1F", Code.NOT_AN_INTEGER), ("-", Code.NOT_AN_INTEGER),
        ("--1", Code.NOT_AN_INTEGER), ("1-2", Code.NOT_AN_INTEGER), ("1_000", Code.NOT_AN_INTEGER),
        ("١٢", Code.NOT_AN_INTEGER), ("12 34", Code.NOT_AN_INTEGER), ("1\n2", Code.NOT_AN_INTEGER),
        ("1.000", Code.AMBIGUOUS_NUMBER), ("1,000", Code.AMBIGUOUS_NUMBER), ("1.234", Code.AMBIGUOUS_NUMBER),
    ],
    "FLOAT": [
        ("0.673", 0.673), ("0,673", 0.673), ("12,5", 12.5), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1.234", 1.234),
        ("1234,567", 1234.567), ("1'234.5", 1234.5), ("1\u202f234,5", 1234.5), (".5", 0.5),
        ("5.", 5), ("1,5E-3", 0.0015),
        ("0e999", 0), ("NULL", None), ("1,234", Code.AMBIGUOUS_NUMBER), ("-1,234", Code.AMBIGUOUS_NUMBER),
        ("1e999", Code.OUT_OF_RANGE), ("1e-999", Code.OUT_OF_RANGE), ("9" * 400, Code.OUT_OF_RANGE),
        ("nan", Code.NOT_A_NUMBER), ("Infinity", Code.NOT_A_NUMBER), ("1,23.4", Code.NOT_A_NUMBER),
        ("1.2.3", Code.NOT_A_NUMBER), ("5%", Code.NOT_A_NUMBER), (".", Code.NOT_A_NUMBER),
    ],
    "NUMERIC": [
        ("9" * 29 + ".999999999", Decimal("9" * 29 + ".999999999")), ("0.1" + "0" * 60, Decimal("0.1")),
        ("1.5e3", 1500), ("1e-9", Decimal("1e-9")), ("-.5", Decimal("-0.5")), ("1.234,5", Decimal("1234.5")),
        ("1" + "0" * 29, Code.OUT_OF_RANGE), ("4" * 34, Code.OUT_OF_RANGE), ("1e29", Code.OUT_OF_RANGE),
        ("0.0000000001", Code.TOO_PRECISE), ("1e-10", Code.TOO_PRECISE), ("x", Code.NOT_A_NUMBER),
    ],
    "BOOLEAN": [
        ("Yes", True), ("tRUE", True), ("t", True), ("1", True), (" n ", False), ("0", False), ("NA", None),
        ("2", Code.NOT_A_BOOLEAN), ("on", Code.NOT_A_BOOLEAN),
    ],
    "ARRAY<STRING>": [
        ('["a", ""]', ["a", ""]), ('[1.50, true, "\\u00e9"]', ["1.50", "true", "é"]), ("[]", []), (None, []),
        ("null", []), ('["a", null]', Code.NOT_A_LIST), ('[["a"]]', Code.NOT_A_LIST), ("a,b", Code.NOT_A_LIST),
        ('"a"', Code.NOT_A_LIST), ('["a"] ["b"]', Code.NOT_A_LIST), ("[" * 100_000, Code.NOT_A_LIST),
    ],
    "JSON": [
        ('{"a": 1.50}', '{"a": 1.50}'), ('"NA"', '"NA"'), ("null", None),
        ("[" * 500 + "]" * 500, "[" * 500 + "]" * 500),
        ("{'a': 1}", Code.NOT_JSON), ("NaN", Code.NOT_JSON), ("1 2", Code.NOT_JSON), ('"\\ud800"', Code.NOT_JSON),
        ("[" * 501 + "]" * 501, Code.NOT_JSON), ("[" * 100_000, Code.NOT_JSON),
        *((kept, kept) for kept in (
            "[67.174118, 51.4166919]", "[9999999999999999999, -9223372036854775808]", "[0.30000000000000004, 1e300]",
            "0.10000000000000001", '{"id": "12345678901234567890"}', '["a:12345678901234567890"]', "[0e999]",
            "100000000000000000000", "1.5" + "0" * 30,
        )),
        *((altered, Code.TOO_PRECISE) for altered in (
            '{"id": 12345678901234567890}', "[1,\n-9223372036854775809]", "18446744073709551616", "[1e400]", "1e-400",
            "0.12345678901234567891", "9" * 5000, "[1e99999999999999999999]",
        )),
    ],
}  # fmt: skip


@pytest.mark.parametrize("kind", VALUES)
def test_values_alone_and_together(kind):
    texts, expected = zip(*VALUES[kind], strict=True)
    assert read(kind, texts) == list(expected)
    assert [read(kind, [text])[0] for text in texts] == list(expected)
    assert outcomes(converter(kind).convert(pa.array(["x", *texts])[1:])) == list(expected)


@pytest.mark.parametrize("kind", VALUES)
def test_every_refusal_is_explained(kind):
    for text, code in VALUES[kind]:
        if isinstance(code, Code):
            explanation = converter(kind).explain(text)
            assert explanation.code is code
            assert explanation.message.cause
            assert explanation.message.for_sender


@pytest.mark.parametrize("kind", ColumnType)
@pytest.mark.parametrize("texts", [[], [None, None], ["", None]])
def test_blocks_with_no_values_have_the_declared_type(kind, texts):
    converted = converter(kind.value).convert(pa.array(texts, pa.string()))
    assert (converted.values.type, len(converted.values), len(converted.bad)) == (arrow_type(kind), len(texts), 0)


@pytest.mark.parametrize(
    ("decimal", "expected"),
    [(".", [1234, 1.234, Code.WRONG_DECIMAL_MARK, 12.5]), (",", [1.234, 1234, 12.5, Code.WRONG_DECIMAL_MARK])],
)
def test_decimal_leaves_one_reading(decimal, expected):
    assert read("FLOAT", ["1,234", "1.234", "12,5", "12.5"], decimal=decimal) == expected


def test_an_ambiguous_number_names_the_setting_for_each_reading():
    assert (
        '`decimal` set to "." for the first or "," for the second' in converter("FLOAT").explain("1,234").message.text
    )


@pytest.mark.parametrize(
    ("kind", "decimal", "expected"),
    [("INTEGER", ",", [1, 1000, None]), ("FLOAT", ",", [1, 1000, None]), ("NUMERIC", ".", [1, 1, None])],
)
def test_real_numbers_have_a_point_whatever_the_setting(kind, decimal, expected):
    texts = pa.array(["1.000", "1.000", None])
    assert outcomes(converter(kind, decimal=decimal).convert(texts, np.array([True, False, False]))) == expected


def test_real_numbers_are_never_ambiguous():
    converted = converter("INTEGER").convert(pa.array(["1.000", "2.0", "1.5e12", "1.5e17"]), numbers=True)
    assert outcomes(converted) == [1, 2, 1_500_000_000_000, Code.LOST_DIGITS]
    assert not converted.flags


def test_null_values_replace_the_usual_markers_in_every_column():
    texts = ["-1", " -1 ", "NA", "", None]
    assert read("INTEGER", texts, null_values=("-1",)) == [None, None, Code.NOT_AN_INTEGER, None, None]
    assert read("STRING", texts, null_values=("-1",)) == [None, " -1 ", "NA", "", None]
    assert read("STRING", texts, null_values=("",)) == ["-1", " -1 ", "NA", None, None]
    assert read("INTEGER", ["NA"], null_values=()) == [Code.NOT_AN_INTEGER]


def test_required():
    missing = Code.MISSING_VALUE
    assert read("INTEGER", ["1", None, "NA", "x"], required=True) == [1, missing, missing, Code.NOT_AN_INTEGER]
    assert read("STRING", ["", None], required=True) == ["", missing]
    assert read("ARRAY<STRING>", ["[]", None], required=True) == [[], missing]


@pytest.mark.parametrize(
    ("kind", "texts", "hashed"),
    [
        ("INTEGER", ["1200", "+1 200.0", "01200"], "1200"),
        ("FLOAT", ["1200", "1.2e3"], "1200"),
        ("FLOAT", ["0", "-0.0"], "0"),
        ("FLOAT", ["1e-7", "0.00000010"], "0.0000001"),
        ("NUMERIC", ["-12.5", "(12.50)"], "-12.5"),
        ("BOOLEAN", ["Y", "true"], "true"),
        ("DATE", ["0999-01-31", "09990131"], "0999-01-31"),
        ("TIMESTAMP", ["2024-01-31 10:00", "2024-01-31T11:00+01:00"], "2024-01-31T10:00:00Z"),
        ("TIMESTAMP", ["2024-01-31 10:00:00.5"], "2024-01-31T10:00:00.500000Z"),
        ("ARRAY<STRING>", ['["é", 1]', '["\\u00e9","1"]'], '["é","1"]'),
        ("JSON", ['{"b": 1, "a": []}', '{"a":[],"b":1}'], '{"a":[],"b":1}'),
    ],
)
def test_any_type_is_anonymized_by_one_text_for_each_value(kind, texts, hashed):
    digest = hmac.new(KEY.encode(), hashed.encode(), hashlib.sha256).hexdigest()
    assert read(kind, [*texts, None], anonymize=True) == [digest] * len(texts) + [None]


def test_a_value_is_checked_before_it_is_anonymized():
    assert read("INTEGER", ["x", "-1"], anonymize=True, minimum=0) == [Code.NOT_AN_INTEGER, Code.BELOW_MINIMUM]


def test_excels_wrapper_is_taken_off_whole_cells_only():
    cells = pa.array(['="01234"', '=""', '="5"" nail"', '="a"&"b"', '="', "=1+1", None])
    assert without_excel_wrapper(cells).to_pylist() == ["01234", "", '5" nail', '="a"&"b"', '="', "=1+1", None]


def test_anonymize_hashes_under_the_key_and_keeps_null():
    hashed = hmac.new(KEY.encode(), b"555-0100", hashlib.sha256).hexdigest()
    assert read("STRING", ["555-0100", None, "555-0100"], anonymize=True) == [hashed, None, hashed]
    assert outcomes(converter("STRING", anonymize=True).convert_typed(pa.array([12]))) == read(
        "STRING", ["12"], anonymize=True
    )


@given(st.binary(min_size=16, max_size=200), st.lists(st.text(), max_size=4))
def test_anonymize_is_hmac_sha256(key, texts):
    expected = [hmac.new(key, text.encode(), hashlib.sha256).hexdigest() for text in texts]
    assert anonymized(pa.array(texts, pa.string()), ColumnType.STRING, key).to_pylist() == expected


@given(st.lists(st.decimals(-(10**28), 10**28, places=9), min_size=1), st.sampled_from(["{:f}", "{:,f}", "{:e}"]))
def test_numeric_is_exact(numbers, form):
    assert read("NUMERIC", [form.format(number) for number in numbers], decimal=".") == numbers
