"""Time whole processes in alternation. This process stays small, since a child's peak memory starts at its parent's."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
DROPLOAD = Path(sys.executable).with_name("dropload")
FOLDER = ROOT / ".tools/bench-inputs"
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
# No telemetry, and cached bytecode as in any installation.
_SETTINGS = {"RUNTIME__DLTHUB_TELEMETRY": "false", "PYTHONDONTWRITEBYTECODE": ""}


@dataclass(frozen=True)
class Contender:
    command: Sequence[str | Path]
    prepare: Callable[[], object] = lambda: None  # before each run, untimed
    exit_code: int = 0
    rounds: int = ROUNDS


@dataclass(frozen=True)
class Figures:
    seconds: float  # the median
    peak_mib: float  # the highest
    cpu_seconds: float  # the median


def peers_python() -> Path:
    """Return the interpreter of an environment that holds the peers and not dropload."""
    folder, pins = ROOT / ".tools/bench-peers", ROOT / "benchmarks/requirements-peers.txt"
    python, installed = folder / "bin/python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", pins], check=True)
        installed.write_text(pins.read_text())
    return python


def race(contenders: Mapping[str, Contender]) -> dict[str, Figures]:
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for number in range(max(contender.rounds for contender in contenders.values())):
        for name, contender in contenders.items():
            if number < contender.rounds:
                contender.prepare()
                os.sync()  # or this run would pay for the last one's writes
                runs[name].append(_once(contender))
    return {
        name: Figures(
            statistics.median(run.seconds for run in done),
            max(run.peak_mib for run in done),
            statistics.median(run.cpu_seconds for run in done),
        )
        for name, done in runs.items()
    }


def _once(contender: Contender) -> Figures:
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        child = subprocess.Popen(contender.command, cwd=ROOT, env=os.environ | _SETTINGS, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != contender.exit_code:
            output.seek(0)
            raise SystemExit(f"{contender.command} exited with {child.returncode}:\n{output.read()[-3000:]}")
    return Figures(
        seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), usage.ru_utime + usage.ru_stime
    )


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_race(title: str, figures: Mapping[str, Figures], base: str) -> None:
    rows = (
        (
            name,
            f"{result.seconds:.2f}",
            f"{result.seconds / figures[base].seconds:.2f}",
            f"{result.cpu_seconds:.2f}",
            f"{result.peak_mib:.0f}",
        )
        for name, result in figures.items()
    )
    print_table(title, ("", "Seconds", f"Times {base}", "CPU seconds", "Peak MiB"), rows)


def run_cases(cases: Mapping[str, Callable[[Path], None]]) -> None:
    """Run the cases that the command line names, or else all, each in a scratch folder of its own."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            cases[name](Path(scratch))
