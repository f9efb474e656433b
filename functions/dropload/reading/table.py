"""What every format hands over: blocks of untyped cells, with the faults of their structure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import booleans_of, mask_of, only
from dropload.columns.typed import as_text
from dropload.core.problems import Message
from dropload.reading.codes import FileCode
from dropload.reading.rules.header import Header
from dropload.reading.scan import Indices, Mask
from dropload.reading.verdict import Keys

Told = TypeVar("Told")

KEPT_COMMENTS = 20


@dataclass(frozen=True)
class Cells:
    """One column of a block, or the part of it that is of one kind."""

    values: pa.Array
    numbers: bool | Mask = False  # which texts were numbers in the file
    typed: bool = False  # the values have an Arrow type of their own
    rows: Indices | None = None  # ascending; None: every row

    def only(self, kept: Mask) -> "Cells":
        """Return the cells in those of the block's rows, numbered among them."""
        kept_cells = kept if self.rows is None else kept[self.rows]
        numbers = self.numbers if isinstance(self.numbers, bool) else self.numbers[kept_cells]
        rows = None if self.rows is None else _renumbered(self.rows, kept)
        return Cells(self.values.filter(booleans_of(kept_cells)), numbers, self.typed, rows)

    def emptied(self, rows: Mask) -> "Cells":
        """Return the cells with NULL in those of the block's rows."""
        return replace(self, values=only(self.values, ~(rows if self.rows is None else rows[self.rows])))


@dataclass(frozen=True)
class Fault:
    """Rows of one block that are bad in the same way."""

    code: FileCode
    rows: Indices  # ascending
    summary: str  # continues "4,210 rows ...", or "4,210 values in `born` ..."
    message: Callable[[int], Message]  # never quotes the file
    value: Callable[[int], str]
    column: int | None = None  # in the layout; None: none of the row's values can be trusted


