"""An S3 bucket, versioned or not."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import boto3
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    IncompleteReadError,
    ReadTimeoutError,
    ResponseStreamingError,
)

from dropload.buckets import ranges, streams
from dropload.buckets.cloud import CONNECTIONS, ORIGIN, Swap, as_folder, marked_as_copy, origin_of
from dropload.buckets.port import OWN_FOLDERS, NewObject, ObjectVersion, OnSkipped, PreconditionFailed, VersionNotFound
from dropload.buckets.s3 import parts as s3_parts
from dropload.buckets.s3.calls import UNVERSIONED, Version, faults, stored_from, was_retried
from dropload.buckets.s3.listing import Listing
from dropload.core.errors import ConfigError, Outage

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_METADATA_BYTES = 2048
_KEPT_PROPERTIES = ("ContentType", "ContentEncoding", "ContentDisposition", "ContentLanguage", "CacheControl")
_READ_TRIES = 3


def s3_client(endpoint: str | None = None) -> "S3Client":
    """Make a client whose credentials, region and default endpoint come from the usual AWS settings."""
    config = Config(max_pool_connections=CONNECTIONS, retries={"mode": "standard", "total_max_attempts": 6})
    try:
        return boto3.Session().client("s3", endpoint_url=endpoint, config=config)
    except (BotoCoreError, ValueError) as error:
        raise ConfigError(f"The AWS settings cannot be used: {error}") from None


class S3Bucket:
    dates_uploads = True

    def __init__(self, client: "S3Client", name: str, prefix: str) -> None:
        self._client = client
        self._name = name
        self._prefix = as_folder(prefix)
        self._listing = Listing(client, name, self._prefix)
        self._known_versioning: str | None = None
        # What this pass has learnt about versions, each of which saves a call.
        self._read_properties: dict[ObjectVersion, dict[str, Any]] = {}
        self._first_versions: set[tuple[str, str]] = set()

    def locate(self, name: str) -> str:
        return f"s3://{self._name}/{self._prefix}{name}"

    def keeps_versions(self) -> bool:
        return self._versioning() == "Enabled"

    def drops(self, on_skipped: OnSkipped | None = None) -> list[ObjectVersion]:
        self._read_properties, self._first_versions = {}, set()
        self._known_versioning = None
        with faults(self._name):
            return self._listing.drops()

    def under(self, prefix: str) -> Iterator[ObjectVersion]:
        with faults(self._name):
            yield from self._listing.live(prefix)

    def find(self, name: str) -> ObjectVersion | None:
        head = self._head(name)
        return stored_from(name, head) if head else None

    def holds(self, stored: ObjectVersion) -> bool:
        return self._head_of(stored) is not None

    def open(self, stored: ObjectVersion) -> AbstractContextManager[BinaryIO]:
        return streams.reading(self._pieces(stored))

    def open_seekable(self, stored: ObjectVersion) -> AbstractContextManager[BinaryIO]:
        return ranges.seeking(stored.size, partial(self._fetch, stored))

    def create(self, name: str) -> AbstractContextManager[NewObject]:
        def begin() -> s3_parts.Multipart:
            return s3_parts.Multipart(self._client, self._name, self._prefix, name, Metadata=Swap(name, None).marks)

        return streams.writing(partial(self._store_whole, name), begin)

    def get(self, name: str) -> tuple[bytes, str] | None:
        with suppress(VersionNotFound):
            content, answer = self._download(name)
            return content, str(Version.of(name, answer))
        return None

    def put(self, name: str, content: bytes, *, replacing: str | None) -> str:
        old = Version.parse(replacing) if replacing else None
        swap = Swap(name, old.etag if old else None)
        condition: Any = {"IfMatch": old.if_match} if old else {"IfNoneMatch": "*"}
        try:
            with faults(self._name, name):
                answer: Any = self._client.put_object(
                    **self._place(name), Body=content, Metadata=swap.marks, **condition
                )
        except (VersionNotFound, PreconditionFailed) as failure:
            if not was_retried(failure):
                raise PreconditionFailed(name) from None
            answer = self._head(name)
            swap.require_won(answer["Metadata"] if answer else None)
        if old and old.id != UNVERSIONED and name.startswith(OWN_FOLDERS):
            with suppress(Outage):  # old versions would pile up, and slow every listing
                self._delete_by_id(name, old.id)
        return str(Version.of(name, answer))

    def copy(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        return self._copy(stored, to)

    def move(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        # Looking first keeps files safe on a service that ignores conditions on a copy.
        at_target = self._head(to)
        if at_target is None:
            try:
                moved = self._copy(stored, to, IfNoneMatch="*")
            except (VersionNotFound, PreconditionFailed, Outage):
                at_target = self._head(to)
                if at_target is None:
                    raise
        if at_target is not None:
            if at_target["Metadata"].get(ORIGIN) != origin_of(stored):
                raise PreconditionFailed(to)
            moved = stored_from(to, at_target)
        self.delete(stored)
        return moved

    def delete(self, stored: ObjectVersion) -> None:
        version = Version.parse(stored.version)
        if version.id == UNVERSIONED:
            self._delete_unversioned(stored, version)
            return
        if stored.name.startswith(OWN_FOLDERS) and (stored.name, stored.version) not in self._first_versions:
            self._delete_older(stored.name, version.id)
        self._delete_by_id(stored.name, version.id)

    def _store_whole(self, name: str, content: bytes) -> ObjectVersion:
        if name.startswith(OWN_FOLDERS):
            with suppress(PreconditionFailed), faults(self._name, name):  # An earlier try may have written it.
                answer = self._client.put_object(**self._place(name), Body=content, IfNoneMatch="*")
                stored = ObjectVersion(name, str(Version.of(name, answer)), len(content), datetime.now(UTC))
                self._first_versions.add((name, stored.version))
                return stored
        with faults(self._name):
            self._client.put_object(**self._place(name), Body=content)
            return stored_from(name, self._client.head_object(**self._place(name)))

    def _delete_older(self, name: str, version_id: str) -> None:
        """Delete the versions older than this one, which would otherwise come back to life.

        This is not for drops, where an older version is still to be loaded.
        """
        with faults(self._name):
            ids = [entry["VersionId"] for entry in self._listing.history(self._prefix + name) if "ETag" in entry]
        for older in ids[ids.index(version_id) + 1 :] if version_id in ids else ():
            self._delete_by_id(name, older)

    def _delete_unversioned(self, stored: ObjectVersion, version: Version) -> None:
        if version.second and not self.holds(stored):
            return
        if not self.keeps_versions():
            with suppress(VersionNotFound, PreconditionFailed), faults(self._name, stored.name):
                answer = self._client.delete_object(**self._place(stored.name), IfMatch=version.if_match)
                if not answer.get("DeleteMarker"):
                    return
        # It dates from before versioning was turned on, and so has an id of its own.
        if self._pin(version) and self.holds(stored):
            self._delete_by_id(stored.name, UNVERSIONED)

    def _delete_by_id(self, name: str, version_id: str) -> None:
        with suppress(VersionNotFound), faults(self._name, name):
            self._client.delete_object(**self._place(name), VersionId=version_id)

    def _copy(self, stored: ObjectVersion, to: str, **condition: Any) -> ObjectVersion:
        head = self._read_properties.pop(stored, None) or self._head_of(stored)
        if head is None:
            raise VersionNotFound(stored.name)
        version = Version.parse(stored.version)
        source: Any = {
            "CopySource": self._place(stored.name) | self._pin(version),
            "CopySourceIfMatch": version.if_match,
        }
        properties = {key: head[key] for key in _KEPT_PROPERTIES if key in head}
        properties["Metadata"] = marked_as_copy(_ascii_only(head["Metadata"]), stored, _METADATA_BYTES)
        try:
            with faults(self._name, stored.name):
                if stored.size > s3_parts.LARGEST_COPY:
                    return self._copy_in_parts(source, stored.size, to, properties, condition)
                answer = self._client.copy_object(
                    **self._place(to), **source, **properties, **condition, MetadataDirective="REPLACE"
                )
        except PreconditionFailed:
            if not self.holds(stored):
                raise VersionNotFound(stored.name) from None
            raise Outage(f"Another write to {self.locate(to)} was under way.") from None
        return stored_from(to, {**answer, **answer["CopyObjectResult"], "Size": stored.size})

    def _copy_in_parts(self, source: Any, size: int, to: str, properties: Any, condition: Any) -> ObjectVersion:
        upload = s3_parts.Multipart(self._client, self._name, self._prefix, to, **properties)
        try:
            upload.copy_from(source, size)
            upload.complete(**condition)
        except BaseException:
            upload.cancel()
            raise
        return stored_from(to, self._client.head_object(**self._place(to)))

    def _pieces(self, stored: ObjectVersion) -> Generator[bytes, None, None]:
        if stored.size <= streams.PIECE:
            yield self._fetch(stored)
        else:
            yield from streams.pieces_of(stored.size, partial(self._fetch, stored))

    def _fetch(self, stored: ObjectVersion, start: int | None = None, end: int | None = None) -> bytes:
        wanted = Version.parse(stored.version)
        span = {} if start is None else {"Range": f"bytes={start}-{end}"}
        content, answer = self._download(stored.name, **self._pin(wanted), **span)
        if Version.of(stored.name, answer) != wanted:
            raise VersionNotFound(stored.name)
        # An object with no id can be replaced by equal bytes, so its copy must look again.
        if wanted.id != UNVERSIONED and not stored.name.startswith(OWN_FOLDERS):
            self._read_properties[stored] = {
                key: answer[key] for key in (*_KEPT_PROPERTIES, "Metadata") if key in answer
            }
        return content

    def _download(self, name: str, **which: Any) -> tuple[bytes, Any]:
        """Download with retries.

        The client checks the length, and the checksum of a whole object, but does not retry a broken body.
        """
        with faults(self._name, name):
            for _ in range(_READ_TRIES - 1):
                with suppress(IncompleteReadError, ReadTimeoutError, ResponseStreamingError):
                    return self._download_once(name, which)
            return self._download_once(name, which)

    def _download_once(self, name: str, which: dict[str, Any]) -> tuple[bytes, Any]:
        answer = self._client.get_object(**self._place(name), **which)
        return answer["Body"].read(), answer

    def _head(self, name: str, **which: Any) -> Any:
        with suppress(VersionNotFound), faults(self._name, name):
            return self._client.head_object(**self._place(name), **which)
        return None

    def _head_of(self, stored: ObjectVersion) -> Any:
        wanted = Version.parse(stored.version)
        head = self._head(stored.name, **self._pin(wanted))
        return head if head and Version.of(stored.name, head) == wanted else None

    def _pin(self, version: Version) -> dict[str, str]:
        return {} if version.id == UNVERSIONED and self._versioning() == "Never" else {"VersionId": version.id}

    def _versioning(self) -> str:
        status = self._known_versioning
        if status is None:
            with faults(self._name):
                try:
                    status = self._client.get_bucket_versioning(Bucket=self._name).get("Status", "Never")
                except ClientError as error:
                    if error.response["Error"].get("Code") != "AccessDenied":
                        raise
                    status = "Unknown"
            self._known_versioning = status
        return status

    def _place(self, name: str) -> dict[str, Any]:
        return {"Bucket": self._name, "Key": self._prefix + name}


def _ascii_only(metadata: dict[str, str]) -> dict[str, str]:
    """Keep only ASCII metadata. The client reads other metadata, but refuses to write it."""
    return {key: value for key, value in metadata.items() if f"{key}{value}".isascii()}
