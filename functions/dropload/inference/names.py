"""Names for columns and integrations, and a glob for a file's successors, from what a file calls them."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress

from dropload.columns.dates.pattern import MONTHS
from dropload.config.columns import check_column_name
from dropload.core.errors import ConfigError
from dropload.core.names import unpacked_name
from dropload.core.plan import DELIVERY, LOADED_AT, SOURCE_FILE, SOURCE_LINE

_LONGEST = 90
_SPELLED_OUT = str.maketrans(
    {"%": " percent ", "#": " number ", "&": " and ", "'": "", "’": "", "ø": "o", "æ": "ae", "œ": "oe", "ł": "l"}
)
_FILE_NAME = re.compile(r"(?P<stem>.*?)(?P<extension>\.[A-Za-z][A-Za-z0-9]*)?", re.DOTALL)

_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS)
# What differs from one file of a feed to the next. A short number that is part of a word, as in b2b, does not.
_CHANGING = re.compile(
    r"(?P<id>(?<![a-z0-9])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=(?:\d*[a-f]+\d){2})[0-9a-f]{8,})(?![a-z0-9]))"
    rf"|(?P<month>(?<![a-z])(?:{_MONTH}|sept)(?![a-z]))"
    r"|(?P<number>(?:(?<![a-z0-9])(?!\d{1,3}(?!T\d|st|nd|rd|th)[a-z])|(?<=(?<![a-z])[qwh])|(?<=[a-z])(?=\d{4}|\d+$))"
    r"\d+(?:[-_.:T ]\d+)*)",
    re.IGNORECASE | re.ASCII,
)
_ANY_MONTH = "".join(f"[{''.join(sorted({month[place].lower() for month in MONTHS}))}]" for place in range(3))
_WORD_BREAKS = re.compile(r"(?<=[a-z])(?=[A-Z])")


def column_names(sources: Sequence[str]) -> list[str]:
    """Make column names that differ in any letter case. A header that is a good name already has first claim."""
    names = {index: _kept(source) for index, source in enumerate(sources)}
    taken = {SOURCE_FILE, SOURCE_LINE, LOADED_AT, DELIVERY}
    for index in sorted(names, key=lambda index: not names[index]):
        name = stem = names[index] or _cleaned(sources[index], "column") or f"column_{index + 1}"
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{stem}_{number}"
        taken.add(name.lower())
        names[index] = name
    return list(names.values())


def words_of(name: str) -> set[str]:
    """Return the words of a column's name: `unitPrice` and `unit_prices` both have unit and price."""
    words = re.findall("[a-z]+", _WORD_BREAKS.sub("_", name).lower())
    return {*words, *(word.removesuffix("s") for word in words)}


def integration_name(file_name: str) -> str:
    stem = _split(file_name)[0]
    steady = re.sub(r"(?i)(?<=\S)(?:(?<![a-z])[qwh])?\0(?:z|st|nd|rd|th)?(?![a-z])|\0", " ", _CHANGING.sub("\0", stem))
    name = _cleaned(steady, "table")
    return name if len(name) > 1 else _cleaned(stem, "table") or "data"


def steady_part(path: str) -> str:
    """Return what all the files of a feed have in common in their paths."""
    stem, extension = _split(path)
    return re.sub(r"\0[-_.: \0]*", "\0", _CHANGING.sub("\0", stem)).lower() + extension.lower()


def file_patterns(file_name: str) -> list[str]:
    """List globs for this file and its successors, the widest first. None takes a name with a further word."""
    stem, extension = _split(file_name)

    def glob(for_number: Callable[[str], str]) -> str:
        def replaced(found: re.Match[str]) -> str:
            if found["month"]:
                return _ANY_MONTH + ("*" if len(found[0]) > 3 or found[0].lower() == "may" else "")
            return re.sub(r"\w", "?", found[0]) if found["id"] else for_number(found[0])

        return re.sub(r"\*+", "*", _CHANGING.sub(replaced, re.sub(r"[][*]", "?", stem))) + extension

    return list(dict.fromkeys((glob(_any_length), glob(lambda text: re.sub(r"\d", "[0-9]", text)), stem + extension)))


def _any_length(number: str) -> str:
    return "[0-9]*[0-9]" if len(number) > 2 else "[0-9]*"


def _split(file_name: str) -> tuple[str, str]:
    found = _FILE_NAME.fullmatch(unpacked_name(file_name))
    assert found
    return found["stem"], found["extension"] or ""


def _kept(source: str) -> str:
    with suppress(ConfigError):
        check_column_name(source)
        is_camel_case = re.search("[a-z][A-Z]", source)
        return (source if is_camel_case else source.lower())[:_LONGEST]
    return ""


def _cleaned(text: str, prefix: str) -> str:
    plain = unicodedata.normalize("NFKD", text.casefold().translate(_SPELLED_OUT))
    unaccented = "".join(character for character in plain if not unicodedata.combining(character))
    name = "_".join(re.findall("[a-z0-9]+", unaccented))[:_LONGEST]
    return f"{prefix}_{name}" if name[:1].isdigit() else name
