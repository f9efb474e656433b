"""A file's text as UTF-8, handed out in chunks of whole rows that know their line numbers."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa

from dropload.core.problems import Message
from dropload.reading import limits
from dropload.reading.codes import FileCode, Refusal, refusal, row_too_long
from dropload.reading.packings.compression import Source, parts_of
from dropload.reading.scan import Indices, after_last_line, among, count_line_ends, line_end_mask, present, view
from dropload.reading.table import Rejects, Restatement
from dropload.reading.utf8 import saved_as_utf8, unless_utf8

BLOCK_BYTES = 3 * limits.MIB
HEAD_BYTES = 1 << 16
LONG_ROW_BYTES = 2 * BLOCK_BYTES  # no chunk is this long unless one row needs it

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MARKS_AT_LINE_START = re.compile(rb"(?<![^\r\n])(?:\xef\xbb\xbf)+")
_BLOCK_MARKS = 1 << 19  # memory follows the number of values and lines in a block, more than its bytes
_WIDE_ROW = 500
PADDING = b"\0\x1a"  # Block devices fill up with NULs, and DOS tools still end a file with Ctrl-Z.
_BEFORE_PADDING = re.compile(rb"(?=\x1a)|[\r\n]+(?=[\0\x1a])")

# Bytes that another encoding cannot read become invalid UTF-8, so that one check finds the line for all encodings.
codecs.register_error("dropload-invalid", lambda error: ("\udcff", getattr(error, "end", 0)))


@dataclass(frozen=True)
class Chunk:
    data: bytes
    first_line: int
    line_ends: int
    is_last: bool = False
    comments: Sequence[str] = ()  # the lines that were taken out of `data`

    @property
    def line_count(self) -> int:
        return self.line_ends + (not self.data.endswith((b"\r", b"\n")))

    @property
    def is_long(self) -> bool:
        return is_long(self.data)

    @cached_property
    def line_starts(self) -> Indices:
        """Return where each line starts, and then where the data ends."""
        return np.concatenate(([0], np.flatnonzero(line_end_mask(self.data)) + 1, [len(self.data)]))

    def lines_at(self, positions: Indices) -> Indices:
        if self.is_long and positions.size <= 2:  # A list of its lines could take many times the row's own size.
            lines = [self.line_at(at) for at in positions.ravel().tolist()]
            return np.array(lines, np.int64).reshape(positions.shape)
        return np.searchsorted(self.line_starts[1:-1], positions, "right") + self.first_line

    def raw_lines(self, firsts: Indices, lasts: Indices) -> bytes:
        """Return some runs of lines, by their numbers. Each run ends in LF."""
        spans: Iterable[tuple[int, int]] = [(0, len(self.data))]
        if len(firsts) != 1 or lasts[0] - firsts[0] + 1 < self.line_count:
            starts, ends = self.line_starts[firsts - self.first_line], self.line_starts[lasts + 1 - self.first_line]
            spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return b"".join(self.data[start:end].removesuffix(b"\n").removesuffix(b"\r") + b"\n" for start, end in spans)

    def line_at(self, position: int) -> int:
        return self.first_line + count_line_ends(self.data[:position])

    def without_byte_order_marks(self, space: bytes = b" ") -> "Chunk":
        """Blank the byte-order mark with which each part of a joined file begins. Spaces keep all else in its place."""
        if codecs.BOM_UTF8[:1] not in self.data or codecs.BOM_UTF8 not in self.data:  # one byte is found far faster
            return self
        return replace(self, data=_MARKS_AT_LINE_START.sub(lambda marks: space * len(marks[0]), self.data))


class Text:
    def __init__(self, source: Source, encoding: str, *, has_loaded: bool = False) -> None:
        """Decode the source. `has_loaded` is as in `Layout`."""
        self._encoding = encoding
        self.line = 1
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            parts = parts_of(source.read) if has_loaded else unless_utf8(source, encoding, saved_as_utf8(encoding))
            source = Source(self._as_utf8(parts))
        self._source = source
        self._marked = source.peek(3) == codecs.BOM_UTF8
        while source.peek(3) == codecs.BOM_UTF8:
            source.drop(3)
        start = source.peek(16).rstrip(b"\0")
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise self._undecodable(1, "utf-32" if start.startswith(codecs.BOM_UTF32_LE) else "utf-16")
        if start.count(0) * 3 > len(start) > 3:
            raise self._undecodable(1, "utf-16-le" if start[0] else "utf-16-be")

    def peek(self, size: int) -> bytes:
        return self._source.peek(size)

    def take(self, size: int) -> Chunk:
        return self._consume(self.peek(size))

    def lines(self) -> Iterator[bytes]:
        """Yield the coming lines, without consuming them."""
        size, done = HEAD_BYTES, 0
        while True:
            data = self.peek(size)
            at_end = len(data) < size
            for match in _LINE.finditer(data, done, len(data) if at_end else after_last_line(data)):
                done = match.end()
                yield match[0]
            if at_end:
                return
            if size > limits.ROW_BYTES:
                if not done:
                    raise row_too_long(self.line)
                return
            size = min(size * 4, limits.ROW_BYTES + 2)

    def skip_lines(self, count: int) -> None:
        stop = self.line + count
        while self.line < stop and self.peek(1):
            self.take(sum(map(len, islice(self.lines(), stop - self.line))))

    def chunks(self, last_row_end: Callable[[bytes], int], marks: bytes) -> Iterator[Chunk]:
        """Cut where `last_row_end` says; 0 from it asks for more. `marks` are the bytes that part values."""
        while head := self.peek(HEAD_BYTES // 4):
            line_length = len(head) // (count_line_ends(head) or 1)
            # Each column of each block has a fixed cost, so wide rows get larger blocks.
            wanted = int(
                min(BLOCK_BYTES, _BLOCK_MARKS / _density(head, marks)) * min(max(line_length / _WIDE_ROW, 1), 1.5)
            )
            data = self.peek(wanted)
            if (crowding := _density(data, marks) * len(data) / _BLOCK_MARKS) > 2:  # The head was not like the rest.
                data = self.peek(wanted := int(len(data) / crowding))
            while len(data) == wanted and not (end := last_row_end(self._unpadded(data))):
                if wanted > limits.ROW_BYTES:
                    raise RowTooLong(Chunk(data, self.line, 0))
                data = self.peek(wanted := min(wanted * 2, limits.ROW_BYTES + 2))
            if len(data) < wanted:
                data = self._unpadded(data)
                end = last_row_end(data) if is_long(data) else 0
                if end in (0, len(data)):
                    yield replace(self._consume(data), is_last=True)
                    return
            data = data[:end]
            yield self._consume(data)

    def rejects(self, top: bytes) -> Rejects:
        """Write rows, given as lines of UTF-8, under `top` and in this file's encoding."""

        def write(originals: Iterator[bytes], sink: IO[bytes]) -> None:
            parts = chain([codecs.BOM_UTF8 * self._marked + top], originals)
            sink.writelines(codecs.iterencode((part.decode() for part in parts), self._encoding))

        return write

    def restated_rejects(self, top: bytes, stated: Restatement) -> Rejects:
        """Return `rejects` with control lines, above and below the rows, that are true of those rows."""
        write = self.rejects(stated.restate(top.decode()).encode())
        ending = [*(f"{line}\n" for line in stated.control_lines), *(lines.decode() for lines in stated.footer)]
        restated = [stated.restate(lines).encode() for lines in ending]
        return lambda originals, sink: write(chain(originals, restated), sink)

    def _unpadded(self, data: bytes) -> bytes:
        """Return the data without what is padding if the file ends here. NULs are that only after a line end."""
        if not present(data, PADDING):
            return data
        text_end = len(data.rstrip(PADDING + b"\r\n"))
        if not text_end and data[0] in PADDING and self.line > 1:
            return b""
        match = _BEFORE_PADDING.match(data, text_end)
        return data[: match.end()] if match else data

    def _consume(self, data: bytes) -> Chunk:
        chunk = Chunk(data, self.line, count_line_ends(data))
        if not _is_utf8(data):
            try:
                data.decode()
            except UnicodeDecodeError as error:
                raise self._undecodable(chunk.line_at(error.start), "cp1252 (Excel on Windows)") from None
        self._source.drop(len(data))
        self.line += chunk.line_ends
        return chunk

    def _as_utf8(self, parts: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(parts, self._encoding, "dropload-invalid"):
                yield text.encode(errors="surrogatepass")
        except UnicodeError:
            raise self._undecodable(self.line, "utf-8 or utf-16-le") from None

    def _undecodable(self, line: int, likely: str) -> Refusal:
        return refusal(
            FileCode.BAD_ENCODING,
            Message(
                f"This line is not {self._encoding} text.",
                f"Save the file as {self._encoding}.",
                f"If it was saved in another encoding, set `encoding` to that one, such as {likely}.",
            ),
            line,
        )


class RowTooLong(Refusal):
    """No row ends within the limit. A format that can tell why looks at `start`."""

    def __init__(self, start: Chunk) -> None:
        super().__init__(*row_too_long(start.first_line).problems)
        self.start = start


def is_long(data: bytes) -> bool:
    return len(data) > LONG_ROW_BYTES


def _density(data: bytes, marks: bytes) -> float:
    """Return the share of marks and line ends among the bytes, from a sample."""
    sample = view(data)[:: len(data) // HEAD_BYTES * 6 + 1].copy()
    return (int(np.count_nonzero(among(sample, marks + b"\r\n"))) + 1) / len(sample)


def _is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    bounds = pa.py_buffer(np.array([0, len(data)], np.int32))
    try:
        pa.Array.from_buffers(pa.string(), 1, [None, bounds, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
