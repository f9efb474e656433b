"""The value that a `from_path` column takes from a file's path."""

import re
from dataclasses import replace
from datetime import datetime
from urllib.parse import unquote

import pyarrow as pa
from msgspec import structs

from dropload.columns.convert import Converter
from dropload.core.problems import THIS_COLUMN, Message
from dropload.core.scheme import Column, ColumnType, Layout
from dropload.reading.codes import FileCode, Refusal
from dropload.reading.verdict import shortened

_DATED_TYPES = (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP)
_YEAR_FIRST = ("yyyyMMdd", "yyyy/MM/dd", "yyyy_MM_dd", "yyyy.MM.dd")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def value_in_path(path: str, converter: Converter, layout: Layout, now: datetime) -> pa.Scalar:
    """Return the column's value, or refuse the file."""
    column = converter.column
    assert column.from_path
    match = re.search(column.from_path, path)
    if not match or not match[1]:
        message = Message(
            "The file's path does not hold this column's value.",
            "Name the file and its folder as usual.",
            f"The column's `from_path` looks for {column.from_path} in it; change that if paths have changed.",
        )
        raise _refusal(message, column, path)
    text = _unescaped(match)
    texts = pa.array([text], pa.string())
    converted = converter.convert(texts)
    if not len(converted.bad):
        return converted.values[0]
    is_dated = column.type in _DATED_TYPES
    if is_dated:
        # Paths mostly put the year first, however the dates inside the file are written.
        year_first = Converter(replace(column, date_formats=_YEAR_FIRST), layout, now).convert(texts)
        if not len(year_first.bad):
            return year_first.values[0]
    reason = converted.code(0).general if column.anonymize else converter.explain(text, converted.code(0)).message
    if is_dated and text and not _is_date(texts, column, layout, now):
        reason = _with_own_format(reason)
    raise _refusal(Message("This value comes from the file's path.").plus(reason), column, match[1])


def _unescaped(match: re.Match[str]) -> str | None:
    """Return the matched text. In a `key=value` folder name, Hive and Spark escape it, and have a word for NULL."""
    path, (start, end) = match.string, match.span(1)
    is_in_partition = "=" in path[:start].rpartition("/")[2] and "/" in path[end:]
    if not is_in_partition:
        return match[1]
    try:
        return None if match[1] == _HIVE_NULL else unquote(match[1], errors="strict")
    except UnicodeDecodeError:
        return match[1]


def _is_date(texts: pa.Array, column: Column, layout: Layout, now: datetime) -> bool:
    """Return whether the text is a date, so that only one of the column's rules refused it."""
    formats = (*column.date_formats, *_YEAR_FIRST)
    plain = Column(name=column.name, type=column.type, source=column.source, date_formats=formats)
    return not len(Converter(plain, layout, now).convert(texts).bad)


def _with_own_format(reason: Message) -> Message:
    """Aim the remedy at this column, since the integration's `date_format` must still fit the dates in the file."""
    edits = tuple(structs.replace(edit, column=THIS_COLUMN) for edit in reason.edits if edit.setting == "date_format")
    remedy = "If paths are written like this, give this column a `date_format` of its own"
    if edits:  # It is a real date, so the sender has nothing to correct.
        return Message(reason.cause, "", f"{remedy}: {edits[0].value}.", edits)
    return Message(reason.cause, "If the date is mistyped, correct it.", f"{remedy}.")


def _refusal(message: Message, column: Column, shown: str) -> Refusal:
    value = None if column.anonymize else shortened(shown)
    return Refusal(message.problem(FileCode.NOT_IN_PATH, column=column.name, value=value))
