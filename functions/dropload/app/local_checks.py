"""Holding a local file to its integration's `checks`, by a run's own SQL, in a DuckDB file that is thrown away."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from dropload.buckets.folder.bucket import FolderBucket
from dropload.config.model import Config, Integration
from dropload.core.plan import DELIVERY, DROP_NUMBER, FILE_NUMBER, LOADED_AT, SOURCE_FILE, Refused, Table
from dropload.core.results import Status
from dropload.pipeline.check import Trial
from dropload.pipeline.stage.files import OnRows
from dropload.pipeline.stage.parquet import ParquetRows
from dropload.shaping.plan import PASSED, only_checks, plan_for
from dropload.warehouses.duckdb.warehouse import DuckDBWarehouse


def read_and_check(
    config: Config, integration: Integration, name: str, now: datetime, read: Callable[[OnRows | None], Trial]
) -> Trial:
    """Read the file with `read`, which also hands its rows to its argument. Fail a valid one that fails a check."""
    plan = only_checks(plan_for(config, integration, Table("", "main", "checked")))
    if not plan:
        return read(None)
    constants = {DROP_NUMBER: 0, FILE_NUMBER: 0, SOURCE_FILE: name, LOADED_AT: now, DELIVERY: ""}
    with TemporaryDirectory(prefix="dropload-") as folder:
        bucket = FolderBucket(Path(folder))
        with bucket.create("rows.parquet") as data, ParquetRows(data, plan.staged, constants, compress=False) as rows:
            trial = read(rows.add)
        if trial.result.status is not Status.VALID:
            return trial
        answer = DuckDBWarehouse(Path(folder, "check.duckdb"), bucket).commit("check", plan, [data.stored])
    assert isinstance(answer, Refused)
    if answer.code == PASSED.code:
        return trial
    errors = (answer.problem, *trial.result.errors)
    return replace(trial, result=structs.replace(trial.result, status=Status.FAILED, rows=0, errors=errors))
