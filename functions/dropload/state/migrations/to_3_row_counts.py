"""Format 2 to 3: replace the identities of tables with `lost`, and start the row counts from what can be proven."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dropload.config.model import Strategy
from dropload.core.plan import DELIVERY
from dropload.sql.names import table_sql
from dropload.state.deliveries import Delivery, Loss
from dropload.state.drops import Arrival
from dropload.state.effect import in_effect
from dropload.state.migrations.stored import MigrationContext, OldLog, OldState
from dropload.warehouses.port import Warehouse


class _Bounds(NamedTuple):
    """How many rows some deliveries can have left in a table."""

    least: int
    most: int

    def excess_of(self, rows: int) -> int:
        """Return by how much a count lies above the bounds, or as a negative number, below them."""
        return max(rows - self.most, 0) + min(rows - self.least, 0)


def migrate(site: MigrationContext, state: OldState) -> None:
    for table_name, log in state.logs.items():
        if not log.deliveries:
            continue
        assert log.head.table
        rows, identity = site.warehouse.row_count(log.head.table), site.warehouse.identity(log.head.table)
        batches = [batch for batch in state.open_batches(table_name) if batch.drops[0].delivery not in log.stored]
        open_rows = sum(staged.rows for batch in batches for staged in batch.drops)
        _mark_lost(site.warehouse, log, rows or 0, open_rows)
        _mark_forced(log)
        if not rows:
            # The next commit or `status` finds the loss, and reports it like any other.
            log.head.rows = 0 if rows == 0 and not _bounds(log.deliveries).most and not batches else None
            continue
        if identity and (rows > open_rows or not log.head.identity):
            log.head.identity = identity  # A table that was recreated with its rows still holds them.
        # Nothing says whether an open batch has landed, so the first count comes from a later commit.
        log.head.rows = None if batches else rows
        least, most = _bounds(log.deliveries)
        if _rows_may_go(state) or any(batch.strategy is not Strategy.APPEND for batch in batches):
            least = 0
        _note_gap(log, _Bounds(least, most + open_rows).excess_of(rows))


def _bounds(oldest_first: Sequence[Delivery]) -> _Bounds:
    least = most = 0
    for delivery in reversed(list(in_effect(reversed(oldest_first)))):
        most += delivery.rows
        if delivery.strategy is Strategy.UPSERT:
            least = min(1, most)  # Any number of rows may share a key.
        elif delivery.strategy is Strategy.REPLACE_PARTITIONS:
            least = delivery.rows
        else:
            least += delivery.rows
    return _Bounds(least, most)


def _mark_lost(warehouse: Warehouse, log: OldLog, rows: int, open_rows: int) -> None:
    """Mark the deliveries to earlier tables of this name, unless the table shows that it kept their rows."""
    earlier: dict[str, set[str]] = {}
    for delivery in log.deliveries:
        identity = log.identities.get(delivery.id, log.head.identity)
        if identity != log.head.identity and not delivery.undone:
            earlier.setdefault(identity, set()).add(delivery.id)
    lost = set[str]().union(*earlier.values())

    def misfit(without: set[str]) -> int:
        least, most = _bounds([delivery for delivery in log.deliveries if delivery.id not in without])
        return abs(_Bounds(least, most + open_rows).excess_of(rows))

    tags = _deliveries_in_table(warehouse, log) if lost and rows else set()
    for ids in reversed(earlier.values()):
        all_tagged = bool(tags) and all(delivery.tagged for delivery in log.deliveries if delivery.id in ids)
        if ids & tags or (not all_tagged and misfit(lost - ids) < misfit(lost)):
            lost -= ids
    if lost:
        log.head.found_gone_by = log.head.found_gone_by or "migration"
    log.deliveries = [
        replace(delivery, lost=Loss.DROPPED, found_lost_by=f"after {log.identities[delivery.id]}")
        if delivery.id in lost
        else delivery
        for delivery in log.deliveries
    ]


def _deliveries_in_table(warehouse: Warehouse, log: OldLog) -> set[str]:
    table = log.head.table
    assert table
    if not any(column.name == DELIVERY for column in warehouse.columns(table) or ()):
        return set()
    return {row[DELIVERY] for row in warehouse.query(f"SELECT DISTINCT {DELIVERY} FROM {table_sql(table)}")}


def _mark_forced(log: OldLog) -> None:
    """Mark as forced each drop that overwrote rows after a newer one, which only `retry --force` could do."""
    newest: Arrival | None = None
    for position, delivery in enumerate(log.deliveries):
        if delivery.strategy.keeps_files_apart or delivery.late or delivery.undone or delivery.lost:
            continue
        if newest and delivery.arrival < newest:
            log.deliveries[position] = replace(delivery, forced=True)
        newest = max(delivery.arrival, newest or delivery.arrival)


def _rows_may_go(state: OldState) -> bool:
    """Return whether rows may vanish with no other writer: by an `after_load`, or when BigQuery's partitions expire."""
    return any(writer.after_load or (writer.table.project and writer.partition_by) for writer in state.writers)


def _note_gap(log: OldLog, gap: int) -> None:
    """Record the rows that no delivery explains.

    They may be older than dropload, so they count as present before the first overwrite.
    """
    overwriting = [
        delivery for delivery in in_effect(reversed(log.deliveries)) if not delivery.strategy.keeps_files_apart
    ]
    if gap > 0 and overwriting and overwriting[-1].strategy is not Strategy.REPLACE:
        log.deliveries[log.deliveries.index(overwriting[-1])] = replace(overwriting[-1], gap=gap)
    else:
        log.head.gap = gap
