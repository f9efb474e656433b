"""Validation and defaults, both taken from the JSON Schema."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from jsonschema_rs import Draft202012Validator, Registry, ValidationError

from dropload.core.errors import ConfigError, did_you_mean

ROOT = "dropload.schema.json"
_BASE_URI = "dropload:/"
_MOST_ERRORS = 10
_KINDS = {
    "string": "a text in quotes",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}


@cache
def schemas() -> dict[str, Any]:
    """Return each schema document by its file name."""
    folder = Path(__file__).parent.parent / "schemas"
    return {path.name: json.loads(path.read_bytes()) for path in folder.iterdir() if path.name.endswith(".json")}


def validate(document: object) -> None:
    try:
        errors = list(_validator().iter_errors(document))
    except ValueError:
        raise ConfigError("The config is nested too deeply, or has a \\u escape that is no character.") from None
    messages = dict.fromkeys(message for error in errors for message in _explain(error))
    if messages:
        raise ConfigError("\n".join(list(messages)[:_MOST_ERRORS]))


def with_defaults(settings: Mapping[str, Any], definition: str | None = None, schema: str = ROOT) -> dict[str, Any]:
    """Return one object's settings, plus the defaults of the named entry of the schema's `$defs`."""
    described = schemas()[schema]["$defs"][definition] if definition else schemas()[schema]
    defaults = {name: rules["default"] for name, rules in described["properties"].items() if "default" in rules}
    return {**defaults, **settings}


@cache
def _validator() -> Draft202012Validator:
    registry = Registry([(_BASE_URI + name, schema) for name, schema in schemas().items()])
    return Draft202012Validator({"$ref": _BASE_URI + ROOT}, registry=registry, mask="the value")


def _broken_rule(error: ValidationError) -> tuple[Any, str]:
    """Return the object of the schema that holds the broken rule, and the rule's keyword."""
    file, *steps, keyword = unquote(str(error.absolute_keyword_location)).removeprefix(_BASE_URI).split("/")
    rules = schemas()[file.removesuffix("#")]
    for step in steps:
        rules = rules[int(step) if isinstance(rules, list) else step]
    return rules, keyword


def _settings_of(definition: str | None) -> Mapping[str, Any]:
    """Return the settings of an entry of `$defs`. A variant's `$comment` names the entry that it varies."""
    settings: Mapping[str, Any] = schemas()[ROOT]["$defs"].get(definition, {}).get("properties", {})
    return settings


def _explain(error: ValidationError) -> Iterator[str]:
    """Explain an error in the user's terms.

    Only names and choices are echoed, since any other value may be a secret.
    """
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.instance_path).lstrip(".")
    rules, keyword = _broken_rule(error)
    limit = rules[keyword]
    details: Mapping[str, Any] = error.kind.as_dict()
    # Where a setting's name is at fault, the error is about the whole object and holds another about the name.
    value: Any = details.get("error", error).instance
    place = path or "The config"
    match keyword:
        case "additionalProperties":
            known = rules.get("properties", {})
            for key in value:
                if key not in known and key in _settings_of(rules.get("$comment")):
                    yield (
                        f"{path}.{key}: a variant cannot set this, since it holds for the whole table. A variant "
                        f"says only how some files are read, with: {', '.join(known)}."
                    )
                elif key not in known:
                    advice = did_you_mean(key, known) or f" The settings here are: {', '.join(known)}."
                    yield f"{path}.{key}: unknown setting.{advice}".lstrip(".")
        case "enum":
            choices = [str(choice) for choice in limit]
            advice = did_you_mean(str(value), choices)
            yield f"{place}: {value!r} is not one of {', '.join(map(repr, choices))}.{advice}"
        case "type":
            kinds = [limit] if isinstance(limit, str) else limit
            yield f"{place}: must be {' or '.join(_KINDS[kind] for kind in kinds)}."
        case "pattern" if "title" in rules:
            yield f"{place}: {value!r} is not {rules['title']}."
        case "maxLength" if limit == 1:
            yield f'{place}: must be one character. A tab is "\\t", with one backslash.'
        case "required":
            yield f"{place}: {details['property']!r} is a required property."
        case "minLength" | "minItems" | "minProperties" if limit == 1:
            yield f"{place}: must not be empty."
        case _:
            yield f"{place}: {error.message}."
