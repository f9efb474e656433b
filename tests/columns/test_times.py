"""TIME and DATETIME, which no `timezone` moves."""

from datetime import datetime, time

import pyarrow as pa
import pytest

from dropload.core.errors import ConfigError
from tests.columns.support import converter, outcomes, read
from tests.support.configs import make_layout

local = datetime.fromisoformat

TIMES = {
    "09:15": time(9, 15),
    "9:15": time(9, 15),
    " 23:59:59 ": time(23, 59, 59),
    "00:00:00.25": time(0, 0, 0, 250_000),
    "10:00:00,123456": time(10, 0, 0, 123_456),
    "12:05 AM": time(0, 5),
    "1:30pm": time(13, 30),
    "": None,
    "N/A": None,
    **dict.fromkeys(["24:00", "25:10", "09:60", "915", "09:15+01:00", "2024-01-31 09:15", "-01:00"], "not-a-time"),
}
DATETIMES = {
    "2024-03-31 01:30:00": local("2024-03-31 01:30"),  # London's clocks skipped this time.
    "2024-07-01T12:00:00.5": local("2024-07-01 12:00:00.5"),
    "2024-07-01": local("2024-07-01"),
    "0001-01-01 00:00": datetime.min,  # noqa: DTZ901
    **dict.fromkeys(["2024-07-01T12:00:00Z", "2024-07-01 12:00:00+01:00", "2024-07-01 12:00 UTC"], "has-a-zone"),
    "09:15": "not-a-date",
}


@pytest.mark.parametrize(("kind", "cases"), [("TIME", TIMES), ("DATETIME", DATETIMES)])
def test_values_are_the_same_together_and_alone(kind, cases):
    assert read(kind, list(cases), timezone="Europe/London") == list(cases.values())
    assert [read(kind, [text] * 3, timezone="Europe/London")[0] for text in cases] == list(cases.values())


def test_only_a_datetime_takes_the_integrations_patterns():
    settings = {"date_format": "dd/MM/yyyy HH:mm", "timezone": "Asia/Tokyo"}
    assert read("DATETIME", ["03/04/2024 09:15"], **settings) == [local("2024-04-03 09:15")]
    assert read("TIME", ["03/04/2024 09:15", "09:15"], **settings) == ["not-a-time", time(9, 15)]


def test_counts_give_a_datetime_that_no_zone_has_moved():
    assert read("DATETIME", ["45383.5"], date_format="excel_serial", timezone="Asia/Tokyo") == [
        local("2024-04-01 12:00")
    ]
    assert read("DATETIME", ["1711972800"], date_format="epoch_seconds", timezone="Asia/Tokyo") == [
        local("2024-04-01 12:00")
    ]


@pytest.mark.parametrize(
    ("kind", "array", "wanted"),
    [
        ("TIME", pa.array([33_300, None], pa.time32("s")), [time(9, 15), None]),
        ("TIME", pa.array([1000, 1001], pa.time64("ns")), [time(0, 0, 0, 1), "too-precise"]),
        ("TIME", pa.array([86_400 * 10**6], pa.time64("us")), ["not-a-time"]),
        ("TIME", pa.array([0], pa.timestamp("s")), ["not-a-time"]),
        ("DATETIME", pa.array([60, None], pa.timestamp("s")), [local("1970-01-01 00:01"), None]),
        ("DATETIME", pa.array([60, None], pa.timestamp("s", "UTC")), ["has-a-zone", None]),
        ("DATETIME", pa.array([1], pa.date32()), [local("1970-01-02")]),
    ],
)
def test_typed_values(kind, array, wanted):
    assert outcomes(converter(kind, timezone="Asia/Tokyo").convert_typed(array)) == wanted


def test_rules_and_anonymizing():
    hours = {"minimum": "09:00", "maximum": "17:30"}
    assert read("TIME", ["08:59", "9:00", "5:31 pm"], **hours) == ["below-minimum", time(9), "above-maximum"]
    assert read("DATETIME", ["2023-12-31 23:59"], minimum="2024-01-01", timezone="Asia/Tokyo") == ["below-minimum"]
    first, same, other = read("TIME", ["13:30", "1:30 PM", "13:31"], anonymize=True)
    assert first == same != other


@pytest.mark.parametrize(
    ("scheme", "words"),
    [
        ([{"name": "v", "type": "TIME", "date_format": "epoch_seconds"}], "cannot count"),
        ([{"name": "v", "type": "DATETIME", "minimum": "2024-01-01T00:00Z"}], "with no zone"),
        ("id:INTEGER, price:DECIMAL(10,2)", "Did you mean 'NUMERIC'"),
    ],
)
def test_mistakes_in_a_scheme(scheme, words):
    with pytest.raises(ConfigError, match=words):
        make_layout(scheme)


def test_both_types_load_as_keys_and_can_be_undone(world):
    scheme = [{"name": "opens", "type": "TIME", "date_format": "HHmm"}, {"name": "seen", "type": "DATETIME"}]
    world.one(
        [*scheme, {"name": "n", "type": "INTEGER"}],
        timezone="Europe/London",
        insert_strategy="upsert",
        key=["opens", "seen"],
        derive={"later": "TIME_ADD(opens, INTERVAL 1 HOUR)"},
    )
    for number in (1, 2):
        world.load(f"opens,seen,n\n0915,2024-03-31 01:30:00,{number}\n", f"t{number}.csv")
    assert world.rows() == [(time(9, 15), local("2024-03-31 01:30"), 2, time(10, 15))]
    assert world.json("query", "SELECT opens, seen FROM t") == [{"opens": "09:15:00", "seen": "2024-03-31T01:30:00"}]
    assert (world.cli("undo", "t2.csv").exit_code, world.rows()[0][2]) == (0, 1)
