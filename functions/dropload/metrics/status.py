"""Whether an input's stored aggregates are in step with its table. Each commit keeps the answer in the warehouse."""

from collections.abc import Sequence
from dataclasses import dataclass

from dropload.core.errors import QueryError
from dropload.metrics.aggregating import text_sql
from dropload.metrics.model import Input
from dropload.metrics.stores import state_spec, store_names
from dropload.sql.names import table_sql
from dropload.warehouses.port import Warehouse


@dataclass(frozen=True, kw_only=True)
class InputStatus:
    """What the warehouse says of one input's aggregates."""

    has_table: bool
    in_step: bool = False  # the finest store
    all_in_step: bool = False
    discarded: bool = False  # the figures are the only record of some rows


def row_count_sql(source: Input, *, has_table: bool = True) -> str:
    return f"(SELECT COUNT(*) FROM {table_sql(source.table)})" if has_table else "0"


def status_sql(source: Input, *, has_table: bool = True) -> str:
    """Return a query for the input's one row of status. Its row count reveals what other writers added or removed."""

    def all_have(condition: str) -> str:
        return f"IFNULL(LOGICAL_AND(IFNULL({condition}, FALSE)), FALSE)"

    rows = row_count_sql(source, has_table=has_table)
    state = (
        f"SELECT {all_have(f'definition = {text_sql(source.definition)}')} AS same_definition, "
        f"{all_have(f'stores = {text_sql(store_names(source))}')} AS same_stores, "
        "MIN(table_rows) AS fewest, MAX(table_rows) AS most, IFNULL(LOGICAL_OR(discarded), FALSE) AS discarded "
        f"FROM {table_sql(state_spec(source).table)}"
    )
    return (
        "SELECT same_definition AND fewest = now_rows AND most = now_rows AS in_step, same_stores, discarded, "
        f"now_rows = 0 AND NOT discarded AS blank FROM (SELECT *, {rows} AS now_rows FROM ({state}))"
    )


def read_input_statuses(warehouse: Warehouse, sources: Sequence[Input]) -> list[InputStatus]:
    """Read the status of each input, which takes one query once every table exists."""
    try:
        return _ask(warehouse, sources, has_table=True)
    except QueryError:
        return [_ask_with_care(warehouse, source) for source in sources]


def no_detail_message(source: Input) -> str:
    return (
        f"{source.path}: its settings or its table have changed, and its figures cannot be recomputed because "
        "'detail' was 'none' when rows were loaded. Restore the settings, or keep the past figures as they are with "
        f"`dropload metrics {source.application} --rebuild --force`."
    )


def _ask_with_care(warehouse: Warehouse, source: Input) -> InputStatus:
    has_table = warehouse.identity(source.table) is not None
    if warehouse.identity(state_spec(source).table) is None:
        return InputStatus(has_table=has_table)
    return _ask(warehouse, [source], has_table=has_table)[0]


def _ask(warehouse: Warehouse, sources: Sequence[Input], *, has_table: bool) -> list[InputStatus]:
    queries = (
        f"SELECT {place} AS place, * FROM ({status_sql(source, has_table=has_table)})"
        for place, source in enumerate(sources)
    )
    return [
        InputStatus(
            has_table=has_table,
            in_step=row["in_step"],
            all_in_step=row["in_step"] and row["same_stores"],
            discarded=row["discarded"],
        )
        for row in sorted(warehouse.query(" UNION ALL ".join(queries)), key=lambda row: row["place"])
    ]
