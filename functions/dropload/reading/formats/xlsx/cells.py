"""Spreadsheet cells as a column's text, numbers and dates."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import among, booleans_of, mask_of, matches, only, present
from dropload.columns.number_forms import is_currency, is_same_currency
from dropload.core.problems import Message
from dropload.core.scheme import Column, ColumnType
from dropload.reading.codes import FileCode
from dropload.reading.formats.xlsx.display import Display
from dropload.reading.formats.xlsx.grid import NO_RESULT, Grid, Kind
from dropload.reading.formats.xlsx.styles import DAY_MILLISECONDS
from dropload.reading.scan import Indices, Mask
from dropload.reading.table import Cells, Fault

_KEPT_DIGITS = 15  # by a spreadsheet; any beyond are the noise of binary fractions, as in 0.1 + 0.2
_DATED = (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP)
_AMOUNTS = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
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

    def column(self, column: Column) -> list[Cells]:
        """Return the cells as the checks take them, less errors.

        Dates and times keep their type, since `date_format` could misread them as text.
        """
        is_typed = self._fitting_times(column.type)
        if not is_typed.any():
            return [Cells(only(self.texts(column), ~self.is_error), self.is_number)]
        serials = self._grid.numbers[self._cells[is_typed]]
        if column.type is ColumnType.TIME:
            times = pa.array(np.rint(serials * DAY_MILLISECONDS).astype(np.int64) * 1000, pa.time64("us"))
        else:
            times = pa.array(self._grid.styles.moments(serials))
        if is_typed.all():
            return [Cells(times, typed=True)]
        others = Run(self._grid, self._cells[~is_typed])
        return [
            Cells(times, typed=True, rows=np.flatnonzero(is_typed)),
            Cells(only(others.texts(column), ~others.is_error), others.is_number, rows=np.flatnonzero(~is_typed)),
        ]

    def texts(self, column: Column | None = None) -> pa.Array:
        """Return the cells as the column reads them. With no column, a number has only its digits."""
        writers: dict[Kind, Callable[[Indices], pa.Array]] = {
            Kind.NUMBER: lambda cells: _numbers(self._grid, cells, column),
            Kind.BOOLEAN: lambda cells: pc.if_else(_is_false(self._grid.texts.take(cells)), "false", "true"),
            Kind.DATE: lambda cells: _dates(self._grid, cells),
            Kind.DURATION: lambda cells: pa.array(map(_duration, self._grid.numbers[cells].tolist()), pa.string()),
        }
        texts = self._written
        for cell_kind, write in writers.items():
            if (chosen := self._kinds == cell_kind.value).any():
                texts = _replaced(texts, chosen, write(self._cells[chosen]))
        return texts

    def is_read_by_format(self, column: Column) -> bool:
        """Return whether a format gives the column a value on another scale, or a key in another spelling."""
        if column.type is not ColumnType.STRING and column.unit != "%":
            return False
        is_text_key = column.in_key and column.type is ColumnType.STRING
        displays = [display for display, _ in self._displays()]
        return any(display.is_percent or (is_text_key and not display.is_plain_code) for display in displays)

    def faults(self, index: int, column: Column, null_values: Sequence[str]) -> Iterator[Fault]:
        def shown(row: int) -> str:
            return str(Run(self._grid, self._cells[row : row + 1]).texts()[0].as_py())

        if self.is_error.any() and len(rows := np.flatnonzero(self.is_error & ~among(self._written, (*null_values,)))):
            summary = "are errors or bare formulas"
            yield Fault(FileCode.BAD_CELL, rows, summary, lambda row: _about_error(shown(row)), shown, index)
        is_long = self.is_number & (np.abs(self._grid.numbers.take(self._cells)) >= 10.0**_KEPT_DIGITS)
        if column.type in _EXACT and is_long.any() and len(rows := np.flatnonzero(is_long & ~_is_whole(self._written))):
            message = Message(
                "This number is too long for a spreadsheet, and its last digits are lost.",
                "Export it again from its source with the column formatted as text.",
            )
            yield Fault(FileCode.BAD_CELL, rows, "have lost their last digits", lambda _: message, shown, index)
        for display, is_shown_so in self._displays() if column.unit and is_currency(column.unit) else ():
            if display.currency and not is_same_currency(display.currency, column.unit or ""):
                rows, tell = np.flatnonzero(is_shown_so), _telling_of_currency(display.currency, column)
                yield Fault(FileCode.BAD_CELL, rows, "are formatted in another currency", tell, shown, index)

    def _displays(self) -> Iterator[tuple[Display, Mask]]:
        for display, is_shown_so in _displays(self._grid, self._cells):
            if (is_shown_so := is_shown_so & self.is_number).any():
                yield display, is_shown_so

    def _fitting_times(self, kind: ColumnType) -> Mask:
        """Return the cells that are times alone, for a TIME column, or that have a date, for a column of dates."""
        fitting: Mask = np.zeros(len(self._cells), np.bool_)
        if kind is ColumnType.TIME or kind in _DATED:
            is_date, is_time = self._kinds == Kind.DATE.value, _is_time_of_day(self._grid.numbers.take(self._cells))
            fitting = is_date & ~is_time if kind in _DATED else (is_date | (self._kinds == Kind.DURATION)) & is_time
        return fitting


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


def _telling_of_currency(currency: str, column: Column) -> Callable[[int], Message]:
    message = Message(
        f"This cell is formatted in {currency}, but the column is in {column.unit}.",
        f"Give the amount in {column.unit}, or correct the cell's format.",
        "If the currency has changed for good, change the column's `unit`.",
    )
    return lambda _: message


def _displays(grid: Grid, cells: Indices) -> Iterator[tuple[Display, Mask]]:
    """Yield each display that shows more than the number, with the cells that have it."""
    if len(grid.styles.displays) > 1:
        numbers = grid.styles.display_numbers.take(grid.style_numbers.take(cells))
        for number in np.flatnonzero(np.bincount(numbers)[1:]) + 1:
            yield grid.styles.displays[number], numbers == number


def _numbers(grid: Grid, cells: Indices, column: Column | None) -> pa.Array:
    """Return the numbers with as much of their formats as bears on the column."""
    kind, unit = (column.type, column.unit or "") if column else (None, "")
    texts = _digits(grid.texts.take(cells), grid.numbers[cells], kind)
    for display, chosen in _displays(grid, cells):
        is_scaled = display.is_percent and (kind is ColumnType.STRING or unit == "%")
        # A currency that is the column's unit says nothing more, and any other is then a fault.
        is_money = display.currency and kind in _AMOUNTS and not is_currency(unit)
        if kind not in (None, ColumnType.STRING) and not is_scaled and not is_money:
            continue
        shown = texts.filter(booleans_of(chosen))
        if is_scaled:
            shown = _hundredfold(shown, kind)
        if kind is None:
            shown = display.with_leading_zeros(shown)
        elif kind is ColumnType.STRING:
            shown = display.as_shown(shown)
        elif is_money:
            shown = display.with_currency(shown)
        texts = _replaced(texts, chosen, shown)
    return texts


def _digits(written: pa.Array, numbers: np.ndarray, kind: ColumnType | None) -> pa.Array:
    """Return whole numbers as written, and others with no more digits than a spreadsheet keeps, except under FLOAT."""
    is_broken = ~_is_whole(written)
    if not is_broken.any():
        return written
    numbers = numbers[is_broken]
    shortest = pa.array(numbers).cast(pa.string())
    if kind is not ColumnType.FLOAT:
        noisy = mask_of(pc.greater(pc.binary_length(shortest), _KEPT_DIGITS))
        noisy |= mask_of(pc.match_substring(shortest, "e"))
        shortest = _replaced(shortest, noisy, pa.array(map(rounded, numbers[noisy].tolist()), pa.string()))
    return _replaced(written, is_broken, shortest)


def _hundredfold(texts: pa.Array, kind: ColumnType | None) -> pa.Array:
    """Move the point in the text, since 0.07 times 100 is 7.000000000000001 in binary."""
    moved = pc.binary_join_element_wise(texts, "e2", "")
    if (has_exponent := mask_of(pc.match_substring(texts, "e"))).any():
        exact = [str(Decimal(text).scaleb(2)) for text in texts.filter(booleans_of(has_exponent)).to_pylist()]
        moved = _replaced(moved, has_exponent, pa.array(exact))
    return _digits(moved, moved.cast(pa.float64()).to_numpy(), kind)


def rounded(number: float) -> str:
    text = f"{number:.{_KEPT_DIGITS}g}"
    return f"{Decimal(text):f}" if abs(number) < 1 else text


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
    return f"{'-' if duration.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds.seconds:02}{fraction}"


def _replaced(texts: pa.Array, chosen: Mask, others: pa.Array) -> pa.Array:
    if chosen.all():
        return others
    return pc.replace_with_mask(texts, booleans_of(chosen), others) if len(others) else texts
