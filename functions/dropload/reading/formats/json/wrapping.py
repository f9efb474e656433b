"""JSON documents whose rows are a list inside an outer object: the one that `records` names, or the one that fits."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

import msgspec

from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import Layout
from dropload.reading import limits
from dropload.reading.codes import FileCode, Refusal, refusal, row_too_long
from dropload.reading.formats.json.document import (
    PADDING,
    FindRecords,
    array_records,
    bad_json,
    is_at_end,
    matched,
    next_byte,
    runs,
)
from dropload.reading.formats.json.keys import Paths
from dropload.reading.formats.json.members import Members
from dropload.reading.formats.json.records import syntax_fault, too_deep
from dropload.reading.packings.compression import Source
from dropload.reading.rules.header import fold
from dropload.reading.table import Rejects
from dropload.reading.text import HEAD_BYTES, Text
from dropload.reading.verdict import listed, shortened

_TOP_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?|[^][{}:,"\s]*', re.DOTALL)
_CUT_TOKEN = 12  # a fault this near the end of some bytes may be only a word or an escape that was cut in two


class Walk:
    """Goes through one object, and the objects in it, as far as each list. It streams, and proves all valid."""

    def __init__(self, text: Text, wanted: str = "") -> None:
        self._text = text
        self._wanted = fold(wanted)
        self.keys: list[str] = []  # the path of each key that is in no list

    def lists(self, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Iterator[FindRecords]]]:
        """Yield each list's path and rows. The text must be at a `{`."""
        text = self._text
        if depth > limits.JSON_DEPTH:
            raise too_deep(text.line)
        text.take(1)
        first = True
        # A map by id, say, is too long to go through key by key. The outermost object still goes on after one.
        most_keys = limits.COLUMNS * (1 if prefix else 2)
        while next_byte(text) != b"}":
            if len(self.keys) >= most_keys and not (self._wanted and self._wanted.startswith(fold(prefix))):
                deque(runs(text, b"{}", first), 0)
                return
            if not first:
                _expect(text, b",")
            first = False
            if next_byte(text) != b'"':
                raise _unexpected(text, "a key")
            path = prefix + msgspec.json.decode(self._scalar())
            self.keys.append(path)
            _expect(text, b":")
            if (start := next_byte(text)) == b"{":
                yield from self.lists(f"{path}.", depth + 1)
            elif start == b"[":
                text.take(1)
                rows = array_records(text)
                yield path, rows
                deque(rows, 0)
            else:
                self._scalar()
        text.take(1)

    def _scalar(self) -> bytes:
        size = 256
        while (end := matched(_SCALAR, self._text.peek(size))) == size:
            if size > limits.ROW_BYTES:
                raise row_too_long(self._text.line)
            size = min(size * 8, limits.ROW_BYTES + 1)
        chunk = self._text.take(end)
        if not end:
            raise _unexpected(self._text, "a value")
        if fault := syntax_fault(chunk.data):
            raise bad_json(fault[0], chunk.first_line)
        return chunk.data


def _expect(text: Text, mark: bytes) -> None:
    if next_byte(text) != mark:
        raise _unexpected(text, f"'{mark.decode()}'")
    text.take(1)


def _unexpected(text: Text, expected: str) -> Refusal:
    return bad_json(f"expected {expected}" if text.peek(1) else "it ends too soon", text.line)


