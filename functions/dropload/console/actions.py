"""The pages that start, confirm and follow an action. Only operators reach them: see `access.guard`."""

import re
from datetime import date
from io import BytesIO
from itertools import islice

from flask import Blueprint, abort, redirect, render_template, request, send_file, url_for
from werkzeug.wrappers import Response

from dropload.app.days import read_misses
from dropload.config.model import Integration
from dropload.console.access import current_visitor
from dropload.console.file_page import are_guards
from dropload.console.operations import hides_cells
from dropload.console.site import current_site
from dropload.console.worker import current_worker, has_gone_silent
from dropload.pipeline.failed import read_failed
from dropload.state.actions import KEPT_FOR, Action, ActionKind, action_document, recent_actions
from dropload.state.history import work_id
from dropload.state.journal_store import journal_name, journal_of

LARGEST_UPLOAD = 30 * 2**20  # Cloud Run refuses a request of over 32 MiB.
LARGEST_REQUEST = LARGEST_UPLOAD + 2**16  # This leaves room for the form's other fields.
TOO_LARGE = (
    f"An upload may have at most {LARGEST_UPLOAD // 2**20} MiB. Compress the file with gzip, or have it put in the "
    "failed file's place in the bucket and then retry."
)
_LONGEST_REASON = 500
_ACTIONS_LISTED = 20
_DAYS_LISTED = 60
_ACTION_ID = re.compile(r"[0-9a-f]{28}")
_TITLES = {
    ActionKind.RETRY: "Retry",
    ActionKind.FORCE: "Load in spite of the guard",
    ActionKind.UPLOAD: "Load a mended file",
    ActionKind.UNDO: "Undo",
    ActionKind.DISMISS: "Dismiss",
    ActionKind.DISMISS_DAY: "Dismiss a missing day",
    ActionKind.CHECK: "Check a file",
}

pages = Blueprint("actions", __name__, url_prefix="/integrations/<name>/actions")


@pages.app_context_processor
def form_details() -> dict[str, object]:
    return {"new_action_id": work_id, "upload_mib": LARGEST_UPLOAD // 2**20, "longest_reason": _LONGEST_REASON}


@pages.get("")
def overview(name: str) -> str:
    deployment, integration = current_site().deployment, _integration(name)
    misses = read_misses(deployment, integration, journal_of(deployment.bucket, journal_name(integration)).read())
    days = sorted({miss.deadline.day for miss in misses}, reverse=True)
    recent = islice(recent_actions(deployment.bucket, name), _ACTIONS_LISTED)
    return render_template(
        "actions.html",
        integration=integration,
        missing_days=days[:_DAYS_LISTED],
        days_in_all=len(days),
        recent=[(action, has_gone_silent(action)) for action in recent],
        titles=_TITLES,
    )


@pages.get("/failed-file")
def download(name: str) -> Response:
    """Send a failed file as it came, so that someone without the bucket can mend it."""
    deployment, integration, wanted = current_site().deployment, _integration(name), request.args.get("file", "")
    if hides_cells(deployment.config, integration):
        abort(403, "This integration's files are anonymized or encrypted. Ask the sender for a copy.")
    folder = read_failed(deployment)
    if not any(drop.integration == name and wanted in drop.files for drop in folder.drops):
        abort(404, "This integration has no such file in Failed/.")
    if folder.stored[wanted].size > LARGEST_UPLOAD:
        abort(404, "This file is too large to mend in the console.")
    with deployment.bucket.open(folder.stored[wanted]) as stream:
        content = BytesIO(stream.read())
    return send_file(content, "application/octet-stream", as_attachment=True, download_name=wanted.rpartition("/")[2])


@pages.post("/<action_id>")
def start(name: str, action_id: str) -> Response:
    _integration(name)
    kind, target, upload = request.form.get("kind", type=ActionKind), request.form.get("target", ""), None
    if not (kind and _ACTION_ID.fullmatch(action_id)):
        abort(400, "The console has no such action.")
    if kind in (ActionKind.UPLOAD, ActionKind.CHECK):
        file_name, upload = _uploaded_file()
        target = file_name if kind is ActionKind.CHECK else target
    deployment = current_site().deployment
    if kind is ActionKind.DISMISS_DAY and not request.form.get("target", type=date.fromisoformat):
        abort(400, "Write the day as in 2026-08-23.")
    if not target or (kind is not ActionKind.CHECK and target in deployment.config.integrations):
        abort(400, "An action is about one file or one day.")
    action = Action(
        id=action_id,
        integration=name,
        kind=kind,
        target=target,
        actor=_actor(),
        reason=_reason(),
        at=deployment.clock(),
    )
    current_worker().start(action, upload)
    return redirect(url_for(".show", name=name, action_id=action_id), 303)


@pages.post("/<action_id>/confirm")
def confirm(name: str, action_id: str) -> Response:
    _action(name, action_id)
    current_worker().confirm(name, action_id, _actor(), _reason())
    return redirect(url_for(".show", name=name, action_id=action_id), 303)


@pages.get("/<action_id>")
def show(name: str, action_id: str) -> str:
    action = _action(name, action_id)
    errors = [error for file in action.findings.files if file.is_fault for error in file.errors]
    return render_template(
        "action.html",
        action=action,
        title=_TITLES[action.kind],
        is_silent=has_gone_silent(action),
        would_fail=bool(errors) and not (action.kind is ActionKind.FORCE and are_guards(errors)),
    )


def _integration(name: str) -> Integration:
    integration = current_site().deployment.config.integrations.get(name)
    return integration or abort(404, "The config has no such integration.")


def _action(name: str, action_id: str) -> Action:
    _integration(name)
    bucket = current_site().deployment.bucket
    action = action_document(bucket, name, action_id).read() if _ACTION_ID.fullmatch(action_id) else Action()
    if not action.id:
        abort(404, f"There is no such action. Its page is kept for {KEPT_FOR.days} days, and the history has the rest.")
    return action


def _uploaded_file() -> tuple[str, bytes]:
    """Return the upload's name, without any folder, and its bytes."""
    file = request.files.get("file")
    if not (file and file.filename and (content := file.read())):
        abort(400, "Choose a file that is not empty.")
    if len(content) > LARGEST_UPLOAD:
        abort(413)
    return re.split(r"[/\\]", file.filename)[-1], content


def _actor() -> str:
    name = current_visitor().name
    assert name
    return name


def _reason() -> str | None:
    reason = request.form.get("reason", "").strip()
    if len(reason) > _LONGEST_REASON:
        abort(400, f"A reason may have at most {_LONGEST_REASON} characters.")
    return reason or None
