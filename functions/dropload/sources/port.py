"""What every source can be asked. Any call may raise Outage, ConfigError or Unloadable."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import compress
from typing import Any, NamedTuple, Protocol

from dropload.core.errors import Outage
from dropload.core.results import Window
from dropload.core.scheme import ColumnType

Watermark = int | date | datetime
"""A value of an `updated_column`, as the source has it: a time may have no zone."""


_GRACE_SECONDS = 120.0  # past the deadline, to finish the chunk in hand


@dataclass(frozen=True)
class WaitBudget:
    """How long a run may wait for a service."""

    keep_alive: Callable[[], None] = lambda: None
    deadline: float | None = None  # by time.monotonic()

    def allows(self, seconds: float) -> bool:
        return self.deadline is None or time.monotonic() + seconds <= self.deadline + _GRACE_SECONDS


class TooLarge(Outage):
    """The source refused a request for its size, so a narrower one may work."""


class StatementFailed(Outage):
    """The database was reached, and did not run a statement to its end."""


class IdRange(NamedTuple):
    """A range of ids that includes both its ends. An end that is None sets no limit."""

    low: int | None = None
    high: int | None = None


class Span(NamedTuple):
    low: int | None  # None: no row has an id
    high: int | None
    rows: int


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which rows to ask for, among those that the source's own `filter` leaves."""

    changed_since: Watermark | None = None  # rows with no value are selected too
    changed_before: Watermark | None = None  # for SQL sources only; rows with no value are left out
    window: Window | None = None
    start_was_read: bool = False  # the chunk before took the rows at its end, if the query as written does
    open_ended: bool = False  # the window ends now and is read again, so the query may take the rows at its end


@dataclass(frozen=True)
class Page:
    names: Sequence[str]
    columns: Sequence[Sequence[Any]]  # as the driver gave them
    ids: Sequence[Any] = ()  # of each row, where they are known

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def first(self, count: int) -> "Page":
        return Page(self.names, [column[:count] for column in self.columns], self.ids[:count])

    def only(self, wanted: Sequence[bool]) -> "Page":
        if all(wanted):
            return self
        columns = [list(compress(column, wanted)) for column in self.columns]
        return Page(self.names, columns, list(compress(self.ids, wanted)))


class Through(NamedTuple):
    """A marker in a stream of pages: every row with an id up to this one has been given."""

    id: int


class SourceColumn(NamedTuple):
    name: str
    type: ColumnType | None  # None: only the values can tell
    kept: ColumnType | None = None  # another type that will do, where the warehouse's table already has it
    is_whole: bool = False  # it holds whole numbers, though not as INTEGER


class Reader(Protocol):
    def columns(self, selection: Selection) -> list[SourceColumn]: ...

    def guess(self, selection: Selection, names: Sequence[str]) -> dict[str, ColumnType]:
        """Guess the types of untyped columns from the first rows. A column is left out while nothing can tell."""

    def everything(self, selection: Selection) -> Iterator[Page]:
        """Read all the rows of a source that has no ids."""

    def by_id(self, selection: Selection, ids: IdRange) -> Iterator[Page | Through]:
        """Read the rows in rising ranges of ids."""

    def without_id(self, selection: Selection) -> Iterator[Page]:
        """Read the rows whose id is NULL."""

    def count(self, selection: Selection, last_id: int | None = None) -> int | None:
        """Count the rows, or those whose id is NULL or at most `last_id`. Return None if the source cannot say."""

    def newest(self, now: datetime) -> Watermark | None:
        """Return the greatest value of the `updated_column` that is not in the future."""


class SourceSite(Protocol):
    """An open connection to a source."""

    def test(self) -> str:
        """Try the connection, and return a few words on what answered."""

    def objects(self) -> list[str]: ...

    def proposal(self, name: str) -> dict[str, Any]:
        """Propose the `source` settings for one of the site's objects. `key` is its primary key, if it has one."""
