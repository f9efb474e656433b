"""The `applications` section of the config, read into the model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from dropload.config.columns import NAME
from dropload.config.model import Config, parsed_once
from dropload.config.schema import with_defaults
from dropload.config.values import zone
from dropload.core.clock import Period
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.plan import Table
from dropload.metrics.formulas import parse_formula, working_order
from dropload.metrics.inputs import SCHEMA, Setting, parse_input
from dropload.metrics.model import Aggregate, Application, Input, name_column
from dropload.metrics.stores import RESERVED

_HOUR, _DAY = 3600, 86_400
_KEPT_BY_WAREHOUSES = re.compile("_dropload.*|temp|system|memory|information_schema|pg_catalog", re.IGNORECASE)


@parsed_once
def applications_of(config: Config) -> dict[str, Application]:
    return {
        name: _application(config, name, settings) for name, settings in config.document.get("applications", {}).items()
    }


def inputs_of(config: Config) -> list[Input]:
    return [source for application in applications_of(config).values() for source in application.inputs.values()]


def application_named(config: Config, name: str) -> Application:
    known = applications_of(config)
    if name not in known:
        advice = did_you_mean(name, known) or f" The config has: {', '.join(known) or 'none'}."
        raise ConfigError(f"There is no application named '{name}'.{advice}")
    return known[name]


def _application(config: Config, name: str, written: Mapping[str, Any]) -> Application:
    path, settings = f"applications.{name}", with_defaults(written, "application", SCHEMA)
    setting = _setting(config, name, settings)
    hierarchies = settings.get("hierarchy") or [[group] for group in setting.groups]
    for key, lists in (("hierarchy", hierarchies), ("rollups", setting.rollups)):
        with at_setting(f"{path}.{key}"):
            for group in (group for groups_listed in lists for group in groups_listed):
                setting.check_group(group)
    with at_setting(f"{path}.hierarchy"):
        _check_levels(hierarchies)
    formulas = {}
    for metric, text in settings["calculated"].items():
        with at_setting(f"{path}.calculated.{metric}"):
            formulas[metric] = parse_formula(text)
    application = Application(
        name=name,
        timezone=setting.timezone,
        interval_seconds=setting.interval_seconds,
        groups=setting.groups,
        hierarchies=tuple(map(tuple, hierarchies)),
        inputs={
            input_name: parse_input(config, setting, input_name, rules)
            for input_name, rules in settings["inputs"].items()
        },
        calculated=formulas,
    )
    with at_setting(path):
        _check_metric_names(application)
    with at_setting(f"{path}.calculated"):
        _check_formulas(application)
    return application


def _setting(config: Config, name: str, settings: Mapping[str, Any]) -> Setting:
    path, dataset = f"applications.{name}", settings.get("dataset", name.replace("-", "_"))
    if not NAME.fullmatch(dataset) or _KEPT_BY_WAREHOUSES.fullmatch(dataset):
        raise ConfigError(
            f"{path}: '{dataset}' cannot name a dataset. Set 'dataset' to another name that starts with a letter."
        )
    with at_setting(f"{path}.timezone"):
        timezone = zone(settings["timezone"]) if "timezone" in settings else config.timezone
    with at_setting(f"{path}.interval"):
        interval_seconds = _interval_seconds(settings["interval"])
    with at_setting(f"{path}.groups"):
        _check_group_names(settings["groups"])
    return Setting(
        application=name,
        dataset=Table(config.project, dataset, ""),
        timezone=timezone,
        interval_seconds=interval_seconds,
        groups=tuple(settings["groups"]),
        rollups=tuple(map(tuple, settings["rollups"])),
    )


def _interval_seconds(text: str) -> int:
    start = datetime(2000, 1, 1, tzinfo=UTC)
    seconds = (Period(text).after(start) - start).total_seconds()
    if (seconds % 60 or _HOUR % seconds) and (seconds % _HOUR or _DAY % seconds):
        raise ConfigError("Use minutes that divide an hour, such as PT15M, or hours that divide a day, such as PT4H.")
    return int(seconds)


def _check_group_names(groups: Sequence[str]) -> None:
    taken = set(RESERVED)
    for group in groups:
        columns = {group.lower(), name_column(group).lower()}
        if clash := columns & taken:
            raise ConfigError(
                f"'{group}' needs the column '{min(clash)}', which is taken. Give the group another name."
            )
        taken |= columns


def _check_levels(hierarchies: Iterable[Sequence[str]]) -> None:
    for levels in hierarchies:
        if twice := next((level for level in levels if levels.count(level) > 1), None):
            raise ConfigError(
                f"'{twice}' is two levels of one hierarchy, and each level needs its own column. Add a group such as "
                f"'senior_{twice}' for the upper one, and give it that column in each input's 'groups'."
            )


def _check_metric_names(application: Application) -> None:
    aggregates: dict[str, Aggregate] = {}
    for measure in (declared for declared in application.measures if not declared.column):
        if aggregates.setdefault(measure.name, measure.aggregate) is not measure.aggregate:
            raise ConfigError(f"The metric '{measure.name}' has a different 'aggregate' in two inputs. Rename one.")
    if both := _first_of(application.calculated, aggregates):
        raise ConfigError(f"'{both}' is both a calculated metric and an input's. Rename one.")
    if both := _first_of([*aggregates, *application.calculated], application.headings):
        raise ConfigError(f"'{both}' cannot name a metric, since it heads another column of the figures.")


def _first_of(names: Iterable[str], others: Iterable[str]) -> str | None:
    return min(set(names) & set(others), default=None)


def _check_formulas(application: Application) -> None:
    working_order(application.calculated)
    if any(measure.column for measure in application.measures):
        return  # any name may be discovered
    known = [*application.static, *application.calculated]
    for name, formula in application.calculated.items():
        for read in (metric for metric in formula.names if metric not in known):
            raise ConfigError(f"'{name}' reads '{read}', which is not a metric.{did_you_mean(read, known)}")
