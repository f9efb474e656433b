"""Replays of tables whose partitions expire or are many, and how often a replay reads its table."""

import re
from datetime import UTC, date, datetime, timedelta

import pytest

from dropload.core.plan import Check, Landed, Table
from dropload.shaping.plan import plan_for
from dropload.sql.names import table_sql
from dropload.warehouses.bigquery import scripts
from dropload.warehouses.fit import compare
from dropload.warehouses.port import Partitioning
from tests.fakes.warehouse import MemoryWarehouse
from tests.replay.support import BY_DAY, BY_FILE, PAIR, UPSERT, by_hand, change, ids, pairs, refusal, values

DATED = "id:INTEGER, day:DATE"
TABLE = Table("", "main", "t")


class Watched(MemoryWarehouse):
    """Has the partitions that a test gives it, and keeps the SQL that BigQuery would run."""

    def __init__(self, bucket):
        super().__init__(bucket)
        self.split = None
        self.statements = []

    def partitioning(self, table, column_if_new=None):
        return self.split

    def query(self, sql, parameters=None):
        self.statements.append(sql)
        return super().query(sql, parameters)

    def commit(self, commit_id, plan, files, **options):
        columns = self.columns(plan.target.table)
        checks = [step.sql for step in plan.steps if isinstance(step, Check)]
        if columns and not plan.swap_in and not compare(plan.target.fields, columns).same:
            rehearsal = scripts.rehearsal(plan, TABLE, 0, {plan.target.table: columns})
            self.statements += [sql for number, sql in enumerate(checks) if f"'{number}<'" in rehearsal]
        self.statements += [*checks, *(step for step in plan.steps if isinstance(step, str))]
        answer = super().commit(commit_id, plan, files, **options)
        if self.split and self.split.kept_from and isinstance(answer, Landed):
            return Landed(answer.identity, answer.counts)
        return answer


@pytest.fixture
def world(world):
    world.warehouse = Watched(world.memory)
    return world


def days(numbers):
    return "id,day\n" + "".join(f"{number},{date(2024, 1, 1) + timedelta(number - 1)}\n" for number in numbers)


def expire_before(world, day):
    world.warehouse.split = Partitioning("day", 4000, 10_000, datetime(2024, 1, day, tzinfo=UTC))
    by_hand(world, f"DELETE FROM t WHERE CAST(day AS DATE) < DATE '2024-01-{day:02}'")


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
@pytest.mark.parametrize("settings", [{}, {"lineage": True}, UPSERT, BY_DAY, BY_FILE])
def test_expired_days_are_no_difference_and_do_not_come_back(world, settings, kind):
    settings = {"partition_by": "day", **settings}
    world.one(f"id:INTEGER, day:{kind}", **settings)
    world.load(days([1, 4]) + "9,\n", "t1.csv")
    world.load(days([2, 3]), "t2.csv")
    expire_before(world, 3)
    reloaded = change(world, "reload", "t")
    assert (reloaded["rows_removed"], reloaded["rows_added"], ids(world)) == (0, 0, [3, 4, 9])
    assert (change(world, "undo", "t2.csv")["rows_removed"], ids(world)) == (1, [4, 9])
    world.one(f"id:STRING, day:{kind}", **settings)
    assert (change(world, "reload", "t")["accepted"], ids(world)) == ([], ["4", "9"])


def test_an_undo_restores_no_row_of_an_expired_day(world):
    world.one(DATED, **UPSERT, partition_by="day")
    world.load(days([1, 3]), "t1.csv")
    world.load("id,day\n1,2024-01-05\n3,2024-01-05\n", "t2.csv")
    expire_before(world, 3)
    change(world, "undo", "t2.csv")
    assert world.rows() == [(3, date(2024, 1, 3))]


def test_an_undo_restores_what_an_expired_row_had_displaced(world):
    world.one(DATED, **UPSERT, partition_by="day")
    world.load("id,day\n1,2024-01-05\n2,2024-01-05\n", "t1.csv")
    world.load(days([1]), "t2.csv")
    expire_before(world, 3)
    change(world, "undo", "t2.csv")
    assert world.rows() == [(1, date(2024, 1, 5)), (2, date(2024, 1, 5))]


def test_a_row_deleted_from_a_living_day_is_still_noticed(world):
    world.one(DATED, partition_by="day")
    world.load(days([1, 3, 4]))
    expire_before(world, 3)
    by_hand(world, "DELETE FROM t WHERE id = 3")
    assert refusal(world, "reload", "t")["code"] == "changed-by-others"


def test_a_table_whose_days_have_all_expired_has_lost_nothing(world):
    world.one(DATED, partition_by="day")
    world.load(days([1]), "t1.csv")
    expire_before(world, 1)
    world.load(days([2]), "t2.csv")
    expire_before(world, 9)
    assert "reload" not in world.cli("status").output
    assert (change(world, "reload", "t")["rows_added"], world.rows()) == (0, [])


def load_across_an_expiry(world, settings, old, new, *, lingers=False):
    """Load two files into partitions by the time of writing. The first has expired, but its rows may linger."""
    world.one(PAIR, **settings)
    world.warehouse.split = Partitioning(None, 4000, 10_000, world.now - timedelta(days=1))
    assert world.load(old, "t1.csv").status == "loaded"
    world.later(days=3)
    world.warehouse.split = Partitioning(None, 4000, 10_000, world.now - timedelta(days=1))
    if not lingers:
        by_hand(world, "DELETE FROM t WHERE TRUE")
    assert world.load(new, "t2.csv").status == "loaded"


KEEPING_ROWS = [{}, {"lineage": True}, UPSERT, UPSERT | {"lineage": True}, BY_FILE]


