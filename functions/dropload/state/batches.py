"""Staged drops, and the batches in which they are committed."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from dropload.buckets.port import ObjectVersion
from dropload.config.model import Strategy
from dropload.core.plan import Plan, Table
from dropload.core.problems import Problem, Repeat
from dropload.core.results import Decision, Status, Window
from dropload.state.attempts import POISON, Attempts
from dropload.state.deliveries import Basis, Traits
from dropload.state.drops import Drop
from dropload.state.history import record_id

Position = dict[str, Any]


class Findings(Struct, frozen=True):
    """A file's problems, which wait in staging until its report is written."""

    problems: tuple[Problem, ...] = field(name="problems", default=())
    repeats: tuple[Repeat, ...] = field(name="repeats", default=())


class StagedPart(Struct, kw_only=True, omit_defaults=True):
    """What reading one file gave, and the working files that hold it."""

    number: int = field(name="number", default=0)
    ok: bool = field(name="ok", default=True)
    rows: int = field(name="rows", default=0)
    bad_rows: int = field(name="bad_rows", default=0)
    notes: tuple[str, ...] = field(name="notes", default=())
    # The columns that were ignored. Where a column is anonymized they are only numbered.
    undeclared: tuple[str, ...] = field(name="undeclared", default=())
    came_unencrypted: bool = field(name="came_unencrypted", default=False)  # although a PGP key is set
    checksum: str = field(name="content", default="")  # of the dropped bytes
    data: ObjectVersion | None = field(name="data", default=None)  # typed Parquet
    findings: ObjectVersion | None = field(name="findings", default=None)
    # The finished error report, where there are more problems than the findings hold.
    report: ObjectVersion | None = field(name="report", default=None)
    rejects: ObjectVersion | None = field(name="rejects", default=None)
    # A copy to archive if the drop is overwritten after its rows have landed.
    spare: ObjectVersion | None = field(name="spare", default=None)
    spare_archived: bool = field(name="spare_archived", default=False)
    companion: str | None = field(name="companion", default=None)  # The name of the companion that it was held to.
    companion_archived: str | None = field(name="companion_archived", default=None)

    @property
    def objects(self) -> list[ObjectVersion]:
        return [stored for stored in (self.data, self.findings, self.report, self.rejects, self.spare) if stored]


class StagedDrop(Struct, kw_only=True, omit_defaults=True):
    """A drop that has been read, or that is known to fail without reading."""

    drop: Drop = field(name="drop")
    table: Table | None = field(name="table", default=None)
    parts: list[StagedPart] = field(name="parts")  # one for each of the drop's parts
    status: Status | None = field(name="status", default=None)  # set where the warehouse has no say
    problem: Problem | None = field(name="problem", default=None)
    note: str | None = field(name="note", default=None)
    surprising: bool = field(name="surprising", default=False)  # not loaded, and the sender would think it was
    fingerprint: str | None = field(name="fingerprint", default=None)  # set where duplicates are skipped
    delivery: str | None = field(name="delivery", default=None)  # the id that it has if it lands
    read_at: datetime | None = field(name="read_at", default=None)
    basis: Basis = field(name="basis", default=Basis())
    traits: Traits = field(name="traits", default_factory=Traits)
    warnings: tuple[Problem, ...] = field(name="warnings", default=())
    replaces: str | None = field(name="replaces", default=None)  # a delivery, under `replace_file`
    overwrites_newer: bool = field(name="overwrites_newer", default=False)  # under `retry --force`
    # It loads behind files that should follow it, so it must then be put in its place.
    out_of_place: bool = field(name="out_of_place", default=False)

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    def failing(self, problem: Problem | None) -> "StagedDrop":
        return msgspec.structs.replace(self, status=Status.FAILED, problem=problem)


