"""One pass over a whole sample: the evidence of each column, the broken rows, and the footer."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa

from dropload.core.scheme import ColumnType, Layout
from dropload.inference.ending import Ending, LastRow, ending_of, may_be_a_total, row_count_pattern
from dropload.inference.evidence import Evidence
from dropload.inference.fixed_width import is_other_record
from dropload.inference.outline import Outline
from dropload.reading.checking import Checked
from dropload.reading.codes import FileCode, in_part
from dropload.reading.rules.footers import FOOTER_ROWS
from dropload.reading.rules.header import fold
from dropload.reading.sample import RawColumn
from dropload.reading.table import Block, FileTable

_EXAMPLES = 10


@dataclass
class Survey:
    columns: list[Evidence]
    rows: int = 0
    faults: Counter[FileCode] = field(default_factory=Counter)  # how many rows are broken in each way
    broken: list[str] = field(default_factory=list)  # the first few of those rows
    ends_broken: bool = False
    footer: Sequence[LastRow] = ()
    row_count: str | None = None
    unnamed_last_line: int | None = None  # of a row that may be a total

    @property
    def locales(self) -> list[str]:
        """Return the languages in which most of the columns that are no English dates would be dates."""
        votes = Counter(locale for column in self.columns for locale in column.dates.other_locales)
        return [locale for locale, count in votes.items() if count == max(votes.values())]


def survey_keys(
    blocks: Iterable[list[RawColumn]], layout: Layout, now: datetime, *, keys_by_case: bool, thorough: bool
) -> Survey:
    """Gather evidence on each key. Keys that differ only by letter case are one column, unless `keys_by_case`."""
    columns: dict[str, Evidence] = {}
    repeating: set[str] = set()
    for block in blocks:
        for column in block:
            key = column.source if keys_by_case else fold(column.source)
            if column.repeats:
                repeating.add(key)
            if key not in columns or (column.repeats and columns[key].stored is not ColumnType.JSON):
                columns[key] = Evidence(column, None, layout.locale, thorough)
            columns[key].add(column, now)
    for key in repeating:
        # An XML element that repeats in any row is one column, with all that it holds in the other rows.
        for inner in [other for other in columns if other.startswith(f"{key}.") and key in columns]:
            del columns[inner]
            columns[key].stored = ColumnType.JSON
    if layout.format == "xml":
        # An element that is empty in some rows, and holds elements in others, is no column itself.
        parents = {
            key[:at] for key in columns for at, mark in enumerate(key) if mark == "." and key[at + 1 :][:1] != "@"
        }
        columns = {key: column for key, column in columns.items() if key not in parents or column.has_values}
    return Survey(list(columns.values()))


def survey_rows(
    tables: Iterable[tuple[FileTable, Iterator[Checked]]],
    outline: Outline,
    layout: Layout,
    now: datetime,
    *,
    thorough: bool,
) -> Survey:
    """Gather evidence on each column of the tables. The layout has a STRING column for each of the outline's."""
    empty = (RawColumn(name, pa.array([], pa.string())) for name in outline.names)
    survey = Survey([Evidence(column, place, layout.locale, thorough) for place, column in enumerate(empty, 1)])
    for table, blocks in tables:
        rows_before = survey.rows
        held: deque[Block] = deque()
        with in_part(table.part):
            for checked in blocks:
                held.append(checked.block)
                while sum(len(block.lines) for block in held) - len(held[0].lines) >= FOOTER_ROWS:
                    _add(survey, held.popleft(), now)
        last = [(block, row) for block in held for row in range(len(block.lines))[-FOOTER_ROWS:]][-FOOTER_ROWS:]
        last_rows = [_last_row(*final_row) for final_row in last]
        ending = ending_of(last_rows, outline.valued)
        texts = [row.text for row in last_rows]
        if layout.format == "fixed" and texts and not ending.rows and is_other_record(texts[-1], texts[:-1]):
            ending = Ending(1, last_rows[-1:])
        if (data := last_rows[: len(last) - ending.rows]) and may_be_a_total(data, outline.valued):
            survey.unnamed_last_line = data[-1].line
        for block in held:
            dropped = [row for final_row, row in last[len(last) - ending.rows :] if final_row is block]
            _add(survey, block.without(dropped) if dropped else block, now)
        survey.footer = max(survey.footer, ending.footer, key=len)
        lines = [*(row.text for row in ending.footer), *table.titles]
        survey.row_count = row_count_pattern(lines, survey.rows - rows_before)
    return survey


def _last_row(block: Block, row: int) -> LastRow:
    line, end, is_broken = int(block.lines[row]), int(block.ends[row]), bool(block.broken[row])
    return LastRow(line, end, block.cells_of(row), block.text_of(row), is_broken)


def _add(survey: Survey, block: Block, now: datetime) -> None:
    if not len(block.lines):
        return
    survey.rows += len(block.lines)
    survey.ends_broken = bool(block.broken[-1])
    for fault in block.faults:
        if fault.column is None:
            survey.faults[fault.code] += len(fault.rows)
        else:
            survey.columns[fault.column].errors.update(map(fault.value, fault.rows[:_EXAMPLES].tolist()))
    survey.broken += map(block.text_of, np.flatnonzero(block.broken)[: _EXAMPLES - len(survey.broken)].tolist())
    for evidence, parts in zip(survey.columns, block.columns, strict=True):
        for part in parts:
            cells = part.emptied(block.broken) if block.faults else part
            evidence.add(RawColumn(evidence.source, cells.values, cells.numbers), now)
