"""Where BigQuery's own ways matter: reasons in scripts, other accounts, layouts and bills, and replacing a table."""

import re
import time
from datetime import date

import pytest
from google.cloud import bigquery
from msgspec.structs import replace

from dropload.core.errors import Outage
from dropload.core.plan import ABANDONED, STAGED, Landed, RowCounts, Value
from dropload.core.scheme import ColumnType
from dropload.sql.names import table_sql
from dropload.warehouses.bigquery import api, cost, scripts
from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse
from dropload.warehouses.port import StillRunning
from tests.stand_ins.bigquery import FailedJob, Fault
from tests.stand_ins.bigquery_rules import STOPPED
from tests.warehouses.sites import new_id
from tests.warehouses.test_bigquery import MAIN_JOB, committing, jobs, tables
from tests.warehouses.test_contract import BOTH_WAYS, INSERT, REPLACE
from tests.warehouses.test_rebuilding import SIDE, holds, swapping

pytestmark = [pytest.mark.cloud, pytest.mark.parametrize("site", ["bigquery"], indirect=True)]

CONFLICT = FailedJob("invalidQuery", "Transaction is aborted due to concurrent update against table p:d.t.")
TAGS = bigquery.PolicyTagList(["projects/p/locations/eu/taxonomies/1/policyTags/2"])


def stored(site, name="t"):
    return site.server.client().get_table(f"{site.dataset}.{name}")


def make_by_hand(site, *columns, **settings):
    table = bigquery.Table(f"{site.project}.{site.dataset}.t", columns)
    for name, value in settings.items():
        setattr(table, name, value)
    site.server.client().create_table(table)


@pytest.mark.parametrize("reason", STOPPED)
def test_a_table_that_stops_a_script_is_no_fault_of_the_file(site, reason):
    site.load(site.plan(), [(0,)])
    site.server.stopped["t"] = reason
    commit = committing(site, *REPLACE)
    with pytest.raises(Outage, match=reason):
        commit()
    site.server.stopped.clear()
    assert (isinstance(commit(), Landed), site.rows()) == (True, [(1,)])


@pytest.mark.parametrize("cell", ["Access Denied: x", "Quota exceeded: x", CONFLICT.message])
def test_a_cell_that_reads_like_an_outage_is_a_bad_cell(site, cell):
    plan = site.plan("id:INTEGER, name:STRING", f"INSERT INTO {{t}} (id) SELECT CAST(name AS INT64) FROM {STAGED}")
    assert cell in site.load(plan, [(1, cell)]).message


@pytest.mark.parametrize(("mode", "lands"), [("", False), (", wide_number_mode => 'round'", True)])
def test_coordinates_load_only_if_json_numbers_are_rounded(site, mode, lands):
    plan = site.plan("doc:JSON", f"INSERT INTO {{t}} (doc) SELECT PARSE_JSON(`doc`{mode}) FROM {STAGED}")
    assert isinstance(site.load(plan, [('{"lat": 67.174118}',)]), Landed) is lands


@BOTH_WAYS
def test_the_job_of_another_account_is_waited_for_until_it_may_be_read(site, steps):
    server = site.server
    server.account, server.job_readers = "operator", set()
    server.fail_next(Fault.SLOW_JOB, "jobs.insert", name=MAIN_JOB)
    commit = committing(site, *steps)
    with pytest.raises(StillRunning):
        commit(wait=0)
    server.finish_jobs()
    server.account = "function"
    for call in (commit, commit.abandon):
        with pytest.raises(Outage, match=r"roles/bigquery\.resourceViewer on dropload-test"):
            call()
    server.job_readers.add("function")
    assert (isinstance(commit(), Landed), site.rows()) == (True, [(1,)])


