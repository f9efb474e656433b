"""Excel 97 to 2003 workbooks, and older ones. xlrd gives their cells, which are then read as those of an xlsx are."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import chain
from operator import length_hint
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import booleans_of, mask_of
from dropload.core.errors import needs_extra
from dropload.core.problems import Message
from dropload.reading import limits
from dropload.reading.codes import FileCode, refusal
from dropload.reading.formats.xlsx.grid import NO_RESULT, Grid, Kind, with_dates
from dropload.reading.formats.xlsx.styles import Styles
from dropload.reading.formats.xlsx.workbook import Sheet
from dropload.reading.packings.compression import damage, damaged
from dropload.reading.scan import Indices

with needs_extra("xls", "Reading an xls workbook"):
    import xlrd
    from xlrd import compdoc

LARGEST_FILE = 128 * limits.MIB  # xlrd holds the file and one sheet in memory.

_FAULTS = (Exception,)  # xlrd meets a corrupt file with assertions and with errors of every kind.
_GRID_CELLS = 1 << 16
_GRID_TEXT = 4 * limits.MIB  # Many cells may share one long text.
_KINDS = np.full(256, Kind.TEXT, np.int32)
_KINDS[[xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE]] = Kind.NUMBER
_KINDS[[xlrd.XL_CELL_BOOLEAN, xlrd.XL_CELL_ERROR]] = Kind.BOOLEAN, Kind.ERROR

_FORMULA_RECORD = 0x06
_PLACEHOLDERS = (bytes(8), b"\3\0\0\0\0\0\xff\xff")  # A formula's result: zero, or an empty text.
# The record's code, its length of at least 16, its place and style, and the result. Other bytes may match too.
_UNCALCULATED_FORMULA = re.compile(rb"\x06\0(?![\0-\x0f]\0).{8}(?:%b|%b)" % _PLACEHOLDERS, re.DOTALL)
# Excel calculates a workbook as it opens it, unless this record says which version has done so already.
_CALCULATED_BY = b"\xc1\x01\x08\x00\xc1\x01"
_EXCEL_97 = 80


class OldWorkbook:
    def __init__(self, file: IO[bytes]) -> None:
        if file.seek(0, io.SEEK_END) > LARGEST_FILE:
            raise refusal(
                FileCode.TOO_LARGE,
                Message(
                    f"This xls workbook is over the limit of {LARGEST_FILE // limits.MIB} MiB.",
                    "Save it as xlsx or CSV.",
                ),
            )
        file.seek(0)
        records = _workbook_stream(file.read())
        with damage("xls", _FAULTS):
            self._book = book = xlrd.open_workbook(
                file_contents=records, logfile=io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
            )
            # Only a loaded sheet says in public whether it is hidden, and a hidden one need not be loaded.
            states = enumerate(zip(book.sheet_names(), book._sheet_visibility, strict=True))
            self.sheets = [Sheet(_whole_letters(name), not hidden, str(number)) for number, (name, hidden) in states]
            codes = {str(entry.format_key): _whole_letters(entry.format_str) for entry in book.format_list}
            self.styles = Styles([str(style.format_key) for style in book.xf_list], codes, bool(book.datemode))
        if not self.sheets:
            raise damaged("xls")
        # Watching for formulas slows xlrd down, so it is done only where one may have no result.
        first_sheet = min(book._sh_abs_posn, default=0)
        asks_for_calculation = book.biff_version >= _EXCEL_97 and _CALCULATED_BY not in records
        self._may_lack_results = asks_for_calculation and bool(_UNCALCULATED_FORMULA.search(records, first_sheet))
        self._loaded: tuple[Sheet, Any] | None = None

    def grids(self, sheet: Sheet) -> Iterator[Grid]:
        """Yield the sheet's rows that are not blank, a run at a time."""
        cells = self._cells_of(sheet)
        start = count = size = 0
        for row in range(cells.nrows):
            values = cells.row_values(row)
            count += len(values)
            size += sum(map(length_hint, values))  # A number has no length, and counts as 0.
            if count >= _GRID_CELLS or size >= _GRID_TEXT or row == cells.nrows - 1:
                with damage("xls", (ValueError, TypeError)):
                    grid = self._grid(cells, range(start, row + 1))
                if len(grid.lines):
                    yield grid
                start, count, size = row + 1, 0, 0

    def merged_ranges(self, sheet: Sheet) -> Indices:
        ranges = [(left, top + 1, bottom) for top, bottom, left, _ in self._cells_of(sheet).merged_cells]
        return np.array(ranges, np.int64).reshape(-1, 3)

    def _cells_of(self, sheet: Sheet) -> Any:
        """Return xlrd's sheet. Only the last one that was asked for stays in memory."""
        if not self._loaded or self._loaded[0] != sheet:
            if self._loaded and self._book.on_demand:
                self._book.unload_sheet(int(self._loaded[0].part))
            self._loaded = None
            with damage("xls", _FAULTS):
                self._loaded = sheet, self._load(int(sheet.part))
        return self._loaded[1]

    def _load(self, number: int) -> Any:
        """Load a sheet, with an error in place of each result in a column of formulas that were never calculated."""
        if not self._may_lack_results:
            return self._book.sheet_by_index(number)
        placeholders: list[tuple[int, int, int]] = []
        calculated: set[int] = set()
        next_record = self._book.get_record_parts

        def noting_formulas() -> tuple[int, int, bytes]:
            """Note each formula as xlrd reads it, since xlrd gives its result as any other value."""
            code, length, data = next_record()
            if code == _FORMULA_RECORD:
                row, place, style, result = struct.unpack_from("<HHH8s", data)
                if result in _PLACEHOLDERS:
                    placeholders.append((row, place, style))
                else:
                    calculated.add(place)
            return code, length, data

        self._book.get_record_parts = noting_formulas
        try:
            cells = self._book.sheet_by_index(number)
        finally:
            del self._book.get_record_parts
        for row, place, style in placeholders:
            if place not in calculated:
                cells.put_cell(row, place, xlrd.XL_CELL_ERROR, NO_RESULT, style)
        return cells

    def _grid(self, cells: Any, chosen: range) -> Grid:
        widths = np.array([cells.row_len(row) for row in chosen], np.int64)
        rows = np.repeat(np.arange(len(chosen)), widths)
        places = np.arange(len(rows)) - np.repeat(np.cumsum(widths) - widths, widths)
        kinds = _KINDS[np.fromiter(chain.from_iterable(map(cells.row_types, chosen)), np.uint8)]
        values = np.fromiter(chain.from_iterable(map(cells.row_values, chosen)), object)
        # Asking for each cell's style in turn would take as long as reading the file.
        styles = np.fromiter(chain.from_iterable(cells._cell_xf_indexes[chosen.start : chosen.stop]), np.int32)
        styles[(styles < 0) | (styles >= self.styles.date)] = self.styles.plain
        is_number = (kinds == Kind.NUMBER) | (kinds == Kind.BOOLEAN)  # A boolean is 0 or 1, as in an xlsx.
        numbers = np.zeros(len(values))
        numbers[is_number] = values[is_number]
        values[is_number] = ""
        for cell in np.flatnonzero(kinds == Kind.ERROR).tolist():
            if values[cell] != NO_RESULT:
                values[cell] = xlrd.error_text_from_code.get(values[cell], "#N/A")
        texts = _trimmed(values)
        if is_number.any():
            texts = pc.replace_with_mask(texts, booleans_of(is_number), _written(numbers[is_number]))
        kinds[is_number & ~np.isfinite(numbers)] = Kind.ERROR
        lines = np.arange(chosen.start, chosen.stop) + 1
        grid = with_dates(Grid(lines, rows, places, kinds, styles, texts, numbers, self.styles))
        return grid.only_cells(mask_of(pc.not_equal(texts, "")))


