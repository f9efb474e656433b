"""DATE, DATETIME and TIMESTAMP: each pattern in turn, then ISO 8601."""

import json
import re
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from dropload.columns.arrays import Integers, Mask, array_of, arrow_type, present, rows_of, text_bytes
from dropload.columns.codes import ValueCode
from dropload.columns.dates.calendar import DAY, resolve
from dropload.columns.dates.counts import read_count
from dropload.columns.dates.instants import LAST_SECOND, in_range, instants
from dropload.columns.dates.iso import fixed_pattern_like, scan_iso
from dropload.columns.dates.pattern import COUNTS, SPACES, counts_like, date_order
from dropload.columns.dates.scan import Parts, read_fixed, scan, template_of
from dropload.columns.dates.suggest import candidates, locales_for
from dropload.columns.dates.zone_names import zones_to_choose_from
from dropload.columns.flags import Sign
from dropload.columns.parser import NO_VALUE, Advice, Parsed, Parser, or_another_type, setting
from dropload.core.problems import Message, column_edit, setting_edit
from dropload.core.scheme import ColumnType

_USUAL_TIMES = ("HH:mm:ss", "HH:mm", "HH:mm:ss.SSS", "HH:mm:ss,SSS", "hh:mm a", "hh:mm:ss a", "hh:mma", "hh:mm:ssa")
# A smaller count of days is more likely to start from 1970 than to be a spreadsheet's date before 1982.
_FIRST_LIKELY_SERIAL = 30_000


