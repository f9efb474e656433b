"""Random feeds, held against a plain model that walks the clock and remembers everything."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from dropload.app.status import read_statuses

HOUR = timedelta(hours=1)
ZONE = ZoneInfo("Europe/London")
# The clocks change on 29 March, and Easter follows.
START = datetime(2026, 3, 26, tzinfo=UTC)
HOLIDAYS = {date(2026, 4, 3), date(2026, 4, 6)}


class Model:
    def __init__(self, *, hours, weekdays_only, excused, lag, dated):
        self.dated, self.watched, self.files, self.told = dated, [], [], []
        moments = (START + HOUR * number for number in range(-24 * 20, 24 * 20))
        times = [
            moment
            for moment in moments
            if (local := moment.astimezone(ZONE)).hour in hours
            and not (weekdays_only and local.weekday() > 4)
            and local.date() not in HOLIDAYS | {excused}
        ]
        self.wants = {
            moment: wanted.astimezone(ZONE).date() for wanted, moment in zip(times, times[lag:], strict=False)
        }

    def unmet(self):
        if self.dated:
            days = {day for _, day in self.files}
            return [moment for moment in self.watched if self.wants[moment] not in days]
        met = set()
        for came, _ in self.files:
            missed = [moment for moment in self.watched if moment < came <= moment + 4 * HOUR and moment not in met]
            met.add(missed[-1] if missed else min(moment for moment in self.wants if moment >= came))
        return [moment for moment in self.watched if moment not in met]

    def run(self, previous, now):
        passed = [moment for moment in self.wants if previous < moment <= now]
        for moment in passed:
            if not (self.dated and self.wants[moment] in map(self.wants.get, self.watched)):
                self.watched.append(moment)
        self.told += [moment for moment in self.unmet() if moment in passed]


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 16))])
def test_what_is_told_and_what_is_missing_agree_with_the_model(world, monkeypatch, seed):
    chance = random.Random(seed)
    dated, hours = seed % 2 == 0, chance.choice([[7], [0], [23], [6, 11], [4, 12, 20]])
    weekdays_only, excused = chance.random() < 0.5, START.date() + timedelta(chance.randrange(9))
    lag = chance.randrange(3) if dated else 0
    model = Model(hours=hours, weekdays_only=weekdays_only, excused=excused, lag=lag, dated=dated)
    by = f"0 {','.join(map(str, hours))} * * {'MON-FRI' if weekdays_only else '*'}"
    terms = {"by": by, "holidays": "GB-ENG", "except": [str(excused)], "lag": lag}
    name = "t_{yyyyMMdd}_*.csv" if dated else "t_*.csv"
    told = []

    def record(integration, misses):
        told.extend(miss.deadline.at for miss in misses)
        return []

    monkeypatch.setattr("dropload.pipeline.notify.deadlines.notices_of_misses", record)
    world.now, previous, enabled = START, None, True
    for step in range(30):
        world.later(hours=chance.choice([1, 1, 2, 3, 4, 5, 9, 20, 30]))
        if chance.random() < (0.07 if enabled else 0.4):
            enabled = not enabled
        world.one(file_name=name, timezone=ZONE.key, expect=terms, enabled=enabled, unusual="ignore")
        if enabled and chance.random() < 0.45:
            came = world.now - timedelta(minutes=chance.choice([0, 30]))
            day = came.date() + timedelta(chance.randint(-3, 1))
            world.drop(f"t_{day:%Y%m%d}_{step}.csv", f"id\n{step}\n", came)
            model.files.append((came, day))
        assert world.run().ok
        if enabled and previous:
            model.run(previous, world.now)
        previous = world.now if enabled else None
        assert told == model.told
        wanted = sorted({model.wants[moment] for moment in model.unmet()}) if enabled else []
        assert read_statuses(world.deployment()).integrations["t"].missing == wanted
