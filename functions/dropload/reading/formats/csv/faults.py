"""Rows whose structure is wrong, and what their sender is told."""

import json
from functools import cache

import numpy as np

from dropload.core.problems import Message, setting_edit
from dropload.core.text import counted
from dropload.reading.codes import FileCode
from dropload.reading.formats.csv.rows import NEVER_QUOTED, CsvRows
from dropload.reading.formats.csv.start import CsvShape
from dropload.reading.scan import NONE
from dropload.reading.table import Fault
from dropload.reading.verdict import excerpt

SPLIT_QUOTES = Message(
    "A quote stands in the middle of one value and another ends a later one, so a separator before a quoted value "
    "is probably missing.",
    "Add it, or put quotes around each of these values and write the quotes inside twice.",
).plus(NEVER_QUOTED)
_IF_ESCAPED = Message(
    for_operator='If this file puts a backslash before it instead, set `escape` to "\\\\".',
    edits=setting_edit("escape", "\\"),
)


def faults_of(rows: CsvRows, shape: CsvShape) -> list[Fault]:
    """Return the faults of the rows' structure. Each row has at most one."""
    widths, dialect = shape.widths, shape.dialect
    few, many = widths.too_few(rows), widths.too_many(rows)
    split = rows.split if shape.quotes_values else NONE
    if len(rows.stray) or len(split):
        split = np.setdiff1d(split, np.concatenate((rows.stray, few, many)))
        few, many = np.setdiff1d(few, rows.stray), np.setdiff1d(many, rows.stray)
    if not (len(few) or len(many) or len(split) or len(rows.stray)):
        return []
    ends_empty = np.zeros(len(rows), np.bool_)
    ends_empty[many] = ~rows.have_values_after(widths.needed, many)

    @cache
    def miscounted(count: int, runs_on_to: int | None, has_empty_surplus: bool) -> Message:
        runs_on = f", which a quoted value carries on to line {runs_on_to}," if runs_on_to else ""
        wanted = widths.needed if count < widths.needed else widths.usual
        surplus = " The surplus is empty, but a value may have been split, shifting the rest."
        cause = f"This row{runs_on} has {counted(count, 'value')}, not {wanted:,}."
        return Message(cause + surplus if has_empty_surplus else cause)

    def width_of(row: int) -> Message:
        last = int(rows.last_lines[row])
        return miscounted(int(rows.counts[row]), last if last > rows.lines[row] else None, bool(ends_empty[row]))

    # A million rows may be wrong in the same way, so each distinct message is built once.
    with_remedy = cache(Message.plus)
    fill_in = Message(
        for_sender=f"Give it one for each column, with {dialect.delimiter!r} between them even where they are empty."
    )
    cut_down = _remedy_for_surplus(shape)
    stray_quote = Message(
        "Text follows the closing quote of a value.",
        f"Write a quote inside a quoted value twice ({dialect.quote * 2}).",
    )

    def too_few(row: int) -> Message:
        return with_remedy(width_of(row), fill_in)

    def too_many(row: int) -> Message:
        return with_remedy(width_of(row), cut_down)

    def stray(row: int) -> Message:
        escaped = not dialect.escape and b"\\" + dialect.quote_byte in rows.raw(row)
        return with_remedy(stray_quote, _IF_ESCAPED if escaped else NEVER_QUOTED)

    def shown(row: int) -> str:
        return excerpt(dialect.expand(rows.raw(row)))

    faults = [
        Fault(FileCode.STRAY_QUOTE, rows.stray, "have stray quotes", stray, shown),
        Fault(FileCode.STRAY_QUOTE, split, "have stray quotes", lambda _: SPLIT_QUOTES, shown),
        Fault(FileCode.TOO_FEW_VALUES, few, "have too few values", too_few, shown),
        Fault(FileCode.TOO_MANY_VALUES, many, "have too many values", too_many, shown),
    ]
    return [fault for fault in faults if len(fault.rows)]


def _remedy_for_surplus(shape: CsvShape) -> Message:
    delimiter = shape.dialect.delimiter
    for_sender = f"Put quotes around any value that holds {delimiter!r}, or remove the surplus."
    if not shape.header:
        return Message("", for_sender, "To pass over columns, give the others a `position`.")
    if len(names := shape.header.cells) > 2 and not any(names[1::2]):
        for_operator = f"If the separator is a double one, set `delimiter` to {json.dumps(delimiter * 2)}."
        return Message("", for_sender, for_operator, setting_edit("delimiter", delimiter * 2))
    return Message("", for_sender, "To load the other rows meanwhile, raise `max_bad_rows`.")
