"""The commands that load: `run`, `watch` and `retry`."""

import json
import os
import time
from contextlib import suppress
from dataclasses import replace

import click

from dropload.app.run import keeping_figures, run_once
from dropload.app.wiring import deploy
from dropload.app.wrong_config import deploy_or_tell
from dropload.cli.options import actor, common_options, json_option, reason_option
from dropload.cli.output import plain, progress_bars, say
from dropload.cli.reports import for_programs, show, show_and_exit
from dropload.core.clock import Clock, iso
from dropload.core.errors import ConfigError, Outage
from dropload.core.results import Decision, Report, Status
from dropload.pipeline.context import task_limits
from dropload.pipeline.retry import retry_failed


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@common_options
@json_option
def run(names: tuple[str, ...], config_path: str, clock: Clock, as_json: bool) -> None:
    """Make one pass, as the hourly function does.

    With NAME, only those integrations load, whatever their schedules, with whatever must load before them: the tables
    that they join, and earlier drops for a table that they share. Their `after_load` runs, and no other job.

    In a Cloud Run job, tasks share the work out by CLOUD_RUN_TASK_INDEX and CLOUD_RUN_TASK_COUNT.
    """
    deployment = deploy_or_tell(config_path, clock)
    with progress_bars() as advance:
        report = run_once(replace(deployment, on_progress=advance), task_limits(os.environ), names or None)
    show_and_exit(report, as_json)


@click.command()
@click.option("--every", type=click.FloatRange(0.1), default=5, show_default=True, help="Seconds between passes.")
@common_options
@json_option
def watch(config_path: str, clock: Clock, every: float, as_json: bool) -> None:
    """Keep running until Ctrl-C.

    The config is read again for each pass, and schedules are honoured. With --json, a pass that has news is one line.
    """
    bucket = deploy(config_path, clock).config.bucket
    click.echo(f"Watching {bucket}. Press Ctrl-C to stop.", err=True)
    previous = Report()
    with suppress(KeyboardInterrupt):
        while True:
            report = _one_pass(config_path, clock)
            news = _news(report, previous)
            previous = report
            if news.files or news.jobs or news.outages or (news.missed and not as_json):
                if as_json:
                    click.echo(json.dumps(plain(for_programs(news))))
                else:
                    say(f"\n{iso(clock())}", bold=True)
                    show(news)
            time.sleep(every)


def _one_pass(config_path: str, clock: Clock) -> Report:
    try:
        with progress_bars() as advance:
            return run_once(replace(deploy_or_tell(config_path, clock), on_progress=advance))
    except (ConfigError, Outage) as error:
        return Report(outages=[str(error)])


def _news(report: Report, previous: Report) -> Report:
    """Leave out the waits and outages that the previous pass has already reported."""
    waiting = {file for file in previous.files if file.status is Status.WAITING}
    return Report(
        files=[file for file in report.files if file not in waiting],
        missed=report.missed,
        jobs=report.jobs,
        outages=[outage for outage in report.outages if outage not in previous.outages],
    )


@click.command()
@click.argument("name", required=False)
@click.option(
    "--force",
    is_flag=True,
    help="Load files that are out of order: in their places if names have a day, and otherwise over newer rows. "
    "Where NAME is one file, also load it whatever the guards say.",
)
@reason_option
@common_options
@json_option
def retry(name: str | None, force: bool, reason: str | None, config_path: str, clock: Clock, as_json: bool) -> None:
    """Try the files in Failed/ again, and drop their reports.

    NAME is an integration, or a file by its dropped or archived name. A file keeps its first place in the order.
    A file that was dismissed, or whose place a later one has taken, is tried only by its own name.
    """
    deployment, decision = deploy(config_path, clock), Decision(actor=actor(), reason=reason)
    with progress_bars() as advance:
        deployment = keeping_figures(replace(deployment, on_progress=advance))
        report = retry_failed(deployment, name, force=force, decision=decision)
    show_and_exit(report, as_json, if_empty="There is nothing in Failed/ to try again.")
