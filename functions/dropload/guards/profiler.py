"""A drop's profile: for each column the share of empty values, a rough size and the age of its latest date.

It holds no cell's value, and nothing of an anonymized column.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropload.columns.arrays import numbers_of, present, text_bytes
from dropload.core.scheme import Column, ColumnType
from dropload.guards.row_hashes import column_key

_PACKED = struct.Struct("<4sBhh")  # A column's key, its percentage of empty values, its size in tenths, and its lag.
_ABSENT = -(2**15)
_LONGEST_LAG = 2**15 - 1
_ROWS_MEASURED_WHOLE = 2**13
_STEP = 127  # Of the later rows one in this many is measured. A prime keeps out of step with a file's own cycles.
_BYTES_MEASURED_TOGETHER = 2**20
_NUMBERS = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
_DATES = (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP)
_EPOCH = date(1970, 1, 1).toordinal()
_MICROSECONDS_A_DAY = 86_400 * 10**6
_LAST_ZONED_MICROSECOND = 253_402_000_000 * 10**6  # Shortly before the year 10000, which a zone could push it into.


class ColumnProfile(NamedTuple):
    empty: int  # The percentage of its values that are NULL, blank or zero.
    size: float | None  # The mean logarithm, to base 10, of its other numbers.
    lag: int | None  # The days by which its latest date lies before the file's day, or else before its upload.


@lru_cache(64)
def unpacked(profile: bytes) -> dict[bytes, ColumnProfile]:
    """Return a stored profile by the keys of its columns."""
    return {
        key: ColumnProfile(empty, None if size == _ABSENT else size / 10, None if lag == _ABSENT else lag)
        for key, empty, size, lag in _PACKED.iter_unpack(profile)
    }


@dataclass
class _ColumnTally:
    column: Column
    filled: int = 0
    sum_of_sizes: float = 0
    # The earliest and the latest date, as Arrow stores them.
    first: int | None = None
    last: int | None = None


class Profiler:
    """Measures a drop's typed rows. Dates are measured in every row, and the rest of a large drop in a sample."""

    def __init__(self, columns: Sequence[Column], zone: ZoneInfo) -> None:
        self._tallies = [_ColumnTally(column) for column in columns if not column.anonymize]
        self._zone = zone
        self._rows_seen = self._rows_measured = self._picked_bytes = 0
        self._picked: list[pa.RecordBatch] = []

    def add_rows(self, rows: pa.RecordBatch) -> None:
        for tally in self._tallies:
            if tally.column.type in _DATES:
                _add_dates(tally, rows.column(tally.column.name))
        whole = min(len(rows), max(0, _ROWS_MEASURED_WHOLE - self._rows_seen))
        if whole:
            self._measure(rows.slice(0, whole), weight=1)
        if whole < len(rows):
            start = whole + -(self._rows_seen + whole) % _STEP
            self._picked.append(rows.take(np.arange(start, len(rows), _STEP)))
            self._picked_bytes += self._picked[-1].get_total_buffer_size()
        if self._picked_bytes > _BYTES_MEASURED_TOGETHER:
            self._measure_picked()
        self._rows_seen += len(rows)

    def packed(self, day: date | None) -> bytes:
        """Return the profile as it is stored. Dates are measured against `day`, and left out without one."""
        self._measure_picked()
        if not self._rows_measured:
            return b""
        return b"".join(self._packed_column(tally, day) for tally in self._tallies)

    def spans(self) -> list[tuple[Column, date, date]]:
        """Return each date column that has a value, with its first and last day."""
        return [
            (tally.column, self._day_of(tally.column, tally.first), self._day_of(tally.column, tally.last))
            for tally in self._tallies
            if tally.first is not None and tally.last is not None
        ]

    def _packed_column(self, tally: _ColumnTally, day: date | None) -> bytes:
        size = lag = _ABSENT
        if tally.filled and tally.column.type in _NUMBERS:
            size = round(10 * tally.sum_of_sizes / tally.filled)
        if day and tally.last is not None:
            lag = max(-_LONGEST_LAG, min(_LONGEST_LAG, (day - self._day_of(tally.column, tally.last)).days))
        empty = round(100 * (1 - tally.filled / self._rows_measured))
        return _PACKED.pack(column_key(tally.column.name), empty, size, lag)

    def _day_of(self, column: Column, stored: int) -> date:
        if column.type is ColumnType.TIMESTAMP and 0 < stored < _LAST_ZONED_MICROSECOND:
            return datetime.fromtimestamp(stored // 10**6, self._zone).date()
        days = stored if column.type is ColumnType.DATE else stored // _MICROSECONDS_A_DAY
        return date.fromordinal(max(1, min(date.max.toordinal(), _EPOCH + days)))

    def _measure_picked(self) -> None:
        if self._picked:
            self._measure(pa.concat_batches(self._picked), weight=_STEP)
            self._picked, self._picked_bytes = [], 0

    def _measure(self, rows: pa.RecordBatch, weight: int) -> None:
        self._rows_measured += weight * len(rows)
        for tally in self._tallies:
            values = rows.column(tally.column.name)
            if values.null_count == len(values):
                continue
            if tally.column.type in _NUMBERS:
                sizes = _magnitudes(values)
                tally.filled += weight * len(sizes)
                tally.sum_of_sizes += weight * float(np.log10(sizes).sum())
            elif tally.column.type is ColumnType.STRING:
                tally.filled += weight * int(np.count_nonzero(np.diff(text_bytes(values)[1]) * present(values)))
            elif tally.column.type is ColumnType.STRING_ARRAY:
                tally.filled += weight * int(np.count_nonzero(np.diff(values.offsets.to_numpy())))
            else:
                tally.filled += weight * (len(values) - values.null_count)


def _magnitudes(values: pa.Array) -> NDArray[np.float64]:
    """Return the absolute values of the numbers that are finite and not zero."""
    numbers: NDArray[np.float64] = np.abs(numbers_of(pc.cast(values, pa.float64(), safe=False), np.float64))
    return np.extract(present(values) & (numbers > 0) & (numbers < np.inf), numbers)


def _add_dates(tally: _ColumnTally, values: pa.Array) -> None:
    if values.null_count == len(values):
        return
    stored = numbers_of(values, np.int32 if tally.column.type is ColumnType.DATE else np.int64)
    if values.null_count:
        stored = stored[present(values)]
    first, last = int(stored.min()), int(stored.max())
    tally.first = first if tally.first is None else min(first, tally.first)
    tally.last = last if tally.last is None else max(last, tally.last)
