"""Matching the keys of JSON rows to the declared columns, down the dotted paths that sources name."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dropload.reading.formats.json.members import Members
from dropload.reading.formats.json.outline import OPEN_OBJECT
from dropload.reading.rules.header import Names, fold, sources_of
from dropload.reading.scan import Indices


@dataclass(frozen=True)
class Key:
    """One key, in those of a block's rows that have it."""

    path: str
    members: Members
    group: Indices  # its members
    rows: Indices  # the row that each of these is in, ascending
    columns: list[int]  # that it is the source of
    leads_to: list[int]  # the columns whose source is inside it
    is_extra: bool


class Paths:
    def __init__(self, names: Names) -> None:
        self.names = names
        self._inside: dict[str, list[int]] = {}
        for index, column in enumerate(names.layout.columns):
            for source in () if column.from_path else sources_of(column):
                steps = source.split(".")
                for depth in range(1, len(steps)):
                    self._inside.setdefault(fold(".".join(steps[:depth])), []).append(index)

    def keys(
        self, members: Members, prefix: str = "", outer_rows: Indices | None = None, kept_whole: bool = False
    ) -> Iterator[Key]:
        """Yield the rows' own keys, and those of the objects that a source leads into. A key may itself hold dots."""
        for name, group in members.by_key():
            path = prefix + name
            rows = members.rows.take(group) if outer_rows is None else outer_rows.take(members.rows.take(group))
            columns, leads_to = self.names.columns_named(path), self._inside.get(fold(path), [])
            yield Key(path, members, group, rows, columns, leads_to, not (columns or leads_to or kept_whole))
            if leads_to and len(objects := np.flatnonzero(members.kinds_of(group) == OPEN_OBJECT)):
                inner = members.inside(group[objects])
                yield from self.keys(inner, f"{path}.", rows[objects], kept_whole or bool(columns))
