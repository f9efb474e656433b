"""Start local-bigquery with its catalog in memory, and with a `POST /empty` that deletes all that it holds.

The stand-in's own Python runs this file. Each of local-bigquery's calls lists every table that it has, several times,
so the tables of earlier tests would make later tests many times slower.
"""

import sys

from local_bigquery import app, cli
from local_bigquery.engine import database
from local_bigquery.settings import settings

# DuckDB would search the path for pandas again for every parameter.
sys.modules["pandas"] = None


def attach_in_memory(connection, project):
    options = f"DATA_PATH '{settings.data_dir / project}/', DATA_INLINING_ROW_LIMIT 0"
    connection.execute(f"ATTACH IF NOT EXISTS 'ducklake::memory:' AS {database.quote(project)} ({options})")
    database._attached.add(project)


@app.post("/empty")
def empty():
    for name in ["emulator", *database.projects()]:
        database.execute(f"DETACH {database.quote(name)}")
    database._attached.clear()
    database.execute(f"SET threads = 1; ATTACH ':memory:' AS emulator; {database.EMULATOR_SCHEMA}")


database._attach = attach_in_memory
cli.main()
