"""What one commit does to a table, under each `insert_strategy`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs
from sqlglot import exp

from dropload.config.model import Config, Integration, Strategy
from dropload.core.plan import DELIVERY, DROP_NUMBER, FILE_NUMBER, ROW_NUMBER, STAGED, Check, Field, Plan, Table, Value
from dropload.core.scheme import ColumnType
from dropload.shaping.codes import ShapingCode
from dropload.shaping.days import OLD, Days, day_guards, days_of
from dropload.shaping.expressions import column
from dropload.shaping.fields import REPLACED, field_named, input_fields
from dropload.shaping.joins import ROWS
from dropload.shaping.shape import Shape, shape_of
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
    removed: exp.Select | None = None  # the rows that go; true only before `writes`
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
    wanted = {*_ORDER_NEEDED.get(integration.strategy, ()), *([FILE_NUMBER] if drops_rows else [])}
    # A replay stages them all, so that its files serve under any shaping.
    numbers = [name for name in (DROP_NUMBER, FILE_NUMBER, ROW_NUMBER) if name in wanted or integration.is_replayed]
    shape = shape_of(config, integration, numbers)
    match integration.strategy:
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
            change = _upsert(shape, table, integration)
    return replace(
        change,
        staged=input_fields(integration) + tuple(Field(name, ColumnType.INTEGER) for name in numbers),
        checks=shape.checks + change.checks,
        counts=_counts(shape) if drops_rows else None,
    )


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


def _replace_file(shape: Shape, table: Table) -> Change:
    goes = f"@replaces AND {OLD}.{DELIVERY} IN (SELECT id FROM UNNEST(SPLIT(@{REPLACED}, ',')) AS id)"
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


def _upsert(shape: Shape, table: Table, integration: Integration) -> Change:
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
    days = next((Days(key) for key in keys if key.name.lower() == (integration.partition_by or "").lower()), None)
    in_span = f" AND {days.within_span(OLD)}" if days else ""
    new_keys = render(shape.select(*(column(field.name) for field in dict.fromkeys([*keys, *order]))))
    loses = ""
    for name in (name_sql(field.name) for field in order):
        loses = f" AND IFNULL({OLD}.{name} <= {_NEW}.{name}, TRUE)"
        beaten = f"SELECT 1 FROM {table_sql(table)} AS {OLD} WHERE {same_key} AND {OLD}.{name} > {_NEW}.{name}{in_span}"
        incoming = select(f"SELECT * FROM ({render(incoming)}) AS {_NEW} WHERE NOT EXISTS ({beaten})")
    goes = f"EXISTS (SELECT 1 FROM ({new_keys}) AS {_NEW} WHERE {same_key}{loses}){in_span}"
    values = (Value("repeats", ColumnType.BOOLEAN, repeats), *(_span(shape, days) if days else ()))
    if table.project:
        # BigQuery bills a DELETE for every column, and this question for the key alone.
        matches = f"SELECT EXISTS (SELECT 1 FROM {table_sql(table)} AS {OLD} WHERE {goes})"
        values, goes = (*values, Value("matches", ColumnType.BOOLEAN, matches)), f"@matches AND {goes}"
    checked_on_reading = {declared.name for declared in integration.layout.columns if declared.needs_value}
    return replace(
        swap(shape.fields, table, incoming, goes),
        values=values,
        checks=tuple(_has_key(shape, field) for field in (*keys, *order) if field.name not in checked_on_reading),
    )


def _span(shape: Shape, days: Days) -> tuple[Value, ...]:
    return tuple(
        Value(name, ColumnType.DATE, render(shape.select(parse_one(f"{extreme}({days.of(ROWS)})"))))
        for name, extreme in (("first_day", "MIN"), ("last_day", "MAX"))
    )


def _counts(shape: Shape) -> str:
    """Every file is listed, also one with no row left."""
    return (
        f"SELECT {FILE_NUMBER}, SUM(kept) AS rows_left FROM ("
        f"SELECT {FILE_NUMBER}, 0 AS kept FROM {STAGED} UNION ALL {render(shape.select(FILE_NUMBER, '1'))}"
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
