"""Which file counts for which deadline, and so which deadlines have been missed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from dropload.deadlines.calendar import Deadline
from dropload.deadlines.watches import unchecked_deadlines
from dropload.state.deliveries import Delivery
from dropload.state.watches import Watches

GRACE = timedelta(hours=4)  # A file with no day in its name may come this long after its deadline.


class Stage(StrEnum):
    """How far a file has got. Where several files came for a deadline, the first of these stages is reported."""

    DELIVERED = "delivered"  # It was valid, though it may have been empty or replaced since.
    QUEUED = "queued"  # A run is loading it, or would if nothing held it up.
    INCOMPLETE = "incomplete"  # It lacks its marker, or is still being written.
    FAILED = "failed"
    UNDONE = "undone"
    DUPLICATE = "duplicate"  # It was skipped, since the table already held the same file.


class Upload(NamedTuple):
    """A file that has come."""

    name: str
    at: datetime
    day: date | None  # The day in its name.
    stage: Stage
    delivery: Delivery | None = None


class Miss(NamedTuple):
    """A deadline that has passed, and whose file is not in the table."""

    deadline: Deadline
    came: Upload | None  # A file that came for it but has not loaded.


def assign(deadlines: Sequence[Deadline], uploads: Iterable[Upload]) -> Mapping[Deadline, Sequence[Upload]]:
    """Return the files that count for each deadline. A deadline that has none is left out."""
    by_day = {deadline.day: deadline for deadline in deadlines if deadline.by_name}
    by_time = [deadline for deadline in deadlines if not deadline.by_name]
    assigned: dict[Deadline, list[Upload]] = defaultdict(list)
    for upload in sorted(uploads, key=lambda upload: upload.at):
        deadline = by_day.get(upload.day) if upload.day else None
        if deadline := deadline or _deadline_by_time(by_time, assigned, upload.at):
            assigned[deadline].append(upload)
    return dict(assigned)


def _deadline_by_time(deadlines: Sequence[Deadline], met: Mapping[Deadline, object], came: datetime) -> Deadline | None:
    """Choose the latest deadline that was missed in the four hours before a file came, or else the next one."""
    position = bisect_left(deadlines, came, key=lambda deadline: deadline.at)
    upcoming = next((deadline for deadline in deadlines[position : position + 1] if deadline.previous < came), None)
    just_passed = deadlines[bisect_left(deadlines, came - GRACE, key=lambda deadline: deadline.at) : position]
    missed = [deadline for deadline in just_passed if deadline not in met]
    if not missed or (upcoming and upcoming not in met and _is_close_before(upcoming, came)):
        return upcoming
    return missed[-1]


def _is_close_before(upcoming: Deadline, came: datetime) -> bool:
    """Say whether deadlines are so close that the nearer one wins. Otherwise one miss makes all later files late."""
    return upcoming.at - upcoming.previous <= GRACE and upcoming.at - came < came - upcoming.previous


def find_misses(
    deadlines: Sequence[Deadline], uploads: Sequence[Upload], dismissed: Mapping[date, datetime], now: datetime
) -> list[Miss]:
    """Return the missed deadlines that nobody has dismissed. Give it the deadlines up to `GRACE` after `now`."""
    met = assign(deadlines, (upload for upload in uploads if upload.stage is Stage.DELIVERED))
    unmet = [deadline for deadline in deadlines if deadline not in met]
    came = assign(unmet, (upload for upload in uploads if upload.stage is not Stage.DELIVERED))
    return [
        Miss(deadline, furthest(came.get(deadline, ())))
        for deadline in unmet
        if deadline.at <= now and not is_dismissed(deadline, dismissed)
    ]


def furthest(uploads: Iterable[Upload]) -> Upload | None:
    return min(uploads, key=lambda upload: list(Stage).index(upload.stage), default=None)


def is_dismissed(deadline: Deadline, dismissed: Mapping[date, datetime]) -> bool:
    """Return whether a dismissal covers the deadline. It covers those of its day that had passed by then."""
    return deadline.day in dismissed and deadline.at <= dismissed[deadline.day]


class DeadlineCheck:
    """One run's look at the deadlines that have passed since the last. It needs no file older than those."""

    def __init__(self, watches: Watches, now: datetime) -> None:
        self._watches, self._now = watches, now
        self._new = unchecked_deadlines(watches, now + GRACE)
        self.due = [deadline for deadline in self._new if deadline.at <= now]
        # These only take late files. They have been told of, so their day does not matter.
        self._earlier = [Deadline(moment, moment.date(), by_name=False, previous=moment) for moment in watches.unmet]

    def misses(self, uploads: Sequence[Upload], dismissed: Mapping[date, datetime]) -> list[Miss]:
        misses = find_misses([*self._earlier, *self._new], self._not_yet_counted(uploads), dismissed, self._now)
        return [miss for miss in misses if miss.deadline not in self._earlier]

    def watches_after(self, uploads: Sequence[Upload]) -> Watches:
        """Return the watches as they are to be stored once the misses have been told."""
        assert self._watches.current
        checked = replace(self._watches, current=replace(self._watches.current, checked_until=self._now))
        if not self.due:
            return checked
        last, deadlines = self.due[-1].at, [*self._earlier, *self.due]
        # A queued file keeps its upload time when it loads, so it will have met its deadline.
        good = (upload for upload in self._not_yet_counted(uploads) if upload.stage in _LIKELY_TO_COUNT)
        met = assign(deadlines, (upload for upload in good if upload.at <= last))
        unmet = (deadline.at for deadline in deadlines if deadline not in met and not deadline.by_name)
        return replace(checked, last_deadline=last, unmet=tuple(moment for moment in unmet if last - moment < GRACE))

    def _not_yet_counted(self, uploads: Sequence[Upload]) -> Sequence[Upload]:
        last = self._watches.last_deadline
        if not last or self.due[0].by_name:
            return uploads
        return [upload for upload in uploads if upload.at > last]


_LIKELY_TO_COUNT = (Stage.DELIVERED, Stage.QUEUED)
