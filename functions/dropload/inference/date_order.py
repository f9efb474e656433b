"""Which of a feed's files write the day first and which the month, as far as their values and names prove it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from dropload.columns.dates.pattern import COUNTS, date_order
from dropload.core.scheme import Column, Layout
from dropload.core.text import counted, one_line
from dropload.inference.decide import Ask, Question
from dropload.inference.draft import Draft, FeedFile, Reading
from dropload.inference.outline import Settings
from dropload.inference.scheme import one_or_list
from dropload.inference.timeline import vary

_OTHER = {"dmy": "mdy", "mdy": "dmy"}
_MEANINGS = {"dmy": "day first", "mdy": "month first"}
_DAY_AND_MONTH = re.compile(r"(d+|M+)([^A-Za-z]*)(d+|M+)")
_SLACK_DAYS = 3
_WIDEST_USUAL_LAG = 40  # Dates that vary more than this around their files' days prove nothing.
_LAGS_WITHOUT_EXAMPLE = (0, 4)
_FEWEST_PROOFS_BY_DAY_ALONE = 3


class _Both(NamedTuple):
    """A file, read with day and month as the draft has them, and the other way round."""

    file: FeedFile
    order: str
    as_is: Reading
    swapped: Reading


def order_in(layout: Layout) -> str | None:
    """Return dmy or mdy, if a column has a pattern in which day and month could change places."""
    patterns = (pattern for column in _swappable(layout) for pattern in column.date_formats if _can_swap(pattern))
    return next((date_order(pattern).lower() for pattern in patterns), None)


def with_day_and_month_swapped(layout: Layout) -> Layout:
    swapped = {column.name: replace(column, date_formats=_swapped(column)) for column in _swappable(layout)}
    return replace(layout, columns=tuple(swapped.get(column.name, column) for column in layout.columns))


def settle_date_orders(draft: Draft, files: Sequence[FeedFile], ask: Ask, *, is_declared: bool) -> bool:
    """Give each file its order, and return whether every file's is known. The others stay as they are.

    `is_declared` says that a person chose the present order, so that it stands until a file disproves it.
    """
    pairs = [
        _Both(file, order, draft.read(file), draft.read_under(with_day_and_month_swapped(layout), file))
        for file in files
        if (order := order_in(layout := draft.layout_of(file)))
    ]
    columns = [column.name for column in _swappable(draft.integration.layout)]
    orders = [_proven_by_values(pair) for pair in pairs]
    for column in columns:
        lags = _usual_lags(column, pairs, orders)
        by_day = [_proven_by_day(pair, column, lags) if lags else None for pair in pairs]
        # With no proven file to show how the dates lie around a file's day, one close date may be chance.
        if any(orders) or sum(map(bool, by_day)) >= _FEWEST_PROOFS_BY_DAY_ALONE:
            orders = [order or proven for order, proven in zip(orders, by_day, strict=True)]
    is_known = _fill_gaps(draft, pairs, orders, ask, is_declared)
    wrong = {pair.file for pair, order in zip(pairs, orders, strict=True) if order and order != pair.order}
    if wrong and len(wrong) == len(pairs) and not draft.settings.get("variants"):
        _swap_everywhere(draft)
        if is_declared:
            draft.changes.append(f"Every file writes its dates {_MEANINGS[_OTHER[pairs[0].order]]}.")
        return is_known
    order_of = {pair.file: pair.order for pair in pairs}
    for order, group in groupby(files, lambda file: order_of[file] if file in wrong else None):
        run = list(group)
        if not order:
            continue
        if vary(draft, files, run, _swapping_edit(draft, run[0]), lasts=run[-1] is files[-1]):
            draft.changes.append(f"Dates are written {_MEANINGS[_OTHER[order]]} in {_named(run)}.")
        else:
            is_known = False
            draft.doubts.append(f"No variant can tell {_named(run)}, with another date order, from the other files.")
    return is_known


def _proven_by_values(pair: _Both) -> str | None:
    as_is, swapped = pair.as_is.refused.total(), pair.swapped.refused.total()
    if as_is == swapped:
        return None
    if as_is < swapped:
        return pair.order
    # A file with dates of both kinds has a fault of its own.
    has_both = any(count > pair.as_is.refused[name] for name, count in pair.swapped.refused.items())
    mends_a_column = any(not pair.swapped.refused[name] for name in pair.as_is.refused)
    return _OTHER[pair.order] if mends_a_column and not has_both else None


def _lag(file: FeedFile, reading: Reading, column: str) -> int | None:
    return (file.day - reading.days[column][1]).days if file.day and column in reading.days else None


def _usual_lags(column: str, pairs: Sequence[_Both], orders: Sequence[str | None]) -> range | None:
    """Return how many days the column's latest date lies before the file's day, in files whose order is proven."""
    proven = (
        _lag(pair.file, pair.as_is if order == pair.order else pair.swapped, column)
        for pair, order in zip(pairs, orders, strict=True)
        if order
    )
    lags = sorted(lag for lag in proven if lag is not None) or list(_LAGS_WITHOUT_EXAMPLE)
    outliers = len(lags) // 10
    least, most = lags[outliers], lags[-1 - outliers]
    return range(least - _SLACK_DAYS, most + _SLACK_DAYS + 1) if most - least <= _WIDEST_USUAL_LAG else None


def _proven_by_day(pair: _Both, column: str, usual: range) -> str | None:
    fits_as_is, fits_swapped = (_lag(pair.file, reading, column) in usual for reading in (pair.as_is, pair.swapped))
    if fits_as_is == fits_swapped:
        return None
    return pair.order if fits_as_is else _OTHER[pair.order]


def _fill_gaps(draft: Draft, pairs: Sequence[_Both], orders: list[str | None], ask: Ask, is_declared: bool) -> bool:
    """Give unproven files the order of the proven ones around them, and ask where those disagree."""
    is_known = True
    for is_proven, group in groupby(range(len(pairs)), lambda index: orders[index] is not None):
        gap = list(group)
        if is_proven:
            continue
        before = orders[gap[0] - 1] if gap[0] else None
        after = orders[gap[-1] + 1] if gap[-1] + 1 < len(pairs) else None
        if is_declared and not before:
            before = pairs[gap[0]].order if any(pairs[index].file.is_loaded for index in gap) else None
            after = after or pairs[gap[0]].order
        around = {before, after} - {None}
        unproven = (pairs[index] for index in gap if not around or _differs(pairs[index]))
        if len(around) == 1:
            answer = around.pop()
        elif not (doubtful := [pair.file for pair in unproven if _needs_an_order(draft, pair)]):
            answer = before
        elif not (answer := ask(question := _question(doubtful, changed=bool(around)))):
            is_known = False
            draft.doubts.append(f"{question.doubt} Say which with {question.option}.")
        for index in gap:
            orders[index] = answer if answer in _OTHER else None
    return is_known


def _needs_an_order(draft: Draft, pair: _Both) -> bool:
    """Say whether the file uses a pattern in which day and month could change places. One with ISO dates does not."""
    layout = draft.layout_of(pair.file)
    columns = tuple(
        replace(column, date_formats=tuple(pattern for pattern in column.date_formats if not _can_swap(pattern)))
        for column in layout.columns
    )
    return draft.read_under(replace(layout, columns=columns), pair.file).refused != pair.as_is.refused


def _differs(pair: _Both) -> bool:
    """Say whether the file has a date that could be read in two ways. Only one such as 05/05 cannot."""
    spans = [
        span for name, span in pair.as_is.days.items() if span[0] != span[1] or span != pair.swapped.days.get(name)
    ]
    return bool(spans)


def _question(files: Sequence[FeedFile], *, changed: bool) -> Question:
    context = "The order of day and month has changed, and nothing" if changed else "Nothing"
    doubt = f"{context} shows whether dates are day first or month first in {_named(files)}."
    return Question("--date-order", doubt, tuple(_MEANINGS.items()))


def _named(files: Sequence[FeedFile]) -> str:
    first, last = one_line(files[0].label), one_line(files[-1].label)
    return first if len(files) == 1 else f"{counted(len(files), 'file')}, from {first} to {last}"


def _can_swap(pattern: str) -> bool:
    return pattern not in COUNTS and "MMM" not in pattern and date_order(pattern) in ("dMy", "Mdy")


def _swappable(layout: Layout) -> list[Column]:
    return [column for column in layout.columns if not column.from_path and any(map(_can_swap, column.date_formats))]


def _swapped(column: Column) -> tuple[str, ...]:
    return tuple(
        _DAY_AND_MONTH.sub(r"\3\2\1", pattern, count=1) if _can_swap(pattern) else pattern
        for pattern in column.date_formats
    )


def _swapping_edit(draft: Draft, file: FeedFile) -> Settings:
    has_own = {entry["name"] for entry in draft.settings_of(file)["scheme"] if "date_format" in entry}
    edit: Settings = {}
    for column in _swappable(draft.layout_of(file)):
        place = edit.setdefault("columns", {}).setdefault(column.name, {}) if column.name in has_own else edit
        place["date_format"] = one_or_list(_swapped(column))
    return edit


def _swap_everywhere(draft: Draft) -> None:
    entries = draft.entries()
    edit: Settings = {}
    for column in _swappable(draft.integration.layout):
        place = entries[column.name] if "date_format" in entries[column.name] else edit
        place["date_format"] = one_or_list(_swapped(column))
    draft.change({**edit, "scheme": list(entries.values())})
