"""Following a column whose values no longer fit: new words for no value, a unit, a date pattern or a wider type."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.convert import NULL_MARKERS
from dropload.columns.parser import NO_VALUE
from dropload.core.scheme import Column, ColumnType
from dropload.core.text import counted, one_line
from dropload.inference.decide import Choice
from dropload.inference.draft import Draft, FeedFile, Reading
from dropload.inference.outline import Settings
from dropload.inference.scheme import one_or_list
from dropload.inference.timeline import vary

AS_TEXT: Settings = {"type": "STRING", "unit": None, "date_format": None, "scale": None}

_NO_VALUE = re.compile(NO_VALUE)
_WIDER = {
    ColumnType.INTEGER: (ColumnType.NUMERIC, ColumnType.FLOAT, ColumnType.STRING),
    ColumnType.NUMERIC: (ColumnType.FLOAT, ColumnType.STRING),
    ColumnType.DATE: (ColumnType.TIMESTAMP, ColumnType.STRING),
    ColumnType.STRING_ARRAY: (ColumnType.JSON, ColumnType.STRING),
    ColumnType.STRING: (ColumnType.JSON,),
}
_NUMBERS = (ColumnType.INTEGER, ColumnType.NUMERIC, ColumnType.FLOAT)
_DATED = (ColumnType.DATE, ColumnType.TIMESTAMP, ColumnType.DATETIME)
_SHARE_OF_A_CHANGE = 0.05


def follow_null_words(draft: Draft, file: FeedFile) -> None:
    """Add the refused texts that can only mean no value to `null_values`."""
    for _ in range(2):  # A first list takes the place of the usual words, which the file may need too.
        texts = {text for texts in draft.read(file).refused_texts.values() for text in texts}
        listed = draft.settings.get("null_values", [])
        words = sorted(text for text in texts - {*listed} if _NO_VALUE.fullmatch(text) or text in NULL_MARKERS)
        if not words:
            return
        if "NA" in words and _may_be_a_code(draft, file):
            words.remove("NA")
        if words and draft.change({"null_values": [*listed, *words]}):
            shown = ", ".join(f'"{word}"' for word in words)
            draft.changes.append(f"{one_line(file.label)} has {shown} for no value. That is NULL in every column.")


def _may_be_a_code(draft: Draft, file: FeedFile) -> bool:
    """Say whether NA stands among other codes of two letters, as Namibia does."""
    columns = []

    def see(batch: pa.RecordBatch) -> None:
        for values in batch.columns:
            if pa.types.is_string(values.type) and pc.max(pc.binary_length(values)).as_py() == len("NA"):
                codes = values.drop_null().unique().to_pylist()
                columns.append("NA" in codes and len(codes) > 1)

    draft.read_under(draft.layout_of(file), file, see)
    return any(columns)


def follow_writing(draft: Draft, files: Sequence[FeedFile], file: FeedFile, column: Column, choice: Choice) -> bool:
    """Follow a new date pattern or unit, and return whether the column then has no refused value."""
    where = one_line(file.label)
    own = next(declared for declared in draft.integration.layout.columns if declared.name == column.name)
    take_back = draft.checkpoint()

    def is_mended(was_changed: bool, sentence: str) -> bool:
        if was_changed and not _has_refusals(draft.read(file), column.name):
            draft.changes.append(sentence)
            return True
        take_back()
        return False

    if column.type in _DATED and choice.type in _DATED and (choice.patterns or column.date_formats):
        sentence = f"`{column.name}` has dates like {' or '.join(choice.patterns) or 'yyyy-MM-dd'} in {where}."
        wider = {"type": "TIMESTAMP"} if (column.type, choice.type) == _DATED[:2] else {}
        both = list(dict.fromkeys(column.date_formats + choice.patterns))
        for patterns in (both, list(choice.patterns)):
            for type_edit in ({}, wider) if wider else ({},):
                edit = {"date_format": one_or_list(patterns) if patterns else None}
                if patterns is both and own.date_formats == column.date_formats:
                    was_changed = draft.change_column(column.name, edit | type_edit)
                else:
                    was_changed = draft.change_column(column.name, type_edit) and vary(
                        draft, files, [file], {"columns": {column.name: edit}}, lasts=not file.is_loaded
                    )
                if is_mended(was_changed, sentence + (" It becomes TIMESTAMP." if type_edit else "")):
                    return True
    # Another unit in place of a declared one would put two scales in one column.
    if column.type in _NUMBERS and choice.unit and not column.unit:
        sentence = f"`{column.name}` is written in {choice.unit} in {where}."
        return is_mended(draft.change_column(column.name, {"unit": choice.unit}), sentence)
    return False


def runs_through(reading: Reading, column: Column, choice: Choice | None) -> bool:
    """Say whether so many of a file's values are refused that the column has changed. One is a slip."""
    refused, others = reading.refused[column.name], reading.filled[column.name]
    is_finer = choice and any(column.type in kinds and choice.type in kinds for kinds in (_NUMBERS, _DATED))
    if is_finer or (choice and choice.type in (ColumnType.JSON, ColumnType.STRING_ARRAY)):
        return refused > 1 or not others
    if not reading.is_readable and choice and choice.type is not column.type and not reading.bad_rows:
        return True  # The column is refused as a whole, as for two currencies.
    return refused > 1 and refused >= _SHARE_OF_A_CHANGE * (refused + others)


