"""The console behind Identity-Aware Proxy: `gunicorn --threads 8 'dropload.console.wsgi:create()'`."""

import os
from functools import partial

from flask import Flask

from dropload.app.wiring import deploy, deploy_without_mail
from dropload.console.app import create_app
from dropload.console.iap import KEYS_URL, IapGate, required
from dropload.console.site import Site
from dropload.console.worker import ActionStarter


def create(keys_url: str = KEYS_URL) -> Flask:
    """Build the application from the environment. Raises ConfigError, so that a wrong setting stops the server."""
    gate, config_path = IapGate(os.environ, keys_url), required(os.environ, "DROPLOAD_CONFIG")
    site = Site(partial(deploy_without_mail, config_path), config_path)
    worker = ActionStarter(partial(deploy, config_path), config_path) if gate.operators else None
    return create_app(site, gate=gate, worker=worker)
