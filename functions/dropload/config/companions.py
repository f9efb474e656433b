"""The names of companion files, which `control.file` gives as a template such as `{stem}.ctl`."""

import re
from functools import cache
from unicodedata import normalize

from dropload.config.matching import is_temporary, matches, reaches
from dropload.config.model import Integration
from dropload.core.errors import ConfigError
from dropload.core.names import unpacked_name
from dropload.core.scheme import FORMATS, PACKINGS

_PLACEHOLDER = re.compile(r"(\{name\}|\{stem\})")
_EXTENSION = re.compile(r"(?<=.)\.[A-Za-z][A-Za-z0-9]*$")  # A date or a serial number after a dot is no extension.


def companion_template(integration: Integration) -> str | None:
    return integration.layout.control.file if integration.layout.control else None


def companion_name(integration: Integration, data_name: str) -> str | None:
    """Return the name of the companion that must lie beside this data file, or None if it needs none."""
    if not (template := companion_template(integration)):
        return None
    folder, slash, base = data_name.rpartition("/")
    values = {"{name}": base, "{stem}": _EXTENSION.sub("", unpacked_name(base))}
    return folder + slash + _PLACEHOLDER.sub(lambda found: values[found[0]], template)


def comparable(name: str) -> str:
    """Return the name as it is matched: whatever its letter case, and however its accents are written."""
    return normalize("NFC", name).lower()


def is_companion_of(integration: Integration, name: str) -> bool:
    """Say whether this is the companion of some file that the integration would take."""
    template, pattern = companion_template(integration), integration.file_name
    folder, slash, base = normalize("NFC", name).rpartition("/")
    if not (template and pattern and (found := _compiled(template).fullmatch(base))):
        return False
    if not found.groups():
        return reaches(pattern, folder + slash)
    extensions = [""] if "{name}" in template else ["", *_EXTENSION.findall(unpacked_name(pattern)), *FORMATS]
    stem = folder + slash + max(found.groups(), key=len)
    packing = pattern[len(unpacked_name(pattern)) :]
    data_names = (stem + extension + ending for extension in extensions for ending in {"", packing})
    return any(matches(pattern, data_name) and not is_temporary(data_name) for data_name in data_names)


def check_companion_template(integration: Integration) -> None:
    """Raise ConfigError for a template that could never name a companion."""
    if not (template := companion_template(integration)):
        return
    if not integration.file_name:
        raise ConfigError("A 'source' has no files, so it has no companion files either.")
    if re.search(r"[{}*?/]", _PLACEHOLDER.sub("", template)):
        raise ConfigError(
            "A companion lies beside its data file, and its name is plain text with {name} or {stem} in it, such as "
            '"{stem}.ctl". It takes no folder, wildcard or other braces.'
        )
    if integration.wait_for and not _PLACEHOLDER.search(template):
        raise ConfigError("Each part under 'wait_for' has its own companion, so put {name} or {stem} in its name.")
    own_companion = comparable(companion_name(integration, integration.file_name) or "")
    if own_companion == comparable(integration.file_name) or template.lower().removeprefix("{name}") in PACKINGS:
        raise ConfigError('This is also the name of a data file. Give the companion another, such as "{stem}.ctl".')


@cache
def _compiled(template: str) -> re.Pattern[str]:
    pieces = _PLACEHOLDER.split(normalize("NFC", template))
    regex = "".join("(.+)" if _PLACEHOLDER.fullmatch(piece) else re.escape(piece) for piece in pieces)
    return re.compile(regex, re.IGNORECASE | re.DOTALL)
