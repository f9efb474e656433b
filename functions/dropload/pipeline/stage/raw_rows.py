"""Hashes of a file's rows as they were written, so that a file whose values cannot be typed can still be compared."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dropload.buckets.port import Bucket, ObjectVersion
from dropload.columns.arrays import text_bytes
from dropload.columns.typed import as_text
from dropload.core.scheme import Layout
from dropload.reading.codes import Refusal
from dropload.reading.file import read_file, tables_in
from dropload.reading.hashes import ODD, HashSampler, hashes_of
from dropload.reading.opening import Unpacker
from dropload.reading.table import Block

_SAMPLED_ROWS = 2**15


class RawRows:
    """Counts all the rows of some files, good and bad, and keeps a sample of their hashes."""

    def __init__(self, layout: Layout) -> None:
        self.count = 0
        self._samplers: list[HashSampler] = []  # One for each file.
        self._layout = replace(layout, extra_columns="ignore")

    def add_file(self, bucket: Bucket, name: str, stored: ObjectVersion, on_block: Callable[[], None]) -> bool:
        """Return False if the file cannot be read to its end, so that its rows cannot even be counted."""
        layouts = [self._layout]
        if self._layout.header:
            # A file whose header is wrong is read by the positions of its columns instead.
            layouts.append(replace(self._layout, header=False, skip_rows=self._layout.skip_rows + 1))
        for layout in layouts:
            try:
                count, sampler = self._read(bucket, name, stored, layout, on_block)
            except Refusal:
                continue
            self.count += count
            self._samplers.append(sampler)
            return True
        return False

    def share_held_of(self, other: "RawRows") -> float:
        """Return the share of the other's rows that these files have too."""
        limit = min(sampler.limit for sampler in (*self._samplers, *other._samplers))
        wanted = other._hashes_up_to(limit)
        shared = self._hashes_up_to(limit) & wanted
        del shared[0]  # Rows in which no cell could be read say nothing about each other.
        return shared.total() / max(wanted.total(), 1)

    def _hashes_up_to(self, limit: int) -> Counter[int]:
        found = Counter[int]()
        for sampler in self._samplers:
            sampler.lower_limit(limit)
            hashes, _, counts = sampler.sampled()
            found.update(dict(zip(hashes.tolist(), counts.tolist(), strict=True)))
        return found

    def _read(
        self, bucket: Bucket, name: str, stored: ObjectVersion, layout: Layout, on_block: Callable[[], None]
    ) -> tuple[int, HashSampler]:
        count, sampler = 0, HashSampler(_SAMPLED_ROWS)
        unpacker = Unpacker(layout.format, layout.pgp_key, layout.pgp_passphrase)
        with (
            bucket.open(stored) as stream,
            closing(unpacker.contents(stream, name, partial(bucket.open_seekable, stored))) as contents,
        ):
            for table in tables_in(contents, layout):
                for build_block in table.blocks:
                    on_block()
                    hashes = _row_hashes(build_block())
                    count += len(hashes)
                    sampler.add(hashes)
        sampler.sampled()  # This settles its limit.
        return count, sampler


def count_bad_rows(bucket: Bucket, name: str, stored: ObjectVersion, layout: Layout, now: datetime) -> int:
    with bucket.open(stored) as stream:
        verdict = read_file(stream, name, replace(layout, max_bad_rows=0), now=now, on_rows=lambda *_: None)
    return verdict.bad_rows


def _row_hashes(block: Block) -> NDArray[np.uint64]:
    """Sum the hashes of each row's filled cells, so that the order of the columns does not count."""
    total = np.zeros(len(block.lines), np.uint64)
    for cells in (cells for column in block.columns for cells in column if len(cells.values)):
        texts = as_text(cells.values).fill_null("")
        hashes = (hashes_of(texts) + ODD) * ODD
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.diff(text_bytes(texts)[1]) > 0
        total[slice(None) if cells.rows is None else cells.rows] += hashes
    return total
