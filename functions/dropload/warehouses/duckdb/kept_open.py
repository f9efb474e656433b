"""Keeping a DuckDB file open from one call to the next, since opening and closing it handle every table in it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock, Timer

from dropload.core.disk import sync_folder
from dropload.core.errors import Outage
from dropload.warehouses.duckdb.file import CATALOG, POLL_SECONDS, SESSION, Connection, DatabaseFile, as_outages

WRITING_SECONDS = 1.0
READING_SECONDS = 0.25  # `status` waits only half a second for the file.
_FREE_SECONDS = 2 * POLL_SECONDS  # Whoever waits for the file tries again within this time.


class KeptOpen:
    """Lends connections to one thread. A timer closes the file, so others get their turn even if it stalls."""

    def __init__(self, file: DatabaseFile) -> None:
        self._file = file
        self._in_use = Lock()  # The timer waits for the call in hand.
        self._turn = ExitStack()
        self._open: Connection | None = None
        self._is_writable = False
        self._free_until = 0.0

    @contextmanager
    def connection(self, wait: float | None, *, writes: bool) -> Iterator[Connection]:
        with self._in_use:
            if writes and not self._is_writable:
                self._end_turn()
            try:
                with as_outages(self._file.path), (self._open or self._take_turn(wait, writes)).cursor() as db:
                    db.execute(f"{SESSION}; USE {CATALOG}")
                    yield db
                    if writes:  # DuckDB has synced the commit to its write-ahead log, which may be a new file.
                        sync_folder(self._file.path.resolve().parent)
            except BaseException:
                self._end_turn()
                raise

    def close(self) -> None:
        with self._in_use:
            self._end_turn()

    def _take_turn(self, wait: float | None, writes: bool) -> Connection:
        time.sleep(max(0.0, self._free_until - time.monotonic()))
        self._open = self._turn.enter_context(self._file.writing(wait) if writes else self._file.reading(wait))
        self._is_writable = writes
        timer = Timer(WRITING_SECONDS if writes else READING_SECONDS, self._give_way)
        timer.start()
        self._turn.callback(timer.cancel)
        return self._open

    def _give_way(self) -> None:
        with self._in_use:
            self._end_turn()
            self._free_until = time.monotonic() + _FREE_SECONDS

    def _end_turn(self) -> None:
        self._open, self._is_writable = None, False
        with suppress(Outage):  # The commits are safe in the log, which the next to open the file applies.
            self._turn.close()
