"""`dropload check`: local files against the config, or else the config against what has loaded."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from dropload.app.check import CheckReport, OnProgress, check_config, check_paths
from dropload.app.wiring import deployment_for, without_mail
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, Outage
from dropload.inference.preview import Preview, preview_changes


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
