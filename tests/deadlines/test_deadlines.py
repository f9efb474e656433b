"""`expect`, as users meet it: in emails, `status` and `dismiss`."""

from datetime import date, datetime, timedelta

import pytest

import dropload
from dropload.app.days import read_days
from dropload.core.errors import ConfigError

DATED = "t_{yyyyMMdd}.csv"
DAILY, WEEKDAYS = "0 7 * * *", "0 7 * * MON-FRI"


def expect(world, by=DAILY, file_name=DATED, settings=None, **terms):
    world.one(file_name=file_name, sender="them@example.com", expect={"by": by, **terms}, **(settings or {}))


def at(world, moment):
    """Set the clock. A moment with no year is in 2026, when 24 August is a Monday."""
    world.now = datetime.fromisoformat(f"{'' if moment.startswith('20') else '2026-'}{moment}Z")


def run_at(world, *moments):
    for moment in moments:
        at(world, moment)
        assert not world.run().outages


def send(world, moment, name, content=None):
    at(world, moment)
    return world.load(content or f"id\n{world.now:%j%H%M}\n", name, world.now)


def missing(world):
    return [day.removeprefix("2026-") for day in world.json("status")["t"]["missing"]]


def subjects(world, to="ops@example.com"):
    return sorted(mail["Subject"].removeprefix("[dropload] t: ") for mail in world.mail() if mail["To"] == to)


def exit_code(world, day):
    return world.cli("status", "t", "--day", f"2026-{day}").exit_code


def test_a_miss_is_told_once_and_stays_until_its_file_loads(world):
    expect(world)
    run_at(world, "08-24T08:00", "08-25T06:59")
    assert (missing(world), world.mail()) == ([], [])
    run_at(world, "08-25T07:00", "08-25T08:00", "08-25T23:00")
    assert subjects(world) == subjects(world, "them@example.com") == ["t_20260825.csv has not come"]
    assert (missing(world), exit_code(world, "08-25")) == (["08-25"], 1)
    assert "t: t_20260825.csv, due by Tue 2026-08-25 07:00 (UTC), has not come." in world.cli("status", "t").stdout
    loaded = send(world, "08-25T23:30", "t_20260825.csv")
    assert (missing(world), exit_code(world, "08-25")) == ([], 0)
    assert world.cli("undo", loaded.delivery).exit_code == 0
    assert (missing(world), exit_code(world, "08-25")) == (["08-25"], 1)
    assert "and then undone" in world.json("status")["t"]["problems"][0]


def test_a_long_outage_makes_one_email_whose_advice_ends_it(world):
    expect(world)
    run_at(world, "01-01T08:00", "10-28T08:00")
    assert subjects(world) == ["300 deadlines missed"]
    assert (len(missing(world)), len(world.json("status")["t"]["problems"])) == (300, 6)
    assert "`dropload dismiss t --all-days`" in world.mail_text()
    assert world.cli("dismiss", "t", "--all-days").exit_code == 0
    assert world.json("status")["t"]["problems"] == []


def test_dismissing_a_day_leaves_the_others(world):
    expect(world)
    run_at(world, "08-24T08:00", "08-26T08:00")
    for _ in range(2):
        assert world.cli("dismiss", "t", "--day", "2026-08-25").exit_code == 0
    assert (missing(world), exit_code(world, "08-25")) == (["08-26"], 1)
    for wrong, said in [("2026-08-27", "These are: 2026-08-26."), ("Tuesday", "not a day such as")]:
        refused = world.cli("dismiss", "t", "--day", wrong)
        assert (refused.exit_code, said in refused.output) == (2, True)


def test_a_dismissal_does_not_cover_a_later_deadline_of_the_day(world):
    expect(world, "0 7,19 * * *", "t*.csv")
    run_at(world, "08-24T01:00", "08-24T12:00")
    world.cli("dismiss", "t", "--day", "2026-08-24")
    assert missing(world) == []
    run_at(world, "08-24T19:00")
    assert (missing(world), len(subjects(world))) == (["08-24"], 2)


