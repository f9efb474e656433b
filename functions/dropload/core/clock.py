"""Time as the product sees and prints it."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import isodate

from dropload.core.errors import ConfigError

Clock = Callable[[], datetime]


def real_clock() -> datetime:
    return datetime.now(UTC)


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def local_time(moment: datetime, zone: ZoneInfo) -> str:
    """Write a time for a message that people read."""
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S} ({zone.key})"


class Period:
    """A positive ISO 8601 duration. Months and years follow the calendar."""

    def __init__(self, text: str) -> None:
        try:
            self._length = isodate.parse_duration(text)
            start = datetime(2000, 1, 1, tzinfo=UTC)
            positive = self.after(start) >= start + timedelta(seconds=1)
        except (ValueError, OverflowError):
            positive = False
        if not positive:
            raise ConfigError(f"'{text}' is not an ISO 8601 period of a second or more, such as PT30M, PT1H or P1D.")
        self.text = text

    def after(self, moment: datetime, times: int = 1) -> datetime:
        later: datetime = moment + self._length * times
        return later
