"""Giving a column its real type, once files fill one that was STRING only because it had no value."""

import json
import re
from collections.abc import Callable, Sequence

import pyarrow as pa

from dropload.columns.arrays import matches
from dropload.core.scheme import Column, ColumnType
from dropload.core.text import one_line
from dropload.inference.decide import Choice
from dropload.inference.draft import Draft, FeedFile
from dropload.inference.follow_columns import declared_columns
from dropload.inference.follow_values import as_chosen, retype
from dropload.inference.propose import Proposal
from dropload.reading.checking import NUMBER_TYPES

_CODE = r"\s*(?:[-+]?0\d|\+\d).*"  # As a number, 04101 or +44 would lose its first character.


def mark_guesses(draft: Draft) -> None:
    """Write `guessed` on each new column that has had no value, so that `fix` may type it later."""
    for name in draft.guessed:
        draft.change_column(name, {"guessed": True})


def type_guessed_columns(
    draft: Draft, files: Sequence[FeedFile], look_at: Callable[[FeedFile], Proposal | None]
) -> None:
    """Give each column that is marked `guessed` the type of its latest values, if every file's values fit that."""
    for column in draft.integration.layout.columns:
        if not draft.entries()[column.name].get("guessed") or not _may_change(draft, column):
            continue
        filled = [file for file in files if draft.read(file).filled[column.name]]
        fresh = look_at(filled[-1]) if filled else None
        choice = declared_columns(draft.layout_of(filled[-1]), fresh).get(column.name) if fresh else None
        # A date pattern could rest on an assumed order of day and month.
        if not choice or choice.type is ColumnType.STRING or choice.patterns:
            continue
        if choice.type in NUMBER_TYPES and _has_codes(draft, filled, column.name):
            continue
        if kind := _retype_whole(draft, filled, column.name, choice):
            draft.changes.append(
                f"`{column.name}` becomes {kind}: STRING was only a guess, and {one_line(filled[-1].label)} has values."
            )


def _may_change(draft: Draft, column: Column) -> bool:
    """Say whether it is a plain STRING column that no other setting, such as a key or some SQL, relies on."""
    others = json.dumps({name: value for name, value in draft.settings.items() if name not in ("scheme", "file_name")})
    is_named = re.search(rf"\b{re.escape(column.name)}\b", others, re.IGNORECASE)
    return column.type is ColumnType.STRING and not (column.anonymize or is_named)


def _has_codes(draft: Draft, files: Sequence[FeedFile], name: str) -> bool:
    found = []

    def see(batch: pa.RecordBatch) -> None:
        found.append(bool(matches(batch.column(name), _CODE).any()))

    for file in files:
        draft.read_under(draft.layout_of(file), file, see)
    return any(found)


def _retype_whole(draft: Draft, files: Sequence[FeedFile], name: str, choice: Choice) -> ColumnType | None:
    """Return the column's new type, if there is one under which no file loses a row or a value."""

    def outcomes() -> list[tuple[bool, int, int]]:
        return [(reading.loads, reading.rows, reading.filled[name]) for reading in map(draft.read, files)]

    before, take_back = outcomes(), draft.checkpoint()
    for kind in (choice.type, ColumnType.NUMERIC) if choice.type is ColumnType.INTEGER else (choice.type,):
        if retype(draft, name, as_chosen(choice) | {"type": kind.value, "guessed": None}) and outcomes() == before:
            return kind
        take_back()
    return None
