"""The sheets of a workbook as tables. Their lines are the sheets' row numbers."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from dropload.columns.arrays import mask_of, only
from dropload.core.errors import did_you_mean
from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import Column, Layout
from dropload.reading import limits
from dropload.reading.codes import FileCode, Refusal, in_part, refusal
from dropload.reading.formats.xlsx import rejects
from dropload.reading.formats.xlsx.cells import Run, row_texts
from dropload.reading.formats.xlsx.grid import Grid, Kind
from dropload.reading.formats.xlsx.merges import with_merged_cells, with_merged_names
from dropload.reading.formats.xlsx.workbook import Book, Sheet, Workbook
from dropload.reading.rules.control import is_control_line
from dropload.reading.rules.header import (
    Header,
    Names,
    fold,
    is_comment,
    names_of,
    no_header,
    passed_over,
    positions,
    refuse_header_as_data,
    unnamed,
)
from dropload.reading.scan import Mask
from dropload.reading.table import KEPT_COMMENTS, Block, Fault, FileTable, Rejects
from dropload.reading.verdict import listed

EVERY_SHEET = "*"

_BLOCK_CELLS = 1 << 20  # counting the empty ones of declared columns


@dataclass(frozen=True)
class _Top:
    """What the first rows of a sheet show."""

    sheet: Sheet
    header: Header  # the row with most of the declared names; without `header`, the first row
    first: Header
    above: Sequence[Sequence[str]]  # less comments and what `skip_rows` passes over
    titles: Sequence[str]

    @property
    def fits(self) -> bool:
        return self.header.complete or not self.header.layout.header


def open_book(file: IO[bytes]) -> Book:
    """Tell the kind of workbook by its content, as Excel does, since exports often name one kind as the other."""
    file.seek(0)
    if file.read(2) == b"PK":
        return Workbook(file)
    from dropload.reading.formats.xls import OldWorkbook

    return OldWorkbook(file)


def xlsx_tables(file: IO[bytes], layout: Layout) -> Iterator[FileTable]:
    book = open_book(file)
    tops = [top for sheet in candidates(book, layout.sheets) if (top := _top(book, sheet, layout))]
    is_named = bool(layout.sheets) and EVERY_SHEET not in layout.sheets
    if not is_named and not any(top.fits for top in tops):
        _refuse_unread_content(book, layout, is_blank=not tops)
    if not tops:
        yield FileTable(iter(()), lambda originals, sink: None, ".xlsx")
        return
    chosen = tops if is_named else _choose(tops, layout)
    notes = []
    if others := [top for top in tops if top not in chosen]:
        notes.append(f"Read the sheet{'s' if len(chosen) > 1 else ''} {_listed(chosen)}, and not {_listed(others)}.")
    for top in chosen:
        part = f"sheet '{top.sheet.name}'" if len(chosen) > 1 else ""
        with in_part(part):
            yield _table(book, top, part, notes if top is chosen[0] else [])


def candidates(book: Book, wanted: Sequence[str]) -> list[Sheet]:
    """Return the sheets that the `sheet` setting allows."""
    if not wanted or EVERY_SHEET in wanted:
        return [sheet for sheet in book.sheets if sheet.visible or wanted]
    by_name = {fold(sheet.name): sheet for sheet in reversed(book.sheets)}
    names = [sheet.name for sheet in book.sheets]
    for name in wanted:
        if fold(name) not in by_name:
            raise refusal(
                FileCode.WHICH_SHEET,
                Message(
                    f"This workbook has no sheet '{name}', only {_quoted(names)}.{did_you_mean(name, names)}",
                    "Rename the sheet.",
                    "Or change `sheet`.",
                ),
            )
    exact = {sheet.name: sheet for sheet in book.sheets}
    return list(dict.fromkeys(exact.get(name, by_name[fold(name)]) for name in wanted))


def rows_of(book: Book, sheet: Sheet) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank: its number and its texts. This is slow, and meant for the first few."""
    for grid in book.grids(sheet):
        for row, line in enumerate(grid.lines.tolist()):
            yield line, row_texts(grid, row)


def _top(book: Book, sheet: Sheet, layout: Layout) -> _Top | None:
    top = _top_among(rows_of(book, sheet), sheet, layout)
    if not top or top.fits or not top.header.found:
        return top
    # In a header of two rows, some names may be merged down from the upper one.
    merged = _top_among(with_merged_names(rows_of(book, sheet), book.merged_ranges(sheet)), sheet, layout)
    return merged if merged and merged.fits else top


