"""A warehouse in memory: the DuckDB adapter's own logic, on an engine that is started once and then reused."""

import tempfile
import weakref
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Lock

import duckdb

from dropload.core.errors import Outage
from dropload.warehouses.duckdb.file import CATALOG, SESSION, literal, quoted
from dropload.warehouses.duckdb.warehouse import DuckDBWarehouse
from dropload.warehouses.port import StillRunning

_OURS = f"WHERE database_name = '{CATALOG}' AND NOT internal"
_idle_engines = []


class MemoryWarehouse(DuckDBWarehouse):
    def __init__(self, bucket):
        super().__init__(Path("memory"), bucket)
        self._turn = Lock()
        self._engine = _empty_engine()
        weakref.finalize(self, _idle_engines.append, self._engine)

    def copy(self, bucket):
        """Another warehouse with the same tables, views and record of commits."""
        other = MemoryWarehouse(bucket)
        with self._reading() as source, other._writing() as target:
            for (schema,) in source.execute(f"SELECT schema_name FROM duckdb_schemas() {_OURS}").fetchall():
                target.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(schema)}")
            tables = source.execute(f"SELECT schema_name, table_name, comment, sql FROM duckdb_tables() {_OURS}")
            for schema, name, comment, definition in tables.fetchall():
                path = f"{quoted(schema)}.{quoted(name)}"
                target.execute(definition)
                target.from_arrow(source.sql(f"FROM {path}").to_arrow_table()).insert_into(path)
                if comment:
                    target.execute(f"COMMENT ON TABLE {path} IS {literal(comment)}")
            for (definition,) in source.execute(f"SELECT sql FROM duckdb_views() {_OURS} ORDER BY view_oid").fetchall():
                target.execute(definition)
        return other

    def contents(self):
        """Return every table's definition and rows as text, leaving out only when each commit was made."""
        with self._reading() as db:
            tables = db.execute(f"SELECT schema_name, table_name, comment, sql FROM duckdb_tables() {_OURS}").fetchall()
            found = db.execute(f"SELECT sql FROM duckdb_views() {_OURS}").fetchall()
            for schema, name, *definition in tables:
                columns = "* EXCLUDE (made)" if (schema, name) == ("_dropload", "commits") else "*"
                rows = f"SELECT {columns} FROM {quoted(schema)}.{quoted(name)}"
                found.append((*definition, db.execute(f"SELECT _row::VARCHAR FROM ({rows}) AS _row").fetchall()))
        return tuple(sorted(map(repr, found)))

    def keeping_open(self):
        """Do nothing, since there is no file."""
        return nullcontext()

    def purge_deleted(self):
        """Do nothing, since there is no file."""

    @contextmanager
    def _reading(self, wait=None):
        with self._writing() as db:
            db.execute("BEGIN TRANSACTION READ ONLY")
            yield db

    @contextmanager
    def _writing(self, wait=None):
        """Each call has a connection of its own, whose temporary tables and open transaction end with it."""
        if not self._turn.acquire(timeout=-1 if wait is None else max(wait, 0)):
            raise StillRunning("Another dropload run is still using the warehouse.")
        try:
            with self._engine.cursor() as db:
                db.execute(f"USE {CATALOG}")
                yield db
        except (OSError, duckdb.Error) as error:
            raise Outage(f"The warehouse cannot be used: {error}") from error
        finally:
            self._turn.release()


def _empty_engine():
    """Starting one takes as long as several commits, and emptying one almost no time."""
    try:
        engine = _idle_engines.pop()
    except IndexError:
        engine = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        engine.execute(SESSION.replace("SET ", "SET GLOBAL ").replace("GLOBAL enable_progress", "enable_progress"))
        # Users' SQL turns external access off for good, and staged files must still be read after that.
        engine.execute("SET allowed_directories = [?]", [tempfile.gettempdir()])
        engine.execute("SET enable_external_access = false")
    return engine.execute(f"DETACH DATABASE IF EXISTS {CATALOG}; ATTACH ':memory:' AS {CATALOG}")
