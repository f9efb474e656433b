"""Telling the operators of a config that no run can use, with as much of it as can still be read."""

import logging
from dataclasses import replace

from dropload.app.wiring import deploy, deployment_for, local_state_folder, open_mailer, read_config
from dropload.config.load import salvage_config
from dropload.core.clock import Clock, real_clock
from dropload.core.errors import ConfigError, Outage
from dropload.core.logs import log
from dropload.pipeline.context import Deployment
from dropload.pipeline.notify.concerns import WRONG_CONFIG, wrong_config
from dropload.pipeline.notify.once import short_key
from dropload.pipeline.notify.send import tell


def deploy_or_tell(config_path: str, clock: Clock = real_clock) -> Deployment:
    """Call `deploy` for a run that nobody may be watching, and tell the operators once of each ConfigError."""
    try:
        return deploy(config_path, clock)
    except ConfigError as error:
        try:
            if deployment := _salvaged(config_path, clock):
                # Other notices wait for the whole config, which knows all who are to hear of them.
                tell(deployment, [wrong_config(str(error))], id_prefix=WRONG_CONFIG)
        except (ConfigError, Outage) as further:
            log(logging.WARNING, f"The operators could not be told that the config is wrong. {further}")
        raise


def _salvaged(config_path: str, clock: Clock) -> Deployment | None:
    try:
        written, folder = read_config(config_path)
    except ConfigError:
        return None
    # If the bucket is what is wrong, what was told is remembered on this machine.
    config = salvage_config(written, folder, str(local_state_folder() / f"told-{short_key(folder.locate('.'))}"))
    try:
        open_mailer(config)
    except ConfigError:
        config = replace(config, mail=None, notify=())
    return deployment_for(config, clock) if config.notify or config.alerts else None
