"""The hashes of a drop's rows. Some are stored with each delivery, so how they are made is part of the state format.

The upper half of a hash comes cheaply from a few columns, and picks the rows of a large file that are hashed in full.
A NULL adds nothing to either half, and an INTEGER hashes like the NUMERIC of the same value.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh32_digest

from dropload.columns.arrays import numbers_of, present, text_bytes
from dropload.reading.hashes import HIGHEST_HASH, ODD, Hashes, HashSampler, are_among, hashes_of, mixed

LOWEST_KEPT = 64  # How many hashes the log itself holds.
ROWS_KEPT_WHOLE = 2**15
KEY_BYTES = 4

_MOST_HALVINGS = 4  # Beyond these, the sampler halves its own limit, by the distinct rows that it has seen.
_LOWER_HALF = np.uint64(2**32 - 1)
_BYTES_HASHED_TOGETHER = 2**21
_BITS_LOOKED_AT = 20
_MOST_FIXED_PICKING = 5
_FEWEST_PICKING = 3
_ENOUGH_COLUMNS_IN_0_2 = 3
_NUMERIC_SCALE = np.uint64(10**9)
_NOT_FIXED = (pa.string(), pa.bool_(), pa.list_(pa.string()))

ValueHashes = Callable[[pa.Array], Hashes]


@lru_cache(4096)
def column_key(name: str) -> bytes:
    """Return the few bytes that stand for a column in the log."""
    return xxh32_digest(name.lower().encode())


def keys_of(names: Iterable[str]) -> bytes:
    return b"".join(map(column_key, names))


def split_keys(keys: bytes) -> list[bytes]:
    return [keys[start : start + KEY_BYTES] for start in range(0, len(keys), KEY_BYTES)]


class HashedRows:
    """Some rows, of which each column is hashed at most once in each way."""

    def __init__(self, rows: pa.RecordBatch) -> None:
        self.rows = rows
        self._terms: dict[tuple[str, ValueHashes], Hashes] = {}

    def over(self, names: Iterable[str], value_hashes: ValueHashes, salt: np.uint64) -> Hashes:
        """Hash each row over the named columns, whose order does not count."""
        total = np.full(len(self.rows), salt)
        for name in names:
            if (name, value_hashes) not in self._terms:
                self._terms[name, value_hashes] = _terms_of(name, self.rows.column(name), value_hashes)
            total += self._terms[name, value_hashes]
        return _stirred(_stirred(total))

    def total(self, names: Iterable[str]) -> int:
        """Return the sum of the rows' hashes, which does not depend on their order."""
        return int(self.over(names, _whole_values, np.uint64(0)).sum())


