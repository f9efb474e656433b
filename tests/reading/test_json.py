import pytest

from tests.reading.reader import CLEAN, read

ONE, TWO = '{"id": 1, "name": "Zoë"}', '{"id": 2, "name": "a,b"}'

SAME_AS_CLEAN = {
    "lines": (f"{ONE}\n{TWO}\n", [1, 2]),
    "mark, crlf, blanks": (f"\ufeff\r\n  {ONE} \r\n\r\n{TWO}", [2, 4]),
    "files with marks, joined": (f"\ufeff{ONE}\n\ufeff{TWO}\n", [1, 2]),
    "the same, over lines": ('\ufeff{\n"id": 1, "name": "Zoë"}\n\ufeff{\n"id": 2, "name": "a,b"}\n', [1, 3]),
    "cr": (f"{ONE}\r{TWO}\r", [1, 2]),
    "keys as they come": ('{" NAME":"Zo\\u00eb","\\u0069d":"1"}\n{"x":{"id":[9]},"Id" : 2.0 , "name":"a,b"}', [1, 2]),
    "array": (f"[{ONE},{TWO}]", [1, 1]),
    "array over lines": (f"\n[\n  {ONE},\n\n  {TWO}\n]\n", [3, 5]),
    "objects over lines": ('{\n "id": 1,\n "name": "Zoë"\n}\n{\n "id": 2,\n "name": "a,b"\n}\n', [1, 5]),
    "objects on one line": (ONE + TWO, [1, 1]),
}

BAD_ROWS = [
    ('{"id": 3, "name": "cut', "bad-json"),
    ('{"id": 3, "name": "a"b"}', "bad-json"),
    ('{"id": NaN}', "bad-json"),
    ('{"id": 3} {"id": 4}', "bad-json"),
    ('{"id": 3, "name": "\\ud800"}', "bad-json"),
    ("[3]", "not-an-object"),
    ("null", "not-an-object"),
    ('{"id": 3, "name": {"a": 1}}', "nested-value"),
    ('{"id": [3]}', "nested-value"),
    ('{"id": 3, "id": 4}', "repeated-column"),
    ('{"id": 3, "ID": 4}', "repeated-column"),
    ('{"id": true}', "not-an-integer"),
]

REFUSED = {
    "cut-off array": (f"[{ONE},\n{TWO}", 2, "bad-json"),
    "only a bracket": ("[", 1, "bad-json"),
    "no comma": (f"[{ONE},\n{TWO}\n{ONE}]", 3, "bad-json"),
    "last comma": (f"[{ONE},\n]", 2, "bad-json"),
    "first comma": (f"[ ,{ONE}]", 1, "bad-json"),
    "text after the array": (f"[{ONE}]\n[{TWO}]", 2, "bad-json"),
    "broken object over lines": ('{\n"id": 1\n}\n{\n"id" 2\n}', 5, "bad-json"),
    "no declared key": ('{"a": 1}\n{}\n', None, "missing-column"),
    "cut-off document": (f'{{"data": [{ONE},{TWO[:9]}', 1, "bad-json"),
    "cut-off document over lines": (f'{{"data": [\n{ONE},\n{TWO}\n', 4, "bad-json"),
}


@pytest.mark.parametrize("block", [None, 7])
@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_files_as_programs_write_them(form, block):
    content, lines = SAME_AS_CLEAN[form]
    outcome = read(content, name="t.json", block=block)
    assert (outcome.loaded, outcome.lines) == (CLEAN, lines)


@pytest.mark.parametrize(("line", "code"), BAD_ROWS)
def test_a_bad_line_harms_no_other(line, code):
    outcome = read(f"{ONE}\n{line}\n{TWO}\n", name="t.jsonl", max_bad_rows=1)
    assert (outcome.loaded, outcome.faults) == (CLEAN, [(2, code)])


def test_nan_is_named_as_the_cause():
    assert "no NaN or Infinity" in read('{"id": NaN}', name="t.json").refusal.message


def test_a_value_cannot_borrow_the_next_line():
    outcome = read(f'{ONE}\n{{"x": {{}}\n}}\n{ONE}{ONE}\n{TWO}', name="t.json", max_bad_rows=3)
    assert (outcome.loaded, outcome.verdict.bad_rows) == (CLEAN, 3)


@pytest.mark.parametrize("block", [None, 7])
@pytest.mark.parametrize("form", REFUSED)
def test_refused_whatever_max_bad_rows_says(form, block):
    content, line, code = REFUSED[form]
    problem = read(content, name="t.json", block=block, max_bad_rows=100).refusal
    assert (problem.line, problem.code) == (line, code)


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        ("STRING", "1.50", "1.50"),
        ("STRING", "123456789012345678901234567890", "123456789012345678901234567890"),
        ("STRING", '" a\\n\\ud83d\\ude00\u2028"', " a\n😀\u2028"),
        ("STRING", '"null"', "null"),
        ("STRING", "null", None),
        ("INTEGER", "9007199254740993", 9007199254740993),
        ("FLOAT", "1.234", 1.234),
        ("BOOLEAN", "false", False),
        ("ARRAY<STRING>", '["a", "b]"]', ["a", "b]"]),
        ("JSON", '{"v": [1.10, {"v": "}"}]}', '{"v": [1.10, {"v": "}"}]}'),
        ("JSON", '"a\\n"', '"a\\n"'),
    ],
)
def test_values_keep_their_spelling(kind, written, value):
    assert read(f'{{"v": {written}, "w": 0}}', f"v:{kind}", "t.json", decimal=",").loaded == [(value,)]


def test_missing_and_extra_keys():
    outcome = read('{"id": 1}\n{"id": 2, "naem": "a"}\n{}\n', name="t.json", block=5)
    assert outcome.loaded == [(1, None), (2, None), (None, None)]
    assert "read as NULL: 'name'. It may have been renamed 'naem'" in outcome.notes
    assert read(f'{ONE}\n{{"x": 1}}', name="t.json", extra_columns="fail").faults == [(2, "extra-column")]


@pytest.mark.parametrize("content", ["", " \n", "[]", "[\n]\n"])
def test_no_rows(content):
    assert read(content, name="t.json").loaded == []
