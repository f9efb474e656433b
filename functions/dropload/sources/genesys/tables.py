"""The tables that the actions fill, and the integrations that they load through."""

from collections.abc import Mapping
from dataclasses import dataclass

from dropload.config.integrations import parse_integration
from dropload.config.model import Config, Integration, parsed_once
from dropload.sources.settings import Connection, ConnectionKind, connections_of


@dataclass(frozen=True)
class Flat:
    """A table made from the API's objects. Each column has a type, and the dotted path of its value."""

    name: str
    columns: Mapping[str, tuple[str, str]]
    partition_by: str | None  # a time that is not before the conversation's start

    @classmethod
    def of(cls, name: str, described: str, partition_by: str | None = None) -> "Flat":
        lines = (line.split() for line in described.strip().splitlines())
        return cls(f"genesys_{name}", {column: (kind, path) for column, kind, path in lines}, partition_by)


QUEUES = Flat.of(
    "queues",
    """
    id            STRING     id
    name          STRING     name
    description   STRING     description
    division_id   STRING     division.id
    member_count  INTEGER    memberCount
    created       TIMESTAMP  dateCreated
    modified      TIMESTAMP  dateModified
    member_ids    ARRAY<STRING>  memberIds
    """,
)
USERS = Flat.of(
    "users",
    """
    id           STRING  id
    name         STRING  name
    email        STRING  email
    username     STRING  username
    state        STRING  state
    department   STRING  department
    title        STRING  title
    division_id  STRING  division.id
    manager_id   STRING  manager.id
    """,
)
GROUPS = Flat.of(
    "groups",
    """
    id            STRING     id
    name          STRING     name
    description   STRING     description
    type          STRING     type
    state         STRING     state
    visibility    STRING     visibility
    member_count  INTEGER    memberCount
    modified      TIMESTAMP  dateModified
    member_ids    ARRAY<STRING>  memberIds
    """,
)
CONVERSATIONS = Flat.of(
    "conversations",
    """
    conversation_id        STRING         conversation.conversationId
    conversation_start     TIMESTAMP      conversation.conversationStart
    conversation_end       TIMESTAMP      conversation.conversationEnd
    originating_direction  STRING         conversation.originatingDirection
    division_ids           ARRAY<STRING>  conversation.divisionIds
    external_tag           STRING         conversation.externalTag
    min_mos                FLOAT          conversation.mediaStatsMinConversationMos
    """,
    partition_by="conversation_start",
)
PARTICIPANTS = Flat.of(
    "participants",
    """
    conversation_id      STRING  conversation.conversationId
    participant_id       STRING  participant.participantId
    participant_name     STRING  participant.participantName
    purpose              STRING  participant.purpose
    user_id              STRING  participant.userId
    team_id              STRING  participant.teamId
    external_contact_id  STRING  participant.externalContactId
    conversation_start   TIMESTAMP  conversation.conversationStart
    """,
    partition_by="conversation_start",
)
_OF_A_SESSION = """
    conversation_id  STRING  conversation.conversationId
    participant_id   STRING  participant.participantId
    session_id       STRING  session.sessionId
    purpose          STRING  participant.purpose
    user_id          STRING  participant.userId
    media_type       STRING  session.mediaType
    direction        STRING  session.direction
    queue_id         STRING  segment.queueId"""
SEGMENTS = Flat.of(
    "segments",
    f"""{_OF_A_SESSION}
    segment_number   INTEGER    number
    segment_type     STRING     segment.segmentType
    segment_start    TIMESTAMP  segment.segmentStart
    segment_end      TIMESTAMP  segment.segmentEnd
    ani              STRING     session.ani
    dnis             STRING     session.dnis
    address_from     STRING     session.addressFrom
    address_to       STRING     session.addressTo
    disconnect_type  STRING     segment.disconnectType
    wrap_up_code     STRING     segment.wrapUpCode
    wrap_up_note     STRING     segment.wrapUpNote
    error_code       STRING     segment.errorCode
    conference       BOOLEAN    segment.conference
    """,
    partition_by="segment_start",
)
METRICS = Flat.of(
    "metrics",
    f"""{_OF_A_SESSION}
    metric   STRING     metric.name
    value    INTEGER    metric.value
    emitted  TIMESTAMP  metric.emitDate
    """,
    partition_by="emitted",
)
ATTRIBUTES = Flat.of(
    "attributes",
    """
    conversation_id  STRING  conversation.conversationId
    participant_id   STRING  participant.participantId
    attribute        STRING  name
    text             STRING  text
    conversation_start  TIMESTAMP  conversation.conversationStart
    """,
    partition_by="conversation_start",
)
DETAILS = (CONVERSATIONS, PARTICIPANTS, SEGMENTS, METRICS, ATTRIBUTES)

# The rows of every detail table are staged together, so that one commit fills them all.
TABLE_COLUMN = "row_table"
COPY_COLUMN = "row_copy"  # rises with each conversation fetched, which may come twice
STAGED_TYPES = {TABLE_COLUMN: "STRING", COPY_COLUMN: "INTEGER"} | {
    name: kind for table in DETAILS for name, (kind, _) in table.columns.items()
}

QUERIED = CONVERSATIONS.name
FROM_DATALAKE = "genesys_datalake"


def genesys_connection(config: Config) -> Connection | None:
    return next(
        (connection for connection in connections_of(config).values() if connection.kind is ConnectionKind.GENESYS),
        None,
    )


@parsed_once
def genesys_integrations(config: Config) -> dict[str, Integration]:
    connection = genesys_connection(config)
    if connection is None:
        return {}
    shared = {"dataset": connection.dataset or config.dataset, "notify": connection.notify}

    def integration(name: str, types: Mapping[str, str], key: str, table: str) -> Integration:
        written = shared | {
            "source": {"connection": connection.name},
            "scheme": [{"name": column, "type": kind} for column, kind in types.items()],
            "table": table,
            "insert_strategy": "upsert",
            "key": key,
            "timezone": "UTC",
        }
        return parse_integration(name, written, config.document, config.project, config.dataset)

    def listing(table: Flat) -> Integration:
        types = {name: kind for name, (kind, _) in table.columns.items()}
        return integration(table.name, types, "id", table.name)

    def details(name: str) -> Integration:
        return integration(name, STAGED_TYPES, "conversation_id", CONVERSATIONS.name)

    built = [*map(listing, (QUEUES, USERS, GROUPS)), details(QUERIED), details(FROM_DATALAKE)]
    return {integration.name: integration for integration in built}
