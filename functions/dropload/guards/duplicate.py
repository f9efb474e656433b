"""Under `append`, a file with the name and bytes of a recent delivery is archived and not loaded."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from dropload.config.model import Integration
from dropload.core.clock import local_time
from dropload.core.results import Status
from dropload.guards.past import Past
from dropload.state.batches import StagedDrop
from dropload.state.drops import digest

DUPLICATE_WINDOW = timedelta(days=7)


def fingerprint_of(integration: Integration, staged: StagedDrop) -> str | None:
    """Return a hash of the drop's names and bytes, or None where duplicates are loaded."""
    if not integration.skip_duplicates:
        return None
    return digest(*(part.name for part in staged.drop.parts), *(part.checksum for part in staged.parts))


class Duplicates:
    """Looks up the drops of one run, reading the log only as far back as the earliest of them needs."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self._unread = past.in_effect()
        self._read_back_to: datetime | None = None
        self._dropped_at: dict[str | None, datetime] = {}

    def skipped(self, staged: StagedDrop) -> StagedDrop | None:
        """Return the drop marked as a duplicate, if it is one."""
        drop = staged.drop
        if not staged.fingerprint or drop.is_forced:
            return None
        self._read_since(drop.dated - DUPLICATE_WINDOW)
        seen = self._dropped_at.get(staged.fingerprint)
        if not seen or abs(drop.dated - seen) > DUPLICATE_WINDOW or not self._past.is_in_table():
            return None
        dropped = local_time(seen, self._past.integration.layout.timezone)
        note = (
            f"A file with the same name and bytes, dropped at {dropped}, is already in the table. If such "
            "files are meant to load again, set 'duplicates' to 'load'."
        )
        return replace(staged, status=Status.DUPLICATE, surprising=True, note=note)

    def _read_since(self, moment: datetime) -> None:
        while self._read_back_to is None or self._read_back_to >= moment:
            if (delivery := next(self._unread, None)) is None:
                return
            self._dropped_at.setdefault(delivery.fingerprint, delivery.dated or delivery.uploaded)
            self._read_back_to = delivery.loaded