def widen(draft: Draft, file: FeedFile, column: Column, choice: Choice | None, *, has_table: bool) -> bool:
    """Give the column the narrowest wider type that takes the file's values, and return whether there is one."""
    reading, take_back = draft.read(file), draft.checkpoint()
    kinds = list(_WIDER.get(column.type, (ColumnType.STRING,)))
    if choice and choice.type is ColumnType.FLOAT and column.type is ColumnType.INTEGER and not has_table:
        kinds.remove(ColumnType.NUMERIC)  # Its one advantage is that a table takes it without a reload.
    if choice and column.type in _NUMBERS and choice.type in _NUMBERS:
        kinds = [kind for kind in kinds if kind in _NUMBERS]  # These are numbers, so their fault is another.
    for kind in kinds:
        if retype(draft, column.name, _as_type(kind)) and not _has_refusals(draft.read(file), column.name):
            example = min(reading.refused_texts.get(column.name) or [""])
            such_as = f', such as "{one_line(example)}"' if example and not draft.is_private else ""
            draft.changes.append(
                f"`{column.name}` becomes {kind}: {one_line(file.label)} has "
                f"{counted(reading.refused[column.name], 'value')} that {column.type} cannot hold{such_as}."
            )
            return True
        take_back()
    return False


def retype(draft: Draft, name: str, edit: Settings) -> bool:
    """Change a column's type. What the edit removes from the column, it removes from its variants too."""
    entries, removed = draft.entries(), {key for key, value in edit.items() if value is None}
    entries[name] = {key: value for key, value in {**entries[name], **edit}.items() if value is not None}
    variants = [_without(variant, name, removed) for variant in draft.settings.get("variants", ())]
    kept = [variant for variant in variants if variant.keys() - {"from", "until", "file_name"}]
    return draft.change({"scheme": list(entries.values()), "variants": kept or None})


def as_chosen(choice: Choice) -> Settings:
    """Return the edit that gives a column the type of a proposal, with the settings that go with it."""
    patterns = one_or_list(choice.patterns) if choice.patterns else None
    return {"type": choice.type.value, "unit": choice.unit, "date_format": patterns}


def _as_type(kind: ColumnType) -> Settings:
    if kind in (ColumnType.STRING, ColumnType.JSON):
        return AS_TEXT | {"type": kind.value}
    return {"type": kind.value}


def _without(variant: Settings, name: str, settings: set[str]) -> Settings:
    columns = {
        other: kept
        for other, edit in variant.get("columns", {}).items()
        if (kept := {key: value for key, value in edit.items() if other != name or key not in settings})
    }
    return {key: value for key, value in variant.items() if key != "columns"} | (
        {"columns": columns} if columns else {}
    )


def _has_refusals(reading: Reading, name: str) -> bool:
    return bool(reading.refused[name]) or not (
        reading.is_readable or reading.rows or reading.bad_rows or reading.refused
    )
