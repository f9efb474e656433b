"""The deliveries that came before a drop in its feed, from which the guards learn what is usual."""

from bisect import bisect_right, insort
from itertools import islice
from operator import attrgetter

from dropload.config.model import Integration
from dropload.core.parallel import in_parallel
from dropload.core.plan import Table
from dropload.pipeline.context import Context
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import PAGE_SIZE, DeliveryLog, delivery_logs
from dropload.state.samples import DELIVERIES_COMPARED

_DELIVERIES_IN_RANGE = 20
_PLACE = attrgetter("place")

_Feed = tuple[str, Table | None]


class RecentDeliveries:
    """Each feed's latest deliveries that were not undone, with those that are about to be committed."""

    def __init__(self, context: Context, journal: str) -> None:
        self._context, self._journal = context, journal
        self._known: dict[_Feed, list[Delivery]] = {}  # In the order of their places.
        self._expected: dict[_Feed, list[Delivery]] = {}

    def expect(self, integration: Integration, table: Table, delivery: Delivery) -> None:
        feed = _feed_of(integration, table)
        self._expected.setdefault(feed, []).append(delivery)
        if feed in self._known:
            insort(self._known[feed], delivery, key=_PLACE)

    def expected(self, integration: Integration, table: Table) -> list[Delivery]:
        return self._expected.get(_feed_of(integration, table), [])

    def before(self, integration: Integration, table: Table, new: Delivery) -> list[Delivery]:
        """Return the deliveries just before the new one, so that a late file is held against those of its own time."""
        feed = _feed_of(integration, table)
        if feed not in self._known:
            logged = [delivery for log in self._logs(feed, table) for delivery in _latest_of(integration, log)]
            by_id = {delivery.id: delivery for delivery in (*self.expected(integration, table), *logged)}
            self._known[feed] = sorted(by_id.values(), key=_PLACE)
        known = self._known[feed]
        end = bisect_right(known, new.place, key=_PLACE)
        return known[max(0, end - _DELIVERIES_IN_RANGE) : end]

    def _logs(self, feed: _Feed, table: Table) -> list[DeliveryLog]:
        if feed[1]:
            return [self._context.deliveries_to(self._journal, table.name)]
        logs = delivery_logs(self._context.bucket, self._journal)
        earlier = [log for log in logs if log.table_name < table.name]
        # Later drops of this run go to later tables, which may exist already.
        logs = [*earlier[-_DELIVERIES_IN_RANGE:], *logs[len(earlier) :][:PAGE_SIZE]]
        in_parallel(attrgetter("head"), logs)
        return logs


def _feed_of(integration: Integration, table: Table) -> _Feed:
    """Return what a feed's deliveries share. Those to a family of dated tables follow each other across the tables."""
    is_dated = integration.append_date and not integration.use_file_name_as_table
    return integration.name, None if is_dated else table


def _latest_of(integration: Integration, log: DeliveryLog) -> list[Delivery]:
    latest = islice(log.newest_first(), DELIVERIES_COMPARED)
    own = (delivery for delivery in latest if delivery.integration == integration.name and not delivery.undone)
    return list(islice(own, PAGE_SIZE))
