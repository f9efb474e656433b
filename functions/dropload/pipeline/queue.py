"""The drops that wait for one table, and the rules for which of them may go next."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from functools import cache, cached_property
from itertools import takewhile

from dropload.config.model import Integration, Strategy
from dropload.core.plan import Table
from dropload.core.problems import Problem
from dropload.core.results import FileResult, Report, Status
from dropload.pipeline.codes import LoadCode
from dropload.pipeline.context import Context, Limits
from dropload.pipeline.pull.port import Source
from dropload.state.attempts import POISON
from dropload.state.batches import Batch
from dropload.state.drops import Drop
from dropload.state.journal import Journal

OUT_OF_TIME = "This run ran out of time; the next one takes it."
TOO_LARGE = "It is too large for this run, and is left for the job."
_SUSPECT_GROUPS = 8


@dataclass(frozen=True)
class Deferred:
    """A drop that stays where it is for now."""

    drop: Drop
    reason: str
    fault: bool = False
    queued: bool = False  # it waits only for other drops or batches, so this run may yet take it


class Risk(IntEnum):
    """How much of the work that earlier runs crashed on may be tried. It comes last, so that other work gets done."""

    NONE = 0
    DROPS = 1
    POISON_BATCHES = 2


class Blockers:
    """Drops that stay in the bucket, and so hold up those that must come after them."""

    def __init__(self, drops: Iterable[Drop], *, in_order: bool) -> None:
        self._in_order = in_order
        self._first: dict[str, Drop] = {}
        for drop in drops:
            self.add(drop)

    def add(self, drop: Drop) -> None:
        for key in self._keys(drop):
            if key not in self._first or drop.place < self._first[key].place:
                self._first[key] = drop

    def deferral_of(self, drop: Drop) -> Deferred | None:
        for ahead in map(self._first.get, self._keys(drop)):
            if ahead and ahead.place <= drop.place and ahead != drop:
                return Deferred(drop, f"It is queued behind {ahead.name}.", queued=True)
        return None

    def _keys(self, drop: Drop) -> list[str]:
        # Namesakes wait because an overwritten version looks deleted by hand once its successor is archived.
        return [""] if self._in_order else [part.name for part in drop.parts]


@dataclass(kw_only=True)
class TableQueue:
    """One pass's work for one journal: a table, or a family of dated or file-named tables."""

    name: str
    integrations: list[Integration] = field(default_factory=list)  # all that write it, asked for or not
    journal: Journal = field(default_factory=Journal)  # as this pass last saw it
    listed: list[Drop] = field(default_factory=list)  # all that wait in the bucket
    not_due: list[Drop] = field(default_factory=list)
    pending: dict[str, Drop] = field(default_factory=dict)  # for this pass to take, in order
    sources: list[Source] = field(default_factory=list)  # yet to be pulled
    references: dict[str, "TableQueue"] = field(default_factory=dict)  # by the name of each joined integration
    is_reference: bool = False
    report: Report = field(default_factory=Report)
    risk: Risk = Risk.NONE
    damage: str | None = None  # why a document that this table needs cannot be read
    _open_ended: set[str] = field(default_factory=lambda: {TOO_LARGE})  # reasons to wait that may last for ever
    _deferred: dict[str, Deferred] = field(default_factory=dict)
    _tried: set[str] = field(default_factory=set)  # ids of drops and batches
    _suspect_group_size: int = 1

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the table's rows depend on the order of its drops."""
        return any(each.strategy is not Strategy.APPEND for each in self.integrations)

    @cached_property
    def in_order(self) -> bool:
        """Whether every drop waits for all earlier ones. Under `replace` alone the newest wins in any case."""
        return self.is_ordered and any(each.strategy is not Strategy.REPLACE for each in self.integrations)

    @property
    def is_indivisible(self) -> bool:
        """Whether one task of a Cloud Run job takes it all."""
        return self.is_ordered or any(each.source is not None for each in self.integrations)

    @property
    def has_work(self) -> bool:
        return bool(
            self.pending or self.sources or self.journal.batches or self.journal.holders or self.journal.side_tables
        )

    @property
    def crash_count(self) -> int:
        """The most crashes that any of its waiting work is blamed for."""
        poison = (POISON.attempts for batch in self.journal.batches if batch.is_poison)
        return max([0, *map(self._crashes_on, self.pending.values()), *poison])

    def narrow(self, limits: Limits) -> None:
        """Leave out the drops that are another task's, or too large for this run."""
        for drop in list(self.pending.values()):
            # Namesakes share a task, and so do the drops under one folder's markers.
            share = drop.name.rpartition("/")[0] if drop.companions else drop.name
            if not (self.is_indivisible or self.is_reference or limits.is_mine(share)):
                del self.pending[drop.id]
            elif limits.largest_file is not None and drop.size > limits.largest_file:
                self.defer(Deferred(drop, TOO_LARGE))

    def admit(self, journal: Journal) -> None:
        """Take in the journal as it is under the lease, and leave out what `load_once` no longer admits."""
        self.journal = journal
        for each in (each for each in self.integrations if each.load_once):
            progress = journal.progress_of(each.name)
            for drop in list(self.pending.values()):
                if drop.integration == each.name and not progress.admits(each, drop):
                    del self.pending[drop.id]

    def allow(self, risk: Risk) -> None:
        """Try riskier work, and with it whatever waited for that."""
        self.risk = risk
        self._suspect_group_size = math.ceil(
            sum(map(bool, map(self._crashes_on, self.pending.values()))) / _SUSPECT_GROUPS
        )
        self._tried -= {drop_id for drop_id, each in self._deferred.items() if each.queued}

    def batches_to_adopt(self, journal: Journal) -> set[str]:
        """The ids of the open batches that no run has. Each is tried once in a pass."""
        free = (batch for batch in journal.batches if batch.holder is None)
        ids = {batch.id for batch in free if not batch.is_poison or self.risk is Risk.POISON_BATCHES} - self._tried
        self._tried |= ids
        return ids

    def mark_tried(self, batch: Batch) -> None:
        self._tried.add(batch.id)

    def ready(self) -> list[Drop]:
        """The next drops to read together, in order. None once all that can be tried have been."""
        while group := self._next_group():
            self._tried |= {drop.id for drop in group}
            blockers = self.blockers(besides=group)
            ready = []
            for drop in group:
                if deferred := blockers.deferral_of(drop):
                    self.defer(deferred)
                else:
                    ready.append(drop)
            if ready:
                return ready
        return []

    def blockers(self, besides: Iterable[Drop]) -> Blockers:
        in_hand = {drop.id for drop in besides}
        others = (drop for drop in self.pending.values() if drop.id not in in_hand)
        return Blockers([*others, *self.not_due], in_order=self.in_order)

    def defer(self, deferred: Deferred) -> None:
        self._deferred[deferred.drop.id] = deferred
        self._tried.add(deferred.drop.id)

    def remove(self, drops: Sequence[Drop]) -> None:
        """Forget drops that are in a batch or no longer in the bucket. Those queued behind them get another try."""
        for drop in drops:
            del self.pending[drop.id]
        if drops:
            self._tried -= {drop_id for drop_id, each in self._deferred.items() if each.queued}

    def hold_up(self, reason: str, *, fault: bool = False, sources: bool = True) -> None:
        """Leave all that is left for a later run."""
        for drop in self.pending.values():
            self.defer(Deferred(drop, reason, fault))
        while sources and self.sources:
            source = self.sources.pop(0)
            self.report.files.append(waiting_result(source.integration.name, source.name, reason, fault=fault))

    def hold_up_for_damage(self, reason: str) -> None:
        """No attempt is counted, so no file fails for it."""
        self.damage = reason
        self.report.outages.append(reason)
        self.hold_up(reason, fault=True)

    def waiting_results(self) -> list[FileResult]:
        return [
            waiting_result(each.drop.integration, part.name, each.reason, fault=each.fault)
            for drop_id, each in self._deferred.items()
            if drop_id in self.pending
            for part in each.drop.parts
        ]

    def open_ended_waits(self) -> list[Deferred]:
        """The drops that wait for something that may never come, and that no count of attempts will fail."""
        return [it for key, it in self._deferred.items() if key in self.pending and it.reason in self._open_ended]

    def reference_wait(self, context: Context, integration: Integration) -> Callable[[datetime], str | None]:
        """Gives the reason, if any, why rows that came at a given time cannot be joined yet."""
        references = context.config.references_of(integration)

        @cache
        def is_missing(table: Table) -> bool:
            return context.warehouse.identity(table) is None

        def reason(arrived: datetime) -> str | None:
            for reference in references:
                if self.references[reference.name].is_behind(arrived):
                    found = waits_for_reference(reference, is_missing=False)
                elif is_missing(reference.table):
                    found = waits_for_reference(reference, is_missing=True)
                else:
                    continue
                self._open_ended.add(found)
                return found
            return None

        return reason

    def is_behind(self, moment: datetime) -> bool:
        """Whether the table lacks rows that it should have for a join at that moment."""
        report, journal = self.report, self.journal
        return bool(
            self.pending
            or any(drop.uploaded <= moment for drop in self.not_due)
            or any(batch.plan for batch in journal.batches)
            or any(journal.progress_of(each.name).bookmark.unfinished for each in self.integrations)
            or report.outages
            or report.busy
            or any(result.status is Status.WAITING for result in report.files)
        )

    def _next_group(self) -> list[Drop]:
        """All that no run has crashed on; after them, a few suspects at a time, so that a crash clears the others."""
        untried = [drop for drop in self.pending.values() if drop.id not in self._tried]
        clean = [drop for drop in untried if not self._crashes_on(drop)]
        if self.risk is Risk.NONE or len(clean) == len(untried):
            return clean
        if self.in_order and not self._crashes_on(untried[0]):
            return list(takewhile(lambda drop: not self._crashes_on(drop), untried))
        suspects = list(filter(self._crashes_on, untried))
        if not self.in_order:
            # Among equals, large files and those that have lain longest are the likelier causes.
            suspects.reverse()
            suspects.sort(key=lambda drop: (self._crashes_on(drop), drop.size // 2**20))
        return sorted(suspects[: self._suspect_group_size or 1], key=lambda drop: drop.place)

    def _crashes_on(self, drop: Drop) -> int:
        attempts = self.journal.attempts.get(drop.id) if self.journal.attempts else None
        return attempts.crash_count if attempts else 0


def waits_for_reference(reference: Integration, *, is_missing: bool) -> str:
    if is_missing:
        return f"It waits for the reference table {reference.table.name}, which has not been loaded yet."
    return (
        f"It waits for '{reference.name}', which has {'files' if reference.source is None else 'rows'} to load first."
    )


def waiting_result(integration: str, name: str, reason: str, *, fault: bool = False) -> FileResult:
    if fault:
        errors = (Problem(code=LoadCode.OUTAGE, message=f"{reason} The next run tries again."),)
        return FileResult(integration=integration, file=name, status=Status.WAITING, errors=errors)
    return FileResult(integration=integration, file=name, status=Status.WAITING, notes=(reason,))