@dataclass(frozen=True)
class Block:
    """Consecutive rows, good and bad. Blank ones are left out."""

    lines: Indices  # where each row starts
    columns: Sequence[Sequence[Cells]]  # in the layout's order; no cells for a column that the file does not hold
    originals: Callable[[Indices], Any]  # the chosen rows, for the table's `Rejects`
    faults: Sequence[Fault] = ()
    extra: dict[str, int] = field(default_factory=dict)  # undeclared columns, and the first line with each
    absent: frozenset[int] = frozenset()  # declared columns that no row here mentions
    remarks: dict[str, Indices] = field(default_factory=dict)  # a sentence for the notes, and the lines it is about
    keys: Keys | None = None  # of the rows that are JSON objects
    row_cells: Callable[[int], Sequence[str]] | None = None  # every cell of a row, declared or not
    row_text: Callable[[int], str] | None = None  # a row as written
    last_lines: Indices | None = None  # where each row ends, if that can be on a later line
    comments: Sequence[str] = ()  # the last `KEPT_COMMENTS` comment lines, where `row_count` may look
    # Lines inside quoted values that are as wide as rows, and for each the line of the row that holds it.
    swallowed: "tuple[Block, Indices] | None" = None
    read_by_format: frozenset[str] = frozenset()  # The columns whose values depend on a percent or other cell format.
    first_column: pa.Array | None = None  # The file's own, as text and declared or not. A row's label is often there.
    places: Sequence[int | None] = ()  # Where each declared column is among `row_cells`, if separators part them.
    may_be_cut_off: bool = False  # The file stops here, with no line break.

    @property
    def ends(self) -> Indices:
        return self.lines if self.last_lines is None else self.last_lines

    @cached_property
    def broken(self) -> Mask:
        """Return the rows in which no value can be trusted."""
        rows = np.zeros(len(self.lines), np.bool_)
        for fault in self.faults:
            if fault.column is None:
                rows[fault.rows] = True
        return rows

    def cells_of(self, row: int) -> Sequence[str]:
        """Return a row's cells as text: all of them if the format tells, else the declared ones."""
        if self.row_cells:
            return self.row_cells(row)
        return [self.text_at(row, column) for column in range(len(self.columns))]

    def text_of(self, row: int) -> str:
        return self.row_text(row) if self.row_text else ",".join(self.cells_of(row))

    def text_at(self, row: int, column: int) -> str:
        for part in self.columns[column]:
            at = row if part.rows is None else int(np.searchsorted(part.rows, row))
            if part.rows is None or (at < len(part.rows) and part.rows[at] == row):
                return as_text(part.values.slice(at, 1))[0].as_py() or ""
        return ""

    def texts_at(self, rows: Indices, column: int) -> pa.Array:
        """Return a declared column's trimmed texts in these rows, which ascend. An empty cell gives ""."""
        texts = pa.nulls(len(rows), pa.string())
        for part in self.columns[column]:
            places = np.full(len(self.lines), -1)
            places[slice(None) if part.rows is None else part.rows] = np.arange(len(part.values))
            texts = pc.coalesce(texts, as_text(part.values.take(pa.array(places[rows], mask=places[rows] < 0))))
        return pc.utf8_trim_whitespace(texts.fill_null(""))

    def first_cells(self, rows: Indices) -> pa.Array:
        """Return the first filled cell of each of these rows, which ascend."""
        if self.first_column is not None:
            cells = pc.utf8_trim_whitespace(self.first_column.take(rows).fill_null(""))
        elif self.row_cells:
            cells = pa.repeat("", len(rows))
        else:
            cells = self.texts_at(rows, next((index for index, parts in enumerate(self.columns) if parts), 0))
        is_empty = mask_of(pc.equal(cells, ""))
        later = [next(filter(None, map(str.strip, self.cells_of(row))), "") for row in rows[is_empty].tolist()]
        return pc.replace_with_mask(cells, booleans_of(is_empty), pa.array(later, pa.string())) if later else cells

    def without(self, rows: Indices | Sequence[int]) -> "Block":
        kept = np.ones(len(self.lines), np.bool_)
        kept[rows] = False
        old = np.flatnonzero(kept)
        dropped = set(np.setdiff1d(self.lines[rows], self.lines[kept]).tolist())

        def renumbered(tell: Callable[[int], Told]) -> Callable[[int], Told]:
            return lambda row: tell(int(old[row]))

        faults = [
            replace(fault, rows=left, message=renumbered(fault.message), value=renumbered(fault.value))
            for fault in self.faults
            if len(left := _renumbered(fault.rows, kept))
        ]
        return replace(
            self,
            lines=self.lines[kept],
            columns=[[part.only(kept) for part in parts] for parts in self.columns],
            originals=lambda chosen: self.originals(old[chosen]),
            faults=faults,
            extra={name: line for name, line in self.extra.items() if line not in dropped},
            row_cells=self.row_cells and renumbered(self.row_cells),
            row_text=self.row_text and renumbered(self.row_text),
            last_lines=self.ends[kept],
            first_column=None if self.first_column is None else self.first_column.filter(booleans_of(kept)),
        )


def _renumbered(rows: Indices, kept: Mask) -> Indices:
    places: Indices = (np.cumsum(kept) - 1)[rows[kept[rows]]]
    return places


class Rejects(Protocol):
    """Writes set-aside rows as a file that loads, once mended, under the same settings."""

    def __call__(self, originals: Iterator[Any], sink: IO[bytes]) -> None: ...


class Restatement(NamedTuple):
    """How to rewrite the control lines of a file of set-aside rows, so that its counts and sums match them."""

    restate: Callable[[str], str]  # It puts their count and sums into a line.
    control_lines: Sequence[str]  # Those among the comments and the skipped rows.
    footer: Sequence[Any]  # The declared footer, as `Block.originals` gave it.


RestatedRejects = Callable[[Restatement], Rejects]


@dataclass(frozen=True)
class FileTable:
    """A file's rows, or those of one of its parts or sheets."""

    blocks: Iterator[Callable[[], Block]]  # cut in order; each may then be built on any thread
    rejects: Rejects
    extension: str
    notes: Sequence[str] = ()
    extra: dict[str, int | None] = field(default_factory=dict)  # undeclared columns that the header names
    point_is_usual: bool = True  # false where 1.234 might as well mean a thousand
    part: str = ""  # such as "sheet 'Jan'", where the file has several
    header: Header | None = None  # where it is a line among the rows, which may then repeat it
    titles: Sequence[str] = ()  # the lines above the header
    at_end: Callable[[], None] | None = None  # runs once every block is built, and may refuse the file
    restated_rejects: RestatedRejects | None = None  # for formats whose own lines can state a count or a sum
