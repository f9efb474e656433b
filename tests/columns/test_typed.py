from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from dropload.columns.codes import ValueCode as Code
from dropload.columns.typed import as_text
from tests.columns.support import converter, outcomes

at = datetime.fromisoformat
NAIVE, BERLIN = pa.timestamp("ms"), pa.timestamp("ns", "Europe/Berlin")
ID = UUID("0123abcd-4567-89ef-fedc-ba9876543210")

CASES = [
    (pa.int8(), -7, "INTEGER", -7),
    (pa.uint64(), 2**63 - 1, "INTEGER", 2**63 - 1),
    (pa.uint64(), 2**63, "INTEGER", Code.OUT_OF_RANGE),
    (pa.int64(), 2**53 + 1, "FLOAT", Code.TOO_PRECISE),
    (pa.uint64(), 2**64 - 1, "FLOAT", Code.TOO_PRECISE),
    (pa.int64(), -(2**63), "FLOAT", -(2.0**63)),
    (pa.int64(), 1, "BOOLEAN", True),
    (pa.int64(), 2, "BOOLEAN", Code.NOT_A_BOOLEAN),
    (pa.int64(), 20240131, "DATE", date(2024, 1, 31)),
    (pa.int64(), 45322, "DATE", Code.NOT_A_DATE),
    (pa.float64(), 12.0, "INTEGER", 12),
    (pa.float64(), 12.5, "INTEGER", Code.NOT_AN_INTEGER),
    (pa.float64(), float("nan"), "INTEGER", Code.NOT_AN_INTEGER),
    (pa.float64(), 2.0**53, "INTEGER", Code.LOST_DIGITS),
    (pa.float64(), 1e30, "INTEGER", Code.OUT_OF_RANGE),
    (pa.float64(), 1.234, "NUMERIC", Decimal("1.234")),
    (pa.float64(), 0.1 + 0.2, "NUMERIC", Code.TOO_PRECISE),
    (pa.float64(), 12345678901234.0, "STRING", "12345678901234"),
    (pa.float32(), 0.5, "FLOAT", 0.5),
    (pa.decimal128(10, 3), Decimal("1.000"), "INTEGER", 1),
    (pa.decimal128(38, 18), Decimal("1e-9"), "NUMERIC", Decimal("1e-9")),
    (pa.decimal256(50, 0), Decimal("4" * 34), "NUMERIC", Code.OUT_OF_RANGE),
    (pa.decimal128(10, 2), Decimal("-1.50"), "NUMERIC", Decimal("-1.5")),
    (pa.decimal128(38, 9), Decimal(0), "STRING", "0.000000000"),
    (pa.decimal128(38, 9), Decimal("-1e-9"), "STRING", "-0.000000001"),
    (pa.decimal128(38, 18), Decimal("1e-10"), "NUMERIC", Code.TOO_PRECISE),
    (pa.decimal128(38, 18), Decimal("0.1"), "FLOAT", 0.1),
    (pa.decimal128(38, 0), Decimal("9" * 29), "NUMERIC", Decimal("9" * 29)),
    (pa.decimal128(38, 0), Decimal(-(10**29)), "NUMERIC", Code.OUT_OF_RANGE),
    (pa.decimal128(38, 0), Decimal(2**119), "NUMERIC", Code.OUT_OF_RANGE),
    (pa.decimal128(38, 10), Decimal(-(2**63)), "INTEGER", -(2**63)),
    (pa.decimal128(38, 10), Decimal(2**63), "INTEGER", Code.OUT_OF_RANGE),
    (pa.decimal128(38, 0), Decimal(2**64 + 5), "INTEGER", Code.OUT_OF_RANGE),
    (pa.decimal128(38, 10), Decimal("1.5"), "INTEGER", Code.NOT_AN_INTEGER),
    (pa.decimal256(76, 38), Decimal("-12.5"), "NUMERIC", Decimal("-12.5")),
    (pa.decimal32(9, 2), Decimal("1234567.50"), "NUMERIC", Decimal("1234567.5")),
    (pa.decimal64(18, 2), Decimal("12.00"), "INTEGER", 12),
    (pa.bool_(), True, "STRING", "true"),
    (pa.bool_(), True, "INTEGER", Code.NOT_AN_INTEGER),
    (pa.large_string(), "1,234", "FLOAT", Code.AMBIGUOUS_NUMBER),
    (pa.dictionary(pa.int8(), pa.string()), "12", "INTEGER", 12),
    (pa.binary(), "é".encode(), "STRING", "é"),
    (pa.binary(), b"\xff", "STRING", Code.WRONG_KIND),
    (pa.uuid(), ID.bytes, "STRING", str(ID)),
    (pa.null(), None, "DATE", None),
    (pa.time32("s"), time(9, 30), "STRING", "09:30:00"),
    (pa.duration("s"), timedelta(seconds=90), "STRING", "PT90S"),
    (pa.date64(), date(2024, 1, 31), "DATE", date(2024, 1, 31)),
    (pa.date32(), date(2024, 1, 31), "TIMESTAMP", at("2024-01-31T05:00Z")),
    (pa.date32(), 3_000_000, "DATE", Code.OUT_OF_RANGE),
    (pa.date32(), date(2024, 1, 31), "JSON", '"2024-01-31"'),
    (NAIVE, at("2045-07-01 12:00:00.5"), "TIMESTAMP", at("2045-07-01T16:00:00.5Z")),
    (NAIVE, at("2024-11-03 01:30"), "TIMESTAMP", at("2024-11-03T06:30Z")),
    (NAIVE, at("2024-03-10 02:30"), "TIMESTAMP", Code.SKIPPED_TIME),
    (NAIVE, at("1969-12-31"), "DATE", date(1969, 12, 31)),
    (NAIVE, at("2024-01-31 10:00"), "DATE", Code.TOO_PRECISE),
    (NAIVE, at("2024-01-31 10:00:10.50"), "STRING", "2024-01-31T10:00:10.5"),
    (pa.timestamp("s"), 2**62, "TIMESTAMP", Code.OUT_OF_RANGE),
    (BERLIN, at("2024-01-30T23:00Z"), "TIMESTAMP", at("2024-01-30T23:00Z")),
    (BERLIN, at("2024-01-30T23:00Z"), "DATE", date(2024, 1, 31)),
    (BERLIN, 1, "TIMESTAMP", Code.TOO_PRECISE),
    (pa.timestamp("s", "-03:30"), at("2024-01-31T03:30Z"), "DATE", date(2024, 1, 31)),
    (pa.timestamp("s", "No/Where"), 0, "DATE", date(1970, 1, 1)),
    (pa.list_(pa.field("element", pa.string())), ["a"], "ARRAY<STRING>", ["a"]),
    (pa.large_list(pa.large_string()), ["a", "é"], "ARRAY<STRING>", ["a", "é"]),
    (pa.list_(pa.int64()), [1, 2], "ARRAY<STRING>", ["1", "2"]),
    (pa.list_(pa.string()), ["a", None], "ARRAY<STRING>", Code.NOT_A_LIST),
    (pa.list_(pa.string()), ["a"], "STRING", Code.WRONG_KIND),
    (pa.list_(pa.float64()), [float("inf")], "JSON", Code.WRONG_KIND),
    (pa.struct({"a": pa.decimal128(5, 2)}), {"a": Decimal("1.50")}, "JSON", '{"a":1.50}'),
    (pa.map_(pa.string(), pa.int64()), [("a", 1)], "JSON", '{"a":1}'),
    (pa.map_(pa.string(), pa.int64()), [], "JSON", "{}"),
    (pa.map_(pa.string(), pa.int64()), [("a", 1), ("a", 2)], "JSON", Code.WRONG_KIND),
    (pa.list_(pa.map_(pa.string(), pa.int64())), [[("a", None)]], "JSON", '[{"a":null}]'),
    (pa.list_(pa.map_(pa.string(), pa.int64())), [[("a", 1), ("a", 2)]], "JSON", Code.WRONG_KIND),
    (pa.list_(pa.date32()), [3_000_000], "JSON", Code.WRONG_KIND),
]


