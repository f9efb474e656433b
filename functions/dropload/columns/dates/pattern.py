"""A `java.text.SimpleDateFormat` pattern, taken apart."""

import re
from functools import lru_cache

from msgspec import Struct

from dropload.core.errors import ConfigError

LETTERS = "GyYMLwWDdFEuaHkKhmsSzZX"
HOURS = "HkKh"
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905

# Formats that count from a fixed moment, each with a count of our times. They stand in place of a pattern.
COUNTS = {
    "epoch_seconds": r"[1-9]\d{8,9}",
    "epoch_millis": r"[1-9]\d{11,12}",
    "epoch_micros": r"[1-9]\d{14,15}",
    "excel_serial": r"[1-9]\d{4}",
}
SPACES = "\t\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"

_AS_SPACES = dict.fromkeys(map(ord, SPACES), " ")
_PIECE = re.compile(r"(?P<field>([A-Za-z])\2*)|''|'(?P<quoted>(?:[^']|'')+)'(?!')|[^A-Za-z']")


class PatternField(Struct, frozen=True):
    letter: str  # L is given as M
    count: int
    start: int  # in the pattern

    @property
    def is_number(self) -> bool:
        return self.letter in "yYwWDdFuHkKhmsS" or (self.letter == "M" and self.count < 3)


Token = PatternField | str  # a text stands for itself


@lru_cache(maxsize=1024)
def tokens_of(pattern: str) -> tuple[Token, ...]:
    tokens: list[Token] = []
    position = 0
    while position < len(pattern):
        piece = _PIECE.match(pattern, position)
        if not piece:
            raise ConfigError(f"\"{pattern}\" has a quote that is never closed. Write '' for an apostrophe.")
        if piece["field"]:
            tokens.append(PatternField(piece[0][0].replace("L", "M"), len(piece[0]), position))
        else:
            text = (piece["quoted"] or piece[0]).replace("''", "'").translate(_AS_SPACES)
            tokens.append(f"{tokens.pop()}{text}" if tokens and isinstance(tokens[-1], str) else text)
        position = piece.end()
    return tuple(tokens)


def fields_of(pattern: str) -> list[PatternField]:
    return [] if pattern in COUNTS else [token for token in tokens_of(pattern) if isinstance(token, PatternField)]


def counts_like(text: str) -> list[str]:
    """Name the kind of count, if any, as which the text is a time within a century or two of now."""
    return [name for name, form in COUNTS.items() if re.fullmatch(rf"{form}(?:[.,]\d+)?", text, re.ASCII)]


def date_order(pattern: str) -> str:
    """Return the order of the pattern's day, month and year, such as "dMy"."""
    return "".join(dict.fromkeys(field.letter for field in fields_of(pattern) if field.letter in "yMd"))


def says_utc(pattern: str) -> bool:
    """Return whether the pattern ends in a quoted 'Z', 'UTC' or 'GMT', which Java ignores to take the time as local."""
    last = tokens_of(pattern)[-1]
    return isinstance(last, str) and last.strip() in ("Z", "UTC", "GMT")
