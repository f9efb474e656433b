"""Past loads and jobs: one document each, named so that the newest list first."""

import heapq
import secrets
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

from msgspec import Struct, field

from dropload.buckets.port import Bucket
from dropload.core.parallel import THREADS, in_parallel
from dropload.core.results import Decision, FileResult, JobResult
from dropload.state.documents import Document, paths_under

_END_OF_TIME = datetime(9999, 12, 31, tzinfo=UTC)


class Record(Struct, kw_only=True, omit_defaults=True):
    """One closed batch, or one run of a job."""

    id: str = field(name="id", default="")
    name: str = field(name="name", default="")  # the integration or job
    at: datetime = field(name="at", default=_END_OF_TIME)
    files: tuple[FileResult, ...] = field(name="files", default=())
    job: JobResult | None = field(name="job", default=None)
    decision: Decision | None = field(name="decision", default=None)  # Set where a person asked for it.


def work_id() -> str:
    """Return a unique id that sorts before those made earlier."""
    return f"{2**63 - time.time_ns():016x}{secrets.token_hex(6)}"


def record_id(at: datetime, unique: str) -> str:
    """Return an id that sorts newest first. `unique` is a `work_id`, the same for whoever repeats the work."""
    return f"{int((_END_OF_TIME - at).total_seconds()):012d}-{unique}"


def write_record(bucket: Bucket, record: Record) -> None:
    _document(bucket, record.name, record.id).create(record)


def read_record(bucket: Bucket, name: str, wanted_id: str) -> Record | None:
    record = _document(bucket, name, wanted_id).read()
    return record if record.id else None


def newest_first(bucket: Bucket, names: Iterable[str]) -> Iterator[Record]:
    """Yield the records, fetching them as they are consumed, so that the cost follows what is shown."""
    listings = (paths_under(bucket, f"history/{name}") for name in names)
    paths = heapq.merge(*listings, key=lambda path: path.rpartition("/")[2])
    while page := list(islice(paths, THREADS)):
        records = in_parallel(lambda path: Document(bucket, path, Record).read(), page)
        yield from (record for record in records if record.id)


def _document(bucket: Bucket, name: str, wanted_id: str) -> Document[Record]:
    return Document(bucket, f"history/{name}/{wanted_id}", Record)
