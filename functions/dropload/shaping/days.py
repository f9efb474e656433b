"""The days of `replace_partitions`, and the guards that hold a drop against the rows that it would delete."""

import shlex
from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta

from msgspec import Struct, field

from dropload.config.file_days import DAY, has_day, replaces_its_day
from dropload.config.model import Integration
from dropload.core.plan import DROP_NUMBER, STAGED, Check, Field, Table
from dropload.core.scheme import ColumnType
from dropload.shaping.codes import FEWEST_ROWS_GUARDED, GuardCode
from dropload.shaping.fields import field_named
from dropload.sql.names import name_sql, table_sql

NO_DAY = -9_999_999  # stands for a NULL day, and is before any real one
OUT_OF_ORDER = "out-of-order"
PUT_IN_PLACE = "`dropload retry FILE --force` puts this file in its place, and keeps the rows of later files."
OLD = "_dropload_old"
_EPOCH = date(1970, 1, 1)
_STAGED_DAYS = f"SELECT {DROP_NUMBER}, MAX({DAY}) AS {DAY} FROM {STAGED} GROUP BY {DROP_NUMBER}"


class PartitionDays(Struct, frozen=True):
    """How the values of a partition column fall into days."""

    column: Field
    zone: str = "UTC"

    def of(self, alias: str) -> str:
        value = f"{alias}.{name_sql(self.column.name)}"
        if self.column.type is ColumnType.DATE:
            return value
        return f"DATE({value})" if self.zone == "UTC" else f"DATE({value}, '{self.zone}')"

    def number_of(self, alias: str) -> str:
        return f"IFNULL(UNIX_DATE({self.of(alias)}), {NO_DAY})"

    def within_span(self, alias: str) -> str:
        """Return a condition by which BigQuery prunes its own partitions, which are UTC days."""
        stored = PartitionDays(self.column).of(alias)
        if stored == self.of(alias):
            return f"{stored} BETWEEN @first_day AND @last_day"
        return f"{stored} BETWEEN DATE_SUB(@first_day, INTERVAL 1 DAY) AND DATE_ADD(@last_day, INTERVAL 1 DAY)"

    def in_reach(self, alias: str) -> str:
        return f"({self.within_span(alias)} OR {alias}.{name_sql(self.column.name)} IS NULL)"


def days_of(integration: Integration, fields: Iterable[Field]) -> PartitionDays:
    """Return the partition days. A source is pulled in whole UTC days, so only files follow `timezone`."""
    zone = integration.layout.timezone.key if integration.source is None else "UTC"
    return PartitionDays(field_named(integration.partition_by or "", fields), zone)


def put_in_place(integration: Integration) -> str:
    """Return the remedy for a late file, where the later ones loaded before `file_name` had its braces."""
    return f"Run `dropload reload {shlex.quote(integration.name)}` to give the loaded files their days. {PUT_IN_PLACE}"


def day_guards(
    integration: Integration, table: Table, days: PartitionDays, incoming: str, file_days: str = _STAGED_DAYS
) -> tuple[Check, ...]:
    """Return the checks that hold each drop against the rows that it would delete.

    `incoming` selects a drop's number, a day's number, a value of the column, and how many rows have it.
    `file_days` selects each drop's number and the day in its name.
    Each drop is held against the table as the drops before it in the commit would leave that.
    """
    value = name_sql(days.column.name)
    old = (
        f"SELECT -1 AS {DROP_NUMBER}, {days.number_of(OLD)} AS day_number, {OLD}.{value} AS moment, 1 AS weight "
        f"FROM {table_sql(table)} AS {OLD} WHERE {days.in_reach(OLD)}"
    )
    shared = (
        f"WITH _dropload_all AS ({old} UNION ALL {incoming}), "
        f"_dropload_days AS (SELECT *, LEAD({DROP_NUMBER}) OVER (PARTITION BY day_number ORDER BY {DROP_NUMBER}) "
        f"AS replaced_by FROM (SELECT {DROP_NUMBER}, day_number, SUM(weight) AS n, MIN(moment) AS earliest, "
        f"MAX(moment) AS latest FROM _dropload_all GROUP BY {DROP_NUMBER}, day_number) AS counted), "
        f"_dropload_drops AS (SELECT {DROP_NUMBER} AS number, SUM(n) AS n, MIN(earliest) AS earliest, "
        f"MAX(latest) AS latest, MIN(NULLIF(day_number, {NO_DAY})) AS first_number, MAX(day_number) AS last_number "
        f"FROM _dropload_days GROUP BY {DROP_NUMBER}) "
    )
    checks = []
    if has_day(integration) and not replaces_its_day(integration):
        checks.append(_held_by_later_file(table, days, shared, file_days))
    if integration.max_shrink < 1:
        checks.append(_shrunk(integration, shared))
    if days.column.type is ColumnType.TIMESTAMP:
        checks.append(_other_days(days, shared))
    return tuple(checks)


