"""A chunk of CSV as rows of values. Every row takes the same vectorised path, however odd it is."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropload.core.problems import Message, setting_edit
from dropload.reading import limits
from dropload.reading.codes import FileCode, Refusal, refusal, too_many_columns
from dropload.reading.formats.csv.dialect import SEQUENCE_BYTES, SEQUENCES, Dialect
from dropload.reading.scan import NONE, Bytes, Indices, Mask, Pieces, among, bounds_for, present, ranges, skip, view
from dropload.reading.text import Chunk

NEVER_QUOTED = Message(
    for_operator='If this file never quotes values, set `quote` to "".', edits=setting_edit("quote", "")
)

_DECODED = view(bytes.maketrans(SEQUENCES, SEQUENCE_BYTES))


class CsvRows:
    """The rows that are not blank. Row `r` has `counts[r]` of the `values`, from `firsts[r]` on.

    A value has lost its padding, quotes and escapes; one that was empty and unquoted is null.
    """

    lines: Indices
    last_lines: Indices

    def __init__(self, chunk: Chunk, dialect: Dialect) -> None:
        self._dialect = dialect
        self.chunk = chunk
        buffer, escaping = dialect.structure(chunk.data)
        if chunk.is_long and np.count_nonzero(among(buffer, dialect.delimiter_byte)) > 3 * limits.COLUMNS:
            raise too_many_columns(chunk.first_line)
        stops, ends_row, closes, inner_quotes, loose_quotes = self._separators(buffer)
        lasts = np.flatnonzero(ends_row)
        self.counts = np.diff(lasts, prepend=-1)
        self.firsts = lasts - self.counts + 1
        self._ends = stops[lasts]
        self._starts = np.concatenate(([0], self._ends[:-1] + 1))
        if self.counts.max() > limits.COLUMNS:
            self._check_widths(buffer)

        bounds = bounds_for(len(stops))
        starts, ends = bounds[:-1:2], bounds[1::2]
        ends[:] = stops
        np.add(ends[:-1], 1, out=starts[1:])
        leading = np.concatenate((buffer[:1], buffer[1:].take(stops[:-1])))  # each value's first byte
        if spaces := present(chunk.data, dialect.spaces):
            _trim(buffer, spaces, starts, ends, leading)
        self._empty = among(leading, dialect.delimiter_byte + b"\r\n")
        self._drop_blank()

        quoted = malformed = NONE
        if len(closes):
            quoted = np.flatnonzero(leading == dialect.quote_byte[0])
            broken = np.flatnonzero(ends[quoted] - 1 != closes)
            malformed = quoted[broken]
            self._refuse_running_on(starts[malformed], closes[broken])
            starts[quoted] += 1
            ends[quoted] = closes
        self.has_quoted = bool(len(closes))
        # Rows in which text follows a closing quote.
        self.stray = np.unique(self._rows_of(malformed))
        # Rows in which one unquoted value holds a quote and a later one ends in one.
        self.split = self._split_rows(buffer, loose_quotes, np.searchsorted(stops, loose_quotes), starts, ends)
        if chunk.is_long:  # Its structure has no quotes inside values.
            spans = zip(starts[quoted].tolist(), ends[quoted].tolist(), strict=True)
            inner_quotes = np.array([chunk.data.find(dialect.quote_byte, *span) >= 0 for span in spans], np.bool_)
        self._read_values(bounds, quoted, quoted[inner_quotes], escaping, np.searchsorted(stops, escaping))
        self._number_lines()

    def __len__(self) -> int:
        return len(self.firsts)

    def have_values_after(self, width: int, rows: Indices) -> Mask:
        """Return whether anything but empty cells follows the first `width` values of these rows, which have more."""
        if not len(rows):
            return np.zeros(0, np.bool_)
        firsts = self.firsts[rows]
        surplus = self.counts[rows] - width
        empty = self._empty.take(ranges(firsts + width, firsts + width + surplus))
        filled: Mask = ~np.logical_and.reduceat(empty, np.cumsum(surplus) - surplus)
        return filled

    def raw(self, row: int) -> bytes:
        return self.chunk.data[self._starts[row] : self._ends[row]]

    def column(self, place: int) -> pa.Array:
        """Return each row's value there; NULL where a row is too short."""
        return self.values.text(np.where(self.counts > place, self.firsts + place, -1))

    def drop(self, rows: Indices) -> None:
        kept = np.ones(len(self), np.bool_)
        kept[rows] = False
        self._keep(kept)
        self.lines, self.last_lines = self.lines[kept], self.last_lines[kept]
        self.stray, self.split = (
            np.flatnonzero(np.isin(np.flatnonzero(kept), row_indices)) for row_indices in (self.stray, self.split)
        )

    def _rows_of(self, values: Indices) -> Indices:
        return np.searchsorted(self.firsts, values, "right") - 1

    def _split_rows(self, buffer: Bytes, quotes: Indices, values: Indices, starts: Indices, ends: Indices) -> Indices:
        """Find split rows from the quotes outside quoted values, and the value that holds each."""
        if not len(quotes):
            return NONE
        first, last, quote = starts[values], ends[values] - 1, self._dialect.quote_byte[0]
        is_formula = (
            (buffer[first] == ord("=")) & (buffer[first + 1] == quote) & (buffer[last] == quote) & (last > first + 1)
        )
        values, is_last = values[~is_formula], (quotes == last)[~is_formula]
        rows = self._rows_of(values)
        return np.unique(rows[is_last & (values > values[np.searchsorted(rows, rows)])])

    def _refuse_running_on(self, opens: Indices, closes: Indices) -> None:
        """Refuse a quote that is "closed" lines later in the middle of a value: it has met another's opening quote."""
        if len(opens):
            opened, closed = self.chunk.lines_at(np.stack((opens, closes)))
            if (closed > opened).any():
                raise unclosed_quote(int(opened[closed > opened][0]))

    def _separators(self, buffer: Bytes) -> tuple[Indices, Mask, Indices, Mask, Indices]:
        """Return where values stop and which stops end a row; where quoted values close and which hold more quotes; and
        where
        the quotes outside them are."""
        dialect = self._dialect
        quote = present(self.chunk.data, dialect.quote_byte)
        marks = np.flatnonzero(among(buffer, b"\n" + present(self.chunk.data, dialect.delimiter_byte + b"\r") + quote))
        kinds = buffer.take(marks)
        if not quote:
            return marks, kinds != dialect.delimiter_byte[0], NONE, np.empty(0, np.bool_), NONE
        separates = kinds != quote[0]
        quotes = np.flatnonzero(~separates)
        spans = dialect.spans(buffer, marks.take(quotes))
        opens, closes = quotes.take(spans.opens), quotes.take(spans.closes)
        if len(opens) > len(closes):
            raise unclosed_quote(self.chunk.line_at(int(marks[opens[-1]])))
        holding = np.flatnonzero(closes - opens > 1)
        separates[ranges(opens[holding] + 1, closes[holding])] = False
        kept = np.flatnonzero(separates)
        ends_row = kinds.take(kept) != dialect.delimiter_byte[0]
        loose = NONE
        if (spans.closes - spans.opens).sum() + len(opens) < len(quotes):
            loose = marks[np.delete(quotes, ranges(spans.opens, spans.closes + 1))]
        return marks.take(kept), ends_row, marks.take(closes), spans.closes - spans.opens > 1, loose

    def _check_widths(self, buffer: Bytes) -> None:
        """Refuse a row with too many columns.

        Separators that a spreadsheet added as padding have a limit of their own.
        """
        for row in np.flatnonzero(self.counts > limits.COLUMNS):
            line = buffer[self._starts[row] : self._ends[row]].tobytes()
            padding = len(line) - len(line.rstrip(self._dialect.delimiter_byte))
            if self.counts[row] - padding > limits.COLUMNS or padding > 2 * limits.COLUMNS:
                raise too_many_columns(self.chunk.line_at(int(self._starts[row])))

    def _drop_blank(self) -> None:
        kept = ~self._empty.take(self.firsts)
        if len(unsure := np.flatnonzero(~kept & (self.counts > 1))):
            kept[unsure] = self.have_values_after(1, unsure)
        self._keep(kept)

    def _keep(self, rows: Mask) -> None:
        if not rows.all():
            kept = np.flatnonzero(rows)
            self.firsts, self.counts = self.firsts[kept], self.counts[kept]
            self._starts, self._ends = self._starts[kept], self._ends[kept]

    def _number_lines(self) -> None:
        chunk = self.chunk
        if len(self) == chunk.line_count:
            self.lines = self.last_lines = np.arange(chunk.first_line, chunk.first_line + len(self))
        else:
            ends = np.minimum(self._ends, len(chunk.data) - 1)  # The file's last line end may be an escaped one.
            self.lines, self.last_lines = chunk.lines_at(np.stack((self._starts, ends)))

    def _read_values(
        self, bounds: NDArray[np.int32], quoted: Indices, doubled: Indices, escapes: Indices, escaped: Indices
    ) -> None:
        """Cut out the values and undo their escapes. `escaped` gives the value that holds each of the `escapes`."""
        dialect, data, nulls = self._dialect, self.chunk.data, NONE
        if len(escapes) and dialect.has_sequences:
            buffer = view(data).copy()
            is_null = buffer[escapes + 1] == ord("N")
            nulls = escaped[is_null & (bounds[2 * escaped + 1] - bounds[2 * escaped] == 2)]
            nulls, escaped = np.setdiff1d(nulls, quoted), escaped[~is_null]
            buffer[escapes + 1] = _DECODED[buffer[escapes + 1]]
            data = buffer.tobytes()
        self.values = values = Pieces(data, bounds)
        self._unescape(quoted, doubled, np.unique(escaped))
        if dialect.is_long and len(quoted):
            values.change(lambda pool: pc.replace_substring(pool, dialect.delimiter_byte, dialect.delimiter))
        if unwrap := dialect.unwrapping(data):
            values.change(lambda pool: unwrap(pool.view(pa.string())).view(pa.binary()))
        values.clear(nulls)
        if not dialect.is_dump:
            values.clear(self._empty)

    def _unescape(self, quoted: Indices, doubled: Indices, escaped: Indices) -> None:
        dialect, values = self._dialect, self.values
        quote = dialect.quote_byte
        if len(escaped):
            doubled = np.setdiff1d(doubled, escaped)
            protected = dialect.escapable
            if dialect.has_sequences:
                protected = protected.replace(b"N", b"").translate(_DECODED.tobytes())
            pattern = f"{_literal(dialect.escape_byte)}([{_literal(protected)}])"
            in_quotes = np.isin(escaped, quoted)
            bare, wrapped = escaped[~in_quotes], escaped[in_quotes]
            values.replace(bare, pc.replace_substring_regex(values.take(bare), pattern, r"\1"))
            pattern += f"|{_literal(quote)}({_literal(quote)})"
            values.replace(wrapped, pc.replace_substring_regex(values.take(wrapped), pattern, r"\1\2"))
        if len(doubled):
            values.replace(doubled, pc.replace_substring(values.take(doubled), quote * 2, quote))


