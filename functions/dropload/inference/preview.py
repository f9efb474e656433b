"""What a reviewer must know about a change to the config, found from the recorded settings and the archive."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache
from itertools import islice

from dropload.config.file_days import has_day
from dropload.config.integrations import as_it_was
from dropload.config.matching import PatternIndex, day_of, takers
from dropload.config.model import Integration, Strategy
from dropload.config.variants import for_file
from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.plan import Table
from dropload.core.text import counted
from dropload.pipeline.context import Deployment
from dropload.pipeline.record import settings_hash
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.journal_store import journal_name

_RECENT_FILES = 3
_RECENT_TABLES = 3  # Of an integration that has a table for each day or name.
_MOST_NAMES = 100
_MOST_OLDER_FILES = 5


@dataclass
class Preview:
    """The sentences for a reviewer. `notes` say what could not be compared."""

    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def preview_changes(deployment: Deployment) -> Preview:
    """Compare each integration with the settings of its last delivery. Nothing is written."""
    preview = Preview()
    abandoned_logs = cache(lambda: _abandoned_logs(deployment))
    patterns = PatternIndex(deployment.config.integrations.values())
    for integration in deployment.config.integrations.values():
        if integration.enabled:
            try:
                # Each is kept as it is found, so that a later fault does not hide it.
                for change in _changes(deployment, integration, patterns, abandoned_logs, preview.notes):
                    preview.changes.append(f"{integration.name}: {change}")
            except (ConfigError, Outage, QueryError) as error:
                preview.notes.append(f"'{integration.name}' could not be compared with its earlier files. {error}")
    return preview


def _changes(
    deployment: Deployment,
    integration: Integration,
    patterns: PatternIndex,
    abandoned_logs: Callable[[], list[DeliveryLog]],
    notes: list[str],
) -> Iterator[str]:
    logs = _recent_logs(deployment, integration)
    recent = [(delivery, log) for log in logs for delivery in islice(_own(deployment, integration, log), _MOST_NAMES)]
    if not recent:
        rows = sum(log.head.rows or 0 for log in logs)
        if rows and integration.has_one_table and integration.strategy is Strategy.REPLACE:
            yield f"Its first load would remove the {counted(rows, 'row')} that other integrations put in the table."
        yield from _table_left_behind(integration, abandoned_logs())
        return
    recent.sort(key=lambda pair: pair[0].loaded, reverse=True)
    deliveries = [delivery for delivery, _ in recent]
    yield from _name_changes(patterns, integration, deliveries)
    last, log = recent[0]
    recorded = log.head.settings.get(last.basis.settings)
    if recorded is None or last.basis.settings == settings_hash(integration):
        if last.strategy is not integration.strategy and not last.pulled:
            yield _strategy_change(last.strategy, integration, log.head.rows)
        return
    earlier = as_it_was(integration.name, integration.table, recorded, deployment.config, integration)
    if _overwrites_by(earlier) != _overwrites_by(integration):
        yield _strategy_change(earlier.strategy, integration, log.head.rows)
    for setting in ("filter", "delete_when"):
        before, now = recorded.get(setting), integration.row_settings.get(setting)
        if now and now != before:
            effect = "leave out the rows that fail it" if setting == "filter" else "delete the keys that meet it"
            history = f"was {json.dumps(before, ensure_ascii=False)}" if before else "was not set"
            yield f"`{setting}` {history}. Now it is {json.dumps(now, ensure_ascii=False)}, and a load would {effect}."
    if integration.file_name:
        if has_day(earlier) and has_day(integration):
            earlier = replace(earlier, file_name=integration.file_name)
        from dropload.inference.differences import differences  # Arrow is slow to import.

        sample = _sample(earlier, integration, deliveries, _own(deployment, integration, log))
        yield from differences(deployment, earlier, integration, sample, notes)


def _recent_logs(deployment: Deployment, integration: Integration) -> list[DeliveryLog]:
    journal = journal_name(integration)
    if integration.has_one_table:
        return [DeliveryLog(deployment.bucket, journal, integration.table.name)]
    return sorted(delivery_logs(deployment.bucket, journal), key=lambda log: log.table_name)[-_RECENT_TABLES:]


def _abandoned_logs(deployment: Deployment) -> list[DeliveryLog]:
    """Return the newest log of each table, or family of tables, that no integration fills any more."""
    in_use = {journal_name(integration) for integration in deployment.config.integrations.values()}
    logs = sorted(delivery_logs(deployment.bucket), key=lambda log: log.table_name)
    return list({log.journal: log for log in logs if log.journal not in in_use}.values())


def _table_left_behind(integration: Integration, abandoned_logs: Sequence[DeliveryLog]) -> Iterator[str]:
    """Say so if this integration's files used to go to another table, as they did before it was renamed."""
    for log in abandoned_logs:
        recent = islice(log.newest_first(), _RECENT_FILES)
        delivery = next((found for found in recent if takers([integration], found.name)), None)
        if delivery is None or log.head.table is None:
            continue
        table = log.head.table
        name = table.name.rpartition("_")[0] if integration.append_date else table.name
        earlier = Table(table.project, table.dataset, name)
        if journal_name(replace(integration, table=earlier)) == log.journal:
            settings = (
                ("project", earlier.project, integration.table.project),
                ("dataset", earlier.dataset, integration.table.dataset),
                ("table", earlier.name, integration.table.name),
            )
            remedy = "set " + " and ".join(f'`{key}` to "{before}"' for key, before, now in settings if before != now)
        else:
            remedy = f"keep the name '{delivery.integration}' and the way in which its tables were named"
        yield (
            f"Files such as {delivery.name} went to the table {table.name}, which no integration fills any more. The "
            f"next would not go there, or be compared with those. To go on as before, {remedy}."
        )


