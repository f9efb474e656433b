"""A scheme from a source's metadata or, where it has none, from its values."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any

from dropload.config.columns import check_column_name
from dropload.core.errors import ConfigError
from dropload.core.scheme import ColumnType
from dropload.sources.port import SourceColumn

_BY_VALUES: Mapping[ColumnType, set[type]] = {
    ColumnType.BOOLEAN: {bool},
    ColumnType.INTEGER: {int},
    ColumnType.FLOAT: {int, float},
    ColumnType.NUMERIC: {int, Decimal},
    ColumnType.TIMESTAMP: {datetime},
    ColumnType.DATE: {date},
    ColumnType.JSON: {dict, list},
}


def type_of(values: Sequence[Any]) -> ColumnType:
    """Return the narrowest type that holds these values from a driver."""
    kinds = set(map(type, values)) - {NoneType}
    kind = next((kind for kind, fitting in _BY_VALUES.items() if kinds and kinds <= fitting), ColumnType.STRING)
    if kind not in (ColumnType.INTEGER, ColumnType.NUMERIC):
        return kind
    numbers = [Decimal(value) for value in values if value]
    if kind is ColumnType.INTEGER and all(-(2**63) <= number < 2**63 for number in numbers):
        return kind
    fitting = all(
        fits_numeric(amount.adjusted() + 1, len(f"{amount:f}".partition(".")[2].rstrip("0"))) for amount in numbers
    )
    return ColumnType.NUMERIC if fitting else ColumnType.STRING


def fits_numeric(whole_digits: int, decimals: int) -> bool:
    return whole_digits <= 29 and decimals <= 9


def scheme_entries(columns: Iterable[SourceColumn]) -> list[dict[str, str]]:
    """Describe the columns as the `scheme` setting lists them."""
    entries, taken = [], set()
    for column in columns:
        name = stem = valid_name(column.name)
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{stem}_{number}"
        taken.add(name.lower())
        entry = {"name": name, "type": (column.type or ColumnType.STRING).value}
        entries.append(entry if name == column.name else entry | {"source": column.name})
    return entries


def valid_name(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = "_".join(re.findall(r"\w+", plain))[:280] or "column"
    try:
        check_column_name(plain)
    except ConfigError:
        return f"c_{plain}"
    return plain
