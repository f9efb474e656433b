"""What the pages read, shared by the server's threads."""

import heapq
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, cast

from flask import current_app

from dropload.buckets.port import STATE
from dropload.core.parallel import THREADS, in_parallel
from dropload.core.plan import Table
from dropload.pipeline.context import Deployment
from dropload.state.history import Record, read_record
from dropload.warehouses.port import Warehouse

_RECORDS_REMEMBERED = 50_000
_LONGEST_STRETCH_SECONDS = 0.5
_GAP_SECONDS = 0.1  # several of the polls of a load that waits for the file
_CONFIG_LIFETIME_SECONDS = 60
_HISTORY = f"{STATE}history/"


class _Stored(NamedTuple):
    """A history record in a listing."""

    id: str
    name: str
    version: str


class Site:
    """Calls `deploy` again when the file at `config_path` changes, or every minute if that is in a bucket."""

    def __init__(self, deploy: Callable[[], Deployment], config_path: str | Path) -> None:
        self._deploy = deploy
        self.config_path = str(config_path)
        self._turns = _Turns()
        self._reloading = Lock()
        self._bucket_address: str | None = None
        self._load()

    @property
    def deployment(self) -> Deployment:
        with self._reloading:
            if self._stamp != self._config_stamp():
                self._load()
            return self._deployment

    def records(self, names: Iterable[str], after: str = "") -> Iterator[Record]:
        """Yield the named integrations' or jobs' records after this id, newest first. Each is fetched once."""
        listings = (self._stored(f"{name}/") for name in names)
        later = (stored for stored in heapq.merge(*listings) if stored.id > after)
        while page := list(islice(later, THREADS)):
            yield from filter(None, in_parallel(self._record, page))

    def names_in_history(self) -> list[str]:
        """List all the history to find its names, including those that have left the config."""
        return list(dict.fromkeys(stored.name for stored in self._stored("")))

    def _stored(self, folder: str) -> Iterator[_Stored]:
        for stored in self.deployment.bucket.under(_HISTORY + folder):
            name, _, file = stored.name.removeprefix(_HISTORY).rpartition("/")
            if name and file.endswith(".json"):
                yield _Stored(file.removesuffix(".json"), name, stored.version)

    def _load(self) -> None:
        stamp, deployment = self._config_stamp(), self._deploy()
        if "://" not in deployment.config.warehouse:
            deployment = replace(deployment, warehouse=cast(Warehouse, _Yielding(deployment.warehouse, self._turns)))

        @lru_cache(_RECORDS_REMEMBERED)
        def record(stored: _Stored) -> Record | None:
            return read_record(deployment.bucket, stored.name, stored.id)

        if deployment.config.bucket != self._bucket_address:  # Otherwise the records that were fetched still hold.
            self._bucket_address, self._record = deployment.config.bucket, record
        self._stamp, self._deployment = stamp, deployment

    def _config_stamp(self) -> object:
        if "://" in self.config_path:
            return time.monotonic() // _CONFIG_LIFETIME_SECONDS
        try:
            found = Path(self.config_path).stat()
        except OSError:
            return None
        return found.st_mtime_ns, found.st_size


def current_site() -> Site:
    site: Site = current_app.extensions["dropload"]
    return site


class _Turns:
    """A DuckDB file's lock has no queue. Readers go one at a time and leave gaps, so that a load always gets in."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._began = self._ended = time.monotonic() - _GAP_SECONDS

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._lock:
            if self._ended - self._began >= _LONGEST_STRETCH_SECONDS:
                time.sleep(max(0.0, self._ended + _GAP_SECONDS - time.monotonic()))
                self._began = time.monotonic()
            elif time.monotonic() - self._ended >= _GAP_SECONDS:
                self._began = time.monotonic()
            try:
                yield
            finally:
                self._ended = time.monotonic()


class _Yielding:
    """The half of a warehouse that reads."""

    def __init__(self, warehouse: Warehouse, turns: _Turns) -> None:
        self._warehouse = warehouse
        self._turns = turns

    def identity(self, table: Table) -> str | None:
        with self._turns.take():
            return self._warehouse.identity(table)

    def row_count(self, table: Table, *, wait: float | None = None) -> int | None:
        with self._turns.take():
            return self._warehouse.row_count(table, wait=wait)

    def revision(self, table: Table) -> str | None:
        with self._turns.take():
            return self._warehouse.revision(table)

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
        with self._turns.take():
            return self._warehouse.query(sql, parameters)
