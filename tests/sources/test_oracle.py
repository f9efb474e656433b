from datetime import UTC, datetime
from decimal import Decimal
from itertools import count

import pytest

from tests.sources.loopback import CUT_REPLY, HANG_UP, Reply
from tests.sources.marts import REPLACE, UPSERT, only_error
from tests.stand_ins.oracle import HELPER, REPORT, problem
from tests.support.configs import KEY
from tests.support.tiers import slow_except
from tests.support.world import MemoryWorld

OBJECT = {"object": "incidents", "id_column": "id"}
QUERY = OBJECT | {"query": "SELECT id, subject FROM incidents WHERE subject = 'open' OR subject = 'a LIMIT 1; (' ;"}
BY_REPORT = {"report": REPORT, "helper_report": HELPER}
REPORT_SCHEME = [{"name": "id", "type": "INTEGER", "source": "Incident ID"}, {"name": "subject", "type": "STRING"}]
AUGUST_1 = datetime(2026, 8, 1, tzinfo=UTC)
WAYS = {
    "object": OBJECT | {"updated_column": "updatedTime"},
    "query": QUERY | {"updated_column": "updatedTime", "query": "USE REPORT; SELECT id, subject FROM incidents"},
    "report": BY_REPORT,
    "report with ids": BY_REPORT | {"id_column": "Incident ID"},
}


def pull(world, oracle, source, *, described=True, top=None, **settings):
    scheme = {"scheme": REPORT_SCHEME if "report" in source else "id:INTEGER, subject:STRING"} if described else {}
    integration = {"source": {"connection": "osc", **source}, **scheme, **settings}
    world.configure({"t": integration}, connections={"osc": oracle.connection}, **(top or {}))


def ids(world):
    return [row[0] for row in world.rows()]


@pytest.mark.parametrize("way", WAYS)
def test_later_runs_read_only_what_changed(world, oracle, way):
    oracle.put(range(1, 50))
    oracle.put([50], updated="2026-08-20T00:00:00Z")
    pull(world, oracle, WAYS[way] | {"chunk_rows": 20}, **UPSERT)
    assert world.run().ok
    oracle.put([7, 9_000_000_000], "done", "2026-08-23T09:30:00Z")
    world.later(hours=1)
    (result,) = world.run().files
    assert result.rows <= 3
    assert world.rows() == [(each, "done" if each in (7, 9e9) else "open") for each in (*range(1, 51), 9_000_000_000)]


@pytest.mark.parametrize("way", WAYS)
def test_more_rows_than_one_answer_holds(world, oracle, way):
    every = [*range(1, 25_001), 9_000_000_000]
    oracle.put(every)
    pull(world, oracle, WAYS[way] | {"chunk_rows": 50_000}, **UPSERT)
    assert world.run().ok
    assert ids(world) == every
    assert len(oracle.requests) < (30 if way == "report" else 10)


@pytest.mark.parametrize("order", ["id DESC", "id * 7919 % 10007"])
def test_a_report_in_an_order_of_its_own(world, oracle, order):
    every = [*range(1, 21_001), 9_000_000_000]
    oracle.put(every)
    oracle.report_order = order
    pull(world, oracle, WAYS["report with ids"])
    world.run()
    assert ids(world) == every


@pytest.mark.parametrize("way", WAYS)
def test_a_range_that_examines_too_many_rows_is_split(world, oracle, way):
    oracle.put(range(1, 101))
    oracle.most_examined = 30
    pull(world, oracle, WAYS[way], **UPSERT)
    assert world.run().ok
    assert ids(world) == list(range(1, 101))


def test_a_result_cut_off_below_the_documented_cap_loses_nothing(world, oracle):
    oracle.put(range(1, 101))
    oracle.most_rows = 7
    pull(world, oracle, OBJECT, **REPLACE)
    world.run()
    assert ids(world) == list(range(1, 101))


@pytest.mark.parametrize(("most_rows", "loaded"), [(20_000, 12), (3, 0)])
@pytest.mark.parametrize("ref", [7, None])
def test_rows_that_share_an_id_or_have_none_all_load_or_fail(world, oracle, ref, most_rows, loaded):
    oracle.put([1], ref=1)
    oracle.put(range(2, 12), ref=ref)
    oracle.put([12], ref=9)
    oracle.most_rows = most_rows
    pull(world, oracle, OBJECT | {"id_column": "ref", "chunk_rows": 4}, **REPLACE)
    report = world.run()
    assert len(world.rows()) == loaded
    assert loaded or only_error(report).code == "cut-off"


def test_a_querys_own_condition_and_a_filter_both_hold(world, oracle):
    oracle.put(range(1, 6))
    oracle.put([6], "done")
    pull(world, oracle, QUERY | {"filter": "id = 1 OR id > 3", "chunk_rows": 1})
    world.run()
    oracle.put([2, 7])
    world.run()
    assert ids(world) == [1, 4, 5, 7]


