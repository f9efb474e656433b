"""The settings that say how an integration's files are read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dropload.config.columns import check_one_group, parse_scheme
from dropload.config.fixed_width import check_positions
from dropload.config.model import Strategy
from dropload.config.schema import with_defaults
from dropload.config.values import one_or_many, zone
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.scheme import Column, ColumnType, Control, Layout
from dropload.core.secrets import secret

SHORTEST_KEY = 16
_NUMBER_TYPES = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)


def with_reading_defaults(written: Mapping[str, Any]) -> dict[str, Any]:
    """Return an integration's settings with their defaults, including those that depend on another setting."""
    settings = with_defaults(written, "integration")
    if settings.get("format") == "fixed":  # Such files seldom have a header.
        settings["header"] = written.get("header", False)
    settings["lineage"] |= settings["insert_strategy"] == Strategy.REPLACE_FILE
    return settings


def parse_layout(path: str, settings: Mapping[str, Any], document: Mapping[str, Any]) -> Layout:
    with at_setting(path):
        _check_marks(settings)
    with at_setting(f"{path}.scheme"):
        columns = parse_scheme(settings)
        check_positions(columns, settings)
    with at_setting(f"{path}.timezone"):
        timezone = zone(settings.get("timezone", document["timezone"]))
    with at_setting(f"{path}.encoding"):
        _check_encoding(settings["encoding"])
    with at_setting(f"{path}.date_format"):
        for patterns in filter(
            None, {one_or_many(settings.get("date_format")), *(column.date_formats for column in columns)}
        ):
            from dropload.columns.dates import check_patterns

            check_patterns(patterns)
    if "locale" in settings:
        with at_setting(f"{path}.locale"):
            from dropload.columns.dates.names import check_locale

            check_locale(settings["locale"])
    if "row_count" in settings:
        with at_setting(f"{path}.row_count"):
            check_one_group(settings["row_count"])
    if "skip_matching" in settings:
        with at_setting(f"{path}.skip_matching"):
            _compiled(settings["skip_matching"])
    with at_setting(f"{path}.control.pattern"):
        control = _control(settings, columns)
    with at_setting("anonymize_key"):
        key = _anonymize_key(document) if any(column.anonymize for column in columns) else None
    return Layout(
        columns=columns,
        timezone=timezone,
        format=settings.get("format"),
        delimiter=settings.get("delimiter"),
        quote=settings["quote"],
        escape=settings.get("escape"),
        header=settings["header"],
        skip_rows=int(settings["skip_rows"]),
        encoding=settings["encoding"],
        decimal=settings.get("decimal"),
        null_values=tuple(settings["null_values"]) if "null_values" in settings else None,
        extra_columns=settings["extra_columns"],
        max_bad_rows=int(settings["max_bad_rows"]),
        sheets=one_or_many(settings.get("sheet")),
        skip_after_header=int(settings["skip_after_header"]),
        footer_rows=int(settings["footer_rows"]) if "footer_rows" in settings else None,
        skip_matching=settings.get("skip_matching"),
        control=control,
        comment=settings.get("comment"),
        row_count=settings.get("row_count"),
        short_rows=settings["short_rows"],
        records=settings.get("records"),
        locale=settings.get("locale"),
        pgp_key=settings.get("pgp_key"),
        pgp_passphrase=settings.get("pgp_passphrase"),
        anonymize_key=key,
    )


def _control(settings: Mapping[str, Any], columns: Sequence[Column]) -> Control | None:
    if "control" not in settings:
        return None
    control = Control(patterns=one_or_many(settings["control"].get("pattern")), file=settings["control"].get("file"))
    for pattern in map(_compiled, control.patterns):
        if pattern.groups and not pattern.groupindex:
            raise ConfigError("No group has a name, so nothing would be compared. Write one as (?P<rows>...).")
        for group in pattern.groupindex:
            _check_control_group(group, control, columns)
    return control


def _check_control_group(group: str, control: Control, columns: Sequence[Column]) -> None:
    if group in ("md5", "sha256"):
        if not control.file:
            raise ConfigError(f"A file cannot hold its own '{group}'. Name the companion that does, as 'file'.")
        return
    summable = [column.name for column in columns if column.type in _NUMBER_TYPES and not column.from_path]
    known = ["rows", *summable, *(("md5", "sha256") if control.file else ())]
    if group in known:
        return
    if any(column.name == group for column in columns):
        raise ConfigError(f"The group '{group}' names a column with no sum: it is no number, or is not in the file.")
    raise ConfigError(
        f"The group '{group}' names nothing that can be compared.{did_you_mean(group, known)} "
        f"A group may be named {', '.join(known)}."
    )


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ConfigError(f"This is not a regular expression: {error}.") from None


def _check_marks(settings: Mapping[str, Any]) -> None:
    delimiter, quote, escape = settings.get("delimiter"), settings["quote"], settings.get("escape")
    if delimiter == "\\t":
        raise ConfigError("'delimiter' is a backslash and a t. Write a tab as one character, \"\\t\".")
    if delimiter and quote and quote in delimiter:
        raise ConfigError("'delimiter' and 'quote' must differ.")
    if any(not mark.isascii() for mark in (quote, escape) if mark):
        raise ConfigError("'quote' and 'escape' must be ASCII characters.")
    for name in ("delimiter", "quote", "escape", "comment"):
        if re.search("[\r\n\0\ud800-\udfff]", settings.get(name, "")):
            raise ConfigError(f"'{name}' cannot hold a line break, a NUL or half a character.")
    if escape and delimiter and escape in delimiter:
        raise ConfigError("'delimiter' and 'escape' must differ.")
    if settings["skip_after_header"] and not settings["header"]:
        raise ConfigError("'skip_after_header' needs a header. Without one, 'skip_rows' passes over the first lines.")


def _check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ConfigError(f"'{name}' is not a text encoding such as utf-8, cp1252 or utf-16.") from None


def _anonymize_key(document: Mapping[str, Any]) -> bytes:
    if "anonymize_key" not in document:
        raise ConfigError('A column is anonymized, so set a key at the top: "anonymize_key": "env:ANONYMIZE_KEY".')
    key = secret(document["anonymize_key"])
    if len(key) < SHORTEST_KEY:
        raise ConfigError(f"The key needs {SHORTEST_KEY} characters or more. `openssl rand -hex 32` makes a good one.")
    return key.encode()
