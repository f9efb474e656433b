"""Spreadsheet cells as a column's text, numbers and dates."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import among, booleans_of, mask_of, matches, only, present
from dropload.core.problems import Message
from dropload.core.scheme import ColumnType
from dropload.reading.codes import FileCode
from dropload.reading.formats.xlsx.grid import NO_RESULT, Grid, Kind
from dropload.reading.formats.xlsx.styles import DAY_MILLISECONDS
from dropload.reading.scan import Indices, Mask
from dropload.reading.table import Cells, Fault

_KEPT_DIGITS = 15  # by a spreadsheet; any beyond are the noise of binary fractions, as in 0.1 + 0.2
_EXACT = (ColumnType.STRING, ColumnType.NUMERIC)  # INTEGER refuses a shortened number in any format


class Run:
    """Some cells of a grid, such as a column or a row. Cell -1 is an empty one."""

    def __init__(self, grid: Grid, cells: Indices) -> None:
        self._grid = grid
        self._cells = cells
        self._kinds = np.where(cells >= 0, grid.kinds.take(cells), -1)
        self._written = only(grid.texts.take(np.maximum(cells, 0)), cells >= 0)
        self.is_number: Mask = self._kinds == Kind.NUMBER.value
        self.is_error: Mask = self._kinds == Kind.ERROR.value

    def column(self, kind: ColumnType) -> list[Cells]:
        """Return the cells as the checks take them, less errors.

        Dates stay dates, which `date_format` could misread.
        """
        dated = self._kinds == Kind.DATE.value
        if kind not in (ColumnType.DATE, ColumnType.TIMESTAMP) or not dated.any():
            return [Cells(only(self.texts(kind), ~self.is_error), self.is_number)]
        serials = self._grid.numbers.take(self._cells)
        dated &= ~_is_time_of_day(serials)
        dates = pa.array(self._grid.styles.moments(serials[dated]))
        if dated.all():
            return [Cells(dates, typed=True)]
        others = Run(self._grid, self._cells[~dated])
        return [
            Cells(dates, typed=True, rows=np.flatnonzero(dated)),
            Cells(only(others.texts(kind), ~others.is_error), others.is_number, rows=np.flatnonzero(~dated)),
        ]

    def texts(self, kind: ColumnType = ColumnType.STRING) -> pa.Array:
        writers: dict[Kind, Callable[[Indices], pa.Array]] = {
            Kind.NUMBER: lambda cells: _numbers(self._grid, cells, kind),
            Kind.BOOLEAN: lambda cells: pc.if_else(_is_false(self._grid.texts.take(cells)), "false", "true"),
            Kind.DATE: lambda cells: _dates(self._grid, cells),
            Kind.DURATION: lambda cells: pa.array(map(_duration, self._grid.numbers[cells].tolist()), pa.string()),
        }
        texts = self._written
        for cell_kind, write in writers.items():
            if (chosen := self._kinds == cell_kind.value).any():
                texts = _replaced(texts, chosen, write(self._cells[chosen]))
        return texts

    def faults(self, column: int, kind: ColumnType, null_values: Sequence[str]) -> Iterator[Fault]:
        def shown(row: int) -> str:
            return str(Run(self._grid, self._cells[row : row + 1]).texts()[0].as_py())

        if self.is_error.any() and len(rows := np.flatnonzero(self.is_error & ~among(self._written, (*null_values,)))):
            summary = "are errors or bare formulas"
            yield Fault(FileCode.BAD_CELL, rows, summary, lambda row: _about_error(shown(row)), shown, column)
        is_long = self.is_number & (np.abs(self._grid.numbers.take(self._cells)) >= 10.0**_KEPT_DIGITS)
        if kind in _EXACT and is_long.any() and len(rows := np.flatnonzero(is_long & ~_is_whole(self._written))):
            message = Message(
                "This number is too long for a spreadsheet, and its last digits are lost.",
                "Export it again from its source with the column formatted as text.",
            )
            yield Fault(FileCode.BAD_CELL, rows, "have lost their last digits", lambda _: message, shown, column)


def row_texts(grid: Grid, row: int) -> list[str]:
    """Return a row's cells from the first column to its last one that is filled."""
    cells = grid.cells_in(row)
    by_place = dict(zip(grid.places[cells].tolist(), Run(grid, cells).texts().to_pylist(), strict=True))
    return [by_place.get(place, "") for place in range(max(by_place) + 1)]


