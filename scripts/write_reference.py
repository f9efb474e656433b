"""Write the reference pages from the JSON Schemas, the error codes and the commands' help. Run by `make docs`."""

import inspect
import json
import pkgutil
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import dropload
from dropload.cli import main
from dropload.config.schema import ROOT, schemas
from dropload.core.problems import Code

DOCS = Path(__file__).parent.parent / "docs"
_GENERATED = "<!-- Written by `make docs`. Edit its source, not this page. -->"
_COMMON_OPTIONS = ("config_path", "clock", "as_json", "verbose")


def pages() -> dict[str, str]:
    parts = {"settings.md": _settings(), "errors.md": _errors(), "commands.md": _commands()}
    return {name: "\n\n".join([_GENERATED, *blocks]) + "\n" for name, blocks in parts.items()}


def _table(headers: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(headers)
    lines = [head, ["---"] * len(head), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _settings() -> Iterator[str]:
    yield "# Settings"
    yield (
        "The config is one JSON file, `dropload.json`. Paths are relative to it, and a secret is written `env:NAME`. "
        "An unknown key is an error. A switch is `false` unless its default is given. "
        "For completion in an editor, point `$schema` at "
        "[`schemas/dropload.schema.json`](../functions/dropload/schemas/dropload.schema.json)."
    )
    for file in sorted(schemas(), key=lambda name: (name != ROOT, name)):
        schema = schemas()[file]
        for name, rules in {"top level": schema, **schema["$defs"]}.items():
            yield from _objects(name.replace("_", " ").capitalize(), rules)


def _objects(title: str, rules: Any) -> Iterator[str]:
    if not isinstance(rules, dict):
        return
    if properties := rules.get("properties"):
        yield f"## {title}"
        required = rules.get("required", ())
        described = {name: setting for name, setting in properties.items() if "description" in setting}
        if described:
            rows = ((f"`{name}`", _meaning(rule, required=name in required)) for name, rule in described.items())
            yield _table(("Setting", "Meaning"), rows)
        if borrowed := [f"`{name}`" for name in properties if name not in described]:
            yield f"These settings are as described above, and `null` unsets one: {', '.join(borrowed)}."
        for name, setting in properties.items():
            yield from _objects(f"{title}: `{name}`", setting)
    for inner in ("items", "additionalProperties"):
        yield from _objects(title, rules.get(inner))


def _meaning(rules: dict[str, Any], *, required: bool) -> str:
    sentences = [rules["description"]]
    default = rules.get("default")
    if "enum" in rules:
        choices = (f"`{choice}` (default)" if choice == default else f"`{choice}`" for choice in rules["enum"])
        sentences.append(f"One of {', '.join(choices)}.")
    elif default is not False and default not in (None, "", [], {}):
        sentences.append(f"Default: `{json.dumps(default)}`.")
    if required:
        sentences.append("Required.")
    return " ".join(sentences)


def _errors() -> Iterator[str]:
    yield "# Error codes"
    yield (
        "Every problem with a file has one of these codes, in `--json` output and in `<file>.errors.csv` "
        "(`line,column,value,code,message`). Codes are stable; messages may be reworded. Lines are physical and "
        "count from 1. In the report, a cell that a spreadsheet would run as a formula starts with `'`."
    )
    for module in pkgutil.iter_modules(dropload.__path__):
        if (Path(dropload.__path__[0]) / module.name / "codes.py").exists():
            import_module(f"dropload.{module.name}.codes")
    codes = sorted(code for kind in Code.__subclasses__() for code in kind)
    yield _table(("Code", "Cause and remedy"), ((f"`{code}`", _explanation(code, codes)) for code in codes))


def _explanation(code: Code, codes: list[Code]) -> str:
    """Return the code's meaning. Where only the operator can act, a remedy that codes share is given once."""
    cause, for_sender, for_operator = code.general.cause, code.general.for_sender, code.general.for_operator
    if for_sender or not for_operator:
        return code.meaning
    first = next(other for other in codes if other.general.for_operator == for_operator)
    return code.meaning if first is code else f"{cause} See `{first}`."


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Every command takes `-c CONFIG` (a path or a `gs://` URL; default `$DROPLOAD_CONFIG`, else "
        "`./dropload.json`), `--now TIME` (the clock, for backfills and tests) and `--verbose` (a line on standard "
        "error as each stage begins and ends). Those that report take `--json`."
    )
    yield _table(
        ("Exit code", "Meaning"),
        (("0", "Fine."), ("1", "A file or job failed, or waits on a fault."), ("2", "A config or usage error.")),
    )
    yield from _subcommands(click.Context(main, info_name="dropload"), main)


def _subcommands(parent: click.Context, group: click.Group) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command
        context = click.Context(command, parent, name)
        arguments = (piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]")
        yield f"## `{' '.join([context.command_path, *arguments])}`"
        yield inspect.cleandoc(command.help or "").replace("\b\n", "")
        options = (param for param in command.params if isinstance(param, click.Option))
        records = [option.get_help_record(context) for option in options if option.name not in _COMMON_OPTIONS]
        if records:
            yield _table(("Option", "Meaning"), ((f"`{usage}`", meaning) for usage, meaning in filter(None, records)))
        if isinstance(command, click.Group):
            yield from _subcommands(context, command)


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8")
