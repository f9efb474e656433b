"""Drop a file in a bucket, get a typed table.

`run`, `check` and `status` are the commands of those names, for other programs. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dropload.app.api import run, status
    from dropload.app.check import CheckReport
    from dropload.app.check_file import CheckedFile
    from dropload.app.status_types import DayStatus, IntegrationStatus
    from dropload.core.errors import ConfigError, Outage
    from dropload.core.problems import Problem
    from dropload.core.results import FileResult, JobResult, Report, Status
    from dropload.inference.check import check

__all__ = [
    "CheckReport",
    "CheckedFile",
    "ConfigError",
    "DayStatus",
    "FileResult",
    "IntegrationStatus",
    "JobResult",
    "Outage",
    "Problem",
    "Report",
    "Status",
    "check",
    "run",
    "status",
]

_MODULES = {
    "app.api": ("run", "status"),
    "app.check": ("CheckReport",),
    "app.check_file": ("CheckedFile",),
    "app.status_types": ("DayStatus", "IntegrationStatus"),
    "core.errors": ("ConfigError", "Outage"),
    "core.problems": ("Problem",),
    "core.results": ("FileResult", "JobResult", "Report", "Status"),
    "inference.check": ("check",),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"dropload.{module}"), name)
        raise AttributeError(f"module 'dropload' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
