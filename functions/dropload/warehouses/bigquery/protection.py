"""What shields a table's rows from some of its dataset's readers, and where copies of those rows may be kept."""

from google.cloud import bigquery

from dropload.core.errors import QueryError
from dropload.core.plan import Table
from dropload.core.problems import Problem, ProblemError
from dropload.sql.names import name_sql, table_sql
from dropload.warehouses.bigquery.api import Api, BigQueryOutage, Job
from dropload.warehouses.bigquery.tables import SIDE_TABLE_LIFE, Tables
from dropload.warehouses.codes import WarehouseCode


def tagged_columns(found: bigquery.Table) -> list[str]:
    return [
        column.name
        for column in found.schema
        if (column.policy_tags and column.policy_tags.names) or column.to_api_repr().get("dataPolicies")
    ]


def has_row_policies(api: Api, table: Table, location: str) -> bool:
    """Look in a query's statistics, because listing the policies needs another role. The query reads no column."""
    job = api.run(f"SELECT COUNT(*) FROM {table_sql(table)}", location)
    return _is_reported(job, "rowLevelSecurityStatistics", "rowLevelSecurityApplied")


def protections_of(api: Api, table: Table, found: bigquery.Table) -> list[str]:
    """Name each protection that the table has."""
    protections = {
        "policy tags": bool(tagged_columns(found)),
        "row access policies": has_row_policies(api, table, found.location),
        "its own encryption key": bool(found.encryption_configuration),
    }
    return [name for name, is_present in protections.items() if is_present]


def is_masked(api: Api, table: Table, found: bigquery.Table) -> bool:
    """Say whether this account is shown masked values. Only a query that reads the tagged columns can tell."""
    columns = [f"{name_sql(name)} IS NULL" for name in tagged_columns(found)]
    if not columns:
        return False
    sql = f"SELECT {', '.join(columns)} FROM {table_sql(table)} LIMIT 1"
    try:
        job = api.run(sql, found.location, bigquery.QueryJobConfig(use_query_cache=False))
    except BigQueryOutage as outage:
        if outage.fault.reason != "accessDenied":
            raise
        return False  # Any query that needs these columns fails in the same way, and so misreads nothing.
    return _is_reported(job, "dataMaskingStatistics", "dataMaskingApplied")


def place_for_copies(api: Api, tables: Tables, table: Table) -> Table:
    """Return the table's namesake in the work dataset. Without one, only an unprotected table may have copies."""
    location = tables.location(table)
    if private := tables.in_work_dataset(table, location):
        return private
    found = tables.find(table)
    if found is not None and (protections := protections_of(api, table, found)):
        raise ProblemError(
            Problem(
                code=WarehouseCode.NO_WORK_DATASET,
                cause=f"{table.name} has {' and '.join(protections)}, and working copies of its rows would be open to "
                f"every reader of {table.dataset}. Nothing was changed.",
                for_operator=how_to_get_work_dataset(api, tables, location),
            )
        )
    return table


def place_for_scratch(api: Api, tables: Tables, table: Table, location: str) -> Table:
    """Return the table's namesake in a dataset where its incoming rows are shown to no one who may not read them.

    Without a work dataset, a protected table's rows go to the anonymous dataset in which BigQuery keeps this account's
    query results. Only this account may read it, and using it takes no further role.
    """
    if private := tables.in_work_dataset(table, location):
        return private
    found = tables.find(table)
    if found is None or not _is_hidden_from_some_readers(api, table, found):
        return table
    results = api.run("SELECT NULL", location).destination
    return Table(results.project, results.dataset_id, table.name)


def how_to_get_work_dataset(api: Api, tables: Tables, location: str) -> str:
    name = f"{api.project}:{tables.work_dataset_name(location)}"
    return (
        f"This account needs roles/bigquery.dataEditor on the private dataset {name}. The Terraform module makes it, "
        "and admits its 'work_dataset_users'. Without the module, run "
        f"`bq mk --location={location} --default_table_expiration={SIDE_TABLE_LIFE.total_seconds():.0f} {name}`, "
        "and remove the project's viewers and editors from its access list."
    )


def _is_hidden_from_some_readers(api: Api, table: Table, found: bigquery.Table) -> bool:
    """Say whether the table has policy tags or row access policies, or cannot be asked for the latter."""
    if tagged_columns(found) or found.require_partition_filter:
        return True
    try:
        return has_row_policies(api, table, found.location)
    except QueryError:
        return True


def _is_reported(job: Job, statistic: str, flag: str) -> bool:
    """Read a statistic for which Google's client has no property."""
    return bool(job._properties.get("statistics", {}).get(statistic, {}).get(flag))
