"""A drop: the files that land whole or not at all."""

from datetime import date, datetime

from msgspec import Struct, field
from xxhash import xxh3_128_hexdigest

from dropload.buckets.port import ObjectVersion
from dropload.core.results import Decision

Arrival = tuple[datetime, str]
"""A drop's upload time and name."""

Place = tuple[datetime, Arrival]
"""A drop's place in the order that tables depend on: the date and time in its name, and then its arrival."""

NO_DAY = datetime.min  # noqa: DTZ901


def digest(*texts: str) -> str:
    return xxh3_128_hexdigest("\0".join(texts).encode(errors="surrogatepass"))


def key_of(stored: ObjectVersion) -> str:
    return digest(stored.name, stored.version)


class Part(Struct, frozen=True, omit_defaults=True):
    """One file of a drop."""

    name: str = field(name="name")  # as it was dropped
    stored: ObjectVersion | None = field(name="stored", default=None)  # in Failed/ for a retry; None for pulled rows


class Retry(Struct, frozen=True):
    """What a drop brings along from `Failed/`: its failure record and its old error reports."""

    record: str = field(name="record")
    reports: tuple[ObjectVersion, ...] = field(name="reports")
    force: bool = field(name="force")  # though the table has newer rows
    unguarded: bool = field(name="unguarded", default=False)
    decision: Decision | None = field(name="decision", default=None)


class Drop(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One upload, or the parts under one marker, or one piece of a pull."""

    integration: str = field(name="integration")
    parts: tuple[Part, ...] = field(name="parts")
    # Archived with the parts but not read: a marker, overwritten parts.
    companions: tuple[Part, ...] = field(name="companions", default=())
    uploaded: datetime = field(name="uploaded")
    dated: datetime = field(name="dated")  # in the integration's zone: names the archived file and a dated table
    day_time: datetime | None = field(name="day", default=None)  # The date and time in its name, in no zone.
    rivals: tuple[str, ...] = field(name="rivals", default=())  # other integrations that match too
    delta_log: str | None = field(name="delta_log", default=None)  # The log of the Delta table that it belongs to.
    retry: Retry | None = field(name="retry", default=None)

    @property
    def files(self) -> list[ObjectVersion]:
        return [part.stored for part in (*self.parts, *self.companions) if part.stored]

    @property
    def keys(self) -> list[str]:
        return [key_of(stored) for stored in self.files]

    @property
    def id(self) -> str:
        return digest(*self.keys)

    @property
    def name(self) -> str:
        return self.parts[0].name

    @property
    def day(self) -> date | None:
        return self.day_time.date() if self.day_time else None

    @property
    def arrival(self) -> Arrival:
        return self.uploaded, self.name

    @property
    def place(self) -> Place:
        return self.day_time or NO_DAY, self.arrival

    @property
    def is_forced(self) -> bool:
        """Say whether it loads whatever the guards say."""
        return self.retry is not None and self.retry.unguarded

    @property
    def size(self) -> int:
        return sum(part.stored.size for part in self.parts if part.stored)