def records_at(text: Text, path: str, secret: bool = False) -> Iterator[FindRecords]:
    """Yield the rows at that path in each document."""
    for line in _documents(text):
        if next_byte(text) != b"{":
            raise refusal(
                FileCode.WHICH_RECORDS,
                Message(
                    f"The rows are expected in a list at '{path}' inside an object, but this is no object.",
                    "Wrap them in one.",
                    "Or remove `records`.",
                    setting_edit("records", None),
                ),
                line,
            )
        seen, found = [], False
        for list_path, rows in Walk(text, path).lists():
            seen.append(list_path)
            if fold(list_path) == fold(path):
                found = True
                yield from rows
        if not found:
            others = "" if secret or not seen else f" Its lists are at {_quoted(seen)}."
            if not seen:
                remedy = Message(for_operator="Or remove `records`.", edits=setting_edit("records", None))
            else:
                remedy = Message(for_operator="Or change `records`.") if secret else _reading_at(seen[0], "Or")
            message = Message(f"This document has no list at '{path}'.{others}", "Put the rows there.")
            raise refusal(FileCode.WHICH_RECORDS, message.plus(remedy), line)


def _documents(text: Text) -> Iterator[int]:
    """Stop at each document and give its line. The pages of an API are saved one after another, or in an array."""
    while not is_at_end(text):
        if text.peek(1) != b"[":
            yield text.line
            continue
        separator = b"["
        while next_byte(text) != b"]":
            _expect(text, separator)
            separator = b","
            if not next_byte(text):
                raise _unexpected(text, "a value")
            yield text.line
        text.take(1)


def wrapped_rejects(write: Rejects, path: str) -> Rejects:
    """Put set-aside rows, which come one to a line, back where `records` looks for them."""
    steps = path.split(".")

    def wrapped(originals: Iterator[bytes]) -> Iterator[bytes]:
        yield b"".join(b"{" + msgspec.json.encode(step) + b": " for step in steps) + b"[\n"
        for number, lines in enumerate(originals):
            yield (b",\n" if number else b"") + lines.rstrip(b"\n").replace(b"\n", b",\n")
        yield b"\n]" + b"}" * len(steps) + b"\n"

    def write_wrapped(originals: Iterator[bytes], sink: IO[bytes]) -> None:
        write(wrapped(originals), sink)

    return write_wrapped


def lone_object(text: Text) -> bytes:
    """Return the text if it is one valid object, or its start if that runs past the limit of a row; else nothing."""
    size = HEAD_BYTES
    while text.peek(1) == b"{":
        data = text.peek(size)
        try:
            fault = syntax_fault(data.rstrip(PADDING))
        except RecursionError:
            break
        if fault and (len(data) < size or fault[1] < len(data.rstrip(PADDING)) - _CUT_TOKEN):
            break
        if len(data) < size or size > limits.ROW_BYTES:
            return data
        size = min(size * 8, limits.ROW_BYTES + 1)
    return b""


def _text_of(data: bytes) -> Text:
    return Text(Source(iter([data])), "utf-8")


def lists_of_objects(text: Text) -> dict[str, int]:
    """Count the objects in each list of a text that is one object, by the list's path. Consume only space."""
    counts: dict[str, int] = {}
    if next_byte(text) and (copy := lone_object(text)):
        with suppress(Refusal):  # a long document is seen only in part
            for path, rows in Walk(_text_of(copy)).lists():
                for find in rows:
                    counts[path] = counts.get(path, 0) + int(find().objects.sum())
    return {path: count for path, count in counts.items() if count}


@dataclass
class _List:
    path: str
    columns: set[int] = field(default_factory=set)  # that its objects hold
    is_empty: bool = True


