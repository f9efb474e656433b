"""Which of a sample's last rows are not data, and the settings that pass over them."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from dropload.inference.cells import filled, is_value, is_words
from dropload.reading.rules.labels import COUNTED, SUMMARY_WORDS, TOTAL_WORD, is_total_label, is_trailer_label

_NOTE = re.compile(
    rf"(?i)^[^\w\s]|^__|:|\b(?:{SUMMARY_WORDS}|source|notes?|page"
    r"|generated|exported|printed|created|copyright|confidential|end)\b"
)
_OPENS_NOTES = re.compile(
    r"(?i)(?:(?:foot|end)?notes?|(?:data )?sources?|remarks?|legend|key|disclaimer|(?:last )?(?:updated|revised)"
    r"|quellen?|hinweise?|anmerkung(?:en)?|fuentes?|notas?|fonte|bron)\s*(?P<colon>:|$)"
)
_WORDS_IN_A_SENTENCE = 5
_MOST_NOTES = 30
_GROUPED = r"(\d+(?:[,.]\d{3})*)"
_COUNT_AFTER = re.compile(rf"(?i)\b(?P<word>trl|trailer|count|anzahl|{COUNTED})(?P<gap>\W{{1,4}}){_GROUPED}(?!\d)")
_COUNT_BEFORE = re.compile(rf"(?i){_GROUPED} (?P<word>{COUNTED})\b")


class LastRow(NamedTuple):
    line: int
    end: int  # its last line
    cells: Sequence[str]
    text: str
    broken: bool

    @property
    def line_count(self) -> int:
        """Return the number of lines that are not blank."""
        return 1 if self.end == self.line else len(filled(re.split("[\r\n]", self.text)))


class Ending(NamedTuple):
    rows: int  # that are not data
    footer: Sequence[LastRow]  # those of them that a run must be told of: it knows a total by its sums


def ending_of(last: Sequence[LastRow], valued: set[int]) -> Ending:
    """Return the last rows that are not data, which the first of `last` never is.

    `valued` are the places of the columns that hold values, not words.
    """
    gaps = [after.line - row.end for row, after in pairwise(last)]
    start = len(last)
    for at in reversed(range(1, len(last))):
        set_apart = gaps[at - 1] > (min(gaps) if len(gaps) > 1 else 1)
        if _is_data(last[at], valued):
            break
        if _starts_a_footer(last[at], valued, set_apart):
            start = at
    start = next((at for at in range(1, start) if _starts_notes(last, at, valued)), start)
    rows = last[start:]
    return Ending(len(rows), rows[1:] if rows and is_total_label(_label(rows[0])) and not rows[0].broken else rows)


def _starts_notes(last: Sequence[LastRow], at: int, valued: set[int]) -> bool:
    """Return whether a row opens a block of notes. Those may hold numbers and dates, as no other footer does."""
    row, above, below = last[at], last[at - 1], last[at + 1 :]
    label, is_alone = _label(row), len(filled(row.cells)) == 1
    opening = _OPENS_NOTES.match(label)
    # A long name, such as Saint Vincent and the Grenadines, has more capitals than a sentence.
    words = label.split()
    is_sentence = is_alone and len(words) >= _WORDS_IN_A_SENTENCE and 3 * sum(map(str.istitle, words)) <= len(words)
    if not (opening or is_sentence) or _fills_the_values(row, valued):
        return False
    is_set_apart = row.line - above.end > 1 and (at == 1 or above.line - last[at - 2].end == 1)
    if opening and is_set_apart and (is_alone or opening["colon"]):
        if valued:
            return 2 * sum(_fills_the_values(note, valued) for note in below) <= len(below) <= _MOST_NOTES
        return len(below) <= _MOST_NOTES
    # With no gap above them, only lone texts are notes, and only in a table that has no other row like them.
    if any(len(filled(note.cells)) > 1 for note in (row, *below)):
        return False
    if any(len(filled(earlier.cells)) == 1 for earlier in last[:at]):
        return False
    longest = max(len(_label(earlier).split()) for earlier in last[:at])
    return bool(opening and opening["colon"]) or (is_sentence and len(words) > 2 * longest)


def _fills_the_values(row: LastRow, valued: set[int]) -> bool:
    return bool(valued) and all(place < len(row.cells) and is_value(row.cells[place]) for place in valued)


def may_be_a_total(rows: Sequence[LastRow], valued: set[int]) -> bool:
    """Return whether the last row holds values but lacks the name that starts all the others."""
    *others, last = rows
    named = len(others) > 1 and all(is_words(row.cells[0]) for row in others)
    return named and bool(valued) and not last.cells[0].strip() and any(map(is_value, last.cells))


def row_count_pattern(lines: Sequence[str], rows: int) -> str | None:
    """Return a `row_count` for the first of the lines that says how many rows there are."""
    for line in lines:
        for found in (*_COUNT_AFTER.finditer(line), *_COUNT_BEFORE.finditer(line)):
            if re.sub(r"\D", "", found[0]) == str(rows):
                word = found["word"].removesuffix("s") + "s?" if found["word"].endswith(("s", "ow")) else found["word"]
                if found.re is _COUNT_BEFORE:
                    return rf"(\d[\d,.]*) {word}"
                return rf"{word}\W+(\d+)" if "," in found["gap"] else rf"{word}\W+(\d+(?:[,.]\d{{3}})*)"
    return None


def _label(row: LastRow) -> str:
    return next(iter(filled(row.cells)), "")


def _has_words_for_a_value(row: LastRow, valued: set[int]) -> bool:
    return any(is_words(cell) for place, cell in enumerate(row.cells) if place in valued)


def _is_data(row: LastRow, valued: set[int]) -> bool:
    label = _label(row)
    if is_total_label(label) or is_trailer_label(label):
        return False
    if row.broken or _has_words_for_a_value(row, valued):
        has_value = any(is_value(cell) for place, cell in enumerate(row.cells) if place in valued)
        return has_value and not (is_words(label) and (_NOTE.search(label) or TOTAL_WORD.search(label)))
    return len(filled(row.cells)) > 1 or not is_words(label)


def _starts_a_footer(row: LastRow, valued: set[int], set_apart: bool) -> bool:
    label = _label(row)
    if set_apart or is_total_label(label) or is_trailer_label(label):
        return True
    if row.broken or _has_words_for_a_value(row, valued):
        is_prose = label.count(" ") > (0 if _has_words_for_a_value(row, valued) else 2)
        return bool(_NOTE.search(label) or TOTAL_WORD.search(label)) or (is_prose and len(filled(row.cells)) == 1)
    return bool(valued) and " " in label and bool(_NOTE.search(label))
