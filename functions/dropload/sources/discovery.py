"""Propose an integration for an object of a connection."""

import re
from typing import Any

from dropload.config.integrations import parse_integration
from dropload.config.model import Config
from dropload.core.scheme import ColumnType
from dropload.sources.connecting import open_reader
from dropload.sources.port import Selection, SourceSite, WaitBudget
from dropload.sources.schemes import scheme_entries, valid_name
from dropload.sources.settings import Connection, parse_source

_LAST_CHANGE = re.compile(r"(last_?|date_?)?(updated?|modified|changed)(_?(at|on|time|date|ts))?", re.IGNORECASE)


def propose(config: Config, connection: Connection, site: SourceSite, object_name: str) -> tuple[str, dict[str, Any]]:
    """Propose an integration's name and settings for a source's object.

    It is incremental where a key and a time of last change show, and else uses `replace`.
    """
    name = valid_name(object_name)[:100]
    settings = {"connection": connection.name} | site.proposal(object_name)
    key = settings.pop("key")
    trial = parse_integration(name, {"source": settings}, config.document, config.project, config.dataset)
    with open_reader(config, trial, parse_source(config, trial), WaitBudget()) as reader:
        columns = reader.columns(Selection())
        untyped = [column.name for column in columns if not column.type]
        guessed = reader.guess(Selection(), untyped) if untyped else {}
    columns = [column._replace(type=column.type or guessed.get(column.name)) for column in columns]
    types = {column.name: column.type for column in columns}
    whole = {column.name for column in columns if column.is_whole or column.type is ColumnType.INTEGER}
    entries = scheme_entries(columns)
    if len(key) == 1 and key[0] in whole:
        settings["id_column"] = key[0]
    plain = all("source" not in entry for entry in entries)
    scheme = ", ".join(f"{entry['name']}:{entry['type']}" for entry in entries) if plain else entries
    proposal: dict[str, Any] = {"source": settings, "scheme": scheme, "insert_strategy": "replace"}
    times = (
        column_name
        for column_name, kind in types.items()
        if kind is ColumnType.TIMESTAMP and _LAST_CHANGE.fullmatch(column_name)
    )
    if key and (updated := next(times, None)):
        names = {entry.get("source", entry["name"]): entry["name"] for entry in entries}
        settings["updated_column"] = updated
        proposal |= {"insert_strategy": "upsert", "key": [names.get(column_name, column_name) for column_name in key]}
    return name, proposal
