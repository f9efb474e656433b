"""The commands that clear a problem: `dismiss` and `reset`."""

import click

from dropload.app import dismiss as dismissing
from dropload.app.days import day_from
from dropload.app.wiring import deploy_without_mail
from dropload.cli.options import actor, common_options, json_option, reason_option
from dropload.cli.output import say
from dropload.cli.reports import show_and_exit
from dropload.core.clock import Clock
from dropload.core.results import Decision, Report


@click.command()
@click.argument("name")
@click.option("--day", "days", metavar="DAY", multiple=True, help="Stop waiting for this missing day. May be repeated.")
@click.option("--all-days", is_flag=True, help="Stop waiting for every day that is missing now.")
@reason_option
@common_options
@json_option
def dismiss(
    *,
    name: str,
    days: tuple[str, ...],
    all_days: bool,
    reason: str | None,
    config_path: str,
    clock: Clock,
    as_json: bool,
) -> None:
    """Say that a failed or unusual file, set-aside rows or a missing day need no more attention. No file is deleted.

    NAME is a file by its dropped or archived name. An integration's name dismisses all its failed files, its warnings,
    its set-aside rows, and the loads that it lost when its table was dropped or emptied. With --day or --all-days it
    dismisses only missing days.
    """
    if days and all_days:
        raise click.UsageError("Give --day or --all-days, but not both.")
    deployment, decision = deploy_without_mail(config_path, clock), Decision(actor=actor(), reason=reason)
    if days or all_days:
        dismissed = dismissing.dismiss_days(deployment, name, None if all_days else list(map(day_from, days)), decision)
    else:
        dismissed = dismissing.dismiss(deployment, name, decision)
    show_and_exit(Report(files=dismissed), as_json, if_empty="There is nothing left to dismiss.")


@click.command()
@click.argument("name")
@click.option("--anonymize-key", is_flag=True, help="Also accept a changed anonymize_key for this integration's table.")
@common_options
def reset(name: str, anonymize_key: bool, config_path: str, clock: Clock) -> None:
    """Let a `load_once` integration load again, and clear a Failed status. No table or file is touched."""
    dismissing.reset(deploy_without_mail(config_path, clock), name, anonymize_key=anonymize_key)
    say(f"'{name}' is reset. The next run loads what is there.")
