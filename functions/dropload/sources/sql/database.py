"""A connection through SQLAlchemy: read-only, with timeouts, and with faults that give no secret away."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from time import sleep
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, OperationalError, SQLAlchemyError

from dropload.config.model import ConfigFolder
from dropload.core.errors import ConfigError, Outage, at_setting
from dropload.core.text import redacted
from dropload.sources.codes import withheld
from dropload.sources.port import StatementFailed
from dropload.sources.settings import Connection
from dropload.sources.sql import mysql

_CONNECT_SECONDS = 30
_PAUSES = (0.5, 2.0)
_SECRET_WORDS = ("pass", "pwd", "secret", "token", "key", "odbc_connect")
# For each driver, its arguments for the time to connect and the time to answer.
_TIMEOUTS = {
    "psycopg": ("connect_timeout", None),
    "psycopg2": ("connect_timeout", None),
    "pg8000": (None, "timeout"),
    "redshift_connector": (None, "timeout"),
    "pymysql": ("connect_timeout", "read_timeout"),
    "mysqldb": ("connect_timeout", "read_timeout"),
    "pymssql": ("login_timeout", "timeout"),
    "pyodbc": ("timeout", None),
    "oracledb": ("tcp_connect_timeout", None),
    "pysqlite": ("timeout", None),
}
_POSTGRES_SESSION = sa.text("SELECT set_config('timezone', :zone, true), set_config('statement_timeout', :ms, true)")


class Result(NamedTuple):
    names: list[str]
    description: Sequence[Sequence[Any]]  # the driver's, with an entry for each column
    columns: Sequence[Sequence[Any]] = ()


class Database:
    def __init__(self, settings: Connection, folder: ConfigFolder, zone: ZoneInfo, *, discreet: bool = False) -> None:
        self._settings, self._zone, self._discreet = settings, zone, discreet
        written = settings.value("url")
        logins = {name: settings.value(name) for name in ("user", "password") if name in settings.written}
        with at_setting(f"connections.{settings.name}.url"):
            url = _located(_parsed(written), folder).set(username=logins.get("user"), password=logins.get("password"))
            hidden = (value for name, values in url.normalized_query.items() if _is_secret(name) for value in values)
            self._secrets = [url.password or "", *hidden]
            self._engine = _engine(url, settings.timeout)
        self.dialect = self._engine.dialect.name
        sa.event.listen(self._engine, "connect", self._prepare)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, reads_cells: bool = False) -> Iterator[sa.Connection]:
        """Open a transaction. Keep it short, so that a long extract holds no locks and no old snapshot."""
        try:
            with self._connect() as connection:
                if self.dialect == "postgresql":
                    connection.execution_options(postgresql_readonly=True)
                    # The zone decides how a time with none compares to one that has one.
                    session = {"zone": self._zone.key, "ms": str(self._settings.timeout * 1000)}
                    connection.execute(_POSTGRES_SESSION, session)
                yield connection
        except SQLAlchemyError as error:
            raise StatementFailed(self._fault(error, private=self._discreet and reads_cells)) from None

    def rows(self, statement: sa.Executable, parameters: Mapping[str, object], *, reads_cells: bool = True) -> Result:
        with self.transaction(reads_cells=reads_cells) as connection:
            cursor = connection.execute(statement, parameters)
            return self._filled(_shape_of(cursor), cursor.fetchall())

    def stream(self, statement: sa.Executable, parameters: Mapping[str, object], size: int) -> Iterator[Result]:
        with self._streaming(statement, parameters, size) as cursor:
            shape = _shape_of(cursor)
            for rows in cursor.partitions(size):
                yield self._filled(shape, rows)

    def shape(self, statement: sa.Executable, parameters: Mapping[str, object]) -> Result:
        """Return the columns of a statement, which is started and left at its first row."""
        with self._streaming(statement, parameters, 1) as cursor:
            return _shape_of(cursor)

    @contextmanager
    def _streaming(
        self, statement: sa.Executable, parameters: Mapping[str, object], size: int
    ) -> Iterator[sa.CursorResult[Any]]:
        options = {"stream_results": True, "max_row_buffer": size}
        with (
            self.transaction(reads_cells=True) as connection,
            connection.execute(statement, parameters, execution_options=options) as cursor,
        ):
            yield cursor

    def _filled(self, shape: Result, rows: Sequence[Any]) -> Result:
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True)) or [()] * len(shape.names)
        if self.dialect in mysql.DIALECTS:
            columns = list(map(mysql.meant, shape.description, columns))
        return shape._replace(columns=columns)

    def _connect(self) -> sa.Connection:
        pauses = list(_PAUSES)
        while True:
            try:
                return self._engine.connect()
            except Exception as error:  # Each driver raises its own error for an unknown option.
                # Trying a wrong password again could lock the account.
                refused = any(word in str(error).lower() for word in ("password", "denied", "login", "authenticat"))
                if not pauses or refused or not isinstance(error, OperationalError):
                    raise Outage(self._fault(error)) from None
                sleep(pauses.pop(0))

    def _fault(self, error: Exception, *, private: bool = False) -> str:
        cause = getattr(error, "orig", None) or error
        # Further lines quote the statement or a row.
        words = withheld(_code_of(cause)) if private else str(cause).partition("\n")[0] or type(cause).__name__
        return f"The connection '{self._settings.name}' failed: {redacted(words, self._secrets)}"

    def _prepare(self, driver: Any, _record: object) -> None:
        if self.dialect in mysql.DIALECTS:
            with closing(driver.cursor()) as cursor:
                cursor.execute("SET SESSION TRANSACTION READ ONLY")
        match self._engine.dialect.driver:
            case "pysqlite":
                driver.execute("PRAGMA query_only = ON")
            case "psycopg":
                from psycopg.types.string import TextLoader

                driver.prepare_threshold = None  # a pooler may give each transaction another server connection
                # As Python values, JSON would lose digits and an interval its months.
                for name in ("json", "jsonb", "interval"):
                    driver.adapters.register_loader(name, TextLoader)
            case "pyodbc":
                driver.timeout = self._settings.timeout
            case "oracledb":
                driver.call_timeout = self._settings.timeout * 1000


def _shape_of(cursor: sa.CursorResult[Any]) -> Result:
    return Result(list(cursor.keys()), cursor.cursor.description)


def _code_of(error: BaseException) -> str:
    """Return the error's class and the database's number for it, neither of which can reveal a cell."""
    numbers = [argument for argument in error.args[:1] if isinstance(argument, int)]
    codes = [getattr(error, name, None) for name in ("sqlstate", "sqlite_errorname")]
    return " ".join(str(part) for part in (type(error).__name__, *numbers, *codes) if part)


def _is_secret(option: str) -> bool:
    return any(word in option.lower() for word in _SECRET_WORDS)


def _parsed(written: str) -> sa.URL:
    try:
        url = sa.make_url(written)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ puts the rest of the password into the host or the database, which drivers print.
    if url is None or "@" in (url.host or "") or (url.password and "@" in (url.database or "")):
        raise ConfigError(
            "Write it as dialect://user:password@host/database. If the password holds @, / or %, give it in "
            "'password' instead."
        )
    if url.drivername in mysql.DIALECTS and not find_spec("MySQLdb"):
        return url.set(drivername=f"{url.drivername}+pymysql")
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _located(url: sa.URL, folder: ConfigFolder) -> sa.URL:
    """Resolve an SQLite path against the config's folder.

    SQLite itself would look beside the working directory, and create a file that is missing.
    """
    if url.get_backend_name() != "sqlite" or "uri" in url.query:
        return url
    path = folder.locate(url.database or "")
    if not Path(path).is_file():
        raise Outage(f"There is no SQLite database at {path}.")
    return url.set(database=path)


def _engine(url: sa.URL, timeout: int) -> sa.Engine:
    try:
        names = _TIMEOUTS.get(url.get_driver_name(), (None, None))
        seconds = zip(names, (min(_CONNECT_SECONDS, timeout), timeout), strict=True)
        arguments = {name: value for name, value in seconds if name and name not in url.query}
        return sa.create_engine(url, connect_args=arguments, hide_parameters=True, pool_pre_ping=True)
    except NoSuchModuleError:
        raise ConfigError(f"No SQLAlchemy dialect for '{url.drivername}' is installed. Install one.") from None
    except ImportError as error:
        raise ConfigError(f"Its driver is not installed ({error}). Install it beside dropload.") from None
    except (ArgumentError, ValueError, TypeError):
        raise ConfigError(f"'{url.drivername}' does not take this host or these options.") from None
