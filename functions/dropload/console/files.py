"""The pages that find files: any file by its name or date, and those that no integration takes."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import islice

from flask import Blueprint, Response, abort, render_template, request

from dropload.app.features import shown_integrations
from dropload.app.history import Entry, Search, history
from dropload.console.arguments import requested_days, requested_page
from dropload.console.downloads import csv_response
from dropload.console.file_lists import Unloaded, files_csv, local_statuses, outcomes_of, unloaded_files
from dropload.console.site import current_site
from dropload.console.traces import traces_of
from dropload.core.results import FileResult

_FILES_ON_A_PAGE = 50
_MOST_UNMATCHED = 500

pages = Blueprint("files", __name__)


@pages.get("/files")
def search() -> str:
    text, page, (first, last) = _requested_text(), requested_page(), requested_days()
    unloaded, entries = _found()
    start, end = (page - 1) * _FILES_ON_A_PAGE, page * _FILES_ON_A_PAGE
    with current_site().deployment.keep_warehouse_open():
        found = [*unloaded, *islice(entries, max(0, end + 1 - len(unloaded)))]
    shown = found[start:end]
    return render_template(
        "files.html",
        text=text,
        days={"first": first, "last": last},
        arguments={name: value for name, value in (("q", text), ("from", first), ("to", last)) if value},
        unloaded=[row for row in shown if isinstance(row, Unloaded)],
        traces=traces_of(current_site().deployment, [row for row in shown if isinstance(row, Entry)]),
        page=page,
        more=len(found) > end,
    )


@pages.get("/files.csv")
def search_csv() -> Response:
    """Return every page of a search, or with `integration`, all the loads of that one."""
    deployment, only = current_site().deployment, request.args.get("integration")
    if only and only not in shown_integrations(deployment.config):
        abort(404, "The config has no such integration.")
    unloaded, entries = ([], _entries([only], Search())) if only else _found()
    with deployment.keep_warehouse_open():
        outcomes = outcomes_of(deployment, list(entries))
    return files_csv(deployment, only or "files", unloaded, outcomes)


@pages.get("/unmatched")
def unmatched() -> str:
    statuses = local_statuses(current_site().deployment)
    return render_template(
        "unmatched.html",
        files=sorted(statuses.unmatched, key=lambda file: file.uploaded, reverse=True)[:_MOST_UNMATCHED],
        total=len(statuses.unmatched),
        ignored=sorted(statuses.ignored, key=lambda file: file.uploaded, reverse=True)[:_MOST_UNMATCHED],
        total_ignored=len(statuses.ignored),
    )


@pages.get("/unmatched.csv")
def unmatched_csv() -> Response:
    deployment = current_site().deployment
    rows = (
        (
            file.file,
            file.uploaded.astimezone(deployment.config.timezone),
            file.nearest_integration,
            file.nearest_pattern,
        )
        for file in local_statuses(deployment).unmatched
    )
    return csv_response("unmatched", ("file", "uploaded", "nearest integration", "nearest pattern"), rows)


@pages.get("/ignored.csv")
def ignored_csv() -> Response:
    deployment = current_site().deployment
    zone = deployment.config.timezone
    rows = ((file.file, file.uploaded.astimezone(zone)) for file in local_statuses(deployment).ignored)
    return csv_response("ignored", ("file", "uploaded"), rows)


def _requested_text() -> str:
    return request.args.get("q", "").strip()


def _found() -> tuple[list[Unloaded], Iterator[Entry]]:
    """Return the files that the request asks for: those still where they were dropped, and those in the history."""
    site, text, (first, last) = current_site(), _requested_text(), requested_days()
    deployment = site.deployment
    since, until = (
        datetime.combine(day, time(), deployment.config.timezone) if day else None
        for day in (first, last and last + timedelta(days=1))
    )
    wanted = Search(text=text or None, since=since, until=until)
    names = list(shown_integrations(deployment.config))
    if text:
        names = list(dict.fromkeys([*names, *site.names_in_history()]))
    # Ignored files can be many and stay for ever, so they would bury the loads unless they had to be searched for.
    unloaded = unloaded_files(local_statuses(deployment), with_ignored=bool(text or first or last))
    return [file for file in unloaded if wanted.matches(file.uploaded, file.file)], _entries(names, wanted)


def _entries(names: list[str], wanted: Search) -> Iterator[Entry]:
    site = current_site()
    entries = history(site.deployment, names, wanted, site.records(names))
    return (entry for entry in entries if isinstance(entry.result, FileResult))
