"""A run's lease on a table's journal, and the working files that belong to it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import count

from dropload.buckets.port import STAGING, UPLOADED
from dropload.core.parallel import in_parallel
from dropload.state.batches import Batch
from dropload.state.drops import Drop
from dropload.state.journal import Holder, Journal
from dropload.state.journal_store import journal_of
from dropload.state.leases import DURATION, Host, Lease

_GROUPS = 8


class TableLease(Lease[Journal]):
    """One run's hold on a table.

    Several runs may hold a table that is only appended to. Each reserves files before it reads them.
    """

    def __init__(self, host: Host, name: str) -> None:
        super().__init__(host, journal_of(host.bucket, name))
        self.name = name
        self._bucket = host.bucket
        self._folders = (f"{STAGING}{name}/", f"{UPLOADED}.pending/{name}/")
        self._numbers = count()

    def reserve(self, drops: Sequence[Drop]) -> list[Drop]:
        """Reserve and return the drops that no other run has.

        A listing may be stale, so each must be looked at afterwards.
        """
        return self.update(Journal.reserve, self.token, drops)

    def open_batches(self, *, singly: bool) -> Iterator[list[Batch]]:
        """Yield this run's batches, in order. Each must be closed, split or released before more are asked for.

        Closing any rewrites the journal, so where there are many, a share of them comes at a time.
        """
        while ready := self.document.last_known().ready_batches(self.token):
            yield ready[: 1 if singly else 1 + len(ready) // _GROUPS]

    def new_work_name(self, *, raw: bool = False) -> str:
        """Return a name for a working file.

        A `raw` one holds values to anonymize, and may lie only where originals do.
        """
        staging, pending = self._folders
        return f"{pending if raw else staging}{self.token}-{next(self._numbers)}"

    def release(self, last_change: Callable[[Journal], None] | None = None) -> None:
        # If the sweep fails the lease stays, which brings the next run here to finish it.
        self._sweep()
        super().release(last_change)

    def _sweep(self) -> None:
        """Delete the working files that neither an open batch nor another run needs."""
        listed = [stored for folder in self._folders for stored in self._bucket.under(folder)]
        if not listed:
            return
        journal = self.document.read()  # after the listing: whoever wrote a listed file had a lease by then
        needed = journal.working_files()
        tokens = journal.holders.keys() - {self.token}
        others = tuple(f"{folder}{token}-" for folder in self._folders for token in tokens)
        unused = [stored for stored in listed if stored.name not in needed and not stored.name.startswith(others)]
        in_parallel(self._bucket.delete, unused)

    def _holders(self, value: Journal) -> Mapping[str, datetime]:
        return {token: holder.until for token, holder in value.holders.items()}

    def _grant(self, value: Journal, now: datetime) -> None:
        value.holders.setdefault(self.token, Holder(since=now, until=now)).until = now + DURATION

    def _revoke(self, value: Journal, token: str, *, crashed: bool) -> None:
        value.remove_holder(token, crashed=crashed)


class ReplayLease(TableLease):
    """The lease of an undo or a reload, one of whose statements may outlast a lease."""

    has_heartbeat = True
