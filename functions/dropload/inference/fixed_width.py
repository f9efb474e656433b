"""Recognising a fixed-width sample, whose columns only its sender's layout can tell apart."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from dropload.core.errors import ConfigError
from dropload.inference.outline import Outline
from dropload.reading.sample import Sample

_GAP = re.compile(r"\S {2,}\S")
_TITLE_OR_TRAILER = re.compile(r"(?:HDR|HEADER|TRL|TRAILER|FTR|FOOTER|EOF)(?![A-Za-z])|[HT](?=\d{4})")
_SEVERAL_VALUES = re.compile(r"\d{12}")
_SEVERAL_VALUES_IN_EVEN_LINES = re.compile(r"\d{12}|\d{6} | \d{6}|\d{4}[A-Za-z]{3}|[A-Za-z]{3} *\d{6}")
_ONE_IDENTIFIER = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=.*[a-f])[0-9a-f]{32,}|-?\d*\.\d+")


def refuse_fixed_width(name: str, sample: Sample, outline: Outline) -> None:
    """Ask for the positions if text that was taken for CSV has its values at fixed places instead."""
    lines = [line.rstrip("\r\n") for line in sample.lines.values() if line.strip()]
    if _has_aligned_gaps(lines, sample, outline) or _runs_together(lines, outline):
        raise positions_needed(name, lines, "looks like fixed-width text", " If it is CSV, say --format csv.")


def positions_needed(name: str, lines: Sequence[str], finding: str, otherwise: str = "") -> ConfigError:
    starts = _starts(lines)
    if len(starts) > 1:
        ends = [*(start - 1 for start in starts[1:]), max(len(line.rstrip("\r\n")) for line in lines)]
        spans = ",".join(f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
        example = f". Its spaces suggest --at {spans}, but values that touch look like one, so check that."
    else:
        example = ", like --at 1-6,7-13,14-21."
    return ConfigError(
        f"{name} {finding}. Give each column's first and last character, from the sender's layout{example}{otherwise}"
    )


def _has_aligned_gaps(lines: Sequence[str], sample: Sample, outline: Outline) -> bool:
    if outline.header and len(outline.names) > 1 and not any(map(_GAP.search, outline.names)):
        return False
    rows = sample.rows[outline.delimiter or ","]
    spaced = sum(any(map(_GAP.search, row.cells)) for row in rows)
    return 2 * spaced > len(rows) and (len(_starts(lines)) > 1 or _usual_length(lines) > 0)


def _runs_together(lines: Sequence[str], outline: Outline) -> bool:
    """Return whether the lines have no separator, and mostly hold digits that seem to be several values."""
    length = _usual_length(lines)
    if len(outline.names) > 1:
        return False
    if len(lines[0]) != length and not re.search(r"\d", lines[0]) and not _GAP.search(lines[0]):
        return False  # This is the header of a single column, such as one of account numbers.
    digits = _SEVERAL_VALUES_IN_EVEN_LINES if length else _SEVERAL_VALUES
    packed = [line for line in lines if digits.search(line) and not _ONE_IDENTIFIER.fullmatch(line)]
    return 2 * len(packed) >= len(lines)


def _usual_length(lines: Sequence[str]) -> int:
    """Return the length of most lines, or 0. A title and a trailer may have another."""
    for length, count in Counter(map(len, lines)).most_common(1):
        if count >= max(len(lines) - 2, len(lines) / 2) or count > 0.8 * len(lines):
            return length
    return 0


def _starts(lines: Sequence[str]) -> list[int]:
    """Return the first character, and each that follows a place which is blank in nearly every line."""
    filled = Counter(place for line in lines for place, character in enumerate(line[:2000], 1) if character.strip())
    places = sorted(place for place, count in filled.items() if count > len(lines) // 10)
    runs = [*(place for before, place in pairwise(places) if place > before + 1), max(places, default=0) + 1]
    # A second word that only a few lines have starts no column.
    return [
        1,
        *(start for start, end in pairwise(runs) if 2 * max(map(filled.__getitem__, range(start, end))) > len(lines)),
    ]


def is_other_record(line: str, rows: Sequence[str]) -> bool:
    """Return whether a first or last line is a title or a trailer, by the mark of its kind that it starts with."""
    if mark := _TITLE_OR_TRAILER.match(line):
        is_known = len(mark[0]) > 1 or len({row[:1] for row in rows}) == 1  # A lone letter may start any code.
        return is_known and bool(rows) and not any(row.startswith(mark[0]) for row in rows)
    if len(rows) < 2 or len({row[:1] for row in rows}) > 1 or line[:1] == rows[0][:1]:
        return False
    # The rows share a first character. That may be chance, so the line must also differ in where it has digits.
    digit_places = [at for at, column in enumerate(zip(*rows, strict=False)) if "".join(column).isdigit()]
    return 4 * sum(not line[at : at + 1].isdigit() for at in digit_places) > len(digit_places)


def without_title(sample: Sample) -> tuple[Sample, int]:
    """Return the sample without a title record, and the line of that record, or 0."""
    rows = sample.rows[""]
    lines = [sample.lines[row.line].rstrip("\r\n") for row in rows]
    if rows and re.search(r"\d", lines[0]) and is_other_record(lines[0], lines[1:-1] or lines[1:]):
        return replace(sample, rows={"": rows[1:]}), rows[0].line
    return sample, 0
