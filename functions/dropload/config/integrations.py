"""One entry of `integrations`, with its layout and defaults applied."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from dropload.config.columns import NAME
from dropload.config.file_days import date_fields
from dropload.config.layout import parse_layout, with_reading_defaults
from dropload.config.model import Config, Expect, Integration, Join, Shaping, Strategy
from dropload.config.patterns import check_file_name, check_marker
from dropload.config.schema import with_defaults
from dropload.config.values import one_or_many
from dropload.config.variants import parse_variants
from dropload.core.clock import Period
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.plan import Table

_HAS_DAY = "has_day"  # Recorded in place of `file_name`, since the rest of the pattern changes no row.
# These say which files are taken, when, where to and who hears, and so change no file's rows.
_NOT_OF_ROWS = {
    *("file_name", "layout", "wait_for", "enabled", "load_once", "schedule", "pgp_key", "pgp_passphrase"),
    *("table", "dataset", "project", "use_file_name_as_table", "append_date", "cluster_by"),
    *("allow_empty", "duplicates", "max_shrink", "extra_columns", "checks", "unusual"),
    *("expect", "expect_every", "after_load", "notify", "notify_on", "sender", "alerts", "description"),
}


def parse_integration(
    name: str, written: Mapping[str, Any], document: Mapping[str, Any], project: str, dataset: str
) -> Integration:
    """Parse one integration. `document` is the whole config, and `project` and `dataset` are the warehouse's."""
    path = f"integrations.{name}"
    with at_setting(path):
        merged = _with_layout(written, document.get("layouts", {}))
        settings = with_reading_defaults(merged)
        _check_combinations(settings)
        table = settings.get("table", name)
        if not NAME.fullmatch(table) and not settings["use_file_name_as_table"]:
            raise ConfigError(f"'{table}' cannot name a table. Set 'table' to a name of letters, digits and _.")
        if any(name.lower().startswith("_dropload") for name in (table, settings.get("dataset", ""))):
            raise ConfigError("Table and dataset names that start with _dropload are reserved.")
    layout = parse_layout(path, settings, document)
    with at_setting(f"{path}.file_name"):
        check_file_name(settings.get("file_name", ""), layout)
    with at_setting(f"{path}.wait_for"):
        check_marker(settings.get("wait_for", ""), settings.get("file_name", ""))
    with at_setting(f"{path}.expect_every"):
        expect_every = Period(settings["expect_every"]) if "expect_every" in settings else None
    with at_setting(f"{path}.expect"):
        expect = _expect(settings["expect"]) if "expect" in settings else None
    return Integration(
        name=name,
        file_name=settings.get("file_name"),
        source=settings.get("source"),
        layout=layout,
        variants=parse_variants(path, merged, layout, document),
        table=Table(project and settings.get("project", project), settings.get("dataset", dataset), table),
        use_file_name_as_table=settings["use_file_name_as_table"],
        append_date=settings["append_date"],
        partition_by=settings.get("partition_by"),
        strategy=Strategy(settings["insert_strategy"]),
        key=one_or_many(settings.get("key")),
        order_by=settings.get("order_by"),
        cluster_by=one_or_many(settings["cluster_by"]) if "cluster_by" in settings else None,
        shaping=_shaping(settings),
        lineage=settings["lineage"],
        allow_empty=settings["allow_empty"],
        max_shrink=settings.get("max_shrink", 1 if settings["allow_empty"] else 0.5),
        refuses_repeats=settings["duplicates"] == "skip" and Strategy(settings["insert_strategy"]).keeps_files_apart,
        wait_for=settings.get("wait_for"),
        enabled=settings["enabled"],
        load_once=settings["load_once"],
        schedule=settings.get("schedule"),
        expect_every=expect_every,
        after_load=settings.get("after_load"),
        notify=one_or_many(settings.get("notify")),
        sender=one_or_many(settings.get("sender")),
        alerts=tuple(settings.get("alerts", ())),
        notify_on=frozenset(settings["notify_on"]),
        description=settings.get("description"),
        expect=expect,
        checks=settings.get("checks", {}),
        delete_when=settings.get("delete_when"),
        unusual=settings["unusual"],
        row_settings={"timezone": document["timezone"], **_row_settings(merged)},
    )


