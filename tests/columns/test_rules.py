from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropload.columns.codes import ValueCode as Code
from dropload.columns.rule_values import check_pattern
from dropload.core.errors import ConfigError
from tests.columns.support import converter, outcomes, read
from tests.support.configs import make_layout

NO, LOW, HIGH, FORM = Code.NOT_ALLOWED, Code.BELOW_MINIMUM, Code.ABOVE_MAXIMUM, Code.WRONG_PATTERN
CASES = [
    ("STRING", {"enum": ("open", "shut")}, {"open": "open", "Open": NO, "open ": NO, "": NO}),
    ("INTEGER", {"enum": (1, 2.0, "3")}, {"01": 1, "2.0": 2, "3": 3, "4": NO, "x": Code.NOT_AN_INTEGER}),
    ("FLOAT", {"enum": (0, 0.1)}, {"-0": 0, "0,10": 0.1, "0.2": NO}),
    ("NUMERIC", {"enum": (0.1,)}, {"0.10": Decimal("0.1"), "0.100000001": NO}),
    ("BOOLEAN", {"enum": (True,)}, {"yes": True, "no": NO}),
    ("DATE", {"enum": ("2024-01-31",), "date_format": "d/M/yyyy"}, {"31/1/2024": date(2024, 1, 31), "1/1/2024": NO}),
    ("INTEGER", {"minimum": 0, "maximum": 2**53}, {"0": 0, "(1)": LOW, str(2**53): 2**53, str(2**53 + 1): HIGH}),
    ("NUMERIC", {"minimum": 0.1, "maximum": "0.3"}, {"0.1": Decimal("0.1"), "0.099999999": LOW, "0.300000001": HIGH}),
    ("DATE", {"maximum": "2024-01-31"}, {"2024-01-31": date(2024, 1, 31), "2024-02-01": HIGH}),
    ("TIMESTAMP", {"minimum": "2024-01-01", "timezone": "Europe/Berlin"},
     {"2024-01-01 00:00": datetime(2023, 12, 31, 23, tzinfo=UTC), "2023-12-31T22:59:59Z": LOW}),
    ("STRING", {"pattern": r"\d{2}|[A-Z]"}, {"12": "12", "A": "A", "123": FORM, "12A": FORM, "12\n": FORM}),
    ("STRING", {"pattern": r"(?i)\p{L}+"}, {"Zoë": "Zoë", "Zo3": FORM}),
    ("STRING", {"pattern": "(a+)+"}, {"aa": "aa", "a" * 100_000 + "b": FORM}),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "rules", "expected"), CASES)
def test_rules_hold_typed_values_and_let_null_pass(kind, rules, expected):
    assert read(kind, [*expected, None], **rules) == [*expected.values(), None]


def test_rules_hold_values_that_arrive_typed():
    converted = converter("FLOAT", minimum=0).convert_typed(pa.array([1.0, -1.0, float("nan")]))
    assert outcomes(converted) == [1, LOW, LOW]


@pytest.mark.parametrize(
    ("kind", "rules", "text", "words"),
    [
        ("STRING", {"enum": ("open", "shut")}, "opne", "only open, shut. Did you mean 'open'?"),
        ("INTEGER", {"minimum": 0}, "-1", "minimum, 0. Correct it. Or have `minimum`"),
        ("DATE", {"maximum": "2024-01-31"}, "2025-01-01", "maximum, 2024-01-31. Correct it. Or have `maximum`"),
        ("STRING", {"pattern": "[A-Z]+"}, "x", "[A-Z]+. Correct it. Or have `pattern`"),
    ],
)
def test_a_refusal_gives_the_rule(kind, rules, text, words):
    assert words in converter(kind, **rules).explain(text).message.text


@pytest.mark.parametrize(
    ("kind", "own", "words"),
    [
        ("STRING", {"unit": "%"}, "Only INTEGER, FLOAT and NUMERIC columns take a 'unit'"),
        ("FLOAT", {"unit": "-"}, "part of the number"),
        ("FLOAT", {"unit": "000"}, "part of the number"),
        ("STRING", {"minimum": 0}, "take a 'minimum'"),
        ("INTEGER", {"pattern": "1"}, "Only STRING columns"),
        ("JSON", {"enum": ["1"]}, "take an 'enum'"),
        ("JSON", {"unique": True}, "take a 'unique'"),
        ("INTEGER", {"enum": ["one"]}, "v: enum: one does not suit"),
        ("INTEGER", {"enum": [True]}, "true does not suit"),
        ("INTEGER", {"minimum": 0.5}, "a whole number"),
        ("INTEGER", {"maximum": 2**63}, "a whole number"),
        ("FLOAT", {"maximum": "NaN"}, "a number"),
        ("NUMERIC", {"maximum": 1e-10}, "9 decimal places"),
        ("STRING", {"enum": [1]}, "in quotes"),
        ("DATE", {"minimum": "31/01/2024"}, "ISO 8601"),
        ("DATE", {"minimum": 20240131}, "ISO 8601"),
        ("INTEGER", {"minimum": 2, "maximum": 1}, "no value could load"),
        ("STRING", {"pattern": "(?=a)b"}, "no lookaround"),
        ("STRING", {"pattern": "a)|(b"}, "v: pattern"),
        ("STRING", {"from_path": "dt=.*"}, "one group"),
        ("STRING", {"from_path": "(a)(b)"}, "has 2"),
        ("STRING", {"from_path": "("}, "not a regular expression"),
        ("STRING", {"from_path": "(a)", "source": "b"}, "not in the file"),
        ("STRING", {"from_path": "(a)", "unique": True}, "cannot be 'unique'"),
        ("STRING", {"may_be_absent": True, "required": True}, "cannot be 'may_be_absent'"),
        ("DATE", {"date_format": "epoch_milis"}, "Did you mean 'epoch_millis'"),
        ("DATE", {"date_format": ["epoch_millis", "epoch_seconds"]}, "different days"),
        ("DATE", {"date_format": ["yyyyMMdd", "excel_serial"]}, "different days"),
    ],
)
def test_a_setting_that_does_not_suit_its_column_is_a_config_error(kind, own, words):
    with pytest.raises(ConfigError) as raised:
        make_layout([{"name": "id", "type": "INTEGER"}, {"name": "v", "type": kind, **own}])
    assert words in str(raised.value)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"a1()[]^|*+?-:=\\Zd", "{999}", "{1001}", "{,2}", "(?:", "[:x:]"]), max_size=7))
def test_a_pattern_that_the_config_takes_compiles_in_re2(pieces):
    pattern = "".join(pieces)
    try:
        check_pattern(pattern)
    except ConfigError:
        return
    assert len(pc.match_substring_regex(pa.array(["a"]), f"^(?:{pattern})$")) == 1
