"""Load a folder's CSV files into DuckDB with dlt's Arrow reader: load_with_dlt.py FOLDER DATABASE.

It runs in the peers' environment.
"""

import sys
import tempfile
from pathlib import Path

import dlt
from dlt.sources.filesystem import filesystem, read_csv_duckdb

if __name__ == "__main__":
    folder, database = sys.argv[1:]
    rows = filesystem(bucket_url=folder, file_glob="*.csv") | read_csv_duckdb(chunk_size=100_000, use_pyarrow=True)
    with tempfile.TemporaryDirectory(dir=Path(database).parent) as state:
        warehouse = dlt.destinations.duckdb(database)
        pipeline = dlt.pipeline("bench", pipelines_dir=state, destination=warehouse, dataset_name="main")
        pipeline.run(rows.with_name("t"), loader_file_format="parquet")
