"""`dropload check`: local files against the config, or else the config against what has loaded."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from msgspec import structs

from dropload.app.api import StrPath, clock_at, config_path_of
from dropload.app.check import CheckReport, OnProgress, check_config, check_paths
from dropload.app.wiring import deployment_for, without_mail
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, Outage
from dropload.inference.preview import Preview, preview_changes


def check(
    file: StrPath | Iterable[StrPath] | None = None,
    config: StrPath | None = None,
    *,
    integration: str | None = None,
    rows: int = 10,
    now: datetime | None = None,
) -> CheckReport:
    """Validate the config, and local files or folders against it, as `dropload check` does. Nothing is changed.

    Raises ConfigError. What is wrong with a file is in the report: look at `ok`.
    """
    if rows < 0:
        raise ConfigError("'rows' cannot be negative.")
    paths = [] if file is None else [file] if isinstance(file, str | os.PathLike) else list(file)
    if file is not None and not (paths and all(paths)):
        raise ConfigError("No file is named. To check only the config, pass None.")
    return check_all(config_path_of(config), clock_at(now), list(map(Path, paths)), integration, rows)


def check_all(
    config_path: str,
    clock: Clock,
    paths: Sequence[Path],
    name: str | None,
    rows: int,
    on_progress: OnProgress = lambda label, done, total: None,
) -> CheckReport:
    """Try the files and folders or, if there are none, preview the config. Raises ConfigError."""
    if paths:
        return check_paths(config_path, clock, paths, name, rows, on_progress)
    config, report = check_config(config_path, clock)
    if not config.integrations or not ("://" in config.bucket or Path(config.bucket).exists()):
        return report
    try:
        preview = preview_changes(replace(deployment_for(without_mail(config), clock), on_progress=on_progress))
    except (ConfigError, Outage) as error:
        preview = Preview(notes=[f"The config could not be compared with earlier files. {error}"])
    return structs.replace(report, changes=[*report.changes, *preview.changes], notes=[*preview.notes, *report.notes])
