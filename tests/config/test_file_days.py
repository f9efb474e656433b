"""The day in a file's name, and patterns that could never match."""

from datetime import date

import pytest

from dropload.config.file_days import has_day, name_for_day
from dropload.config.matching import PatternIndex, day_time_in, matches, reaches
from dropload.core.errors import ConfigError


def integration_with(world, **settings):
    world.one(**settings)
    return world.deployment().config.integration("t")


@pytest.mark.parametrize(
    ("pattern", "name", "wanted"),
    [
        ("t_{yyyyMMdd}.csv", "T_20260820.CSV.gz.pgp", "2026-08-20 00:00:00"),
        ("{yyyy}/{MM}/{dd}/*.csv", "2026/08/20/a.csv", "2026-08-20 00:00:00"),
        ("in/{yyyy/MM/dd}/*.csv", "in/2026/08/20/a.csv", "2026-08-20 00:00:00"),
        ("y={yyyy}/m={M}/d={d}/*", "y=2026/m=8/d=3/a.csv", "2026-08-03 00:00:00"),
        ("**/dt={yyyy-MM-dd}/**", "a/b/dt=2026-08-20/c/d.csv", "2026-08-20 00:00:00"),
        ("t_{yyyyMMdd'T'HHmmss}Z.csv", "t_20260820T231502Z.csv", "2026-08-20 23:15:02"),
        ("t {dd.MM.yy h.mm a}.csv", "t 20.08.26 12.05 am.csv", "2026-08-20 00:05:00"),
        ("t_{yyyyMM}.csv", "t_202608.csv", "2026-08-01 00:00:00"),
        ("{MMMM yyyy}.csv", "august 2026.csv", "2026-08-01 00:00:00"),
        ("{EEE_ddMMMyyyy}.csv", "Thu_20AUG2026.csv", "2026-08-20 00:00:00"),
        ("{yyyyDDD}.csv", "2026032.csv", "2026-02-01 00:00:00"),
        ("{yyyy}/t_{yyyyMMdd}.csv", "2026/t_20260820.csv", "2026-08-20 00:00:00"),
        ("*_{yyyyMMdd}*.csv", "a_20260801_20260831.csv", "2026-08-01 00:00:00"),
        ("*{yyyyMMdd}*.csv", "store919990101_20260820.csv", "2026-08-20 00:00:00"),
        ("t_{yyyyMMdd}.csv", "t_20260230.csv", None),
        ("t_{yyyyMMdd}.csv", "t_20260899.csv", None),
        ("t_{yyyyMMdd}.csv", "t_{yyyyMMdd}.csv", None),
        ("t_{yyyyMMddHH}.csv", "t_2026082024.csv", None),
        ("{yyyyDDD}.csv", "2026366.csv", None),
        ("{yyyy}/t_{yyyyMMdd}.csv", "2025/t_20260820.csv", None),
    ],
)
def test_the_day_of_a_name(world, pattern, name, wanted):
    integration = integration_with(world, file_name=pattern)
    assert str(day_time_in(pattern, name)) == str(wanted)
    assert PatternIndex([integration]).takers(name) == ([integration] if wanted else [])


@pytest.mark.parametrize(
    ("pattern", "name"),
    [("{*}.csv", "{3F-25}.csv"), ("{export}_*.csv", "{export}_1.csv"), ("[{]yyyyMM}.csv", "{yyyyMM}.csv")],
)
def test_other_braces_stand_for_themselves(world, pattern, name):
    assert matches(pattern, name)
    assert not has_day(integration_with(world, file_name=pattern))


def test_a_date_may_cross_folders():
    folders = ["in/", "in/2026/", "in/2026/08/20/", "out/", "in/2026/08/20/x/"]
    assert [reaches("in/{yyyy/MM/dd}/*.csv", folder) for folder in folders] == [True, True, True, False, False]


def test_the_name_that_is_wanted(world):
    integration = integration_with(world, file_name="{yyyy/MMM}/t_{yyMMdd_HHmm}*.csv")
    assert name_for_day(integration, date(2026, 9, 1)) == "2026/Sep/t_260901_*.csv"


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"wait_for": "*.ctl"}, '"control": {"file": "{stem}.ctl"}'),
        ({"file_name": "done", "wait_for": "DONE"}, "the only name"),
        ({"file_name": "t_{YYYYMMDD}.csv"}, "year as yyyy"),
        ({"file_name": "t_{yyyymmdd}.csv"}, "month as MM"),
        ({"file_name": "t_{yyyyMMddTHH}.csv"}, "single quotes"),
        ({"file_name": "t_{MMdd}.csv"}, "a year and a month"),
        ({"file_name": "t_{date}.csv"}, "Java's letters"),
        ({"file_name": "t_%Y%m%d.csv"}, "Java's letters"),
        ({"file_name": "*.{csv,json}"}, "choice of names"),
        ({"file_name": r"t_\d+\.csv"}, "regular expression"),
        ({"file_name": "*.tmp"}, "temporary"),
        ({"file_name": "in/"}, "names a folder"),
        ({"file_name": "Uploaded/*.csv"}, "dropload's own"),
        ({"file_name": "gs://drops/*.csv"}, "relative to the bucket"),
        ({"file_name": "{yyyyMM}.csv", "scheme": "_day:DATE"}, "Rename"),
        ({"partition_by": "_day"}, "date in braces"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(world, settings, advice):
    with pytest.raises(ConfigError) as caught:
        integration_with(world, **settings)
    assert advice in str(caught.value)


def test_an_ordered_table_has_days_for_all_or_none(world):
    shared = {"scheme": "id:INTEGER", "table": "t"}
    dated, undated = {**shared, "file_name": "a{yyyyMMdd}"}, {**shared, "file_name": "b*"}
    world.configure({"a": dated, "b": undated})
    world.deployment()
    world.configure({"a": dated, "b": {**undated, "insert_strategy": "replace"}})
    with pytest.raises(ConfigError, match="both a day"):
        world.deployment()
