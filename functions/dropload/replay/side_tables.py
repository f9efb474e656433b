"""Building what a table would hold, in a side table, by the same commits that load it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from msgspec import structs

from dropload.config.model import Integration, Strategy
from dropload.core.logs import logged_stage
from dropload.core.names import path_of
from dropload.core.plan import Field, Landed, Plan, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.pipeline.context import Context
from dropload.pipeline.prepare import MOST_FILES
from dropload.pipeline.record import settings_hash
from dropload.replay.archive import Archive, Reread, refusal
from dropload.replay.codes import ReplayCode
from dropload.replay.sql import Rows, copy_into, overwritten_by
from dropload.shaping.change import change_for
from dropload.shaping.fields import is_private
from dropload.shaping.plan import output_fields
from dropload.sql.names import table_sql
from dropload.state.deliveries import Delivery
from dropload.state.history import work_id
from dropload.state.journal import Journal
from dropload.state.table_lease import TableLease

_OVERWRITING = (Strategy.UPSERT, Strategy.REPLACE_PARTITIONS)


def in_effect(deliveries: Sequence[Delivery], strategy_of: Callable[[Delivery], Strategy]) -> list[Delivery]:
    """Without those that a later one replaces whole."""
    kept, replaced = [], set()
    for delivery in reversed(deliveries):
        strategy, path = strategy_of(delivery), (delivery.integration, path_of(delivery.name))
        if strategy is not Strategy.REPLACE_FILE or path not in replaced:
            kept.append(delivery)
        if strategy is Strategy.REPLACE_FILE:
            replaced.add(path)
        if strategy is Strategy.REPLACE:
            break
    return kept[::-1]


@dataclass(frozen=True)
class Side:
    """A side table, and how each delivery in it was read."""

    rows: Rows
    fields: tuple[Field, ...]
    read: dict[str, Reread]


class SideTables:
    """Those of one table. Each is in the journal before it is made, so that any run can remove it."""

    def __init__(self, context: Context, lease: TableLease, archive: Archive, table: Table, owner: Integration) -> None:
        self._context, self._lease, self._archive, self._table, self._owner = context, lease, archive, table, owner
        self.made: list[Table] = []
        self._built: dict[object, Side] = {}

    def build(self, loads: Sequence[tuple[Delivery, Integration]], kept: Rows | None) -> Side:
        """Load the deliveries in order, each under its settings, then add the `kept` rows of the real table."""
        key = (*((delivery.id, settings_hash(integration)) for delivery, integration in loads), kept and kept.source())
        if key not in self._built:
            with logged_stage("replay", table=self._table.name, deliveries=len(loads)):
                self._built[key] = self._build(loads, kept)
        return self._built[key]

    def copy(self, side: Side, target: TableSpec) -> Table:
        """The rows in a table that can take the target's place."""
        spec = structs.replace(target, table=self._new_table(), exclusive=False)
        self._commit(Plan(target=spec, staged=(), steps=(copy_into(spec.table, spec.fields, side.rows),)), [], [])
        return spec.table

    def plan_of(self, integration: Integration, spec: TableSpec | None = None) -> Plan:
        # Files that were replaced whole are left out of a replay, so the others only have to be added.
        strategy = integration.strategy if integration.strategy in _OVERWRITING else Strategy.APPEND
        replayed, config = replace(integration, strategy=strategy, is_replayed=True), self._context.config
        change = change_for(config, replayed, spec.table if spec else self._table)
        spec = spec or TableSpec(table=self._table, fields=change.fields, owner=integration.name)
        return change.applied_to(Plan(target=spec, staged=(), private=is_private(config, integration)))

    def _build(self, loads: Sequence[tuple[Delivery, Integration]], kept: Rows | None) -> Side:
        integrations = {id(integration): integration for _, integration in loads}.values() or [self._owner]
        fields = self._fields_of(integrations)
        spec = TableSpec(table=self._new_table(), fields=fields, owner=self._owner.name)
        side = Rows.of(spec.table, fields)
        read: dict[str, Reread] = {}
        for _, run in groupby(loads, lambda load: id(load[1])):
            deliveries, (integration, *_) = zip(*run, strict=True)
            plan = self.plan_of(integration, spec)
            step = max(1, MOST_FILES // max(len(each.files) for each in deliveries))
            for start in range(0, len(deliveries), step):
                read |= self._load(deliveries[start : start + step], integration, plan)
        if kept:
            steps = [copy_into(spec.table, fields, kept, tagged=True)]
            if self._owner.strategy in _OVERWRITING:
                steps.insert(0, f"DELETE {side.within(overwritten_by(kept, self._owner, fields)).source()}")
            self._commit(Plan(target=spec, staged=(), steps=tuple(steps)), [], [])
        elif not loads:
            self._commit(
                Plan(target=spec, staged=(), steps=(f"DELETE FROM {table_sql(spec.table)} WHERE TRUE",)), [], []
            )
        return Side(side, fields, read)

    def _load(self, deliveries: Sequence[Delivery], integration: Integration, plan: Plan) -> dict[str, Reread]:
        read = self._archive.read(deliveries, integration, plan)
        counts = self._commit(plan, read, deliveries).counts

        def counted(each: Reread) -> Reread:
            pairs = zip(each.files, each.parts, strict=True)
            files = (structs.replace(file, rows=(counts or {}).get(part.number, 0)) for file, part in pairs)
            return each if counts is None else replace(each, files=tuple(files))

        return {delivery.id: counted(each) for delivery, each in zip(deliveries, read, strict=True)}

    def _commit(self, plan: Plan, read: Sequence[Reread], deliveries: Sequence[Delivery]) -> Landed:
        self._lease.keep_alive()
        files = [part.data for each in read for part in each.parts if part.data]
        plan = structs.replace(plan, private=plan.private or is_private(self._context.config, self._owner))
        answer = self._context.warehouse.commit(work_id(), plan, files)
        if isinstance(answer, Landed):
            return answer
        if len(read) > 1:
            # The halves are tried only to name the file.
            middle = len(read) // 2
            self._commit(plan, read[:middle], deliveries[:middle])
            self._commit(plan, read[middle:], deliveries[middle:])
        what = deliveries[0].label if len(deliveries) == 1 else self._table.name
        raise refusal(ReplayCode.FILE_INVALID, f"{what} does not load under today's config. {answer.message}")

    def _fields_of(self, integrations: Iterable[Integration]) -> tuple[Field, ...]:
        """The columns that the table would have grown to."""
        offered = [output_fields(self._context.config, replace(each, is_replayed=True)) for each in integrations]
        fields: dict[str, Field] = {}
        for field in (field for each in offered for field in each):
            kinds = {field.type, fields.setdefault(field.name.lower(), Field(field.name, field.type)).type}
            if kinds == {ColumnType.INTEGER, ColumnType.NUMERIC}:
                fields[field.name.lower()] = Field(field.name, ColumnType.NUMERIC)
            elif len(kinds) > 1:
                raise refusal(
                    ReplayCode.FILE_INVALID,
                    f"The integrations that load {self._table.name} give '{field.name}' different types: "
                    f"{' and '.join(sorted(kinds))}. Declare it alike in all.",
                )
        return tuple(fields.values())

    def _new_table(self) -> Table:
        table = structs.replace(self._table, name=f"_dropload_replay_{work_id()}")
        self._lease.update(Journal.add_side_table, self._lease.token, table)
        self.made.append(table)
        return table
