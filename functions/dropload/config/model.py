"""The config as the rest of the product uses it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import wraps
from typing import Any, Literal, Protocol, TypeVar
from zoneinfo import ZoneInfo

from dropload.core.clock import Period
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.plan import Table
from dropload.core.scheme import Layout

T = TypeVar("T")


class Strategy(StrEnum):
    APPEND = "append"
    REPLACE = "replace"
    REPLACE_FILE = "replace_file"
    REPLACE_PARTITIONS = "replace_partitions"
    UPSERT = "upsert"

    @property
    def keeps_files_apart(self) -> bool:
        """Whether a drop's rows stay as they are whatever other files hold."""
        return self in (Strategy.APPEND, Strategy.REPLACE_FILE)


@dataclass(frozen=True, kw_only=True)
class Join:
    reference: str
    on: Mapping[str, str]  # our column -> the reference's
    inner: bool
    columns: Mapping[str, str] | None  # new name -> the reference's column; None: all


@dataclass(frozen=True, kw_only=True)
class Shaping:
    joins: tuple[Join, ...]
    conditions: Mapping[str, str]
    derive: Mapping[str, str]
    filter: str | None
    keep: tuple[str, ...] | None

    def __bool__(self) -> bool:
        return bool(self.joins or self.derive or self.filter or self.keep)

    @property
    def drops_rows(self) -> bool:
        return bool(self.filter) or any(join.inner for join in self.joins)


@dataclass(frozen=True, kw_only=True)
class Expect:
    """When an integration's files are due."""

    by: str  # A cron schedule.
    holidays: str | None
    exceptions: frozenset[date]
    lag: int


@dataclass(frozen=True, kw_only=True)
class Variant:
    """Other reading settings for some of an integration's files. Both days are inclusive."""

    index: int  # Its place in `variants`, from 0.
    first_day: date | None
    last_day: date | None
    file_name: str | None
    layout: Layout


@dataclass(frozen=True, kw_only=True)
class Integration:
    """One feed: which files or source it takes, what is in them, and how they reach its table."""

    name: str
    file_name: str | None
    source: Mapping[str, Any] | None
    layout: Layout  # has no columns where a source's metadata supplies them
    table: Table  # before `use_file_name_as_table` and `append_date`
    use_file_name_as_table: bool
    append_date: bool
    partition_by: str | None
    strategy: Strategy
    key: tuple[str, ...]
    order_by: str | None
    cluster_by: tuple[str, ...] | None  # None: not set
    shaping: Shaping
    lineage: bool
    allow_empty: bool
    max_shrink: float
    refuses_repeats: bool
    wait_for: str | None
    enabled: bool
    load_once: bool
    schedule: str | None
    expect_every: Period | None
    after_load: str | list[str] | None
    notify: tuple[str, ...]
    sender: tuple[str, ...]
    alerts: tuple[str, ...]  # as written: `secret` resolves each
    notify_on: frozenset[str]
    row_settings: Mapping[str, Any] = field(repr=False)  # as JSON: all that decides which rows a file gives
    description: str | None = None
    expect: Expect | None = None
    checks: Mapping[str, str] = field(default_factory=dict)  # GoogleSQL aggregates, by name.
    delete_when: str | None = None
    unusual: Literal["warn", "fail", "ignore"] = "warn"
    variants: tuple[Variant, ...] = ()
    chosen_variant: Variant | None = None  # Set where `variants.for_file` has put that variant's layout in place.
    is_replayed: bool = False  # into a side table, where each row is tagged with its delivery and no guard applies

    @property
    def skip_duplicates(self) -> bool:
        return self.refuses_repeats and self.strategy is Strategy.APPEND

    @property
    def has_one_table(self) -> bool:
        return not (self.use_file_name_as_table or self.append_date)


@dataclass(frozen=True, kw_only=True)
class MailServer:
    host: str
    port: int
    implicit_tls: bool
    sender: str
    user: str | None
    password: str | None = field(repr=False)  # as written: `secret` resolves it


class ConfigFolder(Protocol):
    """The place the config came from, which its relative paths start at."""

    def locate(self, path: str) -> str: ...

    def read(self, path: str) -> str:
        """Return a text file's content, or raise ConfigError."""

    def names(self, folder: str) -> list[str]:
        """List the names of the files in a folder, or raise ConfigError."""


@dataclass(frozen=True, kw_only=True)
class Config:
    """A valid `dropload.json`."""

    folder: ConfigFolder
    bucket: str  # an absolute path or a URL
    warehouse: str  # likewise
    project: str  # the warehouse's defaults
    dataset: str
    mail: MailServer | None
    notify: tuple[str, ...]  # the operators
    alerts: tuple[str, ...]  # as written: `secret` resolves each
    timezone: ZoneInfo
    integrations: Mapping[str, Integration]
    console_url: str | None = None  # without a slash at its end
    document: Mapping[str, Any] = field(repr=False)
    """The valid JSON with its defaults. `jobs`, `sources` and `metrics` each turn their sections into objects once."""
    _parsed: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def uses_sources(self) -> bool:
        pulled = any(integration.source is not None for integration in self.integrations.values())
        return pulled or bool(self.document.get("connections"))

    @property
    def uses_jobs(self) -> bool:
        sections = any(self.document.get(name) for name in ("jobs", "commands", "procedures"))
        return sections or any(
            integration.schedule or integration.after_load for integration in self.integrations.values()
        )

    @property
    def job_names(self) -> list[str]:
        return list(self.document.get("jobs", ()))

    @property
    def application_names(self) -> list[str]:
        return list(self.document.get("applications", ()))

    def integration(self, name: str) -> Integration:
        if name not in self.integrations:
            raise ConfigError(f"There is no integration named '{name}'.{did_you_mean(name, self.integrations)}")
        return self.integrations[name]

    def references_of(self, integration: Integration) -> list[Integration]:
        """List the integrations whose tables this one joins."""
        return [self.integration(join.reference) for join in integration.shaping.joins]


def parsed_once(parse: Callable[[Config], T]) -> Callable[[Config], T]:
    """Keep what a function makes of a config's sections for as long as the config lives."""

    @wraps(parse)
    def parsed(config: Config) -> T:
        if parse not in config._parsed:
            config._parsed[parse] = parse(config)
        section: T = config._parsed[parse]
        return section

    return parsed
