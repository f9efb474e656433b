"""The names of months and days in other languages than English, from the Unicode CLDR."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from dropload.core.errors import ConfigError

if TYPE_CHECKING:
    from babel import Locale

_STEM = 3
_UNMARKED = dict.fromkeys(range(0x300, 0x370)) | {ord("\N{LATIN SMALL LETTER DOTLESS I}"): "i"}
_OLDER_MONTHS = {"de": {"mrz": 3}}  # as Windows and Excel write it


def check_locale(name: str) -> None:
    if not is_english(name):
        _locale(name)


def is_english(locale: str | None) -> bool:
    return locale in (None, "en", "en_US", "en-US")


def folded(text: str) -> str:
    """Remove letter case and accents, which exports often lose."""
    return unicodedata.normalize("NFKD", text.casefold()).translate(_UNMARKED)


@cache
def names_of(locale: str, letter: str, *, cut: bool = True) -> Mapping[str, int]:
    """Return the number of each folded name, for the pattern letter M, E or a.

    A name's last dot may be left out and, if `cut`, all but its first three letters.
    """
    data = _locale(locale)
    if letter == "a":
        periods = data.day_periods["format"]["abbreviated"]
        return _numbered(
            (name, index) for index, key in enumerate(("am", "pm")) for name in (key, periods.get(key, key))
        )
    table, shift = (data.months, 0) if letter == "M" else (data.days, 1)
    names = [
        (name, number + shift)
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in table[context][width].items()
    ]
    stems = _numbered((name[:_STEM], number) for name, number in names if cut and name[:_STEM].isalpha())
    older = _OLDER_MONTHS.get(data.language, {}) if letter == "M" else {}
    return older | stems | _numbered(names)


def _numbered(names: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Map each folded name to its number, leaving out a name with two meanings, such as the French jui."""
    meanings = defaultdict(set)
    for name, number in names:
        meanings[folded(name)].add(number)
        meanings[folded(name).removesuffix(".")].add(number)
    return {name: numbers.pop() for name, numbers in meanings.items() if len(numbers) == 1}


def _locale(name: str) -> "Locale":
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise ConfigError(f"'{name}' is not a language's code, such as fr, de or pt-BR.") from None
