"""Putting late files in their places at the end of a table's turn, and telling people where that is refused."""

from collections import defaultdict

from msgspec.structs import replace

from dropload.alerts.notice import notice_to_owners
from dropload.core.errors import ConfigError, QueryError
from dropload.core.problems import ProblemError
from dropload.pipeline.context import Deployment
from dropload.pipeline.table_work import TableWork
from dropload.replay.commands import put_in_place
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_of

_MOST_TRIES = 3  # A replay that kills its run must not kill every run.


def place_late_files(deployment: Deployment, work: TableWork) -> None:
    """Raises Outage, and then the next run tries again. After a refusal, only an operator does."""
    document = journal_of(deployment.bucket, work.name)
    by_table: dict[str, list[str]] = defaultdict(list)
    for delivery_id, late_file in document.update(Journal.begin_placing).items():
        by_table[late_file.table].append(delivery_id)
    for table, delivery_ids in by_table.items():
        late_files = [document.last_known().out_of_place[delivery_id] for delivery_id in delivery_ids]
        cause = None
        if min(late_file.tries for late_file in late_files) > _MOST_TRIES:
            cause = f"{_MOST_TRIES} runs have tried to put it in its place."
        else:
            try:
                put_in_place(deployment, work.name, table, delivery_ids)
            except ProblemError as error:
                cause = error.problem.cause
            except (ConfigError, QueryError) as error:
                cause = str(error)
        for delivery_id, late_file in zip(delivery_ids, late_files, strict=True) if cause else ():
            text, notices = replace(late_file, refusal=cause).describe(delivery_id), []
            if integration := deployment.config.integrations.get(late_file.integration):
                headline = f"{late_file.name} is out of its place"
                notices = notice_to_owners(integration, f"{delivery_id}-out-of-place", headline, text, brief=text)
            document.update(Journal.give_up_placing, delivery_id, cause, notices)
            work.report.outages.append(text)
    work.see(document.read())
