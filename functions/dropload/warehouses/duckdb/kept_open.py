"""Keeping a DuckDB file open from one commit to the next, since opening and closing it handle every table in it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock, Timer

from dropload.core.disk import sync_folder
from dropload.core.errors import Outage
from dropload.warehouses.duckdb.file import CATALOG, POLL_SECONDS, SESSION, Connection, DatabaseFile, as_outages

OPEN_SECONDS = 0.5
_FREE_SECONDS = 2 * POLL_SECONDS  # Whoever waits for the file tries again within this time.


class KeptOpen:
    """Lends connections for commits. A timer closes the file, so that others get their turn whatever the run does."""

    def __init__(self, file: DatabaseFile) -> None:
        self._file = file
        self._in_use = Lock()
        self._turn = ExitStack()
        self._open: Connection | None = None
        self._free_until = 0.0

    @contextmanager
    def committing(self, wait: float | None) -> Iterator[Connection]:
        with self._in_use:
            try:
                with as_outages(self._file.path), (self._open or self._take_turn(wait)).cursor() as db:
                    db.execute(f"{SESSION}; USE {CATALOG}")
                    yield db
                    # DuckDB has synced the commit to its write-ahead log, which may be a new file.
                    sync_folder(self._file.path.resolve().parent)
            except BaseException:
                self._end_turn()
                raise

    def close(self) -> None:
        with self._in_use:
            self._end_turn()

    def close_if_idle(self) -> None:
        """Spare this process's next call the wait for the timer."""
        if not self._in_use.locked():
            self.close()

    def _take_turn(self, wait: float | None) -> Connection:
        time.sleep(max(0.0, self._free_until - time.monotonic()))
        self._open = self._turn.enter_context(self._file.writing(wait))
        timer = Timer(OPEN_SECONDS, self._give_way)
        timer.start()
        self._turn.callback(timer.cancel)
        return self._open

    def _give_way(self) -> None:
        with self._in_use:
            self._end_turn()
            self._free_until = time.monotonic() + _FREE_SECONDS

    def _end_turn(self) -> None:
        self._open = None
        with suppress(Outage):  # The commits are safe in the log, which the next to open the file applies.
            self._turn.close()
