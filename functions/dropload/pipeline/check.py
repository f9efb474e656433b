"""Read a file exactly as a run would, and keep nothing."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from xxhash import xxh3_128

from dropload.config.file_days import DAY, has_day
from dropload.config.matching import day_time_of
from dropload.config.model import Config, Integration, Strategy
from dropload.config.variants import for_file, variant_notes
from dropload.core.plan import LOADED_AT, SOURCE_FILE, SOURCE_LINE, Table
from dropload.core.problems import Problem
from dropload.core.results import MOST_ERRORS, FileResult, Report, Status
from dropload.core.scheme import ColumnType
from dropload.core.streams import watched
from dropload.guards.duplicate import fingerprint_of
from dropload.guards.observer import Observer, observers_for
from dropload.pipeline.codes import NO_ROWS
from dropload.pipeline.context import UNLIMITED, Context, Deployment
from dropload.pipeline.judge import Judge
from dropload.pipeline.routing import table_for
from dropload.pipeline.stage.drops import would_empty
from dropload.pipeline.table_work import TableWork
from dropload.reading.file import read_file
from dropload.reading.formats import OpenSeekable
from dropload.shaping.days import DayCounts, days_of, guards_for_counts
from dropload.shaping.fields import input_fields
from dropload.state.batches import StagedDrop, StagedPart
from dropload.state.deliveries import RowSample
from dropload.state.delivery_log import DeliveryLog
from dropload.state.drops import Drop, Part
from dropload.state.journal_store import journal_name, journal_of
from dropload.state.samples import recent_samples

_NO_DAY = "This path does not match 'file_name' in full, so the file was checked without a day."


@dataclass(frozen=True)
class Trial:
    """A file that has been read, and what the guards need of it."""

    result: FileResult
    first_rows: pa.Table | None  # with the lineage columns that shaping can read
    staged: StagedDrop
    observer: Observer
    days: DayCounts | None


def try_file(
    config: Config,
    integration: Integration,
    raw: BinaryIO,
    name: str,
    now: datetime,
    keep: int,
    open_seekable: OpenSeekable | None,
    *,
    companion: str | None = None,
    also_to: Callable[[pa.RecordBatch, np.ndarray], None] | None = None,
    earlier_samples: Sequence[RowSample] = (),
    uploaded: datetime | None = None,
) -> Trial:
    """Read a file under the name that it has in the bucket. `uploaded` is for one that was dropped before now."""
    batches: list[pa.RecordBatch] = []
    observer, content, days = observers_for(config, integration)(name), xxh3_128(), _day_counts(integration)
    dated, day_time = (uploaded or now).astimezone(integration.layout.timezone), day_time_of(integration, name)
    drop = Drop(integration=integration.name, parts=(Part(name),), uploaded=dated, dated=dated, day_time=day_time)
    reading = for_file(integration, name, drop.day, dated)
    observer.compare_with(earlier_samples)

    def on_rows(rows: pa.RecordBatch, lines: np.ndarray) -> None:
        observer.add_rows(rows)
        if has_day(integration):
            rows = rows.append_column(DAY, pa.repeat(pa.scalar(drop.day, pa.date32()), len(rows)))
        if also_to:
            also_to(rows, lines)
        if days:
            _count_days(days, rows)
        if room := keep - sum(map(len, batches)):
            first = rows.slice(0, room)
            if integration.lineage and integration.shaping:
                first = first.append_column(SOURCE_FILE, pa.repeat(name, len(first)))
                first = first.append_column(SOURCE_LINE, pa.array(lines[:room], pa.int64()))
                first = first.append_column(LOADED_AT, pa.repeat(now, len(first)))
            batches.append(first)

    stream = watched(raw, content.update)
    verdict = read_file(
        stream, name, reading.layout, now=now, on_rows=on_rows, open_seekable=open_seekable, companion=companion
    )
    while verdict.ok and stream.read(2**20):
        pass
    observer.add_verdict(verdict)
    if verdict.rejects:
        verdict.rejects.close()
    table = table_for(config, integration, name, dated)
    refusals = [table] if isinstance(table, Problem) else []
    if verdict.ok and not integration.wait_for and would_empty(integration, verdict.rows):
        refusals.append(NO_ROWS)
    if verdict.ok and verdict.swallowed_rows:
        refusals.append(verdict.swallowed_rows)
    valid = verdict.ok and not refusals
    result = FileResult(
        integration=integration.name,
        file=name,
        status=Status.VALID if valid else Status.FAILED,
        rows=verdict.rows if valid else 0,
        table=None if isinstance(table, Problem) else table.name,
        errors=(*refusals, *verdict.problems)[:MOST_ERRORS],
        repeats=tuple(verdict.repeats),
        notes=(*variant_notes(reading), *verdict.notes, *([_NO_DAY] if has_day(integration) and not day_time else [])),
        bad_rows=verdict.bad_rows,
    )
    staged = StagedDrop(
        drop=drop,
        table=None if isinstance(table, Problem) else table,
        parts=[StagedPart(rows=verdict.rows, checksum=content.hexdigest())],
        traits=observer.traits(drop.day or dated.date()),
    )
    staged.fingerprint = fingerprint_of(integration, staged)
    return Trial(result, pa.Table.from_batches(batches) if batches and valid else None, staged, observer, days)


class EarlierFiles:
    """Holds files against what their tables have had, each on its own. Each log is read once, for all of them."""

    def __init__(self, deployment: Deployment) -> None:
        self._context = Context.of(deployment, UNLIMITED, Report())
        self._observers: dict[str, Observer] = {}
        self._judge_of = cache(self._new_judge)
        self._samples_in = cache(lambda journal, table: recent_samples(DeliveryLog(deployment.bucket, journal, table)))

    def samples_to_compare(self, integration: Integration, name: str) -> list[RowSample]:
        """Return the samples that `judged` will hold a file of this name against. Raises Outage."""
        now = self._context.clock().astimezone(integration.layout.timezone)
        table = table_for(self._context.config, integration, name, now)
        if isinstance(table, Problem) or not integration.refuses_repeats:
            return []
        return self._samples_in(journal_name(integration), table.name)

    def judged(self, integration: Integration, trial: Trial) -> FileResult:
        """Hold a valid file against what its table has had, and return its result. Raises Outage."""
        result, table = trial.result, trial.staged.table
        if integration.wait_for or not table:
            return result  # The guards judge all the parts under a marker together.
        self._observers.clear()
        self._observers[trial.staged.drop.id] = trial.observer
        ruling = self._judge_of(journal_name(integration)).rule_on_one(trial.staged)
        if not isinstance(ruling, StagedDrop):
            return replace(
                result, notes=(*result.notes, f"It could not be compared with earlier files. {ruling.reason.text}")
            )
        if problem := ruling.problem or _day_problem(self._context, integration, table, trial):
            return replace(result, status=Status.FAILED, rows=0, errors=(problem, *result.errors))
        result = replace(result, warnings=ruling.warnings)
        if ruling.status is Status.DUPLICATE and ruling.note:
            return replace(result, notes=(*result.notes, f"A run would not load it. {ruling.note}"))
        if integration.strategy is Strategy.REPLACE_PARTITIONS and not trial.days:
            note = "Its days come from shaping, so only a run can compare them with the table's."
            return replace(result, notes=(*result.notes, note))
        return result

    def _new_judge(self, name: str) -> Judge:
        context = self._context
        journal = replace(journal_of(context.bucket, name).read(), batches=[])
        writers = [writer for writer in context.config.integrations.values() if journal_name(writer) == name]
        return Judge(context, TableWork(name=name, integrations=writers), journal, self._observers)


def _day_counts(integration: Integration) -> DayCounts | None:
    """Return an empty tally, or None unless the file itself says which days it would replace."""
    declared = {column.name.lower() for column in integration.layout.columns} | (
        {DAY} if has_day(integration) else set()
    )
    if integration.strategy is not Strategy.REPLACE_PARTITIONS or integration.shaping.drops_rows:
        return None
    known = (integration.partition_by or "").lower() in declared
    return DayCounts(days_of(integration, input_fields(integration)), Counter()) if known else None


def _count_days(counts: DayCounts, rows: pa.RecordBatch) -> None:
    days = values = rows.column(counts.days.column.name)
    if counts.days.column.type is ColumnType.TIMESTAMP:
        days = pc.local_timestamp(values.cast(pa.timestamp("us", counts.days.zone))).cast(pa.date32())
    counts.rows.update({day["values"]: day["counts"] for day in pc.value_counts(days.cast(pa.int32())).to_pylist()})
    extremes = [*counts.extremes, *filter(None, pc.min_max(values).as_py().values())]
    counts.extremes = [min(extremes), max(extremes)] if extremes else []


def _day_problem(deployment: Deployment, integration: Integration, table: Table, trial: Trial) -> Problem | None:
    counts = trial.days
    if not counts or not counts.extremes or deployment.warehouse.identity(table) is None:
        return None
    checks, parameters = guards_for_counts(integration, table, counts, trial.staged.drop.day)
    for check in checks:
        for row in deployment.warehouse.query(check.sql, parameters):
            return check.refusal(*row.values()).problem
    return None
