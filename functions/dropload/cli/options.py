"""The options that every command takes."""

import getpass
import logging
import socket
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

import click

from dropload.core.clock import Clock, real_clock
from dropload.core.logs import LOGGER
from dropload.core.text import printable

F = TypeVar("F", bound=Callable[..., Any])


def _clock(_context: click.Context, _option: click.Parameter, text: str | None) -> Clock:
    if text is None:
        return real_clock
    try:
        moment = datetime.fromisoformat(text)
        fixed = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter("write a time such as 2016-08-23T10:00:00Z") from None
    return lambda: fixed


class _TerminalLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(self.format(record)), err=True)


def _log_to_terminal(context: click.Context, _option: click.Parameter, verbose: bool) -> None:
    handler = _TerminalLog()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s" if verbose else "%(message)s"))
    LOGGER.setLevel(logging.INFO if verbose else logging.WARNING)
    LOGGER.addHandler(handler)
    context.call_on_close(lambda: LOGGER.removeHandler(handler))


def common_options(command: F) -> F:
    """Add --config, --now and --verbose to a command, which gets `config_path: str` and `clock: Clock`."""
    command = click.option(
        "-v",
        "--verbose",
        is_flag=True,
        expose_value=False,
        callback=_log_to_terminal,
        help="Log each stage to standard error as it begins and ends.",
    )(command)
    command = click.option(
        "--now",
        "clock",
        metavar="TIME",
        callback=_clock,
        help="Act as if it were this time (ISO 8601; UTC by default).",
    )(command)
    return click.option(
        "-c",
        "--config",
        "config_path",
        metavar="CONFIG",
        default="dropload.json",
        envvar="DROPLOAD_CONFIG",
        help="The config: a path or a gs:// URL. Default: $DROPLOAD_CONFIG, else ./dropload.json.",
    )(command)


def json_option(command: F) -> F:
    """Add --json to a command, which gets `as_json: bool`."""
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)


def reason_option(command: F) -> F:
    """Add --reason to a command, which gets `reason: str | None`."""
    return click.option("--reason", metavar="TEXT", help="Why, for whoever reads the history.")(command)


def actor() -> str:
    """Name the person who runs this command, for the history."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user id that has no name.
        user = "unknown"
    return f"{user}@{socket.gethostname()}"
