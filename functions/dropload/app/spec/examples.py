"""A short text that a regular expression matches."""

import re
import string
from collections.abc import Mapping
from re import _parser  # The standard library has no public parser for its expressions.
from typing import Any

_ALPHABETS = (string.digits[1:] + "0", string.ascii_uppercase, string.ascii_lowercase, " ", string.punctuation)
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s", "NOT_DIGIT": r"\D", "NOT_WORD": r"\W", "NOT_SPACE": r"\S"}
_MOST_REPEATS = 1_000


def example_of(pattern: str, number: int = 0, groups: Mapping[str | int, str] | None = None) -> str:
    """Return a text for the pattern, with these texts in its groups. Each `number` gives another, where it can.

    Lookarounds are passed over, and an expression that Python cannot read gives "". The caller must try the text.
    """
    try:
        parsed = _parser.parse(pattern)
    except re.error:
        return ""
    by_index = {parsed.state.groupdict.get(group, group): text for group, text in (groups or {}).items()}
    return _text_of(parsed, number, by_index)


def _text_of(pieces: Any, number: int, groups: Mapping[int, str]) -> str:
    return "".join(_piece(str(kind), value, number, groups) for kind, value in pieces)


def _piece(kind: str, value: Any, number: int, groups: Mapping[int, str]) -> str:
    match kind:
        case "LITERAL":
            return chr(value)
        case "ANY":
            return string.ascii_uppercase[number % 26]
        case "NOT_LITERAL":
            return _one_of([("NEGATE", None), ("LITERAL", value)], number)
        case "IN":
            return _one_of([(str(item), detail) for item, detail in value], number)
        case "BRANCH":
            return _text_of(value[1][number % len(value[1])], number, groups)
        case "SUBPATTERN":
            index, inner = value[0], value[-1]
            return groups[index].zfill(inner.getwidth()[0]) if index in groups else _text_of(inner, number, groups)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = value
            is_filler = [str(inner_kind) for inner_kind, _ in inner] == ["ANY"]  # As in `.*`.
            count = least or int(most > 1 and not is_filler)
            return _text_of(inner, number, groups) * min(count, _MOST_REPEATS)
    return ""


def _one_of(items: list[tuple[str, Any]], number: int) -> str:
    """Return a character of a class such as [A-Z0-9], preferring digits and letters."""

    def is_listed(character: str) -> bool:
        return any(
            (kind == "LITERAL" and ord(character) == value)
            or (kind == "RANGE" and value[0] <= ord(character) <= value[1])
            or (kind == "CATEGORY" and re.match(_CATEGORIES[str(value).removeprefix("CATEGORY_")], character))
            for kind, value in items
        )

    is_negated = items[0][0] == "NEGATE"
    own = [chr(value if kind == "LITERAL" else value[0]) for kind, value in items if kind in ("LITERAL", "RANGE")]
    for alphabet in (*_ALPHABETS, own):
        if allowed := [character for character in alphabet if is_listed(character) != is_negated]:
            return allowed[number % len(allowed)]
    return ""
