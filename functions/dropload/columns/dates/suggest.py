"""Patterns that have the form of a given text. Whether its day exists under each is for the calendar to say."""

import re
from collections.abc import Iterator
from functools import lru_cache

from dropload.columns.dates.names import folded, is_english, names_of
from dropload.columns.dates.pattern import MONTHS, SPACES, WEEKDAYS
from dropload.columns.dates.zone_names import named_zone

_LONGEST = 100
_PIECE = re.compile(
    r"""(?P<time>\d\d?:\d\d?(?P<seconds>:\d\d?(?P<fraction>[.,:]\d{1,9}(?!\d))?)?|(?<=\dT)\d{4}(?P<packed>\d\d)?)
        (?P<half>\ ?(?i:[AP]M)\b)?
        (?:(?P<gap>\ ?)(?P<offset>Z\b|[-+]\d\d:\d\d|[-+]\d{2,4}|GMT[-+]\d\d?:\d\d))?
      |(?P<digits>[0-9]+)|(?P<word>[^\W\d_]+\.?)|.""",
    re.VERBOSE | re.DOTALL,
)
_WORDS = {
    **{word.lower(): "MMMM" for word in MONTHS},
    **{word[:3].lower(): "MMM" for word in MONTHS},
    **{word.lower(): "EEEE" for word in WEEKDAYS},
    **{word[:3].lower(): "EEE" for word in WEEKDAYS},
    "sept": "MMM",
    "ad": "G",
}
_FILLERS = (
    "T",
    "at",
    "of",
    "st",
    "nd",
    "rd",
    "th",
    "Uhr",
    "um",
    "de",
    "à",
    "г",
    "r",
    "年",
    "月",
    "日",
    "년",
    "월",
    "일",
)
# The languages that are tried when a name is not English, commonest first.
_LOCALES = "de fr es it pt nl pl sv da nb fi cs tr ru uk ro hu el id".split()  # noqa: SIM905
_PACKED_DATES = ("yyyyMMdd", "ddMMyyyy", "MMddyyyy")
_PACKED = {
    6: ("ddMMyy", "MMddyy", "yyMMdd"),
    **{8 + len(time): tuple(date + time for date in _PACKED_DATES) for time in ("", "HHmm", "HHmmss", "HHmmssSSS")},
}
_NAMED_MONTH = re.compile(r"[^\W\d_]{3}\.?[-/ ,]*(?:de |\d\d?[.,]? )?\d\d")
_NUMBER = "\0"  # stands for a number whose part is still open


def candidates(text: str, locale: str | None = None) -> tuple[str, ...]:
    if len(text) > _LONGEST or _NUMBER in text:
        return ()
    return _candidates(re.sub("[0-9]", "0", re.sub(f"[{SPACES}]", " ", text)), None if is_english(locale) else locale)


def locales_for(text: str, declared: str | None) -> Iterator[str | None]:
    """Yield the languages in which to look for the text's names, the declared one first. None is English."""
    yield declared
    if len(text) <= _LONGEST and _NAMED_MONTH.search(text):
        yield from (locale for locale in (None, *_LOCALES) if locale != declared)


@lru_cache(maxsize=1024)
def _candidates(shape: str, locale: str | None) -> tuple[str, ...]:
    outline, widths, position = "", [], 0
    while piece := _PIECE.match(shape, position):
        position = piece.end()
        if piece["time"]:
            outline += _time(piece)
        elif piece["digits"]:
            outline += _NUMBER
            widths.append(len(piece[0]))
        elif not piece["word"]:
            outline += piece[0].replace("'", "''")
        elif field := _word(piece[0], locale, month_follows=_has_month(shape[position:], locale)):
            outline += field
        elif length := _zone_length(shape[piece.start() :]):
            outline, position = outline + "z", piece.start() + length
        else:
            return ()
    form = outline.replace("%", "%%").replace(_NUMBER, "%s")
    return tuple(form % fields for fields in _date_fields(widths, "MMM" in outline))


def _word(word: str, locale: str | None, month_follows: bool) -> str | None:
    """Return the pattern for a name or a filler, with the dot after it unless that is part of the name."""
    bare = word.removesuffix(".")
    dot = word[len(bare) :]
    if bare in _FILLERS:
        return f"'{bare}'{dot}" if bare[0].isascii() else word
    if not locale:
        return _WORDS[bare.lower()] + dot if bare.lower() in _WORDS else None
    for letter in "EM" if month_follows else "ME":  # the Spanish mar is Tuesday and March
        if folded(bare) in names_of(locale, letter):
            return letter * 3 + ("" if folded(word) in names_of(locale, letter) else dot)
    return None


def _has_month(text: str, locale: str | None) -> bool:
    return bool(locale and any(word in names_of(locale, "M") for word in re.findall(r"[^\W\d]+", folded(text))))


def _time(piece: re.Match[str]) -> str:
    hour = "hh" if piece["half"] else "HH"
    time = f"{hour}:mm" if ":" in piece["time"] else f"{hour}mm{'ss' if piece['packed'] else ''}"
    time += ":ss" if piece["seconds"] else ""
    time += f"{piece['fraction'][0]}SSS" if piece["fraction"] else ""
    time += piece["half"][:-2] + "a" if piece["half"] else ""
    if offset := piece["offset"]:
        letters = "z" if offset.startswith("GMT") else {1: "XXX", 3: "X", 6: "XXX"}.get(len(offset), "Z")
        time += piece["gap"] + letters
    return time


def _zone_length(text: str) -> int:
    if text.upper().startswith("GMT"):
        return 3
    found = named_zone(text.encode(), None)
    return len(text.encode()[: found[1]].decode()) if found else 0


def _date_fields(widths: list[int], month_is_named: bool) -> list[tuple[str, ...]]:
    if len(widths) == 1 and not month_is_named:
        return [(pattern,) for pattern in _PACKED.get(widths[0], ())]
    if widths == [4, 3] and not month_is_named:
        return [("yyyy", "DDD")]
    orders = ("dy", "yd", "y") if month_is_named else ("dMy", "Mdy", "yMd", "My", "yM")
    readings = []
    for order in orders:
        if len(order) == len(widths):
            year_widths = (2, 4) if "d" in order else (4,)
            pairs = list(zip(order, widths, strict=True))
            if all(width in (year_widths if letter == "y" else (1, 2)) for letter, width in pairs):
                readings.append(tuple(letter * max(width, 2) for letter, width in pairs))
    return readings
