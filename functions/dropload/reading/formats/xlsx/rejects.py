"""Set-aside rows as a workbook."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import IO, NamedTuple

from dropload.core.errors import needs_extra
from dropload.reading.formats.xlsx.grid import NO_RESULT, Grid, Kind
from dropload.reading.table import Rejects, Restatement

_NEEDS_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)|[\0-\x08\x0b-\x1f\ufffe\uffff]")
_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")  # An xls may have these in a format or a sheet's name.
_TYPES = {Kind.TEXT: "s", Kind.BOOLEAN: "b", Kind.ERROR: "e"}


class Cell(NamedTuple):
    text: str
    kind: Kind = Kind.TEXT
    number_format: str = "General"


Row = dict[int, Cell]  # by place


def original(grid: Grid, row: int) -> Row:
    cells = {}
    for cell in grid.cells_in(row).tolist():
        kind, text = Kind(grid.kinds[cell]), grid.texts[cell].as_py()
        if kind in (Kind.DATE, Kind.DURATION):
            text = repr(float(grid.numbers[cell]))
        elif kind is Kind.ERROR and (text == NO_RESULT or not text.startswith("#")):
            text = "#VALUE!"
        cells[int(grid.places[cell])] = Cell(text, kind, grid.styles.formats[grid.style_numbers[cell]])
    return cells


def restated(write_under: Callable[[Sequence[Row]], Rejects], titles: Sequence[str], stated: Restatement) -> Rejects:
    """Return a writer whose control rows, among the titles and below the rows, are true of the rows it is given."""

    def row_of(line: str) -> Row:
        return dict(enumerate(map(Cell, stated.restate(line).split(","))))

    def restated_row(row: Row) -> Row:
        line = ",".join(row[place].text if place in row else "" for place in range(max(row, default=-1) + 1))
        return row if stated.restate(line) == line else row_of(line)

    write_rows = write_under([row_of(title) for title in titles])
    ending = [list(map(row_of, stated.control_lines)), *([restated_row(row) for row in rows] for rows in stated.footer)]
    return lambda originals, sink: write_rows(chain(originals, ending), sink)


def write(
    names: Sequence[str], epoch: datetime, top: Sequence[Row], originals: Iterator[list[Row]], sink: IO[bytes]
) -> None:
    """Write the rows to the first of the named sheets. The others are empty, and there because `sheet` lists them."""
    with needs_extra("xlsx", "Writing a workbook's set-aside rows"):
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    book.epoch = epoch
    sheet, *_ = [book.create_sheet(re.sub(r"[\\*?:/\[\]]", " ", _NOT_IN_XML.sub(" ", name))) for name in names]

    def written(cell: Cell) -> object:
        # The text is set apart from its type, so that a number keeps every digit and no text becomes a formula.
        copy = WriteOnlyCell(sheet, _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", cell.text))
        copy.data_type = _TYPES.get(cell.kind, "n")
        copy.number_format = _NOT_IN_XML.sub("", cell.number_format)
        return copy

    for row in chain(top, chain.from_iterable(originals)):
        sheet.append([written(row[place]) if place in row else None for place in range(max(row, default=-1) + 1)])
    book.save(sink)
