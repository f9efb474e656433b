"""A file with far fewer rows than it would replace was probably cut short.

Under `replace_partitions` this needs the table's rows, so that form of the rule is SQL, in `shaping/days.py`.
"""

from collections.abc import Iterator

from dropload.config.model import Strategy
from dropload.core.problems import Problem
from dropload.core.text import counted
from dropload.guards.past import Objection, Past
from dropload.shaping.codes import FEWEST_ROWS_GUARDED, GuardCode
from dropload.state.batches import StagedDrop


def objections(staged: StagedDrop, past: Past) -> Iterator[Objection]:
    integration = past.integration

    def is_shrunk(rows_replaced: int) -> bool:
        fewest_allowed = rows_replaced * (1 - integration.max_shrink) - 1e-9
        return rows_replaced >= FEWEST_ROWS_GUARDED and staged.rows < fewest_allowed

    if integration.max_shrink == 1:
        return
    if integration.strategy is Strategy.REPLACE_FILE:
        earlier = past.replaced_by_file(staged.drop.name)
        if earlier and is_shrunk(earlier.rows_read):
            yield Objection(_shrunk(staged, earlier.rows_read, f"of {earlier.name}"), final=True)
    elif integration.strategy is Strategy.REPLACE:
        if is_shrunk(past.most_rows_expected):
            yield Objection(_shrunk(staged, past.most_rows_expected, "before it"), final=False)
        last = next(past.in_effect(), None)
        rows_of_last = last.rows_read if last and last.strategy is Strategy.REPLACE else None
        if rows_of_last is None or is_shrunk(rows_of_last):
            rows = _rows_replaced(past, rows_of_last)
            source = f"from {last.name}" if last and rows == rows_of_last else f"in {past.log.table_name}"
            if is_shrunk(rows):
                yield Objection(_shrunk(staged, rows, source), final=not past.expected)


def _rows_replaced(past: Past, rows_of_last: int | None) -> int:
    if not past.integration.shaping.drops_rows:
        return past.count_rows() or 0
    # Where shaping leaves rows out, the table says nothing of a file's size, so only two files can be compared.
    return rows_of_last if rows_of_last and past.is_in_table() else 0


def _shrunk(staged: StagedDrop, rows_replaced: int, source: str) -> Problem:
    return Problem(
        code=GuardCode.SHRUNK,
        cause=f"This file has {counted(staged.rows, 'row')}, and would replace the {rows_replaced:,} {source}.",
        for_sender="If it was cut short, send the whole file.",
        for_operator="If it is right, load it with `dropload retry FILE --force`. For a feed that shrinks on purpose, "
        "raise 'max_shrink'.",
    )
