"""Searching the documents of many deliveries' hashes, in flat memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dropload.core.parallel import in_parallel
from dropload.guards.row_hashes import RowSampler
from dropload.reading.hashes import Hashes

_READ_TOGETHER = 32  # A document has up to 256 KiB.
_FEWEST_KEPT = 2048  # So many hashes of a document serve any drop that has a thirtieth of its rows.
_MOST_KEPT = 2**22  # Of all documents together, which is 32 MiB.


class Wanted(NamedTuple):
    document: str
    hashes: int  # So many of its lowest.


class _Kept(NamedTuple):
    lowest: Hashes
    is_whole: bool


class StoredHashes:
    """Keeps the lowest hashes of each document that it has read, so that the drops of one run share the reading."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._kept: dict[str, _Kept] = {}
        self._room = _MOST_KEPT

    def hits(self, wanted: Sequence[Wanted], sampler: RowSampler) -> Iterator[int]:
        """Yield, for each document, how many of its wanted hashes the sampled drop has."""
        for start in range(0, len(wanted), _READ_TOGETHER):
            lowest = self._lowest(wanted[start : start + _READ_TOGETHER])
            found = np.flatnonzero(sampler.holds(np.concatenate(lowest)))
            yield from np.diff(np.searchsorted(found, np.cumsum([0, *map(len, lowest)]))).tolist()

    def _lowest(self, wanted: Sequence[Wanted]) -> list[Hashes]:
        unread = {name: count for name, count in wanted if not self._has(name, count)}
        fresh = {}
        for name, stored in zip(unread, in_parallel(self._read, list(unread)), strict=True):
            fresh[name] = np.frombuffer(stored, "<u8")
            # Keeping twice what is wanted spares a run of ever smaller drops most of its reading.
            self._keep(name, fresh[name], max(2 * unread[name], _FEWEST_KEPT))
        return [(fresh[name] if name in fresh else self._kept[name].lowest)[:count] for name, count in wanted]

    def _has(self, name: str, count: int) -> bool:
        kept = self._kept.get(name)
        return kept is not None and (kept.is_whole or len(kept.lowest) >= count)

    def _keep(self, name: str, hashes: Hashes, count: int) -> None:
        more = len(hashes[:count]) - (len(self._kept[name].lowest) if name in self._kept else 0)
        if more <= self._room:
            self._room -= more
            self._kept[name] = _Kept(hashes[:count].copy(), count >= len(hashes))
