"""The day in a file's name, which `file_name` declares with a Java date pattern in braces."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import cache

from dropload.columns.dates.pattern import MONTHS, WEEKDAYS, PatternField, Token, tokens_of
from dropload.config.model import Integration, Strategy
from dropload.core.errors import ConfigError

DAY = "_day"  # The column that holds each row's day.
TIME_LETTERS = "HhmsSa"

# Braces with other words in them, or with only digits and wildcards, stand for themselves.
_DATE_BRACES = re.compile(
    r"(?<!\[)\{((?=[^{}]*(?:yy|YY|MM|dd|DD|HH|mm|ss|\b[MdH]\b))(?:[yYMLdDEwHhmsSaTZX\W_]|'[^'{}]*')+?)\}"
)
_NUMBERS = {
    "M": "0[1-9]|1[0-2]",
    "d": "0[1-9]|[12][0-9]|3[01]",
    "H": "[01][0-9]|2[0-3]",
    "h": "0[1-9]|1[0-2]",
    "m": "[0-5][0-9]",
    "s": "[0-5][0-9]",
}
_FIRST_SHORT_YEAR = 1969  # A year of two digits is read as in POSIX.
_SHORT_NAME = 3
_LEAP_YEAR = 2000  # For a piece of a pattern that has no year, such as its last step.


def has_day(integration: Integration) -> bool:
    return bool(date_fields(integration.file_name or ""))


def order_matters(integration: Integration) -> bool:
    """Say whether a file could overwrite the rows of a later one if it were loaded after it."""
    return not (integration.strategy.keeps_files_apart or integration.order_by)


def replaces_its_day(integration: Integration) -> bool:
    """Say whether each file is the snapshot of the day in its name."""
    is_by_day = (integration.partition_by or "").lower() == DAY
    return integration.strategy is Strategy.REPLACE_PARTITIONS and is_by_day and has_day(integration)


def name_for_day(integration: Integration, day: date) -> str:
    """Return `file_name` with the day filled in. Its wildcards stay, and a time becomes `*`."""
    pieces: list[str] = []
    for token in split_pattern(integration.file_name or ""):
        pieces.append(token if isinstance(token, str) else _written(token, day))
    return re.sub(r"\*?\0+\*?", "*", "".join(pieces))


@cache
def split_pattern(pattern: str) -> tuple[Token, ...]:
    """Split a `file_name` into the fields of its date and the glob text between them."""
    tokens: list[Token] = []
    for index, text in enumerate(_DATE_BRACES.split(pattern)):
        tokens += tokens_of(text) if index % 2 else [text]
    return tuple(filter(None, tokens))


@cache
def date_fields(pattern: str) -> tuple[PatternField, ...]:
    return tuple(token for token in split_pattern(pattern) if isinstance(token, PatternField))


def check_date_fields(pattern: str) -> None:
    """Raise ConfigError unless the braces, if there are any, name a day or a month."""
    letters = {field.letter for field in date_fields(pattern)}
    if not letters:
        return
    mistakes = {
        "Write the year as yyyy. In Java, YYYY is the year of the week.": "Y" in letters,
        "Write the day of the month as dd. In Java, DD is the day of the year.": {"D", "M"} <= letters
        and "d" not in letters,
        "Write the month as MM. In Java, mm is the minute, which needs an hour (HH).": "m" in letters
        and not letters & {"H", "h"},
        "Use only yyyy, yy, MM, MMM, MMMM, dd, DDD, EEE, HH, hh, a, mm, ss and SSS, and put other letters in single "
        "quotes, as in {yyyyMMdd'T'HHmm}.": not letters <= {*"yMdDE", *TIME_LETTERS},
        "It needs a year and a month at least, as in {yyyyMM}.": "y" not in letters or not letters & {"M", "D"},
        "Write the hour as HH. In Java, hh runs to 12, and needs AM or PM (a).": "h" in letters and "a" not in letters,
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise ConfigError(f"The braces do not give a file its day. {message} For a brace in a name, write [{{].")


def expression_for(field: PatternField) -> str:
    """Return the regular expression for a field, as one group."""
    if field.letter == "y":
        return "([0-9]{2})" if field.count == 2 else "([1-9][0-9]{3})"
    if names := _names_for(field):
        return f"((?a:{'|'.join(names)}))"
    if field.letter in _NUMBERS:
        return f"({_NUMBERS[field.letter]}{'|[0-9]' if field.count == 1 else ''})"
    return f"([0-9]{{{field.count},{max(field.count, 3)}}})"


def day_time_from(fields: Sequence[PatternField], texts: Sequence[str]) -> datetime | None:
    """Return the time that the matched fields give, or None if it is impossible or they contradict each other."""
    values: dict[str, int] = {}
    for field, text in zip(fields, texts, strict=True):
        value = _value_of(field, text)
        if values.setdefault(field.letter, value) != value:
            return None
    hour = values.get("H", values.get("h", 0) % 12 + 12 * values.get("a", 0))
    try:
        moment = datetime(values.get("y", _LEAP_YEAR), values.get("M", 1), values.get("d", 1), hour)  # noqa: DTZ001
        if "D" in values:
            moment = moment.replace(month=1, day=1) + timedelta(days=values["D"] - 1)
    except (ValueError, OverflowError):
        return None
    actual = {"y": moment.year, "M": moment.month, "d": moment.day, "E": moment.weekday()}
    if any(values.get(letter, value) != value for letter, value in actual.items()):
        return None
    return moment.replace(minute=values.get("m", 0), second=values.get("s", 0), microsecond=values.get("S", 0))


def _names_for(field: PatternField) -> list[str]:
    """Return the English names that a field may hold, or none if it is a number."""
    if field.letter == "a":
        return ["AM", "PM"]
    if field.is_number:
        return []
    names = MONTHS if field.letter == "M" else WEEKDAYS
    return names if field.count > _SHORT_NAME else [name[:_SHORT_NAME] for name in names]


def _value_of(field: PatternField, text: str) -> int:
    if names := _names_for(field):
        index = [name.lower() for name in names].index(text.lower())
        return index + 1 if field.letter == "M" else index
    if field.letter == "y" and field.count == 2:
        return _FIRST_SHORT_YEAR + (int(text) - _FIRST_SHORT_YEAR) % 100
    return int(text[:6].ljust(6, "0") if field.letter == "S" else text)


def _written(field: PatternField, day: date) -> str:
    """Return the field's text for a day. A part of the time is a NUL, which no name holds."""
    if field.letter in TIME_LETTERS:
        return "\0"
    if names := _names_for(field):
        return names[day.month - 1 if field.letter == "M" else day.weekday()]
    year = day.year % 100 if field.count == 2 else day.year
    return str({"y": year, "M": day.month, "d": day.day, "D": day.timetuple().tm_yday}[field.letter]).zfill(field.count)