def as_it_was(
    name: str, table: Table, row_settings: Mapping[str, Any], config: Config, today: Integration | None
) -> Integration:
    """Return an integration under the settings that it once had. Raises ConfigError if they no longer hold together.

    Secrets are never recorded, so the key to encrypted files is that of `today`, the table's present integration.
    """
    written = {**row_settings, "table": "earlier"}
    written["file_name"] = "{yyyyMMdd}" if written.pop(_HAS_DAY, False) else "*"
    earlier = parse_integration(name, written, config.document, config.project, config.dataset)
    layout = earlier.layout
    if today:
        layout = replace(layout, pgp_key=today.layout.pgp_key, pgp_passphrase=today.layout.pgp_passphrase)
    return replace(earlier, table=table, layout=layout)


def _row_settings(written: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that decide which rows and values a file gives. None of them is a secret."""
    settings = {name: value for name, value in written.items() if value != {} and name not in _NOT_OF_ROWS}
    if not settings.get("variants"):
        settings.pop("variants", None)
    if date_fields(written.get("file_name", "")):
        settings[_HAS_DAY] = True
    if isinstance(settings.get("scheme"), list):
        settings["scheme"] = [
            {name: value for name, value in column.items() if name not in ("description", "guessed")}
            for column in settings["scheme"]
        ]
    return settings


def _with_layout(written: Mapping[str, Any], layouts: Mapping[str, Any]) -> Mapping[str, Any]:
    if "layout" not in written:
        return written
    name = written["layout"]
    if name not in layouts:
        raise ConfigError(f"There is no layout named '{name}'.{did_you_mean(name, layouts)}")
    shared = layouts[name]
    if "layout" in shared:
        raise ConfigError(f"The layout '{name}' cannot itself use a layout.")
    return {**shared, **written, "conditions": shared.get("conditions", {}) | written.get("conditions", {})}


def _check_combinations(settings: Mapping[str, Any]) -> None:
    strategy = settings["insert_strategy"]
    pulled = "source" in settings
    pattern = settings.get("file_name", "")
    mistakes = {
        "Set either 'file_name' or 'source'.": pulled == ("file_name" in settings),
        "Set 'scheme'; `dropload init FILE` proposes one.": not pulled
        and not str(settings.get("scheme", "")).strip(", "),
        "'upsert' needs a 'key'.": strategy == Strategy.UPSERT and "key" not in settings,
        "'key' has no effect unless 'insert_strategy' is 'upsert'.": strategy != Strategy.UPSERT and "key" in settings,
        "'order_by' has no effect unless 'insert_strategy' is 'upsert'.": strategy != Strategy.UPSERT
        and "order_by" in settings,
        "'replace_partitions' needs 'partition_by'.": strategy == Strategy.REPLACE_PARTITIONS
        and "partition_by" not in settings,
        "Set either 'table' or 'use_file_name_as_table'.": settings["use_file_name_as_table"] and "table" in settings,
        "A 'source' has no files, so it takes neither 'use_file_name_as_table' nor 'wait_for'.": pulled
        and (settings["use_file_name_as_table"] or "wait_for" in settings),
        "The parts under 'wait_for' go to one table, so it cannot be named after each file.": "wait_for" in settings
        and settings["use_file_name_as_table"],
        "'file_name' is relative to the bucket, so it cannot start with / or ./": pattern.startswith(("/", "./")),
    }
    for message, made in mistakes.items():
        if made:
            raise ConfigError(message)


def _expect(settings: Mapping[str, Any]) -> Expect:
    exceptions = set()
    for written in settings.get("except", ()):
        try:
            exceptions.add(date.fromisoformat(written))
        except ValueError:
            raise ConfigError(f"'{written}' in 'except' is not a day such as 2027-03-12.") from None
    return Expect(
        by=settings["by"],
        holidays=settings.get("holidays"),
        exceptions=frozenset(exceptions),
        lag=int(settings.get("lag", 0)),
    )


def _shaping(settings: Mapping[str, Any]) -> Shaping:
    return Shaping(
        joins=tuple(_join(with_defaults(join, "join")) for join in settings.get("join", ())),
        conditions=settings.get("conditions", {}),
        derive=settings.get("derive", {}),
        filter=settings.get("filter"),
        keep=tuple(settings["keep"]) if "keep" in settings else None,
    )


def _join(settings: Mapping[str, Any]) -> Join:
    columns = settings.get("columns")
    return Join(
        reference=settings["with"],
        on=settings["on"],
        inner=settings["type"] == "inner",
        columns={name: name for name in columns} if isinstance(columns, list) else columns,
    )
