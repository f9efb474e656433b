"""The statements of a plain append or replace. They are built as text, since the SQL parser is slow to import."""

from dropload.core.plan import STAGED, Field, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.sql.names import name_sql, table_sql


def read_staged(field: Field) -> str:
    """Return the SQL that selects a staged column. BigQuery cannot load JSON from Parquet, so it is staged as text."""
    name = name_sql(field.name)
    if field.type is ColumnType.DATETIME:
        return f"CAST({name} AS DATETIME) AS {name}"
    # Its default mode refuses most decimal fractions. A number that a double would really alter fails on reading.
    return f"PARSE_JSON({name}, wide_number_mode => 'round') AS {name}" if field.type is ColumnType.JSON else name


def insert_staged(target: TableSpec) -> str:
    names = ", ".join(name_sql(field.name) for field in target.fields)
    values = ", ".join(map(read_staged, target.fields))
    return f"INSERT INTO {table_sql(target.table)} ({names}) SELECT {values} FROM {STAGED}"


def delete_all(table: Table) -> str:
    return f"DELETE FROM {table_sql(table)} WHERE TRUE"
