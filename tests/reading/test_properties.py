"""The vectorised readers against plain definitions, at any block size."""

import csv
import gzip
import io
import json
import re
from contextlib import suppress
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropload.columns.codes import ValueCode
from dropload.reading import text as text_module
from dropload.reading.codes import FileCode, Refusal
from dropload.reading.formats.csv import dialect as dialect_module
from dropload.reading.formats.csv.dialect import Dialect
from dropload.reading.formats.csv.file import csv_chunks
from dropload.reading.formats.csv.regular import RegularRows
from dropload.reading.formats.csv.rows import CsvRows
from dropload.reading.packings.compression import Source
from dropload.reading.sample import top_of
from dropload.reading.text import Chunk, Text
from tests.reading.reader import read_under
from tests.support.configs import make_layout

EXAMPLES = settings(max_examples=200)
BLOCKS = st.sampled_from([1, 2, 3, 5, 8, 13, 40, 1000])
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])
TEXTS = st.text("ab1é😀 \t,;|\"'\\\r\n{}[]:§", max_size=6)
THREE = "a:STRING, b:STRING, c:STRING"
LAYOUT = make_layout(THREE, max_bad_rows=1000)


def line_after(text):
    return len(re.findall("\r\n|\r|\n", text)) + 1


@EXAMPLES
@given(
    st.lists(st.tuples(TEXTS, TEXTS, TEXTS), max_size=6),
    st.sampled_from(",;\t|"),
    LINE_ENDS,
    st.booleans(),
    BLOCKS,
    st.data(),
)
def test_what_the_csv_module_writes_reads_back(rows, delimiter, line_end, escaped, block, data):
    quoting = data.draw(st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
    if quoting == csv.QUOTE_MINIMAL:  # which leaves padding unquoted, and writes "" as nothing
        rows = [tuple(f"x{cell}x" for cell in row) for row in rows]
    content, lines = "", []
    for row in [("a", "b", "c"), *rows]:
        written = io.StringIO()
        escape = {"escapechar": "\\", "doublequote": False} if escaped else {}
        csv.writer(written, delimiter=delimiter, quoting=quoting, **escape).writerow(row)
        lines.append(line_after(content))
        content += written.getvalue().removesuffix("\r\n") + line_end
    outcome = read_under(make_layout(THREE, escape="\\") if escaped else LAYOUT, content, block=block)
    assert (outcome.loaded, outcome.lines) == (rows, lines[1:])


def plain_rows(text, dialect):
    """The rules of docs/files.md, one value at a time: (line, values or None for a stray quote), or a line at fault."""
    delimiter, quote = re.escape(dialect.delimiter), re.escape(dialect.quote)
    spaces = " \t".replace(dialect.delimiter, "")
    escape = re.escape(dialect.escape)
    escaped = f"{escape}[{escape}{delimiter}{quote}\r\n]" if escape else "(?!)"
    bare = f"(?:{escaped}|[^{delimiter}\r\n])*+"
    value = re.compile(
        f"[{spaces}]*+(?:{quote}(?P<inner>(?:{escaped}|{quote}{quote}|[^{quote}])*+)(?P<close>{quote})?)?"
        f"(?P<bare>{bare})(?P<stop>{delimiter}|\r\n|\r|\n|\\Z)"
    )
    rows, at = [], 0
    while at < len(text):
        line, values, stray, stop = (
            line_after(text[:at]) - (text[at - 1 : at + 1] == "\r\n"),
            [],
            False,
            dialect.delimiter,
        )
        while stop == dialect.delimiter:
            found = value.match(text, at)
            inner, rest, stop, at = found["inner"], found["bare"].rstrip(spaces), found["stop"], found.end()
            if inner is None:
                values.append(re.sub(escaped, lambda pair: pair[0][1], rest) or None)
                continue
            if not found["close"] or (rest and re.search("[\r\n]", inner)):
                return "unclosed"
            stray |= bool(rest)
            values.append(re.sub(f"{escaped}|{quote}{quote}", lambda pair: pair[0][1], inner))
        if values != [None] * len(values):
            rows.append((line, None if stray else values))
    return rows


def vectorised_rows(content, dialect):
    found = []
    try:
        for chunk in csv_chunks(Text(Source(iter([content.encode()])), "utf-8"), dialect):
            rows = CsvRows(chunk, dialect)
            for row, (first, count) in enumerate(zip(rows.firsts, rows.counts, strict=True)):
                values = rows.values.text(np.arange(first, first + count)).to_pylist()
                found.append((rows.lines[row], None if row in rows.stray else values))
    except Refusal:
        return "unclosed"
    return found


@settings(max_examples=1000)
@given(
    st.lists(st.sampled_from([*'aé,,"""\\ \t\r\n\n', "      ", '","', '"\n"']), max_size=24).map("".join),
    st.sampled_from([Dialect(",", '"', ""), Dialect(",", '"', "\\"), Dialect("\t", '"', ""), Dialect(" ", '"', "")]),
    BLOCKS,
    st.sampled_from([0, 6, text_module.LONG_ROW_BYTES]),
)
def test_any_text_splits_as_the_rules_say(content, dialect, block, long_row):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "LONG_ROW_BYTES", long_row)
        patch.setattr(text_module, "BLOCK_BYTES", block)
        patch.setattr(dialect_module, "_TAIL", 5)
        assert vectorised_rows(content, dialect) == plain_rows(content, dialect)


