"""`dropload doctor` tries, on scratch tables, each permission and behaviour of BigQuery that loads depend on."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from dropload.buckets.port import STATE, ObjectVersion
from dropload.core.errors import Outage, QueryError
from dropload.core.plan import (
    ABANDONED,
    STAGED,
    Check,
    Field,
    Landed,
    Plan,
    Refused,
    RowCounts,
    Table,
    TableSpec,
    Value,
)
from dropload.core.scheme import ColumnType
from dropload.sql.names import table_sql
from dropload.warehouses.bigquery.api import JOB_READER, Api, BigQueryOutage
from dropload.warehouses.bigquery.tables import SCRATCH_LIFE, identity_of, partitions_expire
from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse

_WAIT_SECONDS = 300.0
_ROW = {"id": 1, "day": date(2024, 1, 2), "tags": ["a", "b"]}
_FIELDS = (
    Field("id", ColumnType.INTEGER, required=True, description="Made by dropload doctor."),
    Field("day", ColumnType.DATE),
    Field("tags", ColumnType.STRING_ARRAY),
)
_WIDER_FIELDS = (*_FIELDS, Field("doc", ColumnType.JSON))


class FailedProbe(NamedTuple):
    check: str
    detail: str  # what happened, and the role or setting that is missing


class _Unexpected(Exception):
    pass


def probe(warehouse: BigQueryWarehouse, project: str, dataset: str) -> list[FailedProbe]:
    """Return what fails in this dataset. Each trial builds on the last, so they stop at the first failure."""
    trials = _Trials(warehouse, Table(project, dataset, f"_dropload_doctor_{secrets.token_hex(4)}"))
    editor = f"roles/bigquery.dataEditor on the dataset {project}:{dataset}"
    checks: list[tuple[str, Callable[[], None], str]] = [
        ("the dataset can be read", trials.find_dataset, editor),
        ("jobs can be run and found again", trials.abandon, f"roles/bigquery.jobUser on {warehouse.api.project}"),
        ("tables can be made", trials.create_table, editor),
        (
            "a load from the bucket lands once, with its lists and required columns",
            trials.append,
            f"storage.objects.get and storage.buckets.get on the bucket, and {editor}",
        ),
        ("a failed check takes its transaction back", trials.refuse, editor),
        ("a transaction replaces rows, and keeps descriptions and partitioning", trials.replace_rows, editor),
        ("a transaction reports the table's row counts", trials.count_rows, editor),
    ]
    try:
        for check, trial, needs in checks:
            try:
                trial()
            except (Outage, QueryError, _Unexpected) as error:
                detail = str(error)
                if isinstance(error, BigQueryOutage) and error.fault.reason == "accessDenied":
                    detail = f"{error.fault.message.rstrip('.')}. Grant {needs}."
                return [FailedProbe(check, detail)]
    finally:
        trials.clear()
    return []


def advice_on_other_jobs(api: Api) -> str | None:
    """Return advice unless this account may list other accounts' jobs, which stands in for reading one."""

    def list_jobs(**options: Any) -> list[object]:
        return list(api.client.list_jobs(api.project, max_results=1, all_users=True, **options))

    if api.call_unless("accessDenied", list_jobs) is not None:
        return None
    return (
        "This account may not list the jobs of others. If a `retry`, `undo` or `reload` under another account is "
        f"interrupted, its table waits until that account runs again. Grant {JOB_READER} on {api.project}."
    )


