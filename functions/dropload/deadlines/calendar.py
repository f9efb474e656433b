"""When an integration's deadlines are, and which day's file each one wants."""

from collections import deque
from collections.abc import Container, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import islice, pairwise
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from dropload.config.file_days import date_fields
from dropload.config.model import Integration
from dropload.core.cron import Cron
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.state.watches import Terms

BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
_SHORTEST_GAP = timedelta(minutes=5)
_TIMES_TRIED = 61  # That is enough to see every gap within an hour.


class Deadline(NamedTuple):
    """A time by which a file is due."""

    at: datetime
    day: date  # The day in the wanted file's name, or if names have none, the deadline's own day.
    by_name: bool  # It is met by the file whose name has that day, whenever that comes.
    previous: datetime = BEGINNING  # The deadline before it, whether or not that one was watched.


class Calendar:
    """The deadlines that follow from one set of terms."""

    def __init__(self, terms: Terms) -> None:
        self._terms, self._zone = terms, ZoneInfo(terms.zone)
        self._cron = Cron(terms.by, self._zone)

    def may_have_deadline(self, after: datetime, until: datetime) -> bool:
        """Say whether the schedule has a time in this span. This is all that an idle run asks."""
        return any(self._cron.times_between(after, until))

    def is_day_off(self, day: date) -> bool:
        code = self._terms.holidays
        return day in self._terms.exceptions or (code is not None and day in _holidays_of(code))

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self._zone).date()

    def deadlines(self, after: datetime, until: datetime) -> Iterator[Deadline]:
        """Yield the deadlines that are later than `after` and no later than `until`."""
        lag, gives = self._terms.lag, self._terms.names_give
        recent = deque(self._last_times(after, lag + 1), maxlen=lag + 1)
        for moment in self._cron.times_between(after, until):
            if not self._counts_for_lag(moment):
                continue
            previous = recent[-1] if recent else BEGINNING
            recent.append(moment)
            if len(recent) > lag and not self.is_day_off(self.day_of(moment)):
                day = self.day_of(recent[0])
                yield Deadline(moment, day.replace(day=1) if gives == "month" else day, gives is not None, previous)

    def _counts_for_lag(self, moment: datetime) -> bool:
        # A holiday has no file of its own, but a month has one even if its deadline falls on a holiday.
        return self._terms.names_give == "month" or not self.is_day_off(self.day_of(moment))

    def _last_times(self, until: datetime, count: int) -> list[datetime]:
        """Return the last few times up to `until`. Cron only runs forwards, so ever longer spans are tried."""
        span = timedelta(days=1)
        while True:
            start = max(until - span, BEGINNING)
            times = list(filter(self._counts_for_lag, self._cron.times_between(start, until)))
            if len(times) >= count or start == BEGINNING:
                return times[-count:]
            span *= 4


def names_give(integration: Integration) -> Literal["day", "month"] | None:
    """Say what the braces in `file_name` name, if it has any."""
    letters = {field.letter for field in date_fields(integration.file_name or "")}
    if not letters:
        return None
    return "day" if letters & {"d", "D"} else "month"


def terms_of(integration: Integration) -> Terms | None:
    if not (expect := integration.expect):
        return None
    return Terms(
        by=expect.by,
        zone=integration.layout.timezone.key,
        holidays=expect.holidays,
        exceptions=tuple(sorted(expect.exceptions)),
        lag=expect.lag,
        names_give=names_give(integration),
    )


def check_expect(integration: Integration) -> None:
    """Raise ConfigError if the integration's `expect` cannot work."""
    if not (terms := terms_of(integration)):
        return
    with at_setting(f"integrations.{integration.name}.expect"):
        if not integration.file_name:
            raise ConfigError("Deadlines are for files. To hear when a source has no new rows, use 'expect_every'.")
        if terms.lag and not terms.names_give:
            raise ConfigError(
                "'lag' says which day's file is wanted, so 'file_name' must have a day, as in orders_{yyyyMMdd}.csv. "
                "Add one, or remove 'lag'."
            )
        with at_setting("by"):
            _check_schedule(terms.by)
        if terms.holidays:
            with at_setting("holidays"):
                _holidays_of(terms.holidays)


@cache  # Many integrations share a schedule.
def _check_schedule(by: str) -> None:
    cron = Cron(by, ZoneInfo("UTC"))
    times = list(islice(cron.times_between(BEGINNING, datetime.max.replace(tzinfo=UTC)), _TIMES_TRIED))
    if not times:
        raise ConfigError(f"'{by}' names a day that never comes.")
    if any(later - earlier < _SHORTEST_GAP for earlier, later in pairwise(times)):
        raise ConfigError(
            f"'{by}' has deadlines less than 5 minutes apart. For one at 07:00 each day, write '0 7 * * *'."
        )


@cache
def _holidays_of(code: str) -> Container[date]:
    import holidays  # It is slow to import, and most configs do not use it.

    place, _, subdivision = code.partition("-")
    try:
        # This call takes the codes of markets too.
        return holidays.country_holidays(place, subdiv=subdivision or None)
    except (NotImplementedError, TypeError):  # The second is for a name such as "utils", one of its modules.
        places = holidays.list_supported_countries() | holidays.list_supported_financial()
    if subdivision and places.get(place):
        raise ConfigError(f"{place} has no subdivision '{subdivision}'. It has {', '.join(places[place])}.")
    known = [*places, *(f"{country}-{part}" for country, parts in places.items() for part in parts)]
    raise ConfigError(
        f"'{code}' is not a country (GB), a subdivision (GB-SCT) or a market (NYSE) that the holidays package knows."
        f"{did_you_mean(code, known)}"
    )
