"""Telling a renamed column from a new one, by its name, its place and its values."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from statistics import median

from dropload.core.scheme import Column, ColumnType
from dropload.inference.continuity import Jump, jump_between, rows_with_the_same_key
from dropload.inference.decide import Choice
from dropload.reading.rules.header import fold, sources_of

# No one kind of evidence is enough by itself, except a like name or the very same values.
_ENOUGH, _BEYOND_DISPUTE = 0.7, 1.5
_LEAD = 0.15  # The best match must be this much better than any other for either column.
_SAME_VALUES, _LIKE_VALUES, _NO_VALUES, _UNLIKE_VALUES = 1.0, 0.3, 0.1, -0.3
_BY_NEIGHBOURS = (0.0, 0.35, 0.45)  # For none, one and both of its neighbours in common.
_FAMILIES = (
    (ColumnType.INTEGER, ColumnType.NUMERIC, ColumnType.FLOAT),
    (ColumnType.DATE, ColumnType.TIMESTAMP, ColumnType.DATETIME),
)
_FEWEST_TELLING_VALUES = 3
_SAME_WORDS = 0.9  # The likeness of names that differ only in spelling, order or abbreviation.
_A_BREAK = 1 / 3  # Numbers that jump by more than this have more than doubled or halved.
_CLOSEST_NUMBERS = 0.2  # For the column whose numbers carry on, where those of another do not.


@dataclass(eq=False, kw_only=True)
class _Match:
    """The evidence that a gone column has become a new one."""

    column: Column
    choice: Choice
    by_name: float
    by_values: float
    by_place: float = 0
    by_contest: float = 0  # How it fares against the other columns that could follow the gone one.

    @property
    def score(self) -> float:
        return self.by_name + self.by_values + self.by_place + self.by_contest

    @property
    def could_follow(self) -> bool:
        has_place_and_values = self.by_place > 0 and self.by_values > _NO_VALUES and self.by_name >= 0
        return has_place_and_values or self.score >= _ENOUGH

    def overlaps(self, other: "_Match") -> bool:
        return self.column is other.column or self.choice is other.choice


def find_renames(
    gone: Sequence[Column],
    new: Sequence[Choice],
    *,
    order_before: Sequence[str],
    order_now: Sequence[Choice],
    known: Mapping[str, Choice],
    values_before: Mapping[str, Choice],
) -> dict[str, Choice]:
    """Return the new column that each gone one has become, where the evidence is clear.

    `known` holds the file's columns that are declared, and `values_before` those of an earlier file, both by name.
    """
    rows = rows_with_the_same_key(values_before, known) if gone and new else []
    renames: dict[str, Choice] = {}
    matches = [
        _Match(
            column=column,
            choice=choice,
            by_name=_name_score(column, choice),
            by_values=_value_score(column, values_before.get(column.name), choice),
        )
        for column in gone
        for choice in new
    ]

    def jump_of(match: _Match) -> Jump | None:
        before = values_before.get(match.column.name)
        return jump_between(before, match.choice, rows) if before else None

    while matches:
        name_of = {id(choice): name for name, choice in {**known, **renames}.items()}
        now = [name_of.get(id(choice), f"\0{id(choice)}") for choice in order_now]
        for match in matches:
            match.by_place = _place_score(match.column.name, order_before, f"\0{id(match.choice)}", now)
            match.by_contest = 0
        for _, of_one_column in groupby(matches, lambda match: match.column.name):
            _hold_contest(list(of_one_column), jump_of)
        ranked = sorted(matches, key=lambda match: match.score, reverse=True)
        if not (best := next((match for match in ranked if _is_clear(match, matches)), None)):
            break
        renames[best.column.name] = best.choice
        matches = [match for match in matches if not match.overlaps(best)]
    return renames


def find_renames_by_older_file(
    gone: Sequence[Column], new: Sequence[Choice], older_values: Callable[[], Mapping[str, Choice]]
) -> dict[str, Choice]:
    """Return the renames that an odd last file has hidden: the old name is kept, and so are an older file's values."""
    matches = (_Match(column=column, choice=choice, by_name=0, by_values=0) for column in gone for choice in new)
    by_name = [match for match in matches if _keeps_every_word(match) and _name_score(match.column, match.choice) > 0]
    older = older_values() if by_name else {}
    proven = [
        match
        for match in by_name
        if _value_score(match.column, older.get(match.column.name), match.choice) == _SAME_VALUES
    ]
    return {match.column.name: match.choice for match in proven if sum(map(match.overlaps, proven)) == 1}


def _hold_contest(matches: Sequence[_Match], jump_of: Callable[[_Match], Jump | None]) -> None:
    """Rule out the doubtful among several possible successors of one column, since a like name does not decide."""
    candidates = [match for match in matches if match.could_follow]
    if len(candidates) < 2 or any(match.by_name >= _SAME_WORDS for match in candidates):
        return
    jumps = {match: jump_of(match) for match in candidates}
    beaten = [
        match for match in candidates if any(_carries_on_better(jumps[rival], jumps[match]) for rival in candidates)
    ]
    left = [match for match in candidates if match not in beaten]
    for match in beaten:
        match.by_contest = -math.inf
    if len(left) == 1:
        left[0].by_contest = _CLOSEST_NUMBERS
        return
    for match in left:
        jump = jumps[match]
        is_old_name_and_more = _keeps_every_word(match) and not (jump and jump.size > _A_BREAK)
        as_likely = (rival for rival in left if rival is not match and rival.by_values >= match.by_values - _LEAD)
        if not is_old_name_and_more and any(rival.by_place >= match.by_place for rival in as_likely):
            match.by_contest = -math.inf


