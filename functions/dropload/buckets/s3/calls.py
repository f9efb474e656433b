"""How S3 is called, what its failures mean, and how it names a version."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, timedelta
from typing import Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from dropload.buckets.port import OWN_FOLDERS, ObjectVersion, PreconditionFailed, VersionNotFound
from dropload.core.errors import Outage

UNVERSIONED = "null"
"""The id of an object written while versioning was off."""

# S3's times are whole seconds. This leaves room to put the earlier uploads of one second before its last.
_ROOM_IN_A_SECOND = timedelta(milliseconds=1)

_ABSENT = ("404", "405", "NoSuchKey", "NoSuchVersion", "MethodNotAllowed")  # 405: a delete marker
_CONDITION_FAILED = ("412", "PreconditionFailed", "ConditionalRequestConflict")
_ACTIONS = (
    "s3:ListBucket, s3:ListBucketVersions and s3:GetBucketVersioning on the bucket, and s3:GetObject, "
    "s3:GetObjectVersion, s3:PutObject, s3:DeleteObject, s3:DeleteObjectVersion and s3:AbortMultipartUpload "
    "on its objects. To archive a file that has tags, it also needs s3:GetObjectTagging, s3:GetObjectVersionTagging "
    "and s3:PutObjectTagging"
)


class Version(NamedTuple):
    etag: str
    id: str
    second: str  # tells equal uploads to an unversioned name apart

    @classmethod
    def of(cls, name: str, answer: Mapping[str, Any]) -> "Version":
        version_id = answer.get("VersionId") or UNVERSIONED
        timed = version_id == UNVERSIONED and not name.startswith(OWN_FOLDERS) and "LastModified" in answer
        return cls(answer["ETag"].strip('"'), version_id, str(int(answer["LastModified"].timestamp())) if timed else "")

    @classmethod
    def parse(cls, text: str) -> "Version":
        return cls(*text.split(" "))

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def if_match(self) -> str:
        return f'"{self.etag}"'


def stored_from(name: str, answer: Mapping[str, Any], later_in_its_second: int = 0) -> ObjectVersion:
    uploaded = answer["LastModified"].astimezone(UTC) + _ROOM_IN_A_SECOND - timedelta(microseconds=later_in_its_second)
    size = answer["Size"] if "Size" in answer else answer["ContentLength"]
    return ObjectVersion(name, str(Version.of(name, answer)), size, uploaded)


@contextmanager
def faults(bucket: str, name: str | None = None) -> Iterator[None]:
    """Turn the client's errors into VersionNotFound or PreconditionFailed for the named object, or else Outage."""
    try:
        yield
    except ClientError as error:
        code = error.response["Error"].get("Code")
        if name is not None and code in _ABSENT:
            raise VersionNotFound(name) from error
        if name is not None and code in _CONDITION_FAILED:
            raise PreconditionFailed(name) from error
        if code == "NoSuchBucket":
            raise Outage(f"There is no bucket s3://{bucket}. Create it, or correct 'bucket' in the config.") from error
        remedy = f" This account needs {_ACTIONS}." if code in ("403", "AccessDenied") else ""
        raise Outage(f"S3 refused a call to s3://{bucket}: {str(error).rstrip('.')}.{remedy}") from error
    except NoCredentialsError as error:
        raise Outage("There are no AWS credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from error
    except BotoCoreError as error:
        raise Outage(f"S3 did not answer for s3://{bucket}: {error}") from error


def was_retried(failure: Exception) -> bool:
    cause = failure.__cause__
    return isinstance(cause, ClientError) and bool(cause.response["ResponseMetadata"].get("RetryAttempts"))
