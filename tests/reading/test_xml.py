import gzip
import json
import random

import pytest

from tests.reading.reader import CLEAN, PAIR, read

ORDERS = "<order><id>1</id><name>Zoë</name></order>\n<order><name>a,b</name><id>\n 2\n</id></order>"
FEED = f"<feed>\n{ORDERS}\n</feed>"


def xml(content, scheme=PAIR, records="order", **settings):
    return read(content, scheme, "t.xml", **settings, **({"records": records} if records else {}))


def column(source, kind="STRING"):
    return [{"name": "value", "type": kind, "source": source}]


@pytest.mark.parametrize("block", [None, 16])
@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (FEED, {}),
        (FEED, {"records": None}),
        (f'\ufeff\n<?xml version="1.0"?>{FEED}', {}),
        (FEED.replace("<feed", '<feed xmlns="urn:x"'), {}),
        (FEED.replace("<feed", '<feed xmlns:a="urn:x"').replace("name>", "a:name>"), {}),
        (FEED.replace("Zoë", "Z<!-- c --><![CDATA[o]]><?pi?>&#235;"), {}),
        (f'<!DOCTYPE feed SYSTEM "absent.dtd">{FEED}', {}),
        (f"<a><head><order>by id</order></head>{FEED}</a>", {"records": "feed.order"}),
        (f'<?xml version="1.0" encoding="ISO-8859-1"?>{FEED}'.encode("latin-1"), {}),
        (FEED.encode("utf-16"), {}),
        (FEED.replace("<feed", '<feed xmlns="my feed"'), {}),
        (FEED.encode("cp1252"), {"encoding": "cp1252"}),
        (gzip.compress(FEED.encode()), {}),
    ],
)
def test_a_file_reads_alike_however_it_is_saved(content, settings, block):
    assert xml(content, block=block, **settings).loaded == CLEAN


@pytest.mark.parametrize(
    ("source", "value"),
    [("@id", "7"), ("who.name", "a"), ("price", "5"), ("price.@in", "EUR"), ("gone", None), ("who.town", None)],
)
def test_sources(source, value):
    content = '<order id="7"><who><name>a</name></who><price in="EUR">5</price><gone/></order>'
    assert xml(content, [*column(source), {"name": "price", "type": "INTEGER"}]).loaded == [(value, 5)]


def test_the_text_of_the_row_itself():
    assert xml('<f><order a="1">x</order></f>', column("#text")).loaded == [("x",)]


def test_repeated_elements_are_kept_or_refused():
    content = "<f><order><tag>a</tag><tag>b</tag></order>\n<order><tag>c</tag></order></f>"
    assert xml(content, column("tag")).faults == [(1, "repeated-column")]
    assert xml(content, column("tag", "ARRAY<STRING>")).loaded == [(["a", "b"],), (["c"],)]


def test_nested_elements_need_a_json_column():
    content = '<order><line n="1"><sku>a</sku></line><line n="2">b</line></order>'
    assert xml(content.replace('<line n="2">b</line>', ""), column("line")).faults == [(1, "nested-value")]
    [(text,)] = xml(content, column("line", "JSON")).loaded
    assert json.loads(text) == [{"@n": "1", "sku": "a"}, {"@n": "2", "#text": "b"}]


def test_undeclared_elements_are_noted():
    assert "'name'" in xml(FEED, "id:INTEGER").notes


def test_line_numbers_hold_in_a_long_file():
    content = "<f>\n" + "<order>\n<id>1</id>\n\n\n\n\n\n\n\n</order>\n" * 7_000 + "</f>"
    assert xml(content, "id:INTEGER").lines == list(range(2, 70_002, 10))


def test_no_entity_is_loaded(tmp_path):
    (secret := tmp_path / "text").write_text("hidden")
    for start in (
        f'<!DOCTYPE f [<!ENTITY e SYSTEM "{secret.as_uri()}">]>',
        '<!DOCTYPE f [<!ENTITY e "x">]>',
        '<!DOCTYPE f SYSTEM "absent.dtd">',
        "",
    ):
        for row in ("<order><id>1</id><name>&e;</name></order>", '<order a="&e;"><id>1</id></order>'):
            outcome = xml(f"{start}<f>{row}</f>")
            assert (outcome.refusal.code, outcome.rows) == ("bad-xml", [])


@pytest.mark.parametrize(
    "content", [FEED, "<f>" + '<order xmlns="my feed"><id>1</id></order>' * 120 + "</f>"], ids=[1, 2]
)
def test_a_file_that_is_cut_anywhere_is_refused(content):
    whole = content.encode()
    assert not any(xml(whole[:length], max_bad_rows=9).verdict.ok for length in range(len(whole))[-130:])


@pytest.mark.parametrize(
    ("content", "settings", "code", "words"),
    [
        (FEED, {"records": "Order"}, "which-records", "If each 'order' is a row"),
        (f"<f><head/>{ORDERS}</f>", {"records": None}, "which-records", "`records`"),
        (f'<?xml version="1.0" encoding="utf-16"?>{FEED}', {}, "bad-encoding", "that it states"),
        (FEED.replace("name>", "a:name>"), {}, "bad-xml", "prefix"),
        (FEED + FEED, {}, "bad-xml", "file of its own"),
        (FEED.replace("a,b", "a & b"), {}, "bad-xml", "&amp;"),
        (FEED.encode("cp1252"), {}, "bad-encoding", "`encoding`"),
        ("id,name\n1,a\n", {}, "wrong-format", "plain text"),
        ("<!DOCTYPE html>\n<html></html>", {}, "wrong-format", "web page"),
        ("<f>" + "<a>" * 300, {}, "too-large", "256 levels"),
    ],
)
def test_refusals(content, settings, code, words):
    problem = xml(content, **settings).refusal
    assert problem.code == code
    assert words in problem.message


def test_a_day_with_no_rows():
    assert xml("<feed><made>today</made><orders/></feed>").loaded == []
    assert xml("<f/>").loaded == []


def test_control_reads_what_stands_outside_the_rows():
    control = {"pattern": [r'<feed count="(?P<rows>\d+)"', r"<sum>(?P<id>\d+)<"]}
    content = f'<feed count="2">{ORDERS}<end><sum> 3 </sum></end></feed>'
    assert xml(content, control=control, block=16).loaded == CLEAN
    assert xml(content.replace(" 3 ", "4"), control=control).refusal.code == "control-mismatch"


def test_set_aside_rows_load_once_mended():
    content = f'<a xmlns="urn:x">{FEED.replace(">1<", ">one<")}</a>'
    verdict = xml(content, records="feed.order", max_bad_rows=1).verdict
    with verdict.rejects as rejects:
        assert xml(rejects.read().replace(b">one<", b">1<"), records="feed.order").loaded == CLEAN[:1]


def test_damage_never_crashes_the_reader():
    chance = random.Random(1)
    for _ in range(300):
        content = bytearray(f'<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE feed []>{FEED}'.encode())
        for _ in range(chance.randint(1, 2)):
            content[chance.randrange(len(content))] = chance.choice(b'<>&;:/"x \0\xff')
        verdict = xml(bytes(content), block=chance.choice([None, 16])).verdict
        assert verdict.problems or verdict.rows == 2
