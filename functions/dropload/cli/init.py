import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from dropload.cli.options import common_options, json_option
from dropload.cli.output import print_json, say
from dropload.config.model import Config, Integration
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError
from dropload.core.problems import Problem
from dropload.core.scheme import FORMATS, ColumnType
from dropload.core.text import counted, one_line, place_of
from dropload.inference.config_file import ConfigFile, as_member
from dropload.inference.names import integration_name

if TYPE_CHECKING:
    from dropload.inference.decide import Question
    from dropload.inference.propose import Proposal, Proposer

_ERRORS_SHOWN = 5
_FORMATS = [*dict.fromkeys(FORMATS.values()), "fixed"]


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", metavar="NAME", help="The integration's name. Default: the file's, less any date in it.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates that could be read either way.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the sample does not show it.")
@click.option("--encoding", metavar="NAME", help="The text encoding, if not UTF-8.")
@click.option("--delimiter", metavar="TEXT", help="The separator, if the sample does not show it.")
@click.option("--sheet", metavar="NAME", multiple=True, help="A worksheet. Default: the fullest, and all like it.")
@click.option("--records", metavar="PATH", help="The rows in a JSON or XML document. Default: the most.")
@click.option("--pgp-key", metavar="env:NAME", help="The variable that holds the key of an encrypted sample.")
@click.option("--pgp-passphrase", metavar="env:NAME", help="The variable that holds that key's passphrase.")
@click.option("--format", type=click.Choice(_FORMATS), help="If the name does not tell it.")
@click.option("--at", metavar="1-6,7-13", help="The characters of each column in a fixed-width file.")
@click.option("--header/--no-header", default=None, help="Whether the first row names the columns, if it is unclear.")
@click.option("--dry-run", is_flag=True, help="Show the proposal and write nothing.")
@common_options
@json_option
def init(
    file: Path,
    name: str | None,
    date_order: str | None,
    sheet: tuple[str, ...],
    header: bool | None,
    at: str | None,
    dry_run: bool,
    config_path: str,
    clock: Clock,
    as_json: bool,
    **stated: str | None,
) -> None:
    """Write or extend the config from a sample FILE.

    The whole file is read, and the proposal is checked against it. Where day and month or the decimal mark cannot be
    told apart, init asks; with no terminal it says so and leaves the column a STRING. If an integration already takes
    the file, init shows what has changed and the edit that would follow it, writes nothing, and exits with 2.
    """
    from dropload.inference.propose import Proposer

    target = ConfigFile(config_path)
    name = name or integration_name(file.name)
    taker = target.taker_of(file.name) or target.taker_of(file.as_posix())

    @cache
    def ask(question: "Question") -> str | None:
        given = date_order if question.option == "--date-order" else None
        return given or (_prompt(question) if sys.stdin.isatty() and not as_json and not taker else None)

    given: dict[str, Any] = {setting: value for setting, value in stated.items() if value}
    if sheet:
        given["sheet"] = sheet[0] if len(sheet) == 1 else list(sheet)
    proposer = Proposer(
        open_file=lambda: _open(file),
        name=file.name,
        given=given,
        header=header,
        positions=at.replace(",", " ").split() if at else (),
        timezone=target.config.timezone.key,
        ask=ask,
        now=clock(),
    )
    if taker and not dry_run:
        _show_changes(target, taker, replace(proposer, name=_path_for(taker, file)), as_json)
        click.get_current_context().exit(2)
    if not dry_run:
        target.check_free(name)
    proposal = proposer.propose()
    settings = {"file_name": target.pattern_for(file.name), **proposal.settings, "lineage": True}
    if not dry_run:
        target.add(name, settings)
    decision, verdict = proposal.decision, proposal.verdict
    notes = [*decision.notes, *_reminders(target.config, proposal)]
    if as_json:
        report = {"integration": name, "settings": settings, "rows": verdict.rows, "errors": verdict.problems}
        print_json(report | {"notes": notes, "undecided": decision.undecided})
    else:
        say(as_member(name, settings) + "\n")
        for note in notes:
            say(note)
        for doubt in decision.undecided:
            say(doubt, colour="yellow")
        _show_problems("The sample itself needs mending before it will load:", verdict.problems)
        written = "Nothing was written." if dry_run else f"Added '{name}' to {target.path}."
        loads = f" It reads the sample's {counted(verdict.rows, 'row')}." if verdict.ok else ""
        say(written + loads, colour="green" if verdict.ok else None)
    click.get_current_context().exit(0 if verdict.ok else 1)


def _reminders(config: Config, proposal: "Proposal") -> Iterator[str]:
    if swallowed := proposal.verdict.swallowed_rows:
        yield f"A run would hold this file back. {place_of(swallowed)}: {swallowed.message}"
    if any(column.type is ColumnType.TIMESTAMP for column in proposal.decision.columns):
        yield f"A time that names no zone is read as {config.timezone.key}. For another, set `timezone`."
    if not config.notify and not config.alerts:
        yield "Nobody will hear of a file that fails until `notify` lists an address, here or at the top of the config."


def _path_for(taker: Integration, file: Path) -> str:
    """Return the file's path as the integration would see it, which a `from_path` column reads."""
    return file.as_posix() if "/" in (taker.file_name or "") else file.name


def _show_changes(target: ConfigFile, taker: Integration, proposer: "Proposer", as_json: bool) -> None:
    from dropload.inference.changes import changes_for

    changes = changes_for(proposer, target.settings_of(taker.name), partial(target.layout_with, taker.name))
    if as_json:
        report = {"integration": taker.name, "changes": changes.sentences, "edit": changes.edit}
        print_json(report | {"rows": changes.after.rows, "errors": changes.after.problems})
        return
    loads = "loads" if changes.before.ok else "does not load"
    say(f"The integration '{taker.name}' already takes {proposer.name}, which {loads} under the config as it is.")
    for sentence in changes.sentences:
        say(f"  {sentence}")
    if changes.edit:
        say(f"\nTo follow that, give it these settings in {target.path}:\n")
        say(as_member(taker.name, changes.edit) + "\n")
        if changes.after.ok:
            say(f"They read the file's {counted(changes.after.rows, 'row')}.", colour="green")
    elif changes.before.ok:
        say("Its columns have not changed.")
    if not changes.after.ok:
        _show_problems("The file itself needs mending before it will load:", changes.after.problems)
    say(
        f"Nothing was written. If the file is of another feed, narrow the `file_name` '{taker.file_name}' first, or "
        "see a proposal with --dry-run."
    )


def _open(file: Path) -> BinaryIO:
    if not file.is_file():
        raise ConfigError(f"{file} is not a regular file. The sample is read more than once, so save it first.")
    return file.open("rb")


def _prompt(question: "Question") -> str:
    say(question.doubt)
    for answer, meaning in question.answers:
        say(f"  {answer}  {meaning}")
    choices = click.Choice([answer for answer, _ in question.answers])
    return str(click.prompt("Which is meant?", type=choices))


def _show_problems(heading: str, problems: list[Problem]) -> None:
    if problems:
        say(heading, colour="red")
    for problem in problems[:_ERRORS_SHOWN]:
        say(f"  {': '.join(filter(None, (place_of(problem), one_line(problem.message))))}", colour="red")
