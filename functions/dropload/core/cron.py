"""Parse Quartz and Unix cron.

The cron libraries lack `W`, `L-3`, years or wrapping ranges, and skip or repeat when the clocks change.
"""

import re
from bisect import bisect_left
from calendar import SATURDAY, SUNDAY, monthrange
from collections.abc import Callable, Iterator
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta
from itertools import product
from zoneinfo import ZoneInfo

from msgspec import Struct

from dropload.core.errors import ConfigError

DayRule = Callable[[date], bool]

_CALENDAR_REPEATS_YEARS = 40
_NICKNAMES = {
    "@HOURLY": "0 * * * *",
    "@DAILY": "0 0 * * *",
    "@WEEKLY": "0 0 * * 0",
    "@MONTHLY": "0 0 1 * *",
    "@YEARLY": "0 0 1 1 *",
}
_TERM = re.compile(r"(?:\*|(\w+)(?:-(\w+))?|(?=/))(?:/([0-9]{1,4}))?", re.ASCII)


class NotCron(ConfigError):
    """Cron cannot say this. A caller that also takes periods may suggest one."""


class _Field(Struct, frozen=True):
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def values(self, text: str) -> list[int]:
        return sorted({value for term in text.split(",") for value in self._term(term)})

    def value(self, text: str) -> int:
        if text in self.names:
            return self.low + self.names.index(text)
        if re.fullmatch("[0-9]{1,4}", text) and self.low <= int(text) <= self.high:
            return int(text)
        raise self._refusal(text)

    def _term(self, term: str) -> list[int]:
        found = _TERM.fullmatch(term)
        if not found:
            raise self._refusal(term)
        first = self.value(found[1]) if found[1] else self.low
        last = self.value(found[2]) if found[2] else first if found[1] and not found[3] else self.high
        step = int(found[3] or 1)
        if not 1 <= step <= self.high - self.low + 1:
            raise NotCron(
                f"The step in '{term}' must be from 1 to {self.high - self.low + 1}, as it starts again with each "
                "larger unit."
            )
        if first <= last:
            return list(range(first, last + 1, step))
        if self is _YEAR:
            raise ConfigError(f"The years '{term}' run backwards.")
        end = self.low + len(self.names) - 1 if self.names else self.high
        return [*range(first, end + 1), *range(self.low, last + 1)][::step]

    def _refusal(self, text: str) -> ConfigError:
        if re.fullmatch(f"({'|'.join([r'[0-9]*', *self.names])})C", text):
            return ConfigError(f"'{text}': C refers to a Quartz calendar, and dropload has none. Name the days.")
        names = f" or {self.names[0]} to {self.names[-1]}" if self.names else ""
        return ConfigError(f"'{text}' is not {self.title}: write {self.low} to {self.high}{names}.")


_DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_SECOND = _Field("a second", 0, 59)
_MINUTE = _Field("a minute", 0, 59)
_HOUR = _Field("an hour", 0, 23)
_DAY = _Field("a day of the month", 1, 31)
_MONTH = _Field("a month", 1, 12, ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"))
_QUARTZ_WEEKDAY = _Field("a day of the week", 1, 7, _DAY_NAMES)
_UNIX_WEEKDAY = _Field("a day of the week", 0, 7, _DAY_NAMES)
_YEAR = _Field("a year", 1970, 2199)


class Cron:
    def __init__(self, text: str, zone: ZoneInfo) -> None:
        written = text.strip().upper()
        fields = _NICKNAMES.get(written, written).replace("?", "*").split()
        if not 5 <= len(fields) <= 7:
            raise NotCron(
                f"'{text}' is not a schedule. Write Quartz cron (6 or 7 fields, as in '0 15 2 * * ?') "
                "or Unix cron (5, as in '15 2 * * *')."
            )
        unix = len(fields) == 5
        second, minute, hour, day, month, weekday, year = [*["0"] * unix, *fields, "*"][:7]
        self._zone = zone
        self._seconds = _SECOND.values(second)
        self._minutes = _MINUTE.values(minute)
        self._hours = _HOUR.values(hour)
        self._months = _MONTH.values(month)
        self._years = None if year == "*" else _YEAR.values(year)
        self._day_rules = (_day_rule(day), _weekday_rule(weekday, _UNIX_WEEKDAY if unix else _QUARTZ_WEEKDAY))
        if not unix and "*" not in (day, weekday):
            raise ConfigError("Quartz cron takes a day of the month or a day of the week. Write ? for the other.")
        # Unix cron fires on either kind of day when both are named.
        self._combine = all if day.startswith("*") or weekday.startswith("*") else any

    def next_after(self, moment: datetime) -> datetime | None:
        """Return the first time after the moment, in UTC, or None if there is none."""
        # Near a change of the clocks, wall times do not come in the order of their instants.
        offsets = [(moment + timedelta(days=days)).astimezone(self._zone).utcoffset() for days in (-1, 0, 1)]
        start = moment.astimezone(UTC).replace(tzinfo=None) + min(offset or timedelta() for offset in offsets)
        best = None
        for wall in self._wall_times(start):
            before, after = (wall.replace(tzinfo=self._zone, fold=fold).astimezone(UTC) for fold in (0, 1))
            if best and min(before, after) >= best:
                break
            # A skipped time moves on with the clocks. A repeated one fires once, unless every hour is wanted.
            instants = (before, after) if before < after and len(self._hours) == 24 else (max(before, after),)
            best = min((instant for instant in (*instants, best) if instant and instant > moment), default=None)
        return best

    def times_between(self, after: datetime, until: datetime) -> Iterator[datetime]:
        """Yield the times that are later than `after` and no later than `until`."""
        while (moment := self.next_after(after)) and moment <= until:
            yield (after := moment)

    def _wall_times(self, start: datetime) -> Iterator[datetime]:
        for day in self._days(start.date()):
            hours = self._hours[bisect_left(self._hours, start.hour) :] if day == start.date() else self._hours
            for hour, minute, second in product(hours, self._minutes, self._seconds):
                if (wall := datetime.combine(day, time(hour, minute, second))) >= start:
                    yield wall

    def _days(self, start: date) -> Iterator[date]:
        years = self._years or range(start.year, min(start.year + _CALENDAR_REPEATS_YEARS + 1, MAXYEAR))
        first_month = start.year, start.month
        months = ((year, month) for year in years for month in self._months if (year, month) >= first_month)
        for year, month in months:
            first = start.day if (year, month) == first_month else 1
            days = (date(year, month, number) for number in range(first, monthrange(year, month)[1] + 1))
            yield from (day for day in days if self._combine(rule(day) for rule in self._day_rules))


def _day_rule(text: str) -> DayRule:
    special = re.fullmatch(r"L(?:-([0-9]{1,2}))?(W?)|([0-9]+)W", text)
    if not special:
        _refuse_in_list(text, "LW")
        days = _DAY.values(text)
        return lambda day: day.day in days
    fixed, back = special[3] and _DAY.value(special[3]), int(special[1] or 0)
    if back > 30:
        raise ConfigError(f"'{text}' counts back more than 30 days from the last day of the month.")

    def rule(day: date) -> bool:
        last = _last_of(day)
        wanted = int(fixed or last - back)
        if text.endswith("W") and wanted >= 1:
            weekday = (day.weekday() + wanted - day.day) % 7
            if weekday == SATURDAY:
                wanted += 2 if wanted == 1 else -1
            elif weekday == SUNDAY:
                wanted += -2 if wanted == last else 1
        return day.day == wanted

    return rule


def _weekday_rule(text: str, field: _Field) -> DayRule:
    special = re.fullmatch(r"(\w+)(?:L|#([0-9]{1,2}))", text)
    if not special and text != "L":
        _refuse_in_list(text, "L#")
    written = special[1] if special else "SAT" if text == "L" else text
    from_sunday = {(value - field.low) % 7 for value in field.values(written)}
    nth = int(special[2]) if special and special[2] else None
    if nth is not None and not 1 <= nth <= 5:
        raise ConfigError(f"The number after # in '{text}' must be from 1 to 5.")

    def rule(day: date) -> bool:
        in_its_week = (day.day + 6) // 7 == nth if nth else not special or day.day + 7 > _last_of(day)
        return in_its_week and day.isoweekday() % 7 in from_sunday

    return rule


def _refuse_in_list(text: str, marks: str) -> None:
    if re.search("[,/-]", text) and (used := [mark for mark in marks if mark in text]):
        raise ConfigError(f"'{text}': {used[0]} goes with a single day, not with a list, a range or a step.")


def _last_of(day: date) -> int:
    return monthrange(day.year, day.month)[1]
