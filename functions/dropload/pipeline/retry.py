"""Trying the drops in `Failed/` again."""

from collections.abc import Sequence

from dropload.buckets.port import FAILED, Bucket
from dropload.config.matching import takers
from dropload.config.model import Config
from dropload.core.errors import ConfigError, did_you_mean
from dropload.core.parallel import in_parallel
from dropload.core.results import Report
from dropload.pipeline.context import Deployment
from dropload.pipeline.run import run_pass
from dropload.pipeline.selection import Request
from dropload.state.drops import Drop, Part, Retry
from dropload.state.failures import failure_ids, forget_failure, read_failure


def retry_failed(deployment: Deployment, name: str | None = None, *, force: bool = False) -> Report:
    """A paused integration's files are tried only when they are asked for by name.

    `force` lets older files overwrite newer rows. For one named file it also lifts the guards.
    """
    integrations = deployment.config.integrations
    drops = failed_drops(
        deployment.bucket, deployment.config, force=force, unguarded=force and name not in (None, *integrations)
    )
    if name is None:
        return _load_again(deployment, [drop for drop in drops if integrations[drop.integration].enabled])
    chosen = [drop for drop in drops if name in _names_of(drop)]
    if force and name not in integrations and len(chosen) > 1:
        listed = "".join(f"\n  {drop.files[0].name}" for drop in chosen)
        raise ConfigError(f"Several files in Failed/ were dropped as '{name}'. Name the one to force:{listed}")
    if not chosen and name not in integrations:
        known = [*integrations, *(drop.name for drop in drops)]
        raise ConfigError(f"'{name}' is neither an integration nor a file in Failed/.{did_you_mean(name, known)}")
    return _load_again(deployment, chosen)


def _load_again(deployment: Deployment, drops: list[Drop]) -> Report:
    return run_pass(deployment, request=Request(only=(), retried=drops, pulls=False))


def failed_drops(bucket: Bucket, config: Config, *, force: bool, unguarded: bool = False) -> list[Drop]:
    """The drops still in Failed/, as they are now (they may have been mended in place) and matched afresh."""
    drops = in_parallel(lambda record: _failed_drop(bucket, config, record, force, unguarded), failure_ids(bucket))
    # A name in Failed/ that was cleared by hand and used again has two records; the later one is right.
    latest = {drop.files[0].name: drop for drop in sorted(filter(None, drops), key=lambda drop: drop.place)}
    return sorted(latest.values(), key=lambda drop: drop.place)


def _failed_drop(bucket: Bucket, config: Config, record: str, force: bool, unguarded: bool) -> Drop | None:
    def found(names: Sequence[tuple[str, str]]) -> tuple[Part, ...]:
        return tuple(Part(name, stored) for name, archived in names if (stored := bucket.find(archived)))

    failure = read_failure(bucket, record)
    parts = found(failure.parts)
    if not parts:
        forget_failure(bucket, record)
        return None
    matching = [each.name for each in takers(config.integrations.values(), parts[0].name)]
    if not matching or len(parts) < len(failure.parts):
        return None  # what is left of a drop must not pass for the whole
    return Drop(
        integration=matching[0],
        rivals=tuple(matching[1:]),
        parts=parts,
        companions=found(failure.companions),
        uploaded=failure.uploaded,
        dated=failure.dated,
        retry=Retry(record, tuple(filter(None, map(bucket.find, failure.reports))), force, unguarded),
    )


def _names_of(drop: Drop) -> set[str]:
    archived = {stored.name for stored in drop.files}
    return {
        drop.integration,
        *(part.name for part in drop.parts),
        *archived,
        *(each.removeprefix(FAILED) for each in archived),
    }
