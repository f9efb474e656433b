"""The end of a table: its declared footer, a totals row and the count of its rows."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

import numpy as np

from dropload.core.problems import Message, setting_edit
from dropload.core.text import counted
from dropload.reading import limits
from dropload.reading.checking import Checked, Checker
from dropload.reading.codes import FileCode, Refusal, refusal
from dropload.reading.rules.control import Line, is_control_line
from dropload.reading.rules.header import is_rule
from dropload.reading.rules.sums import Sums
from dropload.reading.rules.totals import TOTAL_WORD, is_total_label
from dropload.reading.table import KEPT_COMMENTS

_LOOKED_AT = 10  # rows above the declared footer, among which a total or an undeclared footer is looked for
_TOO_MANY_FOR_CHANCE = 5  # rows above one that holds their sums
_IF_DATA = Message(for_operator="If it is data, set `footer_rows` to 0.")
_HELD_BYTES = 8 * limits.MIB
_LONGEST_LINE = 2_000
# What else a footer says that can pass as a row: "Closing balance,1200.50".
_SUMMARY = re.compile(
    r"\b(?:balance|saldo|endsaldo|kontostand|solde|average|avg|mean|median|minimum|maximum|count|records?"
    r"|rows?|lines|anzahl|trailer|trl|footer|eof)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Row:
    """One of a table's last rows."""

    checked: Checked
    index: int
    checker: Checker

    @property
    def line(self) -> int:
        return int(self.checked.block.lines[self.index])

    @cached_property
    def text(self) -> str:
        return self.checked.block.text_of(self.index)[:_LONGEST_LINE]

    @cached_property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.checked.block.cells_of(self.index) if cell.strip()]

    @property
    def label(self) -> str:
        return self.filled[0][:_LONGEST_LINE] if self.filled else ""

    @property
    def line_count(self) -> int:
        """Return the number of lines that are not blank."""
        block = self.checked.block
        if block.ends[self.index] == self.line:
            return 1
        return sum(bool(line.strip()) for line in re.split("[\r\n]", block.text_of(self.index)))

    @cached_property
    def has_typed_value(self) -> bool:
        return bool(self.checker.have_typed_values(self.checked.block, [self.index])[0])

    @property
    def is_bad(self) -> bool:
        return self.checked.is_bad(self.index)

    @property
    def is_no_data(self) -> bool:
        """Return whether it is bad as a footer would be, and not for one wrong value."""
        return self.is_bad and (not self.has_typed_value or (self.checked.block.broken[self.index] and self.sums_up))

    @property
    def sums_up(self) -> bool:
        """Return whether its words are those of a total, a balance or a count."""
        return bool(
            TOTAL_WORD.search(self.label)
            or _SUMMARY.search(self.label)
            or any(map(is_total_label, self.filled))
            or is_control_line(self.text, self.checker.layout)
        )

    def holds(self, column: int) -> bool:
        return bool(self.checked.block.text_at(self.index, column).strip())


