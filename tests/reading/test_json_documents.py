"""Rows that are wrapped in a document, and values that are nested in a row."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropload.reading import limits
from dropload.reading.verdict import Keys
from tests.reading.reader import CLEAN, read
from tests.reading.remedies import suggested

ROWS = [{"id": 1, "name": "Zoë"}, {"id": 2, "name": "a,b"}]
NESTED = [{"name": "id", "type": "INTEGER"}, {"name": "name", "type": "STRING", "source": "about.me.name"}]


def read_document(document, scheme="id:INTEGER, name:STRING", indent=None, **settings):
    return read(json.dumps(document, indent=indent), scheme, "t.json", **settings)


def read_lines(rows, scheme, **settings):
    return read("".join(json.dumps(row) + "\n" for row in rows), scheme, "t.jsonl", **settings)


WRAPPED = {
    "plainly": {"data": ROWS},
    "with one of the keys outside": {"id": 900, "items": ROWS, "next": None},
    "deep, among other lists": {"tags": ["a]"], "links": [{"id": 7}], "a": {"b": {"rows": ROWS}, "none": []}},
    "under awkward keys": {'"': {"": "}", "é.x": ROWS}},
}


@pytest.mark.parametrize(("indent", "block"), [(None, None), (1, 7)])
@pytest.mark.parametrize("form", WRAPPED)
def test_the_one_list_that_holds_the_keys_is_unwrapped(form, indent, block):
    outcome = read_document(WRAPPED[form], indent=indent, block=block, extra_columns="fail")
    assert outcome.loaded == CLEAN


def test_lines_are_those_of_the_file():
    assert read_document({"n": 2, "data": ROWS}, indent=1).lines == [4, 8]


def test_an_object_that_is_a_row_stays_one():
    assert read_document({"id": 9, "name": "x", "children": ROWS}).loaded == [(9, "x")]
    assert read_document({"id": 9, "tags": ["a"], "links": [{"id": 1}]}).loaded == [(9, None)]
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "name", "type": "STRING", "may_be_absent": True}]
    assert read_document({"id": 9, "children": ROWS}, scheme).loaded == [(9, None)]


@pytest.mark.parametrize(
    ("document", "settings", "rows"),
    [
        ({"new": ROWS, "old": ROWS[:1]}, {}, CLEAN),
        ({"id": 900, "items": []}, {}, []),
        ({"data": []}, {}, []),
        ({"id": 900, "items": [{"name": "a"}]}, {}, [(None, "a")]),
        ({"page": {"rows": ROWS}}, {"records": "rows"}, CLEAN),
        (ROWS, {"skip_rows": 1}, CLEAN),
    ],
)
def test_a_document_in_doubt_is_refused_and_the_remedy_works(document, settings, rows):
    problem = read_document(document, max_bad_rows=9, **settings).refusal
    assert problem.code == "which-records"
    remedy = suggested(problem.message)[-1]
    assert read_document(document, **settings | remedy).loaded == rows


def test_an_object_with_an_empty_list_is_a_row_once_its_missing_key_may_be_absent():
    document = {"id": 9, "tags": []}
    remedy = suggested(read_document(document).refusal.message)[0]
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "name", "type": "STRING", **remedy}]
    assert read_document(document, scheme).loaded == [(9, None)]


@pytest.mark.parametrize("document", [ROWS, ROWS[0], {"data": None}])
def test_records_that_are_not_there(document):
    assert "remove `records`" in read_document(document, records="data").refusal.message


def test_records_in_pages_and_past_a_long_map(monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 5)
    pages = [{"users": dict.fromkeys("abcdefghij", ROWS), "Page": {"rows": [row]}} for row in ROWS]
    assert read_lines(pages, "id:INTEGER, name:STRING", records="page.rows", block=20).loaded == CLEAN
    assert read_document(pages, records="page.rows").loaded == CLEAN
    assert read(json.dumps(pages)[:-1], name="t.json", records="page.rows").refusal.code == "bad-json"


def test_unwrapping_past_a_long_map(monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 5)
    assert read_document({"users": {letter: {"n": [1]} for letter in "abcdefghij"}, "data": ROWS}).loaded == CLEAN


def test_a_document_longer_than_a_row_is_streamed(monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 70_000)
    many = ROWS * 2000
    assert read_document({"data": many, "count": 4000}).loaded == CLEAN * 2000
    for document in ({"data": many, "more": ROWS}, {"data": many, **ROWS[0]}, {"ids": [1] * 30_000, "data": ROWS}):
        assert "`records`" in read_document(document).refusal.message
        assert read_document(document, records="data").loaded[:2] == CLEAN
    assert not read(json.dumps({"data": many}) * 2, name="t.json").verdict.ok


@pytest.mark.parametrize("settings", [{}, {"records": "a.b"}])
def test_set_aside_rows_load_once_mended(settings):
    rows = [{"id": "x", "name": "1\n2"}, ROWS[0], {"id": "x", "name": "3"}]
    rejects = read_document({"a": {"b": rows}}, indent=1, max_bad_rows=2, **settings).verdict.rejects.read()
    assert read(rejects.replace(b"x", b"7"), name="t.json", **settings).loaded == [(7, "1\n2"), (7, "3")]


def test_no_key_is_told_of_a_file_with_an_anonymized_column():
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "name", "type": "STRING", "anonymize": True}]
    for settings in ({}, {"records": "data"}):
        assert "555" not in read_document({"555-1": ROWS, "555-2": ROWS}, scheme, **settings).refusal.message


@given(st.data(), st.sampled_from([None, 5]))
def test_a_damaged_document_is_valid_exactly_where_the_json_module_says(data, block):
    text = json.dumps({"a": {"n": -1.5, "s": 'x"}', "e": {}}, "data": ROWS * 2, "z": [[], True]})
    at = data.draw(st.integers(1, len(text) - 1))
    text = text[:at] + data.draw(st.sampled_from(["", *'{}[],:"\\ 0'])) + text[at + data.draw(st.integers(0, 1)) :]
    try:
        rows = json.loads(text).get("data")
    except ValueError:
        rows = None
    verdict = read(text, "id:JSON", "t.json", records="data", block=block, max_bad_rows=9).verdict
    assert (verdict.rows + verdict.bad_rows if verdict.ok else None) == (rows and len(rows))


TRICKY = st.recursive(
    st.sampled_from([1, None, ', {"id"', "]"]),
    lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"id": inner}),
    max_leaves=6,
)


@given(st.lists(TRICKY | st.fixed_dictionaries({"id": TRICKY}), max_size=12), st.integers(1, 90))
def test_guessed_cuts_give_what_exact_ones_give(rows, block):
    def outcome():
        found = read(json.dumps(rows), "id:JSON", "t.json", block=block, max_bad_rows=99)
        return found.rows, found.faults

    with patch("dropload.reading.formats.json.document.guessed_cut", lambda _: 0):
        expected = outcome()
    assert outcome() == expected
    assert len(expected[0]) == sum(isinstance(row, dict) for row in rows)


@pytest.mark.parametrize("block", [None, 7])
def test_dotted_sources(block):
    rows = [
        {"id": 1, "About": {"age": 3, "me": {"name": 'a"b', "x": {"name": "no"}}}},
        {"id": 2, "about.me.name": 1.5},
        {"id": 3, "about": {"me.name": "c"}, "name": "no"},
        {"id": 4, "about": None},
        {"id": 5, "about": {"me": []}},
        {"id": 6, "about": {"me": [{"name": "d"}]}},
        {"id": 7, "about": {"me": {"name": ["e"]}}},
        {"id": 8, "about": {"me": {"name": "f"}}, "about.me.name": "g"},
        {"id": 9, "about": "h"},
    ]
    outcome = read_lines(rows, NESTED, block=block, max_bad_rows=4)
    assert outcome.loaded == [(1, 'a"b'), (2, "1.5"), (3, "c"), (4, None), (5, None)]
    assert outcome.faults == [(6, "nested-value"), (7, "nested-value"), (8, "repeated-column"), (9, "nested-value")]
    assert set(outcome.verdict.undeclared) == {"About.age", "About.me.x", "name"}


def test_the_remedies_for_nested_values():
    def column(**settings):
        return [{"name": "v", "type": "STRING", **settings}]

    assert "`type` to JSON" in read_lines([{"v": {"a": 1}}], column()).refusal.message
    assert read_lines([{"v": {"a": 1}}], column(type="JSON")).loaded == [('{"a": 1}',)]
    assert read_lines([{"v": {"a": 1}}], column(source="v.a")).loaded == [("1",)]
    assert "`source`" in read_lines([{"v": [1]}, {"v": {"a": 1}}], column(source="v.a")).refusal.message


def test_an_object_kept_whole_has_no_extra_keys():
    scheme = [{"name": "about", "type": "JSON"}, {"name": "age", "type": "INTEGER", "source": "about.age"}]
    outcome = read_lines([{"about": {"age": 3, "x": 1}}, {"about": 4}], scheme, extra_columns="fail")
    assert outcome.loaded == [('{"age": 3, "x": 1}', 3), ("4", None)]


def test_nested_keys_count_in_unwrapping():
    row = {"id": 1, "about": {"me": {"name": "a"}}}
    assert read_document({"id": 900, "data": [row]}, NESTED).loaded == [(1, "a")]
    assert read_document({**row, "data": [row, row]}, NESTED).loaded == [(1, "a")]


def test_a_list_of_sources():
    scheme = [{"name": "id", "type": "INTEGER", "source": ["id", "ident", "key.id"]}]
    rows = [{"id": 1}, {"ident": "2"}, {"key": {"id": 3}}, {"id": 4, "ident": 4}, {"id": 5, "key": "k"}]
    outcome = read_lines(rows, scheme, max_bad_rows=1)
    assert (outcome.loaded, outcome.faults) == ([(1,), (2,), (3,), (5,)], [(4, "repeated-column")])


@pytest.mark.parametrize("block", [None, 7])
def test_the_keys_that_rows_have(block):
    rows = [{"ID": 1, "about": {"me": {"nme": 1}}, "x": 1}, 5, {"id": None, "about": {"me": {"nme": 2, "name": "a"}}}]
    assert read_lines(rows, NESTED, block=block, max_bad_rows=1).verdict.keys == Keys(
        {"id"}, {"id", "name"}, {"about.me.nme"}, {"about.me.nme", "x"}
    )


def test_comments_titles_and_a_trailer_that_counts():
    one, two = map(json.dumps, ROWS)
    assert read(f"# a\n\n# b\n[{one},{two}]", name="t.json", comment="#").loaded == CLEAN
    for content, settings in [
        (f"{one}\n# x\n{two}\n# rows: 2\n", {"comment": "#"}),
        (f"rows: 2\n{one}\n{two}\n", {"skip_rows": 1}),
        (f'{one}\n{two}\n{{"trailer": "rows: 2"}}\n', {"footer_rows": 1}),
    ]:
        settings |= {"name": "t.jsonl", "row_count": r"rows: (\d+)"}
        assert read(content, **settings).loaded == CLEAN
        assert read(content.replace("rows: 2", "rows: 3"), **settings).refusal.code == "wrong-row-count"


@pytest.mark.parametrize("content", [json.dumps(ROWS), json.dumps({"data": ROWS})])
def test_padding_at_the_end(content):
    assert read(content + "\r\n\0\0\x1a", name="t.json").loaded == CLEAN
