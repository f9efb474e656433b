from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from dropload.core.plan import Check, Landed
from dropload.shaping.change import change_for
from dropload.sql.syntax import render
from tests.shaping.loads import Loads

D1, D2, D3 = (date(2024, 1, day) for day in (1, 2, 3))
UPSERT = {"scheme": "id:INTEGER, day:DATE", "insert_strategy": "upsert", "key": "id", "partition_by": "day"}
BY_DAY = {"scheme": "id:INTEGER, day:DATE", "insert_strategy": "replace_partitions", "partition_by": "day"}
FILES = [
    [(1, D1), (2, D1), (3, None), (2, D2)],
    [(1, D3), (4, D2), (4, D3)],
    [(5, None), (4, D1), (6, D3), (1, D3)],
]


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        (UPSERT, [(1, D3), (2, D2), (3, None), (4, D1), (5, None), (6, D3)]),
        (
            UPSERT | {"filter": "day IS DISTINCT FROM '2024-01-01'"},
            [(1, D3), (2, D2), (3, None), (4, D3), (5, None), (6, D3)],
        ),
        (BY_DAY, [(1, D3), (4, D1), (4, D2), (5, None), (6, D3)]),
    ],
    ids=["upsert", "filtered upsert", "replace_partitions"],
)
@pytest.mark.parametrize(
    ("site", "cut"),
    [("memory", 1), ("memory", 2), ("memory", 3), pytest.param("bigquery", 2, marks=pytest.mark.cloud)],
    indirect=["site"],
)
def test_how_files_fall_into_commits_does_not_matter(site, settings, rows, cut):
    loads = Loads(site, t=settings)
    for files in (FILES[:cut], FILES[cut:]):
        assert isinstance(loads.commit(*files), Landed)
    assert site.rows() == rows


def test_the_parts_of_one_drop_share_a_day(site):
    Loads(site, t=BY_DAY).commit([(1, D1)], [(2, D1)], [(3, D1)], drops=[0, 1, 1])
    assert site.rows() == [(2, D1), (3, D1)]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/New_York"])
def test_a_timestamp_belongs_to_its_day_in_the_integrations_zone(site, zone):
    def at(day, hour):
        return datetime(2024, 1, day, hour, tzinfo=ZoneInfo(zone))

    loads = Loads(site, t=BY_DAY | {"scheme": "id:INTEGER, day:TIMESTAMP", "timezone": zone})
    loads.commit([(1, at(1, 0)), (2, at(1, 23)), (3, at(2, 0)), (4, None), (5, at(3, 23))])
    loads.commit([(6, at(1, 12))], [(7, at(3, 1))])
    assert [row[0] for row in site.rows()] == [3, 4, 6, 7]


@pytest.mark.parametrize("scheme", ["id:INTEGER, day:DATE", "id:INTEGER, day:DATE, note:STRING"])
def test_a_composite_key_that_holds_the_day_prunes(site, scheme):
    loads, width = Loads(site, t=UPSERT | {"scheme": scheme, "key": ["ID", "day"]}), scheme.count(":")
    loads.commit([row[:width] for row in [(1, D1, "old"), (1, D2, "old"), (1, D3, "old")]])
    loads.commit([row[:width] for row in [(1, D2, "new"), (2, D3, "new")]])
    assert site.rows() == [row[:width] for row in [(1, D1, "old"), (1, D2, "new"), (1, D3, "old"), (2, D3, "new")]]
    assert loads.plan().values
    assert "first_day" not in [each.name for each in Loads(site, t=UPSERT).plan().values]


def test_a_derived_key_must_have_a_value(site):
    loads = Loads(
        site, t={"scheme": "code:STRING", "derive": {"k": "UPPER(code)"}, "insert_strategy": "upsert", "key": "k"}
    )
    loads.commit([("a",), ("A",)])
    assert loads.commit([("b",), (None,)]).code == "empty-key"
    assert site.rows() == [("A", "A")]


@pytest.mark.parametrize(("allow_empty", "rows"), [(False, [(1,)]), (True, [])])
def test_a_filter_empties_a_replaced_table_only_if_allowed(site, allow_empty, rows):
    loads = Loads(
        site, t={"scheme": "id:INTEGER", "insert_strategy": "replace", "filter": "id > 0", "allow_empty": allow_empty}
    )
    loads.commit([(1,), (0,)])
    answer = loads.commit([(0,)])
    assert answer.counts == {0: 0} if allow_empty else answer.code == "no-rows-left"
    assert site.rows() == rows


@pytest.mark.parametrize(
    "settings",
    [{}, {"insert_strategy": "replace"}, {"insert_strategy": "upsert", "key": "id"}, {"filter": "id > 0"}],
    ids=str,
)
def test_lists_and_json_pass_through(site, settings):
    loads = Loads(site, t={"scheme": "id:INTEGER, tags:ARRAY<STRING>, doc:JSON"} | settings)
    loads.commit([(1, ["a", "b"], '{"n": 9007199254740993}'), (2, None, None)])
    assert site.rows() == [(1, ["a", "b"], {"n": 9007199254740993}), (2, [], None)]


@pytest.mark.parametrize(
    ("settings", "removed"),
    [(UPSERT, "1"), (BY_DAY, "2"), (BY_DAY | {"insert_strategy": "replace"}, "1,2")],
    ids=["upsert", "replace_partitions", "replace"],
)
def test_a_wrapping_plan_can_see_the_rows_that_come_and_go(site, settings, removed):
    loads = Loads(site, t=settings)
    loads.commit([(1, D1), (2, D2)])
    plan = loads.plan()
    change = change_for(loads.config, loads.config.integrations["t"], site.table())
    file = [(1, D2, *[0] * (len(plan.staged) - 2))]
    for query, ids in ((change.incoming, "1"), (change.removed, removed)):
        peek = Check(
            f"SELECT STRING_AGG(CAST(id AS STRING), ',' ORDER BY id) FROM ({render(query)}) AS q", "seen", "{}"
        )
        assert site.load(replace(plan, steps=(peek, *plan.steps)), file).message == ids


def test_under_order_by_the_greatest_value_wins_and_a_tie_goes_to_the_later_row(site):
    scheme = {"scheme": "id:INTEGER, version:INTEGER, note:STRING", "insert_strategy": "upsert", "key": "id"}
    Loads(site, t=scheme).commit([(1, 5, "old"), (2, 5, "old"), (3, 5, "old"), (4, None, "old")])
    Loads(site, t=scheme | {"order_by": "version"}).commit(
        [(1, 4, "late"), (2, 5, "tie"), (3, 9, "first"), (4, 0, "any"), (5, 2, "first")],
        [(3, 6, "second"), (5, 2, "second")],
    )
    assert site.rows() == [(1, 5, "old"), (2, 5, "tie"), (3, 9, "first"), (4, 0, "any"), (5, 2, "second")]
