"""Start local-bigquery with its tables in memory, and with a `POST /empty` that deletes all that it holds.

The stand-in's own Python runs this file. Each of local-bigquery's calls lists every table that it has, several times,
so the tables of earlier tests would make later tests many times slower. Its bookkeeping costs more than the SQL of a
test, so look-ups are remembered until the next write, and jobs are kept in a dictionary.
"""

import gc
import logging
import re
import sys

from local_bigquery import app, cli
from local_bigquery.engine import database
from local_bigquery.jobs import store
from local_bigquery.models import Job

# DuckDB would search the path for pandas again for every parameter.
sys.modules["pandas"] = None

_LOOK_UP = re.compile(r"SELECT .* FROM (emulator\.\w+|duckdb_(?:tables|columns|schemas)\(\))")
_RECORDS_WRITTEN = re.compile(r"(?:INSERT OR REPLACE INTO|DELETE FROM) (emulator\.\w+) ")
_WRITES_NO_TABLE = re.compile(r'(SELECT|USE|UPDATE temp\.main\."__variable)')
_answers = {}  # A table of records, or "catalog" -> a look-up and its parameters -> the rows.
_jobs = {}
_connection = database.connection


class Watched:
    """A connection or cursor whose statements make the look-ups that they may affect be asked again."""

    def __init__(self, real):
        self._real = real

    def __getattr__(self, name):
        return getattr(self._real, name)

    def cursor(self):
        return Watched(self._real.cursor())

    def execute(self, sql, parameters=None):
        try:
            return self._real.execute(sql, parameters)
        finally:
            if records := _RECORDS_WRITTEN.match(sql):
                _answers.pop(records[1], None)
            elif not _WRITES_NO_TABLE.match(sql):
                _answers.pop("catalog", None)


def fetch(sql, parameters=None):
    source = _LOOK_UP.match(sql)
    known = _answers.setdefault("catalog" if "(" in source[1] else source[1], {}) if source else {}
    if (question := (sql, repr(parameters))) not in known:
        with database.cursor() as cursor:
            known[question] = cursor.execute(sql, parameters).fetchall()
    return list(known[question])


def save_job(job):
    _jobs[job.jobReference.projectId, job.jobReference.jobId] = job.dump()
    return job


def load_job(project, job_id):
    return Job.model_validate(_jobs[project, job_id]) if (project, job_id) in _jobs else None


def list_jobs(*filters, **named_filters):
    """Hand the jobs to local-bigquery's own store, which knows how to filter and order them."""
    for key in list(_jobs):
        _save_in_duckdb(load_job(*key))
    return _list_from_duckdb(*filters, **named_filters)


def attach_in_memory(connection, project):
    """Use plain DuckDB in place of DuckLake, which reads its whole catalog again after every new table."""
    connection.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {database.quote(project)}")
    database._attached.add(project)


@app.post("/empty")
def empty():
    for name in ["emulator", *database._attached]:
        database.execute(f"DETACH {database.quote(name)}")
    for held in (database._attached, _answers, _jobs):
        held.clear()
    database.execute(f"SET threads = 1; ATTACH ':memory:' AS emulator; {database.EMULATOR_SCHEMA}")


_save_in_duckdb, _list_from_duckdb, _fetch = store.save, store.list_, database.fetch
store.save, store.load, store.list_ = save_job, load_job, list_jobs
for name, module in list(sys.modules.items()):
    if name.startswith("local_bigquery.") and getattr(module, "fetch", None) is _fetch:
        module.fetch = fetch
database.connection = lambda: Watched(_connection())
database._attach = attach_in_memory
database.projects = lambda: sorted(database._attached)
logging.disable(logging.INFO)
gc.freeze()
gc.set_threshold(20_000)
cli.main()
