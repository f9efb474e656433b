"""The record of one drop that a table was sent. It holds no cell values, and outlives history."""

from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from dropload.config.model import Strategy
from dropload.core.problems import Problem
from dropload.state.drops import NO_DAY, Arrival, Place

MOST_DAYS_AHEAD = timedelta(days=2)  # How far a file's day may lie past its upload, where order matters.
_MOST_DAYS_AHEAD_OF_UTC = MOST_DAYS_AHEAD + timedelta(days=1)


def earliest_load_of(day: date) -> datetime:
    """Return a time before which no delivery was loaded that has its place on this day or a later one."""
    return datetime.combine(day - _MOST_DAYS_AHEAD_OF_UTC, time.min, UTC)


class Loss(StrEnum):
    """How a delivery's rows left its table without dropload's doing."""

    DROPPED = "dropped"
    EMPTIED = "emptied"  # Someone deleted every row, perhaps on purpose.


class RowSample(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The lowest hashes of a drop's rows, taken over some of its columns."""

    columns: bytes = field(name="columns")  # Their keys, in order. Empty for the hashes that version 0.2.0 made.
    lowest: bytes = field(name="lowest")
    more: str = field(name="more", default="")  # The name of the document that has more of them, if there are more.


class Traits(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the guards remember of a drop, to compare later ones with."""

    sample: bytes = field(name="sample", default=b"")  # The lowest hashes of its rows, as version 0.2.0 made them.
    samples: tuple[RowSample, ...] = field(name="samples", default=())
    rows_digest: str = field(name="rows_digest", default="")  # Of all its rows, unless they are very many.
    profile: bytes = field(name="profile", default=b"")  # Shares and rough sizes, as `guards/profile.py` packs them.
    repeating: float = field(name="repeating", default=0)  # the share of its rows that it has more than once
    keys_in_all: tuple[str, ...] = field(name="keys_in_all", default=())  # the columns that every JSON row had
    # Hashes of its undeclared JSON keys. None where there were too many, or the file was not JSON.
    other_keys: tuple[str, ...] | None = field(name="other_keys", default=None)
    currencies: dict[str, str] = field(name="currencies", default_factory=dict)


class Basis(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Hashes of all that a delivery's rows were made from, besides its files."""

    settings: str = field(name="settings", default="")  # empty where they are not known
    anonymize_key: str | None = field(name="anonymize_key", default=None)
    references: str | None = field(name="references", default=None)
    reader: int = field(name="reader", default=0)  # The READER_VERSION that read it, or 0 if that is not known.


class DeliveredFile(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One file of a delivery."""

    name: str = field(name="name")  # as it was dropped
    archived: str | None = field(name="archived", default=None)
    companion: str | None = field(name="companion", default=None)  # The archived name of its `control.file`.
    checksum: str = field(name="checksum", default="")  # empty where it is not known
    size: int = field(name="size", default=0)
    rows: int = field(name="rows", default=0)  # that were left after shaping
    rows_read: int = field(name="rows_read", default=0)
    # The lines that were set aside; where they are many, the error report that lists them.
    set_aside: tuple[int, ...] | str = field(name="set_aside", default=())
    # The hash of the settings that set those rows aside, once a reload has given the delivery others. Empty if unknown.
    set_aside_under: str | None = field(name="set_aside_under", default=None)
    edited: bool = field(name="edited", default=False)  # It was altered in the archive, and the operator accepted that.
    changed_when_archived: bool = field(name="changed_when_archived", default=False)


class Delivery(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A drop that was committed, or was valid and superseded."""

    id: str = field(name="id")
    number: int = field(name="number", default=0)  # its place in the log, from 1
    version: int = field(name="version", default=0)
    integration: str = field(name="integration")
    strategy: Strategy = field(name="strategy")
    uploaded: datetime = field(name="uploaded")
    loaded: datetime = field(name="loaded")
    files: tuple[DeliveredFile, ...] = field(name="files")
    dated: datetime | None = field(name="dated", default=None)  # As `Drop.dated`, where that is not `uploaded`.
    day_time: datetime | None = field(name="day", default=None)  # The date and time in its name, in no zone.
    basis: Basis = field(name="basis", default=Basis())
    traits: Traits = field(name="traits", default_factory=Traits)
    warnings: tuple[Problem, ...] = field(name="warnings", default=())  # What was unusual about it when it came.
    fingerprint: str | None = field(name="fingerprint", default=None)
    tagged: bool = field(name="tagged", default=False)  # its rows carry its id in `_delivery`
    pulled: bool = field(name="pulled", default=False)  # Rows from a source, in a table that also takes files.
    superseded: bool = field(name="superseded", default=False)  # A newer drop kept it from ever being committed.
    late: bool = field(name="late", default=False)  # It takes effect at its `place`, not at the end of the log.
    forced: bool = field(name="forced", default=False)  # An operator had it overwrite newer rows.
    undone: bool = field(name="undone", default=False)
    lost: Loss | None = field(name="lost", default=None)
    found_lost_by: str = field(name="found_lost_by", default="")  # The commit that noticed, which tells losses apart.
    # The rows that others added (or deleted, if negative) since the last delivery that overwrote rows.
    gap: int = field(name="gap", default=0)
    # Others changed the table in that time, in a way that left its count of rows as it was.
    follows_edit: bool = field(name="follows_edit", default=False)

    @property
    def name(self) -> str:
        return self.files[0].name

    @property
    def label(self) -> str:
        """The name by which people can find it."""
        return self.files[0].archived or self.name

    @property
    def day(self) -> date | None:
        return self.day_time.date() if self.day_time else None

    @property
    def arrival(self) -> Arrival:
        """Return its upload time and name. A time in the future must not shut out all the files that come after it."""
        return (self.uploaded, self.name) if self.uploaded <= self.loaded else (self.loaded, "")

    @property
    def place(self) -> Place:
        """Return its place in the order of drops. A day far in the future counts as the day on which it loaded."""
        if self.day and self.loaded < earliest_load_of(self.day):
            return datetime.combine(self.loaded.date(), time.min), self.arrival
        return self.day_time or NO_DAY, self.arrival

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def rows_read(self) -> int:
        return sum(file.rows_read for file in self.files)

    def with_gap_accepted(self) -> "Delivery":
        return replace(self, gap=0, follows_edit=False)

    def changed(self, **fields: Any) -> "Delivery":
        """Return the next version of this record."""
        return replace(self, version=self.version + 1, **fields)
