"""When things are due. All times here are in UTC."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from dropload.core.clock import Period
from dropload.core.cron import Cron, NotCron
from dropload.core.errors import ConfigError

_NEVER = datetime.max.replace(tzinfo=UTC)


class Schedule:
    """When a job or an integration is due. Making one from text that is no schedule raises ConfigError."""

    def __init__(self, text: str, zone: ZoneInfo) -> None:
        self.text = text.strip()
        self.zone = zone
        try:
            self._rule = Period(self.text.upper()) if self.text.upper().startswith("P") else Cron(self.text, zone)
        except NotCron as error:
            raise ConfigError(f"{error.reason} For an even rhythm, write an ISO 8601 period such as PT90M.") from None

    @property
    def key(self) -> str:
        """Return a text that differs when the schedule has been changed."""
        return f"{self.text} {self.zone.key}"

    def due(self, first_seen: datetime, last_served: datetime | None) -> datetime | None:
        """Return the first time that no run has served yet."""
        if last_served is None and isinstance(self._rule, Period):
            return first_seen
        return self.next_after(last_served or first_seen, first_seen)

    def times_after(self, moment: datetime, first_seen: datetime) -> Iterator[datetime]:
        while later := self.next_after(moment, first_seen):
            yield (moment := later)

    def next_after(self, moment: datetime, first_seen: datetime) -> datetime | None:
        if isinstance(self._rule, Cron):
            try:
                return self._rule.next_after(moment)
            except OverflowError:
                return None
        return _next_beat(self._rule, self.zone, moment, first_seen)


def _next_beat(period: Period, zone: ZoneInfo, moment: datetime, first_seen: datetime) -> datetime | None:
    """Return the next time that a period falls due after `moment`.

    Periods are counted from a whole minute, so a trigger that is some seconds late neither drifts nor skips one.
    """
    by_calendar = "T" not in period.text  # P1D keeps its time of day when the clocks change; PT24H does not
    origin = first_seen.astimezone(zone if by_calendar else UTC).replace(microsecond=0)
    if "S" not in period.text:
        origin = origin.replace(second=0)

    def beat(number: int) -> datetime:
        try:
            return period.after(origin, number).astimezone(UTC)
        except (OverflowError, ValueError):
            return _NEVER

    most = 2 + (moment - origin) // timedelta(seconds=1)  # a period is a second or more
    found = beat(bisect_right(range(most), moment, lo=1, key=beat))
    return None if found == _NEVER else found
