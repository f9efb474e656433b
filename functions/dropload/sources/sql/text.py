"""A user's SQL, of which only :start_ts and :end_ts are parameters. It is cut at its tokens and never reformatted."""

import re
from typing import NamedTuple

WINDOW_NAMES = ("start_ts", "end_ts")

_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_PARAMETER = r"(?<!\w):(?:start_ts|end_ts)\b"
_PIECES = re.compile(rf"{_QUOTED}|{_COMMENT}|::|(?P<bound>{_PARAMETER})|:", re.DOTALL)
_TOKENS = re.compile(
    rf"(?P<comment>{_COMMENT})|{_QUOTED}|\[[\w ]+\]|::|{_PARAMETER}|[\w@#$]+|->>?|[<>!=]+|&&|\S", re.DOTALL
)
_EVERY_ROW = "LIMIT 18446744073709551615"


class Token(NamedTuple):
    text: str  # in upper case
    start: int
    end: int
    depth: int  # of brackets and CASE around it
    is_name: bool  # it follows a dot, so it is no keyword


class Subquery(NamedTuple):
    """A query, cut so that `body` may stand in the FROM of a statement that lies between the other two."""

    before: str
    body: str
    after: str


def tokens_of(sql: str) -> list[Token]:
    """Split SQL into tokens, leaving out comments and the semicolons at either end."""
    tokens: list[Token] = []
    closers: list[str] = []
    for found in _TOKENS.finditer(sql):
        text, is_name = found[0].upper(), bool(tokens) and tokens[-1].text == "."
        if found["comment"] or (text == ";" and not tokens):
            continue
        if closers and text == closers[-1] and not is_name:
            closers.pop()
        tokens.append(Token(text, *found.span(), len(closers), is_name))
        if text == "(" or (text == "CASE" and not is_name):
            closers.append(")" if text == "(" else "END")
    while tokens and tokens[-1].text == ";":
        tokens.pop()
    return tokens


def window_names(sql: str) -> set[str]:
    return {piece["bound"][1:] for piece in _PIECES.finditer(sql) if piece["bound"]}


def names_window(sql: str) -> bool:
    return bool(window_names(sql))


def for_sqlalchemy(sql: str) -> str:
    """Escape colons that mark no parameter, as in '12:30' and x::int, and cut what follows the last word."""
    tokens = tokens_of(sql)
    return _PIECES.sub(
        lambda piece: piece["bound"] or piece[0].replace(":", r"\:"), sql[: tokens[-1].end if tokens else 0]
    )


def as_subquery(sql: str, dialect: str, *, keep_order: bool = False) -> Subquery:
    """Split a query into what can be a subquery and what must stay outside it.

    SQL Server and Hive take no WITH in a subquery. SQL Server takes no OPTION or bare ORDER BY there either.
    """
    outer = [token for token in tokens_of(sql) if not token.depth and not token.is_name]
    first = _main_query(outer)
    before, outer = sql[outer[0].start : outer[first].start], outer[first:]
    starts = {token.text: token.start for token in outer}
    end, after = tokens_of(sql)[-1].end, ""
    if dialect == "mssql":
        if "OPTION" in starts:
            end, after = starts["OPTION"], sql[starts["OPTION"] : end]
        if "ORDER" in starts and starts.keys().isdisjoint({"TOP", "OFFSET"}):
            end = starts["ORDER"]
    body = sql[outer[0].start : end]
    # MariaDB ignores the order of a subquery that has no limit.
    if keep_order and "ORDER" in starts and starts.keys().isdisjoint({"LIMIT", "OFFSET", "FETCH"}):
        body = f"{body} {_EVERY_ROW}"
    return Subquery(before, body, after)


def _main_query(outer: list[Token]) -> int:
    """Return the position of the first token after the WITH clause."""
    if outer[0].text != "WITH":
        return 0
    for place, token in enumerate(outer):
        if token.text == "SELECT" or (token.text == "(" and outer[place - 1].text == ")"):
            return place
    return 0
