"""The SQL that compares a table with the side tables of a replay, and moves rows between them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from dropload.config.model import Integration, Strategy
from dropload.core.plan import DELIVERY, SOURCE_FILE, Check, Field, Table
from dropload.core.scheme import ColumnType
from dropload.replay.codes import ReplayCode
from dropload.shaping.change import EVERY_ROW, Change, select, swap
from dropload.shaping.days import OLD, days_of
from dropload.shaping.fields import TAG, field_named
from dropload.sql.names import name_sql, table_sql, type_sql
from dropload.sql.syntax import literal, render

Scope = Callable[[str], str]
"""Some rows of a table, as a condition on the table under a given alias."""

# The columns of a side table that lists deliveries, so that no SQL has to.
LISTED_ID = Field("listed_id", ColumnType.STRING)
LISTED_GROUP = Field("listed_group", ColumnType.INTEGER)

_OTHER = "_dropload_other"
_HASH_RANGE = 2**31


def whole_table(alias: str) -> str:
    return EVERY_ROW


def no_rows(alias: str) -> str:
    return "FALSE"


def of_delivery(delivery_id: str, column: str = DELIVERY) -> Scope:
    return lambda alias: f"{alias}.{column} = '{delivery_id}'"


def of_no_other_delivery(delivery_id: str) -> Scope:
    return lambda alias: f"IFNULL({alias}.{DELIVERY} = '{delivery_id}', TRUE)"


def listed_in(listing: Table, column: str = DELIVERY) -> Scope:
    return lambda alias: f"{alias}.{column} IN (SELECT {LISTED_ID.name} FROM {table_sql(listing)})"


def outside(scope: Scope) -> Scope:
    return lambda alias: f"NOT ({scope(alias)})"


@dataclass(frozen=True)
class Rows:
    """Some rows of a table."""

    table: Table
    fields: tuple[Field, ...]
    scope: Scope = whole_table

    def within(self, scope: Scope) -> "Rows":
        if self.scope is whole_table:
            return replace(self, scope=scope)
        return replace(self, scope=lambda alias: f"({self.scope(alias)}) AND ({scope(alias)})")

    def without(self, others: "Rows", fields: Sequence[Field]) -> "Rows":
        """Leave out the rows that agree with one of the others in these fields."""
        return self.within(outside(equal_to_any(self, others, fields)))

    def source(self, alias: str = OLD) -> str:
        return f"FROM {table_sql(self.table)} AS {alias} WHERE {self.scope(alias)}"

    def type_of(self, name: str) -> ColumnType | None:
        return next((field.type for field in self.fields if field.name.lower() == name.lower()), None)

    def can_give(self, fields: Iterable[Field]) -> bool:
        """Say whether its values go into such columns unchanged."""
        widening = ColumnType.INTEGER, ColumnType.NUMERIC
        pairs = ((self.type_of(field.name), field.type) for field in fields)
        return all(old_type in (None, new_type) or (old_type, new_type) == widening for old_type, new_type in pairs)

    def value(self, field: Field, alias: str = OLD) -> str:
        """Return the field's value cast to its type, which is NULL where the table has no such column."""
        kind = self.type_of(field.name)
        value = f"{alias}.{name_sql(field.name)}" if kind else "NULL"
        return value if kind == field.type else f"CAST({value} AS {type_sql(field.type)})"

    def row_text(self, fields: Sequence[Field], alias: str = OLD) -> str:
        """Return one text that two rows share if they agree in these fields, NULLs included."""
        values = [f"{_comparable(self.value(field, alias), field)} AS c{index}" for index, field in enumerate(fields)]
        return f"TO_JSON_STRING(STRUCT({', '.join(values)}))" if values else "''"

    def as_fields(self, fields: Iterable[Field]) -> str:
        values = ", ".join(f"{self.value(field)} AS {name_sql(field.name)}" for field in fields)
        return f"SELECT {values} {self.source()}"

    @property
    def count(self) -> str:
        return f"SELECT COUNT(*) AS n {self.source()}"


