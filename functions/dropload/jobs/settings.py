"""The config's jobs, schedules, commands and procedures, as the rest of this package uses them."""

from collections.abc import Mapping
from dataclasses import dataclass

from dropload.config.model import Config, parsed_once
from dropload.config.schema import with_defaults
from dropload.config.values import one_or_many, zone
from dropload.core.errors import at_setting
from dropload.jobs.schedules import Schedule
from dropload.jobs.values import Value, in_range, written_text


@dataclass(frozen=True, kw_only=True)
class Job:
    """Actions that run unattended: on a schedule, or after an integration has loaded."""

    name: str  # NAME.after_load for an integration's
    owner: str  # the job or integration whose history and email it goes in
    setting: str  # the path of its actions in the config
    text: str
    schedule: Schedule | None  # None: it follows its owner's loads
    notify: tuple[str, ...]
    enabled: bool


@dataclass(frozen=True, kw_only=True)
class ActionSettings:
    """The sections of the config that actions draw on."""

    values: Mapping[str, Value]  # `settings`
    commands: Mapping[str, str]
    procedure_folder: str | None
    routines: tuple[str, ...]


@parsed_once
def action_settings(config: Config) -> ActionSettings:
    values = {}
    for name, written in config.document.get("settings", {}).items():
        with at_setting(f"settings.{name}"):
            values[name] = written_text(written) if isinstance(written, str) else in_range(int(written))
    procedures = config.document.get("procedures", {})
    procedures = {"folder": procedures} if isinstance(procedures, str) else procedures
    return ActionSettings(
        values=values,
        commands={name: _text_of(actions) for name, actions in config.document.get("commands", {}).items()},
        procedure_folder=procedures.get("folder"),
        routines=tuple(procedures.get("routines", ())),
    )


@parsed_once
def jobs_of(config: Config) -> dict[str, Job]:
    """Return the config's jobs by name: each `after_load`, then the scheduled jobs."""
    jobs = [
        Job(
            name=after_load_name(name),
            owner=name,
            setting=f"integrations.{name}.after_load",
            text=_text_of(integration.after_load),
            schedule=None,
            notify=integration.notify if "failure" in integration.notify_on else (),
            enabled=integration.enabled,
        )
        for name, integration in config.integrations.items()
        if integration.after_load
    ]
    for name, written in config.document.get("jobs", {}).items():
        settings = with_defaults(written, "job", "jobs.schema.json")
        with at_setting(f"jobs.{name}.timezone"):
            its_zone = zone(settings["timezone"]) if "timezone" in settings else config.timezone
        with at_setting(f"jobs.{name}.schedule"):
            schedule = Schedule(settings["schedule"], its_zone)
        jobs.append(
            Job(
                name=name,
                owner=name,
                setting=f"jobs.{name}.actions",
                text=_text_of(settings["actions"]),
                schedule=schedule,
                notify=one_or_many(settings.get("notify")),
                enabled=settings["enabled"],
            )
        )
    return {job.name: job for job in jobs}


def after_load_name(integration: str) -> str:
    return f"{integration}.after_load"


@parsed_once
def integration_schedules(config: Config) -> dict[str, Schedule]:
    schedules = {}
    for name, integration in config.integrations.items():
        if integration.schedule:
            with at_setting(f"integrations.{name}.schedule"):
                schedules[name] = Schedule(integration.schedule, integration.layout.timezone)
    return schedules


def _text_of(actions: str | list[str]) -> str:
    return "\n".join(one_or_many(actions))
