"""`undo`, `reload` and the doctor, with BigQuery's locations, expiries and protections."""

from datetime import UTC, datetime, timedelta

import pytest
from google.cloud import bigquery

from dropload.replay.table import TableReplay
from tests.cloud.world import cloud_world
from tests.replay.support import PAIR, UPSERT, by_hand, change, pairs, refusal, side_tables
from tests.warehouses.test_bigquery_service import TAGS

pytestmark = [pytest.mark.cloud, pytest.mark.on_disk]

DAY_MS = 86_400_000
DATED = "id:INTEGER, day:DATE"
KEY = bigquery.EncryptionConfiguration("projects/p/locations/eu/keyRings/r/cryptoKeys/k")


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    with cloud_world(tmp_path, monkeypatch) as world:
        yield world


def load(cloud, content, name="t.csv"):
    cloud.drop(name, content)
    (result,) = cloud.run().files
    return result


def stored(cloud):
    return cloud.bigquery.client().get_table(f"{cloud.bigquery.dataset}.t")


def alter(cloud, **settings):
    table = stored(cloud)
    for name, value in settings.items():
        setattr(table, name, value)
    cloud.bigquery.client().update_table(table, list(settings))


def tables_in(cloud, dataset):
    return sorted(table.table_id for table in cloud.bigquery.client().list_tables(dataset))


def load_an_old_and_a_new_day(cloud):
    cloud.one(DATED, partition_by="day")
    today = datetime.now(UTC).date()
    assert load(cloud, f"id,day\n1,{today - timedelta(400)}\n2,{today}\n").rows == 2
    cloud.one(DATED.replace("INTEGER", "STRING"), partition_by="day")


def test_a_swap_inherits_no_expiry_from_its_dataset(cloud):
    load_an_old_and_a_new_day(cloud)
    dataset = cloud.bigquery.client().get_dataset(cloud.bigquery.dataset)
    dataset.default_partition_expiration_ms = dataset.default_table_expiration_ms = 30 * DAY_MS
    cloud.bigquery.client().update_dataset(dataset, ["default_partition_expiration_ms", "default_table_expiration_ms"])
    change(cloud, "reload", "t")
    assert [row[0] for row in cloud.rows()] == ["1", "2"]
    assert (stored(cloud).expires, stored(cloud).time_partitioning.expiration_ms) == (None, None)


def test_a_table_whose_partitions_expire_changes_type_with_one_copy(cloud):
    load_an_old_and_a_new_day(cloud)
    alter(cloud, time_partitioning=bigquery.TimePartitioning("DAY", "day", 30 * DAY_MS))
    assert change(cloud, "reload", "t")["accepted"] == []
    assert ([row[0] for row in cloud.rows()], stored(cloud).time_partitioning.expiration_ms) == (["2"], 30 * DAY_MS)
    assert sum("copy" in call.job["configuration"] for call in cloud.bigquery.calls if call.job) == 1


def test_copies_of_rows_lie_in_the_work_dataset_of_their_location_and_are_dropped(cloud):
    server = cloud.bigquery
    far, work = f"{server.dataset}_far", f"{server.dataset}_work_us_east1"
    for name in (far, work):
        server.create_dataset(name, "us-east1")
    table = bigquery.Table(f"{server.project}.{far}.t", [bigquery.SchemaField("id", "INTEGER", policy_tags=TAGS)])
    table.encryption_configuration = KEY
    server.client().create_table(table)
    copies = {}

    def note_copy(call):
        if call.operation == "tables.delete":
            copies[call.name] = server.client().get_table(f"{work}.{call.name}")

    server.fault = note_copy
    cloud.one(dataset=far, insert_strategy="replace")
    assert load(cloud, "id\n1\n").rows == 1
    estimate = change(cloud, "reload", "t", "--dry-run")["estimated_bytes"]
    assert (estimate is not None, side_tables(cloud), cloud.run().outages) == (True, [], [])
    assert {name.split("_")[2] for name in copies} == {"scratch", "replay"}
    assert all(copy.expires and copy.encryption_configuration == KEY for copy in copies.values())
    assert (tables_in(cloud, far), tables_in(cloud, work)) == (["_dropload_commits", "t"], [])


def test_a_protected_table_loads_without_a_work_dataset_but_is_not_replayed(cloud):
    cloud.one(PAIR)
    load(cloud, pairs([1]), "t1.csv")
    cloud.deployment().warehouse.execute(
        "CREATE ROW ACCESS POLICY everything ON t GRANT TO ('allAuthenticatedUsers') FILTER USING (TRUE)"
    )
    assert load(cloud, pairs([2]), "t2.csv").rows == 1
    error = refusal(cloud, "reload", "t", "--dry-run", "--force")
    assert (error["code"], "row access policies" in error["message"]) == ("no-work-dataset", True)
    assert f"{cloud.bigquery.dataset}_work_eu" in error["message"]


