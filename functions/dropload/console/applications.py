"""The pages about an application: its figures down a hierarchy, the rows behind them, and their downloads."""

import json
import math
from collections.abc import Sequence
from datetime import MAXYEAR, MINYEAR, date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from flask import Blueprint, Response, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from dropload.console import formats
from dropload.console.arguments import day_faults, requested_days, requested_page, shortened
from dropload.console.downloads import csv_response
from dropload.console.series import MOST_DAYS_CHARTED, grain_of, series_chart
from dropload.console.site import current_site
from dropload.console.view import View
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.text import counted
from dropload.metrics.applications import application_named
from dropload.metrics.detail import search
from dropload.metrics.figures import FigureRequest, FigureRow, Member, Path
from dropload.metrics.model import Aggregate, Input, Per, name_column
from dropload.metrics.naming import AMOUNT_PLACES
from dropload.metrics.reader import FigureReader

_USUAL_DAYS = 30
_MEMBERS_ON_A_PAGE = 100
_ROWS_ON_A_PAGE = 50
_MOST_ROWS_DOWNLOADED = 50_000

pages = Blueprint("applications", __name__, url_prefix="/applications/<name>")


@pages.get("")
def figures(name: str) -> ResponseReturnValue:
    deployment, view = current_site().deployment, _view(name)
    if request.args.get("show") == "chart":
        # A form that led straight to #chart would only scroll when its values are unchanged, and read nothing anew.
        return redirect(view.url(_anchor="chart"), 303)
    read_at, reader = deployment.clock(), FigureReader(deployment, view.application)
    metrics = reader.metrics
    if reader.is_empty or not metrics.names:
        return render_template("no_figures.html", view=view)
    view, notices = _with_known_metrics(_with_days(view, reader), metrics.names)
    metric, charted = view.metric or metrics.names[0], _charted(view, reader)
    overview = reader.overview(view.levels[: len(view.path) + 1], grain_of(charted), view.scope)
    children = _sorted(overview.rows, view.sort) if view.child_level else []
    page, last_page = requested_page(), max(1, math.ceil(len(children) / _MEMBERS_ON_A_PAGE))
    if page > last_page:
        notices.append(f"There is no page {page:,}: the table has {counted(last_page, 'page')}. This is its end.")
        page = last_page
    shown = children[(page - 1) * _MEMBERS_ON_A_PAGE : page * _MEMBERS_ON_A_PAGE]
    listed = [*shown, *([overview.total] if overview.total else [])]
    shares = {tuple(member.id for member in share.path): share for share in overview.shares}
    own_share = shares.pop(view.path, None)
    values = {row.when: row.values[metric] for row in overview.series}
    html = render_template(
        "figures.html",
        view=view,
        reader=reader,
        read_at=read_at,
        notices=[*day_faults(), *notices],
        latest=_latest_day(reader),
        trail=overview.trail,
        own_share=own_share,
        # Rows that lack a member are not one member's, so those in other places are no share of the same.
        other_shares=list(shares.values()) if view.path and view.path[-1] is not None else [],
        total=overview.total,
        rows=shown,
        columns={
            column: formats.column_of([row.values[column] for row in listed], metrics.least_places[column])
            for column in metrics.names
        },
        moved=overview.moves,
        metric=metric,
        charted=charted,
        most_days_charted=MOST_DAYS_CHARTED,
        chart=series_chart(charted, _today(reader), values, metrics.values({})[metric]),
        by_interval=grain_of(charted) is Per.INTERVAL,
        as_bars=view.application.static.get(metric) in (Aggregate.COUNT, Aggregate.SUM)
        or metric not in metrics.declared,
        page=page,
        more=page < last_page,
    )
    return html, 400 if day_faults() else 200


@pages.get("/figures.csv")
def figures_csv(name: str) -> Response:
    """Download the table with all its pages. It has no total, which a spreadsheet would add to the rest."""
    view, reader = _download_view(name)
    levels = view.levels[: len(view.path) + 1]
    named_levels = [level for level in levels if view.application.has_names(level)]
    rows = _sorted(reader.rows(FigureRequest(by=levels, scope=view.scope)), view.sort)

    def cells(row: FigureRow) -> list[object]:
        members = dict(zip(levels, row.members, strict=True))
        names = (members[level].name for level in named_levels)
        return [*(member.id for member in row.members), *names, *row.values.values()]

    header = [*levels, *map(name_column, named_levels), *reader.metrics.names]
    return csv_response(_file_name(view, levels[-1] if levels else "total"), header, map(cells, rows))


@pages.get("/series.csv")
def series_csv(name: str) -> Response:
    """Download every metric for each day or interval of the chart that has rows."""
    view, reader = _download_view(name)
    per, zone = grain_of(_charted(view, reader)), view.application.timezone
    rows = reader.rows(FigureRequest(per=per, scope=view.scope))
    cells = ([_downloaded(row.when, zone), *row.values.values()] for row in rows)
    return csv_response(_file_name(view, per), [per, *reader.metrics.names], cells)


