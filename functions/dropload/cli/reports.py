"""A pass's results, for people and for programs."""

from collections import Counter
from collections.abc import Sequence

import click

from dropload.alerts.advice import step_for_warnings
from dropload.cli.output import print_json, print_table, say
from dropload.core.results import FileResult, Report
from dropload.core.text import counted, one_line, place_of

_ERRORS_SHOWN = 5
_FILES_IN_DETAIL = 20
_FILES_TO_GROUP = 4
_MISSES_SHOWN = 10


def show_and_exit(report: Report, as_json: bool, *, if_empty: str = "Nothing new.") -> None:
    if as_json:
        print_json(for_programs(report))
    else:
        if not show(report):
            say(if_empty)
        if report.unmatched:
            files = f"{counted(len(report.unmatched), 'file')} in the bucket"
            say(f"No integration takes {files}. See `dropload status`.", colour="yellow")
    click.get_current_context().exit(0 if report.ok else 1)


def for_programs(report: Report) -> dict[str, object]:
    optional = {"jobs": report.jobs, "outages": report.outages}
    return {"files": report.files} | {name: items for name, items in optional.items() if items}


def show(report: Report, *, details: bool = True) -> bool:
    """Return whether there was anything to show."""
    if report.files:
        rows = [
            (result.integration, result.file, result.status, result.rows, result.table, result.moved_to)
            for result in report.files
        ]
        print_table(("integration", "file", "status", "rows", "table", "moved to"), rows)
        show_details(report.files if details else [])
    if earlier := report.missed[:-_MISSES_SHOWN]:
        say(f"{counted(len(earlier), 'deadline')} missed besides these. See `dropload status`.", colour="yellow")
    for miss in report.missed[-_MISSES_SHOWN:]:
        say(miss, colour="yellow")
    for job in report.jobs:
        for line in job.printed:
            say(line)
        say(f"{job.job}: {job.error or 'done'}", colour="red" if job.error else "green")
    for outage in report.outages:
        click.secho(f"Error: {one_line(outage)}", fg="red", err=True)
    return bool(report.files or report.missed or report.jobs or report.outages)


def show_details(files: Sequence[FileResult]) -> None:
    """Show each file's errors, warnings and notes. Notes that are all there is to say of several files stand once."""
    notes_alone = Counter(tuple(result.notes) for result in files if result.notes and not _has_more_than_notes(result))
    shared = {notes: count for notes, count in notes_alone.items() if count >= _FILES_TO_GROUP}
    notable = sorted(
        (
            result
            for result in files
            if _has_more_than_notes(result) or (result.notes and tuple(result.notes) not in shared)
        ),
        key=lambda result: not result.errors,
    )
    for result in notable[:_FILES_IN_DETAIL]:
        _show_file(result)
    for notes, count in shared.items():
        say()
        say(f"Each of {count} files", bold=True)
        for note in notes:
            say(f"  {one_line(note)}")
    if len(notable) > _FILES_IN_DETAIL:
        say(f"\nAdd --json for the details of {counted(len(notable) - _FILES_IN_DETAIL, 'more file')}.")


def _show_file(result: FileResult) -> None:
    say()
    say(one_line(result.file), bold=True)
    for note in result.notes:
        say(f"  {one_line(note)}")
    if result.rows_left_out:
        say(f"  {counted(result.rows_left_out, 'row')} left out by a filter or an inner join.")
    for warning in result.warnings:
        say(f"  {one_line(warning.message)} [{warning.code}]", colour="yellow")
    if step := step_for_warnings(result):
        say(f"  {one_line(step)}")
    for repeat in result.repeats:
        say(f"  {one_line(repeat.summary)}", colour="yellow")
    for error in result.errors[:_ERRORS_SHOWN]:
        place = place_of(error)
        message = one_line(error.message_about(result.moved_to))
        say(f"  {place}{': ' if place else ''}{message} [{error.code}]", colour="red")
    if len(result.errors) > _ERRORS_SHOWN:
        say(f"  There are more: see {result.report or '--json'}")
    if result.rejects:
        say(f"  {counted(result.bad_rows, 'row')} set aside in {result.rejects}")


def _has_more_than_notes(result: FileResult) -> bool:
    return bool(result.errors or result.warnings or result.rows_left_out or result.repeats or result.rejects)
