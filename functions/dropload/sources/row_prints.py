"""Hashes of the rows that `append` has read lately. A table with no key cannot say which rows it already has."""

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import repeat
from uuid import uuid4

from dropload.buckets.port import STATE, Bucket
from dropload.config.model import Integration
from dropload.sources.cursor import Tally
from dropload.sources.port import Page
from dropload.sources.settings import SourceSettings
from dropload.state.drops import digest

MOST_ROWS = 1_000_000  # A day's prints are compared in memory.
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
        self._suffix = digest(source.id_column or "", self._hash(None).hex())

    def of(self, page: Page) -> list[bytes]:
        id_hashes = map(self._hash, page.ids) if page.ids else repeat(self._hash(None))
        rows = zip(*page.columns, strict=True)
        return [id_hash + self._hash(row) for id_hash, row in zip(id_hashes, rows, strict=False)]

    def noting(self, pages: Iterable[Page], prints: bytearray) -> Iterator[Page]:
        """Yield the pages, and add their rows' prints to `prints` until there are too many to store."""
        for page in pages:
            if len(prints) <= MOST_ROWS * _PRINT_BYTES:
                prints += b"".join(self.of(page))
            yield page

    def store(self, prints: bytes | bytearray) -> str:
        """Return the new object's name, or "" if there are no prints or too many."""
        if not 0 < len(prints) <= MOST_ROWS * _PRINT_BYTES:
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
        unmatched = Counter(stored[start : start + _PRINT_BYTES] for start in range(0, len(stored), _PRINT_BYTES))
        unknown: Counter[bytes] = Counter()
        for page in pages:
            for row_print in self.of(page):
                if unmatched[row_print]:
                    unmatched[row_print] -= 1
                else:
                    unknown[row_print] += 1
        # A row that has changed looks new, and only its id tells it from one. Rows with no id all share one.
        changed_ids = {row_print[:_HASH_BYTES] for row_print in +unmatched}
        new = Counter(
            {row_print: rows for row_print, rows in unknown.items() if row_print[:_HASH_BYTES] not in changed_ids}
        )
        recognizes_none = tally.rows and unmatched.total() == tally.rows and new == unknown
        return Counter() if recognizes_none else new

    def delete_unused(self, tallies: Iterable[Tally]) -> None:
        used = {tally.prints for tally in tallies}
        for stored in list(self._bucket.under(self._folder)):
            if stored.name not in used:
                self._bucket.delete(stored)

    def _read(self, tally: Tally) -> bytes:
        """Return nothing if the prints were not kept, or were made with another `id_column` or key."""
        found = self._bucket.get(tally.prints) if tally.prints.endswith(self._suffix) else None
        return found[0] if found else b""

    def _hash(self, value: object) -> bytes:
        return blake2b(ascii(value).encode(), digest_size=_HASH_BYTES, key=self._key).digest()
