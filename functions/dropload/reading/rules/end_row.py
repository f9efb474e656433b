"""One of a table's last rows, and the signs that it is not data."""

import re
from functools import cached_property

from msgspec import Struct

from dropload.columns.convert import NULL_MARKERS
from dropload.reading.checking import NUMBER_TYPES, Checked, Checker
from dropload.reading.rules.control import LONGEST_LINE, is_control_line
from dropload.reading.rules.labels import is_summary_label, is_total_label
from dropload.reading.rules.skipping import is_skipped

_NUMBER_OR_MARKS = re.compile(r"\W*(?:\d+(?:[.,' ]\d{3})*(?:[.,]\d+)?\W*)?")


class EndRow(Struct, frozen=True, dict=True):
    """One of a table's last rows."""

    checked: Checked
    index: int
    checker: Checker

    @property
    def line(self) -> int:
        return int(self.checked.block.lines[self.index])

    @cached_property
    def text(self) -> str:
        return self.checked.block.text_of(self.index)[:LONGEST_LINE]

    @cached_property
    def filled(self) -> list[str]:
        return [cell.strip()[:LONGEST_LINE] for cell in self.checked.block.cells_of(self.index) if cell.strip()]

    @property
    def label(self) -> str:
        return self.filled[0] if self.filled else ""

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
        is_broken = bool(self.checked.block.broken[self.index])
        return self.is_bad and (not self.has_typed_value or (is_broken and self.is_summary))

    @property
    def is_summary(self) -> bool:
        """Return whether its first cell wholly names a total, a balance or a count, or the settings expect it."""
        layout = self.checker.layout
        return (
            is_summary_label(self.label)
            or self.is_plain_total
            or is_control_line(self.text, layout)
            or is_skipped(self.label, layout)
        )

    @cached_property
    def is_plain_total(self) -> bool:
        """Return whether one cell is wholly a total's label, and the row has no other text or date."""
        label = next(filter(is_total_label, self.filled), None)
        if label is None:
            return False
        block, layout = self.checked.block, self.checker.layout
        harmless = {label, *(layout.null_values or NULL_MARKERS)}
        for index in self.checker.typed:
            if self.checker.values_in(block, [self.index], [index])[0][0].as_py() not in (None, []):
                if layout.columns[index].type not in NUMBER_TYPES:
                    return False
                harmless.add(block.text_at(self.index, index).strip())
        return all(cell in harmless or _NUMBER_OR_MARKS.fullmatch(cell[:100]) for cell in self.filled)

    def holds(self, column: int) -> bool:
        return bool(self.checked.block.text_at(self.index, column).strip())
