"""`expect_every`: an integration is overdue when no rows have loaded for that long."""

from collections.abc import Iterable
from datetime import datetime

from dropload.alerts.notice import Notice, notice_to_owners
from dropload.config.model import Integration
from dropload.core.clock import iso
from dropload.state.journal import Journal
from dropload.state.progress import Progress


def overdue_since(integration: Integration, progress: Progress, now: datetime) -> datetime | None:
    """Return when rows last loaded, or else when watching began, if that is longer ago than `expect_every`."""
    since = progress.empty_since or progress.last_load or progress.watched_since
    watched = integration.enabled and not (integration.load_once and progress.completed)
    if watched and since and integration.expect_every and now > integration.expect_every.after(since):
        return since
    return None


def note_overdue(journal: Journal, watched: Iterable[Integration], now: datetime) -> bool:
    """Start watching the integrations, and queue one notice for each silence. Return whether the journal changed."""
    changed = False
    for integration in watched:
        progress = journal.progress_of(integration.name)
        if not progress.watched_since:
            progress.watched_since, changed = now, True
        since = overdue_since(integration, progress, now)
        if since and not progress.overdue_notified:
            progress.overdue_notified = changed = True
            journal.queue_notices(_overdue_notices(integration, progress, since))
    return changed


def _overdue_notices(integration: Integration, progress: Progress, since: datetime) -> list[Notice]:
    assert integration.expect_every
    if not integration.file_name:
        remedy = "Check that the source still has new rows."
    elif progress.empty_since:
        remedy = f"The files that came since, such as {progress.last_file}, had no rows. Ask their sender why."
    else:
        remedy = f"Check that the sender has dropped a file named like {integration.file_name}."
    what = "No rows have" if progress.empty_since else "Nothing has"
    fact = f"{what} loaded since {iso(since)}, and a load is expected every {integration.expect_every.text}."
    text = f"{fact} {remedy} `dropload status` lists failed and misnamed files."
    return notice_to_owners(integration, f"overdue-{iso(since)}", "overdue", text, brief=fact, event="overdue")
