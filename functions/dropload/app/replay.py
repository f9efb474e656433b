"""`undo` and `reload`, with the metrics of their tables."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from dropload.app.run import keeping_figures
from dropload.core.logs import log
from dropload.pipeline.context import Deployment
from dropload.replay import commands
from dropload.replay.codes import ReplayCode
from dropload.replay.commands import TableChange
from dropload.replay.refusals import refusal
from dropload.replay.table import Options
from dropload.state.actions import forget_actions
from dropload.state.journal_store import journal_name
from dropload.state.migrations import without_migrating


def undo(deployment: Deployment, name: str, options: Options) -> list[TableChange]:
    """Take out the delivery that an id or a file's name stands for. With `dry_run`, only say what that would do.

    Raises ProblemError if it is refused, with nothing changed.
    """
    found = commands.find_delivery(deployment, name)
    with _replaying(deployment, found.journal, options) as ready:
        return commands.undo(ready, found, options)


def reload(
    deployment: Deployment, name: str, options: Options, since: datetime | None = None, until: datetime | None = None
) -> list[TableChange]:
    """Read an integration's table again from the archive. Raises ProblemError if it is refused, as `undo` does."""
    with _replaying(deployment, journal_name(deployment.config.integration(name)), options) as ready:
        return commands.reload(ready, name, options, since, until)


def reload_and_erase(deployment: Deployment, name: str, options: Options) -> list[TableChange]:
    """Reload from files out of which people have been erased, and then remove the other traces of their values."""
    changes = reload(deployment, name, replace(options, accept=options.accept | {ReplayCode.FILE_ALTERED}))
    if not options.dry_run:
        journal = journal_name(deployment.config.integration(name))
        for writer in deployment.config.integrations.values():
            if journal_name(writer) == journal:
                forget_actions(deployment.bucket, writer.name)
        commands.erase_traces(deployment, name)
    return changes


@contextmanager
def _replaying(deployment: Deployment, journal: str, options: Options) -> Iterator[Deployment]:
    """Give the deployment to replay with. A dry run leaves the state in the format that it has."""
    if options.dry_run:
        deployment = replace(deployment, bucket=without_migrating(deployment.bucket, journal))
    with _metrics_in_step(deployment, journal, options):
        yield keeping_figures(deployment)


@contextmanager
def _metrics_in_step(deployment: Deployment, journal: str, options: Options) -> Iterator[None]:
    """Recompute the figures afterwards, unless the commit has changed them together with the rows.

    If that is cut short, the table's revision shows it: readers use the rows, and the next run tries again.
    """
    config = deployment.config
    if not config.application_names:
        yield
        return
    from dropload.metrics.applications import inputs_of
    from dropload.metrics.refresh import refresh

    sources = [source for source in inputs_of(config) if journal_name(config.integration(source.name)) == journal]
    if sources and not any(source.detail for source in sources):
        raise refusal(
            ReplayCode.NOT_REPLAYABLE,
            f"{sources[0].path}: its 'detail' is 'none', so the figures are all that is left of the rows.",
            "To start them afresh, give the application a new 'dataset' and the integration a new 'table', and drop "
            "the right files again.",
        )
    yield
    if not options.dry_run:
        for outage in refresh(deployment, sources=sources).outages:
            log(logging.WARNING, outage, event="refresh-failed")
