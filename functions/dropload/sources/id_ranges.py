"""Read by id ranges, in a number of requests that follows the rows and not the gaps between their ids."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, Protocol

from dropload.sources.codes import SourceCode, Unloadable
from dropload.sources.port import IdRange, Page, Span, Through, TooLarge

_LIMIT = 2**63
_FIRST_GUESS = 2**20  # the first range's width, where a source will not say how far its ids go


class Ordered(Protocol):
    """Rows that can be asked for in the order of their ids."""

    def span(self, ids: IdRange) -> Span:
        """Return MIN, MAX and COUNT."""

    def page(self, ids: IdRange, limit: int) -> Page:
        """Return the first rows. It may stop short of the limit without saying so."""

    def sharing(self, one_id: int) -> Iterator[Page]:
        """Return every row with this id."""


def walk(rows: Ordered, ids: IdRange, limit: int) -> Iterator[Page | Through]:
    """Read a range of ids in pages. A range is cut where its page ends, and in half where it is too large."""
    low, high = ids
    try:
        span = rows.span(ids)
        if not span.rows or span.low is None or span.high is None:
            return
        low, high = whole_ids([span.low, span.high])
        while low <= high:
            for next_page in _next_range(rows, low, high, limit):
                if isinstance(next_page, Through):
                    low = next_page.id + 1
                yield next_page
    except TooLarge:
        if low is not None and low == high:
            raise
        for half in _halves(low, high):
            yield from walk(rows, half, limit)


def _next_range(rows: Ordered, low: int, high: int, limit: int) -> Iterator[Page | Through]:
    page = rows.page(IdRange(low, high), limit)
    page = Page(page.names, page.columns, whole_ids(page.ids))
    if not page.ids or (len(page) < limit and page.ids[-1] == high):
        yield from (page, Through(high))
    elif whole := bisect_left(page.ids, page.ids[-1]):
        # More rows may share the last id, so it is left for the next range.
        yield from (page.first(whole), Through(page.ids[-1] - 1))
    else:
        for shared in rows.sharing(page.ids[0]):
            yield Page(shared.names, shared.columns, [page.ids[0]] * len(shared))
        yield Through(page.ids[0])


def _halves(low: int | None, high: int | None) -> tuple[IdRange, IdRange]:
    if low is None and (high is None or high >= 0):
        middle = -1
    elif high is None and low is not None and low < _LIMIT // 4:
        middle = low + max(abs(low), _FIRST_GUESS)
    else:
        low, high = -_LIMIT if low is None else low, _LIMIT if high is None else high
        middle = (low + high) // 2
    return IdRange(low, middle), IdRange(middle + 1, high)


def whole_ids(ids: Sequence[Any]) -> Sequence[int]:
    if set(map(type, ids)) <= {int}:
        return ids
    try:
        if all(isinstance(row_id, int | float | Decimal) and row_id == int(row_id) for row_id in ids):
            return [int(row_id) for row_id in ids]
    except (ValueError, OverflowError):
        pass
    raise not_whole_numbers()


def not_whole_numbers() -> Unloadable:
    return Unloadable(
        SourceCode.BAD_ID_COLUMN,
        "The 'id_column' holds values that are not whole numbers, so it cannot be cut into ranges.",
        "Name another column or, for a SQL source, leave 'id_column' out to read the rows in one stream.",
    )
