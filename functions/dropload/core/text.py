"""Phrases that emails, the terminal and the console share, and keeping users' text inert in them."""

import re
from collections.abc import Iterable
from unicodedata import category
from urllib.parse import quote, quote_plus

from dropload.core.problems import Problem

# Excel in much of Europe splits a line at semicolons, so what follows one can start a cell too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")
_END_SPACES = re.compile(r"(?<![^/])\s+|(?<!\s)\s+(?![^/])")
_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")  # Unicode's categories for controls, direction marks and line breaks
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelt with them
_LONGEST_QUOTATION = 400
_FROM_A_QUOTE = re.compile(r"[\"'`«»“„(].*")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    """Return the text with its line breaks, control characters and direction marks spelled out."""
    return _spelled_out(text, keep=_JOINERS)


def with_end_spaces(name: str) -> str:
    """Return a file's name on one line, with a ␣ for each space at an end of it or of one of its folders."""
    return _END_SPACES.sub(lambda spaces: "␣" * len(spaces[0]), one_line(name))


def printable(text: str) -> str:
    """Return the text as `one_line` does, but keep line breaks and tabs."""
    return "\r\n".join(_spelled_out(line, keep=_JOINERS + "\n\t") for line in text.split("\r\n"))


def _spelled_out(text: str, keep: str) -> str:
    if text.isprintable():
        return text
    return "".join(repr(char)[1:-1] if category(char) in _UNSEEN and char not in keep else char for char in text)


def place_of(problem: Problem) -> str:
    parts = [
        f"line {problem.line}" if problem.line else "",
        f"column {problem.column}" if problem.column else "",
        f'value "{problem.value}"' if problem.value is not None else "",
    ]
    place = one_line(", ".join(filter(None, parts)))
    return place[:1].upper() + place[1:]


def inert(cell: str) -> str:
    """Return the cell for a CSV file, so that no spreadsheet runs it as a formula and no terminal obeys it."""
    return printable(_FORMULA.sub(r"\1'", cell))


def redacted(message: str, secrets: Iterable[str], *, discreet: bool = False) -> str:
    """Return a service's words without any secrets that it repeats, and if `discreet` without all that it quotes."""
    spellings = {form for secret in secrets for form in (secret, quote(secret, safe=""), quote_plus(secret)) if form}
    for spelling in sorted(spellings, key=len, reverse=True):
        message = message.replace(spelling, "***")
    message = " ".join(message.split())
    if discreet:
        message = _FROM_A_QUOTE.sub("(the rest is not shown, as it may quote an anonymized value)", message)
    return message[:_LONGEST_QUOTATION].rstrip(". ") + "."
