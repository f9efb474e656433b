"""JSON documents that hold a table in some other way than as a list of objects, and so would load as one row."""

import json
import re
from collections.abc import Mapping
from contextlib import closing
from typing import IO, Any

from dropload.core.errors import ConfigError
from dropload.core.scheme import Layout
from dropload.core.text import one_line
from dropload.reading.formats.json.document import PADDING, next_byte
from dropload.reading.formats.json.wrapping import lone_object
from dropload.reading.opening import Unpacker
from dropload.reading.text import Text

_ID = re.compile(r"[\w-]{0,8}?\d[\d\s:.TZ+/-]*|[0-9a-fA-F-]{16,}|\S+@\S+")
_BARE_ID = re.compile(r"\d[\d\s:.TZ+/-]*|[0-9a-fA-F-]{16,}|\S+@\S+")
_DESCRIBES_COLUMNS = re.compile(r"(?i)(?:^|\.)(?:fields|columns|cols|headers?|schema|links|errors|warnings)$")
_DEEPEST = 3


def likeliest_list(lists: Mapping[str, int]) -> str:
    """Return the path of the longest list of objects, unless that only describes the columns of another."""
    return max(lists, key=lambda path: (not _DESCRIBES_COLUMNS.search(path), lists[path]))


def refuse_other_shapes(stream: IO[bytes], name: str, layout: Layout, lists: Mapping[str, int]) -> None:
    """Raise ConfigError if the file is one object that holds many rows, in a shape that no setting can read.

    `lists` are its lists of objects, by their paths.
    """
    document = _lone_object(stream, name, layout)
    if not document or not (found := _shape_in(document, "", _DEEPEST)):
        return
    path, shape = found
    row_lists = [other for other in lists if not _DESCRIBES_COLUMNS.search(other)]
    if any(not other.startswith(f"{path}.") if path else "." not in other for other in row_lists):
        return  # The rows are an ordinary list, and this only lies beside them.
    place = f", at '{one_line(path)}'," if path else ""
    raise ConfigError(
        f"{name} holds{place} {shape}, so the whole table would load as one row. Have it written as a list with one "
        'object for each row: in pandas, `reset_index().to_json(orient="records")`. If the object really is one row, '
        "run `init` on a copy with [ and ] around it."
    )


def _lone_object(stream: IO[bytes], name: str, layout: Layout) -> dict[str, Any] | None:
    unpacker = Unpacker(layout.format, layout.pgp_key, layout.pgp_passphrase)
    with closing(unpacker.contents(stream, name)) as contents:
        content = next(contents)
        text = Text(content.source, layout.encoding)
        copy = lone_object(text) if content.extension not in (".jsonl", ".ndjson") and next_byte(text) else None
    try:
        document: dict[str, Any] | None = json.loads(copy.rstrip(PADDING)) if copy else None
    except (ValueError, RecursionError):
        return None  # It is broken, or too long for one row, and the reader refuses both.
    return document


def _shape_in(value: dict[str, Any], path: str, depth: int) -> tuple[str, str] | None:
    """Return the path and a description of the first table in an object, or in the objects around which it wraps."""
    if shape := _shape_of(value):
        return path, shape
    if depth == 1 or any(key.lower() in ("id", "uuid") for key in value):
        return None  # An object with an id of its own is a row, whatever it holds.
    inner = ((key, member) for key, member in value.items() if isinstance(member, dict))
    found = (_shape_in(member, f"{path}.{key}".removeprefix("."), depth - 1) for key, member in inner)
    return next(filter(None, found), None)


def _shape_of(value: dict[str, Any]) -> str | None:
    members = list(value.values())
    lists = [member for member in members if isinstance(member, list)]
    for rows in lists:
        is_grid = rows and all(isinstance(row, list) for row in rows)
        has_names = is_grid and any(names is not rows and len(names) == len(rows[0]) for names in lists)
        if has_names or (is_grid and any(value.get(key) is rows for key in ("data", "rows", "values"))):
            return "its rows as lists of values, apart from the names of the columns"
    if len(lists) == len(members) > 1 and len({len(column) for column in lists}) == 1 and len(lists[0]) > 1:
        is_plain = not any(isinstance(cell, dict) for column in lists for cell in column)
        return "a list for each column" if is_plain else None
    has_ids = bool(value) and all(map(_BARE_ID.fullmatch, value))
    objects = [member for member in members if isinstance(member, dict) and member]
    if objects and len(objects) == len(members) - members.count(None):
        shared = set(objects[0]).intersection(*objects)
        if not has_ids and shared and all(map(_BARE_ID.fullmatch, shared)):
            return "an object for each column"
        are_alike = len(objects) > 1 and 2 * len(shared) >= max(map(len, objects))
        if has_ids or are_alike or (len(objects) > 1 and all(map(_ID.fullmatch, value))):
            return "objects that are keyed by an id or a name"
    return "values that are keyed by an id or a date" if has_ids and len(value) > 1 else None
