"""What each feature adds to the checks, the plans and the other features. Unused ones are not imported."""

from typing import TYPE_CHECKING

from dropload.config.model import Config, Integration
from dropload.core.plan import Plan, Table
from dropload.deadlines.calendar import check_expect
from dropload.pipeline.context import Deployment
from dropload.shaping import plan as shaping
from dropload.state.savepoints import Savepoints

if TYPE_CHECKING:
    from dropload.jobs.catalog import Library
    from dropload.shaping.change import Change


def check_config(config: Config) -> None:
    shaping.check_config(config)
    for integration in config.integrations.values():
        check_expect(integration)
    if config.uses_sources:
        from dropload.sources.checks import check_sources

        check_sources(config)
    if config.uses_jobs:
        from dropload.jobs.checks import check_jobs

        check_jobs(config, action_library(config))
    if config.application_names:
        from dropload.metrics.checks import check_applications

        check_applications(config)


def plan_for(config: Config, integration: Integration, table: Table, change: "Change | None" = None) -> Plan:
    plan = shaping.plan_for(config, integration, table)
    if change:
        plan = change.applied_to(plan)
    if config.application_names:
        from dropload.metrics.plans import with_metrics

        return with_metrics(config, integration, plan, change)
    return plan


def shown_integrations(config: Config) -> dict[str, Integration]:
    """Return the configured integrations, and those through which a connection's actions load."""
    if not config.uses_sources:
        return dict(config.integrations)
    from dropload.sources.genesys.tables import genesys_integrations

    return {**config.integrations, **genesys_integrations(config)}


def action_library(config: Config) -> "Library":
    from dropload.jobs.catalog import Library

    if not config.uses_sources:
        return Library()
    from dropload.sources.actions import shipped_procedures, task_actions

    return Library(task_actions(config), shipped_procedures(config))


def savepoints_of(deployment: Deployment) -> Savepoints:
    if not deployment.config.uses_sources:
        return Savepoints(deployment.bucket, deployment.clock)
    from dropload.sources.positions import SavepointsWithPositions

    return SavepointsWithPositions(deployment)
