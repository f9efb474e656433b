"""Time chunks from a watermark, with no gap and no overlap."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from dropload.config.model import Strategy
from dropload.core.clock import Period
from dropload.core.results import Window
from dropload.sources.cursor import Cursor, Reached, Tally
from dropload.sources.port import Page, Reader, Selection
from dropload.sources.row_prints import RowPrints
from dropload.sources.settings import SourceSettings, before
from dropload.sources.sweeps import counting, pages_of
from dropload.sources.tallies import WATCHED, by_day


def full_window(source: SourceSettings, now: datetime) -> Window:
    now = now.replace(microsecond=0)
    start, end = source.first_time(now), before(now, source.delay)
    assert start
    if not source.end_date or end < source.end_date:
        return Window(start, end)
    # The last second is left for a later run, which reads the rows before it again once late ones have come.
    rereads = source.strategy in (Strategy.UPSERT, Strategy.REPLACE_PARTITIONS) and not source.load_once
    is_settling = rereads and before(now, source.lookback) < source.end_date
    return Window(start, source.end_date - timedelta(seconds=1 if is_settling else 0))


def read_windows(
    reader: Reader, source: SourceSettings, cursor: Cursor, now: datetime, prints: RowPrints
) -> Iterator[Page | Reached]:
    full = full_window(source, now)
    replacing = source.strategy is Strategy.REPLACE
    if replacing:
        full = cursor.window or full
        done = cursor.reached or full.start
    else:
        done = cursor.marked_time() or full.start
    whole_days = source.strategy is Strategy.REPLACE_PARTITIONS
    origin = min(cursor.origin or full.start, done)
    if whole_days and origin != source.start_date:
        origin = midnight(origin)
    if done >= full.end:
        if not cursor.mark and source.days_back is not None:
            # Without a savepoint, the start would move on with the clock and stay ahead of `delay` for ever.
            cursor = Cursor(tracks=cursor.tracks, mark=done.isoformat(), origin=origin, end_excluded=True)
        yield Reached(Cursor(tracks=cursor.tracks) if replacing else cursor, last=True)
        return
    reads_once = replacing or source.strategy is Strategy.APPEND
    start_was_read = reads_once and bool(cursor.origin or cursor.reached) and not cursor.end_excluded
    start = first = done if reads_once else max(origin, _start_of_rereading(source, cursor, origin, done))
    tallies = tuple(tally for tally in cursor.tallies if tally.end <= start)
    anchor = origin if source.strategy is Strategy.UPSERT else done
    ends = edges(anchor, source.chunk_size, source.timezone, Window(start, full.end))
    for end in _on_midnights(ends, Window(start, full.end)) if whole_days else ends:
        last = end == full.end
        open_ended = last and end != source.end_date and source.strategy is not Strategy.APPEND
        chunk = Selection(window=Window(start, end), start_was_read=start_was_read, open_ended=open_ended)
        is_watched = not (replacing or start_was_read or source.load_once) and end >= now - WATCHED
        pages, noted = pages_of(reader, source, chunk), bytearray()
        rows = yield from counting(prints.noting(pages, noted) if is_watched else pages)
        if is_watched:
            tally = Tally(start, end, rows, prints=prints.store(noted))
            tallies = by_day([*tallies, tally], _start_for(source, origin, end), now, prints)
        start, start_was_read = end, False
        if replacing:
            next_cursor = (
                Cursor(tracks=cursor.tracks) if last else replace(cursor, window=full, reached=end, end_excluded=True)
            )
            yield Reached(next_cursor, last, full)
        elif end > done and (last or not whole_days or end == midnight(end)):
            next_cursor = Cursor(
                tracks=cursor.tracks,
                mark=end.isoformat(),
                origin=origin,
                end_excluded=not open_ended,
                tallies=tallies,
                counted=cursor.counted,
            )
            yield Reached(next_cursor, last, Window(first, end))


def settled_until(source: SourceSettings, cursor: Cursor) -> datetime:
    """Return the time before which no run reads again. The cursor has a savepoint."""
    done = cursor.marked_time()
    assert done
    has_ended = source.end_date is not None and done >= source.end_date
    return done if has_ended else _start_for(source, cursor.origin or done, done)


def edges(anchor: datetime, size: Period, zone: ZoneInfo, within: Window) -> Iterator[datetime]:
    """Yield the ends of the chunks that cover the window. Days and months follow the zone's calendar."""
    if within.start < anchor:
        yield anchor
    previous = max(within.start, anchor)
    for steps in count(_steps_to(anchor, size, zone, previous) + 1):
        edge = min(_edge(anchor, size, zone, steps), within.end)
        if edge > previous:
            yield edge
            previous = edge
        if edge == within.end:
            return


def _start_of_rereading(source: SourceSettings, cursor: Cursor, origin: datetime, done: datetime) -> datetime:
    """Go back to the start of a tally that would be read in part, since its count could not be kept."""
    start = _start_for(source, origin, done)
    start = next((tally.start for tally in cursor.tallies if tally.start < start < tally.end), start)
    return midnight(start) if source.strategy is Strategy.REPLACE_PARTITIONS else start


def _start_for(source: SourceSettings, origin: datetime, done: datetime) -> datetime:
    """Return where a run starts. A strategy that overwrites must read the whole of what it overwrites."""
    if source.strategy is Strategy.REPLACE_PARTITIONS:
        return midnight(before(done, source.lookback))
    if source.strategy is Strategy.UPSERT:
        steps = _steps_to(origin, source.chunk_size, source.timezone, before(done, source.lookback))
        return _edge(origin, source.chunk_size, source.timezone, steps)
    return done


def _on_midnights(ends: Iterator[datetime], within: Window) -> Iterator[datetime]:
    """Cut at midnight too, since a commit that ended within a day would lose that day's rows to the next.

    The watched days are each cut, so that no tally spans the midnight at which a later run starts.
    """
    previous = within.start
    for end in ends:
        cut = min(midnight(end), midnight(max(previous, within.end - WATCHED)))
        while cut < end:
            if cut > previous:
                yield cut
            cut += timedelta(days=1)
        yield end
        previous = end


def midnight(moment: datetime) -> datetime:
    return datetime.combine(moment.astimezone(UTC), time(), UTC)


def _edge(anchor: datetime, size: Period, zone: ZoneInfo, steps: int) -> datetime:
    return size.after(anchor.astimezone(UTC if "T" in size.text else zone), steps).astimezone(UTC)


def _steps_to(anchor: datetime, size: Period, zone: ZoneInfo, moment: datetime) -> int:
    """Return the number of the last edge that is not after the moment."""
    steps = max(0, (moment - anchor) // (_edge(anchor, size, zone, 1) - anchor))
    while steps and _edge(anchor, size, zone, steps) > moment:
        steps -= 1
    while _edge(anchor, size, zone, steps + 1) <= moment:
        steps += 1
    return steps
