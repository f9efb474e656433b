"""A chunk's marks as one bit for each byte. Where marks are dense, that is far quicker than listing their places."""

import numpy as np
from numpy.typing import NDArray

from dropload.reading.scan import Indices, present, view

Bits = NDArray[np.uint64]  # the first byte is the lowest bit


def bits_of(data: bytes, wanted: bytes) -> Bits:
    """Return where those bytes are, with room for one bit after the last byte."""
    bits = np.zeros(len(data) // 64 + 1, "<u8")
    for byte in present(data, wanted):
        packed = np.packbits(view(data) == byte, bitorder="little")
        bits.view(np.uint8)[: len(packed)] |= packed
    return bits


def just_after(bits: Bits) -> Bits:
    """Return the bytes just after the marked ones."""
    moved = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> np.uint64(63)
    return moved


def just_before(bits: Bits) -> Bits:
    moved = bits >> np.uint64(1)
    moved[:-1] |= bits[1:] << np.uint64(63)
    return moved


def between_pairs(bits: Bits) -> Bits:
    """Return the bytes from the first mark to just before the second, from the third to just before the fourth, and so
    on.
    """
    spread = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        spread ^= spread << np.uint64(shift)
    spread[1:] ^= -np.bitwise_xor.accumulate(spread[:-1] >> np.uint64(63))
    return spread


def count_before(bits: Bits, positions: Indices) -> Indices:
    counts = np.bitwise_count(bits)
    words = positions >> 6
    lower = bits.take(words) & ((np.uint64(1) << (positions & 63).astype(np.uint64)) - np.uint64(1))
    before: Indices = (np.cumsum(counts, dtype=np.int64) - counts).take(words) + np.bitwise_count(lower)
    return before
