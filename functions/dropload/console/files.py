"""The pages that find files: any file by its name or date, and those that no integration takes."""

from datetime import datetime, time, timedelta
from itertools import islice
from typing import NamedTuple

from flask import Blueprint, render_template, request

from dropload.app.features import shown_integrations
from dropload.app.history import Entry, Search, history
from dropload.app.status import read_statuses
from dropload.app.status_types import Statuses
from dropload.console.arguments import requested_days, requested_page
from dropload.console.site import current_site
from dropload.console.traces import traces_of
from dropload.core.results import FileResult

_FILES_ON_A_PAGE = 50
_MOST_UNMATCHED = 500

pages = Blueprint("files", __name__)


class _Unloaded(NamedTuple):
    """A file that still lies where it was dropped."""

    uploaded: datetime
    file: str
    integration: str | None
    reason: str


@pages.get("/files")
def search() -> str:
    site, text, page = current_site(), request.args.get("q", "").strip(), requested_page()
    deployment, (first, last) = site.deployment, requested_days()
    since, until = (
        datetime.combine(day, time(), deployment.config.timezone) if day else None
        for day in (first, last and last + timedelta(days=1))
    )
    wanted = Search(text=text or None, since=since, until=until)
    names = list(shown_integrations(deployment.config))
    if text:
        names = list(dict.fromkeys([*names, *site.names_in_history()]))
    unloaded = [file for file in _unloaded(read_statuses(deployment)) if wanted.matches(file.uploaded, file.file)]
    entries = history(deployment, names, wanted, site.records(names))
    start, end = (page - 1) * _FILES_ON_A_PAGE, page * _FILES_ON_A_PAGE
    files = (entry for entry in entries if isinstance(entry.result, FileResult))
    found = [*unloaded, *islice(files, max(0, end + 1 - len(unloaded)))]
    shown = found[start:end]
    return render_template(
        "files.html",
        text=text,
        days={"first": first, "last": last},
        arguments={name: value for name, value in (("q", text), ("from", first), ("to", last)) if value},
        unloaded=[row for row in shown if isinstance(row, _Unloaded)],
        traces=traces_of(deployment, [row for row in shown if isinstance(row, Entry)]),
        page=page,
        more=len(found) > end,
    )


@pages.get("/unmatched")
def unmatched() -> str:
    files = sorted(read_statuses(current_site().deployment).unmatched, key=lambda file: file.uploaded, reverse=True)
    return render_template("unmatched.html", files=files[:_MOST_UNMATCHED], total=len(files))


def _unloaded(statuses: Statuses) -> list[_Unloaded]:
    """Return the files that wait or match nothing, newest first."""
    waiting = (
        _Unloaded(wait.since, wait.file, name, wait.reason)
        for name, status in statuses.integrations.items()
        for wait in status.waiting
    )
    strays = (_Unloaded(file.uploaded, file.file, None, "No integration takes it.") for file in statuses.unmatched)
    return sorted([*waiting, *strays], key=lambda file: file.uploaded, reverse=True)
