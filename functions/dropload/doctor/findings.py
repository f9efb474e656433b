"""What a check found."""

from collections.abc import Callable, Iterable
from enum import StrEnum

from msgspec import Struct, field

from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.problems import ProblemError


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class Finding(Struct, frozen=True):
    part: str = field(name="part")
    check: str = field(name="check")
    status: Health = field(name="status")
    detail: str = field(name="detail", default="")


class Unmet(Exception):
    """A service answered, but not as dropload needs. The message says what to do."""


class Unwise(Exception):
    """Nothing is at risk, but a setting could be better."""


def attempt(part: str, check: str, probe: Callable[[], str | None]) -> Finding:
    """Run a probe and return how it went. The probe may return a remark."""
    try:
        return Finding(part, check, Health.OK, probe() or "")
    except Unwise as advice:
        return Finding(part, check, Health.WARNING, str(advice))
    except (Unmet, Outage, ConfigError, QueryError) as error:
        return Finding(part, check, Health.FAILED, str(error))
    except ProblemError as error:
        return Finding(part, check, Health.FAILED, error.problem.message)


def is_healthy(findings: Iterable[Finding]) -> bool:
    return all(finding.status is not Health.FAILED for finding in findings)
