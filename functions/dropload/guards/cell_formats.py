"""Before 0.3.0 a cell shown as 72% was always read as 0.72. A column must not come to hold both readings."""

from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from dropload.config.model import Strategy
from dropload.core.problems import Problem
from dropload.core.scheme import FORMATS, PACKINGS
from dropload.guards.codes import CellFormatCode
from dropload.guards.past import Objection, Past
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery

_FIRST_READER_OF_FORMATS = 3  # A later rise in READER_VERSION need not concern formats.


def objections(staged: StagedDrop, read_by_format: Collection[str], past: Past) -> Iterator[Objection]:
    """Object if the table holds an older reading of the columns in `read_by_format`, whose formats now count."""
    integration = past.integration
    if not read_by_format or not staged.rows or integration.strategy is Strategy.REPLACE:
        return
    replaced = past.replaced_by_file(staged.drop.name) if integration.strategy is Strategy.REPLACE_FILE else None
    for delivery in past.in_effect():
        declared = integration.layout.format if delivery.integration == integration.name else None
        is_older = delivery.basis.reader < _FIRST_READER_OF_FORMATS and delivery != replaced
        if is_older and delivery.rows and _may_hold_a_workbook(delivery, declared):
            if past.is_in_table():
                yield Objection(_two_readings(min(read_by_format), delivery), final=True)
            return


def _may_hold_a_workbook(delivery: Delivery, declared_format: str | None) -> bool:
    """Say whether a file may be a workbook. A name that tells no format, such as a zip's, may hide one."""
    if delivery.pulled:
        return False
    for file in delivery.files:
        suffixes = [suffix for suffix in PurePosixPath(file.name.lower()).suffixes if suffix not in PACKINGS]
        named = FORMATS.get(suffixes[-1]) if suffixes else None
        if (declared_format or named) in (None, "xlsx", "xls"):
            return True
    return False


def _two_readings(column: str, earlier: Delivery) -> Problem:
    return Problem(
        code=CellFormatCode.READ_DIFFERENTLY,
        column=column,
        cause=f"This column's cells have a format that counts, as when 72% is read as 72. The table holds "
        f"{earlier.label}, which an earlier release read without its formats, as 0.72. The column would mix the two.",
        for_operator=f"Run `dropload reload {earlier.integration}` to read the earlier files as today. It counts "
        "the rows that this changes, and asks you to accept that. Then run `dropload retry`. If the earlier files had "
        "no such cells, `dropload retry FILE --force` loads this one as it is.",
    )
