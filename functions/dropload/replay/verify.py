"""Whether a table holds just what its deliveries gave it, so that a replay discards nobody's work."""

from collections.abc import Sequence
from dataclasses import dataclass

from dropload.core.plan import Check
from dropload.core.problems import ProblemError
from dropload.core.scheme import READER_VERSION
from dropload.core.text import counted
from dropload.replay import sql
from dropload.replay.codes import ReplayCode
from dropload.replay.refusals import named
from dropload.replay.side_tables import Load, Side
from dropload.replay.sql import Rows
from dropload.replay.table import Difference, TableReplay, compared
from dropload.shaping.fields import TAG
from dropload.state.deliveries import Delivery


@dataclass(frozen=True)
class Verification:
    """What a comparison of some of a table's rows with their files has shown."""

    check: Check  # Refuses a commit if the rows have changed since.
    same_rows: Rows | None = None  # A side table that equals them, which spares later scans of the table.
    changed_by_others: str | None = None  # The evidence, as sentences.
    drifted: Sequence[Delivery] = ()  # Those that give other values today, with no one having changed the table.


def verify(replay: TableReplay, real: Rows, loads: Sequence[Load], missing: Sequence[Delivery]) -> Verification:
    """Compare the rows with a replay of `loads`. They may also hold those of `missing`, whose files have gone."""
    deliveries = [load.delivery for load in loads if not load.from_table]
    drifting = [delivery for delivery in deliveries if replay.recorded.drift_of(delivery).causes]
    side = _replayed(replay, loads)
    if side is None:
        return _by_count_alone(replay, real, drifting)
    difference = replay.difference(real, side.rows, compared(real.fields))
    if not difference:
        return Verification(difference.unchanged, same_rows=side.rows)
    may_hold_expired_rows = side.possible_rows is not side.rows and not difference.only_second
    if may_hold_expired_rows and not replay.difference(real, side.possible_rows, compared(real.fields)).only_first:
        return Verification(difference.unchanged)
    altered = [delivery for delivery in deliveries if side.read[delivery.id].was_altered]
    stable = replay.stable_fields(real.fields, drifting)
    unexplained = replay.difference(real, side.rows, stable)
    if not unexplained:
        return Verification(difference.unchanged, drifted=drifting)
    if (missing or altered) and _is_explained_by_archive(replay, real, side, loads, missing, altered):
        is_all_explained = (difference.only_first, difference.only_second) == (
            unexplained.only_first,
            unexplained.only_second,
        )
        return Verification(difference.unchanged, drifted=() if is_all_explained else drifting)
    drifts = [replay.recorded.drift_of(delivery) for delivery in drifting]
    picks_other_rows = any(not drift.overwrites_same_rows for drift in drifts)
    if picks_other_rows and not replay.open_gap and not any(delivery.gap for delivery in deliveries[1:]):
        return Verification(difference.unchanged, drifted=drifting)
    return Verification(
        difference.unchanged, changed_by_others=_evidence(real, unexplained, deliveries), drifted=drifting
    )


def _replayed(replay: TableReplay, loads: Sequence[Load]) -> Side | None:
    """Return what the table should hold, or None if its files can no longer be loaded as they were."""
    try:
        return replay.sides.build(loads, replay.real.fields)
    except ProblemError as error:
        if error.problem.code != ReplayCode.FILE_INVALID:
            raise
        return None


def _by_count_alone(replay: TableReplay, real: Rows, drifting: Sequence[Delivery]) -> Verification:
    rows = replay.count(real)
    evidence = (
        f"The {counted(rows, 'row')} of {real.table.name} cannot be compared with their files, which no longer load "
        "as they did, so any change that someone else has made to them would go unnoticed."
    )
    return Verification(sql.still_answers(real.count, {"n": rows}), changed_by_others=evidence, drifted=drifting)


def _is_explained_by_archive(
    replay: TableReplay,
    real: Rows,
    side: Side,
    loads: Sequence[Load],
    missing: Sequence[Delivery],
    altered: Sequence[Delivery],
) -> bool:
    """Say whether the table differs from its replay by no more than the rows of missing and altered files."""
    deliveries = [load.delivery for load in loads]
    fields = replay.stable_fields(real.fields, deliveries)
    intact = side.rows.within(sql.outside(replay.sides.scope_of(altered, TAG.name)))
    difference = replay.difference(real, intact, fields)
    unread_rows = sum(delivery.rows for delivery in (*missing, *altered))
    if not all(delivery.strategy.keeps_files_apart for delivery in missing):
        # A missing file may have overwritten rows that the replay has.
        return difference.only_second <= difference.only_first <= unread_rows
    if difference.only_second or difference.only_first > unread_rows:
        return False
    # An edit may remove a row, or overwrite its values. It does not explain a row that the table lacks.
    whole = replay.difference(real, side.rows, fields)
    return whole.only_second == 0 or (whole.only_second == whole.only_first and not replay.open_gap)


def _evidence(real: Rows, difference: Difference, deliveries: Sequence[Delivery]) -> str:
    evidence = (
        f"{real.table.name} has {counted(difference.only_first, 'row')} that its files did not give, and lacks "
        f"{difference.only_second:,} that they did. Someone else has added, deleted or changed rows."
    )
    if unknown := [delivery for delivery in deliveries if not delivery.basis.settings]:
        return f"{evidence} Or the config has changed since {named(unknown)} loaded, whose settings were not recorded."
    if any(delivery.basis.reader != READER_VERSION for delivery in deliveries):
        return f"{evidence} Or an earlier version of dropload read them differently."
    return evidence
