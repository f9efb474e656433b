"""The `status` command."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from dropload.app.days import day_from
from dropload.app.status import read_day_status, read_statuses
from dropload.app.status_types import TROUBLED, Statuses, StatusProblem
from dropload.app.wiring import deploy_without_mail
from dropload.cli.options import common_options, json_option
from dropload.cli.output import print_json, print_table, say
from dropload.core.clock import Clock, iso
from dropload.core.results import public_fields
from dropload.core.text import counted, one_line, with_end_spaces
from dropload.deadlines.days import DayState

if TYPE_CHECKING:
    from dropload.jobs.status import JobStatuses

_FILES_SHOWN = 100
_DAY_STATES = {
    DayState.LOADED: "has loaded",
    DayState.LATE: "has loaded, but came late",
    DayState.UNUSUAL: "has loaded, but looks unusual",
    DayState.LOST: "loaded, but its table was then dropped or emptied",
    DayState.FAILED: "has come, but failed",
    DayState.WAITING: "has come, and is waiting",
    DayState.MISSING: "is missing",
    DayState.DISMISSED: "has not loaded, and was dismissed",
    DayState.DUE: "has not loaded, and its deadline has not passed",
    DayState.HOLIDAY: "has not loaded, and the day is a holiday",
    DayState.NOT_EXPECTED: "has not loaded",
}


@click.command()
@click.argument("name", required=False)
@click.option("--day", metavar="DAY", help="Exit 0 if NAME's file for this day has loaded, and otherwise 1.")
@common_options
@json_option
def status(name: str | None, day: str | None, config_path: str, clock: Clock, as_json: bool) -> None:
    """Show how each integration and job stands, problems first, and the files that wait or that nothing takes.

    NAME narrows it to one integration or job. With --json it maps each name to an object with a `status` and its
    `problems`. A file that none matches is listed under `unmatched` of the integration with the nearest pattern,
    or if none is near, of the first by name.
    """
    if day is not None and name is None:
        raise click.UsageError("--day needs the NAME of an integration.")
    deployment = deploy_without_mail(config_path, clock)
    if name is None or day is None:
        _show(read_statuses(deployment, name), as_json)
        return
    standing = read_day_status(deployment, name, day_from(day))
    _show(Statuses({name: standing}, [], None, [], []), as_json)
    if not as_json:
        files = f" ({', '.join(standing.day_files[:_FILES_SHOWN])})" if standing.day_files else ""
        say()
        say(one_line(f"The file for {standing.day}{files} {_DAY_STATES[standing.day_state]}."), bold=True)
    click.get_current_context().exit(0 if standing.complete else 1)


def _show(statuses: Statuses, as_json: bool) -> None:
    if as_json:
        print_json(_by_name(statuses))
        return
    _show_count(statuses)
    if statuses.integrations or not statuses.jobs:
        _show_integrations(statuses)
    if statuses.jobs:
        _show_jobs(statuses.jobs, statuses.job_problems())
    _show_files(statuses)


def _by_name(statuses: Statuses) -> dict[str, dict[str, object]]:
    unmatched = defaultdict(list)
    for stray in statuses.unmatched:
        # The output has no place outside an integration, and a script that watches for such files must see them all.
        unmatched[stray.nearest_integration or min(statuses.integrations, default=None)].append(stray.file)
    by_name = {
        name: {**public_fields(standing), **_problem_fields(standing.problems), "unmatched": unmatched[name]}
        for name, standing in statuses.integrations.items()
    }
    if jobs := statuses.jobs:
        for name, job in jobs.integrations.items():
            by_name[name] |= {"schedule": job.schedule, "due": job.due, "next_times": job.next_times}
        for name, job in jobs.after_loads.items():
            by_name[name]["after_load"] = public_fields(job)
        problems = statuses.job_problems()
        for name, job in jobs.jobs.items():
            by_name[name] = public_fields(job) | _problem_fields(problems[name])
    return by_name


def _problem_fields(problems: Sequence[StatusProblem]) -> dict[str, object]:
    return {"problems": [problem.text for problem in problems], "problem_kinds": [problem.kind for problem in problems]}


def _show_count(statuses: Statuses) -> None:
    if counts := statuses.to_look_at():
        listed = ", ".join(counted(count, noun) for noun, count in counts.items())
        say(f"To look at: {listed}.\n", colour="yellow", bold=True)


def _show_integrations(statuses: Statuses) -> None:
    rows = [
        (
            name,
            _noting(standing.status, standing.problems),
            standing.last_load and iso(standing.last_load),
            standing.last_file,
            standing.last_rows,
            len(standing.files_waiting),
        )
        for name, standing in statuses.integrations.items()
    ]
    print_table(("integration", "status", "last load", "last file", "rows", "files waiting"), rows)
    _show_problems({name: standing.problems for name, standing in statuses.integrations.items()})


def _show_jobs(jobs: "JobStatuses", problems: Mapping[str, Sequence[StatusProblem]]) -> None:
    named = jobs.by_job_name()
    if not named:
        return
    say()
    rows = [
        (
            name,
            _noting(job.status, problems[name]),
            job.last_run and iso(job.last_run),
            "due now" if job.due else job.next_time and iso(job.next_time),
        )
        for name, job in ((name, named[name]) for name in problems)
    ]
    print_table(("job", "status", "last run", "next run"), rows)
    _show_problems(problems)


def _noting(word: str, problems: Sequence[StatusProblem]) -> str:
    """Return the status, with the number of its problems unless it already says that something is wrong."""
    return f"{word}, {counted(len(problems), 'problem')}" if problems and word not in TROUBLED else word


def _show_problems(by_name: Mapping[str, Sequence[StatusProblem]]) -> None:
    if any(by_name.values()):
        say()
    for name, problems in by_name.items():
        for problem in problems:
            say(one_line(f"{name}: {problem.text}"), colour="yellow")


def _show_files(statuses: Statuses) -> None:
    waiting = [wait for status in statuses.integrations.values() for wait in status.waiting]
    rows = [(wait.file, iso(wait.since), wait.reason) for wait in sorted(waiting, key=lambda wait: wait.on_purpose)]
    _show_some(f"{counted(len(rows), 'file')} waiting:", ("file", "since", "why"), rows)
    strays = [(with_end_spaces(file.file), iso(file.uploaded), file.nearest_pattern) for file in statuses.unmatched]
    _show_some(f"No integration takes {counted(len(strays), 'file')}:", ("file", "uploaded", "nearest pattern"), strays)
    for problem in statuses.problems:
        say(f"\n{one_line(problem.text)}", colour="yellow")


def _show_some(title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say(f"\n{title}", colour="yellow")
        print_table(headers, rows[:_FILES_SHOWN])
    if len(rows) > _FILES_SHOWN:
        say(f"Add --json for the other {len(rows) - _FILES_SHOWN:,}.")