def _top_among(rows: Iterator[tuple[int, list[str]]], sheet: Sheet, layout: Layout) -> _Top | None:
    names = Names(layout)
    best = first = None
    above: list[Sequence[str]] = []
    titles: list[str] = []
    for line, texts in islice(rows, layout.skip_rows + limits.HEADER_LINES):
        if line > layout.skip_rows and not is_comment(texts[0], layout):
            header = names.header(texts, line)
            first = first or header
            if not best or header.complete or len(header.found) > len(best.header.found):
                best = _Top(sheet, header, first, tuple(above), tuple(titles))
            if best.fits or len(above) >= limits.HEADER_LINES:
                break
            above.append([text for text in texts if text])
        titles.append(",".join(texts))
    return best


def _refuse_unread_content(book: Book, layout: Layout, is_blank: bool) -> None:
    """Refuse a workbook with no header on the sheets that may be read, if it holds anything that was not read."""
    hidden = (_top(book, sheet, layout) for sheet in book.sheets if not sheet.visible and not layout.sheets)
    if names := [top.sheet.name for top in hidden if top and (top.fits or is_blank)]:
        wanted = names if names[1:] else names[0]
        which = f"sheets that could hold the rows, {_quoted(names)}, are"
        raise refusal(
            FileCode.WHICH_SHEET,
            Message(
                f"The only {which if names[1:] else f'sheet that could hold the rows, {_quoted(names)}, is'} hidden.",
                "Show them." if names[1:] else "Show it.",
                f"Or set `sheet` to {json.dumps(wanted, ensure_ascii=False)}.",
                setting_edit("sheet", wanted),
            ),
        )
    for sheet in book.sheets:
        if is_blank and layout.header and (row := next(rows_of(book, sheet), None)):
            raise no_header(
                layout,
                ", ".join(row[1]),
                row[0],
                Message(for_operator="`skip_rows` or `comment` passes over every row."),
            )


def _choose(tops: Sequence[_Top], layout: Layout) -> list[_Top]:
    """Return the sheets that have the header. Of sheets for each month, say, leaving one out would lose its rows."""
    fitting = [top for top in tops if top.fits]
    if not fitting:
        return [max(tops, key=lambda top: len(top.header.found))]
    if len(fitting) > 1 and not layout.sheets:
        raise refusal(
            FileCode.WHICH_SHEET,
            Message(
                f"The sheets {_listed(fitting)} could each be the one to load.",
                "Put all rows on one sheet.",
                'To load them all, set `sheet` to "*". Name one of them there only if the others repeat its rows.',
            ),
        )
    whole = fitting[0].header
    for top in tops:
        # With two names, one is as near to most as a sheet can come.
        is_like = bool(layout.sheets) and top.header.width == whole.width
        if not top.fits and 2 * len(top.header.found) + is_like > len(whole.found):
            lacking = listed(names_of(layout.columns[index]) for index in whole.found.keys() - top.header.found.keys())
            message = Message(
                f"The sheet '{top.sheet.name}' has most of the header but lacks {lacking}, so its rows would be lost.",
                "Correct its header.",
            )
            # A list of the sheets that fit would lose this one's rows, and those of every sheet that is added later.
            index = min(whole.found.keys() - top.header.found.keys(), default=0)
            message = message.plus(top.header.remedy_for_missing(index))
            if not layout.sheets:
                every_sheet = setting_edit("sheet", EVERY_SHEET)
                message = message.plus(Message(for_operator='To load both sheets, also set `sheet` to "*".'))
                message = replace(message, edits=message.edits and message.edits + every_sheet)
            if len(fitting) == 1 and top.header.width != whole.width:
                remedy = f"If it only sums up '{fitting[0].sheet.name}', name that sheet alone in `sheet`."
                message = message.plus(Message(for_operator=remedy))
            column = layout.columns[index].name
            raise Refusal(message.problem(FileCode.WHICH_SHEET, line=top.header.line, column=column))
    return fitting


