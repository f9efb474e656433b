"""The `dropload` command. Each subcommand is imported only when it is used."""

from importlib import import_module
from typing import Any

import click

from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.text import printable

# Each command, the module that has it, and its line in the help, which therefore needs to import none of them.
COMMANDS = {
    "demo": ("demo", "Run a worked example in a fresh folder."),
    "init": ("init", "Write or extend the config from sample files."),
    "fix": ("fix", "Follow a feed that has changed."),
    "check": ("check", "Validate the config, and a file against it."),
    "spec": ("spec", "Print what a sender needs to know."),
    "run": ("run", "Make one pass, as the hourly function does."),
    "watch": ("run", "Keep running until Ctrl-C."),
    "query": ("query", "Query the warehouse in GoogleSQL."),
    "status": ("status", "Show how each integration and job stands."),
    "history": ("history", "Show past loads and jobs."),
    "retry": ("run", "Try the files in Failed/ again."),
    "dismiss": ("dismiss", "Say that a problem needs no more attention."),
    "undo": ("undo", "Take a loaded file out of its table."),
    "reload": ("undo", "Read the archive again under today's config."),
    "reset": ("dismiss", "Let a load_once integration load again."),
    "doctor": ("doctor", "Try the bucket, the warehouse and the mail for real."),
    "do": ("jobs", "Run actions now."),
    "schedule": ("jobs", "Show the next times of each schedule."),
    "savepoints": ("jobs", "List the savepoints, set one or clear one."),
    "connections": ("connections", "Try the connections to databases and APIs."),
    "metrics": ("metrics", "Show an application's figures."),
    "ui": ("ui", "Serve the web console on 127.0.0.1."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"dropload.cli.{COMMANDS[cmd_name][0]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ConfigError, QueryError, Outage) as error:
            click.echo(printable(f"Error: {error}"), err=True)
            ctx.exit(1 if isinstance(error, Outage) else 2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dropload")
def main() -> None:
    """Drop a file in a bucket, get a typed table."""
