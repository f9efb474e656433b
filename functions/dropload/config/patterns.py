"""Mistakes in `file_name` and `wait_for`, which would otherwise show only as files that never load."""

import re
from collections import defaultdict
from collections.abc import Iterable

from dropload.config.file_days import DAY, check_date_fields, date_fields, has_day, order_matters
from dropload.config.matching import is_temporary
from dropload.config.model import Integration
from dropload.core.errors import ConfigError
from dropload.core.scheme import Layout

_OWN_FOLDERS = re.compile(r"(Uploaded|Failed|_dropload)/")
_ALTERNATIVES = re.compile(r"(?<!\[)\{[^{}]*,[^{}]*\}")
_OTHER_DATE_SYNTAX = re.compile(r"(?<!\[)\{+ *(date|day|ds|ds_nodash|year|month) *\}|%[Yy].?%m", re.IGNORECASE)
_REGULAR_EXPRESSION = re.compile(r"\\[.dw]|^\^.*\$$")


def check_file_name(pattern: str, layout: Layout) -> None:
    """Raise ConfigError if the pattern could match no file that is loaded."""
    check_date_fields(pattern)
    is_dated = bool(date_fields(pattern))
    mistakes = {
        "It is relative to the bucket, so leave the bucket's address out, and set that as 'bucket'.": "://" in pattern,
        "It names a folder. To take the files in it, end it with /* or /*.csv.": pattern.endswith("/"),
        "Uploaded/, Failed/ and _dropload/ are dropload's own, and nothing in them is a drop. To load their files "
        "again, run `dropload reload` or `dropload retry`.": _OWN_FOLDERS.match(pattern),
        "It is a glob and not a regular expression. Write * for any text, and / between folders.": (
            _REGULAR_EXPRESSION.search(pattern)
        ),
        "It matches only names that are taken for temporary files, and those are never loaded. Match the name that "
        "the finished file has.": is_temporary(pattern),
        "Write a date in braces with Java's letters, as in orders_{yyyyMMdd}.csv. For a brace in a name, write [{].": (
            _OTHER_DATE_SYNTAX.search(pattern)
        ),
        "Braces hold a date, and not a choice of names. Use a * or a second integration. For a brace in a name, "
        "write [{].": _ALTERNATIVES.search(pattern) and not is_dated,
        f"Its braces add the column '{DAY}', which the scheme has too. Rename that one.": is_dated
        and any(column.name.lower() == DAY for column in layout.columns),
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise ConfigError(message)


def check_marker(marker: str, file_name: str) -> None:
    """Raise ConfigError if `wait_for` is not the plain name of another file."""
    if re.search(r"[*?]|\{(stem|name)\}", marker) or date_fields(marker):
        extension = re.search(r"\.\w+$", marker)
        companion = "{stem}" + (extension[0] if extension else ".done")
        raise ConfigError(
            f"'{marker}' would never match, since this is one exact name, such as _SUCCESS. If each file has its own "
            f'marker or control file, set "control": {{"file": "{companion}"}} instead.'
        )
    if marker and marker.lower() == file_name.rpartition("/")[2].lower():
        raise ConfigError("The marker is the only name that 'file_name' matches. Let that match the parts beside it.")


def check_shared_tables(integrations: Iterable[Integration]) -> None:
    """Raise ConfigError if files with a day and files with none would have to be put in one order."""
    sharing: dict[object, list[Integration]] = defaultdict(list)
    for integration in integrations:
        if integration.enabled and not integration.use_file_name_as_table:
            sharing[integration.table, integration.append_date].append(integration)
    for writers in sharing.values():
        dated = next(filter(has_day, writers), None)
        undated = next((writer for writer in writers if not has_day(writer)), None)
        if dated and undated and any(map(order_matters, writers)):
            raise ConfigError(
                f"integrations.{undated.name}: It shares a table with '{dated.name}', whose files go in the order of "
                "the day in their names. Give both a day in 'file_name' or neither, or give one its own 'table'."
            )
