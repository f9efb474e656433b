"""Read, type and write one file's rows to the bucket as Parquet."""

import io
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from threading import Semaphore

import msgspec
import numpy as np
import pyarrow as pa
from xxhash import xxh3_128

from dropload.buckets.port import ObjectVersion
from dropload.config.file_days import DAY
from dropload.config.matching import day_of
from dropload.config.model import Integration
from dropload.config.variants import variant_notes
from dropload.core.logs import logged_stage
from dropload.core.parallel import SMALL_BYTES
from dropload.core.plan import DELIVERY, DROP_NUMBER, FILE_NUMBER, LOADED_AT, SOURCE_FILE, Plan
from dropload.core.streams import watched
from dropload.guards.observer import Observer
from dropload.pipeline.archive import report_pieces
from dropload.pipeline.context import Context
from dropload.pipeline.stage.companions import CompanionText
from dropload.pipeline.stage.parquet import ParquetRows
from dropload.reading.file import read_file
from dropload.reading.formats import OpenSeekable
from dropload.reading.tally import Rereading
from dropload.reading.verdict import Verdict
from dropload.shaping.fields import TAG
from dropload.state.batches import Findings, StagedPart
from dropload.state.table_lease import TableLease

OnRows = Callable[[pa.RecordBatch, np.ndarray], None]

# Many small files are fetched at once, but more than two parsing only fight over Python's interpreter lock.
_PARSING = Semaphore(2)


@dataclass(frozen=True)
class Origin:
    """Where staged rows come from, and when."""

    name: str
    drop_number: int
    file_number: int
    delivery: str | None = None
    read_at: datetime | None = None  # None: now
    day: date | None = None
    companion: CompanionText | None = None


def stage_file(
    context: Context,
    lease: TableLease,
    integration: Integration,
    plan: Plan,
    stored: ObjectVersion,
    origin: Origin,
    observer: Observer,
    *,
    rereading: Rereading | None = None,
    rows_kept: Callable[[], np.ndarray] | None = None,
) -> StagedPart:
    """Stage a file's rows. Raises VersionNotFound if it has been overwritten, deleted or archived since it was listed.

    The caller has chosen the file's variant, with `for_file`.
    `rows_kept` gives the indices of the rows to stage, for the block that `rereading` was last told of.
    """
    bucket, content = context.bucket, xxh3_128()
    if rereading is None:  # A replay brings the day from its own record.
        origin = replace(origin, day=day_of(integration, origin.name))

    def on_block(block: memoryview) -> None:
        content.update(block)
        lease.keep_alive()
        context.on_progress(origin.name, len(block), stored.size)

    with logged_stage("read", file=origin.name, bytes=stored.size), bucket.open(stored) as raw:
        stream = watched(raw, on_block)
        open_seekable: OpenSeekable = partial(bucket.open_seekable, stored)
        if stored.size < SMALL_BYTES:
            # Fetched first, so that no file waits for the bucket while it has a turn at parsing.
            whole = stream.read()
            stream, open_seekable = io.BytesIO(whole), partial(io.BytesIO, whole)

        def read(on_rows: OnRows) -> Verdict:
            handed_on = 0

            def observed(rows: pa.RecordBatch, lines: np.ndarray) -> None:
                nonlocal handed_on
                if rows_kept:
                    kept = rows_kept()
                    rows, lines = rows.take(kept), lines[kept]
                handed_on += len(rows)
                observer.add_rows(rows)
                on_rows(rows, lines)

            now, layout = origin.read_at or context.clock(), integration.layout
            with _PARSING if stored.size < SMALL_BYTES else nullcontext():
                verdict = read_file(
                    stream,
                    origin.name,
                    layout,
                    now=now,
                    on_rows=observed,
                    open_seekable=open_seekable,
                    rereading=rereading,
                    companion=origin.companion.text if origin.companion else None,
                )
            # Only the end of the stream proves that the bytes were one upload's, whole.
            while verdict.ok and stream.read(2**20):
                pass
            observer.add_verdict(verdict)
            if verdict.problems:
                verdict = replace(verdict, notes=[*verdict.notes, *variant_notes(integration)])
            return replace(verdict, rows=handed_on) if verdict.ok else verdict

        part = stage_rows(context, lease, plan, origin, read)
    part.checksum = content.hexdigest()
    return part


def stage_rows(
    context: Context, lease: TableLease, plan: Plan, origin: Origin, read: Callable[[OnRows], Verdict]
) -> StagedPart:
    bucket = context.bucket
    stem = lease.new_work_name()
    travels = "://" in bucket.locate(stem)
    constants = {
        DROP_NUMBER: origin.drop_number,
        FILE_NUMBER: origin.file_number,
        SOURCE_FILE: origin.name,
        LOADED_AT: origin.read_at or context.clock(),
        DAY: origin.day,
        DELIVERY: origin.delivery,
        TAG.name: origin.delivery,
    }
    with (
        bucket.create(f"{stem}.parquet") as data,
        ParquetRows(data, plan.staged, constants, compress=travels) as parquet,
    ):

        def on_rows(rows: pa.RecordBatch, lines: np.ndarray) -> None:
            lease.keep_alive()  # some formats are read by ranges, apart from the watched stream
            parquet.add(rows, lines)

        verdict = read(on_rows)
    part = StagedPart(
        number=origin.file_number,
        ok=verdict.ok,
        rows=verdict.rows,
        bad_rows=verdict.bad_rows,
        notes=tuple(verdict.notes),
        came_unencrypted=verdict.came_unencrypted,
        undeclared=tuple(str(place) if plan.private else name for place, name in enumerate(verdict.undeclared)),
        data=data.stored,
    )
    if verdict.problems:
        with bucket.create(f"{stem}.findings") as sink:
            sink.write(msgspec.json.encode(Findings(tuple(verdict.problems), tuple(verdict.repeats))))
        part.findings = sink.stored
    if verdict.packed_problems:
        with bucket.create(f"{stem}.errors.csv") as sink:
            sink.writelines(report_pieces(verdict.every_problem))
        part.report = sink.stored
    if verdict.rejects:
        with verdict.rejects as rejects, bucket.create(f"{stem}.rejected{verdict.rejects_extension}") as sink:
            shutil.copyfileobj(rejects, sink)
        part.rejects = sink.stored
    return part