def test_lag_steps_over_weekends_holidays_and_exceptions(world):
    expect(world, WEEKDAYS, holidays="GB-ENG", lag=1, **{"except": ["2026-09-02"]})
    run_at(world, "08-28T08:00", "09-01T08:00")
    assert subjects(world) == ["t_20260828.csv has not come"]
    run_at(world, "09-03T08:00")
    assert missing(world) == ["08-28", "09-01"]


@pytest.mark.parametrize(("code", "wanted"), [("NYSE", []), ("US", ["04-03"]), ("GB-SCT", [])])
def test_good_friday_depends_on_the_calendar(world, code, wanted):
    expect(world, holidays=code)
    run_at(world, "04-02T08:00", "04-03T08:00")
    assert missing(world) == wanted


def test_a_month_is_wanted_even_after_a_deadline_that_was_excused(world):
    expect(world, "0 7 5 * *", "t_{yyyyMM}.csv", lag=1, **{"except": ["2026-03-05"]})
    run_at(world, "01-10T08:00", "04-05T08:00")
    assert missing(world) == ["01-01", "03-01"]
    send(world, "04-06T08:00", "t_202603.csv")
    world.cli("dismiss", "t", "--day", "2026-01-31")
    assert (missing(world), exit_code(world, "03-17")) == ([], 0)


@pytest.mark.parametrize(
    ("by", "start", "deadline"),
    [
        ("0 7 * * *", "03-28T12:00", "03-29T06:00"),
        ("0 7 * * *", "10-24T12:00", "10-25T07:00"),
        ("30 1 * * *", "03-28T12:00", "03-29T01:30"),  # The clocks skip this time.
        ("30 1 * * *", "10-24T12:00", "10-25T01:30"),  # This time comes twice.
        ("30 0 * * *", "08-24T12:00", "08-24T23:30"),
    ],
)
def test_deadlines_follow_the_local_clock(world, by, start, deadline):
    expect(world, by, settings={"timezone": "Europe/London"})
    run_at(world, start)
    wanted = f"{world.now + timedelta(days=1):%m-%d}"
    at(world, deadline)
    world.later(minutes=-1)
    assert missing(world) == []
    world.later(minutes=1)
    assert missing(world) == [wanted]


def test_two_deadlines_for_one_file_are_told_once(world):
    expect(world, "0 7,15 * * *")
    run_at(world, "08-24T01:00", "08-24T08:00", "08-24T16:00")
    assert (missing(world), len(subjects(world))) == (["08-24"], 1)


@pytest.mark.parametrize(("came", "wanted"), [("11:00", ["08-25"]), ("11:01", ["08-24"])])
def test_a_file_with_no_day_may_be_four_hours_late(world, came, wanted):
    expect(world, file_name="t*.csv")
    run_at(world, "08-24T01:00", "08-24T08:00")
    send(world, f"08-24T{came}", "t.csv")
    run_at(world, "08-25T08:00")
    assert (missing(world), len(subjects(world))) == (wanted, 2 if came == "11:00" else 1)


def test_one_missed_hour_does_not_make_every_later_file_late(world):
    expect(world, "0 * * * *", "t*.csv")
    run_at(world, "08-24T00:30", "08-24T01:00")
    for hour in range(1, 5):
        send(world, f"08-24T0{hour}:50", "t.csv")
        run_at(world, f"08-24T0{hour + 1}:00")
    assert len(subjects(world)) == 1


@pytest.mark.parametrize(
    "settings",
    [{}, {"insert_strategy": "replace", "allow_empty": True}, {"append_date": True}, {"use_file_name_as_table": True}],
    ids=str,
)
@pytest.mark.parametrize("file_name", [DATED, "t_*.csv"])
def test_empty_and_replaced_files_count_in_any_kind_of_table(world, file_name, settings):
    expect(world, file_name=file_name, settings=settings)
    for day, content in ((24, "id\n1\n"), (25, "id\n"), (26, "id\n"), (27, "id\n2\n")):
        assert send(world, f"08-{day}T05:00", f"t_202608{day}.csv", content).status == "loaded"
        run_at(world, f"08-{day}T08:00")
    run_at(world, "08-28T08:00")
    assert (missing(world), len(subjects(world))) == (["08-28"], 1)
    assert [exit_code(world, f"08-{day}") for day in range(24, 29)] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("file_name", [DATED, "t_*.csv"])
