"""What dropload reads from BigQuery's metadata: which partitions are kept, and how many bytes a plan is billed."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from google.cloud import bigquery

from dropload.core.plan import Check, Plan, Table, TableSpec
from dropload.sql.names import table_sql
from dropload.warehouses.bigquery import scripts
from dropload.warehouses.bigquery.api import BigQueryFault
from dropload.warehouses.bigquery.tables import partitioning_of
from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse

NOW = datetime(2024, 3, 20, 5, 30, tzinfo=UTC)
REAL, SIDE = Table("p-1", "d", "t"), Table("p-1", "d_work_eu", "_dropload_replay_1")
TARGET = TableSpec(table=REAL, fields=(), owner="t")


@pytest.mark.parametrize(
    ("unit", "life", "kept_from", "days_per_statement"),
    [
        ("DAY", timedelta(hours=6), (2024, 3, 19), 3999),  # Yesterday's partition lasts until 06:00.
        ("DAY", timedelta(hours=5), (2024, 3, 20), 3999),
        ("HOUR", timedelta(hours=2), (2024, 3, 20, 3), 166),
        ("MONTH", timedelta(days=30), (2024, 2, 1), 3999 * 28),
        ("YEAR", timedelta(days=90), (2023, 1, 1), 3999 * 365),
    ],
)
def test_a_partition_is_kept_for_its_life_after_its_end(unit, life, kept_from, days_per_statement):
    table = bigquery.Table("p.d.t")
    table.time_partitioning = bigquery.TimePartitioning(unit, "at", life // timedelta(milliseconds=1))
    found = partitioning_of(table, None, NOW)
    assert (found.kept_from, found.days_per_statement) == (datetime(*kept_from, tzinfo=UTC), days_per_statement)


def test_partitions_by_the_time_of_writing_expire_too():
    table = bigquery.Table("p.d.t")
    table.time_partitioning = bigquery.TimePartitioning("DAY", None, 86_400_000)
    found = partitioning_of(table, "day", NOW)
    assert (found.column, found.kept_from) == (None, datetime(2024, 3, 19, tzinfo=UTC))


def test_only_a_new_table_is_partitioned_as_the_config_says():
    assert partitioning_of(None, "day", NOW) == ("day", 3999, 10_000, None)
    assert partitioning_of(bigquery.Table("p.d.t"), "day", NOW) is None
    assert partitioning_of(None, None, NOW) is None


def test_the_estimate_adds_what_a_plan_reads_to_what_jobs_have_read():
    sizes = {REAL.name: 1000, SIDE.name: 10}
    client = SimpleNamespace(get_table=lambda table, **_: SimpleNamespace(num_bytes=sizes[table.table_id]))
    warehouse = BigQueryWarehouse(client, "p-1", "d", None)
    warehouse.api.finished(SimpleNamespace(state="DONE", total_bytes_processed=5), None)
    real, side = table_sql(REAL), table_sql(SIDE)
    check = Check(f"SELECT 1 FROM {real} JOIN {side} USING (id)", "", "")
    plan = Plan(
        target=TARGET, staged=(), steps=(check, f"DELETE FROM {real}", f"INSERT INTO {real} SELECT * FROM {side}")
    )
    assert (warehouse.bytes_processed(), warehouse.bytes_processed(plan)) == (5, 2025)


def test_a_replay_whose_side_table_has_expired_is_refused_and_does_not_wait():
    fault = BigQueryFault("notFound", f"Not found: Table p-1:{SIDE.dataset}.{SIDE.name}")
    assert scripts.judge(Plan(target=TARGET, staged=()), fault).code == "side-table-changed"
