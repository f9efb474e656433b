"""The bucket port. Names are relative to the bucket's prefix and use `/`. Any call may raise `Outage`.

Adapters are thread-safe. tests/buckets/test_contract.py holds each of them to this page.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from typing import BinaryIO, Protocol

from msgspec import Struct, field

UPLOADED = "Uploaded/"
FAILED = "Failed/"
STATE = "_dropload/"
STAGING = f"{STATE}staging/"  # It holds working files, each written once under a name of its own.
OWN_FOLDERS = (UPLOADED, FAILED, STATE)


class ObjectVersion(Struct, frozen=True):
    """One version of one object."""

    name: str = field(name="name")
    version: str = field(name="version")  # opaque; differs after any upload to the name
    size: int = field(name="size")
    uploaded: datetime = field(name="uploaded")


class Skipped(Struct, frozen=True):
    """What a listing had to leave out: a folder that cannot be read, or a file that is still being written."""

    name: str  # A folder's ends in `/`.
    reason: str  # A sentence.
    unfinished: ObjectVersion | None = None  # The file as it stands.


OnSkipped = Callable[[Skipped], object]


class NewObject(BinaryIO):
    """The stream that `Bucket.create` writes to."""

    stored: ObjectVersion
    """The version that was written, once the `with` block has ended. Its time may be this machine's."""


class VersionNotFound(Exception):
    """That version no longer exists."""


class PreconditionFailed(Exception):
    """The name holds something other than what the caller expected."""


class Bucket(Protocol):
    dates_uploads: bool
    """Whether `ObjectVersion.uploaded` is the service's own record, not a time that the sender can set."""

    def locate(self, name: str) -> str:
        """Return the object's absolute path, or its gs:// or s3:// URL."""

    def keeps_versions(self) -> bool:
        """Return whether an overwritten version stays readable, or False if the bucket will not say."""

    def drops(self, on_skipped: OnSkipped | None = None) -> list[ObjectVersion]:
        """List every finished upload outside OWN_FOLDERS, which are never walked.

        Overwritten versions are included; versions deleted by hand and folder placeholders are not.
        Only a folder bucket ever calls `on_skipped`. Like every read, this creates and changes nothing.
        """

    def under(self, prefix: str) -> Iterator[ObjectVersion]:
        """Yield the live objects below a folder (the prefix ends in `/`) in name order, fetching them as needed."""

    def find(self, name: str) -> ObjectVersion | None:
        """Return the object's live version, or None if there is none."""

    def holds(self, stored: ObjectVersion) -> bool:
        """Return whether this version can still be read."""

    def open(self, stored: ObjectVersion) -> AbstractContextManager[BinaryIO]:
        """Open a forward-only stream of this version's bytes as stored, never unzipped on the way.

        Raises VersionNotFound. The read that reaches the end raises instead if the bytes were not all that version's.
        """

    def open_seekable(self, stored: ObjectVersion) -> AbstractContextManager[BinaryIO]:
        """Open a buffered, seekable stream of the same bytes for one thread, fetched by ranges in flat memory.

        Opening and reading raise VersionNotFound rather than give another version's bytes. A range has no checksum.
        """

    def create(self, name: str) -> AbstractContextManager[NewObject]:
        """Stream a new object under a name that nobody else uses. It appears whole on a clean exit, else never."""

    def get(self, name: str) -> tuple[bytes, str] | None:
        """Return a small object's live content and version."""

    def put(self, name: str, content: bytes, *, replacing: str | None) -> str:
        """Write only if the live version is `replacing` (None: absent), else raise PreconditionFailed.

        Returns the new version. A retry that meets its own write is a success.
        """

    def copy(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        """Copy to a name that nobody else uses. Raises VersionNotFound."""

    def move(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        """Move this version to a free name, leaving nothing of it behind and any newer upload alone.

        Safe to repeat: if `to` already holds the result of this move, finish it. Otherwise raises PreconditionFailed
        if `to` exists, and else VersionNotFound if the version does not.
        """

    def delete(self, stored: ObjectVersion) -> None:
        """Remove this version for good. One that is already gone is no fault."""
