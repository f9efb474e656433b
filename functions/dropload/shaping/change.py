"""What one commit does to a table, under each `insert_strategy`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs
from sqlglot import exp

from dropload.config.file_days import DAY, has_day
from dropload.config.model import Config, Integration, Strategy
from dropload.core.plan import DELIVERY, DROP_NUMBER, FILE_NUMBER, ROW_NUMBER, STAGED, Check, Field, Plan, Table, Value
from dropload.core.scheme import ColumnType
from dropload.shaping.checks import EMPTY_DROP, declared_checks, required_values
from dropload.shaping.codes import ShapingCode
from dropload.shaping.days import OLD, PartitionDays, day_guards, days_of
from dropload.shaping.expressions import column
from dropload.shaping.fields import DAY_FIELD, REPLACED, TAG, field_named
from dropload.shaping.joins import ROWS
from dropload.shaping.shape import Shape, deletions_of, shape_of
from dropload.shaping.staged import staged_fields
from dropload.sql.names import name_sql, table_sql
from dropload.sql.syntax import literal, parse_one, render

EVERY_ROW = "TRUE"
_NEW = "_dropload_new"
_ORDER_NEEDED = {Strategy.UPSERT: (FILE_NUMBER, ROW_NUMBER), Strategy.REPLACE_PARTITIONS: (DROP_NUMBER,)}


@dataclass(frozen=True, kw_only=True)
class Change:
    """The parts of a plan. `incoming` and `removed` have the table's columns, and may read `values`."""

    fields: tuple[Field, ...]
    staged: tuple[Field, ...] = ()
    incoming: exp.Select  # the rows that land
    removed: exp.Select | None = None  # the rows to be deleted; valid only before `writes` have run
    replaces_all: bool = False
    values: tuple[Value, ...] = ()
    checks: tuple[Check, ...] = ()
    writes: tuple[str, ...]
    counts: str | None = None

    def applied_to(self, plan: Plan) -> Plan:
        steps = self.checks + self.writes
        return structs.replace(plan, staged=self.staged, steps=steps, counts=self.counts, values=self.values)


def change_for(config: Config, integration: Integration, table: Table) -> Change:
    drops_rows = integration.shaping.drops_rows
    # A file that is replayed passed the checks of its day, and may have had rows erased since.
    declared = () if integration.is_replayed else declared_checks(config, integration)
    wanted = {*_ORDER_NEEDED.get(integration.strategy, ())}
    if drops_rows:
        wanted.add(FILE_NUMBER)
    if declared:
        wanted.add(DROP_NUMBER)
    # A replay stages them all, so that its files serve under any shaping.
    numbers = [name for name in (DROP_NUMBER, FILE_NUMBER, ROW_NUMBER) if name in wanted or integration.is_replayed]
    shape = shape_of(config, integration, numbers)
    deleted = deletions_of(config, integration, numbers) if integration.delete_when and integration.key else None
    match integration.strategy:
        case Strategy.APPEND if deleted:
            change = _list_keys(shape, deleted, table)
        case Strategy.APPEND:
            change = _insert(shape.fields, table, shape.select())
        case Strategy.REPLACE:
            checks = (_some_rows(shape),) if drops_rows and not integration.allow_empty else ()
            change = replace(swap(shape.fields, table, shape.select(), EVERY_ROW), checks=checks)
        case Strategy.REPLACE_FILE:
            change = _replace_file(shape, table)
        case Strategy.REPLACE_PARTITIONS:
            change = _replace_days(shape, table, integration)
        case Strategy.UPSERT:
            change = _upsert(shape, deleted, table, integration)
    shapes = [shape, *filter(None, [deleted])]
    shaping_checks = (check for part in shapes for check in part.checks)
    return replace(
        change,
        staged=staged_fields(integration) + tuple(Field(name, ColumnType.INTEGER) for name in numbers),
        values=(*change.values, *([EMPTY_DROP] if declared else [])),
        checks=(*required_values(integration), *declared, *shaping_checks, *change.checks),
        counts=_counts(shapes) if drops_rows else None,
    )


def listing_deleted_keys(integration: Integration) -> Integration:
    """Return the integration changed so that a replay shows every key that it writes or deletes, each as a row."""
    return replace(integration, strategy=Strategy.APPEND) if integration.delete_when else integration


def swap(fields: tuple[Field, ...], table: Table, incoming: exp.Select, goes: str) -> Change:
    """Delete and insert, which keeps the table's descriptions, policy tags and partitioning."""
    change = _insert(fields, table, incoming)
    rows = f"FROM {table_sql(table)} AS {OLD} WHERE {goes}"
    removed = select(f"SELECT {_names(fields)} {rows}")
    return replace(change, removed=removed, replaces_all=goes == EVERY_ROW, writes=(f"DELETE {rows}", *change.writes))


