"""The one place that turns a connection into a client. Each is imported only when it is used."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from dropload.config.model import Config, Integration
from dropload.core.errors import needs_extra
from dropload.sources.port import Reader, SourceSite, WaitBudget
from dropload.sources.settings import Connection, ConnectionKind, SourceSettings, written_settings


@contextmanager
def open_site(config: Config, connection: Connection) -> Iterator[SourceSite]:
    if connection.kind is ConnectionKind.SQL:
        with needs_extra("sql", "A SQL connection"):
            from dropload.sources.sql.database import Database
            from dropload.sources.sql.site import SqlSite
        with closing(Database(connection, config.folder, config.timezone)) as database:
            yield SqlSite(database)
    elif connection.kind is ConnectionKind.ORACLE:
        with needs_extra("apis", "Oracle Service Cloud"):
            from dropload.sources.oracle.client import OracleClient
        with closing(OracleClient(connection, WaitBudget())) as oracle:
            yield oracle
    else:
        with needs_extra("apis", "Genesys Cloud"):
            from dropload.sources.genesys.client import GenesysClient
        with closing(GenesysClient(connection, WaitBudget())) as genesys:
            yield genesys


@contextmanager
def open_reader(
    config: Config, integration: Integration, source: SourceSettings, budget: WaitBudget
) -> Iterator[Reader]:
    layout = integration.layout
    discreet = layout.anonymize_key is not None
    wanted = [column.source for column in layout.columns] if layout.extra_columns == "ignore" else []
    if source.connection.kind is ConnectionKind.SQL:
        with needs_extra("sql", "A SQL connection"):
            from dropload.sources.sql.database import Database
            from dropload.sources.sql.reader import SqlReader
        with closing(Database(source.connection, config.folder, source.timezone, discreet=discreet)) as database:
            yield SqlReader(database, source, wanted)
        return
    with needs_extra("apis", "Oracle Service Cloud"):
        from dropload.sources.oracle.client import OracleClient
        from dropload.sources.oracle.reports import ReportReader
        from dropload.sources.oracle.roql import RoqlReader
    with closing(OracleClient(source.connection, budget, discreet=discreet)) as client:
        if source.report is None:
            yield RoqlReader(client, source, wanted)
        else:
            yield ReportReader(client, source, in_utc="timezone" not in written_settings(config, integration))
