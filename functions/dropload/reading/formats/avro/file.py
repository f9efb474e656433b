"""An Avro file as a table. Its lines are row numbers, from 1."""

from collections.abc import Callable, Iterator, Sequence
from decimal import MAX_PREC, Context, Decimal
from functools import partial
from operator import itemgetter
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.typed import as_text
from dropload.core.scheme import ColumnType, Layout
from dropload.reading.formats.avro.container import FAULTS, Avro, Record
from dropload.reading.formats.avro.schema import AvroField
from dropload.reading.packings.compression import Source, damage
from dropload.reading.rules.header import Names, fold, sources_of
from dropload.reading.table import Block, Cells, FileTable

_JSON = msgspec.json.Encoder(decimal_format="number")
_EXACT = Context(prec=MAX_PREC)


def avro_table(source: Source, layout: Layout) -> FileTable:
    avro = Avro(source)
    sources = {fold(source) for column in layout.columns if not column.from_path for source in sources_of(column)}
    fields = list(_reached(avro.fields, sources))
    header = Names(layout).header([field.name for field in fields], None)
    wanted = [None if place is None or place >= len(fields) else fields[place] for place in header.locate()]

    def blocks() -> Iterator[Callable[[], Block]]:
        first = 1
        for records in avro.batches():
            yield partial(_block, records, wanted, layout, first)
            first += len(records)

    return FileTable(blocks(), avro.write, ".avro", extra=header.extra)


def cells_of(records: Sequence[Record], field: AvroField, as_json: bool = False) -> Cells:
    values: list[Any] = list(records)
    for step in field.path:
        try:
            values = list(map(itemgetter(step), values))
        except TypeError:  # Some of the records are null.
            values = [None if value is None else value[step] for value in values]
    with damage("Avro", FAULTS):
        if field.arrow_type is not None:
            return Cells(pa.array(values, field.arrow_type), typed=True)
        numbers = np.array([type(value) in (int, float, Decimal) for value in values], np.bool_)
        if field.is_uuid:
            values = [UUID(bytes=value) if isinstance(value, bytes) else value for value in values]
        floats = pa.array([value if isinstance(value, float) else None for value in values], pa.float64())
        others = pa.array([_text(value, as_json) for value in values], pa.string())
        return Cells(pc.coalesce(as_text(floats), others), numbers)


def _text(value: Any, as_json: bool) -> str | None:
    """Return a value as text, with JSON for lists and records. A float gives None: those are written all at once."""
    if value is None or (isinstance(value, str) and not as_json):
        return value
    if isinstance(value, float):
        return None
    if isinstance(value, Decimal):
        return f"{value.normalize(_EXACT):f}"
    encoded = _JSON.encode(value).decode()
    return encoded if as_json else encoded.strip('"')


def _reached(fields: Sequence[AvroField], sources: set[str], is_loaded: bool = False) -> Iterator[AvroField]:
    """Yield the fields, with those of a record in its place where a dotted source leads into it."""
    for field in fields:
        name = fold(field.name)
        is_entered = field.fields and any(source.startswith(f"{name}.") for source in sources)
        if name in sources or not (is_entered or is_loaded):
            yield field
        if is_entered:
            yield from _reached(field.fields, sources, is_loaded or name in sources)


def _block(records: list[Record], fields: Sequence[AvroField | None], layout: Layout, first: int) -> Block:
    return Block(
        np.arange(first, first + len(records)),
        [
            [cells_of(records, field, column.type is ColumnType.JSON)] if field else []
            for field, column in zip(fields, layout.columns, strict=True)
        ],
        lambda rows: [records[row] for row in rows.tolist()],
    )
