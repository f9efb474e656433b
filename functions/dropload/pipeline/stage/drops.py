"""The stage step: read each reserved drop into typed Parquet in the bucket, or find why it must fail or wait."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import count
from threading import Lock
from typing import TYPE_CHECKING

from dropload.buckets.port import ObjectVersion, VersionNotFound
from dropload.config.model import Integration, Strategy
from dropload.config.variants import for_file
from dropload.core.errors import ConfigError, Outage
from dropload.core.logs import logged_stage, own_fault
from dropload.core.parallel import SMALL_BYTES, read_each
from dropload.core.plan import Table
from dropload.core.problems import Problem
from dropload.core.results import Wait
from dropload.guards.duplicate import fingerprint_of
from dropload.pipeline.codes import NO_ROWS, ambiguous, gave_up, part_failed
from dropload.pipeline.companions import companions_of
from dropload.pipeline.context import Context
from dropload.pipeline.record import basis_of, delivery_id
from dropload.pipeline.references import ReferenceWaits
from dropload.pipeline.routing import refusal_of, table_for
from dropload.pipeline.stage.companions import companion_problem, read_companion
from dropload.pipeline.table_work import TableWork
from dropload.pipeline.waiting import (
    OUT_OF_TIME,
    Deferred,
    Reason,
    fault,
)
from dropload.state.attempts import PERSISTENT, after_outage
from dropload.state.batches import StagedDrop, StagedPart
from dropload.state.deliveries import RowSample
from dropload.state.delivery_log import DeliveryLog
from dropload.state.documents import DamagedState
from dropload.state.drops import Drop
from dropload.state.leases import LeaseLost
from dropload.state.samples import recent_samples
from dropload.state.table_lease import TableLease

if TYPE_CHECKING:
    from dropload.guards.observer import Observer

_MOST_HASH_BYTES = 64 * 2**20


class Stager:
    """Reads a queue's drops, each at most once under a lease."""

    def __init__(self, context: Context, lease: TableLease, work: TableWork) -> None:
        self._context, self._lease, self._work = context, lease, work
        self._staged: dict[str, StagedDrop] = {}
        self._reference_waits = ReferenceWaits(context, work)
        # Plans order rows by these numbers, so they follow the queue and not the order of reading.
        numbers = count()
        self._numbers = {key: [next(numbers) for _ in drop.parts] for key, drop in work.queue.pending.items()}
        self._first_of_turn: Drop | None = None
        self._first_of_group: Drop | None = None
        self.observers: dict[str, Observer] = {}  # of the valid drops that are in no batch yet
        self._bytes_held = 0
        self._keeps_versions = cache(context.bucket.keeps_versions)
        integrations = context.config.integrations
        self._basis_of = cache(lambda name: basis_of(context, integrations[name]))
        self._logged_samples = cache(lambda table: recent_samples(DeliveryLog(context.bucket, work.name, table)))
        self._reading_log = Lock()
        self._observer_makers: dict[str, Callable[[str], Observer]] = {}

    def stage_drops(self, reserved: Sequence[Drop], wanted: Sequence[Drop]) -> list[StagedDrop | Deferred]:
        """Read the reserved drops, and return them in order. Drops that are no longer in the bucket leave the work."""
        self._context.report.busy |= len(reserved) < len(wanted)
        self._first_of_group = next(iter(reserved), None)
        self._first_of_turn = self._first_of_turn or self._first_of_group
        self.observers = {key: observer for key, observer in self.observers.items() if key in self._work.queue.pending}
        self._bytes_held = sum(observer.bytes_held for observer in self.observers.values())
        with logged_stage("stage", table=self._work.name, drops=len(reserved)):
            results = read_each(self._stage, reserved, lambda drop: drop.size)
        if any(drop.size >= SMALL_BYTES for drop in reserved):
            import pyarrow as pa

            pa.default_memory_pool().release_unused()  # Or DuckDB's commit would need its memory on top of this.
        self._work.queue.remove([drop for drop, result in zip(reserved, results, strict=True) if not result])
        return [result for result in results if result]

    def _stage(self, drop: Drop) -> StagedDrop | Deferred | None:
        if drop.id in self._staged:
            return self._staged[drop.id]
        # The first drop is always read, or a table with little time would never move.
        if drop is not self._first_of_turn and self._context.limits.out_of_time():
            return Deferred(drop, OUT_OF_TIME)
        now, attempts = self._context.clock(), self._work.journal.attempts.get(drop.id)
        try:
            if attempts and attempts.crashed_alone and PERSISTENT.is_exhausted(attempts, now):
                return self._failed_unread(drop, gave_up(attempts))
            return self._read(drop)
        except VersionNotFound:
            return None
        except (LeaseLost, DamagedState):
            raise  # Both hold up the whole table, and neither counts against the file.
        except (Outage, ConfigError) as error:
            reason = str(error)
        except Exception as error:
            reason = own_fault(error)  # one file that trips it must not stop the others
        attempts = after_outage(attempts, reason, now)
        if PERSISTENT.is_exhausted(attempts, now):
            return self._failed_unread(drop, gave_up(attempts))
        return Deferred(drop, fault(reason))

    def _read(self, drop: Drop) -> StagedDrop | Deferred | None:
        context = self._context
        integration = context.config.integrations[drop.integration]
        table = table_for(context.config, integration, drop.name, drop.dated)
        if drop.rivals:
            return self._failed_unread(drop, ambiguous([drop.integration, *drop.rivals]))
        if problem := refusal_of(integration, drop):
            return self._failed_unread(drop, problem)
        if isinstance(table, Problem):
            return self._failed_unread(drop, table)
        if problem := companion_problem(integration, drop):
            return self._failed_unread(drop, problem)
        if reason := self._reference_waits.reason_for(integration, drop.uploaded):
            return Deferred(drop, reason)
        if self._bytes_held > _MOST_HASH_BYTES and drop is not self._first_of_group:
            return Deferred(drop, Reason(Wait.QUEUED, "It is read once the files before it have loaded."))
        copy_spares = partial(self._spares_of, integration, drop)
        with ThreadPoolExecutor(1) as copier:
            # A large file is copied while it is read, and a small one only if it is valid.
            spares = copier.submit(copy_spares).result if drop.size >= SMALL_BYTES else copy_spares
            staged, observer = self._stage_parts(integration, drop, table)
        if staged.status and not self._is_there(drop):
            return None  # it was being rewritten, which is no reason to fail it
        if not staged.status:
            for part, spare in zip(staged.parts, spares(), strict=True):
                part.spare = spare
            staged.traits, self.observers[drop.id] = observer.traits(drop.day or drop.dated.date()), observer
            observer.store_hashes(context.bucket)
            self._bytes_held += observer.bytes_held
        staged.fingerprint = fingerprint_of(integration, staged)
        self._staged[drop.id] = staged
        return staged

    def _stage_parts(self, integration: Integration, drop: Drop, table: Table) -> tuple[StagedDrop, "Observer"]:
        # Arrow is slow to import, and most runs are idle.
        from dropload.guards.observer import observers_for
        from dropload.pipeline.stage.files import Origin, stage_file

        context = self._context
        plan, numbers = context.plan_of(integration.name, table), self._numbers[drop.id]
        staged = StagedDrop(
            drop=drop,
            table=table,
            parts=[],
            delivery=delivery_id(drop.id, self._lease.token),
            read_at=context.clock(),
            basis=self._basis_of(integration.name),
        )
        if integration.name not in self._observer_makers:
            self._observer_makers[integration.name] = observers_for(context.config, integration)
        observer = self._observer_makers[integration.name](drop.name)
        if integration.refuses_repeats:
            with self._reading_log:
                observer.compare_with(self._logged_samples(table.name), self._staged_samples)
        for part, number, companion_file in zip(drop.parts, numbers, companions_of(integration, drop), strict=True):
            assert part.stored
            reading = for_file(integration, part.name, drop.day, drop.dated)
            companion = read_companion(context.bucket, reading, companion_file)
            origin = Origin(part.name, numbers[0], number, staged.delivery, staged.read_at, companion=companion)
            staged.parts.append(stage_file(context, self._lease, reading, plan, part.stored, origin, observer))
            staged.parts[-1].companion = companion.name if companion else None
        return _judged(integration, staged), observer

    def _staged_samples(self) -> list[RowSample]:
        return [sample for staged in list(self._staged.values()) for sample in staged.traits.samples]

    def _spares_of(self, integration: Integration, drop: Drop) -> list[ObjectVersion | None]:
        bucket, raw = self._context.bucket, bool(integration.layout.anonymize_key)
        if self._keeps_versions():
            return [None] * len(drop.parts)
        return [
            part.stored and bucket.copy(part.stored, f"{self._lease.new_work_name(raw=raw)}.spare")
            for part in drop.parts
        ]

    def _failed_unread(self, drop: Drop, problem: Problem) -> StagedDrop | None:
        staged = StagedDrop(drop=drop, parts=[StagedPart() for _ in drop.parts])
        return staged.failing(problem) if self._is_there(drop) else None

    def _is_there(self, drop: Drop) -> bool:
        return all(map(self._context.bucket.holds, drop.files))


def _judged(integration: Integration, staged: StagedDrop) -> StagedDrop:
    """Return the drop, failing if a part is bad or it would empty the table by accident."""
    bad = [part.name for part, result in zip(staged.drop.parts, staged.parts, strict=True) if not result.ok]
    if bad:
        return staged.failing(part_failed(bad[0]))
    return staged.failing(NO_ROWS) if would_empty(integration, staged.rows) else staged


def would_empty(integration: Integration, rows: int) -> bool:
    return integration.strategy is Strategy.REPLACE and not integration.allow_empty and not rows
