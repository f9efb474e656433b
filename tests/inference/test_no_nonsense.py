"""Samples that could be taken for something else: `init` reads each as it is meant, or refuses it."""

import json

import pytest

from dropload.config.columns import entries_in
from dropload.core.errors import ConfigError
from tests.inference.test_propose import propose
from tests.reading.reader import read, workbook

TABLE, ROWS = "region,n,m\nNorth,1,2\nSouth,3,4\nEast,5,6\n", [("North", 1, 2), ("South", 3, 4), ("East", 5, 6)]
TEXTS, PEOPLE = "name,city\nAnn,Oslo\nBob,Rome\nCy,Bern\n", [("Ann", "Oslo"), ("Bob", "Rome"), ("Cy", "Bern")]
ISLANDS = "Saint Vincent and the Grenadines"


def loaded(content, name="t.csv"):
    return read(content, name=name, **propose(content, name).settings).loaded


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (TABLE + "Figures are rounded to the nearest ten,,\nProvisional data,,\n", ROWS),
        (TABLE + "\nNote:,Figures are rounded,\nSource:,ONS,\nUpdated:,2024-01-03,\n", ROWS),
        (TABLE + "\nLast updated,,\n2024-03-01,,\n", ROWS),
        (TEXTS + "Source: national statistics office,\n", PEOPLE),
        (TEXTS + ",\nNotes,\n1,Figures are provisional\n2,Excludes overseas territories\n", PEOPLE),
        (TABLE + f"{ISLANDS},,\n", [*ROWS, (ISLANDS, None, None)]),
        (TABLE + "\nSource,7,8\n", [*ROWS, ("Source", 7, 8)]),
        ("Staff list,March 2024\n" + TEXTS, PEOPLE),
        ("Acme Ltd,Staff directory\n\n" + TEXTS, PEOPLE),
        ("Acme Ltd,Confidential,Page 1\n" + TABLE, ROWS),
        ("Monthly sales, by region\nregion,count\nN,1\nS,2\n", [("N", 1), ("S", 2)]),
        ("Table 1: Population\n\npeople\n100\n200\n", [(100,), (200,)]),
        ("Home town\nKansas City\nOslo\n", [("Kansas City",), ("Oslo",)]),
    ],
)
def test_notes_and_titles_are_no_rows_and_rows_are_neither(content, rows):
    assert loaded(content) == rows


@pytest.mark.parametrize(
    ("name", "texts", "kind"),
    [
        ("v", "1.1 1.10 1.9", "STRING"),
        ("app_version", "2.0 2.1", "STRING"),
        ("billingZipCode", "10115 80331", "STRING"),
        ("phone2", "5551234567 5551234568", "STRING"),
        ("account_no", "123456 123457", "STRING"),
        ("product_code", "4711 4712", "STRING"),
        ("weight", "1.5 1.50 2.25", "FLOAT"),
        ("price", "1.1 1.10", "NUMERIC"),
        ("mobile", "120 4500", "INTEGER"),
        ("zip_count", "10115 80331", "INTEGER"),
        ("status_code", "200 404", "INTEGER"),
        ("order_id", "10115 80331", "INTEGER"),
        ("version", "1 2", "INTEGER"),
    ],
)
def test_identifiers_stay_text(name, texts, kind):
    content = f"k,{name}\n" + "".join(f"a,{text}\n" for text in texts.split())
    assert entries_in(propose(content).settings["scheme"])[1]["type"] == kind


@pytest.mark.parametrize(
    "document",
    [
        {"id": {"0": 1, "1": 2}, "name": {"0": "a", "1": "b"}},
        {"price": {"AAPL": 1, "MSFT": 2}, "volume": {"AAPL": 3, "MSFT": 4}},
        {"columns": ["id", "name"], "index": [0, 1], "data": [[1, "a"], [2, "b"]]},
        {"columns": [{"name": "id"}, {"name": "name"}], "rows": [[1, "a"]]},
        {"0": {"id": 1}},
        {"a1": {"tags": [{"x": 1}]}, "a2": {"tags": [{"x": 2}]}},
        {"users": {"ann": {"age": 1}, "bob": {"age": 2}}, "count": 2},
        {"unit": "C", "hourly": {"time": [1, 2], "temperature": [3, 4]}},
        {"2024-01-01": 3, "2024-01-02": 5},
    ],
)
def test_a_table_is_not_taken_for_one_row(document):
    with pytest.raises(ConfigError, match="would load as one row"):
        propose(json.dumps(document), "t.json")
    assert len(loaded(json.dumps([document]), "t.json")) == 1


@pytest.mark.parametrize(
    ("document", "rows"),
    [
        ({"id": 1, "billing": {"city": "a"}, "shipping": {"city": "b"}}, 1),
        ({"schema": {"fields": [{"name": "a"}, {"name": "b"}, {"name": "c"}]}, "data": [{"a": 1}, {"a": 2}]}, 2),
        ({"items": [{"a": 1}, {"a": 2}], "counts": {"2023": 1, "2024": 1}}, 2),
    ],
)
def test_ordinary_documents_are_read(document, rows):
    assert len(loaded(json.dumps(document), "t.json")) == rows


def test_a_similar_sheet_is_read_only_if_it_is_of_the_series():
    full, other = [["id", "name", "n"], [1, "a", 3], [2, "b", 4]], [["id", "name", "m"], [3, "c", 5]]
    assert loaded(workbook(Data=full, Summary=other), "t.xlsx") == [(1, "a", 3), (2, "b", 4)]
    months = [(1, "a", 3, None), (2, "b", 4, None), (3, "c", None, 5)]
    assert loaded(workbook(January=full, February=other), "t.xlsx") == months
