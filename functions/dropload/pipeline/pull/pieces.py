"""The stage step for pulled rows: cut a source's stream into pieces, each of which is one commit."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec
import numpy as np
import pyarrow as pa
from xxhash import xxh3_128

from dropload.alerts.notice import Notice
from dropload.buckets.port import STATE, ObjectVersion, VersionNotFound
from dropload.config.model import Integration, Strategy
from dropload.core.errors import Outage
from dropload.core.logs import logged_stage
from dropload.core.plan import Plan, Table
from dropload.core.problems import Problem, ProblemError
from dropload.core.results import Report, Status
from dropload.core.scheme import joined_fingerprints
from dropload.pipeline.codes import LoadCode
from dropload.pipeline.context import Context
from dropload.pipeline.pull.port import Checkpoint, Pull, PullSource, Stream
from dropload.pipeline.pull.renames import refuse_unclear_rename
from dropload.pipeline.routing import table_for
from dropload.pipeline.stage.drops import would_empty
from dropload.pipeline.stage.files import OnRows, Origin, stage_rows
from dropload.pipeline.waiting import (
    OUT_OF_TIME,
    waiting_result,
)
from dropload.reading.batches import read_batches
from dropload.reading.verdict import Verdict
from dropload.state.batches import Bookmark, Position, StagedDrop, StagedPart
from dropload.state.drops import Drop, Part, digest
from dropload.state.journal import Journal
from dropload.state.table_lease import TableLease

# A backfill then makes at most 720 commits a day, and BigQuery allows a table 1,500.
SECONDS_A_COMMIT = 120.0

_NO_ROWS = Problem(
    code=LoadCode.NO_ROWS,
    cause="The source gave no good rows, and loading that would empty the table.",
    for_sender="Check that the source still has its rows.",
    for_operator="If an empty source is expected, set 'allow_empty'.",
)


@dataclass(frozen=True, kw_only=True)
class Piece:
    """Staged rows from a source, and where its bookmark goes once they have landed."""

    integration: Integration
    staged: StagedDrop
    plan: Plan | None  # None if it fails
    start: Position | None  # the stored bookmark that it was read from
    end: Checkpoint | None = None
    bookmark: Bookmark | None = None


def stage_pieces(context: Context, lease: TableLease, source: PullSource) -> Generator[Piece, None, None]:
    """Yield a source's pieces. The caller commits each before asking for more, and one that fails ends the pull."""
    try:
        refuse_unclear_rename(context, lease.document.last_known(), source)
        with source.open(context, lease.keep_alive) as pull:
            if pull:
                yield from _Cutter(context, lease, source.name, pull).pieces()
    except ProblemError as error:
        integration = source.integration
        staged = StagedDrop(drop=_drop(context, integration, [source.name]), parts=[StagedPart()])
        start = lease.read().progress_of(integration.name).cursor
        yield Piece(integration=integration, staged=staged.failing(error.problem), plan=None, start=start)


def move_bookmark(
    journal: Journal, integration: Integration, start: Position | None, cursor: Position, last: bool, now: datetime
) -> None:
    """Advance a pull in the journal, with no commit."""
    journal.require_bookmark(integration.name, start)
    progress = journal.progress_of(integration.name)
    if progress.cursor != cursor:
        progress.cursor, progress.cursor_updated = cursor, now
    if last:
        progress.failed_in = None
        progress.completed = integration.load_once


def _drop(context: Context, integration: Integration, names: list[str]) -> Drop:
    now = context.clock()
    dated = now.astimezone(integration.layout.timezone)
    return Drop(integration=integration.name, parts=tuple(map(Part, names)), uploaded=now, dated=dated)