def _trim(buffer: Bytes, spaces: bytes, starts: Indices, ends: Indices, leading: Bytes) -> None:
    if len(padded := np.flatnonzero(among(leading, spaces))):
        starts[padded] = moved = skip(buffer, starts[padded] + 1, spaces, 1)
        leading[padded] = buffer.take(moved)
    if len(padded := np.flatnonzero(among(buffer.take(ends - 1), spaces))):
        ends[padded] = np.maximum(skip(buffer, ends[padded] - 2, spaces, -1) + 1, starts[padded])


def unclosed_quote(line: int, too_long: bool = False) -> Refusal:
    within = f" within {limits.ROW_BYTES // limits.MIB} MiB, the limit for a row" if too_long else ""
    return refusal(
        FileCode.UNCLOSED_QUOTE,
        Message(
            f"A quote opens a value on this line and is not closed{within}, so the rows below would become part of it.",
            "Add the closing quote, or remove the opening one.",
        ).plus(NEVER_QUOTED),
        line,
    )


def refuse_nuls(chunk: Chunk) -> None:
    if (at := chunk.data.find(0)) >= 0:
        raise refusal(
            FileCode.NUL_BYTES,
            Message(
                "This line holds NUL bytes, as a file does that was not written to its end.",
                "Export it and send it again.",
                "If the file is UTF-16, set `encoding` to utf-16-le.",
                setting_edit("encoding", "utf-16-le"),
            ),
            chunk.line_at(at),
        )


def _literal(characters: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in characters)
