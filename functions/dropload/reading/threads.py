"""Sharing blocks among a few threads while keeping their order."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

import pyarrow as pa

from dropload.reading.codes import Refusal

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 4  # more could not be fed by the one thread that cuts and writes, and each holds a block
_MALLOC_OPTIONS = {-1: 64, -2: 16, -3: 32}  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, in MiB


class Alone(partial[Result]):
    """Work so large that nothing else may be in hand beside it."""


def in_order(work: Callable[[Item], Result], items: Iterator[Item]) -> Generator[Result]:
    """Do the work on threads, and yield the results in order.

    A refusal by `items` comes after the results before it. A lone item starts no thread.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MOST_WORKERS)
    pool = ThreadPoolExecutor(workers, "dropload-read")
    running: deque[Future[Result]] = deque()
    held: list[Item] = []
    refused = None
    try:
        while True:
            try:
                held.append(next(items))
            except StopIteration:
                break
            except Refusal as refusal:
                refused = refusal
                break
            if isinstance(held[-1], Alone):
                while running:
                    yield running.popleft().result()
                while held:
                    pa.default_memory_pool().release_unused()
                    yield work(held.pop(0))
            elif running or len(held) > 1:
                _keep_freed_memory()
                running.extend(pool.submit(work, item) for item in held)
                held.clear()
            if len(running) > workers + 1:
                yield running.popleft().result()
        yield from map(work, held)
        while running:
            yield running.popleft().result()
        if refused:
            raise refused
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning each block's arrays to the system, only to fault them in again for the next."""
    if platform.libc_ver()[0] == "glibc":
        for option, mib in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, mib << 20)
