"""Files as people send them, each against DuckDB's unchecked load: python -m benchmarks.shapes [SHAPE...]"""

import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.files import ours, require_same_rows
from benchmarks.inputs import MOMENT, VALUES
from benchmarks.measure import FOLDER, Contender, print_table, race

ROWS = int(os.environ.get("BENCH_SHAPE_ROWS", "1400000"))
_DUCKDB = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('SET enable_progress_bar = false;' + sys.argv[2])"
_TYPES = {
    "INTEGER": "BIGINT",
    "FLOAT": "DOUBLE",
    "STRING": "VARCHAR",
    "NUMERIC": "DECIMAL(38,9)",
    "ARRAY<STRING>": "VARCHAR[]",
}


@dataclass(frozen=True)
class Column:
    type: str
    written: str  # DuckDB's expression for row n
    read: str | None = None  # how DuckDB gets the value from the text `{}`, where its reader cannot
    settings: dict[str, Any] = field(default_factory=dict)
    duckdb_type: str | None = None  # where it is not the usual one


_PLAIN = {key.split(":")[0]: Column(key.split(":")[1], value) for key, value in VALUES.items()} | {
    "seen": Column("TIMESTAMP", MOMENT)
}
_CENTS = "(hash(n, 6) % 1000000000)::BIGINT"
_GROUPED = f"format('{{:,}}.{{:02d}}', {_CENTS} // 100, {_CENTS} % 100)"
_WORDS = "the customer asked about total cost of delivery and was told to wait".split()  # noqa: SIM905
_SENTENCE = " || ' ' || ".join(f"{_WORDS}[(hash(n, {place}) % {len(_WORDS)})::INT + 1]" for place in range(16))
_MORE_COLUMNS = {
    f"{kind.lower()}_{number}": Column(kind, value.format(f"hash(n, {number})"))
    for number in range(64)
    for kind, value in (("INTEGER", "{} % 1000"), ("FLOAT", "({} % 100000) / 100"), ("STRING", "'k' || {} % 50"))
}


def _dated(kind: str, java: str, strftime: str) -> Column:
    return Column(
        kind, f"strftime({MOMENT}, '{strftime}')", f"strptime({{}}, '{strftime}')::{kind}", {"date_format": java}
    )


@dataclass(frozen=True)
class Shape:
    """It has the attributes of an `Input` that `files.ours` reads."""

    file: str
    changed: dict[str, Column] = field(default_factory=dict)
    written: str = ""  # options of COPY
    read: str = ""  # options of DuckDB's reader
    settings: dict[str, Any] = field(default_factory=dict)
    share: float = 1  # of the usual number of rows
    footer: str = ""

    @property
    def columns(self) -> dict[str, Column]:
        return _PLAIN | self.changed

    def made(self) -> Path:
        rows = int(ROWS * self.share)
        path = FOLDER / f"shapes-{ROWS}" / self.file
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            columns = ", ".join(f"{column.written} AS {name}" for name, column in self.columns.items())
            unfinished = path.with_name(f"_{path.name}")
            options = f"({self.written})" if self.written else ""
            _duckdb(":memory:", f"COPY (SELECT {columns} FROM range({rows}) AS t(n)) TO '{unfinished}' {options}")
            with unfinished.open("a") as file:
                file.write(self.footer.format(rows=rows))
            os.utime(unfinished, (1e9, 1e9))
            unfinished.rename(path)
        return path

    def integration(self) -> dict[str, Any]:
        scheme = [{"name": name, "type": column.type, **column.settings} for name, column in self.columns.items()]
        return {"file_name": "*", "scheme": scheme, **self.settings}

    def query(self) -> str:
        """DuckDB is told every type, and checks no more than it must to read them."""
        columns, path = self.columns, self.made()
        if path.suffix == ".parquet":
            return f"FROM '{path}'"
        types = {
            name: "VARCHAR" if column.read else column.duckdb_type or _TYPES.get(column.type, column.type)
            for name, column in columns.items()
        }
        reader = "read_json" if ".json" in path.name else "read_csv"
        options = [f"columns = {types}", *(["header = true, auto_detect = false"] if reader == "read_csv" else [])]
        values = (f"{column.read.format(name)} AS {name}" if column.read else name for name, column in columns.items())
        return f"SELECT {', '.join(values)} FROM {reader}('{path}', {', '.join(filter(None, [*options, self.read]))})"


def _duckdb(database: Path | str, sql: str) -> None:
    subprocess.run([sys.executable, "-c", _DUCKDB, database, sql], check=True)