def test_a_failed_file_is_not_called_absent(world, file_name):
    expect(world, file_name=file_name)
    send(world, "08-24T05:00", "t_20260824.csv", "id\nx\n")
    run_at(world, "08-24T08:00")
    assert "t_20260824.csv came but failed" in subjects(world)
    assert "has not come" not in world.mail_text() + world.cli("status").stdout
    status = world.json("status", "t", "--day", "2026-08-24")["t"]
    assert (status["status"], status["day_state"], status["complete"]) == ("Failed", "failed", False)


def test_the_sender_hears_of_a_waiting_file_only_if_they_can_finish_it(world):
    expect(world, settings={"wait_for": "_SUCCESS"})
    send(world, "08-24T05:00", "t_20260824.csv")
    run_at(world, "08-24T08:00")
    assert subjects(world, "them@example.com") == ["t_20260824.csv is waiting"]
    assert "send _SUCCESS last" in world.mail_text()
    expect(world, settings={"schedule": "0 0 1 1 *"})
    world.drop("t_20260825.csv", "id\n1\n")
    run_at(world, "08-25T07:05")
    assert len(subjects(world)) == 1, "Another run may be loading it."
    run_at(world, "08-25T08:05")
    assert (len(subjects(world)), len(subjects(world, "them@example.com"))) == (2, 1)


def test_a_paused_integration_misses_nothing(world):
    expect(world)
    run_at(world, "08-23T08:00", "08-24T08:00")
    expect(world, settings={"enabled": False})
    run_at(world, "08-25T08:00", "08-27T08:00")
    assert missing(world) == []
    expect(world)
    run_at(world, "08-28T08:00", "08-29T08:00")
    assert (missing(world), len(subjects(world))) == (["08-24", "08-29"], 2)


def test_changed_terms_invent_no_misses_and_keep_the_real_ones(world):
    expect(world, WEEKDAYS)
    run_at(world, "08-20T08:00", "08-24T08:00")
    expect(world, "0 6 * * *")
    at(world, "08-25T06:30")
    assert missing(world) == ["08-21", "08-24"]
    run_at(world, "08-25T06:30")
    expect(world, "0 6 * * *", **{"except": ["2026-08-24"]})
    run_at(world, "08-26T06:30")
    assert missing(world) == ["08-21", "08-26"]
    world.one(file_name=DATED)
    run_at(world, "08-27T08:00")
    expect(world)
    run_at(world, "08-28T08:00")
    assert missing(world) == []


def test_a_run_reads_no_more_as_the_history_grows(world, monkeypatch):
    monkeypatch.setattr("dropload.state.delivery_log.PAGE_SIZE", 2)
    expect(world, settings={"unusual": "ignore"})
    reads, get = [], world.memory.get
    monkeypatch.setattr(world.memory, "get", lambda name: reads.append(name) or get(name))
    counts = set()
    for day in range(10, 25):
        send(world, f"08-{day}T05:00", f"t_202608{day}.csv")
        reads.clear()
        run_at(world, f"08-{day}T06:00")
        assert not any("deliver" in name for name in reads)
        run_at(world, f"08-{day}T07:00")
        counts.add(len(reads))
    assert len(counts) == 1


def test_each_day_has_a_state_and_its_deliveries(world):
    expect(world, WEEKDAYS, holidays="GB-ENG")
    send(world, "08-25T05:00", "t_20260825.csv")
    send(world, "08-26T09:00", "t_20260826.csv")
    send(world, "08-27T05:00", "t_20260827.csv", "id\nx\n")
    run_at(world, "09-01T06:00")
    days = read_days(world.deployment(), "t", date(2026, 8, 25), date(2026, 9, 1))
    states = ["loaded", "late", "failed", "missing", "not-expected", "not-expected", "holiday", "due"]
    assert [day.state for day in days] == states
    assert [delivery.name for day in days for delivery in day.deliveries] == ["t_20260825.csv", "t_20260826.csv"]


