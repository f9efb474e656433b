"""A JSON file as a table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.anonymize import anonymized
from dropload.columns.arrays import mask_of
from dropload.core.problems import Message, column_edit, setting_edit
from dropload.core.scheme import Column, ColumnType, Layout
from dropload.reading.codes import FileCode, refusal
from dropload.reading.formats.json.document import (
    PADDING,
    FindRecords,
    json_chunks,
    next_byte,
    stacked_records,
    whole_array_records,
)
from dropload.reading.formats.json.keys import Key, Paths
from dropload.reading.formats.json.members import Members
from dropload.reading.formats.json.records import Records, line_records, syntax_fault, too_deep
from dropload.reading.formats.json.wrapping import KeySurvey, lone_object, records_at, wrapped_rejects
from dropload.reading.opening import wrong_format
from dropload.reading.rules.header import Names
from dropload.reading.scan import NONE, Indices, Mask, among
from dropload.reading.table import Block, Cells, Fault, FileTable
from dropload.reading.text import HEAD_BYTES, Text
from dropload.reading.verdict import Keys, excerpt

_NESTING_TYPES = (ColumnType.JSON, ColumnType.STRING_ARRAY)
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")


def json_table(text: Text, layout: Layout, extension: str) -> FileTable:
    titles = _pass_over_titles(text, layout)
    head = text.peek(HEAD_BYTES)
    if b"{" not in head and head.strip(PADDING)[:1] not in (b"", b"["):
        raise wrong_format("plain text such as CSV", "json", bool(layout.format))
    paths = Paths(Names(layout))
    rejects = text.rejects(b"\n" * layout.skip_rows)
    found = None
    if layout.records:
        found = records_at(text, layout.records, layout.anonymize_key is not None)
        rejects = wrapped_rejects(rejects, layout.records)
    elif extension == ".json" and (copy := lone_object(text)):
        found = KeySurvey(paths).records(text, copy)
    found = found or find_records(text, layout.comment, is_document=extension == ".json")
    return FileTable((partial(_block, find, paths) for find in found), rejects, extension, titles=titles)


def _pass_over_titles(text: Text, layout: Layout) -> list[str]:
    """Consume all that comes before the JSON, and give its lines."""
    head = text.peek(HEAD_BYTES)
    text.skip_lines(layout.skip_rows)
    while next_byte(text) and layout.comment and text.peek(HEAD_BYTES).startswith(layout.comment.encode()):
        text.skip_lines(1)
    if layout.skip_rows and not text.peek(1) and _LIST_OF_OBJECTS.search(head):
        raise refusal(
            FileCode.WHICH_RECORDS,
            Message(
                "Every line of this file is passed over.",
                "",
                "Set `skip_rows` to 0.",
                edits=setting_edit("skip_rows", 0),
            ),
        )
    return [line.decode(errors="ignore") for line in head.splitlines()[: text.line - 1]] if text.line > 1 else []


def find_records(text: Text, comment: str | None = None, *, is_document: bool = False) -> Iterator[FindRecords]:
    """Return the rows of a file that does not wrap them.

    A document of one line is no line among others, but the file.
    """
    if next_byte(text) == b"[":
        text.take(1)
        return whole_array_records(text)
    if _is_stacked(text.peek(HEAD_BYTES)) or (is_document and _is_one_line(text)):
        return stacked_records(text)
    return (partial(line_records, chunk, comment) for chunk in json_chunks(text))


def _is_one_line(text: Text) -> bool:
    lines = (line for line in text.lines() if line.strip())
    return next(lines, b"").startswith(b"{") and next(lines, None) is None


def _is_stacked(start: bytes) -> bool:
    """Return whether the first object spreads over several lines, or shares its line with the next."""
    if not start.startswith(b"{"):
        return False
    first_line = start.split(b"\n", 1)[0].split(b"\r", 1)[0].rstrip()
    if first_line.endswith((b"{", b"[")):
        return True
    text = start.decode(errors="replace")
    try:
        _, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return False
    return "\n" in text[:end] or text[end:].lstrip(" \t").startswith("{")


def _block(find: FindRecords, paths: Paths) -> Block:
    records = find()
    columns = paths.names.layout.columns
    sources: list[list[Key]] = [[] for _ in columns]
    parents: list[list[Key]] = [[] for _ in columns]
    others: dict[str, list[Key]] = defaultdict(list)
    for key in paths.keys(Members(records)):
        for index in key.columns:
            sources[index].append(key)
        for index in () if key.columns else key.leads_to:
            parents[index].append(key)
        if key.is_extra:
            others[key.path].append(key)
    faults = _row_faults(records)
    cells = []
    for index, column in enumerate(columns):
        cells.append(_cells(index, column, sources[index], records, faults))
        faults += _dead_ends(index, parents[index], sources[index])
    declared = {column.name: keys for column, keys in zip(columns, sources, strict=True) if keys}
    return Block(
        records.lines,
        cells,
        records.raw_lines,
        faults,
        {path: int(records.lines[min(key.rows[0] for key in keys)]) for path, keys in others.items()},
        frozenset(index for index, keys in enumerate(sources) if not keys and not columns[index].from_path),
        keys=_keys(declared, others, int(np.count_nonzero(records.objects)), paths.names.layout.anonymize_key),
        row_text=lambda row: records.raw(row).decode(),
        comments=records.comments,
    )


def _keys(
    declared: dict[str, list[Key]], others: dict[str, list[Key]], objects: int, anonymize_key: bytes | None
) -> Keys | None:
    """Return the keys to store.

    Where columns are anonymized an undeclared key could be such a value, so it is hashed.
    """
    if anonymize_key and others:
        hashes = anonymized(pa.array(others.keys(), pa.string()), ColumnType.STRING, anonymize_key).to_pylist()
        others = dict(zip(hashes, others.values(), strict=True))
    return Keys(*_in_all_and_some(declared, objects), *_in_all_and_some(others, objects)) if objects else None


def _in_all_and_some(named: dict[str, list[Key]], objects: int) -> tuple[frozenset[str], frozenset[str]]:
    def is_in_all(keys: Sequence[Key]) -> bool:
        return len(rows := _rows_with(keys)) >= objects and np.count_nonzero(rows[1:] != rows[:-1]) + 1 == objects

    return frozenset(name for name, keys in named.items() if is_in_all(keys)), frozenset(named)


def _rows_with(keys: Sequence[Key]) -> Indices:
    """Return the rows in ascending order. A row comes once for each of the keys that it has."""
    return keys[0].rows if len(keys) == 1 else np.sort(np.concatenate([NONE, *(key.rows for key in keys)]))


def _cells(index: int, column: Column, keys: Sequence[Key], records: Records, faults: list[Fault]) -> list[Cells]:
    """Return the column's values, from whichever of its keys each row has. Add to `faults`."""
    rows = _rows_with(keys)
    twice = rows[1:][rows[1:] == rows[:-1]]
    if len(twice):
        faults.append(_twice(index, column, np.unique(twice), records))
    texts = []
    numbers: Mask | bool = False
    for key in keys:
        values = key.members.written if column.type is ColumnType.JSON else key.members.plain
        which = key.group
        if len(which) < len(records.lines) or len(twice):
            which = np.full(len(records.lines), -1)
            which[key.rows] = key.group
            which[twice] = -1
        if column.type not in _NESTING_TYPES and not key.members.is_flat:
            is_nested = among(key.members.kinds_of(which), b"[{")
            faults += [_nested(index, key, np.flatnonzero(is_nested))] if is_nested.any() else []
            which = np.where(is_nested, -1, which)
        found, are_numbers = key.members.texts(values, which)
        texts.append(found)
        numbers = are_numbers | numbers
    return [Cells(pc.coalesce(*texts) if len(texts) > 1 else texts[0], numbers)] if texts else []