class Footer:
    """Holds one table's last blocks back, until it is known which of their rows are data."""

    def __init__(self, checker: Checker, titles: Sequence[str], *, is_edited: bool = False) -> None:
        self._is_edited = is_edited  # Rows were erased from the file after it had passed these checks.
        self.notes: list[str] = []
        self.lines: list[Line] = []
        self.originals: list[Any] = []  # of the declared footer, which a file of set-aside rows needs too
        self._checker, self._layout = checker, checker.layout
        self._declared = self._layout.footer_rows or 0
        self._titles = titles
        self._comments: deque[str] = deque(maxlen=KEPT_COMMENTS)
        self._held: deque[Checked] = deque()
        self._sums = Sums.of_nothing(checker)

    def drop(self, blocks: Iterator[Checked]) -> Iterator[Checked]:
        try:
            for checked in blocks:
                self._comments += checked.block.comments
                if not len(checked):
                    yield checked
                    continue
                self._held.append(checked)
                while self._has_enough_after_first():
                    self._sums = self._sums.plus(self._held[0], len(self._held[0]))
                    yield self._held.popleft()
        except Refusal:
            yield from self._held
            raise
        yield from self._finish()

    def _has_enough_after_first(self) -> bool:
        later = list(islice(self._held, 1, None))
        spare = sum(map(len, later)) - self._declared
        return spare > _LOOKED_AT or (spare > 0 and sum(held.good.nbytes for held in later) > _HELD_BYTES)

    def _finish(self) -> Iterator[Checked]:
        upwards = (_Row(held, at, self._checker) for held in reversed(self._held) for at in reversed(range(len(held))))
        footer: list[_Row] = []
        lines = 0
        while lines < self._declared and (row := next(upwards, None)):
            footer.append(row)
            lines += row.line_count
        last = list(islice(upwards, _LOOKED_AT))
        refused, total = None, []
        try:
            if not self._is_edited:
                self._check_footer(footer)
            total = self._total_among(last) if self._layout.footer_rows != 0 else []
            self.lines = [Line(None, text) for text in (*self._titles, *self._comments)]
            self.lines += [Line(row.line, row.text) for row in footer + total]
        except Refusal as error:
            refused = error
        if footer:
            self.notes.append(f"Passed over {counted(lines, 'line')} at the end.")
        self.notes += [f"Passed over a totals row (line {row.line:,})." for row in total[:1]]
        advice = self._advice(last)
        for checked in self._held:
            if declared := sorted(row.index for row in footer if row.checked is checked):
                self.originals.append(checked.block.originals(np.array(declared)))
            dropped = [row.index for row in footer + total if row.checked is checked]
            yield replace(self._checker.without(checked, dropped), advice={**checked.advice, **advice})
        if refused:
            raise refused

    def _check_footer(self, footer: Sequence[_Row]) -> None:
        for below, row in enumerate(footer):
            if not row.is_bad and row.has_typed_value and not self._is_summary(row):
                lines = sum(line_below.line_count for line_below in footer[:below])
                raise refusal(
                    FileCode.WRONG_FOOTER,
                    Message(
                        "The footer is missing or too short: this line is a row of data, so the file may be cut short.",
                        "Send the whole file.",
                        f"If this line and those above it are all data, set `footer_rows` to {lines}.",
                        setting_edit("footer_rows", lines),
                    ),
                    row.line,
                )

    def _is_summary(self, row: _Row) -> bool:
        """Return whether a line of the footer that passes as a row has reason to."""
        if row.sums_up:
            return True
        above = self._sums_above(row)
        numbers = above.compare(row.checked, row.index)
        return above.rows > 1 and any(number for number, _ in numbers) and all(is_sum for _, is_sum in numbers)

    def _total_among(self, last: Sequence[_Row]) -> list[_Row]:
        """Return the totals row, if there is one, then any rules around it. Lines that are bad anyway may follow it."""
        for at, row in enumerate(last):
            below = last[:at]
            is_last = all(line_below.is_no_data for line_below in below)
            if not is_last and not row.checked.block.row_cells:
                break  # Programs write these formats, with no notes under a total.
            has_word = bool(TOTAL_WORD.search(row.text if row.checked.block.row_cells else " ".join(row.filled)))
            labelled = has_word and is_total_label(row.label)
            if not (labelled or (is_last and (has_word or self._is_bare(row)))):
                continue
            above = self._sums_above(row)
            if not is_last:
                if above.rows > 1 and self._adds_up(row, above, labelled):
                    raise self._rows_after_total(last[: at + 1])
            elif self._adds_up(row, above, labelled) or self._is_outdated_total(row, above, labelled):
                beside = (*last[max(at - 1, 0) : at], *last[at + 1 : at + 2])
                return [row, *(neighbour for neighbour in beside if is_rule(neighbour.filled))]
            elif labelled and not (self._declared and sum(map(row.holds, above.others)) > 1):
                raise self._wrong_total(row, [*below, *takewhile(lambda upper: is_total_label(upper.label), last[at:])])
        return []

    def _is_outdated_total(self, row: _Row, above: Sums, labelled: bool) -> bool:
        """Say whether the last row of an edited file is plainly a total, although it no longer adds up."""
        if not self._is_edited:
            return False
        if labelled:
            return not (self._declared and sum(map(row.holds, above.others)) > 1)
        return above.rows > 0 and self._is_bare(row) and len(above.always_filled) == len(above.others)

    def _is_bare(self, row: _Row) -> bool:
        """Return whether the scheme has columns that are not numbers, and the row has an empty cell for each."""
        others = self._sums.others
        return bool(others) and not any(map(row.holds, others)) and not row.checked.block.broken[row.index]

    def _adds_up(self, row: _Row, above: Sums, labelled: bool) -> bool:
        numbers = above.compare(row.checked, row.index)
        all_are_sums = bool(numbers) and all(is_sum for _, is_sum in numbers)
        one_is_a_sum = any(number and is_sum for number, is_sum in numbers)
        if labelled:
            return one_is_a_sum or all_are_sums
        if above.rows < 2:
            return False
        if TOTAL_WORD.search(row.label) or any(map(is_total_label, row.filled)):
            return one_is_a_sum and (all_are_sums or above.rows >= _TOO_MANY_FOR_CHANCE)
        if not (self._is_bare(row) and above.always_filled and all_are_sums and one_is_a_sum):
            return False
        if row.checked.block.cells_of(row.index)[0].strip() == "3" and above.rows <= 3:
            return False  # A first column that counts 1, 2, 3 numbers the rows.
        if len(above.always_filled) == len(above.others):
            return True
        if above.rows >= _TOO_MANY_FOR_CHANCE and not self._declared:
            raise refusal(
                FileCode.WRONG_TOTAL,
                Message(
                    "This row holds only the sums of the rows above it, but has no label, "
                    "and other rows have empty cells too.",
                    "If it is a total, label it Total.",
                )
                .plus(self._passing_over([row], "Or"))
                .plus(_IF_DATA),
                row.line,
            )
        return False

    def _sums_above(self, row: _Row) -> Sums:
        sums = self._sums
        for checked in takewhile(lambda held: held is not row.checked, self._held):
            sums = sums.plus(checked, len(checked))
        return sums.plus(row.checked, row.index)

    def _wrong_total(self, row: _Row, footer: Sequence[_Row]) -> Refusal:
        message = Message(
            "This row is labelled as a total, but none of its numbers is its column's sum, so rows may be missing.",
            "Send the whole file, or remove the row.",
        ).plus(self._passing_over(footer, "To pass over it unchecked,"))
        return refusal(FileCode.WRONG_TOTAL, message if self._declared else message.plus(_IF_DATA), row.line)

    def _rows_after_total(self, rows: Sequence[_Row]) -> Refusal:
        return refusal(
            FileCode.WRONG_TOTAL,
            Message(
                "This row is the total of those above it, but more rows follow, so it would be loaded as data.",
                "Remove it.",
            ).plus(self._passing_over(rows, "If no line from here on is data,")),
            rows[-1].line,
        )

    def _advice(self, last: Sequence[_Row]) -> dict[int, Message]:
        """Advise on bad rows at the end that look like a footer, unless all rows are like them."""
        rows = list(takewhile(lambda row: row.is_no_data, last))
        if len(rows) == _LOOKED_AT or 1 < len(rows) == len(last):
            return {}
        which = "the last line is" if len(rows) == 1 else "these last lines are"
        return {row.line: self._passing_over(rows, f"If {which} not data,") for row in rows}

    def _passing_over(self, footer: Sequence[_Row], opening: str) -> Message:
        """Return the operator's remedy that makes these rows part of the declared footer."""
        lines = self._declared + sum(row.line_count for row in footer)
        return Message(
            for_operator=f"{opening} set `footer_rows` to {lines}.", edits=setting_edit("footer_rows", lines)
        )
