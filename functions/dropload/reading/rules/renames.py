"""What may have become of a declared column that a file lacks, and the remedy that loses none of its values."""

import json
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from dropload.core.problems import Message, column_edit
from dropload.core.scheme import Column
from dropload.reading.verdict import listed, shortened

_ALIKE = 0.7
_IF_OPTIONAL = Message(
    for_operator="If files may lack it, set `may_be_absent` to true for this column.",
    edits=column_edit("may_be_absent", True),
)


def most_alike(name: str, others: Iterable[str]) -> str | None:
    """Return the one of the other names that is spelt most like this one, if any is near."""
    by_spelling = {_spelling(other): other for other in others}
    close = get_close_matches(_spelling(name), by_spelling, n=1, cutoff=_ALIKE)
    return by_spelling[close[0]] if close else None


def _spelling(name: str) -> str:
    return "".join(filter(str.isalnum, shortened(name).casefold()))


def if_renamed(column: Column, new_name: str) -> Message:
    """Return the remedy for a likely rename. It keeps the old names, which earlier files need for a reload."""
    sources = [column.source, *column.other_sources, new_name]
    return Message(
        for_operator=f"It may have been renamed '{shortened(new_name)}'. If so, set `source` to "
        f"{json.dumps(sources, ensure_ascii=False)} for this column, or let `dropload fix` do that.",
        edits=column_edit("source", sources),
    )


def if_missing(column: Column, undeclared: Sequence[str], *, is_secret: bool) -> Message:
    """Return the remedy where no one name is likely. Any undeclared column may now hold this one's values."""
    if not undeclared:
        return Message() if column.needs_value or column.may_be_absent else _IF_OPTIONAL
    names = "" if is_secret else f" ({listed(repr(shortened(name)) for name in undeclared)})"
    return Message(
        for_operator=f"A column that is not declared{names} may have taken its place. If so, add that name to this "
        "column's `source`, beside the old one. `dropload fix` compares the file with earlier ones to find out."
    )
