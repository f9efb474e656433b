"""What warehouses/port.py promises, on every adapter."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from dropload.core.errors import Outage, QueryError
from dropload.core.plan import ABANDONED, STAGED, Check, Landed, RowCounts, TableSpec
from dropload.sql.names import table_sql
from tests.warehouses.sites import ENGINES, fields, new_id

pytestmark = pytest.mark.parametrize("site", ["duckdb", *ENGINES], indirect=True)

INSERT = f"INSERT INTO {{t}} (id) SELECT id FROM {STAGED}"
REPLACE = ("DELETE FROM {t} WHERE TRUE", INSERT)
BOTH_WAYS = pytest.mark.parametrize("steps", [(), (INSERT,)], ids=["plain", "steps"])
MOMENT = datetime(2024, 2, 29, 23, 59, 59, 999999, tzinfo=UTC)


def test_every_type_arrives_unchanged(site):
    plan = site.plan("s:STRING!, i:INTEGER, f:FLOAT, b:BOOLEAN, at:TIMESTAMP, d:DATE, n:NUMERIC, l:ARRAY<STRING>")
    full = ("é'\n", -(2**63), 0.1, True, MOMENT, date(1, 1, 1), Decimal("9" * 29 + ".000000001"), ["a", ""])
    empty = ("", None, None, None, None, None, None, [])
    assert isinstance(site.load(plan, [full], [empty]), Landed)
    assert site.rows() == [empty, full]


def test_times_with_no_zone_arrive_unchanged(site):
    plan = site.plan(
        "clock:TIME, local:DATETIME", f"INSERT INTO {{t}} SELECT clock, CAST(local AS DATETIME) FROM {STAGED}"
    )
    row = MOMENT.time(), MOMENT.replace(tzinfo=None)
    assert isinstance(site.load(plan, [row], [(None, None)]), Landed)
    assert site.rows() == [row, (None, None)]


def test_tables_are_dropped_whether_or_not_they_exist(site):
    site.load(site.plan(), [(1,)])
    site.warehouse.drop([site.table("absent"), site.warehouse.work_place(site.table())])
    assert site.warehouse.identity(site.table()) is None


@BOTH_WAYS
def test_a_commit_happens_once_and_then_needs_no_file(site, steps):
    plan, commit_id = site.plan("id:INTEGER", *steps), new_id()
    file = site.stage(plan, [(1,)])
    answer = site.warehouse.commit(commit_id, plan, [file])
    site.bucket.delete(file)
    assert answer == site.landed(0, 1)
    assert site.reopen().commit(commit_id, plan, [file]) == answer
    assert site.reopen().abandon(commit_id, plan) == answer
    assert site.rows() == [(1,)]


@BOTH_WAYS
def test_racing_runs_commit_once(site, steps):
    plan, commit_id = site.plan("id:INTEGER", *steps), new_id()
    files = [site.stage(plan, [(1,)])]
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: site.reopen().commit(commit_id, plan, files), range(3)))
    assert answers == [site.landed(0, 1)] * 3
    assert site.rows() == [(1,)]


@BOTH_WAYS
def test_row_counts_show_what_others_did_between_commits(site, steps):
    plan, commit_id = site.plan("id:INTEGER", *steps), new_id()
    assert site.warehouse.row_count(site.table()) is None
    assert site.load(plan, [(1,), (2,)], [(3,)]).rows == RowCounts(0, 3)
    site.warehouse.execute("DELETE FROM t WHERE id = 1")
    assert site.warehouse.commit(commit_id, plan, [site.stage(plan, [(4,)])]).rows == RowCounts(2, 3)
    assert site.load(plan).rows == RowCounts(3, 3)
    site.warehouse.execute("DELETE FROM t WHERE TRUE")
    assert site.warehouse.row_count(site.table()) == 0
    assert site.load(plan, [(5,)]).rows == RowCounts(0, 1)
    assert site.warehouse.row_count(site.table()) == 1
    assert site.reopen().commit(commit_id, plan, []).rows == RowCounts(2, 3)


@pytest.mark.parametrize("counts", [None, f"SELECT 0, COUNT(*) FROM {STAGED}"], ids=["alone", "with counts of files"])
def test_row_counts_include_what_a_commit_deletes(site, counts):
    site.load(site.plan(), [(1,), (2,), (3,)])
    assert site.load(site.plan("id:INTEGER", *REPLACE, counts=counts), [(4,)]).rows == RowCounts(3, 1)


@BOTH_WAYS
def test_appends_at_once_each_count_only_their_own_rows(site, steps):
    plan = site.plan("id:INTEGER", *steps)
    site.load(plan, [(0,)])
    files = [site.stage(plan, [(size,)] * size) for size in (1, 2, 4)]
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda file: site.reopen().commit(new_id(), plan, [file]), files))
    assert [answer.rows.after - answer.rows.before for answer in answers] == [1, 2, 4]
    assert site.warehouse.row_count(site.table()) == 8


def test_an_abandoned_commit_never_lands(site):
    plan, commit_id = site.plan(), new_id()
    assert site.warehouse.abandon(commit_id, plan) == ABANDONED
    assert site.reopen().commit(commit_id, plan, [site.stage(plan, [(1,)])]) == ABANDONED
    assert site.warehouse.identity(site.table()) is None


@BOTH_WAYS
def test_a_missing_staged_file_is_an_outage(site, steps):
    plan, commit_id = site.plan("id:INTEGER", *steps), new_id()
    file = site.stage(plan, [(1,)])
    site.bucket.delete(file)
    with pytest.raises(Outage, match="missing"):
        site.warehouse.commit(commit_id, plan, [file])
    assert site.warehouse.identity(site.table()) is None
    assert isinstance(site.warehouse.commit(commit_id, plan, [site.stage(plan, [(1,)])]), Landed)


def test_a_failed_check_takes_back_the_earlier_steps(site):
    check = Check(f"SELECT CONCAT('é ', CAST(id AS STRING)) FROM {STAGED} WHERE id > 1", "big", "{}!")
    plan = site.plan("id:INTEGER", *REPLACE, check)
    site.load(plan, [(1,)])
    refused = site.load(plan, [(2,)])
    assert (refused.code, refused.message) == ("big", "é 2!")
    assert site.rows() == [(1,)]


def test_a_refused_first_load_leaves_no_table(site):
    failing = site.plan("id:INTEGER", f"INSERT INTO {{t}} (id) SELECT DIV(1, id) FROM {STAGED}")
    assert site.load(failing, [(0,)]).code == "rejected-by-warehouse"
    assert site.warehouse.identity(site.table()) is None
    assert isinstance(site.load(site.plan("id:STRING"), [("a",)]), Landed)


def test_a_refused_load_adds_no_column(site):
    site.load(site.plan(), [(1,)])
    wider = site.plan("id:INTEGER, note:STRING", INSERT, Check("SELECT 'no'", "no", "{}"))
    assert site.load(wider, [(2, "a")]).code == "no"
    assert site.rows() == [(1,)]


def test_a_refusal_stands_when_its_cause_is_gone(site):
    site.load(site.plan(), [(1,)])
    plan, commit_id = site.plan("id:STRING"), new_id()
    files = [site.stage(plan, [("a",)])]
    refused = site.warehouse.commit(commit_id, plan, files)
    site.warehouse.execute("DROP TABLE t")
    assert site.reopen().commit(commit_id, plan, files) == refused == site.reopen().abandon(commit_id, plan)
    assert site.warehouse.identity(site.table()) is None


@pytest.mark.parametrize(
    ("scheme", "row", "says"),
    [
        ("id:STRING!, note:STRING", ("1", "a"), "'id' is INTEGER, not STRING"),
        ("id:INTEGER!", (1,), "'note' (STRING) is not declared"),
        ("id:INTEGER, note:STRING", (1, "a"), "'id' is required"),
        ("id:INTEGER!, note:STRING, more:DATE!", (1, "a", date(2024, 1, 1)), "'more' is required"),
    ],
)
def test_a_table_that_differs_refuses(site, scheme, row, says):
    site.load(site.plan("id:INTEGER!, note:STRING"), [(0, "z")])
    refused = site.load(site.plan(scheme), [row])
    assert refused.code == "table-differs"
    assert says in refused.message
    assert site.rows() == [(0, "z")]


def test_a_new_optional_column_is_added_and_columns_match_by_name(site):
    first = site.load(site.plan("a:STRING, b:STRING"), [("a1", "b1")])
    assert site.load(site.plan("c:STRING, b:STRING!, a:STRING"), [("c2", "b2", "a2")]).identity == first.identity
    assert site.rows() == [("a1", "b1", None), ("a2", "b2", "c2")]


def test_an_exclusive_plan_takes_only_its_owners_table(site):
    site.warehouse.execute("CREATE TABLE by_hand (id INT64)")
    site.load(site.plan(owner="One"), [(1,)])
    assert site.load(site.plan(name="by_hand", exclusive=True), [(2,)]).code == "table-not-ours"
    assert site.load(site.plan(owner="one", exclusive=True), [(2,)]).code == "table-not-ours"
    assert isinstance(site.load(site.plan(owner="One", exclusive=True), [(3,)]), Landed)
    assert isinstance(site.load(site.plan(name="by_hand"), [(4,)]), Landed)


def test_a_view_is_refused(site):
    site.warehouse.execute("CREATE VIEW t AS SELECT CAST(1 AS INT64) AS id")
    assert site.load(site.plan(), [(2,)]).code == "table-differs"


def test_identity_changes_when_the_table_is_recreated(site):
    seen = [site.load(site.plan(), [(1,)]).identity]
    site.warehouse.execute("DROP TABLE t")
    assert site.warehouse.identity(site.table()) is None
    seen.append(site.load(site.plan(), [(1,)]).identity)
    site.warehouse.execute("DROP TABLE t; CREATE TABLE t (id INT64); INSERT INTO t (id) VALUES (1)")
    seen.append(site.warehouse.identity(site.table()))
    assert len(set(seen) - {None}) == 3


def test_an_emptied_table_keeps_its_identity_and_its_owner(site):
    plan = site.plan(exclusive=True)
    identity = site.load(plan, [(1,)]).identity
    site.warehouse.execute("DELETE FROM t WHERE TRUE")
    assert site.warehouse.identity(site.table()) == identity
    assert site.load(plan, [(2,)]) == Landed(identity, rows=RowCounts(0, 1))


@pytest.mark.parametrize("files", [[], [[]]], ids=["no file", "no row"])
@BOTH_WAYS
def test_a_commit_of_nothing_makes_the_table(site, steps, files):
    landed = site.load(site.plan("id:INTEGER", *steps), *files)
    assert landed == site.landed(0, 0)
    assert site.rows() == []


def test_purging_changes_no_table_and_repeats_no_commit(site):
    plan, commit_id, abandoned_id = site.plan(), new_id(), new_id()
    files = [site.stage(plan, [(1,)])]
    landed = site.warehouse.commit(commit_id, plan, files)
    site.warehouse.abandon(abandoned_id, plan)
    site.warehouse.purge_deleted()
    assert site.warehouse.commit(commit_id, plan, files) == landed
    assert site.reopen().commit(abandoned_id, plan, files) == ABANDONED
    assert (site.warehouse.identity(site.table()), site.rows()) == (landed.identity, [(1,)])


def test_counts_and_further_tables(site):
    other = TableSpec(
        table=replace(site.table("sums"), dataset=f"{site.dataset}_2"), fields=fields("n:INTEGER"), owner="t"
    )
    total = f"INSERT INTO {table_sql(other.table)} (n) SELECT SUM(id) FROM {{t}}"
    plan = site.plan(
        "id:INTEGER", INSERT, total, counts=f"SELECT id, COUNT(*) FROM {STAGED} GROUP BY id", others=(other,)
    )
    commit_id = new_id()
    assert site.warehouse.commit(commit_id, plan, [site.stage(plan, [(1,), (1,), (5,)])]).counts == {1: 2, 5: 1}
    assert site.reopen().commit(commit_id, plan, []).counts == {1: 2, 5: 1}
    assert site.warehouse.query(f"SELECT n FROM {table_sql(other.table)}") == [{"n": 7}]


@pytest.mark.parametrize(
    "value",
    ["it's \\ @x; --", 2**62, -1, 0.1, True, MOMENT, date(2024, 1, 2), Decimal("1.000000001"), None, ["a", "'"]],
)
def test_parameters_are_values(site, value):
    [row] = site.warehouse.query("SELECT @x AS x", {"x": value})
    assert row == {"x": value}
    assert isinstance(row["x"], type(value))


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t WHERE TRUE",
        "SELECT 1; DROP TABLE t",
        "DROP TABLE t",
        "SELECT * FROM absent",
        "SELEC",
        "SELECT @x",
    ],
)
def test_a_query_only_reads(site, sql):
    site.load(site.plan(), [(1,)])
    with pytest.raises(QueryError):
        site.warehouse.query(sql)
    assert site.rows() == [(1,)]


def test_a_column_without_a_name_is_numbered(site):
    assert site.warehouse.query("SELECT 1 + 1, 2 AS two, 3 / 2") == [{"f0_": 2, "two": 2, "f1_": 1.5}]


def test_a_script_writes_with_parameters(site):
    site.warehouse.execute("CREATE TABLE t (id INT64); INSERT INTO t (id) VALUES (@id), (@id + 1)", {"id": 4})
    assert site.warehouse.query("SELECT SUM(id) AS total FROM t") == [{"total": 9}]
    with pytest.raises(QueryError, match="absent"):
        site.warehouse.execute("DELETE FROM absent WHERE TRUE")
    assert site.warehouse.routine("absent") is None