class KeySurvey:
    """Which of the declared keys a lone object holds, and which each of its lists holds."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._layout: Layout = paths.names.layout
        self._lists: list[_List] = []
        columns = self._layout.columns
        self._needed = {index for index, column in enumerate(columns) if not (column.may_be_absent or column.from_path)}

    def records(self, text: Text, copy: bytes) -> Iterator[FindRecords] | None:
        """Return the rows of the list that fits, or None if the object is itself the row.

        `copy` is from `lone_object`.
        """
        is_whole = len(copy) <= limits.ROW_BYTES
        with suppress(ValueError):  # it is cut short, or no UTF-8
            if is_whole and self._fits(self._columns_of(_TOP_KEYS.decode(copy.rstrip(PADDING)))):
                return None
        walk = Walk(_text_of(copy))
        try:
            for path, rows in walk.lists():
                self._add(path, rows)
        except Refusal:
            if is_whole:  # reading it as a row finds the same fault, and at the right line
                return None
        if chosen := self._choose(walk.keys, text.line):
            return self._unwrapped(text, chosen)
        if not is_whole:
            raise refusal(
                FileCode.ROW_TOO_LONG,
                Message(
                    f"This object is longer than a row's limit of {limits.ROW_BYTES // limits.MIB} MiB.",
                    "Shorten it.",
                    "If the rows are a list inside it, set `records` to the path of that list.",
                ),
                text.line,
            )
        return None

    def _unwrapped(self, text: Text, chosen: _List) -> Iterator[FindRecords]:
        """Yield the chosen list's rows.

        Only the start of a long document has been seen, so the choice is checked again at its end.
        """
        walk, line = Walk(text), text.line
        self._lists = []
        for path, rows in walk.lists():
            if path == chosen.path and chosen not in self._lists:
                self._lists.append(chosen)
                yield from rows
            else:
                self._add(path, rows)
        if self._choose(walk.keys, line) is not chosen or not is_at_end(text):
            raise self._unsure(Message("More than the one list in this document could hold the rows."), chosen, line)

    def _add(self, path: str, rows: Iterator[FindRecords]) -> None:
        self._lists.append(found := _List(path))
        for find in rows:
            records = find()
            found.is_empty &= not len(records.lines)
            found.columns.update(index for key in self._paths.keys(Members(records)) for index in key.columns)
            if self._fits(found.columns):
                break

    def _columns_of(self, keys: Iterable[str]) -> set[int]:
        return {index for key in keys for index in self._paths.names.columns_named(key)}

    def _fits(self, columns: set[int]) -> bool:
        return bool(columns) and self._needed <= columns

    def _choose(self, keys: list[str], line: int) -> _List | None:
        own = self._columns_of(keys)
        if self._fits(own):
            return None
        lists = self._lists
        fitting = [found_list for found_list in lists if self._fits(found_list.columns)]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            where = "" if self._layout.anonymize_key else f": {_quoted([found_list.path for found_list in fitting])}"
            raise self._unsure(
                Message(f"Several lists in this document hold the expected keys{where}."), fitting[0], line
            )
        # Loading the wrapping as one row, with NULL for what it lacks, would lose the rows without a word.
        likely = [
            found_list
            for found_list in lists
            if not self._columns_of([found_list.path]) and (found_list.is_empty or found_list.columns - own)
        ]
        if not likely:
            return None
        best = max(likely, key=lambda found_list: len(found_list.columns))
        lacking = listed(f"'{self._layout.columns[index].source}'" for index in sorted(self._needed - own))
        raise self._unsure(
            Message(
                f"This file is one object that lacks {lacking or 'the expected keys'}, "
                "and no list in it has every expected key.",
                for_operator="If the object is the row, set `may_be_absent` to true for the columns that it lacks.",
            ),
            best,
            line,
        )

    def _unsure(self, doubt: Message, likeliest: _List, line: int) -> Refusal:
        remedy = _reading_at(likeliest.path, "To load a list's rows,")
        if self._layout.anonymize_key:
            remedy = Message(for_operator="To load a list's rows, set `records` to its path.")
        one_list = Message(for_sender="Send the rows as one list, each with all the expected keys.")
        return refusal(FileCode.WHICH_RECORDS, doubt.plus(one_list).plus(remedy), line)


def _reading_at(path: str, opening: str) -> Message:
    """Return the operator's remedy that reads the list at this path."""
    remedy = f'{opening} set `records` to "{shortened(path)}".'
    return Message(for_operator=remedy, edits=setting_edit("records", path) if path == shortened(path) else ())


def _quoted(paths: list[str]) -> str:
    return listed(f"'{shortened(path)}'" for path in paths)
