"""What a release stored or printed keeps its names, whatever the classes and attributes come to be called."""

import json
from pathlib import Path

import pytest
from msgspec import inspect

from dropload.app.status import IntegrationStatus
from dropload.core.plan import Field, Landed, Refused
from dropload.core.scheme import Column, ColumnType, joined_fingerprints
from dropload.jobs.state import JobStates
from dropload.jobs.status import JobStatus
from dropload.metrics.ledger import Ledger
from dropload.pipeline.listing import LastScans
from dropload.pipeline.pull.attempt import PullNotes
from dropload.sources.cursor import Cursor
from dropload.state.batches import Bookmark, Findings
from dropload.state.delivery_log import Head, LogPage
from dropload.state.failures import Failure
from dropload.state.history import Record
from dropload.state.journal import Journal
from dropload.state.savepoints import SavedValues

KINDS = {
    "journals": Journal,
    "deliveries": Head,
    "delivery-pages": LogPage,
    "failures": Failure,
    "history": Record,
    "pulls": PullNotes,
    "schedules": JobStates,
    "savepoints": SavedValues,
    "metrics": Ledger,
    "looks": LastScans,
    "findings": Findings,
    "bookmark": Bookmark,
    "position": Cursor,
    "landed": Landed,
    "refused": Refused,
    "status": IntegrationStatus,
    "job status": JobStatus,
}
# Each file lists the names that its format added.
RELEASED = [json.loads(Path(__file__).with_name(f"format-{number}.json").read_text()) for number in (1, 2)]
# Only state/migrations/ reads these. tests/released/ shows that what they said is kept.
MIGRATED = {
    "journals": {".has_deliveries"},
    "deliveries": {".records.identity"},
    "delivery-pages": {".records.identity"},
}


def wire_names(kind, path=""):
    """Each field's dotted path, and each value that an enumeration may hold there."""
    match kind:
        case inspect.StructType():
            for field in kind.fields:
                yield f"{path}.{field.encode_name}"
                yield from wire_names(field.type, f"{path}.{field.encode_name}")
        case inspect.EnumType():
            yield from (f"{path}={member.value}" for member in kind.cls)
        case inspect.LiteralType():
            yield from (f"{path}={value}" for value in kind.values)
        case _:
            inner = [getattr(kind, name) for name in ("item_type", "value_type") if hasattr(kind, name)]
            for member in (*inner, *getattr(kind, "types", ()), *getattr(kind, "item_types", ())):
                yield from wire_names(member, path)


@pytest.mark.parametrize("name", KINDS)
def test_every_released_name_is_still_read(name):
    released = {path for names in RELEASED for path in names.get(name, ())} - MIGRATED.get(name, set())
    assert released
    assert released - set(wire_names(inspect.type_info(KINDS[name]))) == set()


def test_columns_are_spelt_in_stored_hashes_as_they_were():
    column = Column(name="tags", type=ColumnType.STRING_ARRAY, source="Tags", position=2)
    assert joined_fingerprints([column.fingerprint]) == (
        "(Column(name='tags', type=<ColumnType.STRING_ARRAY: 'ARRAY<STRING>'>, source='Tags', required=False, "
        "in_key=False, position=2, date_formats=(), anonymize=False, description=None),)"
    )
    assert Field("id", ColumnType.INTEGER, description="it's").fingerprint == (
        "Field(name='id', type=<ColumnType.INTEGER: 'INTEGER'>, required=False, description=\"it's\")"
    )
