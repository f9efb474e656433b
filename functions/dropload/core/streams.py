"""Wrappers for streams: one that watches the bytes, and one that keeps its faults apart from a parser's."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast


def watched(stream: Any, on_block: Callable[[memoryview], None]) -> BinaryIO:
    """Return a forward-only stream of the same bytes, which calls `on_block` with each block that is read."""
    return io.BufferedReader(_Watched(stream, on_block))


class _Watched(io.RawIOBase):
    def __init__(self, stream: Any, on_block: Callable[[memoryview], None]) -> None:
        self._stream = stream
        self._on_block = on_block

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._on_block(memoryview(buffer)[:count])
        return count


def shielded(stream: Any) -> BinaryIO:
    """Wrap a stream for a library that would take a lost connection for a corrupt file. See `unshielding`."""
    return cast(BinaryIO, _Shielded(stream))


@contextmanager
def unshielding() -> Iterator[None]:
    """Raise again, unchanged, any error that a shielded stream met inside this block."""
    try:
        yield
    except _StreamFault as wrapped:
        raise wrapped.fault from wrapped.fault.__cause__


class _StreamFault(Exception):
    def __init__(self, fault: Exception) -> None:
        self.fault = fault


class _Shielded(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        """Seek without the shield.

        A seek moves no bytes, so it fails only where the file holds an impossible offset.
        """
        position: int = self._stream.seek(offset, whence)
        return position

    def read(self, size: int = -1) -> bytes:
        try:
            data: bytes = self._stream.read(size)
        except Exception as fault:
            raise _StreamFault(fault) from None
        return data
