"""How a valid file differs from the range of its integration's last deliveries.

The range includes the deliveries that were warned of. So a lasting change is told once, and the good file after a bad
one is still within it.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice, pairwise

from msgspec.structs import replace

from dropload.config.model import Integration, Strategy
from dropload.core.names import path_of
from dropload.core.problems import Problem
from dropload.core.text import counted
from dropload.guards.codes import UnusualCode
from dropload.guards.profiler import ColumnProfile, unpacked
from dropload.guards.row_hashes import column_key
from dropload.state.deliveries import Delivery

_FEWEST_IN_RANGE = 8
_FEWEST_ROWS_COUNTED = 20
_POINTS_MORE_EMPTY = 50
_POWERS_OF_TEN = 0.999  # One, but for the rounding of sizes.
_DAYS_OUTSIDE = 3
_STEADY_DAYS = 7
_MOST_WARNINGS = 10
_MOST_DIGITS_WRITTEN = 15


def warnings_of(integration: Integration, new: Delivery, usual: Sequence[Delivery]) -> tuple[Problem, ...]:
    """Compare a drop with the deliveries just before it, which are in the order of their places."""
    if len(usual) < _FEWEST_IN_RANGE:
        # A name with a day stands for one file, so a second needs no range to look unusual.
        return tuple(_same_day_again(integration, new, usual)) if new.day and integration.skip_duplicates else ()
    warnings = (
        *_row_count(new, usual),
        *_unchanged(new, usual),
        *_same_day_again(integration, new, usual),
        *islice(_columns(integration, new, usual), _MOST_WARNINGS),
    )
    return warnings[:_MOST_WARNINGS]


def as_refusal(warnings: Sequence[Problem]) -> Problem:
    """Return the one problem with which a file fails under `"unusual": "fail"`."""
    first = warnings[0]
    to_load = "If it is right as it is, load it with `dropload retry FILE --force`."
    return replace(
        first,
        cause=" ".join(warning.cause for warning in warnings),
        for_sender="Check the file, and send it again if it is wrong.",
        for_operator=f"{first.for_operator} {to_load}".strip(),
    )


def _row_count(new: Delivery, usual: Sequence[Delivery]) -> Iterator[Problem]:
    counts = [delivery.rows_read for delivery in usual]
    fewest, most = min(counts), max(counts)
    if most >= _FEWEST_ROWS_COUNTED and not fewest / 2 <= new.rows_read <= 2 * most:
        yield Problem(
            code=UnusualCode.ROW_COUNT,
            cause=f"This file has {counted(new.rows_read, 'row')}. "
            f"The {len(usual)} before it had {_between(f'{fewest:,}', f'{most:,}')}.",
        )


def _unchanged(new: Delivery, usual: Sequence[Delivery]) -> Iterator[Problem]:
    if _have_same_rows(usual[-1], new) and not any(_have_same_rows(*pair) for pair in pairwise(usual)):
        yield Problem(
            code=UnusualCode.UNCHANGED,
            cause=f"This file has the same rows as {usual[-1].label}. "
            f"Each of the {len(usual)} before it had differed from the last.",
        )


def _have_same_rows(first: Delivery, second: Delivery) -> bool:
    if not first.rows_read or first.rows_read != second.rows_read:
        return False
    if first.traits.rows_digest and second.traits.rows_digest:
        return first.traits.rows_digest == second.traits.rows_digest
    checksums = [file.checksum for file in first.files]
    return all(checksums) and checksums == [file.checksum for file in second.files]


def _same_day_again(integration: Integration, new: Delivery, usual: Sequence[Delivery]) -> Iterator[Problem]:
    def name_and_day(delivery: Delivery) -> tuple[str, date]:
        return path_of(delivery.name), delivery.day or delivery.uploaded.astimezone(integration.layout.timezone).date()

    if integration.strategy is not Strategy.APPEND or not new.rows_read:
        return
    wanted = name_and_day(new)
    first = next((delivery for delivery in reversed(usual) if name_and_day(delivery) == wanted), None)
    is_in_table = first and first.rows_read and not (first.lost or first.superseded)
    if first and _may_be_its_mended_rows(new, first):
        return
    if first and is_in_table and len(set(map(name_and_day, usual))) == len(usual):
        yield Problem(
            code=UnusualCode.SAME_DAY,
            cause=f"This is the second file of its name for {wanted[1]}, and its rows were added to the first's. "
            "This feed usually sends one.",
            for_operator=f"If it corrects {first.label}, take that one out with `dropload undo {first.id}`, "
            "and then dismiss this warning.",
        )


def _may_be_its_mended_rows(new: Delivery, first: Delivery) -> bool:
    """Say whether the drop could be the rows that an earlier one set aside. Undoing that one would then lose rows."""
    set_aside = [file.set_aside for file in first.files]
    are_uncounted = any(isinstance(lines, str) for lines in set_aside)
    return are_uncounted or new.rows_read <= sum(map(len, set_aside))


def _columns(integration: Integration, new: Delivery, usual: Sequence[Delivery]) -> Iterator[Problem]:
    profiles, now = [unpacked(delivery.traits.profile) for delivery in usual], unpacked(new.traits.profile)
    for column in integration.layout.columns:
        if seen := now.get(key := column_key(column.name)):
            before = [profile[key] for profile in profiles if key in profile]
            yield from _empty(column.name, seen, before)
            yield from _scale(column.name, seen, before)
            yield from _dates(column.name, seen, before, "the file's day" if new.day else "the upload")


def _empty(name: str, seen: ColumnProfile, before: Sequence[ColumnProfile]) -> Iterator[Problem]:
    shares = [profile.empty for profile in before]
    if len(shares) >= _FEWEST_IN_RANGE and seen.empty >= max(shares) + _POINTS_MORE_EMPTY:
        yield Problem(
            code=UnusualCode.EMPTY,
            column=name,
            cause=f"{seen.empty}% of the values in '{name}' are empty or zero. "
            f"Usually {_between(f'{min(shares)}%', f'{max(shares)}%')} are.",
        )


def _scale(name: str, seen: ColumnProfile, before: Sequence[ColumnProfile]) -> Iterator[Problem]:
    sizes = [profile.size for profile in before if profile.size is not None]
    if seen.size is None or len(sizes) < _FEWEST_IN_RANGE:
        return
    if not min(sizes) - _POWERS_OF_TEN < seen.size < max(sizes) + _POWERS_OF_TEN:
        yield Problem(
            code=UnusualCode.SCALE,
            column=name,
            cause=f"A typical value in '{name}' is about {_roughly(seen.size)}. "
            f"Usually it is about {_between(_roughly(min(sizes)), _roughly(max(sizes)))}.",
        )


def _dates(name: str, seen: ColumnProfile, before: Sequence[ColumnProfile], reference: str) -> Iterator[Problem]:
    lags = [profile.lag for profile in before if profile.lag is not None]
    if seen.lag is None or len(lags) < _FEWEST_IN_RANGE or max(lags) - min(lags) > _STEADY_DAYS:
        return
    if not min(lags) - _DAYS_OUTSIDE <= seen.lag <= max(lags) + _DAYS_OUTSIDE:
        yield Problem(
            code=UnusualCode.DATES,
            column=name,
            cause=f"The latest date in '{name}' is {_distance(seen.lag)} {reference}. "
            f"Usually it is {_between(_distance(max(lags)), _distance(min(lags)))} it.",
        )


def _between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _roughly(size: float) -> str:
    """Write a logarithm as a number with one significant digit."""
    if abs(size) >= _MOST_DIGITS_WRITTEN:
        return f"1e{round(size)}"
    number = float(f"{10**size:.0e}")
    return f"{number:,.0f}" if number >= 1 else f"{number:g}"


def _distance(lag: int) -> str:
    return f"{counted(abs(lag), 'day')} {'after' if lag < 0 else 'before'}"