def select(sql: str) -> exp.Select:
    tree = parse_one(sql)
    assert isinstance(tree, exp.Select)
    return tree


def _insert(fields: tuple[Field, ...], table: Table, incoming: exp.Select) -> Change:
    insert = f"INSERT INTO {table_sql(table)} ({_names(fields)}) {render(incoming)}"
    return Change(fields=fields, incoming=incoming, writes=(insert,))


def _list_keys(shape: Shape, deleted: Shape, table: Table) -> Change:
    """Add every row to a side table, and for each deletion a row that has only its key and its delivery's tag."""
    change = _insert(shape.fields, table, shape.select())
    keys = replace(deleted, fields=(*deleted.fields, TAG))
    return replace(change, writes=(*change.writes, *_insert(keys.fields, table, keys.select()).writes))


def _replace_file(shape: Shape, table: Table) -> Change:
    ids = f"UNNEST(SPLIT(@{REPLACED}, ','))"
    # BigQuery prunes clusters by a constant list and not by a subquery, while DuckDB is faster with the subquery.
    goes = f"@replaces AND {OLD}.{DELIVERY} IN {ids if table.project else f'(SELECT id FROM {ids} AS id)'}"
    values = (
        Value(REPLACED, ColumnType.STRING, "SELECT ''"),
        Value("replaces", ColumnType.BOOLEAN, f"SELECT @{REPLACED} != ''"),
    )
    return replace(swap(shape.fields, table, shape.select(), goes), values=values)


def _replace_days(shape: Shape, table: Table, integration: Integration) -> Change:
    days = days_of(integration, shape.fields)
    several = render(shape.select(parse_one(f"IFNULL(MIN({DROP_NUMBER}) != MAX({DROP_NUMBER}), FALSE)")))
    last_drop = f"NOT @several_drops OR {DROP_NUMBER} = MAX({DROP_NUMBER}) OVER (PARTITION BY {days.of(ROWS)})"
    number = parse_one(days.number_of(ROWS))
    goes = f"{days.in_reach(OLD)} AND {days.number_of(OLD)} IN ({render(shape.select(number))})"
    change = swap(shape.fields, table, shape.select().qualify(parse_one(last_drop)), goes)
    moments = render(shape.select(DROP_NUMBER, number, column(days.column.name), "1"))
    guarded = integration.source is None and not integration.is_replayed
    checks = day_guards(integration, table, days, moments) if guarded else ()
    return replace(
        change, values=(Value("several_drops", ColumnType.BOOLEAN, several), *_span(shape, days)), checks=checks
    )


def _upsert(shape: Shape, deleted: Shape | None, table: Table, integration: Integration) -> Change:
    keys = list(dict.fromkeys(field_named(name, shape.fields) for name in integration.key))
    order = [field_named(integration.order_by, shape.fields)] if integration.order_by else []
    ranking = ", ".join(
        f"{name} DESC" for name in (*(name_sql(field.name) for field in order), FILE_NUMBER, ROW_NUMBER)
    )
    # Ranking sorts every column, and most files have each key once.
    all_keys = render(shape.select(*(column(key.name) for key in keys)))
    repeats = f"SELECT EXISTS (SELECT 1 FROM ({all_keys}) AS {_NEW} GROUP BY {_names(keys)} HAVING COUNT(*) > 1)"
    first = f"NOT @repeats OR ROW_NUMBER() OVER (PARTITION BY {_names(keys)} ORDER BY {ranking}) = 1"
    incoming = shape.select().qualify(parse_one(first))
    same_key = " AND ".join(f"{OLD}.{name} = {_NEW}.{name}" for name in (name_sql(key.name) for key in keys))
    # Only where the day is part of the key can a row not be waiting in some other partition.
    days = next(
        (PartitionDays(key) for key in keys if key.name.lower() == (integration.partition_by or "").lower()), None
    )
    in_span = f" AND {days.within_span(OLD)}" if days else ""
    tie_day = [DAY_FIELD] if order and has_day(integration) else []
    new_keys = render(shape.select(*(column(field.name) for field in dict.fromkeys([*keys, *order, *tie_day]))))
    spanned = shape
    if deleted:
        incoming = _unless_deleted_later(shape, deleted, first, same_key)
        new_keys = f"{new_keys} UNION ALL {render(deleted.select())}"
        spanned = Shape(tuple(keys), select(f"SELECT * FROM ({new_keys}) AS {_NEW}"), ())
    loses = ""
    for name in (name_sql(field.name) for field in order):
        is_greater = f"{OLD}.{name} > {_NEW}.{name}"
        if tie_day:  # A file may come after a later day's, whose rows still win a tie.
            is_greater = f"({is_greater} OR ({OLD}.{name} = {_NEW}.{name} AND {OLD}.{DAY} > {_NEW}.{DAY}))"
        loses = f" AND NOT IFNULL({is_greater}, FALSE)"
        beaten = f"SELECT 1 FROM {table_sql(table)} AS {OLD} WHERE {same_key} AND {is_greater}{in_span}"
        incoming = select(f"SELECT * FROM ({render(incoming)}) AS {_NEW} WHERE NOT EXISTS ({beaten})")
    goes = f"EXISTS (SELECT 1 FROM ({new_keys}) AS {_NEW} WHERE {same_key}{loses}){in_span}"
    values = (Value("repeats", ColumnType.BOOLEAN, repeats), *(_span(spanned, days) if days else ()))
    if table.project:
        # BigQuery bills a DELETE for every column, and this question for the key alone.
        matches = f"SELECT EXISTS (SELECT 1 FROM {table_sql(table)} AS {OLD} WHERE {goes})"
        values, goes = (*values, Value("matches", ColumnType.BOOLEAN, matches)), f"@matches AND {goes}"
    checked_on_reading = {declared.name for declared in integration.layout.columns if declared.needs_value}
    unchecked = [field for field in (*keys, *order) if field.name not in checked_on_reading]
    checks = tuple(_has_key(rows, field) for rows in filter(None, (shape, deleted)) for field in unchecked)
    return replace(swap(shape.fields, table, incoming, goes), values=values, checks=checks)


