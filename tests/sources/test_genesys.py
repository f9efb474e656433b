from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

import pytest
from msgspec.structs import replace as changed

from dropload.core.errors import Outage
from dropload.pipeline.context import UNLIMITED
from dropload.sources.actions import shipped_procedures, task_actions
from dropload.sources.genesys.rows import details_plan
from dropload.sources.genesys.tables import genesys_integrations
from dropload.sources.positions import list_positions
from dropload.sql.names import table_sql
from tests.sources.calls import call
from tests.sources.loopback import CUT_REPLY, Reply
from tests.sources.marts import OPS, no_time, only_error
from tests.support.configs import NOW
from tests.support.faults import Faults, Killed
from tests.support.world import MemoryWorld
from tests.warehouses.sites import ENGINES, open_site

BOTH = ["conversations", "conversations_from_datalake"]


def august(day, hour=0, minute=0):
    return datetime(2026, 8, day, hour, minute, tzinfo=UTC)


def connect(world, genesys, top=None, **settings):
    world.configure({}, connections={"gc": genesys.connection | {"notify": OPS} | settings}, **(top or {}))


@pytest.fixture(autouse=True)
def connected(world, genesys):
    connect(world, genesys)


def do(world, action, faults=None, limits=UNLIMITED, **arguments):
    deployment = faults.wrap(world.deployment()) if faults else world.deployment()
    return task_actions(deployment.config)[action].run(deployment, limits, arguments)


def names(world, table="conversations"):
    return [row[0] for row in world.rows(f"genesys_{table}")]


def test_queues_users_and_groups(world, genesys):
    users = [{"id": f"u{n:03}", "state": "active" if n else "inactive", "manager": {"id": "u000"}} for n in range(250)]
    genesys.lists |= {
        "users": users,
        "routing/queues": [{"id": "q", "name": "Sales", "dateCreated": "2026-08-01T00:00:00Z"}],
        "routing/queues/q/members": users[:150],
        "groups": [{"id": "deleted meanwhile"}, {"id": "g", "name": "Night"}],
        "groups/g/members": users[:1],
    }
    for _ in range(2):
        assert world.cli("do", "queues() users() groups()").exit_code == 0
    assert names(world, "users") == [each["id"] for each in users]
    assert world.rows("genesys_queues") == [("q", "Sales", *[None] * 3, august(1), None, names(world, "users")[:150])]
    assert [row[-1] for row in world.rows("genesys_groups")] == [[], ["u000"]]


def test_throttling_and_an_expiring_token_only_slow_it(world, genesys):
    genesys.add(*(call(f"c{n:03}", "2026-08-22T10:00") for n in range(250)))
    genesys.calls_a_minute, genesys.calls_a_token = 3, 4
    assert do(world, "conversations").finished
    assert len(names(world)) == 250
    assert 0 < genesys.throttled <= genesys.waited / 60


def test_a_window_with_more_than_paging_reaches_is_split(world, genesys, monkeypatch):
    monkeypatch.setattr("dropload.sources.genesys.conversations.MOST_RESULTS", 200)
    genesys.most_results = 200
    genesys.add(*(call(f"c{n:03}", f"2026-08-22T{n % 24:02}:59", talk=600) for n in range(450)))
    assert do(world, "conversations").report.ok
    assert names(world) == sorted(genesys.conversations)
    assert len(names(world, "segments")) == 450 * 6


def test_a_conversation_that_arrives_between_pages_repeats_and_hides_none(world, genesys):
    genesys.add(*(call(f"c{n:03}", "2026-08-23T09:00") for n in range(150)))
    genesys.fault = lambda request: b'"pageNumber": 2' in request.body and genesys.add(call("new", "2026-08-23T08:00"))
    do(world, "conversations", start_date=august(23))
    assert names(world) == sorted(genesys.conversations.keys() - {"new"})
    do(world, "conversations")
    assert names(world) == sorted(genesys.conversations)


@pytest.mark.parametrize("action", BOTH)
def test_a_changed_conversation_replaces_all_its_rows(world, genesys, action):
    genesys.available = NOW
    genesys.add(call("a", "2026-08-23T09:00"), call("b", "2026-08-23T09:10"))
    do(world, action)
    genesys.add(call("a", "2026-08-23T09:00", talk=0))
    do(world, action)
    assert names(world, "participants") == ["a"] * 3 + ["b"] * 3
    assert names(world, "segments") == ["a"] * 3 + ["b"] * 6


