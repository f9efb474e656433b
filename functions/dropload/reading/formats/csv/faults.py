"""Rows whose structure is wrong, and what their sender is told."""

import json

import numpy as np

from dropload.core.text import counted
from dropload.reading.codes import FileCode
from dropload.reading.formats.csv.rows import NEVER_QUOTED, Rows
from dropload.reading.formats.csv.start import Shape
from dropload.reading.scan import NONE
from dropload.reading.table import Fault
from dropload.reading.verdict import excerpt

SPLIT_QUOTES = (
    "A quote stands in the middle of one value and another ends a later one, so a separator before a quoted value "
    "is probably missing. Add it, or put quotes around each of these values and write the quotes inside twice. "
    + NEVER_QUOTED
)
_SET_ASIDE = "To load the other rows meanwhile, raise `max_bad_rows`."


def faults_of(rows: Rows, shape: Shape) -> list[Fault]:
    """Each row has at most one."""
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

    def miscounted(row: int) -> str:
        count, last = int(rows.counts[row]), rows.last_lines[row]
        runs_on = f", which a quoted value carries on to line {last}," if last > rows.lines[row] else ""
        wanted = widths.needed if count < widths.needed else widths.usual
        return f"This row{runs_on} has {counted(count, 'value')}, not {wanted:,}."

    def too_few(row: int) -> str:
        return (
            f"{miscounted(row)} Give it one for each column, with {dialect.delimiter!r} between them even where they "
            'are empty. If rows may leave out their last values, set `short_rows` to "null".'
        )

    def too_many(row: int) -> str:
        cause = " The surplus is empty, but a value may have been split, shifting the rest." if ends_empty[row] else ""
        setting = _SET_ASIDE if shape.header else "To pass over columns, give the others a `position`."
        if shape.header and len(names := shape.header.cells) > 2 and not any(names[1::2]):
            setting = f"If the separator is a double one, set `delimiter` to {json.dumps(dialect.delimiter * 2)}."
        remedy = f"Put quotes around any value that holds {dialect.delimiter!r}, or remove the surplus."
        return f"{miscounted(row)}{cause} {remedy} {setting}"

    def stray(row: int) -> str:
        escaped = not dialect.escape and b"\\" + dialect.quote_byte in rows.raw(row)
        setting = (
            'If this file puts a backslash before it instead, set `escape` to "\\\\".' if escaped else NEVER_QUOTED
        )
        return (
            "Text follows the closing quote of a value. "
            f"Write a quote inside a quoted value twice ({dialect.quote * 2}). {setting}"
        )

    def shown(row: int) -> str:
        return excerpt(dialect.expand(rows.raw(row)))

    faults = [
        Fault(FileCode.STRAY_QUOTE, rows.stray, "have stray quotes", stray, shown),
        Fault(FileCode.STRAY_QUOTE, split, "have stray quotes", lambda _: SPLIT_QUOTES, shown),
        Fault(FileCode.TOO_FEW_VALUES, few, "have too few values", too_few, shown),
        Fault(FileCode.TOO_MANY_VALUES, many, "have too many values", too_many, shown),
    ]
    return [fault for fault in faults if len(fault.rows)]
