"""What each name in a statement stands for.

Every column is written out under its relation's made-up alias, so DuckDB's own rules for names never come into play.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from dropload.core.errors import did_you_mean
from dropload.sql.coercion import Mistyped
from dropload.sql.datatypes import JSON, Struct, Type
from dropload.sql.duckdb.json import member
from dropload.sql.duckdb.text import Sql, apply, fields, quoted, string, struct
from dropload.sql.typed import field_type

Catalog = Callable[[Sequence[str]], Mapping[str, str]]
"""DuckDB's type for each column of the table whose name has these parts."""

TableNames = Callable[[str], Sequence[str]]
"""The tables of a dataset, or of the default one for an empty name."""


class SqlColumn(NamedTuple):
    name: str  # empty if it has none
    value: Sql
    literal: exp.Expr | None = None  # which can still take another type, in a UNION or an INSERT
    hidden: bool = False  # from `*`


@dataclass(frozen=True)
class _Columns:
    columns: Sequence[SqlColumn] = ()

    @cached_property
    def _places(self) -> Mapping[str, list[int]]:
        places = defaultdict(list)
        for place, column in enumerate(self.columns):
            places[column.name.lower()].append(place)
        return places

    def place_of(self, name: str) -> int | None:
        places = self._places.get(name.lower(), [])
        if len({self.columns[place].value for place in places}) > 1:
            raise Mistyped(f"The column name {name} is ambiguous.")
        return places[0] if places else None

    def column(self, name: str) -> SqlColumn | None:
        return None if (place := self.place_of(name)) is None else self.columns[place]


@dataclass(frozen=True)
class Range(_Columns):
    """What a table's alias stands for."""

    value: Sql | None = None  # where each row is one value, as from UNNEST
    later: str = ""  # for a stored table, the SQL that selects any columns added later

    @property
    def row(self) -> Sql:
        return self.value or row_of([column for column in self.columns if not column.hidden])


@dataclass(frozen=True)
class VisibleNames(_Columns):
    """The columns and table aliases that one FROM clause or SELECT list makes visible."""

    ranges: Mapping[str, Range] = field(default_factory=dict)  # by lower-case alias


class Query(NamedTuple):
    sql: str
    columns: Sequence[SqlColumn]  # each value is the column's name in `sql`
    of_values: bool = False  # as from SELECT AS STRUCT

    def columns_as(self, alias: str) -> list[SqlColumn]:
        return [SqlColumn(column.name, Sql(f"{alias}.{column.value}", column.value.type)) for column in self.columns]


class TempFunction(NamedTuple):
    """A function that the script made with CREATE TEMP FUNCTION. A type is None where any will do."""

    parameters: Mapping[str, Type | None]
    result: Type | None
    body: exp.Expr


@dataclass(frozen=True, kw_only=True)
class QueryScope:
    catalog: Catalog
    names_in: TableNames
    compile: Callable[[exp.Expr, "QueryScope"], Query]  # for a subquery, since queries and expressions hold each other
    functions: Mapping[str, TempFunction]
    numbers: Iterator[int] = field(default_factory=count)
    named: Mapping[str, Query] = field(default_factory=dict)  # WITH queries, where `sql` is the name
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    own: Sequence[VisibleNames] = ()  # of the innermost query
    outer: Sequence[VisibleNames] = ()

    def new_alias(self) -> str:
        return f"_t{next(self.numbers)}"

    @staticmethod
    def reaches_out(sql: str, alias: str) -> bool:
        """Return whether the SQL reads a column of a relation that was named before this alias."""
        return any(int(number) < int(alias[2:]) for number in re.findall(r"_t(\d+)\.", sql))

    def seeing(self, names: VisibleNames) -> "QueryScope":
        return replace(self, own=(names, *self.own))

    def nested(self) -> "QueryScope":
        return replace(self, own=(), outer=(*self.own, *self.outer), windows={})

    def range_of(self, alias: str) -> Range | None:
        return next(
            (names.ranges[alias.lower()] for names in (*self.own, *self.outer) if alias.lower() in names.ranges), None
        )

    def find(self, path: Sequence[str]) -> tuple[Sql, bool]:
        """Return the value of a dotted name, and whether it belongs to the innermost query."""
        levels = (*self.own, *self.outer)
        for depth, names in enumerate(levels):
            if (value := _find(names, path)) is not None:
                return value, depth < len(self.own)
        known = [*(column.name for names in levels for column in names.columns), *(a for n in levels for a in n.ranges)]
        raise Mistyped(f"Unrecognized name: {path[0]}.{did_you_mean(path[0], known)}")


def field_of(value: Sql, name: str) -> Sql:
    kind = field_type(value.type, name)
    if isinstance(value.type, Struct):
        return fields(value)[value.type.place_of(name) or 0]
    return Sql(apply(member, [value, string(name)]), kind)


def columns_of(value: Sql) -> list[SqlColumn]:
    """Return the fields of a struct as columns."""
    if not isinstance(value.type, Struct):
        raise Mistyped(f".* cannot take a {value.type}.")
    return list(map(SqlColumn, value.type.names, fields(value)))


def row_of(columns: Sequence[SqlColumn]) -> Sql:
    kind = Struct(tuple(column.name for column in columns), tuple(column.value.type for column in columns))
    return struct(kind, [column.value for column in columns])


def select_list(columns: Sequence[SqlColumn], names: Sequence[str]) -> tuple[str, list[SqlColumn]]:
    """Return the SQL that follows SELECT, and the columns that it gives."""
    named = list(zip(columns, map(quoted, names), strict=True))
    given = [column._replace(value=Sql(name, column.value.type), hidden=False) for column, name in named]
    return ", ".join(f"{column.value} AS {name}" for column, name in named), given


def _find(names: VisibleNames, path: Sequence[str]) -> Sql | None:
    first, *rest = path
    table = names.ranges.get(first.lower())
    if table is None:
        column = names.column(first)
        if column is None or (rest and not isinstance(column.value.type, Struct) and column.value.type != JSON):
            return None
        value = column.value
    elif table.value or not rest:
        if not table.value and table.column(first):
            raise Mistyped(
                f"{first} names both a table and its column, and BigQuery would take the whole row. "
                "Give the table an alias."
            )
        value = table.row
    elif column := table.column(rest[0]):
        value, rest = column.value, rest[1:]
    else:
        hint = did_you_mean(rest[0], (column.name for column in table.columns))
        raise Mistyped(f"There is no column {rest[0]} in {first}.{hint}")
    for name in rest:
        value = field_of(value, name)
    return value
