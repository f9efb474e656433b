"""The outline of some JSON: where its outermost values, and the strings directly in them, begin and end."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dropload.reading import limits
from dropload.reading.scan import NONE, Bytes, Indices, Mask, escapes, view

QUOTE, BACKSLASH, COLON, COMMA, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST = b'"\\:,{}['

WINDOW = limits.MIB  # looked at in one step, so that the marks deep in a long row are never all held at once
_LONGEST_FLAT = 5 * limits.MIB


@dataclass(frozen=True)
class JsonOutline:
    data: bytes
    buffer: Bytes  # see `terminated`
    quotes: Indices  # that open and close the strings at depth 0 and 1
    escaping: Indices  # a backslash in each of those strings that has one, and perhaps others
    is_flat: bool  # no object holds a list or an object, so brackets were not looked for
    brackets: Indices  # that lead to or from depth 0
    depths: Indices  # after each of them
    commas: Indices  # at depth 0, if they were asked for
    too_deep: int | None  # where the limit on depth is first passed


def terminated(data: bytes) -> Bytes:
    """Return the data with a last word that is no space, at which `skip` stops in either direction."""
    return view(data + bytes(8))


def outline_of_objects(data: bytes, buffer: Bytes, objects: int) -> JsonOutline:
    """Do as `outline` does, but quicker where that many valid objects are flat."""
    if len(data) > _LONGEST_FLAT or OPEN_LIST in data or np.count_nonzero(buffer == OPEN_OBJECT) > objects:
        return outline(data, buffer)
    _, _, is_quote, escaping = next(_windows(data, buffer, len(data) + 1))
    return JsonOutline(data, buffer, np.flatnonzero(is_quote), escaping, True, NONE, NONE, NONE, None)


def outline(data: bytes, buffer: Bytes | None = None, *, with_commas: bool = False) -> JsonOutline:
    """Find the structure of JSON data, which starts outside any string and need not be valid."""
    buffer = terminated(data) if buffer is None else buffer
    parts = []
    depth = in_string = 0
    too_deep = None
    for start, window, is_mark, escaping in _windows(data, buffer, WINDOW):
        braces = window | 0x20  # a square bracket differs from a brace in that bit alone
        is_mark |= braces == OPEN_OBJECT
        is_mark |= braces == CLOSE_OBJECT
        if with_commas:
            is_mark |= window == COMMA
        marks = np.flatnonzero(is_mark)
        is_quote = window.take(marks) == QUOTE
        quotes, order = marks[is_quote], np.flatnonzero(~is_quote)
        quotes_before = order - np.arange(len(order))
        outside = (quotes_before & 1) == in_string
        others, quotes_before = marks.take(order[outside]), quotes_before[outside]
        kinds = braces.take(others)
        steps = (kinds == OPEN_OBJECT).view(np.int8) - (kinds == CLOSE_OBJECT).view(np.int8)
        depths = np.cumsum(np.append(np.int32(depth), steps), dtype=np.int32)
        before, after = depths[:-1], depths[1:]
        depth, in_string = int(depths[-1]), (in_string + len(quotes)) & 1
        if too_deep is None and after.max(initial=0) > limits.JSON_DEPTH:
            too_deep = start + int(others[(after > limits.JSON_DEPTH).argmax()])
        if len(data) > _LONGEST_FLAT:
            escaping = escaping[np.diff(np.searchsorted(quotes, escaping), prepend=-1) != 0]
        if depths.max() > 1:
            quotes = quotes[np.repeat(depths <= 1, np.diff(quotes_before, prepend=0, append=len(quotes)))]
        at_top = (before == 0) | (after == 0)
        brackets = at_top & (steps != 0)
        found = quotes, escaping, others[brackets], others[at_top & ~brackets]
        parts.append((*(positions + start for positions in found), after[brackets]))
    quotes, escaping, top, commas, top_depths = map(np.concatenate, zip(*parts, strict=True))
    return JsonOutline(data, buffer, quotes, escaping, False, top, top_depths, commas, too_deep)


def _windows(data: bytes, buffer: Bytes, most: int) -> Iterator[tuple[int, Bytes, Mask, Indices]]:
    """Yield each window's start and bytes, and the quotes and backslashes in it that act. None splits an escape."""
    start = 0
    while start <= len(data):
        size = min(most, len(data) + 1 - start)
        has_escapes = data.find(BACKSLASH, start, start + size) >= 0
        escaping = escapes(buffer[start : start + size + 1], BACKSLASH) if has_escapes else NONE
        size += bool(len(escaping) and escaping[-1] == size - 1)
        window = buffer[start : start + size]
        is_quote = window == QUOTE
        is_quote[escaping + 1] = False
        yield start, window, is_quote, escaping
        start += size
