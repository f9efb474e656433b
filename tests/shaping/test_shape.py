"""Joins, derived columns, filters and previews."""

from datetime import UTC, datetime

import pytest

from dropload.core.errors import QueryError
from dropload.core.plan import Landed
from dropload.shaping.preview import preview
from tests.shaping.loads import Loads
from tests.warehouses.sites import arrow_table, fields

AGENTS = {"scheme": "id:STRING, site:INTEGER, team:STRING, skills:ARRAY<STRING>"}
TEAMS = {"scheme": "name:STRING, lead:STRING", "table": "Order"}
CALLS = "id:INTEGER, agent:STRING, site:INTEGER"
ON_AGENT = {"with": "agents", "on": {"agent": "id", "site": "site"}}


def with_agents(site, agents=(("a", 1, "red", ["x"]), ("a", 2, "blue", []), (None, 1, "none", [])), **calls):
    loads = Loads(site, t={"scheme": CALLS} | calls, agents=AGENTS, teams=TEAMS)
    loads.commit(agents, into="agents")
    return loads


def test_an_outer_join_adds_all_but_the_keys(site):
    answer = with_agents(site, join=[ON_AGENT]).commit([(1, "a", 1), (2, "a", 3), (3, None, 1)])
    assert site.rows() == [(1, "a", 1, "red", ["x"]), (2, "a", 3, None, []), (3, None, 1, None, [])]
    assert answer.counts is None


def test_joins_build_on_each_other_and_dropped_rows_are_counted(site):
    on_team = {"with": "teams", "on": {"group": "name"}, "type": "inner"}
    loads = with_agents(
        site, join=[ON_AGENT | {"columns": {"group": "team"}}, on_team], filter="id < 9", keep=["LEAD", "id"]
    )
    loads.commit([("red", "Ann"), ("blue", "Bo")], into="teams")
    answer = loads.commit([(1, "a", 1), (2, "a", 2), (9, "a", 1)], [(3, "b", 1)], [])
    assert answer.counts == {0: 2, 1: 0}
    assert site.rows() == [("Ann", 1), ("Bo", 2)]


def test_a_repeated_lookup_key_refuses_only_the_rows_that_meet_it(site):
    loads = with_agents(site, [("a", 1, "red", []), ("a", 1, "red", []), ("b", 1, "blue", [])], join=[ON_AGENT])
    refused = loads.commit([(1, "b", 1)], [(2, "a", 1)])
    assert refused.code == "repeated-lookup-key"
    assert "id=a site=1." in refused.message
    assert site.warehouse.identity(site.table()) is None
    assert isinstance(loads.commit([(1, "b", 1)]), Landed)


def test_no_value_is_shown_where_a_column_is_anonymized(site):
    scheme = [{"name": "agent", "type": "STRING"}, {"name": "phone", "type": "STRING", "anonymize": True}]
    join = [{"with": "agents", "on": {"agent": "id"}}]
    loads = with_agents(site, [("secret", 1, "", []), ("secret", 2, "", [])], scheme=scheme, join=join)
    refused = loads.commit([("secret", "hash")])
    assert refused.code == "repeated-lookup-key"
    assert "secret" not in refused.message


def test_a_filter_guards_the_columns_that_it_does_not_use(site):
    derive = {"ratio": "talk / calls", "twice": "calls * 2", "more": "twice + 1", "band": "IF(long, 'long', 'short')"}
    conditions = {"long": "ratio > 5", "busy": "more > 1", "wanted": "busy AND talk IS NOT NULL", "unused": "other > 1"}
    settings = {"scheme": "talk:INTEGER, calls:INTEGER", "derive": derive, "conditions": conditions, "filter": "wanted"}
    assert Loads(site, t=settings).commit([(12, 2), (1, 0), (None, 1)]).counts == {0: 1}
    assert site.rows() == [(12, 2, 6.0, 4, 5, "long")]


@pytest.mark.parametrize(
    ("site", "number"),
    [
        ("memory", "CAST(code AS INT64)"),
        ("memory", "DIV(14, id)"),
        pytest.param("bigquery", "CAST(code AS INT64)", marks=pytest.mark.cloud),
    ],
    indirect=["site"],
)
@pytest.mark.parametrize(
    "steps",
    [
        {"join": [ON_AGENT | {"type": "inner"}], "filter": "number > 0"},
        {"join": [ON_AGENT | {"type": "inner"}], "filter": "CAST(code AS INT64) > 0"},
        {"join": [ON_AGENT | {"type": "inner"}], "insert_strategy": "upsert", "key": "number"},
        {"join": [ON_AGENT], "filter": "team = 'red'", "insert_strategy": "upsert", "key": "number"},
        {"filter": "REGEXP_CONTAINS(agent, 'a+')", "insert_strategy": "upsert", "key": "number"},
    ],
    ids=["join, derive, filter", "join, filter", "join, key", "filter on a joined column, key", "filter, key"],
)
def test_a_row_that_is_left_out_fails_no_later_step(site, number, steps):
    agents = [("a", 1, "red", []), ("b", 2, "blue", [])]  # neither key alone rules the first row out
    settings = {"scheme": f"{CALLS}, code:STRING", "derive": {"number": number}, "keep": ["number"]}
    loads = with_agents(site, agents, **settings, **steps)
    assert loads.commit([(0, "b", 1, "none"), (2, "a", 1, "7")]).counts == {0: 1}
    assert site.rows() == [(7,)]


def test_an_expression_that_fails_refuses_the_commit(site):
    loads = Loads(site, t={"scheme": "n:INTEGER", "derive": {"x": "1 / n"}})
    loads.commit([(1,)])
    refused = loads.commit([(2,), (0,)])
    assert refused.code == "rejected-by-warehouse"
    assert "by zero" in refused.message
    assert site.rows() == [(1, 1.0)]


def test_lineage_outlasts_keep(site):
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    settings = {"scheme": "t:INTEGER, b:INTEGER", "lineage": True, "derive": {"name": "UPPER(_source_file)"}}
    Loads(site, t=settings | {"keep": ["name", "t"]}).commit([(1, 2, "f.csv", 3, moment, "d1")])
    assert site.rows() == [("F.CSV", 1, "f.csv", 3, moment, "d1")]


def previewed(loads, rows):
    return preview(loads.config, loads.config.integrations["t"], arrow_table(fields(CALLS), rows), loads.site.warehouse)


def test_a_preview_keeps_the_files_order_and_writes_nothing(site):
    loads = with_agents(site, join=[ON_AGENT], filter="id != 1", keep=["id", "team"])
    assert previewed(loads, [(3, "a", 2), (1, "a", 1), (2, "'\\", 1)]) == [
        {"id": 3, "team": "blue"},
        {"id": 2, "team": None},
    ]
    assert previewed(loads, []) == []
    assert site.warehouse.identity(site.table()) is None


def test_a_preview_says_what_would_stop_the_load(site):
    join = [{"with": "agents", "on": {"agent": "id"}, "columns": ["team"]}]
    with pytest.raises(QueryError, match="'agents' has loaded nothing"):
        previewed(Loads(site, t={"scheme": CALLS, "join": join}, agents=AGENTS), [(1, "a", 1)])
    with pytest.raises(QueryError, match="several rows of 'agents'"):
        previewed(with_agents(site, join=join), [(1, "a", 1)])
