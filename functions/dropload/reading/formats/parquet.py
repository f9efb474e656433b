"""A Parquet file as a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dropload.core.scheme import Layout
from dropload.reading import limits, text
from dropload.reading.batches import blocks_of
from dropload.reading.formats.legacy_calendar import is_legacy, rebased
from dropload.reading.nested import flat_columns, flattened
from dropload.reading.packings.compression import check_unpacked, damage, damaged
from dropload.reading.rules.header import Names
from dropload.reading.table import FileTable

_FAULTS = (pa.ArrowException, OSError, ValueError)
_MOST_ROWS = 1 << 16
_MOST_DECODED = 16 * limits.MIB  # in one call, were every text as long as its column's longest
_READ_AHEAD = 32 * limits.MIB  # shared among the columns, each of which is read at its own place in the file
_ROWS_OF_UNKNOWN_SIZE = 128


def parquet_table(file: IO[bytes], layout: Layout) -> FileTable:
    parquet = Parquet(file)
    columns = flat_columns(parquet.schema, layout)
    header = Names(layout).header([flat.name for flat in columns], None)
    wanted = [columns[place] for place in sorted({place for place in header.locate() if place is not None})]
    if header.placed:  # A `position` counts among all the columns.
        wanted = columns
    batches = (flattened(batch, wanted) for batch in parquet.batches(flat.column for flat in wanted))
    return FileTable(blocks_of(batches, layout), _write, ".parquet", extra=header.extra)


class Parquet:
    """Gives a Parquet file's rows in batches of about one block of decoded bytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        packed = file.seek(0, 2)
        with damage("Parquet", _FAULTS):
            parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
            self.schema: pa.Schema = parquet.schema_arrow
            self.names: list[str] = self.schema.names
            self._metadata = parquet.metadata
            # The file stores leaves: a column of records has one for each field.
            self._paths: list[list[str]] = parquet.reader.column_paths
            self._leaves = list(map(parquet.schema.column, range(len(self._paths))))
            self._groups = list(map(self._metadata.row_group, range(parquet.num_row_groups)))
        check_unpacked(sum(group.total_byte_size for group in self._groups), packed)
        self._int96 = {
            tuple(path) for path, leaf in zip(self._paths, self._leaves, strict=True) if leaf.physical_type == "INT96"
        }
        self._written_by = self._metadata.metadata or {}

    def batches(self, names: Iterable[str]) -> Iterator[pa.RecordBatch]:
        """Yield the named columns, in the file's order."""
        missing = self._metadata.num_rows
        held: list[pa.RecordBatch] = []
        size = rows = 0
        with damage("Parquet", _FAULTS):
            for batch in self._decoded(set(names)):
                held.append(batch)
                missing -= batch.num_rows
                size, rows = size + batch.get_total_buffer_size(), rows + batch.num_rows
                if 2 * size >= text.BLOCK_BYTES or 2 * rows >= _MOST_ROWS:
                    yield _joined(held)
                    held, size, rows = [], 0, 0
            if missing > 0:
                raise damaged("Parquet")
            if held:
                yield _joined(held)

    def _decoded(self, names: set[str]) -> Iterator[pa.RecordBatch]:
        leaves = [number for number, path in enumerate(self._paths) if path[0] in names]
        texts = [leaf for leaf in leaves if self._leaves[leaf].physical_type == "BYTE_ARRAY"]
        reader = self._reader(min(max(_READ_AHEAD // max(len(leaves), 1), 1 << 14), 4 * limits.MIB))
        dictionaries = self._reader(1 << 16, texts)
        for number, group in enumerate(self._groups):
            # One row goes first. Reading reports a column's corrupt metadata, where looking at it aborts the process.
            batches = reader.iter_batches(1, [number], leaves, use_threads=False)
            if group.num_rows and (first := next(batches, None)) is not None:
                reader.set_batch_size(self._rows_at_once(number, leaves, dictionaries))
                for batch in chain([first], batches):
                    batch.validate(full=True)  # nothing else checks that its text is UTF-8
                    yield self._plain(batch)

    def _reader(self, buffer_size: int, as_dictionaries: Sequence[int] = ()) -> pq.ParquetReader:
        # Old writers' timestamps overflow as nanoseconds, without a word, outside the years 1677 to 2262.
        return pq.ParquetFile(
            self._file,
            metadata=self._metadata,
            read_dictionary=as_dictionaries,
            buffer_size=buffer_size,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        ).reader

    def _rows_at_once(self, number: int, leaves: Sequence[int], dictionaries: pq.ParquetReader) -> int:
        """Return how many rows of a group can safely be decoded in one call.

        A stored text may stand for many of them.
        """
        group = self._groups[number]
        usual = worst = 1
        for leaf in leaves:
            chunk = group.column(leaf)
            stored = max(chunk.total_uncompressed_size, chunk.num_values * max(self._leaves[leaf].length, 8))
            usual += stored
            worst += stored
            if "DELTA_BYTE_ARRAY" in chunk.encodings:
                worst += chunk.num_values * min(chunk.total_uncompressed_size, _MOST_DECODED // _ROWS_OF_UNKNOWN_SIZE)
            elif chunk.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in encoding for encoding in chunk.encodings):
                longest = chunk.total_uncompressed_size
                if longest * chunk.num_values > _MOST_DECODED:
                    # The whole dictionary comes with the first rows that hold a value.
                    starts = dictionaries.iter_batches(_ROWS_OF_UNKNOWN_SIZE, [number], [leaf], use_threads=False)
                    entries = (_dictionary_of(batch.column(0)) for batch in starts)
                    found = next((part_entry for part_entry in entries if part_entry is None or len(part_entry)), None)
                    longest = 0 if found is None else pc.max(pc.binary_length(found)).as_py()
                worst += chunk.num_values * longest
        rows: int = min(text.BLOCK_BYTES * group.num_rows // usual, _MOST_DECODED * group.num_rows // worst)
        return min(max(rows, 1), _MOST_ROWS)

    def _plain(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return the batch with its dictionaries decoded, and its times as their writer meant them."""
        for place, field in enumerate(batch.schema):
            if pa.types.is_dictionary(field.type):
                batch = batch.set_column(place, field.name, batch.column(place).dictionary_decode())
            elif pa.types.is_temporal(field.type) or pa.types.is_nested(field.type):
                batch = batch.set_column(place, field.name, self._as_meant(batch.column(place), (field.name,)))
        # Rows that are set aside must not say that they are in the legacy calendar, or they would be shifted again.
        return batch.replace_schema_metadata()

    def _as_meant(self, array: pa.Array, path: tuple[str, ...]) -> pa.Array:
        """Mark INT96 times as UTC, which Spark and Hive mean, and take dates out of Spark's legacy calendar."""
        has_int96 = any(leaf[: len(path)] == path for leaf in self._int96)
        if has_int96 and pa.types.is_struct(array.type):
            names = [field.name for field in array.type]
            fields = [self._as_meant(field, (*path, name)) for field, name in zip(array.flatten(), names, strict=True)]
            return pa.StructArray.from_arrays(fields, names, mask=array.is_null())
        if has_int96 and pa.types.is_timestamp(array.type) and not array.type.tz:
            array = array.cast(pa.timestamp("us", "UTC"))
        return rebased(array) if is_legacy(self._written_by, int96=has_int96) else array


def _dictionary_of(array: pa.Array) -> pa.Array | None:
    """Return the dictionary of an array that has one leaf. A decimal, which is short, has none."""
    while pa.types.is_nested(array.type):
        array = array.field(0) if pa.types.is_struct(array.type) else array.values
    return array.dictionary if pa.types.is_dictionary(array.type) else None


def _joined(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _write(originals: Iterator[pa.RecordBatch], sink: IO[bytes]) -> None:
    first = next(originals)
    with pq.ParquetWriter(sink, first.schema) as writer:
        for batch in chain([first], originals):
            writer.write_batch(batch)
