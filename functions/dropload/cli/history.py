import csv
import sys
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

import click

from dropload.app.features import shown_integrations
from dropload.app.history import DeliveryState, Entry, Search
from dropload.app.history import history as entries_in
from dropload.app.wiring import deploy_without_mail
from dropload.cli.options import F, common_options, json_option
from dropload.cli.output import print_json, print_table, say
from dropload.core.clock import Clock, iso
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.results import JobResult, Status, public_fields
from dropload.core.text import inert, one_line

_SHOWN = 50
_COLUMNS = ("time", "name", "file", "status", "rows", "delivery", "moved to", "first error")
_DECISION_COLUMNS = ("actor", "reason", "accepted")


def period_options(only: str) -> Callable[[F], F]:
    """Add --since and --until to a command, which gets `since` and `until` to give to `period_in`."""

    def with_period(command: F) -> F:
        command = click.option("--until", metavar="TIME", help=f"{only} up to this day or time.")(command)
        return click.option("--since", metavar="TIME", help=f"{only} from this day or time (ISO 8601).")(command)

    return with_period


def period_in(zone: ZoneInfo, since: str | None, until: str | None) -> tuple[datetime | None, datetime | None]:
    """Return the first moment of the period, and the first after it. A day counts whole."""

    def span(text: str) -> tuple[datetime, datetime]:
        try:
            if len(text) <= len("2026-08-23"):
                start = datetime.combine(date.fromisoformat(text), time(), zone)
                return start, start + timedelta(days=1)
            moment = datetime.fromisoformat(text)
            moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
            return moment, moment + timedelta(microseconds=1 if moment.microsecond else 10**6)
        except (ValueError, OverflowError):
            raise ConfigError(f"'{text}' is not a day or a time such as 2026-08-23 or 2026-08-23T10:00:00Z.") from None

    return span(since)[0] if since else None, span(until)[1] if until else None


@click.command()
@click.argument("name", required=False)
@click.option("--file", "text", metavar="TEXT", help="Only files with this in their names or their delivery's id.")
@period_options("Only what was done")
@click.option(
    "-n", "--limit", type=click.IntRange(1), help=f"How many to show: {_SHOWN}, or all with a filter or --csv."
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@common_options
@json_option
def history(
    name: str | None,
    text: str | None,
    since: str | None,
    until: str | None,
    limit: int | None,
    as_csv: bool,
    config_path: str,
    clock: Clock,
    as_json: bool,
) -> None:
    """Show past loads and jobs, newest first; with NAME, only that integration's or job's.

    A loaded file has a delivery id, which `dropload undo` takes.
    """
    if as_csv and as_json:
        raise ConfigError("Choose either --csv or --json.")
    deployment = deploy_without_mail(config_path, clock)
    names = [*shown_integrations(deployment.config), *deployment.config.job_names]
    if name and name not in names:
        raise ConfigError(f"There is no integration or job named '{name}'.{did_you_mean(name, names)}")
    start, end = period_in(deployment.config.timezone, since, until)
    search = Search(text=text, since=start, until=end)
    is_filtered = search != Search()
    found = entries_in(deployment, [name] if name else names, search)
    entries = islice(found, limit or (None if is_filtered or as_csv else _SHOWN))
    with deployment.keep_warehouse_open():
        if as_json:
            print_json([_for_programs(entry) for entry in entries])
        elif as_csv:
            _print_csv(entries)
        elif shown := list(entries):
            _print_text(shown)
        else:
            say("Nothing matches." if is_filtered else "Nothing has been loaded yet.")


def _for_programs(entry: Entry) -> dict[str, Any]:
    result = entry.result
    decision = public_fields(entry.decision) if entry.decision else {"actor": None, "reason": None, "accepted": ()}
    if isinstance(result, JobResult):
        return {
            "at": iso(entry.at),
            "status": "failed" if result.error else "ok",
            **public_fields(result),
            "delivery": None,
        }
    return {"at": iso(entry.at), **public_fields(result), "delivery_state": entry.state, **decision}


def _cells(entry: Entry) -> tuple[object, ...]:
    result, at = entry.result, iso(entry.at)
    if isinstance(result, JobResult):
        return at, result.job, None, "failed" if result.error else "ok", None, None, None, result.error
    status = str(result.status)
    if entry.state not in (None, DeliveryState.STANDS) and result.status is not Status.UNDONE:
        status += f", since {entry.state}"
    error = next((problem.code for problem in (*result.errors, *result.warnings)), None)
    return at, result.integration, result.file, status, result.rows, result.delivery, result.moved_to, error


def _decision_cells(entry: Entry) -> tuple[object, ...]:
    decision = entry.decision
    return (decision.actor, decision.reason, " ".join(decision.accepted)) if decision else (None, None, None)


def _print_text(entries: list[Entry]) -> None:
    if any(entry.decision for entry in entries):
        print_table((*_COLUMNS, *_DECISION_COLUMNS), [(*_cells(entry), *_decision_cells(entry)) for entry in entries])
    else:
        print_table(_COLUMNS, list(map(_cells, entries)))


def _print_csv(entries: Iterable[Entry]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(name.replace(" ", "_") for name in (*_COLUMNS, *_DECISION_COLUMNS))
    for entry in entries:
        cells = (*_cells(entry), *_decision_cells(entry))
        writer.writerow(inert(one_line(cell)) if isinstance(cell, str) else cell for cell in cells)
