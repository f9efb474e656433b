import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropload.config.columns import check_column_name
from dropload.config.matching import matches
from dropload.inference.names import column_names, file_patterns, integration_name


@pytest.mark.parametrize(
    ("sources", "names"),
    [
        (["Zip Code", "AMOUNT", "customerId", "Größe (m²)"], ["zip_code", "amount", "customerId", "grosse_m2"]),
        (
            ["2024", "Share %", "名前", "", "_FILE_NAME"],
            ["column_2024", "share_percent", "column_3", "column_4", "file_name"],
        ),
        (["a b", "a_b", "A-B"], ["a_b_2", "a_b", "a_b_3"]),
    ],
)
def test_column_names(sources, names):
    assert column_names(sources) == names


@given(st.lists(st.text() | st.sampled_from(["a", "A", "a_2", "column_1"]), max_size=6))
def test_any_headers_give_valid_different_names(sources):
    names = column_names(sources)
    for name in names:
        check_column_name(name)
    assert len({name.lower() for name in names}) == len(sources)


@pytest.mark.parametrize(
    ("file", "name", "successors", "strangers"),
    [
        ("orders.csv", "orders", ["ORDERS.csv.gz"], ["orders_refunds.csv"]),
        (
            "orders_20240101.csv.pgp",
            "orders",
            ["orders_20240215.csv", "orders_2024-02.csv"],
            ["orders_refunds_20240215.csv", "orders_20240215_refunds.csv"],
        ),
        ("20180226-acct.csv", "acct", ["20180326-acct.csv"], ["20180326-other.csv"]),
        ("Sales EU_2024-01-31T10.00Z.csv", "sales_eu", ["Sales EU_2024-02-01T11.30Z.csv"], ["Sales US_2024-02-01.csv"]),
        ("sales_Jan_2024.csv", "sales", ["sales_Dec_2025.csv"], ["sales_tax_2024.csv"]),
        ("Sales March 2024.xlsx", "sales", ["Sales May 2024.xlsx"], ["Sales refunds March 2024.xlsx"]),
        ("b2b_s3_2024Q1.csv", "b2b_s3", ["b2b_s3_2025Q4.csv"], ["b2c_s3_2024Q1.csv"]),
        ("report (3).csv", "report", ["report (12).csv"], ["report old.csv"]),
        ("events-8f3a9c1d.json", "events", ["events-00ab12cd.json"], ["events-old.json"]),
        ("[eu] market1.csv", "eu_market", ["[eu] market22.csv"], ["e market1.csv"]),
        ("q3.jsonl", "q3", ["q4.jsonl"], ["quotes.jsonl"]),
        ("20240131.csv", "table_20240131", ["20240201.csv"], ["20240201-other.csv"]),
        ("売上.zip", "data", ["売上.zip"], ["売上2.zip"]),
    ],
)
def test_the_glob_takes_a_files_successors_and_no_stranger(file, name, successors, strangers):
    glob = file_patterns(file)[0]
    assert integration_name(file) == name
    assert [each for each in (file, *successors, *strangers) if matches(glob, each)] == [file, *successors]
