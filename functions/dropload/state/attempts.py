"""Counting failed attempts at a piece of work, and deciding when there have been enough."""

from copy import copy
from datetime import datetime, timedelta

from msgspec import Struct, field

KILLED_ON_A_FILE = "The run was killed while it worked on this file, perhaps for lack of memory or time."


class Attempts(Struct, omit_defaults=True):
    """Failed attempts at a drop, a batch, a pull or a job's pending run, none of them the data's fault."""

    first: datetime = field(name="first")
    count: int = field(name="count", default=0)  # outages and crashes together
    outage_count: int = field(name="outages", default=0)
    crash_count: int = field(name="deaths", default=0)
    unfinished_count: int = field(name="unfinished", default=0)  # runs that ended with more to do
    crashed_alone: bool = field(name="died_alone", default=False)  # the last run was killed with no other work
    reason: str = field(name="reason", default="")
    notified: bool = field(name="told", default=False)

    def record_outage(self, reason: str) -> None:
        self.count += 1
        self.outage_count += 1
        self.crashed_alone, self.reason = False, reason

    def record_crash(self, reason: str, *, alone: bool) -> None:
        self.count += 1
        self.crash_count += 1
        self.crashed_alone, self.reason = alone, reason


class RetryPolicy(Struct, frozen=True):
    """How many failed attempts, spread over how long, are enough."""

    attempts: int
    period: timedelta = timedelta.min

    def is_reached(self, count: int, elapsed: timedelta = timedelta()) -> bool:
        return count >= self.attempts and elapsed >= self.period

    def is_exhausted(self, attempts: Attempts, now: datetime) -> bool:
        return self.is_reached(attempts.count, now - attempts.first)


# When to give up on a file or to send mail. The period keeps frequent runs from using it up in a short outage.
PERSISTENT = RetryPolicy(3, timedelta(hours=2))
# When a job stops repeating a run that meets outages.
JOB_OUTAGES = RetryPolicy(3)
# When work is taken to be the cause of the crashes during it.
POISON = RetryPolicy(2)


def after_outage(attempts: Attempts | None, reason: str, now: datetime) -> Attempts:
    """Return a copy of the attempts with one more outage."""
    counted = copy(attempts) if attempts else Attempts(now)
    counted.record_outage(reason)
    return counted
