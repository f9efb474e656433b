"""Versioned JSON documents under `_dropload/` in the bucket, changed by compare-and-swap."""

import logging
import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Concatenate, Generic, ParamSpec, TypeVar

import msgspec
from msgspec import field
from xxhash import xxh3_64_hexdigest

from dropload.buckets.port import STATE, Bucket, PreconditionFailed
from dropload.core.errors import ConfigError, Outage
from dropload.core.logs import log

FORMAT = 3  # `migrations/` brings earlier formats up to this one.
DAMAGED = f"{STATE}damaged/"  # what a rebuilt document held, kept for an operator to look at
_SWAP_TRIES = 60
# The documents that are safe to delete. A damaged one reads as if it were absent, and its next change replaces it.
_REBUILDABLE = (
    "console/",
    "failures/",
    "history/",
    "journals/jobs.json",
    "journals/operators.json",
    "looks.json",
    "metrics.json",
)

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


class Conflict(Exception):
    """A transition found that its precondition does not hold, and changed nothing."""


class DamagedState(ConfigError):
    """A document that cannot be rebuilt is unreadable. Whatever needs it waits, however long, and never fails."""

    @classmethod
    def at(cls, place: str, error: Exception) -> "DamagedState":
        return cls(f"{place} is damaged ({error}). Restore it from an earlier version or a backup.")


class _Envelope(msgspec.Struct):
    format: int = field(name="format")
    data: msgspec.Raw = field(name="data")
    # Some buckets derive an object's version from its content, so no two writes may be equal.
    write_id: str = field(name="write_id", default="")


class Document(Generic[T]):
    """One JSON document in the bucket. `kind()` is its value before the first write."""

    def __init__(self, bucket: Bucket, path: str, kind: type[T]) -> None:
        self._bucket = bucket
        self._name = f"{STATE}{path}.json"
        self._kind = kind
        self._damaged: tuple[bytes, str] | None = None  # what was last read as absent because it is damaged
        self._known: tuple[bytes, str] | None = None  # the content and version last read or written

    def read(self) -> T:
        found = self._known = self._bucket.get(self._name)
        return self._decode(found)

    def last_known(self) -> T:
        """Return the value that this object last read or wrote, which another run may have changed since."""
        return self._decode(self._known) if self._known else self.read()

    def update(self, transition: Callable[Concatenate[T, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Let `transition` alter the latest value in place, and store that.

        It runs again if another writer came first, so it must do no I/O and change nothing but the value.
        """
        if known := self._known:
            # A swap that succeeds proves that the known value was the latest. Any other result proves nothing.
            with suppress(PreconditionFailed, Conflict):
                answer, swapped = self._swap(known, lambda value: transition(value, *args, **kwargs))
                if swapped:
                    return answer
        for attempt in range(_SWAP_TRIES):
            found = self._known = self._bucket.get(self._name)
            try:
                return self._swap(found, lambda value: transition(value, *args, **kwargs))[0]
            except PreconditionFailed:
                time.sleep(random.uniform(0, min(2.0, 0.01 * 2**attempt)))
        raise Outage(f"Too many runs are writing {self._name} at once.")

    def create(self, value: T) -> None:
        """Store the value unless the document exists."""
        try:
            self._bucket.put(self._name, wrap(msgspec.json.encode(value)), replacing=None)
        except PreconditionFailed:
            return

    def delete(self) -> None:
        self._known = None
        if stored := self._bucket.find(self._name):
            self._bucket.delete(stored)

    def _swap(self, found: tuple[bytes, str] | None, transition: Callable[[T], R]) -> tuple[R, bool]:
        value = self._decode(found)
        before = msgspec.json.encode(value)
        answer = transition(value)
        after = msgspec.json.encode(value)
        if found and found is self._damaged:
            self._keep_damaged(*found)
        elif after == before:
            return answer, False
        content, self._known = wrap(after), None
        self._known = content, self._bucket.put(self._name, content, replacing=found[1] if found else None)
        return answer, True

    def _decode(self, found: tuple[bytes, str] | None) -> T:
        if not found:
            return self._kind()
        place = self._bucket.locate(self._name)
        try:
            envelope = msgspec.json.decode(found[0], type=_Envelope)
            if envelope.format > FORMAT:
                raise ConfigError(
                    f"{place} has state format {envelope.format}, and this dropload reads up to {FORMAT}. "
                    "Upgrade dropload."
                )
            return msgspec.json.decode(envelope.data, type=self._kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if not self._name.removeprefix(STATE).startswith(_REBUILDABLE):
                raise DamagedState.at(place, error) from None
            cause = f"{place} is damaged ({error})."
        if found != self._damaged:
            log(logging.WARNING, f"{cause} It is passed over.", event="damaged-state")
        self._damaged = found
        return self._kind()

    def _keep_damaged(self, content: bytes, version: str) -> None:
        name = f"{DAMAGED}{self._name.removeprefix(STATE)}.{xxh3_64_hexdigest(version.encode())}"
        with suppress(PreconditionFailed):
            self._bucket.put(name, content, replacing=None)


def paths_under(bucket: Bucket, folder: str) -> Iterator[str]:
    """Yield the paths of the documents in a folder of the state, in name order."""
    for stored in bucket.under(f"{STATE}{folder}/"):
        if stored.name.endswith(".json"):
            yield stored.name.removeprefix(STATE).removesuffix(".json")


def wrap(data: bytes) -> bytes:
    """Return the stored form of a document's JSON, in today's format."""
    return msgspec.json.encode(_Envelope(FORMAT, msgspec.Raw(data), secrets.token_hex(8)))