def _carries_on_better(jump: Jump | None, other: Jump | None) -> bool:
    """Say whether the first column's numbers clearly are the closer. An average shows only a break."""
    if not jump or not other or jump.size > _A_BREAK:
        return False
    if other.size > _A_BREAK:
        return jump.size <= 0.75 * other.size
    return jump.is_by_key and other.is_by_key and 3 * jump.size < other.size


def _keeps_every_word(match: _Match) -> bool:
    new = _words(match.choice.evidence.source)
    olds = map(_words, sources_of(match.column))
    return any(old and all(any(_is_same_word(word, other) for other in new) for word in old) for old in olds)


def _is_clear(match: _Match, matches: Sequence[_Match]) -> bool:
    if match.score < _ENOUGH:
        return False
    rivals = [other for other in matches if other is not match and other.overlaps(match)]
    # If the name points to one column and the values to another, a wrong guess would mix two things in one column.
    is_disputed = any(rival.score >= _ENOUGH and rival.by_values > match.by_values for rival in rivals)
    has_lead = all(match.score - rival.score >= _LEAD for rival in rivals)
    return has_lead and (match.score >= _BEYOND_DISPUTE or not is_disputed)


def _place_score(old: str, before: Sequence[str], new: str, now: Sequence[str]) -> float:
    if old not in before:
        return 0
    if _place_among_changed(old, before, now) == _place_among_changed(new, now, before):
        return _BY_NEIGHBOURS[2]

    def neighbours(name: str, order: Sequence[str]) -> tuple[str, str]:
        padded = ["", *order, ""]
        return padded[padded.index(name) - 1], padded[padded.index(name) + 1]

    shared = sum(
        old_neighbour == new_neighbour
        for old_neighbour, new_neighbour in zip(neighbours(old, before), neighbours(new, now), strict=True)
    )
    return _BY_NEIGHBOURS[shared]


def _place_among_changed(name: str, order: Sequence[str], other_order: Sequence[str]) -> tuple[str, int, str, int]:
    """Return the nearest column on each side that both files have, and how far away it is."""
    padded, kept = ["", *order, ""], {"", *other_order}
    place = padded.index(name)
    left = next(index for index in reversed(range(place)) if padded[index] in kept)
    right = next(index for index in range(place + 1, len(padded)) if padded[index] in kept)
    return padded[left], place - left, padded[right], right - place


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _name_score(column: Column, choice: Choice) -> float:
    return max(_likeness(_words(source), _words(choice.evidence.source)) for source in sources_of(column))


def _likeness(old: Sequence[str], new: Sequence[str]) -> float:
    if not old or not new:
        return 0
    if "".join(old) == "".join(new):
        return 1.5
    old_numbers, new_numbers = ([word for word in words if word.isdigit()] for words in (old, new))
    if old_numbers and new_numbers and old_numbers != new_numbers:
        return -math.inf  # The sales of 2024 are not those of 2023 under a new name.
    if sorted(old) == sorted(new):
        return 1.2
    shorter, longer = sorted((old, new), key=len)
    shared = sum(any(_is_same_word(word, other) for other in longer) for word in shorter)
    if shared == len(shorter):
        return 0.6 + 0.3 * shared / len(longer)
    is_misspelt = SequenceMatcher(None, "".join(old), "".join(new)).ratio() >= 0.85
    return 0.8 if is_misspelt else 0.3 * shared / len(longer)


def _is_same_word(one: str, other: str) -> bool:
    """Say whether the words are equal, or one is short for the other, as lat is for latitude and qty for quantity."""
    short, long = sorted((one, other), key=len)
    if len(short) < 3 or long.startswith(short):
        return short == long or len(short) >= 3
    return not re.search("[aeiou]", short[1:]) and bool(re.match(".*".join(map(re.escape, short)), long))


def _value_score(column: Column, before: Choice | None, choice: Choice) -> float:
    old, new = before.evidence.examples if before else set(), choice.evidence.examples
    fewest = min(len(old), len(new))
    if fewest >= _FEWEST_TELLING_VALUES and 2 * len(old & new) > fewest and any(len(text) > 2 for text in old & new):
        return _SAME_VALUES
    if not choice.evidence.has_values or (before and not before.evidence.has_values):
        return _NO_VALUES
    kind = before.type if before else column.type
    if kind is not choice.type and not any(kind in family and choice.type in family for family in _FAMILIES):
        # Text can hold anything, so it says less against a rename.
        return 0 if column.type is ColumnType.STRING else 2 * _UNLIKE_VALUES
    if not old or not new or kind in _FAMILIES[1]:
        return _LIKE_VALUES if kind in _FAMILIES[1] else _NO_VALUES
    if kind in _FAMILIES[0]:
        distance = abs(_magnitude(old) - _magnitude(new))
        return _LIKE_VALUES if distance <= math.log10(2) else _LIKE_VALUES - 0.05 if distance <= 1 else 0
    return _LIKE_VALUES if _usual_form(old) == _usual_form(new) else _UNLIKE_VALUES


def _magnitude(numbers: Collection[str]) -> float:
    """Return the usual power of ten of the numbers' whole parts."""
    wholes = (re.sub(r"\D", "", re.sub(r"\.\d*$|,\d\d?$", "", number)) for number in numbers)
    return median(math.log10(int(whole[:100] or 0) + 1) for whole in wholes)


def _usual_form(texts: Collection[str]) -> str:
    """Return the commonest outline of the texts, such as A-1 for a code or a@a.a for an address."""

    def form(text: str) -> str:
        words = re.sub(r"[^\W\d_]+(?:[ '-][^\W\d_]+)*", lambda found: "A" if found[0].isupper() else "a", text)
        return re.sub(r"\d+", "1", words).rstrip(".")

    return Counter(map(form, sorted(texts))).most_common(1)[0][0]
