import csv
import io

import pytest

from dropload.config.matching import matches
from dropload.core.problems import Problem
from dropload.pipeline.archive import archive_names, error_report
from tests.support.configs import NOW


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("stats*.csv", "Stats_1.CSV", True),
        ("stats*.csv", "stats/1.csv", False),
        ("*.csv", "a.csv.gz", True),
        ("*.csv", "a.csv.zip", True),
        ("*.gz", "a.csv.gz", True),
        ("*.csv", "a.csv.bak", False),
        ("**/a.csv", "a.csv", True),
        ("**/a.csv", "x/y/a.csv", True),
        ("in/**", "in/x/a.csv", True),
        ("a?.csv", "a1.csv", True),
        ("a[0-9].csv", "ab.csv", False),
        ("a[!0-9].csv", "ab.csv", True),
        ("a[1] (x).csv", "a[1] (x).csv", True),
        ("a[9-0].csv", "a5.csv", False),
        ("a.csv", "abcsv", False),
        ("zoë.csv", "zoe\u0308.csv", True),
    ],
)
def test_patterns(pattern, name, expected):
    assert matches(pattern, name) is expected


@pytest.mark.parametrize(
    ("name", "archived"),
    [
        ("eu/a.csv", "Uploaded/eu/20260823_a.csv"),
        ("../../_dropload/a.csv", "Uploaded/_/_/_dropload/20260823_a.csv"),
        ("/a//b.csv", "Uploaded/_/a/_/20260823_b.csv"),
        ("a\r\nb.csv", "Uploaded/20260823_a__b.csv"),
    ],
)
def test_a_name_cannot_lead_out_of_the_archive(name, archived):
    assert next(archive_names("Uploaded/", name, NOW)) == archived


@pytest.mark.parametrize("value", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "a;=1", "a\n=1"])
def test_no_cell_of_a_report_is_a_formula(value):
    report = error_report([Problem(line=2, column=value, value=value, code="code", cause=value)]).decode()
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(report), delimiter=separator) for cell in row]
        assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)