def _own(deployment: Deployment, integration: Integration, log: DeliveryLog) -> Iterator[Delivery]:
    """Yield the integration's deliveries, the newest first. Those from before it was renamed count too."""
    for delivery in log.newest_first():
        is_renamed = delivery.integration not in deployment.config.integrations and bool(
            takers([integration], delivery.name)
        )
        if (delivery.integration == integration.name or is_renamed) and not delivery.undone:
            yield delivery


def _name_changes(patterns: PatternIndex, integration: Integration, deliveries: Sequence[Delivery]) -> Iterator[str]:
    """Look at the last few names, and at all of the last day's, since each may come from another sender."""
    if not integration.file_name:
        return
    since = deliveries[0].loaded - timedelta(days=1)
    recent = [
        delivery
        for place, delivery in enumerate(deliveries)
        if delivery.files[0].archived and not delivery.pulled and (place < _RECENT_FILES or delivery.loaded > since)
    ]
    matching = {file.name: patterns.takers(file.name) for delivery in recent for file in delivery.files}
    lost = [name for name, taking in matching.items() if all(taker.table != integration.table for taker in taking)]
    if lost:
        others = matching[lost[0]]
        fate = f"go to '{others[0].name}'" if others else "stay in the bucket, unloaded"
        yield (
            f"`file_name` no longer matches {len(lost):,} of its {counted(len(matching), 'recent name')}, such as "
            f"{lost[0]}. A file of that name would {fate}."
        )
    if contested := next((name for name, taking in matching.items() if len(taking) > 1), None):
        rivals = " and ".join(f"'{taker.name}'" for taker in matching[contested])
        yield f"A file named {contested} would fail, since it now matches {rivals}."
    for delivery in recent:
        day = day_of(integration, delivery.name)
        if len(delivery.files) == 1 and delivery.day and day and day != delivery.day:
            yield f"`file_name` would give {delivery.name} the day {day}. It loaded with the day {delivery.day}."
            break


def _overwrites_by(integration: Integration) -> tuple[Strategy, list[str]]:
    """Return all that decides which rows a load displaces."""
    by_day = integration.partition_by if integration.strategy is Strategy.REPLACE_PARTITIONS else None
    return integration.strategy, sorted(name.lower() for name in filter(None, (*integration.key, by_day)))


def _strategy_change(before: Strategy, integration: Integration, rows: int | None) -> str:
    held = f"all {counted(rows, 'row')}" if rows and integration.has_one_table else "all the rows"
    effects = {
        Strategy.APPEND: "A load would remove no rows any more, so rows that come again would be there twice.",
        Strategy.REPLACE: f"The next load would remove {held} that the table holds.",
        Strategy.REPLACE_FILE: "A load would remove the rows of an earlier file of the same name, and no others.",
        Strategy.REPLACE_PARTITIONS: f"A load would remove the rows of each day that it has in "
        f"`{integration.partition_by}`.",
        Strategy.UPSERT: f"A load would overwrite the rows that have the same {', '.join(integration.key)}.",
    }
    if before is integration.strategy:
        return f"`{'key' if integration.key else 'partition_by'}` has changed. {effects[before]}"
    return f"`insert_strategy` was {before}, and is now {integration.strategy}. {effects[integration.strategy]}"


def _sample(
    earlier: Integration, today: Integration, recent: Sequence[Delivery], history: Iterator[Delivery]
) -> list[Delivery]:
    """Return the last few deliveries, and the newest under each other pair of variants, which may be years old."""

    def variants_of(delivery: Delivery) -> tuple[object, ...]:
        uploaded = delivery.dated or delivery.uploaded
        return tuple(for_file(version, delivery.name, delivery.day, uploaded).layout for version in (earlier, today))

    sample = [delivery for delivery in recent if delivery.files[0].archived][:_RECENT_FILES]
    seen = set(map(variants_of, sample))
    for delivery in history if earlier.variants != today.variants else ():
        before, now = layouts = variants_of(delivery)
        if before != now and layouts not in seen and delivery.files[0].archived:
            seen.add(layouts)
            sample.append(delivery)
    return sample[: _RECENT_FILES + _MOST_OLDER_FILES]
