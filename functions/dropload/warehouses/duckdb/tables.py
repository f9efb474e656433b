"""DuckDB's tables as a plan needs them, and what dropload records about each."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import duckdb

from dropload.core.plan import Field, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.sql.names import DUCKDB_TYPES
from dropload.warehouses.codes import WarehouseCode
from dropload.warehouses.duckdb.file import CATALOG, Connection, literal, quoted
from dropload.warehouses.fit import Refusal, changes_in_place, check_owner, check_side_table, differs, needs_rebuilding
from dropload.warehouses.port import Existing

_OUR_TYPES = {theirs: ours for ours, theirs in DUCKDB_TYPES.items()}

RECORDS = """
CREATE SCHEMA IF NOT EXISTS _dropload;
CREATE TABLE IF NOT EXISTS _dropload.commits (id VARCHAR, landed BOOLEAN, answer VARCHAR, made TIMESTAMPTZ);
CREATE TABLE IF NOT EXISTS _dropload.tables (
    dataset VARCHAR, name VARCHAR, owner VARCHAR, identity VARCHAR, had_rows BOOLEAN
);
"""
_RECORDS_TABLE = Table("", "_dropload", "tables")


class _Found(NamedTuple):
    table: Table  # as DuckDB spells it
    # DuckDB keeps no creation time. Each commit leaves a comment on the table, so one without was made since.
    comment: str | None


class Standing(NamedTuple):
    owner: str | None
    identity: str


def path_of(table: Table) -> str:
    return f"{CATALOG}.{quoted(table.dataset)}.{quoted(table.name)}"


def identity(db: Connection, table: Table) -> str | None:
    if (found := _find_as_spelt(db, table)) is None:
        return None
    recorded = _recorded(db, table) if _find(db, _RECORDS_TABLE) else None
    if recorded is None:
        return "made-by-hand"
    standing, had_rows = recorded
    intact = found.comment is not None and (not had_rows or _has_rows(db, table))
    return standing.identity if intact else f"changed-since-{standing.identity}"


def columns(db: Connection, table: Table) -> list[Existing] | None:
    return _columns(db, table) if _find_as_spelt(db, table) else None


def row_count(db: Connection, table: Table) -> int | None:
    if _find_as_spelt(db, table) is None:
        return None
    [(rows,)] = db.execute(f"SELECT count(*) FROM {path_of(table)}").fetchall()
    return int(rows)


def revision(db: Connection, table: Table) -> str | None:
    """A checksum of the rows, since DuckDB records no time of change."""
    if _find_as_spelt(db, table) is None:
        return None
    [(rows, total)] = db.execute(f"SELECT count(*), sum(hash(hash(*COLUMNS(*)))) FROM {path_of(table)}").fetchall()
    return f"{rows}-{total or 0:x}"


def prepare(db: Connection, spec: TableSpec, *, alter: bool = True) -> Standing:
    """Create the table, or else add and widen its columns if `alter` is set. Raises Refusal."""
    table = spec.table
    fresh = secrets.token_hex(8)
    found = _find(db, table)
    if found is None:
        _create(db, spec)
        _comment(db, spec)
        return Standing(spec.owner, fresh)
    recorded = _admit(db, spec, found)
    standing = recorded[0] if recorded else Standing(None, fresh)
    if alter:
        _alter(db, spec)
    if found.comment is None:
        _comment(db, spec)
    emptied = (not recorded or recorded[1]) and not _has_rows(db, table)
    return Standing(standing.owner, fresh) if emptied else standing


def changes(db: Connection, spec: TableSpec) -> list[str]:
    """What `prepare` would do to an existing table. Raises Refusal."""
    if (found := _find(db, spec.table)) is None:
        return []
    _admit(db, spec, found)
    return changes_in_place(spec, _columns(db, spec.table)).sentences(spec)


def swap(db: Connection, spec: TableSpec, side: Table) -> None:
    """Put the side table in the place of the prepared one, whose comments it takes over. Raises Refusal."""
    table = spec.table
    check_side_table(spec, columns(db, side))
    old = _find(db, table)
    described = db.execute(f"SELECT lower(column_name), comment FROM duckdb_columns() WHERE {_names(table)}")
    descriptions = dict(described.fetchall())
    db.execute(f"DROP TABLE {path_of(table)}; ALTER TABLE {path_of(side)} RENAME TO {quoted(table.name)}")
    db.execute(f"DELETE FROM _dropload.tables WHERE {_is(side)}")
    _comment(db, spec, old.comment if old else None)
    for field in spec.fields:
        _describe(db, table, field.name, descriptions.get(field.name.lower()))


def record(db: Connection, table: Table, standing: Standing) -> None:
    now = standing, _has_rows(db, table)
    if now != _recorded(db, table):
        db.execute(f"DELETE FROM _dropload.tables WHERE {_is(table)}")
        owner = literal(standing.owner) if standing.owner else "NULL"
        names = f"{literal(table.dataset.lower())}, {literal(table.name)}"
        db.execute(f"INSERT INTO _dropload.tables VALUES ({names}, {owner}, {literal(standing.identity)}, {now[1]})")


def column_types(db: Connection, path: Sequence[str]) -> dict[str, str]:
    """DuckDB's type for each column of the table or view with this name, which may have its dataset before it."""
    return {name: kind for name, kind, *_ in db.execute(f"DESCRIBE {'.'.join(map(quoted, path))}").fetchall()}


