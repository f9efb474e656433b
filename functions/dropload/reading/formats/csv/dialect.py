"""The characters that give a CSV file its structure, and where its quoted values are."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dropload.columns.plain_types import without_excel_wrapper
from dropload.reading import limits
from dropload.reading.scan import (
    CR,
    LF,
    NONE,
    Bytes,
    Indices,
    Mask,
    after_last_line,
    among,
    escapes,
    line_end_mask,
    present,
    skip,
    view,
)
from dropload.reading.text import is_long

_TAIL = 1 << 14
_PLAIN = ord("x")
_LONG_DELIMITER = b"\xff"  # stands for a delimiter of several bytes, since UTF-8 never holds it
_LONGEST_COMMENT = 2_000

# What follows a backslash in the text dumps of PostgreSQL and MySQL, and the byte that each stands for.
SEQUENCES, SEQUENCE_BYTES = b"bfnrtv0Z", b"\b\f\n\r\t\v\0\x1a"


@dataclass(frozen=True)
class Spans:
    """Quoted values, as indices into a block's quotes. With an unclosed quote, `closes` is one short."""

    opens: Indices
    closes: Indices
    certain_from: int | None  # from this quote on, the answer does not depend on what came before the block

    def hold(self, quotes: Indices, positions: Indices) -> Mask:
        """Return which of these bytes of the block lie inside a quoted value."""
        inside: Mask = np.searchsorted(quotes[self.opens], positions) > np.searchsorted(quotes[self.closes], positions)
        return inside


