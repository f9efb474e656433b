"""Recomputing aggregates that commits alone cannot keep right: after a change of settings, or another's write."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.logs import logged_stage
from dropload.core.plan import Refused
from dropload.core.results import Report
from dropload.metrics.applications import inputs_of
from dropload.metrics.ledger import Ledger, Rebuild, RefreshLease, ledger_of
from dropload.metrics.model import Input
from dropload.metrics.plans import feeds, rebuild_plan
from dropload.metrics.revisions import revision_of
from dropload.metrics.status import InputStatus, no_detail_message, read_input_statuses
from dropload.pipeline.context import UNLIMITED, Deployment, Limits
from dropload.state.attempts import POISON
from dropload.state.documents import Document
from dropload.state.history import work_id
from dropload.state.journal_store import journal_name, journal_of
from dropload.state.leases import LeaseLost
from dropload.warehouses.port import StillRunning

_CHECK_EVERY = timedelta(days=1)  # for changes that no revision shows, such as to the aggregates' own tables
_SHARE_BEFORE_LOADS = 1 / 4  # of a run's time
_KEEPS_DYING = (
    "Two runs were killed while they recomputed metrics, perhaps for lack of memory or time, so this one only loads. "
    "Run `dropload metrics APP --rebuild` where it has more of both."
)


def refresh_before_loads(deployment: Deployment, limits: Limits) -> Report:
    """Recompute stale inputs. If the run has a deadline, take only those that keep no rows, which a load needs."""
    sources = inputs_of(deployment.config)
    if limits.deadline is not None:
        sources = [source for source in sources if not source.detail]
    return refresh(deployment, limits, sources, share=_SHARE_BEFORE_LOADS)


def refresh_after_loads(deployment: Deployment, limits: Limits, done: Report) -> Report:
    """Recompute what the loads and jobs have left stale, and what there was no time for before them."""
    was_idle = limits.deadline is None and not (done.files or done.jobs)
    return Report() if was_idle or _KEEPS_DYING in done.outages else refresh(deployment, limits)


def refresh(
    deployment: Deployment, limits: Limits = UNLIMITED, sources: Sequence[Input] | None = None, *, share: float = 1
) -> Report:
    """Recompute those of the inputs that are out of step, waiting for each for a share of the time that is left.

    With none, it costs one small read of the bucket, a look at each table's revision, and a small query once a day.
    """
    report, everyone, document = Report(), inputs_of(deployment.config), ledger_of(deployment.bucket)
    try:
        # This run's commits will pass over whatever its config lacks.
        document.update(Ledger.keep_only, everyone, has_jobs=deployment.config.uses_jobs)
        wanted = everyone if sources is None else sources
        due = [
            source for source in wanted if not limits.out_of_time() and not _is_in_step(deployment, document, source)
        ]
        if not due:
            return report
        with suppress(LeaseLost), logged_stage("refresh"), RefreshLease(deployment).acquire() as lease:
            if POISON.is_reached(lease.crash_count):
                return Report(outages=[_KEEPS_DYING])
            for source in due:
                try:
                    if (left := limits.seconds_left()) != 0:
                        _bring_into_step(deployment, source, wait=left and left * share)
                except StillRunning:
                    continue  # A later run takes the answer.
                except (ConfigError, Outage, QueryError) as error:
                    report.note_outage(error)
    except (Outage, QueryError) as error:
        report.note_outage(error)
    return report


def rebuild(deployment: Deployment, source: Input, *, force: bool = False) -> bool:
    """Recompute the figures, and say whether that was possible. If it is not, `force` keeps them as they stand."""
    (status,) = read_input_statuses(deployment.warehouse, [source])
    if status.discarded and not (status.in_step or force):
        raise ConfigError(no_detail_message(source))
    _finish_rebuild(deployment, source, status, _begin_rebuild(deployment, source), wait=None)
    return not status.discarded


def _is_in_step(deployment: Deployment, document: Document[Ledger], source: Input) -> bool:
    entry, now = document.last_known().entry_of(source), deployment.clock()
    if not entry or entry.rebuild:
        return False
    thorough = abs(now - entry.checked) >= _CHECK_EVERY
    revision = revision_of(deployment, source, None if thorough else entry.revision)
    if not entry.is_at(revision):
        return False
    if thorough and not read_input_statuses(deployment.warehouse, [source])[0].all_in_step:
        return False
    if thorough or revision != entry.revision:
        document.update(Ledger.confirm, source, revision, now if thorough else entry.checked)
    return True


def _bring_into_step(deployment: Deployment, source: Input, *, wait: float | None) -> None:
    document = ledger_of(deployment.bucket)
    if _is_in_step(deployment, document, source):
        return  # Another run has just seen to it, or has now noted its own commit.
    (status,) = read_input_statuses(deployment.warehouse, [source])
    if status.discarded and not status.in_step:
        raise ConfigError(no_detail_message(source))
    entry = document.last_known().entry_of(source)
    begun = entry and entry.rebuild
    _finish_rebuild(deployment, source, status, begun or _begin_rebuild(deployment, source), wait=wait)


def _begin_rebuild(deployment: Deployment, source: Input) -> Rebuild:
    # Asked first: a commit that lands between the two is then either waited for or recomputed.
    begun = Rebuild(work_id(), is_final=not _may_be_passed_over(deployment, source))
    revision = revision_of(deployment, source)
    ledger_of(deployment.bucket).update(Ledger.begin_rebuild, source, revision, begun, deployment.clock())
    return begun


def _finish_rebuild(
    deployment: Deployment, source: Input, status: InputStatus, begun: Rebuild, *, wait: float | None
) -> None:
    plan = rebuild_plan(deployment.config, source, status)
    answer = deployment.warehouse.commit(begun.commit_id, plan, [], wait=wait)
    in_step = begun.is_final and not isinstance(answer, Refused)
    # Another run may have made the table meanwhile.
    if in_step and not status.has_table:
        in_step = read_input_statuses(deployment.warehouse, [source])[0].all_in_step
    ledger_of(deployment.bucket).update(Ledger.end_rebuild, source, begun, in_step=in_step)
    if isinstance(answer, Refused):
        raise ConfigError(f"{source.path}: its figures could not be recomputed. {answer.message}")


def _may_be_passed_over(deployment: Deployment, source: Input) -> bool:
    """Say whether a commit that was planned under another config may still land, and so skip the aggregates."""
    journal = journal_of(deployment.bucket, journal_name(deployment.config.integrations[source.name])).read()
    return bool(journal.holders) or any(batch.plan and not feeds(batch.plan, source) for batch in journal.batches)