def _about_error(text: str) -> Message:
    if text == NO_RESULT:
        return Message(
            "This cell's formula has no saved result.", "Open the workbook in a spreadsheet and save it again."
        )
    if not text.startswith("#"):
        return Message("This number is formatted as a date, but is outside the calendar.", "Correct it, or its format.")
    return Message(
        "This cell holds an error.", "Mend its formula.", "Or list the error in `null_values` if it means no value."
    )


def _numbers(grid: Grid, cells: Indices, kind: ColumnType) -> pa.Array:
    """Return whole numbers as written, and others with no more digits than a spreadsheet keeps, except under FLOAT."""
    texts = grid.texts.take(cells)
    if (broken := ~_is_whole(texts)).any():
        numbers = grid.numbers[cells[broken]]
        shortest = pa.array(numbers).cast(pa.string())
        if kind is not ColumnType.FLOAT:
            noisy = mask_of(pc.greater(pc.binary_length(shortest), _KEPT_DIGITS))
            noisy |= mask_of(pc.match_substring(shortest, "e"))
            shortest = _replaced(shortest, noisy, pa.array(map(rounded, numbers[noisy].tolist()), pa.string()))
        texts = _replaced(texts, broken, shortest)
    styles = grid.style_numbers[cells]
    if kind is ColumnType.STRING and (padded := grid.styles.is_padded[styles]).any():
        pairs = zip(texts.filter(booleans_of(padded)).to_pylist(), styles[padded].tolist(), strict=True)
        texts = _replaced(texts, padded, pa.array([_padded(text, grid.styles.formats[style]) for text, style in pairs]))
    return texts


def rounded(number: float) -> str:
    text = f"{number:.{_KEPT_DIGITS}g}"
    return f"{Decimal(text):f}" if abs(number) < 1 else text


def _padded(text: str, number_format: str) -> str:
    if not text.isdigit():
        return text
    picture = re.sub(r'["\\]', "", number_format)
    digits = text.zfill(picture.count("0"))
    surplus = len(digits) - picture.count("0")
    return digits[:surplus] + picture.replace("0", "{}").format(*digits[surplus:])


def _is_whole(texts: pa.Array) -> Mask:
    """Return which numbers are written as plain digits. A program wrote those in full, however long they are."""
    whole = mask_of(pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))) & present(texts)
    if (zero_first := whole & mask_of(pc.starts_with(texts, "0"))).any():
        whole[zero_first] = matches(texts.filter(booleans_of(zero_first)), r"0|\d{16,}")
    return whole


def _is_false(texts: pa.Array) -> pa.Array:
    return pc.is_in(pc.utf8_trim_whitespace(pc.ascii_lower(texts)), value_set=pa.array(["0", "false"]))


def _is_time_of_day(serials: np.ndarray) -> Mask:
    is_time: Mask = (serials >= 0) & (np.rint(serials * DAY_MILLISECONDS) < DAY_MILLISECONDS)
    return is_time


def _dates(grid: Grid, cells: Indices) -> pa.Array:
    """Return ISO 8601: a date alone at midnight, and a time alone where there is no date."""
    serials = grid.numbers[cells]
    texts = pa.array(grid.styles.moments(serials)).cast(pa.string())
    texts = pc.if_else(booleans_of(_is_time_of_day(serials)), pc.utf8_slice_codeunits(texts, 11), texts)
    return pc.replace_substring(pc.replace_substring(texts, " 00:00:00.000000", ""), ".000000", "")


def _duration(days: float) -> str:
    duration = timedelta(milliseconds=round(days * DAY_MILLISECONDS))
    minutes, seconds = divmod(abs(duration), timedelta(minutes=1))
    fraction = f".{seconds.microseconds:06}".rstrip("0").rstrip(".")
    return f"{'-' * (duration.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds.seconds:02}{fraction}"


def _replaced(texts: pa.Array, chosen: Mask, others: pa.Array) -> pa.Array:
    if chosen.all():
        return others
    return pc.replace_with_mask(texts, booleans_of(chosen), others) if len(others) else texts
