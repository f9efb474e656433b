"""What is wrong although a file loaded: rows that were set aside, a table that was lost, and warnings."""

from functools import cache, partial

from msgspec import Struct

from dropload.config.model import Integration
from dropload.core.errors import Outage
from dropload.pipeline.context import Deployment
from dropload.state.deliveries import Delivery, Loss
from dropload.state.delivery_log import DeliveryLog
from dropload.state.effect import Effect, Fate, fates
from dropload.state.holdings import missing_deliveries
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name

_WAIT_FOR_A_COMMIT_SECONDS = 0.5


class SetAsideRows(Struct, frozen=True):
    """The rows that one file had set aside."""

    name: str  # The file in the archive that holds or lists them.
    rows: int
    delivery: Delivery | None  # None for pulled rows.


class Logs:
    """The delivery logs as one command sees them. Each is read once.

    A caller that shows no losses passes `counts_rows=False`, which spares a question to the warehouse for each table.
    """

    def __init__(self, deployment: Deployment, *, counts_rows: bool = True) -> None:
        self._deployment = deployment
        self.of = cache(partial(DeliveryLog, deployment.bucket))
        self._row_count = cache(partial(deployment.warehouse.row_count, wait=_WAIT_FOR_A_COMMIT_SECONDS))
        self._asks_warehouse = counts_rows

    def last_written(self, integration: Integration, journal: Journal) -> DeliveryLog:
        """Return the log of the integration's table, or for a family of tables, of the one that it last loaded."""
        is_family = integration.append_date or integration.use_file_name_as_table
        last_table = journal.progress_of(integration.name).last_table if is_family else None
        return self.of(journal_name(integration), last_table or integration.table.name)

    def unrecorded_loss(self, log: DeliveryLog, journal: Journal) -> Loss | None:
        """Ask the warehouse whether the table has been dropped or emptied since its last commit."""
        head = log.head
        is_changing = journal.follow_ups or any(batch.plan for batch in journal.batches)
        if not head.table or head.rows == 0 or is_changing or not self._asks_warehouse:
            return None
        try:
            loss = head.loss_seen(self._row_count(head.table))
        except Outage:
            self._asks_warehouse = False  # It is busy or down. Waiting again for each table would add up.
            return None
        # A table whose partitions expire has no recorded count, and may become empty by itself.
        return None if loss is Loss.EMPTIED and head.rows is None else loss

    def lost(self, integration: Integration, journal: Journal) -> list[Delivery]:
        """Return the integration's lost deliveries that nobody has dismissed, newest first."""
        if not integration.file_name:
            return []
        log = self.last_written(integration, journal)
        dismissed_up_to = journal.progress_of(integration.name).loss_dismissed.get(log.table_name, 0)
        return [
            delivery
            for delivery in missing_deliveries(log, self.unrecorded_loss(log, journal))
            if delivery.integration == integration.name and delivery.number > dismissed_up_to
        ]

    def set_aside(self, integration: Integration, journal: Journal) -> list[SetAsideRows]:
        """Return the set-aside rows that are still wanted: their file is there, and their delivery is in effect."""
        wanted = []
        for name, rows in journal.progress_of(integration.name).set_aside.items():
            fate = self._origin_of(name, integration, journal) if integration.file_name else None
            is_taken_back = fate and fate.effect in (Effect.UNDONE, Effect.REPLACED)
            if not is_taken_back and self._deployment.bucket.find(name):
                wanted.append(SetAsideRows(name, rows, fate.delivery if fate else None))
        return wanted

    def warned_of(self, integration: Integration, journal: Journal) -> list[Delivery]:
        """Return the deliveries with warnings that have been neither undone nor dismissed, oldest first."""
        found = []
        for delivery_id, table in journal.progress_of(integration.name).warned_of.items():
            log = self.of(journal_name(integration), table)
            delivery = next((delivery for delivery in log.newest_first() if delivery.id == delivery_id), None)
            if delivery and not delivery.undone:
                found.append(delivery)
        return found

    def _origin_of(self, name: str, integration: Integration, journal: Journal) -> Fate | None:
        """Find the delivery that set rows aside under this name."""
        if origin := journal.progress_of(integration.name).set_aside_by.get(name):
            log = self.of(journal_name(integration), origin.table)
            return next((fate for fate in fates(log.newest_first()) if fate.delivery.id == origin.delivery), None)
        log = self.last_written(integration, journal)
        return next((fate for fate in fates(log.newest_first()) if _lies_beside(name, fate.delivery)), None)


def _lies_beside(name: str, delivery: Delivery) -> bool:
    return any(file.archived and name.startswith(f"{file.archived}.") for file in delivery.files)