def _workbook_stream(data: bytes) -> bytes:
    """Return the workbook's records from their container, which other Office documents use too."""
    if not data.startswith(compdoc.SIGNATURE):
        return data
    with damage("xls", _FAULTS):
        container = compdoc.CompDoc(data, logfile=io.StringIO())
        entries = {entry.name.lower(): entry for entry in container.dirlist if entry.etype}
    if "encryptedpackage" in entries:
        message = Message("This workbook is encrypted with a password.", "Save it again without one.")
        raise refusal(FileCode.DAMAGED, message)
    name = next((name for name in ("workbook", "book") if name in entries), None)
    if not name:
        message = Message("This is another kind of Office document, such as Word's.", "Send a workbook, or CSV.")
        raise refusal(FileCode.WRONG_FORMAT, message)
    with damage("xls", _FAULTS):
        if entries[name].tot_size < container.min_size_std_stream:
            _check_chain_ends(container.SSAT, entries[name].first_SID)
        records: bytes | None = container.get_named_stream(name)
    if not records or len(records) < entries[name].tot_size or records.startswith(compdoc.SIGNATURE):
        raise damaged("xls")
    return records


def _check_chain_ends(next_sectors: list[int], sector: int) -> None:
    """Refuse a short stream whose sectors form a loop, which xlrd would follow for ever."""
    for _ in range(len(next_sectors) + 1):
        if sector < 0:
            return
        sector = next_sectors[sector]
    raise ValueError(sector)


def _trimmed(values: np.ndarray) -> pa.Array:
    try:
        texts = pa.array(values, pa.string())
    except UnicodeEncodeError:
        texts = pa.array(map(_whole_letters, values), pa.string())
    return pc.if_else(pc.utf8_is_space(texts), "", pc.ascii_trim(texts, " \t"))


def _whole_letters(text: str) -> str:
    """Join the two halves of a letter such as an emoji, which xlrd gives apart where a record ends between them."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def _written(numbers: np.ndarray) -> pa.Array:
    """Return the numbers as an xlsx has them: whole ones in plain digits, as far as those are exact."""
    is_whole = (np.trunc(numbers) == numbers) & (np.abs(numbers) < 2.0**53)
    whole = pa.array(np.where(is_whole, numbers, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(booleans_of(is_whole), whole, pa.array(numbers).cast(pa.string()))
