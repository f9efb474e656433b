"""Noticing the changes by others that no count of rows shows, such as an UPDATE, before a load overwrites them.

The log has the table's revision as dropload last left it. It is forgotten before each of dropload's own writes, so
a run that is killed after its commit is never taken for another writer.
"""

from dropload.state.delivery_log import DeliveryLog
from dropload.warehouses.port import Warehouse


def before_own_write(warehouse: Warehouse, log: DeliveryLog) -> None:
    """Log whether others have edited the table since dropload last wrote to it."""
    head = log.head
    if head.table and head.revision:
        has_changed = warehouse.revision(head.table) != head.revision
        # Another count of rows is a gap already.
        log.note_revision(None, edited=has_changed and warehouse.row_count(head.table) == head.rows)


def after_own_write(warehouse: Warehouse, log: DeliveryLog) -> None:
    """Log the table's revision. One whose partitions expire has no count, and changes with no writer."""
    head = log.head
    if head.table and head.rows is not None:
        log.note_revision(warehouse.revision(head.table))
