import json
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from dropload.reading.formats.json import outline
from dropload.reading.formats.json.members import Members
from dropload.reading.formats.json.records import line_records
from dropload.reading.text import Chunk
from tests.reading.reader import read

# They differ in one place only: first, last, or in between. Some look like what stands around a key.
KEYS = [
    "",
    "a",
    "b",
    "ab",
    "abcdefgh",
    "abcdefgx",
    "abcdefghi",
    "abcdefghx",
    "xbcdefghi",
    "é",
    ",",
    'x,"a',
    "a\\",
    "k" * 70,
    "k" * 69 + "x",
]


WRITTEN = ["1", "-20.5", "null", '""', '" "', '"x,\\"a\\":"', '"\\\\"', "[]", '[",",":"]', '{"a":1,"b":{"a":2}}']
SPACES = st.sampled_from(["", " ", "\t     "])


@st.composite
def nearly_alike_rows(draw):
    """Draw rows with the same keys and spacing, but for one member at most. A member is a key and four spaces."""
    member = st.tuples(st.sampled_from(KEYS), SPACES, SPACES, SPACES, SPACES)
    first = draw(st.lists(member, min_size=1, max_size=4))
    rows = [list(first) for _ in range(draw(st.integers(1, 4)))]
    for row in draw(st.lists(st.sampled_from(rows), max_size=1)):
        place, part = draw(st.integers(0, len(row) - 1)), draw(st.integers(0, 4))
        changed = (*row[place][:part], draw(member)[part], *row[place][part + 1 :])
        row[place : place + 1] = draw(st.sampled_from([[changed], [changed], [], [row[place], changed]]))
    return [[(*member, draw(st.sampled_from(WRITTEN))) for member in row] for row in rows]


@settings(max_examples=300)
@given(nearly_alike_rows())
def test_each_value_is_found_under_its_key_whether_rows_are_alike_or_not(rows):
    lines, expected = [], {}
    for number, row in enumerate(rows):
        written = ("{1}{0}{2}:{3}{5}{4}".format(json.dumps(key), *rest) for key, *rest in row)
        lines.append("{" + ",".join(written) + "}")
        for key, *_, value in row:
            expected.setdefault(key, []).append((number, value))
    members = Members(line_records(Chunk("\n".join(lines).encode(), 1, len(lines) - 1)))
    found = [
        (key, list(zip(members.rows[group].tolist(), members.written.text(group).to_pylist(), strict=True)))
        for key, group in members.by_key()
    ]
    assert found == list(expected.items())


TEXTS = st.text('\\"[]{},:a', max_size=5)
VALUES = st.recursive(TEXTS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner), max_leaves=4)


@settings(max_examples=60)
@given(st.lists(st.fixed_dictionaries({"a": TEXTS, "b": VALUES}), max_size=3), st.integers(1, 2), st.booleans())
def test_a_row_reads_the_same_whole_and_in_windows(rows, window, as_array):
    content = json.dumps(rows) if as_array else "\n".join(map(json.dumps, rows))
    expected = [(row["a"], json.dumps(row["b"])) for row in rows]
    assert read(content, "a:STRING, b:JSON", "t.json").loaded == expected
    with patch.object(outline, "WINDOW", window):
        assert read(content, "a:STRING, b:JSON", "t.json").loaded == expected
