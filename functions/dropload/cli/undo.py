"""The commands that change what has been loaded: `undo` and `reload`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from dropload.app.wiring import deploy_without_mail
from dropload.cli.history import period_in, period_options
from dropload.cli.options import F, actor, common_options, json_option, reason_option
from dropload.cli.output import print_json, progress_bars, say
from dropload.core.clock import Clock
from dropload.core.problems import ProblemError
from dropload.core.text import counted, one_line
from dropload.pipeline.context import Deployment
from dropload.replay.codes import ReplayCode

if TYPE_CHECKING:
    from dropload.replay.commands import TableChange
    from dropload.replay.table import Options

_NEVER_OVERRULED = (ReplayCode.FILE_INVALID, ReplayCode.VALUES_MASKED)


def _replay_options(command: F) -> F:
    """Add the options that `_options_from` takes."""
    options = (
        click.option(
            "--dry-run", is_flag=True, help="Only report the rows that would go and come, and on BigQuery the bytes."
        ),
        click.option(
            "--accept",
            metavar="CODE",
            multiple=True,
            type=click.Choice([code.value for code in ReplayCode if code not in _NEVER_OVERRULED]),
            help="Overrule the refusal that has this code. It may be repeated.",
        ),
        click.option("--force", is_flag=True, help="Overrule every refusal that --accept can."),
        click.option("--discard-missing", is_flag=True, help="The same as --accept archive-missing."),
        reason_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def _options_from(
    *, dry_run: bool, accept: tuple[str, ...], force: bool, discard_missing: bool, reason: str | None
) -> "Options":
    from dropload.replay.table import Options

    accepted = frozenset((*accept, ReplayCode.FILE_MISSING) if discard_missing else accept)
    return Options(dry_run=dry_run, accept=accepted, force=force, actor=actor(), reason=reason)


@click.command()
@click.argument("file")
@_replay_options
@common_options
@json_option
def undo(file: str, config_path: str, clock: Clock, as_json: bool, **flags: Any) -> None:
    """Take a loaded file out of its table.

    FILE is a delivery's id, its name in Uploaded/, or the name it was dropped under. What it overwrote comes back, and
    no other row changes. The file stays in the archive, and loads if it is dropped again.
    """
    from dropload.app import replay

    deployment, options = deploy_without_mail(config_path, clock), _options_from(**flags)
    _show(deployment, lambda shown: replay.undo(shown, file, options), options.dry_run, as_json)


@click.command()
@click.argument("name")
@period_options("Under append with lineage, only files uploaded")
@click.option(
    "--erase",
    is_flag=True,
    help="People have been erased from the files. Accept that, then remove quoted cells from the history and deleted "
    "values from a DuckDB file.",
)
@_replay_options
@common_options
@json_option
def reload(
    name: str,
    since: str | None,
    until: str | None,
    erase: bool,
    config_path: str,
    clock: Clock,
    as_json: bool,
    **flags: Any,
) -> None:
    """Read an integration's files again from Uploaded/, under today's config.

    This mends a wrong setting, fills a new column, changes a type, or restores a table that has gone. The table
    changes all at once, and new drops wait until it has.
    """
    from dropload.app import replay

    if erase and (since or until):
        raise click.UsageError("--erase reads every file, so it takes neither --since nor --until.")
    deployment, options = deploy_without_mail(config_path, clock), _options_from(**flags)
    period = period_in(deployment.config.integration(name).layout.timezone, since, until)

    def change(shown: Deployment) -> list["TableChange"]:
        return replay.reload_and_erase(shown, name, options) if erase else replay.reload(shown, name, options, *period)

    _show(deployment, change, options.dry_run, as_json)


def _show(
    deployment: Deployment, change: Callable[[Deployment], list["TableChange"]], dry_run: bool, as_json: bool
) -> None:
    try:
        with progress_bars() as advance:
            changes = change(replace(deployment, on_progress=advance))
    except ProblemError as error:
        if as_json:
            print_json({"tables": [], "errors": [error.problem], "dry_run": dry_run})
        else:
            click.secho(f"Error: {one_line(error.problem.message)} [{error.problem.code}]", fg="red", err=True)
        click.get_current_context().exit(1)
    if as_json:
        print_json({"tables": changes, "errors": [], "dry_run": dry_run})
        return
    for table_change in changes:
        show_change(table_change, dry_run)
    if not changes:
        say("There is no loaded file to change.")


def show_change(change: "TableChange", dry_run: bool) -> None:
    removed, added = counted(change.rows_removed, "row"), f"{change.rows_added:,}"
    rows = f"{removed} would go and {added} would come" if dry_run else f"{removed} removed, {added} added"
    read = f", from {counted(change.files_read, 'archived file')}" if change.files_read else ""
    say(f"{change.table}: {rows}{read}.", colour=None if dry_run else "green")
    if (size := change.estimated_bytes) is not None:
        say(f"  BigQuery would read about {size:,} bytes ({size / 2**30:,.1f} GiB), side tables included.")
    for note in change.notes:
        say(f"  {one_line(note)}")
