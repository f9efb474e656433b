"""A reading position in every text of a column at once."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dropload.columns.arrays import Bytes, Integers, Mask, numbers_of, only, present, text_bytes

T = TypeVar("T")

_LONGEST_TEXT = 250
_LOWER_CASE = np.uint8(0x20)


class TextCursor:
    """A row that meets the wrong text stops being `alive`. One that runs past its end is caught by `finish`."""

    def __init__(self, texts: pa.Array) -> None:
        self._data, offsets = text_bytes(texts)
        self._at = offsets[:-1].astype(np.intp)
        self._end = offsets[1:].astype(np.intp)
        lengths = self._end - self._at
        self.alive: Mask = present(texts) & (lengths > 0) & (lengths <= _LONGEST_TEXT)

    def finish(self) -> Mask:
        return self.alive & np.equal(self._at, self._end)

    def literal(self, text: str) -> None:
        expected = text.encode()
        for ahead, byte in enumerate(expected):
            self.alive &= self._peek(ahead) == byte
        self._at += len(expected)

    def optional(self, choices: bytes, rows: Mask) -> Mask:
        """Consume one of the bytes in those rows that have one next, and return which rows did."""
        byte = self._peek(0)
        found: Mask = np.logical_or.reduce([byte == choice for choice in choices]) & rows
        if found.any():
            found &= self._at < self._end
            self._at += found
        return found

    def follows(self, choices: bytes) -> Mask:
        """Return the rows whose last byte read is one of these."""
        return np.isin(self._data.take(self._at - 1, mode="clip"), list(choices))

    def skip_blanks(self) -> None:
        while self.optional(b" \t", self.alive).any():
            pass

    def digits(self, most: int, rows: Mask | None = None) -> tuple[Integers, Bytes]:
        """Read the next digits, nine at most, and return their value and how many there were."""
        room = (self._end - self._at).astype(np.int16)
        in_digits = self.alive.copy() if rows is None else self.alive & rows
        value, count = np.zeros(len(room), np.int32), np.zeros(len(room), np.uint8)
        for ahead in range(most if in_digits.any() else 0):
            digit = self._peek(ahead) - np.uint8(ord("0"))
            in_digits &= (digit < 10) & (room > ahead)
            if not in_digits.any():
                break
            step = in_digits.view(np.uint8)
            value *= step * np.uint8(9) + np.uint8(1)
            value += digit * step
            count += step
        self._at += count
        return value, count

    def word(self, words: tuple[str, ...]) -> Integers:
        """Read the next word, whole or cut to three letters and in any letter case, and return its index."""
        by_stem, letters, lengths = _word_tables(words)
        stem = min(3, letters.shape[0])
        key = np.zeros(len(self._at), np.int16)
        for ahead in range(stem):
            letter = (self._peek(ahead) | _LOWER_CASE) - np.uint8(ord("a"))
            self.alive &= letter < 26
            key = key * np.int16(32) + (letter & np.uint8(31))
        index: Integers = by_stem.take(key)
        self.alive &= index >= 0
        length = lengths.take(index)
        whole = self.alive & (length > stem) & (self._at + length <= self._end)
        for ahead in range(stem, letters.shape[0]):
            if not whole.any():
                break
            whole &= (length <= ahead) | (self._peek(ahead) | _LOWER_CASE == letters[ahead].take(index))
        self._at += stem + whole * (length - stem)
        return index

    def before_a_digit(self, most: int) -> Integers:
        """Count the bytes, up to `most`, that come before each row's next digit."""
        digits = np.append(np.flatnonzero(self._data - np.uint8(ord("0")) < 10), len(self._data))
        ahead: Integers = digits.take(np.searchsorted(digits, self._at), mode="clip") - self._at
        return ahead.clip(0, most)

    def distinct(
        self, most: Integers | int, read: Callable[[bytes], tuple[T, int] | None]
    ) -> tuple[Integers, Sequence[T]]:
        """Call `read` once for each different text of up to `most` bytes ahead, to get its meaning and length.

        Returns the different meanings, and each living row's index into them.
        """
        bounds = np.empty(2 * len(self._at) + 1, np.int32)
        bounds[0:-1:2] = np.minimum(self._at, self._end)
        bounds[1::2] = np.minimum(self._at + most, self._end)
        bounds[-1] = bounds[-2]
        wanted = np.zeros(len(bounds) - 1, np.bool_)
        wanted[::2] = self.alive
        pieces = pa.Array.from_buffers(pa.binary(), len(wanted), [None, pa.py_buffer(bounds), pa.py_buffer(self._data)])
        encoded = only(pieces, wanted).dictionary_encode()
        meanings: dict[T, int] = {}
        table = np.full((2, len(encoded.dictionary) + 1), -1, np.int32)
        for index, piece in enumerate(encoded.dictionary.to_pylist()):
            if found := read(piece):
                table[:, index] = meanings.setdefault(found[0], len(meanings)), found[1]
        indices, lengths = table.take(numbers_of(encoded.indices, np.int32)[::2], axis=1, mode="clip")
        self.alive &= indices >= 0
        self._at += lengths * self.alive
        return indices * self.alive, list(meanings)

    def _peek(self, ahead: int) -> Bytes:
        return self._data[min(ahead, len(self._data) - 1) :].take(self._at, mode="clip")


@cache
def _word_tables(words: tuple[str, ...]) -> tuple[Integers, Bytes, Integers]:
    by_stem = np.full(32**3, -1, np.int16)
    letters = np.zeros((max(map(len, words)), len(words)), np.uint8)
    for index, word in enumerate(words):
        spelling = word.lower().encode()
        by_stem[sum((byte - ord("a")) * 32**place for place, byte in enumerate(reversed(spelling[:3])))] = index
        letters[: len(spelling), index] = list(spelling)
    return by_stem, letters, np.array([len(word) for word in words], np.int16)