@pytest.mark.parametrize(("given", "value", "kind", "expected"), CASES)
def test_exact_or_refused(given, value, kind, expected):
    column = converter(kind, timezone="America/New_York")
    array = pa.array([None, value, None], given)[1:]
    assert outcomes(column.convert_typed(array)) == [expected, [] if kind == "ARRAY<STRING>" else None]
    if isinstance(expected, Code):
        assert column.explain(as_text(array)[0].as_py(), expected).message.cause


def test_null_values_and_required_apply():
    column = converter("INTEGER", required=True, null_values=("-1",))
    assert outcomes(column.convert_typed(pa.array([1, -1]))) == [1, Code.MISSING_VALUE]


@pytest.mark.parametrize(
    ("kind", "kept", "absent", "marker"),
    [
        ("DATE", date(2024, 1, 31), date(1900, 1, 1), "1900-01-01"),
        ("FLOAT", 1.5, float("nan"), "nan"),
        ("NUMERIC", Decimal("1.50"), Decimal("-9.99"), "-9.99"),
        ("BOOLEAN", True, False, "false"),
    ],
)
def test_a_null_value_is_found_in_each_type(kind, kept, absent, marker):
    column = converter(kind, null_values=("NA", marker))
    assert outcomes(column.convert_typed(pa.array([kept, absent]))) == [kept, None]


def test_a_value_with_no_text_spoils_no_other():
    days = pa.array([[0], [3_000_000], None], pa.list_(pa.date32()))
    assert outcomes(converter("JSON").convert_typed(days)) == ['["1970-01-01"]', Code.WRONG_KIND, None]
