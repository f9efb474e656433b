"""A seekable stream over an object in a cloud bucket, which fetches only the ranges that are read."""

import io
from collections import OrderedDict
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from dropload.buckets import streams

_BLOCKS_IN_A_PIECE = 32
# Parquet's columns are read side by side, so each needs a block of its own. This many take 64 MiB.
_BLOCKS_KEPT = 256


def seeking(size: int, fetch: Callable[..., bytes]) -> AbstractContextManager[BinaryIO]:
    """Open a seekable stream. `fetch` takes the first and last byte's positions, or nothing for the whole object."""
    if size <= streams.PIECE:
        return io.BytesIO(fetch())
    return io.BufferedReader(_Ranges(size, fetch))


class _Ranges(io.RawIOBase):
    def __init__(self, size: int, fetch: Callable[..., bytes]) -> None:
        self._size, self._fetch = size, fetch
        self._block_size = streams.PIECE // _BLOCKS_IN_A_PIECE
        self._last_block = (size - 1) // self._block_size
        self._blocks: OrderedDict[int, bytes] = OrderedDict()  # The least recently read comes first.
        self._fetched = range(0)
        self._position = 0
        # Zip and Parquet keep their index at the end. Fetching it now makes opening a missing object fail.
        self._fetch_blocks(self._last_block, 1)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError("A position cannot lie before the start of the file.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, offset = divmod(self._position, self._block_size)
        if number not in self._blocks:
            wanted = (offset + len(buffer) - 1) // self._block_size + 1
            # A reader that goes straight on gets twice as much each time.
            ahead = 2 * len(self._fetched) if number == self._fetched.stop else 1
            self._fetch_blocks(number, min(max(wanted, ahead), _BLOCKS_IN_A_PIECE))
        self._blocks.move_to_end(number)
        part = memoryview(self._blocks[number])[offset : offset + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def close(self) -> None:
        self._blocks.clear()
        super().close()

    def _fetch_blocks(self, first: int, most: int) -> None:
        stop = min(first + most, self._last_block + 1)
        numbers = range(first, next((number for number in range(first, stop) if number in self._blocks), stop))
        content = self._fetch(first * self._block_size, min(numbers.stop * self._block_size, self._size) - 1)
        for place, number in enumerate(numbers):
            self._blocks[number] = content[place * self._block_size : (place + 1) * self._block_size]
        self._fetched = numbers
        while len(self._blocks) > _BLOCKS_KEPT:
            self._blocks.popitem(last=False)
