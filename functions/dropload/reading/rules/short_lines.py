"""A title or trailer in a fixed-width file that ends before the first number or date, and so passes as a row."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from dropload.core.problems import Message
from dropload.core.scheme import Layout
from dropload.reading.checking import Checker
from dropload.reading.codes import FileCode, refusal
from dropload.reading.rules.end_row import EndRow

_CAUSE = "This line ends before the first number or date, as a {} does, so it would load as a row of empty values."
_FOR_SENDER = "If it is no row, remove it. If it is one, fill it with spaces to its full length."
_IF_DATA = 'If it is a row, set `short_rows` to "null".'


def short_lines(rows: Iterable[EndRow], checker: Checker) -> list[EndRow]:
    """Return the first of these rows, for as long as they end before every column that is not text."""
    layout = checker.layout
    starts = [at[0] for index in checker.typed if (at := layout.columns[index].at)]
    if not starts or layout.short_rows == "null":
        return []
    return list(takewhile(lambda row: len(row.text) < min(starts) and not row.is_bad, rows))


def refuse_title(title: Sequence[EndRow], layout: Layout) -> None:
    if layout.header:
        remedy = "If it is not data, have `skip_matching` match its first cell."
    else:
        remedy = f"If the data begin below line {title[-1].line}, set `skip_rows` to {title[-1].line}."
    message = Message(_CAUSE.format("title"), _FOR_SENDER, f"{remedy} {_IF_DATA}")
    raise refusal(FileCode.ROWS_ABOVE_HEADER, message, title[0].line)


def refuse_trailer(trailer: Sequence[EndRow], passing_over: Message) -> None:
    """Refuse the file with both ways on and no edit, since only a person can tell which is right."""
    message = Message(_CAUSE.format("trailer"), _FOR_SENDER, f"{passing_over.for_operator} {_IF_DATA}")
    raise refusal(FileCode.WRONG_FOOTER, message, trailer[-1].line)
