"""Where the table is in a sample's first rows: its separator or sheets, its header and what lies around that."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import Any

from dropload.core.text import counted, one_line
from dropload.inference.cells import CURRENCY_WORDS, MEASURES, filled, is_value, is_words, valued_places
from dropload.reading.formats.csv.start import DELIMITERS
from dropload.reading.rules.header import fold, is_rule
from dropload.reading.sample import Row, Sample
from dropload.reading.verdict import listed

Settings = dict[str, Any]

_COMMENT_MARKS = ("#", "//")
_ROWS_LOOKED_AT = 20
_MOST_HEADER_LINES = 10
_TITLE = re.compile(r"(?i):\s*$|\b(?:export|report|statement|generated|created|period|hdr|header|inc|ltd|gmbh)\b")
_USUAL_NAMES = re.compile(
    r"(?i)(?:^|[\W_])(?:id|name|date|datum|time|year|code|amount|value|price|count|qty)(?:$|[\W_])"
)
# A cell that ends in one of these words names a column, and is hardly a title or a value.
_COLUMN_NAME = re.compile(
    r"(?i)(?:(?!by |per |of )\w+[ _]){0,2}"
    r"(?:id|name|date|datum|time|year|month|day|code|amount|value|price|count|qty|quantity|units"
    r"|total|number|no|type|status|city|country|region|state|address|e-?mail|phone|description|category|title|team"
    r"|department|product|item|customer|order|key|field|label|betrag|menge|preis|ort)"
)
_PERIOD_IN_A_NAME = re.compile(
    r"(?i)\d+|(?<![a-z])(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
    r"(?:[ur]\w{0,4}|ch|il|[eyiz]|\w{0,3}ber)?\b"
)
_TYPE_NAME = re.compile(
    r"(?i)string|text|int(?:eger|\d*)|float\d*|double|number|numeric|date|datetime|bool(?:ean)?|\d+[sdn]"
)
_BRACKETED = re.compile(r"\[.*]|\(.*\)|(?:in )?\W{1,3}")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d){0,2}|\d\d?[-./]\d\d?[-./]\d{2,4}|\w{3,9}[- ](?:19|20)\d\d")


@dataclass
class Outline:
    names: list[str]  # of each column; empty where it has none
    header: bool
    first_line: int  # of the header, or else of the data
    valued: set[int]  # the places of the columns whose first rows hold values, not words
    delimiter: str | None = None
    settings: Settings = field(default_factory=dict)  # what a run cannot find out from the scheme
    notes: list[str] = field(default_factory=list)
    optional: set[str] = field(default_factory=set)  # The folded names of the columns that only some sheets have.

    def with_optional(self, scheme: Sequence[Settings]) -> list[Settings]:
        """Return a scheme's entries, with `may_be_absent` on those that only some sheets have."""
        return [
            entry | {"may_be_absent": True} if fold(entry.get("source") or entry["name"]) in self.optional else entry
            for entry in scheme
        ]


def outline_of(sample: Sample, stated_header: bool | None) -> Outline | None:
    """Return the outline of a CSV file or a workbook, or None if it has no rows at all."""
    if not any(sample.rows.values()):
        return None
    return _of_text(sample, stated_header) if sample.format == "csv" else _of_sheets(sample.rows, stated_header)


def _of_text(sample: Sample, stated_header: bool | None) -> Outline:
    def evenness(delimiter: str) -> int:
        rows = [cells for _, cells in sample.rows[delimiter] if not cells[0].startswith("# ")]
        alike = max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
        return alike if alike >= len(rows) / (3 if delimiter in DELIMITERS else 1.5) else 0

    def preference(delimiter: str) -> tuple[int, ...]:
        # On a tie the comma loses, since it may be a decimal mark; but it is the separator of a lone column.
        even = evenness(delimiter)
        return (even, len(delimiter), delimiter in DELIMITERS, delimiter != ",") if even else (0, delimiter == ",")

    delimiter = max(sample.rows, key=preference)
    rows = sample.rows[delimiter]
    comment = next((mark for mark in _COMMENT_MARKS if _is_comment_mark(mark, rows, sample.lines)), None)
    if comment:
        rows = [row for row in rows if not sample.lines[row.line].startswith(comment)]
    outline = _of_rows(rows, stated_header, ragged=False)
    outline.delimiter = delimiter
    if delimiter != sample.stated_delimiter and (delimiter not in tuple(DELIMITERS) or not outline.header):
        outline.settings["delimiter"] = delimiter
    if comment:
        outline.settings["comment"] = comment
    if delimiter == "\t" and any("\\N" in cells for _, cells in rows):
        outline.settings |= {"quote": "", "escape": "\\"}
        outline.notes.append("This looks like a database's text dump, in which \\N is NULL and \\n a line break.")
    return outline


