import json
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from dropload.reading.formats.json import outline
from dropload.reading.formats.json.members import Members
from dropload.reading.formats.json.records import line_records
from dropload.reading.text import Chunk
from tests.reading.reader import read

# They differ in one place only: first, last, or on either side of a word's edge.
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
    "k" * 70,
    "k" * 69 + "x",
]


@st.composite
def nearly_alike_rows(draw):
    first = draw(st.lists(st.sampled_from(KEYS), min_size=1, max_size=4))
    rows = [list(first) for _ in range(draw(st.integers(1, 4)))]
    for row in draw(st.lists(st.sampled_from(rows), max_size=1)):
        row[draw(st.integers(0, len(row) - 1))] = draw(st.sampled_from(KEYS))
    return "\n".join(
        "{" + ",".join(f"{json.dumps(key)}:{number}" for key in row) + "}" for number, row in enumerate(rows)
    )


def groups(text):
    members = Members(line_records(Chunk(text.encode(), 1, text.count("\n"))))
    return [(key, group.tolist()) for key, group in members.by_key()]


@given(nearly_alike_rows())
def test_the_fast_path_groups_as_the_general_one_does(text):
    with patch("dropload.reading.formats.json.members.rows_are_alike", lambda *_: False):
        expected = groups(text)
    assert groups(text) == expected


TEXTS = st.text('\\"[]{},:a', max_size=5)
VALUES = st.recursive(TEXTS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner), max_leaves=4)


@settings(max_examples=60)
@given(st.lists(st.fixed_dictionaries({"a": TEXTS, "b": VALUES}), max_size=3), st.integers(1, 9), st.booleans())
def test_a_row_reads_the_same_flat_and_in_windows(rows, window, as_array):
    content = json.dumps(rows) if as_array else "\n".join(map(json.dumps, rows))
    expected = [(row["a"], json.dumps(row["b"])) for row in rows]
    assert read(content, "a:STRING, b:JSON", "t.json").loaded == expected
    with patch.multiple(outline, WINDOW=window, _LONGEST_FLAT=0):
        assert read(content, "a:STRING, b:JSON", "t.json").loaded == expected
