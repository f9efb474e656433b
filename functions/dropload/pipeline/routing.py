"""Which table a drop goes to, where the table is named after the file or its date."""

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
from dropload.pipeline.codes import LoadCode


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
    return bool(re.fullmatch(own.name + r"_\d{8}" * integration.append_date, table.name, re.IGNORECASE))
