"""`undo` and `reload`, with the metrics of their tables."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from dropload.app.run import keeping_figures
from dropload.core.logs import log
from dropload.pipeline.context import Deployment
from dropload.replay import commands
from dropload.replay.archive import refusal
from dropload.replay.codes import ReplayCode
from dropload.replay.commands import TableChange
from dropload.replay.table import Options
from dropload.state.journal import journal_name


def undo(deployment: Deployment, name: str, options: Options) -> list[TableChange]:
    """Raises ProblemError if it is refused, with nothing changed."""
    journal, table, delivery = commands.find_delivery(deployment, name)
    with _metrics_in_step(deployment, journal, options):
        return commands.undo(keeping_figures(deployment), journal, table, delivery, options)


def reload(
    deployment: Deployment, name: str, options: Options, since: datetime | None = None, until: datetime | None = None
) -> list[TableChange]:
    """Raises ProblemError if it is refused, with nothing changed."""
    with _metrics_in_step(deployment, journal_name(deployment.config.integration(name)), options):
        return commands.reload(keeping_figures(deployment), name, options, since, until)


@contextmanager
def _metrics_in_step(deployment: Deployment, journal: str, options: Options) -> Iterator[None]:
    """A commit in place changes the figures with the rows. After a table is swapped they must be recomputed.

    If that is cut short, the table's revision shows it: readers use the rows, and the next run tries again.
    """
    config = deployment.config
    if not config.application_names:
        yield
        return
    from dropload.metrics.applications import inputs_of
    from dropload.metrics.refresh import refresh

    sources = [each for each in inputs_of(config) if journal_name(config.integration(each.name)) == journal]
    if sources and not any(each.detail for each in sources):
        raise refusal(
            ReplayCode.NOT_REPLAYABLE,
            f"{sources[0].path}: its 'detail' is 'none', so the figures are all that is left of the rows. To start "
            "them afresh, give the application a new 'dataset' and the integration a new 'table', and drop the right "
            "files again.",
        )
    yield
    if not options.dry_run:
        for outage in refresh(deployment, sources=sources).outages:
            log(logging.WARNING, outage, event="refresh-failed")
