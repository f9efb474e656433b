"""Names and types as SQL text, for the statements that are too plain to need a parser."""

from dropload.core.plan import Table
from dropload.core.scheme import GOOGLESQL_TYPES, ColumnType

_TYPE_NAMES = {column_type: type_name for type_name, column_type in GOOGLESQL_TYPES.items()}
DUCKDB_TYPES = {
    ColumnType.STRING: "VARCHAR",
    ColumnType.INTEGER: "BIGINT",
    ColumnType.FLOAT: "DOUBLE",
    ColumnType.BOOLEAN: "BOOLEAN",
    ColumnType.TIMESTAMP: "TIMESTAMP WITH TIME ZONE",
    ColumnType.DATE: "DATE",
    ColumnType.DATETIME: "TIMESTAMP",
    ColumnType.TIME: "TIME",
    ColumnType.NUMERIC: "DECIMAL(38,9)",
    ColumnType.STRING_ARRAY: "VARCHAR[]",
    ColumnType.JSON: "JSON",
}


def type_sql(kind: ColumnType) -> str:
    return _TYPE_NAMES.get(kind, kind.value)


def name_sql(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def table_sql(table: Table) -> str:
    return ".".join(name_sql(part) for part in (table.project, table.dataset, table.name) if part)
