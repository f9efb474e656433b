"""Hashes of the rows that a source gave lately. They show late rows that a count cannot, and which to append."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import repeat
from uuid import uuid4

from dropload.buckets.port import STATE, Bucket
from dropload.config.model import Integration, Strategy
from dropload.sources.cursor import Tally
from dropload.sources.port import Page
from dropload.sources.settings import SourceSettings
from dropload.state.drops import digest

MOST_ROWS = 1_000_000  # A day's prints are compared in memory.
MOST_ROWS_COMPARED = 100_000  # A larger day is only counted again, since reading it daily would take too long.
_HASH_BYTES = 8
_PRINT_BYTES = 2 * _HASH_BYTES  # A print is the hash of a row's id, and then that of the whole row.


class RowPrints:
    """The stored hashes of the rows that were pulled.

    Each tally names one object of them, which never changes, so it moves with the savepoint.
    """

    def __init__(self, bucket: Bucket, integration: Integration, source: SourceSettings) -> None:
        self._bucket = bucket
        self._folder = f"{STATE}prints/{integration.name}/"
        # With the key, a print cannot be used to guess an anonymized value.
        self._key = blake2b(integration.layout.anonymize_key or b"").digest()
        self._no_id = self._hash(None)
        self._appends = source.strategy is Strategy.APPEND
        self._key_names = [name.lower() for name in integration.key] if source.strategy is Strategy.UPSERT else []
        self._most_bytes = (MOST_ROWS if self._appends else MOST_ROWS_COMPARED) * _PRINT_BYTES
        kind = [] if self._appends else ["overwriting", *self._key_names]
        self._suffix = digest(source.id_column or "", self._no_id.hex(), *kind)

    def of(self, page: Page) -> list[bytes]:
        ids = self._ids_of(page)
        if ids and not self._appends:
            return [self._hash(row_id) + self._no_id for row_id in ids]  # Such a row may change, and stay the same row.
        id_hashes = map(self._hash, ids) if ids else repeat(self._no_id)
        rows = zip(*page.columns, strict=True)
        return [id_hash + self._hash(row) for id_hash, row in zip(id_hashes, rows, strict=False)]

    def noting(self, pages: Iterable[Page], prints: bytearray) -> Iterator[Page]:
        """Yield the pages, and add their rows' prints to `prints` until there are too many to store."""
        for page in pages:
            if len(prints) <= self._most_bytes:
                prints += b"".join(self.of(page))
            yield page

    def store(self, prints: bytes | bytearray) -> str:
        """Return the new object's name, or "" if there are no prints or too many."""
        if not 0 < len(prints) <= self._most_bytes:
            return ""
        name = f"{self._folder}{uuid4().hex}-{self._suffix}"
        self._bucket.put(name, bytes(prints), replacing=None)
        return name

    def join(self, earlier: Tally, later: Tally) -> str:
        if not (earlier.rows and later.rows):
            return earlier.prints or later.prints
        first, second = self._read(earlier), self._read(later)
        return self.store(first + second) if first and second else ""

    def never_read(self, tally: Tally, pages: Iterable[Page]) -> Counter[bytes]:
        """Return the prints of those rows that are sure not to have been read for this tally."""
        stored = self._read(tally)
        if tally.rows and not stored:
            return Counter()
        gone, unknown = self._difference(stored, pages)
        # A row that has changed looks new, and only its id tells it from one. Rows with no id all share one.
        new = _of_other_ids(unknown, {row_print[:_HASH_BYTES] for row_print in gone})
        recognizes_none = tally.rows and gone.total() == tally.rows and new == unknown
        return Counter() if recognizes_none else new

    def count_new(self, tally: Tally, pages: Iterable[Page]) -> int | None:
        """Count the rows that were not read for this tally, or return None if that cannot be told.

        A changed row with no id counts, since it cannot be told from a new one.
        """
        if not (stored := self._read(tally)):
            return None
        gone, unknown = self._difference(stored, pages)
        gone_ids = {row_print[:_HASH_BYTES] for row_print in gone}
        if gone.total() == tally.rows and gone_ids == {self._no_id}:
            return None  # Every row differs, as when the source has gained a column.
        return _of_other_ids(unknown, gone_ids - {self._no_id}).total()

    def delete_unused(self, tallies: Iterable[Tally]) -> None:
        used = {tally.prints for tally in tallies}
        for stored in list(self._bucket.under(self._folder)):
            if stored.name not in used:
                self._bucket.delete(stored)

    def _ids_of(self, page: Page) -> Sequence[object]:
        """Return what identifies each row: its `id_column`, or else its `key` if the source has those columns."""
        columns = dict(zip(map(str.lower, page.names), page.columns, strict=False))
        if page.ids or not self._key_names or not columns.keys() >= set(self._key_names):
            return page.ids
        return list(zip(*(columns[name] for name in self._key_names), strict=True))

    def _difference(self, stored: bytes, pages: Iterable[Page]) -> tuple[Counter[bytes], Counter[bytes]]:
        """Return the prints that only the stored ones have, and those that only the pages have."""
        unmatched = Counter(stored[start : start + _PRINT_BYTES] for start in range(0, len(stored), _PRINT_BYTES))
        unknown: Counter[bytes] = Counter()
        for page in pages:
            for row_print in self.of(page):
                if unmatched[row_print]:
                    unmatched[row_print] -= 1
                else:
                    unknown[row_print] += 1
        return +unmatched, unknown

    def _read(self, tally: Tally) -> bytes:
        """Return nothing if the prints were not kept, or were made with another `id_column` or key."""
        found = self._bucket.get(tally.prints) if tally.prints.endswith(self._suffix) else None
        return found[0] if found else b""

    def _hash(self, value: object) -> bytes:
        return blake2b(ascii(value).encode(), digest_size=_HASH_BYTES, key=self._key).digest()


def _of_other_ids(prints: Counter[bytes], id_hashes: set[bytes]) -> Counter[bytes]:
    return Counter({row_print: rows for row_print, rows in prints.items() if row_print[:_HASH_BYTES] not in id_hashes})