class DateParser(Parser):
    def __init__(
        self, kind: ColumnType, patterns: tuple[str, ...], timezone: ZoneInfo, now: datetime, locale: str | None
    ) -> None:
        self._kind = kind
        self._patterns = patterns
        self._timezone = timezone
        self._now = now.astimezone(timezone)
        self._locale = locale
        self._takes_iso = all(date_order(pattern) != "ydM" for pattern in patterns)

    def quick(self, texts: pa.Array) -> Parsed | None:
        """Try the first way of reading only, since a later one must not take a text from it."""
        if texts.null_count == len(texts) or not len(text_bytes(texts)[0]):
            return None
        if self._patterns and self._patterns[0] in COUNTS:
            parsed = self._read(texts, self._patterns[0])
        elif self._patterns:
            parsed = self._read_fixed(texts, self._patterns[0], iso=False) or self._read(texts, self._patterns[0])
        else:
            like = fixed_pattern_like(texts[int(present(texts).argmax())].as_py())
            parsed = (self._read_fixed(texts, like, iso=True) if like else None) or self._read(texts, None)
        return Parsed.clean(parsed.values, parsed.signs)

    def parse(self, texts: pa.Array) -> Parsed:
        parsed = self._nulls(len(texts))
        unread = np.ones(len(texts), np.bool_)
        for pattern in (*self._patterns, None) if self._takes_iso else self._patterns:
            parsed = parsed.filled(unread, self._read(rows_of(texts, unread), pattern))
            unread = ~present(parsed.values) & (parsed.faults == 0)
            if not unread.any():
                break
        return parsed.refusing(unread, ValueCode.NOT_A_TIME if self._kind is ColumnType.TIME else ValueCode.NOT_A_DATE)

    def advise(self, text: str, code: ValueCode) -> Advice:
        if code is ValueCode.SKIPPED_TIME:
            return Advice(
                Message(
                    f"This time never happened in {self._timezone.key}: the clocks were put forward over it.",
                    "Correct it.",
                    "If the file's times are in another zone, have `timezone` set to that zone.",
                ),
                f"are times that the clocks of {self._timezone.key} skipped",
            )
        if code is ValueCode.HAS_A_ZONE:
            edits = column_edit("type", "TIMESTAMP")
            return Advice(replace(code.general, edits=edits), "name a zone")
        if code is ValueCode.OUT_OF_RANGE and (counts := counts_like(text)):
            return self._advise_patterns(text, " or ".join(self._patterns), counts, self._locale)
        if code is ValueCode.OUT_OF_RANGE:
            return Advice(
                Message(
                    "This is outside the years 1 to 9999, counted in UTC.",
                    "Correct it, or leave it empty if it stands for no date.",
                ),
                "are outside the years 1 to 9999",
            )
        if code is ValueCode.TOO_PRECISE:
            return self._advise_too_precise(text)
        return self._advise_unread(text)

    def _advise_too_precise(self, text: str) -> Advice:
        if self._kind is not ColumnType.DATE:
            return Advice(
                Message(
                    "This time is finer than a microsecond.",
                    "Round it at the source.",
                    "Or have the column declared as STRING.",
                    column_edit("type", "STRING"),
                ),
                "are finer than a microsecond",
            )
        return Advice(
            Message(
                "This has a time of day, and the column holds only dates.",
                "Remove the time.",
                "Or have the column declared as TIMESTAMP.",
                column_edit("type", "TIMESTAMP"),
            ),
            "have a time of day",
        )

    def _advise_unread(self, text: str) -> Advice:
        one = pa.array([text], pa.string())
        example = "2016-08-23" if self._kind is ColumnType.DATE else "2016-08-23 14:30:00"
        expected = " or ".join(self._patterns) or example
        if re.fullmatch("[1-9][0-9]{4}", text) and int(text) < _FIRST_LIKELY_SERIAL:
            return _advise_days_since_1970(int(text), expected)
        if self._kind is ColumnType.TIMESTAMP and (zones := zones_to_choose_from(text, self._timezone.key)):
            return _advise_choosing_a_zone(zones)
        for locale in locales_for(text, self._locale):
            reader = DateParser(self._kind, self._patterns, self._timezone, self._now, locale)
            readings = [pattern for pattern in self._patterns if reader._exists(one, pattern)]
            readings = readings or [pattern for pattern in candidates(text, locale) if reader._exists(one, pattern)]
            if readings := readings or counts_like(text):
                return self._advise_patterns(text, expected, readings, locale)
        if any(self._scan(one, pattern).fits[0] for pattern in (*self._patterns, None) if pattern not in COUNTS):
            marker = or_another_type(text) if re.fullmatch(NO_VALUE, text) else Message()
            return Advice(
                Message(
                    f"There is no such day or time, reading it like {expected}: "
                    "a part is too high or too low, or the parts disagree.",
                    "Correct it, or leave it empty if it stands for no date.",
                ).plus(marker),
                "are days or times that do not exist",
            )
        return Advice(
            Message(f"This is not a date written like {expected}.", "Rewrite it, or leave it empty.").plus(
                or_another_type(text)
            ),
            "are not dates",
        )

    def _advise_patterns(self, text: str, expected: str, readings: list[str], locale: str | None) -> Advice:
        changes = [setting("locale", locale or "en")] if locale != self._locale else []
        edits = setting_edit("locale", locale or "en") if changes else ()
        # A pattern of another form goes beside the present ones, which other rows and earlier files need.
        replaces = self._has_present_form(text)
        kept = [] if replaces else list(self._patterns)
        if readings[0] not in self._patterns or not changes:
            values = [[*kept, pattern] if kept else pattern for pattern in readings]
            # Where the text has several readings, only a person can choose.
            edits = edits + column_edit("date_format", values[0]) if len(values) == 1 else ()
            choices = " or ".join(json.dumps(value, ensure_ascii=False) for value in values)
            changes.append(
                f"this column's `date_format` set to {choices}{', whichever is meant' if values[1:] else ''}"
            )
        remedy = f"Or have {' and '.join(changes)}."
        if replaces:
            remedy = (
                f"If all these files are written so, have {' and '.join(changes)}. "
                "If earlier ones were not, run `dropload fix`, which keeps the present setting for them."
            )
        return Advice(
            Message(f"Dates here are written like {expected}, and this one is not.", "Rewrite it.", remedy, edits),
            f"look like {' or '.join(readings)}",
        )

    def _has_present_form(self, text: str) -> bool:
        """Return whether a declared pattern takes texts of this form, so that a second one would be a guess."""
        one = pa.array([text], pa.string())
        return any(
            bool(counts_like(text)) if pattern in COUNTS else self._scan(one, pattern).fits[0]
            for pattern in self._patterns
        )

    def _exists(self, one: pa.Array, pattern: str) -> bool:
        if pattern in COUNTS:
            return False
        parts = self._scan(one, pattern)
        return bool(parts.fits[0] and resolve(parts, self._now).exists[0])

    def _scan(self, texts: pa.Array, pattern: str | None) -> Parts:
        """Take the texts apart by the pattern, or as ISO 8601 if there is none."""
        texts = _with_plain_spaces(texts)
        if pattern is None:
            return scan_iso(texts, not self._patterns)
        return scan(texts, pattern, self._timezone.key if self._kind is ColumnType.TIMESTAMP else None, self._locale)

    def _read(self, texts: pa.Array, pattern: str | None) -> Parsed:
        if pattern in COUNTS:
            return read_count(texts, pattern, self._kind, self._timezone)
        return self._typed(self._scan(texts, pattern), pattern is None)

    def _read_fixed(self, texts: pa.Array, pattern: str, iso: bool) -> Parsed | None:
        template = template_of(pattern)
        if not template:
            return None
        parts = read_fixed(texts, template)
        mostly_fixed = 2 * np.count_nonzero(parts.fits) >= len(texts) - texts.null_count
        return self._typed(parts, iso) if mostly_fixed else None

    def _typed(self, parts: Parts, iso: bool) -> Parsed:
        """Return NULL with no fault where another pattern may still read the text."""
        if not parts.fits.any():
            return self._nulls(len(parts.fits))
        exists, days, seconds = resolve(parts, self._now)
        if self._kind is ColumnType.DATE:
            parsed = Parsed.clean(array_of(days.astype(np.int32), pa.date32(), exists))
            # A pattern with a time says that the time may go. Nobody has said so of an ISO text.
            timed = exists & ((seconds != 0) | (parts.numbers.get("S", 0) != 0)) if iso else np.zeros_like(exists)
            outside = exists & (days > LAST_SECOND // DAY)
            return parsed.refusing(timed, ValueCode.TOO_PRECISE).refusing(outside, ValueCode.OUT_OF_RANGE)
        local = days.astype(np.int64) * DAY + seconds
        if self._kind is ColumnType.DATETIME:
            parsed = self._in_microseconds(parts, local, exists, {})
            # A pattern with a zone says that the zone may go. Nobody has said so of an ISO text.
            return parsed.refusing(exists & _names_a_zone(parts), ValueCode.HAS_A_ZONE) if iso else parsed
        if parts.east is not None:
            local -= parts.east
        utc, skipped, repeated = instants(local, exists, parts.timed, self._timezone, parts.zones, parts.zone_index)
        parsed = self._in_microseconds(parts, utc, exists & ~skipped, {Sign.REPEATED_TIME: repeated})
        return parsed.refusing(skipped, ValueCode.SKIPPED_TIME)

    def _in_microseconds(self, parts: Parts, seconds: Integers, rows: Mask, signs: dict[Sign | str, Mask]) -> Parsed:
        """Add the written fractions to these rows' whole seconds."""
        outside = rows & ~in_range(seconds)
        microseconds = seconds * 1_000_000
        if (nanoseconds := parts.numbers.get("S")) is not None:
            whole = nanoseconds // 1000
            microseconds += whole
            signs[Sign.FINER_THAN_MICROSECONDS] = rows & ~outside & (whole * 1000 != nanoseconds)
        parsed = Parsed.clean(array_of(microseconds, arrow_type(self._kind), rows), signs)
        return parsed.refusing(outside, ValueCode.OUT_OF_RANGE)

    def _nulls(self, rows: int) -> Parsed:
        return Parsed.clean(pa.nulls(rows, arrow_type(self._kind)))


class TimeParser(DateParser):
    """TIME: the column's own patterns, and then the usual ways to write a time of day."""

    def __init__(self, patterns: tuple[str, ...], timezone: ZoneInfo, now: datetime, locale: str | None) -> None:
        super().__init__(ColumnType.TIME, (*patterns, *_USUAL_TIMES), timezone, now, locale)
        self._takes_iso = False
        self._expected = " or ".join(patterns) or "14:30:00"

    def advise(self, text: str, code: ValueCode) -> Advice:
        if code is ValueCode.TOO_PRECISE:
            return self._advise_too_precise(text)
        message = Message(
            f"This is not a time of day written like {self._expected}, from 00:00 to 23:59:59.",
            "Rewrite it, or leave it empty.",
        )
        return Advice(message.plus(or_another_type(text)), "are not times of day")

    def _typed(self, parts: Parts, iso: bool) -> Parsed:
        if not parts.fits.any():
            return self._nulls(len(parts.fits))
        exists, _, seconds = resolve(parts, self._now)
        if "H" in parts.numbers:
            exists &= parts.numbers["H"] < 24  # 24:00 ends a day, and 00:00 would sort before all its other times.
        return self._in_microseconds(parts, seconds.astype(np.int64), exists, {})


def _advise_choosing_a_zone(zones: list[str]) -> Advice:
    message = Message(
        "The abbreviation in this time stands for several zones, which are hours apart.",
        "Write the offset from UTC in its place, such as +0530.",
        f"Or have `timezone` set to {' or '.join(map(json.dumps, zones))}, whichever is meant.",
    )
    return Advice(message, "name a zone by an abbreviation with several meanings")


def _advise_days_since_1970(days: int, expected: str) -> Advice:
    message = Message(
        f"This is a number, and not a date written like {expected}.",
        "Write it as a date.",
        f"If it counts days since 1970, and so means {date(1970, 1, 1) + timedelta(days)}, have the column declared "
        "as INTEGER, and `derive` the date from it with DATE_FROM_UNIX_DATE.",
    )
    return Advice(message, "are numbers, not dates")


def _names_a_zone(parts: Parts) -> Mask:
    zoned = np.array([zone is not None or parts.east is not None for zone in parts.zones])
    rows: Mask = np.full(len(parts.fits), zoned[0]) if parts.zone_index is None else zoned.take(parts.zone_index)
    return rows


def _with_plain_spaces(texts: pa.Array) -> pa.Array:
    data = text_bytes(texts)[0]
    if data.max(initial=0) < 128 and data.min(initial=32) >= 32:
        return texts
    held = data.tobytes()
    for space in SPACES:
        if space.encode()[-1:] in held and space.encode() in held:
            texts = pc.replace_substring(texts, space, " ")
    return texts
