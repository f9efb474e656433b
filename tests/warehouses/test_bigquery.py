"""What only BigQuery does: faults on the way, jobs that fail or outlive a run, scratch tables."""

from datetime import date

import pytest
from google.cloud import bigquery

from dropload.buckets.gcs.bucket import GcsBucket
from dropload.core.errors import Outage
from dropload.core.plan import ABANDONED, Landed
from dropload.warehouses.bigquery.probes import probe
from dropload.warehouses.port import StillRunning
from tests.stand_ins.bigquery import FailedJob, Fault
from tests.stand_ins.gcs import GcsServer
from tests.warehouses.sites import new_id, open_site
from tests.warehouses.test_contract import BOTH_WAYS, INSERT, REPLACE

pytestmark = pytest.mark.cloud
MAIN_JOB = r"^dropload_[0-9a-f]+_\d+$"


@pytest.fixture
def site(tmp_path):
    with GcsServer() as storage:
        storage.create_bucket("drops")
        with open_site("bigquery", tmp_path, GcsBucket(storage.client(), "drops", "in"), storage) as opened:
            yield opened


def committing(site, *steps, rows=((1,),)):
    """A call that makes one and the same commit, as a new process would."""
    plan, commit_id = site.plan("id:INTEGER", *steps), new_id()
    files = [site.stage(plan, rows)]

    def commit(**options):
        return site.reopen().commit(commit_id, plan, files, **options)

    commit.abandon = lambda: site.reopen().abandon(commit_id, plan)
    return commit


def tables(site):
    return sorted(table.table_id for table in site.server.client().list_tables(site.dataset))


def jobs(site, kind):
    return [
        call.job["configuration"][kind]
        for call in site.server.calls
        if kind in (call.job or {}).get("configuration", {})
    ]


def test_a_plain_append_is_one_load_job_with_a_schema(site):
    plan = site.plan("id:INTEGER!, day:DATE", partition_by="day")
    site.load(plan, [(0, None)])
    site.server.calls.clear()
    site.load(plan, [(1, date(2024, 1, 1))], [(2, None)])
    [load] = jobs(site, "load")
    assert (len(load["sourceUris"]), load["schema"]["fields"][0]["mode"]) == (2, "REQUIRED")
    assert (jobs(site, "query"), tables(site), len(site.rows())) == ([], ["t"], 3)
    assert {
        call.job["jobReference"]["location"]
        for call in site.server.calls
        if call.job and "load" in call.job["configuration"]
    } == {"EU"}


@BOTH_WAYS
@pytest.mark.parametrize("fault", [Fault.LOST_REPLY, Fault.THROTTLED, Fault.UNAVAILABLE, Fault.RATE_LIMITED])
def test_a_passing_fault_on_every_call_is_retried(site, steps, fault):
    site.server.fault = lambda call: fault if len(site.server.calls) % 2 else None
    assert isinstance(committing(site, *steps)(), Landed)
    site.server.fault = lambda call: None
    assert site.rows() == [(1,)]
    assert not any("scratch" in name for name in tables(site))


@BOTH_WAYS
def test_a_run_that_is_cut_off_after_any_call_is_finished_by_the_next(site, steps):
    server = site.server
    for last in range(100):
        site.warehouse.execute("DROP TABLE IF EXISTS t")
        commit = committing(site, *steps)
        server.calls.clear()
        server.fault = lambda call, last=last: Fault.FORBIDDEN if len(server.calls) > last else None
        try:
            answer = commit()
        except Outage:
            answer = None
        server.fault = lambda call: None
        assert commit() == site.landed(0, 1)
        assert site.rows() == [(1,)]
        if answer:
            break
    assert 5 < last < 99


@BOTH_WAYS
@pytest.mark.parametrize(
    "failure",
    [FailedJob("backendError"), FailedJob("invalidQuery", "Transaction is aborted due to concurrent update")],
    ids=["backendError", "contention"],
)
def test_a_job_that_fails_in_passing_is_run_again(site, steps, failure):
    site.server.fail_next(failure, "jobs.insert", name=MAIN_JOB)
    commit = committing(site, *steps)
    assert commit() == commit() == commit.abandon() == site.landed(0, 1)
    assert site.rows() == [(1,)]


@pytest.mark.parametrize("name", [MAIN_JOB, "_rows$", "_rehearsal$"])
@pytest.mark.parametrize("reason", ["quotaExceeded", "accessDenied"])
def test_a_job_that_fails_for_now_is_an_outage_and_shows_no_table(site, name, reason):
    site.server.fail_next(FailedJob(reason), "jobs.insert", name=name)
    commit = committing(site, INSERT)
    with pytest.raises(Outage, match=reason):
        commit()
    assert site.warehouse.identity(site.table()) is None
    assert isinstance(commit(), Landed)
    assert site.rows() == [(1,)]


