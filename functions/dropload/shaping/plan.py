"""The plan of an integration's commits. Plain appends and replaces are planned without the slow import of sqlglot."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from dropload.columns.codes import ValueCode
from dropload.config.columns import DATED_TYPES
from dropload.config.companions import check_companion_template
from dropload.config.model import Config, Integration, Strategy
from dropload.core.errors import ConfigError, at_setting
from dropload.core.plan import DELIVERY, Check, Field, Plan, Table, TableSpec, Value
from dropload.core.scheme import ColumnType
from dropload.shaping.codes import GuardCode, ShapingCode
from dropload.shaping.days import OUT_OF_ORDER
from dropload.shaping.fields import REPLACED, field_named, input_fields, is_private
from dropload.shaping.staged import HAS_EMPTY_DROP
from dropload.sql.plain import delete_all, insert_staged

PASSED = Check("SELECT '' AS answer", "passed", "The rows were only checked.")
_OF_TYPED_ROWS = (ShapingCode.CHECK_FAILED, ValueCode.MISSING_VALUE)
_NO_ORDER = (ColumnType.JSON, ColumnType.STRING_ARRAY)
_NO_KEYS = (ColumnType.FLOAT, *_NO_ORDER)


def check_config(config: Config) -> None:
    for integration in _references_first(config):
        _check_syntax(integration)
        _check_deletions(integration)
        with at_setting(f"integrations.{integration.name}.control.file"):
            check_companion_template(integration)
        if integration.layout.columns:  # else its source names them, and they are checked with the plan
            _check_columns(integration, output_fields(config, integration))
            if integration.checks or integration.delete_when:
                plan_for(config, integration, integration.table)  # This types them.
        if integration.order_by:
            _refuse_replaced_rivals(config, integration)


def output_fields(config: Config, integration: Integration) -> tuple[Field, ...]:
    """Return the columns of the integration's table, in order."""
    if not integration.shaping:
        return input_fields(integration)
    from dropload.shaping.shape import shape_of

    return shape_of(config, integration).fields


def plan_for(config: Config, integration: Integration, table: Table) -> Plan:
    """Plan a commit into the table. Raises ConfigError where a source's columns do not suit the settings."""
    fields = output_fields(config, integration)
    _check_columns(integration, fields)
    target = TableSpec(
        table=table,
        fields=fields,
        partition_by=field_named(integration.partition_by, fields).name if integration.partition_by else None,
        owner=integration.name,
        exclusive=integration.use_file_name_as_table,
        cluster_by=tuple(field_named(name, fields).name for name in _clustered_by(integration, fields)),
        reloadable=integration.source is None,
    )
    plan = Plan(target=target, staged=input_fields(integration), private=is_private(config, integration))
    is_plain = not (integration.shaping or integration.checks)
    if is_plain and integration.strategy in (Strategy.APPEND, Strategy.REPLACE):
        return replace(plan, steps=_plain_steps(target, integration.strategy))
    from dropload.shaping.change import change_for

    return change_for(config, integration, table).applied_to(plan)


def reads_clock(config: Config, integration: Integration) -> bool:
    """Say whether the same file could give other rows on another day."""
    if not (integration.shaping.derive or integration.shaping.filter):
        return False
    from dropload.shaping import expressions
    from dropload.shaping.shape import shape_of

    return expressions.reads_clock(shape_of(config, integration).rows)


def without_guards(plan: Plan) -> Plan:
    guards = {*GuardCode, OUT_OF_ORDER}
    return replace(
        plan, steps=tuple(step for step in plan.steps if not (isinstance(step, Check) and step.code in guards))
    )


def replacing_deliveries(plan: Plan, ids: Sequence[str]) -> Plan:
    """Tell a `replace_file` plan which deliveries' rows to delete."""
    replaced = Value(REPLACED, ColumnType.STRING, f"SELECT '{','.join(ids)}'")
    return replace(plan, values=tuple(replaced if value.name == REPLACED else value for value in plan.values))


def with_empty_drop(plan: Plan) -> Plan:
    """Tell the plan's `checks` that one of its drops has no rows, which the staged rows cannot show."""
    told = Value(HAS_EMPTY_DROP, ColumnType.BOOLEAN, "SELECT TRUE")
    return replace(plan, values=tuple(told if value.name == told.name else value for value in plan.values))


def only_checks(plan: Plan) -> Plan | None:
    """Return a plan that only runs the plan's `checks`, if it has any. Rows that pass are refused with PASSED."""
    checks = [step for step in plan.steps if isinstance(step, Check) and step.code in _OF_TYPED_ROWS]
    if not checks:
        return None
    values = tuple(value for value in plan.values if value.name == HAS_EMPTY_DROP)
    return replace(plan, steps=(*checks, PASSED), values=values, counts=None, others=())


