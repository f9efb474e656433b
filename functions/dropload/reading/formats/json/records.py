"""Finding the rows of a chunk of JSON and proving each valid, so that `members` need not doubt any."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from dropload.core.problems import Message
from dropload.reading import limits
from dropload.reading.bits import places_of
from dropload.reading.codes import FileCode, Refusal, refusal
from dropload.reading.formats.json.outline import CLOSE_OBJECT, OPEN_OBJECT, JsonOutline, outline, terminated
from dropload.reading.scan import Indices, Mask, line_end_mask, skip
from dropload.reading.table import KEPT_COMMENTS
from dropload.reading.text import Chunk

_CHECKER = msgspec.json.Decoder(msgspec.Raw)
_PLACE = re.compile(r" \(byte (\d+)\)$")
_GROUP = 64  # rows validated by one call once a block is known to hold a bad one

SPACES = b" \t\r\n"


@dataclass(frozen=True)
class Records:
    chunk: Chunk
    starts: Indices
    ends: Indices
    lines: Indices
    objects: Mask  # valid, and an object
    outline: JsonOutline  # of the chunk with all else blanked
    comments: Sequence[str] = ()

    def raw(self, row: int) -> bytes:
        return self.chunk.data[self.starts[row] : self.ends[row]]

    def raw_lines(self, rows: Indices) -> bytes:
        return b"".join(re.sub(rb"[\r\n]+", b" ", self.raw(row)) + b"\n" for row in rows.tolist())


def syntax_fault(data: bytes) -> tuple[str, int] | None:
    """Return what is wrong, in words that quote nothing, and at which byte."""
    try:
        _CHECKER.decode(data)
    except msgspec.DecodeError as error:
        what = str(error).removeprefix("JSON is malformed: ")
        if place := _PLACE.search(what):
            if data[int(place[1]) :].startswith((b"NaN", b"Infinity")):
                return "JSON has no NaN or Infinity", int(place[1])
            return what[: place.start()], int(place[1])
        return "it ends too soon", len(data)
    return None


def line_records(chunk: Chunk, comment: str | None = None) -> Records:
    buffer = terminated(chunk.data)
    stops = np.append(places_of(np.packbits(line_end_mask(chunk.data), bitorder="little")), len(chunk.data))
    starts = skip(buffer, np.concatenate(([0], stops[:-1] + 1)), b" \t\r", 1)
    filled = np.flatnonzero(starts < stops)
    starts, ends = starts[filled], skip(buffer, stops[filled] - 1, SPACES, -1) + 1
    lines = filled + chunk.first_line
    objects = (buffer[starts] == OPEN_OBJECT) & (buffer[ends - 1] == CLOSE_OBJECT)
    clean = blanked(chunk.data, starts[~objects], ends[~objects])
    rows = np.flatnonzero(objects)
    if len(invalid := rows[list(_invalid(clean, starts[rows], ends[rows], lines[rows]))]):
        objects[invalid] = False
        clean = blanked(clean, starts[invalid], ends[invalid])
    found = outline(clean, buffer if objects.all() else None, objects=int(objects.sum()))
    others = np.flatnonzero(~objects).tolist() if comment else []
    comments = [row for row in others if chunk.data.startswith((comment or "").encode(), starts[row])]
    said = [chunk.data[starts[row] : ends[row]].decode() for row in comments[-KEPT_COMMENTS:]]
    if comments:
        starts, ends, lines, objects = (np.delete(per_row, comments) for per_row in (starts, ends, lines, objects))
    return Records(chunk, starts, ends, lines, objects, found, said)


def _invalid(data: bytes, starts: Indices, ends: Indices, lines: Indices) -> Iterator[int]:
    """Yield the rows that are not valid JSON.

    No valid value goes on from a `}` to a `{`. So if such lines hold as many values as lines, each is one.
    """
    whole = memoryview(data)
    if holds(whole, len(starts)):
        return
    begins, stops = starts.tolist(), ends.tolist()
    for first in range(0, len(begins), _GROUP):
        group = range(first, min(first + _GROUP, len(begins)))
        if holds(whole[begins[first] : stops[group[-1]]], len(group)):
            continue
        for row in group:
            try:
                _CHECKER.decode(whole[begins[row] : stops[row]])
            except msgspec.DecodeError:
                yield row
            except RecursionError:
                raise too_deep(int(lines[row])) from None


def holds(data: bytes | memoryview, values: int) -> bool:
    try:
        return len(_CHECKER.decode_lines(data)) == values
    except (msgspec.DecodeError, RecursionError):
        return False


def blanked(data: bytes, starts: Indices, ends: Indices) -> bytes:
    if not len(starts):
        return data
    edited = bytearray(data)
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        edited[start:end] = b" " * (end - start)
    return bytes(edited)


def too_deep(line: int) -> Refusal:
    return refusal(
        FileCode.TOO_DEEP,
        Message(f"This row has lists or objects nested deeper than the limit of {limits.JSON_DEPTH}.", "Flatten it."),
        line,
    )
