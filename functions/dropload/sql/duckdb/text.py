"""Pieces of DuckDB SQL: values, names and types, and a way to use a value twice.

The SQL for a value needs no brackets around it, and has exactly the DuckDB type that `duckdb_type` gives for it.
"""

import re
from collections.abc import Callable, Sequence
from typing import Self

from dropload.sql.datatypes import (
    BYTES,
    DATETIME,
    FLOAT,
    INTEGER,
    INTERVAL,
    NUMERIC,
    STRING,
    TIME,
    Array,
    Struct,
    Type,
    from_column_type,
)
from dropload.sql.duckdb.errors import REFUSAL
from dropload.sql.names import DUCKDB_TYPES

_TYPES = {from_column_type(kind): name for kind, name in DUCKDB_TYPES.items()}
_TYPES |= {DATETIME: "TIMESTAMP", TIME: "TIME", BYTES: "BLOB", INTERVAL: "INTERVAL"}
_STORED = {name: kind for kind, name in _TYPES.items()}
# Types of tables that other programs made, which are read as the nearest of GoogleSQL's.
_NEAREST = {
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER": INTEGER,
    r"DECIMAL\(\d+,\d\)": NUMERIC,
    r"FLOAT": FLOAT,
    r"UUID|ENUM\(.*\)|VARCHAR\(\d+\)": STRING,
    r"TIMESTAMP_M?S": DATETIME,
}
_PLAIN = re.compile(r'\w+|_t\d+\."[^"]+"')
_RANDOM = re.compile(r"(random|uuid)\(\)")

Template = Callable[..., str]
"""From the `Sql` of a function's arguments to that of its result."""


class Sql(str):
    """The DuckDB SQL for one value, or a word such as a date part."""

    type: Type
    constant: str | None  # what a literal says

    def __new__(cls, text: str, kind: Type = "", constant: str | None = None) -> Self:
        self = super().__new__(cls, text)
        self.type, self.constant = kind, constant
        return self

    @property
    def is_plain(self) -> bool:
        """Whether it costs nothing to write it twice."""
        return self.constant is not None or bool(_PLAIN.fullmatch(self))

    @property
    def element(self) -> Type:
        assert isinstance(self.type, Array)
        return self.type.element


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def string(text: str) -> Sql:
    written = "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"
    return Sql(f"({written})" if "\0" in text else written, STRING, text)


def integer(number: int) -> Sql:
    return Sql(f"{number}::BIGINT" if number >= 0 else f"({number})::BIGINT", INTEGER, str(number))


def function(name: str) -> Template:
    return lambda *values: f"{name}({', '.join(values)})"


def let(body: str, **values: str) -> str:
    """Wrap the body so that each name in it stands for a value that is worked out once."""
    return f"invoke(lambda {', '.join(values)}: {body}, {', '.join(values.values())})" if values else body


def in_steps(body: str, **values: str) -> str:
    """Do as `let` does, but allow each value to use those before it."""
    for name, value in reversed(values.items()):
        body = let(body, **{name: value})
    return body


def apply(template: Template, arguments: Sequence[Sql], *, safe: bool = False) -> str:
    """Fill in a template, which may use an argument many times. `safe` makes its own errors NULL, but not theirs."""
    named = {f"_a{place}_": argument for place, argument in enumerate(arguments) if not argument.is_plain}
    body = template(
        *(
            argument if argument.is_plain else Sql(f"_a{place}_", argument.type)
            for place, argument in enumerate(arguments)
        )
    )
    if safe and REFUSAL not in body:
        return let(f"TRY({body})", **named)
    # Some of DuckDB's functions are macros that repeat an argument, which matters if it is random.
    repeats = any(body.count(name) > 1 or _RANDOM.search(argument) for name, argument in named.items())
    if repeats or not named or "lambda" in body:
        return let(body, **named)
    return template(*arguments)


def distinct_names(names: Sequence[str], for_unnamed: Callable[[int], str]) -> list[str]:
    """Give each column or field a name of its own, as DuckDB requires."""
    taken: dict[str, str] = {}
    for place, name in enumerate(names):
        name = name or for_unnamed(place)
        while name.lower() in taken:
            name += f"_{place}"
        taken[name.lower()] = name
    return list(taken.values())


def field_names(kind: Struct) -> list[str]:
    return distinct_names(kind.names, lambda place: f"_field_{place + 1}")


def fields(value: Sql) -> list[Sql]:
    assert isinstance(value.type, Struct)
    named = zip(field_names(value.type), value.type.types, strict=True)
    return [Sql(f"struct_extract({value}, {string(name)})", kind) for name, kind in named]


def struct(kind: Struct, values: Sequence[str]) -> Sql:
    named = zip(field_names(kind), values, strict=True)
    return Sql(f"struct_pack({', '.join(f'{quoted(name)} := {value}' for name, value in named)})", kind)


def duckdb_type(kind: Type) -> str:
    match kind:
        case Array(element):
            return f"{duckdb_type(element)}[]"
        case Struct():
            named = zip(field_names(kind), kind.types, strict=True)
            return f"STRUCT({', '.join(f'{quoted(name)} {duckdb_type(field_type)}' for name, field_type in named)})"
    return _TYPES.get(kind) or kind.removeprefix("DuckDB's ")


def stored_type(name: str) -> Type:
    """Return the type that DuckDB's name for a column's type stands for.

    One that GoogleSQL lacks can be selected, but no function takes it.
    """
    if name in _STORED:
        return _STORED[name]
    if name.endswith("[]"):
        return Array(stored_type(name[:-2]))
    if name.startswith("STRUCT("):
        import duckdb

        members = duckdb.sqltype(name).children
        return Struct(tuple(name for name, _ in members), tuple(stored_type(str(kind)) for _, kind in members))
    return next((kind for pattern, kind in _NEAREST.items() if re.fullmatch(pattern, name)), f"DuckDB's {name}")
