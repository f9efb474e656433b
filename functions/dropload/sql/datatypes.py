"""GoogleSQL's types. A simple one is its name, spelt as `ColumnType` spells it."""

from dataclasses import dataclass

from dropload.core.scheme import ColumnType
from dropload.sql.names import name_sql

INTEGER, NUMERIC, FLOAT = NUMBERS = ("INTEGER", "NUMERIC", "FLOAT")
DATE, DATETIME, TIME, TIMESTAMP = TIMES = ("DATE", "DATETIME", "TIME", "TIMESTAMP")
STRING, BYTES, BOOLEAN, INTERVAL, JSON = "STRING", "BYTES", "BOOLEAN", "INTERVAL", "JSON"
ORDERED = (*NUMBERS, *TIMES, STRING, BYTES, BOOLEAN, INTERVAL)


@dataclass(frozen=True)
class Array:
    element: "Type"

    def __str__(self) -> str:
        return f"ARRAY<{self.element}>"


@dataclass(frozen=True)
class Struct:
    names: tuple[str, ...]  # empty where a field has none
    types: tuple["Type", ...]

    def __str__(self) -> str:
        return f"STRUCT<{', '.join(f'{name} {kind}'.lstrip() for name, kind in self.fields)}>"

    @property
    def fields(self) -> list[tuple[str, "Type"]]:
        return list(zip(self.names, self.types, strict=True))

    def place_of(self, name: str) -> int | None:
        """Return the position of the field with this name, or None unless exactly one has it."""
        places = [place for place, field in enumerate(self.names) if field.lower() == name.lower()]
        return places[0] if len(places) == 1 else None


Type = str | Array | Struct


def from_column_type(kind: ColumnType) -> Type:
    return Array(STRING) if kind is ColumnType.STRING_ARRAY else kind.value


def to_column_type(kind: Type) -> ColumnType | None:
    return next((column_type for column_type in ColumnType if column_type == str(kind)), None)


def spelling(kind: Type) -> str:
    """Return the type as GoogleSQL writes it."""
    match kind:
        case Array(element):
            return f"ARRAY<{spelling(element)}>"
        case Struct():
            fields = (f"{name and name_sql(name)} {spelling(field_type)}" for name, field_type in kind.fields)
            return f"STRUCT<{', '.join(fields)}>"
    return {INTEGER: "INT64", FLOAT: "FLOAT64", BOOLEAN: "BOOL"}.get(kind, kind)


def has_equality(kind: Type) -> bool:
    return all(map(has_equality, kind.types)) if isinstance(kind, Struct) else kind in ORDERED
