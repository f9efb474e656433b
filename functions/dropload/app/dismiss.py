"""Saying that something needs no more attention. No file is deleted, and no table is touched."""

from collections.abc import Callable, Collection, Iterator
from datetime import date
from functools import cache, partial
from itertools import groupby

from msgspec import Struct

from dropload.app.days import read_misses
from dropload.app.missing_rows import Logs
from dropload.buckets.port import UPLOADED
from dropload.config.file_days import name_for_day
from dropload.config.model import Integration
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.results import Decision, FileResult, Status
from dropload.core.text import counted
from dropload.deadlines.calendar import names_give
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import FailedDrop, read_failed
from dropload.state.deliveries import Delivery
from dropload.state.failures import note_dismissed, note_reset
from dropload.state.history import Record, record_id, work_id, write_record
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name, journal_of, read_journals

_DAYS_LISTED = 10


class _Dismissal(Struct, frozen=True, kw_only=True):
    """One thing that can be dismissed. Each kind of problem has a function here that yields these."""

    integration: str
    file: str
    archived: str | None
    delivery: str | None = None
    note: str  # It says what was dismissed.
    apply: Callable[[], object]


def dismiss(deployment: Deployment, name: str, decision: Decision) -> list[FileResult]:
    """Dismiss one file's problems, or all that can be dismissed of the named integration. Return what was dismissed."""
    integrations, failed = deployment.config.integrations, read_failed(deployment).drops
    journals, logs = read_journals(deployment.bucket), Logs(deployment)
    journal_for = {key: journals.get(journal_name(value), Journal()) for key, value in integrations.items()}
    if name in integrations:
        found = [_failure(deployment, drop) for drop in failed if drop.integration == name and not drop.is_dismissed]
        found += _set_aside(deployment, logs, integrations[name], journal_for[name], None)
        found += _warnings(deployment, logs, integrations[name], journal_for[name], None)
        found += _loss(deployment, logs, integrations[name], journal_for[name])
    else:
        named = [drop for drop in failed if drop.is_named(name)]
        found = [_failure(deployment, drop) for drop in named if not drop.is_dismissed]
        for integration in integrations.values():
            found += _set_aside(deployment, logs, integration, journal_for[integration.name], name)
            found += _warnings(deployment, logs, integration, journal_for[integration.name], name)
        if not (found or named):
            known = [*integrations, *(file for drop in failed for file in drop.files)]
            raise ConfigError(
                f"'{name}' is not an integration, a file in Failed/, or a file with warnings or with rows set aside."
                f"{did_you_mean(name, known)}"
            )
        drops = {dismissal.delivery or dismissal.archived: dismissal.archived for dismissal in found}
        if len(drops) > 1 and any(dismissal.file == name for dismissal in found):
            listed = "".join(f"\n  {archived}" for archived in drops.values())
            raise ConfigError(f"Several files were dropped as '{name}'. Name the one to dismiss:{listed}")
    return _record_and_apply(deployment, found, decision)


def dismiss_days(
    deployment: Deployment, name: str, days: Collection[date] | None, decision: Decision
) -> list[FileResult]:
    """Stop waiting for the files of these missing days, or of all if `days` is None. Return what was dismissed."""
    integration = deployment.config.integration(name)
    document = journal_of(deployment.bucket, journal_name(integration))
    journal = document.read()
    missing = {miss.deadline.day for miss in read_misses(deployment, integration, journal)}
    if names_give(integration) == "month" and days:
        days = [day if day in missing else day.replace(day=1) for day in days]
    if unknown := set(days or ()) - missing - journal.progress_of(name).days_dismissed.keys():
        known = f"These are: {', '.join(map(str, sorted(missing)[-_DAYS_LISTED:]))}." if missing else "No day is."
        raise ConfigError(
            f"{min(unknown)} is not missing from '{name}'. {known} "
            "To excuse a day before its deadline, add it to 'except' in 'expect'."
        )
    chosen = sorted(missing if days is None else missing.intersection(days))
    # The first of these dismisses every day in one write, and the others then find nothing to change.
    apply = cache(partial(document.update, Journal.dismiss_days, name, chosen, deployment.clock()))
    dismissals = [
        _Dismissal(
            integration=name,
            file=name_for_day(integration, day),
            archived=None,
            note=f"The file for {day} is no longer waited for. It still loads if it comes.",
            apply=apply,
        )
        for day in chosen
    ]
    return _record_and_apply(deployment, dismissals, decision)