@dataclass(frozen=True)
class Dialect:
    """`quote` and `escape` are one ASCII character or empty."""

    delimiter: str
    quote: str
    escape: str
    comment: str = ""

    @cached_property
    def is_long(self) -> bool:
        return len(self.delimiter.encode()) > 1

    @property
    def is_dump(self) -> bool:
        """Return whether this is a database's text dump, where only `\\N` is NULL and spaces belong to the value."""
        return self.escape == "\\" and not self.quote

    @property
    def has_sequences(self) -> bool:
        """Return whether `\\n` is a line break and `\\N` is NULL."""
        return self.is_dump or (self.escape_byte == b"\\" and self.delimiter == "\t")

    @cached_property
    def delimiter_byte(self) -> bytes:
        """Return the delimiter in data that has been through `compact`."""
        return _LONG_DELIMITER if self.is_long else self.delimiter.encode()

    @cached_property
    def quote_byte(self) -> bytes:
        return self.quote.encode()

    @cached_property
    def escape_byte(self) -> bytes:
        return b"" if self.escape == self.quote else self.escape.encode()

    @cached_property
    def spaces(self) -> bytes:
        return b"" if self.is_dump else b" \t".replace(self.delimiter_byte, b"")

    @cached_property
    def escapable(self) -> bytes:
        """Before anything else the escape character is plain text, as in `C:\\temp` and `\\N`."""
        marks = self.delimiter.encode() + self.quote_byte + self.escape_byte + b"\r\n"
        return marks + SEQUENCES + b"N" if self.has_sequences else marks

    def compact(self, data: bytes, *, keep_length: bool = False) -> bytes:
        """Return the data with one byte for each long delimiter, in quotes too."""
        if not self.is_long:
            return data
        written = self.delimiter.encode()
        short = self.delimiter_byte * (len(written) if keep_length else 1)
        if not present(data, self.escape_byte):
            return data.replace(written, short)
        pattern = b"(?s)(%s.)|%s" % (re.escape(self.escape_byte), re.escape(written))
        return re.sub(pattern, lambda match: match[1] or short, data)

    def expand(self, data: bytes) -> bytes:
        return data.replace(self.delimiter_byte, self.delimiter.encode()) if self.is_long else data

    def unwrapping(self, data: bytes) -> Callable[[pa.Array], pa.Array] | None:
        """Return what takes Excel's ="01234" off the values in this data, if it may have any."""
        return without_excel_wrapper if b"=" in data and b'="' in data else None

    def without_comments(self, data: bytes, *, keep_length: bool = False) -> tuple[bytes, list[str]]:
        """Return the data with a blank row for each comment line and for a dump's end mark, and those lines."""
        starts = [start for start in (self.comment.encode(), b"\\." if self.has_sequences else b"") if start]
        if not any(start[:1] in data and start in data for start in starts):
            return data, []
        comments = []

        def blanked(match: re.Match[bytes]) -> bytes:
            if not match["comment"]:
                return match[0]
            comments.append(match[0][:_LONGEST_COMMENT].decode(errors="ignore"))
            return bytes([_PLAIN]) * len(match[0]) if keep_length else self.delimiter.encode()

        return self._comment_or_value.sub(blanked, data), comments

    @cached_property
    def _comment_or_value(self) -> re.Pattern[bytes]:
        """Match quoted values and escapes too, since a comment can neither start inside one nor open one."""
        delimiter, comment, escape = map(re.escape, (self.delimiter.encode(), self.comment.encode(), self.escape_byte))
        lines = [comment + b"[^\r\n]*"] if comment else []
        lines += [rb"\\\.(?![^\r\n])"] if self.has_sequences else []
        options = [b"(?<![^\r\n])(?:%s)?(?P<comment>%s)" % (codecs.BOM_UTF8, b"|".join(lines))]
        if self.quote:
            options.append(b"(?:(?<![^\r\n])|(?<=%s))[%s]*+%s" % (delimiter, self.spaces, self._quoted_value))
        if escape:
            options.append(b"%s(?:\n[^\r\n%s]?|.)" % (escape, escape))
        return re.compile(b"|".join(options), re.DOTALL)

    def structure(self, data: bytes) -> tuple[Bytes, Indices]:
        """Return the bytes with escaped ones made plain and a line end last; and where the escapes are.

        The insides of a very long row's values are made plain too, since each mark costs many bytes of memory.
        """
        buffer, escaping = view(data), NONE
        if self.escape_byte and self.escape_byte in data:
            escaping = escapes(buffer, self.escape_byte[0])
            escaping = escaping[among(buffer[escaping + 1], self.escapable)]
            buffer = buffer.copy()
            buffer[escaping + 1] = _PLAIN
        if is_long(data):
            buffer = buffer if len(escaping) else buffer.copy()
            for start, stop in self._first_row(data)[1]:
                buffer[start:stop] = _PLAIN
        if not len(buffer) or buffer[-1] not in (LF, CR):
            buffer = np.append(buffer, np.uint8(LF))
        return buffer, escaping

    def quoted(self, buffer: Bytes) -> tuple[Indices, Spans]:
        """Return where the quotes are, and which of them open and close values."""
        quotes = np.flatnonzero(among(buffer, self.quote_byte))
        return quotes, self.spans(buffer, quotes)

    def spans(self, buffer: Bytes, quotes: Indices) -> Spans:
        """Pair the quotes with no loop, by what each run of adjacent quotes does.

        An even run changes nothing. An odd run where a value could start opens a value, or closes an open one.
        Any other odd run closes an open value or is plain text: either way, no value is open after it.
        """
        if not len(quotes):
            return Spans(NONE, NONE, None)
        begins = np.ones(len(quotes) + 1, np.bool_)
        np.not_equal(quotes[1:] - quotes[:-1], 1, out=begins[1:-1])
        edges = np.flatnonzero(begins)
        first = edges[:-1]
        odd = (edges[1:] - first).astype(np.uint8) & 1 == 1
        before = skip(buffer, quotes.take(first) - 1, self.spaces, -1)
        leading = among(buffer.take(before), self.delimiter_byte + b"\r\n")
        settles = odd & ~leading
        inside = np.logical_xor.accumulate(odd)
        if (inside & settles).any():  # a quote in plain text, as in 5" nail, so counting quotes is not enough
            flips = np.cumsum(odd & leading)
            inside = (flips - np.maximum.accumulate(flips * settles)) & 1 == 1
        was_inside = np.concatenate(([False], inside[:-1]))
        opening = leading & ~was_inside
        closing = (was_inside | opening) & ~inside
        return Spans(
            first.compress(opening),
            edges[1:].compress(closing) - 1,
            int(first[settles.argmax()]) if settles.any() else None,
        )

    def last_row_end(self, data: bytes) -> int:
        """Return the place just after the last line end that is neither quoted nor escaped, or 0.

        A very long row ends the search.
        """
        data = self.without_comments(data, keep_length=True)[0]
        if present(data, self.quote_byte + self.escape_byte):
            data = self.compact(data, keep_length=True)
        if is_long(data):
            return self._first_row(data)[0]
        end = after_last_line(data)
        if self.escape_byte and self.escape_byte in data:
            return self._last_end_between(data, 0, end)
        if not self.quote_byte or self.quote_byte not in data:
            return end
        # The last few lines nearly always settle it, so the whole block is seldom scanned twice.
        tail = data.rfind(b"\n", 0, max(end - _TAIL, 0)) + 1
        return (tail and self._last_end_between(data, tail, end)) or self._last_end_between(data, 0, end)

    def _first_row(self, data: bytes) -> tuple[int, list[tuple[int, int]]]:
        """Return where the first row ends, or 0; and the stretches of its values that have no bearing on its
        structure.
        """
        at, insides = 0, []
        for _ in range(3 * limits.COLUMNS):
            value = self._value.match(data, at)
            assert value
            start, stop = value.span("bare")
            # A value's ends and its first loose quote are judged, so they stay.
            loose = data.find(self.quote_byte, start + 2, stop) if self.quote else -1
            while loose > 0 and self.escape_byte and data[loose - 1] == self.escape_byte[0]:
                loose = data.find(self.quote_byte, loose + 1, stop)
            stop = start + len(data[start:stop].rstrip(self.spaces)) - 1
            stretches = [
                value.span("inner"),
                (start + 2, stop if loose < 0 else loose),
                (max(loose + 1, start + 2), stop),
            ]
            insides += [(first, last) for first, last in stretches if first < last]
            at = value.end()
            if not value["delimiter"]:
                return (at if value["end"] else 0), insides
        return after_last_line(data), insides  # `Rows` refuses so many values.

    @cached_property
    def _value(self) -> re.Pattern[bytes]:
        delimiter, escape = map(re.escape, (self.delimiter_byte, self.escape_byte))
        escaped = b"|%s[%s]?" % (escape, re.escape(self.escapable)) if escape else b""
        spaces = b"[%s]*+" % self.spaces if self.spaces else b""
        bare = b"(?P<bare>(?:[^%s%s\r\n]++%s)*+)" % (delimiter, escape, escaped)
        stop = b"(?:(?P<delimiter>%s++)|(?P<end>\r?\n|\r(?=.)))?" % delimiter
        return re.compile(b"%s(?:%s)?+%s%s" % (spaces, self._quoted_value, bare, stop), re.DOTALL)

    @cached_property
    def _quoted_value(self) -> bytes:
        """Return a pattern, which also takes a value that is never closed."""
        quote, escape = map(re.escape, (self.quote_byte, self.escape_byte))
        if not quote:
            return b"(?P<inner>(?!))"
        escaped = b"|%s.?" % escape if escape else b""
        return b"%s(?P<inner>(?:[^%s%s]++|%s{2}%s)*+)%s?" % (quote, quote, escape, quote, escaped, quote)

    def _last_end_between(self, data: bytes, start: int, stop: int) -> int:
        buffer, escaping = self.structure(data[start:stop])
        quotes, spans = self.quoted(buffer)
        ends = np.flatnonzero(line_end_mask(data[start:stop]))
        if len(escaping):
            ends = ends[buffer[ends] != _PLAIN]
        ends = ends[~spans.hold(quotes, ends)]
        if not len(ends) or (start and (spans.certain_from is None or ends[-1] < quotes[spans.certain_from])):
            return 0
        return start + int(ends[-1]) + 1
