"""How closely the numbers of a column in one file carry on from those of a column in the file before."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from dropload.core.scheme import ColumnType
from dropload.inference.decide import Choice

_FEWEST_ROWS_PAIRED = 3

RowPairs = list[tuple[int, int]]


class Jump(NamedTuple):
    size: float  # 0 for the same numbers, a third for twice or half, and 1 for the other sign.
    is_by_key: bool  # Rows with the same key were compared, and not only the columns' averages.


def rows_with_the_same_key(before: Mapping[str, Choice], now: Mapping[str, Choice]) -> RowPairs:
    """Pair the first rows of two files by the column that they share and that pairs the most. Text goes first."""

    def paired_by(name: str) -> RowPairs:
        old, new = _rows_by_unique_value(before[name]), _rows_by_unique_value(now[name])
        return [(row, new[text]) for text, row in old.items() if text in new]

    shared = sorted((name for name in before if name in now), key=lambda name: now[name].type is not ColumnType.STRING)
    return max(map(paired_by, shared), key=len, default=[])


def jump_between(before: Choice, now: Choice, rows: RowPairs) -> Jump | None:
    """Return None unless both columns begin with numbers."""
    old, new = _numbers_by_row(before), _numbers_by_row(now)
    if not old or not new:
        return None
    pairs = [(old[old_row], new[new_row]) for old_row, new_row in rows if old_row in old and new_row in new]
    is_by_key = len(pairs) >= _FEWEST_ROWS_PAIRED
    if not is_by_key:
        pairs = [(fmean(old.values()), fmean(new.values()))]
    total = sum(abs(first) + abs(second) for first, second in pairs)
    return Jump(sum(abs(first - second) for first, second in pairs) / total if total else 0, is_by_key)


def _rows_by_unique_value(column: Choice) -> dict[str, int]:
    texts = column.evidence.first_rows
    return {text: row for row, text in enumerate(texts) if text and texts.count(text) == 1}


def _numbers_by_row(column: Choice) -> dict[int, float]:
    marks = column.evidence.numbers.marks
    numbers = {}
    for row, text in enumerate(column.evidence.first_rows if marks else ()):
        with suppress(ValueError):
            digits = re.sub(rf"[^-\deE{max(marks)}]", "", text or "")
            if math.isfinite(number := float(digits.replace(",", "."))):
                numbers[row] = number
    return numbers
