"""Quoted values over several lines that are each as wide as a row: two stray quotes make one."""

from dataclasses import replace

import numpy as np

from dropload.reading import text
from dropload.reading.bits import bits_of, count_before
from dropload.reading.formats.csv.dialect import Dialect
from dropload.reading.formats.csv.rows import CsvRows
from dropload.reading.formats.csv.widths import Widths
from dropload.reading.scan import Indices, after_last_line, count_line_ends, ranges, view
from dropload.reading.text import Chunk


def swallowed_rows(
    chunk: Chunk, lines: Indices, last_lines: Indices, dialect: Dialect, widths: Widths
) -> tuple[CsvRows, Indices] | None:
    """Return such lines as rows, read without those quotes, and for each the line of the row that holds it."""
    several = np.flatnonzero(last_lines > lines) if lines is not last_lines and widths.needed > 1 else ()
    if not len(several) or not dialect.quote:
        return None
    lines, last_lines = lines[several], last_lines[several]
    if chunk.is_long:  # It is one row, whose first lines must speak for the rest.
        head = chunk.data[: text.LONG_ROW_BYTES // 4]
        head = head[: after_last_line(head)]
        if not head:
            return None
        chunk = Chunk(head + dialect.quote_byte, chunk.first_line, count_line_ends(head))
        last_lines = lines + chunk.line_ends
    starts = chunk.line_starts[: chunk.line_count + 1]
    delimiters = np.diff(count_before(bits_of(chunk.data, dialect.delimiter_byte), starts))
    is_narrow = (delimiters < widths.needed - 1) & (np.diff(starts) > len(b"\r\n"))
    narrow_before = np.concatenate(([0], np.cumsum(is_narrow)))
    wide = narrow_before[last_lines + 1 - chunk.first_line] == narrow_before[lines - chunk.first_line]
    if not wide.any():
        return None
    lines, last_lines = lines[wide], last_lines[wide]
    data = chunk.raw_lines(lines, last_lines)
    rows = CsvRows(_unquoted(Chunk(data, 0, count_line_ends(data)), dialect), dialect)
    owners = np.repeat(lines, last_lines - lines + 1)[rows.lines]
    unfit = rows.last_lines > rows.lines
    unfit[np.concatenate((replace(widths, may_be_short=False).too_few(rows), widths.too_many(rows)))] = True
    unfit |= np.diff(owners, prepend=-1) * np.diff(owners, append=-1) != 0  # alone, beside blank lines
    unfit = np.isin(owners, owners[unfit])
    rows.drop(np.flatnonzero(unfit))
    return (rows, owners[~unfit]) if len(rows) else None


def _unquoted(chunk: Chunk, dialect: Dialect) -> Chunk:
    """Return the text with a space for every quote around or inside a value of several lines."""
    quotes, spans = dialect.quoted(dialect.structure(chunk.data)[0])
    long = chunk.lines_at(quotes[spans.opens]) != chunk.lines_at(quotes[spans.closes])
    data = view(chunk.data).copy()
    data[quotes[ranges(spans.opens[long], spans.closes[long] + 1)]] = dialect.spaces[0]
    return replace(chunk, data=data.tobytes())
