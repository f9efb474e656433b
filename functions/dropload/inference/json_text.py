"""Editing a JSON text so that all that did not change keeps its spelling and its layout."""

import json
import re
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")
_WIDEST_LINE = 100


class _JsonItem(NamedTuple):
    """A member of an object or an element of a list, and where it is in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


def rewritten(text: str, document: Any) -> str:
    """Return the text, changed as little as is needed for it to hold the document."""
    start = text.index("{")
    _, end = _DECODER.raw_decode(text, start)
    newline = "\r\n" if "\r\n" in text else "\n"
    return text[:start] + _patched(text, start, document, newline) + text[end:]


def spelled(value: Any, indent: str = "", newline: str = "\n") -> str:
    """Write a value with a line for each setting, and for each object in a list."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{_on_one_line(key)}: {spelled(item, inner, newline)}" for key, item in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        lines = [_on_one_line(item) for item in value]
    else:
        return _on_one_line(value)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + ",".join(f"{newline}{inner}{line}" for line in lines) + f"{newline}{indent}{closing}"


def _on_one_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _patched(text: str, start: int, new: Any, newline: str) -> str:
    old, end = _DECODER.raw_decode(text, start)
    if _on_one_line(old) == _on_one_line(new):
        return text[start:end]
    wanted = dict(enumerate(new)) if isinstance(new, list) else new
    is_same_kind = isinstance(old, dict | list) and type(old) is type(new)
    items = _items(text, start) if is_same_kind else []
    if not any(item.key in wanted for item in items):
        return spelled(new, _indent_at(text, start), newline)

    lead = text[start + 1 : items[0].start]
    gap = text[items[-2].end : items[-1].start] if len(items) > 1 else "," + (lead or " ")
    pieces: list[str] = []
    for previous, item in zip([None, *items], items, strict=False):
        if item.key in wanted:
            before = text[previous.end : item.start] if previous and pieces else lead
            value = _patched(text, item.value_start, wanted[item.key], newline)
            pieces.append(before + text[item.start : item.value_start] + value)
    present, indent = {item.key for item in items}, _indent_at(text, items[-1].start)
    for key, value in wanted.items():
        if key in present:
            continue
        if isinstance(new, list):
            pieces.append(gap + _on_one_line(value))
        else:
            stays_on_line = "\n" not in gap and len(_on_one_line(value)) <= _WIDEST_LINE
            written = _on_one_line(value) if stays_on_line else spelled(value, indent, newline)
            pieces.append(f"{gap}{_on_one_line(key)}: {written}")
    return text[start] + "".join(pieces) + text[items[-1].end : end]


def _items(text: str, start: int) -> list[_JsonItem]:
    items: list[_JsonItem] = []
    position = _skip(text, start + 1)
    while text[position] not in "}]":
        key, value_start = len(items), position
        if text[start] == "{":
            key, after_key = _DECODER.raw_decode(text, position)
            value_start = _skip(text, after_key)
        _, end = _DECODER.raw_decode(text, value_start)
        items.append(_JsonItem(key, position, value_start, end))
        position = _skip(text, end)
    return items


def _skip(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position