@pytest.mark.parametrize(
    ("source", "row"),
    [(OBJECT, (1, "007", AUGUST_1, Decimal("1.234"), None)), (QUERY, None), (BY_REPORT, (1, "007", AUGUST_1))],
    ids=["object", "query", "report"],
)
def test_the_scheme_comes_from_the_metadata(world, oracle, source, row):
    oracle.put([1], "007" if row else "open", cost="1.234")
    pull(world, oracle, source, described=False, top={"timezone": "Asia/Tokyo"}, **REPLACE)
    assert world.run().ok
    assert world.rows() == [row or (1, "open")]


def test_calls_are_paced_and_echo_the_access_token(world, oracle):
    oracle.put(range(1, 6))
    pull(world, oracle, OBJECT | {"chunk_rows": 1})
    world.run()
    queries = [each.parameters["query"] for each in oracle.requests]
    assert len(queries) == len(set(queries)) > 4
    assert all(each.headers["osvc-crest-api-access-token"] for each in oracle.requests[1:])


def test_a_blocked_query_is_an_outage_in_the_services_words(world, oracle):
    oracle.fault = lambda request: problem(500, "00008", "Poor performing query - blocked")
    pull(world, oracle, OBJECT)
    assert "Poor performing query - blocked" in only_error(world.run()).message
    assert len(oracle.requests) < 100


def test_a_report_that_ignores_its_range_is_refused(world, oracle):
    oracle.put([1])
    answer = {"count": 1, "columnNames": ["Incident ID", "Subject"], "rows": [["99", "x"]]}
    oracle.fault = lambda request: Reply(200, answer) if request.json["id"] == REPORT else None
    pull(world, oracle, WAYS["report with ids"])
    assert only_error(world.run()).code == "bad-id-column"


@pytest.mark.parametrize("source", [OBJECT, WAYS["report with ids"]], ids=["object", "report"])
@pytest.mark.parametrize(
    ("fault", "lasts"),
    slow_except([(HANG_UP, 1), (CUT_REPLY, 1), (Reply(503), 99), (Reply(200, {"items": []}), 1)], (CUT_REPLY, 1)),
    ids=str,
)
def test_a_fault_at_any_request_loses_and_repeats_nothing(monkeypatch, oracle, source, fault, lasts):
    monkeypatch.setattr("dropload.pipeline.pull.pieces.SECONDS_A_COMMIT", 0)
    oracle.put(range(1, 6))
    for number in count(1):
        world = MemoryWorld()
        pull(world, oracle, source | {"chunk_rows": 2})
        oracle.requests.clear()
        oracle.fault = lambda request, number=number: fault if number <= request.number < number + lasts else None
        report = world.run()
        if len(oracle.requests) < number:
            break
        assert report.ok == isinstance(fault, str)
        oracle.fault = lambda request: None
        assert world.run().ok
        assert ids(world) == [1, 2, 3, 4, 5]
    assert number > 3


@pytest.mark.parametrize(
    ("subject", "updated", "types"),
    [
        ("open", "2026-08-01T00:00:00Z", ["STRING", "TIMESTAMP"]),
        (None, None, ["STRING", "TIMESTAMP"]),
        ("2026-08-01", "morning", ["DATE", "STRING"]),
    ],
)
@pytest.mark.parametrize("source", [OBJECT, OBJECT | {"query": "SELECT id, subject, i.updatedTime FROM incidents i"}])
def test_values_or_else_names_tell_the_times_among_the_strings(world, oracle, source, subject, updated, types):
    oracle.put([1], subject, updated)
    pull(world, oracle, source, described=False)
    assert world.run().ok
    deployment = world.deployment()
    columns = deployment.warehouse.columns(deployment.config.integrations["t"].table)
    assert [column.type for column in columns[1:3]] == types


def test_a_table_that_holds_its_times_as_text_keeps_loading(world, oracle):
    source = OBJECT | {"query": "SELECT id, updatedTime FROM incidents"}
    for number, settings in enumerate([{"scheme": "id:INTEGER, updatedTime:STRING"}, {}]):
        oracle.put([number])
        pull(world, oracle, source, described=False, **settings)
        assert world.run().ok
    assert world.rows() == [(number, "2026-08-01T00:00:00Z") for number in (0, 1)]


def test_the_services_words_are_withheld_where_a_column_is_anonymized(world, oracle):
    oracle.fault = lambda request: problem(400, "00007", "Cannot convert Ada-Lovelace")
    scheme = [{"name": "subject", "type": "STRING", "anonymize": True}]
    pull(world, oracle, OBJECT, scheme=scheme, top={"anonymize_key": KEY})
    message = only_error(world.run()).message
    assert ("HTTP 400" in message, "Lovelace" in message) == (True, False)
