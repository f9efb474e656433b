"""Settings that name an environment variable in place of their value."""

import os

from dropload.core.errors import ConfigError


def secret(written: str) -> str:
    """Return the value of a setting that may be written `env:NAME`."""
    if not written.startswith("env:"):
        return written
    name = written.removeprefix("env:")
    if not os.environ.get(name):
        raise ConfigError(f"The environment variable {name} is not set.")
    return os.environ[name]
