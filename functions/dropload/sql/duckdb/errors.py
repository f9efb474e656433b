"""How translated SQL fails with words of its own."""

import re

_MARK = "dropload says: "
_FAILED_CAST = re.compile(f"Conversion Error: Could not convert string '{_MARK}(.*)' to BOOL.*", re.DOTALL)
REFUSAL = " is not supported on DuckDB."


def fail(words: str, *details: str) -> str:
    """Write SQL that fails with this message.

    It fails by a cast, since DuckDB counts `error()` as volatile and so refuses it in a window's order or partition.
    """
    message = " || ".join((f"'{_MARK}{words}'", *details))
    return f"IF(CAST({message} AS BOOLEAN), NULL, NULL)"


def refuse(what: str) -> str:
    """Fail on a value for which BigQuery has an answer that the translation cannot give."""
    return fail(what + REFUSAL)


def own_words(message: str) -> str:
    """Return DuckDB's message, without the words about a cast if `fail` raised it."""
    return _FAILED_CAST.sub(r"\1", message)
