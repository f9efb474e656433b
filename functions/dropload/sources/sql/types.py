"""The column type that holds each database type exactly."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

from dropload.core.scheme import ColumnType
from dropload.sources.port import SourceColumn
from dropload.sources.schemes import fits_numeric

_POSTGRES_OIDS = {
    ColumnType.BOOLEAN: (16,),
    ColumnType.INTEGER: (20, 21, 23, 26),
    ColumnType.FLOAT: (700, 701),
    ColumnType.NUMERIC: (1700,),
    ColumnType.DATE: (1082,),
    ColumnType.TIMESTAMP: (1114, 1184),
    ColumnType.STRING_ARRAY: (1009, 1014, 1015),
    ColumnType.JSON: (114, 3802, 1000, 1005, 1007, 1016, 1021, 1022, 1231),  # also arrays of numbers and booleans
}
_FAMILIES = {
    sa.Boolean: ColumnType.BOOLEAN,
    sa.Float: ColumnType.FLOAT,
    sa.Integer: ColumnType.INTEGER,
    sa.DateTime: ColumnType.TIMESTAMP,
    sa.Date: ColumnType.DATE,
    sa.JSON: ColumnType.JSON,
    sa.ARRAY: ColumnType.JSON,
}


def postgres_column(name: str, described: Sequence[Any]) -> SourceColumn:
    """Build a PostgreSQL column from its entry in a cursor's description."""
    kind = next((kind for kind, oids in _POSTGRES_OIDS.items() if described[1] in oids), ColumnType.STRING)
    return _decimal_column(name, described[4], described[5]) if kind is ColumnType.NUMERIC else SourceColumn(name, kind)


def reflected_column(name: str, declared: TypeEngine[object] | None) -> SourceColumn:
    match declared:
        case None | sa.types.NullType():
            return SourceColumn(name, None)
        case mysql.BIT(length=bits):
            kind = {1: ColumnType.BOOLEAN, 64: ColumnType.NUMERIC}.get(bits or 1, ColumnType.INTEGER)
            return SourceColumn(name, kind, kept=ColumnType.STRING)
        case mysql.BIGINT(unsigned=True):
            return SourceColumn(name, ColumnType.NUMERIC, kept=ColumnType.INTEGER, is_whole=True)
        case sa.Numeric() if not isinstance(declared, sa.Float):
            return _decimal_column(name, declared.precision, declared.scale)
    kind = next((kind for family, kind in _FAMILIES.items() if isinstance(declared, family)), ColumnType.STRING)
    return SourceColumn(name, kind)


def _decimal_column(name: str, precision: int | None, scale: int | None) -> SourceColumn:
    """Build a decimal column. One that is wider than NUMERIC becomes text, which keeps every digit."""
    is_whole = bool(precision) and not scale
    if precision and not fits_numeric(precision - (scale or 0), scale or 0):
        return SourceColumn(name, ColumnType.STRING, kept=ColumnType.NUMERIC, is_whole=is_whole)
    return SourceColumn(name, ColumnType.NUMERIC, is_whole=is_whole)
