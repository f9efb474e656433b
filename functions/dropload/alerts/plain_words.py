"""What a file's sender is told: the parts of each problem that are theirs, and what each column holds."""

from dropload.columns.codes import ValueCode
from dropload.core.problems import Message, Problem, Repeat
from dropload.core.scheme import Column
from dropload.core.text import counted
from dropload.reading.codes import FileCode

_GENERAL = {code.value: code.general for code in (*FileCode, *ValueCode)}
_UNEXPLAINED = Message("This could not be loaded. The people who receive your files can tell you why.")
_KINDS = {
    "STRING": "text",
    "INTEGER": "a whole number",
    "FLOAT": "a number",
    "NUMERIC": "a number with up to 9 decimals",
    "BOOLEAN": "true or false",
    "DATE": "a date like {}",
    "TIMESTAMP": "a date and time like {}",
    "DATETIME": "a date and time with no zone, like {}",
    "TIME": "a time of day like {}",
    "ARRAY<STRING>": 'a list like ["a", "b"]',
    "JSON": "JSON",
}
_DATE_NUMBERS = {
    "epoch_seconds": "seconds since 1970",
    "epoch_millis": "milliseconds since 1970",
    "epoch_micros": "microseconds since 1970",
    "excel_serial": "Excel's day numbers",
}


def sender_can_mend(problem: Problem) -> bool:
    return bool(_parts_of(problem).for_sender)


def is_reading_problem(problem: Problem) -> bool:
    return problem.code in _GENERAL


def problem_for_sender(problem: Problem) -> str:
    parts = _parts_of(problem)
    if not parts.for_sender:  # The cause then lies with the receiver, and may name their tables.
        return _UNEXPLAINED.text
    return Message(parts.cause, parts.for_sender).text


def code_for_sender(code: str) -> str:
    """Return what can be said of a problem of which only the code is known."""
    return problem_for_sender(Problem(code=code))


def repeat_for_sender(repeat: Repeat) -> str:
    subject = (
        f"{counted(repeat.count, 'value')} in '{repeat.column}'" if repeat.column else counted(repeat.count, "row")
    )
    return f"{subject} {repeat.finding or 'are wrong in the same way'}"


def what_column_holds(column: Column) -> str:
    usual = {"DATE": "2024-01-31", "TIME": "14:30:00"}.get(column.type, "2024-01-31T14:30:00")
    formats = " or ".join(_DATE_NUMBERS.get(pattern, pattern) for pattern in column.date_formats)
    kind = _KINDS[column.type].format(formats or usual)
    if column.needs_value:
        return f"{kind}, never empty"
    return f"{kind}, may be left out" if column.may_be_absent else kind


def _parts_of(problem: Problem) -> Message:
    """Return the problem's parts. Older releases stored only the operator's text, so their code speaks instead."""
    return problem.parts if problem.cause else _GENERAL.get(problem.code, _UNEXPLAINED)
