"""Reaching into the records of typed rows, as in Parquet and Avro, with a dotted `source`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dropload.core.scheme import Layout
from dropload.reading.rules.header import fold, sources_of


class FlatColumn(NamedTuple):
    """A column, or a field of a record in it."""

    name: str  # The steps to it, joined by dots.
    column: str
    fields: tuple[int, ...] = ()  # Each step's place in its record.


def flat_columns(schema: pa.Schema, layout: Layout) -> list[FlatColumn]:
    """List the schema's columns, with each record that a dotted `source` reaches into replaced by its fields.

    A record that is also loaded whole stays, and then only its declared fields are added.
    """
    sources = {fold(source) for column in layout.columns if not column.from_path for source in sources_of(column)}
    reached = {source[:at] for source in sources for at, letter in enumerate(source) if letter == "."}

    def opened(flat: FlatColumn, kind: pa.DataType, is_in_whole: bool) -> Iterator[FlatColumn]:
        is_declared = fold(flat.name) in sources
        is_reached = pa.types.is_struct(kind) and fold(flat.name) in reached
        if is_declared or not (is_reached or is_in_whole):
            yield flat
        for place, field in enumerate(kind if is_reached else ()):
            inner = FlatColumn(f"{flat.name}.{field.name}", flat.column, (*flat.fields, place))
            yield from opened(inner, field.type, is_in_whole or is_declared)

    whole = [FlatColumn(name, name) for name in schema.names]
    flats = [flat for top, kind in zip(whole, schema.types, strict=True) for flat in opened(top, kind, False)]
    # A column whose own name has dots comes before a field that is spelt the same.
    own_names = set(map(fold, schema.names))
    flats = [flat for flat in flats if not flat.fields or fold(flat.name) not in own_names]
    if any(column.position for column in layout.columns):  # A `position` counts among the file's own columns.
        return whole + [flat for flat in flats if flat.fields]
    return flats


def flattened(batch: pa.RecordBatch, columns: Sequence[FlatColumn]) -> pa.RecordBatch:
    """Return the batch with these columns. A field is NULL where a record on the way to it is."""
    if not any(flat.fields for flat in columns):
        return batch
    # Two columns may share a name, and then they come in the file's order.
    arrays = []
    for number, flat in enumerate(columns):
        places = batch.schema.get_all_field_indices(flat.column)
        array = batch.column(places[columns[:number].count(flat) if len(places) > 1 and not flat.fields else 0])
        arrays.append(pc.struct_field(array, list(flat.fields)) if flat.fields else array)
    return pa.record_batch(arrays, [flat.name for flat in columns])
