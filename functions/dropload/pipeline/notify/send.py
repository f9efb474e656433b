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
from dropload.pipeline.notify.once import JOURNAL, Concern, tell_once
from dropload.pipeline.table_work import TableWork
from dropload.state.documents import DamagedState
from dropload.state.journal import Journal, journal_of
from dropload.state.leases import LeaseLost
from dropload.state.table_lease import TableLease


def notify(deployment: Deployment, tables: Iterable[TableWork]) -> Report:
    """Queue a notice for each integration that has become overdue, and send all that wait."""
    report, now = Report(), deployment.clock()
    for work in (work for work in tables if not work.damage or work.journal.notices):
        try:
            # Tried on the journal as it was last seen, which saves a call where nothing can be due.
            watched = [each for each in work.integrations if each.expect_every and each.enabled]
            changed = bool(watched) and note_overdue(deepcopy(work.journal), watched, now)
            if changed:
                journal_of(deployment.bucket, work.name).update(note_overdue, watched, now)
            if changed or work.journal.notices or work.report.busy or work.report.outages:
                send_notices(deployment, work.name)
        except (Outage, DamagedState) as error:
            report.note_outage(error)
    return report


def tell(
    deployment: Deployment,
    concerns: Sequence[Concern[Any]],
    lasting: Mapping[str, Collection[str]] | None = None,
    last_seen: Journal | None = None,
    *,
    id_prefix: str = "",
) -> None:
    """Send notice of what is new among the concerns. With the journal as it was `last_seen`, no news costs no call."""
    arguments = (deployment.config, concerns, lasting or {}, deployment.clock())
    if last_seen is None or tell_once(deepcopy(last_seen), *arguments):
        journal_of(deployment.bucket, JOURNAL).update(tell_once, *arguments)
        send_notices(deployment, JOURNAL, id_prefix)


def send_notices(deployment: Deployment, name: str, id_prefix: str = "") -> None:
    """Send a journal's notices whose ids start so, those of a topic together.

    Raises Outage, after trying them all, if any stays unsent.
    """
    document = journal_of(deployment.bucket, name)
    notices = [each for each in document.read().notices if each.id.startswith(id_prefix)]
    if unheard := [each for each in notices if not each.has_audience(deployment.config)]:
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
    """The transition that records a try at sending. What is left of the notices goes back, with any that it gave."""
    there = {(each.topic, each.id) for each in journal.notices}
    sent_by_another = {(each.topic, each.id) for each in tried} - there
    journal.remove_notices(tried)
    journal.notices[:0] = [each for each in left if (each.topic, each.id) not in sent_by_another]
