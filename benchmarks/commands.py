"""Start-up, and what each feature adds to a load: python -m benchmarks.commands [CASE...]"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.files import ours
from benchmarks.measure import DROPLOAD, Contender, print_race, race, run_cases
from benchmarks.shapes import SHAPES

PLAIN = SHAPES["plain CSV"]
SMALL = {"file_name": "*.csv", "scheme": "id:INTEGER, name:STRING, amount:FLOAT, day:DATE"}
_LIBRARIES = "import click, duckdb, filelock, jsonschema_rs, msgspec, pyarrow.compute, pyarrow.csv, pyarrow.parquet"
_FUNCTION = """
import sys
sys.path.insert(0, "functions")
import functions_framework, main
import google.cloud.bigquery, google.cloud.storage
import dropload.pipeline.stage.files, dropload.warehouses.bigquery.warehouse, dropload.buckets.gcs.bucket
"""


def site(folder: Path, integration: dict, files: int = 0, rows: int = 20) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "bucket").mkdir(parents=True)
    (folder / "dropload.json").write_text(json.dumps({"integrations": {"t": integration}}))
    for number in range(files):
        lines = (f"{number * rows + row},user {row},{row}.5,2024-01-02\n" for row in range(rows))
        path = folder / f"bucket/t{number}.csv"
        path.write_text("id,name,amount,day\n" + "".join(lines))
        os.utime(path, (1e9 + number, 1e9 + number))
    return folder / "dropload.json"


def command(folder: Path, *arguments: str | Path) -> list[str | Path]:
    return [DROPLOAD, *arguments, "-c", folder / "dropload.json"]


def start_up(scratch: Path) -> None:
    base = "importing pyarrow and DuckDB"
    contenders = {
        base: Contender([sys.executable, "-c", "import pyarrow, duckdb"]),
        "importing all the libraries": Contender([sys.executable, "-c", _LIBRARIES]),
        "a run with one small file": Contender(command(scratch, "run"), lambda: site(scratch, SMALL, 1)),
        "an idle run": Contender(command(scratch, "run")),
        "`--help`": Contender([DROPLOAD, "--help"]),
        "all that the function imports to load a file": Contender([sys.executable, "-c", _FUNCTION]),
    }
    print_race("Start-up", race({name: replace(contender, rounds=9) for name, contender in contenders.items()}), base)


def guards(scratch: Path) -> None:
    unguarded = replace(PLAIN, settings={"duplicates": "load"})
    contenders = {"no guard": ours("run", unguarded, scratch / "off"), "by default": ours("run", PLAIN, scratch / "on")}
    print_race(
        "Guards", race({name: replace(contender, rounds=11) for name, contender in contenders.items()}), "no guard"
    )


def init(scratch: Path) -> None:
    config = scratch / "proposed.json"
    proposing = Contender([DROPLOAD, "init", PLAIN.made(), "-c", config], lambda: config.unlink(missing_ok=True))
    print_race("`init`", race({"check": ours("check", PLAIN, scratch / "check"), "init": proposing}), "check")


def pgp(scratch: Path) -> None:
    home, encrypted = scratch / "gnupg", scratch / "plain.csv.gpg"
    home.mkdir(mode=0o700)
    gpg = ["gpg", "--homedir", home, "--batch", "--quiet", "--yes", "--pinentry-mode", "loopback", "--passphrase", ""]
    subprocess.run([*gpg, "--quick-generate-key", "bench@example.com", "default", "default"], check=True)
    subprocess.run([*gpg, "-r", "bench@example.com", "-o", encrypted, "-e", PLAIN.made()], check=True)
    os.environ["BENCH_KEY"] = subprocess.check_output([*gpg, "--armor", "--export-secret-keys"], text=True)
    site(scratch / "site", PLAIN.integration() | {"pgp_key": "env:BENCH_KEY"})
    contenders = {
        "GnuPG": Contender([*gpg, "-o", os.devnull, "-d", encrypted]),
        "`dropload check`, not encrypted": Contender(command(scratch / "site", "check", PLAIN.made())),
        "`dropload check`": Contender(command(scratch / "site", "check", encrypted)),
    }
    figures = race(contenders)
    subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)
    print_race("Decrypting the plain CSV", figures, "GnuPG")


def replays(scratch: Path) -> None:
    def loaded(integration: dict, files: int, rows: int, then: dict | None = None) -> Callable[[], None]:
        def prepare() -> None:
            config = site(scratch, integration, files, rows)
            subprocess.run(command(scratch, "run"), check=True, stdout=subprocess.DEVNULL)
            config.write_text(json.dumps({"integrations": {"t": integration | (then or {})}}))

        return prepare

    reload, undo = command(scratch, "reload", "t"), command(scratch, "undo", "t100.csv")
    contenders = {
        "loading them": Contender(command(scratch, "run"), lambda: site(scratch, SMALL, 200, 5000)),
        "`reload`": Contender(reload, loaded(SMALL, 200, 5000)),
        "`reload` under another `timezone`": Contender(reload, loaded(SMALL, 200, 5000, {"timezone": "Asia/Tokyo"})),
        "`undo` of one": Contender(undo, loaded(SMALL, 200, 5000)),
    }
    figures = race(
        {name: replace(contender, rounds=min(3, contender.rounds)) for name, contender in contenders.items()}
    )
    print_race("200 files of 5,000 rows", figures, "loading them")


def many_tables(scratch: Path) -> None:
    named = SMALL | {"use_file_name_as_table": True}
    contenders = {
        f"{count} tables": Contender(command(scratch, "run"), lambda count=count: site(scratch, named, count), rounds=1)
        for count in (150, 900)
    }
    print_race("A table for each file", race(contenders), "150 tables")


def thousand_files(scratch: Path) -> None:
    """Time each command once, in an order in which each finds what it needs."""
    loaded, samples = scratch / "loaded", scratch / "samples"
    site(loaded, SMALL, 1000)
    site(samples, SMALL, 2000)
    for number in range(1000):  # The samples must not repeat the loaded rows.
        (samples / f"bucket/t{number}.csv").unlink()
    commands = {
        "`run`": command(loaded, "run"),
        "`init`": [DROPLOAD, "init", samples / "bucket", "-c", scratch / "proposed.json"],
        "`check` of a thousand more": command(loaded, "check", samples / "bucket"),
        "`fix`": command(loaded, "fix", "t"),
        "`status`": command(loaded, "status"),
        "`undo` of one": command(loaded, "undo", "t100.csv"),
    }
    figures = race({name: Contender(arguments, rounds=1) for name, arguments in commands.items()})
    print_race("1,000 files of 20 rows", figures, "`run`")


CASES = {case.__name__: case for case in (start_up, guards, init, pgp, replays, many_tables, thousand_files)}

if __name__ == "__main__":
    run_cases(CASES)
