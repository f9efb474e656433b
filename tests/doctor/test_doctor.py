import json
from datetime import timedelta

import pytest

from dropload.buckets import streams
from dropload.doctor.scratch import ScratchDataset
from dropload.warehouses.duckdb import warehouse as duckdb_warehouse
from tests.alerts.test_chat import hook  # noqa: F401
from tests.cloud.world import BUCKET, cloud_world, free_port
from tests.stand_ins import bigquery
from tests.stand_ins.gcs import Fault
from tests.stand_ins.gcs_store import StoredBucket
from tests.stand_ins.s3 import S3Server

pytestmark = pytest.mark.on_disk

OLD_STATE = {"daysSinceNoncurrentTime": 7, "matchesPrefix": ["in/_dropload/", "in/Failed/"]}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(streams, "PIECE", 256 * 1024)
    monkeypatch.setattr("moto.s3.models.S3_UPLOAD_PART_MIN_SIZE", 1024)


@pytest.fixture
def cloud(request, tmp_path, monkeypatch):
    with cloud_world(tmp_path, monkeypatch, bigquery=bool(request.node.get_closest_marker("cloud"))) as world:
        world.one()
        expire(world, OLD_STATE)
        yield world


def expire(cloud, condition):
    cloud.held.lifecycle.append({"action": {"type": "Delete"}, "condition": condition})


def complaints(world, status="failed"):
    result = world.cli("doctor", "--json")
    checks = json.loads(result.stdout)["checks"]
    assert result.exit_code == any(check["status"] == "failed" for check in checks)
    return {check["check"]: check["detail"] for check in checks if check["status"] == status}


def test_a_folder_deployment_is_healthy_and_left_as_it_was(world):
    world.one(dataset="other")
    world.drop("t.csv", "id\n1\n")
    result = world.cli("doctor")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "No check failed.")
    assert "ok       warehouse: a load into other lands once" in result.stdout
    assert (world.files(), world.files("_dropload/doctor"), len(world.mail())) == (["t.csv"], [], 1)


@pytest.mark.parametrize("_", ["duckdb", pytest.param("bigquery", marks=pytest.mark.cloud)])
def test_a_cloud_deployment_is_healthy_and_left_as_it_was(cloud, _):
    cloud.drop("t.csv", "id\n1\n")
    checks = cloud.json("doctor", "--to", "me@example.com")["checks"]
    assert [check for check in checks if check["status"] != "ok"] == []
    assert list(cloud.held.versions) == ["in/t.csv"]
    assert [message["To"] for message in cloud.mail()] == ["me@example.com"]
    if server := cloud.bigquery:
        assert {table.table_id for table in server.client().list_tables(server.dataset)} <= {"_dropload_commits"}


def trial_of(world):
    checks = world.json("doctor", "--full")["checks"]
    return {check["check"]: check["detail"] for check in checks if check["status"] != "ok"}, str(checks)


@pytest.mark.slow
def test_the_full_trial_passes_and_leaves_nothing(world):
    world.one()
    world.drop("t.csv", "id\n1\n")
    faults, printed = trial_of(world)
    assert (faults, "reload changes a column's type" in printed) == ({}, True)
    assert (world.files(), world.files("_dropload"), len(world.mail())) == (["t.csv"], [], 1)
    with world.deployment().warehouse._reading() as db:  # In GoogleSQL, INFORMATION_SCHEMA covers one dataset.
        assert db.execute("SELECT DISTINCT table_schema FROM information_schema.tables").fetchall() == [("_dropload",)]


@pytest.mark.slow
def test_the_full_trial_finds_a_warehouse_that_does_not_delete(cloud, monkeypatch):
    def without_deletes(db, sql, parameters):
        return iter(["SELECT 1"]) if sql.startswith("DELETE") else translate(db, sql, parameters)

    translate = duckdb_warehouse._translate
    monkeypatch.setattr(duckdb_warehouse, "_translate", without_deletes)
    monkeypatch.setattr(duckdb_warehouse, "_plain_steps", lambda target: {})  # They would skip the translator.
    faults, _ = trial_of(cloud)
    assert "should be 5b 6b 7b, not 1a" in faults["replace leaves the right rows"]
    assert ("undo takes an append out" in faults, "append leaves the right rows" in faults) == (True, False)
    assert cloud.files("_dropload/") == []


@pytest.mark.cloud
def test_an_account_that_may_make_no_dataset_borrows_the_usual_one(cloud):
    server, deployment = cloud.bigquery, cloud.deployment()
    server.fail_next(bigquery.Fault.FORBIDDEN, "datasets.insert")
    scratch = ScratchDataset(deployment, "trial")
    assert ("not allowed" in scratch.create(), scratch.place_of("a")) == (True, {"table": "trial_a"})
    deployment.warehouse.execute("CREATE TABLE trial_a (id INT64); CREATE TABLE t (id INT64)")
    scratch.remove()
    assert [table.table_id for table in server.client().list_tables(server.dataset)] == ["t"]