class _Trials:
    def __init__(self, warehouse: BigQueryWarehouse, table: Table) -> None:
        self._warehouse = warehouse
        self._table = table
        self._name = table_sql(table)
        self._file_name = f"{STATE}doctor/{table.name}.parquet"
        self._plan = Plan(target=TableSpec(table=table, fields=_FIELDS, partition_by="day", owner=""), staged=_FIELDS)

    def find_dataset(self) -> None:
        self._warehouse.tables.location(self._table)

    def abandon(self) -> None:
        commit_id = secrets.token_hex(12)
        self._warehouse.abandon(commit_id, self._plan)
        _expect("a commit that was given up", self._commit(self._plan, [], commit_id), ABANDONED)

    def create_table(self) -> None:
        self._warehouse.tables.create(self._table, _FIELDS, "day", life=SCRATCH_LIFE)
        made = self._warehouse.tables.find(self._table)
        _expect("whether a scratch table expires", bool(made and made.expires), True)
        self._warehouse.tables.discard(self._table)
        _expect("a deleted table", self._warehouse.identity(self._table), None)

    def append(self) -> None:
        with self._warehouse.bucket.create(self._file_name) as sink:
            pq.write_table(pa.Table.from_pylist([_ROW]), sink)
        commit_id = secrets.token_hex(12)
        answers = [self._commit(self._plan, self._staged(), commit_id) for _ in range(2)]
        if isinstance(answers[0], Refused):
            raise _Unexpected(answers[0].message)
        _expect("one load, asked for twice", answers, [self._landed(RowCounts(0, 1))] * 2)
        _expect("the table's rows", self._rows(), [_ROW])

    def refuse(self) -> None:
        steps = (f"DELETE FROM {self._name} WHERE TRUE", Check("SELECT 'as meant'", "doctor", "Failed {}."))
        answer = self._commit(replace(self._plan, steps=steps), self._staged())
        _expect("the answer", answer, Refused("doctor", "Failed as meant."))
        _expect("the table's rows", self._rows(), [_ROW])

    def replace_rows(self) -> None:
        plan = replace(
            self._plan,
            target=replace(self._plan.target, fields=_WIDER_FIELDS),
            values=(Value("day", ColumnType.DATE, f"SELECT MIN(day) FROM {STAGED}"),),
            steps=(
                f"DELETE FROM {self._name} WHERE day = @day",
                f"INSERT INTO {self._name} (id, day, tags, doc) SELECT 2, day, tags, "
                f"PARSE_JSON('[67.174118]', wide_number_mode => 'round') FROM {STAGED}",
            ),
            counts=f"SELECT 0, COUNT(*) FROM {STAGED}",
        )
        landed = self._landed(RowCounts(1, 1), counts={0: 1})
        _expect("the answer", self._commit(plan, self._staged()), landed)
        _expect("the table's rows", self._rows(), [_ROW | {"id": 2, "doc": [67.174118]}])
        table = self._warehouse.tables.find(self._table)
        kept = table and (table.schema[0].description, table.time_partitioning and table.time_partitioning.field)
        _expect("the description and the partitioning", kept, (_FIELDS[0].description, "day"))

    def count_rows(self) -> None:
        target = replace(self._plan.target, fields=_WIDER_FIELDS)
        plan = Plan(target=target, staged=(), steps=(f"DELETE FROM {self._name} WHERE TRUE",))
        _expect("the answer", self._commit(plan, []), self._landed(RowCounts(1, 0)))
        _expect("the table's row count", self._warehouse.row_count(self._table), 0)

    def clear(self) -> None:
        self._warehouse.tables.discard(self._table)
        with suppress(Outage):  # the first fault is the one to report
            for file in self._staged():
                self._warehouse.bucket.delete(file)

    def _commit(self, plan: Plan, files: Sequence[ObjectVersion], commit_id: str = "") -> Landed | Refused:
        return self._warehouse.commit(commit_id or secrets.token_hex(12), plan, files, wait=_WAIT_SECONDS)

    def _landed(self, rows: RowCounts, counts: dict[int, int] | None = None) -> Landed:
        """Return the answer to expect. A dataset may give new tables partitions that expire, and so no row counts."""
        table = self._warehouse.tables.find(self._table)
        if table is None:
            raise _Unexpected("BigQuery did not behave as dropload needs: the table is missing after a load.")
        return Landed(identity_of(table), counts, None if partitions_expire(table) else rows)

    def _staged(self) -> list[ObjectVersion]:
        return [file] if (file := self._warehouse.bucket.find(self._file_name)) else []

    def _rows(self) -> object:
        return self._warehouse.query(f"SELECT * FROM {self._name}")


def _expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise _Unexpected(f"BigQuery did not behave as dropload needs: {what} should be {wanted}, not {found}.")
