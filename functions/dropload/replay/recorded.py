"""The settings that each delivery was loaded under, and which of its values would come out differently today."""

from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from dropload.config.integrations import as_it_was
from dropload.config.model import Integration, Shaping, Strategy
from dropload.core.errors import ConfigError
from dropload.core.plan import Table
from dropload.core.scheme import READER_VERSION
from dropload.guards.anonymize_key import key_print_of
from dropload.pipeline.context import Context
from dropload.pipeline.record import basis_of, settings_hash
from dropload.replay.codes import ReplayCode
from dropload.replay.refusals import refusal
from dropload.shaping.expressions import parse_expression, reads_clock
from dropload.shaping.fields import DAY_FIELD, LINEAGE
from dropload.sql.signatures import CLOCK_FUNCTIONS
from dropload.state.deliveries import Basis, Delivery
from dropload.state.delivery_log import Settings

OVERWRITING = (Strategy.UPSERT, Strategy.REPLACE_PARTITIONS)
"""The strategies under which a delivery displaces rows by their key or their day."""


@dataclass(frozen=True)
class Drift:
    """What has changed since a delivery was loaded, apart from its settings.

    A column is stable if the file would give it the same values again.
    """

    integration: Integration
    references_changed: bool
    key_changed: bool

    @cached_property
    def causes(self) -> list[str]:
        return [*self.causes_outside_config, *(["'anonymize_key' is another"] if self.key_changed else [])]

    @cached_property
    def causes_outside_config(self) -> list[str]:
        causes = ["the reference data has changed"] if self.references_changed else []
        shaping = self.integration.shaping
        if any(map(self._reads_clock, filter(None, (*shaping.derive.values(), shaping.filter)))):
            causes.append("an expression reads the clock")
        return causes

    def is_stable(self, column: str) -> bool:
        name = column.lower()
        if name in self._expressions:
            return self._is_stable_expression(self._expressions[name])
        for declared in self.integration.layout.columns:
            if declared.name.lower() == name:
                return not (declared.anonymize and self.key_changed)
        return any(field.name == name for field in (*LINEAGE, DAY_FIELD)) or self._has_stable_joins

    @cached_property
    def keeps_same_rows(self) -> bool:
        """Whether its filter and inner joins would let the same rows through again."""
        shaping = self.integration.shaping
        if shaping.filter and not self._is_stable_expression(shaping.filter):
            return False
        return self._has_stable_joins or not any(join.inner for join in shaping.joins)

    @cached_property
    def has_stable_keys(self) -> bool:
        """Whether the columns by which it overwrites rows are stable."""
        integration = self.integration
        if integration.strategy is Strategy.REPLACE_PARTITIONS:
            return self.is_stable(integration.partition_by or "")
        return all(map(self.is_stable, filter(None, (*integration.key, integration.order_by))))

    @property
    def overwrites_same_rows(self) -> bool:
        return self.keeps_same_rows and self.has_stable_keys

    @cached_property
    def file_values_only(self) -> Integration:
        """The integration without the steps that are not stable. It may let more rows through than were loaded."""
        shaping = self.integration.shaping
        if not self.causes:
            return self.integration
        stable = Shaping(
            joins=shaping.joins if self._has_stable_joins else (),
            conditions={name: text for name, text in shaping.conditions.items() if self.is_stable(name)},
            derive={name: text for name, text in shaping.derive.items() if self.is_stable(name)},
            filter=shaping.filter if shaping.filter and self._is_stable_expression(shaping.filter) else None,
            keep=shaping.keep and tuple(filter(self.is_stable, shaping.keep)),
        )
        return replace(self.integration, shaping=stable)

    @cached_property
    def _has_stable_joins(self) -> bool:
        return not (self.integration.shaping.joins and (self.references_changed or self.key_changed))

    @cached_property
    def _expressions(self) -> dict[str, str]:
        shaping = self.integration.shaping
        return {name.lower(): text for name, text in (*shaping.conditions.items(), *shaping.derive.items())}

    def _is_stable_expression(self, text: str) -> bool:
        return not self._reads_clock(text) and all(map(self.is_stable, _names_in(text)))

    def _reads_clock(self, text: str) -> bool:
        names = _names_in(text)
        if reads_clock(parse_expression(text)) or any(name.upper() in CLOCK_FUNCTIONS for name in names):
            return True
        return any(self._reads_clock(self._expressions[name]) for name in names if name in self._expressions)


