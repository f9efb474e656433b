"""The commands that change what has been loaded: `undo` and `reload`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from dropload.app.wiring import deploy_without_mail
from dropload.cli.history import period_in, period_options
from dropload.cli.options import F, common_options, json_option
from dropload.cli.output import print_json, progress_bars, say
from dropload.core.clock import Clock
from dropload.core.problems import ProblemError
from dropload.core.text import counted, one_line
from dropload.pipeline.context import Deployment

if TYPE_CHECKING:
    from dropload.replay.commands import TableChange


def _replay_options(command: F) -> F:
    for name, words in {
        "--discard-missing": "Give up the rows of files that have gone from Uploaded/.",
        "--force": "Go on though others have changed the table, a file was altered, or rows would come out otherwise.",
        "--dry-run": "Only report the rows that would go and come.",
    }.items():
        command = click.option(name, is_flag=True, help=words)(command)
    return command


@click.command()
@click.argument("file")
@_replay_options
@common_options
@json_option
def undo(file: str, config_path: str, clock: Clock, as_json: bool, **options: bool) -> None:
    """Take a loaded file out of its table.

    FILE is a delivery's id, its name in Uploaded/, or the name it was dropped under. What it overwrote comes back.
    The file stays in the archive, and loads if it is dropped again.
    """
    from dropload.app import replay
    from dropload.replay.table import Options

    deployment = deploy_without_mail(config_path, clock)
    _show(deployment, lambda shown: replay.undo(shown, file, Options(**options)), options["dry_run"], as_json)


@click.command()
@click.argument("name")
@period_options("Under append with lineage, only files uploaded")
@_replay_options
@common_options
@json_option
def reload(
    name: str, since: str | None, until: str | None, config_path: str, clock: Clock, as_json: bool, **options: bool
) -> None:
    """Read an integration's files again from Uploaded/, under today's config.

    This mends a wrong setting, fills a new column, changes a type, or restores a table that has gone. The table
    changes all at once, and new drops wait until it has.
    """
    from dropload.app import replay
    from dropload.replay.table import Options

    deployment = deploy_without_mail(config_path, clock)
    period = period_in(deployment.config.integration(name).layout.timezone, since, until)
    _show(
        deployment, lambda shown: replay.reload(shown, name, Options(**options), *period), options["dry_run"], as_json
    )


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
    for each in changes:
        show_change(each, dry_run)
    if not changes:
        say("There is no loaded file to change.")


def show_change(change: "TableChange", dry_run: bool) -> None:
    removed, added = counted(change.rows_removed, "row"), f"{change.rows_added:,}"
    rows = f"{removed} would go and {added} would come" if dry_run else f"{removed} removed, {added} added"
    read = f", from {counted(change.files_read, 'archived file')}" if change.files_read else ""
    say(f"{change.table}: {rows}{read}.", colour=None if dry_run else "green")
    for note in change.notes:
        say(f"  {one_line(note)}")