CELLS = st.sampled_from(
    ["", "1", "1", "é", "a b", '""', '"a,b"', '"a""b"'] * 5
    + ["a", "b", " ", " 1", "1\t", '" a"', ' "a"', '"a"b', 'a"', '"\n"', "\ufeff", "\0", "\\", ","]
    + ['"a\r\nb"', '"\n1,1,"', '="1"', '"=""1"""', '"""', '""a', "\x1f", "a" * 61]
)


@settings(max_examples=500)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS).map(",".join), max_size=4), LINE_ENDS, st.booleans(), BLOCKS, st.data())
def test_the_fast_path_equals_the_general_one(rows, line_end, last_line_end, block, data):
    content = (
        line_end.join([data.draw(st.sampled_from(["a,b,c", "a,b,", "c,a,b", "a,b"])), *rows]) + line_end * last_line_end
    )
    quoting = data.draw(st.sampled_from([{}, {"quote": ""}, {"escape": "\\"}, {"delimiter": "|;"}]))
    content = content.replace(",", quoting.get("delimiter", ","))
    layout = make_layout("a:STRING, b:INTEGER", max_bad_rows=9, **quoting)

    def everything():
        outcome = read_under(layout, content, block=block)
        rejects, outcome.verdict.rejects = outcome.verdict.rejects, None
        return outcome, rejects and rejects.read()

    fast = everything()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RegularRows, "read", lambda *_: None)
        assert fast == everything()


@pytest.mark.parametrize(
    ("data", "values"),
    [
        (b'"",a b\r\n1,"a, ""b"""\r\n', ["a b", 'a, "b"']),
        (b'"1"," a"\r\n"2","b\r\nc"', [" a", "b\r\nc"]),
        (b'"1",  a \n 2,  \n', ["a", None]),
    ],
)
def test_ordinary_files_take_the_fast_path(data, values):
    rows = RegularRows(Dialect(",", '"', ""), 2, [0, 1]).read(Chunk(data, 1, data.count(b"\n")))
    assert rows.columns[1].to_pylist() == values


MIXED = "id:INTEGER, name:STRING, amount:FLOAT, day:DATE, note:STRING, code:INTEGER"
MIXED_ROWS = st.tuples(
    st.integers(0, 2000),
    st.sampled_from(["Ann", "Smith, John", 'the "Best", ltd', "two\nlines", "7"]),
    st.sampled_from([950.5, 1250.0, 7.25]),
    st.just(date(2024, 1, 31)),
    st.sampled_from([None, None, "rent", "a, b"]),
    st.sampled_from([None, None, None, 4]),
)


