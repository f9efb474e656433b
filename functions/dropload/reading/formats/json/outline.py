"""The outline of some JSON: where its outermost values begin and end, and which bytes lie directly in them."""

from dataclasses import dataclass

import numpy as np

from dropload.reading import limits
from dropload.reading.bits import Bits, between_pairs, bits_at, bits_of, just_after, places_of
from dropload.reading.scan import NONE, Bytes, Indices, view

QUOTE, COMMA, OPEN_OBJECT, CLOSE_OBJECT = b'",{}'

WINDOW = limits.MIB // 64  # Words of bits taken in one step, so that a long row's brackets are never all listed.


@dataclass(frozen=True)
class JsonOutline:
    data: bytes
    buffer: Bytes  # see `terminated`
    backslashes: Bits
    brackets: Indices  # that lead to or from depth 0
    depths: Indices  # after each of them
    around_values: Bits  # the bytes outside strings at depth 0
    in_values: Bits  # those at depth 1
    is_flat: bool  # no outermost value holds a list or an object
    too_deep: int | None  # where the limit on depth is first passed

    def outer_commas(self) -> Indices:
        return places_of(bits_of(self.data, b",") & self.around_values)


def terminated(data: bytes) -> Bytes:
    """Return the data with a last byte that is no space, at which `skip` stops in either direction."""
    return view(data + b"\0")


def outline(data: bytes, buffer: Bytes | None = None, *, objects: int | None = None) -> JsonOutline:
    """Find the structure of JSON data, which starts outside any string and need not be valid.

    If it is known to be so many `objects` and only space besides, their own brackets may be left out.
    """
    buffer = terminated(data) if buffer is None else buffer
    backslashes = bits_of(data, b"\\")
    outside_strings = ~between_pairs(_quotes(data, backslashes))
    opening = bits_of(data, b"{[") & outside_strings
    if np.bitwise_count(opening).sum() == objects:
        return JsonOutline(data, buffer, backslashes, NONE, NONE, np.zeros_like(opening), outside_strings, True, None)
    all_brackets = opening | bits_of(data, b"}]") & outside_strings
    outer_bits, inner_bits = np.zeros_like(all_brackets), np.zeros_like(all_brackets)
    outer_brackets, outer_depths = [], []
    depth, too_deep = 0, None
    for word in range(0, len(all_brackets), WINDOW):
        window, start = slice(word, word + WINDOW), 64 * word
        places = places_of(all_brackets[window])
        words = len(all_brackets[window])
        steps = (buffer[start:].take(places) & 2).view(np.int8) - 1  # Only the opening brackets have this bit.
        depths = np.cumsum(np.append(np.int32(depth), steps), dtype=np.int32)
        before, after = depths[:-1], depths[1:]
        depth = int(depths[-1])
        if too_deep is None and after.max(initial=0) > limits.JSON_DEPTH:
            too_deep = start + int(places[(after > limits.JSON_DEPTH).argmax()])
        is_outer = (before == 0) | (after == 0)
        outer_brackets.append(start + places[is_outer])
        outer_depths.append(after[is_outer])
        outer_bits[window] = bits_at(places[is_outer], words)
        if not is_outer.all():
            inner_bits[window] = bits_at(places[np.maximum(before, after) == 2], words)
    in_outer = between_pairs(outer_bits)
    if is_nested := bool(inner_bits.any()):
        outside_strings &= ~between_pairs(inner_bits)
    return JsonOutline(
        data,
        buffer,
        backslashes,
        np.concatenate(outer_brackets),
        np.concatenate(outer_depths),
        outside_strings & ~in_outer,
        outside_strings & in_outer,
        not is_nested,
        too_deep,
    )


def _quotes(data: bytes, backslashes: Bits) -> Bits:
    """Return the quotes that open and close strings, and not the escaped ones."""
    quotes, escaped = bits_of(data, b'"'), just_after(backslashes)
    if (quotes & escaped & just_after(escaped)).any():  # The backslash before a quote may itself be escaped.
        escaped = just_after(bits_of(data.replace(b"\\\\", b"  "), b"\\"))
    return quotes & ~escaped
