"""The notify step: notices wait in a journal until every address and alert that is to hear of them has."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from dropload.alerts.notice import Notice
from dropload.core.errors import Outage
from dropload.core.logs import logged_stage
from dropload.core.results import Report
from dropload.deadlines.overdue import note_overdue
from dropload.pipeline.context import Deployment
from dropload.pipeline.notify.deadlines import DeadlineChecker
from dropload.pipeline.notify.once import JOURNAL, Concern, tell_once
from dropload.pipeline.table_work import TableWork
from dropload.state.documents import DamagedState
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_of
from dropload.state.leases import LeaseLost
from dropload.state.table_lease import TableLease


def notify(deployment: Deployment, tables: Iterable[TableWork]) -> Report:
    """Queue a notice for each integration that has become overdue or missed a deadline, and send all that wait."""
    report, now = Report(), deployment.clock()
    deadlines = DeadlineChecker(deployment)
    for work in (work for work in tables if not work.damage or work.journal.notices):
        try:
            # Tried on the journal as it was last seen, which saves a call where nothing can be due.
            watched = [writer for writer in work.integrations if writer.expect_every and writer.enabled]
            changed = bool(watched) and note_overdue(deepcopy(work.journal), watched, now)
            if changed:
                journal_of(deployment.bucket, work.name).update(note_overdue, watched, now)
            try:
                changed |= not work.damage and deadlines.check(work)
            except DamagedState as error:  # The notices that already wait must still go.
                report.note_outage(error)
            if changed or work.journal.notices or work.report.busy or work.report.outages:
                send_notices(deployment, work.name)
        except (Outage, DamagedState) as error:
            report.note_outage(error)
    report.missed = deadlines.missed
    return report


def tell(
    deployment: Deployment,
    concerns: Sequence[Concern[Any]],
    lasting: Mapping[str, Collection[str]] | None = None,
    last_seen: Journal | None = None,
    *,
    id_prefix: str = "",
) -> None:
    """Send notices of the concerns that are new. If `last_seen` shows that none is, the bucket is not called."""
    arguments = (deployment.config, concerns, lasting or {}, deployment.clock())
    if last_seen is None or tell_once(deepcopy(last_seen), *arguments):
        journal_of(deployment.bucket, JOURNAL).update(tell_once, *arguments)
        send_notices(deployment, JOURNAL, id_prefix)


def send_notices(deployment: Deployment, name: str, id_prefix: str = "") -> None:
    """Send the journal's notices whose ids start with `id_prefix`, grouped by topic.

    Raises Outage, after trying them all, if any stays unsent.
    """
    document = journal_of(deployment.bucket, name)
    notices = [notice for notice in document.read().notices if notice.id.startswith(id_prefix)]
    if unheard := [notice for notice in notices if not notice.has_audience(deployment.config)]:
        document.update(Journal.remove_notices, unheard)
    if len(unheard) == len(notices):
        return
    from dropload.alerts.dispatch import Dispatcher  # Jinja is slow to import

    dispatcher = Dispatcher(
        deployment.config, deployment.bucket, deployment.mailer, deployment.alerter, deployment.clock()
    )
    with (
        logged_stage("notify", table=name),
        suppress(LeaseLost),
        TableLease(deployment, name).acquire(exclusive=False) as lease,
    ):
        together = defaultdict(list)
        for notice in lease.update(Journal.claim_notices, lease.token):
            if notice.id.startswith(id_prefix):
                together[notice.topic, notice.for_sender].append(notice)
        for tried in together.values():
            lease.document.update(replace_notices, tried, dispatcher.send(tried))
        if dispatcher.faults:
            raise Outage(" ".join(dict.fromkeys(dispatcher.faults)))


def replace_notices(journal: Journal, tried: Sequence[Notice], left: Sequence[Notice]) -> None:
    """Record a try at sending: take out the notices that were `tried`, and put back what is `left` to send."""
    still_queued = {(notice.topic, notice.id) for notice in journal.notices}
    sent_by_another = {(notice.topic, notice.id) for notice in tried} - still_queued
    journal.remove_notices(tried)
    journal.notices[:0] = [notice for notice in left if (notice.topic, notice.id) not in sent_by_another]
