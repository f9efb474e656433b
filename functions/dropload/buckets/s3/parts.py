"""S3's multipart uploads: for streams, and for copies of more than a single call can take."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dropload.buckets.port import ObjectVersion, VersionNotFound
from dropload.buckets.s3.calls import faults, stored_from, was_retried
from dropload.core.errors import Outage
from dropload.core.parallel import in_parallel

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

LARGEST_COPY = 5 * 1000**3
COPIED_PART = 512 * 1024**2

_MOST_PARTS = 10_000


class Multipart:
    def __init__(self, client: "S3Client", bucket: str, prefix: str, name: str, **properties: Any) -> None:
        self._client = client
        self._bucket = bucket
        self._name = name
        self._place: dict[str, Any] = {"Bucket": bucket, "Key": prefix + name}
        self._parts: list[Any] = []
        self._marks: dict[str, str] = properties["Metadata"]
        with faults(bucket):
            begun = client.create_multipart_upload(**self._place, ChecksumAlgorithm="CRC32", **properties)
        self._upload: dict[str, Any] = self._place | {"UploadId": begun["UploadId"]}

    def send(self, piece: bytes) -> None:
        number = len(self._parts) + 1
        with faults(self._bucket):
            sent = self._client.upload_part(**self._upload, PartNumber=number, Body=piece, ChecksumAlgorithm="CRC32")
        self._parts.append(_part(number, sent))

    def copy_from(self, source: Mapping[str, Any], size: int) -> None:
        """Copy an object into this upload, in parts. The client's own errors are left for the caller to judge."""
        step = max(COPIED_PART, size // _MOST_PARTS + 1)

        def copy_part(start: int) -> Any:
            number = start // step + 1
            span = f"bytes={start}-{min(start + step, size) - 1}"
            copied = self._client.upload_part_copy(**self._upload, **source, PartNumber=number, CopySourceRange=span)
            return _part(number, copied["CopyPartResult"])

        self._parts = in_parallel(copy_part, range(0, size, step))

    def complete(self, **condition: Any) -> None:
        """Publish the object. The client's own errors are left for the caller to judge."""
        self._client.complete_multipart_upload(**self._upload, MultipartUpload={"Parts": self._parts}, **condition)

    def finish(self) -> ObjectVersion:
        try:
            with faults(self._bucket):
                self.complete()
        except Outage as failure:
            # If the reply was lost, the retry finds the upload gone and the object there.
            if not was_retried(failure) or not self._landed():
                raise
        with faults(self._bucket):
            return stored_from(self._name, self._client.head_object(**self._place))

    def cancel(self) -> None:
        with suppress(Outage), faults(self._bucket):
            self._client.abort_multipart_upload(**self._upload)

    def _landed(self) -> bool:
        with suppress(VersionNotFound), faults(self._bucket, self._place["Key"]):
            return self._client.head_object(**self._place)["Metadata"] == self._marks
        return False


def _part(number: int, answer: Mapping[str, Any]) -> dict[str, Any]:
    return {"PartNumber": number} | {key: answer[key] for key in ("ETag", "ChecksumCRC32") if key in answer}