def reset(deployment: Deployment, name: str, *, anonymize_key: bool) -> None:
    """Let a `load_once` integration load again, and clear its Failed status. A plain `retry` still takes its files."""
    journal = journal_of(deployment.bucket, journal_name(deployment.config.integration(name)))
    journal.update(Journal.reset, name, anonymize_key=anonymize_key)
    for drop in read_failed(deployment).drops:
        if drop.integration == name and drop.is_open:
            note_reset(deployment.bucket, drop.record)


def _record_and_apply(deployment: Deployment, dismissals: list[_Dismissal], decision: Decision) -> list[FileResult]:
    now = deployment.clock()
    results = [
        FileResult(
            integration=dismissal.integration,
            file=dismissal.file,
            status=Status.DISMISSED,
            moved_to=dismissal.archived,
            notes=(dismissal.note,),
        )
        for dismissal in dismissals
    ]
    # The history comes first, so that a kill leaves no dismissal that nobody can account for.
    for name, files in groupby(results, lambda result: result.integration):
        record = Record(id=record_id(now, work_id()), name=name, at=now, files=tuple(files), decision=decision)
        write_record(deployment.bucket, record)
    for dismissal in dismissals:
        dismissal.apply()
    return results


def _failure(deployment: Deployment, drop: FailedDrop) -> _Dismissal:
    return _Dismissal(
        integration=drop.integration,
        file=drop.failure.name,
        archived=drop.files[0],
        note="It stays in Failed/, and is tried again only by name.",
        apply=partial(note_dismissed, deployment.bucket, drop.record),
    )


def _set_aside(
    deployment: Deployment, logs: Logs, integration: Integration, journal: Journal, wanted: str | None
) -> Iterator[_Dismissal]:
    """Yield the integration's set-aside rows: all of them, or those that are known by the `wanted` name."""
    document = journal_of(deployment.bucket, journal_name(integration))
    for rows in logs.set_aside(integration, journal):
        if wanted is None or _is_known_as(wanted, rows.delivery, rows.name):
            yield _Dismissal(
                integration=integration.name,
                file=rows.delivery.name if rows.delivery else rows.name,
                archived=rows.name,
                delivery=rows.delivery.id if rows.delivery else None,
                note=f"The table stays without the {counted(rows.rows, 'row')} set aside.",
                apply=partial(document.update, Journal.dismiss_set_aside, integration.name, rows.name),
            )


def _warnings(
    deployment: Deployment, logs: Logs, integration: Integration, journal: Journal, wanted: str | None
) -> Iterator[_Dismissal]:
    """Yield the integration's unusual deliveries: all of them, or those that are known by the `wanted` name."""
    document = journal_of(deployment.bucket, journal_name(integration))
    for delivery in logs.warned_of(integration, journal):
        if wanted is None or _is_known_as(wanted, delivery):
            yield _Dismissal(
                integration=integration.name,
                file=delivery.name,
                archived=delivery.label,
                delivery=delivery.id,
                note="Its rows stay in the table, although they looked unusual.",
                apply=partial(document.update, Journal.dismiss_warnings, integration.name, delivery.id),
            )


def _is_known_as(wanted: str, delivery: Delivery | None, *other_names: str) -> bool:
    names = list(other_names)
    if delivery:
        names += [delivery.id, *(name for file in delivery.files for name in (file.name, file.archived) if name)]
    return wanted in names or f"{UPLOADED}{wanted}" in names


def _loss(deployment: Deployment, logs: Logs, integration: Integration, journal: Journal) -> Iterator[_Dismissal]:
    if lost := logs.lost(integration, journal):
        document = journal_of(deployment.bucket, journal_name(integration))
        table, last_number = logs.last_written(integration, journal).table_name, max(load.number for load in lost)
        yield _Dismissal(
            integration=integration.name,
            file=lost[0].name,
            archived=lost[0].files[0].archived,
            note=f"The table {table} stays without the rows of {counted(len(lost), 'lost load')}, up to this one.",
            apply=partial(document.update, Journal.dismiss_loss, integration.name, table, last_number),
        )