class _Cutter:
    """Reads one open source from its bookmark."""

    def __init__(self, context: Context, lease: TableLease, name: str, pull: Pull) -> None:
        self._context, self._lease, self._name, self._pull = context, lease, name, pull
        self._integration = integration = pull.integration
        table = table_for(context.config, integration, name, _drop(context, integration, []).dated)
        assert isinstance(table, Table)
        self._table = table
        self._plan = (pull.plan_for or context.plan_for)(integration, table)
        self._held_for = digest(
            pull.definition, joined_fingerprints([field.fingerprint for field in self._plan.staged])
        )
        self._held_folder = f"{STATE}held/{lease.name}/"
        self._cursor = lease.read().progress_of(integration.name).cursor
        self._has_table = context.warehouse.identity(table) is not None
        self._bookmark = self._usable(Bookmark.of(self._cursor))
        # Rows that are read again are joined again, so with other reference data they are not the same rows.
        references = context.config.references_of(integration) if pull.rereads and not pull.if_changed else []
        self._joined_to = [context.warehouse.revision(reference.table) or "" for reference in references]

    def pieces(self) -> Iterator[Piece]:
        if self._cursor and self._bookmark != Bookmark.of(self._cursor):
            # Stored at once: a commit that fails may still create the table that was found missing.
            self._move(self._bookmark, Checkpoint({}))
        if review := self._pull.review(self._bookmark.position):
            self._move(
                msgspec.structs.replace(self._bookmark, position=review.position), Checkpoint({}), review.notices
            )
        # A stream that is left half read holds a transaction open in the source.
        with closing(self._pull.stream(self._bookmark.position)) as stream:
            yield from self._cut(stream)
        if self._pull.whole:
            self._sweep_held()

    def _cut(self, stream: Stream) -> Iterator[Piece]:
        report = self._context.report
        while True:
            part, end = self._stage(stream)
            if piece := self._piece_to_commit(part, end):
                reported = len(report.files)
                yield piece
                if not (piece.bookmark and any(result.status is Status.LOADED for result in report.files[reported:])):
                    break
                self._cursor, self._bookmark, self._has_table = piece.bookmark.as_cursor(), piece.bookmark, True
            if end.last:
                break
            if self._context.limits.out_of_time():
                report.files.append(waiting_result(self._integration.name, self._name, OUT_OF_TIME))
                break

    def _usable(self, bookmark: Bookmark) -> Bookmark:
        if bookmark.held:
            intact = all(self._context.bucket.holds(stored) for part in bookmark.held for stored in part.objects)
            usable = intact and self._pull.whole and bookmark.held_for == self._held_for
            return bookmark if usable else Bookmark(checksum=bookmark.checksum)
        dropped = self._integration.has_one_table and not self._has_table and not bookmark.by_hand
        return Bookmark() if dropped else bookmark

    def _stage(self, stream: Stream) -> tuple[StagedPart, Checkpoint]:
        """Stage the next rows, and say where they end. The end is not to be trusted unless the part is ok."""
        context, held = self._context, self._bookmark.held
        layout = self._integration.layout
        layout = replace(layout, max_bad_rows=layout.max_bad_rows - sum(part.bad_rows for part in held))
        commit_at = time.monotonic() + SECONDS_A_COMMIT
        end = Checkpoint(self._bookmark.position)
        checksum = xxh3_128(self._table.name.encode())

        def batches() -> Iterator[pa.RecordBatch]:
            nonlocal end
            for item in stream:
                self._lease.keep_alive()
                if not isinstance(item, Checkpoint):
                    yield item
                    continue
                end = item
                if end.last or context.limits.out_of_time() or time.monotonic() >= commit_at:
                    return

        def read(on_rows: OnRows) -> Verdict:
            def hashing(rows: pa.RecordBatch, lines: np.ndarray) -> None:
                checksum.update(rows.serialize())
                on_rows(rows, lines)

            verdict = read_batches(
                batches(), layout, now=context.clock(), on_rows=hashing if self._pull.rereads else on_rows
            )
            faults = [(problem.line, problem.column, problem.value, problem.code) for problem in verdict.problems]
            checksum.update(msgspec.json.encode(faults))
            return verdict

        with logged_stage("read", source=self._name):
            part = stage_rows(context, self._lease, self._plan, Origin(self._name, 0, len(held)), read)
        part.checksum = checksum.hexdigest() if self._pull.rereads else ""
        if part.ok and not part.rows + part.bad_rows:
            part.notes = ()  # they speak of an empty file
        return part, end

    def _piece_to_commit(self, part: StagedPart, end: Checkpoint) -> Piece | None:
        """Return the piece, or move the bookmark and return None if the rows need no commit, yet or at all."""
        pull, before = self._pull, self._bookmark
        bookmark = Bookmark(position=end.position, unfinished=not end.last, checksum=before.checksum)
        if not part.ok:
            return self._failing(part, None)
        if pull.whole and not end.last:
            held = (*before.held, self._keep(part))
            self._move(msgspec.structs.replace(bookmark, held=held, held_for=self._held_for), end)
            return None
        parts = [*before.held, part]
        checksum = digest(*(piece_part.checksum for piece_part in parts), *self._joined_to) if pull.rereads else ""
        if would_empty(self._integration, sum(piece_part.rows for piece_part in parts)):
            return self._failing(part, _NO_ROWS)
        empty = not any(piece_part.rows + piece_part.bad_rows for piece_part in parts)
        same = bool(checksum) and checksum == before.checksum
        changes_nothing = same or (empty and self._integration.strategy is not Strategy.REPLACE)
        if changes_nothing and (self._has_table or not self._integration.has_one_table):
            self._move(bookmark, end)
            return None
        if pull.if_changed and before.checksum and self._has_table:
            return self._failing(part, pull.if_changed)
        return Piece(
            integration=self._integration,
            staged=self._staged(parts),
            plan=self._plan,
            start=self._cursor,
            end=end,
            bookmark=msgspec.structs.replace(bookmark, checksum="" if empty else checksum),
        )

    def _failing(self, part: StagedPart, problem: Problem | None) -> Piece:
        staged = self._staged([part]).failing(problem)
        return Piece(integration=self._integration, staged=staged, plan=None, start=self._cursor)

    def _staged(self, parts: list[StagedPart]) -> StagedDrop:
        names = [self._name] if len(parts) == 1 else [f"{self._name} part {part.number + 1}" for part in parts]
        return StagedDrop(drop=_drop(self._context, self._integration, names), table=self._table, parts=parts)

    def _move(self, bookmark: Bookmark, end: Checkpoint, notices: Sequence[Notice] = ()) -> None:
        cursor, now = bookmark.as_cursor(), self._context.clock()

        def move_and_tell(journal: Journal) -> None:
            move_bookmark(journal, self._integration, self._cursor, cursor, end.last, now)
            journal.queue_notices(notices)

        self._lease.update(move_and_tell)
        self._cursor, self._bookmark = cursor, bookmark
        if end.window and not bookmark.held:
            self._context.report.add(Report(windows={self._integration.name: end.window}))

    def _keep(self, part: StagedPart) -> StagedPart:
        """Copy the part out of the staging folder, which every run sweeps."""
        folder = f"{self._held_folder}{self._integration.name}/"

        def kept(stored: ObjectVersion | None) -> ObjectVersion | None:
            try:
                return stored and self._context.bucket.copy(stored, folder + stored.name.rpartition("/")[2])
            except VersionNotFound:
                raise Outage("A staged file was deleted as soon as it was written.") from None

        return msgspec.structs.replace(
            part,
            data=kept(part.data),
            findings=kept(part.findings),
            report=kept(part.report),
            rejects=kept(part.rejects),
        )

    def _sweep_held(self) -> None:
        listed = list(self._context.bucket.under(self._held_folder))
        if not listed:
            return
        journal = self._lease.read()  # after the listing, so that it names whatever a later run needs
        held = (part for progress in journal.progress.values() for part in progress.bookmark.held)
        needed = journal.working_files() | {stored.name for part in held for stored in part.objects}
        for stored in listed:
            if stored.name not in needed:
                self._context.bucket.delete(stored)
