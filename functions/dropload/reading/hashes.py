"""Hashes of typed values, and the sampler by which sets of rows are compared. Stored samples depend on both."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropload.columns.arrays import present, text_bytes
from dropload.reading.scan import ranges

Hashes = NDArray[np.uint64]

HIGHEST_HASH = 2**64 - 1
ODD = np.uint64(0x9E3779B97F4A7C15)


class Sampled(NamedTuple):
    """Each distinct pair of a hash and its owner, in order, and how often that pair came."""

    hashes: Hashes
    owners: NDArray[np.int32]
    counts: NDArray[np.int64]


class HashSampler:
    """Keeps every hash up to `limit`, which it halves to hold at most `most` of them.

    Whether a row is kept depends only on its hash, so two samples agree on each row below both their limits. Several
    owners, such as the parts of a zip, can share one sampler if they come in ascending order.
    """

    def __init__(self, most: int) -> None:
        self.limit = HIGHEST_HASH
        self._most = most
        self._pieces = [Sampled(np.empty(0, np.uint64), np.empty(0, np.int32), np.empty(0, np.int64))]
        self._held = 0

    def add(self, hashes: Hashes, owner: int = 0) -> None:
        kept = hashes[hashes <= np.uint64(self.limit)]
        self._pieces.append(Sampled(kept, np.full(len(kept), owner, np.int32), np.ones(len(kept), np.int64)))
        self._held += len(kept)
        if self._held > 2 * self._most:
            self._merge()

    def lower_limit(self, limit: int) -> None:
        self.limit = min(self.limit, limit)
        self._merge()

    def sampled(self) -> Sampled:
        """Return the sample. This may lower `limit`."""
        if len(self._pieces) > 1:
            self._merge()
        return self._pieces[0]

    def _merge(self) -> None:
        hashes, owners, counts = (np.concatenate(arrays) for arrays in zip(*self._pieces, strict=True))
        order = np.argsort(hashes, kind="stable" if owners.any() else None)
        hashes, owners, counts = hashes[order], owners[order], counts[order]
        is_first = np.ones(len(hashes), np.bool_)
        is_first[1:] = (hashes[1:] != hashes[:-1]) | (owners[1:] != owners[:-1])
        firsts = np.flatnonzero(is_first)
        hashes, owners, counts = hashes[firsts], owners[firsts], np.add.reduceat(counts, firsts)
        while (size := int(np.searchsorted(hashes, np.uint64(self.limit), "right"))) > self._most and self.limit:
            self.limit //= 2
        self._pieces, self._held = [Sampled(hashes[:size].copy(), owners[:size].copy(), counts[:size].copy())], size


def are_among(wanted: Hashes, ordered: Hashes) -> NDArray[np.bool_]:
    """Say for each wanted hash whether the ordered ones include it."""
    if not len(ordered):
        return np.zeros(len(wanted), np.bool_)
    found: NDArray[np.bool_] = ordered.take(np.searchsorted(ordered, wanted), mode="clip") == wanted
    return found


def hashes_of(values: pa.Array) -> Hashes:
    """Return a 64-bit hash of each value of a declared type."""
    if pa.types.is_list(values.type):
        values = pc.binary_join(values, "\0")
    elif pa.types.is_boolean(values.type):
        values = values.cast(pa.int32())
    if not len(values) or values.null_count == len(values):
        return np.zeros(len(values), np.uint64)
    if pa.types.is_string(values.type):
        hashes = _text_hashes(values)
    else:
        size = values.type.byte_width
        words = np.frombuffer(values.buffers()[1], f"u{min(size, 8)}", (values.offset + len(values)) * -(-size // 8))
        hashes = np.ones(len(values), np.uint64)
        for word in words.reshape(values.offset + len(values), -1)[values.offset :].T:
            hashes = mixed(hashes + word)
    return hashes * present(values) if values.null_count else hashes


def _text_hashes(texts: pa.Array) -> Hashes:
    """Sum each text's mixed words of eight bytes."""
    data, offsets = text_bytes(texts)
    padded = np.concatenate((data, np.zeros(8, np.uint8)))
    word_at = np.ndarray(len(data) + 1, "<u8", padded.data, strides=(1,))
    lengths = np.diff(offsets).astype(np.int64)
    counts = lengths // 8 + 1  # the last word is partly or wholly masked
    numbers = ranges(np.zeros_like(counts), counts)
    words = word_at[np.repeat(offsets[:-1], counts) + 8 * numbers]
    ends = np.cumsum(counts)
    words[ends - 1] &= (np.uint64(1) << (lengths % 8 * 8).astype(np.uint64)) - np.uint64(1)
    sums = np.add.reduceat(mixed(words + (numbers.astype(np.uint64) + np.uint64(1)) * ODD), ends - counts)
    return mixed(sums + lengths.astype(np.uint64))


def mixed(words: Hashes) -> Hashes:
    words = (words ^ (words >> np.uint64(32))) * ODD
    result: Hashes = (words ^ (words >> np.uint64(29))) * ODD
    return result
