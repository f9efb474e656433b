"""Load a month of a made-up contact centre into a scratch folder, and open the console on it.

Every site, agent, call and survey here is generated from a fixed seed. None of it is real.
"""

import csv
import os
import random
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import click

from dropload.app.run import run_once
from dropload.app.wiring import deploy
from dropload.cli import main as dropload

DAYS = 30
ZONE = ZoneInfo("Europe/London")
SITES = {"Amber": "North", "Birch": "North", "Cedar": "North", "Delta": "South", "Ember": "South", "Fjord": "Remote"}
AGENTS = [f"A{number:02}" for number in range(1, 31)]
CAMPAIGNS = ("Renewals", "Support", "Welcome")
OUTCOMES = {1: "Resolved", 2: "Sale", 3: "Call back", 4: "Escalated"}
COMMENTS = ("Waited too long", "Had to call twice", "", "Clear answer", "Quick and friendly")
BUSY_HOURS = {8: 3, 9: 7, 10: 10, 11: 9, 12: 6, 13: 7, 14: 9, 15: 8, 16: 6, 17: 4, 18: 2}


def load(folder: Path, today: date, days: int = DAYS) -> Path:
    """One run for each night, as if the files had been arriving all along. Returns the config's path."""
    config = Path(shutil.copy(Path(__file__).with_name("dropload.json"), folder))
    bucket = folder / "bucket"
    bucket.mkdir()
    deployment, chance = deploy(str(config)), random.Random(1)
    teams = {agent: list(SITES)[place % len(SITES)] for place, agent in enumerate(AGENTS)}
    with click.progressbar(range(days), label="Loading made-up calls") as numbers:
        for number in numbers:
            day = today - timedelta(days=days - number)
            night = datetime.combine(day, time(23), ZONE)
            if number == 0:
                drop(bucket / "outcomes.csv", night, ("outcome_code", "outcome"), OUTCOMES.items())
            if number == days // 2:
                teams["A01"] = "Birch"  # the calls so far stay with Amber
            if number in (0, days // 2):
                staff = [(agent, f"Agent {agent[1:]}", team, SITES[team]) for agent, team in teams.items()]
                drop(bucket / "agents.csv", night, ("agent_id", "agent_name", "team", "site"), staff)
            drop_a_day(bucket, night, number, chance, is_last=number == days - 1)
            report = run_once(
                replace(deployment, clock=lambda night=night: night.astimezone(UTC) + timedelta(minutes=5))
            )
            if number < days - 1 and not report.ok:
                raise click.ClickException(f"The files of {day} did not load: {report}")
    drop(bucket / "call_log.csv", night, ("note",), [("No integration takes this file",)])
    return config


def drop_a_day(bucket: Path, night: datetime, number: int, chance: random.Random, *, is_last: bool) -> None:
    calls, surveys = [], []
    usual = 260 if night.weekday() >= 5 else 640 - 30 * night.weekday()
    for place in range(usual + 4 * number + chance.randrange(80)):
        hour = chance.choices(list(BUSY_HOURS), list(BUSY_HOURS.values()))[0]
        started = night.replace(hour=hour) + timedelta(seconds=chance.randrange(3600))
        call, agent, campaign = 10_000 * (number + 1) + place, chance.choice(AGENTS), chance.choice(CAMPAIGNS)
        seconds = int(chance.lognormvariate(5.3 + AGENTS.index(agent) % len(SITES) / 20, 0.5))
        # Escalations begin part-way through, and become a metric with no change of config.
        outcome = chance.choices(list(OUTCOMES), (11, 4, 4, number >= 10))[0]
        value = f"{chance.randrange(1500, 12_000) / 100:.2f}" if OUTCOMES[outcome] == "Sale" else ""
        calls.append((call, f"{started:%d/%m/%Y %H:%M:%S}", agent, campaign, seconds, outcome, value))
        if chance.random() < 0.15:
            score = chance.choices(range(1, 6), (1, 1, 2, 6, 9))[0]
            answered = started + timedelta(seconds=seconds + 60)
            surveys.append([call, answered.isoformat(), agent, campaign, score, COMMENTS[score - 1]])
    if is_last:  # a file that fails, to show its errors
        surveys[2][4], surveys[7][1] = "five", "yesterday"
    headers = ("id", "started", "agent_id", "campaign", "seconds", "outcome_code", "order_value")
    drop(bucket / f"calls_{night:%Y%m%d}.csv", night, headers, calls)
    headers = ("call_id", "answered", "agent_id", "campaign", "score", "comment")
    drop(bucket / f"surveys_{night:%Y%m%d}.csv", night, headers, surveys)


def drop(path: Path, at: datetime, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([headers, *rows])
    os.utime(path, (at.timestamp(), at.timestamp()))


@click.command(help=__doc__)
@click.option("--port", default="8765", help="The console's port.")
@click.option("--open/--no-open", "open_browser", default=True, help="Whether to start a browser.")
def main(port: str, open_browser: bool) -> None:
    with TemporaryDirectory(prefix="contact-centre-") as folder:
        config = load(Path(folder), datetime.now(ZONE).date())
        click.echo(
            f"Until you stop the console, you can also try: dropload metrics contact-centre --by team -c {config}"
        )
        dropload(["ui", "-c", str(config), "--port", port, *["--open"] * open_browser])


if __name__ == "__main__":
    main()
