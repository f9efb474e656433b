"""Logging. A line names tables, files and counts, and never a value from a file."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

LOGGER = logging.getLogger("dropload")


def log(level: int, message: str, **fields: object) -> None:
    """Log a message. A structured handler finds `fields` in the record's `fields`."""
    LOGGER.log(level, "%s", message, extra={"fields": fields})


@contextmanager
def logged_stage(stage: str, **fields: object) -> Iterator[None]:
    """Log a line as a stage begins and another as it ends, so that a killed run shows where it was."""
    subject = "".join(f" {name}={value}" for name, value in fields.items())
    log(logging.INFO, f"{stage} begins{subject}", event="stage", stage=stage, **fields)
    began, ending = time.monotonic(), "ends"
    try:
        yield
    except Exception as error:
        ending = f"stops with {type(error).__name__}"
        raise
    finally:
        seconds = round(time.monotonic() - began, 3)
        message = f"{stage} {ending} after {seconds} s{subject}"
        log(logging.INFO, message, event="stage", stage=stage, seconds=seconds, **fields)


def own_fault(error: BaseException) -> str:
    """Log dropload's own frames of an internal error, and say where it was.

    The error's text is left out, since it could quote a row or a secret.
    """
    frames = [
        f"{frame.f_globals['__name__']}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("dropload.")
    ]
    place = f" at {frames[-1]}" if frames else ""
    message = f"dropload itself failed with {type(error).__name__}{place}. Please report this."
    log(logging.ERROR, "\n  ".join([message, *frames]), event="internal-error")
    return message