def overwritten_by(winners: Rows, integration: Integration) -> Scope:
    """Select the rows that have one of the winners' keys or days."""
    if integration.strategy is Strategy.UPSERT:
        keys = [name_sql(field_named(name, winners.fields).name) for name in integration.key]
        return lambda alias: (
            f"EXISTS (SELECT 1 {winners.source(_OTHER)} AND "
            f"{' AND '.join(f'{_OTHER}.{key} = {alias}.{key}' for key in keys)})"
        )
    days = days_of(integration, winners.fields)
    return lambda alias: f"{days.number_of(alias)} IN (SELECT {days.number_of(_OTHER)} {winners.source(_OTHER)})"


def equal_to_any(rows: Rows, others: Rows, fields: Sequence[Field]) -> Scope:
    """Select those of `rows` that agree with one of `others` in these fields."""
    texts = f"SELECT {others.row_text(fields, _OTHER)} {others.source(_OTHER)}"
    return lambda alias: f"{rows.row_text(fields, alias)} IN ({texts})"


def difference(first: Rows, second: Rows, fields: Sequence[Field], *, with_checksum: bool = False) -> str:
    """Count the rows that are `only_first` and `only_second`. A row that comes twice counts twice.

    `with_checksum` also selects what `checksum` would for the first rows, in the same scan.
    """

    def side(rows: Rows, weight: int) -> str:
        row_hash = _row_hash(rows, fields) if with_checksum and weight > 0 else "0"
        values = (f"{_comparable(rows.value(field), field)} AS c{index}, " for index, field in enumerate(fields))
        return f"SELECT {''.join(values)}{weight} AS weight, {row_hash} AS row_hash {rows.source()}"

    grouping = f" GROUP BY {', '.join(f'c{index}' for index in range(len(fields)))}" if fields else ""
    return (
        "SELECT IFNULL(SUM(GREATEST(balance, 0)), 0) AS only_first, "
        "IFNULL(SUM(GREATEST(-balance, 0)), 0) AS only_second, IFNULL(SUM(hashes), 0) AS checksum "
        "FROM (SELECT SUM(weight) AS balance, SUM(row_hash) AS hashes "
        f"FROM ({side(first, 1)} UNION ALL {side(second, -1)}) AS both_sides{grouping}) AS balances"
    )


def checksum(rows: Rows, fields: Sequence[Field]) -> str:
    """Select a `checksum` that changes if a row is added, deleted, or changed in these fields."""
    return f"SELECT IFNULL(SUM({_row_hash(rows, fields)}), 0) AS checksum {rows.source()}"


def spare_copies(found: Rows, wanted: Rows, fields: Sequence[Field], file_name: str) -> str:
    """Select what is left of `found` once one copy is taken for each row of `wanted`, from the named file if it can."""
    order = ""
    if found.type_of(SOURCE_FILE):
        order = f" ORDER BY IF({OLD}.{SOURCE_FILE} = {render(literal(file_name))}, 0, 1)"
    text = found.row_text(fields)
    numbered = (
        f"SELECT *, {text} AS _dropload_text, ROW_NUMBER() OVER (PARTITION BY {text}{order}) AS _dropload_copy "
        f"{found.source()}"
    )
    taken = (
        f"SELECT row_text, COUNT(*) AS copies FROM (SELECT {wanted.row_text(fields)} AS row_text {wanted.source()}) "
        "AS texts GROUP BY row_text"
    )
    return (
        f"SELECT {', '.join(f'numbered.{name_sql(field.name)}' for field in found.fields)} "
        f"FROM ({numbered}) AS numbered JOIN ({taken}) AS taken ON taken.row_text = numbered._dropload_text "
        "WHERE numbered._dropload_copy > taken.copies"
    )


def count_lookalikes(rows: Rows, matched: Sequence[Field], compared: Sequence[Field]) -> str:
    """Count the rows that agree with another in the `matched` fields, but not in all the `compared` ones."""
    texts = f"SELECT {rows.row_text(matched)} AS matched, {rows.row_text(compared)} AS compared {rows.source()}"
    return (
        f"SELECT IFNULL(SUM(copies), 0) AS n FROM (SELECT COUNT(*) AS copies FROM ({texts}) AS texts "
        "GROUP BY matched HAVING COUNT(DISTINCT compared) > 1) AS alike"
    )


