"""All that one pass has to do for one table, and what has come of it so far."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property

from msgspec import Struct, field

from dropload.config.model import Integration, Strategy
from dropload.core.results import FileResult, Report
from dropload.pipeline.context import Limits
from dropload.pipeline.pull.port import PullSource
from dropload.pipeline.queue import DropQueue
from dropload.pipeline.waiting import TOO_LARGE, Deferred, Reason, fault, waiting_result
from dropload.state.attempts import POISON
from dropload.state.batches import Batch
from dropload.state.drops import Drop
from dropload.state.journal import Journal


class Risk(IntEnum):
    """How much of the work that earlier runs crashed on may be tried. It comes last, so that other work gets done."""

    NONE = 0
    DROPS = 1
    POISON_BATCHES = 2


class TableWork(Struct, kw_only=True, dict=True):
    """One pass's work for one journal: a table, or a family of dated or file-named tables."""

    name: str
    integrations: list[Integration]  # All that write it, asked for or not.
    journal: Journal = field(default_factory=Journal)  # As this pass last saw it.
    listed: list[Drop] = field(default_factory=list)  # All that wait in the bucket.
    sources: list[PullSource] = field(default_factory=list)  # Those that are yet to be pulled.
    references: dict[str, "TableWork"] = field(default_factory=dict)  # By the name of each joined integration.
    is_reference: bool = False
    report: Report = field(default_factory=Report)
    risk: Risk = Risk.NONE
    damage: str | None = None  # Why a document that this table needs cannot be read.
    may_retry: Callable[[], bool] = lambda: True  # As in the pass's `Request`.
    _batches_tried: set[str] = field(default_factory=set)

    @cached_property
    def queue(self) -> DropQueue:
        # Under `replace` alone the newest drop wins in any case, so none has to wait for an earlier one.
        only_replaced = all(integration.strategy is Strategy.REPLACE for integration in self.integrations)
        return DropQueue(in_order=self.is_ordered and not only_replaced, attempts=self.journal.attempts)

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the table's rows depend on the order of its drops."""
        return any(integration.strategy is not Strategy.APPEND for integration in self.integrations)

    @property
    def is_indivisible(self) -> bool:
        """Whether one task of a Cloud Run job takes it all."""
        return self.is_ordered or any(integration.source is not None for integration in self.integrations)

    @property
    def has_work(self) -> bool:
        journal = self.journal
        is_unfinished = journal.batches or journal.holders or journal.side_tables or journal.has_files_to_place
        return bool(self.queue.pending or self.sources or is_unfinished)

    @property
    def crash_count(self) -> int:
        """The most crashes that any of its waiting work is blamed for."""
        has_poison = any(batch.is_poison for batch in self.journal.batches)
        return max(self.queue.most_crashes, POISON.attempts if has_poison else 0)

    def see(self, journal: Journal) -> None:
        """Take in a later reading of the journal."""
        self.journal, self.queue.attempts = journal, journal.attempts

    def narrow(self, limits: Limits) -> None:
        """Leave out the drops that are another task's, or too large for this run."""
        for drop in list(self.queue.pending.values()):
            # Namesakes share a task, and so do the drops under one folder's markers.
            share = drop.name.rpartition("/")[0] if drop.companions else drop.name
            if not (self.is_indivisible or self.is_reference or limits.is_mine(share)):
                self.queue.remove([drop])
            elif limits.largest_file is not None and drop.size > limits.largest_file:
                self.queue.defer(Deferred(drop, TOO_LARGE))

    def keep_admitted(self) -> None:
        """Leave out the drops that `load_once` no longer admits, and retries that are no longer wanted."""
        retried = [drop for drop in self.queue.pending.values() if drop.retry]
        if retried and not self.may_retry():
            self.queue.remove(retried)
        for integration in self.integrations:
            if integration.load_once:
                progress = self.journal.progress_of(integration.name)
                own = (drop for drop in self.queue.pending.values() if drop.integration == integration.name)
                self.queue.remove([drop for drop in own if not progress.admits(integration, drop)])

    def allow(self, risk: Risk) -> None:
        self.risk = risk
        self.queue.allow_suspects()

    def batches_to_adopt(self, journal: Journal) -> set[str]:
        """Return the ids of the open batches that no run has. Each is tried once in a pass."""
        free = (batch for batch in journal.batches if batch.holder is None)
        allowed = {batch.id for batch in free if not batch.is_poison or self.risk is Risk.POISON_BATCHES}
        untried = allowed - self._batches_tried
        self._batches_tried |= untried
        return untried

    def mark_tried(self, batch: Batch) -> None:
        self._batches_tried.add(batch.id)

    def hold_up_drops(self, reason: Reason) -> None:
        for drop in self.queue.pending.values():
            self.queue.defer(Deferred(drop, reason))

    def hold_up(self, reason: Reason) -> None:
        """Leave all the remaining drops and sources for a later run."""
        self.hold_up_drops(reason)
        self.report.files += [waiting_result(source.integration.name, source.name, reason) for source in self.sources]
        self.sources.clear()

    def hold_up_for_damage(self, cause: str) -> None:
        """Hold everything up without counting an attempt, so that no file fails for it."""
        self.damage = cause
        self.report.outages.append(cause)
        self.hold_up(fault(cause))

    def waiting_results(self) -> list[FileResult]:
        return [
            waiting_result(deferred.drop.integration, part.name, deferred.reason)
            for deferred in self.queue.deferred()
            for part in deferred.drop.parts
        ]
