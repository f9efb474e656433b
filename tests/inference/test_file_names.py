import pytest

from dropload.inference.file_names import pattern_for
from tests.inference.deployment import NOW


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["orders_20240131.csv"], "orders_{yyyyMMdd}.csv"),
        (["01-02-2020.csv", "01-22-2020.csv"], "{MM-dd-yyyy}.csv"),
        (["01-02-2020.csv", "01-03-2020.csv"], "[0-9]*[0-9].csv"),
        (["a_2024-01-31T1005.csv.gz", "a_2024-02-01T0930.csv"], "a_{yyyy-MM-dd'T'HHmm}.csv"),
        (["2024/01/31/a.csv", "2024/02/01/a.csv"], "{yyyy}/{MM}/{dd}/a.csv"),
        (["covid19_20240131.csv", "covid19_20240201.csv"], "covid19_{yyyyMMdd}.csv"),
        (["a_20240131_7.csv", "a_20240201_12.csv"], "a_{yyyyMMdd}_[0-9]*.csv"),
        (["a_20240131.csv", "a_20240201_final.csv"], "a_{yyyyMMdd}*.csv"),
        (["a_2024-01.csv", "a_2024-02.csv"], "a_{yyyy-MM}.csv"),
        (["Sales March 2024.xlsx", "Sales May 2024.xlsx"], "Sales {MMMM yyyy}.xlsx"),
        (["invoice_20991231.csv"], "invoice_[0-9]*[0-9].csv"),
        (["a_north.csv", "a_west.csv"], "a_*.csv"),
    ],
)
def test_the_pattern_for_a_feed(names, pattern):
    assert pattern_for(names, [], NOW) == pattern
