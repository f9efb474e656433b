"""Each Genesys action pulls through an integration of its own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count, islice
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from dropload.core.clock import Period, iso
from dropload.core.errors import ConfigError, needs_extra
from dropload.core.results import Report, Status, Window
from dropload.pipeline.context import Context, Deployment, Limits
from dropload.pipeline.pull.port import Pull, PullSource, TaskResult, TaskValue
from dropload.pipeline.run import load_tables
from dropload.pipeline.table_work import TableWork
from dropload.sources.cursor import Cursor, Reached, stored_mark
from dropload.sources.genesys import tables
from dropload.sources.genesys.rows import details_page, details_plan, page_of, row_of
from dropload.sources.genesys.tables import Flat, genesys_connection, genesys_integrations
from dropload.sources.port import Page, WaitBudget
from dropload.sources.pulling import as_stream
from dropload.sources.settings import EPOCH, Connection, Mode, before, period_or_none
from dropload.sources.windows import edges, midnight
from dropload.sql.names import table_sql
from dropload.state.journal_store import journal_name, journal_of

with needs_extra("apis", "Genesys Cloud"):
    from dropload.sources.genesys import conversations
    from dropload.sources.genesys.client import GenesysClient

Read = Callable[[GenesysClient, Cursor], Iterator[Page | Reached]]

_PATHS = {tables.QUEUES.name: "routing/queues", tables.USERS.name: "users", tables.GROUPS.name: "groups"}
_ROWS_A_PAGE = 1000
_OPEN_FOR_AT_MOST = timedelta(days=90)
# Genesys reworks data each night once it is two days old, so it changes for three days or more.
_CORRECTED_FOR = timedelta(days=4)
_LOOKBACK = {tables.QUERIED: "PT6H", tables.FROM_DATALAKE: "P4D"}
_CHUNK = {tables.QUERIED: Period("P1D"), tables.FROM_DATALAKE: Period("P7D")}


def pull_listing(table: Flat, deployment: Deployment, limits: Limits) -> TaskResult:
    def read(client: GenesysClient, cursor: Cursor) -> Iterator[Page | Reached]:
        path = _PATHS[table.name]
        entities = client.entities(path, state="any") if table is tables.USERS else client.entities(path)
        while some := list(islice(entities, _ROWS_A_PAGE)):
            for entity in some if "member_ids" in table.columns else ():
                members = client.entities(f"{path}/{quote(entity['id'], safe='')}/members", may_be_gone=True)
                entity["memberIds"] = sorted({member["id"] for member in members})
            yield page_of(table.columns, [row_of(table, entity) for entity in some])
        yield Reached(Cursor(), last=True)

    report = _run(deployment, limits, table.name, read)
    return TaskResult(report=report, finished=_finished(report))


def pull_conversations(name: str, deployment: Deployment, limits: Limits, asked: Mapping[str, TaskValue]) -> TaskResult:
    report = _run(deployment, limits, name, _details(name, deployment, asked).read)
    window = report.windows.get(name)
    variables = {"conversations_start_date": window.start, "conversations_end_date": window.end} if window else {}
    return TaskResult(variables=variables, report=report, finished=_finished(report) and bool(window))


def next_start(name: str, deployment: Deployment, asked: Mapping[str, TaskValue]) -> datetime:
    journal = journal_of(deployment.bucket, journal_name(genesys_integrations(deployment.config)[name])).read()
    bookmark = journal.progress_of(name).bookmark
    now = deployment.clock().replace(microsecond=0)
    details = _details(name, deployment, asked)
    return min(details.first(Cursor.of(bookmark.position), now), details.end or now, now)


def _details(name: str, deployment: Deployment, asked: Mapping[str, TaskValue]) -> "_Details":
    start, end = (asked.get(setting) for setting in ("start_date", "end_date"))
    assert isinstance(start, datetime | None)
    assert isinstance(end, datetime | None)
    if start and end and start > end:
        raise ConfigError(f"start_date, {iso(start)}, is after end_date, {iso(end)}.")
    return _Details(deployment, name, start, end)


def _finished(report: Report) -> bool:
    return all(file.status is not Status.WAITING for file in report.files)


def _connection(deployment: Deployment) -> Connection:
    connection = genesys_connection(deployment.config)
    assert connection
    return connection


def _run(deployment: Deployment, limits: Limits, name: str, read: Read) -> Report:
    connection, config = _connection(deployment), deployment.config
    config = replace(config, integrations={**config.integrations, **genesys_integrations(config)})
    deployment = replace(deployment, config=config)
    integration = config.integrations[name]
    label = f"{connection.name}.{name.removeprefix('genesys_')}"

    @contextmanager
    def opened(context: Context, keep_alive: Callable[[], None]) -> Iterator[Pull]:
        with closing(GenesysClient(connection, WaitBudget(keep_alive, context.limits.deadline))) as client:
            yield Pull(
                integration=integration,
                plan_for=None if name in _PATHS else details_plan,
                stream=lambda position: as_stream(read(client, Cursor.of(position)), integration.layout),
            )

    source = PullSource(integration, label, opened)
    work = TableWork(name=journal_name(integration), integrations=[integration], sources=[source])
    return load_tables(deployment, limits, [work])


def _cursor(mark: datetime | None, origin: datetime | None, corrected: datetime, part: Window | None = None) -> Cursor:
    """Build the cursor to store. `part` is what has been read so far of a range that is under way."""
    return Cursor(
        tracks=Mode.WINDOWS,
        mark=stored_mark(mark),
        origin=origin,
        corrected=corrected,
        window=part,
        reached=part.end if part else None,
    )


def _corrections_from(cursor: Cursor) -> datetime | None:
    """Return the earliest loaded time whose conversations may have been corrected since they were last read."""
    read = cursor.corrected or cursor.marked_time()
    return read and max(read - _CORRECTED_FOR, cursor.origin or EPOCH)


@dataclass(frozen=True)
class _Details:
    deployment: Deployment
    name: str
    start: datetime | None
    end: datetime | None

    def read(self, client: GenesysClient, cursor: Cursor) -> Iterator[Page | Reached]:
        lake = self.name == tables.FROM_DATALAKE
        now = self.deployment.clock().replace(microsecond=0)
        until = min(now, conversations.available_until(client) if lake else now, self.end or now).replace(microsecond=0)
        mark = cursor.marked_time()
        first = start = min(self.first(cursor, now).replace(microsecond=0), until)
        # A range that leaves a gap after the savepoint must not move it.
        moves = mark is None or first <= mark
        if cursor.window and cursor.reached and cursor.window.start <= first <= cursor.reached <= until:
            first, start = first if self.start else cursor.window.start, cursor.reached
        origin = first if mark is None else cursor.origin and min(cursor.origin, first)
        corrected = cursor.corrected or mark or now
        copies = count()
        fetch = conversations.from_datalake if lake else conversations.query
        ends = edges(start, _CHUNK[self.name], ZoneInfo("UTC"), Window(start, until))
        for end in ends:
            yield from (details_page(page, copies) for page in fetch(client, Window(start, end)))
            start, mark = end, max(mark or end, end) if moves else mark
            if end < until:
                covered = Window(first, end)
                yield Reached(_cursor(mark, origin, corrected, covered), window=covered)
        if not lake:
            yield from (details_page(page, copies) for page in self._begun_earlier(client, Window(first, until), now))
        if until == now and first <= (_corrections_from(cursor) or first):
            corrected = now
        yield Reached(_cursor(mark, origin, corrected), last=True, window=Window(first, until))

    def first(self, cursor: Cursor, now: datetime) -> datetime:
        connection, mark = _connection(self.deployment), cursor.marked_time()
        if self.start:
            return self.start
        if not mark:
            return now - timedelta(days=connection.days_back)
        usual = before(mark, period_or_none(connection.lookback or _LOOKBACK[self.name]))
        is_due = self.name == tables.QUERIED and (cursor.corrected or mark) < midnight(now)
        return min(usual, _corrections_from(cursor) or usual) if is_due else usual

    def _begun_earlier(self, client: GenesysClient, window: Window, now: datetime) -> Iterator[list[dict[str, Any]]]:
        """Yield the conversations that a query of the window cannot find: those reopened, and those still open."""
        seen = set()
        started = Window(window.start - _OPEN_FOR_AT_MOST, window.start)
        for some in conversations.query_active(client, started, window) if window.start < window.end else ():
            seen |= {conversation.get("conversationId") for conversation in some}
            yield some
        still_open = [
            id_and_start for id_and_start in self._open_before(window.start, now) if id_and_start[0] not in seen
        ]
        yield from conversations.query_by_id(client, still_open, now)

    def _open_before(self, moment: datetime, now: datetime) -> list[tuple[str, datetime]]:
        """List the loaded conversations that had not ended, and that the window no longer reaches."""
        warehouse = self.deployment.warehouse
        table = genesys_integrations(self.deployment.config)[self.name].table
        if warehouse.identity(table) is None:
            return []
        rows = warehouse.query(
            f"SELECT conversation_id, conversation_start FROM {table_sql(table)} WHERE conversation_end IS NULL "
            "AND conversation_start < @moment AND conversation_start >= @oldest ORDER BY conversation_start",
            {"moment": moment, "oldest": now - _OPEN_FOR_AT_MOST},
        )
        return [(row["conversation_id"], row["conversation_start"]) for row in rows]
