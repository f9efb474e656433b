"""Start-up, and what each feature adds to a load: python -m benchmarks.commands [CASE...]"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.files import ours
from benchmarks.inputs import FOLDER
from benchmarks.measure import DROPLOAD, Contender, print_race, race
from benchmarks.shapes import SHAPES

PLAIN = SHAPES["plain CSV"]
_SMALL = {"file_name": "*.csv", "scheme": "id:INTEGER, name:STRING, amount:FLOAT, day:DATE"}
_WORKBOOK = """
import csv, itertools, sys
from datetime import datetime
from openpyxl import Workbook
book = Workbook(write_only=True)
sheet, rows = book.create_sheet(), csv.reader(open(sys.argv[1], encoding="utf-8"))
sheet.append(next(rows))
for a, b, c, d, e, f, g, h in itertools.islice(rows, 200_000):
    sheet.append([int(a), int(b), c, d, e, float(f), g == "true", datetime.fromisoformat(h)])
book.save(sys.argv[2])
"""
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
        "a run with one small file": Contender(command(scratch, "run"), lambda: site(scratch, _SMALL, 1)),
        "an idle run": Contender(command(scratch, "run")),
        "`--help`": Contender([DROPLOAD, "--help"]),
        "all that the function imports to load a file": Contender([sys.executable, "-c", _FUNCTION]),
    }
    print_race("Start-up", race({name: replace(each, rounds=15) for name, each in contenders.items()}), base)


def guards(scratch: Path) -> None:
    unguarded = replace(PLAIN, settings={"duplicates": "load"})
    contenders = {"no guard": ours("run", unguarded, scratch / "off"), "by default": ours("run", PLAIN, scratch / "on")}
    print_race("Guards", race({name: replace(each, rounds=11) for name, each in contenders.items()}), "no guard")


def init(scratch: Path) -> None:
    config = scratch / "proposed.json"
    proposing = Contender([DROPLOAD, "init", PLAIN.made(), "-c", config], lambda: config.unlink(missing_ok=True))
    print_race("`init`", race({"check": ours("check", PLAIN, scratch / "check"), "init": proposing}), "check")


def workbook(scratch: Path) -> None:
    book = PLAIN.made().with_name("rows.xlsx")
    if not book.exists():
        subprocess.run([sys.executable, "-c", _WORKBOOK, PLAIN.made(), book], check=True)
    site(scratch, PLAIN.integration())
    fastexcel = "import fastexcel, sys; fastexcel.read_excel(sys.argv[1]).load_sheet(0).to_arrow()"
    contenders = {
        "fastexcel": Contender([sys.executable, "-c", fastexcel, book]),
        "`dropload check`": Contender(command(scratch, "check", book)),
    }
    print_race("A workbook of 200,000 rows", race(contenders), "fastexcel")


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
        "loading them": Contender(command(scratch, "run"), lambda: site(scratch, _SMALL, 200, 5000)),
        "`reload`": Contender(reload, loaded(_SMALL, 200, 5000)),
        "`reload` under another `timezone`": Contender(reload, loaded(_SMALL, 200, 5000, {"timezone": "Asia/Tokyo"})),
        "`undo` of one": Contender(undo, loaded(_SMALL, 200, 5000)),
        "`undo` of one in 1,000 files, with lineage": Contender(undo, loaded(_SMALL | {"lineage": True}, 1000, 1000)),
    }
    figures = race({name: replace(each, rounds=min(3, each.rounds)) for name, each in contenders.items()})
    print_race("200 files of 5,000 rows", figures, "loading them")


def many_tables(scratch: Path) -> None:
    named = _SMALL | {"use_file_name_as_table": True}
    contenders = {
        f"{count} tables": Contender(command(scratch, "run"), lambda count=count: site(scratch, named, count), rounds=1)
        for count in (40, 400)
    }
    print_race("A table for each file", race(contenders), "40 tables")


CASES = {each.__name__: each for each in (start_up, guards, init, workbook, pgp, replays, many_tables)}

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            CASES[case](Path(folder))
