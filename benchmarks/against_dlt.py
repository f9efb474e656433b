"""Time `run` against dlt's Arrow reader, both into DuckDB: python -m benchmarks.against_dlt [CASE...]"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.commands import SMALL, command, site
from benchmarks.files import ours, require_same_rows
from benchmarks.measure import ROOT, ROUNDS, Contender, peers_python, print_race, race, run_cases
from benchmarks.shapes import ROWS, SHAPES

LARGE = replace(SHAPES["plain CSV"], file="two_million.csv", share=2_000_000 / ROWS)


def against_dlt(title: str, scratch: Path, fill: Callable[[Path], object]) -> None:
    """Race the two. `fill` makes a folder afresh, with a config and the files in its `bucket`."""
    own, theirs = scratch / "dropload", scratch / "dlt"
    script = ROOT / "benchmarks/peers/load_with_dlt.py"
    with_dlt = [peers_python(), script, theirs / "bucket", theirs / "theirs.duckdb"]
    contenders = {
        "dropload": Contender(command(own, "run"), lambda: fill(own)),
        "dlt": Contender(with_dlt, lambda: fill(theirs), rounds=min(3, ROUNDS)),
    }
    figures = race(contenders)
    require_same_rows([own / "warehouse.duckdb", theirs / "theirs.duckdb"])
    print_race(title, figures, "dropload")


def large_file(scratch: Path) -> None:
    against_dlt("One file of 2 million rows", scratch, lambda folder: ours("run", LARGE, folder).prepare())


def small_files(scratch: Path) -> None:
    against_dlt("200 files of 20 rows", scratch, lambda folder: site(folder, SMALL, 200))


if __name__ == "__main__":
    run_cases({"large_file": large_file, "small_files": small_files})
