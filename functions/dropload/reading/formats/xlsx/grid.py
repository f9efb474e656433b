"""The cells of a run of a sheet's rows, as arrays."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropload.columns.arrays import booleans_of, mask_of, matches, numbers_of, only
from dropload.reading import limits
from dropload.reading.codes import too_many_columns
from dropload.reading.formats.xlsx.markup import Tag, Tags, place_of, row_too_large
from dropload.reading.formats.xlsx.styles import Styles
from dropload.reading.packings.compression import damage, damaged
from dropload.reading.scan import Indices, Mask, Pieces

NO_RESULT = "(formula)"

_MOST_COPIED = 4 * limits.MIB  # of shared texts, into one grid
_USUAL_START = int.from_bytes(b'<c r="', "little")
_ATTRIBUTE = re.compile(r"""\s([\w:.-]++)\s*=\s*["']([^"']*)["']""")
_ROW_NUMBER = r"""\sr\s*=\s*["'](?P<number>\d{1,9})"""
_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    BOOLEAN = 2
    ERROR = 3
    DATE = 4
    DURATION = 5
    # These last only until a grid is made.
    SHARED = 6
    ISO_DATE = 7
    FORMULA_TEXT = 8


_KINDS = {
    "n": Kind.NUMBER,
    "b": Kind.BOOLEAN,
    "e": Kind.ERROR,
    "s": Kind.SHARED,
    "d": Kind.ISO_DATE,
    "str": Kind.FORMULA_TEXT,
}


@dataclass(frozen=True)
class Grid:
    """Rows that are not blank, and their cells that are not empty. Cell `c` is in row `rows[c]`, at `places[c]`."""

    lines: Indices  # each row's number in the sheet
    rows: Indices  # ascending
    places: Indices  # from 0
    kinds: Indices
    style_numbers: Indices
    texts: pa.Array  # as written
    numbers: NDArray[np.float64]  # of the numbers, dates and durations
    styles: Styles

    def cells_in(self, row: int) -> Indices:
        return np.arange(*np.searchsorted(self.rows, [row, row + 1]))

    def cells_at(self, places: Sequence[int]) -> dict[int, Indices]:
        """Return, for each of the places, the cell that each row has there, or -1."""
        distinct = sorted(set(places))
        slots = np.full(max([*distinct, int(self.places.max(initial=0))]) + 1, len(distinct))
        slots[distinct] = np.arange(len(distinct))
        which = np.full((len(distinct) + 1, len(self.lines)), -1)
        which[slots.take(self.places), self.rows] = np.arange(len(self.rows))
        return dict(zip(distinct, which, strict=False))

    def only_rows(self, kept: Mask) -> "Grid":
        return self.only_cells(kept.take(self.rows))

    def only_cells(self, kept: Mask) -> "Grid":
        """Return those cells, and the rows that then have any."""
        if kept.all() and len(self.lines) == np.count_nonzero(self.rows[1:] != self.rows[:-1]) + bool(len(kept)):
            return self
        return self.taking(np.flatnonzero(kept))

    def taking(self, cells: Indices, rows: Indices | None = None) -> "Grid":
        """Return those cells, each in its own row or in the one that `rows` gives. The rows must ascend."""
        rows = self.rows[cells] if rows is None else rows
        is_first = np.diff(rows, prepend=-1) != 0
        return Grid(
            self.lines[rows[is_first]],
            np.cumsum(is_first) - 1,
            self.places[cells],
            self.kinds[cells],
            self.style_numbers[cells],
            self.texts.take(cells),
            self.numbers[cells],
            self.styles,
        )

    def followed_by(self, later: "Grid") -> "Grid":
        return Grid(
            np.append(self.lines, later.lines),
            np.append(self.rows, later.rows + len(self.lines)),
            np.append(self.places, later.places),
            np.append(self.kinds, later.kinds),
            np.append(self.style_numbers, later.style_numbers),
            pa.concat_arrays([self.texts, later.texts]),
            np.append(self.numbers, later.numbers),
            self.styles,
        )


class Calculation:
    """Finds the formulas that were never calculated, in a workbook that asks to be calculated when it is opened.

    Programs that cannot calculate save 0 as each result. A true result may be 0 too, so zeros are believed in a column
    where some formula has another result. The sheet is read ahead only as far as it takes to find one.
    """

    def __init__(self, pieces: Iterator[bytes], styles: Styles) -> None:
        self._pieces, self._styles = pieces, styles
        self._calculated: set[int] = set()

    def placeholders(self, tags: Tags, grid: Grid) -> Indices:
        """Return the cells of the piece whose result only holds the place of a true one."""
        zeros = self._note_results(tags, grid)
        doubted = set(np.unique(grid.places[zeros]).tolist())
        while not doubted <= self._calculated and (piece := next(self._pieces, None)) is not None:
            ahead = Tags(piece)
            self._note_results(ahead, _as_written(ahead, _row_numbers(ahead, 0), self._styles))
        return zeros[~np.isin(grid.places[zeros], list(self._calculated))]

    def _note_results(self, tags: Tags, grid: Grid) -> Indices:
        """Note the columns that show a calculation, and return the cells whose formula gave 0."""
        if not len(formulas := tags.of(Tag.FORMULA)):
            return formulas
        cells = tags.owners(Tag.CELL).take(formulas)
        results = grid.texts.take(cells)
        is_zero = matches(results, r"0(\.0)?")
        is_other = ~is_zero & mask_of(pc.not_equal(results, NO_RESULT))
        self._calculated.update(np.unique(grid.places[cells[is_other]]).tolist())
        return cells[is_zero]


def read_grids(
    pieces: Iterable[bytes], shared_texts: pa.Array, styles: Styles, calculation: Calculation | None
) -> Iterator[Grid]:
    """Yield the rows in the pieces of a sheet. No grid is empty."""
    last_line = 0
    for tags in map(Tags, pieces):
        with damage("xlsx", (ValueError, OverflowError, IndexError)):
            lines = _row_numbers(tags, last_line)
            last_line = int(lines[-1]) if len(lines) else last_line
            written = _as_written(tags, lines, styles)
            if calculation and len(placeholders := calculation.placeholders(tags, written)):
                written = _without_results(written, placeholders)
            for grid in _with_shared_texts(_parsed(written.only_cells(_lengths(written.texts) > 0)), shared_texts):
                if len(wide := np.flatnonzero(np.bincount(grid.rows) > limits.COLUMNS)):
                    raise too_many_columns(int(grid.lines[wide[0]]))
                if len(grid.lines):
                    yield grid


def _as_written(tags: Tags, lines: Indices, styles: Styles) -> Grid:
    cell_tags = tags.of(Tag.CELL)
    counts = np.diff(np.searchsorted(cell_tags, tags.of(Tag.ROW)), append=len(cell_tags))
    rows = np.repeat(np.arange(len(lines)), counts)
    if len(rows) < len(cell_tags):
        raise damaged("xlsx")
    places, kinds, style_numbers = _attributes(tags, cell_tags, styles)
    texts = _written(tags, kinds)
    return Grid(lines, rows, _counted_on(places, rows), kinds, style_numbers, texts, np.zeros(len(rows)), styles)


def _without_results(grid: Grid, cells: Indices) -> Grid:
    chosen = np.zeros(len(grid.rows), np.bool_)
    chosen[cells] = True
    texts = pc.if_else(booleans_of(chosen), NO_RESULT, grid.texts)
    return replace(grid, kinds=np.where(chosen, Kind.ERROR.value, grid.kinds), texts=texts)


def _row_numbers(tags: Tags, last_line: int) -> Indices:
    rows = tags.of(Tag.ROW)
    written = Pieces.between(tags.data, tags.starts.take(rows), tags.ends.take(rows)).take().view(pa.string())
    stated = pc.struct_field(pc.extract_regex(written, _ROW_NUMBER), 0).cast(pa.int64()).fill_null(-1)
    return _counted_on(np.append(last_line, stated.to_numpy()), np.zeros(len(rows) + 1, np.int64))[1:]


def _counted_on(stated: Indices, groups: Indices) -> Indices:
    """Return the numbers, with each -1 replaced by one more than the number before it, or by 0 at the start
    of a group.
    """
    if stated.min(initial=0) >= 0:
        return stated
    order = np.arange(len(stated))
    last_known = np.maximum.accumulate(np.where((stated >= 0) | (np.diff(groups, prepend=-1) != 0), order, 0))
    numbers: Indices = np.maximum(stated, 0).take(last_known) + order - last_known
    return numbers


def _attributes(tags: Tags, cell_tags: Indices, styles: Styles) -> tuple[Indices, Indices, Indices]:
    """Return each cell's place or -1, its kind and its style.

    Less the usual reference, few tags differ: each is read once.
    """
    starts = tags.starts.take(cell_tags)
    places, rest = usual_references(tags, starts)
    distinct = Pieces.between(tags.data, rest, tags.ends.take(cell_tags)).take().dictionary_encode()
    table = np.zeros((3, len(distinct.dictionary)), np.int32)
    for number, written in enumerate(distinct.dictionary.to_pylist()):
        attributes = dict(_ATTRIBUTE.findall(written.decode()))
        if _ATTRIBUTE.sub("", written.decode()).strip() not in ("", "/"):
            raise damaged("xlsx")
        style = int(attributes.get("s") or 0)
        known = style if 0 <= style < styles.date else styles.plain
        table[:, number] = place_of(attributes.get("r", "")), _KINDS.get(attributes.get("t", "n"), Kind.TEXT), known
    other_places, kinds, style_numbers = table.take(numbers_of(distinct.indices, np.int32), axis=1)
    places = np.maximum(places, other_places)
    if places.max(initial=0) >= 26**4:
        raise damaged("xlsx")
    return places, kinds, style_numbers


def usual_references(tags: Tags, starts: Indices) -> tuple[Indices, Indices]:
    """Return the place of each cell that starts like `<c r="AB12"`, else -1; and where its other attributes start."""
    words = np.ndarray(len(tags.data) + 1, "<u8", tags.buffer, strides=(1,))
    usual = (words[starts] & np.uint64(2**48 - 1)) == _USUAL_START
    at = np.minimum(starts + 6, len(tags.data))
    places = np.zeros(len(starts), np.int32)
    for _ in range(3):
        letters = tags.buffer.take(at) - np.uint8(ord("A"))
        is_letter = letters < 26
        if not is_letter.any():
            break
        places = np.where(is_letter, places * 26 + letters + 1, places)
        at += is_letter
    digits = (words[at].view(np.uint8).reshape(-1, 8) - np.uint8(ord("0")) > 9).argmax(axis=1)
    usual &= (places > 0) & (digits > 0) & (tags.buffer.take(at + digits) == ord('"'))
    return np.where(usual, places - 1, -1), np.where(usual, at + digits + 1, starts + 2)


def _written(tags: Tags, kinds: Indices) -> pa.Array:
    """Return each cell's text, which may be empty. Mend `kinds` where the content tells more than the cell's type."""
    owners = tags.owners(Tag.CELL)
    holders = np.flatnonzero(((tags.kinds == Tag.VALUE.value) | (tags.kinds == Tag.TEXT.value)) & (owners >= 0))
    is_run = tags.kinds.take(holders) == Tag.TEXT.value
    if is_run.any():
        is_inline = np.zeros(len(kinds), np.bool_)
        is_inline[owners.take(holders[is_run])] = True
        holders = holders[is_run == is_inline.take(owners.take(holders))]
        kinds[is_inline] = Kind.TEXT
    cells, texts = tags.texts(holders, owners.take(holders))
    if len(cells) == len(kinds) and _lengths(texts).all():
        return texts
    filled = np.flatnonzero(_lengths(texts))
    slots = np.full(len(kinds), len(texts))
    slots[cells[filled]] = filled
    formulas = owners.take(tags.of(Tag.FORMULA))
    uncalculated = formulas[(slots[formulas] == len(texts)) & (kinds[formulas] != Kind.FORMULA_TEXT)]
    slots[uncalculated], kinds[uncalculated] = len(texts) + 1, Kind.ERROR
    return pa.concat_arrays([texts, pa.array(["", NO_RESULT])]).take(slots)


def _parsed(grid: Grid) -> Grid:
    """Return the grid with its numbers parsed, and its dates told from them."""
    kinds, styles, style_numbers, texts = grid.kinds.copy(), grid.styles, grid.style_numbers.copy(), grid.texts
    numbers = _floats(only(texts, (kinds == Kind.SHARED) | (kinds == Kind.NUMBER)))
    for cell in np.flatnonzero(kinds == Kind.ISO_DATE).tolist():
        kinds[cell] = Kind.NUMBER
        with suppress(ValueError):
            numbers[cell], style_numbers[cell] = styles.serial_of(texts[cell].as_py())
    is_number = (kinds == Kind.NUMBER) & np.isfinite(numbers)
    kinds[(kinds == Kind.FORMULA_TEXT) | ((kinds == Kind.NUMBER) & ~is_number)] = Kind.TEXT
    return with_dates(replace(grid, kinds=kinds, style_numbers=style_numbers, numbers=numbers))


def with_dates(grid: Grid) -> Grid:
    """Return the grid with its dates and durations told from other numbers, by their formats."""
    kinds, styles = grid.kinds.copy(), grid.styles
    is_number = kinds == Kind.NUMBER
    for kind, has_style in ((Kind.DATE, styles.is_date), (Kind.DURATION, styles.is_duration)):
        cells = np.flatnonzero(is_number & has_style.take(grid.style_numbers))
        kinds[cells] = np.where(styles.is_in_calendar(grid.numbers[cells]), kind, Kind.ERROR)
    return replace(grid, kinds=kinds)


def _with_shared_texts(whole: Grid, shared_texts: pa.Array) -> Iterator[Grid]:
    """Yield the grid with its shared texts looked up; in several parts, if many cells refer to long ones."""
    if not (is_shared := whole.kinds == Kind.SHARED).any():
        yield whole
        return
    offsets = np.frombuffer(shared_texts.buffers()[1], np.int32, len(shared_texts) + 1)
    entries = _entries(whole, is_shared).to_numpy()
    sizes = np.bincount(whole.rows[is_shared], offsets[1:].take(entries) - offsets.take(entries), len(whole.lines))
    if sizes.max() > limits.ROW_BYTES:
        raise row_too_large(int(whole.lines[sizes.argmax()]))
    parts = np.cumsum(sizes) // _MOST_COPIED
    for part in np.unique(parts):
        grid = whole.only_rows(parts == part)
        is_shared = grid.kinds == Kind.SHARED
        texts = pc.replace_with_mask(grid.texts, booleans_of(is_shared), shared_texts.take(_entries(grid, is_shared)))
        grid = replace(grid, kinds=np.where(is_shared, Kind.TEXT.value, grid.kinds), texts=texts)
        yield grid.only_cells(_lengths(texts) > 0)


def _entries(grid: Grid, is_shared: Mask) -> pa.Array:
    return pa.array(grid.numbers[is_shared]).cast(pa.int32())


def _floats(texts: pa.Array) -> NDArray[np.float64]:
    """Return the floats, with NaN for what is no number."""
    try:
        floats = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        floats = pc.utf8_trim_whitespace(only(texts, matches(texts, _NUMBER))).cast(pa.float64())
    numbers: NDArray[np.float64] = floats.to_numpy(zero_copy_only=False, writable=True)
    return numbers


def _lengths(texts: pa.Array) -> Indices:
    lengths: Indices = pc.binary_length(texts).to_numpy()
    return lengths
