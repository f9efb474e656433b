"""The stored samples of deliveries' rows. The log holds a few hashes of each, and a document beside it holds more."""

from collections.abc import Iterable
from itertools import islice

from msgspec import Struct, field

from dropload.buckets.port import Bucket
from dropload.core.parallel import in_parallel
from dropload.state.deliveries import Delivery, RowSample, Traits
from dropload.state.delivery_log import DeliveryLog
from dropload.state.documents import DamagedState, Document
from dropload.state.effect import in_effect

DELIVERIES_COMPARED = 1000
AS_IN_0_2 = b""  # In place of a sample's columns, this marks the hashes that version 0.2.0 made.


class MoreHashes(Struct, frozen=True):
    """A drop's lowest hashes, in order. It is named after its content, so it never changes."""

    hashes: bytes = field(name="hashes", default=b"")


def samples_of(traits: Traits) -> tuple[RowSample, ...]:
    """Return a drop's samples, starting with the one over the most columns."""
    return (RowSample(columns=AS_IN_0_2, lowest=traits.sample),) if traits.sample else traits.samples


def recent_samples(log: DeliveryLog) -> list[RowSample]:
    """Return the samples of the deliveries that a drop into this table is compared with."""
    recent = islice(in_effect(log.newest_first()), DELIVERIES_COMPARED)
    return [sample for delivery in recent for sample in samples_of(delivery.traits)]


def store_hashes(bucket: Bucket, name: str, hashes: MoreHashes) -> None:
    _document(bucket, name).create(hashes)


def read_hashes(bucket: Bucket, name: str) -> bytes:
    """Return no hashes if the document is gone or damaged, since those in the log can stand in for it."""
    try:
        return _document(bucket, name).read().hashes
    except DamagedState:
        return b""


def delete_outdated_hashes(bucket: Bucket, log: DeliveryLog) -> None:
    """Delete the documents of hashes that no delivery in effect names, since they may be of erased rows."""

    def documents_of(deliveries: Iterable[Delivery]) -> set[str]:
        return {sample.more for delivery in deliveries for sample in delivery.traits.samples if sample.more}

    outdated = documents_of(log.all_versions()) - documents_of(in_effect(log.newest_first()))
    in_parallel(lambda name: _document(bucket, name).delete(), list(outdated))


def _document(bucket: Bucket, name: str) -> Document[MoreHashes]:
    return Document(bucket, f"row-hashes/{name}", MoreHashes)
