import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from dropload.cli import main

SALES = "Zip Code;Amount;Paid on\n04101;12,5;31/01/2024\n10001;7;01/02/2024\n"
UNSURE = "id,paid\n1,01/02/2024\n"
CONFIG = Path("dropload.json")


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(name, content, *options):
    Path(name).write_text(content)
    return CliRunner().invoke(main, ["init", name, *options], catch_exceptions=False)


def integrations():
    return json.loads(CONFIG.read_text(encoding="utf-8-sig"))["integrations"]


def test_a_new_config_takes_the_sample():
    assert init("sales_2024-01.csv", SALES).exit_code == 0
    assert integrations() == {
        "sales": {
            "file_name": "sales_[0-9]*[0-9].csv",
            "scheme": [
                {"name": "zip_code", "type": "STRING", "source": "Zip Code"},
                {"name": "amount", "type": "NUMERIC"},
                {"name": "paid_on", "type": "DATE", "source": "Paid on"},
            ],
            "date_format": "dd/MM/yyyy",
            "decimal": ",",
            "lineage": True,
        }
    }
    assert CliRunner().invoke(main, ["check", "sales_2024-01.csv"]).exit_code == 0


@pytest.mark.parametrize(
    "existing",
    [
        "{}",
        '\ufeff{\r\n\t"timezone" : "Europe/Berlin"\r\n}\r\n',
        '{"integrations":{"a":{"file_name":"}.csv","scheme":"id:INTEGER"}},   "settings": {"integrations": "é"}}',
    ],
)
def test_an_existing_config_keeps_its_text_and_its_mode(existing):
    CONFIG.write_bytes(existing.encode())
    CONFIG.chmod(0o600)
    assert init("sales.csv", SALES).exit_code == 0
    characters = iter(CONFIG.read_bytes().decode())
    assert all(character in characters for character in existing), "only insertions"
    assert ("sales" in integrations(), CONFIG.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    ("existing", "words"),
    [
        ('{"integrations": {"Sales": {"file_name": "x.csv", "scheme": "id:INTEGER"}}}', "--name"),
        ('{"integrations": {"a": {"file_name": "x.csv", "table": "sales", "scheme": "id:INTEGER"}}}', "--name"),
        ('{"integrations": {"a": {"file_name": "*.csv", "scheme": "id:INTEGER"}}}', "already takes"),
        ('{"integrations": ', "not JSON"),
        ('{"buckets": "b"}', "unknown setting"),
    ],
)
def test_a_config_that_cannot_take_it_is_left_alone(existing, words):
    CONFIG.write_text(existing)
    result = init("sales.csv", SALES)
    assert (result.exit_code, CONFIG.read_text()) == (2, existing)
    assert words in result.output


@pytest.mark.parametrize("theirs", ["sales_1?.csv", "*_10.csv", "**/sales_2*.csv"])
def test_the_new_pattern_takes_no_files_from_another_integration(theirs):
    CONFIG.write_text(json.dumps({"integrations": {"eu": {"file_name": theirs, "scheme": "id:INTEGER"}}}))
    init("sales_7.csv", SALES)
    assert integrations()["sales"]["file_name"] in ("sales_[0-9].csv", "sales_7.csv")


@pytest.mark.parametrize(("existing", "warned"), [("{}", True), ('{"notify": "ops@example.com"}', False)])
def test_it_warns_when_nobody_would_hear(existing, warned):
    CONFIG.write_text(existing)
    assert ("Nobody will hear" in init("sales.csv", SALES).output) is warned


