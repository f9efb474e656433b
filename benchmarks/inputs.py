"""The generated inputs. Every value is a function of the row number, so each machine makes the same files."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.measure import FOLDER

ROWS = int(os.environ.get("BENCH_ROWS", "4000000"))

_EXECUTE = "import duckdb, sys; duckdb.execute(sys.argv[1])"
MOMENT = "TIMESTAMP '2015-01-01' + to_seconds((hash(n, 1) % 300000000)::BIGINT)"
VALUES = {
    "id:INTEGER": "n",
    "account:INTEGER": "(hash(n, 2) % 1000000)::BIGINT",
    "name:STRING": "'user_' || hash(n, 3) % 100000",
    "city:STRING": "['Berlin', 'New York', 'São Paulo', 'Washington, D.C.', 'Oslo'][(hash(n, 4) % 5)::INT + 1]",
    "note:STRING": "['paid', 'open', 'late', 'refund, part', 'said \"no\"', 'new'][(hash(n, 5) % 6)::INT + 1]",
    "amount:FLOAT": "(hash(n, 6) % 10000000) / 100",
    "active:BOOLEAN": "hash(n, 7) % 2 = 0",
    "seen:TIMESTAMP": f"strftime({MOMENT}, '%d/%m/%Y %H:%M:%S')",
}
_NAMED_DATES = {
    "id:INTEGER": "n",
    "opened:TIMESTAMP": f"strftime({MOMENT}, '%-m/%-d/%Y %-H:%M')",
    "seen:TIMESTAMP": f"strftime({MOMENT}, '%-d %b %Y %H:%M:%S') || [' +0100', ' -0800'][n % 2 + 1]",
}
_WIDE = {
    f"c{number}:{kind}": value.replace("hash(n,", f"hash(n + {number},")
    for number, (kind, value) in enumerate([(key.split(":")[1], value) for key, value in VALUES.items()][1:7] * 50)
}


@dataclass(frozen=True)
class Input:
    file: str
    values: dict[str, str]  # "name:TYPE" -> DuckDB's expression for row n
    rows: int = ROWS
    # Each date column's Java pattern, and the same for strptime.
    dates: dict[str, tuple[str, str]] = field(
        default_factory=lambda: {"seen": ("dd/MM/yyyy HH:mm:ss", "%d/%m/%Y %H:%M:%S")}
    )
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def types(self) -> dict[str, str]:
        return dict(key.split(":") for key in self.values)

    def made(self) -> Path:
        path = FOLDER / str(self.rows) / self.file
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            columns = ", ".join(f"{value} AS {key.split(':')[0]}" for key, value in self.values.items())
            unfinished = path.with_name(f"_{path.name}")
            sql = f"COPY (SELECT {columns} FROM range({self.rows}) AS t(n)) TO '{unfinished}'"
            subprocess.run([sys.executable, "-c", _EXECUTE, f"SET enable_progress_bar = false; {sql}"], check=True)
            os.utime(unfinished, (1e9, 1e9))
            unfinished.rename(path)
        return path

    def integration(self) -> dict[str, Any]:
        scheme = [
            {"name": name, "type": kind} | ({"date_format": self.dates[name][0]} if name in self.dates else {})
            for name, kind in self.types.items()
        ]
        return {"file_name": "*", "scheme": scheme, **self.settings}


_SOME_BAD = VALUES | {"account:INTEGER": f"if(n % 100 = 7, 'unknown', ({VALUES['account:INTEGER']})::VARCHAR)"}
_ALL_BAD = VALUES | {"seen:TIMESTAMP": f"strftime({MOMENT}, '%b %d %Y, %H:%M')"}

CSV = Input("rows.csv", VALUES)
JSON_LINES = Input("rows.jsonl", VALUES)
GZIPPED = Input("rows.csv.gz", VALUES)
NAMED_DATES = Input(
    "dates.csv",
    _NAMED_DATES,
    dates={"opened": ("M/d/yyyy H:mm", "%m/%d/%Y %H:%M"), "seen": ("d MMM yyyy HH:mm:ss Z", "%d %b %Y %H:%M:%S %z")},
)
WIDE = Input("wide.csv", _WIDE, rows=ROWS // 32, dates={})
SOME_BAD = Input("some_bad.csv", _SOME_BAD, settings={"max_bad_rows": ROWS // 50})
ALL_BAD = Input("all_bad.csv", _ALL_BAD)
LARGE = Input("rows.csv", VALUES, rows=10 * ROWS)
