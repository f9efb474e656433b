"""The top of a CSV file: its separator, its header and how wide its rows are."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

import pyarrow as pa

from dropload.columns.plain_types import without_excel_wrapper
from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import Layout
from dropload.reading import limits
from dropload.reading.codes import FileCode, refusal, too_many_columns
from dropload.reading.formats.csv.dialect import Dialect
from dropload.reading.formats.csv.rows import CsvRows, refuse_nuls
from dropload.reading.formats.csv.widths import Widths, has_split_value
from dropload.reading.rules.control import is_control_line
from dropload.reading.rules.header import Header, Names, no_header, passed_over, positions, refuse_header_as_data
from dropload.reading.scan import present
from dropload.reading.text import Chunk, Text

DELIMITERS = ",;\t|"

_SAMPLE_ROWS = 100
_LINES_IN_A_ROW = 200
_SEPARATOR_LINE = re.compile(r'("?)sep=([^\r\n"])\1(?:\2*|,*|;*) *(?:[\r\n]|\Z)', re.IGNORECASE)
_LONG_DELIMITER = "\ud800"  # for the csv module, which takes one character; decoded text never holds this one


@dataclass(frozen=True)
class CsvShape:
    dialect: Dialect
    places: Sequence[int | None]  # of the declared columns
    widths: Widths
    nameless: Sequence[int]
    quotes_values: bool  # whether the header or the first rows have a quoted value
    header: Header | None = None
    top: bytes = b""  # what a file with the same settings needs above its rows
    titles: Sequence[str] = ()
    notes: Sequence[str] = ()


def split_row(lines: Iterable[str], dialect: Dialect) -> tuple[list[str], int]:
    """Return the cells of the row that starts these lines, and how many of them it takes.

    For single rows, such as headers.
    """
    reader = csv.reader(
        (line.replace(dialect.delimiter, _LONG_DELIMITER) for line in lines) if dialect.is_long else lines,
        delimiter=_LONG_DELIMITER if dialect.is_long else dialect.delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape if dialect.escape_byte else None,
        skipinitialspace=dialect.delimiter != " ",
    )
    try:
        cells = next(reader)
    except csv.Error:  # a value too long to be a name
        return [], 1
    if dialect.is_long:
        cells = [cell.replace(_LONG_DELIMITER, dialect.delimiter) for cell in cells]
    if '="' in "".join(cells):
        cells = without_excel_wrapper(pa.array(cells)).to_pylist()
    return cells, reader.line_num


class FirstLines:
    """The first lines, read as they are asked for. The csv module splits them: a row may start on any of them."""

    def __init__(self, text: Text, comment: str | None = None) -> None:
        self._comment = comment
        self._coming = text.lines()
        self._first_line = text.line
        self.lines: list[str] = []

    def starts(self) -> Iterator[int]:
        """Yield the lines that are neither blank nor comments."""
        passed = 0
        for index, line in enumerate(islice(self._from(0), limits.HEADER_LINES)):
            if line.strip(DELIMITERS + " \r\n\x1a") and not (self._comment and line.startswith(self._comment)):
                yield index
            if (passed := passed + len(line)) > limits.HEADER_BYTES:
                return

    def is_blank(self) -> bool:
        return next(self.starts(), None) is None and not self._read_another()

    def row(self, index: int, dialect: Dialect) -> tuple[list[str], int]:
        """Return the cells of a row that starts on this line, and how many lines it takes."""
        cells, lines = split_row(islice(self._from(index), _LINES_IN_A_ROW), dialect)
        if any(cells[limits.COLUMNS :]):
            raise too_many_columns(self._first_line + index)
        return cells[: 2 * limits.COLUMNS], lines

    def rows(self, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
        """Return the first rows in turn, each with its first line."""
        return islice(self._rows(dialect), _SAMPLE_ROWS)

    def has_quoted(self, dialect: Dialect) -> bool:
        """Return whether any line that has been read so far starts a quoted value."""
        start = f"(?:^|{re.escape(dialect.delimiter)})[ \t]*{re.escape(dialect.quote)}"
        lines = (line for line in self.lines if dialect.quote and dialect.quote in line)
        return any(re.search(start, line) for line in lines if not (self._comment and line.startswith(self._comment)))

    def _rows(self, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
        following = 0
        for index in self.starts():
            if index >= following:
                cells, lines = self.row(index, dialect)
                following = index + lines
                if cells:
                    yield index, cells

    def _from(self, index: int) -> Iterator[str]:
        while index < len(self.lines) or self._read_another():
            yield self.lines[index]
            index += 1

    def _read_another(self) -> bool:
        if line := next(self._coming, None):
            self.lines.append(line.decode(errors="replace"))
        return bool(line)


def stated_delimiter(text: Text) -> str | None:
    """Return the separator that a first line such as `sep=;` gives. Excel reads that line, so exports write it."""
    match = _SEPARATOR_LINE.match(text.peek(limits.COLUMNS).decode(errors="ignore"))
    return match[2] if match else None


def find_shape(text: Text, layout: Layout) -> CsvShape | None:
    """Consume all before the first row of data. None: the file has nothing in it."""
    stated = stated_delimiter(text)
    usable = [separator for separator in stated or DELIMITERS if separator not in (layout.quote, layout.escape)] or [
        ","
    ]
    candidates = [
        Dialect(delimiter, layout.quote, layout.escape or "", layout.comment or "")
        for delimiter in ([layout.delimiter] if layout.delimiter else usable)
    ]
    skipped = max(layout.skip_rows, 1 if stated else 0)
    titles = [line.decode(errors="replace") for line in islice(text.lines(), min(skipped, limits.HEADER_LINES))]
    text.skip_lines(skipped)
    top = FirstLines(text, layout.comment)
    if not layout.header:
        shape = _without_header(text, top, layout, candidates)
    elif top.is_blank():
        return None
    else:
        shape = _with_header(text, top, layout, candidates)
    kept = [_if_needed(line, layout, is_needed=bool(stated and not at)) for at, line in enumerate(titles)]
    above = b"".join(line or b"\n" for line in kept) + b"\n" * (skipped - len(titles))
    above += b"".join(_if_needed(line, layout, is_needed=False) for line in shape.titles)
    return replace(shape, top=above + shape.top, titles=[line.rstrip("\r\n") for line in (*titles, *shape.titles)])


def _if_needed(title: str, layout: Layout, *, is_needed: bool) -> bytes:
    """Return the line, if a file of set-aside rows cannot load without it."""
    title = title.rstrip("\r\n")
    return f"{title}\n".encode() if is_needed or is_control_line(title, layout) else b""


def _with_header(text: Text, top: FirstLines, layout: Layout, candidates: Sequence[Dialect]) -> CsvShape:
    names, first_line = Names(layout), text.line
    best = None
    for index in top.starts():
        readings = []
        for dialect in candidates:
            cells, lines = top.row(index, dialect)
            readings.append((replace(names.header(cells, first_line + index), line_count=lines), dialect))
            if len(readings[-1][0].found) == len(layout.columns):
                break
        header, dialect = max(
            readings, key=lambda reading: (reading[0].complete, len(reading[0].found), len(reading[0].cells))
        )
        if header.complete:
            above = [top.row(row_start, dialect)[0] for row_start in takewhile(index.__gt__, top.starts())]
            notes = passed_over(above, header)
            return replace(_under(header, text, dialect, index), titles=top.lines[:index], notes=notes)
        if len(header.found) > (len(best.found) if best else 0):
            best = header
    first = next(top.starts(), 0)
    refuse_nuls(_take_lines(text, len(top.lines)))  # NULs or a wrong encoding are the likelier cause
    if best:
        best.locate()
    if any(names.header(_unwrapped(top.row(first, dialect)[0], dialect), 0).complete for dialect in candidates):
        hint = Message("This line has them all in one cell.", "Or split the text into columns and save the file again.")
    elif other := _other_delimiter(top.lines[first], names):
        remedy = f"If something else parts the names, set `delimiter` to {json.dumps(other, ensure_ascii=False)}."
        hint = Message(for_operator=remedy, edits=setting_edit("delimiter", other))
    elif layout.delimiter:
        hint = Message(for_operator=f"`delimiter` is '{layout.delimiter}'; check that it is what parts them.")
    else:
        hint = Message(for_operator="If something other than a comma, semicolon, tab or | parts them, set `delimiter`.")
    raise no_header(layout, top.lines[first].strip(), first_line + first, hint)


def _other_delimiter(line: str, names: Names) -> str | None:
    """Return a run of signs that parts this line into the declared names."""
    runs = Counter(re.findall(r"[^\w\s\"']{1,16}|[\t\x1f]", line[:10_000]))
    for delimiter in (*(run for run, _ in runs.most_common(5)), " "):
        if names.header(split_row([line], Dialect(delimiter, '"', ""))[0], None).complete:
            return delimiter
    return None


def _unwrapped(cells: Sequence[str], dialect: Dialect) -> list[str]:
    """Split a line that a spreadsheet saved as one quoted value, because it did not know the separator."""
    return [name.strip('"') for cell in cells[:1] for name in cell.split(dialect.delimiter)]


def _take_lines(text: Text, count: int) -> Chunk:
    return text.take(sum(map(len, islice(text.lines(), count))))


def _under(header: Header, text: Text, dialect: Dialect, index: int) -> CsvShape:
    layout, places = header.layout, header.locate()
    text.skip_lines(index)
    written = _take_lines(text, header.line_count)
    refuse_nuls(written)
    # This refuses an unclosed quote, which the csv module lets run on.
    quotes_names = bool(present(written.data, dialect.quote_byte)) and (
        CsvRows(replace(written, data=dialect.compact(written.data)), dialect).has_quoted
    )
    text.skip_lines(layout.skip_after_header)
    below = FirstLines(text, layout.comment)
    padded = max(len(header.cells), header.width)
    widths = _widths(below, dialect, layout, places, header.width, padded)
    nameless = [place for place, cell in enumerate(header.cells) if not cell.strip() and place not in places]
    top = written.data.rstrip(b"\r\n") + b"\n" * (1 + layout.skip_after_header)
    return CsvShape(dialect, places, widths, nameless, quotes_names or below.has_quoted(dialect), header, top)


def _without_header(text: Text, top: FirstLines, layout: Layout, candidates: Sequence[Dialect]) -> CsvShape:
    places = positions(layout)
    placed = [
        (place + 1, declared) for place, declared in zip(places, layout.columns, strict=True) if place is not None
    ]
    declared = max((width for width, _ in placed), default=1)
    needed = max((width for width, column in placed if not column.may_be_absent), default=1)
    by_order, may_be_short = not any(column.position for column in layout.columns), layout.short_rows == "null"
    least = min(declared, max(2, 0 if may_be_short else needed))
    fits = {
        dialect: Counter(
            len(cells)
            for _, cells in top.rows(dialect)
            if len(cells) >= least and not (by_order and any(map(str.strip, cells[declared:])))
        )
        for dialect in candidates[: 1 if declared == 1 else None]
    }
    dialect = _only_fit(fits, text.line)
    sample = list(top.rows(dialect))
    for index, cells in sample[:1]:
        refuse_header_as_data(Names(layout).header(cells, text.line + index))
    seen = Counter(len(cells) for _, cells in sample if len(cells) >= needed) if needed < least else fits[dialect]
    if may_be_short:
        width = max((declared, *seen))
    else:
        width = min(seen, key=lambda count: (-seen[count], count), default=declared)
    width = min(width, declared) if by_order else width
    places = [place if place is not None and place < width else None for place in places]
    widths = _widths(top, dialect, layout, places, width, width)
    nameless = [place for place in range(width) if place not in places]
    return CsvShape(dialect, places, widths, nameless, top.has_quoted(dialect))


def _widths(
    first: FirstLines, dialect: Dialect, layout: Layout, places: Sequence[int | None], needed: int, padded: int
) -> Widths:
    rows = list(first.rows(dialect))

    def may_be_split(row: int) -> bool:
        index, cells = rows[row]
        return dialect.delimiter == "," and has_split_value(first.lines[index], cells, layout, places)

    return Widths.seen_in([cells for _, cells in rows], needed, padded, layout.short_rows == "null", may_be_split)


def _only_fit(widths: dict[Dialect, Counter[int]], line: int) -> Dialect:
    """Return the separator under which most rows are wide enough.

    `a;1,5` fits two, and guessing could split a number.
    """
    best, *others = sorted(widths, key=lambda dialect: -widths[dialect].total())
    if others and 0 < widths[others[0]].total() == widths[best].total():
        raise refusal(
            FileCode.WHICH_DELIMITER,
            Message(
                f"With no header, these rows can be parted at {best.delimiter!r} or at {others[0].delimiter!r}.",
                "",
                "Set `delimiter` to the one that is meant.",
            ),
            line,
        )
    return best
