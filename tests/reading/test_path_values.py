"""Values that `from_path` takes from folder and file names."""

from datetime import date

import pytest

from tests.reading.reader import read
from tests.reading.test_whole_table import columns


@pytest.mark.parametrize(
    ("path", "city"),
    [
        ("city=New%20York/t.csv", "New York"),
        ("city=S%C3%A3o+P%2F/t.csv", "São+P/"),
        ("city=100%/t.csv", "100%"),
        ("city=__HIVE_DEFAULT_PARTITION__/t.csv", None),
        ("city_a%20b/t.csv", "a%20b"),
    ],
)
def test_partition_folders(path, city):
    scheme = columns(id="INTEGER", city=("STRING", {"from_path": "city.([^/]+)/"}))
    assert read("id\n1\n", scheme, path).loaded == [(1, city)]


def read_dated(written):
    scheme = columns(sold="DATE", day=("DATE", {"from_path": r"t_(.+)\.csv"}))
    return read("sold\n30.01.2024\n", scheme, f"t_{written}.csv", date_format="dd.MM.yyyy")


@pytest.mark.parametrize("written", ["20240131", "2024-01-31", "2024/01/31", "31.01.2024"])
def test_a_date_in_the_path_need_not_be_written_like_those_in_the_file(written):
    assert read_dated(written).loaded == [(date(2024, 1, 30), date(2024, 1, 31))]


def test_another_format_is_advised_for_that_column_alone():
    problem = read_dated("01-31-2024").refusal
    assert "of its own" in problem.for_operator
    assert [(edit.column, edit.setting) for edit in problem.edits] == [("day", "date_format")]
