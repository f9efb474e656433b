"""Objects of any size in and out of a cloud bucket, a few pieces in memory at a time."""

import io
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, BinaryIO, Protocol, cast

from dropload.buckets.port import NewObject, ObjectVersion

PIECE = 8 * 1024 * 1024
"""Bytes in one request. An object up to this size takes a single one."""

_PIECES_AHEAD = 2


def pieces_of(size: int, fetch: Callable[[int, int], bytes]) -> Generator[bytes, None, None]:
    """Yield the pieces in order, fetched ahead of the reader. `fetch` takes the first and last byte's positions."""
    pool = ThreadPoolExecutor(_PIECES_AHEAD)
    ahead: deque[Future[bytes]] = deque()
    try:
        for start in range(0, size, PIECE):
            ahead.append(pool.submit(fetch, start, min(start + PIECE, size) - 1))
            if len(ahead) > _PIECES_AHEAD:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def reading(pieces: Generator[bytes, None, None]) -> Iterator[BinaryIO]:
    with closing(pieces), io.BufferedReader(_Reader(pieces)) as stream:
        yield stream


class _Reader(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._rest = memoryview(next(pieces, b""))  # so that opening a missing object fails
        self._failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._failure:  # a generator that has raised would pass for the end of the file
            raise self._failure
        if not self._rest:
            try:
                self._rest = memoryview(next(self._pieces, b""))
            except Exception as error:
                self._failure = error
                raise
        count = min(len(buffer), len(self._rest))
        buffer[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count


class PiecewiseUpload(Protocol):
    """An object that is sent in pieces and stays invisible until it is finished."""

    def send(self, piece: bytes) -> None: ...

    def finish(self) -> ObjectVersion: ...

    def cancel(self) -> None:
        """Abandon the upload. This never raises, since the service clears up what is left."""


@contextmanager
def writing(store_whole: Callable[[bytes], ObjectVersion], begin: Callable[[], PiecewiseUpload]) -> Iterator[NewObject]:
    writer = _Writer(begin)
    sink = cast(NewObject, writer)
    try:
        yield sink
        if writer.upload:
            writer.upload.send(bytes(writer.pending))
            sink.stored = writer.upload.finish()
        else:
            sink.stored = store_whole(bytes(writer.pending))
    except BaseException:
        if writer.upload:
            writer.upload.cancel()
        raise
    finally:
        writer.close()


class _Writer(io.RawIOBase):
    def __init__(self, begin: Callable[[], PiecewiseUpload]) -> None:
        self.pending = bytearray()
        self.upload: PiecewiseUpload | None = None
        self._begin = begin
        self._position = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        taken = 0
        while taken < len(view):
            if len(self.pending) == PIECE:
                self.upload = self.upload or self._begin()
                self.upload.send(bytes(self.pending))
                self.pending.clear()
            room = PIECE - len(self.pending)
            self.pending += view[taken : taken + room]
            taken += room
        self._position += len(view)
        return len(view)
