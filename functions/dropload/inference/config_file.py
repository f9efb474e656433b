"""A config as `init` and `fix` edit it, leaving as it is all the text that they need not change."""

import json
import shutil
from collections.abc import Mapping
from copy import deepcopy
from difflib import unified_diff
from pathlib import Path
from typing import Any

from dropload.app.wiring import checked_config, read_config
from dropload.config.load import LocalFolder
from dropload.config.model import Config, ConfigFolder
from dropload.core.errors import ConfigError
from dropload.inference.json_text import rewritten

_NEW = '{\n  "bucket": "bucket",\n  "warehouse": "warehouse.duckdb",\n  "integrations": {}\n}\n'


class ConfigFile:
    """A config on this machine, which may not exist yet, or one in a bucket, which is never written."""

    def __init__(self, location: str) -> None:
        self.location, self.is_local = location, "://" not in location
        self.exists = not self.is_local or Path(location).exists()
        self._folder: ConfigFolder
        if self.exists:
            self.document, self._folder = read_config(location)
            name = location.rpartition("/")[2]
            self._text = Path(location).read_bytes().decode() if self.is_local else self._folder.read(name)
        else:
            self.document, self._folder = json.loads(_NEW), LocalFolder(Path(location).absolute().parent)
            self._text = _NEW
        self.config = self.checked(self.document)
        self._on_disk = self._text

    def checked(self, document: Any) -> Config:
        return checked_config(document, self._folder)

    def settings_of(self, name: str) -> dict[str, Any]:
        """Return an integration's settings as they are written, together with those of its layout."""
        own = dict(self.document["integrations"][name])
        return {**self.document.get("layouts", {}).get(own.pop("layout", None), {}), **own}

    def with_edit(self, name: str, edit: Mapping[str, Any]) -> dict[str, Any]:
        """Return the document with an integration's settings changed. A layout that others use stays as it is."""
        document: dict[str, Any] = deepcopy(self.document)
        own = document["integrations"][name]
        layout = document.get("layouts", {}).get(own.get("layout"), {})
        users = [other for other in document["integrations"].values() if other.get("layout") == own.get("layout")]
        if len(users) > 1 and any(value is None and setting in layout for setting, value in edit.items()):
            # An integration cannot take away a setting of its layout, so it gets a copy of the others.
            own = document["integrations"][name] = self.settings_of(name)
        for setting, value in edit.items():
            place = layout if len(users) == 1 and setting in layout and setting not in own else own
            if value is None:
                place.pop(setting, None)
            else:
                place[setting] = value
        return document

    def check_free(self, name: str) -> None:
        for other in self.config.integrations.values():
            if name.lower() in (other.name.lower(), other.table.name.lower()):
                raise ConfigError(
                    f"{self.location} already has the integration or table '{name}', and is left as it is. If the file "
                    "belongs to it, widen its `file_name`. Otherwise choose another name with --name, or see the "
                    "proposal with --dry-run."
                )

    def diff(self, document: Any) -> str:
        old, new = self._text.splitlines(), rewritten(self._text, document).splitlines()
        return "\n".join(unified_diff(old, new, self.location, self.location, lineterm="", n=2))

    def write(self, document: Any) -> None:
        """Replace the file in one step. Writing `self.document` puts back the text that it had."""
        self.checked(document)
        text, target = rewritten(self._text, document), Path(self.location).resolve()
        temporary = target.with_name(f".{target.name}.tmp")
        try:
            if self.exists and target.read_bytes().decode() != self._on_disk:
                raise ConfigError(f"{self.location} was edited meanwhile, and is left as it is. Run the command again.")
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary.touch()
            if self.exists:
                shutil.copymode(target, temporary)
            temporary.write_bytes(text.encode())
            temporary.replace(target)
        except OSError as error:
            raise ConfigError(f"Cannot write {self.location}: {error.strerror}.") from None
        self._on_disk = text