@pytest.mark.on_disk
def test_a_sensor_needs_no_expect_and_sees_a_dropped_table(world):
    import duckdb

    world.one(file_name=DATED)
    send(world, "08-24T05:00", "t_20260824.csv")

    def complete(day):
        return dropload.status(world.config_path, "t", day=day, now=world.now).complete

    assert list(map(complete, ["2026-08-24", date(2026, 8, 24), world.now, "2026-08-25"])) == [True, True, True, False]
    assert dropload.status(world.config_path, "t").last_rows == 1
    with pytest.raises(ConfigError):
        dropload.status(world.config_path, "tt", day="2026-08-24")
    with duckdb.connect(next(world.root.glob("*.duckdb"))) as connection:
        connection.execute(f"DROP TABLE {world.deployment().config.dataset}.t")
    assert not complete("2026-08-24")


@pytest.mark.parametrize(
    "arguments", [["tt"], ["--day", "2026-08-24"], ["t", "--day", "24/8"], ["t", "--day", "9999-12-31"]]
)
def test_a_wrong_question_exits_2(world, arguments):
    expect(world)
    assert world.cli("status", *arguments).exit_code == 2


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ({"by": "07:00"}, "expect: by: '07:00' is not a schedule"),
        ({"by": "0 25 * * *"}, "'25' is not an hour"),
        ({"by": "0 7 30 2 *"}, "never comes"),
        ({"by": "* 7 * * *"}, "less than 5 minutes apart"),
        ({"holidays": "gb"}, "Did you mean 'GB'"),
        ({"holidays": "GB-XYZ"}, "It has ENG, NIR, SCT, WLS"),
        ({"holidays": "utils"}, "expect: holidays: 'utils' is not a country"),
        ({"lag": 1, "file_name": "t*.csv"}, "must have a day"),
    ],
)
def test_terms_that_cannot_work_are_config_errors(world, terms, said):
    expect(world, **terms)
    with pytest.raises(ConfigError, match=said):
        world.run()


@pytest.mark.parametrize("command", ["dismiss", "undo"])
def test_a_warning_is_a_problem_until_its_file_is_dismissed_or_undone(world, command):
    world.one(file_name=DATED)
    for day in range(10, 19):
        rows = "".join(f"{day * 100 + row}\n" for row in range(40 if day < 18 else 2))
        last = send(world, f"08-{day}T05:00", f"t_202608{day}.csv", f"id\n{rows}")
    status = world.json("status", "t", "--day", "2026-08-18")["t"]
    assert (status["unusual"], status["day_state"], status["complete"]) == ([last.moved_to], "unusual", True)
    assert world.cli(command, last.file).exit_code == 0
    assert world.json("status")["t"]["problems"] == []


def test_a_file_that_was_skipped_as_a_duplicate_has_come(world):
    expect(world, file_name="t.csv", settings={"timezone": "Europe/Berlin"})
    run_at(world, "08-24T08:00")
    send(world, "08-25T04:00", "t.csv", "id\n1\n")
    assert "(Europe/Berlin)" in send(world, "08-26T04:00", "t.csv", "id\n1\n").notes[0]
    run_at(world, "08-26T08:00")
    assert ("t.csv came but was a duplicate" in subjects(world), missing(world)) == (True, ["08-26"])
    assert "has not come" not in world.mail_text() + world.cli("status", "t").stdout


@pytest.mark.parametrize("file_name", [DATED, "t*.csv"])
def test_a_day_that_was_undone_is_missing_until_it_is_dismissed_or_sent_again(world, file_name):
    expect(world, file_name=file_name)
    run_at(world, "08-24T08:00")
    loaded = [send(world, f"08-{day}T06:00", f"t_202608{day}.csv") for day in (25, 26)]
    run_at(world, "08-26T08:00")
    for result in loaded:
        assert world.cli("undo", result.delivery).exit_code == 0
    assert missing(world) == ["08-25", "08-26"]
    assert world.cli("dismiss", "t", "--day", "2026-08-25").exit_code == 0
    send(world, "08-26T09:00", "t_20260826.csv")
    assert world.cli("reload", "t").exit_code == 0
    assert (missing(world), exit_code(world, "08-25"), exit_code(world, "08-26")) == ([], 1, 0)
    assert (len(world.rows()), world.json("status")["t"]["problems"]) == (1, [])
