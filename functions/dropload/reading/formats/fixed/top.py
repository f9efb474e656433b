"""The top of a fixed-width file: its titles, its header and how long its lines are."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from dropload.core.problems import Message
from dropload.core.scheme import ColumnType, Layout
from dropload.reading import limits
from dropload.reading.codes import FileCode, refusal
from dropload.reading.rules.header import (
    Names,
    fold,
    is_comment,
    is_rule,
    no_header,
    passed_over,
    refuse_header_as_data,
    sources_of,
)
from dropload.reading.text import PADDING, Text

_SAMPLE_LINES = 100
_NEARLY_ALL = 0.9
_MOST_TITLES = 10
_LONGEST_TITLE = 500
_MORE_DIGITS = 3
_NUMBER_OR_MARK = re.compile(r" *[0-9][0-9 ]*|(?P<mark>[\\.^$*+?{}\[\]|()])")


class Title(NamedTuple):
    """How to find a title again, perhaps with another page number or date."""

    start: str  # Few rows begin with this, which is far quicker to test than the pattern.
    pattern: str


@dataclass(frozen=True)
class Top:
    written: bytes  # all that stands above the first row
    titles: Sequence[str]
    header_lines: Sequence[str]  # the names and what stands under them, without trailing spaces
    notes: Sequence[str]
    line_bytes: int | None  # the length that nearly all lines have, if the file is UTF-8
    is_padded: bool  # Some of the first lines end in a space, so no editor has trimmed them.
    repeatable_titles: Sequence[Title]
    shortest_row: int  # A line of fewer characters ends before every number and date.
    last_short_line: int  # Of those that stand above the first row, where there is no header. Otherwise 0.


def cells_at(line: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    return [line[first - 1 : last].strip() for first, last in spans]


def read_top(text: Text, layout: Layout) -> Top:
    """Consume all that comes before the first row."""
    titles = _coming_lines(text, min(layout.skip_rows, limits.HEADER_LINES))
    text.skip_lines(layout.skip_rows)
    above = titles + [""] * (layout.skip_rows - len(titles))
    lines = _coming_lines(text, _SAMPLE_LINES)
    filled = [index for index, line in enumerate(lines) if line.strip() and not is_comment(line, layout)]
    spans = [column.at for column in layout.columns if column.at]
    header_lines, notes = [], []
    if filled and layout.header:
        index = _header_index(lines, filled, layout, text.line)
        found = Names(layout).header(cells_at(lines[index], spans), text.line + index)
        notes = passed_over([cells_at(lines[title], spans) for title in filled if title < index], found)
        titles += lines[:index]
        end = index + 1 + layout.skip_after_header
        if end < len(lines) and is_rule(lines[end].split()):
            end += 1
        header_lines = [line.rstrip() for line in lines[index:end]]
        above += lines[:end]
        text.skip_lines(end)
    elif filled:
        refuse_header_as_data(Names(layout).header(cells_at(lines[filled[0]], spans), text.line + filled[0]))
    written = "".join(f"{line}\n" for line in above).encode()
    coming = enumerate(_coming_lines(text, _SAMPLE_LINES), text.line)
    numbered = {number: line for number, line in coming if line.strip() and not is_comment(line, layout)}
    rows, shortest_row = list(numbered.values()), _shortest_row(layout)
    short_lines = list(takewhile(lambda number: len(numbered[number]) < shortest_row, numbered))
    return Top(
        written=written,
        titles=titles,
        header_lines=header_lines,
        notes=notes,
        line_bytes=_usual_length(rows, layout),
        is_padded=any(line.endswith(" ") for line in rows),
        repeatable_titles=_repeatable(titles, rows),
        shortest_row=shortest_row,
        last_short_line=short_lines[-1] if 0 < len(short_lines) < len(rows) and not layout.header else 0,
    )


def _shortest_row(layout: Layout) -> int:
    starts = [column.at[0] for column in layout.columns if column.at and column.type is not ColumnType.STRING]
    return 0 if layout.short_rows == "null" else min(starts, default=0)


def _repeatable(titles: Sequence[str], rows: Sequence[str]) -> list[Title]:
    """Return the titles that hold a word, and that differ from the first row by more than their numbers."""
    found = []
    for title in dict.fromkeys(line.lstrip("\f").rstrip() for line in titles[:_MOST_TITLES]):
        if len(title) > _LONGEST_TITLE or not re.search(r"[^\W\d_]{2}", title):
            continue
        pattern = _NUMBER_OR_MARK.sub(_as_pattern, title) + " *"
        if not (rows and re.fullmatch(pattern, rows[0])):
            found.append(Title(re.split("[0-9]", title)[0].rstrip(), pattern))
    return found


def _as_pattern(found: re.Match[str]) -> str:
    """Escape a mark. Let a number, with the spaces around it, be any that is about as wide."""
    if found["mark"]:
        return f"\\{found[0]}"
    return f"[0-9 ]{{1,{len(found[0]) + _MORE_DIGITS}}}"


def _coming_lines(text: Text, count: int) -> list[str]:
    return [line.rstrip(b"\r\n" + PADDING).decode(errors="ignore") for line in islice(text.lines(), count)]


def _header_index(lines: Sequence[str], filled: Sequence[int], layout: Layout, first_line: int) -> int:
    """Return the line with most of the columns' names, or else the first line if it cannot be a row."""
    columns = [column for column in layout.columns if column.at]
    spans = [column.at for column in columns if column.at]
    for index in filled:
        words = {*map(fold, cells_at(lines[index], spans)), *fold(lines[index]).split()}
        named = sum(any(fold(source) in words for source in sources_of(column)) for column in columns)
        if 2 * named > len(columns):
            return index
    first = lines[filled[0]]
    cells = zip(columns, cells_at(first, spans), strict=True)
    over_values = "".join(cell for column, cell in cells if column.type not in (ColumnType.STRING, ColumnType.BOOLEAN))
    if any(map(str.isalpha, over_values)) and not re.search(r"\d", over_values):
        return filled[0]
    hint = Message(for_operator="If this line is the header, give its words as the columns' `source`.")
    raise no_header(layout, first.strip(), first_line + filled[0], hint)


def _usual_length(lines: Sequence[str], layout: Layout) -> int | None:
    if not codecs.lookup(layout.encoding).name.startswith("utf-8"):
        return None
    width = max(column.at[1] for column in layout.columns if column.at)
    lengths = [len(line.lstrip("\f").encode()) for line in lines]
    for length, count in Counter(lengths).most_common(1):
        if length >= width and count > 1 and count >= _NEARLY_ALL * len(lengths):
            return length
    return None


def refuse_unbroken(line: str, width: int, number: int) -> None:
    """Refuse a file whose only line has no end and room for several rows, since all but the first would be lost."""
    if len(line.rstrip()) > width and len(line) >= 2 * width:
        message = Message(
            f"This file has no line breaks, and is long enough for several rows of {width:,} characters.",
            "End each row with a line break. From a mainframe, transfer the file as text and not as binary.",
        )
        raise refusal(FileCode.ROW_TOO_LONG, message, number)
