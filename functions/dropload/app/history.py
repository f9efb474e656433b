"""Past loads and jobs, with what has become of each delivery since."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from unicodedata import normalize

from msgspec import structs

from dropload.app.missing_rows import Logs
from dropload.core.results import Decision, FileResult, JobResult, Status
from dropload.core.text import one_line
from dropload.pipeline.context import Deployment
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.documents import DamagedState
from dropload.state.effect import Effect, Fate, fates
from dropload.state.history import Record, newest_first
from dropload.state.holdings import with_loss
from dropload.state.journal_store import journal_name, journal_of


class DeliveryState(StrEnum):
    """The values of `delivery_state` in `history --json`."""

    STANDS = "stands"  # Also if a later delivery has replaced it.
    UNDONE = "undone"
    LOST = "lost"  # Its table was found gone.


_STATES = {Effect.UNDONE: DeliveryState.UNDONE, Effect.LOST: DeliveryState.LOST}
_NO_TRY = (Status.UNDONE, Status.RELOADED, Status.DISMISSED)


@dataclass(frozen=True)
class Entry:
    """One file of a load, or one run of a job."""

    at: datetime
    result: FileResult | JobResult
    record: str | None = None  # the id of its history record, unless that has expired
    fate: Fate | None = None  # None also for a load that predates its table's log.
    next_try: "Entry | None" = None  # For a file that failed, the next of its name.
    decision: Decision | None = None

    @property
    def state(self) -> DeliveryState | None:
        if self.fate:
            return _STATES.get(self.fate.effect, DeliveryState.STANDS)
        is_delivery = isinstance(self.result, FileResult) and self.result.delivery and self.result.table
        return DeliveryState.STANDS if is_delivery else None


@dataclass(frozen=True, kw_only=True)
class Search:
    """Which entries are wanted."""

    text: str | None = None  # in any name of a file, of its reports or of its delivery, in any letter case
    since: datetime | None = None
    until: datetime | None = None  # the first moment that is too late

    def takes(self, entry: Entry) -> bool:
        result = entry.result
        if not isinstance(result, FileResult):
            return self.matches(entry.at)
        names = (result.file, result.moved_to, result.delivery, result.rejects, result.report)
        return self.matches(entry.at, *filter(None, names))

    def matches(self, at: datetime, *names: str) -> bool:
        """Say whether the time and one of the names fit. Control characters match as they are shown, spelled out."""
        if (self.since and at < self.since) or (self.until and at >= self.until):
            return False
        return self.text is None or any(_folded(self.text) in _folded(name) for name in names)


def history(
    deployment: Deployment, names: Sequence[str], search: Search, records: Iterable[Record] | None = None
) -> Iterator[Entry]:
    """Yield the entries, newest first, reading them as they are consumed.

    Deliveries whose history has expired come last. `records` come newest first, from a caller that keeps them.
    """
    deliveries, seen = Deliveries(deployment), set()
    for entry in linked_entries(newest_first(deployment.bucket, names) if records is None else records):
        if isinstance(entry.result, FileResult) and entry.result.status is not Status.UNDONE:
            seen.add(entry.result.delivery)
        if search.takes(entry):
            yield deliveries.with_fate(entry)
    expired = (entry for entry in deliveries.entries(names) if entry[0] not in seen and search.takes(entry[1]))
    yield from sorted((entry for _, entry in expired), key=lambda entry: entry.at, reverse=True)


def linked_entries(records: Iterable[Record]) -> Iterator[Entry]:
    """Yield the entries of records that come newest first, and link each failed file to its next try."""
    next_tries: dict[str, Entry] = {}
    for record in records:
        for entry in reversed(entries_of(record)):
            result, next_try = entry.result, None
            if isinstance(result, FileResult) and result.status not in _NO_TRY:
                next_try = next_tries.get(result.file) if result.status is Status.FAILED else None
                next_tries[result.file] = replace(entry, result=structs.replace(result, errors=()))
            yield replace(entry, next_try=next_try) if next_try else entry


def entries_of(record: Record) -> list[Entry]:
    results: Sequence[FileResult | JobResult] = [record.job] if record.job else record.files
    return [Entry(record.at, result, record.id, decision=record.decision) for result in results]


class Deliveries:
    """Looks deliveries up, reading no more of a log than it must."""

    def __init__(self, deployment: Deployment, logs: Logs | None = None) -> None:
        self._bucket, self._logs = deployment.bucket, logs or Logs(deployment)
        integrations = deployment.config.integrations.values()
        self._journals = {integration.name: journal_name(integration) for integration in integrations}
        self._journals_by_table = {integration.table.name: journal_name(integration) for integration in integrations}
        self._open: dict[tuple[str, str], tuple[Iterator[Fate], dict[str, Fate]]] = {}

    def with_fate(self, entry: Entry) -> Entry:
        return replace(
            entry, fate=self.fate_of(entry.result), next_try=entry.next_try and self.with_fate(entry.next_try)
        )

    def fate_of(self, result: FileResult | JobResult) -> Fate | None:
        if not (isinstance(result, FileResult) and result.delivery and result.table):
            return None
        # An integration that was renamed has left its deliveries with its table.
        journal = self._journals.get(result.integration) or self._journals_by_table.get(result.table)
        if not journal:
            return None
        key = journal, result.table
        if key not in self._open:
            self._open[key] = self._fates_in(self._logs.of(*key)), {}
        unread, known = self._open[key]
        while result.delivery not in known and (found := next(unread, None)):
            known[found.delivery.id] = found
        return known.get(result.delivery)

    def entries(self, names: Sequence[str]) -> Iterator[tuple[str, Entry]]:
        """Yield each file of each delivery, with the delivery's id."""
        for journal in {self._journals[name] for name in names if name in self._journals}:
            for log in delivery_logs(self._bucket, journal):
                for fate in (fate for fate in self._fates_in(log) if fate.delivery.integration in names):
                    delivery = fate.delivery
                    for file in delivery.files:
                        result = FileResult(
                            integration=delivery.integration,
                            file=file.name,
                            status=Status.SUPERSEDED if delivery.superseded else Status.LOADED,
                            rows=file.rows,
                            table=log.table_name,
                            moved_to=file.archived,
                            delivery=delivery.id,
                        )
                        yield delivery.id, Entry(delivery.loaded, result, None, fate)

    def _fates_in(self, log: DeliveryLog) -> Iterator[Fate]:
        """Count the deliveries as lost also if their table has gone since its last commit, as `status` does."""
        try:
            loss = self._logs.unrecorded_loss(log, journal_of(self._bucket, log.journal).read())
        except DamagedState:
            loss = None
        return fates(with_loss(log, loss))


def _folded(name: str) -> str:
    return normalize("NFC", one_line(name)).casefold()
