"""The faults that every layer shares. Problems in a user's file are data, not exceptions: see `problems`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ConfigError(Exception):
    """The config or the command line is wrong. Nothing is moved; the message says how to mend it."""

    def __init__(self, reason: str, *, path: tuple[str, ...] = ()) -> None:
        super().__init__(": ".join((*path, reason)))
        self.reason = reason
        self.path = path  # The settings that it is about, the outermost first, where `at_setting` has told.


class Outage(Exception):
    """A service failed or refused access. It is not the file's fault, and the call may have taken effect."""


class QueryError(Exception):
    """The warehouse rejected the SQL. The message is the warehouse's own."""


class SqlSyntaxError(QueryError):
    """The SQL cannot be parsed from some place on."""

    def __init__(self, near: str, line: int, column: int) -> None:
        self.cause = f"Syntax error near '{near}'"
        super().__init__(f"{self.cause} at line {line}, column {column}.")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence to append to a message about an unknown name, or "" when no name is close."""
    by_folded = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


@contextmanager
def at_setting(path: str) -> Iterator[None]:
    """Prefix any config error raised inside with the path of the setting."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(error.reason, path=(path, *error.path)) from None


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional part into advice."""
    try:
        yield
    except ImportError as error:
        raise ConfigError(
            f"{purpose} needs dropload's '{extra}' extra ({error}). In a checkout: pip install '.[{extra}]'"
        ) from None
