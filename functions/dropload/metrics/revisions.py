"""Noticing that an input's table has been changed by anything but a commit that fed its aggregates.

The ledger has the table's revision as it was when the aggregates were last in step. A commit that feeds them carries
that forward. Any other write leaves it behind, and so does a crash, which costs a recomputation and no more.
"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from dropload.buckets.port import ObjectVersion
from dropload.core.errors import Outage
from dropload.core.plan import Landed, Plan, Refused
from dropload.metrics.applications import inputs_of
from dropload.metrics.ledger import LastCheck, Ledger, Revision, ledger_of
from dropload.metrics.model import Input
from dropload.metrics.plans import feeds
from dropload.pipeline.context import Deployment
from dropload.warehouses.port import Warehouse


def revision_of(deployment: Deployment, source: Input, known: Revision | None = None) -> Revision:
    """Return the input table's revision.

    DuckDB's is a checksum of every row, so the `known` one stands while the file is untouched.
    """
    stamp = _file_stamp(deployment.config.warehouse)  # First, so that a write meanwhile shows next time.
    if known and stamp and stamp == known.file_stamp:
        return known
    return Revision(deployment.warehouse.revision(source.table), stamp)


def is_unchanged(deployment: Deployment, source: Input, entry: LastCheck) -> bool:
    return entry.is_at(revision_of(deployment, source, entry.revision))


def noting_writes(deployment: Deployment) -> Deployment:
    """Wrap the deployment's warehouse, so that its commits and scripts keep the ledger's revisions up to date."""
    if isinstance(deployment.warehouse, _NotingWrites):
        return deployment
    # The stamp that is noted after a commit must be that of the closed file.
    return replace(deployment, warehouse=cast(Warehouse, _NotingWrites(deployment)), keep_warehouse_open=nullcontext)


class _NotingWrites:
    """A warehouse that looks at the inputs' tables before and after it writes."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._warehouse = deployment.warehouse
        self._sources = inputs_of(deployment.config)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._warehouse, name)

    def commit(
        self, commit_id: str, plan: Plan, files: Sequence[ObjectVersion], *, wait: float | None = None
    ) -> Landed | Refused:
        fed = [source for source in self._sources if source.table == plan.target.table and feeds(plan, source)]
        before = self._revisions(fed)
        answer = self._warehouse.commit(commit_id, plan, files, wait=wait)
        if before:
            with suppress(Outage):  # The answer matters more.
                after = revision_of(self._deployment, fed[0])
                for source, earlier in before:
                    ledger_of(self._deployment.bucket).update(Ledger.carry, source, after if earlier else None)
        return answer

    def execute(self, script: str, parameters: Mapping[str, object] | None = None) -> None:
        """Run the script, and mark the tables that it changed as stale before a commit can take that for its own."""
        before = self._revisions(self._sources)
        try:
            self._warehouse.execute(script, parameters)
        finally:
            with suppress(Outage):
                for source, earlier in before:
                    now = revision_of(self._deployment, source, earlier)
                    unchanged = earlier and now.token == earlier.token
                    ledger_of(self._deployment.bucket).update(Ledger.carry, source, now if unchanged else None)

    def _revisions(self, sources: Sequence[Input]) -> list[tuple[Input, Revision | None]]:
        """Return each input that is in the ledger with its revision, or with None if its table has changed since."""
        ledger = ledger_of(self._deployment.bucket).read() if sources else Ledger()
        found = []
        for source in sources:
            if entry := ledger.entry_of(source):
                now = revision_of(self._deployment, source, entry.revision)
                found.append((source, now if entry.is_at(now) else None))
        return found


def _file_stamp(warehouse: str) -> str | None:
    """Return a token that changes with every write to a DuckDB file or its log, or None if there is no file."""
    if "://" in warehouse:
        return None
    stamps = []
    for path in (Path(warehouse), Path(f"{warehouse}.wal")):
        with suppress(OSError):
            found = path.stat()
            stamps.append(f"{found.st_ino}-{found.st_mtime_ns}-{found.st_size}")
    return " ".join(stamps) or None
