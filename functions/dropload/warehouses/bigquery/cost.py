"""What BigQuery bills for upserts and for replays."""

from collections.abc import Sequence

from google.cloud import bigquery

from dropload.core.plan import Check, Plan, TableSpec
from dropload.warehouses.bigquery.tables import Tables, clusterable, columns_of, partition_column, tables_read
from dropload.warehouses.port import Cost

_DOLLARS_PER_GIB = 6.25 / 1024  # on demand, in the US and EU multi-regions
_HOURS_A_MONTH = 720


def estimated_bytes(plan: Plan, tables: Tables) -> int:
    """Count a table's whole size for each time that the plan reads it or deletes from it. Pruning may lower that."""
    statements = [step.sql if isinstance(step, Check) else step for step in plan.steps]
    statements += [value.sql for value in plan.values]
    read = [table for sql in statements for table in tables_read(sql)]
    if plan.swap_in:
        read += [plan.swap_in] * 2  # The rows are copied into the side table, and from there into the twin.
    found = {table: tables.find(table) for table in set(read)}
    return sum(metadata.num_bytes or 0 for table in read if (metadata := found[table]))


def upsert_cost(spec: TableSpec, key: Sequence[str], found: bigquery.Table | None) -> Cost | None:
    names = [name.lower() for name in key]
    partition = spec.partition_by if found is None else partition_column(found)
    if partition and partition.lower() in names:
        return None
    gib = ((found and found.num_bytes) or 0) / 2**30
    monthly = gib * _DOLLARS_PER_GIB * _HOURS_A_MONTH
    billed = "the key columns, and every day that it changes" if partition else "the whole table"
    words = (
        f"An upsert that changes a row of {spec.table.name} can be billed for {billed}. With hourly loads at "
        f"on-demand prices, that is up to ${_DOLLARS_PER_GIB * _HOURS_A_MONTH:.2f} a month for each GiB"
    )
    words += f": ${monthly:,.0f} at today's {gib:,.1f} GiB." if monthly >= 1 else "."
    words += " A 'partition_by' column that is part of the 'key' limits it to the days in the file."
    if found is not None and not found.clustering_fields and (wanted := clusterable(columns_of(found), key)):
        table = spec.table
        words += (
            " Clustering may lower it: "
            f"bq update --clustering_fields={','.join(wanted)} {table.project}:{table.dataset}.{table.name}"
        )
    return Cost(monthly, words)