def shared_rows(rows: Rows, listing: Table, fields: Sequence[Field]) -> str:
    """Count the rows `n` that each pair of listed deliveries shares, where `earlier` is of a lower group."""
    texts = f"SELECT {OLD}.{TAG.name} AS id, {rows.row_text(fields)} AS row_text {rows.source()}"
    return (
        f"WITH _dropload_texts AS (SELECT id, {LISTED_GROUP.name}, row_text, COUNT(*) AS copies "
        f"FROM ({texts}) AS texts JOIN {table_sql(listing)} AS listing ON listing.{LISTED_ID.name} = texts.id "
        f"GROUP BY id, {LISTED_GROUP.name}, row_text) "
        "SELECT a.id AS earlier, b.id AS later, SUM(LEAST(a.copies, b.copies)) AS n "
        "FROM _dropload_texts AS a JOIN _dropload_texts AS b ON a.row_text = b.row_text "
        f"WHERE a.{LISTED_GROUP.name} < b.{LISTED_GROUP.name} GROUP BY a.id, b.id"
    )


def rows_by_delivery(rows: Rows, column: str = TAG.name) -> str:
    return f"SELECT {OLD}.{column} AS id, COUNT(*) AS n {rows.source()} GROUP BY {OLD}.{column}"


def still_answers(query: str, answer: Mapping[str, int]) -> Check:
    """Return a Check that refuses a commit if a query of one row no longer gives the same answer."""
    changed = " OR ".join(f"{name} != {value}" for name, value in answer.items())
    return Check(
        f"SELECT '' FROM ({query}) AS answer WHERE {changed}",
        ReplayCode.CHANGED_BY_OTHERS.value,
        "Someone else changed the table while it was being worked out again. No row was changed.",
        for_operator="Try again.",
        is_rehearsed=False,
    )


def no_fractions(rows: Rows, fields: Sequence[Field]) -> list[Check]:
    """Return Checks that a cast to these fields rounds no number, which a CAST to INT64 would do silently."""
    return [
        Check(
            f"SELECT '' {rows.within(_has_fraction(field)).source()} LIMIT 1",
            ReplayCode.FILE_INVALID.value,
            f"Its column '{field.name}' has fractions, and the table's is INTEGER.",
        )
        for field in fields
        if field.type is ColumnType.INTEGER and rows.type_of(field.name) in (ColumnType.NUMERIC, ColumnType.FLOAT)
    ]


def exchange(to_delete: Rows, to_insert: Rows | None, fields: tuple[Field, ...]) -> Change:
    """Return the change that puts some rows of a side table in the place of some of a table's own."""
    incoming = (to_insert or replace(to_delete, scope=no_rows)).as_fields(fields)
    change = swap(fields, to_delete.table, select(incoming), to_delete.scope(OLD))
    return change if to_insert else replace(change, writes=change.writes[:1])


def exchange_in_parts(change: Change, to_delete: Sequence[Rows], to_insert: Sequence[Rows]) -> Change:
    """Return the same exchange, with one statement for each part of the rows that go and of those that come."""
    deletes = [f"DELETE {part.source()}" for part in to_delete]
    inserts = [insert(to_delete[0].table, change.fields, part.as_fields(change.fields)) for part in to_insert]
    return replace(change, writes=(*deletes, *inserts))


def insert(table: Table, fields: Sequence[Field], query: str) -> str:
    return f"INSERT INTO {table_sql(table)} ({', '.join(name_sql(field.name) for field in fields)}) {query}"


def _row_hash(rows: Rows, fields: Sequence[Field]) -> str:
    # It is never zero, so that every row counts. The signs are mixed, so that the sum stays far from overflowing.
    return f"(MOD(FARM_FINGERPRINT({rows.row_text(fields)}), {_HASH_RANGE}) * 2 + 1)"


def _has_fraction(field: Field) -> Scope:
    name = name_sql(field.name)
    return lambda alias: f"{alias}.{name} != ROUND({alias}.{name})"


def _comparable(value: str, field: Field) -> str:
    """Turn JSON and lists, which cannot be grouped, into text. A NULL list equals an empty one, as on BigQuery."""
    if field.type is ColumnType.STRING_ARRAY:
        return f"IF(ARRAY_LENGTH({value}) > 0, TO_JSON_STRING({value}), NULL)"
    return f"TO_JSON_STRING({value})" if field.type is ColumnType.JSON else value
