"""What comes twice in one file: a value of a `unique` column, or the rows of a part or sheet."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import booleans_of, present
from dropload.columns.typed import as_text
from dropload.reading import limits
from dropload.reading.hashes import HashSampler, hashes_of, mixed
from dropload.reading.scan import Indices

_HELD_BYTES = 8 * limits.MIB
_BUCKET_BITS = 8
_SAMPLED_ROWS = 1 << 17
_FEWEST_TO_OVERLAP = 3


class Repeated(NamedTuple):
    place: int
    first_place: int
    text: str


class UniqueValues:
    """Finds repeats exactly. Values that outgrow memory go to a file in buckets by hash, each searched by itself."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._spills: list[list[int]] = []  # where each bucket starts in the file, and where the last one ends

    def add(self, values: pa.Array, places: Indices) -> None:
        """Take more values, whose `places` ascend from call to call. NULL is no value."""
        if pa.types.is_floating(values.type):
            values = pc.add(values, 0.0)  # which makes -0.0 the same as 0.0
        batch = pa.record_batch([values, pa.array(places, pa.int64())], ["value", "place"])
        self._held.append(batch.filter(booleans_of(present(values))) if values.null_count else batch)
        self._held_bytes += batch.nbytes
        if self._held_bytes > _HELD_BYTES:
            self._spill()

    def repeats(self, most: int) -> tuple[int, list[Repeated]]:
        """Return how many values come again, and the first of them."""
        count = 0
        found: list[Repeated] = []
        for bucket in self._buckets():
            values, places = bucket.column("value"), bucket.column("place").to_numpy()
            encoded = values.dictionary_encode()
            if len(encoded.dictionary) == len(values):
                continue
            codes = encoded.indices.to_numpy()
            firsts = np.unique(codes, return_index=True)[1][codes]
            again = np.flatnonzero(firsts != np.arange(len(codes)))
            count += len(again)
            again = again[:most]
            texts = pc.utf8_slice_codeunits(as_text(values.take(again)), 0, 200).to_pylist()
            found = sorted([*found, *map(Repeated, places[again].tolist(), places[firsts[again]].tolist(), texts)])[
                :most
            ]
        return count, found

    def _spill(self) -> None:
        self._file = file = self._file or self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        batch = pa.concat_batches(self._held)
        self._held, self._held_bytes, self._schema = [], 0, batch.schema
        buckets = (hashes_of(batch.column("value")) >> np.uint64(64 - _BUCKET_BITS)).astype(np.uint8)
        batch = batch.take(np.argsort(buckets, kind="stable"))
        starts = [file.tell()]
        for start, stop in pairwise([0, *np.cumsum(np.bincount(buckets, minlength=1 << _BUCKET_BITS)).tolist()]):
            file.write(batch.slice(start, stop - start).serialize())
            starts.append(file.tell())
        self._spills.append(starts)

    def _buckets(self) -> Iterator[pa.RecordBatch]:
        if not self._file:
            yield from [pa.concat_batches(self._held)] if self._held else []
            return
        if self._held:
            self._spill()
        for bucket in range(1 << _BUCKET_BITS):
            pieces = []
            for starts in self._spills:
                self._file.seek(starts[bucket])
                data = pa.py_buffer(self._file.read(starts[bucket + 1] - starts[bucket]))
                pieces.append(pa.ipc.read_record_batch(data, self._schema))
            yield pa.concat_batches(pieces)


class PartRows:
    """Compares the typed rows of a file's parts or sheets."""

    def __init__(self) -> None:
        self._sampler = HashSampler(_SAMPLED_ROWS)
        self._wholes: dict[int, tuple[int, int]] = {}  # Each part's number of rows, and the sum of their hashes.

    def add(self, part: int, rows: pa.RecordBatch) -> None:
        hashes = np.zeros(len(rows), np.uint64)
        for column in rows.columns:
            hashes = mixed(hashes + hashes_of(column))
        count, total = self._wholes.get(part, (0, 0))
        self._wholes[part] = count + len(rows), (total + int(hashes.sum())) % 2**64
        self._sampler.add(hashes, part)

    def repeating(self) -> Sequence[int]:
        """Return two parts that are alike, or of which one has most of its rows in others. Otherwise return none."""
        first_with: dict[tuple[int, int], int] = {}
        for part, whole in self._wholes.items():
            if first_with.setdefault(whole, part) != part:
                return first_with[whole], part
        if len(self._wholes) < 2:
            return ()
        hashes, parts, counts = self._sampler.sampled()
        if 10 * len(hashes) < 9 * counts.sum():
            return ()  # Rows that repeat within a part may rightly come in several.
        pairs = np.flatnonzero(hashes[1:] == hashes[:-1])
        sizes = np.bincount(parts)
        shared = np.bincount(parts[np.union1d(pairs, pairs + 1)], minlength=len(sizes))
        for part in np.flatnonzero((2 * shared > sizes) & (shared >= _FEWEST_TO_OVERLAP))[:1].tolist():
            at = pairs[(parts[pairs] == part) | (parts[pairs + 1] == part)][0]
            return int(parts[at]), int(parts[at + 1])
        return ()
