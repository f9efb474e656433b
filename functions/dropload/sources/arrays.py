"""A driver's Python values as Arrow. Arrow's own guess is used only where it cannot change a value."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from operator import attrgetter
from types import NoneType
from typing import Any

import msgspec
import pyarrow as pa

from dropload.core.scheme import ColumnType, Layout
from dropload.reading.rules.header import fold
from dropload.sources.port import Page

_PLAIN = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_(), date: pa.date32()}
_NUMBER_TYPES = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
_JSON = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


class Batcher:
    def __init__(self, layout: Layout) -> None:
        self._zone = layout.timezone.key
        self._wanted: Mapping[str, ColumnType] = {fold(column.source): column.type for column in layout.columns}

    def batch(self, page: Page) -> pa.RecordBatch:
        arrays = [
            self._array(values, self._wanted[fold(name)]) if fold(name) in self._wanted else pa.nulls(len(page))
            for name, values in zip(page.names, page.columns, strict=True)
        ]
        return pa.record_batch(arrays, list(page.names))

    def _array(self, values: Sequence[Any], wanted: ColumnType) -> pa.Array:
        kinds = set(map(type, values)) - {NoneType}
        with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
            if (typed := self._typed(values, kinds, wanted)) is not None:
                return typed
        # As bytes, so that a value which is not text is refused by itself.
        return pa.array([None if value is None else _written(value) for value in values], pa.binary())

    def _typed(self, values: Sequence[Any], kinds: set[type], wanted: ColumnType) -> pa.Array | None:
        if not kinds:
            return pa.nulls(len(values))
        if kinds == {bool} and wanted in _NUMBER_TYPES:
            return pa.array(values, pa.bool_()).cast(pa.int64())
        if len(kinds) == 1 and kinds <= _PLAIN.keys():
            return pa.array(values, _PLAIN[kinds.pop()])
        if kinds == {datetime}:
            zones = set(map(attrgetter("tzinfo"), filter(None, values)))
            if None in zones and len(zones) > 1:
                return None
            return pa.array(values, pa.timestamp("us", None if None in zones else self._zone))
        if wanted in _NUMBER_TYPES and kinds <= {int, float, Decimal}:
            return _numbers(values, kinds)
        return None


def _numbers(values: Sequence[Any], kinds: set[type]) -> pa.Array:
    """Raise where one Arrow type cannot hold them all exactly."""
    if kinds == {int, float}:
        with suppress(pa.ArrowInvalid):  # a whole number that no float holds
            return pa.array(values, pa.float64())
    if kinds != {Decimal}:
        values = [None if value is None else Decimal(str(value)) for value in values]
    with suppress(pa.ArrowInvalid):
        return pa.array(values, pa.decimal128(38, 9))
    return pa.array(values)


def _written(value: Any) -> bytes:
    match value:
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case dict() | list() | tuple() | bool():
            return _JSON.encode(value)
        case date() | time():
            text = value.isoformat()
        case timedelta():
            text = msgspec.to_builtins(value)
        case Decimal():
            text = f"{value:f}"
        case _:
            text = str(value)
    return text.encode(errors="surrogatepass")
