"""Where each file is the snapshot of its day, one sender's file must not erase another's."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import takewhile

from dropload.config.file_days import TIME_LETTERS, date_fields, replaces_its_day
from dropload.config.matching import without_time
from dropload.config.model import Integration, Strategy
from dropload.core.names import path_of
from dropload.core.problems import Edit, Problem, setting_edit
from dropload.core.text import counted
from dropload.guards.codes import OrderCode
from dropload.guards.past import Objection, Past
from dropload.shaping.codes import GuardCode
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery, earliest_load_of
from dropload.state.drops import Drop
from dropload.state.failures import Failure


def objections(staged: StagedDrop, past: Past) -> Iterator[Objection]:
    drop, integration = staged.drop, past.integration
    if not drop.day or not replaces_its_day(integration):
        return
    # The drops come in the order of their days, so only the last that is expected can be of this day.
    expected = [delivery for delivery in past.expected[-1:] if delivery.day == drop.day]
    held = next((found for found in (*expected, *snapshots_of(drop.day, past.in_effect())) if found.rows_read), None)
    if not held or not (expected or past.is_in_table()):
        return
    if not is_same_feed(integration, held, drop):
        yield Objection(_second_file(integration, held), final=not expected)
    elif not staged.rows:
        yield Objection(_empty_snapshot(held), final=not expected)


def snapshots_of(day: date, in_effect: Iterable[Delivery]) -> list[Delivery]:
    """Return the deliveries that replaced this day, starting with the last."""
    reach = earliest_load_of(day)
    recent = takewhile(lambda delivery: delivery.loaded >= reach, in_effect)
    return [found for found in recent if found.day == day and found.strategy is Strategy.REPLACE_PARTITIONS]


def is_same_feed(integration: Integration, held: Delivery, new: Delivery | Drop | Failure) -> bool:
    """Say whether two files of one day are versions of each other."""

    def feed_of(name: str) -> str:
        path = path_of(without_time(integration, name))
        # The parts of an export may be named anew each time, so their folder stands for them.
        return path.rpartition("/")[0] if integration.wait_for else path

    return held.integration == new.integration and feed_of(held.name) == feed_of(new.name)


def _second_file(integration: Integration, held: Delivery) -> Problem:
    has_time = any(field.letter in TIME_LETTERS for field in date_fields(integration.file_name or ""))
    edits: tuple[Edit, ...] = ()
    if has_time or integration.wait_for:
        # Under `replace_file`, two versions of such a file would both stay.
        remedy = "give each kind of file an integration and a 'table' of its own, and run `dropload retry`"
    else:
        where = "" if held.integration == integration.name else f" here and in '{held.integration}'"
        edits = () if where else setting_edit("insert_strategy", Strategy.REPLACE_FILE.value)
        remedy = (
            f"set 'insert_strategy' to 'replace_file'{where}, run `dropload reload {shlex.quote(integration.name)}`, "
            "and then `dropload retry`"
        )
    return Problem(
        code=OrderCode.SECOND_FILE_FOR_DAY,
        cause=f"Each file holds the whole of its day, so this one would erase the {counted(held.rows_read, 'row')} "
        f"that {held.name} holds for {held.day}.",
        for_sender="If it corrects that file, send it under the same name.",
        for_operator=f"If both belong in the table, {remedy}. If this file is to take the other's place, run "
        "`dropload retry FILE --force` instead.",
        edits=edits,
    )


def _empty_snapshot(held: Delivery) -> Problem:
    """Refuse a file with no rows, since a day is replaced only by rows and so the old ones would stay unnoticed."""
    return Problem(
        code=GuardCode.SHRUNK,
        cause=f"This file has no rows, and {held.name} holds {counted(held.rows_read, 'row')} for {held.day}.",
        for_sender="If it was cut short, send the whole file.",
        for_operator=f"If the day has no rows after all, run `dropload undo {held.id}`, then `dropload retry`.",
    )
