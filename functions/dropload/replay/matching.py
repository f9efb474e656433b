"""Finding, in the real table, the rows that an undo takes out."""

from collections.abc import Sequence
from dataclasses import dataclass

from dropload.core.plan import Check, Field
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.codes import ReplayCode
from dropload.replay.sql import Rows
from dropload.replay.table import TableReplay, compared
from dropload.state.deliveries import Delivery


@dataclass(frozen=True)
class Removal:
    """The rows to delete from the table."""

    rows: Rows
    count: int  # Of those that go for good.
    check: Check  # Refuses the commit if they have changed since they were found.
    # SQL cannot delete only one of two equal rows, so all go, and these copies are put back.
    spare: Rows | None = None
    changed: int = 0  # Those that carry the delivery's lineage, but no longer its values.

    @classmethod
    def of(cls, replay: TableReplay, rows: Rows) -> "Removal":
        count = replay.count(rows)
        return cls(rows, count, sql.still_answers(rows.count, {"n": count}))

    def plan(self, replay: TableReplay, to_insert: Rows | None) -> None:
        """Give the replay's rework the plan that puts other rows, if any, in the place of these."""
        if self.spare:
            if to_insert:
                fields = self.spare.fields
                replay.sides.write(self.spare, sql.insert(self.spare.table, fields, to_insert.as_fields(fields)))
            to_insert = self.spare
        replay.rework.rows_to_delete = self.count
        replay.rework.plan = replay.plan_as_it_stands(self.rows, to_insert, [self.check])


def find_by_lineage(replay: TableReplay, target: Delivery) -> Removal:
    return Removal.of(replay, replay.real.within(sql.of_delivery(target.id)))


def find_by_value(replay: TableReplay, target: Delivery, real: Rows, wanted: Rows, fields: Sequence[Field]) -> Removal:
    """Find one copy of each wanted row, by the fields that the file itself decides."""
    matching = real.within(sql.equal_to_any(real, wanted, fields))
    found = replay.sides.copy(matching)
    check = sql.still_answers(sql.difference(matching, found, real.fields), {"only_first": 0, "only_second": 0})
    count = replay.count(found)
    spare_count = replay.difference(found, wanted, fields).only_first
    if not spare_count:
        return Removal(matching, count, check)
    spare = replay.sides.filled(found.fields, sql.spare_copies(found, wanted, fields, target.name))
    contested = found.within(sql.equal_to_any(found, spare, fields))
    if lookalikes := replay.number_from(sql.count_lookalikes(contested, fields, compared(real.fields))):
        replay.consent.require(
            ReplayCode.WOULD_RECOMPUTE,
            f"{counted(lookalikes, 'row')} of {replay.table.name} differ only in values that came from reference data, "
            f"the clock or another key, so it cannot be told which of them {target.label} put in.",
            other_remedy="Turn 'lineage' on, so that later files can always be told apart.",
            in_order_to="discard any one copy of each of its rows",
        )
    return Removal(matching, count - spare_count, check, spare)
