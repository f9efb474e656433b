"""Replacing a table by one with other columns, which no transaction can do.

A copy job overwrites rows and schema in one step, but only from a table with the same partitioning and clustering.
So the new rows first go into a twin of the old table, which also bears all that must outlive the copy.
"""

from datetime import UTC, datetime
from typing import Any

from google.cloud import bigquery

from dropload.core.plan import Field, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.warehouses.bigquery.api import REQUEST_SECONDS, Api, BigQueryOutage, Job, Start
from dropload.warehouses.bigquery.protection import has_row_policies
from dropload.warehouses.bigquery.tables import (
    SCRATCH_LIFE,
    Tables,
    clusterable,
    columns_of,
    partitions_expire,
    reference,
    schema_of,
)
from dropload.warehouses.codes import WarehouseCode
from dropload.warehouses.fit import CommitRefusal, differs
from dropload.warehouses.port import PARTITION_TYPES

_KEPT = (
    "timePartitioning",
    "rangePartitioning",
    "description",
    "friendlyName",
    "labels",
    "encryptionConfiguration",
)
_KEPT_THROUGH_A_CHANGE_OF_TYPE = ("description", "policyTags", "dataPolicies")


def make_twin(api: Api, tables: Tables, spec: TableSpec, old: bigquery.Table, twin: Table) -> None:
    """Create an empty table with the new columns and the old table's settings. Raises Refusal.

    Its partitions do not expire, whatever the old table or the dataset says, so that it can be seen to get every row.
    """
    _check_partition_column(spec, old)
    _check_row_policies(api, spec, tables.location(spec.table))
    settings = {name: value for name, value in old.to_api_repr().items() if name in _KEPT}
    new = bigquery.Table.from_api_repr(settings | {"tableReference": reference(twin).to_api_repr()})
    new.schema = [_column(field, old) for field in spec.fields]
    new.expires = datetime.now(UTC) + SCRATCH_LIFE
    if clustering := _clustering(spec, old):
        new.clustering_fields = clustering
    try:
        api.call_unless("duplicate", api.client.create_table, new)
    except BigQueryOutage as outage:
        if outage.fault.reason != "accessDenied" or not any(column.policy_tags for column in new.schema):
            raise
        raise CommitRefusal(
            WarehouseCode.TABLE_DIFFERS,
            cause=f"Rebuilding {spec.table.name} would lose its policy tags, as this account may not set them.",
            for_operator="Run the command as an account with roles/bigquery.dataOwner on the datasets "
            f"{spec.table.dataset} and {twin.dataset}, and roles/datacatalog.viewer on the taxonomy.",
        ) from None
    made = tables.find(twin)
    if made is not None and partitions_expire(made):
        lasting = made.time_partitioning
        lasting.expiration_ms = None
        tables.patch(twin, time_partitioning=lasting)


def match_expiries(tables: Tables, old: bigquery.Table, twin: Table) -> None:
    """Give the filled twin the old table's expiries, or its lack of them, lest the copy pass on any others."""
    partitioning = {"time_partitioning": old.time_partitioning} if partitions_expire(old) else {}
    tables.patch(twin, expires=old.expires, **partitioning)


def match_clustering(tables: Tables, spec: TableSpec, old: bigquery.Table) -> None:
    """Stop clustering the old table by columns that its twin lacks, or cannot cluster by."""
    if (clustering := _clustering(spec, old)) != old.clustering_fields:
        tables.patch(spec.table, clustering_fields=clustering)


def copy_job(api: Api, twin: Table, old: bigquery.Table, location: str, labels: dict[str, str]) -> Start:
    config = bigquery.CopyJobConfig(
        create_disposition="CREATE_NEVER", write_disposition="WRITE_TRUNCATE", labels=labels
    )
    if old.encryption_configuration:
        config.destination_encryption_configuration = old.encryption_configuration
    options: dict[str, Any] = {"location": location, "project": api.project, "job_config": config}
    options |= {"retry": None, "timeout": REQUEST_SECONDS}
    return lambda job_id: api.client.copy_table(reference(twin), old.reference, job_id, **options)


def copied_rows(job: Job) -> int:
    """Return how many rows a finished copy job wrote. Google's client has no property for this statistic."""
    return int(job._properties["statistics"].get("copy", {}).get("copiedRows", 0))


def _clustering(spec: TableSpec, old: bigquery.Table) -> list[str] | None:
    return clusterable(spec.fields, old.clustering_fields or ())


def _column(field: Field, old: bigquery.Table) -> bigquery.SchemaField:
    [new] = (column.to_api_repr() for column in schema_of([field]))
    for column, existing in zip(old.schema, columns_of(old), strict=True):
        if column.name.lower() == field.name.lower():
            settings = column.to_api_repr()
            kept = settings.keys() - {"name", "mode"} if existing.type == field.type else _KEPT_THROUGH_A_CHANGE_OF_TYPE
            new |= {name: settings[name] for name in kept if settings.get(name)}
    return bigquery.SchemaField.from_api_repr(new)


def _check_partition_column(spec: TableSpec, old: bigquery.Table) -> None:
    partitioning = old.time_partitioning or old.range_partitioning
    if not (partitioning and partitioning.field):
        return
    suitable = PARTITION_TYPES if old.time_partitioning else (ColumnType.INTEGER,)
    if not any(field.name.lower() == partitioning.field.lower() and field.type in suitable for field in spec.fields):
        raise differs(
            spec,
            f"It is partitioned by '{partitioning.field}', which cannot be changed: "
            f"declare that column {' or '.join(suitable)}.",
        )


def _check_row_policies(api: Api, spec: TableSpec, location: str) -> None:
    """Refuse a table that has row access policies, since overwriting it would remove them."""
    if has_row_policies(api, spec.table, location):
        raise CommitRefusal(
            WarehouseCode.TABLE_DIFFERS,
            cause=f"Rebuilding {spec.table.name} would remove its row access policies, and show every row to every "
            "reader.",
            for_operator="Remove the policies yourself, run the command again, and put them back.",
        )
