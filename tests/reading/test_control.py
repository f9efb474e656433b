"""Counts, sums and checksums that a sender states, in the file or in a companion."""

import gzip
import hashlib
import io
import random
from decimal import Decimal

import pytest

from dropload.core.errors import ConfigError
from dropload.reading.file import read_file
from tests.reading.reader import parquet, read, workbook
from tests.reading.test_whole_table import columns, zipped
from tests.support.configs import NOW, make_layout

MONEY = "id:INTEGER, amount:NUMERIC"
TRAILER = {"footer_rows": 1, "control": {"pattern": r"^TRL[,;](?P<rows>\d+)[,;](?P<amount>.+)"}}


def codes(verdict):
    return [] if verdict.ok else [problem.code for problem in verdict.problems]


@pytest.mark.parametrize("block", [None, 4])
@pytest.mark.parametrize(
    ("kind", "body", "agrees"),
    [
        ("NUMERIC", "1;10.00\n2;20.50\nTRL;2;30.50", True),
        ("NUMERIC", "1;10.00\n2;20.50\nTRL;0002;+000030.5", True),
        ("NUMERIC", "1;10.00\n2;20.50\nTRL;2;30.51", False),
        ("NUMERIC", "1;10.00\n2;20.504\nTRL;2;30.50", False),
        ("NUMERIC", "1;10.00\n2;20.50\nTRL;3;30.50", False),
        ("NUMERIC", "1;10.00\n2;20.50\nTRL;2;none", False),
        ("NUMERIC", "1;10.00\n2;20.50\nThe end", False),
        ("NUMERIC", "1;1.000,00\n2;234,50\nTRL;2;1.234,50", True),
        ("NUMERIC", '1;1000\n2;234.50\nTRL;2;"1,234.50";;', True),
        ("NUMERIC", "1;-10.00\n2;\nTRL;2;(10.00)", True),
        ("NUMERIC", "x;10.00\n2;20.50\nTRL;2;30.50", True),
        ("NUMERIC", "TRL;0;0.00", True),
        ("FLOAT", "1;0.1\n2;0.2\nTRL;2;0.3", True),
        ("FLOAT", "1;0.1\n2;0.2049\nTRL;2;0.30", True),
        ("FLOAT", "1;0.1\n2;0.21\nTRL;2;0.30", False),
        ("INTEGER", f"1;{2**63 - 1}\n2;{2**63 - 1}\nTRL;2;{2**64 - 2}", True),
        ("INTEGER", "1;9000000000\n2;1000000007\nTRL;2;0000000007", True),
        ("INTEGER", "1;10\n2;7\nTRL;2;7", False),
    ],
)
def test_a_trailer(kind, body, agrees, block):
    outcome = read(f"id;amount\n{body}\n", f"id:INTEGER, amount:{kind}", block=block, max_bad_rows=1, **TRAILER)
    assert codes(outcome.verdict) == ([] if agrees else ["control-mismatch"])


def test_random_files_agree_until_a_row_is_lost():
    chance = random.Random(1)
    for _ in range(20):
        amounts = [
            Decimal(chance.randint(1, 10**9)) / 100 * chance.choice((1, -1)) for _ in range(chance.randint(1, 60))
        ]
        rows = [f"{at},{amount}\n" for at, amount in enumerate(amounts)]
        settings = {"footer_rows": 1, "control": {"pattern": "^SUM,(?P<amount>.+)"}, "block": chance.choice((30, None))}
        scheme = f"id:INTEGER, amount:{chance.choice(('FLOAT', 'NUMERIC'))}"
        for kept, wanted in ((rows, []), (rows[1:], ["control-mismatch"])):
            assert (
                codes(read(f"id,amount\n{''.join(kept)}SUM,{sum(amounts):.2f}\n", scheme, **settings).verdict) == wanted
            )


def test_each_pattern_must_match_a_title_comment_or_footer():
    control = {"pattern": [r"^Rows: (?P<rows>\d+)", r"^# sum (?P<amount>.+)", "^END"]}
    settings = {"control": control, "comment": "#", "footer_rows": 1}
    whole = "Rows: 1\nid,amount\n1,5\n# sum 5\nEND\n"
    assert read(whole, MONEY, **settings).loaded == [(1, 5)]
    for part in ("Rows", "sum", "END"):
        assert read(whole.replace(part, "x"), MONEY, **settings).refusal.code == "control-mismatch"