class DayCounts(Struct):
    """All that the guards need of one file."""

    days: PartitionDays
    rows: Counter[int | None]  # by the day's number
    extremes: list[date] = field(default_factory=list)  # the column's least and greatest value


def guards_for_counts(
    integration: Integration, table: Table, counts: DayCounts, file_day: date | None
) -> tuple[tuple[Check, ...], dict[str, object]]:
    """Return the guards as queries that need no staged rows, and their parameters."""
    numbers = [number for number in counts.rows if number is not None]
    parameters: dict[str, object] = {
        "days": ",".join(f"{NO_DAY if number is None else number}:{rows}" for number, rows in counts.rows.items()),
        "earliest": counts.extremes[0],
        "latest": counts.extremes[1],
        "first_day": _EPOCH + timedelta(days=min(numbers)),
        "last_day": _EPOCH + timedelta(days=max(numbers)),
    }
    day, rows = (f"CAST(SPLIT(entry, ':')[OFFSET({place})] AS INT64)" for place in (0, 1))
    incoming = (
        f"SELECT 0, {day}, @earliest, {rows} FROM UNNEST(SPLIT(@days, ',')) AS entry "
        f"UNION ALL SELECT 0, {max(numbers)}, @latest, 0"
    )
    day_sql = f"DATE '{file_day}'" if file_day else "CAST(NULL AS DATE)"
    file_days = f"SELECT 0 AS {DROP_NUMBER}, {day_sql} AS {DAY}"
    return day_guards(integration, table, counts.days, incoming, file_days), parameters


def _held_by_later_file(table: Table, days: PartitionDays, shared: str, file_days: str) -> Check:
    return Check(
        f"{shared}SELECT CONCAT(IFNULL(CAST({days.of(OLD)} AS STRING), 'no day'), ' from the later file of ', "
        f"CAST({OLD}.{DAY} AS STRING)) FROM {table_sql(table)} AS {OLD} "
        f"JOIN _dropload_days AS sent ON sent.day_number = {days.number_of(OLD)} "
        f"JOIN ({file_days}) AS named ON named.{DROP_NUMBER} = sent.{DROP_NUMBER} "
        f"WHERE {days.in_reach(OLD)} AND {OLD}.{DAY} > named.{DAY} LIMIT 1",
        OUT_OF_ORDER,
        "The table already holds the rows of {}, and this file would replace them with older ones.",
        for_operator=PUT_IN_PLACE,
    )


def _shrunk(integration: Integration, shared: str) -> Check:
    return Check(
        f"{shared}SELECT CONCAT(CAST(d.n AS STRING), ' rows, and would replace the ', CAST(SUM(gone.n) AS STRING)) "
        "FROM _dropload_drops AS d JOIN _dropload_days AS gone ON gone.replaced_by = d.number GROUP BY d.number, d.n "
        f"HAVING SUM(gone.n) >= {FEWEST_ROWS_GUARDED} "
        f"AND d.n * 1000000 < SUM(gone.n) * {round((1 - integration.max_shrink) * 1_000_000)} LIMIT 1",
        GuardCode.SHRUNK.value,
        "This file has {} that the table holds for its days.",
        "If it was cut short, send the whole file.",
        "If it is right, load it with `dropload retry FILE --force`. "
        "For a feed that shrinks on purpose, raise 'max_shrink'.",
    )


def _other_days(days: PartitionDays, shared: str) -> Check:
    outside = "SUM(IF(r.moment < d.earliest OR r.moment > d.latest, r.weight, 0))"
    return Check(
        f"{shared}SELECT CONCAT(CAST({outside} AS STRING), ' of the ', CAST(SUM(r.weight) AS STRING), ' rows of ', "
        "CAST(DATE_FROM_UNIX_DATE(r.day_number) AS STRING)) FROM _dropload_all AS r JOIN _dropload_days AS gone "
        f"ON gone.{DROP_NUMBER} = r.{DROP_NUMBER} AND gone.day_number = r.day_number "
        "JOIN _dropload_drops AS d ON d.number = gone.replaced_by "
        "WHERE d.first_number < d.last_number AND r.day_number IN (d.first_number, d.last_number) "
        f"GROUP BY d.number, r.day_number HAVING {outside} * 10 > SUM(r.weight) LIMIT 1",
        GuardCode.OTHER_DAYS.value,
        "This file would delete {} although they lie outside its own span of time. Its days do not seem to begin at "
        f"midnight in {days.zone}.",
        "Send whole days in that zone.",
        "If the sender's days are right, set 'timezone' to their zone and run `dropload retry`. "
        "To load this file as it is, run `dropload retry FILE --force`.",
    )
