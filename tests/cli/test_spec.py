"""`dropload spec`: what it tells a sender, and that its sample loads."""

import re

import pytest

from dropload.app.spec.text import spec_of

TYPES = ["STRING", "INTEGER", "FLOAT", "NUMERIC", "BOOLEAN", "DATE", "TIME", "DATETIME", "TIMESTAMP", "JSON"]
EVERY_TYPE = [{"name": f"c{number}", "type": kind} for number, kind in enumerate([*TYPES, "ARRAY<STRING>"])]
MONEY = "id:INTEGER, amount:NUMERIC"


def column(kind, name="x", **settings):
    return {"name": name, "type": kind, **settings}


def only(kind, **settings):
    return {"scheme": [column("INTEGER", "id"), column(kind, **settings)]}


LEDGER = [
    column("STRING", "account", at="1-6", pattern=r"[A-Z]{2}\d{4}"),
    column("NUMERIC", "amount", at="7-13", scale=2),
    column("DATE", "day", at="14-21", date_format="yyyyMMdd"),
    column("INTEGER", "year", at="14-17"),
    column("STRING", "kind", at="23-23"),
    column("BOOLEAN", "flag", at="24-24"),
]
NESTED = [
    column("INTEGER", "id", source="@id"),
    column("STRING", "customer", source="who.name"),
    column("NUMERIC", "price"),
    column("STRING", "currency", source="price.@currency", enum=["EUR"]),
    column("ARRAY<STRING>", "tags", source="tag"),
]
PATTERNS = [
    r"[A-Z]{2}-\d{4}",
    r"[^@\s]+@[^@\s]+\.(com|org)",
    r"(?i)ab(c|d)+",
    r".*",
    r"\w+, \w+",
    r"[а-я]{3}",
    r"\p{L}+",
]
DATE_FORMATS = ["dd/MM/yyyy", "M/d/yy", "EEE, d MMM yyyy", "yyyyDDD", "excel_serial", ["dd.MM.yyyy", "MM/dd/yyyy"]]
TIME_FORMATS = ["dd/MM/yyyy hh:mm a", "yyyyMMdd'T'HHmmss.SSSXXX", "d MMM yy HH:mm Z", "epoch_millis", "excel_serial"]
NAMES = [
    "in/**/t-??.tsv",
    "t_{yyyyMMdd_HHmm}.csv",
    "{yyyy/MMM}/*",
    "t[0-9].*",
    "*.csv.gz",
    "t.zip",
    "*.json",
    "*.jsonl",
]
LOADING = [
    *({"scheme": EVERY_TYPE, "file_name": name} for name in [*NAMES, "*.xml"]),
    *({"scheme": EVERY_TYPE, "delimiter": mark, "decimal": ","} for mark in (",", ";", "\t", "||")),
    {"scheme": EVERY_TYPE, "header": False, "escape": "\\", "encoding": "utf-16"},
    {"scheme": MONEY, "quote": "", "skip_rows": 2, "skip_after_header": 1, "footer_rows": 2},
    {"scheme": [column("DATE", position=4), column("INTEGER", "id", position=2)], "header": False},
    *(only("STRING", pattern=pattern) for pattern in PATTERNS),
    *(only("DATE", date_format=pattern) for pattern in DATE_FORMATS),
    *(only("TIMESTAMP", date_format=pattern) | {"timezone": "Asia/Kolkata"} for pattern in TIME_FORMATS),
    only("DATE", date_format="EEEE d MMMM yyyy") | {"locale": "fr", "encoding": "cp1252"},
    only("TIME", date_format="HHmm", minimum="22:00:00"),
    only("STRING", pattern=r"[A-Z]\d", unique=True, source=["Order No.", "Order"]),
    only("STRING", enum=['a "b", c', "d"], unique=True),
    only("BOOLEAN", unique=True, required=True),
    only("INTEGER", minimum=1000, unique=True),
    only("INTEGER", maximum=-5),
    only("FLOAT", minimum=0.5, maximum=0.75),
    only("NUMERIC", enum=[1.5, 2], unit="kg"),
    only("DATE", minimum="2031-01-01", unique=True),
    only("TIMESTAMP", maximum="2001-01-01 00:00:00"),
    only("STRING", from_path=r"t_([A-Z]{3})\.csv") | {"file_name": "t_*.csv"},
    only("DATE", from_path=r"day=([\d-]{10})/") | {"file_name": "day=*/t.csv"},
    {"scheme": LEDGER, "format": "fixed", "skip_rows": 1, "footer_rows": 1, "row_count": r"^TRL(\d{6})"},
    {"scheme": LEDGER, "format": "fixed", "footer_rows": 1, "control": {"pattern": r"^T(?P<amount>\d{12})$"}},
    {"scheme": NESTED, "file_name": "*.xml", "records": "orders.order"},
    {"scheme": [column("JSON", "who"), *NESTED[1:3]], "file_name": "*.json", "records": "data.items"},
    {"scheme": "a:DATE, b:STRING", "insert_strategy": "upsert", "key": ["a", "b"]},
    {"scheme": "id:INTEGER, op:STRING", "insert_strategy": "upsert", "key": "id", "delete_when": "op = 'D'"},
    {"scheme": "a:DATE", "file_name": "t{yyyyMMdd}.csv", "insert_strategy": "replace_partitions", "partition_by": "a"},
    {"scheme": MONEY, "footer_rows": 1, "control": {"pattern": r"^TRL,(?P<rows>\d+),(?P<amount>\d+\.\d\d)"}},
    {"scheme": MONEY, "skip_rows": 1, "footer_rows": 1, "control": {"pattern": ["^HDR.*", r"^END (?P<id>\d+)"]}},
    {"scheme": MONEY, "comment": "#", "row_count": r"^# rows: (\d+)"},
    {"scheme": MONEY, "control": {"file": "{stem}.ctl", "pattern": [r"rows=(?P<rows>\d+)", r"md5=(?P<md5>\w{32})"]}},
    {"scheme": MONEY, "control": {"file": "{name}.done"}},
    {"scheme": MONEY, "file_name": "parts/*.csv", "wait_for": "_SUCCESS"},
    {"scheme": MONEY, "checks": {"positive": "MIN(amount) > 0"}, "derive": {"double": "amount * 2"}},
    {"scheme": MONEY, "variants": [{"from": "2020-01-01", "delimiter": ";", "decimal": ","}]},
]


