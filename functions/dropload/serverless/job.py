"""Start the Cloud Run job when a pass has left it work, so that an idle job is never billed."""

import logging
import os
from typing import Any

from dropload.core.errors import Outage
from dropload.core.logs import log
from dropload.core.results import Report, Wait

_TIMEOUT_SECONDS = 30


def hand_over(report: Report) -> None:
    """Start the job that DROPLOAD_JOB names, unless it is still running. Raises Outage."""
    job = os.environ.get("DROPLOAD_JOB")
    if not job or not any(result.waits_for in (Wait.OUT_OF_TIME, Wait.TOO_LARGE) for result in report.files):
        return
    latest = _call("GET", job).get("latestCreatedExecution")
    if latest and "completionTime" not in latest:
        log(logging.INFO, "The job is still running.", event="hand-over", started=False)
        return
    # A lost reply is not tried again: the next run looks first, and starts the job if this did not.
    _call("POST", f"{job}:run", json={})
    log(logging.INFO, "The job was started for what this run left.", event="hand-over", started=True)


def _call(method: str, path: str, **options: Any) -> Any:
    import google.auth
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import AuthorizedSession
    from requests import RequestException

    emulator = os.environ.get("CLOUD_RUN_EMULATOR_HOST")
    url = f"{emulator or 'https://run.googleapis.com'}/v2/{path}"
    try:
        with AuthorizedSession(AnonymousCredentials() if emulator else google.auth.default()[0]) as session:
            reply = session.request(method, url, timeout=_TIMEOUT_SECONDS, **options)
            if reply.ok:
                return reply.json()
    except (GoogleAuthError, RequestException) as error:
        raise Outage(f"The job could not be started: Cloud Run did not answer ({type(error).__name__}).") from error
    remedies = {
        403: " Grant this account roles/run.invoker and roles/run.viewer on the job.",
        404: " Correct DROPLOAD_JOB, or apply the Terraform module again.",
    }
    status = reply.status_code
    raise Outage(f"The job could not be started: Cloud Run answered {status} for {path}.{remedies.get(status, '')}")
