"""Adding an integration to a config file, leaving every byte that is there as it is."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dropload.app.features import check_config
from dropload.config.load import LocalFolder, parse_config, read_document
from dropload.config.matching import matches, takers
from dropload.config.model import Config, Integration
from dropload.core.errors import ConfigError
from dropload.core.scheme import Layout
from dropload.inference.names import file_patterns

_NEW = '{\n  "bucket": "bucket",\n  "warehouse": "warehouse.duckdb",\n  "integrations": {}\n}\n'
_BETWEEN = re.compile(r"[\s,:]*")


class ConfigFile:
    """One that may not exist yet."""

    def __init__(self, location: str) -> None:
        if "://" in location:
            raise ConfigError("`init` writes a config on this machine. Name one with -c, and upload it afterwards.")
        self.path = Path(location)
        self._folder = LocalFolder(self.path.absolute().parent)
        self.exists = self.path.exists()
        self._document = read_document(self._folder, self.path.name) if self.exists else json.loads(_NEW)
        self.config = self._checked(self._document)
        self._text = self.path.read_bytes().decode() if self.exists else _NEW

    def pattern_for(self, file_name: str) -> str:
        """The widest glob for the file that takes no files from another integration."""
        theirs = [each.file_name for each in self.config.integrations.values() if each.file_name]
        *wider, exact = file_patterns(file_name)
        free = (glob for glob in wider if matches(glob, file_name) and not any(_overlap(glob, each) for each in theirs))
        return next(free, exact)

    def taker_of(self, file_name: str) -> Integration | None:
        return next(iter(takers(self.config.integrations.values(), file_name)), None)

    def settings_of(self, name: str) -> dict[str, Any]:
        """As written, with those of the integration's layout."""
        own = self._document["integrations"][name]
        return {**self._document.get("layouts", {}).get(own.get("layout"), {}), **own}

    def layout_with(self, name: str, edit: Mapping[str, Any]) -> Layout:
        integrations = self._document["integrations"]
        document = {**self._document, "integrations": {**integrations, name: {**integrations[name], **edit}}}
        return parse_config(document, self._folder).integrations[name].layout

    def check_free(self, name: str) -> None:
        for other in self.config.integrations.values():
            if name.lower() in (other.name.lower(), other.table.name.lower()):
                raise ConfigError(
                    f"{self.path} already has the integration or table '{name}', and is left as it is. If the file "
                    "belongs to it, widen its `file_name`. Otherwise choose another name with --name, or see the "
                    "proposal with --dry-run."
                )

    def add(self, name: str, settings: Mapping[str, Any]) -> None:
        text = _with_integration(self._text, as_member(name, settings))
        self._checked(json.loads(text.removeprefix("\ufeff")))
        target = self.path.resolve()
        draft = target.with_name(f".{target.name}.tmp")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.touch()
            if self.exists:
                shutil.copymode(target, draft)
            draft.write_bytes(text.encode())
            draft.replace(target)
        except OSError as error:
            raise ConfigError(f"Cannot write {self.path}: {error.strerror}.") from None

    def _checked(self, document: Any) -> Config:
        config = parse_config(document, self._folder)
        check_config(config)
        return config


def as_member(name: str, settings: Mapping[str, Any]) -> str:
    """JSON with a line for each setting, and for each column of a scheme."""

    def written(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def spread(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n" + ",\n".join(f"    {written(item)}" for item in value) + "\n  ]"
        return written(value)

    lines = ",\n".join(f"  {written(key)}: {spread(value)}" for key, value in settings.items())
    return f"{written(name)}: {{\n{lines}\n}}"


def _overlap(ours: str, theirs: str) -> bool:
    """Whether a name made to fit one glob fits both."""
    start, _, end = _without_choices(ours).partition("*")
    end = end.replace("*", "")
    plain = _without_choices(theirs.replace("**/", ""))
    names = (
        plain.replace("*", ""),
        plain.replace("*", start, 1).replace("*", ""),
        plain.replace("*", end),
        start + end,
    )
    return any(matches(ours, name) and matches(theirs, name) for name in names)


def _without_choices(glob: str) -> str:
    return re.sub(r"\[!?(.)[^]]*]|\?", lambda found: found[1] or "1", glob)


def _with_integration(text: str, member: str) -> str:
    decoder = json.JSONDecoder()
    position = text.index("{") + 1
    while text[position := _skip(text, position)] != "}":
        key, position = decoder.raw_decode(text, position)
        _, position = decoder.raw_decode(text, _skip(text, position))
        if key == "integrations":
            return _appended(text, position - 1, member, 2)
    return _appended(text, position, f'"integrations": {{\n{_indented(member, 1)}\n}}', 1)


def _skip(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _appended(text: str, closing_brace: int, member: str, depth: int) -> str:
    before = text[:closing_brace].rstrip()
    added = f"{'' if before.endswith('{') else ','}\n{_indented(member, depth)}\n{'  ' * (depth - 1)}"
    return before + (added.replace("\n", "\r\n") if "\r\n" in text else added) + text[closing_brace:]


def _indented(text: str, depth: int) -> str:
    return "\n".join("  " * depth + line for line in text.split("\n"))