def test_a_conflict_is_waited_out_unless_the_run_is_ending(site, monkeypatch):
    site.load(site.plan(), [(0,)])
    slept = []
    monkeypatch.setattr(api, "time", type("Time", (), {"sleep": slept.append, "monotonic": time.monotonic}))
    site.server.fault = lambda call: CONFLICT if "TRANSACTION" in str(call.job) and sum(slept) < 130 else None
    warehouse = BigQueryWarehouse(site.server.client(), site.project, site.dataset, site.bucket, retry_seconds=300)
    plan, commit_id = site.plan("id:INTEGER", *REPLACE), new_id()
    files = [site.stage(plan, [(1,)])]
    with pytest.raises(Outage, match="concurrent update"):
        warehouse.commit(commit_id, plan, files, wait=20)
    assert slept == []
    assert isinstance(warehouse.commit(commit_id, plan, files), Landed)
    assert (130 <= sum(slept) <= 300, site.rows()) == (True, [(1,)])


def test_a_column_is_added_although_the_table_changed_meanwhile(site):
    site.load(site.plan(), [(1,)])

    def describe_first(call):
        if call.operation == "tables.patch":
            site.server.fault = lambda call: None
            site.warehouse.tables.patch(site.table(), description="Mine.")

    site.server.fault = describe_first
    assert isinstance(site.load(site.plan("id:INTEGER, note:STRING"), [(2, "a")]), Landed)
    assert (site.rows(), stored(site).description) == ([(1, None), (2, "a")], "Mine.")


@BOTH_WAYS
def test_an_append_that_is_overtaken_counts_only_its_own_rows(site, steps):
    site.load(site.plan(), [(0,)])

    def overtake(call):
        if call.job and re.search(MAIN_JOB, call.name):
            site.server.fault = lambda call: None
            site.load(site.plan(), [(8,), (9,)])

    site.server.fault = overtake
    rows = committing(site, *steps)().rows
    assert (rows.after - rows.before, len(site.rows())) == (1, 4)


def test_counting_a_transactions_rows_takes_no_further_job(site):
    site.server.create_dataset(f"{site.dataset}_work_eu")  # Without one, a query looks for row access policies.
    committing(site, INSERT)()
    site.server.calls.clear()
    assert committing(site, INSERT)().rows == RowCounts(1, 2)
    assert (len(jobs(site, "load")), len(jobs(site, "query"))) == (1, 1)


@pytest.mark.parametrize("fault", [Fault.NOT_FOUND, Fault.FORBIDDEN], ids=["expired", "another account's"])
def test_row_counts_outlive_the_result_of_their_script(site, fault):
    site.server.create_dataset(f"{site.dataset}_work_eu")
    commit = committing(site, INSERT)
    commit()
    site.server.fault = lambda call: (
        fault if call.operation == "queries.get" and re.search(MAIN_JOB, call.name) else None
    )
    site.server.calls.clear()
    assert commit() == site.landed(0, 1)
    assert ["_dropload_commits" in job["query"] for job in jobs(site, "query")] == [True]


@BOTH_WAYS
def test_a_table_whose_partitions_expire_has_no_row_counts(site, steps):
    partitioning = bigquery.TimePartitioning("DAY", "day", expiration_ms=86_400_000)
    columns = bigquery.SchemaField("id", "INTEGER"), bigquery.SchemaField("day", "DATE")
    make_by_hand(site, *columns, time_partitioning=partitioning)
    assert site.load(site.plan("id:INTEGER, day:DATE", *steps), [(1, None)]).rows is None


def test_a_transaction_does_not_count_a_table_that_requires_a_partition_filter(site):
    columns = bigquery.SchemaField("id", "INTEGER"), bigquery.SchemaField("day", "DATE")
    partitioning = bigquery.TimePartitioning("DAY", "day")
    make_by_hand(site, *columns, time_partitioning=partitioning, require_partition_filter=True)
    assert site.load(site.plan("id:INTEGER, day:DATE", INSERT), [(1, None)]).rows is None
    assert site.warehouse.row_count(site.table()) == 1


def test_a_transaction_of_the_last_release_is_finished_and_its_receipts_gain_columns(site):
    identity = site.load(site.plan(), [(1,)]).identity
    plan, commit_id = site.plan("id:INTEGER", INSERT, counts=f"SELECT 0, COUNT(*) FROM {STAGED}"), new_id()
    job_id = f"dropload_{commit_id}_0"
    site.warehouse.execute("CREATE TABLE _dropload_commits (job STRING, file_number INT64, rows_left INT64)")
    receipt = f"INSERT INTO {table_sql(scripts.receipts_table(plan))} VALUES ('{job_id}', 0, 7)"
    config = bigquery.QueryJobConfig(labels={"dropload-table": identity})
    site.server.client().query(receipt, config, job_id, job_retry=None).result()
    released = Landed(identity, {0: 7}, rows=None)
    assert site.warehouse.commit(commit_id, plan, []) == released
    assert site.load(plan, [(2,)]) == Landed(identity, {0: 1}, RowCounts(1, 2))
    assert site.warehouse.commit(commit_id, plan, []) == released


