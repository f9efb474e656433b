"""Working out the one commit that takes a delivery out of a table, or reads its deliveries again.

The archive is loaded into side tables twice over: as it was loaded, which the table must still equal, and as it is
wanted. Where the two are the same, or the table's lineage makes either needless, less is done.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from msgspec import structs

from dropload.config.model import Integration, Strategy
from dropload.core.errors import ConfigError
from dropload.core.names import path_of
from dropload.core.plan import DELIVERY, Check, Field, Plan, Table
from dropload.core.problems import ProblemError
from dropload.core.scheme import ColumnType
from dropload.core.text import counted
from dropload.pipeline.context import Context
from dropload.replay.archive import Archive, refusal
from dropload.replay.codes import ReplayCode
from dropload.replay.side_tables import Side, SideTables, in_effect
from dropload.replay.sql import Rows, Scope, exchange, of_deliveries, overwritten_by, rows_by_delivery, whole_table
from dropload.replay.verify import Verifier, changed_by_others, count, has_count, named
from dropload.shaping import plan as shaping
from dropload.shaping.fields import TAG
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.state.effect import fates
from dropload.state.table_lease import TableLease
from dropload.warehouses import fit


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the person who asked has allowed."""

    dry_run: bool = False
    force: bool = False
    discard_missing: bool = False


@dataclass(kw_only=True)
class Rework:
    """What is to be done to one table. Without a plan, only its records change."""

    log: DeliveryLog
    table: Table
    owner: Integration
    plan: Plan | None = None
    records: list[Delivery] = field(default_factory=list)
    side_tables: list[Table] = field(default_factory=list)
    is_whole: bool = False  # every row is made again
    files_read: int = 0
    rows_going: int = 0
    rows_coming: int = 0
    notes: list[str] = field(default_factory=list)


