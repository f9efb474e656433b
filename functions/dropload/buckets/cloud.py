"""What the cloud buckets share: a prefix, and the marks by which they know their own writes."""

import hashlib
import secrets
from collections.abc import Mapping

from dropload.buckets.port import ObjectVersion, PreconditionFailed
from dropload.core.errors import ConfigError, Outage

CONNECTIONS = 64
"""For 32 threads, some of them reading ahead."""

ORIGIN = "dropload-origin"
_WRITE = "dropload-write"
_REPLACED = "dropload-replaced"

# Both services allow a name 1,024 bytes, and the longest archive name takes the rest.
_LONGEST_PREFIX = 256


def as_folder(prefix: str) -> str:
    folder = prefix.strip("/")
    if len(folder.encode()) > _LONGEST_PREFIX:
        raise ConfigError(f"bucket: The prefix leaves no room for file names. Keep it to {_LONGEST_PREFIX} bytes.")
    if folder and {"", ".", ".."} & set(folder.split("/")):
        raise ConfigError("bucket: The prefix cannot hold '//', '/./' or '/../'.")
    return f"{folder}/" if folder else ""


def is_placeholder(key: str) -> bool:
    """Return whether the key names one of the empty objects that consoles and Hadoop make for folders."""
    return key.endswith(("/", "_$folder$"))


def origin_of(stored: ObjectVersion) -> str:
    return hashlib.sha256(f"{stored.name}\0{stored.version}".encode()).hexdigest()[:32]


def marked_as_copy(metadata: Mapping[str, str], stored: ObjectVersion, limit: int) -> dict[str, str]:
    """Return the sender's metadata and the copy's origin, or the origin alone if both would pass the limit."""
    origin = {ORIGIN: origin_of(stored)}
    both = {key: value for key, value in metadata.items() if key not in (_WRITE, _REPLACED)} | origin
    return both if sum(len(f"{key}{value}".encode()) for key, value in both.items()) <= limit else origin


class Swap:
    """One compare-and-swap. Its marks on the object tell what became of a try whose reply was lost."""

    def __init__(self, name: str, replacing: str | None) -> None:
        self._name = name
        self.marks = {_WRITE: secrets.token_hex(8), _REPLACED: replacing or "nothing"}

    def require_won(self, live_metadata: Mapping[str, str] | None) -> None:
        """Judge by the live object, if there is one, after a retry's condition has failed."""
        if live_metadata is not None:
            if live_metadata.get(_WRITE) == self.marks[_WRITE]:
                return
            if live_metadata.get(_REPLACED, self.marks[_REPLACED]) == self.marks[_REPLACED]:
                raise PreconditionFailed(self._name)
        # PreconditionFailed would promise that the write had no effect, and the caller would apply its change twice.
        raise Outage(f"The reply to a write of {self._name} was lost, and another run has changed it since.")
