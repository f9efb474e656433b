"""Finding, creating and altering DuckDB's tables, and what dropload records about them."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import NamedTuple

import duckdb

from dropload.core.plan import Field, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.sql.names import DUCKDB_TYPES
from dropload.warehouses.codes import WarehouseCode
from dropload.warehouses.duckdb.file import CATALOG, Connection, literal, quoted
from dropload.warehouses.fit import (
    CommitRefusal,
    changes_in_place,
    check_owner,
    check_side_table,
    differs,
    needs_rebuilding,
)
from dropload.warehouses.port import Existing

_OUR_TYPES = {type_name: column_type for column_type, type_name in DUCKDB_TYPES.items()}

RECORDS = """
CREATE SCHEMA IF NOT EXISTS _dropload;
CREATE TABLE IF NOT EXISTS _dropload.commits (id VARCHAR, landed BOOLEAN, answer VARCHAR, made TIMESTAMPTZ);
CREATE TABLE IF NOT EXISTS _dropload.tables (dataset VARCHAR, name VARCHAR, owner VARCHAR, identity VARCHAR);
"""
_RECREATED = "changed-since-"


class _FoundTable(NamedTuple):
    table: Table  # as DuckDB spells it
    # DuckDB keeps no creation time. Each commit leaves a comment on the table, so one without was made since.
    comment: str | None


class TableRecord(NamedTuple):
    """What `_dropload.tables` says of one table."""

    owner: str | None  # The integration that created it, if one did.
    identity: str


def path_of(table: Table) -> str:
    return f"{CATALOG}.{quoted(table.dataset)}.{quoted(table.name)}"


def identity(db: Connection, table: Table) -> str | None:
    if (found := _find_as_spelt(db, table)) is None:
        return None
    record = _current_record(db, found)
    return record.identity if record else "made-by-hand"


def columns(db: Connection, table: Table) -> list[Existing] | None:
    return _columns(db, table) if _find_as_spelt(db, table) else None


def row_count(db: Connection, table: Table) -> int | None:
    return count_rows(db, table) if _find_as_spelt(db, table) else None


def count_rows(db: Connection, table: Table) -> int:
    """Count the rows of a table that is known to exist. Looking for one takes longer the more tables there are."""
    [(rows,)] = db.execute(f"SELECT count(*) FROM {path_of(table)}").fetchall()
    return int(rows)


def revision(db: Connection, table: Table) -> str | None:
    """Return a checksum of the rows, since DuckDB records no time of change."""
    if _find_as_spelt(db, table) is None:
        return None
    [(rows, total)] = db.execute(f"SELECT count(*), sum(hash(hash(*COLUMNS(*)))) FROM {path_of(table)}").fetchall()
    return f"{rows}-{total or 0:x}"


def prepare(db: Connection, spec: TableSpec, *, alter: bool = True) -> TableRecord:
    """Create the table, or else add and widen its columns if `alter` is set. Raises Refusal."""
    new_identity = secrets.token_hex(8)
    found = _find(db, spec.table)
    if found is None:
        _create(db, spec)
        _comment(db, spec)
        return TableRecord(spec.owner, new_identity)
    record = _admit(db, spec, found)
    if alter:
        _alter(db, spec)
    if found.comment is None:
        _comment(db, spec)
    return record or TableRecord(None, new_identity)


def changes(db: Connection, spec: TableSpec) -> list[str]:
    """Describe what `prepare` would do to an existing table. Raises Refusal."""
    if (found := _find(db, spec.table)) is None:
        return []
    _admit(db, spec, found)
    return changes_in_place(spec, _columns(db, spec.table)).sentences(spec)


def swap(db: Connection, spec: TableSpec, side: Table) -> None:
    """Put the side table in the place of the prepared one, whose comments it takes over. Raises Refusal."""
    table = spec.table
    check_side_table(spec, columns(db, side))
    old = _find(db, table)
    described = db.execute(f"SELECT lower(column_name), comment FROM duckdb_columns() WHERE {_catalogue_filter(table)}")
    descriptions = dict(described.fetchall())
    db.execute(f"DROP TABLE {path_of(table)}; ALTER TABLE {path_of(side)} RENAME TO {quoted(table.name)}")
    db.execute(f"DELETE FROM _dropload.tables WHERE {_record_filter(side)}")
    _comment(db, spec, old.comment if old else None)
    for field in spec.fields:
        _describe(db, table, field.name, descriptions.get(field.name.lower()))


def save_record(db: Connection, table: Table, record: TableRecord) -> None:
    if record != _stored_record(db, table):
        db.execute(f"DELETE FROM _dropload.tables WHERE {_record_filter(table)}")
        owner = literal(record.owner) if record.owner else "NULL"
        values = f"{literal(table.dataset.lower())}, {literal(table.name)}, {owner}, {literal(record.identity)}"
        db.execute(f"INSERT INTO _dropload.tables (dataset, name, owner, identity) VALUES ({values})")


def column_types(db: Connection, path: Sequence[str]) -> dict[str, str]:
    """Return DuckDB's type for each column of a table or view. Its path may begin with a dataset."""
    return {name: kind for name, kind, *_ in db.execute(f"DESCRIBE {'.'.join(map(quoted, path))}").fetchall()}