def _is_comment_mark(mark: str, rows: Sequence[Row], lines: Mapping[int, str]) -> bool:
    """Return whether the mark starts comments.

    An order's number may start with # too, but then its row is as wide as the others.
    """
    marked = [row for row in rows if lines[row.line].startswith(mark)]
    widths = {len(row.cells) for row in rows if row not in marked}
    if not marked or not widths:
        return False
    as_wide = [row for row in marked if len(row.cells) in widths]
    if not all(lines[row.line].startswith((f"{mark} ", mark * 2)) for row in as_wide):
        return False
    return any(row not in as_wide or len(filled(row.cells)) == 1 for row in marked)


def _of_sheets(sheets: Mapping[str, Sequence[Row]], stated_header: bool | None) -> Outline:
    outlines = {name: _of_rows(rows, stated_header, ragged=True) for name, rows in sheets.items() if rows}
    fullest = max(outlines, key=lambda name: sum(len(filled(row.cells)) for row in sheets[name]))
    outline = outlines[fullest]
    names = {fold(name) for name in filled(outline.names)}
    alike = [
        name
        for name, other in outlines.items()
        if (names <= set(map(fold, other.names)) if outline.header else other.valued == outline.valued)
    ]
    # A run refuses a workbook with a sheet that has much of the header, unless `sheet` says what to do with it.
    similar = [
        name
        for name, other in outlines.items()
        if outline.header and name not in alike and 2 * len(names & set(map(fold, other.names))) >= len(names)
    ]
    series = [name for name in similar if _PERIOD_IN_A_NAME.sub("#", name) == _PERIOD_IN_A_NAME.sub("#", fullest)]
    series = [name for name in series if not re.fullmatch(r"(?i)(sheet|tabelle|feuil|hoja) ?\d+", name)]
    alike = [name for name in outlines if name in (*alike, *series)]
    if outline.header:
        _add_columns_of(outline, [outlines[name] for name in alike])
    if len(alike) > 1:
        takes_all = len(series) == len(similar) if outline.header else len(alike) == len(outlines)
        outline.settings["sheet"] = "*" if takes_all else alike
        nearly = "nearly " if outline.optional else ""
        outline.notes.append(f"The sheets {_quoted(alike)} have {nearly}the same columns, and are all read.")
    elif similar or (len(outlines) > 1 and not outline.header):
        outline.settings["sheet"] = fullest
    if others := [name for name in outlines if name not in alike]:
        outline.notes.append(f"Not read, as they have other columns: the sheets {_quoted(others)}. See --sheet.")
    return outline


def _add_columns_of(outline: Outline, sheets: Sequence[Outline]) -> None:
    """Give the outline every named column of the sheets that are read, so that none of their values is lost."""
    headers = [{fold(name): name for name in filled(sheet.names)} for sheet in sheets]
    every_name = {folded: name for header in headers for folded, name in header.items()}
    known = set(map(fold, outline.names))
    outline.names += [name for folded, name in every_name.items() if folded not in known]
    outline.optional = {folded for folded in every_name if not all(folded in header for header in headers)}


