"""Whether an existing table can take a plan's rows, and the words for when it cannot."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dropload.core.plan import Field, Plan, Refused, TableSpec
from dropload.core.scheme import ColumnType
from dropload.warehouses.codes import WarehouseCode
from dropload.warehouses.port import Existing

# What may be said of an engine's message where the message itself could quote a private cell.
_CAUSES = {
    r"division by zero|divide by zero": "an expression divides by zero",
    r"overflow|out of range|outside the years": "a result is too large for its type",
    r"bad \w+( value)?:|invalid (date|time|numeric)|(convert|parse) (input )?string": "a CAST or a PARSE_ function "
    "meets text that it cannot read",
    r"not null constraint|required field": "a required column comes out empty",
}


class CommitRefusal(Exception):
    """Ends a commit with this answer."""

    def __init__(self, code: str, cause: str, for_sender: str = "", for_operator: str = "") -> None:
        self.answer = Refused(str(code), cause, for_sender, for_operator)


class Comparison(NamedTuple):
    """How an existing table differs from the fields that it should have."""

    added: Sequence[Field] = ()  # new optional columns
    widened: Sequence[Field] = ()  # from INTEGER to NUMERIC
    conflicts: Sequence[str] = ()  # a sentence for each difference that cannot be mended in place

    @property
    def same(self) -> bool:
        return not any(self)

    def sentences(self, spec: TableSpec) -> list[str]:
        name = spec.table.name
        return [
            *(f"The column '{field.name}' will be added to {name}." for field in self.added),
            *(
                f"The column '{field.name}' of {name} will be widened from INTEGER to NUMERIC."
                for field in self.widened
            ),
        ]


def compare(fields: Sequence[Field], columns: Sequence[Existing]) -> Comparison:
    declared = {field.name.lower(): field for field in fields}
    pairs = [(column, declared.pop(column.name.lower(), None)) for column in columns]
    conflicts = [conflict for column, field in pairs if (conflict := _conflict(column, field))]
    conflicts += [
        f"The new column '{field.name}' is required: declare it optional."
        for field in declared.values()
        if field.required
    ]
    return Comparison(
        [field for field in declared.values() if not field.required],
        [field for column, field in pairs if field and _widens(column, field)],
        conflicts,
    )


def changes_in_place(spec: TableSpec, columns: Sequence[Existing]) -> Comparison:
    """Return the columns to add and to widen. Raise Refusal on any other difference."""
    comparison = compare(spec.fields, columns)
    if comparison.conflicts:
        raise needs_rebuilding(spec, " ".join(comparison.conflicts))
    return comparison


def check_owner(spec: TableSpec, owner: str | None) -> None:
    if spec.exclusive and owner != spec.owner:
        raise CommitRefusal(
            WarehouseCode.TABLE_NOT_OURS,
            "The table that this file's name leads to already exists, and holds other data.",
            "Give the file another name.",
            f"The table is {spec.table.name}, and '{spec.owner}' did not create it.",
        )


def check_side_table(spec: TableSpec, columns: Sequence[Existing] | None) -> None:
    """Raise Refusal unless the table that is to be swapped in has the target's fields."""
    if columns is None or not compare(spec.fields, columns).same:
        raise side_table_changed(spec)


def side_table_changed(spec: TableSpec) -> CommitRefusal:
    name = (spec.side_of or spec.table).name
    return CommitRefusal(
        WarehouseCode.SIDE_TABLE_CHANGED,
        f"The table that was built to replace {name} has been removed or altered. {name} is as it was.",
        for_operator="Run the command again.",
    )


def needs_rebuilding(spec: TableSpec, how: str) -> CommitRefusal:
    if not spec.reloadable:
        return differs(spec, how)
    return CommitRefusal(
        WarehouseCode.TABLE_DIFFERS,
        f"The table {spec.table.name} differs from the config.",
        for_operator=f"{how} Or rebuild the table from the archive, as the config now has it: "
        f"`dropload reload {spec.owner}`. Then run `dropload retry`.",
    )


def differs(spec: TableSpec, how: str) -> CommitRefusal:
    """Return the refusal for a difference that `reload` cannot mend while the table stands."""
    way_on = (
        f"Or rename it, and have `dropload reload {spec.owner}` build a new one from the archive"
        if spec.reloadable
        else "Or load into a new table: set 'table'"
    )
    return CommitRefusal(
        WarehouseCode.TABLE_DIFFERS,
        f"The table {spec.table.name} differs from the config.",
        for_operator=f"{how} {way_on}. Then run `dropload retry`.",
    )


def rejected(plan: Plan, reason: str) -> Refused:
    if plan.private:
        cause = next((words for pattern, words in _CAUSES.items() if re.search(pattern, reason, re.I)), None)
        reason = (
            f"{cause or 'a value cannot be worked out or stored'}. "
            "Its own message is withheld, as it could quote a file that has anonymized columns"
        )
    return Refused(
        WarehouseCode.REJECTED.value,
        "The warehouse rejected the rows.",
        "Check their values, mend them and drop the file again.",
        f"Its reason: {reason.rstrip('.')}. If an expression failed, SAFE_DIVIDE and SAFE_CAST give NULL instead: "
        "change it and run `dropload retry`.",
    )


def _widens(column: Existing, field: Field) -> bool:
    return column.type == ColumnType.INTEGER and field.type is ColumnType.NUMERIC


def _conflict(column: Existing, field: Field | None) -> str | None:
    if field is None:
        return f"Its column '{column.name}' ({column.type}) is not declared: declare it."
    if column.type != field.type and not _widens(column, field):
        remedy = f"declare it {column.type}" if column.type in set(ColumnType) else "change the column's type"
        return f"Its column '{column.name}' is {column.type}, not {field.type}: {remedy}."
    if column.required and not field.required:
        return f"Its column '{column.name}' is required: declare it so, or ALTER the column to DROP NOT NULL."
    return None
