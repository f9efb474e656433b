"""The end of a table: its declared footer and a last row that is plainly a total."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

import numpy as np

from dropload.core.problems import Message, setting_edit
from dropload.core.text import counted
from dropload.reading import limits
from dropload.reading.checking import Checked, Checker
from dropload.reading.codes import FileCode, Refusal, refusal
from dropload.reading.rules.control import Line, is_control_line
from dropload.reading.rules.end_row import EndRow
from dropload.reading.rules.header import is_rule
from dropload.reading.rules.labels import TOTAL_WORD, is_total_label
from dropload.reading.rules.skipping import Skipper, skipping_of, skipping_remedy
from dropload.reading.rules.sums import Sums
from dropload.reading.rules.totals import TOO_MANY_FOR_CHANCE, FoundTotals, TotalsSearch
from dropload.reading.rules.unlabelled import FoundSubtotals, SubtotalSearch
from dropload.reading.table import KEPT_COMMENTS
from dropload.reading.verdict import shortened

FOOTER_ROWS = 100  # A longer run of bad rows is not taken for a footer that nobody declared.
_HELD_BYTES = 8 * limits.MIB


class Footer:
    """Holds one table's last blocks back, until it is known which of their rows are data."""

    def __init__(self, checker: Checker, titles: Sequence[str], *, is_edited: bool = False) -> None:
        self._is_edited = is_edited  # Rows were erased from the file after it had passed these checks.
        self.notes: list[str] = []
        self.lines: list[Line] = []  # Those around the rows, where `control` looks.
        self.originals: list[Any] = []  # of the declared footer, which a file of set-aside rows needs too
        self.control_lines: list[str] = []  # That file also needs these comments and skipped rows.
        self._checker, self._layout = checker, checker.layout
        self._declared = self._layout.footer_rows or 0
        self._titles = titles
        self._comments: deque[str] = deque(maxlen=KEPT_COMMENTS)
        self._held: deque[Checked] = deque()
        self._sums = Sums.of_nothing(checker)
        self._skipper = Skipper(checker)
        self._search, self._unlabelled = TotalsSearch(), SubtotalSearch(self._sums)
        self._looks_among_rows = checker.looks_for_totals and not (is_edited or self._layout.has_loaded)

    def drop(self, blocks: Iterator[Checked]) -> Iterator[Checked]:
        try:
            for checked in blocks:
                self._comments += checked.block.comments
                if not len(checked):
                    yield checked
                    continue
                self._held.append(checked)
                while self._has_enough_after_first():
                    yield self._counted(self._skipper.drop(self._held.popleft()))
        except Refusal:
            yield from map(self._skipper.drop, self._held)
            raise
        yield from self._finish()

    def _has_enough_after_first(self) -> bool:
        later = list(islice(self._held, 1, None))
        spare = sum(map(len, later)) - self._declared
        return spare > FOOTER_ROWS or (spare > 0 and sum(held.good.nbytes for held in later) > _HELD_BYTES)

    def _counted(self, checked: Checked) -> Checked:
        above, self._sums = self._sums, self._sums.plus(checked, len(checked))
        if self._looks_among_rows and len(checked):
            self._search.add(checked, above, self._sums)
            self._unlabelled.add(checked, above, self._sums)
        return checked

    def _finish(self) -> Iterator[Checked]:
        footer = self._take_declared_footer()
        self._held = deque(map(self._skipper.drop, self._held))
        last = list(islice(self._upwards(), FOOTER_ROWS))
        total, wrong_total = self._last_total(last) if self._layout.footer_rows != 0 else ([], None)
        blocks = [self._counted(self._without(checked, total)) for checked in self._held]
        found, unlabelled = self._search.finish(self._sums), self._unlabelled.finish(self._sums)
        self.notes += self._skipper.notes
        self.notes += [f"Passed over a totals row (line {row.line:,})." for row in total[:1] if not wrong_total]
        self.notes += self._doubt_about_last_row(last) if self._layout.footer_rows != 0 else []
        self.lines = [Line(None, text) for text in (*self._titles, *self._comments)]
        self.lines += [*self._skipper.outer_lines, *(Line(row.line, row.text) for row in footer + total)]
        passed_over = [*self._comments, *(line.text for line in self._skipper.outer_lines)]
        self.control_lines = [text for text in passed_over if is_control_line(text, self._layout)]
        # Totals among the rows come first, since any advice on `footer_rows` would leave them in.
        advice = {} if found.count or unlabelled else self._advice(last)
        for checked in blocks:
            yield replace(checked, advice={**checked.advice, **advice})
        if found.count:
            raise self._totals_among_rows(found, last)
        if unlabelled:
            raise self._unlabelled_subtotals(unlabelled, total)
        if not self._is_edited:
            self._check_footer(footer)
        if wrong_total:
            raise wrong_total

    def _doubt_about_last_row(self, last: Sequence[EndRow]) -> list[str]:
        """Return a note if the table ends in a line of prose that passes as a row, since its other cells are empty."""
        if not last or len(self._layout.columns) < 3 or last[0].is_bad or len(last[0].filled) != 1:
            return []
        is_prose = last[0].label.count(" ") > 1 and last[0].holds(0) and not last[0].has_typed_value
        if not is_prose or not any(len(row.filled) > 2 for row in last[1:]):
            return []
        return [
            f"Line {last[0].line:,} has only some words in its first cell, and is read as a row. If it is a note, "
            "`dropload fix` can have it passed over."
        ]

    def _upwards(self) -> Iterator[EndRow]:
        return (EndRow(held, at, self._checker) for held in reversed(self._held) for at in reversed(range(len(held))))

    def _without(self, checked: Checked, rows: Sequence[EndRow]) -> Checked:
        return self._checker.without(checked, [row.index for row in rows if row.checked is checked])

    def _take_declared_footer(self) -> list[EndRow]:
        """Take the last `footer_rows` lines out of the held blocks, and return their rows from the last one up."""
        footer: list[EndRow] = []
        lines, upwards = 0, self._upwards()
        while lines < self._declared and (row := next(upwards, None)):
            footer.append(row)
            lines += row.line_count
        if footer:
            self.notes.append(f"Passed over {counted(lines, 'line')} at the end.")
        for checked in self._held:
            if declared := sorted(row.index for row in footer if row.checked is checked):
                self.originals.append(checked.block.originals(np.array(declared)))
        self._held = deque(self._without(checked, footer) for checked in self._held)
        return footer

    def _check_footer(self, footer: Sequence[EndRow]) -> None:
        for below, row in enumerate(footer):
            if row.is_bad or not row.has_typed_value or row.is_summary or self._holds_the_sums(row):
                continue
            lines = sum(line_below.line_count for line_below in footer[:below])
            # A `footer_rows` of 0 would declare totals to be data too.
            change = f"set `footer_rows` to {lines}" if lines else "remove `footer_rows`"
            message = Message(
                "The footer is missing or too short: this line is a row of data, so the file may be cut short.",
                "Send the whole file.",
                f"If this line and those above it are all data, {change}. "
                "If it is the footer, have `skip_matching` match its first cell.",
                setting_edit("footer_rows", lines or None),
            )
            raise refusal(FileCode.WRONG_FOOTER, message, row.line)

    def _holds_the_sums(self, row: EndRow) -> bool:
        numbers = self._sums.compare(row.checked, row.index)
        agree = [is_sum for number, is_sum in numbers if number]
        has_word = any(map(TOTAL_WORD.search, row.filled))
        return self._sums.rows > 1 and any(agree) and (has_word or all(is_sum for _, is_sum in numbers))

    def _last_total(self, last: Sequence[EndRow]) -> tuple[list[EndRow], Refusal | None]:
        """Return the totals row, if there is one, then any rules around it; and the refusal, if it is a wrong one.

        Lines that are bad anyway may follow it.
        """
        for at, row in enumerate(last):
            if row.is_plain_total or self._is_bare(row):
                above = self._sums_above(row)
                is_labelled = row.is_plain_total and is_total_label(row.label)
                beside = (*last[max(at - 1, 0) : at], *last[at + 1 : at + 2])
                total = [row, *(neighbour for neighbour in beside if is_rule(neighbour.filled))]
                if self._adds_up(row, above, is_labelled) or self._is_outdated_total(row, above, is_labelled):
                    return total, None
                if is_labelled:
                    labelled = takewhile(lambda upper: upper.is_plain_total, last[at:])
                    return total, self._wrong_total(row, [*last[:at], *labelled])
                if self._is_doubtful_total(row, above):
                    return total, self._unlabelled_total(row)
            if not row.is_no_data:
                break
        return [], None

    def _is_outdated_total(self, row: EndRow, above: Sums, is_labelled: bool) -> bool:
        """Say whether the last row of an edited file is plainly a total, although it no longer adds up."""
        if not self._is_edited:
            return False
        return is_labelled or (above.rows > 0 and self._is_bare(row) and len(above.always_filled) == len(above.others))

    def _is_bare(self, row: EndRow) -> bool:
        """Return whether the scheme has columns that are not numbers, and the row has an empty cell for each."""
        others = self._sums.others
        return bool(others) and not any(map(row.holds, others)) and not row.checked.block.broken[row.index]

    def _adds_up(self, row: EndRow, above: Sums, is_labelled: bool) -> bool:
        numbers = above.compare(row.checked, row.index)
        all_are_sums = bool(numbers) and all(is_sum for _, is_sum in numbers)
        one_is_a_sum = any(number and is_sum for number, is_sum in numbers)
        if is_labelled:
            return one_is_a_sum or all_are_sums
        if above.rows < 2 or not one_is_a_sum:
            return False
        has_other_proof = row.is_plain_total and sum(bool(number) and is_sum for number, is_sum in numbers) > 1
        if row.checked.block.cells_of(row.index)[0].strip() == "3" and above.rows <= 3 and not has_other_proof:
            return False  # A first column that counts 1, 2, 3 numbers the rows.
        if row.is_plain_total:
            return all_are_sums or above.rows >= TOO_MANY_FOR_CHANCE
        return all_are_sums and bool(above.always_filled) and len(above.always_filled) == len(above.others)

    def _is_doubtful_total(self, row: EndRow, above: Sums) -> bool:
        """Return whether a row with no label holds only sums, in a table where some rows have empty cells too."""
        if self._declared or above.rows < TOO_MANY_FOR_CHANCE or not above.always_filled or row.is_plain_total:
            return False
        numbers = above.compare(row.checked, row.index)
        return any(number for number, _ in numbers) and all(is_sum for _, is_sum in numbers)

    def _sums_above(self, row: EndRow) -> Sums:
        sums = self._sums
        for checked in takewhile(lambda held: held is not row.checked, self._held):
            sums = sums.plus(checked, len(checked))
        return sums.plus(row.checked, row.index)

    def _wrong_total(self, row: EndRow, footer: Sequence[EndRow]) -> Refusal:
        message = Message(
            "This row is labelled as a total, but none of its numbers is its column's sum, so rows may be missing.",
            "Send the whole file, or remove the row.",
        ).plus(self._passing_over(footer, "To pass over it unchecked,"))
        return refusal(FileCode.WRONG_TOTAL, message.plus(self._if_data), row.line)

    def _unlabelled_total(self, row: EndRow) -> Refusal:
        message = Message(
            "This row holds only the sums of the rows above it, but has no label, and other rows have empty cells too.",
            "If it is a total, label it Total.",
        ).plus(self._passing_over([row], "Or"))
        return refusal(FileCode.WRONG_TOTAL, message.plus(self._if_data), row.line)

    def _totals_among_rows(self, found: FoundTotals, last: Sequence[EndRow]) -> Refusal:
        more = f" There {'is' if found.count == 2 else 'are'} {found.count - 1:,} more." if found.count > 1 else ""
        message = Message(
            f"This row looks like a total and is the sum of the rows next to it, so they would count twice.{more}",
            "Send the file without totals among its rows.",
        )
        ending = [row for row in last if row.line >= found.line]
        ends_the_table = (
            bool(ending) and ending[-1].line == found.line and (len(ending) > 1 or not found.labels_come_first)
        )
        if ends_the_table and all(row.is_summary or row.is_no_data for row in ending[:-1]):
            remedy = self._passing_over(ending, "If no line from here on is data,")
            remedy = remedy if found.is_clear else Message(for_operator=remedy.for_operator)
            remedy = remedy.plus(Message(for_operator="`skip_matching` passes over rows by their first cell."))
        else:
            remedy = skipping_remedy(found, self._layout)
        value = None if self._layout.anonymize_key else shortened(found.label)
        return Refusal(
            message.plus(remedy).plus(self._if_data).problem(FileCode.WRONG_TOTAL, line=found.line, value=value)
        )

    def _unlabelled_subtotals(self, found: FoundSubtotals, total: Sequence[EndRow]) -> Refusal:
        message = Message(
            f"This row has no `{found.column.name}` and is the sum of the rows next to it, as a subtotal is, so they "
            "would count twice.",
            "Send the file without totals among its rows.",
        )
        message = message.plus(found.remedy).plus(self._if_data)
        if total and is_total_label(total[0].label):
            # Under `footer_rows` 0 that row would load too.
            message = message.plus(Message(for_operator=f"Either way, {skipping_of(total[0].label, self._layout)}."))
        return refusal(FileCode.WRONG_TOTAL, message, found.line)

    @property
    def _if_data(self) -> Message:
        footer = ", and pass over the footer with `skip_matching`" if self._declared else ""
        return Message(for_operator=f"If it is data, set `footer_rows` to 0{footer}.")

    def _advice(self, last: Sequence[EndRow]) -> dict[int, Message]:
        """Advise on bad rows at the end that look like a footer, unless all rows are like them."""
        rows = list(takewhile(lambda row: row.is_no_data, last))
        if len(rows) == FOOTER_ROWS or 1 < len(rows) == len(last):
            return {}
        which = "the last line is" if len(rows) == 1 else "these last lines are"
        return dict.fromkeys((row.line for row in rows), self._passing_over(rows, f"If {which} not data,"))

    def _passing_over(self, footer: Sequence[EndRow], opening: str) -> Message:
        """Return the operator's remedy that makes these rows part of the declared footer."""
        lines = self._declared + sum(row.line_count for row in footer)
        # The footer is counted before `skip_matching` acts.
        top = min((row.line for row in footer), default=None)
        lines += sum(top is not None and (line.number or 0) > top for line in self._skipper.outer_lines)
        return Message(
            for_operator=f"{opening} set `footer_rows` to {lines}.", edits=setting_edit("footer_rows", lines)
        )
