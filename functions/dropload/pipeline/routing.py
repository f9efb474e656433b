"""Which table a drop goes to, and which drops can go to none."""

import re
from datetime import datetime
from pathlib import PurePosixPath

from msgspec.structs import replace

from dropload.config.columns import NAME
from dropload.config.matching import day_of
from dropload.config.model import Config, Integration
from dropload.core.names import unpacked_name
from dropload.core.plan import Table
from dropload.core.problems import Problem
from dropload.core.scheme import FORMATS
from dropload.guards.codes import OrderCode
from dropload.pipeline.codes import LoadCode
from dropload.state.drops import Drop


def refusal_of(integration: Integration, drop: Drop) -> Problem | None:
    """Return the problem of a drop that fails for where it lies or what its parts are called, whatever is in it."""
    if drop.delta_log:
        return Problem(
            code=OrderCode.DELTA_TABLE,
            cause=f"This file belongs to a Delta table, whose log is {drop.delta_log}. Such a folder keeps files whose "
            "rows have been changed or deleted, so loading its files would bring those rows back.",
            for_sender="Export the table as plain Parquet or CSV, to a folder that has no _delta_log.",
            for_operator="If the Delta table is still in use there, move the file back from Failed/, but first narrow "
            "'file_name' so that it no longer matches.",
        )
    days = sorted({day for part in drop.parts if (day := day_of(integration, part.name))})
    if len(days) > 1:
        return Problem(
            code=OrderCode.MIXED_DAYS,
            cause=f"The parts under this marker are of {len(days)} days, from {days[0]} to {days[-1]}, and one drop "
            "has one day.",
            for_sender="Send the parts again with a folder and a marker for each day, or send one day's parts and "
            "its marker once the day before has loaded.",
            for_operator="Once every day has loaded, run `dropload dismiss FILE`.",
        )
    return None


def table_for(config: Config, integration: Integration, name: str, dated: datetime) -> Table | Problem:
    stem = integration.table.name
    if integration.use_file_name_as_table:
        stem = _stem(integration, name)
    day = day_of(integration, name) or dated
    table = replace(integration.table, name=f"{stem}_{day:%Y%m%d}" if integration.append_date else stem)
    if not integration.use_file_name_as_table:
        return table
    if not NAME.fullmatch(stem) or stem.lower().startswith("_dropload"):
        reason = "a table's name holds only letters, digits and _, and starts with a letter"
    elif owner := next((other for other in config.integrations.values() if _writes(other, table)), None):
        reason = f"that table belongs to the integration '{owner.name}'"
    else:
        return table
    return Problem(
        code=LoadCode.BAD_TABLE_NAME,
        value=stem,
        cause=f"The table is named after the file, and '{stem}' will not do: {reason}.",
        for_sender="Rename the file.",
        for_operator="Once it has loaded under its new name, run `dropload dismiss FILE`.",
    )


def _stem(integration: Integration, name: str) -> str:
    """Return the file's name less its packing and its extension, if that is a known one or the pattern's own."""
    path = PurePosixPath(unpacked_name(name))
    own = PurePosixPath(unpacked_name(integration.file_name or "")).suffix.lower()
    return path.stem if path.suffix.lower() in (*FORMATS, own) else path.name


def _writes(integration: Integration, table: Table) -> bool:
    own = integration.table
    if integration.use_file_name_as_table or (own.project, own.dataset.lower()) != (
        table.project,
        table.dataset.lower(),
    ):
        return False
    suffix = r"_\d{8}" if integration.append_date else ""
    return bool(re.fullmatch(own.name + suffix, table.name, re.IGNORECASE))
