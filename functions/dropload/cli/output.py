"""Printing for programs and for people. Users' text is never read as markup or terminal control."""

import base64
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import NamedTuple

import click
import msgspec

from dropload.core.results import public_fields
from dropload.core.text import one_line, printable

_LONG_WORK_BYTES = 2**20
_GAP = "   "
_COLOURS = {
    "green": ("loaded", "reloaded", "valid", "Data Received", "Completed", "ok"),
    "red": ("failed", "Failed", "Held Up"),
    "yellow": ("waiting", "duplicate", "superseded", "undone", "Overdue", "Paused"),
}


def plain(value: object) -> object:
    """Return the value as JSON can hold it. NUMERIC becomes text, so that no digit is lost."""
    match value:
        case msgspec.Struct():
            return plain(public_fields(value))
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        case date():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
        case Decimal():
            digits = f"{value:f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case float() if not math.isfinite(value):
            return str(value)
        case None | str() | int() | float():
            return value
    return str(value)


def print_json(value: object) -> None:
    click.echo(json.dumps(plain(value), indent=2))


def say(text: str = "", *, colour: str | None = None, bold: bool = False) -> None:
    click.secho(printable(text), fg=colour, bold=bold or None)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], longest: int | None = None) -> None:
    """Print a table. With `longest`, a cell is cut short after so many characters."""
    titles = list(map(one_line, headers))
    cells = [[_cell(header, value, longest) for header, value in zip(headers, row, strict=True)] for row in rows]
    # Rich folds and colours a table for a terminal, but importing it would add a tenth to a small run.
    lines = _fitted_to_terminal(titles, cells) if sys.stdout.isatty() else _aligned(titles, cells)
    click.echo("\n".join(line.rstrip() for line in lines))


class _Cell(NamedTuple):
    text: str
    is_number: bool = False
    colour: str = ""


def _cell(header: str, value: object, longest: int | None) -> _Cell:
    shown = plain(value)
    text = "" if shown is None else shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    if longest and len(text) > longest:
        text = f"{text[:longest]}…"
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return _Cell(one_line(text), is_number, _colour_of(text) if header == "status" else "")


def _aligned(titles: Sequence[str], rows: Sequence[Sequence[_Cell]]) -> list[str]:
    rows = [list(map(_Cell, titles)), *rows]
    widths = [max(_width(cell.text) for cell in column) for column in zip(*rows, strict=True)]

    def padded(cell: _Cell, width: int) -> str:
        padding = " " * (width - _width(cell.text))
        return padding + cell.text if cell.is_number else cell.text + padding

    first, *rest = (_GAP.join(map(padded, row, widths)) for row in rows)
    return [first, "─" * _width(first), *rest]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fitted_to_terminal(titles: Sequence[str], rows: Sequence[Sequence[_Cell]]) -> list[str]:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in titles:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(
            *(Text(cell.text, style=cell.colour, justify="right" if cell.is_number else None) for cell in row)
        )
    console = Console()
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()


def _colour_of(status: str) -> str:
    if status.endswith(("problem", "problems")):
        return "yellow"
    return next((name for name, words in _COLOURS.items() if status in words), "")


def print_rows(rows: Sequence[Mapping[str, object]], longest: int | None = None) -> None:
    if rows:
        values = ([("NULL" if value is None else value) for value in row.values()] for row in rows)
        print_table(list(rows[0]), values, longest)
    else:
        say("No rows.")


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yield `advance(label, bytes just done, bytes in all)`, which shows progress bars on a terminal."""
    if not sys.stderr.isatty():
        yield lambda label, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def advance(label: str, done: int, total: int) -> None:
            if total < _LONG_WORK_BYTES:
                return
            if label not in tasks:
                tasks[label] = bars.add_task(printable(label))
            bars.update(tasks[label], advance=done, total=total)

        yield advance
