"""Decided columns as a config writes them."""

from collections import Counter
from collections.abc import Sequence

from dropload.core.text import one_line
from dropload.inference.decide import Choice
from dropload.inference.evidence import Evidence
from dropload.inference.names import column_names
from dropload.inference.outline import Settings
from dropload.reading.rules.header import fold, visible


def named(columns: Sequence[Evidence], header: bool) -> tuple[dict[str, Evidence], list[str]]:
    """Return the columns that a scheme can pick out, by their names in the table, and notes on those that had none."""
    names = column_names([visible(column.source) for column in columns])
    kept, notes = {}, []
    for name, column, by_position in zip(
        names, columns, _by_position([candidate.source for candidate in columns]), strict=True
    ):
        if not header or not by_position:
            kept[name] = column
        elif not column.position:
            notes.append("The key with no name is left out.")
        elif visible(column.source):
            kept[name] = column
            notes.append(f"`{name}` is column {column.position}: several are named '{one_line(column.source)}'.")
        elif column.has_values or column.markers:
            kept[name] = column
            notes.append(f"`{name}` is column {column.position}, which has no name in the file. Give it one.")
    return kept, notes


def texts_scheme(sources: Sequence[str], header: bool) -> list[Settings]:
    """Return a scheme that takes every column of a table as it is written."""
    return [
        {"name": f"column_{place}", "type": "STRING"}
        | ({} if not header else {"position": place} if by_position else {"source": source})
        for place, (source, by_position) in enumerate(zip(sources, _by_position(sources), strict=True), 1)
    ]


def entries_of(columns: Sequence[Choice], header: bool) -> list[Settings]:
    """Return the scheme's entries, each with its own `date_format`."""
    sources = [column.evidence.source.strip() for column in columns]
    spellings = Counter(map(fold, sources))
    entries: list[Settings] = []
    for column, source, by_position in zip(columns, sources, _by_position(sources), strict=True):
        entry: Settings = {"name": column.name, "type": column.type.value}
        if header and by_position:
            entry["position"] = column.evidence.position
        elif header and (fold(source) != fold(column.name) or (spellings[fold(source)] > 1 and source != column.name)):
            entry["source"] = source
        if column.unit:
            entry["unit"] = column.unit
        if column.patterns:
            entry["date_format"] = one_or_list(column.patterns)
        entries.append(entry)
    return entries


def scheme_settings(columns: Sequence[Choice], header: bool) -> Settings:
    """Return `scheme` in its shortest form, and a `date_format` that all its columns can share."""
    entries = entries_of(columns, header)
    shared = {}
    if len({column.patterns for column in columns if column.patterns}) == 1:
        shared["date_format"] = [entry.pop("date_format") for entry in entries if "date_format" in entry][0]  # noqa: RUF015
    if all(len(entry) == 2 for entry in entries):
        return {"scheme": ", ".join(f"{entry['name']}:{entry['type']}" for entry in entries), **shared}
    return {"scheme": entries, **shared}


def one_or_list(items: Sequence[str]) -> str | list[str]:
    return items[0] if len(items) == 1 else list(items)


def _by_position(sources: Sequence[str]) -> list[bool]:
    """Return which columns no name can pick out."""
    times = Counter(map(visible, sources))
    return [not visible(source) or times[visible(source)] > 1 for source in sources]