@pytest.mark.parametrize("settings", LOADING, ids=lambda settings: str(LOADING.index(settings)))
def test_the_sample_loads(world, tmp_path, settings):
    world.one(**settings)
    folder = tmp_path / "sample"
    result = world.cli("spec", "t", "--save", str(folder))
    assert result.exit_code == 0, result.output
    for path in sorted((path for path in folder.rglob("*") if path.is_file()), key=lambda path: -path.stat().st_size):
        world.drop(path.relative_to(folder).as_posix(), path.read_bytes())
    (loaded,) = world.run().files
    assert (loaded.status, loaded.errors) == ("loaded", ())
    rows = world.deployment().warehouse.query("SELECT * FROM t")
    assert len(rows) == loaded.rows >= 1
    assert all(value is not None for row in rows for value in row.values())


def test_the_printed_sample_loads_too(world):
    world.one(EVERY_TYPE)
    name, text = re.search(r"`(\S+)`:\n\n```\n(.*)```", world.cli("spec", "t").stdout, re.DOTALL).groups()
    assert spec_of(world.deployment().config, "t", world.now).sample[0].content == text.encode()
    assert world.load(text, name).rows == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"file_name": "*.xlsx"},
        {"checks": {"enough": "COUNT(*) > 100"}},
        {"scheme": "code:STRING", "derive": {"number": "CAST(code AS INT64)"}},
        {"filter": "id > 1000", "insert_strategy": "replace"},
        {"format": "fixed", "scheme": [column("DATE", at="1-4")]},
        only("STRING", from_path="^elsewhere/(.*)"),
    ],
)
def test_where_no_sample_would_load_it_says_so(world, tmp_path, settings):
    world.one(**settings)
    result = world.cli("spec", "t")
    assert (result.exit_code, "There is no sample, because" in result.stdout, "```" in result.stdout) == (
        0,
        True,
        False,
    )
    assert world.cli("spec", "t", "--save", str(tmp_path / "sample")).exit_code == 1


def test_it_tells_the_name_deadline_columns_and_rules_and_nothing_private(world):
    scheme = [
        column("INTEGER", "order_id", source="Order No.", required=True, minimum=1, description="As on the invoice."),
        column("STRING", "email", anonymize=True),
    ]
    feed = {
        "file_name": "orders_{yyyyMMdd}.csv",
        "description": "Yesterday's orders.",
        "scheme": scheme,
        "table": "private_table",
        "notify": ["private@example.com"],
        "alerts": ["env:PRIVATE_HOOK"],
        "expect": {"by": "0 9 * * 1-5", "lag": 1, "except": ["2026-08-25"]},
        "footer_rows": 1,
        "control": {"pattern": r"^TRL,(?P<rows>\d+)"},
    }
    world.configure({"orders": feed}, anonymize_key="env:PRIVATE_KEY", timezone="Europe/Berlin")
    text = world.cli("spec", "orders").stdout
    for wanted in (
        "Yesterday's orders.",
        "By Mon 2026-08-24 09:00 (Europe/Berlin): `orders_20260821.csv`\n- By Wed 2026-08-26",
        "`Order No.`: a whole number; required; at least 1. As on the invoice.",
        "<rows> is the number of rows",
        "\nTRL,3\n",
    ):
        assert wanted in text
    assert not re.search("private|anonym|order_id|footer_rows|env:", text, re.IGNORECASE)
    assert world.files() == []


def test_a_sample_is_never_saved_over_a_file_or_into_the_bucket(world, tmp_path):
    world.one()
    (tmp_path / "tsample.csv").write_text("mine")
    assert world.cli("spec", "t", "--save", str(tmp_path)).exit_code == 1
    assert (tmp_path / "tsample.csv").read_text() == "mine"
    assert world.cli("spec", "t", "--save", str(world.root / "bucket" / "in")).exit_code == 2


@pytest.mark.on_disk
def test_a_sample_that_derives_from_a_join_is_offered_once_the_joined_table_is_there(world):
    joined = {"join": [{"with": "names", "on": {"id": "id"}}], "derive": {"loud": "UPPER(name)"}}
    world.configure(
        {
            "names": {"file_name": "names.csv", "scheme": "id:INTEGER, name:STRING", "insert_strategy": "replace"},
            "t": {"file_name": "t*.csv", "scheme": "id:INTEGER", **joined},
        }
    )
    assert "There is no sample" in spec_of(world.deployment().config, "t", world.now).text
    world.load("id,name\n1,a\n", "names.csv")
    (sample,) = spec_of(world.deployment().config, "t", world.now).sample
    assert world.load(sample.content, sample.name).rows == 3