SHAPES = {
    "plain CSV": Shape("plain.csv"),
    "gzipped": Shape("plain.csv.gz"),
    "every value quoted, CRLF": Shape("quoted.csv", written="FORCE_QUOTE *, NEW_LINE '\\r\\n'"),
    "quoted text over lines": Shape(
        "lines.csv", {"note": Column("STRING", "'Called, no answer.' || chr(10) || 'Try again ' || n")}
    ),
    "padded values": Shape(
        "padded.csv",
        {
            "account": Column("INTEGER", f"lpad(({_PLAIN['account'].written})::VARCHAR, 9, ' ')"),
            "amount": Column("FLOAT", f"' ' || ({_PLAIN['amount'].written}) || ' '"),
        },
    ),
    "semicolons and decimal commas": Shape(
        "german.csv",
        {"amount": Column("FLOAT", f"format('{{}},{{:02d}}', {_CENTS} // 100, {_CENTS} % 100)")},
        written="DELIMITER ';'",
        read="delim = ';', decimal_separator = ','",
        settings={"decimal": ","},
    ),
    "quoted thousands": Shape("thousands.csv", {"amount": Column("FLOAT", _GROUPED, "replace({}, ',', '')::DOUBLE")}),
    "NUMERIC": Shape("numeric.csv", {"amount": Column("NUMERIC", f"({_CENTS} / 100)::DECIMAL(12,2)")}),
    "amounts": Shape(
        "amounts.csv",
        {
            "amount": Column(
                "NUMERIC",
                f"if(n % 5 = 0, '($' || {_GROUPED} || ')', '$' || {_GROUPED})",
                "translate({}, '($,)', '-')::DECIMAL(18,2)::DECIMAL(38,9)",
            )
        },
    ),
    "European and US dates": Shape(
        "dates.csv",
        {
            "seen": _dated("TIMESTAMP", "dd.MM.yyyy HH:mm", "%d.%m.%Y %H:%M"),
            "due": _dated("DATE", "M/d/yyyy", "%-m/%-d/%Y"),
        },
    ),
    "ISO times with offsets": Shape(
        "offsets.csv",
        {
            "seen": Column(
                "TIMESTAMP",
                f"strftime({MOMENT}, '%Y-%m-%dT%H:%M:%S.%g') || ['+01:00', '-08:00', 'Z'][n % 3 + 1]",
                duckdb_type="TIMESTAMPTZ",
            )
        },
    ),
    "rules": Shape(
        "rules.csv",
        {
            "id": Column("INTEGER", "n", settings={"unique": True}),
            "name": Column("STRING", _PLAIN["name"].written, settings={"pattern": "user_[0-9]+"}),
            "note": Column(
                "STRING", "['paid', 'open', 'late'][n % 3 + 1]", settings={"enum": ["paid", "open", "late"]}
            ),
            "amount": Column("FLOAT", _PLAIN["amount"].written, settings={"minimum": 0, "maximum": 1e6}),
        },
    ),
    "a footer with a count": Shape(
        "footer.csv",
        read="ignore_errors = true",
        settings={"footer_rows": 1, "row_count": "^([0-9]+) rows"},
        footer="{rows} rows\n",
    ),
    "free text": Shape("text.csv", {"note": Column("STRING", _SENTENCE)}, share=0.5),
    "floats with exponents": Shape(
        "floats.csv", {"amount": Column("FLOAT", "hash(n, 6) / 7e18 * pow(10, (hash(n, 7) % 12)::INT - 9)")}
    ),
    "200 columns": Shape("wide.csv", _MORE_COLUMNS, share=0.1),
    "JSON lines": Shape("plain.jsonl", share=0.7),
    "JSON lines with JSON and lists": Shape(
        "nested.jsonl",
        {
            "tags": Column("ARRAY<STRING>", "['a' || n % 7, 'b' || n % 11]"),
            "more": Column("JSON", "{'plan': 'p' || n % 3, 'seats': n % 50}"),
        },
        share=0.5,
    ),
    "one JSON array": Shape("array.json", written="ARRAY true", read="format = 'array'", share=0.7),
    "Parquet": Shape("plain.parquet", share=2),
}


def theirs(shape: Shape, database: Path) -> Contender:
    command = [sys.executable, "-c", _DUCKDB, database, f"CREATE TABLE t AS {shape.query()}"]
    return Contender(command, prepare=lambda: database.unlink(missing_ok=True))


def measured(shape: Shape, scratch: Path) -> list[float]:
    figures = race({"DuckDB": theirs(shape, scratch / "theirs.duckdb"), "run": ours("run", shape, scratch / "run")})
    require_same_rows([scratch / "theirs.duckdb", scratch / "run/warehouse.duckdb"])
    run, peer = figures["run"], figures["DuckDB"]
    megabytes = shape.made().stat().st_size / 1e6
    return [megabytes, run.seconds, run.seconds / peer.seconds, run.cpu_seconds / peer.cpu_seconds, run.peak_mib]


def main(wanted: list[str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    results = {}
    for name, shape in SHAPES.items():
        if not wanted or any(word in name for word in wanted):
            with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
                results[name] = measured(shape, Path(scratch))
            print(name, *(f"{value:.2f}" for value in results[name]), file=sys.stderr)
    formats = (".0f", ".2f", ".2f", ".2f", ".0f")
    rows = [[name, *map(format, values, formats)] for name, values in results.items()]
    means = (statistics.geometric_mean(values[place] for values in results.values()) for place in (2, 3))
    rows.append(["Geometric mean", "", "", *(f"{mean:.2f}" for mean in means), ""])
    print_table("Ordinary files", ("Shape", "MB", "Seconds", "Times DuckDB", "Times its CPU", "Peak MiB"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
