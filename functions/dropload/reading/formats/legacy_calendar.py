"""Dates that Spark wrote in its legacy calendar, which is Julian before 15 October 1582.

Spark 2 always wrote those, and later versions do when told to. Read as they are stored, 0001-01-01 would be two days
early.
"""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import Integers

_FIRST_GREGORIAN_DAY = -141_427  # in days since 1970
_JULIAN_MARCH_OF_YEAR_0 = -719_470
_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def is_legacy(metadata: Mapping[bytes, bytes], *, int96: bool = False) -> bool:
    """Return whether a file's metadata says so. Spark changed its calendar for INT96 times one version later."""
    if (b"org.apache.spark.legacyINT96" if int96 else b"org.apache.spark.legacyDateTime") in metadata:
        return True
    if version := re.match(rb"(\d{1,3})\.(\d{1,3})", metadata.get(b"org.apache.spark.version", b"")):
        return (int(version[1]), int(version[2])) < ((3, 1) if int96 else (3, 0))
    return False


def rebased(array: pa.Array) -> pa.Array:
    """Return dates and timestamps with the year, month and day that Spark shows, wherever they lie in the array."""
    kind = array.type
    if pa.types.is_struct(kind) and kind.num_fields:
        return pa.StructArray.from_arrays(list(map(rebased, array.flatten())), fields=list(kind), mask=array.is_null())
    if pa.types.is_list(kind):
        whole = pa.concat_arrays([array])  # Offsets that do not start at 0 cannot be given a mask.
        return pa.ListArray.from_arrays(whole.offsets, rebased(whole.values), kind, mask=whole.is_null())
    if not (pa.types.is_date32(kind) or pa.types.is_timestamp(kind)):
        return array
    counts, per_day = (pa.int32(), 1) if pa.types.is_date32(kind) else (pa.int64(), _PER_DAY[kind.unit])
    days = array.view(counts).fill_null(0).to_numpy().astype(np.int64) // per_day
    if not (is_julian := days < _FIRST_GREGORIAN_DAY).any():
        return array
    shifts = np.where(is_julian, _same_date_in_gregorian(days) - days, 0) * per_day
    return pc.add(array.view(counts), pa.array(shifts, counts)).view(kind)


def _same_date_in_gregorian(days: Integers) -> Integers:
    """Return the Gregorian days with the same dates.

    A leap day that only the Julian calendar has becomes 1 March, as in Spark.
    """
    years = (4 * (days - _JULIAN_MARCH_OF_YEAR_0) + 3) // 1461  # Each runs from March, so its leap day comes last.
    same_date: Integers = days + 2 - years // 100 + years // 400
    return same_date