def _table(book: Book, top: _Top, part: str, notes: Sequence[str]) -> FileTable:
    header, layout = top.header, top.header.layout
    assert header.line is not None
    if not layout.header:
        refuse_header_as_data(header)
    elif not header.found and not header.complete:
        raise no_header(layout, ", ".join(top.first.cells), top.first.line or 1)
    places = header.locate() if layout.header else positions(layout)
    names = {place: rejects.Cell(text) for place, text in enumerate(header.cells) if text and layout.header}
    named = np.array([*names, *(place for place in places if place is not None)], np.int64)
    start: list[rejects.Row] = [{}] * layout.skip_rows
    if layout.header:
        start += [names, *[{}] * layout.skip_after_header]
    sheets = [
        top.sheet.name,
        *(name for name in layout.sheets if fold(name) not in (fold(top.sheet.name), EVERY_SHEET)),
    ]

    readers: dict[int, list[Column]] = {}
    for column, place in zip(layout.columns, places, strict=True):
        if place is not None:
            readers.setdefault(place, []).append(column)

    def blocks() -> Iterator[Callable[[], Block]]:
        most_rows = max(_BLOCK_CELLS // len(places), 1)
        grids = _grids_from(book, top.sheet, (header.line or 0) + layout.header)
        for written, filled in with_merged_cells(grids, readers, partial(book.merged_ranges, top.sheet)):
            parts = np.arange(len(written.lines)) // most_rows
            for number in range(parts[-1] + 1):
                yield partial(_block, written, filled, parts == number, layout, places, named)

    def write_under(titles: Sequence[rejects.Row]) -> Rejects:
        above = [*titles, *start[min(len(titles), layout.skip_rows) :]]
        return partial(rejects.write, sheets, book.styles.epoch, above)

    control_titles = [title for title in top.titles if is_control_line(title, layout)]
    return FileTable(
        blocks(),
        write_under([]),
        ".xlsx",
        [*notes, *passed_over(top.above, header)],
        header.extra if layout.header else {},
        point_is_usual=False,
        part=part,
        header=header if layout.header else None,
        titles=top.titles,
        restated_rejects=partial(rejects.restated, write_under, control_titles),
    )


def _grids_from(book: Book, sheet: Sheet, line: int) -> Iterator[Grid]:
    """Yield the rows from the first whose number is `line` or more."""
    grids = book.grids(sheet)
    for grid in grids:
        if (reached := np.logical_or.accumulate(grid.lines >= line)).any():
            yield grid.only_rows(reached)
            break
    yield from grids


def _block(
    written: Grid, filled: Grid, rows: Mask, layout: Layout, places: Sequence[int | None], named: np.ndarray
) -> Block:
    """Return some of the rows. Their values have merged cells filled in, and their texts are as written."""
    comments: list[str] = []
    if layout.comment:
        rows, comments = _without_comments(written, rows, layout.comment)
    grid = filled
    if not rows.all():
        grid = filled.only_rows(rows)
        written = grid if written is filled else written.only_rows(rows)
    cells = grid.cells_at([place for place in places if place is not None])
    columns = []
    faults: list[Fault] = []
    read_by_format = set()
    for index, (column, place) in enumerate(zip(layout.columns, places, strict=True)):
        run = None if place is None else Run(grid, cells[place])
        columns.append(run.column(column) if run else [])
        faults += run.faults(index, column, layout.null_values or ()) if run else []
        if run and run.is_read_by_format(column):
            read_by_format.add(column.name)
    strays = np.flatnonzero(~np.isin(grid.places, named))
    _, firsts = np.unique(grid.places[strays], return_index=True)
    first_cells = np.searchsorted(written.rows, np.arange(len(written.lines)))
    return Block(
        grid.lines,
        columns,
        lambda chosen: [rejects.original(grid, row) for row in chosen.tolist()],
        faults,
        {unnamed(int(grid.places[cell])): int(grid.lines[grid.rows[cell]]) for cell in strays[firsts]},
        row_cells=partial(row_texts, written),
        comments=comments,
        read_by_format=frozenset(read_by_format),
        first_column=only(written.texts.take(first_cells), written.kinds[first_cells] == Kind.TEXT),
    )


def _without_comments(grid: Grid, rows: Mask, mark: str) -> tuple[Mask, list[str]]:
    """Return the other rows, and the last few comments."""
    starts = (grid.places == 0) & (grid.kinds == Kind.TEXT) & mask_of(pc.starts_with(grid.texts, mark))
    comments = grid.rows[starts & rows[grid.rows]]
    kept = rows.copy()
    kept[comments] = False
    return kept, [",".join(row_texts(grid, row)) for row in comments[-KEPT_COMMENTS:].tolist()]


def _listed(tops: Sequence[_Top]) -> str:
    return _quoted([top.sheet.name for top in tops])


def _quoted(names: Sequence[str]) -> str:
    return listed(f"'{name}'" for name in names)
