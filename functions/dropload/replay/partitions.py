"""What a table's partitions mean for a replay: old ones expire, and one statement may change only so many."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from dropload.core.plan import Field
from dropload.replay.sql import Rows, Scope
from dropload.shaping.days import OLD, PartitionDays
from dropload.sql.names import name_sql, type_sql
from dropload.state.deliveries import Delivery
from dropload.warehouses.port import PARTITION_TYPES, Partitioning

_FIRST_PARTITION = "1960-01-01"  # Earlier rows, like NULLs, lie in a partition that has no date and never expires.


def has_expired(delivery: Delivery, partitioning: Partitioning | None) -> bool:
    """Say whether the table is partitioned by the time of writing, and the delivery's own partition has expired.

    Its rows may still be in the table, since those that an undo or a reload writes go to that day's partition.
    """
    if not partitioning or partitioning.column or not partitioning.kept_from:
        return False
    return delivery.loaded < partitioning.kept_from


def unexpired(rows: Rows, partitioning: Partitioning | None) -> Rows:
    """Leave out the rows that the table would no longer hold, since their partition column's days have expired."""
    if not (partitioning and partitioning.kept_from and (column := _column_of(rows, partitioning))):
        return rows
    kept_from = partitioning.kept_from
    start = f"{kept_from:%Y-%m-%d %H:%M:%S}" if kept_from.hour else f"{kept_from:%Y-%m-%d}"

    def is_kept(alias: str) -> str:
        value, kind = f"{alias}.{name_sql(column.name)}", type_sql(column.type)
        return f"IFNULL({value} >= CAST('{start}' AS {kind}) OR {value} < CAST('{_FIRST_PARTITION}' AS {kind}), TRUE)"

    return rows.within(is_kept)


def days_query(rows: Rows, partitioning: Partitioning) -> str | None:
    """Select each `day` that the rows fall on. None if they lack the partition column."""
    column = _column_of(rows, partitioning)
    return f"SELECT DISTINCT {PartitionDays(column).of(OLD)} AS day {rows.source()}" if column else None


def in_spans(rows: Rows, days: Sequence[date], partitioning: Partitioning) -> list[Rows]:
    """Split rows that fall on these sorted days into parts that one statement can write. Every row is in one part."""
    column = _column_of(rows, partitioning)
    starts = days[partitioning.days_per_statement :: partitioning.days_per_statement]
    if not (column and starts):
        return [rows]
    spans: list[Scope] = [
        partial(_is_in_span, column, start, end) for start, end in zip([None, *starts], [*starts, None], strict=True)
    ]
    return [rows.within(span) for span in spans]


def _is_in_span(column: Field, start: date | None, end: date | None, alias: str) -> str:
    day = PartitionDays(column).of(alias)
    if start is None:
        return f"({day} < DATE '{end}' OR {alias}.{name_sql(column.name)} IS NULL)"
    return f"{day} >= DATE '{start}'" + (f" AND {day} < DATE '{end}'" if end else "")


def _column_of(rows: Rows, partitioning: Partitioning) -> Field | None:
    name = partitioning.column
    kind = name and rows.type_of(name)
    return Field(name, kind) if name and kind and kind in PARTITION_TYPES else None
