"""Add a day to a year of 10 million rows, and open the console on them: python -m benchmarks.metrics"""

import json
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import inputs
from benchmarks.console import time_pages
from benchmarks.measure import DROPLOAD, FOLDER, Contender, print_race, race

ROWS = inputs.ROWS * 5 // 2
A_DAY = ROWS // 365
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)
NOW = ("--now", (NEW_YEAR + timedelta(days=1)).isoformat())
_SCHEME = "id:INTEGER, started:TIMESTAMP, site:STRING, team:STRING, agent:STRING, seconds:INTEGER, outcome:STRING"
_STRATEGIES = {"append": {}, "upsert": {"insert_strategy": "upsert", "key": "id"}}
_APPLICATION = {
    "timezone": "Europe/Berlin",
    "interval": "PT30M",
    "groups": ["site", "team", "agent"],
    "hierarchy": [["site", "team", "agent"]],
    "inputs": {
        "calls": {
            "time": "started",
            "groups": {"site": "site", "team": "team", "agent": "agent"},
            "metrics": {
                "calls": {"aggregate": "count"},
                "talk": {"aggregate": "sum", "value": "seconds"},
                "long": {"aggregate": "count", "when": "seconds > 300"},
            },
            "discover": [{"name": "outcome", "aggregate": "count"}],
        }
    },
    "calculated": {"aht": "talk / calls"},
}
_YEAR = "from=2025-01-02&to=2026-01-01"
_PAGES = {
    "Integrations": "/",
    "An integration": "/integrations/calls",
    "Files, by name": "/files?q=calls",
    "Sites, 30 days": "/applications/centre",
    "A team's agents, 30 days": "/applications/centre?in=site+1&in=team+1",
    "Sites, one day by interval": "/applications/centre?from=2025-06-02&to=2025-06-02",
    "Sites, the year": f"/applications/centre?{_YEAR}",
    "A team's agents, the year": f"/applications/centre?in=site+1&in=team+1&{_YEAR}",
    "Detail search, 30 days": "/applications/centre/detail?q=sale&from=2025-12-03&to=2026-01-01",
    "Detail search that finds nothing, the year": f"/applications/centre/detail?q=nothing&{_YEAR}",
}


def calls(name: str, first: int, rows: int) -> Path:
    """200 agents in 20 teams at 4 sites, with 5 outcomes, from 07:00 to 17:00 UTC each day."""
    number = f"(n + {first})"
    day, second = f"({number} // {A_DAY})::INT", f"{number} % {A_DAY} * 36000 // {A_DAY}"
    agent, outcome = f"hash({number}, 1) % 200", f"(hash({number}, 3) % 5)::INT + 1"
    values = (
        number,
        f"TIMESTAMP '2025-01-01 07:00' + to_days({day}) + to_seconds({second})",
        f"'site ' || {agent} % 4",
        f"'team ' || {agent} % 20",
        f"'agent ' || {agent}",
        f"hash({number}, 2) % 600",
        f"['Sale', 'Resolved', 'No answer', 'Call back', 'Escalated'][{outcome}]",
    )
    return inputs.Input(f"calls-{name}-{A_DAY}.csv", dict(zip(_SCHEME.split(", "), values, strict=True)), rows).made()


def set_up(folder: Path, strategy: str, file: Path, loaded: Path | None = None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(loaded, folder, ignore=shutil.ignore_patterns("Uploaded")) if loaded else folder.mkdir()
    integration = {"file_name": "*.csv", "scheme": _SCHEME, **_STRATEGIES[strategy]}
    config = {"integrations": {"calls": integration}, "applications": {"centre": _APPLICATION}}
    (folder / "dropload.json").write_text(json.dumps(config))
    (folder / "bucket").mkdir(exist_ok=True)
    (folder / "bucket" / file.name).hardlink_to(file)


def dropload(folder: Path, *arguments: str) -> list[str | Path]:
    return [DROPLOAD, *arguments, "-c", folder / "dropload.json", *NOW]


def total_calls(folder: Path) -> int:
    done = subprocess.run(dropload(folder, "metrics", "centre", "--json"), check=True, capture_output=True)
    if done.stderr:  # the stored aggregates were not used
        raise SystemExit(done.stderr.decode())
    return json.loads(done.stdout)[0]["calls"]


def add_a_day(scratch: Path, strategy: str) -> None:
    day = calls("day", 365 * A_DAY, A_DAY)
    contenders = {}
    for name, start in (("an empty table", "empty"), ("the year", "year")):
        folder = scratch / f"{start}-and-day"
        contenders[name] = Contender(
            dropload(folder, "run"), lambda folder=folder, start=start: set_up(folder, strategy, day, scratch / start)
        )
    figures = race(contenders)
    if (total_calls(scratch / "empty-and-day"), total_calls(scratch / "year-and-day")) != (A_DAY, 366 * A_DAY):
        raise SystemExit("The figures are wrong.")
    print_race(f"`dropload run`: {strategy} a day of {A_DAY:,} rows, with metrics, to", figures, "an empty table")


def main(scratch: Path) -> None:
    for name, rows in (("empty", 0), ("year", 365 * A_DAY)):
        set_up(scratch / name, "append", calls(name, 0, rows))
        subprocess.run(dropload(scratch / name, "run"), check=True, stdout=subprocess.DEVNULL)
    for strategy in _STRATEGIES:
        add_a_day(scratch, strategy)
    time_pages(f"Console pages at {366 * A_DAY:,} rows", dropload(scratch / "year-and-day", "ui"), _PAGES)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        main(Path(folder))
