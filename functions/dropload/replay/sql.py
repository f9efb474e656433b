"""The SQL that compares a table with the side tables of a replay, and moves rows between them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from dropload.config.model import Integration, Strategy
from dropload.core.plan import DELIVERY, Field, Table
from dropload.core.scheme import ColumnType
from dropload.shaping.change import EVERY_ROW, Change, select, swap
from dropload.shaping.days import OLD, days_of
from dropload.shaping.fields import TAG, field_named
from dropload.sql.names import name_sql, table_sql, type_sql
from dropload.warehouses.port import Existing

Scope = Callable[[str], str]
"""Which rows a replay may touch, as a condition on the table with a given alias."""

_OTHER = "_dropload_other"


def whole_table(alias: str) -> str:
    return EVERY_ROW


def of_deliveries(ids: Iterable[str], column: str = DELIVERY) -> Scope:
    listed = ", ".join(f"'{each}'" for each in ids)
    return lambda alias: f"{alias}.{column} IN ({listed})"


@dataclass(frozen=True)
class Rows:
    """Some rows of a table."""

    table: Table
    types: Mapping[str, str]  # by the column's name in lower case
    scope: Scope = whole_table

    @classmethod
    def of(cls, table: Table, columns: Iterable[Field | Existing]) -> "Rows":
        return cls(table, {each.name.lower(): each.type for each in columns})

    def within(self, scope: Scope) -> "Rows":
        return Rows(self.table, self.types, scope)

    def source(self, alias: str = OLD) -> str:
        return f"FROM {table_sql(self.table)} AS {alias} WHERE {self.scope(alias)}"

    def can_give(self, fields: Iterable[Field]) -> bool:
        """Whether its values go into such columns unchanged."""
        pairs = ((self.types.get(field.name.lower()), field.type) for field in fields)
        return all(
            ours in (None, kind) or (ours, kind) == (ColumnType.INTEGER, ColumnType.NUMERIC) for ours, kind in pairs
        )

    def value(self, field: Field) -> str:
        """NULL where it has no such column."""
        kind = self.types.get(field.name.lower())
        value = f"{OLD}.{name_sql(field.name)}" if kind else "NULL"
        return value if kind == field.type else f"CAST({value} AS {type_sql(field.type)})"

    def as_fields(self, fields: Iterable[Field]) -> str:
        return f"SELECT {', '.join(f'{self.value(it)} AS {name_sql(it.name)}' for it in fields)} {self.source()}"

    @property
    def count(self) -> str:
        return f"SELECT COUNT(*) AS n {self.source()}"


def overwritten_by(winners: Rows, integration: Integration, fields: Sequence[Field]) -> Scope:
    """The keys or the days that some rows have."""
    if integration.strategy is Strategy.UPSERT:
        keys = [name_sql(field_named(name, fields).name) for name in integration.key]
        return lambda alias: (
            f"EXISTS (SELECT 1 {winners.source(_OTHER)} AND "
            f"{' AND '.join(f'{_OTHER}.{key} = {alias}.{key}' for key in keys)})"
        )
    days = days_of(integration, fields)
    return lambda alias: f"{days.number_of(alias)} IN (SELECT {days.number_of(_OTHER)} {winners.source(_OTHER)})"


def difference(first: Rows, second: Rows, fields: Sequence[Field]) -> str:
    """One row: how many rows are `only_first`, and how many `only_second`. A row that comes twice counts twice."""

    def side(rows: Rows, weight: int) -> str:
        values = (f"{_comparable(rows.value(field), field)} AS c{place}, " for place, field in enumerate(fields))
        return f"SELECT {''.join(values)}{weight} AS weight {rows.source()}"

    grouping = f" GROUP BY {', '.join(f'c{place}' for place in range(len(fields)))}" if fields else ""
    return (
        "SELECT IFNULL(SUM(GREATEST(balance, 0)), 0) AS only_first, "
        "IFNULL(SUM(GREATEST(-balance, 0)), 0) AS only_second "
        f"FROM (SELECT SUM(weight) AS balance FROM ({side(first, 1)} UNION ALL {side(second, -1)}) AS both_sides"
        f"{grouping}) AS balances"
    )


def unless_answer_is(query: str, answer: Mapping[str, int]) -> str:
    """The SQL of a Check that refuses a commit if a query of one row no longer gives the same."""
    changed = " OR ".join(f"{name} != {value}" for name, value in answer.items())
    return f"SELECT '' FROM ({query}) AS answer WHERE {changed}"


def rows_by_delivery(rows: Rows, column: str = TAG.name) -> str:
    return f"SELECT {OLD}.{column} AS id, COUNT(*) AS n {rows.source()} GROUP BY {OLD}.{column}"


def exchange(going: Rows, coming: Rows | None, fields: tuple[Field, ...]) -> Change:
    """The change that puts some rows of a side table in the place of some of a table's own."""
    incoming = (coming or going.within(lambda alias: "FALSE")).as_fields(fields)
    change = swap(fields, going.table, select(incoming), going.scope(OLD))
    return change if coming else replace(change, writes=change.writes[:1])


def copy_into(table: Table, fields: Sequence[Field], rows: Rows, *, tagged: bool = False) -> str:
    """With `tagged`, the rows' own lineage gives the side table's tag."""
    own = [field for field in fields if field != TAG]
    names = [name_sql(field.name) for field in own] + ([TAG.name] if tagged else [])
    values = [*map(rows.value, own), *([f"{OLD}.{DELIVERY}"] if tagged else [])]
    return f"INSERT INTO {table_sql(table)} ({', '.join(names)}) SELECT {', '.join(values)} {rows.source()}"


def _comparable(value: str, field: Field) -> str:
    """Neither can be grouped by. A list that is NULL equals an empty one, as on BigQuery."""
    if field.type is ColumnType.STRING_ARRAY:
        return f"IF(ARRAY_LENGTH({value}) > 0, TO_JSON_STRING({value}), NULL)"
    return f"TO_JSON_STRING({value})" if field.type is ColumnType.JSON else value
