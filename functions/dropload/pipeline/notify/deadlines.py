"""Checking the deadlines that have passed since the last run, and queueing a notice of those that were missed."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property

from dropload.alerts.notice import Notice
from dropload.config.model import Integration
from dropload.deadlines.calendar import Calendar
from dropload.deadlines.misses import DeadlineCheck, Stage, Upload
from dropload.deadlines.notices import describe, notices_of_misses
from dropload.deadlines.watches import watches_now
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import FailedDrop, read_failed
from dropload.pipeline.listing import Arrivals, list_drops
from dropload.pipeline.table_work import TableWork
from dropload.pipeline.uploads import delivered, earliest_upload_for, logs_for_deadlines, not_loaded
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name, journal_of, read_journals
from dropload.state.progress import Progress
from dropload.state.watches import Watches

_TIME_TO_LOAD = timedelta(hours=1)  # Another run may be loading a file just as its deadline passes.


class DeadlineChecker:
    """One run's checks. They read nothing unless a deadline has passed, and list the bucket only if one was missed."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._now = deployment, deployment.clock()
        self.missed: list[str] = []

    def check(self, work: TableWork) -> bool:
        """Check the integrations of one table, and return whether a notice may have been queued."""
        queued = False
        for integration in work.integrations:
            progress = work.journal.progress.get(integration.name) or Progress()
            watches = watches_now(integration, progress, self._now)
            notices: list[Notice] = []
            current = watches.current
            if current and Calendar(current.terms).may_have_deadline(current.checked_until, self._now):
                watches, notices = self._check_passed(integration, progress, watches)
            if watches != progress.watches:
                document = journal_of(self._deployment.bucket, work.name)
                document.update(Journal.advance_watches, integration.name, progress.watches, watches, notices)
                queued = queued or bool(notices)
        return queued

    def _check_passed(
        self, integration: Integration, progress: Progress, watches: Watches
    ) -> tuple[Watches, list[Notice]]:
        check = DeadlineCheck(watches, self._now)
        if not check.due:
            return check.watches_after([]), []
        uploads = self._delivered(integration, check)
        if misses := check.misses(uploads, progress.days_dismissed):
            # The log is read again after the listing, so a file that another run has just loaded is in one of them.
            uploads = [*self._not_loaded(integration), *self._delivered(integration, check)]
            misses = check.misses(uploads, progress.days_dismissed)
        may_be_loading = any(miss.came and miss.came.stage is Stage.QUEUED for miss in misses)
        if may_be_loading and self._now - misses[0].deadline.at < _TIME_TO_LOAD:
            return watches, []
        self.missed += [describe(integration, miss) for miss in misses]
        return check.watches_after(uploads), notices_of_misses(integration, misses)

    def _delivered(self, integration: Integration, check: DeadlineCheck) -> list[Upload]:
        logs = logs_for_deadlines(self._deployment.bucket, integration, check.due, self._now)
        uploads, wanted = [], {deadline.day for deadline in check.due}
        for upload in delivered(integration, logs, earliest_upload_for(check.due[0])):
            uploads.append(upload)
            if check.due[0].by_name and upload.day and upload.stage is Stage.DELIVERED:
                wanted.discard(upload.day)
            if not wanted:
                break
        return uploads

    def _not_loaded(self, integration: Integration) -> list[Upload]:
        journals, arrivals, failed = self._bucket_contents
        return not_loaded(integration, journals.get(journal_name(integration), Journal()), arrivals, failed)

    @cached_property
    def _bucket_contents(self) -> tuple[Mapping[str, Journal], Arrivals, Sequence[FailedDrop]]:
        bucket, now = self._deployment.bucket, self._now
        journals = read_journals(bucket)
        return journals, list_drops(bucket, self._deployment.config, journals, now), read_failed(self._deployment).drops
