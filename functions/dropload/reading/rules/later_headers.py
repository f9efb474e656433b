"""Lines under the header that are not data: its rule and units, the header again, and another table's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from dropload.columns.arrays import among
from dropload.columns.convert import Converter
from dropload.core.problems import Message
from dropload.core.scheme import Layout
from dropload.reading.checking import Checked, Checker
from dropload.reading.codes import FileCode, refusal
from dropload.reading.rules.header import Header, Names, fold, is_rule, sources_of
from dropload.reading.rules.labels import is_column_name, is_placeholder, is_total_label
from dropload.reading.rules.skipping import is_skipped
from dropload.reading.scan import NONE, Indices
from dropload.reading.table import Block

_REPEATED = "The header came again and was passed over"
_RULE = "A rule of dashes under the header was passed over"
_MOST_UNIT_LINES = 5
_LONGEST_NAME = 100
_VALUE = re.compile(r"\W*\d[\d\W]*")  # A number or a date.


class LaterHeaders:
    """Follows one table's blocks in order."""

    def __init__(self, header: Header, checker: Checker) -> None:
        assert header.line
        self._header, self._checker = header, checker
        self._layout = checker.layout
        self._end = header.line + header.line_count - 1
        self._searched = sorted(header.found)[:2]
        self._last_skipped = self._end + self._layout.skip_after_header
        self._rule_may_follow = self._at_top = True
        # Of the last row so far: its last line; the blank lines above it, if it is a title or could be a header.
        self._last_end: int | None = None
        self._last_cells: Sequence[str] = ()
        self._title_gap = self._open_gap = self._open_line = 0
        self._as_header = lru_cache(8)(lambda cells: Names(checker.layout).header(cells, None))

    def drop_repeats(self, blocks: Iterator[Checked]) -> Iterator[Checked]:
        """Pass over the header where files were joined end to end, and over what belongs under each header."""
        earlier: Block | None = None  # the last one with rows
        for checked in blocks:
            block = checked.block
            repeats = self._repeats_in(checked)
            for row in repeats:
                if row or earlier:
                    self._refuse_total(
                        *((earlier, len(earlier.lines) - 1) if earlier and not row else (block, row - 1))
                    )
            earlier = block if len(checked) else earlier
            dropped, rules = list(repeats), []
            for header, stop in zip([-1, *repeats], [*repeats, len(checked)], strict=True):
                if header >= 0:
                    self._last_skipped = int(block.ends[header]) + self._layout.skip_after_header
                    self._rule_may_follow = True
                row = header + 1
                while self._rule_may_follow and row < stop:
                    if block.lines[row] <= self._last_skipped:
                        dropped.append(row)
                    else:
                        self._rule_may_follow = False
                        rules += [row] if self._is_rule(block, row) else []
                    row += 1
            remarks = {remark: block.lines[rows] for remark, rows in ((_REPEATED, repeats), (_RULE, rules)) if rows}
            noted = replace(checked, block=replace(block, remarks=block.remarks | remarks)) if remarks else checked
            yield self._advised(self._checker.without(noted, dropped + rules))

    def refuse_other_tables(self, blocks: Iterator[Checked]) -> Iterator[Checked]:
        """Refuse a row of names that is set apart from the rows above it, and not from the row below."""
        for checked in map(self._unless_other_table, blocks):
            if len(checked) and not self._checker.typed:
                self._last_cells = [cell[:_LONGEST_NAME] for cell in checked.block.cells_of(len(checked) - 1)]
            yield checked
            del checked  # It may hold a very long row, and so may the next.

    def _unless_other_table(self, checked: Checked) -> Checked:
        block = checked.block
        if not len(checked):
            return checked
        first_gap = 0 if self._last_end is None else int(block.lines[0]) - self._last_end - 1
        if self._open_gap > first_gap:
            raise self._other_table(self._open_line)
        self._open_gap, self._last_end = 0, int(block.ends[-1])
        if not (self._title_gap or first_gap or self._last_end - block.lines[0] >= len(checked)):
            return checked
        gaps = np.concatenate(([self._title_gap, first_gap], block.lines[1:] - block.ends[:-1] - 1, [0]))
        apart = np.flatnonzero(np.maximum(gaps[:-2], gaps[1:-1]) > gaps[2:])
        for row in self._like_headers(checked, apart):
            under_title = not row or _is_title(block.cells_of(row - 1))
            gap = int(max(gaps[row + 1], gaps[row] if under_title else 0))
            if row + 1 == len(checked):
                self._open_gap, self._open_line = gap, int(block.lines[row])
            elif gap > gaps[row + 2]:
                raise self._other_table(int(block.lines[row]))
        self._title_gap = int(gaps[-2]) if gaps[-2] and _is_title(block.cells_of(len(checked) - 1)) else 0
        return checked

    def _repeats_in(self, checked: Checked) -> list[int]:
        """Return the rows that are the header again. Refuse one that has the columns in other places."""
        if len(self._names) < 2 or not self._searched or (not len(checked.bad) and self._names_are_bad_values):
            return []
        block = checked.block
        named = self._names_in(block)
        repeats = []
        other_width = block.broken | np.isin(block.lines, list(block.extra.values()))
        for row in np.flatnonzero((named == len(self._searched)) | (other_width & (named > 0))).tolist():
            cells = block.cells_of(row)
            again = self._as_header(tuple(cells))
            if again.complete and (len(again.found) > 1 or sorted(_folded(cells)) == sorted(self._names)):
                if again.found != self._header.found:
                    raise refusal(
                        FileCode.SECOND_HEADER,
                        Message(
                            "This line is the header again, with its columns in other places than on line "
                            f"{self._header.line:,}, so the values below it would land in the wrong columns.",
                            "Send each table as a file of its own.",
                        ),
                        int(block.lines[row]),
                    )
                repeats.append(row)
        return repeats

    def _refuse_total(self, block: Block, row: int) -> None:
        """Refuse a total above a repeated header, as files that were joined end to end have."""
        label = block.first_cells(np.array([row]))[0].as_py()
        if self._layout.footer_rows != 0 and is_total_label(label) and not is_skipped(label, self._layout):
            raise refusal(
                FileCode.WRONG_TOTAL,
                Message(
                    "This row is labelled as a total, and the header comes again under it, so it would be loaded as "
                    "data.",
                    "Send each table as a file of its own.",
                    "To pass over such rows, give `skip_matching` a pattern for their first cell. "
                    "If it is data, set `footer_rows` to 0.",
                ),
                int(block.lines[row]),
            )

    def _like_headers(self, checked: Checked, rows: Indices) -> Iterator[int]:
        """Yield those of the rows that hold only names, and that have a wrong width or type, or a name of ours."""
        block, typed = checked.block, self._checker.typed
        if not len(rows) or (not len(checked.bad) and self._names_are_bad_values):
            return
        unfit = block.broken | (self._names_in(block) > 0)
        unfit[np.concatenate([NONE, *(group.rows for group in checked.bad_values if group.column in typed)])] = True
        if typed:
            rows = rows[unfit[rows]]
        for row in rows[~self._checker.have_typed_values(block, rows)].tolist():
            names = _folded(block.cells_of(row))
            is_names = 1 < len(names) == len(set(names)) and all(map(_is_like_a_name, names))
            if is_names and (unfit[row] or self._stands_out(block, row)):
                yield row

    def _stands_out(self, block: Block, row: int) -> bool:
        """Return whether a row is unlike the data, in a table of texts, where no type can refuse a header."""
        cells = [cell.strip() for cell in block.cells_of(row)]
        above = block.cells_of(row - 1) if row else self._last_cells
        if 2 * sum(map(is_column_name, cells)) > len(cells):
            return True
        has_words_for_values = any(
            _VALUE.fullmatch(upper.strip()) and cell and not re.search(r"\d", cell) and not is_placeholder(cell)
            for upper, cell in zip(above, cells, strict=False)
        )
        is_spelt_like_ours = "".join([*cells, *self._header.cells]).islower() and not "".join(above).islower()
        return has_words_for_values or (is_spelt_like_ours and any(map(is_column_name, cells)))

    def _names_in(self, block: Block) -> Indices:
        """Return, for each row, how many of a few columns hold a name from the header."""
        counts = np.zeros(len(block.lines), np.int8)
        for part in (part for index in self._searched for part in block.columns[index]):
            if part.values.type == pa.string():
                counts[slice(None) if part.rows is None else part.rows] += among(part.values, self._spellings)
        return counts

    def _is_rule(self, block: Block, row: int) -> bool:
        if any(block.text_at(row, index)[:1].isalnum() for index in self._searched):
            return False
        cells = block.cells_of(row)
        filled = len(_folded(cells))
        return is_rule(cells) and (filled >= len(self._header.found) or len(cells) == 1)

    def _advised(self, checked: Checked) -> Checked:
        """Add advice for bad rows right under the header that hold only text, as a row of units does."""
        advice = {}
        if not checked.good.num_rows:
            return checked  # With no good row below them, these are the data, and skipping them would lose rows.
        for row, line in enumerate(checked.block.lines[:_MOST_UNIT_LINES].tolist() if self._at_top else ()):
            self._at_top = (
                line - self._end <= self._layout.skip_after_header + _MOST_UNIT_LINES
                and checked.is_bad(row)
                and not self._checker.have_typed_values(checked.block, [row])[0]
            )
            if not self._at_top:
                break
            lines = int(checked.block.ends[row]) - self._end
            advice[line] = Message(
                for_operator=f"If this line under the header is not data, set `skip_after_header` to {lines}."
            )
        return replace(checked, advice=advice) if advice else checked

    def _other_table(self, line: int) -> Exception:
        return refusal(
            FileCode.SECOND_HEADER,
            Message(
                "After a blank line, this looks like the header of another table, whose rows would be loaded "
                "with the first one's.",
                "Send each table as a file of its own.",
                "If the file always ends in such a table, `footer_rows` can pass over its lines.",
            ),
            line,
        )

    @cached_property
    def _names(self) -> list[str]:
        return _folded(self._header.cells)

    @cached_property
    def _spellings(self) -> tuple[str, ...]:
        sources = (source for column in self._layout.columns for source in sources_of(column))
        names = {name.strip() for name in (*self._header.cells, *sources)} - {""}
        return tuple({spelling for name in names for spelling in (name, name.lower(), name.upper(), name.title())})

    @cached_property
    def _names_are_bad_values(self) -> bool:
        """Return whether a header among the rows is sure to be a bad row, so that good blocks need no search."""
        typed = next((index for index in self._checker.typed if index in self._header.found), None)
        if typed is None:
            return False
        start_of_day = self._checker.now.replace(hour=0, minute=0, second=0, microsecond=0)
        return _refuses_all(self._layout, typed, self._spellings, start_of_day)


@lru_cache(64)  # The files of one feed ask the same, and the answer costs a tenth of reading a small one.
def _refuses_all(layout: Layout, column: int, texts: tuple[str, ...], now: datetime) -> bool:
    converted = Converter(layout.columns[column], layout, now).convert(pa.array(texts, pa.string()))
    return len(converted.bad) == len(texts)


def _folded(cells: Sequence[str]) -> list[str]:
    return [name for cell in cells if (name := fold(cell))]


def _is_title(cells: Sequence[str]) -> bool:
    return len(_folded(cells)) == 1


def _is_like_a_name(text: str) -> bool:
    return len(text) <= _LONGEST_NAME and not text[0].isdigit() and any(map(str.isalpha, text))
