"""The pages about jobs and `after_load` actions: how each stands, and its runs."""

from collections.abc import Iterator
from itertools import islice

from flask import Blueprint, abort, render_template, request

from dropload.app.features import savepoints_of
from dropload.console.file_lists import local_statuses
from dropload.console.site import Site, current_site
from dropload.jobs.settings import Job, jobs_of
from dropload.state.history import Record

_RUNS_ON_A_PAGE = 25

pages = Blueprint("jobs", __name__)


@pages.get("/jobs")
def jobs() -> str:
    site = current_site()
    deployment = site.deployment
    statuses = local_statuses(deployment)
    by_name = statuses.jobs.by_job_name() if statuses.jobs else {}
    have_run = [job for name, job in jobs_of(deployment.config).items() if name in by_name and by_name[name].last_run]
    return render_template(
        "jobs.html",
        statuses=statuses,
        jobs=by_name,
        is_unreadable=deployment.config.uses_jobs and not statuses.jobs,
        runs=list(islice(_runs(site, have_run), _RUNS_ON_A_PAGE)),
        savepoints=savepoints_of(deployment).list(),
    )


@pages.get("/jobs/<name>")
def job(name: str) -> str:
    site, after = current_site(), request.args.get("after", "")
    found = jobs_of(site.deployment.config).get(name)
    if not found:
        abort(404, "The config has no such job.")
    statuses = local_statuses(site.deployment)
    runs = list(islice(_runs(site, [found], after), _RUNS_ON_A_PAGE + 1))
    return render_template(
        "job.html",
        job=found,
        status=statuses.jobs.by_job_name()[name] if statuses.jobs else None,
        problems=statuses.job_problems().get(name, statuses.problems),
        runs=runs[:_RUNS_ON_A_PAGE],
        after=after,
        older=runs[_RUNS_ON_A_PAGE - 1].id if len(runs) > _RUNS_ON_A_PAGE else None,
    )


def _runs(site: Site, of: list[Job], after: str = "") -> Iterator[Record]:
    """Yield the jobs' runs, newest first. Those of an `after_load` lie among its integration's loads."""
    names, owners = {job.name for job in of}, {job.owner for job in of}
    return (record for record in site.records(owners, after) if record.job and record.job.job in names)
