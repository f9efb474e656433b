"""Write the reference pages from the JSON Schemas, the error codes and the commands' help. Run by `make docs`."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping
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

# An integration has too many settings for one list, so a new heading starts at each of these.
_SETTING_HEADINGS = {
    "table": "The table ([strategies](loading.md#strategies))",
    "date_format": "Reading ([files](files.md), [values](values.md))",
    "allow_empty": "[Guards](guards.md), parts and lineage",
    "join": "[Shaping](shaping.md)",
    "enabled": "Timing and [who hears](alerts.md)",
}
# Each package's error codes stand under one of these headings.
_CODE_HEADINGS = {
    "[Files](files.md)": ("reading",),
    "[Values](values.md)": ("columns",),
    "[Guards](guards.md) and [shaping](shaping.md)": ("guards", "shaping"),
    "[Loading](loading.md) and [tables](warehouses.md)": ("pipeline", "warehouses", "metrics"),
    "[Undo and reload](undo.md#when-a-command-is-refused)": ("replay",),
    "[Sources](sources.md)": ("sources",),
}
# These commands are explained in a guide, so the reference gives only the first paragraph of their help.
_GUIDES = {
    "init": "changes.md#start-from-a-sample",
    "fix": "changes.md#follow-a-change",
    "check": "changes.md#review-a-change-before-you-deploy-it",
    "spec": "alerts.md#senders",
    "undo": "undo.md#undo-one-file",
    "reload": "undo.md#reload-a-table",
    "doctor": "operate-cloud.md#the-doctor",
    "ui": "console.md",
}


def pages() -> dict[str, str]:
    parts = {"settings.md": _settings(), "errors.md": _errors(), "commands.md": _commands()}
    return {name: "\n\n".join([_GENERATED, *blocks]) + "\n" for name, blocks in parts.items()}


def _definitions(meanings: Mapping[str, str]) -> str:
    return "\n".join(f"- `{term}`: {meaning}" for term, meaning in meanings.items())


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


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
        meanings: dict[str, str] = {}
        for name, setting in properties.items():
            if title == "Integration" and name in _SETTING_HEADINGS:
                yield from (_definitions(meanings), f"### {_SETTING_HEADINGS[name]}")
                meanings = {}
            if "description" in setting:
                meanings[name] = _meaning(setting, required=name in required)
        if meanings:
            yield _definitions(meanings)
        if borrowed := [name for name, setting in properties.items() if "description" not in setting]:
            yield f"These are as above, and `null` gives one its default: {_quoted(borrowed)}."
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
        "Every problem has one of these codes, in `--json` output and in `<file>.errors.csv` "
        "(`line,column,value,code,message`). Its message gives the remedy. Codes are stable, and messages may be "
        "reworded. Lines are physical and count from 1. In the report, a cell that a spreadsheet would run as a "
        "formula starts with `'`."
    )
    codes: dict[str, list[Code]] = {heading: [] for heading in _CODE_HEADINGS}
    headings = {package: heading for heading, packages in _CODE_HEADINGS.items() for package in packages}
    for path in Path(dropload.__path__[0]).glob("*/codes.py"):
        import_module(f"dropload.{path.parent.name}.codes")
    for family in Code.__subclasses__():
        package = family.__module__.split(".")[1]
        codes[headings[package]].extend(family)
    for heading, members in codes.items():
        yield f"## {heading}"
        yield _definitions({code.value: _explanation(code) for code in sorted(members)})


def _explanation(code: Code) -> str:
    """Return the code's cause, and the settings and commands that its remedy names."""
    names = re.findall("`(.+?)`", code.general.for_operator)
    return f"{code.general.cause} See {_quoted(names)}." if names else code.general.cause


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Every command takes `-c CONFIG` (a path or a `gs://` URL; default `$DROPLOAD_CONFIG`, else "
        "`./dropload.json`), `--now TIME` (the clock, for backfills and tests) and `--verbose` (a line on standard "
        "error for each stage). Those that report take `--json`. The exit code is 1 if a file or job failed or waits "
        "on a fault, and 2 for a config or usage error."
    )
    yield from _subcommands(click.Context(main, info_name="dropload"), main, {})


def _subcommands(parent: click.Context, group: click.Group, explained: dict[tuple[str, str], str]) -> Iterator[str]:
    """Yield a section for each command. `explained` holds the command under which each option was first listed."""
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command
        context = click.Context(command, parent, name)
        arguments = (piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]")
        yield f"## `{' '.join([context.command_path, *arguments])}`"
        text = inspect.cleandoc(command.help or "").replace("\b\n", "")
        summary = text.partition("\n\n")[0]
        yield f"{summary} See [the guide]({_GUIDES[name]})." if name in _GUIDES else text
        yield from _options(context, explained)
        if isinstance(command, click.Group):
            yield from _subcommands(context, command, explained)


def _options(context: click.Context, explained: dict[tuple[str, str], str]) -> Iterator[str]:
    meanings: dict[str, str] = {}
    shared: dict[str, list[str]] = {}
    for option in context.command.params:
        if not isinstance(option, click.Option) or option.name in _COMMON_OPTIONS:
            continue
        if not (record := option.get_help_record(context)):
            continue
        usage = re.sub("(INTEGER|FLOAT) RANGE", "N", record[0])
        default = f" Default: {option.default}." if option.show_default else ""
        meaning = f"{option.help}{default}"
        first_command = explained.setdefault((usage, meaning), context.command_path)
        if first_command == context.command_path:
            meanings[usage] = meaning
        else:
            shared.setdefault(first_command, []).append(option.opts[-1])
    if meanings:
        yield _definitions(meanings)
    for first_command, names in shared.items():
        yield f"Also {_quoted(names)}, as for `{first_command.removeprefix('dropload ')}`."


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8")
