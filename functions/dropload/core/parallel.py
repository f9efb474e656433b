"""Overlap calls that spend their time waiting for a service."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import TypeVar

THREADS = 16
SMALL_BYTES = 2**20
_SHORT_WAIT_SECONDS = 0.005

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Do the work and return the results in order. The first exception cancels what has not begun.

    Threads take over once the work has shown that it mostly waits. Where it does not, as in a local folder, they would
    double its cost by fighting over Python's interpreter lock.
    """
    results: list[R] = []
    began, cpu_before = time.perf_counter(), time.thread_time()
    for done, item in enumerate(items):
        worked = time.thread_time() - cpu_before
        waited = time.perf_counter() - began - worked
        if waited > max(worked, _SHORT_WAIT_SECONDS):
            with ThreadPoolExecutor(THREADS) as pool:
                return [*results, *pool.map(work, items[done:])]
        results.append(work(item))
    return results


def read_each(read: Callable[[T], R], items: Sequence[T], size_of: Callable[[T], int]) -> list[R]:
    """Read small files together, since they may mostly wait for the bucket, and large ones alone, on every core."""
    results: list[R] = []
    for small, group in groupby(items, lambda item: size_of(item) < SMALL_BYTES):
        alike = list(group)
        results += in_parallel(read, alike) if small else map(read, alike)
    return results
