"""Reading a column of texts under one pattern, into the parts of dates as they were written."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from dropload.columns.arrays import Bytes, Integers, Mask, present, text_bytes
from dropload.columns.dates.cursor import TextCursor
from dropload.columns.dates.names import folded, is_english, names_of
from dropload.columns.dates.pattern import HOURS, MONTHS, WEEKDAYS, PatternField, Token, says_utc, tokens_of
from dropload.columns.dates.zone_names import LONGEST_ZONE, UTC, WrittenZone, zone_reader

_NANOSECONDS = 10 ** np.arange(9, -1, -1, dtype=np.int32)  # in the last place, by the number of digits

_WORDS = {  # the part that each gives, its words, and the value of the first
    "M": ("M", tuple(MONTHS), 1),
    "E": ("u", tuple(WEEKDAYS), 1),
    "a": ("a", ("AM", "PM"), 0),
    "G": ("G", ("BC", "AD"), 0),
}
_SEPTEMBER = 9
_ACCENT_BYTES = 16  # by which a name as written may be longer than it is folded
_MOST_DIGITS = 9

_WIDTHS = {"y": (2, 4), "D": (3,), "S": tuple(range(1, 10))} | dict.fromkeys("MdHkms", (2,))
_OFFSETS = {  # the lowest bytes and their spread, by the number of X
    1: (b"+00", bytes((2, 9, 9))),
    2: (b"+0000", bytes((2, 9, 9, 5, 9))),
    3: (b"+00:00", bytes((2, 9, 9, 0, 5, 9))),
}


class Parts(Struct):
    fits: Mask  # the rows that have the pattern's form; in the others every number is arbitrary
    numbers: dict[str, Integers] = field(default_factory=dict)  # by pattern letter; E is given as u, S in nanoseconds
    short_year: Mask | None = None
    timed: Mask | bool = False  # whether an hour was written
    zones: Sequence[WrittenZone | None] = (None,)  # None: the integration's
    zone_index: Integers | None = None  # None: the first zone in every row
    east: Integers | None = None  # each row's offset in seconds, beyond its zone's

    def add(self, letter: str, values: Integers) -> None:
        if letter in self.numbers:
            self.fits &= self.numbers[letter] == values
        self.numbers[letter] = values


def nanoseconds(fraction: Integers, digits: Bytes | int) -> Integers:
    scaled: Integers = fraction * _NANOSECONDS.take(digits)
    return scaled


def scan(texts: pa.Array, pattern: str, timezone: str | None, locale: str | None) -> Parts:
    """Read a whole column by any pattern, token by token. This is the general path."""
    cursor = TextCursor(texts)
    tokens = tokens_of(pattern.strip())
    parts = Parts(np.ones(len(texts), np.bool_), zones=(UTC if says_utc(pattern) else None,))
    for before, token, after in zip(("", *tokens), tokens, (*tokens[1:], ""), strict=False):
        if not cursor.alive.any():
            break
        if isinstance(token, str):
            cursor.literal(token)
        elif token.is_number:
            _number(cursor, parts, token, _is_number(before), _is_number(after))
        elif token.letter in _WORDS:
            parts.add(_WORDS[token.letter][0], _name(cursor, token.letter, after, locale))
        else:
            cursor.skip_blanks()
            parts.zone_index, parts.zones = cursor.distinct(LONGEST_ZONE, zone_reader(token, timezone))
    parts.fits &= cursor.finish()
    parts.timed = any(letter in parts.numbers for letter in HOURS)
    return parts


def _name(cursor: TextCursor, letter: str, after: Token, locale: str | None) -> Integers:
    """Read the name of a month, weekday, half of the day or era, and return its number."""
    if locale and not is_english(locale) and letter != "G":
        return _foreign_name(cursor, names_of(locale, letter), isinstance(after, str) and after.startswith("."))
    _, words, first = _WORDS[letter]
    numbers = cursor.word(words) + first
    if letter == "M" and (_is_number(after) or (isinstance(after, str) and not after.startswith(("t", "T")))):
        cursor.optional(b"tT", (numbers == _SEPTEMBER) & cursor.follows(b"pP"))
    return numbers


def _foreign_name(cursor: TextCursor, names: Mapping[str, int], dot_follows: bool) -> Integers:
    def longest_name(piece: bytes) -> tuple[int, int] | None:
        text = piece.decode(errors="ignore")
        for length in range(len(text), 0, -1):
            if (name := folded(text[:length])) in names and not (dot_follows and name.endswith(".")):
                return names[name], len(text[:length].encode())
        return None

    numbered = any(character.isdigit() for name in names for character in name)
    most = _ACCENT_BYTES + max(len(name.encode()) for name in names)
    index, numbers = cursor.distinct(most if numbered else cursor.before_a_digit(most), longest_name)
    return np.array(numbers or [0], np.int32).take(index)


def _is_number(token: Token) -> bool:
    return isinstance(token, PatternField) and token.is_number


def _number(cursor: TextCursor, parts: Parts, field: PatternField, follows_number: bool, precedes_number: bool) -> None:
    if not precedes_number and not follows_number:
        cursor.skip_blanks()
    value, count = cursor.digits(min(field.count, _MOST_DIGITS) if precedes_number else _MOST_DIGITS)
    if field.letter in "yY":
        short = (count == 2) & (field.count <= 2)
        cursor.alive &= short | (count == 4)
        parts.short_year = short if field.count <= 2 else None
    elif (follows_number or precedes_number) and field.count > 1:
        # Java would take 130 under HHmm for 13:00, and 1030 under Hmm for 01:30.
        cursor.alive &= count == field.count
    else:
        cursor.alive &= count > 0
    parts.add(field.letter, nanoseconds(value, count) if field.letter == "S" else value)


class Template(NamedTuple):
    lowest: Bytes  # the byte that each place may hold, as a column
    spread: Bytes
    places: dict[str, range]  # by pattern letter
    zone: WrittenZone | None
    offset: range | None  # the places of +01:00, +0100 or +01


@lru_cache(maxsize=1024)
def template_of(pattern: str) -> Template | None:
    lowest, spread, places, offset = b"", b"", {}, None
    for token in tokens_of(pattern.strip()):
        if isinstance(token, str):
            if any(character.isdigit() for character in token):
                return None
            lowest += token.encode()
            spread += bytes(len(token.encode()))
        elif token.count in _WIDTHS.get(token.letter, ()) and token.letter not in places:
            places[token.letter] = range(len(lowest), len(lowest) + token.count)
            lowest += b"0" * token.count
            spread += b"\x09" * token.count
        elif token.letter == "X" and not offset:
            offset = range(len(lowest), len(lowest) + len(_OFFSETS[token.count][0]))
            lowest += _OFFSETS[token.count][0]
            spread += _OFFSETS[token.count][1]
        else:
            return None
    zone = UTC if says_utc(pattern) else None
    lowest_column, spread_column = (np.frombuffer(bound, np.uint8)[:, None] for bound in (lowest, spread))
    return Template(lowest_column, spread_column, places, zone, offset)


def read_fixed(texts: pa.Array, template: Template) -> Parts:
    """Read texts of one width, all digits and literals, as a matrix of bytes. This is the fast path."""
    width = len(template.lowest)
    data, offsets = text_bytes(texts)
    right_width = np.diff(offsets) == width
    if right_width.all():
        rows = data.reshape(-1, width)
    elif right_width.any():
        windows = np.ndarray(len(data) - width + 1, f"V{width}", data, strides=1)
        rows = windows[offsets[:-1] * right_width].view(np.uint8).reshape(-1, width)
    else:
        return Parts(right_width)
    matrix = np.ascontiguousarray(rows.T) - template.lowest
    fits = np.logical_and.reduce(matrix <= template.spread) & right_width & present(texts)
    parts = Parts(fits, timed=not template.places.keys().isdisjoint(HOURS), zones=(template.zone,))
    for letter, places in template.places.items():
        value = matrix[places[0]].astype(np.int32)
        for place in places[1:]:
            value *= 10
            value += matrix[place]
        parts.numbers[letter] = nanoseconds(value, len(places)) if letter == "S" else value
    if template.offset:
        _add_offsets(parts, matrix[template.offset.start : template.offset.stop])
    if len(template.places.get("y", ())) == 2:
        parts.short_year = parts.fits
    return parts


def _add_offsets(parts: Parts, matrix: Bytes) -> None:
    """Add the UTC offsets to `parts`. The matrix's first row is 0 for a plus, 1 for a comma and 2 for a minus."""
    hours = matrix[1].astype(np.int32) * 10 + matrix[2]
    parts.fits &= (matrix[0] != 1) & (hours < 24)
    minutes = matrix[-2] * np.uint8(10) + matrix[-1] if len(matrix) > len("+01") else 0
    seconds = (hours * 60 + minutes) * 60 * (1 - matrix[0].astype(np.int32))
    parts.zones, parts.east = (UTC,), seconds
