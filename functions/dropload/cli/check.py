from pathlib import Path

import click

from dropload.app.check_file import CheckedFile
from dropload.cli.options import common_options, json_option
from dropload.cli.output import print_json, print_rows, print_table, progress_bars, say
from dropload.cli.reports import show_details
from dropload.core.clock import Clock
from dropload.core.results import Status
from dropload.core.text import counted, one_line
from dropload.inference.check import check_all

_LONGEST_PREVIEWED = 200  # Every row is padded to the longest cell, which may have megabytes.


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
@click.option("-i", "--integration", "name", metavar="NAME", help="Check against this one, whatever the file's name.")
@click.option("--rows", type=click.IntRange(0), default=10, show_default=True, help="How many rows to preview.")
@common_options
@json_option
def check(paths: tuple[Path, ...], name: str | None, rows: int, config_path: str, clock: Clock, as_json: bool) -> None:
    """Validate the config, and files or folders against it, touching nothing.

    Each file is read and typed exactly as a run would. The first rows of a single file are shown as they would reach
    the table. A file in Failed/ or Uploaded/ is read under the name and the day that it was dropped with.

    Without PATH, it says what the config would change: in existing tables, and in how the last few files are read.
    It needs only the secrets that it uses.
    """
    with progress_bars() as advance:
        report = check_all(config_path, clock, paths, name, rows, advance)
    if as_json:
        optional = {"changes": report.changes, "notes": report.notes}
        print_json({"files": report.files} | {key: items for key, items in optional.items() if items})
    else:
        if len(report.files) > 1:
            _show_many(report.files)
        elif report.files:
            _show(report.files[0])
        else:
            say(f"The config is valid: {counted(len(report.integrations), 'integration')}.", colour="green")
        for line in (*report.changes, *report.notes):
            say(one_line(line), colour="yellow")
    click.get_current_context().exit(0 if report.ok else 1)


def _show_many(files: list[CheckedFile]) -> None:
    rows = [(result.integration, result.file, result.status, result.rows) for result in files]
    print_table(("integration", "file", "status", "rows"), rows)
    show_details(files)
    say()
    if failing := sum(result.is_fault for result in files):
        say(f"{failing:,} of {counted(len(files), 'file')} would fail.", colour="red")
    else:
        say(f"All {counted(len(files), 'file')} are valid.", colour="green")


def _show(result: CheckedFile) -> None:
    if result.status is Status.VALID:
        aside = f", and {counted(result.bad_rows, 'row')} would be set aside" if result.bad_rows else ""
        say(
            f"{result.file} is valid for '{result.integration}': {counted(result.rows, 'good row')}{aside}.",
            colour="green",
        )
    else:
        say(f"{result.file} would fail in '{result.integration}'.", colour="red")
    show_details([result])
    if result.preview:
        say()
        print_rows(result.preview, _LONGEST_PREVIEWED)
