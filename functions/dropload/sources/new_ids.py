"""Append the rows whose ids have not been loaded.

A transaction can take an id and commit after a later one was read, so the newest gaps are looked at again.
"""

from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence

from dropload.core.text import counted
from dropload.sources.codes import SourceCode, Unloadable
from dropload.sources.cursor import Cursor, Reached
from dropload.sources.port import IdRange, Page, Reader, Selection, Through
from dropload.sources.sweeps import counting

MOST_GAPS = 500
MOST_IDS_READ_AGAIN = 10_000
_BELOW_ALL = -(2**63)


class _Unseen:
    """The ids that may still come: the gaps, and all above the mark."""

    def __init__(self, mark: int | None, gaps: Sequence[tuple[int, int]]) -> None:
        self.mark = mark
        self.gaps = list(gaps)

    def among(self, ids: Sequence[int]) -> list[bool]:
        lows = [low for low, _ in self.gaps]
        return [(place := bisect_right(lows, row_id)) > 0 and row_id <= self.gaps[place - 1][1] for row_id in ids]

    def take(self, ids: set[int]) -> None:
        if not ids:
            return
        highest = max(ids)
        if self.mark is None or highest > self.mark:
            self.gaps.append((_BELOW_ALL if self.mark is None else self.mark + 1, highest))
            self.mark = highest
        lows = sorted([*(low for low, _ in self.gaps), *(row_id + 1 for row_id in ids)])
        highs = sorted([*(high for _, high in self.gaps), *(row_id - 1 for row_id in ids)])
        self.gaps = [(low, high) for low, high in zip(lows, highs, strict=True) if low <= high]

    def forget_old_gaps(self) -> None:
        kept: list[tuple[int, int]] = []
        loaded, top = 0, self.mark or 0
        for low, high in self.gaps[: -MOST_GAPS - 1 : -1]:
            loaded, top = loaded + top - high, low - 1
            if loaded > MOST_IDS_READ_AGAIN:
                break
            kept.append((low, high))
        self.gaps = kept[::-1]


def read_new_ids(
    reader: Reader, selection: Selection, cursor: Cursor, name: str, *, discreet: bool
) -> Iterator[Page | Reached]:
    assert not isinstance(cursor.mark, str)
    unseen = _Unseen(cursor.mark, cursor.gaps)
    if cursor.mark is None and cursor.rows is None:
        rows: int | None = yield from counting(reader.without_id(selection))
    else:
        rows = yield from _late_rows(reader, selection, cursor, unseen, name, discreet)

    def reached(*, last: bool = False) -> Reached:
        unseen.forget_old_gaps()
        return Reached(Cursor(tracks=cursor.tracks, mark=unseen.mark, gaps=tuple(unseen.gaps), rows=rows), last)

    ids: set[int] = set()
    for id_page in reader.by_id(selection, IdRange(None if cursor.mark is None else cursor.mark + 1)):
        if isinstance(id_page, Through):
            unseen.take(ids)
            ids = set()
            yield reached()
        else:
            ids.update(id_page.ids)
            rows = None if rows is None else rows + len(id_page)
            yield id_page
    yield reached(last=True)


def _late_rows(
    reader: Reader, selection: Selection, cursor: Cursor, unseen: _Unseen, name: str, discreet: bool
) -> Generator[Page, None, int | None]:
    """Return how many rows the source has up to the mark. Refuse it if some of them can never be read."""
    # Counted first: a row that commits after the count may still be found in a gap, but not the other way round.
    at_source = reader.count(Selection(), _BELOW_ALL if unseen.mark is None else unseen.mark)
    found: list[int] = []
    if unseen.gaps:
        for id_page in reader.by_id(selection, IdRange(unseen.gaps[0][0], unseen.gaps[-1][1])):
            if isinstance(id_page, Page):
                late = id_page.only(unseen.among(id_page.ids))
                found += late.ids
                yield late
    unseen.take(set(found))
    if cursor.rows is None:
        return at_source
    loaded = cursor.rows + len(found)
    if at_source is not None and at_source > loaded:
        value = "VALUE, with the value that `dropload savepoints` shows" if discreet else unseen.mark or 0
        raise Unloadable(
            SourceCode.ROWS_BEHIND,
            f"The source has gained {counted(at_source - loaded, 'row')} with an id that is NULL or not above the "
            "savepoint, and 'append' cannot tell such rows from those it has loaded.",
            "Set 'insert_strategy' to 'upsert' or 'replace', or go on without them: dropload savepoints set "
            f"{name} {value}",
        )
    return loaded if at_source is None else min(loaded, at_source + len(found))
