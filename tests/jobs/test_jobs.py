"""Scheduled jobs in a pass."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest

from dropload.app.run import run_once
from dropload.core.clock import real_clock
from dropload.core.errors import Outage
from dropload.jobs.state import job_states_of
from dropload.pipeline.context import Limits
from dropload.state import leases
from tests.jobs.support import FILES, configure, job, notes, printed, subjects
from tests.support.faults import Faults, Killed

pytestmark = pytest.mark.usefixtures("procedures")


def runs_at(world, *gaps_in_minutes):
    """Whether a job ran in each of some runs."""
    ran = []
    for gap in gaps_in_minutes:
        world.later(minutes=gap)
        ran.append(bool(world.run().jobs))
    return ran


def during_a_procedure(happening):
    def hook(number, call, arguments, when):
        if (call, when) == ("warehouse.execute", "before"):
            happening()

    return Faults(hook)


def elsewhere(world):
    """A run on another machine, which cannot see this one's locks."""
    return run_once(replace(world.deployment(), lock_folder=world.root / "other-locks"))


def test_a_new_cron_waits_for_its_first_time_and_missed_times_collapse(world):
    configure(world, j=job("print(1)", "0 0 * * * ?"))
    assert runs_at(world, 0, 59, 1, 0, 300, 0, 59, 1) == [False, False, True, False, True, False, False, True]


def test_a_new_period_is_due_at_once_and_a_trigger_that_jitters_never_misses_it(world):
    configure(world, j=job("print(1)", "PT1H"))
    assert runs_at(world, 0.5, 0, 59.6, 60.5, 59.5, 30) == [True, False, True, True, True, False]


def test_a_changed_schedule_is_a_new_one(world):
    configure(world, j=job("print(1)", "0 0 11 * * ?"))
    world.run()
    configure(world, j=job("print(1)", "0 0 11,13 * * ?"))
    assert runs_at(world, 120, 60) == [False, True]


def test_the_zone_is_the_jobs_own_or_else_the_configs(world):
    jobs = {"home": job("print(1)", "0 12 * * *"), "away": job("print(1)", "0 12 * * *", timezone="Asia/Tokyo")}
    world.configure({}, timezone="America/New_York", jobs=jobs)
    firsts = {name: times[0] for name, times in world.json("schedule").items()}
    assert firsts == {"home": "2026-08-23T16:00:00Z", "away": "2026-08-24T03:00:00Z"}


def test_a_run_dated_in_the_past_repeats_nothing_and_one_in_the_future_blocks_nothing(world):
    configure(world, j=job("print(1)"))
    world.now = today = real_clock()
    assert runs_at(world, 0, -10_000, 10_000, 1_000_000) == [True, False, False, True]
    world.now = today
    assert runs_at(world, 0, 1440) == [True, True]


def test_a_paused_job_runs_once_when_resumed(world):
    configure(world, j=job("print(1)", enabled=False))
    assert runs_at(world, 0, 5000) == [False, False]
    assert world.json("status")["j"]["status"] == "Paused"
    configure(world, j=job("print(1)"))
    assert runs_at(world, 0, 0) == [True, False]


def test_a_failure_shows_in_status_history_and_mail_until_the_job_succeeds(world, procedures):
    configure(world, bad=job("print('began') broken() setsavepoint('s', 1)"), good=job("note('fine')"))
    assert not world.run().ok
    assert (notes(world), world.json("savepoints")) == (["fine"], {})
    assert {name: each["status"] for name, each in world.json("status").items()} == {
        "bad": "Failed",
        "good": "Completed",
    }
    assert "bad: It failed: line 1, column 16: broken() failed." in world.cli("status").stdout
    (record,) = world.json("history", "bad")
    assert (record["status"], record["printed"]) == ("failed", ["began"])
    (message,) = world.mail()
    assert (message["To"], message["Subject"]) == ("jobs@example.com", "[dropload] bad: job failed")
    assert "line 1, column 16" in world.mail_text()
    assert "dropload do --job bad" in world.mail_text()
    assert runs_at(world, 60) == [False]

    (procedures / "broken.sql").write_text("SELECT 1")
    assert world.cli("do", "--job", "bad").stdout == "began\n"
    assert world.json("status")["bad"]["status"] == "Completed"
    assert [each["status"] for each in world.json("history", "bad")] == ["ok", "failed"]


def test_an_unforeseen_error_fails_one_job_and_quotes_nothing(world):
    configure(world, bad=job("note('x')"), good=job("print(1)"))
    errors = [result.error for result in world.run(Faults.on("warehouse.execute", RuntimeError)).jobs]
    assert errors[0].startswith("line 1, column 1: note() failed. dropload itself failed with RuntimeError at ")
    assert ("the service is down" in errors[0], errors[1]) == (False, None)


