"""A warehouse with a bucket to stage in, for either engine."""

from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dropload.buckets.folder.bucket import FolderBucket
from dropload.columns.arrays import arrow_type
from dropload.core.plan import Field, Landed, Plan, RowCounts, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.sql.names import table_sql
from dropload.warehouses.duckdb.warehouse import DuckDBWarehouse
from tests.fakes.bucket import MemoryBucket
from tests.fakes.warehouse import MemoryWarehouse

# SQL means the same to the warehouse in memory as to a DuckDB file, so tests of SQL need only one of them.
ENGINES = ["memory", pytest.param("bigquery", marks=pytest.mark.cloud)]


def new_id():
    return uuid4().hex


def fields(scheme):
    """`!` after a type makes the column required."""
    pairs = (part.strip().split(":") for part in scheme.split(","))
    return tuple(Field(name, ColumnType(kind.rstrip("!")), kind.endswith("!")) for name, kind in pairs)


def arrow_table(columns, rows):
    schema = pa.schema((column.name, arrow_type(column.type)) for column in columns)
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


@dataclass
class Site:
    reopen: object  # gives the warehouse as another process would have it
    bucket: object
    address: str = "warehouse.duckdb"
    project: str = ""
    dataset: str = "main"
    server: object = None

    def __post_init__(self):
        self.warehouse = self.reopen()

    def table(self, name="t"):
        return Table(self.project, self.dataset, name)

    def plan(self, scheme="id:INTEGER", *steps, name="t", owner="t", counts=None, others=(), **spec):
        """`{t}` in a step is the table."""
        table = self.table(name)
        steps = tuple(step.replace("{t}", table_sql(table)) if isinstance(step, str) else step for step in steps)
        target = TableSpec(table=table, fields=fields(scheme), owner=owner, **spec)
        return Plan(target=target, staged=target.fields, steps=steps, counts=counts, others=others)

    def stage(self, plan, rows):
        name, content = f"_dropload/staged/{new_id()}.parquet", BytesIO()
        pq.write_table(arrow_table(plan.staged, rows), content)
        with self.bucket.create(name) as file:
            file.write(content.getvalue())
        return self.bucket.find(name)

    def load(self, plan, *files):
        return self.warehouse.commit(new_id(), plan, [self.stage(plan, rows) for rows in files])

    def landed(self, before, after):
        """The answer to a commit that took the table from one count of rows to the other."""
        return Landed(self.warehouse.identity(self.table()), rows=RowCounts(before, after))

    def ledger(self):
        """All that dropload has told the warehouse of how its commits ended."""
        if self.server is None:
            return str(self.warehouse.query("SELECT * FROM _dropload.commits"))
        from dropload.warehouses.bigquery.scripts import read_note

        queries = (call.job["configuration"].get("query", {}) for call in self.server.calls if call.job)
        return str([read_note(query.get("query", "")) for query in queries])

    def rows(self, name="t"):
        found = self.warehouse.query(f"SELECT * FROM {table_sql(self.table(name))}")
        return sorted((tuple(row.values()) for row in found), key=lambda row: [(v is None, str(v)) for v in row])


@contextmanager
def open_site(engine, folder, bucket=None, storage=None):
    if engine == "memory":
        bucket = bucket or MemoryBucket()
        warehouse = MemoryWarehouse(bucket)
        yield Site(lambda: warehouse, bucket)
        return
    bucket = bucket or FolderBucket(folder / "bucket")
    if engine == "duckdb":
        yield Site(lambda: DuckDBWarehouse(folder / "warehouse.duckdb", bucket), bucket)
        return
    from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse
    from tests.stand_ins.bigquery import BigQueryServer

    with BigQueryServer(storage) as server:
        project, dataset = server.project, server.dataset
        yield Site(
            lambda: BigQueryWarehouse(server.client(), project, dataset, bucket, retry_seconds=1),
            bucket,
            f"bigquery://{project}/{dataset}",
            project,
            dataset,
            server,
        )