def test_a_new_table_is_clustered_by_what_can_be(site):
    site.load(site.plan("a:DATE, f:FLOAT, b:STRING, c:INTEGER, d:NUMERIC, e:BOOLEAN", cluster_by=tuple("afbcde")))
    assert stored(site).clustering_fields == list("abcd")


def test_a_table_from_before_partitions_and_clusters_keeps_loading(site):
    site.load(site.plan(), [(1,)])
    layout = {"partition_by": "day", "partition_if_new": True, "cluster_by": ("id",)}
    for name in ("t", "new"):
        assert isinstance(
            site.load(site.plan("id:INTEGER, day:DATE", INSERT, name=name, **layout), [(2, None)]), Landed
        )
    assert (stored(site).time_partitioning, stored(site).clustering_fields) == (None, None)
    assert (stored(site, "new").time_partitioning.field, site.rows()) == ("day", [(1, None), (2, None)])


def test_a_delete_that_depends_on_a_value_is_not_started_without_it(site):
    plan = site.plan("id:INTEGER", "DELETE FROM {t} WHERE @matches AND id > 0 AND id < 9", INSERT)
    site.load(replace(plan, values=(Value("matches", ColumnType.BOOLEAN, "SELECT FALSE"),)), [(1,)])
    assert "IF _dropload_value_matches THEN DELETE" in jobs(site, "query")[-1]["query"]


def test_the_cost_of_an_upsert_is_given_unless_its_key_holds_the_day(site):
    spec = site.plan("id:INTEGER, day:DATE", partition_by="day").target
    assert site.warehouse.upsert_cost(spec, ["id", "DAY"]) is None
    site.load(site.plan("id:INTEGER, day:DATE"), [(1, None)])
    assert "$4.39 a month for each GiB" in site.warehouse.upsert_cost(spec, ["id", "day"]).explanation
    large = bigquery.Table.from_api_repr(stored(site).to_api_repr() | {"numBytes": str(100 * 2**30)})
    dollars, words = cost.upsert_cost(spec, ["id"], large)
    assert (round(dollars), "$439 at today's 100.0 GiB" in words, "--clustering_fields=id " in words) == (439, 1, 1)


def test_a_column_that_bigquery_will_not_widen_names_reload(site):
    site.load(site.plan(), [(1,)])
    site.server.fault = lambda call: FailedJob("invalidQuery", "No.") if "ALTER TABLE" in str(call.job) else None
    assert "`dropload reload t`" in site.load(site.plan("note:STRING, id:NUMERIC"), [("a", None)]).message
    assert site.warehouse.columns(site.table()) == [("id", "INTEGER", False)]


def test_a_swap_keeps_what_was_set_by_hand(site):
    make_by_hand(
        site,
        bigquery.SchemaField("id", "INTEGER", description="Ours.", policy_tags=TAGS),
        bigquery.SchemaField("day", "DATE"),
        bigquery.SchemaField("name", "STRING", description="Theirs.", policy_tags=TAGS),
        bigquery.SchemaField("gone", "STRING"),
        description="Sales.",
        labels={"team": "north"},
        time_partitioning=bigquery.TimePartitioning("MONTH", "day"),
        clustering_fields=["gone", "name"],
    )
    row = ("007", date(2024, 1, 2), "Ada")
    plan = swapping(site, "id:STRING, day:DATE, name:STRING", [row])
    assert site.load(replace(plan, steps=(holds(site, 1),))).code == "changed"
    assert stored(site).clustering_fields == ["gone", "name"]
    assert isinstance(site.load(plan), Landed)
    table = stored(site)
    assert (table.description, table.labels, table.expires) == ("Sales.", {"team": "north"}, None)
    assert (table.time_partitioning.type_, table.clustering_fields) == ("MONTH", ["name"])
    kept = [(column.description, column.policy_tags) for column in table.schema]
    assert kept == [("Ours.", TAGS), (None, None), ("Theirs.", TAGS)]
    assert (site.rows(), tables(site), len(jobs(site, "copy"))) == ([row], [SIDE, "t"], 1)


