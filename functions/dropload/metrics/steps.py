"""The statements that change an input's aggregates, for a commit's transaction.

Each list of steps rewrites the input's one row of state. On BigQuery that makes two transactions for one input
conflict, so one of them is run again on what the other left.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from dropload.core.plan import Check, Value
from dropload.core.scheme import ColumnType
from dropload.metrics.aggregating import figures_of, names_sql, own_rows, rolled_up, text_sql
from dropload.metrics.codes import MetricsCode
from dropload.metrics.days import TouchedDays, day_sql, extreme_day, on_days
from dropload.metrics.model import Input
from dropload.metrics.status import no_detail_message, row_count_sql, status_sql
from dropload.metrics.stores import Store, state_spec, store_names, stores_of
from dropload.sql.names import table_sql

Step = str | Check


@dataclass(frozen=True, kw_only=True)
class Steps:
    values: Sequence[Value] = ()
    before: Sequence[Step] = ()  # while the input's table is as it was
    after: Sequence[Step]


def after_append(source: Input, number: int, incoming: str, *, discard: bool) -> Steps:
    """Merge the new rows' figures into those of their days, without reading the input's table."""
    status_before, added = (_temporary(number, name) for name in ("was", "added"))
    checks = [_refuse(status_before, "discarded AND NOT in_step", MetricsCode.NO_DETAIL, no_detail_message(source))]
    if discard:
        message = (
            f"{source.path}: its figures must be recomputed before rows go unstored. Run "
            f"`dropload metrics {source.application} --rebuild`, then `dropload retry`."
        )
        checks.append(_refuse(status_before, "NOT in_step AND NOT blank", MetricsCode.NOT_RECOMPUTED, message))
    values, days = _span(source, number, f"SELECT * FROM {own_rows(source, incoming)}", added)
    finest = stores_of(source)[0]
    kept = f"SELECT {_columns(finest)} FROM {finest.sql} WHERE {days.condition} AND NOT @{_blank(number)}"
    both = f"(SELECT {_columns(finest)} FROM {added} UNION ALL {kept})"
    return Steps(
        values=values,
        before=[_create(status_before, status_sql(source)), *checks, _create(added, figures_of(source, incoming))],
        after=[
            *_rewrite(source, number, rolled_up(both, finest.keys), days),
            *_carry_state(source, status_before, discard=discard),
        ],
    )


def after_change(source: Input, number: int, incoming: str, removed: str) -> Steps:
    """Recompute the days of the rows that are added and of those that are deleted."""
    status_before = _temporary(number, "was")
    touched = " UNION ALL ".join(f"SELECT * FROM {own_rows(source, rows)}" for rows in (incoming, removed))
    values, days = _span(source, number, touched, _temporary(number, "days"))
    return Steps(
        values=values,
        before=[
            _create(status_before, status_sql(source)),
            _refuse_if_discarded(source, status_before),
            _create(days.table, f"SELECT DISTINCT {day_sql(source)} AS day FROM ({touched})"),
        ],
        after=[
            *_rewrite(source, number, figures_of(source, on_days(source, days)), days),
            *_carry_state(source, status_before, discard=False),
        ],
    )


def recomputing(source: Input, *, has_table: bool) -> Steps:
    """Recompute every day from the input's table."""
    finest, *others = stores_of(source)
    steps = [f"DELETE FROM {finest.sql} WHERE TRUE"]
    if has_table:
        steps.append(_insert(finest, figures_of(source, f"SELECT * FROM {source.rows}")))
    return Steps(
        before=[_refuse_if_discarded(source, table_sql(state_spec(source).table))],
        after=[*steps, *_roll_up_all(finest, others), *_fresh_state(source, has_table, discarded=False)],
    )


def adopting(source: Input, *, has_table: bool) -> Steps:
    """Accept the finest store as it stands, for an input whose rows were not kept."""
    finest, *others = stores_of(source)
    return Steps(after=[*_roll_up_all(finest, others), *_fresh_state(source, has_table, discarded=True)])


def _temporary(number: int, name: str) -> str:
    return f"_dropload_metrics_{number}_{name}"


def _create(name: str, query: str) -> str:
    return f"CREATE TEMP TABLE {name} AS {query}"


def _refuse(table: str, condition: str, code: MetricsCode, message: str) -> Check:
    return Check(f"SELECT 'refused' AS answer FROM {table} WHERE {condition}", code.value, message)


def _refuse_if_discarded(source: Input, table: str) -> Check:
    message = (
        f"{source.path}: its figures cannot be recomputed because 'detail' was 'none' when rows were loaded. Load "
        "with 'append', or give the application a new 'dataset' to start its figures afresh."
    )
    return _refuse(table, "discarded", MetricsCode.NO_DETAIL, message)


def _blank(number: int) -> str:
    """Name the value that says whether the table was emptied or dropped, in which case all its old figures go."""
    return f"metrics_{number}_blank"


def _span(source: Input, number: int, rows: str, days_table: str) -> tuple[list[Value], TouchedDays]:
    first, last = (
        Value(f"metrics_{number}_{extreme.lower()}_day", ColumnType.DATE, extreme_day(source, extreme, rows))
        for extreme in ("MIN", "MAX")
    )
    blank = Value(_blank(number), ColumnType.BOOLEAN, f"SELECT blank FROM ({status_sql(source)})")
    return [first, last, blank], TouchedDays(days_table, f"@{first.name}", f"@{last.name}")


def _rewrite(source: Input, number: int, figures: str, days: TouchedDays) -> list[str]:
    fresh = _temporary(number, "fresh")
    steps = [_create(fresh, figures)]
    for store in stores_of(source):
        steps.append(f"DELETE FROM {store.sql} WHERE @{_blank(number)} OR ({days.condition})")
        steps.append(_insert(store, rolled_up(fresh, store.keys)))
    return steps


def _roll_up_all(finest: Store, others: Sequence[Store]) -> list[str]:
    return [
        step
        for store in others
        for step in (f"DELETE FROM {store.sql} WHERE TRUE", _insert(store, rolled_up(finest.sql, store.keys)))
    ]


def _columns(store: Store) -> str:
    return names_sql(field.name for field in store.spec.fields)


def _insert(store: Store, figures: str) -> str:
    # In order of day, so that DuckDB can pass over the days that a question leaves out. BigQuery has partitions.
    order = "" if store.table.project else " ORDER BY day"
    return f"INSERT INTO {store.sql} ({_columns(store)}) SELECT {_columns(store)} FROM ({figures}){order}"


def _carry_state(source: Input, status_before: str, *, discard: bool) -> list[str]:
    """Keep the stale flag if the aggregates were stale before this commit."""
    return _write_state(
        source,
        f"SELECT IF(in_step OR blank, {text_sql(source.definition)}, NULL), "
        f"IF(same_stores OR blank, {text_sql(store_names(source))}, NULL), {row_count_sql(source)}, "
        f"discarded OR {discard} FROM {status_before}",
    )


def _fresh_state(source: Input, has_table: bool, *, discarded: bool) -> list[str]:
    rows = row_count_sql(source, has_table=has_table)
    names = f"{text_sql(source.definition)}, {text_sql(store_names(source))}"
    return _write_state(source, f"SELECT {names}, {rows}, {discarded}")


def _write_state(source: Input, query: str) -> list[str]:
    state = table_sql(state_spec(source).table)
    return [
        f"DELETE FROM {state} WHERE TRUE",
        f"INSERT INTO {state} (definition, stores, table_rows, discarded) {query}",
    ]
