"""The page of one file: what has become of it, why it failed, and what can be done about it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from flask import Blueprint, abort, render_template, request

from dropload.app.history import DeliveryState, Entry, Search, history
from dropload.app.missing_rows import Logs
from dropload.config.model import Integration
from dropload.console.diagnosis import bad_lines, proposed_fix
from dropload.console.operations import hides_cells
from dropload.console.site import Site, current_site
from dropload.console.traces import Trace, traces_of
from dropload.core.problems import Problem
from dropload.core.results import FileResult, Status
from dropload.guards.codes import CellFormatCode, OrderCode, UnusualCode
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import FailedDrop, read_failed
from dropload.shaping.codes import GuardCode
from dropload.state.actions import ActionKind
from dropload.state.journal_store import journal_name, journal_of

_NAME = re.compile(r"\w[\w.-]{0,200}")
_NO_TRY = (Status.UNDONE, Status.RELOADED, Status.DISMISSED)
_GUARDS = {*GuardCode, *UnusualCode, *CellFormatCode, OrderCode.OUT_OF_ORDER, OrderCode.SECOND_FILE_FOR_DAY}

pages = Blueprint("file", __name__)


@pages.get("/integrations/<name>/file")
def page(name: str) -> str:
    site, wanted = current_site(), request.args.get("file", "")
    deployment = site.deployment
    folder, integration = read_failed(deployment), deployment.config.integrations.get(name)
    events = _events(site, name, wanted, folder.drops) if wanted and _NAME.fullmatch(name) else []
    if not events:
        abort(404, "No load of this integration has had that file. If it still waits, Files says why.")
    (trace,) = traces_of(
        deployment, [next(event for event in reversed(events) if _file_of(event).status not in _NO_TRY)]
    )
    failed = next((drop for drop in folder.drops if trace.file.moved_to in drop.files), None)
    shows_cells = integration is not None and not hides_cells(deployment.config, integration)
    lines, fix = {}, None
    if integration and failed and trace.stored:
        if shows_cells:
            lines = bad_lines(deployment.bucket, trace.stored, trace.file, integration.layout)
        if not failed.is_dismissed:
            fix = proposed_fix(site, name, folder)
    return render_template(
        "file.html",
        name=name,
        integration=integration,
        trace=trace,
        events=events[::-1],
        failed=failed,
        lines=lines,
        hides_cells=integration is not None and not shows_cells,
        fix=fix,
        met_a_guard=are_guards(trace.file.errors),
        offered=_offered(deployment, integration, trace, failed) if integration else [],
    )


@pages.app_template_filter()
def as_json(value: object) -> str:
    """Write a setting as the config has it. Jinja's own filter would sort its keys and escape its letters."""
    return json.dumps(value, ensure_ascii=False)


def are_guards(errors: Sequence[Problem]) -> bool:
    """Say whether `retry --force` is the remedy for all of these errors."""
    return bool(errors) and all(error.code in _GUARDS for error in errors)


def _events(site: Site, name: str, wanted: str, failed: Sequence[FailedDrop]) -> list[Entry]:
    """Return the file's tries, dismissals and undo, oldest first. Of several files with one name, take the latest."""
    deployment = site.deployment

    def entries_about(text: str) -> Iterator[Entry]:
        entries = history(deployment, [name], Search(text=text), site.records([name]))
        return (entry for entry in entries if text in _names_in(entry))

    tries = (entry for entry in entries_about(wanted) if _file_of(entry).status not in _NO_TRY)
    if not (found := next(tries, None)):
        return [_without_history(drop, wanted) for drop in failed if drop.integration == name and wanted in drop.files]
    # A file that fails again keeps its name in Failed/, so the earlier tries under that name are its own.
    while found.decision and (earlier := next(tries, None)) and _file_of(earlier).moved_to == _file_of(found).moved_to:
        found = earlier
    later = takewhile(lambda entry: entry.record != found.record, entries_about(_file_of(found).file))
    events, last_try = [found], found
    for entry in reversed(list(later)):
        file, tried = _file_of(entry), _file_of(last_try)
        if file.status in _NO_TRY:
            if {file.delivery, file.moved_to} & (
                {tried.delivery, tried.moved_to, tried.rejects, tried.report} - {None}
            ):
                events.append(entry)
        elif tried.status is Status.FAILED and _is_retry_of(deployment, last_try, entry):
            events.append(last_try := entry)
    return events


def _is_retry_of(deployment: Deployment, failure: Entry, later: Entry) -> bool:
    is_next_try = failure.next_try is not None and failure.next_try.record == later.record
    if not (later.decision or is_next_try):
        return False  # This spares a look in the bucket for each day of a feed that always uses one name.
    return traces_of(deployment, [replace(failure, next_try=later)])[0].was_retried


def _without_history(drop: FailedDrop, archived: str) -> Entry:
    dropped = next(name for name, moved_to in drop.failure.parts if moved_to == archived)
    note = "Its history has expired. The preview of a retry shows what is wrong with it."
    file = FileResult(
        integration=drop.integration, file=dropped, status=Status.FAILED, moved_to=archived, notes=(note,)
    )
    return Entry(drop.failure.uploaded, file)


def _offered(
    deployment: Deployment, integration: Integration, trace: Trace, failed: FailedDrop | None
) -> list[ActionKind]:
    """Return the actions that apply to the file as it stands."""
    if failed:
        if failed.successor:
            return []
        remedy = [ActionKind.FORCE] if are_guards(trace.file.errors) else []
        return [ActionKind.UPLOAD, ActionKind.RETRY, *remedy, *([] if failed.is_dismissed else [ActionKind.DISMISS])]
    fate = trace.entry.fate
    if not fate or fate.delivery.pulled or trace.entry.state is not DeliveryState.STANDS:
        return []
    logs, journal = Logs(deployment), journal_of(deployment.bucket, journal_name(integration)).read()
    troubled = [
        *logs.warned_of(integration, journal),
        *(rows.delivery for rows in logs.set_aside(integration, journal)),
    ]
    is_troubled = any(delivery and delivery.id == fate.delivery.id for delivery in troubled)
    return [ActionKind.DISMISS, ActionKind.UNDO] if is_troubled else [ActionKind.UNDO]


def _file_of(entry: Entry) -> FileResult:
    assert isinstance(entry.result, FileResult)
    return entry.result


def _names_in(entry: Entry) -> tuple[str | None, ...]:
    result = entry.result
    return (result.file, result.moved_to, result.delivery) if isinstance(result, FileResult) else ()
