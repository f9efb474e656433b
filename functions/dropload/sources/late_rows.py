"""Notice rows that a source committed behind the savepoint, and load them when the operator asks.

A strategy that overwrites rows only has to go back and read again. `append` picks the rows out by their prints.
"""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from dropload.alerts.notice import Notice, notice_to_owners
from dropload.config.model import Integration, Strategy
from dropload.core.clock import iso
from dropload.core.results import Window
from dropload.core.text import counted
from dropload.pipeline.pull.port import Review
from dropload.sources.cursor import Cursor, Reached, Tally, stored_mark
from dropload.sources.port import Page, Reader, Selection, StatementFailed, Watermark
from dropload.sources.row_prints import MOST_ROWS_COMPARED, RowPrints
from dropload.sources.settings import Mode, SourceSettings
from dropload.sources.sql.overlap import rows_depend_on_chunk
from dropload.sources.sql.text import names_window
from dropload.sources.sweeps import changed_within, pages_of
from dropload.sources.tallies import WATCHED
from dropload.sources.windows import midnight, settled_until
from dropload.state.batches import Position


def ready_to_catch_up(cursor: Cursor, strategy: Strategy) -> Cursor:
    """Return the cursor from which the next pull loads the late rows. Some tally must have them."""
    if strategy is Strategy.APPEND:
        return replace(cursor, catch_up=True)
    # All that follows is read again too, or an old version of a row could overwrite a newer one.
    start = min(tally.start for tally in cursor.tallies if tally.late)
    earlier = tuple(tally for tally in cursor.tallies if tally.end <= start)
    return replace(cursor, mark=stored_mark(start), tallies=earlier, after_id=None, next_mark=None)


@dataclass(frozen=True)
class LateRows:
    reader: Reader
    integration: Integration
    source: SourceSettings
    prints: RowPrints
    now: datetime

    def recount(self, position: Position) -> Review | None:
        """Look at the watched days again, once each UTC day, and tell the owners of any new late rows."""
        cursor = Cursor.of(position)
        counted_today = cursor.counted is not None and cursor.counted >= midnight(self.now)
        if counted_today or not cursor.tallies or cursor.tracks != self.source.tracks:
            return None
        settled = settled_until(self.source, cursor) if self.source.mode is Mode.WINDOWS else self.now
        watched = [tally for tally in cursor.tallies if tally.end >= self.now - WATCHED]
        tallies = tuple(self._recounted(tally) if tally.end <= settled else tally for tally in watched)
        has_news = any(after.late > before.late for before, after in zip(watched, tallies, strict=True))
        self.prints.delete_unused(tallies)
        notices = self._notices([tally for tally in tallies if tally.late]) if has_news else []
        return Review(replace(cursor, tallies=tallies, counted=self.now).position(), notices)

    def append_missing(self, cursor: Cursor) -> Generator[Page | Reached, None, Cursor]:
        """Yield the late rows, with a cursor after each day's that counts them as read. Return the last cursor."""
        tallies = list(cursor.tallies)
        for place, tally in enumerate(cursor.tallies):
            if not tally.late or not (wanted := self._never_read(tally)):
                continue
            found: list[bytes] = []
            for page in pages_of(self.reader, self.source, self._selection(tally)):
                keep = []
                for row_print in self.prints.of(page):
                    keep.append(wanted[row_print] > 0)
                    if keep[-1]:
                        wanted[row_print] -= 1
                        found.append(row_print)
                yield page.only(keep)
            added = Tally(tally.start, tally.end, len(found), prints=self.prints.store(b"".join(found)))
            rows, late = tally.rows + added.rows, max(0, tally.late - added.rows)
            tallies[place] = replace(tally, rows=rows, late=late, prints=self.prints.join(tally, added))
            yield Reached(replace(cursor, tallies=tuple(tallies)))
        return replace(cursor, tallies=tuple(tallies), catch_up=False)

    def _recounted(self, tally: Tally) -> Tally:
        # A source that cannot count a whole day must still load its chunks.
        with suppress(StatementFailed):
            selection = self._selection(tally)
            rows_now, new_rows = self.reader.count(selection) or 0, None
            # A count cannot show late rows where as many others have been deleted.
            if 0 < rows_now <= MOST_ROWS_COMPARED and self._can_compare_rows:
                new_rows = self.prints.count_new(tally, pages_of(self.reader, self.source, selection))
            if new_rows is None:
                new_rows = min(tally.late, rows_now)  # Those that were found before may still be there.
            return replace(tally, late=max(new_rows, rows_now - tally.rows))
        return tally

    @cached_property
    def _can_compare_rows(self) -> bool:
        query = self.source.query
        return not (query and names_window(query) and rows_depend_on_chunk(query))

    def _selection(self, tally: Tally) -> Selection:
        window = Window(tally.start, tally.end)
        if self.source.mode is Mode.WINDOWS:
            return Selection(window=window)
        return changed_within(window, self._newest, self.source)

    @cached_property
    def _newest(self) -> Watermark | None:
        return self.reader.newest(self.now)

    def _never_read(self, tally: Tally) -> Counter[bytes]:
        return self.prints.never_read(tally, pages_of(self.reader, self.source, self._selection(tally)))

    def _can_append(self, tally: Tally) -> bool:
        with suppress(StatementFailed):
            return self._never_read(tally).total() >= tally.late
        return False

    def _notices(self, tallies: Sequence[Tally]) -> list[Notice]:
        label, appends = self.source.label, self.source.strategy is Strategy.APPEND
        missed = counted(sum(tally.late for tally in tallies), "row")
        brief = f"{label} has gained {missed} for a time that had already been loaded."
        if not (self.source.id_column or self.integration.key):
            brief += " With no 'id_column', a row that has changed counts too."
        first_step = "To load what is missing, with no row doubled,"
        if appends and not all(map(self._can_append, tallies)):
            first_step = (
                "The late rows cannot all be told from those that were loaded. If no columns identify a row, set "
                "'table' to a new name, which the next run fills afresh. Otherwise set 'insert_strategy' to 'upsert' "
                "with those columns as its 'key', and then"
            )
        text = (
            f"{brief} The time is within {iso(tallies[0].start)} to {iso(tallies[-1].end)}, which runs no longer "
            f"read. If this happens often, raise '{'delay' if appends else 'lookback'}' above the time that the "
            f"source takes to commit a row. Late rows are tracked for {WATCHED.days} days from their own time. "
            f"{first_step} run: dropload connections catch-up {self.integration.name}"
        )
        headline = f"rows came too late in {label}"
        return notice_to_owners(self.integration, f"late-{iso(self.now)}", headline, text, brief=brief)
