"""The behaviours of a bucket that loading exactly once rests on."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from dropload.buckets import streams
from dropload.buckets.port import Bucket, ObjectVersion, PreconditionFailed, VersionNotFound
from dropload.doctor.findings import Finding, Health, Unmet, attempt

PART = "bucket"


def check_access(bucket: Bucket, scratch: Bucket) -> Iterator[Finding]:
    """Check that the bucket can be listed, written, read and deleted from.

    `scratch` is an empty folder in the state, opened as a bucket of its own, so its files can be drops.
    """
    yield (listing := attempt(PART, "list the drops", partial(_count_drops, bucket)))
    if listing.status is Health.OK:
        yield attempt(PART, "write, read and delete", partial(probing, _write_read_delete, scratch))


def check_behaviours(scratch: Bucket) -> Iterator[Finding]:
    behaviours = {
        "a write with a stale precondition is refused": _stale_write,
        "a large object streams in and out": _large_object,
        "a move can be repeated and overwrites nothing": _move,
        "a delete spares a newer upload": _stale_delete,
    }
    for check, behaviour in behaviours.items():
        yield attempt(PART, check, partial(probing, behaviour, scratch))
    if scratch.dates_uploads:
        yield attempt(PART, "two uploads of one name both load", partial(probing, _two_uploads, scratch))


def require(condition: bool, what_happened: str) -> None:
    if not condition:
        raise Unmet(f"{what_happened} dropload cannot promise to load each file once from this bucket.")


def read(bucket: Bucket, stored: ObjectVersion) -> bytes:
    with bucket.open(stored) as stream:
        return stream.read()


def live(bucket: Bucket, name: str) -> ObjectVersion:
    stored = bucket.find(name)
    if stored is None:
        raise VersionNotFound(name)
    return stored


def probing(behaviour: Callable[[Bucket], None], scratch: Bucket) -> None:
    try:
        behaviour(scratch)
    except (VersionNotFound, PreconditionFailed) as surprise:
        reported = "gone" if isinstance(surprise, VersionNotFound) else "taken"
        require(False, f"The scratch object {surprise} was reported {reported}, wrongly.")


def _count_drops(bucket: Bucket) -> str:
    return f"{len(bucket.drops())} in {bucket.locate('')}"


def _upload(scratch: Bucket, name: str, content: bytes) -> ObjectVersion:
    before = scratch.find(name)
    scratch.put(name, content, replacing=before.version if before else None)
    return live(scratch, name)


def _write_read_delete(scratch: Bucket) -> None:
    stored = _upload(scratch, "plain", b"text")
    require(read(scratch, stored) == b"text", "An object read back differently.")
    scratch.delete(stored)
    require(not scratch.holds(stored), "A deleted object is still there.")


def _stale_write(scratch: Bucket) -> None:
    first = scratch.put("swapped", b"1", replacing=None)
    scratch.put("swapped", b"2", replacing=first)  # within a second, as a journal is written
    for stale in (None, first):
        with suppress(PreconditionFailed):
            scratch.put("swapped", b"3", replacing=stale)
    require(read(scratch, live(scratch, "swapped")) == b"2", "The service ignores conditions on writes.")


def _large_object(scratch: Bucket) -> None:
    content = os.urandom(streams.PIECE + 1)
    with scratch.create("large") as sink:
        sink.write(content)
    require(
        read(scratch, live(scratch, "large")) == content, "An object that was sent in pieces read back differently."
    )


def _move(scratch: Bucket) -> None:
    first, second = _upload(scratch, "first", b"1"), _upload(scratch, "second", b"2")
    for _ in range(2):
        scratch.move(first, "moved")
    require(not scratch.holds(first), "A moved object is still in its old place.")
    with suppress(PreconditionFailed):
        scratch.move(second, "moved")
    require(read(scratch, live(scratch, "moved")) == b"1" and scratch.holds(second), "A move overwrote an object.")


def _stale_delete(scratch: Bucket) -> None:
    old, new = _upload(scratch, "replaced", b"old"), _upload(scratch, "replaced", b"new")
    scratch.delete(old)
    require(scratch.holds(new), "Deleting one version removed a newer one.")


def _two_uploads(scratch: Bucket) -> None:
    first, _ = (_upload(scratch, "folder/twice", content) for content in (b"1", b"2"))
    if not scratch.holds(first):
        scheme, _, name = scratch.locate("").split("/")[:3]
        command = (
            f"gcloud storage buckets update gs://{name} --versioning"
            if scheme == "gs:"
            else f"aws s3api put-bucket-versioning --bucket {name} --versioning-configuration Status=Enabled"
        )
        raise Unmet(
            f"Versioning is off, so a file that is sent twice between runs loses its first upload. Run: {command}"
        )
    drops = sorted((drop for drop in scratch.drops() if drop.name == first.name), key=lambda drop: drop.uploaded)
    require([read(scratch, drop) for drop in drops] == [b"1", b"2"], "An overwritten version is not listed as one.")
    require(read(scratch, scratch.move(drops[0], "archived")) == b"1", "Moving an old version took the live one.")
