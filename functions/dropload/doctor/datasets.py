"""The settings of each BigQuery dataset and table that could lose rows, or show them to the wrong people."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial

from dropload.config.model import Config, Integration
from dropload.core.plan import Table
from dropload.doctor.findings import Finding, Unmet, Unwise, attempt
from dropload.warehouses.bigquery import protection
from dropload.warehouses.bigquery.tables import partitions_expire
from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse

PART = "warehouse"
_WIDE_GROUPS = {"projectReaders", "projectWriters", "allAuthenticatedUsers", "allUsers"}


def check_settings(
    warehouse: BigQueryWarehouse, config: Config, places: Sequence[tuple[str, str]]
) -> Iterator[Finding]:
    """Look at the datasets, which are given with their projects, and at the tables of the config."""
    for project, dataset in places:
        place = Table(project, dataset, "")
        yield attempt(PART, f"default expiries in {project}.{dataset}", partial(_default_expiries, warehouse, place))
        yield attempt(PART, f"working copies from {project}.{dataset}", partial(_work_dataset, warehouse, place))
    tables = (integration.table for integration in config.integrations.values() if integration.has_one_table)
    for table in dict.fromkeys(tables):
        check = f"the protection and expiry of {table.dataset}.{table.name}"
        yield attempt(PART, check, partial(_table_settings, warehouse, table))
    for integration in config.integrations.values():
        if integration.shaping.joins:
            check = f"the references of '{integration.name}' are in its location"
            yield attempt(PART, check, partial(_references_nearby, warehouse, config, integration))


def _default_expiries(warehouse: BigQueryWarehouse, place: Table) -> str:
    dataset = warehouse.tables.dataset_of(place)
    warnings = []
    advice = "Unless that is meant, run `bq update --default_{}_expiration=0 " + f"{place.project}:{place.dataset}`."
    if life := dataset.default_table_expiration_ms:
        warnings.append(f"BigQuery deletes each new table after {_days(life)}. {advice.format('table')}")
    if life := dataset.default_partition_expiration_ms:
        warnings.append(f"A new table's partitions expire after {_days(life)}. {advice.format('partition')}")
    if warnings:
        raise Unwise(" ".join(warnings))
    return f"none; the dataset is in {dataset.location}"


def _work_dataset(warehouse: BigQueryWarehouse, place: Table) -> str:
    location = warehouse.tables.location(place)
    work = warehouse.tables.work_dataset(location)
    if work is None:
        name = warehouse.tables.work_dataset_name(location)
        return f"they lie beside the tables, as this account can use no dataset {name} in {location}"
    admitted = {str(entry.entity_id) for entry in work.access_entries}
    if wide := sorted(admitted & _WIDE_GROUPS):
        raise Unwise(f"They lie in {work.dataset_id}, which {' and '.join(wide)} may read. Remove that access.")
    return f"they lie in {work.dataset_id}"


def _table_settings(warehouse: BigQueryWarehouse, table: Table) -> str:
    api, tables = warehouse.api, warehouse.tables
    found = tables.find(table)
    if found is None:
        return "it does not exist yet"
    if found.require_partition_filter:
        raise Unwise("It requires a partition filter, so only plain appends work. Turn require_partition_filter off.")
    protections = protection.protections_of(api, table, found)
    remarks = [f"It has {' and '.join(protections) or 'no policy tags, row access policies or key of its own'}."]
    if partitions_expire(found):
        remarks.append(f"Its partitions expire after {_days(found.time_partitioning.expiration_ms)}.")
    warnings = []
    if found.expires:
        warnings.append(
            f"BigQuery deletes the whole table on {found.expires:%Y-%m-%d}. Unless that is meant, run "
            f"`bq update --expiration=0 {table.project}:{table.dataset}.{table.name}`."
        )
    if protections and tables.work_dataset(found.location) is None:
        warnings.append(
            "Files load, but `undo`, `reload` and late files are refused, since every reader of its dataset could see "
            f"their working copies. {protection.how_to_get_work_dataset(api, tables, found.location)}"
        )
    if protection.is_masked(api, table, found):
        warnings.append(
            "This account sees masked values, so it cannot `undo` or `reload`. It needs Fine-Grained Reader."
        )
    if warnings:
        raise Unwise(" ".join(remarks + warnings))
    return " ".join(remarks)


def _references_nearby(warehouse: BigQueryWarehouse, config: Config, integration: Integration) -> None:
    location = warehouse.tables.location(integration.table)
    for reference in config.references_of(integration):
        if (other := warehouse.tables.location(reference.table)).lower() != location.lower():
            raise Unmet(
                f"'{integration.name}' loads in {location} and '{reference.name}' in {other}, and no query can join "
                f"them. Give '{reference.name}' a 'dataset' in {location}."
            )


def _days(milliseconds: int) -> str:
    return f"{timedelta(milliseconds=milliseconds) / timedelta(days=1):g} days"