class TableReplay:
    """One table's undo or reload. Raises ProblemError to refuse; nothing but side tables has changed by then."""

    def __init__(
        self, context: Context, lease: TableLease, log: DeliveryLog, writers: Sequence[Integration], options: Options
    ) -> None:
        assert log.head.table
        self._context, self._warehouse, self._log, self._options = context, context.warehouse, log, options
        self._table, self._owner, self._writers = log.head.table, writers[0], {each.name: each for each in writers}
        self._logged = [fate.delivery for fate in fates(log.newest_first())][::-1]
        self._identity = self._warehouse.identity(self._table)
        self._standing = [each for each in self._logged if not each.undone and not each.lost and self._identity]
        self._columns = self._warehouse.columns(self._table)
        self._real = Rows.of(self._table, self._columns or ())
        self._archive = Archive(context, lease, self._logged, force=options.force)
        self._sides = SideTables(context, lease, self._archive, self._table, self._owner)
        self._rework = Rework(log=log, table=self._table, owner=self._owner, side_tables=self._sides.made)
        self._verifier = Verifier(context, log, writers)

    def undo(self, target: Delivery) -> Rework:
        rework, others = self._rework, [each for each in self._standing if each.id != target.id]
        rework.records = [target.changed(undone=True)]
        if len(others) == len(self._standing):
            rework.notes.append("It went to a table that has since been dropped or recreated, so no row changes.")
            return rework
        if all(each.id != target.id for each in in_effect(self._standing, _as_loaded)):
            rework.notes.append("A later file has replaced it, so no row changes.")
            return rework
        if not self._can_narrow([target]):
            return self._replay(self._standing, others, undone=target)
        ours = (each for each in others if each.integration == target.integration and each.strategy == target.strategy)
        earlier = [each for each in ours if path_of(each.name) == path_of(target.name)]
        back = earlier[-1:] if target.strategy is Strategy.REPLACE_FILE else []
        if back:
            return self._replay([target], back, undone=target, narrowed=True)
        going = self._real.within(of_deliveries([target.id]))
        checks = [] if self._options.force else [has_count(self._warehouse, going, target.rows, f"of {target.label}")]
        rework.rows_going = target.rows if checks else count(self._warehouse, going)
        rework.plan = self._in_place(going, None, checks)
        return rework

    def reload(self, name: str, since: datetime | None, until: datetime | None) -> Rework:
        if since or until:
            ours = (each for each in self._standing if each.integration == name)
            chosen = [
                it for it in ours if (since or it.uploaded) <= it.uploaded and not (until and it.uploaded >= until)
            ]
            if chosen and (
                self._owner.strategy is not Strategy.APPEND or not self._can_narrow(chosen) or self._conflicts
            ):
                raise ConfigError(
                    "--since and --until need files that were loaded under 'append' with 'lineage', and columns that "
                    "have kept their types. Reload without them."
                )
            return self._replay(chosen, chosen, narrowed=True) if chosen else self._rework
        if self._columns is not None and self._identity != self._log.head.identity and not self._options.force:
            raise changed_by_others(f"{self._table.name} has been emptied or recreated since the last load")
        return self._replay(self._standing, self._with_lost())

    def _with_lost(self) -> list[Delivery]:
        """The standing deliveries, and those of a table that has gone whose rows have not been loaded again."""
        wanted = [each for each in self._logged if not each.undone]
        for integration in self._writers.values():
            ours = [each for each in in_effect(wanted, self._today) if each.integration == integration.name]
            if integration.strategy.keeps_files_apart and len({each.lost for each in ours}) > 1:
                again = self._archive.loaded_again(ours, integration, self._sides.plan_of(integration))
                left_out = [each for each in ours if each.id in again and each.lost]
                wanted = [each for each in wanted if each not in left_out]
                if left_out:
                    self._rework.notes.append(f"Not restored, as later files hold their rows: {named(left_out)}.")
        return wanted

    def _can_narrow(self, chosen: Sequence[Delivery]) -> bool:
        """Whether these deliveries' rows can be found by their lineage, and changed by themselves."""
        apart = all(each.strategy.keeps_files_apart for each in self._standing)
        return apart and DELIVERY in self._real.types and all(each.tagged for each in chosen)

    def _replay(
        self,
        loaded: Sequence[Delivery],
        wanted: Sequence[Delivery],
        undone: Delivery | None = None,
        narrowed: bool = False,
    ) -> Rework:
        """Turn the rows that `loaded` gave into those that `wanted` gives today."""
        rework, options = self._rework, self._options
        self._refuse_other_writers(in_effect(wanted, self._today), narrowed)
        was = in_effect(loaded, _as_loaded)
        kept, discarded = self._without_files(was, wanted, undone)
        wanted = [each for each in wanted if each not in discarded]
        will_be = in_effect(wanted, self._today)
        kept_rows = self._real.within(of_deliveries(each.id for each in kept)) if kept else None
        new = self._sides.build([(it, self._writers[it.integration]) for it in will_be if it not in kept], kept_rows)
        scope: Scope = of_deliveries(each.id for each in loaded) if narrowed else whole_table
        by_keys = undone is not None and not (narrowed or discarded) and self._is_scoped_by_keys(was)
        old = self._as_loaded(was, kept, kept_rows) if by_keys or not options.force else None
        if by_keys and old and undone and undone.id in old.read:
            scope = overwritten_by(old.rows.within(of_deliveries([undone.id], TAG.name)), self._owner, old.fields)
        else:
            by_keys = False
        going, coming = self._real.within(scope), new.rows.within(scope if by_keys else whole_table)
        checks, is_exact = [], False
        if self._columns is not None and not options.force:
            expected = old.rows.within(coming.scope) if old else None
            unread = [each for each in was if each not in kept and not (old and each.id in old.read)]
            check, is_exact = self._verifier.verify(going, expected, was, unread, is_undo=undone is not None)
            checks.append(check)
        self._count_changes(going, coming)
        if rework.rows_coming and not options.force and (undone or not is_exact or len(will_be) > len(was)):
            self._verifier.refuse_recomputing(coming, will_be, new, is_undo=undone is not None)
        # A warehouse may refuse to widen a column in place, so a whole reload does not ask it to.
        swaps = (self._conflicts and bool(will_be)) if undone else self._conflicts or (self._widens and not narrowed)
        rework.plan = (
            self._swapping(new, checks) if swaps else self._in_place(going, coming if will_be else None, checks)
        )
        rework.is_whole, rework.files_read = not (narrowed or by_keys or kept), len(new.read)
        rework.records += [each.changed(undone=True) for each in discarded]
        if not by_keys:
            rework.records += self._restated(wanted, new)
        if not (rework.records or rework.rows_going or rework.rows_coming or self._differs):
            rework.plan = None  # The table is already as it is wanted.
        if newly_bad := sum(each.newly_bad for each in new.read.values()):
            rework.notes.append(f"{counted(newly_bad, 'row')} no longer valid, and left out under 'max_bad_rows'.")
        return rework

    def _today(self, delivery: Delivery) -> Strategy:
        writer = self._writers.get(delivery.integration)
        return writer.strategy if writer else delivery.strategy

    def _refuse_other_writers(self, needed: Sequence[Delivery], narrowed: bool) -> None:
        pulled = next((each.name for each in self._writers.values() if each.source is not None), None)
        if pulled and not narrowed:
            raise refusal(
                ReplayCode.NOT_REPLAYABLE,
                f"{self._table.name} is also fed by the source of '{pulled}', whose rows are in no file. Give that "
                "integration a 'table' of its own, then go on with --force.",
            )
        if orphans := [each for each in needed if each.integration not in self._writers]:
            raise refusal(
                ReplayCode.NOT_REPLAYABLE,
                f"{self._table.name} also holds files of '{orphans[0].integration}', which no longer loads it: "
                f"{named(orphans)}. Put that integration back, with 'enabled' false if you like, or undo its files.",
            )

    def _without_files(
        self, was: Sequence[Delivery], wanted: Sequence[Delivery], undone: Delivery | None
    ) -> tuple[list[Delivery], list[Delivery]]:
        """Of the deliveries whose files have gone, those whose rows are kept as they are, and those given up."""
        kept: list[Delivery] = []
        discarded: list[Delivery] = []
        while True:
            needed = in_effect([each for each in wanted if each not in discarded], self._today)
            missing = self._archive.missing([each for each in needed if each not in kept])
            if not missing:
                break
            kept += (keepable := [each for each in missing if each in was and self._can_keep(each, was, undone)])
            if (lacking := [each for each in missing if each not in keepable]) and not self._options.discard_missing:
                raise refusal(
                    ReplayCode.FILE_MISSING,
                    f"The archive no longer has {named(lacking)}. Put what is missing back, with any error report "
                    "that lay beside it, or give up those rows with --discard-missing.",
                )
            discarded += lacking
        if kept:
            self._rework.notes.append(f"Kept as they are, since their files have gone: {named(kept)}.")
        if discarded:
            self._rework.notes.append(f"Given up, since their files have gone: {named(discarded)}.")
        return kept, discarded

    def _can_keep(self, delivery: Delivery, was: Sequence[Delivery], undone: Delivery | None) -> bool:
        strategies = {strategy for each in was for strategy in (each.strategy, self._today(each))}
        if not (delivery.tagged and self._owner.lineage and self._real.can_give(self._plan.target.fields)):
            return False
        if delivery.basis.anonymize_key != self._verifier.basis_today(delivery).anonymize_key:
            return False
        if all(each.keeps_files_apart or each is Strategy.REPLACE for each in strategies):
            return True
        # An undo may have to bring back rows of it that were overwritten.
        return len(strategies) == 1 and (not undone or self._rows_by_delivery.get(delivery.id, 0) == delivery.rows)

    @cached_property
    def _rows_by_delivery(self) -> dict[str, int]:
        return {row["id"]: row["n"] for row in self._warehouse.query(rows_by_delivery(self._real, DELIVERY))}

    def _is_scoped_by_keys(self, was: Sequence[Delivery]) -> bool:
        """Whether all deliveries overwrite by the same keys or days, so that the others need not be touched."""

        def rule(each: Integration) -> object:
            return each.strategy, each.key or (each.partition_by, each.layout.timezone)

        if self._owner.strategy not in (Strategy.UPSERT, Strategy.REPLACE_PARTITIONS) or self._conflicts:
            return False
        with suppress(ConfigError):
            return all(
                rule(each) == rule(self._owner)
                for each in (*map(self._verifier.integration_then, was), *self._writers.values())
            )
        return False

    def _as_loaded(self, was: Sequence[Delivery], kept: Sequence[Delivery], kept_rows: Rows | None) -> Side | None:
        """What the table should hold now, as far as the files are there. None if they no longer load as they did."""
        absent = {each.id for each in (*kept, *self._archive.missing(was))}
        with suppress(ConfigError, ProblemError):
            return self._sides.build(
                [(each, self._verifier.integration_then(each)) for each in was if each.id not in absent], kept_rows
            )
        return None

    def _count_changes(self, going: Rows, coming: Rows) -> None:
        rework, exists = self._rework, self._columns is not None
        if exists and (found := self._verifier.compare(going, coming)):
            rework.rows_going, rework.rows_coming = found.only_first, found.only_second
        else:
            rework.rows_going = count(self._warehouse, going) if exists else 0
            rework.rows_coming = count(self._warehouse, coming)

    @cached_property
    def _plan(self) -> Plan:
        return shaping.plan_for(self._context.config, self._owner, self._table)

    @cached_property
    def _conflicts(self) -> bool:
        """Whether the table cannot be changed in place to what the config declares."""
        return self._columns is not None and bool(fit.compare(self._plan.target.fields, self._columns).conflicts)

    @property
    def _differs(self) -> bool:
        return self._columns is None or not fit.compare(self._plan.target.fields, self._columns).same

    @property
    def _widens(self) -> bool:
        return self._columns is not None and bool(fit.compare(self._plan.target.fields, self._columns).widened)

    def _in_place(self, going: Rows, coming: Rows | None, checks: Sequence[Check]) -> Plan:
        target = self._plan.target
        if self._conflicts:
            # Rows only go, so the table stays as it is, whatever the config has become.
            known = (each for each in self._columns or () if each.type in set(ColumnType))
            fields = tuple(Field(each.name, ColumnType(each.type), each.required) for each in known)
            steps: tuple[str | Check, ...] = (*checks, f"DELETE {going.source()}")
            return Plan(target=structs.replace(target, fields=fields, partition_if_new=True), staged=(), steps=steps)
        change = replace(exchange(going, coming, target.fields), checks=tuple(checks))
        return self._context.planner(self._context.config, self._owner, self._table, change)

    def _swapping(self, new: Side, checks: Sequence[Check]) -> Plan:
        target = self._plan.target
        side = self._table if self._options.dry_run else self._sides.copy(new, target)
        return Plan(target=target, staged=(), steps=tuple(checks), swap_in=side, private=self._plan.private)

    def _restated(self, wanted: Sequence[Delivery], new: Side) -> Iterator[Delivery]:
        """The records that no longer say how their deliveries stand in the table."""
        for delivery in wanted:
            now = structs.replace(delivery, strategy=self._today(delivery), lost=None)
            if read := new.read.get(delivery.id):
                now = structs.replace(
                    now,
                    files=read.files,
                    traits=read.traits,
                    basis=self._verifier.basis_today(delivery),
                    tagged=self._writers[delivery.integration].lineage,
                    superseded=False,
                )
            if now != delivery or self._conflicts or self._widens or delivery.lost:
                yield now.changed()


def _as_loaded(delivery: Delivery) -> Strategy:
    return delivery.strategy
