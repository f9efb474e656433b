"""Telling the rows that were set aside from the others, when a file is read again.

Their sender may have sent them again, so they stay out even if today's settings would take them. They are found by
reading the file under the settings that set them aside. That needs no stored cell, and survives erased lines.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np

Position = tuple[str, int]
"""A row's part of the file, and its line and its index on that line packed into one number."""

_INDEX_BITS = 32


def line_of(position: Position) -> int:
    return position[1] >> _INDEX_BITS


class RowPicker:
    """Watches one reading of a file, notes where its bad rows are, and leaves out the rows that it is told to."""

    def __init__(self, positions: Collection[Position] = (), lines: Collection[int] = ()) -> None:
        self.bad: set[Position] = set()
        self.rows_on_lines: Counter[int] = Counter()  # For each of `lines`, good rows and bad.
        self._positions, self._lines = positions, np.array(sorted(lines), np.int64)
        self._part: str | None = None
        self._left_out = np.zeros(0, np.int64)  # The positions to leave out of the current part.
        self._last_position = -1
        self._good = np.zeros(0, np.int64)  # The positions of the good rows of the current block.

    def see_block(self, part: str, lines: np.ndarray, bad: np.ndarray) -> None:
        if part != self._part:
            self._part, self._last_position = part, -1
            self._left_out = np.array([number for name, number in self._positions if name == part], np.int64)
        lines = lines.astype(np.int64)
        positions = (lines << _INDEX_BITS) + np.arange(len(lines)) - np.searchsorted(lines, lines)
        # A line of JSON may run on from the block before.
        last_line, last_index = divmod(self._last_position, 1 << _INDEX_BITS)
        positions[lines == last_line] += last_index + 1
        if len(positions):
            self._last_position = int(positions[-1])
        self.bad.update((part, number) for number in positions[bad].tolist())
        self.rows_on_lines.update(lines[np.isin(lines, self._lines)].tolist())
        self._good = np.delete(positions, bad)

    def rows_kept(self) -> np.ndarray:
        """Return the indices, among the good rows of the current block, of those that are not left out."""
        left_out = np.isin(self._good, self._left_out) | np.isin(self._good >> _INDEX_BITS, self._lines)
        return np.flatnonzero(~left_out)

    @property
    def newly_bad(self) -> int:
        """The number of bad rows that were not to be left out anyway."""
        return sum(line_of(position) not in self.rows_on_lines for position in self.bad.difference(self._positions))
