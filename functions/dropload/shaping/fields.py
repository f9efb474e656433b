"""The columns of an integration, as they are staged and as they reach its table."""

from collections.abc import Iterable

from dropload.config.file_days import DAY, has_day
from dropload.config.model import Config, Integration
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.plan import DELIVERY, LOADED_AT, SOURCE_FILE, SOURCE_LINE, Field
from dropload.core.scheme import ColumnType

LINEAGE = (
    Field(SOURCE_FILE, ColumnType.STRING),
    Field(SOURCE_LINE, ColumnType.INTEGER),
    Field(LOADED_AT, ColumnType.TIMESTAMP),
    Field(DELIVERY, ColumnType.STRING),
)
DAY_FIELD = Field(DAY, ColumnType.DATE)
TAG = Field("_dropload_delivery", ColumnType.STRING)  # in a replay's side tables, with or without lineage
REPLACED = "replaced"  # the value of a `replace_file` plan that lists the deliveries whose rows go


def added_fields(integration: Integration) -> tuple[Field, ...]:
    """Return the columns that dropload adds to those of the file."""
    day = (DAY_FIELD,) if has_day(integration) else ()
    lineage = LINEAGE if integration.lineage else ()
    tag = (TAG,) if integration.is_replayed else ()
    return day + lineage + tag


def input_fields(integration: Integration) -> tuple[Field, ...]:
    declared = tuple(
        Field(column.name, column.stored_type, column.required, column.description)
        for column in integration.layout.columns
    )
    return declared + added_fields(integration)


def is_private(config: Config, integration: Integration) -> bool:
    """Say whether no message may quote a cell, since the rows or those that they join have anonymized columns."""
    return any(source.layout.anonymize_key for source in (integration, *config.references_of(integration)))


def field_named(name: str, fields: Iterable[Field], where: str = "") -> Field:
    """Return the field with this name in any letter case, or raise ConfigError."""
    known = {field.name.lower(): field for field in fields}
    if name.lower() not in known:
        hint = did_you_mean(name, (field.name for field in known.values()))
        if name.lower() == DAY:
            hint = " It is added where 'file_name' has a date in braces, as in orders_{yyyyMMdd}.csv."
        raise ConfigError(f"There is no column '{name}'{where}.{hint}")
    return known[name.lower()]
