"""Overlap calls that spend their time waiting for a service."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import TypeVar

THREADS = 16
SMALL_BYTES = 2**20

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Do the work on threads and return the results in order. The first exception cancels what has not begun."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def read_each(read: Callable[[T], R], items: Sequence[T], size_of: Callable[[T], int]) -> list[R]:
    """Read small files together, since they mostly wait for the bucket, and large ones alone, on every core."""
    results: list[R] = []
    for small, group in groupby(items, lambda item: size_of(item) < SMALL_BYTES):
        alike = list(group)
        results += in_parallel(read, alike) if small else map(read, alike)
    return results
