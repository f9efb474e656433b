"""BigQuery as the warehouse."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from google.cloud import bigquery

from dropload.buckets.port import Bucket, ObjectVersion
from dropload.core.errors import QueryError
from dropload.core.plan import Landed, Plan, Refused, Table, TableSpec
from dropload.warehouses.bigquery import protection
from dropload.warehouses.bigquery.api import Api, Job, bound
from dropload.warehouses.bigquery.commit import BigQueryCommit
from dropload.warehouses.bigquery.cost import estimated_bytes, upsert_cost
from dropload.warehouses.bigquery.tables import (
    Tables,
    columns_of,
    identity_of,
    is_unborn,
    partitioning_of,
    revision_of,
    row_count_of,
    tables_read,
)
from dropload.warehouses.fit import CommitRefusal
from dropload.warehouses.port import Cost, Existing, Partitioning


class BigQueryWarehouse:
    """The warehouse port for BigQuery.

    `project` runs and pays for the jobs. `retry_seconds` bounds the pauses while a failing call is repeated.
    """

    def __init__(
        self, client: bigquery.Client, project: str, dataset: str, bucket: Bucket, *, retry_seconds: float = 30.0
    ) -> None:
        self.api = Api(client, project, retry_seconds)
        self.tables = Tables(self.api, dataset)
        self.bucket = bucket
        self._dataset = dataset

    def identity(self, table: Table) -> str | None:
        found = self._find(table)
        return None if found is None else identity_of(found)

    def columns(self, table: Table) -> Sequence[Existing] | None:
        found = self._find(table)
        return None if found is None else columns_of(found)

    def row_count(self, table: Table, *, wait: float | None = None) -> int | None:
        found = self._find(table)
        return None if found is None else row_count_of(found)

    def revision(self, table: Table) -> str | None:
        found = self._find(table)
        return None if found is None else revision_of(found)

    def partitioning(self, table: Table, column_if_new: str | None = None) -> Partitioning | None:
        return partitioning_of(self.tables.find(table), column_if_new, datetime.now(UTC))

    def is_masked(self, table: Table) -> bool:
        found = self._find(table)
        return found is not None and protection.is_masked(self.api, table, found)

    def work_place(self, table: Table) -> Table:
        return protection.place_for_copies(self.api, self.tables, table)

    def drop(self, tables: Sequence[Table]) -> None:
        """Use no job, since a job reaches only the datasets of one location."""
        for table in tables:
            self.tables.delete(table)

    def bytes_processed(self, planned: Plan | None = None) -> int | None:
        return self.api.bytes_processed + (estimated_bytes(planned, self.tables) if planned else 0)

    def changes(self, spec: TableSpec) -> list[str]:
        try:
            return self.tables.survey(spec).changes.sentences(spec)
        except CommitRefusal as refusal:
            return [refusal.answer.message]

    def upsert_cost(self, spec: TableSpec, key: Sequence[str]) -> Cost | None:
        return upsert_cost(spec, key, self.tables.find(spec.table))

    def commit(
        self, commit_id: str, plan: Plan, files: Sequence[ObjectVersion], *, wait: float | None = None
    ) -> Landed | Refused:
        deadline = None if wait is None else time.monotonic() + wait
        return BigQueryCommit(self.api, self.tables, commit_id, plan, deadline).make(self.bucket, files)

    def abandon(self, commit_id: str, plan: Plan) -> Landed | Refused:
        return BigQueryCommit(self.api, self.tables, commit_id, plan, time.monotonic()).abandon()

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
        home, location = self._place_of(sql)
        config = _config(home, parameters)
        config.dry_run = True
        trial: Job = self.api.run(sql, location, config)
        if trial.statement_type != "SELECT":
            raise QueryError("A query is one SELECT statement. It cannot change the warehouse.")
        config.dry_run = False
        return self.api.rows(self.api.run(sql, location or trial.location, config))

    def execute(self, script: str, parameters: Mapping[str, object] | None = None) -> None:
        home, location = self._place_of(script)
        self.api.run(script, location or (home.location if home else None), _config(home, parameters))

    def purge_deleted(self) -> None:
        """Do nothing, since no call can shorten BigQuery's time travel."""

    def routine(self, name: str) -> tuple[str, ...] | None:
        path = f"{self.api.project}.{self._dataset}.{name}"
        found = self.api.call_unless("notFound", self.api.client.get_routine, path)
        if found is None or found.type_ != "PROCEDURE":
            return None
        return tuple(argument.name for argument in found.arguments)

    def _place_of(self, sql: str) -> tuple[bigquery.Dataset | None, str | None]:
        """Return the default dataset for the SQL, and its location if the first table that it reads is elsewhere.

        BigQuery's own choice of a location is not reliable in a script, or beside a default dataset.
        """
        home, first = self.tables.home(), next(iter(tables_read(sql)), None)
        if first and (first.project, first.dataset) != (self.api.project, self._dataset):
            found = self.tables.usable_dataset(first.project, first.dataset)
            if found and not (home and home.location == found.location):
                return None, found.location
        return home, None

    def _find(self, table: Table) -> bigquery.Table | None:
        found = self.tables.find(table)
        return None if found is None or (is_unborn(found) and not found.num_rows) else found


def _config(home: bigquery.Dataset | None, parameters: Mapping[str, object] | None) -> bigquery.QueryJobConfig:
    return bigquery.QueryJobConfig(query_parameters=bound(parameters), default_dataset=home and home.reference)
