"""Past loads and jobs, with what has become of each delivery since."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple
from unicodedata import normalize

from msgspec import structs

from dropload.config.model import Strategy
from dropload.core.names import path_of
from dropload.core.results import FileResult, JobResult, Status
from dropload.core.text import one_line
from dropload.pipeline.context import Deployment
from dropload.pipeline.imported import drops_in
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.history import Record, newest_first
from dropload.state.journal import journal_name


class DeliveryState(StrEnum):
    STANDS = "stands"
    UNDONE = "undone"
    LOST = "lost"  # its table was found gone


class Fate(NamedTuple):
    """What has become of a delivery."""

    state: DeliveryState
    delivery: Delivery | None = None  # None for a load that predates its table's log
    replaced_by: Delivery | None = None  # under `replace` or `replace_file`


@dataclass(frozen=True)
class Entry:
    """One file of a load, or one run of a job."""

    at: datetime
    result: FileResult | JobResult
    record: str | None = None  # the id of its history record, unless that has expired
    fate: Fate | None = None
    next_try: "Entry | None" = None  # of a file that failed: the next of its name

    @property
    def state(self) -> DeliveryState | None:
        return self.fate.state if self.fate else None


@dataclass(frozen=True, kw_only=True)
class Search:
    """Which entries are wanted."""

    text: str | None = None  # in a file's dropped or archived name or its delivery's id, in any letter case
    since: datetime | None = None
    until: datetime | None = None  # the first moment that is too late

    def takes(self, entry: Entry) -> bool:
        result = entry.result
        names = (result.file, result.moved_to, result.delivery) if isinstance(result, FileResult) else ()
        return self.matches(entry.at, *filter(None, names))

    def matches(self, at: datetime, *names: str) -> bool:
        """A name is also found as it is shown, with its control characters spelled out."""
        if (self.since and at < self.since) or (self.until and at >= self.until):
            return False
        return self.text is None or any(_folded(self.text) in _folded(name) for name in names)


def history(
    deployment: Deployment, names: Sequence[str], search: Search, records: Iterable[Record] | None = None
) -> Iterator[Entry]:
    """Newest first, read as it is consumed. Deliveries whose history has expired come last.

    `records` are those of the names, newest first, from a caller that keeps them.
    """
    deliveries, seen = Deliveries(deployment), set()
    for entry in linked_entries(deployment, newest_first(deployment.bucket, names) if records is None else records):
        if isinstance(entry.result, FileResult) and entry.result.status is not Status.UNDONE:
            seen.add(entry.result.delivery)
        if search.takes(entry):
            yield deliveries.with_fate(entry)
    expired = (entry for entry in deliveries.entries(names) if entry[0] not in seen and search.takes(entry[1]))
    yield from sorted((entry for _, entry in expired), key=lambda entry: entry.at, reverse=True)


def linked_entries(deployment: Deployment, records: Iterable[Record]) -> Iterator[Entry]:
    """The entries of records that come newest first, each failed file with its next try."""
    next_tries: dict[str, Entry] = {}
    for record in records:
        for entry in reversed(entries_of(deployment, record)):
            result, next_try = entry.result, None
            if isinstance(result, FileResult) and result.status not in (Status.UNDONE, Status.RELOADED):
                next_try = next_tries.get(result.file) if result.status is Status.FAILED else None
                next_tries[result.file] = replace(entry, result=structs.replace(result, errors=()))
            yield replace(entry, next_try=next_try) if next_try else entry


def entries_of(deployment: Deployment, record: Record) -> list[Entry]:
    """In order, each delivered file with its delivery's id."""
    drops = drops_in(record, deployment.config.integrations.get(record.name))
    known = {(each.file, each.moved_to): each for files in drops for each in files}
    results: list[FileResult | JobResult] = [
        each if each.delivery else known.get((each.file, each.moved_to), each) for each in record.files
    ]
    return [Entry(record.at, each, record.id) for each in ([record.job] if record.job else results)]


class Deliveries:
    """Looks deliveries up, reading no more of a log than it must."""

    def __init__(self, deployment: Deployment) -> None:
        self._bucket = deployment.bucket
        self._journals = {name: journal_name(each) for name, each in deployment.config.integrations.items()}
        self._journals_by_table = {
            each.table.name: journal_name(each) for each in deployment.config.integrations.values()
        }
        self._open: dict[tuple[str, str], tuple[Iterator[tuple[Delivery, Fate]], dict[str, Fate]]] = {}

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
            self._open[key] = _fates(DeliveryLog(self._bucket, *key)), {}
        unread, known = self._open[key]
        while result.delivery not in known and (found := next(unread, None)):
            known[found[0].id] = found[1]
        # A load that predates the log has not been undone.
        return known.get(result.delivery, Fate(DeliveryState.STANDS))

    def entries(self, names: Sequence[str]) -> Iterator[tuple[str, Entry]]:
        """Each file of each delivery, with the delivery's id."""
        for journal in {self._journals[name] for name in names if name in self._journals}:
            for log in delivery_logs(self._bucket, journal):
                for delivery, fate in (each for each in _fates(log) if each[0].integration in names):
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


def _fates(log: DeliveryLog) -> Iterator[tuple[Delivery, Fate]]:
    """Newest first."""
    whole_table: Delivery | None = None
    by_path: dict[tuple[str, str], Delivery] = {}
    for delivery in log.newest_first():
        if delivery.undone or delivery.lost:
            yield delivery, Fate(DeliveryState.UNDONE if delivery.undone else DeliveryState.LOST, delivery)
            continue
        path, replaces_file = (
            (delivery.integration, path_of(delivery.name)),
            delivery.strategy is Strategy.REPLACE_FILE,
        )
        yield (
            delivery,
            Fate(DeliveryState.STANDS, delivery, (by_path.get(path) if replaces_file else None) or whole_table),
        )
        if delivery.superseded or delivery.late:
            continue
        if replaces_file:
            by_path[path] = delivery
        elif delivery.strategy is Strategy.REPLACE:
            whole_table = delivery


def _folded(name: str) -> str:
    return normalize("NFC", one_line(name)).casefold()