def test_jobs_that_keep_failing_end_in_an_outage_and_can_be_given_up(site):
    site.server.fault = lambda call: FailedJob("internalError") if call.job else None
    commit = committing(site)
    with pytest.raises(Outage, match="internalError"):
        commit()
    assert commit.abandon() == ABANDONED
    site.server.fault = lambda call: None
    assert commit() == ABANDONED


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (Fault.INVALID, "rejected-by-warehouse"),
        (FailedJob("invalid"), "rejected-by-warehouse"),
        (FailedJob("resourcesExceeded", "Too many partitions produced by query, allowed 4000"), "too-many-days"),
    ],
)
def test_a_final_fault_refuses_for_good_and_leaves_nothing(site, fault, code):
    site.server.fail_next(fault, "jobs.insert")
    commit = committing(site)
    assert commit().code == commit().code == code
    assert tables(site) == []


@pytest.mark.parametrize("reason", ["backendError", "stopped", "timeout"])
def test_a_script_that_fails_after_its_commit_has_landed(site, reason):
    site.server.fail_next(FailedJob(reason, takes_effect=True), "jobs.insert", name=MAIN_JOB)
    commit = committing(site, INSERT)
    assert commit() == commit.abandon() == site.landed(0, 1)
    assert site.rows() == [(1,)]


@BOTH_WAYS
def test_a_job_that_outlives_the_run_is_picked_up(site, steps):
    site.server.fail_next(Fault.SLOW_JOB, "jobs.insert", name=MAIN_JOB)
    commit = committing(site, *steps)
    for call in (lambda: commit(wait=0.1), commit.abandon):
        with pytest.raises(StillRunning):
            call()
    site.server.finish_jobs()
    assert isinstance(commit(), Landed)
    assert site.rows() == [(1,)]


@pytest.mark.parametrize("made_anew", [False, True])
def test_an_expired_scratch_table_is_filled_again(site, made_anew):
    site.load(site.plan(), [(0,)])
    site.server.fail_next(Fault.SLOW_JOB, "jobs.insert", name="_rows$")
    commit = committing(site, *REPLACE)
    with pytest.raises(StillRunning):
        commit(wait=0)
    site.server.finish_jobs()
    client = site.server.client()
    scratch = client.get_table(f"{site.dataset}.{tables(site)[0]}")
    assert scratch.expires
    client.delete_table(scratch)
    if made_anew:
        client.create_table(bigquery.Table(scratch.reference, scratch.schema))
    assert isinstance(commit(), Landed)
    assert site.rows() == [(1,)]


def test_a_job_may_be_missing_just_after_its_id_was_refused(site):
    commit = committing(site)
    landed = commit()
    misses = iter([Fault.NOT_FOUND] * 3)
    site.server.fault = lambda call: next(misses, None) if call.operation == "jobs.get" else None
    assert commit() == landed
    assert site.rows() == [(1,)]


def test_a_staged_object_that_has_gone_is_an_outage(site):
    commit = committing(site)
    for file in site.bucket.under("_dropload/"):
        site.bucket.delete(file)
    with pytest.raises(Outage, match="Not found: URI"):
        commit()


def test_partitioning_cannot_be_added(site):
    site.load(site.plan("day:DATE"), [(None,)])
    assert "not partitioned by 'day'" in site.load(site.plan("day:DATE", partition_by="day"), [(None,)]).message


def test_a_missing_dataset_says_how_to_make_it(site):
    site.server.client().delete_dataset(site.dataset)
    with pytest.raises(Outage, match="bq mk"):
        site.load(site.plan(), [(1,)])
    assert site.warehouse.query("SELECT 1 AS one") == [{"one": 1}]


def test_a_script_runs_once_when_its_reply_is_lost(site):
    site.warehouse.execute(
        "CREATE TABLE t (id INT64); CREATE PROCEDURE add_one(n INT64) BEGIN INSERT INTO t VALUES (n); END"
    )
    site.server.fail_next(Fault.LOST_REPLY, "jobs.insert")
    site.warehouse.execute("CALL add_one(@n)", {"n": 3})
    assert site.rows() == [(3,)]
    assert site.warehouse.routine("add_one") == ("n",)


def test_the_probes_pass_and_tidy_up(site):
    assert probe(site.warehouse, site.project, site.dataset) == []
    assert (tables(site), list(site.bucket.under("_dropload/"))) == (["_dropload_commits"], [])


@pytest.mark.parametrize(
    ("fault", "operation", "name", "says"),
    [
        (Fault.FORBIDDEN, "datasets.get", "", "Grant roles/bigquery.dataEditor"),
        (Fault.FORBIDDEN, "jobs.insert", "", "Grant roles/bigquery.jobUser"),
        (Fault.FORBIDDEN, "tables.insert", "", "Grant roles/bigquery.dataEditor"),
        (FailedJob("accessDenied"), "jobs.insert", "_rows$", "Grant storage.objects.get"),
        (FailedJob("invalid", "Lists are off"), "jobs.insert", "_rows$", "Lists are off"),
    ],
)
def test_the_probes_name_what_is_missing(site, fault, operation, name, says):
    site.server.fail_next(fault, operation, name=name)
    [failure] = probe(site.warehouse, site.project, site.dataset)
    assert says in failure.detail