def names_in(db: Connection, dataset: str) -> list[str]:
    rows = db.execute(
        f"SELECT table_name FROM duckdb_tables() WHERE database_name = '{CATALOG}' "
        f"AND lower(schema_name) = {literal(dataset.lower() or 'main')}"
    ).fetchall()
    return [name for (name,) in rows]


def _admit(db: Connection, spec: TableSpec, found: _Found) -> tuple[Standing, bool] | None:
    """What is recorded of a table that the spec may write to. Raises Refusal for any other table."""
    table = spec.table
    if found.table.name != table.name:
        raise Refusal(
            WarehouseCode.TABLE_NAME_CASE,
            f"The table {found.table.name} exists, and DuckDB cannot tell {table.name} from it. "
            f"Spell the name {found.table.name}, or choose another.",
        )
    recorded = _recorded(db, table) if found.comment is not None and _find(db, _RECORDS_TABLE) else None
    check_owner(spec, recorded[0].owner if recorded else None)
    return recorded


def _columns(db: Connection, table: Table) -> list[Existing]:
    return [
        Existing(name, _OUR_TYPES.get(kind, f"DuckDB's {kind}"), nullable == "NO")
        for name, kind, nullable, *_ in db.execute(f"DESCRIBE {path_of(table)}").fetchall()
    ]


def _find(db: Connection, table: Table) -> _Found | None:
    row = db.execute(f"SELECT schema_name, table_name, comment FROM duckdb_tables() WHERE {_names(table)}").fetchone()
    return _Found(Table("", row[0], row[1]), row[2]) if row else None


def _names(table: Table) -> str:
    """The condition that picks the table from DuckDB's own catalogue."""
    return (
        f"database_name = '{CATALOG}' AND lower(schema_name) = {literal(table.dataset.lower())} "
        f"AND lower(table_name) = {literal(table.name.lower())}"
    )


def _find_as_spelt(db: Connection, table: Table) -> _Found | None:
    found = _find(db, table)
    return found if found and found.table.name == table.name else None


def _recorded(db: Connection, table: Table) -> tuple[Standing, bool] | None:
    row = db.execute(f"SELECT owner, identity, had_rows FROM _dropload.tables WHERE {_is(table)}").fetchone()
    return (Standing(row[0], row[1]), row[2]) if row else None


def _is(table: Table) -> str:
    return f"dataset = {literal(table.dataset.lower())} AND name = {literal(table.name)}"


def _has_rows(db: Connection, table: Table) -> bool:
    return bool(db.execute(f"SELECT 1 FROM {path_of(table)} LIMIT 1").fetchall())


def _create(db: Connection, spec: TableSpec) -> None:
    table = spec.table
    db.execute(f"CREATE SCHEMA IF NOT EXISTS {CATALOG}.{quoted(table.dataset)}")
    db.execute(f"CREATE TABLE IF NOT EXISTS {path_of(table)} ({', '.join(map(_definition, spec.fields))})")
    if _find(db, table) is None:
        raise differs(spec, "It is a view, which cannot take rows: drop the view.")
    for field in spec.fields:
        _describe(db, table, field.name, field.description)


def _definition(field: Field) -> str:
    # As in BigQuery, where a list column has no such mode.
    required = field.required and field.type is not ColumnType.STRING_ARRAY
    return f"{quoted(field.name)} {DUCKDB_TYPES[field.type]}{' NOT NULL' * required}"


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