def names_in(db: Connection, dataset: str) -> list[str]:
    rows = db.execute(
        f"SELECT table_name FROM duckdb_tables() WHERE database_name = '{CATALOG}' "
        f"AND lower(schema_name) = {literal(dataset.lower() or 'main')}"
    ).fetchall()
    return [name for (name,) in rows]


def _admit(db: Connection, spec: TableSpec, found: _FoundTable) -> TableRecord | None:
    """Return the record of a table that the spec may write to. Raise Refusal for any other table."""
    table = spec.table
    if found.table.name != table.name:
        raise CommitRefusal(
            WarehouseCode.TABLE_NAME_CASE,
            cause=f"The table {found.table.name} exists, and DuckDB cannot tell {table.name} from it.",
            for_operator=f"Spell the table's name {found.table.name}, or choose another.",
        )
    record = _current_record(db, found)
    check_owner(spec, record.owner if record else None)
    return record


def _columns(db: Connection, table: Table) -> list[Existing]:
    return [
        Existing(name, _OUR_TYPES.get(kind, f"DuckDB's {kind}"), nullable == "NO")
        for name, kind, nullable, *_ in db.execute(f"DESCRIBE {path_of(table)}").fetchall()
    ]


def _find(db: Connection, table: Table) -> _FoundTable | None:
    row = db.execute(
        f"SELECT schema_name, table_name, comment FROM duckdb_tables() WHERE {_catalogue_filter(table)}"
    ).fetchone()
    return _FoundTable(Table("", row[0], row[1]), row[2]) if row else None


def _catalogue_filter(table: Table) -> str:
    """Return the condition that picks the table from DuckDB's own catalogue."""
    return (
        f"database_name = '{CATALOG}' AND lower(schema_name) = {literal(table.dataset.lower())} "
        f"AND lower(table_name) = {literal(table.name.lower())}"
    )


def _find_as_spelt(db: Connection, table: Table) -> _FoundTable | None:
    found = _find(db, table)
    return found if found and found.table.name == table.name else None


def _current_record(db: Connection, found: _FoundTable) -> TableRecord | None:
    """Return the table's owner and identity as they are now, or None if dropload has never written to it."""
    try:
        stored = _stored_record(db, found.table)
    except duckdb.CatalogException:  # Nothing has been committed to this file yet.
        return None
    if stored is None or found.comment is not None:
        return stored
    # Someone has recreated the table. It may now hold their own rows, so no integration owns it.
    previous = stored.identity
    if previous.startswith(_RECREATED):  # Keep the identity short, however often that happens.
        previous = hashlib.sha256(previous.encode()).hexdigest()[:16]
    return TableRecord(None, f"{_RECREATED}{previous}")


def _stored_record(db: Connection, table: Table) -> TableRecord | None:
    row = db.execute(f"SELECT owner, identity FROM _dropload.tables WHERE {_record_filter(table)}").fetchone()
    return TableRecord(*row) if row else None


def _record_filter(table: Table) -> str:
    return f"dataset = {literal(table.dataset.lower())} AND name = {literal(table.name)}"


def _create(db: Connection, spec: TableSpec) -> None:
    table = spec.table
    db.execute(f"CREATE SCHEMA IF NOT EXISTS {CATALOG}.{quoted(table.dataset)}")
    try:
        db.execute(f"CREATE TABLE {path_of(table)} ({', '.join(map(_definition, spec.fields))})")
    except duckdb.CatalogException:
        raise differs(spec, "It is a view, which cannot take rows: drop the view.") from None
    for field in spec.fields:
        _describe(db, table, field.name, field.description)


def _definition(field: Field) -> str:
    # As in BigQuery, where a list column has no such mode.
    required = field.required and field.type is not ColumnType.STRING_ARRAY
    definition = f"{quoted(field.name)} {DUCKDB_TYPES[field.type]}"
    return f"{definition} NOT NULL" if required else definition


def _alter(db: Connection, spec: TableSpec) -> None:
    table = spec.table
    changes = changes_in_place(spec, _columns(db, table))
    for field in changes.added:
        db.execute(f"ALTER TABLE {path_of(table)} ADD COLUMN {_definition(field)}")
        _describe(db, table, field.name, field.description)
    for field in changes.widened:
        try:
            db.execute(f"ALTER TABLE {path_of(table)} ALTER {quoted(field.name)} TYPE {DUCKDB_TYPES[field.type]}")
        except (duckdb.DependencyException, duckdb.CatalogException, duckdb.BinderException):
            how = f"An index or a constraint keeps its column '{field.name}' from widening: declare it INTEGER."
            raise needs_rebuilding(spec, how) from None


def _comment(db: Connection, spec: TableSpec, text: str | None = None) -> None:
    db.execute(f"COMMENT ON TABLE {path_of(spec.table)} IS {literal(text or f'Loaded by dropload: {spec.owner}')}")


def _describe(db: Connection, table: Table, column: str, description: str | None) -> None:
    if description:
        db.execute(f"COMMENT ON COLUMN {path_of(table)}.{quoted(column)} IS {literal(description)}")
