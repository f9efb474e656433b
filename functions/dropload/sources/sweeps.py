"""Read all that is selected: everything, or what has changed since the savepoint."""

from collections.abc import Generator, Iterator
from datetime import UTC, date, datetime, time

from msgspec.structs import replace

from dropload.core.results import Window
from dropload.sources.cursor import Cursor, Reached, Tally, read_mark, stored_mark
from dropload.sources.port import IdRange, Page, Reader, Selection, Through, Watermark
from dropload.sources.row_prints import MOST_ROWS_COMPARED, RowPrints
from dropload.sources.settings import EPOCH, ConnectionKind, SourceSettings, before
from dropload.sources.tallies import WATCHED, by_day


def sweep(
    reader: Reader, source: SourceSettings, selection: Selection, after_id: int | None
) -> Iterator[Page | Through]:
    if not source.has_ids:
        yield from reader.everything(selection)
        return
    yield from reader.by_id(selection, IdRange(None if after_id is None else after_id + 1))
    yield from reader.without_id(selection)


def pages_of(reader: Reader, source: SourceSettings, selection: Selection) -> Iterator[Page]:
    return (page for page in sweep(reader, source, selection, None) if isinstance(page, Page))


def counting(pages: Iterator[Page]) -> Generator[Page, None, int]:
    """Yield the same pages, and return the number of their rows."""
    rows = 0
    for page in pages:
        rows += len(page)
        yield page
    return rows


def read_whole(reader: Reader, source: SourceSettings, cursor: Cursor, now: datetime) -> Iterator[Page | Reached]:
    for step in sweep(reader, source, Selection(changed_since=source.first_time(now)), cursor.after_id):
        yield Reached(replace(cursor, after_id=step.id)) if isinstance(step, Through) else step
    yield Reached(Cursor(tracks=cursor.tracks), last=True)


def read_changes(
    reader: Reader, source: SourceSettings, cursor: Cursor, now: datetime, prints: RowPrints
) -> Iterator[Page | Reached]:
    # The next savepoint is taken before the first row is read, so a row that changes meanwhile is not below it.
    newest = read_mark(cursor.next_mark) if cursor.after_id is not None else reader.newest(now)
    mark = read_mark(cursor.mark)
    since = source.first_time(now) if mark is None else _less_lookback(mark, source)
    if source.start_date and isinstance(since, date) and _instant(since, source) < source.start_date:
        since = source.start_date
    since = _like(newest, since, source)
    window = Window(_instant(since, source), now)
    if cursor.after_id is None and isinstance(newest, date) and source.connection.kind is ConnectionKind.SQL:
        cursor = replace(cursor, tallies=_with_settled_rows(reader, source, cursor, window, newest, prints))
    under_way = replace(cursor, next_mark=stored_mark(newest))
    for step in sweep(reader, source, Selection(changed_since=since), cursor.after_id):
        yield Reached(replace(under_way, after_id=step.id), window=window) if isinstance(step, Through) else step
    mark = mark if newest is None else newest
    finished = Cursor(tracks=cursor.tracks, mark=stored_mark(mark), tallies=cursor.tallies, counted=cursor.counted)
    yield Reached(finished, last=True, window=window)


def changed_within(window: Window, newest: Watermark | None, source: SourceSettings) -> Selection:
    return Selection(
        changed_since=_like(newest, window.start, source), changed_before=_like(newest, window.end, source)
    )


def _with_settled_rows(
    reader: Reader, source: SourceSettings, cursor: Cursor, window: Window, newest: date, prints: RowPrints
) -> tuple[Tally, ...]:
    """Return the tallies with one for the rows that this pull is the last to read."""
    now, settled = window.end, _instant(_less_lookback(newest, source), source)
    start = max(window.start, now - WATCHED, *(tally.end for tally in cursor.tallies))
    if start >= settled:
        return cursor.tallies
    selection, noted = changed_within(Window(start, settled), newest, source), bytearray()
    rows = reader.count(selection) or 0
    if 0 < rows <= MOST_ROWS_COMPARED:
        rows = sum(map(len, prints.noting(pages_of(reader, source, selection), noted)))
    return by_day([*cursor.tallies, Tally(start, settled, rows, prints=prints.store(noted))], settled, now, prints)


def _less_lookback(mark: Watermark, source: SourceSettings) -> Watermark:
    if isinstance(mark, int):
        return mark - int((EPOCH - before(EPOCH, source.lookback)).total_seconds())
    try:
        if isinstance(mark, datetime):
            return before(mark, source.lookback)
        return before(datetime.combine(mark, time()), source.lookback).date()
    except OverflowError:
        return mark  # the year 1 stands for "never" in some databases


def _like(newest: Watermark | None, since: Watermark | None, source: SourceSettings) -> Watermark | None:
    """Return `since` in the form of the column's values, or None, which reads everything, if it has no such form."""
    if since is None or newest is None:
        return since
    if isinstance(newest, int) or isinstance(since, int):
        return since if type(newest) is type(since) else None
    if isinstance(since, datetime) and since.tzinfo and not getattr(newest, "tzinfo", None):
        since = since.astimezone(source.timezone).replace(tzinfo=None)
    if isinstance(since, datetime) and not isinstance(newest, datetime):
        return since.date()
    return since


def _instant(since: Watermark | None, source: SourceSettings) -> datetime:
    if not isinstance(since, date) or since.year < EPOCH.year:
        return EPOCH
    moment = since if isinstance(since, datetime) else datetime.combine(since, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=source.timezone)).astimezone(UTC)
