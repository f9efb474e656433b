"""A Cloud Storage bucket's settings, and its handling of `gsutil cp -Z`."""

import gzip
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

from google.cloud import storage

from dropload.buckets import streams
from dropload.buckets.gcs import calls as gcs_calls
from dropload.buckets.gcs.bucket import GcsBucket
from dropload.buckets.port import OWN_FOLDERS, STATE, UPLOADED, Bucket
from dropload.core.errors import Outage
from dropload.doctor.bucket import PART, live, probing, read, require
from dropload.doctor.findings import Finding, Health, Unmet, Unwise, attempt

Rule = Mapping[str, Any]

_UPLOAD_PARTS = "gcloud/tmp/parallel_composite_uploads/"


def check_gcs(bucket: Bucket, scratch: Bucket) -> Iterator[Finding]:
    bucket = cast(GcsBucket, bucket)  # The wiring wraps it, and passes its own methods through.
    remedy = (
        "This account lacks storage.buckets.get, which BigQuery needs to load from the bucket. "
        "Grant it roles/storage.legacyBucketReader on the bucket."
    )
    try:
        settings = bucket.settings()
    except Outage as error:
        settings, remedy = None, str(error)
    if settings is None:
        yield Finding(PART, "read the bucket's settings", Health.FAILED, remedy)
        return
    yield attempt(
        PART, "an object from gsutil cp -Z is read as stored", partial(probing, partial(_zipped, settings), scratch)
    )
    prefix = _key(bucket, "")
    deleting = [rule["condition"] for rule in settings.lifecycle_rules if rule["action"]["type"] == "Delete"]
    yield attempt(PART, "no lifecycle rule expires an unloaded file", partial(_nothing_expires, deleting, prefix))
    if settings.versioning_enabled:
        yield attempt(PART, "old versions of the state expire", partial(_state_is_pruned, deleting, prefix))


def _key(bucket: Bucket, name: str) -> str:
    return bucket.locate(name).split("/", 3)[3]


def _zipped(raw: storage.Bucket, scratch: Bucket) -> None:
    content = gzip.compress(os.urandom(streams.PIECE), compresslevel=0)  # long enough to be read in ranges
    blob = raw.blob(_key(scratch, "zipped"))
    blob.content_encoding = "gzip"
    with gcs_calls.faults(raw.name):
        blob.upload_from_string(content, retry=gcs_calls.RETRY)
    moved = scratch.move(live(scratch, "zipped"), "zipped-moved")
    require(read(scratch, moved) == content, "A gzip-encoded object was changed on its way out.")


def _nothing_expires(deleting: Sequence[Rule], prefix: str) -> None:
    for condition in deleting:
        for start in condition.get("matchesPrefix") or [""]:
            covers_our_files = (start.startswith(prefix) or prefix.startswith(start)) and not start.startswith(
                _UPLOAD_PARTS
            )
            harmless = OWN_FOLDERS if _old_versions_only(condition) else (UPLOADED, f"{STATE}history/")
            if covers_our_files and not start.removeprefix(prefix).startswith(harmless):
                raise Unmet(
                    f"The rule that deletes on {dict(condition)} can reach files that have not been loaded, or "
                    f"dropload's state. Limit it with matchesPrefix to {prefix}{UPLOADED}."
                )


def _state_is_pruned(deleting: Sequence[Rule], prefix: str) -> None:
    starts = [
        start
        for condition in deleting
        if _old_versions_only(condition)
        for start in condition.get("matchesPrefix") or [""]
    ]
    if not f"{prefix}{STATE}".startswith(tuple(starts)):
        raise Unwise(
            "Each load leaves a few small old versions, which are billed. Add a lifecycle rule that deletes on "
            f'{{"daysSinceNoncurrentTime": 7, "matchesPrefix": ["{prefix}{STATE}"]}}.'
        )


def _old_versions_only(condition: Rule) -> bool:
    marks = ("daysSinceNoncurrentTime", "noncurrentTimeBefore", "numNewerVersions")
    return condition.get("isLive") is False or any(condition.get(mark) for mark in marks)
