"""Everything that one run does, whether the function, a Cloud Run job or `dropload run` starts it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from dropload.app.features import action_library, savepoints_of
from dropload.config.model import Integration
from dropload.core.results import Report
from dropload.pipeline.context import UNLIMITED, Deployment, Limits
from dropload.pipeline.notify.concerns import fault
from dropload.pipeline.pull.port import PullSource
from dropload.pipeline.run import run_pass
from dropload.pipeline.selection import EVERYTHING, Request
from dropload.state.documents import DamagedState

if TYPE_CHECKING:
    from dropload.jobs.worker import Services


def run_once(deployment: Deployment, limits: Limits = UNLIMITED, only: Collection[str] | None = None) -> Report:
    """Load what is due and run the jobs that are; or load `only` these integrations, and what must come first.

    Raises ConfigError, or Outage if the bucket cannot be listed. Every other fault is in the report.
    """
    for name in only or ():
        deployment.config.integration(name)
    deployment = keeping_figures(deployment)
    report = _load_and_run_jobs(deployment, limits, only)
    report.add(refresh_figures(deployment, limits, report))
    return report


def keeping_figures(deployment: Deployment) -> Deployment:
    """Return a deployment that tells the metrics of each commit, so they know that dropload made the change."""
    if not deployment.config.application_names:
        return deployment
    from dropload.metrics.revisions import noting_writes

    return noting_writes(deployment)


def refresh_figures(deployment: Deployment, limits: Limits, done: Report) -> Report:
    """Recompute the aggregates that are out of step once this much is `done`, in the time that is left."""
    if not deployment.config.application_names:
        return Report()
    from dropload.metrics.refresh import refresh_after_loads

    return refresh_after_loads(deployment, limits, done)


def _load_and_run_jobs(deployment: Deployment, limits: Limits, only: Collection[str] | None) -> Report:
    if not deployment.config.uses_jobs:
        return load(deployment, limits, Request(only=only))
    from dropload.jobs.runner import run_with_jobs

    try:
        return run_with_jobs(deployment, limits, job_services(deployment), only)
    except DamagedState as error:
        return _load_without_jobs(deployment, limits, only, str(error))


def _load_without_jobs(deployment: Deployment, limits: Limits, only: Collection[str] | None, damage: str) -> Report:
    """Load what has no schedule, while damaged state hides what is due. Each `after_load` stays owed."""
    scheduled = [integration for integration in deployment.config.integrations.values() if integration.schedule]
    not_due = [integration.name for integration in scheduled] if only is None else []
    concern = fault(scheduled, "state is damaged", damage, "Until then no job runs, and nothing that has a schedule.")
    report = load(deployment, limits, Request(only=only, not_due=not_due, faults=[concern]))
    report.outages.append(damage)
    return report


def load(deployment: Deployment, limits: Limits = UNLIMITED, request: Request = EVERYTHING) -> Report:
    """Load the drops and pull the sources that are asked for."""
    config, report = deployment.config, Report()

    def source_for(integration: Integration) -> PullSource:
        from dropload.sources import pulling

        return pulling.source_for(config, integration)

    if config.application_names:
        from dropload.metrics.refresh import refresh_before_loads

        report.add(refresh_before_loads(deployment, limits))
    report.add(run_pass(keeping_figures(deployment), limits, request, source_for))
    return report


def job_services(deployment: Deployment) -> "Services":
    from dropload.jobs.worker import Services

    return Services(load, action_library(deployment.config), savepoints_of(deployment))
