"""Named values that outlive a run."""

from datetime import datetime, timedelta

from msgspec import Struct, field

from dropload.buckets.port import Bucket
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError
from dropload.state.documents import Document

Saved = int | str | datetime | timedelta


class Savepoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A saved value. Each type has its own field, so that the value comes back from JSON as it went in."""

    updated: datetime = field(name="updated")
    plain: int | str | None = field(name="plain", default=None)
    moment: datetime | None = field(name="moment", default=None)
    interval: timedelta | None = field(name="interval", default=None)

    @classmethod
    def of(cls, value: Saved, updated: datetime) -> "Savepoint":
        if isinstance(value, datetime):
            return cls(updated=updated, moment=value)
        if isinstance(value, timedelta):
            return cls(updated=updated, interval=value)
        return cls(updated=updated, plain=value)

    @property
    def value(self) -> Saved:
        return next(value for value in (self.plain, self.moment, self.interval) if value is not None)


class SavedValues(Struct):
    by_name: dict[str, Savepoint] = field(name="by_name", default_factory=dict)


class Savepoints:
    """The savepoints that actions set."""

    def __init__(self, bucket: Bucket, clock: Clock) -> None:
        self._document = Document(bucket, "savepoints", SavedValues)
        self._clock = clock

    def list(self) -> dict[str, Savepoint]:
        return dict(sorted(self._document.read().by_name.items()))

    def get(self, name: str) -> Saved | None:
        found = self._document.read().by_name.get(name)
        return found.value if found else None

    def set(self, name: str, value: Saved) -> None:
        if not name:
            raise ConfigError("A savepoint needs a name.")
        savepoint = Savepoint.of(value, self._clock())
        self._document.update(lambda stored: stored.by_name.update({name: savepoint}))

    def clear(self, name: str) -> bool:
        """Remove a savepoint, and return whether it was set."""
        return self._document.update(lambda stored: stored.by_name.pop(name, None) is not None)
