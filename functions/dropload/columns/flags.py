"""What each block of a column showed that can be judged only at the end of the file, and that judgement."""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct, field

from dropload.columns.arrays import Mask
from dropload.columns.codes import ValueCode
from dropload.columns.dates.pattern import counts_like
from dropload.core.problems import Message, Problem, column_edit

OTHER_MARK = {".": ",", ",": "."}

_LONGEST_SHOWN = 60


class Sign(Enum):
    DECIMAL_POINT = auto()  # 12.5 or 1,234,567
    DECIMAL_COMMA = auto()  # 12,5 or 1.234.567
    POINT_OR_THOUSANDS = auto()  # 1.234, read as a fraction
    REPEATED_TIME = auto()
    FINER_THAN_MICROSECONDS = auto()
    COARSER_EPOCH = auto()  # a count that is in January 1970 as declared, and in our times in a coarser unit
    LIKELY_EPOCH = auto()


Signs = Mapping[Sign | str, Mask]  # The rows that show each sign. A text stands for a currency.


class Sighting(NamedTuple):
    place: int  # of the first: its row in the block, until `Flags.placed` makes that a line
    text: str
    times: int


class Flags(Struct, frozen=True):
    """Per block: `total = total.merge(converted.flags.placed(line_of_row))`. Empty flags are false."""

    seen: Mapping[Sign | str, Sighting] = field(default_factory=dict)  # a text is a currency's sign

    @classmethod
    def of(cls, signs: Signs, text_at: Callable[[int], str]) -> "Flags":
        seen: dict[Sign | str, Sighting] = {}
        for sign, rows in signs.items():
            if times := int(np.count_nonzero(rows)):
                first = int(rows.argmax())
                seen[sign] = Sighting(first, text_at(first).strip(), times)
        return cls(seen)

    def __bool__(self) -> bool:
        return bool(self.seen)

    @property
    def currencies(self) -> list[str]:
        """Return the signs that amounts carried, by first appearance. A file with more than one fails."""
        return sorted((sign for sign in self.seen if isinstance(sign, str)), key=self.seen.__getitem__)

    def placed(self, place_of: Callable[[int], int]) -> "Flags":
        return Flags({sign: first._replace(place=int(place_of(first.place))) for sign, first in self.seen.items()})

    def merge(self, other: "Flags") -> "Flags":
        """Merge in any order. The lowest place stays first."""
        seen = {**self.seen, **other.seen}
        for sign in self.seen.keys() & other.seen.keys():
            seen_here, seen_in_other = self.seen[sign], other.seen[sign]
            seen[sign] = min(seen_here, seen_in_other)._replace(times=seen_here.times + seen_in_other.times)
        return Flags(seen)


class Judgement(NamedTuple):
    problems: list[Problem]  # each fails the whole file
    notes: list[str]


def judge(flags: Flags, comma_separated: bool, column: str, timezone: ZoneInfo) -> Judgement:
    notes = {
        Sign.REPEATED_TIME: f"in the hour that the clocks of {timezone.key} repeat; the later instant was taken",
        Sign.FINER_THAN_MICROSECONDS: "finer than a microsecond; the further digits were dropped",
    }
    return Judgement(
        [
            message.problem(code.value, line=culprit.place, column=column, value=_shown(culprit))
            for code, culprit, message in _faults(flags, comma_separated)
        ],
        [_note(flags.seen[sign], column, note) for sign, note in notes.items() if sign in flags.seen],
    )


def _faults(flags: Flags, comma_separated: bool) -> Iterator[tuple[ValueCode, Sighting, Message]]:
    point, comma, unsure = map(flags.seen.get, (Sign.DECIMAL_POINT, Sign.DECIMAL_COMMA, Sign.POINT_OR_THOUSANDS))
    currencies = [flags.seen[sign] for sign in flags.currencies]
    if len(currencies) > 1:
        message = Message(
            f"This column has two currencies: line {currencies[0].place} has {_shown(currencies[0])}.",
            "Give the currency a column of its own.",
        )
        *rarer, usual = sorted(currency.times for currency in currencies)
        is_one_slip = sum(rarer) == 1 < usual
        if not is_one_slip:
            message = message.plus(
                Message("", "", "Or have this one declared as STRING.", column_edit("type", "STRING"))
            )
        yield ValueCode.MIXED_CURRENCIES, currencies[1], message
    elif comma and (other := point or unsure):
        earlier, culprit = sorted((comma, other))
        one_mark = Message("", "Write every number with the same decimal mark.", "`decimal` can then state it.")
        remedy = one_mark if point else two_readings(other.text)
        message = Message(f"This column has both points and commas: line {earlier.place} has {_shown(earlier)}.").plus(
            remedy
        )
        yield ValueCode.MIXED_DECIMAL_MARKS, culprit, message
    # Money seldom has three decimals, so €1.234 is in doubt whatever separates the columns.
    elif unsure and not point and (currencies or not comma_separated):
        yield ValueCode.AMBIGUOUS_NUMBER, unsure, two_readings(unsure.text)
    if (count := flags.seen.get(Sign.COARSER_EPOCH)) and Sign.LIKELY_EPOCH not in flags.seen:
        message = Message(
            "Every time in this column falls in January 1970, so it counts a larger unit than is expected.",
            "Export it as before.",
            f'Or have `date_format` set to "{counts_like(count.text)[0]}".',
            column_edit("date_format", counts_like(count.text)[0]),
        )
        yield ValueCode.WRONG_EPOCH_UNIT, count, message


def two_readings(text: str) -> Message:
    whole, fraction = re.split(r"(?<=\d)[.,](?=\d)", text, maxsplit=1)
    mark = text[len(whole)]
    return Message(
        f"{text} could be {whole}{fraction} with a thousands mark, or a thousandth of that with a decimal mark.",
        "Write the numbers without thousands marks, or say which is meant.",
        f'Have `decimal` set to "{OTHER_MARK[mark]}" for the first or "{mark}" for the second.',
    )


def _note(first: Sighting, column: str, what: str) -> str:
    count = f"1 time in `{column}` is" if first.times == 1 else f"{first.times:,} times in `{column}` are"
    return f"{count} {what} (first on line {first.place}: {_shown(first)})."


def _shown(sighting: Sighting) -> str:
    return sighting.text[:_LONGEST_SHOWN]
