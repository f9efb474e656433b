"""The `scheme` setting, in both its forms."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

from dropload.columns.dates.pattern import COUNTS
from dropload.columns.rule_values import check_pattern, typed_value
from dropload.config.schema import with_defaults
from dropload.config.values import one_or_many
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.plan import DELIVERY, LOADED_AT, SOURCE_FILE, SOURCE_LINE
from dropload.core.scheme import GOOGLESQL_TYPES, Column, ColumnType

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,299}")
DATED_TYPES = (ColumnType.DATE, ColumnType.TIMESTAMP)
_NUMBER_TYPES = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
_TIME_TYPES = (*DATED_TYPES, ColumnType.DATETIME, ColumnType.TIME)
_SINGLE_TYPES = (ColumnType.STRING, ColumnType.BOOLEAN, *_NUMBER_TYPES, *_TIME_TYPES)
_TYPES_THAT_TAKE = {
    "date_format": _TIME_TYPES,
    "unit": _NUMBER_TYPES,
    "scale": (ColumnType.NUMERIC,),
    "enum": _SINGLE_TYPES,
    "minimum": _NUMBER_TYPES + _TIME_TYPES,
    "maximum": _NUMBER_TYPES + _TIME_TYPES,
    "pattern": (ColumnType.STRING,),
    "unique": _SINGLE_TYPES,
}
_NO_UNIT = re.compile(r"[-+−.,()]?|[-+.,]?[0-9].*", re.DOTALL)

# All but the last are BigQuery's. They are refused everywhere so that a config can move there.
_RESERVED_PREFIXES = (
    "_TABLE_",
    "_FILE_",
    "_PARTITION",
    "_ROW_TIMESTAMP",
    "__ROOT__",
    "_COLIDENTIFIER",
    "_CHANGE_SEQUENCE_NUMBER",
    "_CHANGE_TYPE",
    "_CHANGE_TIMESTAMP",
    "_DROPLOAD",
)
_OTHER_NAMES = {"DECIMAL": "NUMERIC", "DOUBLE": "FLOAT", "TEXT": "STRING", "VARCHAR": "STRING"}


def parse_scheme(settings: Mapping[str, Any]) -> tuple[Column, ...]:
    entries = entries_in(settings.get("scheme", []))
    columns = tuple(_column(with_defaults(entry, "column"), settings) for entry in entries)
    lineage = [SOURCE_FILE, SOURCE_LINE, LOADED_AT, DELIVERY] if settings["lineage"] else []
    _refuse_repeats([column.name for column in columns] + lineage)
    in_file = [column for column in columns if not column.from_path]
    if columns and not in_file:
        raise ConfigError("Every column has a 'from_path'. At least one must come from the file.")
    placed = [column for column in in_file if column.position]
    if placed and not settings["header"] and len(placed) < len(in_file):
        raise ConfigError("Give every column a 'position', or none.")
    return columns


def check_column_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise ConfigError(
            f"'{name}' cannot name a column: use letters, digits and _, and no digit first. For a header like that, "
            "write the scheme as a list and give the header as the column's 'source'."
        )
    if name.upper().startswith(_RESERVED_PREFIXES):
        raise ConfigError(f"'{name}' starts with a reserved prefix. Rename it, and give the header as its 'source'.")


def entries_in(scheme: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a scheme in its long form."""
    if not isinstance(scheme, str):
        return scheme
    entries = []
    # The comma of a type such as DECIMAL(10,2) does not end its column.
    for part in filter(None, (part.strip() for part in re.split(r",(?!\s*\d+\s*\))", scheme))):
        name, colon, kind = part.rpartition(":")
        if not colon:
            raise ConfigError(f"'{part}' has no type. Write each column as name:TYPE, such as {part}:STRING.")
        entries.append({"name": name.strip(), "type": kind})
    return entries


def _column(entry: Mapping[str, Any], settings: Mapping[str, Any]) -> Column:
    name = entry["name"]
    check_column_name(name)
    with at_setting(name):
        kind = _type(entry["type"])
        _check_settings(entry, kind, settings)
        _check_rules(entry, kind)
    keys = {key.lower() for key in one_or_many(settings.get("key"))}
    source, *other_sources = one_or_many(entry.get("source", name))
    return Column(
        name=name,
        type=kind,
        source=source,
        required=entry["required"],
        empty_in_deletions=entry["required"] and "delete_when" in settings,
        in_key=name.lower() in keys or name.lower() == settings.get("order_by", "").lower(),
        position=entry.get("position"),
        date_formats=_date_formats(entry, kind, settings),
        anonymize=entry["anonymize"],
        description=entry.get("description"),
        other_sources=tuple(other_sources),
        may_be_absent=entry["may_be_absent"],
        from_path=entry.get("from_path"),
        unit=entry["unit"].strip() if "unit" in entry else None,
        enum=tuple(entry["enum"]) if "enum" in entry else None,
        minimum=entry.get("minimum"),
        maximum=entry.get("maximum"),
        pattern=entry.get("pattern"),
        unique=entry["unique"],
        at=_characters(entry["at"]) if "at" in entry else None,
        scale=entry.get("scale"),
    )


