"""Which deadlines count: those that passed while runs saw `expect` on an integration that was not paused."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from dropload.config.model import Integration
from dropload.deadlines.calendar import Calendar, Deadline, terms_of
from dropload.state.progress import Progress
from dropload.state.watches import Terms, Watch, Watches


def watches_now(integration: Integration, progress: Progress, now: datetime) -> Watches:
    """Return the stored watches, as a run that sees this config at this time leaves them."""
    terms, stored = terms_of(integration), progress.watches
    if not terms:
        return Watches()
    current = stored.current
    is_watched = integration.enabled and not (integration.load_once and progress.completed)
    if is_watched and current and current.terms == terms:
        return stored
    ended = (*stored.ended, current) if current and current.checked_until > current.since else stored.ended
    if not is_watched:
        return replace(stored, ended=ended, current=None)
    since = _start_of_new_terms(current, terms, now) if current else now
    return replace(stored, ended=ended, current=Watch(terms=terms, since=since, checked_until=since))


def _start_of_new_terms(old: Watch, terms: Terms, now: datetime) -> datetime:
    """Return the time from which changed terms apply.

    Nobody knows when the config changed, so the deadlines since the last check count only if both terms agree.
    """
    before, after = (
        [(deadline.at, deadline.day) for deadline in Calendar(version).deadlines(old.checked_until, now)]
        for version in (old.terms, terms)
    )
    return old.checked_until if before == after else now


def all_deadlines(watches: Watches, until: datetime) -> list[Deadline]:
    """Return every deadline that counts, in order. Of several that want the same file, only the first is kept."""
    spans = [(watch, min(watch.checked_until, until)) for watch in watches.ended]
    if watches.current:
        spans.append((watches.current, until))
    deadlines: dict[object, Deadline] = {}
    for watch, end in spans:
        for deadline in _not_since_excused(watches, Calendar(watch.terms).deadlines(watch.since, end)):
            deadlines.setdefault(deadline.day if deadline.by_name else deadline.at, deadline)
    return list(deadlines.values())


def unchecked_deadlines(watches: Watches, until: datetime) -> list[Deadline]:
    """Return the deadlines after the last check, less those that want the same file as an earlier one."""
    assert watches.current
    calendar, last = Calendar(watches.current.terms), watches.last_deadline
    wanted = set()
    if last and watches.current.terms.names_give:
        wanted = {deadline.day for deadline in calendar.deadlines(last - last.resolution, last)}
    deadlines = []
    for deadline in calendar.deadlines(watches.current.checked_until, until):
        if not (deadline.by_name and deadline.day in wanted):
            deadlines.append(deadline)
            wanted.add(deadline.day)
    return deadlines


def _not_since_excused(watches: Watches, deadlines: Iterator[Deadline]) -> Iterator[Deadline]:
    """Leave out the days that today's `holidays` or `except` name, since a false alarm is why people add them."""
    if not watches.current:
        return deadlines
    calendar = Calendar(watches.current.terms)
    return (deadline for deadline in deadlines if not calendar.is_day_off(calendar.day_of(deadline.at)))