def _twice(index: int, column: Column, rows: Indices, records: Records) -> Fault:
    message = Message("This object has the key more than once (letter case does not count).", "Keep only one.")
    if column.other_sources:
        message = Message(
            "This object has more than one of this column's keys.", "Keep only one.", "Or name only one in `source`."
        )
    return Fault(
        FileCode.REPEATED_COLUMN, rows, "are given twice", lambda _: message, partial(_shown_row, records), index
    )


def _nested(index: int, key: Key, rows: Indices) -> Fault:
    message = Message(
        "This is a list or an object, but the column holds single values.",
        "Write one value.",
        "To keep it whole, set the column's `type` to JSON or ARRAY<STRING>; to read one key of an "
        "object, give its dotted path as `source`.",
        column_edit("type", "JSON"),
    )
    return Fault(FileCode.NESTED_VALUE, rows, "are lists or objects", lambda _: message, partial(_shown, key), index)


def _dead_ends(index: int, parents: Sequence[Key], sources: Sequence[Key]) -> Iterator[Fault]:
    """Yield the rows in which the column's path meets a list or a value, and not an object.

    PHP writes an empty one as `[]`.
    """
    message = Message(
        "This column is a key inside an object, but here stands a list or a single value.",
        "Write an object or null.",
        "To keep what is here, set `source` to the path that ends at it, with the `type` JSON.",
    )
    for key in parents:
        stuck = np.flatnonzero(~among(key.members.kinds_of(key.group), b"{n"))
        if len(stuck):
            is_empty = pc.match_substring_regex(key.members.written.take(key.group[stuck]), r"^\[\s*\]$")
            rows = np.setdiff1d(key.rows[stuck[~mask_of(is_empty)]], _rows_with(sources))
            if len(rows):
                summary = "are not inside an object"
                yield Fault(FileCode.NESTED_VALUE, rows, summary, lambda _: message, partial(_shown, key), index)


def _shown(key: Key, row: int) -> str:
    return excerpt(key.members.written.one(key.group[np.searchsorted(key.rows, row)]))


def _row_faults(records: Records) -> list[Fault]:
    wrong: dict[int, str] = {}
    others = []
    for row in np.flatnonzero(~records.objects).tolist():
        try:
            fault = syntax_fault(records.raw(row))
        except RecursionError:
            raise too_deep(int(records.lines[row])) from None
        if fault:
            wrong[row] = fault[0]
        else:
            others.append(row)

    def invalid(row: int) -> Message:
        return Message(
            f"This line is not valid JSON ({wrong[row]}).",
            "Write one whole object on each line, with double quotes around keys and texts, and null for a "
            "missing value.",
        )

    other = Message("This row is not an object.", 'Write each row like {"column": "value"}.')
    shown = partial(_shown_row, records)
    faults = [
        Fault(FileCode.BAD_JSON, np.fromiter(wrong, np.int64), "are not valid JSON", invalid, shown),
        Fault(FileCode.NOT_AN_OBJECT, np.array(others, np.int64), "are not objects", lambda _: other, shown),
    ]
    return [fault for fault in faults if len(fault.rows)]


def _shown_row(records: Records, row: int) -> str:
    return excerpt(records.raw(row))
