"""Restoring a table that was lost, without doubling the rows that were sent again afterwards."""

from collections.abc import Sequence

from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.codes import ReplayCode
from dropload.replay.side_tables import Load, Side
from dropload.replay.table import TableReplay, compared
from dropload.state.deliveries import Delivery

_FEWEST_ROWS_BEYOND_CHANCE = 3


def find_copies(replay: TableReplay, loads: Sequence[Load], side: Side) -> list[Delivery]:
    """Return the deliveries all of whose rows another has too, across a loss. Refuse where two share only some.

    No guard compared those files, because the table did not hold the earlier one when the later one came.
    """
    apart = {load.delivery.id: load for load in loads if load.integration.strategy.keeps_files_apart}
    eras = _eras(replay)
    groups = {delivery_id: eras[delivery_id] for delivery_id in apart}
    if len(set(groups.values())) < 2:
        return []
    query = sql.shared_rows(side.rows, replay.sides.listing(groups), compared(side.rows.fields))
    pairs = sorted(
        ((apart[row["earlier"]], apart[row["later"]], row["n"]) for row in replay.context.warehouse.query(query)),
        key=lambda pair: (pair[0].delivery.number, pair[1].delivery.number),
    )
    rows = replay.rows_by_delivery(side.rows)
    copies: dict[str, Delivery] = {}
    matched: set[tuple[str, int]] = set()  # A file is a copy of at most one in each other era.
    for earlier, later, shared in pairs:
        for copy, original in ((earlier, later), (later, earlier)):
            copy_id, original_id = copy.delivery.id, original.delivery.id
            is_open = copy_id not in copies and original_id not in copies
            is_twin = _checksums(copy, side) == _checksums(original, side)
            if is_twin and (original_id, eras[copy_id]) in matched:
                continue
            if is_open and shared == rows[copy_id] and (is_twin or _is_beyond_chance(copy, side, shared)):
                copies[copy_id] = copy.delivery
                matched.add((original_id, eras[copy_id]))
    overlaps = [pair for pair in pairs if pair[0].delivery.id not in copies and pair[1].delivery.id not in copies]
    if overlaps:
        earlier, later, shared = overlaps[0]
        replay.consent.require(
            ReplayCode.REPEATS_LOST_ROWS,
            f"{later.delivery.label} was loaded after the table was lost, and has {counted(shared, 'row')} that the "
            f"lost {earlier.delivery.label} has too. Restoring that file would put them in the table twice.",
            other_remedy=f"Remove those rows from {later.delivery.label}, and reload with "
            f"`--accept {ReplayCode.FILE_ALTERED}`. Or, if the rows have a key, load them under 'upsert' and reload.",
            in_order_to=f"keep {counted(sum(pair[2] for pair in overlaps), 'row')} twice",
        )
    return list(copies.values())


def _eras(replay: TableReplay) -> dict[str, int]:
    """Number the stretches between the table's losses, and return the one that each delivery was loaded in."""
    numbers: dict[object, int] = {}
    return {
        delivery.id: numbers.setdefault((bool(delivery.lost), delivery.found_lost_by), len(numbers))
        for delivery in reversed(replay.logged)
        if not delivery.undone
    }


def _checksums(load: Load, side: Side) -> list[str]:
    reread = side.read.get(load.delivery.id)
    return [file.checksum for file in (reread.files if reread else load.delivery.files)]


def _is_beyond_chance(load: Load, side: Side, rows: int) -> bool:
    """Say whether a file with this many rows, all of which another has too, must have been sent again."""
    reread = side.read.get(load.delivery.id)
    traits = reread.traits if reread else load.delivery.traits
    return bool(traits.sample or traits.samples) and not traits.repeating and rows >= _FEWEST_ROWS_BEYOND_CHANCE
