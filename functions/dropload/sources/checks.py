"""Mistakes in `connections` and `source` that show without a connection or a secret."""

import unicodedata
from collections.abc import Collection, Mapping

from dropload.config.model import Config, Integration, Strategy
from dropload.core.errors import ConfigError, at_setting
from dropload.sources.genesys import tables
from dropload.sources.oracle.statement import PATH, check_fragment, parse_statement
from dropload.sources.settings import ConnectionKind, Mode, SourceSettings, connections_of, period_or_none, sources_of
from dropload.sources.sql.overlap import chunks_may_overlap
from dropload.sources.sql.text import WINDOW_NAMES, for_sqlalchemy, window_names

# For each kind: the settings that it needs, and those that it may have.
_CONNECTION_SETTINGS = {
    ConnectionKind.SQL: ({"url"}, {"user", "password"}),
    ConnectionKind.ORACLE: ({"url", "user", "password"}, set()),
    ConnectionKind.GENESYS: (
        {"client_id", "client_secret"},
        {"region", "url", "login_url", "dataset", "notify", "days_back", "lookback"},
    ),
}
_WINDOW_SETTINGS = {"end_date", "chunk_size", "delay"}


def check_sources(config: Config) -> None:
    connections = connections_of(config)
    for name, connection in connections.items():
        with at_setting(f"connections.{name}"):
            _check_connection(connection.kind, connection.written)
    if sum(connection.kind is ConnectionKind.GENESYS for connection in connections.values()) > 1:
        raise ConfigError("connections: the Genesys actions name no connection, so a config can have only one.")
    _check_genesys_names(config)
    for integration in config.integrations.values():
        if integration.source is not None:
            source = sources_of(config)[integration.name]
            with at_setting(f"integrations.{integration.name}.source"):
                _check_source(integration, source, integration.source.keys())


def _check_connection(kind: ConnectionKind, written: Mapping[str, str]) -> None:
    needed, optional = _CONNECTION_SETTINGS[kind]
    if stray := sorted(written.keys() - needed - optional - {"type", "timeout"}):
        raise ConfigError(f"'{stray[0]}' is not a setting of the type '{kind}'. Remove it, or set 'type'.")
    if missing := sorted(needed - written.keys()):
        raise ConfigError(f"A connection of the type '{kind}' needs '{missing[0]}'.")
    if kind is ConnectionKind.GENESYS and "region" not in written and not written.keys() >= {"url", "login_url"}:
        raise ConfigError("Set 'region', such as mypurecloud.com, or both 'url' and 'login_url'.")
    if kind is ConnectionKind.SQL and written["url"].lower().startswith(("http:", "https:")):
        raise ConfigError(f"For a web API, set 'type' to '{ConnectionKind.ORACLE}' or '{ConnectionKind.GENESYS}'.")
    with at_setting("lookback"):
        period_or_none(written.get("lookback", "PT0S"))


def _check_genesys_names(config: Config) -> None:
    built = tables.genesys_integrations(config)
    if not built:
        return
    dataset = built[tables.QUERIED].table.dataset
    taken = {*built, *(table.name for table in tables.DETAILS), "genesys_queue_stats", "genesys_user_stats"}
    for name, integration in config.integrations.items():
        if name in built or (integration.table.name.lower() in taken and integration.table.dataset == dataset):
            raise ConfigError(f"integrations.{name}: the Genesys actions use this name or table. Choose another.")