@pytest.mark.parametrize("lingers", [False, True])
@pytest.mark.parametrize("settings", KEEPING_ROWS, ids=str)
def test_files_that_expired_by_their_time_of_loading_are_no_difference_and_stay_out(world, settings, lingers):
    load_across_an_expiry(world, settings, pairs([1, 2], "old"), pairs([3], "new"), lingers=lingers)
    assert (change(world, "reload", "t")["accepted"], values(world)) == ([], ["new3"])
    by_hand(world, "UPDATE t SET v = 'edited' WHERE id = 3")
    assert refusal(world, "reload", "t")["code"] == "changed-by-others"


@pytest.mark.parametrize("lingers", [False, True])
@pytest.mark.parametrize("settings", KEEPING_ROWS, ids=str)
def test_undoing_an_expired_file_takes_out_what_is_left_of_it_and_no_other_row(world, settings, lingers):
    load_across_an_expiry(world, settings, pairs([1, 2]), pairs([2, 3]), lingers=lingers)
    assert (change(world, "undo", "t1.csv")["accepted"], ids(world)) == ([], [2, 3])


@pytest.mark.parametrize("settings", [UPSERT, {"insert_strategy": "replace"}], ids=str)
def test_an_undo_restores_no_row_of_an_expired_file(world, settings):
    load_across_an_expiry(world, settings, pairs([1, 2], "old"), pairs([2], "new"))
    assert (change(world, "undo", "t2.csv")["accepted"], world.rows()) == ([], [])


@pytest.mark.parametrize("is_dropped", [False, True])
def test_more_days_than_one_statement_may_change_are_reloaded_in_parts(world, is_dropped):
    world.one(DATED, partition_by="day")
    world.load(days(range(1, 8)) + "9,\n")
    world.warehouse.split = Partitioning("day", 3, 10)
    if is_dropped:
        by_hand(world, "DROP TABLE t")
    world.one(DATED, partition_by="day", derive={"twice": "id * 2"})
    world.warehouse.statements.clear()
    change(world, "reload", "t")
    assert [(row[0], row[2]) for row in world.rows()] == [(number, number * 2) for number in (*range(1, 8), 9)]
    verbs = [sql.split()[0] for sql in world.warehouse.statements if sql.split()[2] == table_sql(TABLE)]
    assert verbs == ["DELETE"] * (1 if is_dropped else 3) + ["INSERT"] * 3


@pytest.mark.parametrize(
    ("scheme", "most_days", "says"), [("id:STRING, day:DATE", 10, "rename it"), (DATED, 5, "can hold 5")]
)
def test_too_many_days_are_refused_by_a_dry_run_already(world, scheme, most_days, says):
    world.one(DATED, partition_by="day")
    world.load(days(range(1, 8)))
    world.warehouse.split = Partitioning("day", 3, most_days)
    world.one(scheme, partition_by="day", derive={"twice": "1"})
    message = refusal(world, "reload", "t", "--dry-run")["message"]
    assert ("7 days" in message, says in message) == (True, True)


def test_no_statement_lists_deliveries(world):
    world.one(PAIR, lineage=True)
    for number in range(4):
        world.drop(f"t{number}.csv", pairs([number]))
    results = world.run().files
    for result in results[:2]:
        world.delete(result.moved_to)
    world.one(PAIR, lineage=True, derive={"twice": "id * 2"})
    world.warehouse.statements.clear()
    change(world, "reload", "t", "--since", "2000-01-01")
    assert ids(world) == [0, 1, 2, 3]
    assert not any(result.delivery in sql for result in results for sql in world.warehouse.statements)


def edit_by_hand(world, archived):
    by_hand(world, "UPDATE t SET v = 'y' WHERE id = 1")


def erase_a_row(world, archived):
    world.write(archived, pairs([1]))


def lose_the_file(world, archived):
    world.delete(archived)


@pytest.mark.parametrize("mishap", [None, edit_by_hand, erase_a_row, lose_the_file])
@pytest.mark.parametrize(
    "today", [{"filter": "id > 1"}, {"derive": {"twice": "id * 2"}}, {"scheme": "id:STRING, v:STRING"}], ids=str
)
@pytest.mark.parametrize("lineage", [False, True])
def test_a_reload_reads_its_table_four_times_at_most(world, today, mishap, lineage):
    world.one(PAIR, lineage=lineage)
    archived = world.load(pairs([1, 2]), "t1.csv").moved_to
    world.load(pairs([3]), "t2.csv")
    if mishap:
        mishap(world, archived)
    world.one(**{"scheme": PAIR, "lineage": lineage} | today)
    world.warehouse.statements.clear()
    change(world, "reload", "t", "--force")
    reads = re.findall(f"(?<!DELETE )FROM {table_sql(TABLE)}", " ".join(world.warehouse.statements))
    assert 0 < len(reads) <= (4 if mishap else 3)


@pytest.mark.parametrize(
    ("settings", "clustering"),
    [({}, ()), (BY_FILE, ("_delivery",)), ({**UPSERT, "lineage": True}, ("id", "_delivery"))],
)
def test_a_new_table_with_lineage_is_clustered_by_delivery(world, settings, clustering):
    world.one(PAIR, **settings)
    config = world.deployment().config
    assert plan_for(config, config.integration("t"), TABLE).target.cluster_by == clustering


def test_a_dry_run_prints_the_bytes_of_its_work_and_of_its_plan(world):
    world.one(PAIR)
    world.load(pairs([1, 2]))
    world.one(PAIR, filter="id > 1")
    assert "bytes" not in world.cli("reload", "t", "--dry-run").output
    meter = iter([1000, 6000])
    world.warehouse.bytes_processed = lambda planned=None: next(meter) + (2**30 if planned else 0)
    assert f"about {2**30 + 5000:,} bytes (1.0 GiB)" in world.cli("reload", "t", "--dry-run").output
