"""An application's figures over time, as a chart."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta

from dropload.console import formats
from dropload.console.charts import Chart, Point, chart_by_day, chart_of
from dropload.console.view import View
from dropload.metrics.figures import Number
from dropload.metrics.model import Application, Per

MOST_DAYS_CHARTED = 1100
_MOST_DAYS_BY_INTERVAL = 2
_DAY_SECONDS = 86_400


def grain_of(view: View) -> Per:
    return Per.INTERVAL if view.day_count and view.day_count <= _MOST_DAYS_BY_INTERVAL else Per.DAY


def series_chart(
    view: View, today: date, values: Mapping[date | None, Number | None], without_rows: Number | None
) -> Chart | None:
    """Chart the values over the view's days, each leading to its day. Return None if there are none or too many."""
    if not (view.first and view.day_count) or view.day_count > MOST_DAYS_CHARTED:
        return None
    days = [view.first + timedelta(days=number) for number in range(view.day_count)]
    if grain_of(view) is Per.DAY:
        return chart_by_day(
            days, today, [values.get(day, without_rows) for day in days], lambda day: view.on(day).url()
        )
    zone = view.application.timezone

    def point(start: datetime) -> Point:
        day, label, link = start.astimezone(zone).date(), formats.clock(start, zone), None
        if len(days) > 1:
            label, link = f"{day.day} {day:%b}, {label}", view.on(day).url()
        return Point(label, formats.moment(start, zone), values.get(start, without_rows), link)

    with_rows = {start for start in values if isinstance(start, datetime)}
    return chart_of([point(start) for start in sorted(with_rows | _interval_starts(view.application, days))])


def _interval_starts(application: Application, days: Sequence[date]) -> set[datetime]:
    """Return the start of every interval, so that one with no rows has its place. A repeated hour counts twice."""
    wall_times = [
        datetime.combine(day, time(), application.timezone) + timedelta(seconds=second)
        for day in days
        for second in range(0, _DAY_SECONDS, application.interval_seconds)
    ]
    repeats = [start.replace(fold=1) for start in wall_times if formats.is_repeated(start)]
    return {start.astimezone(UTC) for start in (*wall_times, *repeats)}
