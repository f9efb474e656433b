"""What the journal remembers of an integration's deadlines: which applied when, and how far they have been checked.

Whether a deadline was met is not stored. That follows from the delivery log, so an undo needs no bookkeeping here.
"""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct, field


class Terms(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The settings that decide when the deadlines are and which file each one wants."""

    by: str = field(name="by")
    zone: str = field(name="zone")
    holidays: str | None = field(name="holidays", default=None)
    exceptions: tuple[date, ...] = field(name="except", default=())
    lag: int = field(name="lag", default=0)
    names_give: Literal["day", "month"] | None = field(name="names_give", default=None)


class Watch(Struct, frozen=True, kw_only=True):
    """A stretch of time in which the terms did not change. Its deadlines lie after `since`."""

    terms: Terms = field(name="terms")
    since: datetime = field(name="since")
    checked_until: datetime = field(name="checked_until")  # People have been told of every miss up to this time.


class Watches(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An integration's watches. One is added only when its terms change or it is resumed."""

    ended: tuple[Watch, ...] = field(name="ended", default=())  # The oldest comes first.
    current: Watch | None = field(name="current", default=None)  # None while the integration is paused.
    # Where names have no day, a file may count for a deadline that has just been missed. So the next check needs the
    # last deadline that was checked, and those of the hours before it that no file had met by then.
    last_deadline: datetime | None = field(name="last_deadline", default=None)
    unmet: tuple[datetime, ...] = field(name="unmet", default=())
