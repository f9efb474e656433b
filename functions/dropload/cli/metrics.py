import csv
import io
from collections.abc import Mapping, Sequence
from datetime import MAXYEAR, MINYEAR, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import click
import msgspec

from dropload.app.wiring import deploy_without_mail
from dropload.cli.options import common_options, json_option
from dropload.cli.output import plain, print_json, print_table, say
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.text import inert, printable
from dropload.metrics.applications import application_named
from dropload.metrics.detail import search
from dropload.metrics.figures import FigureRequest, Member, Scope
from dropload.metrics.model import Application, Per, name_column
from dropload.metrics.reader import FigureReader
from dropload.metrics.refresh import rebuild
from dropload.pipeline.context import Deployment

_DAY = click.DateTime(["%Y-%m-%d"])
_FIGURES_ONLY = ("by", "per")
_SCOPE = ("first", "last", "where")
# What each thing that the command can do has no use for.
_UNUSED = {
    "rebuilding": (*_FIGURES_ONLY, *_SCOPE, "hierarchy", "detail", "as_csv", "as_json"),
    "hierarchy": (*_FIGURES_ONLY, *_SCOPE, "detail"),
    "detail": _FIGURES_ONLY,
    "as_csv": ("as_json",),
}
_NEEDED = {"force": "rebuilding", "text": "detail", "limit": "detail"}
_UNTIMED = "Some rows have no time. They count only without --from and --to."

Rows = list[dict[str, Any]]