def _clustered_by(integration: Integration, fields: Sequence[Field]) -> tuple[str, ...]:
    if integration.cluster_by is not None:
        return integration.cluster_by
    # A wildcard query fails over a family of tables of which only the newer ones are clustered.
    if not integration.has_one_table:
        return ()
    # By the delivery, `replace_file` and `undo` find one file's rows without being billed for the whole table.
    return (*integration.key, *(field.name for field in fields if field.name == DELIVERY))


def _plain_steps(target: TableSpec, strategy: Strategy) -> tuple[str, ...]:
    insert = insert_staged(target)
    if strategy is Strategy.REPLACE:
        return delete_all(target.table), insert
    return (insert,) if any(field.type.staged is not field.type for field in target.fields) else ()


def _references_first(config: Config) -> list[Integration]:
    needs = {name: _references(config, integration) for name, integration in config.integrations.items()}
    try:
        return [config.integrations[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        circle = error.args[1][::-1]
        raise ConfigError(
            f"integrations.{circle[0]}.join: The joins form a cycle, so none can load first: {' > '.join(circle)}."
        ) from None


def _references(config: Config, integration: Integration) -> list[str]:
    for number, join in enumerate(integration.shaping.joins):
        with at_setting(f"integrations.{integration.name}.join.{number}"):
            reference = config.integration(join.reference)
            if not reference.has_one_table:
                raise ConfigError(f"'{reference.name}' loads into many tables, so there is no one table to look in.")
            if not reference.layout.columns:
                raise ConfigError(f"Give '{reference.name}' a 'scheme', so that its columns are known.")
            if reference is not integration and integration.has_one_table and reference.table == integration.table:
                raise ConfigError(f"'{reference.name}' loads into this integration's own table, which is a cycle.")
    return [join.reference for join in integration.shaping.joins]


def _refuse_replaced_rivals(config: Config, integration: Integration) -> None:
    for other in config.integrations.values():
        if other.strategy is Strategy.REPLACE_FILE and other.table == integration.table:
            raise ConfigError(
                f"integrations.{integration.name}.order_by: '{other.name}' loads the same table under 'replace_file', "
                "so a row could lose to one that is then taken away. Load both under 'upsert'."
            )


def _check_syntax(integration: Integration) -> None:
    """Parse every expression, also a layout's conditions that this integration does not use and lacks columns for."""
    shaping = integration.shaping
    texts = {f"conditions.{name}": text for name, text in shaping.conditions.items()}
    texts |= {f"derive.{name}": text for name, text in shaping.derive.items()}
    texts |= {f"checks.{name}": text for name, text in integration.checks.items()}
    conditions = {"filter": shaping.filter, "delete_when": integration.delete_when}
    for setting, text in (texts | {name: text for name, text in conditions.items() if text}).items():
        from dropload.shaping.expressions import parse_expression

        with at_setting(f"integrations.{integration.name}.{setting}"):
            parse_expression(text, over_rows=setting.startswith("checks."))


def _check_deletions(integration: Integration) -> None:
    with at_setting(f"integrations.{integration.name}.delete_when"):
        if integration.delete_when and integration.strategy is not Strategy.UPSERT:
            raise ConfigError("It deletes rows by their 'key', so 'insert_strategy' must be 'upsert'.")
        if integration.delete_when and integration.order_by:
            raise ConfigError(
                "It cannot be used with 'order_by', since an older row that came late would bring a deleted key back. "
                "Remove 'order_by', and have the changes sent in order."
            )


def _check_columns(integration: Integration, fields: tuple[Field, ...]) -> None:
    path, where = f"integrations.{integration.name}", " in the table"
    if integration.shaping.keep:
        where += " after 'keep'"
    with at_setting(f"{path}.partition_by"):
        if (
            integration.partition_by
            and (field := field_named(integration.partition_by, fields, where)).type not in DATED_TYPES
        ):
            raise ConfigError(f"'{field.name}' is {field.type}. Name a DATE or TIMESTAMP column.")
    with at_setting(f"{path}.order_by"):
        if integration.order_by and (field := field_named(integration.order_by, fields, where)).type in _NO_ORDER:
            raise ConfigError(f"'{field.name}' is {field.type}, which has no order. Choose another column.")
    with at_setting(f"{path}.cluster_by"):
        for field in (field_named(name, fields, where) for name in integration.cluster_by or ()):
            if field.type in _NO_KEYS:
                raise ConfigError(f"'{field.name}' is {field.type}, by which BigQuery cannot cluster.")
    with at_setting(f"{path}.key"):
        for key in (field_named(name, fields, where) for name in integration.key):
            if key.type in _NO_KEYS:
                raise ConfigError(f"'{key.name}' is {key.type}, which cannot be matched exactly. Choose another key.")