@settings(max_examples=300)
@given(
    st.lists(MIXED_ROWS, min_size=3, max_size=5), st.booleans(), st.booleans(), st.sampled_from([30, 1000]), st.data()
)
def test_one_damaged_separator_or_quote_gives_the_right_rows_or_an_error(rows, quote_all, trailing, block, data):
    def written(row):
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(row)
        return re.sub('(?<=,)""(?=[,\r])', "", line.getvalue()).replace("\r\n", "," * trailing + "\n")

    body = "".join(map(written, rows))
    if mark := data.draw(st.sampled_from([",", '"', "", ""])):
        at = data.draw(st.integers(0, len(body) - 1))
        damaged = body[:at] + mark + body[at:]
    else:
        at = data.draw(st.sampled_from([at for at, each in enumerate(body) if each in ',"']))
        damaged = body[:at] + body[at + 1 :]
    header = '"id",name,amount,day,note,code\n'
    outcome = read_under(make_layout(MIXED), header + damaged, block=block)
    if outcome.verdict.ok and not outcome.verdict.swallowed_rows:
        # A mark inside one value can leave a valid file, which nobody could tell from a right one.
        pairs = (pair for both in zip(outcome.rows, rows, strict=True) for pair in zip(*both, strict=True))
        assert sum(found != meant for found, meant in pairs) <= 1


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab}"), inner, max_size=2),
    max_leaves=4,
)
OBJECTS = st.fixed_dictionaries({"a": TEXTS}, optional={"b": st.integers(), "c": JSON_VALUES, '"x:': JSON_VALUES})
OPTIONAL = [{"name": name, "type": kind, "may_be_absent": True} for name, kind in (("b", "STRING"), ("c", "JSON"))]
JSON_LAYOUT = make_layout([{"name": "a", "type": "STRING"}, *OPTIONAL], max_bad_rows=1000)


def as_read(row):
    return row.get("a"), None if "b" not in row else str(row["b"]), row.get("c")


def parsed(rows):
    return [(a, b, c and json.loads(c)) for a, b, c in rows]


@EXAMPLES
@given(st.lists(OBJECTS, max_size=5), st.sampled_from(["lines", "array", "stacked"]), LINE_ENDS, BLOCKS, st.randoms())
def test_what_the_json_module_writes_reads_back(rows, form, line_end, block, random):
    content, lines = "[" * (form == "array"), []
    for number, row in enumerate(rows):
        content += ("," * (form == "array") + line_end) * bool(number)
        lines.append(line_after(content))
        content += json.dumps(
            dict(random.sample(list(row.items()), len(row))),
            ensure_ascii=random.random() < 0.5,
            indent={"lines": None, "array": random.choice([None, 8]), "stacked": 1}[form],
            separators=random.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")]),
        )
    outcome = read_under(JSON_LAYOUT, content + "]" * (form == "array"), "t.json", block)
    assert (parsed(outcome.loaded), outcome.lines) == ([as_read(row) for row in rows], lines)


def mutated(data, content, alphabet):
    for _ in range(data.draw(st.integers(0, 3))):
        at = data.draw(st.integers(0, len(content)))
        content = content[:at] + data.draw(st.sampled_from(alphabet)) + content[at + data.draw(st.integers(0, 1)) :]
    return content


@EXAMPLES
@given(st.lists(OBJECTS, max_size=4), BLOCKS, st.data())
def test_damaged_json_is_valid_exactly_where_the_json_module_says(rows, block, data):
    marks = ["", *'{}[]",:\\ \n1']
    body = '{"a": ""}\n' + mutated(data, "\n".join(json.dumps(row, ensure_ascii=False) for row in rows), marks)
    invalid = [number for number, line in enumerate(body.split("\n"), 1) if line.strip() and not is_json(line)]
    faults = read_under(JSON_LAYOUT, body, "t.json", block).faults
    assert [line for line, code in faults if code == "bad-json"] == invalid

    array = "[" + mutated(data, json.dumps(rows, ensure_ascii=False)[1:], marks)
    faults = read_under(JSON_LAYOUT, array, "t.json", block).faults
    assert any(code == "bad-json" for _, code in faults) != is_json(array)


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


SEEDS = [
    b"",
    b"a,b,c\n1,2,3\n",
    b'{"a": "1"}\n{"b": [2]}',
    b'[{"a": 1}]',
    b'{\n"a": 1}',
    gzip.compress(b"a,b,c\n1,2,3\n", mtime=0),
]
LAYOUTS = [LAYOUT, make_layout(THREE, header=False, escape="\\"), make_layout("a:DATE", encoding="utf-16")]


@settings(max_examples=500)
@given(st.sampled_from(SEEDS), st.sampled_from(["t.csv", "t.json"]), st.sampled_from(LAYOUTS), BLOCKS, st.data())
def test_any_bytes_give_rows_or_a_named_error(seed, name, layout, block, data):
    pieces = [b"", data.draw(st.binary(max_size=20)), *(bytes([byte]) for byte in b'"\\,;\r\n\0\x1a\xff{}[] ')]
    content = mutated(data, seed, pieces)
    verdict = read_under(layout, content, name, block).verdict
    assert verdict.ok or verdict.problems
    assert {problem.code for problem in verdict.problems} <= {*FileCode, *ValueCode}
    with suppress(Refusal):
        top_of(io.BytesIO(content), name, layout)
