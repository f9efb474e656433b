"""Patterns that Java would take and then misread, refused when the config is read."""

import re
from collections.abc import Iterator
from itertools import combinations

from dropload.columns.dates.pattern import COUNTS, HOURS, LETTERS, PatternField, Token, fields_of, tokens_of
from dropload.core.errors import ConfigError, did_you_mean

_STRFTIME = {
    "Y": "yyyy", "y": "yy", "m": "MM", "b": "MMM", "B": "MMMM", "d": "dd", "e": "d", "j": "DDD", "a": "EEE",
    "A": "EEEE", "H": "HH", "I": "hh", "p": "a", "M": "mm", "S": "ss", "f": "SSSSSS", "z": "Z", "Z": "z",
    "F": "yyyy-MM-dd", "T": "HH:mm:ss",
}  # fmt: skip
_SQL = {"HH24": "HH", "HH12": "hh", "MI": "mm", "MONTH": "MMMM", "MON": "MMM", "Mon": "MMM", "AM": "a", "PM": "a"}
_SQL_WORD = re.compile(f"'[^']*'|{'|'.join(_SQL)}")
_DIRECTIVE = re.compile(f"%-?([{''.join(_STRFTIME)}])|[A-Za-z]+")


def check_patterns(patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        if pattern not in COUNTS:
            _check_syntax(pattern)
            _check_letters(pattern)
    for one, other in combinations(patterns, 2):
        if _read_one_text_two_ways(one, other):
            raise ConfigError(
                f'"{one}" and "{other}" read the same text as different days, so some dates would load wrong. Keep '
                f'only "{one}" or only "{other}"; a column can have a date_format of its own.'
            )


def _check_syntax(pattern: str) -> None:
    if pattern.lower().startswith(("epoch", "excel", "unix")):
        raise ConfigError(f'"{pattern}" is not one of {", ".join(COUNTS)}.{did_you_mean(pattern, COUNTS)}')
    if sum(bool(found[1]) for found in _DIRECTIVE.finditer(pattern)) > 1:
        java = _DIRECTIVE.sub(lambda found: _STRFTIME[found[1]] if found[1] else f"'{found[0]}'", pattern)
        raise ConfigError(f'"{pattern}" is a strftime format, and dropload takes Java patterns. Write "{java}".')


def _check_letters(pattern: str) -> None:
    """Raise one ConfigError for all wrong letters. They are mended one at a time, since one can hide another."""
    mended = _SQL_WORD.sub(lambda word: _SQL.get(word[0], word[0]), pattern)
    reasons = ["there are words of SQL's date formats"] if mended != pattern else []
    while mistake := next(_mistakes(mended), None):
        field, replacement, reason = mistake
        mended = mended[: field.start] + replacement + mended[field.start + field.count :]
        reasons.append(reason)
    if not fields_of(mended):
        raise ConfigError(
            f'"{pattern}" has no letters for the parts of a date. Write a pattern such as "dd/MM/yyyy"; ISO 8601 '
            "needs none."
        )
    if reasons:
        raise ConfigError(f'In "{pattern}", {"; ".join(dict.fromkeys(reasons))}. Write "{mended}".')


def _mistakes(pattern: str) -> Iterator[tuple[PatternField, str, str]]:
    fields = fields_of(pattern)
    letters = "".join(field.letter for field in fields)
    yield from _unknown_letters(pattern)
    for index, field in enumerate(fields):
        after_hour = index > 0 and letters[index - 1] in HOURS
        if field.letter == "M" and field.is_number and after_hour:
            month_elsewhere = letters.count("M") + letters.count("m") > 1 and "m" not in letters[index:][:2]
            if pattern[field.start - 1] == ":" or (month_elsewhere and not re.search(f"[{HOURS}]m", letters)):
                yield field, "m" * field.count, "M is the month, and minutes are m"
        in_a_date = "M" not in letters and bool(set(letters) & set("yYdD"))
        if field.letter == "m" and in_a_date and not after_hour and letters[index + 1 : index + 2] != "s":
            yield field, "M" * field.count, "m is minutes, and the month is M"
    lone = {
        "Y": ("w" not in letters, "y", "Y is the year of a week number, which is wrong around New Year"),
        "D": ("M" in letters, "d", "D is the day of the year, and the day of the month is d"),
        "h": ("a" not in letters, "H", "h is a 12-hour clock, which needs a for AM or PM"),
        "K": ("a" not in letters, "H", "K is a 12-hour clock, which needs a for AM or PM"),
        "S": ("s" not in letters and "mS" in letters, "s", "S is a fraction of a second, and seconds are s"),
    }
    for field in fields:
        if field.letter in lone and lone[field.letter][0]:
            _, letter, reason = lone[field.letter]
            yield field, letter * (field.count if letter == "y" else min(field.count, 2)), reason


def _unknown_letters(pattern: str) -> Iterator[tuple[PatternField, str, str]]:
    meant = {"A": "a", "t": "a", "f": "S", "n": "S", "x": "X"}  # as other date libraries write them
    for field in fields_of(pattern):
        if field.letter == "X" and field.count > 3:
            yield field, "XXX", "X stands at most three times"
        elif field.letter not in LETTERS:
            word = re.compile(r"[A-Za-z]+").match(pattern, field.start)
            start = len(pattern[: field.start].rstrip(LETTERS))
            assert word
            if field.letter in meant and set(pattern[start : word.end()]) == {field.letter}:
                yield field, meant[field.letter] * field.count, f"{field.letter} is not a Java pattern letter"
                continue
            if pattern[start : word.end()] in ("GMT", "UTC"):  # in quotes it would be passed over, not obeyed
                yield PatternField("z", 3, start), "z", "a zone's name is z"
                continue
            if field.letter != "T":
                field = PatternField(field.letter, word.end() - start, start)
            text = pattern[field.start : field.start + field.count]
            yield field, f"'{text}'", f"{text} is not made of pattern letters, so it needs quotes"


def _read_one_text_two_ways(*patterns: str) -> bool:
    if not COUNTS.keys().isdisjoint(patterns):
        return all(pattern in COUNTS or re.fullmatch("[yMdDHms]+", pattern) for pattern in patterns)
    one, other = map(tokens_of, patterns)
    if len(one) != len(other) or not all(map(_take_the_same_text, one, other)):
        return False
    return any(
        isinstance(token, PatternField)
        and isinstance(other_token, PatternField)
        and token.letter == "d" != other_token.letter
        for token, other_token in zip(one, other, strict=True)
    )


def _take_the_same_text(one: Token, other: Token) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return isinstance(one, str) and isinstance(other, str) and one.strip() == other.strip()
    if one.letter != other.letter and any(field.letter in "yY" and field.count > 2 for field in (one, other)):
        return False
    if one.is_number or other.is_number:
        return one.is_number and other.is_number
    return one.letter == other.letter or {one.letter, other.letter} <= set("zZX")
