"""Trying the drops in `Failed/` again."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from msgspec.structs import replace

from dropload.buckets.port import Bucket, ObjectVersion, PreconditionFailed, VersionNotFound
from dropload.config.matching import day_time_of, delta_logs_above, takers
from dropload.config.model import Config
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.results import Decision, Report
from dropload.pipeline.archive import names_beside
from dropload.pipeline.context import Deployment
from dropload.pipeline.failed import FailedDrop, FailedFolder, read_failed
from dropload.pipeline.run import run_pass
from dropload.pipeline.selection import Request
from dropload.state.drops import Drop, Part, Retry
from dropload.state.failures import forget_failure
from dropload.state.journal_store import read_journals

FORCED = "force"  # The history shows this as accepted, since a forced file is not held against the guards at all.


def retry_failed(
    deployment: Deployment,
    name: str | None = None,
    *,
    force: bool = False,
    decision: Decision | None = None,
    may_retry: Callable[[], bool] = lambda: True,
) -> Report:
    """Load the failed drops again: all of them, those of the named integration, or the named file.

    A paused integration's files are tried only when they are asked for, and a dismissed file only by its own name.
    `force` puts a late file with a day in its place, and lets one without a day overwrite newer rows. For one named
    file it also lifts the guards. `may_retry` is asked under the table's lease.
    """
    integrations, folder = deployment.config.integrations, read_failed(deployment)
    for record in folder.stale_records:
        forget_failure(deployment.bucket, record)
    if decision and force:
        decision = replace(decision, accepted=(FORCED,))
    names_file = name is not None and name not in integrations
    retry = Retry("", (), force, unguarded=force and names_file, decision=decision)
    candidates = [
        (failed, drop) for failed in folder.drops if (drop := _as_drop(deployment.config, folder, failed, retry))
    ]
    if name is None:
        drops = [
            drop for failed, drop in candidates if integrations[drop.integration].enabled and not failed.is_dismissed
        ]
    elif name in integrations:
        drops = [drop for failed, drop in candidates if drop.integration == name and not failed.is_dismissed]
    else:
        drops = _drops_named(name, candidates, deployment.config, only_one=force)
    drops = sorted(_with_delta_logs(deployment.bucket, drops), key=lambda drop: drop.place)
    return run_pass(deployment, request=Request(only=(), retried=drops, may_retry=may_retry, pulls=False))


def retry_mended(
    deployment: Deployment,
    failed: ObjectVersion,
    content: bytes,
    decision: Decision,
    may_retry: Callable[[], bool] = lambda: True,
) -> Report:
    """Put new bytes in the place of this version of a file in `Failed/`, and try it again.

    It keeps its name, its day and its place in the order. The original stays beside it. A kill leaves the failure
    with one content or the other, and a plain `retry` takes it from there.
    """
    bucket = deployment.bucket
    batches = (batch for journal in read_journals(bucket).values() for batch in journal.batches)
    if any(failed in staged.drop.files for batch in batches for staged in batch.drops):
        raise ConfigError(
            f"An earlier try of {failed.name} has not ended, so it was left as it is. The next run ends it."
        )
    original = next(name for name in names_beside(failed.name, ".original") if not bucket.find(name))
    try:
        bucket.copy(failed, original)
        bucket.put(failed.name, content, replacing=failed.version)
    except (VersionNotFound, PreconditionFailed):
        raise ConfigError(f"{failed.name} has changed meanwhile, so it was left as it is.") from None
    mending = f"A mended file was uploaded, and the original is kept as {original}."
    reason = f"{decision.reason} ({mending})" if decision.reason else mending
    return retry_failed(deployment, failed.name, decision=replace(decision, reason=reason), may_retry=may_retry)


def _with_delta_logs(bucket: Bucket, drops: Sequence[Drop]) -> Iterator[Drop]:
    """Yield the drops, each with the log of any Delta table that lies where it was dropped."""
    has_files = cache(lambda folder: next(bucket.under(folder), None) is not None)
    for drop in drops:
        yield replace(drop, delta_log=next(filter(has_files, delta_logs_above(drop.name)), None))


def _drops_named(
    name: str, candidates: Sequence[tuple[FailedDrop, Drop]], config: Config, *, only_one: bool
) -> list[Drop]:
    named = [(failed, drop) for failed, drop in candidates if failed.is_named(name)]
    if not named:
        known = [*config.integrations, *(drop.name for _, drop in candidates)]
        raise ConfigError(f"'{name}' is neither an integration nor a file in Failed/.{did_you_mean(name, known)}")
    # Many feeds use one name every day, and asking for today's file must not bring back those that were dismissed.
    drops = [drop for failed, drop in named if not failed.is_dismissed] or [drop for _, drop in named]
    if only_one and len(drops) > 1:
        listed = "".join(f"\n  {drop.files[0].name}" for drop in drops)
        raise ConfigError(f"Several files in Failed/ were dropped as '{name}'. Name the one to force:{listed}")
    return drops


def _as_drop(config: Config, folder: FailedFolder, failed: FailedDrop, retry: Retry) -> Drop | None:
    """Take the files as they are now, since they may have been mended in place, and match them afresh."""

    def parts_of(names: Sequence[tuple[str, str]]) -> tuple[Part, ...]:
        return tuple(Part(name, folder.stored[archived]) for name, archived in names if archived in folder.stored)

    failure = failed.failure
    matching = [integration.name for integration in takers(config.integrations.values(), failure.name)]
    if not matching or len(failed.files) < len(failure.parts):
        return None  # What is left of a drop must not pass for the whole.
    reports = tuple(folder.stored[report] for report in failure.reports if report in folder.stored)
    return Drop(
        integration=matching[0],
        rivals=tuple(matching[1:]),
        parts=parts_of(failure.parts),
        companions=parts_of(failure.companions),
        uploaded=failure.uploaded,
        dated=failure.dated,
        day_time=day_time_of(config.integrations[matching[0]], *(name for name, _ in failure.parts)),
        retry=replace(retry, record=failed.record, reports=reports),
    )
