"""The commands of jobs: `do`, `schedule` and `savepoints`."""

import re
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import click
from msgspec.structs import replace as changed

from dropload.app.features import savepoints_of
from dropload.app.run import job_services, keeping_figures, refresh_figures
from dropload.app.wiring import deploy, deploy_without_mail
from dropload.cli.options import common_options, json_option
from dropload.cli.output import print_json, print_table, progress_bars, say
from dropload.cli.reports import show
from dropload.core.clock import Clock, Period, iso
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.results import JobResult, Report
from dropload.core.text import printable
from dropload.jobs.analysis import Analysis
from dropload.jobs.catalog import Catalog
from dropload.jobs.settings import jobs_of
from dropload.jobs.status import JobStatus, read_job_statuses
from dropload.jobs.values import Value, from_text, integer_from, shown
from dropload.jobs.worker import Worker
from dropload.pipeline.context import UNLIMITED, Deployment
from dropload.state.savepoints import Savepoint


@click.command()
@click.argument("actions", nargs=-1)
@click.option(
    "--job",
    metavar="NAME",
    help="Run this job now, or INTEGRATION.after_load, with its history and email, in place of ACTIONS.",
)
@common_options
@json_option
def do(actions: tuple[str, ...], job: str | None, config_path: str, clock: Clock, as_json: bool) -> None:
    """Run actions now, such as "load('calls') print(calls_rows)".

    Standard output holds only what they print. With --json it prints what `run --json` does.
    """
    if bool(actions) == bool(job):
        raise click.UsageError("Give either ACTIONS or --job NAME.")
    deployment = deploy(config_path, clock)
    with progress_bars() as advance:
        deployment = keeping_figures(replace(deployment, on_progress=advance))
        report = _run_job(deployment, job) if job else _run_actions(deployment, " ".join(actions))
    report.add(refresh_figures(deployment, UNLIMITED, report))
    if as_json:
        print_json(report)
    else:
        _show(report, job or "do")
    click.get_current_context().exit(0 if report.ok else 1)


def _run_actions(deployment: Deployment, text: str) -> Report:
    services = job_services(deployment)
    catalog = Catalog(deployment.config, services.library, lambda name: deployment.warehouse.routine(name) is not None)
    Analysis(catalog).check(text)
    worker = Worker(deployment, UNLIMITED, services, catalog)
    result = worker.do(text)
    worker.report.jobs.append(result)
    return worker.report


def _run_job(deployment: Deployment, name: str) -> Report:
    jobs = jobs_of(deployment.config)
    if name not in jobs:
        raise ConfigError(f"There is no job named '{name}'.{did_you_mean(name, jobs)}")
    services = job_services(deployment)
    worker = Worker(deployment, UNLIMITED, services, Catalog(deployment.config, services.library))
    began = worker.run(jobs[name], forced=True)
    if all(result.job != name for result in worker.report.jobs):
        reason = "It has not finished: see `dropload status`." if began else "Another run is at work on it."
        worker.report.jobs.append(JobResult(job=name, error=reason))
    return worker.report


def _show(report: Report, name: str) -> None:
    *others, own = sorted(report.jobs, key=lambda result: result.job == name)
    with redirect_stdout(sys.stderr):
        show(changed(report, jobs=others))
    for line in own.printed:
        say(line)
    if own.error:
        click.secho(f"Error: {printable(own.error)}", fg="red", err=True)


_SHOWN = 5
_COMPARED = 50  # times in which to look for the shortest gap


@click.command()
@click.option(
    "--trigger", metavar="PERIOD", default="PT1H", show_default=True, help="How often the function is triggered."
)
@common_options
@json_option
def schedule(trigger: str, config_path: str, clock: Clock, as_json: bool) -> None:
    """Show the next times of each job and scheduled integration, and which are finer than the trigger.

    With --json it maps each name to its next five times.
    """
    with at_setting("--trigger"):
        period = Period(trigger)
    statuses = read_job_statuses(deploy_without_mail(config_path, clock), _COMPARED)
    scheduled = statuses.integrations | statuses.jobs
    if as_json:
        print_json({name: status.next_times[:_SHOWN] for name, status in scheduled.items()})
    elif scheduled:
        rows = [(name, status.schedule, status.timezone, _times(status)) for name, status in scheduled.items()]
        print_table(("name", "schedule", "zone", "next times"), rows)
    else:
        say("Nothing has a schedule. Each run looks at every integration.")
    for name, status in scheduled.items():
        if _is_finer(status.next_times[1 if status.due else 0 :], period):
            click.secho(
                f"The schedule of {name} is finer than the trigger ({period.text}): times between two runs collapse "
                "into one. Trigger the function more often, or use `dropload watch`.",
                fg="yellow",
                err=True,
            )


def _times(status: JobStatus) -> str:
    if status.status == "Paused":
        return "paused"
    return "\n".join(["due now"] * status.due + [iso(moment) for moment in status.next_times[:_SHOWN]]) or "never"


def _is_finer(times: list[datetime], trigger: Period) -> bool:
    return any(later < trigger.after(earlier) for earlier, later in pairwise(times))


@click.command()
@click.argument("words", nargs=-1, metavar="[set NAME VALUE | clear NAME]")
@common_options
@json_option
def savepoints(words: tuple[str, ...], config_path: str, clock: Clock, as_json: bool) -> None:
    """List the savepoints, set one or clear one.

    A pulled integration's position is the savepoint with its name. VALUE is a whole number, a date-time in UTC such as
    2024-01-31 or "2024-01-31 14:30:00", or else a string. With --json it maps each name to its `value` and `updated`.
    """
    store = savepoints_of(deploy_without_mail(config_path, clock))
    match words:
        case () | ("list",):
            done = None
        case ("set", name, text):
            value = _value_of(text)
            store.set(name, value)
            done = f"'{name}' is now {shown(value)}."
        case ("clear", name):
            if not store.clear(name):
                raise ConfigError(f"There is no savepoint named '{name}'.{did_you_mean(name, store.list())}")
            done = f"'{name}' is cleared."
        case _:
            raise click.UsageError("Write `savepoints`, `savepoints set NAME VALUE` or `savepoints clear NAME`.")
    if as_json:
        print_json({name: _as_json(savepoint) for name, savepoint in store.list().items()})
    elif done:
        say(done)
    elif listed := store.list():
        print_table(
            ("name", "value", "updated"),
            [(n, shown(savepoint.value), iso(savepoint.updated)) for n, savepoint in listed.items()],
        )
    else:
        say("No savepoint is set.")


def _value_of(text: str) -> Value:
    if re.fullmatch("0|-?[1-9][0-9]*", text):
        return integer_from(text)
    value = from_text(text)
    if not isinstance(value, datetime) and re.match(r"\d{4}-\d\d?-\d\d?[ T]\d\d?:", text):
        raise ConfigError(f"Write the date-time '{text}' in UTC as YYYY-MM-DD HH:MM:SS.")
    return value


def _as_json(savepoint: Savepoint) -> dict[str, object]:
    value = savepoint.value
    return {"value": shown(value) if isinstance(value, timedelta) else value, "updated": iso(savepoint.updated)}