@click.command()
@click.argument("name", metavar="APP")
@click.option("--by", multiple=True, metavar="GROUP", help="One row for each member of this group. May be repeated.")
@click.option("--per", type=click.Choice([period.value for period in Per]), help="One row for each day or interval.")
@click.option("--from", "first", type=_DAY, metavar="DAY", help="The first day, in the application's zone.")
@click.option("--to", "last", type=_DAY, metavar="DAY", help="The last day; it is included.")
@click.option("--where", multiple=True, metavar="GROUP=MEMBER", help="Only this member's rows. May be repeated.")
@click.option("--hierarchy", is_flag=True, help="Show where each member belongs now.")
@click.option("--detail", metavar="INPUT", help="Show this input's rows, newest first.")
@click.option("--search", "text", default="", metavar="WORDS", help="With --detail: only rows with all these words.")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=50, help="With --detail: how many (50).")
@click.option("--rebuild", "rebuilding", is_flag=True, help="Recompute the stored aggregates from the loaded rows.")
@click.option("--force", is_flag=True, help="With --rebuild: where no detail was kept, keep past figures as they are.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@common_options
@json_option
def metrics(name: str, config_path: str, clock: Clock, as_json: bool, as_csv: bool, **options: Any) -> None:
    """Show an application's figures.

    Without --by and --per there is one row: the total. With --json it prints a list of objects, with the day or
    interval, each group, and each metric by name.
    """
    _check_combination(click.get_current_context())
    deployment = deploy_without_mail(config_path, clock)
    application = application_named(deployment.config, name)
    if options["rebuilding"]:
        _rebuild(deployment, application, options["force"])
        return
    scope = _scope(application, options["first"], options["last"], options["where"])
    if options["detail"] is not None:
        headers, rows = _detail(deployment, application, options["detail"], scope, options["text"], options["limit"])
    else:
        reader = FigureReader(deployment, application)
        by = tuple(dict.fromkeys(group for written in options["by"] for group in written.split(",")))
        question = FigureRequest(by=by, per=options["per"] and Per(options["per"]), scope=scope)
        headers, rows = _hierarchy(reader) if options["hierarchy"] else _figures(reader, question)
        untimed = [_UNTIMED] if reader.has_untimed_rows and (scope.first or scope.last) else []
        for note in [*reader.notes, *untimed]:
            click.secho(printable(note), fg="yellow", err=True)
    if as_json:
        _print_exact_json(rows) if options["detail"] is None else print_json(rows)
    elif as_csv:
        _print_csv(headers, rows)
    elif rows:
        print_table(
            headers, ([_for_people(row.get(header), application.timezone) for header in headers] for row in rows)
        )
    else:
        say("No rows.")


def _check_combination(context: click.Context) -> None:
    flags = {parameter.name: parameter.opts[-1] for parameter in context.command.params}
    given = [name for name in context.params if context.get_parameter_source(name) is click.ParameterSource.COMMANDLINE]
    for name in given:
        if clash := next((other for other in _UNUSED.get(name, ()) if other in given), None):
            raise click.UsageError(f"{flags[name]} cannot be used with {flags[clash]}.")
        if name in _NEEDED and _NEEDED[name] not in given:
            raise click.UsageError(f"{flags[name]} needs {flags[_NEEDED[name]]}.")


def _scope(application: Application, first: datetime | None, last: datetime | None, where: Sequence[str]) -> Scope:
    if first and last and first > last:
        raise click.UsageError("--from is after --to.")
    within: dict[str, str | None] = {}
    for written in where:
        group, equals, member = written.partition("=")
        if not equals or group in within:
            raise click.UsageError("Write --where GROUP=MEMBER, once for a group; GROUP= is for rows with no member.")
        application.check_group(group)
        within[group] = member or None
    return Scope(first=first.date() if first else None, last=last.date() if last else None, within=within)


def _rebuild(deployment: Deployment, application: Application, force: bool) -> None:
    for source in application.inputs.values():
        if rebuild(deployment, source, force=force):
            say(f"{source.name}: recomputed.")
        else:
            say(f"{source.name}: no detail was kept to recompute from, so past figures stay as they were counted.")


def _figures(reader: FigureReader, question: FigureRequest) -> tuple[list[str], Rows]:
    time = [question.per.value] if question.per else []
    rows = [
        dict.fromkeys(time, row.when) | _member_cells(reader.application, question.by, row.members) | row.values
        for row in reader.rows(question)
    ]
    return [*time, *_member_headers(reader.application, question.by), *reader.metrics.names], rows


def _hierarchy(reader: FigureReader) -> tuple[list[str], Rows]:
    application = reader.application
    rows: Rows = [
        {"hierarchy": " > ".join(levels), **_member_cells(application, levels, path)}
        for levels in application.hierarchies
        for path in reader.placements(levels)
    ]
    groups = list(dict.fromkeys(group for levels in application.hierarchies for group in levels))
    return ["hierarchy", *_member_headers(application, groups)], rows


def _detail(
    deployment: Deployment, application: Application, name: str, scope: Scope, text: str, limit: int
) -> tuple[list[str], Rows]:
    if name not in application.inputs:
        raise ConfigError(f"'{application.name}' has no input named '{name}'.{did_you_mean(name, application.inputs)}")
    source = application.inputs[name]
    rows = search(deployment.warehouse, source, scope, text, limit=limit + 1)
    if len(rows) > limit:
        click.echo(f"These are the newest {limit:,} rows. Raise --limit for more.", err=True)
    return [field.name for field in source.detail], rows[:limit]


def _member_headers(application: Application, groups: Sequence[str]) -> list[str]:
    return list(_member_cells(application, groups, [Member(None)] * len(groups)))


def _member_cells(application: Application, groups: Sequence[str], members: Sequence[Member]) -> dict[str, Any]:
    cells = {}
    for group, member in zip(groups, members, strict=True):
        cells[group] = member.id
        if application.has_names(group):
            cells[name_column(group)] = member.name
    return cells


def _print_exact_json(rows: Sequence[Mapping[str, object]]) -> None:
    """Print rows as JSON in which figures are numbers with every digit."""
    shown = [
        {name: value if isinstance(value, Decimal) else plain(value) for name, value in row.items()} for row in rows
    ]
    click.echo(msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(shown)))


def _print_csv(headers: Sequence[str], rows: Rows) -> None:
    def cell(value: object) -> object:
        shown = plain(value)
        if isinstance(shown, list | dict):
            return inert(msgspec.json.encode(shown).decode())
        return inert(value) if isinstance(value, str) else shown

    text = io.StringIO()
    csv.writer(text).writerows([map(inert, headers), *([cell(row.get(header)) for header in headers] for row in rows)])
    click.echo(text.getvalue().encode(), nl=False)


def _for_people(value: object, zone: ZoneInfo) -> object:
    if isinstance(value, datetime) and MINYEAR < value.year < MAXYEAR:
        return value.astimezone(zone).isoformat(" ", "seconds")
    if isinstance(value, float):
        return round(value, 4) if abs(value) >= 1 else float(f"{value:.4g}")
    return value
