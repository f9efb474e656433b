"""The Python API, which `import dropload` offers. See docs/python.md."""

import os
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import overload

from dropload.app.days import day_from
from dropload.app.run import run_once
from dropload.app.status import read_day_status, read_statuses
from dropload.app.status_types import DayStatus, IntegrationStatus
from dropload.app.wiring import deploy_without_mail
from dropload.app.wrong_config import deploy_or_tell
from dropload.core.clock import Clock, real_clock
from dropload.core.results import Report

StrPath = str | os.PathLike[str]


def run(
    config: StrPath | None = None, only: str | Iterable[str] | None = None, *, now: datetime | None = None
) -> Report:
    """Make one pass, as `dropload run` does, or load `only` these integrations and what must come before them.

    Raises ConfigError, or Outage if the bucket cannot be listed. Every other fault is in the report: look at `ok`.
    """
    path, clock = config_path_of(config), clock_at(now)
    names = None if only is None else [only] if isinstance(only, str) else list(only)
    return run_once(deploy_or_tell(path, clock), only=names)


@overload
def status(config: StrPath | None, name: str, *, day: date | str, now: datetime | None = None) -> DayStatus: ...
@overload
def status(
    config: StrPath | None, name: str, *, day: None = None, now: datetime | None = None
) -> IntegrationStatus: ...
def status(
    config: StrPath | None, name: str, *, day: date | str | None = None, now: datetime | None = None
) -> IntegrationStatus:
    """Say how an integration stands, as `dropload status NAME` does. Nothing is changed.

    With a `day`, `complete` says whether that day's file has loaded. Raises ConfigError or Outage.
    """
    deployment = deploy_without_mail(config_path_of(config), clock_at(now))
    deployment.config.integration(name)
    if day is None:
        return read_statuses(deployment, name).integrations[name]
    return read_day_status(deployment, name, day_from(day))


def config_path_of(config: StrPath | None) -> str:
    return os.fspath(config or os.environ.get("DROPLOAD_CONFIG") or "dropload.json")


def clock_at(now: datetime | None) -> Clock:
    if now is None:
        return real_clock
    fixed = now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)
    return lambda: fixed
