"""List an S3 bucket's versions, and tell the overwritten ones from those deleted by hand."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from dropload.buckets.cloud import is_placeholder
from dropload.buckets.port import OWN_FOLDERS, ObjectVersion
from dropload.buckets.s3.calls import stored_from
from dropload.core.parallel import in_parallel

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

Entry = dict[str, Any]
"""A version or, without an ETag, a delete marker."""


class Listing:
    def __init__(self, client: "S3Client", bucket: str, prefix: str) -> None:
        self._client = client
        self._bucket = bucket
        self._prefix = prefix

    def drops(self) -> list[ObjectVersion]:
        pages = list(self._pages(Prefix=self._prefix, Delimiter="/"))
        folders = {folder["Prefix"] for page in pages for folder in page.get("CommonPrefixes", ())}
        others = sorted(folders - {self._prefix + own for own in OWN_FOLDERS})
        for more in in_parallel(lambda folder: list(self._pages(Prefix=folder)), others):
            pages += more
        histories: dict[str, list[Entry]] = defaultdict(list)
        for entry in _entries(pages):
            if not is_placeholder(entry["Key"]):
                histories[entry["Key"]].append(entry)
        return [stored for key in sorted(histories) for stored in self._not_withdrawn(key, histories[key])]

    def live(self, prefix: str) -> Iterator[ObjectVersion]:
        """Yield the live objects below a prefix. This lists versions, since only that listing gives their ids."""
        for page in self._pages(Prefix=self._prefix + prefix):
            for entry in page.get("Versions", ()):
                if entry["IsLatest"] and not is_placeholder(entry["Key"]):
                    yield stored_from(entry["Key"].removeprefix(self._prefix), entry)

    def history(self, key: str, page_size: int = 1000) -> list[Entry]:
        """List a key's versions newest first, though within a page the client puts delete markers after versions."""
        found = []
        for page in self._pages(Prefix=key, MaxKeys=page_size):
            entries = _entries([page])
            found += [entry for entry in entries if entry["Key"] == key]
            if any(entry["Key"] != key for entry in entries):
                break
        return found

    def _not_withdrawn(self, key: str, entries: list[Entry]) -> list[ObjectVersion]:
        """List the versions that were not deleted by hand, oldest first.

        A version was deleted by hand if a delete marker comes straight after it.
        """
        marker_times = {entry["LastModified"] for entry in entries if "ETag" not in entry and not entry["IsLatest"]}
        if any(
            "ETag" in entry and not entry["IsLatest"] and entry["LastModified"] in marker_times for entry in entries
        ):
            newest_first = self.history(key, page_size=1)  # times cannot tell, but the service's own order does
        else:
            newest_first = sorted(entries, key=lambda entry: (entry["IsLatest"], entry["LastModified"]), reverse=True)
        kept = []
        later: Counter[object] = Counter()
        for successor, entry in zip([None, *newest_first], newest_first, strict=False):
            if "ETag" in entry and (successor is None or "ETag" in successor):
                kept.append(stored_from(key.removeprefix(self._prefix), entry, later[entry["LastModified"]]))
                later[entry["LastModified"]] += 1
        return kept[::-1]

    def _pages(self, **filters: Any) -> Iterator[Any]:
        return iter(self._client.get_paginator("list_object_versions").paginate(Bucket=self._bucket, **filters))


def _entries(pages: list[Any]) -> list[Entry]:
    return [entry for page in pages for kind in ("Versions", "DeleteMarkers") for entry in page.get(kind, ())]
