"""A DuckDB file as the warehouse. A ledger row in each commit's own transaction makes it happen once."""

import glob
import json
import os
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import msgspec

from dropload.buckets.port import Bucket, ObjectVersion, VersionNotFound
from dropload.core.errors import Outage, QueryError
from dropload.core.plan import ABANDONED, STAGED, Check, Landed, Plan, Refused, RowCounts, Table, TableSpec
from dropload.sql.duckdb.errors import own_words
from dropload.sql.names import DUCKDB_TYPES, table_sql
from dropload.sql.plain import delete_all, insert_staged
from dropload.warehouses.duckdb import tables
from dropload.warehouses.duckdb.file import FAULTS, Connection, DatabaseFile, in_limited_memory, literal, quoted
from dropload.warehouses.duckdb.kept_open import KeptOpen
from dropload.warehouses.duckdb.purge import rewrite_file
from dropload.warehouses.fit import CommitRefusal, rejected
from dropload.warehouses.port import Cost, Existing, Partitioning

_ERASED_CAUSE = "The warehouse refused the rows. Its reason has since been erased, because it could quote a cell."


class _PerThread(threading.local):
    kept: KeptOpen | None = None


class DuckDBWarehouse:
    def __init__(self, path: Path, bucket: Bucket) -> None:
        self._file = DatabaseFile(path)
        self._bucket = bucket
        self._thread = _PerThread()

    @contextmanager
    def keeping_open(self) -> Iterator[None]:
        """Let this thread's commits, and its questions about single tables, share an opening of the file."""
        outer = self._thread.kept
        kept = self._thread.kept = outer or KeptOpen(self._file)
        try:
            yield
        finally:
            self._thread.kept = outer
            kept.close()

    def identity(self, table: Table) -> str | None:
        with self._looking() as db:
            return tables.identity(db, table)

    def columns(self, table: Table) -> Sequence[Existing] | None:
        with self._looking() as db:
            return tables.columns(db, table)

    def row_count(self, table: Table, *, wait: float | None = None) -> int | None:
        with self._looking(wait) as db:
            return tables.row_count(db, table)

    def revision(self, table: Table) -> str | None:
        with self._looking() as db:
            return in_limited_memory(db, partial(tables.revision, db, table))

    def partitioning(self, table: Table, column_if_new: str | None = None) -> Partitioning | None:
        return None

    def is_masked(self, table: Table) -> bool:
        return False

    def work_place(self, table: Table) -> Table:
        return table  # Whoever can read the file can read all of it.

    def drop(self, tables: Sequence[Table]) -> None:
        self.execute(";\n".join(f"DROP TABLE IF EXISTS {table_sql(table)}" for table in tables))

    def bytes_processed(self, planned: Plan | None = None) -> int | None:
        return None

    def changes(self, spec: TableSpec) -> list[str]:
        with self._looking() as db:
            try:
                return tables.changes(db, spec)
            except CommitRefusal as refusal:
                return [refusal.answer.message]

    def upsert_cost(self, spec: TableSpec, key: Sequence[str]) -> Cost | None:
        return None  # nothing is billed

    def commit(
        self, commit_id: str, plan: Plan, files: Sequence[ObjectVersion], *, wait: float | None = None
    ) -> Landed | Refused:
        with self._committing(wait) as db:
            return in_limited_memory(db, partial(self._commit, db, commit_id, plan, files))

    def abandon(self, commit_id: str, plan: Plan) -> Landed | Refused:
        with self._writing() as db:
            return _begin(db, commit_id) or _finish(db, commit_id, ABANDONED)

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
        with self._reading() as db, _users_sql(db):
            statements = list(_translate(db, sql, parameters))
            kinds = [parsed.type for statement in statements for parsed in db.extract_statements(statement)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise QueryError("A query is one SELECT statement. It cannot change the warehouse.")
            return in_limited_memory(db, lambda: _rows(db.sql(statements[0])))

    def execute(self, script: str, parameters: Mapping[str, object] | None = None) -> None:
        with self._writing() as db, _users_sql(db):
            for statement in _translate(db, script, parameters):
                db.execute(statement)

    def purge_deleted(self) -> None:
        if not self._file.path.exists():
            return
        with self._writing() as db:
            self._file.remove_spilled_rows()
            _erase_words_of_refusals(db)
            rewrite_file(db, self._file.path)

    def routine(self, name: str) -> tuple[str, ...] | None:
        return None  # DuckDB stores no procedures

    def _commit(self, db: Connection, commit_id: str, plan: Plan, files: Sequence[ObjectVersion]) -> Landed | Refused:
        if earlier := _begin(db, commit_id):
            return earlier
        with self._on_disk(files) as paths:
            answer = _apply(db, plan, paths)
        if isinstance(answer, Refused):
            db.execute(f"ROLLBACK; BEGIN; {tables.RECORDS}")
        return _finish(db, commit_id, answer)

    def _looking(self, wait: float | None = None) -> AbstractContextManager[Connection]:
        kept = self._thread.kept
        return kept.connection(wait, writes=False) if kept and self._file.path.exists() else self._reading(wait)

    def _committing(self, wait: float | None) -> AbstractContextManager[Connection]:
        kept = self._thread.kept
        return kept.connection(wait, writes=True) if kept else self._writing(wait)

    def _reading(self, wait: float | None = None) -> AbstractContextManager[Connection]:
        """Lend a connection of its own, as users' SQL needs."""
        if self._thread.kept:
            self._thread.kept.close()
        return self._file.reading(wait)

    def _writing(self, wait: float | None = None) -> AbstractContextManager[Connection]:
        if self._thread.kept:
            self._thread.kept.close()
        return self._file.writing(wait)

    @contextmanager
    def _on_disk(self, files: Sequence[ObjectVersion]) -> Iterator[list[str]]:
        with ExitStack() as cleanup:
            paths, folder = [], None
            for number, file in enumerate(files):
                path = self._bucket.locate(file.name)
                try:
                    # DuckDB reads a backslash as a separator in any path that it takes for a pattern.
                    if "://" in path or (os.sep != "\\" and "\\" in path):
                        folder = folder or cleanup.enter_context(TemporaryDirectory(prefix="dropload-"))
                        path = f"{folder}/{number}.parquet"
                        with self._bucket.open(file) as source, Path(path).open("wb") as copy:
                            shutil.copyfileobj(source, copy, 1 << 20)
                    Path(path).stat()
                except (VersionNotFound, FileNotFoundError):
                    raise Outage(f"The staged file {file.name} is missing from the bucket.") from None
                paths.append(path)
            yield paths


def _begin(db: Connection, commit_id: str) -> Landed | Refused | None:
    """Open the transaction, and give the answer if the ledger already has one."""
    db.execute(f"BEGIN; {tables.RECORDS}")
    row = db.execute(f"SELECT landed, answer FROM _dropload.commits WHERE id = {literal(commit_id)}").fetchone()
    if row is None:
        return None
    return msgspec.json.decode(row[1], type=Landed) if row[0] else msgspec.json.decode(row[1], type=Refused)


def _finish(db: Connection, commit_id: str, answer: Landed | Refused) -> Landed | Refused:
    entry = f"{literal(commit_id)}, {isinstance(answer, Landed)}, {literal(msgspec.json.encode(answer).decode())}"
    db.execute(f"INSERT INTO _dropload.commits VALUES ({entry}, now()); COMMIT")
    return answer


def _erase_words_of_refusals(db: Connection) -> None:
    """Remove the only text in the ledger that can quote a cell. Each commit stays refused, under the same code."""
    db.execute(tables.RECORDS)
    refusals = db.execute("SELECT id, answer FROM _dropload.commits WHERE NOT landed").fetchall()
    for commit_id, answer in refusals:
        refused = msgspec.json.decode(answer, type=Refused)
        erased = Refused(refused.code, _ERASED_CAUSE, for_operator="Run `dropload retry` to see the reason again.")
        if refused not in (ABANDONED, erased):
            encoded = msgspec.json.encode(erased).decode()
            db.execute("UPDATE _dropload.commits SET answer = ? WHERE id = ?", [encoded, commit_id])


def _apply(db: Connection, plan: Plan, paths: Sequence[str]) -> Landed | Refused:
    try:
        specs = (plan.target, *plan.others)
        records = {spec.table: tables.prepare(db, spec, alter=plan.swap_in is None) for spec in specs}
        rows_before = tables.count_rows(db, plan.target.table)
        if plan.staged:
            _stage(db, plan, paths)
        if paths and not plan.steps:
            db.execute(f"INSERT INTO {tables.path_of(plan.target.table)} BY NAME FROM {STAGED}")
        counts = _run_steps(db, plan)
        if plan.swap_in:
            tables.swap(db, plan.target, plan.swap_in)
        for table, record in records.items():
            tables.save_record(db, table, record)
        rows = RowCounts(rows_before, tables.count_rows(db, plan.target.table))
        return Landed(records[plan.target.table].identity, counts, rows)
    except CommitRefusal as refusal:
        return refusal.answer
    except QueryError as error:
        return rejected(plan, str(error))
    except duckdb.Error as error:
        if _is_outage(error, paths):
            raise
        return rejected(plan, _reason(error))


def _is_outage(error: duckdb.Error, paths: Sequence[str]) -> bool:
    """Return whether an error is not the dropped file's fault, as with a damaged staged file or a missing table."""
    reason = _reason(error)
    table_gone = reason.startswith("Catalog Error: Table with name")
    return isinstance(error, FAULTS) or table_gone or any(Path(path).name in reason for path in paths)


def _stage(db: Connection, plan: Plan, paths: Sequence[str]) -> None:
    if paths:
        patterns = ", ".join(literal(glob.escape(path)) for path in paths)
        columns = ", ".join(quoted(field.name) for field in plan.staged)
        rows = f"SELECT {columns} FROM read_parquet([{patterns}], hive_partitioning = false)"
    else:
        columns = ", ".join(f"NULL::{DUCKDB_TYPES[field.type.staged]} AS {quoted(field.name)}" for field in plan.staged)
        rows = f"SELECT {columns} LIMIT 0"
    db.execute(f"CREATE TEMP VIEW {STAGED} AS {rows}")


def _run_steps(db: Connection, plan: Plan) -> dict[int, int] | None:
    values: dict[str, object] = {}

    def run(sql: str) -> Connection:
        return db.execute(";".join(_translate(db, sql, values)))

    for value in plan.values:
        [found] = _rows(db.sql(next(_translate(db, f"SELECT ({value.sql}) AS value", values))))
        values[value.name] = found["value"]
    plain_steps = _plain_steps(plan.target)
    for step in plan.steps:
        if step in plain_steps:
            db.execute(plain_steps[step])
        elif not isinstance(step, Check):
            run(step)
        elif faulty := run(step.sql).fetchmany(1):
            raise CommitRefusal(*msgspec.structs.astuple(step.refusal(faulty[0][0])))
    return dict(run(plan.counts).fetchall()) if plan.counts else None


def _plain_steps(target: TableSpec) -> dict[str | Check, str]:
    """Return DuckDB's own SQL for the steps of a plain load, which spares it the slow import of the translator.

    DuckDB casts each staged value to its column's type, and the reader has already proved any JSON valid.
    """
    path, columns = tables.path_of(target.table), ", ".join(quoted(field.name) for field in target.fields)
    return {
        insert_staged(target): f"INSERT INTO {path} ({columns}) SELECT {columns} FROM {STAGED}",
        delete_all(target.table): f"DELETE FROM {path}",
    }


def _translate(db: Connection, sql: str, parameters: Mapping[str, object] | None) -> Iterator[str]:
    from dropload.sql.to_duckdb import translate

    return translate(sql, parameters or {}, partial(tables.column_types, db), partial(tables.names_in, db))


@contextmanager
def _users_sql(db: Connection) -> Iterator[None]:
    db.execute("SET enable_external_access = false")
    try:
        yield
    except FAULTS:
        raise
    except duckdb.Error as error:
        raise QueryError(_reason(error)) from None
    except OverflowError:
        raise QueryError("A date or time is outside the years 1 to 9999.") from None


def _reason(error: duckdb.Error) -> str:
    """Return DuckDB's message without its excerpt of the translated SQL, which the user never wrote."""
    return " ".join(own_words(str(error).partition("\n\nLINE ")[0]).split())


def _rows(result: duckdb.DuckDBPyRelation) -> list[dict[str, Any]]:
    """Return the rows with the Python types that BigQuery's client gives."""
    names = result.columns
    if repeated := {name for name in names if names.count(name) > 1}:
        raise QueryError(f"Two columns are named {min(repeated)}. Rename one with AS.")
    columns = []
    for kind, column in zip(result.types, result.to_arrow_table().columns, strict=True):
        values = column.to_pylist()
        is_plain = kind.id not in ("list", "struct") and str(kind) != "JSON"
        columns.append(values if is_plain else [_python(value, kind) for value in values])
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _python(value: Any, kind: Any) -> Any:
    """Parse JSON at any depth, and turn a NULL list into an empty one."""
    if kind.id == "list":
        return [_python(item, kind.children[0][1]) for item in value or ()]
    if value is not None and kind.id == "struct":
        return {name: _python(value[name], member) for name, member in kind.children}
    return json.loads(value) if value is not None and str(kind) == "JSON" else value
