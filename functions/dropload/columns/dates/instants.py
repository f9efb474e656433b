"""From local times to UTC, for a whole column.

Arrow's own kernel needs the system's zone database and ignores daylight saving after 2037, so `zoneinfo` is probed.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from dropload.columns.arrays import Integers, Mask
from dropload.columns.dates.calendar import DAY
from dropload.columns.dates.zone_names import WrittenZone

_NAMED_TIMES_START = -2_208_988_800  # 1900; before it a name's zone kept the sun's time

FIRST_SECOND = -62_135_596_800  # 0001-01-01
LAST_SECOND = 253_402_300_799  # 9999-12-31 23:59:59

_SPAN_BITS = 25  # about a year: changes are found and kept a span at a time
_FORTNIGHT_BITS = 20
_PROBE_STEP = 2**18  # three days; no zone has changed its clocks and changed them back in less
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001

_State = tuple[int, int, int]


class Instants(NamedTuple):
    seconds: Integers  # since 1970, UTC
    skipped: Mask
    repeated: Mask


def in_range(seconds: Integers) -> Mask:
    return (seconds >= FIRST_SECOND) & (seconds <= LAST_SECOND)


def instants(
    local: Integers,
    rows: Mask,
    timed: Mask | bool,
    timezone: ZoneInfo,
    zones: Sequence[WrittenZone | None] = (None,),
    zone_index: Integers | None = None,
) -> Instants:
    """Turn the given rows' local times into instants.

    A day with no time written starts when its clocks do, even if they skip midnight.
    """
    offsets = np.array([zone.offset if zone else 0 for zone in zones], np.int64)
    seconds = local - (offsets[0] if zone_index is None else offsets.take(zone_index))
    skipped, repeated = np.zeros((2, len(local)), np.bool_)
    for index, zone in enumerate(zones):
        home = zone.home if zone else timezone.key
        if home in (None, "UTC"):
            continue
        chosen = np.flatnonzero(rows if zone_index is None else rows & (zone_index == index))
        if not len(chosen):
            continue
        times = local[chosen]
        if zone:
            seconds[chosen] = times - _offset_of_name(zone, times)
            continue
        before, after, _ = clocks_at(timezone, times)
        seconds[chosen] = times - np.minimum(before, after)
        if (before != after).any():
            with_time = np.broadcast_to(timed, len(local))[chosen]
            skipped[chosen] = (before < after) & (with_time | (after - before >= DAY))
            repeated[chosen] = (before > after) & with_time
    return Instants(seconds, skipped, repeated)


def _offset_of_name(zone: WrittenZone, local: Integers) -> Integers:
    """Return the abbreviation's UTC offset at each time, since offsets change."""
    assert zone.home
    _, offset, saving = clocks_at(ZoneInfo(zone.home), local)
    if zone.daylight:
        return np.where(saving > 0, offset, zone.offset)
    return np.where(local >= _NAMED_TIMES_START, offset - np.maximum(saving, 0), zone.offset)


class Clocks(NamedTuple):
    """Offsets in seconds east of UTC. They differ where the clocks skip (before < after) or repeat a time."""

    before: Integers
    after: Integers
    saving: Integers


def clocks_at(zone: ZoneInfo, local_seconds: Integers) -> Clocks:
    seconds = local_seconds.clip(FIRST_SECOND, LAST_SECOND)
    spans = seconds >> _SPAN_BITS
    first = int(spans.min())
    needed = np.flatnonzero(np.bincount(spans - first)) + first
    table = np.concatenate([_changes(zone, span) for span in needed.tolist()], axis=1)
    index = _stretches(table[0], seconds)
    return Clocks(*(row.take(index) for row in table[1:]))


def _stretches(starts: Integers, seconds: Integers) -> Integers:
    """Return the index of the stretch between clock changes that each time falls in.

    Searching is slow, so it is done once for each fortnight, and then for the rows of those that hold a change.
    """
    fortnights = (seconds - starts[0]) >> _FORTNIGHT_BITS
    count = int(fortnights.max()) + 2
    if count > len(seconds):
        return np.searchsorted(starts, seconds, "right") - 1
    by_fortnight = np.searchsorted(starts, starts[0] + (np.arange(count) << _FORTNIGHT_BITS), "right") - 1
    index: Integers = np.where(np.diff(by_fortnight), -1, by_fortnight[:-1]).take(fortnights)
    near_a_change = np.flatnonzero(index < 0)
    index[near_a_change] = np.searchsorted(starts, seconds[near_a_change], "right") - 1
    return index


@cache
def _changes(zone: ZoneInfo, span: int) -> Integers:
    """Return a matrix with a column for each stretch of local time: its first second, then its `Clocks`."""
    start = span << _SPAN_BITS
    changes = [(start, *_state(zone, start))]
    for probe in range(start + _PROBE_STEP - 1, start + (1 << _SPAN_BITS), _PROBE_STEP):
        while changes[-1][1:] != _state(zone, probe):
            same, changed = max(changes[-1][0], probe - _PROBE_STEP), probe
            while changed - same > 1:
                middle = (same + changed) // 2
                same, changed = (middle, changed) if _state(zone, middle) == changes[-1][1:] else (same, middle)
            changes.append((changed, *_state(zone, changed)))
    return np.array(changes, np.int64).T


def _state(zone: ZoneInfo, second: int) -> _State:
    local = _EPOCH + timedelta(seconds=min(max(second, FIRST_SECOND), LAST_SECOND))
    later = local.replace(fold=1)
    return _seconds(zone.utcoffset(local)), _seconds(zone.utcoffset(later)), _seconds(zone.dst(later))


def _seconds(offset: timedelta | None) -> int:
    return int(offset.total_seconds()) if offset else 0
