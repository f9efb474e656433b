"""A fixed-width file as a table."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import mask_of, matches, only, slices, text_bytes
from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import Column, ColumnType, Layout
from dropload.reading.codes import FileCode, refusal
from dropload.reading.formats.csv.rows import refuse_nuls
from dropload.reading.formats.fixed.signs import with_sign_beside_digits, without_overpunch
from dropload.reading.formats.fixed.top import Top, cells_at, read_top, refuse_unbroken
from dropload.reading.opening import looks_like_json, wrong_format
from dropload.reading.rules.control import is_control_line
from dropload.reading.scan import CR, LF, Indices, Mask, after_last_line, view
from dropload.reading.table import Block, Cells, Fault, FileTable
from dropload.reading.text import Chunk, Text
from dropload.reading.threads import Alone
from dropload.reading.verdict import shortened

_NUMBERS = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
# Editors trim the spaces after these. Any other value would change its meaning if its end were missing.
_TEXTS = (ColumnType.STRING, ColumnType.BOOLEAN, ColumnType.JSON, ColumnType.STRING_ARRAY)
_REPEATED_HEADER = "The header came again and was passed over"
_PADDED_BY_BYTES = Message(
    "This line is padded by bytes and not by characters, so the values after a letter such as é are out of place.",
    "Pad each value to its width in characters, or save the file in a one-byte encoding such as cp1252.",
)
# These carry no edit, since only a person can tell a heading from a row.
_ONLY_TEXT = Message(
    "This line ends before the first number or date, as a heading does, so it would load as a row of empty values.",
    "If it is no row, remove it. If it is one, fill it with spaces to its full length.",
    'If it is a row, set `short_rows` to "null".',
)
_REPEATED_TITLE = Message(
    "This line repeats a title from the top of the file, as a page heading does, so it is no row.",
    "Send the file without page headings.",
)


def fixed_table(text: Text, layout: Layout, extension: str) -> FileTable:
    if looks_like_json(text.peek(512)):
        raise wrong_format("json", "fixed", True)
    top = read_top(text, layout)
    blocks = _Blocks(layout, top)
    return FileTable(
        ((Alone if chunk.is_long else partial)(blocks.build, chunk) for chunk in text.chunks(after_last_line, b"")),
        text.rejects(top.written),
        extension,
        top.notes,
        point_is_usual=False,
        titles=top.titles,
        at_end=blocks.refuse_doubtful_signs,
        restated_rejects=partial(text.restated_rejects, top.written),
    )


class _Lines:
    """Some lines of a chunk, which can be cut at any character."""

    def __init__(self, chunk: Chunk) -> None:
        self._data = data = view(chunk.data)
        bounds = chunk.line_starts[: chunk.line_count + 1]
        self.numbers: Indices = np.arange(chunk.first_line, chunk.first_line + len(bounds) - 1)
        starts, ends = bounds[:-1], bounds[1:]
        for line_end in (LF, CR):
            ends = ends - ((ends > starts) & (data[ends - 1] == line_end))
        # A printed report has a form feed before each page's first line.
        starts = starts + ((ends > starts) & (data[starts] == ord("\f")))
        self.byte_lengths = ends - starts
        self._byte_of: Indices | None = None
        if not chunk.data.isascii():
            self._byte_of = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
            starts, ends = np.searchsorted(self._byte_of, (starts, ends))
        self._starts, self.lengths = starts, ends - starts

    def keep(self, kept: Mask) -> None:
        self.numbers, self.byte_lengths = self.numbers[kept], self.byte_lengths[kept]
        self._starts, self.lengths = self._starts[kept], self.lengths[kept]

    def cut(self, first: int, last: int | None = None) -> pa.Array:
        """Return these characters of each line, counted from 1, or as many as it has."""
        starts = self._starts + np.minimum(self.lengths, first - 1)
        ends = self._starts + (self.lengths if last is None else np.minimum(self.lengths, last))
        if self._byte_of is not None:
            starts, ends = self._byte_of[starts], self._byte_of[ends]
        return slices(self._data, starts, ends).view(pa.string())


class _Blocks:
    """Builds one file's blocks, on any thread."""

    def __init__(self, layout: Layout, top: Top) -> None:
        self._layout, self._top = layout, top
        self._spans = sorted(column.at for column in layout.columns if column.at)
        self._width = max(last for _, last in self._spans)
        edges = sorted({0, *(first - 1 for first, _ in self._spans), *(last for _, last in self._spans)})
        self._gaps = [
            (before + 1, end)
            for before, end in pairwise(edges)
            if not any(first <= end <= last for first, last in self._spans)
        ]
        self._overpunches: list[tuple[str, str, int]] = []  # a column, a character, and a line that has it

    def build(self, chunk: Chunk) -> Block:
        refuse_nuls(chunk)
        chunk = chunk.without_byte_order_marks(b"")
        if not chunk.data:
            chunk = Chunk(b"\n", chunk.first_line, 1)
        if chunk.first_line == 1 and not chunk.line_ends:
            refuse_unbroken(chunk.data.decode(), self._width, chunk.first_line)
        lines = _Lines(chunk)
        whole = lines.cut(1)
        is_row, remarks, comments = self._sort_out(whole, lines.numbers)
        if not is_row.all():
            lines.keep(is_row)
            whole = whole.filter(is_row)
        numbers = lines.numbers

        def row_text(row: int) -> str:
            return str(whole[row].as_py())

        faults = list(self._faults(lines, whole, chunk))
        return Block(
            numbers,
            [self._cells(column, lines) for column in self._layout.columns],
            lambda rows: chunk.raw_lines(numbers[rows], numbers[rows]),
            faults,
            self._extra(lines),
            remarks=remarks,
            row_cells=lambda row: self._row_cells(row_text(row)),
            row_text=row_text,
            comments=comments,
        )

    def refuse_doubtful_signs(self) -> None:
        """Refuse a column whose numbers end only in C or D, which banks also write for credit and debit."""
        proven = {name for name, character, _ in self._overpunches if character not in "CD"}
        doubtful = [(line, name) for name, _, line in self._overpunches if name not in proven]
        if doubtful:
            line, name = min(doubtful)
            message = Message(
                f"The numbers in `{name}` end in C or D, which may mean credit and debit, or a last digit of 3 or 4.",
                "Write the sign as a plus or a minus.",
                "If they mean credit and debit, end the column's `at` before the letter and give that a STRING column.",
            )
            raise refusal(FileCode.BAD_CELL, message, line)

    def _sort_out(self, whole: pa.Array, numbers: Indices) -> tuple[Mask, dict[str, Indices], list[str]]:
        """Return which lines are rows, the remark on any repeated header, and the comments."""
        is_row = (np.diff(text_bytes(whole)[1]) > 0) & ~mask_of(pc.utf8_is_space(whole))
        remarks, comments = {}, []
        if self._layout.comment:
            is_comment = mask_of(pc.starts_with(whole, self._layout.comment))
            comments = [line for line in whole.filter(is_comment).to_pylist() if is_control_line(line, self._layout)]
            is_row &= ~is_comment
        if self._top.header_lines:
            trimmed = pc.utf8_rtrim_whitespace(whole)
            is_repeat = is_row & mask_of(pc.is_in(trimmed, pa.array(self._top.header_lines, pa.string())))
            if is_repeat.any():
                remarks[_REPEATED_HEADER] = numbers[is_repeat]
                is_row &= ~is_repeat
        return is_row, remarks, comments

    def _cells(self, column: Column, lines: _Lines) -> list[Cells]:
        if not column.at:
            return []
        first, last = column.at
        texts = pc.ascii_trim_whitespace(lines.cut(first, last))
        if column.type in _NUMBERS:
            if not column.unit:
                texts, first_rows = without_overpunch(texts, last - first + 1)
                self._overpunches += [(column.name, sign, int(lines.numbers[row])) for sign, row in first_rows.items()]
            texts = with_sign_beside_digits(texts)
        return [Cells(only(texts, np.diff(text_bytes(texts)[1]) > 0))]

    def _row_cells(self, line: str) -> list[str]:
        """Return the columns from left to right, with any text that stands between or after them."""
        others = [*self._gaps, (self._width + 1, len(line))]
        filled = [span for span, cell in zip(others, cells_at(line, others), strict=True) if cell]
        return cells_at(line, sorted(self._spans + filled))

    def _extra(self, lines: _Lines) -> dict[str, int]:
        if not (lines.lengths > self._width).any():
            return {}
        filled = np.diff(text_bytes(pc.ascii_trim_whitespace(lines.cut(self._width + 1)))[1]) > 0
        return {f"(characters {self._width + 1} on)": int(lines.numbers[filled.argmax()])} if filled.any() else {}

    def _faults(self, lines: _Lines, whole: pa.Array, chunk: Chunk) -> Iterator[Fault]:
        def shown(row: int) -> str:
            return shortened(whole[row].as_py())

        lengths = lines.lengths
        misaligned = (lines.byte_lengths == (self._top.line_bytes or 0)) & (lengths < lines.byte_lengths)
        if misaligned.any():
            rows = np.flatnonzero(misaligned)
            yield Fault(FileCode.TOO_FEW_VALUES, rows, "are padded by bytes", lambda _: _PADDED_BY_BYTES, shown)
        is_title = ~misaligned & self._repeats_a_title(whole)
        is_short = ~misaligned & ~is_title & (lengths < self._top.shortest_row)
        for found, summary, cause in (
            (is_title, "repeat a title", _REPEATED_TITLE),
            (is_short, "end before any number or date", _ONLY_TEXT),
        ):
            if found.any():
                told = partial(self._with_way_to_skip, cause, whole, lines.numbers)
                yield Fault(FileCode.TOO_FEW_VALUES, np.flatnonzero(found), summary, told, shown)
        is_open = ~(misaligned | is_title | is_short) & (lengths < self._width)
        # Blank columns at a line's end may have been trimmed, unless the file keeps its spaces or stops there.
        may_be_cut = np.zeros_like(is_open)
        if self._layout.short_rows != "null":
            may_be_cut = (lines.numbers == chunk.first_line + chunk.line_ends) | self._top.is_padded
        for column in self._layout.columns if is_open.any() else ():
            if not column.at or column.type in _TEXTS:
                continue
            first, last = column.at
            inside = is_open & (lengths >= first) & (lengths < last)
            before = is_open & (lengths < first) & may_be_cut
            is_open &= ~(inside | before)
            for found, message in ((inside, _ends_inside), (before, _ends_before)):
                if found.any():
                    told = partial(message, column, lengths)
                    yield Fault(FileCode.TOO_FEW_VALUES, np.flatnonzero(found), "end too early", told, shown)

    def _repeats_a_title(self, whole: pa.Array) -> Mask:
        found = np.zeros(len(whole), np.bool_)
        for title in self._top.repeatable_titles:
            rows = np.flatnonzero(mask_of(pc.starts_with(whole, title.start)))
            if len(rows):
                found[rows] |= matches(whole.take(rows), title.pattern)
        return found

    def _with_way_to_skip(self, message: Message, whole: pa.Array, numbers: Indices, row: int) -> Message:
        """Add the remedy for a heading. `skip_matching` sees only its first cell, so say where that lies."""
        if numbers[row] <= (above := self._top.last_short_line):
            remedy = f"If the data begin below line {above}, set `skip_rows` to {above}."
            return Message(for_operator=remedy).plus(message)
        line = str(whole[row].as_py())
        spans = sorted([*self._spans, *self._gaps, (self._width + 1, len(line))])
        first, last = next((span for span in spans if any(cells_at(line, [span]))), spans[0])
        remedy = (
            f"If it is not data, give `skip_matching` a pattern for its characters {first} to {last}, less any spaces "
            "around them, that fits no real row."
        )
        return Message(for_operator=remedy).plus(message)


def _ends_inside(column: Column, lengths: Indices, row: int) -> Message:
    assert column.at
    return Message(
        f"This line ends after {lengths[row]:,} characters, inside `{column.name}` "
        f"(characters {column.at[0]} to {column.at[1]}), so that value may be cut short.",
        "Write the line to its full length.",
        "If the column is narrower, correct its `at`.",
    )


def _ends_before(column: Column, lengths: Indices, row: int) -> Message:
    return Message(
        f"This line ends after {lengths[row]:,} characters, before `{column.name}`, so it may be cut short.",
        "Write the line to its full length, with spaces for blank values.",
        'If the last values are just blank, set `short_rows` to "null".',
        setting_edit("short_rows", "null"),
    )
