"""Upsert 1 million rows into 10 million, against the same merge written in DuckDB: python -m benchmarks.upsert"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import inputs
from benchmarks.files import ours, require_same_rows
from benchmarks.measure import FOLDER, Contender, print_race, race

UPSERT = {"insert_strategy": "upsert", "key": "id"}
TABLE = replace(inputs.CSV, rows=inputs.ROWS * 5 // 2, settings=UPSERT)
# Every 20th id: half of them are in the table, and half are new.
CHANGES = replace(
    TABLE,
    file="changes.csv",
    rows=inputs.ROWS // 4,
    values=TABLE.values | {"id:INTEGER": "n * 20", "name:STRING": "'new'"},
)
MERGE = """
SET TimeZone = 'UTC';
MERGE INTO t USING (
    SELECT * EXCLUDE (ordinality)
    FROM read_csv('{file}', header = true, auto_detect = false, timestampformat = '%d/%m/%Y %H:%M:%S', columns = {{
        id: 'BIGINT', account: 'BIGINT', name: 'VARCHAR', city: 'VARCHAR', note: 'VARCHAR', amount: 'DOUBLE',
        active: 'BOOLEAN', seen: 'TIMESTAMP'}}) WITH ORDINALITY
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY ordinality DESC) = 1
) AS changes USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT
"""
_EXECUTE = "import duckdb, sys; database = duckdb.connect(sys.argv[1]); database.execute(sys.argv[2]); database.close()"


def main(scratch: Path) -> None:
    first = ours("run", TABLE, scratch / "first")
    first.prepare()
    subprocess.run(first.command, check=True, stdout=subprocess.DEVNULL)
    loaded, theirs = scratch / "first/warehouse.duckdb", scratch / "theirs.duckdb"
    second = ours("run", CHANGES, scratch / "second")

    def prepare() -> None:
        second.prepare()
        shutil.copy(loaded, scratch / "second")

    by_hand = [sys.executable, "-c", _EXECUTE, theirs, MERGE.format(file=CHANGES.made())]
    figures = race(
        {
            "DuckDB": Contender(by_hand, lambda: shutil.copy(loaded, theirs)),
            "`dropload run`": replace(second, prepare=prepare),
        }
    )
    require_same_rows([theirs, scratch / "second/warehouse.duckdb"])
    print_race(f"Upsert a CSV of {CHANGES.rows:,} rows into {TABLE.rows:,}", figures, "DuckDB")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        main(Path(folder))