def test_the_savepoint_and_the_variables(world, genesys):
    def window(**arguments):
        return tuple(do(world, "conversations", **arguments).variables.values())

    assert window(start_date=august(20), end_date=august(21)) == (august(20), august(21))
    assert window(start_date=august(22), end_date=august(23)) == (august(22), august(23))
    assert window() == (august(20, 18), NOW), "the range after a gap has not moved the savepoint"
    assert window(start_date=august(1), end_date=august(2)) == (august(1), august(2))
    assert list_positions(world.deployment())["genesys_conversations"].value == NOW


@pytest.mark.parametrize("arguments", [{}, {"start_date": august(16, 10)}], ids=str)
def test_a_backfill_goes_on_where_it_stopped_and_reports_its_whole_range(world, genesys, arguments):
    genesys.add(*(call(f"c{day}", f"2026-08-{day}T12:00") for day in range(17, 23)))
    results = [do(world, "conversations", limits=no_time(), **arguments) for _ in range(7)]
    assert [each.finished for each in results] == [False] * 6 + [True]
    assert tuple(results[-1].variables.values()) == (august(16, 10), NOW)
    assert names(world) == sorted(genesys.conversations)


def test_a_conversation_that_stays_open_for_days_is_completed(world, genesys):
    genesys.add(call("mail", "2026-08-18T12:00", ended=False), call("other", "2026-08-18T12:00"))
    do(world, "conversations")
    genesys.add(call("mail", "2026-08-18T12:00", talk=5 * 86400))
    world.later(days=1)
    (result,) = do(world, "conversations").report.files
    assert all(row[2] for row in world.rows("genesys_conversations"))
    assert result.rows == 1 + 3 + 6 + 6


def reopened(conversation, when, *, ended=True):
    """The conversation after a reply, which a queue and an agent handle as they would a new one."""
    reply = call("reply", when, ended=ended)
    if not ended:
        reply["participants"] = reply["participants"][:2]
        for each in reply["participants"]:
            del each["sessions"][0]["segments"][0]["segmentEnd"]
    same = {key: conversation[key] for key in ("conversationId", "conversationStart")}
    return reply | same | {"participants": conversation["participants"] + reply["participants"]}


def aggregate_hourly(world, genesys, **settings):
    span = "(conversations_start_date, conversations_end_date)"
    actions = f"conversations() aggregate_queue_stats{span} aggregate_user_stats{span}"
    connect(world, genesys, top={"jobs": {"calls": {"schedule": "PT1H", "actions": actions}}}, **settings)


def total(world, table, column):
    return world.json("query", f"SELECT SUM({column}) AS total FROM genesys_{table}_stats")[0]["total"]


@pytest.mark.parametrize("began", ["2026-08-22T12:00", "2026-07-30T12:00"])
def test_a_conversation_that_reopens_is_read_again_and_counted(world, genesys, began):
    mail = call("mail", began)
    genesys.add(mail, call("other", began))
    aggregate_hourly(world, genesys, days_back=25)
    world.run()
    for ended, answered in ((False, 2), (True, 3)):
        genesys.add(reopened(mail, "2026-08-23T10:30", ended=ended))
        world.later(hours=1)
        (result,) = world.run().files
        assert (total(world, "queue", "offered"), total(world, "user", "answered")) == (3, answered)
    assert result.rows == 1 + 2 * (3 + 6 + 6), "the other conversation is not fetched"
    assert names(world, "participants") == ["mail"] * 6 + ["other"] * 3


def test_nightly_corrections_are_read_once_a_day(world, genesys):
    genesys.add(call("a", "2026-08-20T12:00"), call("before the first load", "2026-08-19T09:00"))
    aggregate_hourly(world, genesys, days_back=3)
    world.run()
    genesys.add(call("a", "2026-08-20T12:00", talk=90))
    loads = []
    for hours in (1, 14, 1):
        world.later(hours=hours)
        loads.append(len(world.run().files))
    assert (loads, names(world), total(world, "queue", "talk_ms")) == ([0, 1, 0], ["a"], 90_000)


