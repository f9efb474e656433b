"""A CSV file as a table."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa

from dropload.columns.arrays import present
from dropload.core.scheme import Layout
from dropload.reading.codes import FileCode, Refusal, refusal
from dropload.reading.formats.csv.dialect import Dialect
from dropload.reading.formats.csv.faults import SPLIT_QUOTES, faults_of
from dropload.reading.formats.csv.regular import RegularRows
from dropload.reading.formats.csv.rows import CsvRows, refuse_nuls, unclosed_quote
from dropload.reading.formats.csv.start import CsvShape, find_shape, split_row
from dropload.reading.formats.csv.swallowed import swallowed_rows
from dropload.reading.opening import looks_like_json, wrong_format
from dropload.reading.rules.control import is_control_line
from dropload.reading.rules.header import unnamed
from dropload.reading.scan import Indices, view
from dropload.reading.table import KEPT_COMMENTS, Block, Cells, FileTable
from dropload.reading.text import HEAD_BYTES, Chunk, RowTooLong, Text
from dropload.reading.threads import Alone

_TAIL_BYTES = 1 << 16
_LOOKS_LIKE_ROWS = (
    "A quoted value runs over lines that look like rows of their own; if they are rows, its quotes are stray"
)


def csv_table(text: Text, layout: Layout, extension: str) -> FileTable:
    if looks_like_json(text.peek(512)) and (layout.header or not layout.format):
        raise wrong_format("json", "csv", bool(layout.format))
    shape = find_shape(text, layout)
    if shape is None:
        return FileTable(iter(()), text.rejects(b""), extension)
    blocks = _CsvBlocks(shape, layout)
    return FileTable(
        ((Alone if chunk.is_long else partial)(blocks.build, chunk) for chunk in csv_chunks(text, shape.dialect)),
        text.rejects(shape.top),
        extension,
        shape.notes,
        shape.header.extra if shape.header else {},
        point_is_usual=shape.dialect.delimiter == ",",
        header=shape.header,
        titles=shape.titles,
        at_end=blocks.refuse_split_quotes,
        restated_rejects=partial(text.restated_rejects, shape.top),
    )


def csv_chunks(text: Text, dialect: Dialect) -> Iterator[Chunk]:
    """Yield whole rows, ready for `CsvRows`."""
    try:
        for chunk in text.chunks(dialect.last_row_end, dialect.delimiter.encode()[:1] + dialect.quote_byte):
            refuse_nuls(chunk)
            data, comments = dialect.without_comments(chunk.data)
            yield _unmarked(replace(chunk, data=dialect.compact(data), comments=comments), dialect)
    except RowTooLong as endless:
        start = replace(endless.start, data=dialect.compact(endless.start.data))
        refuse_nuls(start)
        quotes, spans = dialect.quoted(dialect.structure(start.data)[0])
        if len(spans.opens) > len(spans.closes) and any(end in start.data for end in b"\r\n"):
            raise unclosed_quote(start.line_at(int(quotes[spans.opens[-1]])), too_long=True) from None
        raise


def _unmarked(chunk: Chunk, dialect: Dialect) -> Chunk:
    """Blank the byte-order marks at the start of rows, but keep those inside quoted values."""
    blanked = chunk.without_byte_order_marks(dialect.spaces[:1])
    if not dialect.quote or blanked.data == chunk.data:
        return blanked
    written, data = view(chunk.data), view(blanked.data).copy()
    marks = np.flatnonzero(data != written)
    quotes, spans = dialect.quoted(dialect.structure(blanked.data)[0])
    kept = marks[spans.hold(quotes, marks)]
    data[kept] = written[kept]
    return replace(chunk, data=data.tobytes())


class _CsvBlocks:
    """Builds one file's blocks, on any thread."""

    def __init__(self, shape: CsvShape, layout: Layout) -> None:
        self._shape, self._layout, self._dialect = shape, layout, shape.dialect
        widths = shape.widths
        self._nameless = [place for place in shape.nameless if place < widths.usual]
        places = [0, *(place for place in shape.places if place is not None), *self._nameless, *widths.empty_places]
        self._regular = RegularRows(shape.dialect, widths.usual, places)
        # Where the first rows quote nothing, only the whole file shows whether loose quotes are text.
        self._has_quoted = False
        self._split_lines: list[int] = []

    def build(self, chunk: Chunk) -> Block:
        if chunk.is_last and self._ends_in_excel_wrapper(chunk):
            raise unclosed_quote(chunk.first_line + chunk.line_count - 1)
        block = self._regular_block(chunk) or self._any_block(chunk)
        lines, last_lines, dialect = block.lines, block.ends, self._dialect

        def text(row: int) -> str:
            written = (
                chunk.data[:HEAD_BYTES] if chunk.is_long else chunk.raw_lines(lines[[row]], last_lines[[row]])[:-1]
            )
            return dialect.expand(written).decode(errors="ignore")

        comments = [line for line in chunk.comments if is_control_line(line, self._layout)][-KEPT_COMMENTS:]
        told = replace(
            block, row_text=text, row_cells=lambda row: split_row([text(row)], dialect)[0], comments=comments
        )
        if not (found := swallowed_rows(chunk, lines, last_lines, dialect, self._shape.widths)):
            return told
        rows, owners = found
        several = np.unique(owners)
        # Swallowed rows would carry their raw secrets into a column that is not anonymized.
        if len(refused := several if self._layout.anonymize_key else np.intersect1d(several, lines[block.broken])):
            raise unclosed_quote(int(refused[0]))
        inner = self._block(rows.chunk, rows.lines, rows.last_lines, rows.column)
        return replace(told, remarks={_LOOKS_LIKE_ROWS: several}, swallowed=(inner, owners))

    def _ends_in_excel_wrapper(self, chunk: Chunk) -> bool:
        """Return whether the file stops inside Excel's ="01234", whose quote would otherwise pass as plain text."""
        stops = re.escape(self._dialect.delimiter_byte) + b"\r\n"
        cut_value = rb'[%s]="[^"%s]*\Z' % (stops, stops)
        is_unpaired = self._dialect.quote == '"' and chunk.data[-_TAIL_BYTES:].rpartition(b"\n")[2].count(b'"') % 2
        return bool(is_unpaired and re.search(cut_value, (b"\n" + chunk.data[-_TAIL_BYTES:])))

    def refuse_split_quotes(self) -> None:
        if self._has_quoted and self._split_lines:
            raise refusal(FileCode.STRAY_QUOTE, SPLIT_QUOTES, min(self._split_lines))

    def _regular_block(self, chunk: Chunk) -> Block | None:
        rows = self._regular.read(chunk)
        if not rows or any(rows.columns[at].null_count < len(rows.lines) for at in self._shape.widths.empty_places):
            return None
        if rows.has_quoted:
            self._has_quoted = True
        return self._block(chunk, rows.lines, rows.last_lines, rows.columns.__getitem__)

    def _any_block(self, chunk: Chunk) -> Block:
        rows = self._rows(chunk)
        faults = faults_of(rows, self._shape)
        if rows.has_quoted:
            self._has_quoted = True
        if not self._shape.quotes_values:
            split = np.setdiff1d(rows.split, np.concatenate([rows.stray, *(fault.rows for fault in faults)]))
            self._split_lines += rows.lines[split[:1]].tolist()
        block = self._block(rows.chunk, rows.lines, rows.last_lines, rows.column)
        block = replace(block, faults=faults, may_be_cut_off=chunk.is_last and not chunk.data.endswith((b"\r", b"\n")))
        if faults and block.extra:
            whole = ~block.broken
            return replace(block, extra=self._extra(lambda place: rows.column(place).filter(whole), rows.lines[whole]))
        return block

    def _rows(self, chunk: Chunk) -> CsvRows:
        """Let a footer's quotes go unpaired, as it is free text, unless the file may have been cut inside a value."""
        try:
            return CsvRows(chunk, self._dialect)
        except Refusal as refused:
            problem = refused.problems[0]
            ends_whole = chunk.is_last and chunk.data.endswith((b"\r", b"\n"))
            if problem.code != FileCode.UNCLOSED_QUOTE or not (problem.line and ends_whole):
                raise
            start = chunk.line_starts[problem.line - chunk.first_line]
            if sum(bool(line.strip()) for line in chunk.data[start:].splitlines()) > (self._layout.footer_rows or 0):
                raise
            footer = chunk.data[start:].replace(self._dialect.quote_byte, self._dialect.spaces[:1])
            return CsvRows(replace(chunk, data=chunk.data[:start] + footer), self._dialect)

    def _block(self, chunk: Chunk, lines: Indices, last_lines: Indices, column: Callable[[int], pa.Array]) -> Block:
        column = cache(column)
        return Block(
            lines,
            [[] if place is None else [Cells(column(place))] for place in self._shape.places],
            lambda rows: self._dialect.expand(chunk.raw_lines(lines[rows], last_lines[rows])),
            extra=self._extra(column, lines),
            last_lines=last_lines,
            first_column=column(0),
            places=self._shape.places,
        )

    def _extra(self, column: Callable[[int], pa.Array], lines: Indices) -> dict[str, int]:
        """Return the columns with no name that hold something, since only those are extra."""
        columns = ((place, column(place)) for place in self._nameless)
        return {
            unnamed(place): int(lines[present(values).argmax()])
            for place, values in columns
            if values.null_count < len(lines)
        }
