"""A file whose currency or JSON keys differ from the last one's would load without error, and be wrong."""

from collections.abc import Iterator

from msgspec.structs import replace

from dropload.config.variants import layout_for
from dropload.core.problems import Problem
from dropload.core.scheme import Column, Layout
from dropload.core.text import counted
from dropload.guards.observer import Observer, key_hash
from dropload.guards.past import Objection, Past
from dropload.reading.rules.renames import if_missing, if_renamed, most_alike
from dropload.shaping.codes import GuardCode
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery


def objections(staged: StagedDrop, observer: Observer, past: Past) -> Iterator[Objection]:
    def difference_from(earlier: Delivery) -> Problem | None:
        layout = layout_for(past.integration, staged.drop.name, staged.drop.day, staged.drop.dated)
        for column in layout.columns:
            if problem := _changed_currency(column, staged, earlier) or _renamed_key(column, layout, observer, earlier):
                return problem
        return None

    if not staged.rows or not (observer.keys or staged.traits.currencies):
        return
    for expected in past.expected_kinds.values():
        if problem := difference_from(expected):
            yield Objection(problem, final=False)
    last = next((delivery for delivery in past.own_in_effect() if delivery.rows_read), None)
    if last and not past.is_in_table():
        return
    last = last or past.last_of_earlier_days()
    if last and (problem := difference_from(last)):
        yield Objection(problem, final=not past.expected_kinds)


def _changed_currency(column: Column, staged: StagedDrop, earlier: Delivery) -> Problem | None:
    now, before = staged.traits.currencies.get(column.name), earlier.traits.currencies.get(column.name)
    if column.unit or not now or not before or now == before:
        return None
    return Problem(
        code=GuardCode.CHANGED_CURRENCY,
        column=column.name,
        cause=f"These amounts are in {now}, and those of {earlier.name} were in {before}. The table keeps only the "
        "numbers, so nobody would see the change.",
        for_sender=f"Send the amounts in {before}.",
        for_operator="If the currency has changed for good, and the table may hold both, load this file with "
        "`dropload retry FILE --force`. Later files are compared with this one.",
    )


def _renamed_key(column: Column, layout: Layout, observer: Observer, earlier: Delivery) -> Problem | None:
    keys, other_keys_before = observer.keys, earlier.traits.other_keys
    if not keys or other_keys_before is None or column.may_be_absent:
        return None
    has_gone = column.name in earlier.traits.keys_in_all and column.name not in keys.declared_in_some
    new_keys = sorted(key for key in keys.others_in_all if key_hash(key) not in other_keys_before) if has_gone else []
    if not new_keys:
        return None
    is_private = layout.anonymize_key or layout.pgp_key
    likely = most_alike(column.source, new_keys) or new_keys[0]
    instead = "a new key" if is_private else f"the new key '{likely[:100]}'"
    remedy = if_missing(column, new_keys, is_secret=True) if is_private else if_renamed(column, likely)
    return Problem(
        code=GuardCode.RENAMED_KEY,
        column=column.name,
        cause=f"No row has the key '{column.source}', which all {counted(earlier.rows_read, 'row')} of {earlier.name} "
        f"had, and every row has {instead}. The column would be left empty.",
        for_sender="Send the key under its old name.",
        for_operator=f"{remedy.for_operator} If the old key has just gone, run `dropload retry FILE --force`.",
        edits=tuple(replace(edit, column=column.name) for edit in remedy.edits),
    )
