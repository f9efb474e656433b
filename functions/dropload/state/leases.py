"""Leases, which keep two runs from doing the same work.

A lease is a record in the document that it guards, so every change is fenced by it. Any run may remove the lease of
one that seems dead. A wrong guess wastes work and does no more.
"""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime, timedelta
from pathlib import Path
from threading import Event, Lock, Thread
from typing import ClassVar, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, Self, TypeVar

from filelock import FileLock, Timeout

from dropload.buckets.port import Bucket
from dropload.core.clock import Clock
from dropload.core.errors import Outage
from dropload.state.documents import Conflict, DamagedState, Document

DURATION = timedelta(minutes=20)
HEARTBEAT_SECONDS = DURATION.total_seconds() / 4
_POLL_SECONDS = 0.5

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


class LeaseLost(Conflict):
    """Another run has the lease, or took this one for dead and has its work now."""


class Host(Protocol):
    """What a lease needs of the deployment."""

    @property
    def bucket(self) -> Bucket: ...

    @property
    def clock(self) -> Clock: ...

    @property
    def lock_folder(self) -> Path: ...


class _Stale(NamedTuple):
    """A lease that may be removed, provided that it has not been extended since it was judged."""

    token: str
    until: datetime
    crashed: bool


class Lease(ABC, Generic[T]):
    """One run's hold on a table, a job or the refresh of metrics. A subclass says where in its document it is kept."""

    evicts_stalled: ClassVar[bool] = True
    """Whether to remove an expired lease whose process still exists, and may yet go on."""

    has_heartbeat: ClassVar[bool] = False
    """Whether a thread extends it. Otherwise the work calls `keep_alive`."""

    def __init__(self, host: Host, document: Document[T]) -> None:
        self.document = document
        self.token = secrets.token_hex(8)
        self._clock = host.clock
        self._locks = _ProcessLocks(host.lock_folder)
        self._extended = host.clock()
        self._extending = Lock()
        self._released = False

    @abstractmethod
    def _holders(self, value: T) -> Mapping[str, datetime]:
        """Return when each lease expires, by its token."""

    @abstractmethod
    def _grant(self, value: T, now: datetime) -> None:
        """Record this lease, or extend it, until `now + DURATION`."""

    @abstractmethod
    def _revoke(self, value: T, token: str, *, crashed: bool) -> None:
        """Remove a lease, and count the crash against the work that it had."""

    @contextmanager
    def acquire(self, *, exclusive: bool = True, wait: float = 0) -> Iterator[Self]:
        """Hold the lease. If `exclusive`, raises LeaseLost when another run still has one after `wait` seconds.

        An exception other than Outage, DamagedState or LeaseLost leaves the record in place, and so counts as a crash.
        """
        with self._locks.hold(self.token):
            self._take(exclusive, time.monotonic() + wait)
            try:
                with self._heartbeat() if self.has_heartbeat else nullcontext():
                    yield self
            except (Outage, DamagedState, LeaseLost):
                self.release()
                raise
            self.release()

    def read(self) -> T:
        """Read the document, or raise LeaseLost."""
        return self._fenced(self.document.read())

    def update(self, transition: Callable[Concatenate[T, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Change the document and extend the lease. Raises LeaseLost."""
        now = self._clock()

        def fenced(value: T) -> R:
            self._grant(self._fenced(value), now)
            return transition(value, *args, **kwargs)

        answer = self.document.update(fenced)
        self._extended = now
        return answer

    def keep_alive(self) -> None:
        """Extend the lease if a quarter of it has passed. Cheap enough to call for every block read."""
        with self._extending:
            if self._clock() - self._extended > DURATION / 4:
                self.update(lambda value: None)

    def release(self, last_change: Callable[[T], None] | None = None) -> None:
        """Give the lease up. A `last_change` goes into the same swap, and raises LeaseLost if it comes too late."""

        def give_up(value: T) -> None:
            if last_change:
                last_change(self._fenced(value))
            if self.token in self._holders(value):
                self._revoke(value, self.token, crashed=False)

        if not self._released:
            self.document.update(give_up)
            self._released = True
            self._locks.forget(self.token)

    def evict_stale(self, seen: T, *, store: bool = True) -> None:
        """Remove the leases of dead runs from `seen`, an earlier reading of the document, and from the stored one."""
        stale = self._stale_in(seen)
        self._evict(seen, stale)
        if stale and store:
            self._forget(self.document.update(self._evict, stale))

    def _take(self, exclusive: bool, give_up_at: float) -> None:
        def take(value: T, stale: Sequence[_Stale], now: datetime) -> tuple[bool, list[str]]:
            evicted = self._evict(value, stale)
            free = not (exclusive and self._holders(value).keys() - {self.token})
            if free:
                self._grant(value, now)
            return free, evicted

        while True:
            granted, evicted = self.document.update(take, self._stale_in(self.document.read()), self._clock())
            self._forget(evicted)
            if granted:
                return
            if time.monotonic() >= give_up_at:
                self._locks.forget(self.token)
                raise LeaseLost
            time.sleep(_POLL_SECONDS)

    def _stale_in(self, value: T) -> list[_Stale]:
        now, stale = self._clock(), []
        for token, until in self._holders(value).items():
            running = self._locks.is_running(token)
            if running is False or (now >= until and (running is None or self.evicts_stalled)):
                stale.append(_Stale(token, until, crashed=not running))
        return stale

    def _evict(self, value: T, stale: Sequence[_Stale]) -> list[str]:
        unchanged = [holder for holder in stale if self._holders(value).get(holder.token) == holder.until]
        for holder in unchanged:
            self._revoke(value, holder.token, crashed=holder.crashed)
        return [holder.token for holder in unchanged]

    def _forget(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            self._locks.forget(token)

    def _fenced(self, value: T) -> T:
        if self.token not in self._holders(value):
            raise LeaseLost
        return value

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        over = Event()

        def beat() -> None:
            while not over.wait(HEARTBEAT_SECONDS):
                with suppress(Outage, LeaseLost):  # the work finds out at its next call
                    self.update(lambda value: None)

        thread = Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


class _ProcessLocks:
    """File locks that show at once whether a run on this machine has died: the system frees a killed one's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def hold(self, token: str) -> Iterator[None]:
        """Call `forget` once no stored state names the token."""
        lock = self._lock(token)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
            (self._folder / token).touch()
        except OSError as error:
            raise Outage(f"Cannot write a lock file: {error}") from error
        try:
            yield
        finally:
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)

    def is_running(self, token: str) -> bool | None:
        """Return whether the run with this token is alive, or None for a run on another machine."""
        if not (self._folder / token).exists():
            return None
        try:
            with self._lock(token):
                return False
        except Timeout:
            return True

    def forget(self, token: str) -> None:
        (self._folder / token).unlink(missing_ok=True)
        (self._folder / f"{token}.lock").unlink(missing_ok=True)

    def _lock(self, token: str) -> FileLock:
        return FileLock(self._folder / f"{token}.lock", timeout=0, thread_local=False)