class RowSampler:
    """Samples a drop's rows over some of its columns. A small drop is kept whole.

    Of a large drop it keeps the lowest hashes, and also looks for those that `sought` returns, so that a small earlier
    file is found anywhere in it.
    """

    def __init__(
        self, schema: pa.Schema, names: Sequence[str], salt: str, sought: Callable[[], Hashes], *, as_in_0_2: bool
    ) -> None:
        self.names = names
        self._salt, self._ask_sought = np.uint64(xxh3_64_intdigest(salt.encode())), sought
        self._picking = _picking_columns_in_0_2(schema) if as_in_0_2 else picking_columns(schema, names)
        self._cheap: ValueHashes = _last_words if as_in_0_2 else _value_ends
        self._whole: ValueHashes = hashes_of if as_in_0_2 else _whole_values
        self._sampler = HashSampler(ROWS_KEPT_WHOLE)
        self._sought: Hashes = np.empty(0, np.uint64)
        self._was_found = np.zeros(0, np.bool_)  # For each hash that is sought.
        self._is_sought = np.zeros(0, np.bool_)  # By the first bits of a hash.
        self._picked: list[tuple[pa.RecordBatch, Hashes]] = []  # With the upper halves of their hashes.
        self._picked_bytes = 0
        self._rows = ROWS_KEPT_WHOLE  # Only later rows are counted one by one.
        self._lowest_limit = 0  # This keeps enough hashes for the log.

    def add_first_rows(self, rows: HashedRows) -> None:
        """Take rows from among the first ROWS_KEPT_WHOLE."""
        self._sampler.add(self._completed(rows, rows.over(self._picking, self._cheap, self._salt)))

    def add_later_rows(self, rows: HashedRows) -> None:
        if self.is_whole:
            self._start_picking()
        self._rows += len(rows.rows)
        # Hashing a row in full is slow, so halve the share of rows that are picked each time that the drop doubles.
        halvings = min(((self._rows - 1) // ROWS_KEPT_WHOLE).bit_length(), _MOST_HALVINGS)
        if (limit := max(HIGHEST_HASH >> halvings, self._lowest_limit)) < self.limit:
            self._sampler.lower_limit(limit)
        upper = rows.over(self._picking, self._cheap, self._salt)
        is_picked = upper <= np.uint64(self._sampler.limit) | _LOWER_HALF
        if len(self._sought):
            is_picked |= self._is_sought[_first_bits(upper)]
        picked = np.flatnonzero(is_picked)
        self._picked.append((rows.rows.take(picked), upper[picked]))
        self._picked_bytes += self._picked[-1][0].get_total_buffer_size()
        if self._picked_bytes > _BYTES_HASHED_TOGETHER:
            self._hash_picked()

    def finish(self) -> None:
        self._hash_picked()
        self._is_sought = np.zeros(0, np.bool_)
        self._sampler.sampled()

    @property
    def is_whole(self) -> bool:
        return self._sampler.limit == HIGHEST_HASH

    @property
    def limit(self) -> int:
        return self._sampler.limit

    @property
    def hashes(self) -> Hashes:
        """The distinct hashes up to `limit`, in order."""
        return self._sampler.sampled().hashes

    @property
    def repeating(self) -> float:
        """The share of the rows that the drop has more than once."""
        counts = self._sampler.sampled().counts
        return round(float(counts[counts > 1].sum() / counts.sum()), 3) if len(counts) else 0

    @property
    def bytes_held(self) -> int:
        return sum(array.nbytes for array in (*self._sampler.sampled(), self._sought))

    def holds(self, hashes: Hashes) -> NDArray[np.bool_]:
        return are_among(hashes, self.hashes) | are_among(hashes, self._sought[self._was_found])

    def can_tell(self, hashes: Hashes) -> NDArray[np.bool_]:
        """Say for each hash whether the sample would hold it, if the drop had its row."""
        return (hashes <= np.uint64(self.limit)) | are_among(hashes, self._sought)

    def _start_picking(self) -> None:
        first = self.hashes
        self._lowest_limit = min(HIGHEST_HASH - 1, int(first[:LOWEST_KEPT][-1] | _LOWER_HALF))
        self._sought = np.sort(self._ask_sought())
        self._was_found = are_among(self._sought, first)
        self._is_sought = np.zeros(2**_BITS_LOOKED_AT, np.bool_)
        self._is_sought[_first_bits(self._sought)] = True

    def _hash_picked(self) -> None:
        if self._picked:
            rows, upper = zip(*self._picked, strict=True)
            hashes = self._completed(HashedRows(pa.concat_batches(rows)), np.concatenate(upper))
            self._sampler.add(hashes)
            if len(self._sought):
                self._was_found |= are_among(self._sought, np.sort(hashes[self._is_sought[_first_bits(hashes)]]))
            self._picked, self._picked_bytes = [], 0

    def _completed(self, rows: HashedRows, upper: Hashes) -> Hashes:
        return (upper & ~_LOWER_HALF) | (rows.over(self.names, self._whole, self._salt) & _LOWER_HALF)


def picking_columns(schema: pa.Schema, names: Sequence[str]) -> list[str]:
    """Choose the columns for the upper half of a hash. Texts cost the most, but the first one often names the row."""
    texts = [name for name in names if schema.field(name).type == pa.string()]
    fixed = [name for name in names if schema.field(name).type not in _NOT_FIXED]
    return [*fixed[:_MOST_FIXED_PICKING], *texts[: max(1, _FEWEST_PICKING - len(fixed))]]


def _picking_columns_in_0_2(schema: pa.Schema) -> list[str]:
    fixed = [field.name for field in schema if field.type not in _NOT_FIXED]
    return fixed if len(fixed) >= _ENOUGH_COLUMNS_IN_0_2 else list(schema.names)


def _terms_of(name: str, column: pa.Array, value_hashes: ValueHashes) -> Hashes:
    """Return what a column adds to each row's hash."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.uint64)
    seed = np.uint64(xxh3_64_intdigest(name.lower().encode()))
    terms = value_hashes(column) + seed
    terms *= seed | np.uint64(1)
    if column.null_count:
        terms *= present(column)
    return terms


def _whole_values(column: pa.Array) -> Hashes:
    return hashes_of(column) if column.type in _NOT_FIXED else mixed(_value_ends(column))


def _value_ends(column: pa.Array) -> Hashes:
    words = _last_words(column)
    return words * _NUMERIC_SCALE if pa.types.is_int64(column.type) else words


def _last_words(column: pa.Array) -> Hashes:
    """Return up to the last eight bytes of each value."""
    kind = column.type
    if pa.types.is_string(kind):
        data, offsets = text_bytes(column)
        before = np.ndarray(len(data) + 1, "<u8", np.concatenate([np.zeros(8, np.uint8), data]), strides=(1,))
        words: Hashes = before[offsets[1:]] >> ((8 - np.minimum(np.diff(offsets), 8)) << 3).astype(np.uint64)
        return words
    if pa.types.is_list(kind) or pa.types.is_boolean(kind):
        return np.zeros(len(column), np.uint64)
    if pa.types.is_decimal(kind):
        return np.frombuffer(column.buffers()[1], np.uint64)[2 * column.offset :: 2][: len(column)]
    return numbers_of(column, np.uint64) if kind.bit_width == 64 else numbers_of(column, np.uint32).astype(np.uint64)


def _first_bits(hashes: Hashes) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - _BITS_LOOKED_AT)).view(np.int64)


def _stirred(words: Hashes) -> Hashes:
    """Mix the bits of each word, in place."""
    words *= ODD
    words ^= words >> np.uint64(32)
    return words
