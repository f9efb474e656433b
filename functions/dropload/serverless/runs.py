"""A pass within the time that the platform allows, and the status that says how it went."""

import json
import logging
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple

from dropload.app.run import run_once
from dropload.app.wiring import deploy
from dropload.app.wrong_config import deploy_or_tell
from dropload.core.errors import ConfigError, Outage
from dropload.core.logs import log, own_fault
from dropload.core.results import Report, public_fields
from dropload.pipeline.context import Deployment, Limits, task_limits
from dropload.serverless.job import hand_over
from dropload.serverless.logs import log_report, outages_of

# The rest is for finishing the files in hand, archiving them and sending mail.
_SHARE_FOR_NEW_WORK = 2 / 3
_DEFAULT_TIMEOUT_SECONDS = 540


class Answer(NamedTuple):
    status: HTTPStatus
    body: dict[str, object]

    @property
    def text(self) -> str:
        return json.dumps(self.body, indent=2) + "\n"


def config_path() -> str:
    return os.environ.get("DROPLOAD_CONFIG", "dropload.json")


def scheduled_run() -> Answer:
    return run(lambda: deploy_or_tell(config_path()), _run_and_hand_over)


def _run_and_hand_over(deployment: Deployment, limits: Limits) -> Report:
    report = run_once(deployment, limits)
    try:
        hand_over(report)
    except Outage as error:
        report.note_outage(error)
    return report


def run(
    connect: Callable[[], Deployment],
    work: Callable[[Deployment, Limits], Report],
    *,
    when_busy: HTTPStatus = HTTPStatus.OK,
) -> Answer:
    """Do the work and log it. A bad file is a 200: its sender has been told, and another try would change nothing."""
    began = time.monotonic()
    try:
        limits, deployment = _limits(began), connect()
        report = work(deployment, limits)
    except (ConfigError, Outage) as error:
        return broken(error)
    except Exception as error:
        # The framework would log the error's text, which could quote a row.
        return Answer(HTTPStatus.INTERNAL_SERVER_ERROR, {"error": own_fault(error)})
    log_report(deployment.config, report)
    outages = outages_of(report)
    files = Counter(result.status for result in report.files)
    body: dict[str, object] = {
        "files": dict(files),
        "rows": sum(result.rows for result in report.files),
        "outages": outages,
        "busy": report.busy,
        "seconds": round(time.monotonic() - began, 3),
    }
    if outages:
        log(logging.ERROR, f"A service failed: {outages[0]}", event="run", **body)
        return Answer(HTTPStatus.SERVICE_UNAVAILABLE, body)
    summary = ", ".join(f"{count} {status}" for status, count in files.items()) or "no files"
    log(logging.INFO, f"Run finished: {summary}", event="run", **body)
    return Answer(when_busy if report.busy else HTTPStatus.OK, body)


def examine(*, full: bool) -> Answer:
    """Run `dropload doctor` with the function's own account, secrets and network."""
    from dropload.doctor.findings import is_healthy
    from dropload.doctor.visit import visit

    try:
        findings = list(visit(deploy(config_path()), full=full))
    except (ConfigError, Outage) as error:
        return broken(error)
    status = HTTPStatus.OK if is_healthy(findings) else HTTPStatus.SERVICE_UNAVAILABLE
    return Answer(status, {"checks": [public_fields(finding) for finding in findings]})


def broken(error: ConfigError | Outage) -> Answer:
    if isinstance(error, ConfigError):
        log(logging.CRITICAL, f"The config is wrong: {error}", event="run")
        return Answer(HTTPStatus.INTERNAL_SERVER_ERROR, {"error": str(error)})
    log(logging.ERROR, f"A service failed: {error}", event="run")
    return Answer(HTTPStatus.SERVICE_UNAVAILABLE, {"error": str(error)})


def _limits(began: float) -> Limits:
    timeout = _positive_number("DROPLOAD_TIMEOUT_SECONDS") or _DEFAULT_TIMEOUT_SECONDS
    largest = _positive_number("DROPLOAD_LARGEST_FILE_MB")
    return replace(
        task_limits(os.environ),
        deadline=began + timeout * _SHARE_FOR_NEW_WORK,
        largest_file=int(largest * 1_000_000) if largest else None,
    )


def _positive_number(variable: str) -> float | None:
    text = os.environ.get(variable)
    if text and not (text.replace(".", "", 1).isdecimal() and float(text) > 0):
        raise ConfigError(f"{variable} must be a number above 0.")
    return float(text) if text else None
