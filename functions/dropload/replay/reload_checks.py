"""The reasons to refuse a reload that lie in the table's log or in the config."""

from collections.abc import Collection, Sequence
from datetime import date

from dropload.config.file_days import replaces_its_day
from dropload.core.text import counted
from dropload.guards.second_file import is_same_feed
from dropload.replay.codes import ReplayCode
from dropload.replay.refusals import named, refusal
from dropload.replay.side_tables import Load, Side
from dropload.replay.table import TableReplay
from dropload.state.deliveries import Delivery, Loss


class ReloadChecks:
    """The checks on one table's reload. Each raises ProblemError, unless its refusal can be and was accepted."""

    def __init__(self, replay: TableReplay, held_ids: Collection[str]) -> None:
        self._replay, self._rework = replay, replay.rework
        self._writers = {writer.name: writer for writer in replay.writers}
        self._logged = {delivery.id: delivery for delivery in replay.logged}
        self._held_ids = set(held_ids)  # The deliveries that the table holds.

    def refuse_recomputing(self, drifted: Sequence[Delivery], loads: Sequence[Load], after: Side) -> None:
        """Refuse if rows would change for a reason that is not in the config. A new `anonymize_key` is in it."""
        replay = self._replay
        arriving = [self._logged[load.delivery.id] for load in loads if load.delivery.id not in self._held_ids]
        causes, doubtful = [], []
        for delivery in (*drifted, *arriving):
            if delivery.id in after.read and (found := replay.recorded.drift_of(delivery).causes_outside_config):
                causes += found
                doubtful.append(delivery)
        if doubtful and (self._rework.rows_to_delete or self._rework.rows_to_insert):
            replay.consent.require(
                ReplayCode.WOULD_RECOMPUTE,
                f"The rows of {named(doubtful)} would be worked out again and could differ, because "
                f"{' and '.join(dict.fromkeys(causes))}.",
                in_order_to=f"discard {counted(self._rework.rows_to_delete, 'row')} and put in "
                f"{self._rework.rows_to_insert:,} as they come out today",
            )

    def refuse_refilling(self, loads: Sequence[Load]) -> None:
        """Refuse to bring back the rows of a table that someone emptied, since that may have been on purpose."""
        logged = (self._logged[load.delivery.id] for load in loads)
        emptied = [delivery for delivery in logged if (delivery.lost or self._replay.loss) is Loss.EMPTIED]
        if rows := sum(delivery.rows for delivery in emptied):
            self._replay.consent.require(
                ReplayCode.CHANGED_BY_OTHERS,
                f"Someone deleted every row of {self._replay.table.name} after {named(emptied)} had loaded.",
                other_remedy="If those rows are to stay out, `dropload undo` their files first.",
                in_order_to=f"bring back up to {counted(rows, 'row')}",
            )

    def refuse_across_gaps(self, loads: Sequence[Load], *, overwrites_as_before: bool) -> list[Delivery]:
        """Refuse if rows that had been displaced or lost come back, and someone has since deleted or edited rows.

        Return the deliveries whose gaps have been accepted.
        """
        replay, wanted = self._replay, {load.delivery.id for load in loads}
        restored = wanted - self._held_ids if overwrites_as_before else wanted
        first = next((index for index, delivery in enumerate(replay.ordered) if delivery.id in restored), None)
        if first is None:
            return []
        gaps = [delivery for delivery in replay.ordered[first + 1 :] if delivery.gap < 0]
        # Rows that the table lacks now are noticed when it is compared with its files, unless it has gone.
        deleted = sum(-delivery.gap for delivery in gaps) + (max(0, -replay.head.gap) if replay.loss else 0)
        if deleted:
            replay.consent.require(
                ReplayCode.CHANGED_BY_OTHERS,
                f"Someone else deleted {counted(deleted, 'row')} of {replay.table.name} after "
                f"{replay.ordered[first].label} had loaded, and this reload restores rows from before then.",
                in_order_to=f"go on, although up to {counted(deleted, 'deleted row')} may come back",
            )
        edits = [delivery for delivery in replay.ordered[first + 1 :] if delivery.follows_edit]
        if edits:
            replay.consent.require(
                ReplayCode.CHANGED_BY_OTHERS,
                f"Someone else changed {replay.table.name} after {replay.ordered[first].label} had loaded, and this "
                "reload restores rows from before then.",
                in_order_to="restore them as their files have them, without any edits",
            )
        return [*gaps, *edits]

    def refuse_sources(self) -> None:
        if pulled := next((writer.name for writer in self._replay.writers if writer.source is not None), None):
            raise refusal(
                ReplayCode.NOT_REPLAYABLE,
                f"{self._replay.table.name} is also fed by the source of '{pulled}', whose rows are in no file.",
                "Give that integration a 'table' of its own, and reload again.",
            )

    def refuse_orphans(self, wanted: Sequence[Delivery]) -> None:
        orphans = [found for found in wanted if found.integration not in self._writers and not found.pulled]
        if orphans:
            raise refusal(
                ReplayCode.NOT_REPLAYABLE,
                f"{self._replay.table.name} also holds files of '{orphans[0].integration}', which no longer loads it, "
                f"and no other integration of the table matches them: {named(orphans)}.",
                "Put that integration back, with 'enabled' false if you like, or undo its files.",
            )

    def refuse_erasing_snapshots(self, wanted: Sequence[Delivery]) -> None:
        """Refuse to make files the snapshots of their days, if one has no day or would erase another's rows."""
        last_of_day: dict[date, Delivery] = {}
        for delivery in wanted:
            writer = self._writers.get(delivery.integration)
            if not writer or not replaces_its_day(writer):
                continue
            if not delivery.day:
                raise refusal(
                    ReplayCode.FILE_INVALID,
                    f"The name of {delivery.label} holds no day under today's 'file_name'.",
                    f"Change 'file_name' so that it matches, or take the file out with `dropload undo {delivery.id}`.",
                )
            earlier, last_of_day[delivery.day] = last_of_day.get(delivery.day), delivery
            if not earlier or is_same_feed(writer, earlier, delivery):
                continue
            logged = self._logged[delivery.id]
            if logged.day != delivery.day or not replaces_its_day(self._replay.recorded.as_loaded(logged)):
                raise refusal(
                    ReplayCode.FILE_INVALID,
                    f"{delivery.label} would replace {earlier.label}, which has another name but the same day.",
                    "If both belong in the table, use 'replace_file'. If the second corrects the first, run "
                    f"`dropload undo {earlier.id}`.",
                )
