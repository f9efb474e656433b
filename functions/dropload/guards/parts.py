"""Under `replace`, each part of one export would take the place of the part before it."""

import re
from collections.abc import Iterator
from datetime import timedelta

from dropload.config.model import Strategy
from dropload.core.names import path_of
from dropload.core.problems import Problem, setting_edit
from dropload.guards.codes import OrderCode
from dropload.guards.past import Objection, Past
from dropload.state.batches import StagedDrop

_WITHIN = timedelta(hours=1)
_MARKER = "_SUCCESS"
_PART_NUMBER = re.compile(
    r"((?<![a-z])part[-_ ]?(?:[mr]-)?)[0-9]+|(?<![0-9])[0-9]+(?=[-_ ]?of[-_ ]?[0-9])", re.IGNORECASE
)


def objections(staged: StagedDrop, past: Past) -> Iterator[Objection]:
    drop, integration = staged.drop, past.integration
    # A part that failed alone is still alone when it is retried after `wait_for` has been set.
    is_whole = len(drop.parts) > 1 or (integration.wait_for and not drop.retry)
    if integration.strategy is not Strategy.REPLACE or is_whole or not _PART_NUMBER.search(drop.name):
        return
    last = past.expected[-1] if past.expected else next(past.own_in_effect(), None)
    if not last or abs(drop.uploaded - last.uploaded) > _WITHIN or not _are_siblings(drop.name, last.name):
        return
    if past.expected or past.is_in_table():
        marker = integration.wait_for or _MARKER
        problem = Problem(
            code=OrderCode.LOOKS_LIKE_A_PART,
            cause=f"This file and {last.name} seem to be parts of one export, but each file replaces the whole table. "
            "The table now holds only that other part.",
            for_sender="Send the export as one file.",
            for_operator=f"To load parts together, set 'wait_for' to '{marker}'. Then drop all the parts again, "
            f"followed by an empty file named {marker}, which each later export needs too.",
            edits=setting_edit("wait_for", marker),
        )
        yield Objection(problem, final=not past.expected)


def _are_siblings(first: str, second: str) -> bool:
    first, second = path_of(first), path_of(second)
    return first != second and _PART_NUMBER.sub(r"\1#", first) == _PART_NUMBER.sub(r"\1#", second)