@pytest.mark.parametrize("protection", ["tags", "row policy", None])
def test_without_a_work_dataset_a_protected_tables_rows_are_staged_where_only_this_account_reads(cloud, protection):
    server = cloud.bigquery
    cloud.one(PAIR, **UPSERT)
    load(cloud, pairs([1]), "t1.csv")
    if protection == "tags":
        first, second = stored(cloud).schema
        alter(cloud, schema=[first, bigquery.SchemaField(second.name, second.field_type, policy_tags=TAGS)])
    elif protection:
        by_hand(
            cloud, "CREATE ROW ACCESS POLICY everything ON t GRANT TO ('allAuthenticatedUsers') FILTER USING (TRUE)"
        )
    server.calls.clear()
    assert load(cloud, pairs([1, 2], "new"), "t2.csv").status == "loaded"
    loads = (call.job["configuration"].get("load") for call in server.calls if call.job)
    (scratch,) = (job["destinationTable"] for job in loads if job)
    anonymous = server.client().query("SELECT NULL").destination.dataset_id
    assert scratch["datasetId"] == (anonymous if protection else server.dataset)
    assert scratch["tableId"] not in tables_in(cloud, scratch["datasetId"])
    assert cloud.rows() == [(1, "new1"), (2, "new2")]


def test_an_edit_that_a_load_overwrote_is_noticed_by_the_modification_time(cloud):
    cloud.one(PAIR, **UPSERT)
    load(cloud, pairs([1], "first"), "t1.csv")
    load(cloud, pairs([1], "second"), "t2.csv")
    assert cloud.json("undo", "t2.csv", "--dry-run")["errors"] == []
    by_hand(cloud, "UPDATE t SET v = 'edited' WHERE TRUE")
    load(cloud, pairs([1], "third"), "t3.csv")
    assert "without the edits" in refusal(cloud, "undo", "t3.csv", "--dry-run")["message"]


def test_an_account_that_sees_masked_values_changes_nothing(cloud):
    cloud.one(PAIR, lineage=True)
    load(cloud, pairs([1]))
    first, *others = stored(cloud).schema
    alter(cloud, schema=[bigquery.SchemaField(first.name, first.field_type, policy_tags=TAGS), *others])
    assert cloud.json("undo", "t.csv", "--dry-run")["errors"] == []
    cloud.bigquery.sees_masked_values = True
    assert refusal(cloud, "reload", "t", "--force")["code"] == "values-masked"


def test_the_doctor_names_expiries_protections_and_locations(cloud):
    from dropload.doctor.warehouse import check_bigquery_use

    server = cloud.bigquery
    far = f"{server.dataset}_far"
    server.create_dataset(
        far, "US", default_partition_expiration_ms=30 * DAY_MS, default_table_expiration_ms=2 * DAY_MS
    )
    server.create_dataset(
        f"{server.dataset}_work_us",
        "US",
        access_entries=[bigquery.AccessEntry("READER", "specialGroup", "projectReaders")],
    )
    table = bigquery.Table(
        f"{server.project}.{server.dataset}.t", [bigquery.SchemaField("id", "INTEGER", policy_tags=TAGS)]
    )
    server.client().create_table(table)
    joined = {"file_name": "t*", "scheme": "id:INTEGER", "join": [{"with": "staff", "on": {"id": "id"}}]}
    cloud.configure({"t": joined, "staff": {"file_name": "s*", "scheme": PAIR, "dataset": far}})
    findings = [finding for finding in check_bigquery_use(cloud.deployment()) if finding.status != "ok"]
    expiries, copies, protected, references = (finding.detail for finding in findings)
    assert ("new table after 2 days" in expiries, "expire after 30 days" in expiries) == (True, True)
    assert ("projectReaders may read" in copies, "loads in EU and 'staff' in US" in references) == (True, True)
    assert ("policy tags" in protected, "bq mk --location=EU" in protected) == (True, True)


@pytest.mark.parametrize(
    "meanwhile", [None, "UPDATE t SET v = 'y' WHERE id = 1", "INSERT INTO t (id, v) VALUES (1, 'x1'), (1, 'x1')"]
)
def test_a_reload_checks_the_table_without_reading_a_side_table_again(cloud, monkeypatch, meanwhile):
    cloud.one(PAIR)
    load(cloud, pairs([1, 2]))
    cloud.one(PAIR, filter="id = 1")
    plan_as_declared = TableReplay.plan_as_declared

    def after_a_writer(replay, to_delete, to_insert, checks):
        assert ["_dropload_replay_" in check.sql for check in checks] == [False]
        if meanwhile:
            by_hand(cloud, meanwhile)
        return plan_as_declared(replay, to_delete, to_insert, checks)

    monkeypatch.setattr(TableReplay, "plan_as_declared", after_a_writer)
    errors = cloud.json("reload", "t")["errors"]
    assert [error["code"] for error in errors] == (["changed-by-others"] if meanwhile else [])
    assert ((2, "x2") in cloud.rows()) == bool(meanwhile)