def _of_rows(all_rows: Sequence[Row], stated_header: bool | None, *, ragged: bool) -> Outline:
    """Outline a table from its first rows. `ragged` rows end at their last filled cell, as a sheet's do."""
    rows = [row for row in all_rows if not is_rule(row.cells)] or list(all_rows)
    first = _first_row(rows, ragged)
    top, below = rows[first], [row.cells for row in rows[first + 1 :][:_ROWS_LOOKED_AT]]
    header = _is_header(top.cells, below) if stated_header is None else stated_header
    outline = Outline([], header, top.line, set())
    if header:
        if units := below[: _lines_of_the_header(below)]:
            header_end = top.line + (0 if ragged else "".join(top.cells).count("\n"))
            outline.settings["skip_after_header"] = rows[first + len(units)].line - header_end
            outline.notes.append(
                f"Passed over under the header: {counted(len(units), 'line')}, from {_quoted(filled(units[0]))}."
            )
        data = below[len(units) :]
    else:
        data = [top.cells, *below]
        outline.settings["header"] = False
        if first:
            outline.settings["skip_rows"] = top.line - 1
        outline.notes.append("No header was found, so the columns are numbered. Give them names, or use --header.")
    if first:
        outline.notes.append(f"The table starts on line {top.line}. What is above it is passed over as titles.")
    data = data[: (len(data) + 1) // 2]  # the later rows of a short sample may be its footer
    reach = max(map(_reach, [top.cells, *(row.cells for row in rows[first:] if ragged or _as_wide(row, top))]))
    width = reach if header or ragged else len(top.cells)
    outline.names = [*(cell.strip() if header else "" for cell in top.cells), *[""] * width][:width]
    outline.valued = valued_places(data)
    return outline


def _as_wide(row: Row, other: Row) -> bool:
    return len(row.cells) == len(other.cells)


def _reach(cells: Sequence[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _first_row(rows: Sequence[Row], ragged: bool) -> int:
    """Return which row starts the table, be it a header or not."""
    # An index column often has no name.
    counts = [
        len(filled(cells)) + (len(cells) > 1 and not cells[0].strip() and is_words(cells[1])) for _, cells in rows
    ]
    # A bank's list of "label, value" lines can be longer than the table under it.
    backed = (
        count
        for count, (row, after) in zip(counts, pairwise(rows), strict=False)
        if _reach(after.cells) <= _reach(row.cells) + 1 and (ragged or _as_wide(row, after))
    )
    usual = max(max(Counter(counts).items(), key=lambda item: item[::-1])[0], max(backed, default=0))
    wide = [at for at, count in enumerate(counts) if (count > 1 and 3 * count > 2 * usual) or usual == 1]
    if not wide:
        return 0
    first = wide[0]
    least_gap = min((after.line - row.line for row, after in pairwise(rows)), default=1)
    for at in wide[1:]:
        if at > first + _ROWS_LOOKED_AT:
            break
        set_apart = rows[at].line - rows[at - 1].line > least_gap
        if _is_title_of(rows[first], rows[at:], set_apart, counts[at] > max(counts[first:at])):
            first = at
    # Sparse rows, or a header with few names, come before the first full row. Titles are narrower, or set apart.
    while first and _belongs_above(rows[first - 1], rows[first:], least_gap, ragged):
        first -= 1
    return first


def _is_title_of(earlier: Row, rows: Sequence[Row], set_apart: bool, fuller: bool) -> bool:
    """Return whether a row as wide as the table is a title, since the first of `rows` is the header."""
    names = rows[0].cells
    if _names_columns_better(rows, earlier):
        return True
    if any(map(is_value, names)) or not (set_apart or fuller or any(map(is_value, earlier.cells))):
        return False
    valued = valued_places([row.cells for row in rows[1:_ROWS_LOOKED_AT]])
    named = {place for place, cell in enumerate(names) if is_words(cell) or not (place or cell.strip())}
    if not valued <= named or _are_units(names, valued):
        return False
    is_labelled = any(cell.endswith(":") for cell in filled(earlier.cells))
    if not valued:
        return is_labelled or (set_apart and any(map(is_value, earlier.cells)) and _reach(earlier.cells) == 2)
    if is_labelled or fuller or any(_TITLE.search(cell) for cell in earlier.cells):
        return True
    return set_apart and (len(valued) > 1 or any(map(is_value, earlier.cells)) or any(map(_USUAL_NAMES.search, names)))


def _names_columns_better(rows: Sequence[Row], earlier: Row) -> bool:
    """Return whether the first of `rows` reads as a header, and the earlier row does not."""
    names, title = filled(rows[0].cells), filled(earlier.cells)
    below = [row.cells for row in rows[1:_ROWS_LOOKED_AT]]
    is_whole = len(set(names)) == len(rows[0].cells) and all(map(is_words, names))
    if not below or not is_whole or any(map(_COLUMN_NAME.fullmatch, title)):
        return False
    valued = valued_places(below)
    if _are_units(names, valued) or any(cell in row for row in below for cell in names):
        return False
    is_merged = len(title) > 1 and len(set(title)) == 1
    if not is_merged and not any(" " in cell for cell in title):
        return False
    usual = [place for place, name in enumerate(names) if _COLUMN_NAME.fullmatch(name)]
    # Among texts, "Kansas City" is a value although it ends like a name.
    single_words = [place for place in usual if " " not in names[place]]
    if is_merged or 2 * len(single_words) > len(names) or valued.intersection(usual):
        return True
    return bool(valued) and any(_TITLE.search(cell) or re.match(r"(?i)table \d", cell) for cell in title)


def _belongs_above(row: Row, table: Sequence[Row], least_gap: int, ragged: bool) -> bool:
    top = table[0]
    if _is_header(top.cells, [table_row.cells for table_row in table[1:_ROWS_LOOKED_AT]]):
        return False
    if not ragged and not _as_wide(row, top):
        return False
    return top.line - row.line <= least_gap and (len(filled(row.cells)) > 1 or not is_words(filled(row.cells)[0]))


def _is_header(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    if any(place < len(cells) and is_words(cells[place]) for place in valued_places(below)):
        return True
    if values := {place: cell.strip() for place, cell in enumerate(cells) if is_value(cell)}:
        return _are_periods(values, below)
    # With only words to go by, a header differs from the rows in every column.
    others = [row for row in below if list(row) != list(cells)]
    columns = ([row[place].strip() for row in others if place < len(row)] for place in range(len(cells)))
    alike = sum(_is_one_of(cell.strip(), column) for cell, column in zip(cells, columns, strict=True))
    return not alike or any(map(_USUAL_NAMES.search, cells))


def _is_one_of(cell: str, column: Sequence[str]) -> bool:
    """Return whether the cell comes again in its column, or is a code of the same form as all the rest."""
    shapes = {re.sub(r"\d", "1", text) for text in (cell, *column)}
    return bool(cell) and len(column) > 1 and (column.count(cell) > 1 or (len(shapes) == 1 and "1" in shapes.pop()))


def _are_periods(values: Mapping[int, str], below: Sequence[Sequence[str]]) -> bool:
    """Return whether a row's values are years, dates or a count from 1, over columns of other numbers."""
    periods = list(values.values())
    under = [row[place] for row in below for place in values if place < len(row) and is_value(row[place])]
    if len(periods) > 2 and periods == [str(number + 1) for number in range(len(periods))]:
        return not all(cell.isdigit() and int(cell) <= len(periods) + 1 for cell in under)
    if len(set(periods)) < max(len(periods), 2) or not all(map(_PERIOD.fullmatch, periods)):
        return False
    return 2 * sum(bool(_PERIOD.fullmatch(cell.strip())) for cell in under) < len(under)


def _lines_of_the_header(below: Sequence[Sequence[str]]) -> int:
    """Return how many rows under the names say more about the columns: their units, or questions, sources and
    the like.
    """
    unkeyed = list(takewhile(lambda cells: not is_value(cells[0]), below[:_MOST_HEADER_LINES]))
    valued = valued_places(below[len(unkeyed) :])
    others = [[cell for place, cell in enumerate(cells) if place and place in valued] for cells in unkeyed]
    # A row of data seldom lacks both the number or date that starts the others, and all its other values.
    if 0 in valued and others and not any(map(is_value, others[-1])) and any(map(is_words, others[0])):
        return len(unkeyed)
    return len(list(takewhile(lambda cells: _are_units(cells, valued_places(below[1:])), below[:3])))


def _are_units(cells: Sequence[str], valued: set[int]) -> bool:
    """Return whether a row under the header gives the units or types of the columns that hold values."""
    said = [cells[place].strip() for place in valued if place < len(cells) and cells[place].strip()]
    known = [
        cell
        for cell in said
        if cell in MEASURES | CURRENCY_WORDS
        or (is_words(cell) and (_BRACKETED.fullmatch(cell) or _TYPE_NAME.fullmatch(cell)))
    ]
    return bool(known) and 2 * len(known) >= len(said) and not any(map(is_value, set(said) - set(known)))


def _quoted(texts: Sequence[str]) -> str:
    return listed(f"'{one_line(text)}'" for text in texts)
