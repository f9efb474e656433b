import io

import pytest

from dropload.core.errors import ConfigError
from dropload.inference.propose import Proposer
from tests.inference.test_propose import propose
from tests.reading.test_avro import avro, logical
from tests.support.configs import NOW

PACKED = "     1001234520240131\r\nAB0002-00005020240201\r\n"
SPACED = """\
NAME        TOWN      AMOUNT
Smith, Jo   Leeds      12.50
Lee         York        7.00
Wu          Hull        1.25
"""


def fixed(content, *positions):
    proposer = Proposer(
        open_file=lambda: io.BytesIO(content.encode()),
        name="t.txt",
        given={},
        positions=positions,
        timezone="UTC",
        ask=lambda _: None,
        now=NOW,
    )
    return proposer.propose()


def test_times_alone_are_proposed_as_time():
    assert propose("id,opens\n1,09:15\n2,17:30:05\n").settings["scheme"] == "id:INTEGER, opens:TIME"


def test_psv_is_csv():
    assert propose("id|name\n1|a\n", "t.psv").settings["scheme"] == "id:INTEGER, name:STRING"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (PACKED, "like --at"),
        (f"HDR20240201\n{PACKED}TRL000002\n", "like --at"),
        (SPACED, "suggest --at 1-12,13-22,23-28"),
    ],
)
def test_fixed_width_is_recognised(content, advice):
    with pytest.raises(ConfigError, match=advice):
        propose(content, "t.txt")


@pytest.mark.parametrize(
    "content",
    ["iban\nDE89370400440532013000\nDE89370400440532013001\n", "id,seen\n1,Jan  2 2024\n2,Jan  3 2024\n"],
)
def test_csv_with_even_lines_is_not_taken_for_fixed_width(content):
    assert propose(content).verdict.rows == 2


def test_positions_give_a_scheme():
    proposal = fixed(SPACED, "1-12", "13-22", "23-28")
    assert [(entry["name"], entry["type"], entry["at"]) for entry in proposal.settings["scheme"]] == [
        ("name", "STRING", "1-12"),
        ("town", "STRING", "13-22"),
        ("amount", "NUMERIC", "23-28"),
    ]
    assert (proposal.settings["format"], proposal.settings["header"], proposal.verdict.rows) == ("fixed", True, 3)
    assert fixed(PACKED, "1-6", "7-13", "14-21").verdict.rows == 2


@pytest.mark.parametrize(
    "content",
    [f"HDR20240201\n{PACKED}TRL000002\n", "H20240201\nD00001001234520240131\nD00002000005020240201\nT000002\n"],
)
def test_title_and_trailer_records_are_not_taken_for_rows(content):
    proposal = fixed(content, "1-6", "7-13", "14-21")
    assert (proposal.settings["skip_rows"], proposal.settings["footer_rows"], proposal.verdict.rows) == (1, 1, 2)


@pytest.mark.parametrize("positions", [("1-6", "6-13"), ("one",), ("9-2",)])
def test_wrong_positions_name_the_option(positions):
    with pytest.raises(ConfigError, match="--at"):
        fixed(PACKED, *positions)


def test_xml():
    content = """<feed><head><made>today</made></head>
      <order id="1"><who/><tag>a</tag><line><sku>x</sku></line><price in="EUR">1.50</price></order>
      <order id="2"><who><name>b</name></who><tag>a</tag><tag>b</tag><line><sku>x</sku></line><line/></order>
    </feed>"""
    proposal = propose(content, "t.xml")
    assert {entry.get("source", entry["name"]): entry["type"] for entry in proposal.settings["scheme"]} == {
        "@id": "INTEGER",
        "tag": "ARRAY<STRING>",
        "line": "JSON",
        "price.@in": "STRING",
        "price": "NUMERIC",
        "who.name": "STRING",
    }
    assert (proposal.settings["records"], proposal.verdict.ok, proposal.verdict.rows) == ("order", True, 2)


def test_xml_with_one_row():
    assert propose("<feed><order><id>1</id><n>a</n></order></feed>", "t.xml").settings["records"] == "order"


def test_avro():
    content = avro([(1, 0, "a")], {"id": "long", "day": logical("int", "date"), "name": ["null", "string"]})
    assert propose(content, "t.avro").settings["scheme"] == "id:INTEGER, day:DATE, name:STRING"
