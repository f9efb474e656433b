"""Validation and defaults, both taken from the JSON Schema."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry, Resource

from dropload.core.errors import ConfigError, did_you_mean

ROOT = "dropload.schema.json"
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
    folder = files("dropload") / "schemas"
    return {path.name: json.loads(path.read_bytes()) for path in folder.iterdir() if path.name.endswith(".json")}


def validate(document: object) -> None:
    registry: Registry[Any] = Registry().with_resources(
        (name, Resource.from_contents(schema)) for name, schema in schemas().items()
    )
    validator = Draft202012Validator({"$ref": ROOT}, registry=registry)
    messages = dict.fromkeys(message for error in validator.iter_errors(document) for message in _explain(error))
    if messages:
        raise ConfigError("\n".join(list(messages)[:_MOST_ERRORS]))


def with_defaults(settings: Mapping[str, Any], definition: str | None = None, schema: str = ROOT) -> dict[str, Any]:
    """Return one object's settings, plus the defaults of the named entry of the schema's `$defs`."""
    described = schemas()[schema]["$defs"][definition] if definition else schemas()[schema]
    defaults = {name: rules["default"] for name, rules in described["properties"].items() if "default" in rules}
    return {**defaults, **settings}


def _settings_of(definition: str | None) -> Mapping[str, Any]:
    """Return the settings of an entry of `$defs`. A variant's `$comment` names the entry that it varies."""
    settings: Mapping[str, Any] = schemas()[ROOT]["$defs"].get(definition, {}).get("properties", {})
    return settings


def _explain(error: ValidationError) -> Iterator[str]:
    """Explain an error in the user's terms.

    Only names and choices are echoed, since any other value may be a secret.
    """
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path).lstrip(".")
    rules: Any = error.schema
    limit: Any = error.validator_value
    value: Any = error.instance
    place = path or "The config"
    match error.validator:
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
        case "required" | "dependentRequired":
            yield f"{place}: {error.message}."
        case _:
            yield f"{place}: {error.message.replace(repr(value), 'the value')}."
