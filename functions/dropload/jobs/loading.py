"""What a load did for one integration, as schedules and actions see it."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import Struct, field

from dropload.config.model import Integration
from dropload.core.results import Report, Status
from dropload.jobs.values import Kind
from dropload.pipeline.context import Deployment, Limits
from dropload.pipeline.pull.port import TaskValue
from dropload.pipeline.selection import Request
from dropload.state.journal_store import journal_name, journal_of

Load = Callable[[Deployment, Limits, Request], Report]

WAIT_SECONDS = 60.0
_POLL_SECONDS = 0.5


class LoadSpan(Struct, frozen=True):
    """Some loads of one integration, taken together."""

    start: datetime = field(name="start")
    end: datetime = field(name="end")
    rows: int = field(name="rows")


def joined(*spans: LoadSpan | None) -> LoadSpan | None:
    real = [span for span in spans if span]
    if not real:
        return None
    return LoadSpan(min(span.start for span in real), max(span.end for span in real), sum(span.rows for span in real))


def span_in(report: Report, name: str) -> LoadSpan | None:
    window = report.windows.get(name)
    rows = sum(file.rows for file in report.files if file.integration == name and file.status is Status.LOADED)
    return LoadSpan(window.start, window.end, rows) if window else None


def load_variables(name: str, span: LoadSpan) -> dict[str, TaskValue]:
    values: tuple[TaskValue, ...] = (span.start.astimezone(UTC), span.end.astimezone(UTC), span.rows)
    return dict(zip(load_variable_kinds(name), values, strict=True))


def load_variable_kinds(name: str) -> dict[str, Kind]:
    stem = ("_" if name[0].isdigit() else "") + name.replace("-", "_")
    return {f"{stem}_start_date": datetime, f"{stem}_end_date": datetime, f"{stem}_rows": int}


def share_of(report: Report, integration: Integration) -> Report:
    """Return the part of a pass that concerns one integration, without the files that wait for their marker."""
    name = integration.name
    files = [file for file in report.files if file.integration == name and not file.missing_marker]
    windows = {name: report.windows[name]} if name in report.windows else {}
    return Report(files=files, windows=windows)


def fault_of(report: Report) -> str | None:
    """Return the message of the outage that held a load up, if one did."""
    return next(
        (error.message for file in report.files if file.status is Status.WAITING for error in file.errors), None
    )


def left_work(report: Report) -> bool:
    return any(file.status is Status.WAITING for file in report.files)


def other_runs(deployment: Deployment, integration: Integration) -> set[str]:
    return set(journal_of(deployment.bucket, journal_name(integration)).read().holders)


def load_in_full(deployment: Deployment, limits: Limits, load: Load, integration: Integration) -> tuple[Report, bool]:
    """Load, and wait a while for other runs that have its files in hand. Also gives whether they have finished."""
    report = load(deployment, limits, Request(only=[integration.name]))
    others = other_runs(deployment, integration)
    if not others and not report.busy:
        return report, True
    give_up_at = time.monotonic() + WAIT_SECONDS
    while others & other_runs(deployment, integration) and time.monotonic() < give_up_at and not limits.out_of_time():
        time.sleep(_POLL_SECONDS)
    report.files, report.busy = [file for file in report.files if file.status is not Status.WAITING], False
    report.add(load(deployment, limits, Request(only=[integration.name])))
    return report, not others & other_runs(deployment, integration)
