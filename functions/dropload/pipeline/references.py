"""Tables that others join: they load first, and rows wait until they have."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache

from dropload.config.model import Integration
from dropload.core.results import Status
from dropload.pipeline.context import Context
from dropload.pipeline.table_work import TableWork
from dropload.pipeline.waiting import Reason, for_missing_reference, for_reference_to_load


def references_first(tables: Sequence[TableWork]) -> list[TableWork]:
    """Order the tables so that each follows those that it joins, and otherwise the lightest comes first.

    The busiest table then gets all the time that the others leave.
    """
    ordered: dict[str, TableWork] = {}
    seen: set[str] = set()

    def add(work: TableWork) -> None:
        if work.name not in seen:
            seen.add(work.name)
            for reference in work.references.values():
                add(reference)
            ordered[work.name] = work

    def weight(work: TableWork) -> tuple[bool, int]:
        return bool(work.sources), sum(drop.size for drop in work.queue.pending.values())

    for work in sorted(tables, key=weight):
        add(work)
    return list(ordered.values())


class ReferenceWaits:
    """Says why one table's rows cannot be joined yet. The warehouse is asked once about each reference."""

    def __init__(self, context: Context, work: TableWork) -> None:
        self._config, self._references = context.config, work.references
        self._identity_of = cache(context.warehouse.identity)

    def reason_for(self, integration: Integration, arrived: datetime) -> Reason | None:
        for reference in self._config.references_of(integration):
            if _is_behind(self._references[reference.name], arrived):
                return for_reference_to_load(reference)
            if self._identity_of(reference.table) is None:
                return for_missing_reference(reference)
        return None


def _is_behind(reference: TableWork, moment: datetime) -> bool:
    """Say whether the table lacks rows that it should have for a join at that moment."""
    queue, report, journal = reference.queue, reference.report, reference.journal
    has_files_to_load = queue.pending or any(drop.uploaded <= moment for drop in queue.not_due)
    has_open_commit = any(batch.plan for batch in journal.batches)
    is_half_pulled = any(journal.progress_of(writer.name).bookmark.unfinished for writer in reference.integrations)
    was_held_up = report.outages or report.busy or any(result.status is Status.WAITING for result in report.files)
    return bool(has_files_to_load or has_open_commit or is_half_pulled or was_held_up)
