"""Typed rows as the Parquet file that a plan expects."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dropload.columns.arrays import arrow_type
from dropload.core.plan import ROW_NUMBER, SOURCE_LINE, Field

_ROW_GROUP_BYTES = 24 * 2**20
_DUCKDB_GROUP_ROWS = 122_880


class ParquetRows:
    """`constants` holds the value of each added column that is the same in every row."""

    def __init__(
        self, sink: BinaryIO, fields: Sequence[Field], constants: Mapping[str, object], *, compress: bool
    ) -> None:
        self._schema = pa.schema(
            pa.field(field.name, arrow_type(field.type.staged), not field.required) for field in fields
        )
        self._constants = constants
        # The file is read once and deleted, so dictionaries and statistics would only cost time.
        self._writer = pq.ParquetWriter(
            sink,
            self._schema,
            compression="snappy" if compress else "none",
            use_dictionary=False,
            write_statistics=False,
            store_schema=False,
        )
        # On its own thread, so that the reader's workers are kept fed while a group is written.
        self._thread = ThreadPoolExecutor(1, "dropload-write")
        self._writing: Future[None] | None = None
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._writer, self._thread:
            if kind is None and (last := self._take(sum(map(len, self._held)))):
                self._writer.write_table(last)

    def add(self, rows: pa.RecordBatch, lines: np.ndarray) -> None:
        read = dict(zip(rows.schema.names, rows.columns, strict=True))
        columns = [read[field.name] if field.name in read else self._added(field, lines) for field in self._schema]
        self._held.append(pa.RecordBatch.from_arrays(columns, schema=self._schema))
        self._held_bytes += self._held[-1].get_total_buffer_size()
        self._rows += len(lines)
        if self._held_bytes >= _ROW_GROUP_BYTES:
            group = self._take(_group_size(sum(map(len, self._held))))
            self._writing = self._thread.submit(self._writer.write_table, group)

    def _added(self, column: pa.Field, lines: np.ndarray) -> pa.Array:
        if column.name == SOURCE_LINE:
            return pa.array(lines, pa.int64())
        if column.name == ROW_NUMBER:
            return pa.array(np.arange(self._rows, self._rows + len(lines), dtype=np.int64))
        return pa.repeat(pa.scalar(self._constants[column.name], column.type), len(lines))

    def _take(self, rows: int) -> pa.Table:
        """Take the first of the held rows, once the group before them has been written."""
        if self._writing:
            self._writing.result()
        held = pa.Table.from_batches(self._held, self._schema)
        self._held = held.slice(rows).to_batches()
        self._held_bytes -= self._held_bytes * rows // max(len(held), 1)
        return held.slice(0, rows)


def _group_size(rows: int) -> int:
    """Choose at least half of the rows, in a number that fills DuckDB's row groups exactly and spares it a rewrite."""
    return int(_DUCKDB_GROUP_ROWS * 2 ** math.floor(math.log2(rows / _DUCKDB_GROUP_ROWS))) or rows
