"""A chunk's marks as one bit for each byte. Where marks are dense, that is far quicker than listing their places."""

import numpy as np
from numpy.typing import NDArray

from dropload.reading.scan import Bytes, Indices, present, view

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
    words, from_there_on = positions >> 6, positions.astype(np.uint8) & 63
    before: Indices = np.cumsum(np.bitwise_count(bits), dtype=np.int32).take(words)
    before -= np.bitwise_count(bits.take(words) >> from_there_on)
    return before


def bits_at(places: Indices, words: int) -> Bits:
    marked = np.zeros(64 * words, np.bool_)
    marked[places] = True
    return np.packbits(marked, bitorder="little").view("<u8")


def places_of(bits: Bits | Bytes) -> Indices:
    """Return the marked places in order. This is quickest where few marks are within eight bytes of each other."""
    groups = np.flatnonzero(bits.view(np.uint8) != 0)
    left = bits.view(np.uint8).take(groups)
    found = []
    while True:  # Each round takes the lowest bit that is left in each group of eight.
        below = left - np.uint8(1)
        places = groups << 3
        places += np.bitwise_count(below & ~left)
        found.append(places)
        left &= below
        if not left.any():
            return places if len(found) == 1 else np.sort(np.concatenate(found), kind="stable")
        has_more = np.flatnonzero(left != 0)
        groups, left = groups.take(has_more), left.take(has_more)
