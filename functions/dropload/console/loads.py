"""The pages about integrations and their loads."""

import re
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from itertools import islice, takewhile
from pathlib import Path

from flask import Blueprint, abort, render_template, request

from dropload.app.features import shown_integrations
from dropload.app.history import Deliveries, linked_entries
from dropload.app.status import read_statuses
from dropload.console.arguments import requested_page
from dropload.console.charts import Chart, chart_by_day
from dropload.console.site import Site, current_site
from dropload.console.traces import status_now, traces_of
from dropload.core.results import FileResult, Status
from dropload.jobs.settings import after_load_name
from dropload.state.documents import DamagedState
from dropload.state.effect import Effect
from dropload.state.history import Record, read_record
from dropload.state.holdings import has_loaded

DAYS_CHARTED = 30
_LOADS_ON_A_PAGE = 25
_FILES_ON_A_PAGE = 100
_NAME = re.compile(r"\w[\w.-]{0,200}")
_RECORD_ID = re.compile(r"[0-9a-z-]{1,100}")

pages = Blueprint("loads", __name__)


@pages.get("/")
def integrations() -> str:
    site = current_site()
    config, statuses, deliveries = site.deployment.config, read_statuses(site.deployment), Deliveries(site.deployment)
    return render_template(
        "integrations.html",
        integrations=shown_integrations(config),
        statuses=statuses,
        charts={name: _rows_per_day(site, name, deliveries) for name in statuses.integrations},
        next_runs=statuses.jobs.integrations if statuses.jobs else {},
        missing_bucket=None if "://" in config.bucket or Path(config.bucket).is_dir() else config.bucket,
        days=DAYS_CHARTED,
    )


@pages.get("/integrations/<name>")
def integration(name: str) -> str:
    site = current_site()
    deployment = site.deployment
    if name not in shown_integrations(deployment.config):
        abort(404, "The config has no such integration.")
    statuses, deliveries, after = read_statuses(deployment), Deliveries(deployment), request.args.get("after", "")
    records = list(islice((record for record in site.records([name], after) if record.files), _LOADS_ON_A_PAGE + 1))

    def statuses_in(record: Record) -> list[str]:
        return list(dict.fromkeys(status_now(file, deliveries.fate_of(file)) for file in record.files))

    return render_template(
        "integration.html",
        integration=shown_integrations(deployment.config)[name],
        status=statuses.integrations[name],
        chart=_rows_per_day(site, name, deliveries),
        next_run=statuses.jobs.integrations.get(name) if statuses.jobs else None,
        after_load=statuses.jobs.after_loads.get(name) if statuses.jobs else None,
        after_load_name=after_load_name(name),
        days=DAYS_CHARTED,
        loads=[(record, statuses_in(record)) for record in records[:_LOADS_ON_A_PAGE]],
        after=after,
        older=records[_LOADS_ON_A_PAGE - 1].id if len(records) > _LOADS_ON_A_PAGE else None,
    )


@pages.get("/integrations/<name>/loads/<record_id>")
def load(name: str, record_id: str) -> str:
    site, page = current_site(), requested_page()
    deployment = site.deployment
    plausible = _NAME.fullmatch(name) and _RECORD_ID.fullmatch(record_id)
    record = read_record(deployment.bucket, name, record_id) if plausible else None
    if not (record and record.files):
        abort(404, "There is no such load.")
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
