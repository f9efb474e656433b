"""How many values a row may have. A split or joined value shifts the rest, and often only its width shows that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dropload.reading.formats.csv.rows import CsvRows
from dropload.reading.scan import NONE, Indices


@dataclass(frozen=True)
class Widths:
    needed: int  # up to the last name or declared column
    padded: int  # with the header's nameless cells after those
    usual: int  # the most that most of the first rows have
    may_be_short: bool

    @classmethod
    def seen_in(cls, sample: Iterable[Sequence[str]], needed: int, padded: int, may_be_short: bool) -> "Widths":
        whole = [cells for cells in sample if len(cells) >= needed]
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
