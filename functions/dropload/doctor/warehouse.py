"""A real load into each dataset that the config names."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from dropload.buckets.port import Bucket
from dropload.config.model import Config, Integration, Strategy
from dropload.core.errors import Outage, QueryError
from dropload.core.plan import Field, Plan, Refused, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.doctor.bucket import live
from dropload.doctor.findings import Finding, Unmet, Unwise, attempt
from dropload.pipeline.context import Deployment
from dropload.sql.names import table_sql

PART = "warehouse"
_NOTABLE_DOLLARS = 10  # a month


def check_datasets(deployment: Deployment, folder: str) -> Iterator[Finding]:
    """Load into each dataset. `folder` is where in the bucket to stage."""
    for project, dataset in _places(deployment.config):
        if project:
            check = f"loads and transactions in {project}.{dataset}"
            yield attempt(PART, check, partial(_probe_bigquery, deployment, project, dataset))
        else:
            yield attempt(PART, f"a load into {dataset} lands once", partial(_load_twice, deployment, dataset, folder))


def check_bigquery_use(deployment: Deployment) -> Iterator[Finding]:
    """Look for what does not stop a load today, but can later, or shows on the bill."""
    if not deployment.config.project:
        return
    from dropload.doctor.datasets import check_settings
    from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse

    assert isinstance(deployment.warehouse, BigQueryWarehouse)
    yield from check_settings(deployment.warehouse, deployment.config, _places(deployment.config))
    yield attempt(PART, "a load that another account began can be finished", partial(_reads_other_jobs, deployment))
    for integration in deployment.config.integrations.values():
        if integration.strategy is Strategy.UPSERT and integration.has_one_table:
            yield attempt(PART, f"the cost of upserts by '{integration.name}'", partial(_cost, deployment, integration))


def _places(config: Config) -> list[tuple[str, str]]:
    """Return the project and name of every dataset that the config writes to."""
    places = [(integration.table.project, integration.table.dataset) for integration in config.integrations.values()]
    if config.application_names:
        from dropload.metrics.applications import inputs_of

        places += [(config.project, source.home.dataset) for source in inputs_of(config)]
    return list(dict.fromkeys([(config.project, config.dataset), *places]))


def _reads_other_jobs(deployment: Deployment) -> None:
    from dropload.warehouses.bigquery.probes import advice_on_other_jobs
    from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse

    assert isinstance(deployment.warehouse, BigQueryWarehouse)
    if advice := advice_on_other_jobs(deployment.warehouse.api):
        raise Unwise(advice)


def _cost(deployment: Deployment, integration: Integration) -> str:
    spec = TableSpec(table=integration.table, fields=(), partition_by=integration.partition_by, owner=integration.name)
    cost = deployment.warehouse.upsert_cost(spec, integration.key)
    if cost and cost.dollars_a_month >= _NOTABLE_DOLLARS:
        raise Unwise(cost.explanation)
    return cost.explanation if cost else "only the days in a file are billed"


def _probe_bigquery(deployment: Deployment, project: str, dataset: str) -> None:
    from dropload.warehouses.bigquery.probes import probe
    from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse

    assert isinstance(deployment.warehouse, BigQueryWarehouse)
    if failures := probe(deployment.warehouse, project, dataset):
        raise Unmet(" ".join(f"The check that {failure.check} failed. {failure.detail}" for failure in failures))


def _load_twice(deployment: Deployment, dataset: str, folder: str) -> None:
    warehouse = deployment.warehouse
    table = Table("", dataset, f"_dropload_doctor_{secrets.token_hex(4)}")
    name = f"{folder}{table.name}.parquet"
    fields = (Field("id", ColumnType.INTEGER),)
    plan = Plan(target=TableSpec(table=table, fields=fields, owner="doctor"), staged=fields)
    _stage(deployment.bucket, name)
    commit_id, files = secrets.token_hex(12), [live(deployment.bucket, name)]
    try:
        for _ in range(2):
            if isinstance(answer := warehouse.commit(commit_id, plan, files), Refused):
                raise Unmet(answer.message)
        if (rows := len(warehouse.query(f"SELECT id FROM {table_sql(table)}"))) != 1:
            raise Unmet(f"One row, committed twice under one id, became {rows}. Loads may not land exactly once.")
    finally:
        with suppress(Outage, QueryError):  # the first fault is the one to report
            warehouse.execute(f"DROP TABLE IF EXISTS {table_sql(table)}")


def _stage(bucket: Bucket, name: str) -> None:
    with bucket.create(name) as sink:
        pq.write_table(pa.table({"id": [1]}), sink)