@pytest.mark.parametrize(
    ("scheme", "spec", "hindrance", "says"),
    [
        ("id:STRING, day:STRING", {}, None, "declare that column DATE or TIMESTAMP"),
        ("day:DATE, seen:DATE", {"partition_by": "seen"}, None, "not partitioned by 'seen'"),
        ("id:STRING, day:DATE", {}, "row policy", "row access policies"),
        ("id:STRING, day:DATE", {}, "tags denied", "roles/bigquery.dataOwner"),
        ("id:STRING, day:DATE", {}, "copy refused", "cannot replace it all at once: No"),
    ],
)
def test_a_swap_that_cannot_be_made_whole_is_refused_with_the_way_on(site, scheme, spec, hindrance, says):
    columns = bigquery.SchemaField("id", "INTEGER", policy_tags=TAGS), bigquery.SchemaField("day", "DATE")
    make_by_hand(site, *columns, time_partitioning=bigquery.TimePartitioning("DAY", "day"))
    plan = swapping(site, scheme, [(None, None)], **spec)
    if hindrance == "row policy":
        site.warehouse.execute(
            "CREATE ROW ACCESS POLICY few ON t GRANT TO ('allAuthenticatedUsers') FILTER USING (id < 5)"
        )
    elif hindrance == "tags denied":
        site.server.fail_next(Fault.FORBIDDEN, "tables.insert")
    elif hindrance == "copy refused":
        site.server.fail_next(FailedJob("invalid", "No."), "jobs.insert", name=MAIN_JOB)
    refused = site.load(plan)
    assert (refused.code, says in refused.message) == ("table-differs", True)
    assert ("rename it, and have `dropload reload t`" in refused.message) is (hindrance in (None, "copy refused"))
    assert (stored(site).schema[0].field_type, tables(site)) == ("INTEGER", [SIDE, "t"])


def test_a_swap_that_is_cut_off_after_any_call_shows_one_table_or_the_other(site):
    server, old, new = site.server, [(7,)], [("007",)]
    plan = swapping(site, "id:STRING", new, holds(site, 1))
    for last in range(100):
        site.warehouse.execute(f"CREATE OR REPLACE TABLE {table_sql(site.table())} AS SELECT CAST(7 AS INT64) AS id")
        commit_id = new_id()
        server.calls.clear()
        server.fault = lambda call, last=last: Fault.FORBIDDEN if len(server.calls) > last else None
        try:
            answer = site.reopen().commit(commit_id, plan, [])
        except Outage:
            answer = None
        server.fault = lambda call: None
        seen = site.rows()
        if last % 2 and site.reopen().abandon(commit_id, plan) == ABANDONED:
            assert seen == site.rows() == old
        else:
            assert site.reopen().commit(commit_id, plan, []) == site.landed(1, 1)
            assert (seen in (old, new), site.rows()) == (True, new)
        assert tables(site) == [SIDE, "t"]
        if answer:
            break
    assert 5 < last < 99


def test_a_swap_that_is_taken_up_later_checks_again(site):
    site.load(site.plan(), [(1,)])
    plan, commit_id = swapping(site, "id:STRING", [("a",)], holds(site, 1)), new_id()
    site.server.fail_next(Fault.FORBIDDEN, "jobs.insert", name=MAIN_JOB)
    with pytest.raises(Outage):
        site.warehouse.commit(commit_id, plan, [])
    site.warehouse.execute("DELETE FROM t WHERE TRUE")
    assert site.warehouse.commit(commit_id, plan, []).message == "It has 0."


def test_the_stand_in_refuses_what_only_duckdb_takes(site):
    site.load(site.plan(), [(0,)])
    step = f"INSERT INTO {{t}} (id) SELECT id FROM {STAGED} WHERE id = '1'"
    assert "ZetaSQL" in site.load(site.plan("id:INTEGER", step), [(1,)]).message