@pytest.mark.parametrize("engine", ENGINES)
def test_tables_made_without_partitions_keep_loading(world, genesys, engine, monkeypatch):
    genesys.add(call("a", "2026-08-23T09:00"))
    with open_site(engine, world.root, world.deployment().bucket) as site:
        config = replace(world.deployment().config, project=site.project, dataset=site.dataset)
        deployment = replace(world.deployment(), config=config, warehouse=site.warehouse)

        def unpartitioned(integration, table):
            plan = details_plan(integration, table)
            target, *others = (changed(spec, partition_by=None, cluster_by=()) for spec in (plan.target, *plan.others))
            return changed(plan, target=target, others=tuple(others))

        with monkeypatch.context() as patch:
            patch.setattr("dropload.sources.genesys.pulling.details_plan", unpartitioned)
            task_actions(config)["conversations"].run(deployment, UNLIMITED, {})
        participants = table_sql(site.table("genesys_participants"))
        site.warehouse.execute(f"UPDATE {participants} SET conversation_start = NULL WHERE TRUE")
        assert task_actions(config)["conversations"].run(deployment, UNLIMITED, {}).report.ok
        assert [row[-1] for row in site.rows("genesys_participants")] == [august(23, 9)] * 3


def test_a_commit_deletes_only_from_recent_partitions(world, genesys):
    genesys.add(call("a", "2026-08-23T09:00"))
    do(world, "conversations")
    # Rows that lie in partitions which this conversation cannot be in show what the DELETE leaves unread.
    details = genesys_integrations(world.deployment().config)["genesys_conversations"]
    plan = details_plan(details, details.table)
    for spec in (plan.target, *plan.others):
        world.deployment().warehouse.execute(
            f"UPDATE {spec.table.name} SET {spec.partition_by} = TIMESTAMP '2026-08-21 00:00:00' WHERE TRUE"
        )
    do(world, "conversations")
    counts = [len(names(world, table)) for table in ("conversations", "participants", "segments", "metrics")]
    assert counts == [2, 6, 12, 12]


def test_the_data_lake_is_never_read_past_its_availability(world, genesys):
    genesys.add(*(call(f"c{n}", f"2026-08-2{n}T12:00", attributes={"tier": "gold"}) for n in range(3)))
    genesys.add(call("long", "2026-08-10T12:00", talk=9 * 86400))
    connect(world, genesys, days_back=20, lookback="PT0S")
    assert do(world, "conversations_from_datalake").variables["conversations_end_date"] == august(22)
    assert names(world) == ["c0", "c1", "long"]
    genesys.available = august(23)
    do(world, "conversations_from_datalake")
    do(world, "conversations")
    assert names(world) == ["c0", "c1", "c2", "long"]
    assert world.rows("genesys_attributes") == [
        (f"c{n}", f"c{n}-customer", "tier", "gold", august(20 + n, 12)) for n in range(3)
    ]


@pytest.mark.parametrize(("state", "words"), [("FAILED", "ended as FAILED"), ("PENDING", "was cancelled")])
def test_a_data_lake_job_that_does_not_deliver(world, genesys, state, words):
    genesys.job_ends_as = state
    assert words in only_error(do(world, "conversations_from_datalake").report).message
    assert list_positions(world.deployment()) == {}


def test_it_does_not_wait_far_past_the_runs_deadline(world, genesys):
    genesys.fault = lambda request: Reply(429, headers={"Retry-After": 170})
    assert "HTTP 429" in only_error(do(world, "users", limits=no_time()).report).message
    assert genesys.waited == 0


def test_an_outage_and_bad_data_are_each_mailed_once(world, genesys):
    genesys.fault = lambda request: Reply(503)
    for _ in range(4):
        assert not do(world, "conversations").report.ok
        world.later(hours=1)
    genesys.fault = lambda request: None
    genesys.add(call("a", "2026-08-23T09:00") | {"mediaStatsMinConversationMos": "good"})
    for _ in range(2):
        assert not do(world, "conversations").report.ok
    assert sorted(message["Subject"].partition(": ")[2] for message in world.mail()) == [
        "cannot pull from gc.conversations",
        "gc.conversations failed",
    ]


def test_an_ordinary_run_finishes_what_a_killed_action_left(world, genesys):
    genesys.add(call("a", "2026-08-23T09:00"))
    with pytest.raises(Killed):
        do(world, "conversations", Faults.on("warehouse.commit", Killed))
    world.run()
    assert names(world) == ["a"]
    assert list_positions(world.deployment())["genesys_conversations"].value == NOW


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("fault", [Outage, Killed])
@pytest.mark.slow
def test_a_fault_at_any_call_loses_and_repeats_nothing(genesys, fault):
    genesys.add(call("a", "2026-08-22T12:00"))
    for number in count(1):
        world = MemoryWorld()
        connect(world, genesys, days_back=1)
        faults = Faults.at_call(number, "after", fault)
        with suppress(Killed):
            do(world, "conversations", faults)
        assert do(world, "conversations").finished
        assert names(world, "segments") == ["a"] * 6
        if not faults.fired:
            break
    assert number > 15


