"""The commands and the console after years of use: python -m benchmarks.years [CASE...]"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from benchmarks.commands import SMALL, command
from benchmarks.console import time_pages
from benchmarks.measure import Contender, print_race, race, run_cases

TODAY = date(2026, 1, 1)
NOW = ("--now", f"{TODAY}T12:00:00Z")
_DAYS = 2000
_INTEGRATIONS = 300
_ROWS_IN_A_FILE = 20


def configure(folder: Path, names: Iterable[str]) -> None:
    """Make a site whose integrations each expect a file every day."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "bucket").mkdir(parents=True)
    expect = {"by": "0 7 * * *", "holidays": "GB"}
    integrations = {name: SMALL | {"file_name": f"{name}_{{yyyyMMdd}}.csv", "expect": expect} for name in names}
    (folder / "dropload.json").write_text(json.dumps({"integrations": integrations}))


def drop(folder: Path, name: str, day: date, amount: str = "1.5") -> Path:
    first_id = day.toordinal() * _ROWS_IN_A_FILE
    lines = (f"{first_id + row},user {row},{amount},{day}\n" for row in range(_ROWS_IN_A_FILE))
    path = folder / f"{name}_{day:%Y%m%d}.csv"
    path.write_text("id,name,amount,day\n" + "".join(lines))
    uploaded = datetime.combine(day, time(6), UTC).timestamp()
    os.utime(path, (uploaded, uploaded))
    return path


def run_on(folder: Path, day: date) -> None:
    done = subprocess.run(command(folder, "run", "--now", f"{day}T08:00:00Z"), stdout=subprocess.DEVNULL, check=False)
    if done.returncode > 1:  # 1 means that a file failed, as some are meant to.
        raise SystemExit(f"The run on {day} exited with {done.returncode}.")


def fill_with_years(folder: Path) -> None:
    """Load a daily feed in runs of 200 days. One day in fifty never comes, and one in a hundred fails."""
    configure(folder, ["t0"])
    first = TODAY - timedelta(days=_DAYS)
    run_on(folder, first)
    for number in range(1, _DAYS + 1):
        day = first + timedelta(days=number)
        if number % 50 != 25:
            drop(folder / "bucket", "t0", day, "unknown" if number % 100 == 10 else "1.5")
        if number % 200 == 0:
            run_on(folder, day)


def fill_with_integrations(folder: Path) -> None:
    names = [f"t{number}" for number in range(_INTEGRATIONS)]
    configure(folder, names)
    run_on(folder, TODAY - timedelta(days=30))
    for name in names:
        for days_ago in range(3):
            drop(folder / "bucket", name, TODAY - timedelta(days=days_ago))
    run_on(folder, TODAY)


def time_everything(title: str, folder: Path) -> None:
    """Time the console, and then each command once, in an order in which each finds what it needs."""
    yesterday = f"t0_{TODAY - timedelta(days=1):%Y%m%d}.csv"
    pages = {
        "Integrations": "/",
        "An integration": "/integrations/t0",
        "Its days, as CSV": "/integrations/t0/days.csv",
        "Files": "/files",
        "Files, by name": f"/files?q={yesterday}",
        "Files, as CSV": "/files.csv",
        "Unmatched files": "/unmatched",
    }
    time_pages(f"{title}: console pages", command(folder, "ui", *NOW), pages)
    commands = {
        "an idle `run`": ("run",),
        "`status`": ("status",),
        "`history`": ("history",),
        "`check` of a new file": ("check", drop(folder, "t0", TODAY + timedelta(days=1))),
        "`fix`": ("fix", "t0"),
        "`undo` of one file": ("undo", yesterday),
    }
    contenders = {name: Contender(command(folder, *arguments, *NOW), rounds=1) for name, arguments in commands.items()}
    print_race(title, race(contenders), "an idle `run`")


def years(scratch: Path) -> None:
    fill_with_years(scratch)
    time_everything(f"One table with {_DAYS:,} days of files", scratch)


def integrations(scratch: Path) -> None:
    fill_with_integrations(scratch)
    time_everything(f"{_INTEGRATIONS} integrations", scratch)


if __name__ == "__main__":
    run_cases({"years": years, "integrations": integrations})
