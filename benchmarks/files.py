"""One large file of each kind, against the peers: python -m benchmarks.files [CASE...]"""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import inputs
from benchmarks.inputs import Input
from benchmarks.measure import DROPLOAD, ROOT, ROUNDS, Contender, peers_python, print_race, race, run_cases

_SLOW_PEERS = ("pandas", "dlt")


def peer(name: str, given: Input, output: Path) -> Contender:
    columns = json.dumps({"types": given.types, "dates": {name: both[1] for name, both in given.dates.items()}})
    return Contender(
        [peers_python(), ROOT / "benchmarks/peers/convert.py", name, given.made(), output, columns],
        prepare=lambda: output.unlink(missing_ok=True),
        rounds=1 if name in _SLOW_PEERS else ROUNDS,
    )


def ours(step: str, given: Input, folder: Path, exit_code: int = 0, rounds: int = ROUNDS) -> Contender:
    """Prepare a `step`: stage, compressed, check or run. It leaves `staged.parquet` or `warehouse.duckdb`."""
    config = folder / "dropload.json"

    def prepare() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "bucket").mkdir(parents=True)
        (folder / "bucket" / given.file).hardlink_to(given.made())
        config.write_text(json.dumps({"integrations": {"t": given.integration()}}))

    commands: dict[str, list[str | Path]] = {
        "stage": [sys.executable, "-m", "benchmarks.stage", config, folder / "staged.parquet"],
        "compressed": [sys.executable, "-m", "benchmarks.stage", config, folder / "staged.parquet", "cloud"],
        "check": [DROPLOAD, "check", given.made(), "-c", config],
        "run": [DROPLOAD, "run", "-c", config],
    }
    return Contender(commands[step], prepare, exit_code, rounds)


def require_same_rows(results: Iterable[Path]) -> None:
    subprocess.run([sys.executable, "-m", "benchmarks.same_rows", *results], cwd=ROOT, check=True)


def to_parquet(title: str, given: Input, peers: Iterable[str], scratch: Path) -> None:
    contenders = {name: peer(name, given, scratch / f"{name}.parquet") for name in peers}
    contenders["dropload: read, validate, stage"] = ours("stage", given, scratch / "stage")
    if given is inputs.CSV:
        contenders["the same, compressed for the cloud"] = ours("compressed", given, scratch / "compressed")
        contenders["`dropload check`"] = ours("check", given, scratch / "check")
    figures = race(contenders)
    require_same_rows(scratch.glob("**/*.parquet"))
    print_race(
        f"{title} to Parquet: {given.rows:,} rows, {given.made().stat().st_size / 1e6:.0f} MB", figures, "DuckDB"
    )


def to_table(scratch: Path) -> None:
    theirs = scratch / "theirs.duckdb"
    figures = race(
        {"DuckDB": peer("DuckDB", inputs.CSV, theirs), "`dropload run`": ours("run", inputs.CSV, scratch / "run")}
    )
    require_same_rows([theirs, scratch / "run/warehouse.duckdb"])
    print_race("CSV to a DuckDB table", figures, "DuckDB")


def bad_rows(scratch: Path) -> None:
    contenders = {
        "clean": ours("stage", inputs.CSV, scratch / "clean"),
        "1% bad rows": ours("stage", inputs.SOME_BAD, scratch / "some"),
        "every row wrong": ours("stage", inputs.ALL_BAD, scratch / "all", exit_code=1),
    }
    print_race("Bad rows: read, validate, stage", race(contenders), "clean")


def memory(scratch: Path) -> None:
    sizes = {f"{given.made().stat().st_size / 1e6:,.0f} MB": given for given in (inputs.CSV, inputs.LARGE)}
    figures = race({size: ours("stage", given, scratch / "stage", rounds=1) for size, given in sizes.items()})
    print_race("Ten times the rows: read, validate, stage", figures, next(iter(sizes)))


CASES: dict[str, Callable[[Path], None]] = {
    "csv": lambda scratch: to_parquet("CSV", inputs.CSV, ("DuckDB", "Polars"), scratch),
    "slow_peers": lambda scratch: to_parquet("CSV", inputs.CSV, ("DuckDB", *_SLOW_PEERS), scratch),
    "table": to_table,
    "json": lambda scratch: to_parquet("JSON lines", inputs.JSON_LINES, ("DuckDB", "Polars"), scratch),
    "gzip": lambda scratch: to_parquet("Gzipped CSV", inputs.GZIPPED, ("DuckDB", "Polars"), scratch),
    "dates": lambda scratch: to_parquet("Uneven and named dates", inputs.NAMED_DATES, ("DuckDB", "Polars"), scratch),
    "wide": lambda scratch: to_parquet("300 columns", inputs.WIDE, ("DuckDB", "Polars"), scratch),
    "bad": bad_rows,
    "memory": memory,
}

if __name__ == "__main__":
    run_cases(CASES)