@pages.get("/detail")
def detail(name: str) -> ResponseReturnValue:
    view, page, notices = _view(name), requested_page(), day_faults()
    source, status = _searched_input(view), 400 if notices else 200
    rows = None
    try:
        rows = _search(view, source, _ROWS_ON_A_PAGE + 1, skip=(page - 1) * _ROWS_ON_A_PAGE)
        if page > 1 and not rows:
            notices.append(f"There is no page {page:,} of these rows. This is the first.")
            page, rows = 1, _search(view, source, _ROWS_ON_A_PAGE + 1)
    except ConfigError as error:
        notices, status = [*notices, str(error)], 400
    shown = (rows or [])[:_ROWS_ON_A_PAGE]
    html = render_template(
        "detail.html",
        view=view,
        trail=_trail(view),
        notices=notices,
        inputs=[other.name for other in view.application.inputs.values() if other.detail],
        source=source,
        text=request.args.get("q", ""),
        was_searched=rows is not None,
        rows=shown,
        places={field.name: _least_places(source, field.name, shown) for field in source.detail},
        page=page,
        more=len(rows or []) > _ROWS_ON_A_PAGE,
    )
    return html, status


@pages.get("/detail.csv")
def detail_csv(name: str) -> Response:
    requested_days()  # A download cannot show a message, so a bad date must stop it.
    view = _view(name)
    source = _searched_input(view)
    try:
        rows = _search(view, source, _MOST_ROWS_DOWNLOADED + 1)
    except ConfigError as error:
        abort(400, str(error))
    if len(rows) > _MOST_ROWS_DOWNLOADED:
        abort(
            400, f"A download holds {_MOST_ROWS_DOWNLOADED:,} rows at most. Go back, and choose fewer days or a member."
        )
    cells = ([_downloaded(value, source.timezone) for value in row.values()] for row in rows)
    return csv_response(_file_name(view, source.name), [field.name for field in source.detail], cells)


def _view(name: str) -> View:
    config = current_site().deployment.config
    if name not in config.application_names:
        abort(404, "The config has no such application.")
    return View.requested(application_named(config, name))


def _download_view(name: str) -> tuple[View, FigureReader]:
    requested_days()  # A download cannot show a message, so a bad date must stop it.
    view = _view(name)
    reader = FigureReader(current_site().deployment, view.application)
    return _with_days(view, reader), reader


def _today(reader: FigureReader) -> date:
    return current_site().deployment.clock().astimezone(reader.application.timezone).date()


def _latest_day(reader: FigureReader) -> date | None:
    """Return the last day that has rows. A row dated in the future must not pull the range away from the rest."""
    return reader.last_day and reader.first_day and max(min(reader.last_day, _today(reader)), reader.first_day)


def _with_days(view: View, reader: FigureReader) -> View:
    """Fill in the ends of the range that the address leaves out."""
    latest = _latest_day(reader)
    if not latest or view.all_days:
        return view
    if not view.first:
        return view.ending(view.last or latest, _USUAL_DAYS)
    return view.but(last=view.last or max(latest, view.first))


def _charted(view: View, reader: FigureReader) -> View:
    return view.but(first=reader.first_day, last=reader.last_day) if view.all_days else view


def _with_known_metrics(view: View, names: Sequence[str]) -> tuple[View, list[str]]:
    """Drop a metric to chart or sort by that the application lacks, and return the messages that say so."""
    notices = []
    for argument, purpose, metric in (("metric", "chart", view.metric), ("sort", "sort by", view.sort)):
        if metric and metric not in names:
            quoted = shortened(metric)
            notices.append(f"There is no metric named '{quoted}' to {purpose}.{did_you_mean(quoted, names)}")
            view = view.but(**{argument: None})
    return view, notices


def _sorted(rows: list[FigureRow], metric: str | None) -> list[FigureRow]:
    def rank(row: FigureRow) -> tuple[bool, float]:
        value = row.values.get(metric or "")
        return (True, 0) if value is None or math.isnan(value) else (False, -float(value))

    return sorted(rows, key=rank)


def _searched_input(view: View) -> Input:
    searchable = {source.name: source for source in view.application.inputs.values() if source.detail}
    source = searchable.get(request.args.get("input") or next(iter(searchable), ""))
    if not source:
        abort(404, "There are no rows to search: there is no such input, or its 'detail' is 'none'.")
    return source


def _search(view: View, source: Input, limit: int, *, skip: int = 0) -> list[dict[str, Any]]:
    warehouse = current_site().deployment.warehouse
    return search(warehouse, source, view.scope, request.args.get("q", ""), limit=limit, skip=skip)


def _trail(view: View) -> Path:
    """Return the members that were drilled through. Their names are looked up only if their groups have any."""
    unnamed = tuple(map(Member, view.path))
    if not any(map(view.application.has_names, view.scope.within)):
        return unnamed
    try:
        return FigureReader(current_site().deployment, view.application).trail(view.scope)
    except ConfigError:  # Another input's figures need attention, which need not keep these rows from being shown.
        return unnamed


def _least_places(source: Input, column: str, rows: Sequence[dict[str, Any]]) -> int:
    """Give a column the decimals of money if a metric adds it up, or if it is NUMERIC and has a fraction here."""
    is_measured = any(
        measure.is_amount and (measure.value or "").strip("(`)").lower() == column.lower()
        for measure in source.measures
    )
    values = (row[column] for row in rows)
    has_fraction = any(isinstance(value, Decimal) and value != value.to_integral_value() for value in values)
    return AMOUNT_PLACES if is_measured or has_fraction else 0


def _downloaded(value: object, zone: ZoneInfo) -> object:
    """Put a moment in the application's zone, and write lists, JSON and booleans as the page does."""
    if isinstance(value, datetime) and value.tzinfo and MINYEAR < value.year < MAXYEAR:
        return value.astimezone(zone)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value


def _file_name(view: View, subject: str) -> str:
    return "_".join(str(part) for part in (view.application.name, subject, view.first, view.last) if part)
