"""The rows that `skip_matching` passes over, and the pattern that would pass over a table's totals."""

import json
import re
from collections import deque
from collections.abc import Iterable

import numpy as np

from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import Layout
from dropload.core.text import counted
from dropload.reading.checking import Checked, Checker
from dropload.reading.rules.control import LONGEST_LINE, Line
from dropload.reading.rules.labels import TOTAL_WORD
from dropload.reading.rules.totals import FoundTotals
from dropload.reading.table import KEPT_COMMENTS

_MOST_NAMED = 20  # A pattern with more labels than this could not be reviewed.


class Skipper:
    """Follows one table's blocks in order."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._pattern = re.compile(checker.layout.skip_matching) if checker.layout.skip_matching else None
        self.count = self._first_line = 0
        self._has_seen_data = False
        self._above: deque[Line] = deque(maxlen=KEPT_COMMENTS)
        self._below: deque[Line] = deque(maxlen=KEPT_COMMENTS)

    @property
    def outer_lines(self) -> list[Line]:
        """Return the skipped rows above and below all the data, where `control` may look."""
        return [*self._above, *self._below]

    @property
    def notes(self) -> list[str]:
        if not self.count:
            return []
        return [f"Passed over {counted(self.count, 'row')} by `skip_matching`, from line {self._first_line:,}."]

    def drop(self, checked: Checked) -> Checked:
        if not self._pattern or not len(checked):
            return checked
        block = checked.block
        cells = block.first_cells(np.arange(len(checked))).dictionary_encode()
        matches = [bool(self._pattern.fullmatch(cell[:LONGEST_LINE])) for cell in cells.dictionary.to_pylist()]
        is_skipped = np.array(matches, np.bool_)[cells.indices.to_numpy()]
        skipped, data = np.flatnonzero(is_skipped), np.flatnonzero(~is_skipped)
        if len(skipped) and not self.count:
            self._first_line = int(block.lines[skipped[0]])
        self.count += len(skipped)

        def lines(rows: range) -> list[Line]:
            return [Line(int(block.lines[row]), block.text_of(row)[:LONGEST_LINE]) for row in rows[-KEPT_COMMENTS:]]

        if not self._has_seen_data:
            self._above += lines(range(data[0] if len(data) else len(checked)))
        if len(data):
            self._has_seen_data = True
            self._below.clear()
        if self._has_seen_data:
            self._below += lines(range(data[-1] + 1 if len(data) else 0, len(checked)))
        return self._checker.without(checked, skipped)


def is_skipped(first_cell: str, layout: Layout) -> bool:
    return bool(layout.skip_matching and re.fullmatch(layout.skip_matching, first_cell[:LONGEST_LINE]))


def skipping_remedy(found: FoundTotals, layout: Layout) -> Message:
    """Return the operator's way to leave these totals out, and no other row."""
    pattern = None if layout.anonymize_key else _pattern_for(found)
    if pattern:
        pattern = "|".join(filter(None, (layout.skip_matching, pattern)))
        # One row that is not worded like a total may be a real one, so no tool may make this edit unasked.
        edits = setting_edit("skip_matching", pattern) if found.is_clear or found.count > 1 else ()
        written = json.dumps(pattern, ensure_ascii=False)
        return Message(for_operator=f"To pass over such rows, set `skip_matching` to {written}.", edits=edits)
    if found.labels_come_first and not found.total_labels.keys() & found.other_labels.keys():
        return Message(for_operator="To pass over such rows, give `skip_matching` a pattern for their first cell.")
    return Message(
        for_operator="Their first cell does not tell such rows from the others, so `skip_matching` cannot pass over "
        "them. Declare them data, and leave them out with `filter`."
    )


def skipping_of(label: str, layout: Layout) -> str:
    """Return the words that tell the operator how to pass over the rows with this label too."""
    pattern = "|".join(filter(None, (layout.skip_matching, _escaped(label))))
    return f"set `skip_matching` to {json.dumps(pattern, ensure_ascii=False)}"


def _pattern_for(found: FoundTotals) -> str | None:
    """Return a pattern that matches the totals, and those of other groups to come, but no real row of this table."""
    if not (found.labels_come_first and found.has_all_labels) or found.total_labels.keys() & found.other_labels.keys():
        return None
    shapes = dict.fromkeys(map(_shape, found.total_labels))
    if len(shapes) <= _MOST_NAMED and (found.is_clear or found.count > 1):
        general = "|".join(shapes)
        spared = [label for label in found.other_labels if re.fullmatch(general, label)]
        if not spared:
            return general
        if len(spared) <= _MOST_NAMED < len(found.total_labels):
            return f"(?!(?:{_any_of(spared)})$)(?:{general})"
    return _any_of(found.total_labels) if len(found.total_labels) <= _MOST_NAMED else None


def _shape(label: str) -> str:
    """Return a pattern for the label with any group's name: `East Total` gives `.* Total`."""
    word = TOTAL_WORD.search(label)
    assert word
    before, after = label[: word.start()], label[word.end() :]
    any_name = ".* " if before.endswith(" ") else ".+"
    before = any_name if re.search(r"\w", before) else _escaped(before)
    if name := re.fullmatch(r"(\W*(?:(?:for|of|für|pour) )?)\w.*", after, re.DOTALL):
        return f"{before}{_escaped(word[0] + name[1])}.*"
    return before + _escaped(word[0] + after)


def _any_of(labels: Iterable[str]) -> str:
    return "|".join(map(_escaped, labels))


def _escaped(text: str) -> str:
    """Escape only what has a meaning, since `re.escape` makes spaces hard to read."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
