"""The bucket's one document about metrics. It spares an idle run every query."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct, field

from dropload.buckets.port import Bucket
from dropload.metrics.model import Input
from dropload.metrics.stores import state_spec, store_names
from dropload.state.documents import Document
from dropload.state.leases import DURATION, Host, Lease


class Revision(Struct, frozen=True):
    """An input's table at one moment."""

    token: str | None = field(name="token")  # as `Warehouse.revision` gives it
    file_stamp: str | None = field(name="file_stamp")  # of a DuckDB file, just before


class Rebuild(Struct, frozen=True):
    """A recomputation that has been begun. A run that runs out of time leaves it for a later one to wait for."""

    commit_id: str = field(name="commit_id")
    # No commit that was planned under another config can land after it.
    is_final: bool = field(name="is_final")


class LastCheck(Struct, omit_defaults=True):
    """The settings and the table with which an input was last found in step, and when."""

    made_under: str = field(name="made_under")
    checked: datetime = field(name="checked")
    revision: Revision | None = field(name="revision", default=None)  # Version 0.1.0 kept none.
    rebuild: Rebuild | None = field(name="rebuild", default=None)  # It is in step only once this has landed.

    def is_at(self, revision: Revision) -> bool:
        return self.revision is None or self.revision.token == revision.token


class Refresher(Struct, frozen=True):
    """The lease of the run that is recomputing. After a crash it stays without a token, to carry the count."""

    token: str | None = field(name="token")
    until: datetime = field(name="until")
    crash_count: int = field(name="deaths")  # of the runs that had the lease before it, one after another


class Ledger(Struct, omit_defaults=True):
    """The inputs whose aggregates are known to be in step.

    One stays entered if it has been recomputed and no commit that would pass it over is left to land.
    """

    inputs: dict[str, LastCheck] = field(name="inputs", default_factory=dict)
    refresher: Refresher | None = field(name="worker", default=None)  # the run that is recomputing; only saves work

    def entry_of(self, source: Input) -> LastCheck | None:
        """Return the input's entry, unless it was made under other settings."""
        entry = self.inputs.get(key_of(source))
        return entry if entry and entry.made_under == _made_under(source) else None

    def begin_rebuild(self, source: Input, revision: Revision, rebuild: Rebuild, now: datetime) -> None:
        self.inputs[key_of(source)] = LastCheck(_made_under(source), now, revision, rebuild)

    def end_rebuild(self, source: Input, rebuild: Rebuild, *, in_step: bool) -> None:
        if (entry := self.entry_of(source)) and entry.rebuild == rebuild:
            entry.rebuild = None
            if not in_step:
                del self.inputs[key_of(source)]

    def confirm(self, source: Input, revision: Revision, checked: datetime) -> None:
        """Record a look that found the table as it was, unless a write has been noted since."""
        if (entry := self.entry_of(source)) and entry.is_at(revision):
            entry.revision, entry.checked = revision, checked

    def carry(self, source: Input, revision: Revision | None) -> None:
        """Record the revision that a write has left; None if the aggregates did not follow it."""
        if entry := self.entry_of(source):
            entry.revision = revision
            if revision is None:
                del self.inputs[key_of(source)]

    def keep_only(self, sources: Sequence[Input], *, has_jobs: bool) -> None:
        """Forget other inputs. If there are jobs, also forget entries with no revision, which may have missed one."""
        entries = {key_of(source): self.entry_of(source) for source in sources}
        self.inputs = {key: entry for key, entry in entries.items() if entry and (entry.revision or not has_jobs)}


class RefreshLease(Lease[Ledger]):
    """Keeps two runs from recomputing at once. Loads need not wait for it."""

    def __init__(self, host: Host) -> None:
        super().__init__(host, ledger_of(host.bucket))

    @property
    def crash_count(self) -> int:
        refresher = self.document.last_known().refresher
        return refresher.crash_count if refresher else 0

    def _holders(self, value: Ledger) -> Mapping[str, datetime]:
        held = value.refresher
        return {held.token: held.until} if held and held.token else {}

    def _grant(self, value: Ledger, now: datetime) -> None:
        value.refresher = Refresher(self.token, now + DURATION, value.refresher.crash_count if value.refresher else 0)

    def _revoke(self, value: Ledger, token: str, *, crashed: bool) -> None:
        held = value.refresher
        value.refresher = Refresher(None, held.until, held.crash_count + 1) if held and crashed else None


def ledger_of(bucket: Bucket) -> Document[Ledger]:
    return Document(bucket, "metrics", Ledger)


def key_of(source: Input) -> str:
    table = state_spec(source).table
    return f"{table.project}.{table.dataset}.{table.name}"


def _made_under(source: Input) -> str:
    return f"{source.definition} {store_names(source)}"
