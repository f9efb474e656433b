"""Notice rows that a source committed after their time chunk had been appended.

`append` cannot tell them from the rows it has, so each day's chunks are counted once more, a day later.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from dropload.alerts.notice import Notice, notice_to_owners
from dropload.config.model import Integration
from dropload.core.clock import iso
from dropload.core.results import Window
from dropload.core.text import counted
from dropload.pipeline.pull.port import Review
from dropload.sources.cursor import Cursor, Tally
from dropload.sources.port import Reader, Selection, StatementFailed
from dropload.state.batches import Position

_DAY = timedelta(days=1)


def with_chunk(tallies: tuple[Tally, ...], chunk: Tally, now: datetime) -> tuple[Tally, ...]:
    if chunk.end < now - _DAY:
        return tallies  # it had settled before it was read
    if tallies and (last := tallies[-1]).end == chunk.start and last.end - last.start < _DAY:
        return *tallies[:-1], Tally(last.start, chunk.end, last.rows + chunk.rows)
    return *tallies, chunk


def recount(reader: Reader, integration: Integration, label: str, now: datetime, position: Position) -> Review | None:
    cursor = Cursor.of(position)
    due = [tally for tally in cursor.tallies if tally.end <= now - _DAY]
    if not due:
        return None
    notices = []
    for tally in due:
        # A source that cannot count a whole day must still load its chunks.
        with suppress(StatementFailed):
            there = reader.count(Selection(window=Window(tally.start, tally.end))) or 0
            notices += _notices(integration, label, tally, there - tally.rows) if there > tally.rows else []
    return Review(replace(cursor, tallies=cursor.tallies[len(due) :]).position(), notices)


def _notices(integration: Integration, label: str, tally: Tally, missed: int) -> list[Notice]:
    brief = f"{label} has gained {counted(missed, 'row')} for a time that had already been loaded."
    text = (
        f"{brief} That time is {iso(tally.start)} to {iso(tally.end)}, and 'append' does not read it again, so they "
        "are not in the table. Raise 'delay' above the time that the source takes to commit a row. To get these rows, "
        "set 'insert_strategy' to 'upsert' or 'replace_partitions', and then run: "
        f"dropload savepoints set {integration.name} {iso(tally.start)}"
    )
    return notice_to_owners(
        integration, f"late-{iso(tally.start)}", f"rows came too late in {label}", text, brief=brief
    )
