"""What a cell's number format says about its number: that it is a date or a duration, and how it is shown."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import isodate
import numpy as np
from numpy.typing import NDArray

from dropload.reading.formats.xlsx.display import Display, display_of

DAY_MILLISECONDS = 86_400_000
DATE_AND_TIME = "yyyy-mm-dd hh:mm:ss"
DURATION = "[h]:mm:ss"

# Formats that a workbook may use without defining them. Those from 27 on are the dates of East Asia and Thailand.
_BUILT_IN = {
    **dict.fromkeys(map(str, [*range(14, 18), *range(27, 37), *range(50, 59), *range(71, 79), 81]), "yyyy-mm-dd"),
    **dict.fromkeys(map(str, [*range(18, 22), 45, 47, 80]), "hh:mm:ss"),
    **dict.fromkeys(("2", "4", "7", "8", "39", "40", "43", "44", "60", "62"), "0.00"),
    **dict.fromkeys(("9", "67"), "0%"),
    **dict.fromkeys(("10", "68"), "0.00%"),
    "22": DATE_AND_TIME,
    "46": DURATION,
    "79": DURATION,
}
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?!(h+|m+|s+)\])[^\]]*\]', re.IGNORECASE)
_EPOCHS = {False: datetime(1899, 12, 30), True: datetime(1904, 1, 1)}  # noqa: DTZ001


class Styles:
    """Each cell style's number format. Three are added at the end: a date, a duration and the plain one."""

    def __init__(self, format_ids: Sequence[str], codes: Mapping[str, str], from_1904: bool) -> None:
        self.formats = [codes.get(format_id) or _BUILT_IN.get(format_id, "General") for format_id in format_ids]
        self.date, self.duration, self.plain = range(len(self.formats), len(self.formats) + 3)
        self.formats += [DATE_AND_TIME, DURATION, "General"]
        self.epoch = _EPOCHS[from_1904]
        self._has_false_leap_day = not from_1904  # Excel counts 29 February 1900
        parts = [_LITERALS.sub("", code).split(";")[0] for code in self.formats]
        self.is_duration = np.array([bool(_ELAPSED.search(part)) for part in parts])
        self.is_date = np.array([bool(re.search("(?i)[dmhys]", part)) for part in parts]) & ~self.is_duration
        by_format = {code: display_of(code) for code in dict.fromkeys(self.formats)}
        numbered = {display: number for number, display in enumerate(dict.fromkeys([Display(), *by_format.values()]))}
        self.displays = list(numbered)  # The first shows nothing but the number.
        self.display_numbers = np.array([numbered[by_format[code]] for code in self.formats])

    def moments(self, serials: NDArray[np.float64]) -> NDArray[np.datetime64]:
        """Return counts of days as times on the clock, to the millisecond, which is all that a spreadsheet keeps."""
        days, fractions = np.divmod(serials, 1)
        days += (serials >= 1) & (serials < 60) & self._has_false_leap_day
        milliseconds = days * DAY_MILLISECONDS + np.rint(fractions * DAY_MILLISECONDS)
        moments: NDArray[np.datetime64] = np.datetime64(self.epoch, "us") + milliseconds.astype("timedelta64[ms]")
        return moments

    def is_in_calendar(self, serials: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (serials >= (datetime.min - self.epoch).days) & (serials < (datetime.max - self.epoch).days + 1)  # noqa: DTZ901

    def serial_of(self, iso: str) -> tuple[float, int]:
        """Return the count of days and the style of a cell that is written in ISO 8601, as in Strict Open XML."""
        day = timedelta(days=1)
        if "P" in iso and isinstance(duration := isodate.parse_duration(iso), timedelta):
            return duration / day, self.duration
        if ":" in iso[:4]:
            iso = f"{self.epoch.date()}T{iso.removeprefix('T')}"
        serial = (datetime.fromisoformat(iso).replace(tzinfo=None) - self.epoch) / day
        return serial - (self._has_false_leap_day and 2 <= serial < 61), self.date
