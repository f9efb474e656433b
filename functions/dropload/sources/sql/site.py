"""What a database holds."""

from typing import Any

import sqlalchemy as sa

from dropload.sources.sql.database import Database
from dropload.sources.sql.relation import split_name

_SYSTEM_SCHEMAS = {"information_schema", "pg_catalog", "mysql", "performance_schema", "sys", "system"}


class SqlSite:
    def __init__(self, database: Database) -> None:
        self._database = database

    def test(self) -> str:
        with self._database.transaction() as connection:
            connection.execute(sa.select(sa.literal_column("1")))
            version = ".".join(map(str, connection.dialect.server_version_info or ()))
        return f"{self._database.dialect} {version}".strip()

    def objects(self) -> list[str]:
        with self._database.transaction() as connection:
            inspector = sa.inspect(connection)
            names = []
            for schema in (
                schema_name
                for schema_name in inspector.get_schema_names()
                if schema_name.lower() not in _SYSTEM_SCHEMAS
            ):
                prefix = "" if schema == inspector.default_schema_name else f"{schema}."
                names += [
                    prefix + name for name in inspector.get_table_names(schema) + inspector.get_view_names(schema)
                ]
        return sorted(names)

    def proposal(self, name: str) -> dict[str, Any]:
        schema, table = split_name(name)
        with self._database.transaction() as connection:
            key = sa.inspect(connection).get_pk_constraint(table, schema)["constrained_columns"]
        return {"table": name, "key": key}
