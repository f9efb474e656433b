"""The pages about integrations and their loads."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import islice, takewhile
from pathlib import Path

from flask import Blueprint, Response, abort, render_template, request

from dropload.app.features import shown_integrations
from dropload.app.history import Deliveries, linked_entries
from dropload.app.missing_rows import Logs
from dropload.config.model import Integration
from dropload.console.arguments import requested_page
from dropload.console.calendar import calendar_csv, requested_calendar
from dropload.console.charts import Chart, chart_by_day
from dropload.console.downloads import csv_response
from dropload.console.file_lists import FileOutcome, files_csv, local_statuses, outcomes_of
from dropload.console.site import Site, current_site
from dropload.console.traces import status_now, traces_of
from dropload.core.results import FileResult, Status
from dropload.core.text import with_end_spaces
from dropload.jobs.settings import after_load_name
from dropload.state.documents import DamagedState
from dropload.state.effect import Effect
from dropload.state.history import Record, read_record
from dropload.state.holdings import has_loaded

DAYS_CHARTED = 30
_MOST_CHARTS = 100  # Each one reads a month of history.
_LOADS_ON_A_PAGE = 25
_FILES_ON_A_PAGE = 100
_NAME = re.compile(r"\w[\w.-]{0,200}")
_RECORD_ID = re.compile(r"[0-9a-z-]{1,100}")

pages = Blueprint("loads", __name__)
pages.add_app_template_filter(with_end_spaces)


@pages.get("/")
def integrations() -> str:
    site = current_site()
    config, logs = site.deployment.config, Logs(site.deployment)
    statuses, deliveries = local_statuses(site.deployment, logs=logs), Deliveries(site.deployment, logs)
    return render_template(
        "integrations.html",
        integrations=shown_integrations(config),
        statuses=statuses,
        charts={name: _rows_per_day(site, name, deliveries) for name in islice(statuses.integrations, _MOST_CHARTS)},
        next_runs=statuses.jobs.integrations if statuses.jobs else {},
        missing_bucket=None if "://" in config.bucket or Path(config.bucket).is_dir() else config.bucket,
        days=DAYS_CHARTED,
    )


@pages.get("/integrations/<name>")
def integration(name: str) -> str:
    site, shown = current_site(), _integration_named(name)
    deployment = site.deployment
    logs = Logs(deployment)
    statuses, deliveries = local_statuses(deployment, name, logs), Deliveries(deployment, logs)
    after = request.args.get("after", "")
    records = list(islice((record for record in site.records([name], after) if record.files), _LOADS_ON_A_PAGE + 1))
    return render_template(
        "integration.html",
        integration=shown,
        status=statuses.integrations[name],
        calendar=requested_calendar(deployment, shown) if shown.file_name else None,
        chart=_rows_per_day(site, name, deliveries),
        next_run=statuses.jobs.integrations.get(name) if statuses.jobs else None,
        after_load=statuses.jobs.after_loads.get(name) if statuses.jobs else None,
        after_load_name=after_load_name(name),
        days=DAYS_CHARTED,
        loads=_with_outcomes(site, name, records[:_LOADS_ON_A_PAGE], deliveries),
        after=after,
        older=records[_LOADS_ON_A_PAGE - 1].id if len(records) > _LOADS_ON_A_PAGE else None,
    )


@pages.get("/integrations/<name>/spec.txt")
def spec(name: str) -> Response:
    from dropload.app.spec.text import spec_of  # It reads its sample, and so imports Arrow.

    deployment = current_site().deployment
    if not _integration_named(name).file_name:
        abort(404, "This integration pulls from a source, so nobody sends it files.")
    return Response(spec_of(deployment.config, name, deployment.clock()).text, mimetype="text/plain")


@pages.get("/integrations/<name>/waiting.csv")
def waiting_csv(name: str) -> Response:
    deployment = current_site().deployment
    status = local_statuses(deployment, _integration_named(name).name).integrations[name]
    rows = ((wait.file, wait.since.astimezone(deployment.config.timezone), wait.reason) for wait in status.waiting)
    return csv_response(f"{name}-waiting", ("file", "since", "why"), rows)


@pages.get("/integrations/<name>/missing.csv")
def missing_csv(name: str) -> Response:
    status = local_statuses(current_site().deployment, _integration_named(name).name).integrations[name]
    failed = [(file, "a file that failed", None) for file in status.failed_files]
    set_aside = [(file, "rows set aside", rows) for file, rows in status.set_aside.items()]
    return csv_response(f"{name}-missing", ("file", "holds", "rows"), [*failed, *set_aside])


@pages.get("/integrations/<name>/days.csv")
def days_csv(name: str) -> Response:
    shown = _integration_named(name)
    if not shown.file_name:
        abort(404, "This integration pulls from a source, so it has no file for a day.")
    return calendar_csv(current_site().deployment, shown)


@pages.get("/integrations/<name>/loads/<record_id>/files.csv")
def load_csv(name: str, record_id: str) -> Response:
    site, record = current_site(), _load_named(name, record_id)
    ((_, outcomes),) = _with_outcomes(site, name, [record], Deliveries(site.deployment))
    return files_csv(site.deployment, f"{name}-load", [], outcomes)


@pages.get("/integrations/<name>/loads/<record_id>")
def load(name: str, record_id: str) -> str:
    site, page = current_site(), requested_page()
    deployment, record = site.deployment, _load_named(name, record_id)
    # Only later loads can tell what became of a file that failed.
    has_failures = any(file.status is Status.FAILED for file in record.files)
    later = takewhile(lambda newer: newer.id < record_id, site.records([name] if has_failures else []))
    entries = [entry for entry in linked_entries([*later, record]) if entry.record == record.id][::-1]
    entries.sort(key=lambda entry: not (isinstance(entry.result, FileResult) and entry.result.errors))
    deliveries = Deliveries(deployment)
    entries = list(map(deliveries.with_fate, entries))
    return render_template(
        "load.html",
        record=record,
        is_configured=name in shown_integrations(deployment.config),
        files=[
            (entry.result, status_now(entry.result, entry.fate))
            for entry in entries
            if isinstance(entry.result, FileResult)
        ],
        traces=traces_of(deployment, entries[(page - 1) * _FILES_ON_A_PAGE : page * _FILES_ON_A_PAGE]),
        page=page,
        on_a_page=_FILES_ON_A_PAGE,
    )


def _integration_named(name: str) -> Integration:
    found = shown_integrations(current_site().deployment.config).get(name)
    if not found:
        abort(404, "The config has no such integration.")
    return found


def _load_named(name: str, record_id: str) -> Record:
    plausible = _NAME.fullmatch(name) and _RECORD_ID.fullmatch(record_id)
    record = read_record(current_site().deployment.bucket, name, record_id) if plausible else None
    if not (record and record.files):
        abort(404, "There is no such load.")
    return record


def _with_outcomes(
    site: Site, name: str, records: Sequence[Record], deliveries: Deliveries
) -> list[tuple[Record, list[FileOutcome]]]:
    """Pair each of these records, which come newest first, with what has become of its files."""
    # Only later loads can tell whether a file that failed was tried again.
    has_failures = any(file.status is Status.FAILED for record in records for file in record.files)
    later = takewhile(lambda newer: newer.id < records[0].id, site.records([name] if has_failures else []))
    by_record: dict[str | None, list[FileOutcome]] = {record.id: [] for record in records}
    entries = [deliveries.with_fate(entry) for entry in linked_entries([*later, *records]) if entry.record in by_record]
    for outcome in reversed(outcomes_of(site.deployment, entries)):
        by_record[outcome.entry.record].append(outcome)
    return [(record, by_record[record.id]) for record in records]


def _rows_per_day(site: Site, name: str, deliveries: Deliveries) -> Chart:
    deployment = site.deployment
    zone = deployment.config.timezone
    today = deployment.clock().astimezone(zone).date()
    days = [today - timedelta(days=back) for back in reversed(range(DAYS_CHARTED))]

    def day_of(record: Record) -> date:
        return record.at.astimezone(zone).date()

    rows: Counter[date] = Counter()
    for record in takewhile(lambda record: day_of(record) >= days[0], site.records([name])):
        # A delivery whose log is damaged cannot be counted, and the status says why.
        with suppress(DamagedState):
            rows[day_of(record)] += sum(_rows_that_count(file, deliveries) for file in record.files)
    return chart_by_day(days, today, [rows[day] for day in days])


def _rows_that_count(file: FileResult, deliveries: Deliveries) -> int:
    """Return the rows that the log now has for a loaded file: none once it is undone or lost."""
    if file.status not in (Status.LOADED, Status.SUPERSEDED):
        return 0
    fate = deliveries.fate_of(file)
    if not fate:
        return file.rows  # Pulled rows are in no log.
    if fate.effect is Effect.LOST or not has_loaded(fate):
        return 0
    return sum(part.rows for part in fate.delivery.files if part.name == file.file)
