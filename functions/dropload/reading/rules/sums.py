"""What the rows of a table add up to, and whether a row holds those sums."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.reading.checking import NUMBER_TYPES, Checked, Checker

FLOAT_ERROR = 1e-12
_SAMPLE_ROWS = 100

Number = int | float | Decimal


@dataclass(frozen=True)
class Sums:
    """What the rows so far add up to, set-aside ones included."""

    checker: Checker
    numbers: Sequence[int]  # the columns that hold numbers
    others: Sequence[int]
    totals: Sequence[Fraction]  # for each of `numbers`
    always_filled: frozenset[int]  # those of `others` that no good row leaves empty
    first_rows: Sequence[pa.RecordBatch] = ()  # they show how finely the numbers are written
    rows: int = 0

    @classmethod
    def of_nothing(cls, checker: Checker) -> "Sums":
        held = {index: column for index, column in enumerate(checker.layout.columns) if not column.from_path}
        numbers = [index for index, column in held.items() if column.stored_type in NUMBER_TYPES]
        others = [index for index, column in held.items() if column.type not in NUMBER_TYPES]
        return cls(checker, numbers, others, [Fraction()] * len(numbers), frozenset(others))

    def plus(self, checked: Checked, rows: int) -> "Sums":
        """Return the sums with the block's first `rows` rows added."""
        bad = checked.bad[: np.searchsorted(checked.bad, rows)]
        good = checked.good.slice(0, rows - len(bad))
        totals = [total + _sum(good.column(index)) for total, index in zip(self.totals, self.numbers, strict=True)]
        if len(bad):
            aside = self.checker.values_in(checked.block, bad, self.numbers)
            totals = [total + _sum(values) for total, values in zip(totals, aside, strict=True)]
        first_rows = self.first_rows
        if len(good) and (wanted := _SAMPLE_ROWS - sum(map(len, first_rows))):
            first_rows = [*first_rows, good.select(self.numbers).slice(0, wanted)]
        others = [index for index in self.others if checked.block.columns[index]]  # The file may lack some.
        filled = self.always_filled & {index for index in others if not good.column(index).null_count}
        return replace(
            self, others=others, totals=totals, always_filled=filled, first_rows=first_rows, rows=self.rows + rows
        )

    @property
    def has_full_sample(self) -> bool:
        return sum(map(len, self.first_rows)) >= _SAMPLE_ROWS

    @property
    def decimals(self) -> list[int]:
        """Return how many digits follow the decimal mark in the first rows, for each of `numbers`."""
        return [max(map(_decimals, self._sample(at)), default=0) for at in range(len(self.numbers))]

    def _sample(self, at: int) -> list[Number]:
        values = (value for batch in self.first_rows for value in batch.column(at).to_pylist())
        return [value for value in values if value and math.isfinite(value)]

    def compare(self, checked: Checked, row: int) -> list[tuple[Number, bool]]:
        """Return each number in the row, and whether it is its column's sum."""
        found = []
        for at, values in enumerate(self.checker.values_in(checked.block, [row], self.numbers)):
            if (number := values[0].as_py()) is not None:
                written = checked.block.text_at(row, self.numbers[at])
                found.append((number, self._is_sum(at, number, written)))
        return found

    def _is_sum(self, at: int, number: Number, written: str) -> bool:
        if not math.isfinite(number):
            return False
        difference = abs(Fraction(number) - self.totals[at])
        if not difference or isinstance(number, int):
            return not difference
        sample = self._sample(at)
        own = decimals_as_written(number, written)
        finest = max((own, *map(_decimals, sample)))
        # Whole numbers are exact. The errors of rounded rows mostly cancel, so they grow as a square root.
        allowed = (10.0**-own + min(self.rows, 3 * math.sqrt(self.rows)) * 10.0**-finest) / 2 if finest else 0
        if isinstance(number, float):
            allowed += FLOAT_ERROR * max(
                abs(number), self.rows * max((abs(float(value)) for value in sample), default=0)
            )
        return difference <= allowed * (1 + FLOAT_ERROR)


def _sum(values: pa.Array) -> Fraction:
    total = pc.sum(values).as_py() or 0
    return Fraction(total if math.isfinite(total) else 0)


def _decimals(number: Number) -> int:
    return len(f"{Decimal(str(number)):f}".partition(".")[2].rstrip("0"))


def decimals_as_written(number: Number, written: str) -> int:
    """Return the digits after the decimal mark, with the zeros that the number itself has lost."""
    fraction = re.search(r"[.,](\d{1,20})\D*$", written[-40:])
    if fraction and Fraction(f"0.{fraction[1]}") == abs(Fraction(str(number))) % 1:
        return len(fraction[1])
    return _decimals(number)
