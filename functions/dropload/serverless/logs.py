"""Log lines that Cloud Logging reads as structured entries. They never quote what is in a file."""

import json
import logging

from dropload.config.model import Config
from dropload.core.logs import LOGGER, log
from dropload.core.results import FileResult, Report, Status
from dropload.pipeline.codes import LoadCode

_ERRORS_LOGGED = 5


class _CloudLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = {"severity": record.levelname, "message": record.getMessage(), **getattr(record, "fields", {})}
        # The framework ends each write with a line end of its own, and passes over one that is written alone.
        print(json.dumps(entry), flush=True)


_HANDLER = _CloudLog()


def log_to_cloud() -> None:
    """Write dropload's log to standard output, one JSON object a line. It is safe to call for every request."""
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(_HANDLER)
    LOGGER.propagate = False  # the framework's own handler would write each line again


def log_report(config: Config, report: Report) -> None:
    for result in report.files:
        failed = result.status is Status.FAILED or bool(result.bad_rows)
        _log_file(result, _unheard(config, result.integration) if failed else {})
    for job in report.jobs:
        severity = logging.ERROR if job.error else logging.INFO
        unheard = _unheard(config, job.job.removesuffix(".after_load")) if job.error else {}
        log(severity, f"{job.job}: {job.error or 'done'}", event="job", job=job.job, printed=job.printed, **unheard)


def outages_of(report: Report) -> list[str]:
    """List the faults of services, as opposed to those of files."""
    waits = (error.message for file in report.files if file.status is Status.WAITING for error in file.errors)
    return list(dict.fromkeys([*report.outages, *waits]))


def _unheard(config: Config, name: str) -> dict[str, str]:
    """Return the log field on which Google alerts `alert_emails`, if the config tells nobody about this name."""
    if integration := config.integrations.get(name):
        is_heard = integration.notify or integration.alerts
    else:
        is_heard = config.document.get("jobs", {}).get(name, {}).get("notify")
    return {} if is_heard or config.notify or config.alerts else {"unheard": name}


def _log_file(result: FileResult, unheard: dict[str, str]) -> None:
    unexpected = result.errors or result.status is Status.DUPLICATE
    log(
        logging.ERROR if result.is_fault else logging.WARNING if unexpected else logging.INFO,
        f"{result.file}: {result.status}",
        event="file",
        integration=result.integration,
        file=result.file,
        status=result.status,
        rows=result.rows,
        bad_rows=result.bad_rows,
        table=result.table,
        moved_to=result.moved_to,
        report=result.report,
        errors=[
            {"line": error.line, "code": error.code}
            | ({"message": error.message} if error.code == LoadCode.OUTAGE else {})
            for error in result.errors[:_ERRORS_LOGGED]
        ],
        waits_for=result.notes if result.status is Status.WAITING else (),
        **unheard,
    )
