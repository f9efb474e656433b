"""What to do about one finalized object."""

from functools import partial
from http import HTTPStatus

from dropload.app.run import load
from dropload.app.wiring import deployment_for, load_config
from dropload.buckets.cloud import as_folder
from dropload.buckets.port import OWN_FOLDERS
from dropload.config.companions import is_companion_of
from dropload.config.matching import is_marker_of, is_temporary, takers
from dropload.config.model import Config
from dropload.core.errors import ConfigError, Outage
from dropload.pipeline.selection import Request
from dropload.serverless.runs import Answer, broken, config_path, run

_IGNORED = Answer(HTTPStatus.OK, {})

# Most events are for dropload's own writes. Knowing their folders, an instance answers those without a call.
_own_folders: set[str] = set()


def uploaded(bucket: str, key: str) -> Answer:
    address = f"gs://{bucket}/{key}"
    if address.startswith(tuple(_own_folders)):
        return _IGNORED
    try:
        config = load_config(config_path())
        root = _root(config.bucket)
        _own_folders.update(root + folder for folder in OWN_FOLDERS)
        name = address.removeprefix(root)
        wanted = _woken_by(config, name) if address.startswith(root) and not name.startswith(OWN_FOLDERS) else set()
        if not wanted:
            return _IGNORED
        deployment = deployment_for(config)
        if deployment.bucket.find(name) is None:  # the pass for an earlier event took it
            return _IGNORED
    except (ConfigError, Outage) as error:
        return broken(error)
    request = Request(only=wanted, not_due=_keeping_their_own_time(config), pulls=False)
    # The run that has the table may have listed the bucket before this file came.
    return run(lambda: deployment, partial(load, request=request), when_busy=HTTPStatus.TOO_MANY_REQUESTS)


def _root(place: str) -> str:
    scheme, _, address = place.partition("://")
    bucket, _, prefix = address.partition("/")
    return f"{scheme}://{bucket}/{as_folder(prefix)}"


def _woken_by(config: Config, name: str) -> set[str]:
    integrations = config.integrations.values()
    woken = [integration for integration in integrations if is_marker_of(integration, name.rpartition("/")[2])]
    woken += [integration for integration in integrations if is_companion_of(integration, name)]
    if not woken and not is_temporary(name):
        woken = [integration for integration in takers(integrations, name) if not integration.wait_for]
    return {integration.name for integration in woken if integration.enabled} - _keeping_their_own_time(config)


def _keeping_their_own_time(config: Config) -> set[str]:
    return {name for name, integration in config.integrations.items() if integration.schedule or integration.load_once}
