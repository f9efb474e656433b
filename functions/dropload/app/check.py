"""What `dropload check` finds out about a config and a file. It needs only the secrets that it uses."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct, field

from dropload.app.check_file import CheckedFile, check_files
from dropload.app.check_paths import Finder
from dropload.app.wiring import checked_config, deployment_for, read_config, without_mail
from dropload.config.model import Config, Integration
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, Outage
from dropload.core.secrets import secret
from dropload.core.text import counted

OnProgress = Callable[[str, int, int], None]


class CheckReport(Struct, frozen=True, kw_only=True):
    """What a check found. A wrong config raises ConfigError instead."""

    integrations: list[str]  # those that were checked
    files: list[CheckedFile] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)  # What the config would do differently from earlier loads.
    notes: list[str] = field(default_factory=list)  # what could not be checked here, and warnings

    @property
    def ok(self) -> bool:
        return not any(file.is_fault for file in self.files)


def check_config(config_path: str, clock: Clock) -> tuple[Config, CheckReport]:
    """Validate the config and compare it with the tables. Secrets that are not set have stand-ins in the result."""
    written, folder = read_config(config_path)
    config = checked_config(with_stand_ins(written), folder)
    changes, notes = _table_changes(config, config.integrations.values(), clock)
    notes += _key_warnings(config.integrations.values())
    if unset := list(dict.fromkeys(_unset_variables(written))):
        notes.append(f"A run also needs these variables, which are not set here: {', '.join(unset)}.")
    return config, CheckReport(integrations=list(config.integrations), changes=changes, notes=notes)


def check_paths(
    config_path: str, clock: Clock, paths: Sequence[Path], name: str | None, rows: int, on_progress: OnProgress
) -> CheckReport:
    """Try each file, and each file in a folder that an integration takes, on its own."""
    written, folder = read_config(config_path)
    config = checked_config(with_stand_ins(written), folder)
    with TemporaryDirectory(prefix="dropload-") as downloads:
        finder = Finder(config, name, clock, Path(downloads))
        candidates = finder.candidates(paths)
        used = {taker.name: taker for candidate in candidates for taker in candidate.integrations}
        if any(integration.layout.anonymize_key for integration in used.values()):
            # The hashes that are shown must be the real ones, so this raises ConfigError if the key is not set.
            checked_config(with_stand_ins(written) | {"anonymize_key": written["anonymize_key"]}, folder)
        label = candidates[0].name if len(candidates) == 1 else counted(len(candidates), "file")
        total = sum(candidate.path.stat().st_size for candidate in candidates)
        files = check_files(config, candidates, rows, clock, lambda size: on_progress(label, size, total))
    notes = _key_warnings(used.values())
    if strays := finder.passed_over:
        notes.append(f"No integration takes {counted(len(strays), 'other file')} there, such as {strays[0]}.")
    return CheckReport(integrations=list(dict.fromkeys(file.integration for file in files)), files=files, notes=notes)


def _key_warnings(integrations: Iterable[Integration]) -> list[str]:
    """Warn of each PGP key that is at hand, and would make senders write files that cannot be read."""
    warnings = []
    for integration in integrations:
        if key := integration.layout.pgp_key:
            from dropload.reading.packings.pgp import ocb

            with suppress(ConfigError, Outage, ImportError):  # A run reports a missing secret or extra.
                if ocb.asks_for_ocb(secret(key)):
                    warnings.append(
                        f"The `pgp_key` of '{integration.name}' asks senders for GnuPG's OCB mode, which cannot be "
                        f"read, so their files would fail. {ocb.KEY_REMEDY}"
                    )
    return warnings


def with_stand_ins(written: Any) -> Any:
    """Return the config with something valid in place of each unset secret that is read as it is parsed."""
    if not isinstance(written, dict):
        return written
    stand_ins: dict[str, Any] = {}
    if _is_unset(written.get("anonymize_key")):
        stand_ins["anonymize_key"] = secrets.token_hex(16)
    if isinstance(mail := written.get("mail"), dict) and _is_unset(mail.get("url")):
        stand_ins["mail"] = mail | {"url": "smtp://mail.invalid"}
    return written | stand_ins


def _is_unset(value: object) -> bool:
    return isinstance(value, str) and value.startswith("env:") and not os.environ.get(value.removeprefix("env:"))


def _unset_variables(value: Any) -> Iterator[str]:
    if _is_unset(value):
        yield value.removeprefix("env:")
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _unset_variables(inner)


def _table_changes(config: Config, integrations: Iterable[Integration], clock: Clock) -> tuple[list[str], list[str]]:
    """Return the changes, and a note if the warehouse cannot be asked."""
    changes: list[str] = []
    fixed = [integration for integration in integrations if integration.has_one_table and integration.layout.columns]
    if not fixed or not ("://" in config.warehouse or Path(config.warehouse).exists()):
        return [], []
    try:
        deployment = deployment_for(without_mail(config), clock)
        with deployment.keep_warehouse_open():
            for integration in fixed:
                target = deployment.plan_for(integration, integration.table).target
                changes += deployment.warehouse.changes(target)
                if integration.key and (cost := deployment.warehouse.upsert_cost(target, integration.key)):
                    changes.append(cost.explanation)
    except (Outage, ConfigError) as error:
        return changes, [f"The config could not be compared with the tables. {error}"]
    return list(dict.fromkeys(changes)), []
