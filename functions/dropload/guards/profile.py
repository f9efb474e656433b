"""What the guards learn of a drop while it is read: a sample of its rows' hashes, its JSON keys and its currencies.

Hashes are stored with each delivery, so how they are made is part of the state format. The upper half of a hash is
cheap to work out, and picks the rows of a large file that are hashed in full.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from dropload.columns.arrays import numbers_of, present, text_bytes
from dropload.core.problems import Problem
from dropload.reading.repeats import hashes_of
from dropload.reading.verdict import Keys, Verdict
from dropload.state.deliveries import Traits
from dropload.state.drops import digest

Hashes = NDArray[np.uint64]

SAMPLE_SIZE = 32
_ROWS_KEPT_WHOLE = 2**15
_LATER_ROWS_KEPT = 2**64 // 64  # those whose hash is below this
_ALL = 2**64 - 1
_LOWER_HALF = np.uint64(2**32 - 1)
_BYTES_HASHED_TOGETHER = 2**20
_BITS_LOOKED_AT = 20
_ENOUGH_COLUMNS = 3
_NOT_FIXED = (pa.string(), pa.bool_(), pa.list_(pa.string()))
_MOST_KEYS = 100
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Observer:
    """Watches the files of one drop being read. With a `salt`, rows equal only those that have the same."""

    def __init__(self, *, hashes_rows: bool, salt: str = "") -> None:
        self.keys: Keys | None = None
        self.swallowed_rows: Problem | None = None
        self._currencies: dict[str, str] = {}
        self._hashes_rows, self._salt = hashes_rows, np.uint64(xxh3_64_intdigest(salt.encode()))
        self.earlier_samples: Callable[[], list[bytes]] = list  # asked only for a large file
        self._looked_for = np.zeros(0, np.bool_)  # by the first bits of a hash; rows that have these are kept too
        self._chosen_bytes = self._rows = 0
        self._kept: list[Hashes] = []
        self._chosen: list[tuple[pa.RecordBatch, Hashes]] = []  # with the upper halves of their hashes
        self._complete_below = _ALL  # every row with a lower hash has been kept

    def add_rows(self, rows: pa.RecordBatch) -> None:
        if not self._hashes_rows:
            return
        if (whole := _ROWS_KEPT_WHOLE - self._rows) > 0:
            first = rows.slice(0, whole)
            self._kept.append(self._hashed(first, self._rough(first)))
        self._rows += len(rows)
        if self._rows <= _ROWS_KEPT_WHOLE:
            return
        if self._complete_below == _ALL:
            lowest = _distinct(self._hashes)[:SAMPLE_SIZE]
            self._complete_below = min(_ALL - 1, max(_LATER_ROWS_KEPT, int(lowest[-1] | _LOWER_HALF)))
            known = np.frombuffer(b"".join(self.earlier_samples()), "<u8")
            if len(known := known[known > np.uint64(self._complete_below)]):
                self._looked_for = np.zeros(2**_BITS_LOOKED_AT, np.bool_)
                self._looked_for[_first_bits(known)] = True
        later = rows.slice(max(whole, 0))
        rough = self._rough(later)
        chosen = np.flatnonzero(self._is_kept(rough))
        self._chosen.append((later.take(chosen), rough[chosen]))
        self._chosen_bytes += self._chosen[-1][0].get_total_buffer_size()
        if self._chosen_bytes > _BYTES_HASHED_TOGETHER:
            self._hash_chosen()

    def add_verdict(self, verdict: Verdict) -> None:
        self.swallowed_rows = self.swallowed_rows or verdict.swallowed_rows
        self._currencies |= verdict.currencies
        if (new := verdict.keys) and verdict.rows:
            old = self.keys or new
            self.keys = Keys(
                old.declared_in_all & new.declared_in_all,
                old.declared_in_some | new.declared_in_some,
                old.others_in_all & new.others_in_all,
                old.others_in_some | new.others_in_some,
            )

    def traits(self) -> Traits:
        """Call it once, after the last file."""
        self._hash_chosen()
        _, counts = np.unique(self._hashes[:_ROWS_KEPT_WHOLE], return_counts=True)
        self._kept = [_distinct(self._hashes)]
        others = self.keys.others_in_some if self.keys else None
        return Traits(
            sample=self._kept[0][:SAMPLE_SIZE].astype("<u8").tobytes(),
            repeating=round(float(counts[counts > 1].sum() / counts.sum()), 3) if len(counts) else 0,
            keys_in_all=tuple(sorted(self.keys.declared_in_all)) if self.keys else (),
            other_keys=None if others is None or len(others) > _MOST_KEYS else tuple(sorted(map(key_hash, others))),
            currencies=self._currencies,
        )

    @property
    def bytes_held(self) -> int:
        return sum(array.nbytes for array in (*self._kept, self._looked_for))

    def overlaps(self, samples: "Samples") -> Iterator[tuple[int, int, int]]:
        """Yield each earlier drop of whose sample most is here: its position, the hashes found, and those sought."""
        (hashes,), wanted = self._kept, samples.hashes
        if not len(hashes) or not len(wanted):
            return
        found = hashes.take(np.searchsorted(hashes, wanted), mode="clip") == wanted
        if not found.any():
            return
        # Of a large file's later rows only some were kept, so a hash that would not have been proves nothing.
        certain = self._is_kept(wanted)

        def count(mask: NDArray[np.bool_] | slice) -> NDArray[np.intp]:
            return np.bincount(samples.owners[mask], minlength=samples.count)

        enough = count(certain) >= 3
        hits = np.where(enough, count(found & certain), count(found))
        tried = np.where(enough, count(certain), count(slice(None)))
        for place in np.flatnonzero(2 * hits > tried):
            yield int(place), int(hits[place]), int(tried[place])

    def _hash_chosen(self) -> None:
        if self._chosen:
            rows, rough = zip(*self._chosen, strict=True)
            self._kept.append(_distinct(self._hashed(pa.concat_batches(rows), np.concatenate(rough))))
            self._chosen, self._chosen_bytes = [], 0

    def _is_kept(self, hashes: Hashes) -> NDArray[np.bool_]:
        low = hashes <= np.uint64(self._complete_below)
        return low | self._looked_for[_first_bits(hashes)] if len(self._looked_for) else low

    @property
    def _hashes(self) -> Hashes:
        return np.concatenate(self._kept) if self._kept else np.empty(0, np.uint64)

    def _rough(self, rows: pa.RecordBatch) -> Hashes:
        # Texts cost the most, and a few numbers or times tell rows apart well enough.
        fixed = [field.name for field in rows.schema if field.type not in _NOT_FIXED]
        return _row_hashes(rows.select(fixed) if len(fixed) >= _ENOUGH_COLUMNS else rows, self._salt, _last_word)

    def _hashed(self, rows: pa.RecordBatch, rough: Hashes) -> Hashes:
        return (rough & ~_LOWER_HALF) | (_row_hashes(rows, self._salt, hashes_of) & _LOWER_HALF)


class Samples:
    """The samples of several earlier drops, laid out to be searched at once."""

    def __init__(self) -> None:
        self.count = 0
        self.hashes: Hashes = np.empty(0, np.uint64)
        self.owners: NDArray[np.intp] = np.empty(0, np.intp)

    def extend(self, samples: list[bytes]) -> None:
        places = np.repeat(np.arange(self.count, self.count + len(samples)), [len(sample) // 8 for sample in samples])
        self.hashes = np.concatenate([self.hashes, np.frombuffer(b"".join(samples), "<u8")])
        self.owners = np.concatenate([self.owners, places.astype(np.intp)])
        self.count += len(samples)

    def forget_before(self, place: int) -> None:
        start = np.searchsorted(self.owners, place)
        self.hashes, self.owners = self.hashes[start:], self.owners[start:]


def key_hash(key: str) -> str:
    """Hash an undeclared key, since it may itself be somebody's data."""
    return digest(key)[:8]


def _row_hashes(rows: pa.RecordBatch, salt: np.uint64, value_hashes: Callable[[pa.Array], Hashes]) -> Hashes:
    """Hash each row so that a NULL adds nothing, and the order of the columns does not count."""
    total = np.full(len(rows), salt)
    for name, column in zip(rows.schema.names, rows.columns, strict=True):
        if column.null_count == len(column):
            continue
        seed = np.uint64(xxh3_64_intdigest(name.lower().encode()))
        hashes = value_hashes(column) + seed
        hashes *= seed | np.uint64(1)
        if column.null_count:
            hashes *= present(column)
        total += hashes
    return _stirred(_stirred(total))


def _last_word(column: pa.Array) -> Hashes:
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


def _distinct(hashes: Hashes) -> Hashes:
    """Return the distinct hashes in order. `np.unique` takes ten times as long."""
    ordered = np.sort(hashes)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _first_bits(hashes: Hashes) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - _BITS_LOOKED_AT)).view(np.int64)


def _stirred(words: Hashes) -> Hashes:
    """Mix the bits of each word, in place."""
    words *= _ODD
    words ^= words >> np.uint64(32)
    return words
