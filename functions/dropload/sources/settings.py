"""The `connections` section and an integration's `source`, as models. No secret is resolved here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from dropload.config.model import Config, Integration, Strategy, parsed_once
from dropload.config.schema import with_defaults
from dropload.config.values import one_or_many
from dropload.core.clock import Period
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.secrets import secret
from dropload.sources.sql.text import names_window

SCHEMA = "sources.schema.json"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_APPEND_DELAY = "PT1H"


class ConnectionKind(StrEnum):
    SQL = "sql"
    ORACLE = "oracle_service_cloud"
    GENESYS = "genesys_cloud"


class Mode(StrEnum):
    """How a source's savepoint moves."""

    WHOLE = "whole"  # it has none
    NEW_IDS = "ids"
    CHANGES = "changes"
    WINDOWS = "windows"


@dataclass(frozen=True, kw_only=True)
class Connection:
    """One entry of `connections`."""

    name: str
    kind: ConnectionKind
    timeout: int
    region: str | None
    dataset: str | None
    notify: tuple[str, ...]
    days_back: int
    lookback: str | None
    written: Mapping[str, Any] = field(repr=False)  # without defaults; addresses and logins stay here until used

    def value(self, setting: str) -> str:
        """Return a setting's value, which may be written `env:NAME`."""
        with at_setting(f"connections.{self.name}.{setting}"):
            return secret(self.written[setting])


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """An integration's `source`."""

    connection: Connection
    strategy: Strategy
    load_once: bool
    timezone: ZoneInfo
    table: str | None
    query: str | None
    object: str | None
    report: int | str | None
    helper_report: int | str | None
    filter: str | None
    id_column: str | None
    updated_column: str | None
    chunk_rows: int
    lookback: Period | None
    delay: Period | None
    start_date: datetime | None
    end_date: datetime | None
    days_back: int | None
    chunk_size: Period

    @property
    def label(self) -> str:
        what = self.table or self.object or ("query" if self.report is None else f"report {self.report}")
        return f"{self.connection.name}.{what}".replace("/", "_")

    @property
    def has_ids(self) -> bool:
        """A report is cut up by its RANGE_COUNT filter, whether or not it shows the ids."""
        return self.id_column is not None or self.report is not None

    @property
    def mode(self) -> Mode:
        if self.connection.kind is ConnectionKind.SQL and any(
            names_window(sql or "") for sql in (self.query, self.filter)
        ):
            return Mode.WINDOWS
        if self.updated_column or (self.report is not None and self.strategy is Strategy.UPSERT):
            return Mode.CHANGES
        return Mode.NEW_IDS if self.id_column and self.strategy is Strategy.APPEND else Mode.WHOLE

    @property
    def tracks(self) -> str:
        """What its savepoint is a value of."""
        column = {Mode.NEW_IDS: self.id_column, Mode.CHANGES: self.updated_column}.get(self.mode)
        return f"{self.mode} {column or ''}".strip().lower()

    def first_time(self, now: datetime) -> datetime | None:
        """Return the time to begin at when there is no savepoint."""
        return self.start_date if self.days_back is None else max(EPOCH, now - timedelta(days=self.days_back))


@parsed_once
def connections_of(config: Config) -> dict[str, Connection]:
    return {name: _connection(name, written) for name, written in config.document.get("connections", {}).items()}


def _connection(name: str, written: Mapping[str, Any]) -> Connection:
    settings = with_defaults(written, "connection", SCHEMA)
    return Connection(
        name=name,
        kind=ConnectionKind(settings["type"]),
        timeout=int(settings["timeout"]),
        region=settings.get("region"),
        dataset=settings.get("dataset"),
        notify=one_or_many(settings.get("notify")),
        days_back=int(settings["days_back"]),
        lookback=settings.get("lookback"),
        written=written,
    )


def connection_named(config: Config, name: str) -> Connection:
    connections = connections_of(config)
    if name not in connections:
        raise ConfigError(f"There is no connection named '{name}'.{did_you_mean(name, connections)}")
    return connections[name]


@parsed_once
def sources_of(config: Config) -> dict[str, SourceSettings]:
    return {
        name: parse_source(config, integration)
        for name, integration in config.integrations.items()
        if integration.source is not None
    }


def parse_source(config: Config, integration: Integration) -> SourceSettings:
    assert integration.source is not None
    settings = with_defaults(integration.source, "source", SCHEMA)
    path, zone = f"integrations.{integration.name}.source", integration.layout.timezone

    def moment(setting: str) -> datetime | None:
        with at_setting(f"{path}.{setting}"):
            return parse_time(settings[setting], zone) if setting in settings else None

    with at_setting(f"{path}.connection"):
        connection = connection_named(config, settings["connection"])
    with at_setting(f"{path}.query_file"):
        query = config.folder.read(settings["query_file"]) if "query_file" in settings else settings.get("query")
    with at_setting(f"{path}.chunk_size"):
        chunk_size = Period(settings["chunk_size"])
    with at_setting(f"{path}.lookback"):
        lookback = period_or_none(settings["lookback"])
    with at_setting(f"{path}.delay"):
        # The other strategies read their last rows again, and `load_once` would never come back for the rest.
        waits = integration.strategy is Strategy.APPEND and not integration.load_once
        delay = period_or_none(settings.get("delay", _APPEND_DELAY if waits else "PT0S"))
    return SourceSettings(
        connection=connection,
        strategy=integration.strategy,
        load_once=integration.load_once,
        timezone=zone,
        table=settings.get("table"),
        query=query,
        object=settings.get("object"),
        report=settings.get("report"),
        helper_report=settings.get("helper_report"),
        filter=settings.get("filter"),
        id_column=settings.get("id_column"),
        updated_column=settings.get("updated_column"),
        chunk_rows=int(settings["chunk_rows"]),
        lookback=lookback,
        delay=delay,
        start_date=moment("start_date"),
        end_date=moment("end_date"),
        days_back=settings.get("days_back"),
        chunk_size=chunk_size,
    )


def period_or_none(text: str) -> Period | None:
    return None if text in ("PT0S", "PT0M", "PT0H", "P0D") else Period(text)


def before(moment: datetime, period: Period | None) -> datetime:
    return period.after(moment, -1) if period else moment


def parse_time(text: str, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC).replace(microsecond=0)
    except (ValueError, OverflowError):
        raise ConfigError(f"'{text}' is not a date such as 2024-01-31 or 2024-01-31T14:30:00Z.") from None


def written_settings(config: Config, integration: Integration) -> dict[str, Any]:
    """Return what the config itself says of an integration, with its layout and without defaults."""
    written = config.document["integrations"][integration.name]
    return {**config.document.get("layouts", {}).get(written.get("layout"), {}), **written}
