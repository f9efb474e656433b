"""The `fix` command."""

import sys
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from dropload.cli.options import actor, common_options, json_option
from dropload.cli.output import print_json, progress_bars, say
from dropload.cli.reports import for_programs, show
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError
from dropload.core.problems import Problem
from dropload.core.results import Report
from dropload.core.text import counted, one_line, place_of
from dropload.inference.config_file import ConfigFile

if TYPE_CHECKING:
    from dropload.inference.decide import Ask, Question
    from dropload.inference.fix import Fix

_DIFF_COLOURS = {"+": "green", "-": "red"}


@click.command()
@click.argument("name", required=False)
@click.option("--write", is_flag=True, help="Make the edit, reload if the table needs it, and retry.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For files whose dates could be read either way.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark of files that do not load without.")
@click.option("--encoding", metavar="NAME", help="The text encoding of files that do not load without.")
@common_options
@json_option
def fix(
    name: str | None,
    write: bool,
    date_order: str | None,
    config_path: str,
    clock: Clock,
    as_json: bool,
    **given: str | None,
) -> None:
    """Follow a feed that has changed: the integration NAME, or all of them.

    From the failed files, undeclared columns and the archive, fix works out the config that reads them all. It prints
    the edit, what that does to the table, and which files only their sender can mend. It never loosens a rule, a check
    or a guard. It exits with 1 if a file still fails. A config in a bucket is never written.
    """
    from dropload.inference.fix import Fixer

    target = ConfigFile(config_path)
    if not target.exists:
        raise ConfigError(f"There is no {config_path}. Name a config with -c, or make one with `dropload init FILE`.")
    integrations = target.config.integrations.values()
    names = [name] if name else [feed.name for feed in integrations if feed.file_name and feed.enabled]
    ask, stated = asking(date_order, may_prompt=not as_json), {key: value for key, value in given.items() if value}
    described, is_all_well, has_edits = [], True, False
    for feed_name in names:
        with progress_bars() as advance:
            fixer = Fixer(target, clock, ask, stated, advance, will_write=write and target.is_local)
            proposed = fixer.propose(feed_name)
        if not as_json and (name or proposed.has_news):
            say(feed_name, bold=True)
            show_fix(proposed)
            _show_held_back([] if fixer.will_write else proposed.held_back)
        report, writes = Report(), write and target.is_local and not proposed.refusal
        if writes:
            with progress_bars() as fixer.on_progress:
                report = fixer.apply(proposed, actor())
            target = ConfigFile(config_path) if proposed.edit else target
            if not as_json:
                _show_outcome(proposed, report, config_path)
        is_written = bool(writes and proposed.edit and not proposed.refusal)
        described.append(fix_for_programs(proposed) | {"written": is_written, "retried": for_programs(report)["files"]})
        has_edits |= bool(proposed.edit or proposed.will_load) and not proposed.refusal
        is_all_well &= report.ok and not (proposed.unmended or proposed.refusal)
    if as_json:
        print_json({"integrations": described})
    elif has_edits and not target.is_local:
        say("The config is in a bucket, so nothing was written. Make the edit there, then `reload` and `retry`.")
    elif has_edits and not write:
        say("Nothing was written. To do this, run the command again with --write.")
    elif not has_edits and is_all_well and not name:
        say("There is nothing to fix.")
    click.get_current_context().exit(0 if is_all_well else 1)


def asking(date_order: str | None, *, may_prompt: bool) -> "Ask":
    """Return a function that answers from the options, or else asks on a terminal."""

    @cache
    def ask(question: "Question") -> str | None:
        if date_order and question.option == "--date-order":
            return date_order
        if not (may_prompt and sys.stdin.isatty()):
            return None
        say(question.doubt)
        for answer, meaning in question.answers:
            say(f"  {answer}  {meaning}")
        return str(click.prompt("Which is meant?", type=click.Choice([answer for answer, _ in question.answers])))

    return ask


def fix_for_programs(proposed: "Fix") -> dict[str, Any]:
    return {
        "integration": proposed.integration,
        "changes": proposed.changes,
        "undecided": proposed.doubts,
        "edit": proposed.edit,
        "diff": proposed.diff,
        "effects": list(dict.fromkeys([*proposed.effects, *proposed.reloaded])),
        "reload": proposed.needs_reload,
        "refusal": proposed.refusal,
        "will_load": proposed.will_load,
        "rows": proposed.rows,
        "held_back": [{"file": label, "error": problem} for label, problem in proposed.held_back],
        "to_mend": [label for label, _ in proposed.unmended],
        "errors": [problem for _, problem in proposed.unmended],
    }


def show_fix(proposed: "Fix") -> None:
    for sentence in proposed.changes:
        say(f"  {sentence}")
    for doubt in proposed.doubts:
        say(f"  {doubt}", colour="yellow")
    if proposed.diff:
        say("")
        for line in proposed.diff.split("\n"):
            say(line, colour=_DIFF_COLOURS.get(line[:1]))
        say("")
    else:
        say("  The config needs no edit.")
    for sentence in proposed.effects:
        say(f"  {sentence}")
    if proposed.will_load:
        files = counted(len(proposed.will_load), "file")
        say(f"  It reads {counted(proposed.rows, 'row')} from {files} not loaded yet. The guards still apply.")
    _show_refusal(proposed)
    for label, problem in proposed.unmended:
        unless = "unless you settle what is open above, " if proposed.doubts else ""
        say(f"  No edit follows {one_line(label)}, so {unless}its sender must mend it:", colour="red")
        show_problem(problem)


def show_problem(problem: Problem) -> None:
    say(f"    {': '.join(filter(None, (place_of(problem), one_line(problem.message))))}", colour="red")


def _show_held_back(held_back: list[tuple[str, Problem]]) -> None:
    for label, problem in held_back:
        say(f"  A guard refused {one_line(label)}, and `fix` overrules none:", colour="yellow")
        say(f"    {one_line(problem.message_about(label))} [{problem.code}]", colour="yellow")


def _show_refusal(proposed: "Fix") -> None:
    if proposed.refusal:
        say("  The config stays as it was, since the table could not follow the edit:", colour="red")
        show_problem(proposed.refusal)


def _show_outcome(proposed: "Fix", report: Report, config_path: str) -> None:
    _show_refusal(proposed)
    if proposed.edit and not proposed.refusal:
        say(f"Wrote {config_path}{' and reloaded the table' if proposed.needs_reload else ''}.", colour="green")
    for sentence in proposed.reloaded:
        if sentence not in proposed.effects:
            say(f"  {sentence}")
    show(report)
