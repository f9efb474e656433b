"""Building what a table would hold, in a side table, by the same commits that load it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pyarrow as pa
from msgspec import structs

from dropload.config.model import Integration, Strategy
from dropload.core.errors import ConfigError
from dropload.core.logs import logged_stage
from dropload.core.plan import DELIVERY, Check, Field, Landed, Plan, Table, TableSpec
from dropload.core.scheme import ColumnType
from dropload.pipeline.context import Context
from dropload.pipeline.prepare import MOST_FILES
from dropload.pipeline.stage.files import OnRows, Origin, stage_rows
from dropload.reading.verdict import Verdict
from dropload.replay import sql
from dropload.replay.archive import Archive, Reread
from dropload.replay.codes import ReplayCode
from dropload.replay.partitions import has_expired, unexpired
from dropload.replay.recorded import OVERWRITING
from dropload.replay.refusals import named, refusal
from dropload.replay.sql import Rows
from dropload.shaping.change import change_for, listing_deleted_keys
from dropload.shaping.fields import TAG, is_private
from dropload.shaping.plan import output_fields
from dropload.sql.names import name_sql
from dropload.state.deliveries import Delivery, Traits
from dropload.state.history import work_id
from dropload.state.journal import Journal
from dropload.state.table_lease import TableLease
from dropload.warehouses.port import Partitioning


@dataclass(frozen=True)
class Load:
    """A delivery to replay, and the settings to replay it under."""

    delivery: Delivery
    integration: Integration
    from_table: bool = False  # Its file has gone, so the rows that carry its lineage stand in for it.


@dataclass(frozen=True)
class Side:
    """A side table in which each row is tagged with its delivery, and how each delivery was read.

    Its `rows` leave out those whose partitions in the real table have expired.
    """

    rows: Rows
    read: dict[str, Reread]
    # These also have the rows of deliveries that have expired by their time of loading, which the table may still hold.
    possible_rows: Rows


class SideTables:
    """Makes every side table of one table. Each is in the journal before it exists, so that any run can remove it."""

    def __init__(
        self,
        context: Context,
        lease: TableLease,
        archive: Archive,
        real: Rows,
        owner: str,
        partitioning: Partitioning | None,
    ) -> None:
        self._partitioning = partitioning
        self._context, self._lease, self._archive, self._real, self._owner = context, lease, archive, real, owner
        self.made: list[Table] = []
        self._built: dict[object, Side] = {}
        self._listing_keys: dict[int, tuple[Integration, Integration]] = {}
        self._stand_ins: dict[tuple[str, ...], Rows] = {}
        self.is_private = False  # Some rows have anonymized columns, so no message may quote a cell.

    def build(self, loads: Sequence[Load], columns: Sequence[Field]) -> Side:
        """Replay the deliveries in order. Their values are cast to `columns`, and any other columns are added."""
        fields = self._fields_of(loads, columns)
        steps = tuple((load.delivery.id, load.delivery.day, id(load.integration), load.from_table) for load in loads)
        key = frozenset(fields), steps
        if key not in self._built:
            with logged_stage("replay", table=self._real.table.name, deliveries=len(loads)):
                self._built[key] = self._build(loads, fields)
        return self._built[key]

    def keys_touched(self, loads: Sequence[Load], columns: Sequence[Field]) -> Rows:
        """Replay the deliveries so that each key which they write or delete has a row."""
        listing = []
        for load in loads:
            # Builds are told apart by their integrations' identities, so each pair must stay alive.
            pair = load.integration, listing_deleted_keys(load.integration)
            changed = self._listing_keys.setdefault(id(load.integration), pair)[1]
            listing.append(load if load.from_table else replace(load, integration=changed))
        # A row that has since expired has still displaced others.
        return replace(self.build(listing, columns).rows, scope=sql.whole_table)

    def copy(self, rows: Rows) -> Rows:
        return self.filled(rows.fields, rows.as_fields(rows.fields))

    def filled(self, fields: Sequence[Field], query: str) -> Rows:
        """Make a side table from a query that selects these fields."""
        rows = self._new_table(fields)
        self.write(rows, sql.insert(rows.table, fields, query))
        return rows

    def replacement_for(self, target: TableSpec, rows: Rows) -> Table:
        """Copy the rows into a table that can take the target's place. It has no partitions, so none can expire."""
        spec = self._spec_of(Rows(self._new_table(target.fields).table, target.fields))
        step = sql.insert(spec.table, spec.fields, rows.as_fields(spec.fields))
        self._commit(Plan(target=spec, staged=(), steps=(step,)))
        return spec.table

    def listing(self, groups: Mapping[str, int]) -> Table:
        """Make a side table of deliveries' ids, each with a number."""
        fields = sql.LISTED_ID, sql.LISTED_GROUP
        plan = Plan(target=self._spec_of(self._new_table(fields)), staged=fields)

        def read(on_rows: OnRows) -> Verdict:
            columns = [pa.array(list(groups), pa.string()), pa.array(list(groups.values()), pa.int64())]
            on_rows(pa.record_batch(columns, [field.name for field in fields]), np.arange(len(groups)))
            return Verdict(ok=True, rows=len(groups))

        part = stage_rows(self._context, self._lease, plan, Origin("", 0, 0), read)
        self._commit(plan, [Reread([part], (), Traits(), 0, was_altered=False)])
        return plan.target.table

    def scope_of(self, deliveries: Sequence[Delivery], column: str = DELIVERY) -> sql.Scope:
        """Select the rows that have one of these deliveries' ids in the column."""
        if len(deliveries) > 1:
            return sql.listed_in(self.listing({delivery.id: 0 for delivery in deliveries}), column)
        return sql.of_delivery(deliveries[0].id, column) if deliveries else sql.no_rows

    def write(self, rows: Rows, *steps: str | Check, deliveries: Sequence[Delivery] = ()) -> None:
        """Run statements that change a side table. A refusal blames the `deliveries`."""
        self._commit(Plan(target=self._spec_of(rows), staged=(), steps=steps), deliveries=deliveries)

    def _build(self, loads: Sequence[Load], fields: tuple[Field, ...]) -> Side:
        side = self._new_table(fields)
        read: dict[str, Reread] = {}
        if not loads:
            self.write(side, f"DELETE {side.source()}")  # Any commit creates the table.
        for _, group in groupby(loads, lambda load: (id(load.integration), load.from_table)):
            run = list(group)
            deliveries, integration = [load.delivery for load in run], run[0].integration
            if run[0].from_table:
                self._merge(self._rows_in_table(deliveries), side, integration, deliveries)
                continue
            own_fields = self._output_of(run[0])
            if Rows(side.table, own_fields).can_give(fields):
                read |= self._load(deliveries, integration, side)
            else:
                if integration.delete_when and integration.strategy is Strategy.UPSERT:
                    self._take_out_keys(deliveries, integration, self._new_table(own_fields), side)
                uncast = self._new_table(own_fields)
                read |= self._load(deliveries, integration, uncast)
                self._merge(uncast, side, integration, deliveries)
        rows = possible_rows = unexpired(side, self._partitioning)
        if expired := [load.delivery for load in loads if has_expired(load.delivery, self._partitioning)]:
            rows = rows.within(sql.outside(self.scope_of(expired, TAG.name)))
        return Side(rows, read, possible_rows)

    def _load(self, deliveries: Sequence[Delivery], integration: Integration, side: Rows) -> dict[str, Reread]:
        # Files that were replaced whole are left out of a replay, so the others only have to be added.
        strategy = integration.strategy if integration.strategy in OVERWRITING else Strategy.APPEND
        change = change_for(self._context.config, replace(integration, strategy=strategy, is_replayed=True), side.table)
        self.is_private |= is_private(self._context.config, integration)
        plan = change.applied_to(Plan(target=self._spec_of(side), staged=(), private=self.is_private))
        read = {}
        for batch in self._batches_of(deliveries, integration):
            staged = self._archive.read(batch, integration, plan)
            counts = self._commit(plan, staged, batch).counts
            for delivery, reread in zip(batch, staged, strict=True):
                read[delivery.id] = reread if counts is None else _with_rows_left(reread, counts)
        return read

    def _take_out_keys(self, deliveries: Sequence[Delivery], integration: Integration, keys: Rows, side: Rows) -> None:
        """Delete the keys that a change feed writes or deletes, where its own types differ from the side table's."""
        self._load(deliveries, listing_deleted_keys(integration), keys)
        cast = self.filled(side.fields, keys.as_fields(side.fields))
        self.write(side, f"DELETE {side.within(sql.overwritten_by(cast, integration)).source()}")

    def _batches_of(self, deliveries: Sequence[Delivery], integration: Integration) -> Iterator[list[Delivery]]:
        """Split deliveries into commits. Within one, rows are ordered by their files' numbers, so those must rise."""
        numbers = self._archive.numbers

        def goes_back(last: Delivery, delivery: Delivery) -> bool:
            # Under `order_by`, a late file loses its ties to a later day's rows only if those are in the table.
            is_earlier_day = integration.order_by and last.day and delivery.day and delivery.day < last.day
            return bool(is_earlier_day) or numbers[delivery.id] < numbers[last.id]

        batch: list[Delivery] = []
        files = 0
        for delivery in deliveries:
            if batch and (files + len(delivery.files) > MOST_FILES or goes_back(batch[-1], delivery)):
                yield batch
                batch, files = [], 0
            batch.append(delivery)
            files += len(delivery.files)
        yield batch

    def _merge(self, rows: Rows, side: Rows, integration: Integration, deliveries: Sequence[Delivery]) -> None:
        """Cast rows that are already shaped to the side table's columns, and add them over those that they displace."""
        cast = self._new_table(side.fields)
        copy = sql.insert(cast.table, side.fields, rows.as_fields(side.fields))
        self.write(cast, *sql.no_fractions(rows, side.fields), copy, deliveries=deliveries)
        steps = [sql.insert(side.table, side.fields, cast.as_fields(side.fields))]
        if integration.strategy in OVERWRITING:
            steps.insert(0, f"DELETE {side.within(sql.overwritten_by(cast, integration)).source()}")
        self.write(side, *steps)

    def _rows_in_table(self, deliveries: Sequence[Delivery]) -> Rows:
        key = tuple(delivery.id for delivery in deliveries)
        if key not in self._stand_ins:
            names = ", ".join(name_sql(field.name) for field in self._real.fields)
            query = f"SELECT {names}, {DELIVERY} AS {TAG.name} {self._real.within(self.scope_of(deliveries)).source()}"
            self._stand_ins[key] = self.filled((*self._real.fields, TAG), query)
        return self._stand_ins[key]

    def _commit(self, plan: Plan, read: Sequence[Reread] = (), deliveries: Sequence[Delivery] = ()) -> Landed:
        self._lease.keep_alive()
        files = [part.data for reread in read for part in reread.parts if part.data]
        answer = self._context.warehouse.commit(work_id(), structs.replace(plan, private=self.is_private), files)
        if isinstance(answer, Landed):
            return answer
        if len(read) > 1:
            # The halves are tried only to name the file.
            middle = len(read) // 2
            self._commit(plan, read[:middle], deliveries[:middle])
            self._commit(plan, read[middle:], deliveries[middle:])
        raise refusal(
            ReplayCode.FILE_INVALID,
            f"{named(deliveries) or self._real.table.name} does not load. {answer.cause}",
            self._archive.remedy_for_invalid(deliveries[0].label if len(deliveries) == 1 else "FILE"),
        )

    def _output_of(self, load: Load) -> tuple[Field, ...]:
        try:
            return output_fields(self._context.config, replace(load.integration, is_replayed=True))
        except ConfigError as error:
            raise refusal(
                ReplayCode.FILE_INVALID,
                f"The rows of {load.delivery.label} can no longer be shaped as they were. {error}",
                "Put back the reference that it was joined to, with 'enabled' false if you like.",
            ) from None

    def _fields_of(self, loads: Iterable[Load], columns: Sequence[Field]) -> tuple[Field, ...]:
        """Return the given columns, and those that the table would have grown besides."""
        fields = {field.name.lower(): Field(field.name, field.type) for field in (*columns, TAG)}
        given = set(fields)
        for load in {id(load.integration): load for load in loads if not load.from_table}.values():
            for field in self._output_of(load):
                name = field.name.lower()
                widens = name in fields and (fields[name].type, field.type) == (ColumnType.INTEGER, ColumnType.NUMERIC)
                if name not in fields or (widens and name not in given):
                    fields[name] = Field(field.name, field.type)
        return tuple(fields.values())

    @cached_property
    def _place(self) -> Table:
        return self._context.warehouse.work_place(self._real.table)

    def _new_table(self, fields: Sequence[Field]) -> Rows:
        table = structs.replace(self._place, name=f"_dropload_replay_{work_id()}")
        self._lease.update(Journal.add_side_table, self._lease.token, table)
        self.made.append(table)
        return Rows(table, tuple(Field(field.name, field.type) for field in fields))

    def _spec_of(self, side: Rows) -> TableSpec:
        return TableSpec(table=side.table, fields=side.fields, owner=self._owner, side_of=self._real.table)


def _with_rows_left(reread: Reread, counts: Mapping[int, int]) -> Reread:
    """Give each file the count of its rows that were left after shaping."""
    pairs = zip(reread.files, reread.parts, strict=True)
    return replace(reread, files=tuple(structs.replace(file, rows=counts.get(part.number, 0)) for file, part in pairs))
