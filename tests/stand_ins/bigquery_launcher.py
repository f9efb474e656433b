"""Start local-bigquery with its tables in memory, and with a `POST /empty` that deletes all that it holds.

The stand-in's own Python runs this file. Each of local-bigquery's calls lists every table that it has, several times,
so the tables of earlier tests would make later tests many times slower.
"""

import sys

from local_bigquery import app, cli
from local_bigquery.engine import database

# DuckDB would search the path for pandas again for every parameter.
sys.modules["pandas"] = None


def attach_in_memory(connection, project):
    """Use plain DuckDB in place of DuckLake, which reads its whole catalog again after every new table."""
    connection.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {database.quote(project)}")
    database._attached.add(project)


@app.post("/empty")
def empty():
    for name in ["emulator", *database._attached]:
        database.execute(f"DETACH {database.quote(name)}")
    database._attached.clear()
    database.execute(f"SET threads = 1; ATTACH ':memory:' AS emulator; {database.EMULATOR_SCHEMA}")


database._attach = attach_in_memory
database.projects = lambda: sorted(database._attached)
cli.main()
