"""Splitting the text of a search into terms, and recognising the dates and times among them."""

import re
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = f"(?:{'|'.join([*_MONTHS, 'sept', *(month[:3] for month in _MONTHS)])})"
_DAY, _YEAR = "(?:0?[1-9]|[12][0-9]|3[01])", "[0-9]{4}"
_SPELT_DATE = rf"{_DAY}\s+{_MONTH}(?:,?\s+{_YEAR})?|{_MONTH}\s+{_DAY}(?:,?\s+{_YEAR})?|{_MONTH}\s+{_YEAR}"
_ISO_DATE = rf"{_YEAR}-[0-9]{{2}}(?:-[0-9]{{2}})?"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?"
_OFFSET = "[+-][0-9]{2}:[0-9]{2}"
# Phones and word processors curl the quotes that people type.
_TERM = re.compile(
    rf'["“”„«»]([^"“”„«»]+)["“”„«»]|({_SPELT_DATE}|{_ISO_DATE}|{_CLOCK}\s+{_OFFSET}),?(?!\S)|(\S+)', re.IGNORECASE
)
_MOMENT = re.compile(
    rf"(?:(?P<date>{_SPELT_DATE}|{_ISO_DATE})(?:,?\s+|T|,?$))?(?:(?P<clock>{_CLOCK})\s*(?P<offset>{_OFFSET})?)?",
    re.IGNORECASE,
)


class Term(NamedTuple):
    """One thing that a row must hold: a word, a quoted phrase, or a date such as 22 Aug 2026."""

    text: str
    # For a date or time, the LIKE pattern that finds it in a value such as " 2026-08-22 09:05:00.000000+02:00".
    moment_pattern: str | None


def terms_of(text: str) -> list[Term]:
    written = (phrase or moment or word for phrase, moment, word in _TERM.findall(text))
    return [Term(term, _moment_pattern(term)) for term in written]


def _moment_pattern(text: str) -> str | None:
    found = _MOMENT.fullmatch(text)
    if not found:
        return None
    parts = [_date_pattern(found["date"])] if found["date"] else []
    if found["clock"]:
        hour, _, rest = found["clock"].partition(":")
        # The warehouses write different numbers of zeros after a fraction of a second.
        rest = rest.rstrip("0").rstrip(".") if "." in rest else rest
        parts.append(f"{hour:0>2}:{rest}")
    # The leading space keeps 09:05 from being found in 10:09:05.
    return f"% {' '.join(parts)}%{found['offset'] or ''}"


def _date_pattern(written: str) -> str:
    """Rewrite a date as year-month-day, with wildcards for a year or day that it leaves out."""
    if "-" in written:
        return written
    year, month, day = "____", 0, "__"
    for word in re.findall(r"\w+", written.casefold()):
        if not word.isdigit():
            month = next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(word)), 0)
        elif len(word) == len(year):
            year = word
        else:
            day = word.zfill(2)
    return f"{year}-{month:02}-{day}"