def _date_formats(entry: Mapping[str, Any], kind: ColumnType, settings: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the column's own patterns, or else the integration's. Those are for days, so TIME does not take them."""
    inherited = None if kind is ColumnType.TIME else settings.get("date_format")
    return one_or_many(entry.get("date_format", inherited)) if kind in _TIME_TYPES else ()


def _characters(written: str) -> tuple[int, int]:
    first, _, last = written.partition("-")
    if int(last or first) < int(first):
        raise ConfigError(f"'at' is {written}, which ends before it starts. Write the first character, then the last.")
    return int(first), int(last or first)


def _check_settings(entry: Mapping[str, Any], kind: ColumnType, settings: Mapping[str, Any]) -> None:
    for setting, kinds in _TYPES_THAT_TAKE.items():
        if entry.get(setting, False) is not False and kind not in kinds:
            *others, last = kinds
            names = f"{', '.join(others)} and {last}" if others else last
            raise ConfigError(f"Only {names} columns take {'an' if setting == 'enum' else 'a'} '{setting}'.")
    name, from_path = entry["name"].lower(), "from_path" in entry
    keys = {key.lower() for key in one_or_many(settings.get("key"))}
    orders = name == settings.get("order_by", "").lower()
    mistakes = {
        "A column that is 'required', in the 'key' or the 'order_by' needs a value, so it cannot be 'may_be_absent'.": (
            entry["may_be_absent"] and (entry["required"] or name in keys or orders)
        ),
        "A column with 'from_path' is not in the file, so it takes no 'source', 'position' or 'may_be_absent'.": (
            from_path and ("source" in entry or "position" in entry or entry["may_be_absent"])
        ),
        "A column with 'from_path' has one value for the whole file, so it cannot be 'unique'.": (
            from_path and entry["unique"]
        ),
        "Rows that are pulled from a 'source' have no path, so no column takes 'from_path'.": (
            from_path and "source" in settings
        ),
        "An anonymized column holds hashes, which have no order, so it cannot be the 'order_by'.": (
            entry["anonymize"] and orders
        ),
        "A TIME column's 'date_format' is a pattern such as HHmm, and cannot count seconds or days.": (
            kind is ColumnType.TIME and not COUNTS.keys().isdisjoint(one_or_many(entry.get("date_format")))
        ),
        "A 'unit' cannot start with a digit, or be a space, a sign or a mark: those are part of the number.": (
            "unit" in entry and _NO_UNIT.fullmatch(entry["unit"].strip())
        ),
    }
    for message, made in mistakes.items():
        if made:
            raise ConfigError(message)
    if from_path:
        with at_setting("from_path"):
            check_one_group(entry["from_path"])


def check_one_group(pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError) as error:
        raise ConfigError(f"This is not a regular expression: {error}.") from None
    if groups != 1:
        raise ConfigError(
            f"This needs one group in round brackets, around the value, and has {groups}. Write any other as (?:...)."
        )


def _check_rules(entry: Mapping[str, Any], kind: ColumnType) -> None:
    bounds: list[Any] = []
    for setting in ("enum", "minimum", "maximum"):
        if setting in entry:
            with at_setting(setting):
                written = entry[setting] if setting == "enum" else [entry[setting]]
                values = [typed_value(value, kind, ZoneInfo("UTC")) for value in written]
            bounds += [] if setting == "enum" else values
    if len(bounds) == 2 and bounds[0] > bounds[1]:
        raise ConfigError("'minimum' is greater than 'maximum', so no value could load.")
    if "pattern" in entry:
        with at_setting("pattern"):
            check_pattern(entry["pattern"])


def _type(written: str) -> ColumnType:
    name = "".join(written.split()).upper()
    try:
        return ColumnType(GOOGLESQL_TYPES.get(name, name))
    except ValueError:
        without_size = name.partition("(")[0]
        advice = did_you_mean(_OTHER_NAMES.get(without_size, without_size), ColumnType)
        raise ConfigError(
            f"'{written.strip()}' is not a type.{advice} The types are {', '.join(ColumnType)}."
        ) from None


def _refuse_repeats(names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise ConfigError(f"The column '{name}' is there twice; letter case does not tell columns apart.")
        seen.add(name.lower())
