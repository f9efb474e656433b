"""Taking turns at a DuckDB file. Its lock is held for as long as a connection is lent."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import duckdb
from filelock import FileLock, Timeout

from dropload.core.errors import Outage
from dropload.warehouses.port import StillRunning

# The file is attached under this name, because under its own it could be mistaken for a schema.
CATALOG = "_dropload_file"
# As in BigQuery, a division by zero is an error, not infinity.
SESSION = "SET TimeZone = 'UTC'; SET ieee_floating_point_ops = false; SET enable_progress_bar = false"
MIB_PER_THREAD = 160
OTHER_PROGRAM_SECONDS = 10.0
_QUEUE_SECONDS = 3600.0
POLL_SECONDS = 0.02

T = TypeVar("T")
Connection = duckdb.DuckDBPyConnection
# What DuckDB raises when the machine is at fault, not the SQL or the rows.
FAULTS = (duckdb.OperationalError, duckdb.InternalError, duckdb.FatalException, duckdb.InterruptException)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def in_limited_memory(db: Connection, work: Callable[[], T]) -> T:
    """Have DuckDB spill to disk early. Work that cannot, as with huge rows, is done again under DuckDB's own limit."""
    [(wanted, limit)] = db.execute(
        f"SELECT greatest(current_setting('threads'), 2) * {MIB_PER_THREAD << 20}, "
        "parse_formatted_bytes(current_setting('memory_limit'))"
    ).fetchall()
    if wanted < limit:
        db.execute(f"SET memory_limit = '{wanted}B'")
    db.execute("SET disable_parquet_prefetching = true")
    try:
        return work()
    except (duckdb.OutOfMemoryException, duckdb.IOException, duckdb.TransactionException):
        # The last two: there is nowhere to spill, or memory ran out in COMMIT. Other causes simply come again.
        with suppress(duckdb.TransactionException):
            db.execute("ROLLBACK")
    db.execute("RESET memory_limit")
    return work()


class DatabaseFile:
    """Lends connections. Starting an engine takes as long as a small commit, so an idle one is kept for the next."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._spill = Path(f"{path}.tmp")
        self._idle: list[Connection] = []

    @contextmanager
    def reading(self, wait: float | None = None) -> Iterator[Connection]:
        """Lend a read-only connection. Where the file does not exist, the database is empty."""
        path = self.path
        with as_outages(path), ExitStack() as held:
            exists = path.exists()
            if exists:
                with suppress(OSError):  # a reader need not be able to write to the folder
                    held.enter_context(_turn(path, wait))
            db = held.enter_context(self._connection())
            if exists and path.exists():
                _attach(db, path, "(READ_ONLY)")
            yield db

    @contextmanager
    def writing(self, wait: float | None = None) -> Iterator[Connection]:
        path = self.path
        with as_outages(path), _turn(path, wait), self._connection() as db:
            if not path.exists():
                _create(db, path)
            _attach(db, path)
            yield db

    def remove_spilled_rows(self) -> None:
        """Delete what a killed process had spilled to disk. Call it only at the start of a turn at writing."""
        for spilled in self._spill.glob("duckdb_temp_*"):
            spilled.unlink()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            engine = self._idle.pop()
        except IndexError:
            config = {"autoinstall_known_extensions": False, "temp_directory": str(self._spill)}
            engine = duckdb.connect(config=config)  # type: ignore[arg-type]
        with ExitStack() as closing:
            closing.enter_context(engine)
            with engine.cursor() as db:
                db.execute(SESSION)
                yield db
            # Users' SQL shuts an engine off from files for good. One that has spilled clears the folder as it closes,
            # which must be before another process takes its turn.
            [(reaches_files,)] = engine.execute("SELECT current_setting('enable_external_access')").fetchall()
            if reaches_files and not self._spill.exists():
                engine.execute(f"DETACH DATABASE IF EXISTS {CATALOG}; RESET memory_limit")
                closing.pop_all()
                self._idle.append(engine)


@contextmanager
def _turn(path: Path, wait: float | None) -> Iterator[None]:
    """Queue dropload's own threads and processes. The system frees the lock of a killed one."""
    seconds = _QUEUE_SECONDS if wait is None else max(wait, 0)
    try:
        turn = FileLock(f"{path}.lock", thread_local=False).acquire(seconds, POLL_SECONDS)
    except Timeout:
        raise StillRunning(f"Another dropload run is still using {path}.") from None
    with turn:
        yield


def _create(db: Connection, path: Path) -> None:
    """Create the file by renaming, because a kill must not leave half a header under the real name."""
    fresh = Path(f"{path}.new")
    fresh.unlink(missing_ok=True)
    Path(f"{path}.wal").unlink(missing_ok=True)
    db.execute(f"ATTACH {literal(str(fresh))} AS fresh (TYPE duckdb); DETACH fresh")
    fresh.replace(path)


def _attach(db: Connection, path: Path, options: str = "") -> None:
    deadline = time.monotonic() + OTHER_PROGRAM_SECONDS
    while True:
        try:
            db.execute(f"ATTACH {literal(os.fspath(path))} AS {CATALOG} {options}; USE {CATALOG}")
            return
        except duckdb.Error as error:
            locked = isinstance(error, duckdb.ResourceInUseException) or "lock on file" in str(error)
            if not locked:
                raise Outage(f"The warehouse {path} cannot be opened: {error}") from error
            if time.monotonic() > deadline:
                raise Outage(f"Another program has {path} open. Close it there. {error}") from error
        time.sleep(POLL_SECONDS * 5)


@contextmanager
def as_outages(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.Error) as error:
        raise Outage(f"The warehouse {path} cannot be used: {error}") from error
