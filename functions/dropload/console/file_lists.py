"""The rows of the console's lists of files, for its pages and its downloads."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from flask import Response

from dropload.app.history import Entry
from dropload.app.missing_rows import Logs
from dropload.app.status import read_statuses
from dropload.app.status_types import Statuses
from dropload.console import formats
from dropload.console.downloads import csv_response
from dropload.console.traces import status_now, traces_of
from dropload.core.results import FileResult, Status
from dropload.pipeline.context import Deployment

_HEADER = ("file", "integration", "time", "status", "rows", "bad rows", "reason", "archived as", "delivery")


class Unloaded(NamedTuple):
    """A file that still lies where it was dropped."""

    uploaded: datetime
    file: str
    integration: str | None
    status: str
    reason: str


class FileOutcome(NamedTuple):
    """A file in the history, with its status today."""

    entry: Entry
    file: FileResult
    status: str


def local_statuses(deployment: Deployment, name: str | None = None, logs: Logs | None = None) -> Statuses:
    """Read the statuses, with the times in their sentences written as the pages write times.

    Only a page that shows integrations' problems passes `logs`. For the others, no rows are counted
    and no deadlines worked out.
    """
    show_time = partial(formats.moment, zone=deployment.config.timezone)
    if logs:
        return read_statuses(deployment, name, show_time=show_time, logs=logs)
    logs = Logs(deployment, counts_rows=False)
    return read_statuses(deployment, name, show_time=show_time, logs=logs, with_deadlines=False)


def unloaded_files(statuses: Statuses, *, with_ignored: bool) -> list[Unloaded]:
    """Return the files that wait or that nothing takes, newest first."""
    files = [
        Unloaded(wait.since, wait.file, name, "waiting", wait.reason)
        for name, status in statuses.integrations.items()
        for wait in status.waiting
    ]
    for stray in statuses.unmatched:
        files.append(Unloaded(stray.uploaded, stray.file, None, "unmatched", "No integration takes it."))
    reason = "Its name is that of a hidden or temporary file, so it never loads."
    if with_ignored:
        files += [Unloaded(file.uploaded, file.file, None, "ignored", reason) for file in statuses.ignored]
    return sorted(files, key=lambda file: file.uploaded, reverse=True)


def outcomes_of(deployment: Deployment, entries: Sequence[Entry]) -> list[FileOutcome]:
    """Return the outcome of each entry that is a file. Only the failed ones cost a look in the bucket."""
    files = [(entry, entry.result) for entry in entries if isinstance(entry.result, FileResult)]
    traces = iter(traces_of(deployment, [entry for entry, file in files if file.status is Status.FAILED]))
    outcomes = []
    for entry, file in files:
        status = next(traces).status if file.status is Status.FAILED else status_now(file, entry.fate)
        outcomes.append(
            FileOutcome(entry, file, "partly loaded" if status == Status.LOADED and file.bad_rows else status)
        )
    return outcomes


def files_csv(
    deployment: Deployment, name: str, unloaded: Iterable[Unloaded], outcomes: Iterable[FileOutcome]
) -> Response:
    zone = deployment.config.timezone
    rows: list[tuple[object, ...]] = [
        (file.file, file.integration, file.uploaded.astimezone(zone), file.status, None, None, file.reason, None, None)
        for file in unloaded
    ]
    for entry, file, status in outcomes:
        counts = (None, None) if file.status in (Status.UNDONE, Status.DISMISSED) else (file.rows, file.bad_rows)
        reason = file.errors[0].code if file.errors else None
        at = entry.at.astimezone(zone)
        rows.append((file.file, file.integration, at, status, *counts, reason, file.moved_to, file.delivery))
    return csv_response(name, _HEADER, rows)
