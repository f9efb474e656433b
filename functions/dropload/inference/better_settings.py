"""Settings under which a sample reads better. Each is tried by surveying the sample again, and kept if it helps."""

import re
from collections.abc import Callable
from contextlib import suppress

from dropload.inference.outline import Outline, Settings
from dropload.inference.survey import Survey
from dropload.reading.codes import FileCode, Refusal
from dropload.reading.sample import Sample
from dropload.reading.verdict import listed

SurveyUnder = Callable[[Settings], Survey]

_FEW_ROWS = 10


def with_whole_rows(
    survey: SurveyUnder, reading: Settings, notes: list[str], sample: Sample, outline: Outline
) -> Survey:
    """Add to `reading` each setting under which rows that seemed broken are whole."""
    try:
        found = _with_its_quoting(survey, reading, notes, _quotes_values(sample, outline))
    except Refusal as refusal:
        if refusal.problems[0].code != FileCode.ROWS_ABOVE_HEADER or "skip_rows" in reading:
            raise
        reading["skip_rows"] = outline.first_line - 1
        return with_whole_rows(survey, reading, notes, sample, outline)
    if found.broken and all(text.startswith("#") for text in found.broken):
        reading["comment"] = "#"
        found = survey(reading)
    # One short row among many, or at the very end, is more likely damage than a habit.
    short = found.faults[FileCode.TOO_FEW_VALUES]
    if short > 1 or (short and found.rows <= _FEW_ROWS and not found.ends_broken):
        filled_in = survey(reading | {"short_rows": "null"})
        if _typed(filled_in) >= _typed(found):
            reading["short_rows"] = "null"
            return filled_in
    return found


def in_its_language(found: Survey, survey: SurveyUnder, reading: Settings, notes: list[str]) -> Survey:
    """Add a `locale` to `reading` if some columns are dates in another language."""
    if not found.locales:
        return found
    locale, *others = found.locales
    translated = survey(reading | {"locale": locale})
    if not _typed(translated) - _typed(found):
        return found
    reading["locale"] = locale
    if others:
        notes.append(f'`locale` is "{locale}", but the names of months in the sample also fit {listed(others)}.')
    return translated


def _with_its_quoting(survey: SurveyUnder, reading: Settings, notes: list[str], quotes_values: bool) -> Survey:
    found: Survey | Refusal
    try:
        found = survey(reading)
        if not found.faults[FileCode.STRAY_QUOTE]:
            return found
    except Refusal as refusal:
        if refusal.problems[0].code != FileCode.UNCLOSED_QUOTE:
            raise
        found = refusal
    for settings in [{"escape": "\\"}] if quotes_values else [{"escape": "\\"}, {"quote": ""}]:
        with suppress(Refusal):
            other = survey(reading | settings)
            if not other.faults[FileCode.STRAY_QUOTE] and not other.faults[FileCode.TOO_MANY_VALUES]:
                reading |= settings
                if "quote" in settings:
                    notes.append("This file does not quote its values, so quotes are read as text.")
                return other
    if isinstance(found, Refusal):
        raise found
    return found


def _quotes_values(sample: Sample, outline: Outline) -> bool:
    """Say whether whole values stand in quotes more often than they would by chance."""
    edge = re.escape(outline.delimiter or ",")
    quoted = re.compile(rf'(?:^|{edge})"[^"]*"(?:{edge}|\s*$)')
    return 5 * sum(bool(quoted.search(line)) for line in sample.lines.values()) > len(sample.lines)


def _typed(survey: Survey) -> set[int]:
    """Return the columns that hold numbers or dates."""
    return {
        place
        for place, column in enumerate(survey.columns)
        if column.has_values and (column.numbers.is_open or column.dates.is_open)
    }
