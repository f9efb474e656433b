"""The `init` command."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dropload.cli.fix import asking, fix_for_programs, show_fix, show_problem
from dropload.cli.options import common_options, json_option
from dropload.cli.output import print_json, progress_bars, say
from dropload.config.matching import takers
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError
from dropload.core.scheme import FORMATS
from dropload.core.text import counted, one_line
from dropload.inference.config_file import ConfigFile
from dropload.inference.json_text import spelled

if TYPE_CHECKING:
    from dropload.inference.draft import FeedFile
    from dropload.inference.fix import Fix
    from dropload.inference.init import Feed, InitOptions

_PROBLEMS_SHOWN, _FILES_SHOWN = 5, 10
_FORMATS = [*dict.fromkeys(FORMATS.values()), "fixed"]
_STRATEGIES = ["append", "replace", "replace_file", "replace_partitions"]


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--name", metavar="NAME", help="Take all the files as one feed of this name. Default: the files' own.")
@click.option("--strategy", type=click.Choice(_STRATEGIES), help="Default: the one that the files show, else append.")
@click.option("--notify", metavar="ADDRESS", multiple=True, help="Who hears of a file that fails.")
@click.option("--sender", metavar="ADDRESS", multiple=True, help="Who sends the files, and hears what to mend.")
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
    paths: tuple[Path, ...],
    name: str | None,
    strategy: str | None,
    notify: tuple[str, ...],
    sender: tuple[str, ...],
    date_order: str | None,
    sheet: tuple[str, ...],
    header: bool | None,
    at: str | None,
    dry_run: bool,
    config_path: str,
    clock: Clock,
    as_json: bool,
    **given: str | None,
) -> None:
    """Write or extend the config from sample files, or folders of them.

    Files whose paths differ only in dates and numbers are one feed, and get one integration that reads them all.
    Where day and month or the decimal mark cannot be told apart, init asks; with no terminal it says so and leaves the
    column a STRING. It exits with 1 if a file needs mending. If an integration already takes the files, init shows
    what `fix` would, writes nothing, and exits with 2.
    """
    from dropload.inference.init import InitOptions, with_feeds
    from dropload.inference.samples import samples_in

    if "://" in config_path:
        raise ConfigError("`init` writes a config on this machine. Name one with -c, and upload it afterwards.")
    target = ConfigFile(config_path)
    if not (samples := samples_in(paths, target.config.bucket)):
        raise ConfigError("There are no files there.")
    stated: dict[str, Any] = {setting: value for setting, value in given.items() if value}
    if sheet:
        stated["sheet"] = sheet[0] if len(sheet) == 1 else list(sheet)
    with progress_bars() as advance:
        options = InitOptions(
            stated=stated,
            header=header,
            positions=at.replace(",", " ").split() if at else (),
            strategy=strategy,
            recipients={"notify": notify, "sender": sender},
            ask=asking(date_order, may_prompt=not as_json),
            now=clock(),
            on_progress=advance,
        )
        fixes, new = ([], samples) if dry_run else _fixes_for_taken(samples, target, options, clock)
        feeds, refused = _propose(new, name, target, options, check_names=not dry_run)
    document = with_feeds(target.document, feeds)
    if feeds and not dry_run:
        target.write(document)
    if not (notify or target.config.notify or target.config.alerts) and feeds:
        feeds[-1].notes.append("Nobody will hear of a file that fails until `notify` lists an address. See --notify.")
    if as_json:
        print_json(_for_programs(feeds, fixes, refused))
    else:
        _show_fixes(fixes)
        _show_feeds(feeds, refused, document, target, dry_run)
    needs_mending = refused or any(feed.to_mend for feed in feeds)
    click.get_current_context().exit(2 if not feeds else 1 if needs_mending else 0)


def _fixes_for_taken(
    samples: Sequence["FeedFile"], target: ConfigFile, options: "InitOptions", clock: Clock
) -> tuple[list["Fix"], list["FeedFile"]]:
    """Return what `fix` would do about the files that an integration takes already, and the other files."""
    taken, new = defaultdict(list), []
    for sample in samples:
        steps = Path(sample.label).absolute().parts[1:]
        names = [sample.name, *("/".join(steps[start:]) for start in reversed(range(len(steps))))]
        matching = ((taker, name) for name in names for taker in takers(target.config.integrations.values(), name))
        if found := next(matching, None):
            taken[found[0].name].append(replace(sample, name=found[1]))
        else:
            new.append(sample)
    if not taken:
        return [], new
    from dropload.inference.fix import Fixer

    fixer = Fixer(target, clock, options.ask, options.stated, options.on_progress, previews_reload=False)
    return [fixer.propose(name, files) for name, files in taken.items()], new


def _propose(
    samples: Sequence["FeedFile"], name: str | None, target: ConfigFile, options: "InitOptions", *, check_names: bool
) -> tuple[list["Feed"], dict[str, str]]:
    """Return the feeds, and why each file that is in none was refused."""
    from dropload.inference.init import propose_feed
    from dropload.inference.samples import feeds_among

    groups = {name: list(samples)} if name and samples else feeds_among(samples)
    feeds: list[Feed] = []
    refused: dict[str, str] = {}
    for feed_name, files in groups.items():
        try:
            if check_names:
                target.check_free(feed_name)
            feeds.append(propose_feed(feed_name, files, target, options))
            refused |= feeds[-1].refused
        except ConfigError as error:
            if len(groups) == 1:
                raise
            refused |= {file.label: str(error) for file in files}
    return feeds, refused


def _for_programs(feeds: Sequence["Feed"], fixes: Sequence["Fix"], refused: Mapping[str, str]) -> dict[str, Any]:
    """Describe every integration, and the first one at the top as well."""
    described: list[dict[str, Any]] = [
        {
            "integration": feed.name,
            "settings": feed.settings,
            "files": feed.files,
            "rows": feed.rows,
            "errors": [problem for problems in feed.to_mend.values() for problem in problems],
            "to_mend": list(feed.to_mend),
            "notes": feed.notes,
            "undecided": feed.undecided,
        }
        for feed in feeds
    ]
    described += map(fix_for_programs, fixes)
    return {**(described[0] if described else {}), "integrations": described, "refused": dict(refused)}


def _show_fixes(fixes: Sequence["Fix"]) -> None:
    for fix in fixes:
        say(f"The integration '{fix.integration}' already takes files of that name.")
        show_fix(fix)
        say(
            "Nothing was written for it. To follow a change, drop the file and run `dropload fix --write`. If the file "
            "is of another feed, narrow that integration's `file_name` first, or see a proposal with --dry-run."
        )


def _show_feeds(
    feeds: Sequence["Feed"], refused: Mapping[str, str], document: Mapping[str, Any], target: ConfigFile, dry_run: bool
) -> None:
    for name, layout in document.get("layouts", {}).items():
        if name not in target.document.get("layouts", {}):
            say(f'The shared layout "{name}": {spelled(layout)}\n')
    for feed in feeds:
        say(f'"{feed.name}": {spelled(document["integrations"][feed.name])}\n')
        for note in feed.notes:
            say(note)
        for doubt in feed.undecided:
            say(doubt, colour="yellow")
        for label, problems in list(feed.to_mend.items())[:_FILES_SHOWN]:
            say(f"{one_line(label)} needs mending before it will load:", colour="red")
            for problem in problems[: _PROBLEMS_SHOWN if len(feed.to_mend) == 1 else 1]:
                show_problem(problem)
        if len(feed.to_mend) > _FILES_SHOWN:
            say(f"So do {len(feed.to_mend) - _FILES_SHOWN:,} more, which `dropload check` lists.", colour="red")
        written = "Nothing was written." if dry_run else f"Added '{feed.name}' to {target.location}."
        reads = f" It reads {counted(feed.rows, 'row')} from {counted(feed.files, 'file')}."
        say(written + ("" if feed.to_mend else reads) + "\n", colour=None if feed.to_mend else "green")
    for label, reason in refused.items():
        say(f"Refused {one_line(label)}. {reason}", colour="red")