ORDERS = {
    "file_name": "orders.csv",
    "scheme": "id:INTEGER, name:STRING, qty:INTEGER, day:DATE",
    "date_format": "dd/MM/yyyy",
}
HEADER = "id,name,qty,day\n"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,name,qty,day,price\n1,a,2,31/01/2024,$5\n", "`price` is new in orders.csv, and holds NUMERIC"),
        ("id,qty,day\n1,2,31/01/2024\n", "`name` is missing"),
        ("id,Full name,qty,day\n1,a,2,31/01/2024\n", "`name` is named 'Full name'"),
        (HEADER + "1,a,2.5,31/01/2024\n", "`qty` becomes NUMERIC"),
        (HEADER + "1,a,2 pcs,31/01/2024\n", "`qty` is written in pcs"),
        (HEADER + "A-1,a,2,31/01/2024\nA-2,a,2,31/01/2024\n", "`id` becomes STRING"),
        (HEADER + "1,a,2,31 Jan 2024\n", "`day` has dates like dd MMM yyyy"),
        (HEADER + "1,a,2,01/31/2024\n", "writes its dates month first"),
        (HEADER + "1,a,2,31/01/2024\n2,b,-,31/01/2024\n\nPage 1 of 1\n", "needs `footer_rows` set to 1"),
        ("id~name~qty~day\n1~a~2~31/01/2024\n", "needs `delimiter`"),
    ],
)
def test_a_file_of_an_existing_integration_gets_an_edit_that_loads_it(content, words):
    CONFIG.write_text(before := json.dumps({"integrations": {"orders": ORDERS}}))
    shown = init("orders.csv", content)
    assert (shown.exit_code, CONFIG.read_text()) == (2, before)
    assert words in shown.output
    edit = json.loads(init("orders.csv", content, "--json").stdout)["edit"]
    CONFIG.write_text(json.dumps({"integrations": {"orders": ORDERS | edit}}))
    assert CliRunner().invoke(main, ["check", "orders.csv"]).exit_code == 0
    assert "needs no edit" in init("orders.csv", content).output


def test_with_no_terminal_it_says_what_it_cannot_tell():
    result = init("t.csv", UNSURE)
    assert (result.exit_code, integrations()["t"]["scheme"]) == (0, "id:INTEGER, paid:STRING")
    assert "day first (dd/MM/yyyy) or month first (MM/dd/yyyy)" in result.output


def test_an_option_answers_and_a_dry_run_writes_nothing():
    report = json.loads(init("t.csv", UNSURE, "--date-order", "mdy", "--dry-run", "--json").stdout)
    assert (report["settings"]["date_format"], report["undecided"], CONFIG.exists()) == ("MM/dd/yyyy", [], False)


def test_on_a_terminal_it_asks():
    Path("t.csv").write_text(UNSURE)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"dmy\nreplace\n")
    command = [sys.executable, "-c", "from dropload.cli import main; main()", "init", "t.csv"]
    subprocess.run(command, stdin=terminal, capture_output=True, check=True)
    os.close(keyboard)
    os.close(terminal)
    assert (integrations()["t"]["date_format"], integrations()["t"]["insert_strategy"]) == ("dd/MM/yyyy", "replace")


def test_a_sample_with_a_broken_row_gets_a_config_and_the_remedy():
    result = init("t.csv", "id,name\n1,a\n2,b\n4\n")
    assert (result.exit_code, integrations()["t"]["scheme"]) == (1, "id:INTEGER, name:STRING")
    assert "Line 4" in result.output


@pytest.mark.parametrize(
    ("content", "option", "rows"), [("2023,2024\n1,2\n", "--header", 1), ("Ada,red\nBo,blue\n", "--no-header", 2)]
)
def test_an_unclear_first_row_can_be_settled(content, option, rows):
    assert json.loads(init("t.csv", content, option, "--json").stdout)["rows"] == rows


def test_keys_inside_an_object_are_not_taken_for_changes():
    scheme = [{"name": name, "type": "STRING", "source": f"about.{name}"} for name in ("first", "last")]
    CONFIG.write_text(json.dumps({"integrations": {"t": {"file_name": "t.jsonl", "scheme": scheme}}}))
    assert json.loads(init("t.jsonl", '{"about": {"first": "a", "last": "b"}}', "--json").stdout)["edit"] == {}
