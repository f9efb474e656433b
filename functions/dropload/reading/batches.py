"""Rows that are already Arrow. Their lines are row numbers, from 1."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dropload.columns.typed import as_text
from dropload.core.scheme import Layout
from dropload.reading.rules.header import Header, Names
from dropload.reading.table import Block, Cells, FileTable
from dropload.reading.tally import OnRows, read_tables
from dropload.reading.verdict import Verdict


def read_batches(batches: Iterable[pa.RecordBatch], layout: Layout, *, now: datetime, on_rows: OnRows) -> Verdict:
    """Read batches as `read_file` reads a file.

    Columns match by name in each batch, so batches may differ. Rejects are CSV with a header.
    """
    return read_tables(
        lambda _: [FileTable(blocks_of(batches, layout), _write_csv, ".csv")], layout, now, on_rows, None
    )


def blocks_of(batches: Iterable[pa.RecordBatch], layout: Layout) -> Iterator[Callable[[], Block]]:
    names = Names(layout)
    first = 1
    for batch in batches:
        if batch.num_rows:
            header = names.header(batch.schema.names, None)
            yield partial(_block, batch, header, header.locate(), first)
            first += batch.num_rows


def _block(batch: pa.RecordBatch, header: Header, places: list[int | None], first: int) -> Block:
    return Block(
        np.arange(first, first + batch.num_rows),
        [[] if place is None else [Cells(batch.column(place), typed=True)] for place in places],
        batch.select([place for place in dict.fromkeys(places) if place is not None]).take,
        extra=dict.fromkeys(header.extra, first),
    )


def _write_csv(originals: Iterator[pa.RecordBatch], sink: IO[bytes]) -> None:
    for number, batch in enumerate(originals):
        texts = pa.record_batch([as_text(column) for column in batch.columns], batch.schema.names)
        written = pa.BufferOutputStream()
        pyarrow.csv.write_csv(texts, written, pyarrow.csv.WriteOptions(include_header=not number))
        sink.write(written.getvalue())
