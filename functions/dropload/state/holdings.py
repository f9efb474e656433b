"""What one integration's files have put in its tables, worked out from the delivery logs and `effect.py`."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from dropload.buckets.port import Bucket
from dropload.config.model import Integration
from dropload.core.parallel import in_parallel
from dropload.state.deliveries import Delivery, Loss
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.effect import Effect, Fate, fates, in_effect


class LastLoad(Struct, frozen=True, kw_only=True):
    """An integration's latest delivery that has not been undone. The defaults mean that there is none."""

    at: datetime | None = None
    file: str | None = None
    rows: int = 0
    table: str | None = None
    # Set while deliveries bring no rows: the time of the last one that did, or else of the first.
    empty_since: datetime | None = None
    never_had_rows: bool = False


def last_load_of(bucket: Bucket, integration: Integration, log: DeliveryLog) -> LastLoad:
    """Find the integration's last load, given the log that it last loaded. Other tables' logs are seldom read."""
    loads = _loads(bucket, integration, log)
    table, last = next(loads, (None, None))
    if not last:
        return LastLoad()
    latest = LastLoad(at=last.loaded, file=last.files[-1].name, rows=last.rows, table=table)
    if last.rows_read:
        return latest
    first = last
    for _, first in loads:
        if first.rows_read:
            break
    return replace(latest, empty_since=first.loaded, never_had_rows=not first.rows_read)


def has_loaded(fate: Fate) -> bool:
    """Say whether a delivery counts as a load: its rows reached the table, and it has not been undone."""
    if fate.effect is Effect.UNDONE:
        return False
    return fate.effect is Effect.IN_EFFECT or not fate.delivery.superseded


def with_loss(log: DeliveryLog, loss: Loss | None) -> Iterator[Delivery]:
    """Yield the deliveries, newest first, as the next commit will record them if the table has suffered this loss."""
    for delivery in log.newest_first():
        yield replace(delivery, lost=loss) if loss and not (delivery.undone or delivery.lost) else delivery


def missing_deliveries(log: DeliveryLog, loss: Loss | None) -> list[Delivery]:
    """Return the lost deliveries that had rows and would otherwise be in effect, newest first."""
    if not (loss or log.head.found_gone_by or any(record.lost for record in log.head.records)):
        return []  # This spares reading the whole log of a table that was never lost.
    lost_ids: set[str] = set()

    def as_if_not_lost() -> Iterator[Delivery]:
        for delivery in with_loss(log, loss):
            if delivery.lost:
                lost_ids.add(delivery.id)
            yield replace(delivery, lost=None)

    return [delivery for delivery in in_effect(as_if_not_lost()) if delivery.id in lost_ids and delivery.rows]


def _loads(bucket: Bucket, integration: Integration, first_log: DeliveryLog) -> Iterator[tuple[str, Delivery]]:
    """Yield the integration's loads, newest first, each with the name of its table. The first may come twice."""

    def own_fates(log: DeliveryLog) -> Iterator[Fate]:
        return (fate for fate in fates(log.newest_first()) if fate.delivery.integration == integration.name)

    def loads_in(log: DeliveryLog) -> Iterator[tuple[str, Delivery]]:
        return ((log.table_name, fate.delivery) for fate in own_fates(log) if has_loaded(fate))

    if not (integration.append_date or integration.use_file_name_as_table):
        yield from loads_in(first_log)
        return
    if (newest := next(own_fates(first_log), None)) and has_loaded(newest):
        yield first_log.table_name, newest.delivery
    logs = delivery_logs(bucket, first_log.journal)
    if integration.use_file_name_as_table:
        in_parallel(lambda log: log.head, logs)
        yield from heapq.merge(*map(loads_in, logs), key=lambda load: load[1].loaded, reverse=True)
    else:
        yield from chain.from_iterable(map(loads_in, reversed(logs)))  # Dated tables sort by their day.