def _unless_deleted_later(shape: Shape, deleted: Shape, is_last: str, same_key: str) -> exp.Select:
    """Select the last row of each key, unless a later row of the commit deletes that key."""
    last_rows, deletions = (
        rows.select(*(column(field.name) for field in rows.fields), FILE_NUMBER, ROW_NUMBER)
        for rows in (shape, deleted)
    )
    is_later = (
        f"{OLD}.{FILE_NUMBER} > {_NEW}.{FILE_NUMBER} "
        f"OR ({OLD}.{FILE_NUMBER} = {_NEW}.{FILE_NUMBER} AND {OLD}.{ROW_NUMBER} > {_NEW}.{ROW_NUMBER})"
    )
    # With one deletion for each key, the join neither repeats a row nor grows with the square of a key's changes.
    last_deletions = deletions.qualify(
        parse_one(
            f"ROW_NUMBER() OVER (PARTITION BY {_names(deleted.fields)} "
            f"ORDER BY {FILE_NUMBER} DESC, {ROW_NUMBER} DESC) = 1"
        )
    )
    return select(
        f"SELECT {', '.join(f'{_NEW}.{name_sql(field.name)}' for field in shape.fields)} "
        f"FROM ({render(last_rows.qualify(parse_one(is_last)))}) AS {_NEW} "
        f"LEFT JOIN ({render(last_deletions)}) AS {OLD} ON {same_key} WHERE NOT IFNULL({is_later}, FALSE)"
    )


def _span(shape: Shape, days: PartitionDays) -> tuple[Value, ...]:
    return tuple(
        Value(name, ColumnType.DATE, render(shape.select(parse_one(f"{extreme}({days.of(ROWS)})"))))
        for name, extreme in (("first_day", "MIN"), ("last_day", "MAX"))
    )


def _counts(shapes: Iterable[Shape]) -> str:
    """Count each file's rows in these shapes. Every file is listed, also one with no row left."""
    kept = " UNION ALL ".join(render(shape.select(FILE_NUMBER, "1")) for shape in shapes)
    return (
        f"SELECT {FILE_NUMBER}, SUM(kept) AS rows_left FROM ("
        f"SELECT {FILE_NUMBER}, 0 AS kept FROM {STAGED} UNION ALL {kept}"
        f") AS {ROWS} GROUP BY {FILE_NUMBER}"
    )


def _some_rows(shape: Shape) -> Check:
    return Check(
        f"SELECT '' FROM (SELECT 1 AS one) AS once WHERE NOT EXISTS ({render(shape.select('1'))})",
        ShapingCode.NO_ROWS_LEFT.value,
        "None of the file's rows is of the kind that is kept, so the file would empty the table.",
        "Check that it is the right file.",
        "No row is left after 'filter' and the inner joins: check the reference data. "
        "If an empty table is meant, set 'allow_empty'.",
    )


def _has_key(shape: Shape, key: Field) -> Check:
    return Check(
        render(shape.select(literal("")).where(column(key.name).is_(exp.null())).limit(1)),
        ShapingCode.EMPTY_KEY.value,
        f"The column '{key.name}' identifies or orders the rows, and comes out empty in some row.",
        "Fill in what it is made from.",
        f'Or leave such rows out with "filter": "{key.name} IS NOT NULL".',
    )


def _names(fields: Iterable[Field]) -> str:
    return ", ".join(name_sql(field.name) for field in fields)
