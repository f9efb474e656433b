"""Finding bytes, and cutting text at them, for a whole block at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

CR, LF = b"\r\n"
NONE: Indices = np.empty(0, np.int64)
_SINGLE_STEPS = 3  # most padding is one space wide


def view(data: bytes | bytearray) -> Bytes:
    return np.frombuffer(data, np.uint8)


def among(values: Bytes, wanted: bytes) -> Mask:
    if not wanted:
        return np.zeros(len(values), np.bool_)
    found: Mask = values == wanted[0]
    for byte in wanted[1:]:
        found |= values == byte
    return found


def present(data: bytes, wanted: bytes) -> bytes:
    """Return those of the wanted bytes that occur at all, which is far cheaper to learn than where they are."""
    return bytes(byte for byte in wanted if byte in data)


def line_end_mask(data: bytes) -> Mask:
    """Return a mask that is true at the last byte of each LF, CRLF or CR."""
    buffer = view(data)
    ends: Mask = buffer == LF
    if CR in data:
        lone = buffer == CR
        lone[:-1] &= ~ends[1:]
        ends |= lone
    return ends


def count_line_ends(data: bytes) -> int:
    return int(np.count_nonzero(line_end_mask(data)))


def after_last_line(data: bytes) -> int:
    """Return where the last whole line ends, or 0. A final CR does not count: its LF may be still to come."""
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1, len(data) - 1)) + 1


def skip(buffer: Bytes, at: Indices, spaces: bytes, step: int) -> Indices:
    """Move each position by `step` (1 or -1) until it is off `spaces`. The buffer must end in another byte."""
    moving = np.flatnonzero(among(buffer.take(at), spaces))
    if not len(moving):
        return at
    if len(moving) == len(at):
        at = at + step
        moving = np.flatnonzero(among(buffer.take(at), spaces))
    else:
        at = at.copy()
    for _ in range(_SINGLE_STEPS):
        moved = at[moving] + step
        at[moving] = moved
        moving = moving[among(buffer.take(moved), spaces)]
        if not len(moving):
            return at
    blank = among(buffer, spaces)
    run_starts = np.concatenate(([0], np.flatnonzero(blank[1:] != blank[:-1]) + 1))
    run = np.searchsorted(run_starts, at[moving], "right")
    at[moving] = run_starts[run] if step > 0 else run_starts[run - 1] - 1
    return at


def ranges(starts: Indices, stops: Indices) -> Indices:
    """Return every index of every half-open range."""
    lengths = stops - starts
    shifts = starts - (np.cumsum(lengths) - lengths)
    indices: Indices = np.repeat(shifts, lengths) + np.arange(int(lengths.sum()))
    return indices


def escapes(buffer: Bytes, escape: int) -> Indices:
    """Find the escape characters that act on the next byte: in a run of them, every second one."""
    at = np.flatnonzero(buffer[:-1] == escape)
    run_start = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) != 1, at, 0))
    acting: Indices = at[(at - run_start) & 1 == 0]
    return acting


def bounds_for(pieces: int) -> NDArray[np.int32]:
    """Make an array with room for each piece's start and end, in turn."""
    return np.zeros(2 * pieces + 1, np.int32)


class Pieces:
    """Ordered, disjoint stretches of one block. Nothing is copied until some are taken."""

    def __init__(self, data: bytes, bounds: NDArray[np.int32]) -> None:
        bounds[-1] = len(data)
        # Even entries are the pieces, odd ones what lies between them.
        self._pool = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, *map(pa.py_buffer, (bounds, data))])
        self._slots = np.arange(0, len(bounds), 2, dtype=np.int32)
        self._slots[-1] = -1

    @classmethod
    def between(cls, data: bytes, starts: Indices, ends: Indices) -> "Pieces":
        bounds = bounds_for(len(starts))
        bounds[:-1:2], bounds[1::2] = starts, ends
        return cls(data, bounds)

    def take(self, which: Indices | None = None) -> pa.BinaryArray:
        """Return the chosen pieces, or all. Index -1 gives null."""
        slots = self._slots[:-1] if which is None else self._slots.take(which)
        valid = None
        if len(slots) and slots.min() < 0:
            valid = pa.py_buffer(np.packbits(slots >= 0, bitorder="little"))
        indices = pa.Array.from_buffers(pa.int32(), len(slots), [valid, pa.py_buffer(slots)])
        return pc.take(self._pool, indices, boundscheck=False)

    def text(self, which: Indices) -> pa.StringArray:
        return self.take(which).view(pa.string())

    def one(self, which: int) -> bytes:
        piece: bytes = self._pool[self._slots[which]].as_py()
        return piece

    def replace(self, which: Indices, values: pa.BinaryArray) -> None:
        self._slots[which] = np.arange(len(self._pool), len(self._pool) + len(values))
        self._pool = pa.concat_arrays([self._pool, values])

    def change(self, changed: Callable[[pa.BinaryArray], pa.BinaryArray]) -> None:
        """Put every piece through a function of whole arrays."""
        self._pool = changed(self._pool)

    def clear(self, which: Indices | Mask) -> None:
        self._slots[:-1][which] = -1
