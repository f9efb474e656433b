"""Every list of patterns under which all of a column's values are dates."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.compute as pc

from dropload.columns.arrays import matches, numbers_of, text_bytes
from dropload.columns.convert import Converted
from dropload.columns.dates import check_patterns
from dropload.columns.dates.names import folded, names_of
from dropload.columns.dates.pattern import COUNTS, PatternField, counts_like, date_order, tokens_of
from dropload.columns.dates.suggest import candidates, locales_for
from dropload.core.errors import ConfigError
from dropload.core.scheme import ColumnType
from dropload.inference.trial import Values

Patterns = tuple[str, ...]

_MOST_PATTERNS = 5
_TRIAL_ROWS = 100
_ISO_WITH_DASHES = ("yyyy-MM-dd",)  # no pattern at all would also take 20160823, which may be any number
_WITH_A_TIME = r".*(\d:\d|\dT\d).*|\d{12,}"
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_LIKELY_YEARS = (1950, 2070)  # for a count, which could be any number
_DAY_MICROSECONDS = 86_400 * 10**6


class DateEvidence:
    def __init__(self, locale: str | None) -> None:
        self._locale = locale
        self._latest: dict[Patterns, datetime] = {(): _LONG_AGO}  # for each reading that still fits
        self._count = 0
        self._timed: set[Patterns] = set()
        self.only_digits = True
        self.example = ""
        self.odd_one_out: str | None = None
        self.other_locales: list[str] = []  # in whose language the column would be dates

    @property
    def is_open(self) -> bool:
        return bool(self._latest)

    @property
    def is_settled(self) -> bool:
        """Whether more values could only contradict the one reading that is left, and add nothing to it."""
        return bool(self._count) and len(self._latest) == 1 and not _has_short_year(next(iter(self._latest)))

    def add(self, values: Values) -> None:
        if not self._latest:
            return
        if not self._count and len(values) > _TRIAL_ROWS:  # which spares most columns a pass over the whole block
            self._try(values.first(_TRIAL_ROWS))
        if self._latest:
            self._try(values)
        self._count += len(values)

    def readings(self, now: datetime) -> list[Patterns]:
        """List the simplest readings that fit. 31/01/24 is not taken for a day in 2031 unless nothing else fits."""
        fewest = min(map(len, self._latest), default=0)
        simplest = [patterns for patterns in self._latest if len(patterns) == fewest]
        next_year = now + timedelta(days=366)
        likely = [
            patterns
            for patterns in simplest
            if not (_short_year_first(patterns) and self._latest[patterns] > next_year)
        ]
        return likely or simplest

    def type_under(self, patterns: Patterns) -> ColumnType:
        return ColumnType.TIMESTAMP if patterns in self._timed else ColumnType.DATE

    def future_year(self, patterns: Patterns, now: datetime) -> int | None:
        """Return the last year, if a two-digit one is read as still to come."""
        return self._latest[patterns].year if _has_short_year(patterns) and self._latest[patterns] > now else None

    def _try(self, values: Values) -> None:
        untried, self._latest = list(self._latest.items()), {}
        unread = ""
        while untried:
            patterns, latest = untried.pop(0)
            converted = _read(values, patterns, self._locale)
            if len(converted.bad):
                unread = values.texts[int(converted.bad[0])].as_py()
                extended = _extended(patterns, unread, values.now, self._locale, counts=not self._count)
                untried += [(longer, latest) for longer in extended]
                self._timed.update(extended if patterns in self._timed else ())
                self.odd_one_out = values.odd_one_out(converted, self._count) or self.odd_one_out
                self.example = self.example or unread
            elif COUNTS.keys().isdisjoint(patterns) or _are_likely(converted):
                self._latest[patterns] = max(latest, pc.max(converted.values).as_py())
                if patterns not in self._timed and _has_times(values, patterns, converted):
                    self._timed.add(patterns)
        if self._latest:
            self.only_digits = self.only_digits and bool(matches(values.texts, r"\d+(?:[.,]\d+)?").all())
        elif unread and not self._locale:
            self.other_locales = _locales_of(values, unread)


def order_of(patterns: Patterns) -> str:
    """Return an order such as dmy, from the first pattern whose texts could be read in another order."""
    doubtful = [
        pattern
        for pattern in patterns
        if "yyyy" not in pattern or not ("MMM" in pattern or date_order(pattern) == "yMd")
    ]
    return date_order((doubtful or patterns)[0]).lower() if patterns else ""


def with_every_ordinal(patterns: Patterns) -> Patterns:
    """Add a pattern for every ordinal ending, since files with the 2nd will follow a sample with the 1st."""
    variants = (
        re.sub("'(?:st|nd|rd|th)'", f"'{end}'", pattern) for pattern in patterns for end in ("st", "nd", "rd", "th")
    )
    return tuple(dict.fromkeys(variants))


def _read(values: Values, patterns: Patterns, locale: str | None) -> Converted:
    if not patterns and (np.diff(text_bytes(values.texts)[1]) == len("20160823")).any():
        patterns = _ISO_WITH_DASHES
    return values.read_as(ColumnType.TIMESTAMP, patterns=patterns, locale=locale)


def _are_likely(converted: Converted) -> bool:
    earliest, latest = (time.year for time in pc.min_max(converted.values).as_py().values())
    return bool(_LIKELY_YEARS[0] <= earliest and latest <= _LIKELY_YEARS[1])


def _has_times(values: Values, patterns: Patterns, converted: Converted) -> bool:
    if patterns == ("excel_serial",):
        return bool((numbers_of(converted.values, np.int64) % _DAY_MICROSECONDS).any())
    if not COUNTS.keys().isdisjoint(patterns):
        return True
    is_short = np.diff(text_bytes(values.texts)[1]).max() <= len("2024-01-31")
    return not is_short and bool(matches(values.texts, _WITH_A_TIME).any())


def _has_short_year(patterns: Patterns) -> bool:
    return any("yy" in pattern and "yyyy" not in pattern for pattern in patterns)


def _short_year_first(patterns: Patterns) -> bool:
    return any(date_order(pattern) == "yMd" and "yyyy" not in pattern for pattern in patterns)


def _extended(patterns: Patterns, text: str, now: datetime, locale: str | None, counts: bool = False) -> list[Patterns]:
    """List the ways to add one more pattern, so as to read a text that these patterns do not."""
    if len(patterns) >= _MOST_PATTERNS or not COUNTS.keys().isdisjoint(patterns):
        return []
    one = Values.of([text], now)
    longer: list[Patterns] = [(count,) for count in counts_like(text) if counts and not patterns]
    for pattern in candidates(text, locale):
        # 2024-01 and 2024-001 are as likely to be codes.
        names_a_day = len(date_order(pattern)) == 3 or "MMM" in pattern
        orders = {date_order(other) for other in (*patterns, pattern) if "MMM" not in other}
        if names_a_day and _is_only_a_date(pattern) and pattern not in patterns and not orders >= {"dMy", "Mdy"}:
            with suppress(ConfigError):
                check_patterns((*patterns, pattern))
                if not len(_read(one, (pattern,), locale).bad):
                    longer.append((*patterns, pattern))
    return longer


def _is_only_a_date(pattern: str) -> bool:
    """Return whether reading by the pattern would lose no word or symbol around the date."""
    first, *_, last = (*tokens_of(pattern)[:1], *tokens_of(pattern))
    return isinstance(first, PatternField) and (
        isinstance(last, PatternField) or bool(re.fullmatch(r"\.|[日일]| (Uhr|[гr]\.?)", last))
    )


def _locales_of(values: Values, unread: str) -> list[str]:
    """List the languages in which these values, of which English cannot read one, are dates."""
    texts = values.texts.unique()[: 5 * _TRIAL_ROWS].to_pylist()
    some = Values.of(texts, values.now)
    fitting = [
        locale
        for locale in locales_for(unread, None)
        if locale
        and any(not len(_read(some, patterns, locale).bad) for patterns in _extended((), unread, values.now, locale))
    ]
    words = set(re.findall(r"[^\W\d]+", folded(" ".join(texts))))
    usual = {locale: len(words & names_of(locale, "M", cut=False).keys()) for locale in fitting}
    return [locale for locale in fitting if usual[locale] == max(usual.values())]
