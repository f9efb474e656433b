"""The API's nested objects as flat rows, and the plan that shares them out among their tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from dropload.config.model import Integration
from dropload.core.plan import STAGED, Field, Plan, Table, TableSpec, Value
from dropload.core.scheme import ColumnType
from dropload.sources.genesys import tables
from dropload.sources.genesys.tables import COPY_COLUMN, STAGED_TYPES, TABLE_COLUMN, Flat
from dropload.sources.port import Page
from dropload.sql.names import name_sql, table_sql

Json = Mapping[str, Any]

# No row of a staged conversation lies in an earlier partition. The day to spare is for a start that was corrected.
_SINCE = Value(
    "since",
    ColumnType.TIMESTAMP,
    "SELECT TIMESTAMP_SUB(MIN(COALESCE(segment_start, emitted, conversation_start, TIMESTAMP_SECONDS(0))), "
    f"INTERVAL 1 DAY) FROM {STAGED} WHERE {TABLE_COLUMN} = '{tables.CONVERSATIONS.name}' "
    "OR COALESCE(segment_start, emitted) IS NOT NULL",
)


def row_of(table: Flat, record: Json) -> dict[str, Any]:
    row = {}
    for name, (_, path) in table.columns.items():
        value: Any = record
        for step in path.split("."):
            value = value.get(step) if isinstance(value, Mapping) else None
        row[name] = value
    return row


def page_of(names: Iterable[str], rows: Sequence[Json]) -> Page:
    columns = {name: [row.get(name) for row in rows] for name in names}
    return Page(list(columns), list(columns.values()))


def details_page(conversations: Iterable[Json], copies: Iterator[int]) -> Page:
    rows = [
        row_of(table, record) | {TABLE_COLUMN: table.name, COPY_COLUMN: copy}
        for conversation, copy in zip(conversations, copies, strict=False)
        for table, record in _records(conversation)
    ]
    return page_of(STAGED_TYPES, rows)


def _records(conversation: Json) -> Iterator[tuple[Flat, Json]]:
    yield tables.CONVERSATIONS, {"conversation": conversation}
    for participant in conversation.get("participants") or ():
        above = {"conversation": conversation, "participant": participant}
        yield tables.PARTICIPANTS, above
        for name, text in (participant.get("attributes") or {}).items():
            yield tables.ATTRIBUTES, above | {"name": name, "text": text}
        for session in participant.get("sessions") or ():
            segments = session.get("segments") or ()
            for number, segment in enumerate(segments, 1):
                yield tables.SEGMENTS, above | {"session": session, "segment": segment, "number": number}
            # A metric names no queue: it belongs to the one that its session went through.
            queued = next((segment for segment in segments if segment.get("queueId")), None)
            for metric in session.get("metrics") or ():
                yield tables.METRICS, above | {"session": session, "segment": queued, "metric": metric}


def details_plan(integration: Integration, table: Table) -> Plan:
    """Plan a commit that replaces each conversation's rows together, by its last copy, since segments have no id."""
    # Only the data lake gives attributes, and a query must not wipe them.
    filled = [
        detail
        for detail in tables.DETAILS
        if detail is not tables.ATTRIBUTES or integration.name == tables.FROM_DATALAKE
    ]
    specs = [
        TableSpec(
            table=replace(table, name=detail.name),
            fields=tuple(Field(name, ColumnType(kind)) for name, (kind, _) in detail.columns.items()),
            owner=tables.QUERIED,
            partition_by=detail.partition_by,
            partition_if_new=True,
            cluster_by=("conversation_id",),
            reloadable=False,
        )
        for detail in filled
    ]
    last_copies = f"SELECT MAX({COPY_COLUMN}) FROM {STAGED} GROUP BY conversation_id"
    steps = []
    for spec in specs:
        names = ", ".join(name_sql(field.name) for field in spec.fields)
        steps += [
            f"DELETE FROM {table_sql(spec.table)} WHERE ({spec.partition_by} >= @{_SINCE.name} OR {spec.partition_by} "
            f"IS NULL) AND conversation_id IN (SELECT conversation_id FROM {STAGED})",
            f"INSERT INTO {table_sql(spec.table)} ({names}) SELECT {names} FROM {STAGED} "
            f"WHERE {TABLE_COLUMN} = '{spec.table.name}' AND {COPY_COLUMN} IN ({last_copies})",
        ]
    staged = tuple(Field(column.name, column.stored_type, column.required) for column in integration.layout.columns)
    return Plan(target=specs[0], others=tuple(specs[1:]), staged=staged, steps=tuple(steps), values=(_SINCE,))
