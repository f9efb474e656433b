"""JSON whose rows are not lines: an array, or objects one after another. A syntax error loses the place for good."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import msgspec
import numpy as np

from dropload.core.problems import Message
from dropload.reading import limits
from dropload.reading import text as text_module
from dropload.reading.codes import FileCode, Refusal, refusal, row_too_long
from dropload.reading.formats.json.outline import COMMA, OPEN_OBJECT, JsonOutline, outline
from dropload.reading.formats.json.records import SPACES, Records, blanked, holds, syntax_fault, too_deep
from dropload.reading.scan import Indices, after_last_line, skip, view
from dropload.reading.text import HEAD_BYTES, Chunk, RowTooLong, Text

FindRecords = Callable[[], Records]

PADDING = SPACES + text_module.PADDING

_SPACE = re.compile(rb"(?:[ \t\r\n]|\xef\xbb\xbf)*+")
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_ROW_START = re.compile(rb',\s*\{\s*"[^"]*"')
_FIRST_RUN = 1 << 12  # a list in a document's wrapping is often short
_MOST_VALUES = 1 << 17
_LONGEST_RUN = 2 * limits.MIB


def array_records(text: Text) -> Iterator[FindRecords]:
    """Return the rows from just inside a `[`. Consume its `]` too."""
    return (partial(_elements, chunk, count) for chunk, count in runs(text, b"[]"))


def whole_array_records(text: Text) -> Iterator[FindRecords]:
    """Yield the rows as `array_records` does, where nothing may follow."""
    yield from array_records(text)
    if not is_at_end(text):
        raise bad_json("more follows the array", text.line)


def stacked_records(text: Text) -> Iterator[FindRecords]:
    try:
        for chunk in json_chunks(text, _after_last_object):
            yield partial(_objects, chunk)
    except RowTooLong as endless:
        raise _why_endless(endless.start, b"") from None


def json_chunks(text: Text, last_row_end: Callable[[bytes], int] = after_last_line) -> Iterator[Chunk]:
    return (chunk.without_byte_order_marks() for chunk in text.chunks(last_row_end, b'"'))


def runs(text: Text, brackets: bytes, first: bool = True) -> Iterator[tuple[Chunk, int | None]]:
    """Yield the rest of an array or object in valid runs of elements, with their number if known. Consume the bracket.

    Runs are cut before a comma, so all but the first start with one.
    """
    most = min(text_module.BLOCK_BYTES, _LONGEST_RUN)
    size, guessing = min(_FIRST_RUN, most), brackets == b"[]"
    while True:
        data = text.peek(size)
        # With a stand-in for the elements before it, and the brackets it lacks, a run is a whole value.
        opening = brackets[:1] if first else b"[0" if brackets == b"[]" else b'{"":0'
        if guessing and not first and (cut := guessed_cut(data)):
            if count := _count(b"".join((opening, memoryview(data)[:cut], b"]"))):
                yield text.take(cut), count - 1
                size = _next_size(text, size, most)
                continue
            guessing = False
        cut, closed = _cut(data)
        if not cut and len(data) == size:
            if size > limits.ROW_BYTES:
                raise _why_endless(Chunk(data, text.line, 0), opening)
            size = min(size * 2, limits.ROW_BYTES + 2)
            continue
        chunk = text.take(cut or len(data)).without_byte_order_marks()
        if fault := _fault(chunk, opening + chunk.data + (brackets[1:] if cut and not closed else b"")):
            raise bad_json(fault[0], chunk.line_at(max(fault[1] - len(opening), 0)))
        if closed:
            yield Chunk(chunk.data[:-1], chunk.first_line, chunk.line_ends), None
            return
        if first and not chunk.data.strip(SPACES):
            raise bad_json("a comma has no row before it", text.line)
        yield chunk, None
        size, first = _next_size(text, size, most), False


def _next_size(text: Text, size: int, most: int) -> int:
    """Return how many bytes to read next, growing up to a block.

    Memory follows the number of values more than their bytes, so that number is limited too.
    """
    size = min(size * 8, most)
    commas = int(np.count_nonzero(view(text.peek(min(size, HEAD_BYTES))) == COMMA))
    return min(size, HEAD_BYTES * _MOST_VALUES // (commas + 1))


def next_byte(text: Text) -> bytes:
    """Consume any space, and show what follows it."""
    ahead = 256
    while size := matched(_SPACE, text.peek(ahead)):
        text.take(size)
        ahead = HEAD_BYTES if size > 128 else 256
    return text.peek(1)


def matched(pattern: re.Pattern[bytes], data: bytes) -> int:
    found = pattern.match(data)
    return found.end() if found else 0


def is_at_end(text: Text) -> bool:
    """Consume space, and the padding that some tools leave at the end of a file."""
    if next_byte(text) not in PADDING:
        return False
    while data := text.peek(HEAD_BYTES):
        if data.strip(PADDING):
            raise bad_json("invalid character", text.line)
        text.take(len(data))
    return True


def guessed_cut(data: bytes) -> int:
    """Return the last place that looks as the run's first row starts.

    It is between rows if the run up to it is valid.
    """
    start = _ROW_START.match(data)
    return data.rfind(start[0]) if start else 0


def _count(array: bytes) -> int:
    """Return the number of elements, or 0 if it is not valid."""
    try:
        return len(_ELEMENTS.decode(array))
    except (msgspec.DecodeError, RecursionError):
        return 0


def _cut(data: bytes) -> tuple[int, bool]:
    """Return the place after the closing bracket, or else of the last comma, or else 0; and whether it is the
    former.
    """
    found = outline(data)
    if len(closing := found.brackets[found.depths < 0]):
        return int(closing[0]) + 1, True
    return int(found.outer_commas().max(initial=0)), False


def _after_last_object(data: bytes) -> int:
    found = outline(data)
    return int(found.brackets[found.depths == 0].max(initial=-1)) + 1


def _elements(chunk: Chunk, count: int | None) -> Records:
    found = outline(chunk.data)
    if count and len(found.brackets) == 2 * count:
        # Every element has brackets, so the commas need not be found.
        return _records(chunk, found, found.brackets[0::2], found.brackets[1::2] + 1)
    commas = found.outer_commas()
    starts = skip(found.buffer, np.append(0, commas + 1), SPACES, 1)
    stops = np.append(commas, len(chunk.data))
    filled = starts < stops
    return _records(chunk, found, starts[filled], skip(found.buffer, stops[filled] - 1, SPACES, -1) + 1)


def _objects(chunk: Chunk) -> Records:
    data, found = chunk.data, outline(chunk.data)
    stops = found.brackets[found.depths == 0] + 1
    starts = skip(found.buffer, np.append(0, stops), SPACES, 1)
    if starts[-1] < len(data) or not holds(data, len(stops)):
        for start, stop in zip(starts.tolist(), [*stops.tolist(), len(data)], strict=True):
            if start < stop and (fault := _fault(chunk, data[start:stop])):
                raise bad_json(fault[0], chunk.line_at(start + fault[1]))
        raise bad_json("a value stands outside the objects", chunk.line_at(int(starts[-1])))
    return _records(chunk, found, starts[:-1], stops)


def _records(chunk: Chunk, found: JsonOutline, starts: Indices, ends: Indices) -> Records:
    objects = found.buffer[starts] == OPEN_OBJECT
    if not objects.all():
        found = outline(blanked(chunk.data, starts[~objects], ends[~objects]))
    return Records(chunk, starts, ends, chunk.lines_at(starts), objects, found)


def _why_endless(start: Chunk, opening: bytes) -> Refusal:
    """Explain why no row ends within the limit. A syntax error before it is the likelier cause."""
    what, place = _fault(start, opening + start.data) or ("", len(opening + start.data))
    if place < len(opening + start.data):
        return bad_json(what, start.line_at(max(place - len(opening), 0)))
    return row_too_long(start.first_line)


def _fault(chunk: Chunk, data: bytes) -> tuple[str, int] | None:
    try:
        return syntax_fault(data)
    except RecursionError:
        raise too_deep(chunk.line_at(outline(chunk.data).too_deep or 0)) from None


def bad_json(what: str, line: int) -> Refusal:
    return refusal(
        FileCode.BAD_JSON,
        Message(
            f"The JSON goes wrong on this line ({what}), so the rows from here on cannot be told apart.",
            "Mend it; if the file was cut short, upload it again.",
        ),
        line,
    )
