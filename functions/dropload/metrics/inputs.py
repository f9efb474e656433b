"""One entry of an application's `inputs`, checked against its integration's columns."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from sqlglot import exp

from dropload.config.columns import DATED_TYPES
from dropload.config.model import Config, Integration
from dropload.config.schema import with_defaults
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.plan import Field, Table
from dropload.core.scheme import ColumnType
from dropload.metrics.model import Aggregate, Group, Input, Measure
from dropload.shaping.expressions import typed_expression
from dropload.shaping.fields import field_named
from dropload.shaping.plan import output_fields
from dropload.sql.names import name_sql
from dropload.sql.syntax import render

SCHEMA = "metrics.schema.json"
_NUMBERS = (ColumnType.INTEGER, ColumnType.NUMERIC, ColumnType.FLOAT)
_NAMING = (ColumnType.STRING, ColumnType.INTEGER, ColumnType.BOOLEAN, ColumnType.DATE)
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What an application's inputs have in common."""

    application: str
    dataset: Table
    timezone: ZoneInfo
    interval_seconds: int
    groups: tuple[str, ...]
    rollups: tuple[tuple[str, ...], ...]

    def check_group(self, name: str) -> None:
        if name not in self.groups:
            raise ConfigError(f"'{name}' is not one of 'groups'.{did_you_mean(name, self.groups)}")


def parse_input(config: Config, setting: Setting, name: str, written: Mapping[str, Any]) -> Input:
    path, settings = f"applications.{setting.application}.inputs.{name}", with_defaults(written, "input", SCHEMA)
    with at_setting(path):
        integration = _suitable(config.integration(name))
        if not (settings["metrics"] or settings["discover"]):
            raise ConfigError("Give it 'metrics' or 'discover'.")
    columns = _InputColumns(output_fields(config, integration), integration.shaping.conditions)
    time, time_type = columns.typed(f"{path}.time", settings["time"], DATED_TYPES)
    groups = {}
    for group, member in settings["groups"].items():
        with at_setting(f"{path}.groups"):
            setting.check_group(group)
        parts = {"id": member} if isinstance(member, str) else member
        sql = {part: columns.typed(f"{path}.groups.{group}", text, _NAMING)[0] for part, text in parts.items()}
        groups[group] = Group(sql["id"], sql.get("name"))
    with at_setting(f"{path}.detail"):
        detail = _detail(settings["detail"], columns.fields)
    return Input(
        name=name,
        application=setting.application,
        table=integration.table,
        home=replace(setting.dataset, name=name.lower().replace("-", "_")),
        timezone=setting.timezone,
        interval_seconds=setting.interval_seconds,
        time=time,
        time_is_date=time_type is ColumnType.DATE,
        groups=groups,
        rollups=setting.rollups,
        filter=columns.condition(f"{path}.filter", settings.get("filter")),
        measures=_measures(path, settings, columns),
        detail=detail,
        definition=_definition(setting, integration, settings),
    )


@dataclass(frozen=True)
class _InputColumns:
    fields: tuple[Field, ...]
    conditions: Mapping[str, str]

    def typed(self, path: str, text: str, wanted: Sequence[ColumnType]) -> tuple[str, ColumnType]:
        is_column = any(field.name.lower() == text.lower() for field in self.fields)  # perhaps a keyword, as `end` is
        with at_setting(path):
            tree, kind = typed_expression(name_sql(text) if is_column else text, self.fields, self.conditions)
            if any(call.name.startswith("CURRENT_") for call in tree.find_all(exp.Anonymous)):
                raise ConfigError("It reads the clock, so the same rows would not give the same figures tomorrow.")
            if kind not in wanted:
                raise ConfigError(f"It must be {' or '.join(wanted)}, and is {kind}.")
        return render(tree), kind

    def condition(self, path: str, text: str | None) -> str | None:
        return text and self.typed(path, text, [ColumnType.BOOLEAN])[0]


def _suitable(integration: Integration) -> Integration:
    if not integration.has_one_table:
        raise ConfigError(f"An input needs one table, and '{integration.name}' loads into many.")
    if not integration.layout.columns:
        raise ConfigError(f"Give the integration '{integration.name}' a 'scheme', so that its columns are known.")
    return integration


def _detail(written: str | list[str], fields: tuple[Field, ...]) -> tuple[Field, ...]:
    if isinstance(written, str):
        return fields if written == "all" else ()
    return tuple(dict.fromkeys(field_named(name, fields) for name in written))


def _measures(path: str, settings: Mapping[str, Any], columns: _InputColumns) -> tuple[Measure, ...]:
    measures = [
        _measure(f"{path}.metrics.{name}", rules, columns, name, None) for name, rules in settings["metrics"].items()
    ]
    for number, written in enumerate(settings["discover"]):
        place, rules = f"{path}.discover[{number}]", with_defaults(written, "discover", SCHEMA)
        with at_setting(place):
            column = field_named(rules["name"], columns.fields).name
        columns.typed(f"{place}.name", column, _NAMING)
        measure = _measure(place, rules, columns, rules["prefix"], column)
        if any((earlier.family, earlier.aggregate) == (measure.family, measure.aggregate) for earlier in measures):
            raise ConfigError(f"{place}: An earlier entry has this column and aggregate. Give one a 'prefix'.")
        measures.append(measure)
    return tuple(measures)


def _measure(path: str, rules: Mapping[str, Any], columns: _InputColumns, name: str, column: str | None) -> Measure:
    aggregate, value, kind = Aggregate(rules["aggregate"]), None, None
    counts = aggregate is Aggregate.COUNT
    if "value" in rules:
        value, kind = columns.typed(f"{path}.value", rules["value"], list(ColumnType) if counts else _NUMBERS)
    elif not counts:
        raise ConfigError(f"{path}: '{aggregate}' needs a 'value'.")
    return Measure(
        name=name,
        column=column,
        aggregate=aggregate,
        value=value,
        inexact=kind is ColumnType.FLOAT and not counts,
        is_amount=kind in (ColumnType.FLOAT, ColumnType.NUMERIC) and not counts,
        when=columns.condition(f"{path}.when", rules.get("when")),
    )


def _definition(setting: Setting, integration: Integration, settings: Mapping[str, Any]) -> str:
    """Hash the settings as they are written, and not their SQL, which an upgrade may spell differently."""
    counted = {name: value for name, value in settings.items() if name != "detail" and value}
    unused, used = dict(integration.shaping.conditions), {}
    words = set(_WORD.findall(json.dumps(counted).replace("\\n", " ").replace("\\t", " ").lower()))
    while name := next((name for name in unused if name.lower() in words), None):
        used[name] = unused.pop(name)
        words.update(_WORD.findall(used[name].lower()))
    table = integration.table
    parts = [counted, used, setting.timezone.key, setting.interval_seconds, table.project, table.dataset, table.name]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