@pytest.mark.cloud
def test_the_role_for_the_jobs_of_others_and_the_cost_of_upserts_are_named(cloud):
    cloud.one(insert_strategy="upsert", key="id")
    cloud.bigquery.job_readers.clear()
    checks = {check["check"]: check for check in cloud.json("doctor")["checks"]}
    role, cost = checks["a load that another account began can be finished"], checks["the cost of upserts by 't'"]
    assert (role["status"], "roles/bigquery.resourceViewer" in role["detail"]) == ("warning", True)
    assert "a month for each GiB" in cost["detail"]


def test_a_bucket_without_versions_is_flagged_with_the_command(cloud):
    cloud.held.versioned = False
    (detail,) = complaints(cloud).values()
    assert f"gcloud storage buckets update gs://{BUCKET} --versioning" in detail


@pytest.mark.parametrize("versioned", [True, False])
def test_an_s3_bucket(world, monkeypatch, versioned):
    with S3Server() as s3:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.url)
        name = s3.create_bucket(versioned=versioned)
        world.configure({}, bucket=f"s3://{name}/in")
        assert ["put-bucket-versioning" in detail for detail in complaints(world).values()] == [True] * (not versioned)
        assert "Versions" not in s3.client.list_object_versions(Bucket=name)


@pytest.mark.parametrize(
    ("operation", "check", "role"),
    [
        ("list", "list the drops", "roles/storage.objectUser"),
        ("upload", "write, read and delete", "roles/storage.objectUser"),
        ("delete", "write, read and delete", "storage.objects.delete"),
        ("bucket", "read the bucket's settings", "roles/storage.legacyBucketReader"),
    ],
)
def test_a_missing_role_on_the_bucket_is_named(cloud, operation, check, role):
    cloud.gcs.fault = lambda call: Fault.FORBIDDEN if call.operation == operation else None
    found = complaints(cloud)
    assert (list(found), role in found[check]) == ([check], True)


@pytest.mark.cloud
@pytest.mark.parametrize(("operation", "role"), [("jobs.insert", "jobUser"), ("tables.insert", "dataEditor")])
def test_a_missing_role_in_bigquery_is_named(cloud, operation, role):
    cloud.bigquery.fault = lambda call: bigquery.Fault.FORBIDDEN if call.operation == operation else None
    assert f"roles/bigquery.{role}" in " ".join(complaints(cloud).values())


@pytest.mark.parametrize(
    ("condition", "harmful"),
    [
        ({"age": 30}, True),
        ({"numNewerVersions": 1}, True),
        ({"age": 30, "matchesPrefix": ["in/Failed/"]}, True),
        ({"age": 30, "matchesPrefix": ["in/_dropload/"]}, True),
        ({"age": 30, "matchesPrefix": ["i"]}, True),
        ({"isLive": False, "matchesPrefix": ["in/eu/"]}, True),
        ({"age": 30, "matchesPrefix": ["in/Uploaded/", "in/_dropload/history/", "out/"]}, False),
    ],
)
def test_a_lifecycle_rule_that_could_lose_a_file_is_flagged(cloud, condition, harmful):
    expire(cloud, condition)
    assert list(complaints(cloud)) == ["no lifecycle rule expires an unloaded file"] * harmful


def test_state_that_piles_up_is_a_warning(cloud):
    cloud.held.lifecycle.clear()
    assert list(complaints(cloud, "warning")) == ["old versions of the state expire"]


def test_a_service_that_ignores_preconditions_is_found_out(cloud, monkeypatch):
    monkeypatch.setattr(StoredBucket, "require", lambda *_: None)
    assert list(complaints(cloud)) == [
        "a write with a stale precondition is refused",
        "a move can be repeated and overwrites nothing",
    ]


def test_a_service_whose_overwrites_look_like_deletes_is_found_out(cloud, monkeypatch):
    monkeypatch.setattr(StoredBucket, "_retire", lambda _, found, now: setattr(found, "deleted", now - timedelta(1)))
    assert list(complaints(cloud)) == ["two uploads of one name both load"]


def test_each_alert_is_tried_once(world, hook):  # noqa: F811
    feed = {"file_name": "t*", "scheme": "id:INTEGER", "alerts": ["env:HOOK", "env:UNSET_HOOK"]}
    world.configure({"t": feed}, alerts=["env:HOOK"])
    assert list(complaints(world)) == ["post to env:UNSET_HOOK"]
    assert [post["type"] for post in hook.posts] == ["info"]


def test_a_mail_server_that_is_down_is_named(cloud):
    cloud.settings["mail"]["url"] = f"smtp://127.0.0.1:{(port := free_port())}"
    cloud.one()
    assert f"127.0.0.1:{port}" in complaints(cloud)["send a message"]
