"""An integration's days, each with what became of its file."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from dropload.config.model import Integration
from dropload.deadlines.calendar import Calendar, Deadline, names_give, terms_of
from dropload.deadlines.misses import Stage, Upload, assign, furthest, is_dismissed
from dropload.state.deliveries import Delivery
from dropload.state.progress import Progress


class DayState(StrEnum):
    LOADED = "loaded"
    LATE = "late"  # Its file loaded, but came after the deadline.
    UNUSUAL = "unusual"  # Its file loaded, with a warning that nobody has dismissed.
    LOST = "lost"  # Its file loaded, but the table was then dropped or emptied.
    FAILED = "failed"
    WAITING = "waiting"
    MISSING = "missing"
    DISMISSED = "dismissed"
    DUE = "due"  # Its deadline has yet to pass.
    HOLIDAY = "holiday"
    NOT_EXPECTED = "not-expected"


class Day(Struct, frozen=True, kw_only=True):
    """What came for one day, or for the month that begins with it."""

    day: date
    state: DayState
    due: datetime | None  # Its first deadline that no file has met, or else its last.
    deliveries: Sequence[Delivery]  # The oldest comes first, and undone ones are left out.
    not_loaded: Sequence[Upload]  # The files that failed, wait or were undone.

    @property
    def complete(self) -> bool:
        return self.state in (DayState.LOADED, DayState.LATE, DayState.UNUSUAL)


class Days:
    """An integration's files and deadlines, sorted into days."""

    def __init__(
        self,
        integration: Integration,
        progress: Progress,
        deadlines: Sequence[Deadline],
        uploads: Sequence[Upload],
        now: datetime,
    ) -> None:
        self._dismissed, self._warned_of, self._now = progress.days_dismissed, progress.warned_of, now
        self._is_monthly = names_give(integration) == "month"
        self._calendar = Calendar(terms) if (terms := terms_of(integration)) else None
        self._met = assign(deadlines, (upload for upload in uploads if upload.stage is Stage.DELIVERED))
        unmet = [deadline for deadline in deadlines if deadline not in self._met]
        tried = assign(unmet, (upload for upload in uploads if upload.stage is not Stage.DELIVERED))
        # The name and time tell uploads apart here, since a delivery cannot be hashed.
        day_by_deadline = {
            (upload.name, upload.at): deadline.day
            for deadline, assigned in {**self._met, **tried}.items()
            for upload in assigned
        }
        self._deadlines: dict[date, list[Deadline]] = defaultdict(list)
        for deadline in deadlines:
            self._deadlines[deadline.day].append(deadline)
        self._uploads: dict[date, list[Upload]] = defaultdict(list)
        for upload in sorted(uploads, key=lambda upload: upload.at):
            upload_day = upload.at.astimezone(integration.layout.timezone).date()
            self._uploads[day_by_deadline.get((upload.name, upload.at)) or upload.day or upload_day].append(upload)

    def between(self, first: date, last: date) -> list[Day]:
        """Return every day from `first` to `last`, or where names give a month, the first day of every month."""
        days = (first + timedelta(number) for number in range((last - first).days + 1))
        return list(map(self._day, dict.fromkeys(day.replace(day=1) if self._is_monthly else day for day in days)))

    def _day(self, day: date) -> Day:
        deadlines, uploads = self._deadlines[day], self._uploads[day]
        deliveries = [upload.delivery for upload in uploads if upload.delivery and not upload.delivery.undone]
        not_loaded = [upload for upload in uploads if upload.stage is not Stage.DELIVERED]
        unmet = [deadline for deadline in deadlines if deadline not in self._met]
        if deliveries and not unmet:
            state = self._state_when_delivered(deadlines, deliveries)
        else:
            state = self._state_when_lacking(day, unmet, furthest(not_loaded))
        due = next((deadline.at for deadline in (*unmet, *reversed(deadlines))), None)
        return Day(day=day, state=state, due=due, deliveries=deliveries, not_loaded=not_loaded)

    def _state_when_delivered(self, deadlines: Sequence[Deadline], deliveries: Sequence[Delivery]) -> DayState:
        if deliveries[-1].lost:
            return DayState.LOST
        if any(delivery.id in self._warned_of for delivery in deliveries):
            return DayState.UNUSUAL
        is_late = any(self._met[deadline][0].at > deadline.at for deadline in deadlines)
        return DayState.LATE if is_late else DayState.LOADED

    def _state_when_lacking(self, day: date, unmet: Sequence[Deadline], came: Upload | None) -> DayState:
        wanted = [deadline for deadline in unmet if not is_dismissed(deadline, self._dismissed)]
        if came and came.stage in (Stage.QUEUED, Stage.INCOMPLETE):
            return DayState.WAITING
        if unmet and not wanted:
            return DayState.DISMISSED
        if came and came.stage is Stage.FAILED:
            return DayState.FAILED
        if wanted:
            return DayState.MISSING if wanted[0].at <= self._now else DayState.DUE
        is_day_off = self._calendar and not self._is_monthly and self._calendar.is_day_off(day)
        return DayState.HOLIDAY if is_day_off else DayState.NOT_EXPECTED
