"""A source's position. Every field is part of the state format, and none holds a value of an anonymized column."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from dropload.core.results import Window
from dropload.sources.port import Watermark


class Tally(Struct, frozen=True, omit_defaults=True):
    """How many rows the source gave for a span of time."""

    start: datetime = field(name="start")
    end: datetime = field(name="end")
    rows: int = field(name="rows")
    late: int = field(name="late", default=0)  # how many it had gained at the last look, as the owners were told
    prints: str = field(name="prints", default="")  # the object that holds the rows' hashes


class Cursor(Struct, frozen=True, kw_only=True, omit_defaults=True):
    tracks: str = field(name="tracks", default="")  # what `mark` is a value of
    mark: int | str | None = field(name="mark", default=None)  # the savepoint; a time or a date is ISO 8601
    origin: datetime | None = field(name="origin", default=None)  # where the first time chunk began
    # The last chunk left out the rows at its end. Otherwise its query ran as written, and BETWEEN takes them.
    end_excluded: bool = field(name="end_excluded", default=False)
    tallies: tuple[Tally, ...] = field(name="tallies", default=())  # of the last 31 days, oldest first
    counted: datetime | None = field(name="counted", default=None)  # when the tallies were last counted again
    catch_up: bool = field(name="catch_up", default=False)  # the operator has asked to append the late rows
    corrected: datetime | None = field(name="corrected", default=None)  # when Genesys's last days were read again

    # An extract that is under way:
    after_id: int | None = field(name="after_id", default=None)
    next_mark: int | str | None = field(name="next_mark", default=None)
    window: Window | None = field(name="window", default=None)
    reached: datetime | None = field(name="reached", default=None)

    # Under `append` by id:
    # Ranges below the mark that a late commit may yet fill.
    gaps: tuple[tuple[int, int], ...] = field(name="gaps", default=())
    rows: int | None = field(name="rows", default=None)  # how many the source had up to the mark

    @classmethod
    def of(cls, position: dict[str, Any]) -> "Cursor":
        return msgspec.convert(position, cls)

    def marked_time(self) -> datetime | None:
        return datetime.fromisoformat(self.mark) if isinstance(self.mark, str) else None

    def position(self) -> dict[str, Any]:
        position: dict[str, Any] = msgspec.to_builtins(self)
        return position


@dataclass(frozen=True)
class Reached:
    """A marker in a stream of pages: every row up to this cursor has been given."""

    cursor: Cursor
    last: bool = False
    window: Window | None = None


def stored_mark(mark: Watermark | None) -> int | str | None:
    return mark.isoformat() if isinstance(mark, date) else mark


def read_mark(stored: int | str | None) -> Watermark | None:
    if not isinstance(stored, str):
        return stored
    return datetime.fromisoformat(stored) if "T" in stored else date.fromisoformat(stored)
