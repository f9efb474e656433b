"""Avro's types as Arrow's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dropload.core.problems import Message
from dropload.reading import limits
from dropload.reading.codes import FileCode, refusal, too_many_columns

_PLAIN = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int64(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_TIMES = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{name}"): pa.timestamp(unit, "UTC") for name, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): pa.timestamp(unit) for name, unit in _UNITS.items()},
}
_MOST_TYPES = 10 * limits.COLUMNS


@dataclass(frozen=True)
class AvroField:
    path: tuple[str, ...]
    arrow_type: pa.DataType | None  # None where no one Arrow type holds its values, as for a union of several
    fields: list["AvroField"]  # of a record
    is_uuid: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.path)


def fields_of(schema: Any, named: Mapping[str, Any]) -> list[AvroField]:
    """Return the fields of a parsed schema's rows. `named` has the types that it refers to by name."""
    fields = _Types(named).field(schema, (), ()).fields
    if not fields:
        message = Message(
            "This Avro file holds single values or lists, and not records.", "Write each row as a record."
        )
        raise refusal(FileCode.NOT_AN_OBJECT, message)
    return fields


def with_raw_times(schema: Any) -> Any:
    """Return the schema with the row's own dates and times as plain numbers.

    Arrow takes those far faster than Python's objects, and one that is out of range is then just a bad value.
    """

    def raw(kind: Any) -> Any:
        if isinstance(kind, list):
            return list(map(raw, kind)) if len(_branches(kind)) == 1 else kind
        is_time = isinstance(kind, dict) and (str(kind["type"]), kind.get("logicalType")) in _TIMES
        return kind["type"] if is_time else kind

    if not isinstance(schema, dict) or "fields" not in schema:
        return schema
    fields = [{"name": field["name"], "type": raw(field["type"])} for field in schema["fields"]]
    return {**schema, "fields": fields}


def _branches(union: list[Any]) -> list[Any]:
    return [branch for branch in union if branch not in ("null", {"type": "null"})]


class _Types:
    def __init__(self, named: Mapping[str, Any]) -> None:
        self._named = named
        self._count = 0

    def field(self, schema: Any, path: tuple[str, ...], within: tuple[str, ...]) -> AvroField:
        """Build the field for one Avro type. `within` names the records that this one lies in."""
        self._count += 1
        if self._count > _MOST_TYPES:
            raise too_many_columns(None)
        if isinstance(schema, list):
            branches = [self.field(branch, path, within) for branch in _branches(schema) or ["null"]]
            return branches[0] if len(branches) == 1 else AvroField(path, None, [])
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        if schema["type"] in ("record", "error"):
            return self._record(schema, path, within)
        if schema["type"] in ("array", "map"):
            return AvroField(path, self._collection(schema, path, within), [])
        return AvroField(path, _single_type(schema), [], is_uuid=schema.get("logicalType") == "uuid")

    def _record(self, schema: Any, path: tuple[str, ...], within: tuple[str, ...]) -> AvroField:
        if schema["name"] in within or len(within) >= limits.JSON_DEPTH:
            message = Message(
                f"This Avro file has a record that can hold itself, or is nested over {limits.JSON_DEPTH} deep.",
                "Flatten it, or write that part as JSON text.",
            )
            raise refusal(FileCode.TOO_DEEP, message)
        inside = (*within, schema["name"])
        fields = [self.field(field["type"], (*path, field["name"]), inside) for field in schema["fields"]]
        if any(field.arrow_type is None for field in fields):
            return AvroField(path, None, fields)
        return AvroField(path, pa.struct((field.path[-1], field.arrow_type) for field in fields), fields)

    def _collection(self, schema: Any, path: tuple[str, ...], within: tuple[str, ...]) -> pa.DataType | None:
        is_list = schema["type"] == "array"
        inner = schema["items" if is_list else "values"]
        item = self.field(inner, path, within).arrow_type
        if is_list and self._takes_no_bytes(inner):
            # A few bytes could stand for any number of them.
            message = Message("This Avro file has a list whose items can hold nothing.", "Leave that field out.")
            raise refusal(FileCode.TOO_LARGE, message)
        if item is None:
            return None
        return pa.list_(item) if is_list else pa.map_(pa.string(), item)

    def _takes_no_bytes(self, schema: Any) -> bool:
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        if isinstance(schema, list):
            return False
        if schema["type"] in ("record", "error"):
            return all(self._takes_no_bytes(field["type"]) for field in schema["fields"])
        return bool(schema["type"] == "null" or (schema["type"] == "fixed" and not schema["size"]))


def _single_type(schema: Any) -> pa.DataType | None:
    kind, logical = schema["type"], schema.get("logicalType")
    if logical == "decimal" and kind in ("bytes", "fixed"):
        precision, scale = schema["precision"], schema.get("scale", 0)
        return pa.decimal128(precision, scale) if precision <= 38 else None
    if logical == "uuid" and kind in ("string", "fixed"):
        return None
    return _TIMES.get((kind, logical), _PLAIN[kind])