def test_unsent_mail_goes_with_a_later_run(world):
    configure(world, j=job("broken()"))
    assert world.run(Faults.on("mailer.send")).outages
    assert world.run().ok
    assert subjects(world) == ["[dropload] j: job failed"]


def test_an_outage_is_tried_again_by_the_next_run(world):
    configure(world, j=job("note('x')"))
    assert not world.run(Faults.on("warehouse.execute")).ok
    assert "The next run starts it again" in world.mail_text()
    assert runs_at(world, 60, 60) == [True, False]
    assert notes(world) == ["x"]


def test_an_outage_that_lasts_is_given_up_until_the_next_time(world):
    configure(world, j=job("note('x')"))
    assert [len(world.run(Faults.on("warehouse.execute")).jobs) for _ in range(4)] == [1, 1, 1, 0]
    assert subjects(world) == ["[dropload] j: job failed", "[dropload] j: job failed 3 times"]
    assert runs_at(world, 1440) == [True]


def test_runs_that_start_together_run_a_job_once(world):
    configure(world, a=job("print('a')"), b=job("print('b')"))
    with ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(lambda _: world.run(), range(6)))
    assert sorted(line for report in reports for line in printed(report)) == ["a", "b"]


def test_a_job_at_work_on_this_machine_is_left_alone_however_long_it_takes(world):
    configure(world, j=job("note('x')"))
    seen = []

    def overlap():
        world.later(hours=1)
        seen.extend([world.run().jobs, world.json("status")["j"]["status"], world.cli("do", "--job", "j").stderr])

    world.run(during_a_procedure(overlap))
    assert seen == [[], "Running", "Error: Another run is at work on it.\n"]
    assert notes(world) == ["x"]


def test_a_long_call_keeps_its_claim_against_other_machines(world, monkeypatch):
    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 0.01)
    configure(world, j=job("note('x')"))

    def overlap():
        world.later(hours=1)
        while job_states_of(world.deployment().bucket).read().of("j").claim.until < world.now:
            time.sleep(0.01)
        elsewhere(world)

    world.run(during_a_procedure(overlap))
    assert notes(world) == ["x"]


def test_a_run_that_was_taken_for_dead_makes_no_further_call(world):
    configure(world, j=job("note('first') note('second')"))

    def overtake():
        world.later(hours=1)
        elsewhere(world)

    assert world.run(during_a_procedure(overtake)).jobs == []
    assert notes(world) == ["first", "first", "second"]


@pytest.mark.parametrize("fault", [Killed, Outage])
@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.slow
def test_a_fault_at_any_call_loses_no_job_and_no_failure_email(world, fault, moment):
    configure(world, good=job("setsavepoint('s', now())"), bad=job("print(1 / 0)"))
    for number in count(1):
        world.later(days=1)
        before, faults = len(world.mail()), Faults.at_call(number, moment, fault)
        with suppress(Killed, Outage):
            world.run(faults)
        world.run()
        assert world.json("savepoints")["s"]["value"] == f"{world.now:%Y-%m-%dT%H:%M:%SZ}"
        assert any(f"{world.now:%Y-%m-%d}" in each.get_body(("plain",)).get_content() for each in world.mail())
        assert len(world.mail()) - before <= 2
        assert world.run().jobs == []
        if not faults.fired:
            break
    assert number > 15


def test_a_job_that_keeps_killing_the_process_starves_no_other_and_ends_in_an_email(world):
    configure(world, deadly=job("note('x')"), other=job("print(1)", "PT1H"))
    for _ in range(3):
        with pytest.raises(Killed):
            world.run(Faults.on("warehouse.execute", Killed))
        world.later(hours=1)
    assert len(world.json("history", "other")) == 2
    assert "killed" in world.json("status")["deadly"]["waiting_on"]
    world.run(Faults.on("warehouse.execute", Killed))
    assert subjects(world) == ["[dropload] deadly: job failed"]
    assert "happened 3 times" in world.mail_text()
    world.later(days=1)
    assert world.run().ok
    assert notes(world) == ["x"]


def test_no_job_starts_after_the_deadline(world):
    configure(world, j=job("print(1)"))
    assert world.run(limits=Limits(deadline=time.monotonic())).jobs == []
    assert runs_at(world, 0) == [True]


def test_an_idle_run_writes_nothing_and_its_cost_does_not_grow(world):
    configure(world, {"t": {**FILES, "after_load": "print(1)", "schedule": "PT1H"}}, j=job("print(1)", "PT1H"))
    costs = []
    for hour in range(6):
        world.now += timedelta(hours=1)
        world.load(f"id\n{hour}\n")
        world.later(days=1)  # A folder's archived files are watched for that long.
        world.run()
        faults = Faults()
        world.run(faults)
        costs.append(sorted(faults.calls))
    assert costs[0] == costs[-1]
    assert set(costs[0]) == {"bucket.get", "bucket.under", "bucket.drops"}