def _check_source(integration: Integration, source: SourceSettings, written: Collection[str]) -> None:
    if source.connection.kind is ConnectionKind.GENESYS:
        raise ConfigError("Genesys Cloud is pulled by actions, such as conversations(), and not by a 'source'.")
    (_check_sql if source.connection.kind is ConnectionKind.SQL else _check_oracle)(integration, source, set(written))
    windows = source.mode is Mode.WINDOWS
    starts = {"start_date", "days_back"}.intersection(written)
    anonymized = (column for column in integration.layout.columns if column.anonymize)
    hidden = {_plain(name) for column in anonymized for name in (column.source, *column.other_sources)}
    tracked = {_plain(column) for column in (source.id_column, source.updated_column) if column}
    rereads = source.mode is Mode.CHANGES or (windows and source.strategy not in (Strategy.APPEND, Strategy.REPLACE))
    _refuse(
        {
            "'updated_column' needs 'insert_strategy': 'upsert' and a 'key'.": bool(source.updated_column)
            and source.strategy is not Strategy.UPSERT,
            "A 'source' has no files, so it cannot use 'replace_file'.": source.strategy is Strategy.REPLACE_FILE,
            "Use either 'updated_column' or :start_ts and :end_ts.": windows and bool(source.updated_column),
            "Set either 'start_date' or 'days_back'.": len(starts) > 1,
            "With :start_ts and :end_ts, set 'start_date' or 'days_back'.": windows and not starts,
            "'start_date' and 'days_back' need :start_ts and :end_ts, an 'updated_column' or a 'report'.": bool(starts)
            and not (windows or source.updated_column or source.report is not None),
            "'end_date', 'chunk_size' and 'delay' need :start_ts and :end_ts in the query.": not windows
            and not _WINDOW_SETTINGS.isdisjoint(written),
            "'end_date' must be after 'start_date'.": bool(
                source.start_date and source.end_date and source.end_date <= source.start_date
            ),
            "'lookback' reads rows again, which needs 'upsert' with a savepoint, or 'replace_partitions' with time "
            "chunks. Under 'append', use 'delay'.": "lookback" in written and not rereads,
            "An anonymized column cannot be the 'id_column' or the 'updated_column': the savepoint would show its "
            "value.": not hidden.isdisjoint(tracked),
            "Under 'append_date' each day has its own table, so 'replace_partitions' would load re-read rows into "
            "two of them.": windows and integration.append_date and source.strategy is Strategy.REPLACE_PARTITIONS,
        }
    )


def _check_sql(integration: Integration, source: SourceSettings, written: set[str]) -> None:
    named = window_names(source.query or "") | window_names(source.filter or "")
    _refuse(
        {
            "Set one of 'table', 'query' and 'query_file'.": len(written & {"table", "query", "query_file"}) != 1,
            "'object', 'report' and 'helper_report' are for Oracle Service Cloud.": bool(
                written & {"object", "report", "helper_report"}
            ),
            "The query or the filter is empty.": any(
                not for_sqlalchemy(sql) for sql in (source.query, source.filter) if sql is not None
            ),
            "Use both :start_ts and :end_ts, or every chunk would repeat rows of the others.": 0
            < len(named)
            < len(WINDOW_NAMES),
        }
    )
    if named and source.strategy is not Strategy.UPSERT and chunks_may_overlap(source.query, source.filter):
        raise ConfigError(
            f"Under '{source.strategy}', a row on the edge of two time chunks could load twice: :start_ts and :end_ts "
            "pass through a CTE, a variable or a function, or do not bound one column in the same way. Compare the "
            "rows' time with them directly, as in `ts >= :start_ts AND ts < :end_ts`, in the query or in a 'filter'. "
            "Or set 'insert_strategy' to 'upsert', with a 'key'."
        )


def _check_oracle(integration: Integration, source: SourceSettings, written: set[str]) -> None:
    is_report = source.report is not None
    queries = written & {"query", "query_file"}
    _refuse(
        {
            "Set 'object', a ROQL 'query' or 'query_file', or 'report'.": "table" in written
            or len(queries) > 1
            or is_report == bool(queries or source.object),
            "'report' and 'helper_report' go together.": is_report != ("helper_report" in written),
            "A report takes no 'filter' or 'updated_column': its own filters and INCREMENTAL_LOAD do that.": is_report
            and bool(source.filter or source.updated_column),
            "Set 'id_column', usually to id: ROQL cuts off a long result, so it is read in ranges.": not is_report
            and not source.id_column,
        }
    )
    if is_report:
        return
    fields = [] if source.query else [column.source for column in integration.layout.columns]
    for name in filter(None, (source.object, source.id_column, source.updated_column, *fields)):
        if not PATH.fullmatch(name):
            raise ConfigError(f"'{name}' is not a ROQL name such as incidents or statusWithType.status.id.")
    with at_setting("filter"):
        check_fragment(source.filter or "")
    if source.query:
        origin = parse_statement(source.query).origin.split()[0]
        if source.object and source.object.lower() != origin.lower():
            raise ConfigError(f"The query reads {origin}, and 'object' is {source.object}.")


def _plain(name: str) -> str:
    """Simplify a name at least as much as the match of a column to its name in the source does."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name))).casefold()


def _refuse(mistakes: Mapping[str, bool]) -> None:
    for message, made in mistakes.items():
        if made:
            raise ConfigError(message)
