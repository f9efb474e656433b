from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropload.config import matching
from dropload.config.matching import PatternIndex, matches, reaches, takers


def feeds(patterns):
    return [SimpleNamespace(file_name=each, wait_for=None) for each in patterns]


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        *(("x.csv", f"x.csv{packing}", True) for packing in (".pgp", ".GPG", ".asc", ".bz2", ".zst", ".gz.pgp")),
        ("x.csv.gz", "x.csv.gz.pgp", True),
        ("x.csv.pgp", "x.csv", False),
        ("x.csv", "x.csv.bak", False),
        ("*", "a/gz", False),
    ],
)
def test_a_packed_file_matches_as_what_it_holds(pattern, name, expected):
    assert matches(pattern, name) is expected


_TEXTS = ["sis", "SIS", "\u017f\u0131\u0130", "e\u0301", "é", "/", ".csv", ".gz", "*", "[ab]", "a"]


@given(
    st.lists(st.lists(st.sampled_from([*_TEXTS, "**/", "?"]), min_size=1, max_size=3).map("".join), max_size=12),
    st.lists(st.sampled_from(_TEXTS), min_size=1, max_size=3).map("".join),
)
def test_the_index_finds_what_trying_every_pattern_finds(patterns, name):
    integrations = feeds([*patterns, name.upper(), f"*{name[1:]}"])
    assert PatternIndex(integrations).takers(name) == takers(integrations, name)


@pytest.mark.parametrize("pattern", ["partner{}/sales_*.csv", "*partner{}_*.csv"])
def test_a_stray_is_compared_with_few_patterns_and_the_nearest_is_among_them(pattern, monkeypatch):
    index, tried = PatternIndex(feeds(pattern.format(number) for number in range(500))), []
    monkeypatch.setattr(matching, "matches", lambda *pair: tried.append(pair))
    name = pattern.format(317).replace("*", "x").replace("csv", "cvs")
    assert (index.takers(name), index.nearest(name).file_name) == ([], pattern.format(317))
    assert len(tried) < 30


@pytest.mark.parametrize(
    ("pattern", "folder", "expected"),
    [
        ("a/*.csv", "a/", True),
        ("a/b/*.csv", "A/", True),
        ("*/x.csv", "a/", True),
        ("**/x.csv", "a/b/", True),
        ("a/*.csv", "b/", False),
        ("a/*.csv", "a/old/", False),
        ("*.csv", "x.csv/", False),
        ("a**", "b/", False),
    ],
)
def test_which_folders_a_pattern_reaches(pattern, folder, expected):
    assert reaches(pattern, folder) is expected
