"""The rules for `at`, which places a column in a fixed-width line."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from dropload.core.errors import ConfigError, at_setting
from dropload.core.scheme import Column


def check_positions(columns: Sequence[Column], settings: Mapping[str, Any]) -> None:
    """Raise ConfigError unless just the columns of a fixed-width file have an `at`, and no two of them collide."""
    is_fixed = settings.get("format") == "fixed"
    if is_fixed and "delimiter" in settings:
        raise ConfigError("A fixed-width file has no separator. Remove 'delimiter', or set 'format' to \"csv\".")
    for column in columns:
        with at_setting(column.name):
            _check_column(column, is_fixed)
    placed = sorted((column.at, column.name) for column in columns if column.at)
    for ((first, last), name), ((next_first, next_last), next_name) in combinations(placed, 2):
        # One column may lie wholly inside another, as a year does in a date.
        if first < next_first <= last < next_last:
            raise ConfigError(
                f"'{name}' is at {first}-{last} and '{next_name}' at {next_first}-{next_last}, so they overlap. "
                "Characters count from 1, and both ends belong to the column: 1-6 is followed by 7-13."
            )


def _check_column(column: Column, is_fixed: bool) -> None:
    if column.at and not is_fixed:
        raise ConfigError("Only a column of a fixed-width file takes an 'at'. Set 'format' to \"fixed\", or remove it.")
    if column.at and column.from_path:
        raise ConfigError("A column with 'from_path' is not in the file, so it takes no 'at'.")
    if is_fixed and column.position:
        raise ConfigError("In a fixed-width file 'at' places a column. Remove its 'position'.")
    if is_fixed and not column.at and not column.from_path:
        raise ConfigError(
            "In a fixed-width file each column needs an 'at', its first and last character. Write the scheme as a "
            f'list, with entries like {{"name": "{column.name}", "type": "{column.type}", "at": "10-29"}}.'
        )