class Replay(Struct, frozen=True, kw_only=True):
    """What makes a batch an undo or a reload. Its one drop has no file, and only names it."""

    status: Status = field(name="status")  # once it has landed
    records: ObjectVersion = field(name="records")  # a working file of the deliveries that change
    side_tables: tuple[Table, ...] = field(name="side_tables")  # that its plan reads
    settings: dict[str, dict[str, Any]] = field(name="settings")  # that the records name
    delivery: str | None = field(name="delivery")  # that it undoes
    key_print: str | None = field(name="key_print")  # of the `anonymize_key` that all rows then have
    settles_gap: bool = field(name="settles_gap", default=False)  # as in the log's `Commit`
    placed: tuple[str, ...] = field(name="placed", default=())  # The late deliveries that it only puts in place.
    decision: Decision | None = field(name="decision", default=None)


class Batch(Struct, kw_only=True, omit_defaults=True):
    """An intent: these drops are committed under this id, or only archived if there is no plan."""

    id: str = field(name="id")
    integration: str = field(name="integration")
    strategy: Strategy = field(name="strategy")
    opened: datetime = field(name="opened")
    plan: Plan | None = field(name="plan")
    drops: list[StagedDrop] = field(name="entries")
    holder: str | None = field(name="worker")  # the token of the lease that is to finish it
    attempts: Attempts | None = field(name="tries", default=None)
    # Set once, before its id is taken by a commit that does nothing, so that all runs agree on what follows.
    giving_up: Literal["divide", "fail"] | None = field(name="giving_up", default=None)
    cursor: Position | None = field(name="cursor", default=None)  # a source's bookmark once this has landed
    window: Window | None = field(name="window", default=None)
    completes: bool = field(name="completes", default=True)  # false while a source has more to pull
    settings: dict[str, Any] | None = field(name="settings", default=None)  # that its files were read under
    replay: Replay | None = field(name="replay", default=None)
    logged_before: int | None = field(name="logged_before", default=None)  # Its table's deliveries when it was opened.
    # Those of its drops, each with its status, whose files could not be moved. They outlive it in another batch.
    unmoved: list[StagedDrop] = field(name="unmoved", default_factory=list)
    # Set on that batch, for which only the moves are left: the history record that has its files.
    record: str | None = field(name="record", default=None)

    @property
    def is_poison(self) -> bool:
        """Whether it has been in hand at enough crashes to be taken for their cause."""
        return self.attempts is not None and POISON.is_reached(self.attempts.crash_count)

    @property
    def span(self) -> Window:
        """The time that it covers: what a source was asked for, or else its files' upload times."""
        uploads = [staged.drop.uploaded for staged in self.drops]
        return self.window or Window(min(uploads), max(uploads))

    @property
    def decision(self) -> Decision | None:
        """Who asked for it, if it is an undo, a reload or a retry."""
        if self.replay:
            return self.replay.decision
        return next((staged.drop.retry.decision for staged in self.drops if staged.drop.retry), None)

    def remainder(self) -> "Batch":
        """Return a batch of the drops that are left unmoved once this one is closed.

        Having no plan, it holds up no other batch, and still claims its files.
        """
        return Batch(
            id=f"{self.id}m",
            integration=self.integration,
            strategy=self.strategy,
            opened=self.opened,
            plan=None,
            drops=self.unmoved,
            holder=None,
            attempts=self.attempts,
            record=record_id(self.opened, self.id),
        )

    def must_precede(self, later: "Batch") -> bool:
        same_table = self.plan and later.plan and self.plan.target.table == later.plan.target.table
        return bool(same_table) and {self.strategy, later.strategy} != {Strategy.APPEND}


class Bookmark(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How far a source has been pulled. `Progress.cursor` holds one."""

    position: Position = field(name="position", default_factory=dict)
    unfinished: bool = field(name="unfinished", default=False)
    by_hand: bool = field(name="by_hand", default=False)
    checksum: str = field(name="content", default="")  # of the rows of the last commit
    held: tuple[StagedPart, ...] = field(name="held", default=())  # of a whole pull, up to the position
    held_for: str = field(name="held_for", default="")

    @classmethod
    def of(cls, cursor: Position | None) -> "Bookmark":
        return msgspec.convert(cursor or {}, cls)

    def as_cursor(self) -> Position:
        cursor: Position = msgspec.json.decode(msgspec.json.encode(self))
        return cursor
