"""How many values a row may have. A split or joined value shifts the rest, and often only its width shows that."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dropload.core.scheme import ColumnType, Layout
from dropload.reading.formats.csv.rows import CsvRows
from dropload.reading.scan import NONE, Indices

_WHOLE_THOUSANDS = r"[-+(]?[$€£]?[1-9]\d{0,2},\d{3}\)?"
_THOUSANDS = r"[-+(]?[$€£]?[1-9]\d{0,2},\d{3}(?:\.\d+)?\)?"
_COMMA_IN_PROSE = r"[^\s,], [^\W\d]"


@dataclass(frozen=True)
class Widths:
    needed: int  # up to the last name or declared column
    padded: int  # with the header's nameless cells after those
    usual: int  # the most that most of the first rows have
    may_be_short: bool

    @classmethod
    def seen_in(
        cls,
        sample: Sequence[Sequence[str]],
        needed: int,
        padded: int,
        may_be_short: bool,
        may_be_split: Callable[[int], bool],
    ) -> "Widths":
        """Find the usual width of these rows. `may_be_split` is asked about a row by its index."""
        whole = [cells for cells in sample if len(cells) >= needed]
        # A surplus empty cell is no habit of the file's if a split value could explain each one.
        if all(may_be_split(index) for index, cells in enumerate(sample) if len(cells) > padded):
            whole = [cells for cells in whole if len(cells) <= padded]
        fitting = (len(cells) for cells in whole if len(cells) == padded or not any(map(str.strip, cells[needed:])))
        reached = sorted(fitting, reverse=True)[len(whole) // 2 :]
        return cls(needed, padded, reached[0] if reached else padded, may_be_short)

    @property
    def empty_places(self) -> range:
        """Return the places in a row of the usual width that must hold nothing."""
        return range(self.needed, self.needed if self.usual == self.padded else self.usual)

    def too_few(self, rows: CsvRows) -> Indices:
        if self.may_be_short:
            return NONE
        few = rows.counts < self.needed
        if self.usual > self.needed:
            # A row may go without the usual empty cell at its end, but if it still ends in one, it lacks another.
            one_short = np.flatnonzero(rows.counts == self.usual - 1)
            few[one_short[~rows.have_values_after(self.usual - 2, one_short)]] = True
        return np.flatnonzero(few)

    def too_many(self, rows: CsvRows) -> Indices:
        longer = rows.counts > self.needed
        if self.usual == self.padded:
            longer &= rows.counts != self.padded
        many = np.flatnonzero(longer)
        return many[(rows.counts[many] > max(self.padded, self.usual)) | rows.have_values_after(self.needed, many)]


def has_split_value(line: str, cells: Sequence[str], layout: Layout, places: Sequence[int | None]) -> bool:
    """Say whether a comma that parts two cells may belong to a value, as in 1,250.00 or Smith, John."""
    # Of several separators, just one has a space and a word after it.
    spaced = line.count(", ") - sum(cell.count(", ") for cell in cells)
    if spaced == 1 and sum(map(bool, cells)) > 2 and re.search(_COMMA_IN_PROSE, line):
        return True
    for column, place in zip(layout.columns, places, strict=True):
        if place is None:
            continue
        joined = ",".join(cells[place : place + 2])
        has_fractions = column.type in (ColumnType.FLOAT, ColumnType.NUMERIC)
        # A whole number in the first place is mostly an id.
        is_count = column.type is ColumnType.INTEGER and place > 0
        is_number = has_fractions or is_count
        if is_number and joined in line and re.fullmatch(_THOUSANDS if has_fractions else _WHOLE_THOUSANDS, joined):
            return True
    return False
