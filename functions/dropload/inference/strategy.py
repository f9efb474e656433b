"""The strategy that fits a feed, from how its files relate to those before them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dropload.config.columns import DATED_TYPES
from dropload.config.file_days import DAY
from dropload.config.model import Strategy
from dropload.core.scheme import ColumnType
from dropload.inference.draft import Draft, FeedFile

_PAIRS_COMPARED = 12  # Of files that follow each other, spread over the whole history.
_BYTES_COMPARED = 16 * 2**20  # Of each file's typed rows, from its start.
_COLUMNS_PAIRED = 6
_NEARLY_ALL_FILES, _MOST_FILES = 0.85, 0.6
_SHARE_OF_A_WINDOW, _SHARE_OF_A_SNAPSHOT = 0.95, 0.8
_NEARLY_UNIQUE = 0.98
_FEWEST_ROWS_OF_A_SNAPSHOT = 3
_NO_KEY = (ColumnType.FLOAT, ColumnType.JSON, ColumnType.STRING_ARRAY, ColumnType.BOOLEAN)
_WHOLE_ROW = ()

Key = tuple[str, ...]


class Fit(NamedTuple):
    strategy: Strategy
    partition_by: str | None
    evidence: str  # One sentence.


@dataclass
class _FileChange:
    """How one file relates to the one before it."""

    dated: set[str]  # The date columns that both files fill.
    own_days: set[str]  # Those in which they have no day in common.
    windows: set[str]  # Those whose start moves on, while the rows of the days in common come again.
    keys: set[Key]  # Those that are unique in both, and whose values mostly come again.


def fitting_strategy(draft: Draft, files: Sequence[FeedFile]) -> Fit | None:
    """Return None if fewer than two files have rows to compare."""
    usable = [file for file in files if draft.read(file).is_readable and draft.read(file).rows]
    if len(usable) < 2:
        return None
    ends = sorted({round(end) for end in np.linspace(1, len(usable) - 1, _PAIRS_COMPARED).tolist()})
    first_rows = lru_cache(2)(partial(_first_rows, draft))
    steps = [_compare(draft, first_rows(usable[end - 1]), first_rows(usable[end])) for end in ends]
    dated = [column.name for column in draft.integration.layout.columns if column.stored_type in DATED_TYPES]
    for name in dated:
        if sum(name in step.own_days for step in steps) >= _NEARLY_ALL_FILES * len(steps):
            return Fit(Strategy.APPEND, None, f"Each file covers days of its own in `{name}`.")
    for name in dated:
        if sum(name in step.windows for step in steps) >= _MOST_FILES * len(steps):
            evidence = f"The files are a moving window of days in `{name}`, and the rows that overlap come again."
            return Fit(Strategy.REPLACE_PARTITIONS, name, evidence)
    # The key may change over the years, as when a feed of countries becomes one of counties.
    if sum(bool(step.keys) for step in steps) < _MOST_FILES * len(steps):
        return Fit(Strategy.APPEND, None, "The files neither overlap as a window nor repeat each other as snapshots.")
    names = [column.name for column in draft.integration.layout.columns]
    fits = Counter(key for step in steps for key in step.keys)
    key = min(fits, key=lambda key: (not key, -fits[key], len(key), [*map(names.index, key)]))
    return _for_snapshots(files, key, repeats_rows=fits[_WHOLE_ROW] >= _MOST_FILES * len(steps))


def _for_snapshots(files: Sequence[FeedFile], key: Key, *, repeats_rows: bool) -> Fit:
    named = " with ".join(f"`{name}`" for name in key)
    seen = f"{named} is unique in each file, and most of its values" if named else "Most rows of each file"
    seen += " come again in the next"
    names = {file.name for file in files}
    if all(file.day for file in files):
        if len({file.day for file in files}) == len(names):
            return Fit(Strategy.REPLACE_PARTITIONS, DAY, f"{seen}, so each file is the snapshot of its day.")
        return Fit(Strategy.APPEND, None, f"{seen}, but one day has several files, so none is its whole snapshot.")
    if len(names) > 1 and not repeats_rows:
        # One file from each shop lists the same products, and replacing would keep only the last shop.
        return Fit(Strategy.APPEND, None, f"{seen}, but the files have other names and other rows, so all are kept.")
    return Fit(Strategy.REPLACE, None, f"{seen}, so each file is a snapshot that takes the place of the last.")


def _first_rows(draft: Draft, file: FeedFile) -> pa.Table:
    batches: list[pa.RecordBatch] = []

    def keep(batch: pa.RecordBatch) -> None:
        if sum(kept.nbytes for kept in batches) < _BYTES_COMPARED:
            batches.append(batch)

    draft.read_under(draft.layout_of(file), file, keep)
    return pa.Table.from_batches(batches)


def _compare(draft: Draft, before: pa.Table, after: pa.Table) -> _FileChange:
    columns = [
        column
        for column in draft.integration.layout.columns
        if column.stored_type is not ColumnType.STRING_ARRAY
        and all(table[column.name].null_count < len(table) for table in (before, after))
    ]
    rows = _Rows(before, after, [column.name for column in columns])
    keys = list(rows.unique_keys([column.name for column in columns if column.stored_type not in _NO_KEY]))
    in_file = [column.name for column in columns if not column.from_path]
    comes_again = {key: rows.comes_again(key or in_file) for key in (*keys, _WHOLE_ROW)}
    step = _FileChange({column.name for column in columns if column.stored_type in DATED_TYPES}, set(), set(), set())
    if len(before) >= _FEWEST_ROWS_OF_A_SNAPSHOT:
        step.keys = {key for key, again in comes_again.items() if again.mean() >= _SHARE_OF_A_SNAPSHOT}
    for name in step.dated:
        old, new = (table[name].cast(pa.date32(), safe=False).cast(pa.int32()) for table in (before, after))
        old_days, new_days = old.fill_null(-(2**31)).to_numpy(), new.drop_null().to_numpy()
        replaced = np.isin(old_days, new_days)
        if not replaced.any():
            step.own_days.add(name)
            continue
        # A snapshot can lose its oldest row too, but its rows also change their dates or go from the middle.
        left_behind = old_days[~replaced]
        moves_on = len(left_behind) and left_behind.max() < new_days.min() and new_days.max() > old_days.max()
        # A key that comes again under a later date is a new row, and the old one would be lost.
        overlap_comes_again = moves_on and any(
            rows.comes_again([*(key or in_file), name])[replaced].mean() >= _SHARE_OF_A_WINDOW for key in comes_again
        )
        if overlap_comes_again and not (old.null_count or new.null_count):
            step.windows.add(name)
    return step


class _Rows:
    """The rows of two files, with a number for each distinct value of each column."""

    def __init__(self, before: pa.Table, after: pa.Table, names: Sequence[str]) -> None:
        self._before, self._split, self._count = before, len(before), len(before) + len(after)
        self._codes = {
            name: pa.concat_arrays([*before[name].chunks, *after[name].chunks])
            .dictionary_encode(null_encoding="encode")
            .indices.to_numpy()
            .astype(np.uint64)
            for name in names
        }

    def comes_again(self, key: Sequence[str]) -> np.ndarray:
        """Return, for each row of the first file, whether the second has its values in these columns."""
        old, new = self._hashes(key)
        return np.isin(old, new)

    def unique_keys(self, names: Sequence[str]) -> Iterator[Key]:
        distinct = {name: len(np.unique(self._hashes([name])[0])) for name in names}
        varied = sorted((name for name in names if distinct[name] > 1), key=lambda name: -distinct[name])
        lasting = [name for name in varied if self.comes_again([name]).any()]
        counters = {name for name in lasting if self._is_row_number(name)}
        pairs = combinations(sorted(lasting[:_COLUMNS_PAIRED]), 2)
        for key in (*((name,) for name in lasting), *pairs):
            # Row numbers come again in any feed, so they count only beside a column that nearly tells rows apart.
            has_proof = counters.isdisjoint(key) or any(2 * distinct[name] > self._split for name in {*key} - counters)
            if has_proof and all(len(np.unique(part)) >= _NEARLY_UNIQUE * len(part) for part in self._hashes(key)):
                yield key

    def _is_row_number(self, name: str) -> bool:
        values = self._before[name]
        if not pa.types.is_integer(values.type) or values.null_count:
            return False
        return values[0].as_py() in (0, 1) and bool((np.diff(values.to_numpy()) == 1).all())

    def _hashes(self, key: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        hashes = np.zeros(self._count, np.uint64)
        for name in key:
            hashes = (
                (hashes ^ (hashes >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + self._codes[name] + np.uint64(1)
            )
        return hashes[: self._split], hashes[self._split :]