class RecordedSettings:
    """Turns the settings in one table's log back into integrations."""

    def __init__(self, context: Context, table: Table, settings: Settings, writers: list[Integration]) -> None:
        self._context, self._table, self._settings, self._writers = context, table, settings, writers
        self._integrations: dict[object, Integration] = {}
        self._bases: dict[str, Basis | None] = {}
        self._drifts: dict[object, Drift] = {}

    def writer_of(self, delivery: Delivery) -> Integration | None:
        """Return today's integration of that name, or else any that loads the table."""
        same_name = (writer for writer in self._writers if writer.name == delivery.integration)
        return next(same_name, self._writers[0] if self._writers else None)

    def as_loaded(self, delivery: Delivery) -> Integration:
        """Return the delivery's integration under its recorded settings, or under today's if those are unknown."""
        key = delivery.integration, delivery.basis.settings, delivery.strategy, delivery.basis.reader
        if key not in self._integrations:
            integration = self.under(delivery, delivery.basis.settings)
            if integration.strategy is not delivery.strategy and delivery.strategy not in OVERWRITING:
                # A reload may give a new strategy to a replaced file without reading it.
                lineage = integration.lineage or delivery.strategy is Strategy.REPLACE_FILE
                integration = replace(integration, strategy=delivery.strategy, key=(), order_by=None, lineage=lineage)
            if delivery.basis.reader != READER_VERSION:
                integration = replace(integration, layout=replace(integration.layout, has_loaded=True))
            self._integrations[key] = integration
        return self._integrations[key]

    def under(self, delivery: Delivery, settings: str) -> Integration:
        """Return the delivery's integration under the settings that have this hash, or today's if it is empty."""
        today = self.writer_of(delivery)
        if today and settings in ("", settings_hash(today)):
            return today
        if settings not in self._settings:
            raise refusal(
                ReplayCode.NOT_REPLAYABLE,
                f"The settings that {delivery.label} was loaded under are not known.",
                f"Put '{delivery.integration}' back into the config as it was, with 'enabled' false if you like.",
            )
        try:
            return as_it_was(delivery.integration, self._table, self._settings[settings], self._context.config, today)
        except ConfigError as error:
            raise refusal(
                ReplayCode.FILE_INVALID,
                f"{delivery.label} can no longer be read under the settings that it was loaded with. {error}",
                "Put back what those settings need.",
            ) from None

    def basis_today(self, integration: Integration) -> Basis | None:
        """Return what the integration would make rows from now, or None if a reference has left the config."""
        settings = settings_hash(integration)
        if settings not in self._bases:
            try:
                self._bases[settings] = basis_of(self._context, integration)
            except ConfigError:
                self._bases[settings] = None
        return self._bases[settings]

    def drift_of(self, delivery: Delivery) -> Drift:
        key = delivery.integration, delivery.basis, delivery.strategy
        if key not in self._drifts:
            integration, recorded = self.as_loaded(delivery), delivery.basis
            today = self.basis_today(integration)
            self._drifts[key] = Drift(
                integration,
                references_changed=today is None or today.references != recorded.references,
                key_changed=bool(recorded.settings) and key_print_of([integration]) != recorded.anonymize_key,
            )
        return self._drifts[key]


def _names_in(text: str) -> set[str]:
    return {column.name.lower() for column in parse_expression(text).find_all(exp.Column)}
