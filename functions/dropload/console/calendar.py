"""The calendar on an integration's page: a month of days, or a year of months where each file is for a month."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from flask import Response, abort, request

from dropload.app.days import read_days
from dropload.config.model import Integration
from dropload.console import formats
from dropload.console.downloads import csv_response
from dropload.core.errors import ConfigError
from dropload.deadlines.calendar import BEGINNING, names_give
from dropload.deadlines.days import Day, DayState
from dropload.deadlines.misses import Stage
from dropload.pipeline.context import Deployment
from dropload.state.documents import DamagedState


class Look(NamedTuple):
    """How a day's state is shown. The sign and the word each tell it without the colour."""

    sign: str
    word: str
    tone: str


_LOOKS = {
    DayState.LOADED: Look("✓", "loaded", "good"),
    DayState.LATE: Look("◷", "late", "warn"),
    DayState.UNUSUAL: Look("!", "unusual", "warn"),
    DayState.LOST: Look("∅", "lost", "bad"),
    DayState.FAILED: Look("✕", "failed", "bad"),
    DayState.WAITING: Look("…", "waiting", "warn"),
    DayState.MISSING: Look("?", "missing", "bad"),
    DayState.DISMISSED: Look("–", "dismissed", "quiet"),
    DayState.DUE: Look("○", "due", "blank"),
    DayState.HOLIDAY: Look("☆", "holiday", "quiet"),
    DayState.NOT_EXPECTED: Look("", "", "blank"),
}
_NOT_LOADED = {
    Stage.FAILED: "failed",
    Stage.UNDONE: "undone",
    Stage.QUEUED: "waiting",
    Stage.INCOMPLETE: "waiting",
    Stage.DUPLICATE: "duplicate",
}


class DayFile(NamedTuple):
    """One delivery of a day, or one file that came for the day and has not loaded."""

    name: str
    came: datetime
    status: str
    key: str | None  # What its page finds it by. A file that waits has no page yet.
    rows: int | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DayCell:
    day: Day
    label: str
    title: str
    is_today: bool

    @property
    def look(self) -> Look:
        return _LOOKS[self.day.state]

    @property
    def rows(self) -> int:
        return sum(delivery.rows for delivery in self.day.deliveries if not delivery.superseded)

    @property
    def files(self) -> list[DayFile]:
        return sorted(_files_of(self.day), key=lambda file: file.came)


@dataclass(frozen=True, kw_only=True)
class CalendarView:
    title: str
    is_monthly: bool
    first: date
    previous: date | None  # A day of the calendar before this one.
    next: date | None
    cells: list[DayCell]
    chosen: DayCell | None
    fault: str | None  # Why the days cannot be read.


def requested_calendar(deployment: Deployment, integration: Integration) -> CalendarView:
    """Return the calendar that holds the request's `day` or `month`, or else today."""
    today = deployment.clock().astimezone(integration.layout.timezone).date()
    latest = date(today.year + 1, 12, 31)
    chosen = _requested_date("day", "", "2027-03-12")
    within = min(max(chosen or _requested_date("month", "-01", "2027-03") or today, BEGINNING.date()), latest)
    is_monthly = names_give(integration) == "month"
    if is_monthly:
        first, last, today = date(within.year, 1, 1), date(within.year, 12, 31), today.replace(day=1)
    else:
        first = within.replace(day=1)
        last = (first + timedelta(days=31)).replace(day=1) - timedelta(days=1)
    try:
        days, fault = read_days(deployment, integration.name, first, last), None
    except (ConfigError, DamagedState) as error:  # The rest of the page must still show.
        days, fault = [], str(error)
    cells = [
        DayCell(
            day=day,
            label=f"{day.day:%b}" if is_monthly else str(day.day.day),
            title=f"{day.day:%B %Y}" if is_monthly else formats.day(day.day),
            is_today=day.day == today,
        )
        for day in days
    ]
    return CalendarView(
        title=str(first.year) if is_monthly else f"{first:%B %Y}",
        is_monthly=is_monthly,
        first=first,
        previous=first - timedelta(days=1) if first > BEGINNING.date() else None,
        next=last + timedelta(days=1) if last < latest else None,
        cells=cells,
        chosen=next((cell for cell in cells if cell.day.day == chosen), None),
        fault=fault,
    )


def calendar_csv(deployment: Deployment, integration: Integration) -> Response:
    """Return the requested calendar with a row for each file, and one for each day that has none."""
    calendar, zone = requested_calendar(deployment, integration), deployment.config.timezone
    if calendar.fault:
        abort(503, calendar.fault)
    rows: list[tuple[object, ...]] = []
    for cell in calendar.cells:
        day = (cell.day.day, cell.day.state, cell.day.due and cell.day.due.astimezone(zone))
        files = [(file.name, file.came.astimezone(zone), file.status, file.rows) for file in cell.files]
        rows += [(*day, *file) for file in files] or [(*day, None, None, None, None)]
    header = ("day", "state", "deadline", "file", "came", "status", "rows")
    return csv_response(f"{integration.name} {calendar.title}", header, rows)


def _files_of(day: Day) -> Iterator[DayFile]:
    for delivery in day.deliveries:
        status = "lost" if delivery.lost else "superseded" if delivery.superseded else "loaded"
        warnings = tuple(warning.cause for warning in delivery.warnings)
        yield DayFile(delivery.name, delivery.uploaded, status, delivery.id, delivery.rows, warnings)
    for upload in day.not_loaded:
        status = _NOT_LOADED[upload.stage]
        key = upload.delivery.id if upload.delivery else upload.name
        yield DayFile(upload.name, upload.at, status, None if status in ("waiting", "duplicate") else key)


def _requested_date(name: str, ending: str, example: str) -> date | None:
    written = request.args.get(name)
    try:
        return date.fromisoformat(written + ending) if written else None
    except ValueError:
        abort(400, f"Write '{name}' like {example}.")
