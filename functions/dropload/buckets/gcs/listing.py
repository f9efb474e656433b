"""Find the drops in a Cloud Storage bucket without walking dropload's own folders."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import groupby
from typing import Any

from google.cloud import storage

from dropload.buckets.cloud import is_placeholder
from dropload.buckets.gcs import calls as gcs_calls
from dropload.buckets.port import OWN_FOLDERS

KEPT_PROPERTIES = (
    "contentType",
    "contentEncoding",
    "contentDisposition",
    "contentLanguage",
    "cacheControl",
    "metadata",
)
FIELDS = (
    f"nextPageToken,prefixes,items(name,generation,size,crc32c,timeCreated,timeDeleted,{','.join(KEPT_PROPERTIES)})"
)

# An overwritten version stops being live as its successor appears. Nobody deletes and uploads by hand this fast.
_SAME_MOMENT = timedelta(milliseconds=250)


def list_drops(bucket: storage.Bucket, prefix: str) -> list[storage.Blob]:
    """List the drops, with one listing of the top folder and one for each run of subfolders between dropload's own."""

    def versions(**filters: str) -> Any:
        return bucket.list_blobs(prefix=prefix, versions=True, fields=FIELDS, retry=gcs_calls.RETRY, **filters)

    top = versions(delimiter="/")
    blobs = list(top)
    own = sorted(prefix + folder for folder in OWN_FOLDERS)
    for _, run in groupby(sorted(top.prefixes - set(own)), key=lambda folder: bisect(own, folder)):
        folders = list(run)
        between = versions(start_offset=folders[0], end_offset=folders[-1][:-1] + "0")  # "0" follows "/"
        blobs += [blob for blob in between if "/" in blob.name.removeprefix(prefix)]
    blobs = sorted((blob for blob in blobs if not is_placeholder(blob.name)), key=_order)
    return [blob for _, namesakes in groupby(blobs, key=lambda blob: blob.name) for blob in _not_withdrawn(namesakes)]


def _order(blob: storage.Blob) -> tuple[object, ...]:
    return blob.name, blob.time_created, blob.time_deleted is None, blob.generation


def _not_withdrawn(oldest_first: Iterable[storage.Blob]) -> Iterator[storage.Blob]:
    versions = list(oldest_first)
    for blob, successor in zip(versions, [*versions[1:], None], strict=True):
        if blob.time_deleted is None or (successor and successor.time_created <= blob.time_deleted + _SAME_MOMENT):
            yield blob