def test_a_workbook_and_each_part_of_a_zip_have_their_own_trailer():
    rows = [("id", "amount"), (1, 0.1), (2, 0.2)]
    assert len(read(workbook([*rows, ("TRL", 2, 0.1 + 0.2)]), MONEY, "t.xlsx", **TRAILER).loaded) == 2
    problem = read(workbook([*rows, ("TRL", 2, 0.4)]), MONEY, "t.xlsx", **TRAILER).refusal
    assert (problem.line, problem.column) == (4, "amount")
    assert "adds up to 0.3, but the file gives its sum as 0.4" in problem.message
    parts = zipped("id,amount\n1,5\nTRL,1,5\n", "id,amount\n2,6\nTRL,1,6\n")
    assert len(read(parts, MONEY, "t.zip", **TRAILER).loaded) == 2


def test_an_anonymized_column_is_summed_but_never_quoted():
    scheme = columns(id="INTEGER", amount=("INTEGER", {"anonymize": True}))
    assert read("id,amount\n1,555\nTRL,1,555\n", scheme, **TRAILER).verdict.ok
    verdict = read("id,amount\n1,555\nTRL,1,5556\n", scheme, **TRAILER).verdict
    assert codes(verdict) == ["control-mismatch"]
    assert "555" not in repr(verdict)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(b"id,amount\n1,5\n2,6\n", mtime=0)),
        ("t.zip", zipped("id,amount\n1,5\n", "id,amount\n2,6\n")),
        ("t.json", b'[{"id": 1, "amount": 5}, {"id": 2, "amount": 6}]'),
        ("t.parquet", parquet(id=[1, 2], amount=[5, 6])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_companion_describes_the_bytes_and_all_the_parts(name, content):
    patterns = [r"^rows=(?P<rows>\d+)\nsum=(?P<amount>.+)", r"^md5=(?P<md5>\w+)$", r"^(?P<sha256>\w{64})"]
    layout = make_layout(MONEY, control={"file": "{stem}.ctl", "pattern": patterns})
    md5, sha256 = hashlib.md5(content).hexdigest().upper(), hashlib.sha256(content).hexdigest()
    right = f"\ufeffrows=2\r\nsum=11\r\nmd5={md5}\r\n{sha256}  {name}\r\n"

    def read_with(companion):
        options = {"now": NOW, "on_rows": lambda *_: None, "open_seekable": lambda: io.BytesIO(content)}
        return codes(read_file(io.BytesIO(content), name, layout, companion=companion, **options))

    assert read_with(right) == read_with(None) == []
    for stated, wrong in (("rows=2", "rows=1"), ("sum=11", "sum=5"), (md5, "0" * 32), (sha256, "0" * 64), (right, "")):
        assert read_with(right.replace(stated, wrong)) == ["control-mismatch"]


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("(?P<amont>.+)", "amount"),
        ("(?P<name>.+)", "no sum"),
        ("(?P<md5>.+)", "companion"),
        (r"TRL,(\d+)", "No group has a name"),
        ("(", "not a regular expression"),
    ],
)
def test_patterns_that_cannot_work(pattern, words):
    with pytest.raises(ConfigError, match=words):
        make_layout(f"{MONEY}, name:STRING", control={"pattern": pattern})


@pytest.mark.parametrize(("stated", "wanted"), [("000012295", []), ("122.95", []), ("000012296", ["control-mismatch"])])
def test_a_fixed_width_trailer_has_the_columns_scale(stated, wanted):
    scheme = columns(account=("STRING", {"at": "1-3"}), amount=("NUMERIC", {"at": "4-10", "scale": 2}))
    settings = {"format": "fixed", "footer_rows": 1, "control": {"pattern": r"^T(?P<rows>\d{2})(?P<amount>.+)"}}
    assert codes(read(f"AB10012345\nAB2-000050\nT02{stated}\n", scheme, "t.txt", **settings).verdict) == wanted


def test_a_stated_sum_is_shown_with_its_implied_decimal_places():
    scheme = columns(id="INTEGER", amount=("NUMERIC", {"scale": 2}))
    problem = read("id,amount\n1,0001050\nTRL,1,0002075\n", scheme, **TRAILER).refusal
    assert "adds up to 10.5, but the file gives its sum as 20.75." in problem.message