@pytest.mark.parametrize("action", BOTH)
@pytest.mark.parametrize(("fault", "lasts"), [(CUT_REPLY, 1), (Reply(500), 99)], ids=str)
@pytest.mark.slow
def test_a_fault_at_any_request_does_not_either(monkeypatch, genesys, action, fault, lasts):
    monkeypatch.setattr("dropload.pipeline.pull.pieces.SECONDS_A_COMMIT", 0)
    genesys.available = NOW
    genesys.add(call("a", "2026-08-21T12:00"), call("b", "2026-08-22T12:00"), call("c", "2026-08-23T09:00"))
    for number in count(1):
        world = MemoryWorld()
        connect(world, genesys, days_back=2)
        genesys.requests.clear()
        genesys.fault = lambda request, number=number: fault if number <= request.number < number + lasts else None
        do(world, action)
        if len(genesys.requests) < number:
            break
        genesys.fault = lambda request: None
        assert do(world, action).finished
        assert names(world, "participants") == sorted("abc" * 3)
    assert number > 5


@pytest.mark.parametrize("engine", ENGINES)
def test_the_procedures_give_each_half_hours_figures_however_often_they_run(world, genesys, engine):
    genesys.add(
        call("a", "2026-08-23T09:00"), call("b", "2026-08-23T09:29", talk=120), call("c", "2026-08-23T09:40", talk=0)
    )
    with open_site(engine, world.root, world.deployment().bucket) as site:
        world_deployment = world.deployment()
        config = replace(world_deployment.config, project=site.project, dataset=site.dataset)
        deployment = replace(world_deployment, config=config, warehouse=site.warehouse)
        for action in ("conversations", "conversations", "conversations_from_datalake", "users"):
            assert task_actions(config)[action].run(deployment, UNLIMITED, {}).report.ok
        for start, end in ((august(23), NOW), (august(23, 9, 10), august(23, 9, 20)), ("2026-08-23 09:30:00", NOW)):
            for script in shipped_procedures(config).values():
                site.warehouse.execute(script, {"start_date": start, "end_date": end})
        for table, who in (("genesys_queue_stats", "sales"), ("genesys_user_stats", "ann")):
            assert site.rows(table) == [
                (august(23, 9), who, "voice", 2, 2, 0, 60_000, 20_000, 30_000),
                (august(23, 9, 30), who, "voice", 1, 0, 1, 120_000, 20_000, 30_000),
            ]


def test_a_job_pulls_and_aggregates(world, genesys):
    genesys.add(call("a", "2026-08-23T09:00"))
    actions = "conversations() aggregate_queue_stats(conversations_start_date, conversations_end_date)"
    connect(world, genesys, top={"jobs": {"hourly": {"schedule": "PT1H", "actions": actions}}}, dataset="calls")
    assert world.run().ok
    assert world.json("query", "SELECT offered FROM calls.genesys_queue_stats") == [{"offered": 1}]


@pytest.mark.parametrize(
    ("call_name", "fault", "moment"),
    [
        ("warehouse.execute", Outage, "before"),
        ("warehouse.commit", Outage, "after"),
        ("warehouse.commit", Killed, "after"),
    ],
)
def test_a_job_makes_up_for_an_aggregation_that_did_not_run(world, genesys, call_name, fault, moment):
    genesys.add(call("a", "2026-08-21T09:00"))
    actions = "conversations() aggregate_queue_stats(conversations_start_date, conversations_end_date)"
    connect(
        world,
        genesys,
        {"jobs": {"calls": {"schedule": "PT1H", "actions": f"{actions} print(conversations_start_date)"}}},
    )
    with suppress(Killed):
        assert not world.run(Faults.on(call_name, fault, moment)).ok
    starts = []
    for _ in range(2):
        world.later(hours=1)
        starts += world.run().jobs[0].printed
    assert starts[0] < "2026-08-21" < "2026-08-23" < starts[1]
    assert len(world.rows("genesys_queue_stats")) == 1
