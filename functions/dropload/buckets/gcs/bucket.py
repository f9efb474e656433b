"""A Cloud Storage bucket. A version is a generation; every write has a precondition."""

import base64
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from threading import Lock
from typing import Any, BinaryIO

import google_crc32c
from google.api_core.exceptions import Forbidden
from google.cloud import storage
from google.cloud.storage.fileio import BlobWriter

from dropload.buckets import ranges, streams
from dropload.buckets.cloud import ORIGIN, Swap, as_folder, is_placeholder, marked_as_copy, origin_of
from dropload.buckets.gcs import calls as gcs_calls
from dropload.buckets.gcs.listing import FIELDS, KEPT_PROPERTIES, list_drops
from dropload.buckets.port import NewObject, ObjectVersion, OnSkipped, PreconditionFailed, VersionNotFound
from dropload.core.errors import Outage

_METADATA_BYTES = 8192
_BINARY = "application/octet-stream"


class GcsBucket:
    dates_uploads = True

    def __init__(self, client: storage.Client, name: str, prefix: str) -> None:
        gcs_calls.tune(client)
        self._bucket = client.bucket(name)
        self._prefix = as_folder(prefix)
        self._keeps_versions: bool | None = None
        self._asking = Lock()
        self._listed: dict[tuple[str, str], storage.Blob] = {}  # saves asking again for a drop's properties

    def locate(self, name: str) -> str:
        return f"gs://{self._bucket.name}/{self._prefix}{name}"

    def settings(self) -> storage.Bucket | None:
        """Return the bucket's own settings, or None if this account may not read them."""
        with self._faults():
            try:
                return self._bucket.client.get_bucket(self._bucket.name, retry=gcs_calls.RETRY)
            except Forbidden:
                return None

    def keeps_versions(self) -> bool:
        with self._asking:
            if self._keeps_versions is None:
                settings = self.settings()
                self._keeps_versions = bool(settings and settings.versioning_enabled)
            return self._keeps_versions

    def drops(self, on_skipped: OnSkipped | None = None) -> list[ObjectVersion]:
        self._keeps_versions = None  # `watch` outlives a change of setting
        with self._faults():
            found = {self._stored(blob): blob for blob in list_drops(self._bucket, self._prefix)}
        self._listed = {(stored.name, stored.version): blob for stored, blob in found.items()}
        return list(found)

    def under(self, prefix: str) -> Iterator[ObjectVersion]:
        with self._faults():
            for blob in self._bucket.list_blobs(prefix=self._prefix + prefix, fields=FIELDS, retry=gcs_calls.RETRY):
                if not is_placeholder(blob.name):
                    yield self._stored(blob)

    def find(self, name: str) -> ObjectVersion | None:
        blob = self._look_up(name)
        return self._stored(blob) if blob else None

    def holds(self, stored: ObjectVersion) -> bool:
        return self._look_up(stored.name, stored.version) is not None

    def open(self, stored: ObjectVersion) -> AbstractContextManager[BinaryIO]:
        return streams.reading(self._pieces(stored))

    def open_seekable(self, stored: ObjectVersion) -> AbstractContextManager[BinaryIO]:
        return ranges.seeking(stored.size, partial(self._fetch, stored))

    def create(self, name: str) -> AbstractContextManager[NewObject]:
        def store_whole(content: bytes) -> ObjectVersion:
            try:
                return self._write(name, content, None)
            except PreconditionFailed:  # An earlier try at the same work has written it.
                return self._write(name, content, self._live_version(name))

        def begin() -> _Upload:
            return _Upload(self._blob(name), self._live_version(name), lambda: self.find(name))

        return streams.writing(store_whole, begin)

    def get(self, name: str) -> tuple[bytes, str] | None:
        with suppress(VersionNotFound):
            return self._download(name)
        return None

    def put(self, name: str, content: bytes, *, replacing: str | None) -> str:
        return self._write(name, content, replacing).version

    def copy(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        try:
            return self._copy_once(stored, to)
        except PreconditionFailed:  # An earlier try at the same work has written it.
            return self._stored(self._rewrite(stored, to, replacing=self._live_version(to)))

    def move(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        # objects.move takes live objects only, and leaves no mark by which a repeat could know its result.
        moved = self._copy_once(stored, to)
        self.delete(stored)
        return moved

    def delete(self, stored: ObjectVersion) -> None:
        self._listed.pop((stored.name, stored.version), None)
        with suppress(VersionNotFound), self._faults(stored.name):
            self._blob(stored.name, stored.version).delete(retry=gcs_calls.RETRY)

    def _write(self, name: str, content: bytes, replacing: str | None) -> ObjectVersion:
        swap = Swap(name, replacing)
        blob = self._blob(name)
        blob.metadata = swap.marks
        failures: list[Exception] = []

        def upload() -> None:
            generation = int(replacing or 0)
            blob.upload_from_file(
                io.BytesIO(content), size=len(content), content_type=_BINARY, if_generation_match=generation, retry=None
            )

        try:
            with self._faults(name):
                gcs_calls.RETRY(upload, on_error=failures.append)()
        except VersionNotFound as error:
            raise Outage(f"Cloud Storage lost the upload of {self.locate(name)}.") from error
        except PreconditionFailed:
            if not any(map(gcs_calls.may_have_landed, failures)):
                raise
            blob = self._look_up(name)
            swap.require_won((blob.metadata or {}) if blob else None)
        return self._stored(blob)

    def _copy_once(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        try:
            return self._stored(self._rewrite(stored, to, replacing=None))
        except (VersionNotFound, PreconditionFailed):
            at_target = self._look_up(to)
            if at_target is None:
                raise
            if (at_target.metadata or {}).get(ORIGIN) != origin_of(stored):
                raise PreconditionFailed(to) from None
            return self._stored(at_target)

    def _rewrite(self, stored: ObjectVersion, to: str, *, replacing: str | None) -> storage.Blob:
        # Properties given with a copy take the place of the source's, such as the encoding of `gsutil cp -Z`.
        source = self._described(stored)
        target = self._blob(to)
        target._properties.update(
            {key: source._properties[key] for key in KEPT_PROPERTIES if key in source._properties}
        )
        target.metadata = marked_as_copy(source.metadata or {}, stored, _METADATA_BYTES)
        token = None
        with self._faults(stored.name):
            while True:
                token, _, _ = target.rewrite(
                    source, token=token, if_generation_match=int(replacing or 0), retry=gcs_calls.RETRY
                )
                if token is None:
                    return target

    def _pieces(self, stored: ObjectVersion) -> Generator[bytes, None, None]:
        fetch = partial(self._fetch, stored)
        if stored.size <= streams.PIECE:
            yield fetch()
            return
        # The client checks the checksum of a whole download only.
        expected = base64.b64decode(self._described(stored).crc32c)
        checksum = size = 0
        for piece in streams.pieces_of(stored.size, fetch):
            checksum, size = google_crc32c.extend(checksum, piece), size + len(piece)
            if size >= stored.size:
                break
            yield piece
        if checksum.to_bytes(4) != expected:
            raise Outage(gcs_calls.damaged(self._bucket.name))
        yield piece

    def _fetch(self, stored: ObjectVersion, start: int | None = None, end: int | None = None) -> bytes:
        return self._download(stored.name, stored.version, start, end)[0]

    def _download(
        self, name: str, version: str | None = None, start: int | None = None, end: int | None = None
    ) -> tuple[bytes, str]:
        # Each try starts afresh: the client's own retry resumes, and then checks no checksum.
        def download() -> tuple[bytes, str]:
            blob = self._blob(name, version)
            content = blob.download_as_bytes(
                start=start, end=end, raw_download=True, single_shot_download=True, checksum="crc32c", retry=None
            )
            return content, str(blob.generation)

        with self._faults(name):
            found: tuple[bytes, str] = gcs_calls.RETRY(download)()
        return found

    def _described(self, stored: ObjectVersion) -> storage.Blob:
        blob = self._listed.get((stored.name, stored.version)) or self._look_up(stored.name, stored.version)
        if blob is None:
            raise VersionNotFound(stored.name)
        return blob

    def _look_up(self, name: str, version: str | None = None) -> Any:
        blob = self._blob(name, version)
        with suppress(VersionNotFound), self._faults(name):
            blob.reload(retry=gcs_calls.RETRY)
            return blob
        return None

    def _live_version(self, name: str) -> str | None:
        live = self.find(name)
        return live.version if live else None

    def _blob(self, name: str, version: str | None = None) -> storage.Blob:
        return self._bucket.blob(self._prefix + name, generation=int(version) if version else None)

    def _stored(self, blob: storage.Blob) -> ObjectVersion:
        return ObjectVersion(blob.name.removeprefix(self._prefix), str(blob.generation), blob.size, blob.time_created)

    def _faults(self, name: str | None = None) -> AbstractContextManager[None]:
        return gcs_calls.faults(self._bucket.name, name)


class _GcsWriter(BlobWriter):  # type: ignore[misc]
    def __del__(self) -> None:
        """Do nothing. A file normally closes when it is collected, which here would publish half an object."""

    def terminate(self) -> None:
        """Cancel the upload at its own address. The client sends this to the address that starts uploads."""
        if self._upload_and_transport:
            upload, transport = self._upload_and_transport
            transport.delete(upload.resumable_url)
        self._buffer.close()


class _Upload:
    def __init__(self, blob: storage.Blob, replacing: str | None, written: Callable[[], ObjectVersion | None]) -> None:
        self._written = written
        self._bucket = blob.bucket.name
        self._writer = _GcsWriter(
            blob,
            chunk_size=streams.PIECE,
            retry=gcs_calls.RETRY,
            content_type=_BINARY,
            checksum="crc32c",
            if_generation_match=int(replacing or 0),
        )

    def send(self, piece: bytes) -> None:
        with gcs_calls.faults(self._bucket):
            self._writer.write(piece)

    def finish(self) -> ObjectVersion:
        with gcs_calls.faults(self._bucket):
            self._writer.close()
        # The client's writer keeps the service's last reply to itself.
        if stored := self._written():
            return stored
        raise Outage(f"An object in gs://{self._bucket} was deleted as soon as it was written.")

    def cancel(self) -> None:
        with suppress(Outage), gcs_calls.faults(self._bucket):
            self._writer.terminate()
