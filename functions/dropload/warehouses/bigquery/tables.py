"""Finding, creating and altering BigQuery's datasets and tables."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from google.cloud import bigquery

from dropload.core.errors import Outage, QueryError
from dropload.core.plan import Field, Table, TableSpec
from dropload.core.scheme import GOOGLESQL_TYPES, ColumnType
from dropload.sql.names import name_sql, table_sql
from dropload.warehouses.bigquery.api import Api, BigQueryOutage
from dropload.warehouses.fit import Comparison, changes_in_place, check_owner, differs, needs_rebuilding
from dropload.warehouses.port import Existing, Partitioning

SCRATCH_LIFE = timedelta(days=2)
SIDE_TABLE_LIFE = timedelta(days=7)  # A replay that is in the journal may have to wait out a long fault.
_PARTITIONS_PER_STATEMENT = 3999  # BigQuery allows 4,000, and rows with no date have one of their own.
_MOST_PARTITIONS = 10_000
# What is reset in a moment to get the start of its partition.
_PARTITION_STARTS: dict[str, dict[str, Any]] = {
    "HOUR": {},
    "DAY": {"hour": 0},
    "MONTH": {"hour": 0, "day": 1},
    "YEAR": {"hour": 0, "day": 1, "month": 1},
}
_DAYS_IN_A_PARTITION = {"HOUR": 1 / 24, "DAY": 1, "MONTH": 28, "YEAR": 365}
_NOT_CLUSTERABLE = (ColumnType.FLOAT, ColumnType.JSON, ColumnType.STRING_ARRAY)
_MOST_CLUSTERING_COLUMNS = 4
_MOST_CHANGES = 5  # How often one call tries to alter a table that others keep changing.
_TABLE_READ = re.compile(r"(?:FROM|JOIN) `([^`]+)`\.`([^`]+)`\.`([^`]+)`")
_OWNER = "dropload-owner"
# DDL cannot share a load's transaction. Until its first load lands, a table bears this label and counts as absent.
_UNBORN = "dropload-awaits-first-load"


@dataclass(frozen=True)
class TableSurvey:
    """A table as it stands, and what it lacks."""

    spec: TableSpec
    found: bigquery.Table | None
    changes: Comparison

    @property
    def ready(self) -> bool:
        return self.found is not None and self.changes.same and not is_unborn(self.found)


def reference(table: Table) -> bigquery.TableReference:
    return bigquery.DatasetReference(table.project, table.dataset).table(table.name)


def tables_read(sql: str) -> list[Table]:
    """Return each table that the SQL reads or deletes from, where it is named in full as `table_sql` does."""
    return [Table(*parts) for parts in _TABLE_READ.findall(sql)]


def schema_of(fields: Iterable[Field]) -> list[bigquery.SchemaField]:
    return [
        bigquery.SchemaField(field.name, "STRING", "REPEATED", **_described(field))
        if field.type is ColumnType.STRING_ARRAY
        else bigquery.SchemaField(
            field.name, field.type.value, "REQUIRED" if field.required else "NULLABLE", **_described(field)
        )
        for field in fields
    ]


def clusterable(fields: Iterable[Field | Existing], names: Sequence[str]) -> list[str] | None:
    """Return those of the named columns that BigQuery can cluster by."""
    suitable = {field.name.lower() for field in fields if field.type not in _NOT_CLUSTERABLE}
    return [name for name in dict.fromkeys(names) if name.lower() in suitable][:_MOST_CLUSTERING_COLUMNS] or None


def partition_column(table: bigquery.Table) -> str | None:
    return table.time_partitioning.field if table.time_partitioning else None


def identity_of(table: bigquery.Table) -> str:
    return f"{table.created.timestamp() * 1000:.0f}"


def revision_of(table: bigquery.Table) -> str:
    """Include streamed rows, which do not move the modification time until they leave their buffer."""
    return f"{table.modified.timestamp() * 1000:.0f}-{table.num_rows}-{_streamed_rows(table)}"


def row_count_of(table: bigquery.Table) -> int:
    """Return the count in the table's metadata. Rows that others are streaming in can only be estimated."""
    return (table.num_rows or 0) + _streamed_rows(table)


def partitions_expire(table: bigquery.Table) -> bool:
    return bool(table.time_partitioning and table.time_partitioning.expiration_ms)


def partitioning_of(table: bigquery.Table | None, column_if_new: str | None, now: datetime) -> Partitioning | None:
    """Describe the partitions of a table, or of the one that would be created. Their life counts from their end."""
    split = bigquery.TimePartitioning("DAY", column_if_new) if table is None else table.time_partitioning
    if not split or (table is None and not column_if_new):
        return None
    kept_from = None
    if split.expiration_ms:
        oldest = now - timedelta(milliseconds=split.expiration_ms)
        kept_from = oldest.replace(minute=0, second=0, microsecond=0, **_PARTITION_STARTS[split.type_])
    days = _DAYS_IN_A_PARTITION[split.type_]
    return Partitioning(split.field, int(_PARTITIONS_PER_STATEMENT * days), int(_MOST_PARTITIONS * days), kept_from)


def columns_of(table: bigquery.Table) -> list[Existing]:
    return [_existing(column) for column in table.schema]


def is_unborn(table: bigquery.Table) -> bool:
    return _UNBORN in table.labels


class Tables:
    def __init__(self, api: Api, dataset: str) -> None:
        self._api = api
        self._client = api.client
        self._home = bigquery.DatasetReference(api.project, dataset)
        self._has_work_dataset: dict[str, bool] = {}  # By location.

    def find(self, table: Table) -> bigquery.Table | None:
        return self._api.call_unless("notFound", self._client.get_table, reference(table))

    def home(self) -> bigquery.Dataset | None:
        return self._api.call_unless("notFound", self._client.get_dataset, self._home)

    def location(self, table: Table) -> str:
        return str(self.dataset_of(table).location)

    def dataset_of(self, table: Table) -> bigquery.Dataset:
        """Return the table's dataset. Create a missing one where the warehouse's own is."""
        wanted = bigquery.Dataset(bigquery.DatasetReference(table.project, table.dataset))
        found = self._api.call_unless("notFound", self._client.get_dataset, wanted.reference)
        if found is None:
            advice = f"Create it: bq mk --location=LOCATION {table.project}:{table.dataset}"
            if (home := self.home()) is None:
                raise Outage(f"The BigQuery dataset {table.dataset} does not exist. {advice}")
            wanted.location = home.location
            found = self._api.call_unless("accessDenied", self._client.create_dataset, wanted, exists_ok=True)
            if found is None:
                raise Outage(f"The BigQuery dataset {table.dataset} does not exist and cannot be made. {advice}")
        return found

    def work_dataset_name(self, location: str) -> str:
        """Name the private dataset for working copies of rows. infra/bigquery.tf follows the same rule."""
        return f"{self._home.dataset_id}_work_{location.lower().replace('-', '_')}"

    def work_dataset(self, location: str) -> bigquery.Dataset | None:
        """Return the location's work dataset, or None if there is none that this account may use."""
        found = self.usable_dataset(self._home.project, self.work_dataset_name(location))
        return found if found and found.location.lower() == location.lower() else None

    def usable_dataset(self, project: str, name: str) -> bigquery.Dataset | None:
        try:
            return self._api.call(self._client.get_dataset, bigquery.DatasetReference(project, name))
        except BigQueryOutage as outage:
            if outage.fault.reason not in ("notFound", "accessDenied"):
                raise
            return None

    def in_work_dataset(self, table: Table, location: str) -> Table | None:
        """Return the table's namesake in the location's work dataset, if there is one."""
        if location not in self._has_work_dataset:
            self._has_work_dataset[location] = self.work_dataset(location) is not None
        if not self._has_work_dataset[location]:
            return None
        return Table(self._home.project, self.work_dataset_name(location), table.name)

    def key_of(self, table: Table) -> bigquery.EncryptionConfiguration | None:
        found = self.find(table)
        return None if found is None else found.encryption_configuration

    def create_scratch_dataset(self, name: str) -> bool:
        """Create a dataset whose tables expire. Return False if this account may not create datasets."""
        new = bigquery.Dataset(bigquery.DatasetReference(self._home.project, name))
        new.location = self.location(Table(self._home.project, self._home.dataset_id, ""))
        new.default_table_expiration_ms = SCRATCH_LIFE // timedelta(milliseconds=1)
        return self._api.call_unless("accessDenied", self._client.create_dataset, new, exists_ok=True) is not None

    def delete_dataset(self, name: str) -> None:
        dataset = bigquery.DatasetReference(self._home.project, name)
        self._api.call(self._client.delete_dataset, dataset, delete_contents=True, not_found_ok=True)

    def survey(self, spec: TableSpec, *, any_columns: bool = False) -> TableSurvey:
        """Compare the table with the spec. Raise Refusal if it cannot be made to fit."""
        found = self.find(spec.table)
        if found is None:
            return TableSurvey(spec, None, Comparison())
        check_owner(spec, spec.owner if found.labels.get(_OWNER) == _label(spec.owner) else None)
        if found.table_type != "TABLE":
            raise differs(spec, f"It is of the kind {found.table_type}, which cannot take rows.")
        wanted = None if spec.partition_if_new else spec.partition_by
        if wanted and wanted.lower() != (partition_column(found) or "").lower():
            raise differs(
                spec,
                f"It is not partitioned by '{wanted}', which cannot be changed: remove 'partition_by', "
                "or copy the rows to a partitioned table of the same name.",
            )
        return TableSurvey(spec, found, Comparison() if any_columns else changes_in_place(spec, columns_of(found)))

    def make_ready(self, survey: TableSurvey) -> bigquery.Table:
        """Create or alter the table. Another run may be doing the same, so each change is followed by a look."""
        for _ in range(_MOST_CHANGES):
            spec, found, changes = survey.spec, survey.found, survey.changes
            labels = {_OWNER: _label(spec.owner), _UNBORN: "yes"}
            if found is None and spec.side_of:
                self.create(spec.table, spec.fields, labels=labels, life=SIDE_TABLE_LIFE, key=self.key_of(spec.side_of))
            elif found is None:
                self.create(spec.table, spec.fields, spec.partition_by, cluster_by=spec.cluster_by, labels=labels)
            elif changes.widened:
                self._widen(spec, changes.widened)
            elif changes.added:
                self._add_columns(found, changes.added)
            else:
                return found
            survey = self.survey(spec)
        raise Outage(f"The BigQuery table {survey.spec.table.name} keeps changing.")

    def ensure_columns(self, table: Table, fields: Sequence[Field]) -> None:
        """Create one of dropload's own tables, or add the columns that it lacked in an earlier release."""
        for _ in range(_MOST_CHANGES):
            found = self.find(table)
            if found is None:
                self.create(table, fields)
                return
            names = {column.name for column in found.schema}
            missing = [field for field in fields if field.name not in names]
            if not missing or self._add_columns(found, missing):
                return
        raise Outage(f"The BigQuery table {table.name} keeps changing.")

    def mark_born(self, table: Table) -> None:
        found = self.find(table)
        if found is not None and is_unborn(found):
            self.patch(table, labels={_UNBORN: None})

    def patch(self, table: Table, **settings: object) -> None:
        change = bigquery.Table(reference(table))  # has no etag, so a load in between does not matter
        for name, value in settings.items():
            setattr(change, name, value)
        self._api.call(self._client.update_table, change, list(settings))

    def create(
        self,
        table: Table,
        fields: Sequence[Field],
        partition_by: str | None = None,
        *,
        cluster_by: Sequence[str] = (),
        labels: dict[str, str] | None = None,
        life: timedelta | None = None,
        key: bigquery.EncryptionConfiguration | None = None,
    ) -> None:
        new = bigquery.Table(reference(table), schema_of(fields))
        new.labels = labels or {}
        if partition_by:
            new.time_partitioning = bigquery.TimePartitioning("DAY", partition_by)
        if clustering := clusterable(fields, cluster_by):
            new.clustering_fields = clustering
        if life:
            new.expires = datetime.now(UTC) + life
        if key:
            new.encryption_configuration = key
        self._api.call_unless("duplicate", self._client.create_table, new)

    def delete(self, table: Table) -> None:
        self._api.call(self._client.delete_table, reference(table), not_found_ok=True)

    def discard(self, scratch: Table) -> None:
        with suppress(BigQueryOutage):  # it expires by itself
            self.delete(scratch)

    def _add_columns(self, found: bigquery.Table, fields: Sequence[Field]) -> bool:
        """Add the columns. Return False if the table has changed since it was read."""
        found.schema = [*found.schema, *schema_of(fields)]
        return self._api.call_unless("conditionNotMet", self._client.update_table, found, ["schema"]) is not None

    def _widen(self, spec: TableSpec, fields: Sequence[Field]) -> None:
        changes = ", ".join(f"ALTER COLUMN {name_sql(field.name)} SET DATA TYPE NUMERIC" for field in fields)
        try:
            self._api.run(f"ALTER TABLE {table_sql(spec.table)} {changes}", self.location(spec.table))
        except QueryError as error:
            if self.survey(spec).changes.widened:
                how = f"BigQuery cannot widen its column '{fields[0].name}' ({error}): declare it INTEGER."
                raise needs_rebuilding(spec, how) from None


def _streamed_rows(table: bigquery.Table) -> int:
    return (table.streaming_buffer.estimated_rows or 0) if table.streaming_buffer else 0


def _described(field: Field) -> dict[str, Any]:
    return {"description": field.description} if field.description else {}


def _label(owner: str) -> str:
    """Hash the owner's name, since a label holds neither capitals nor more than 63 characters."""
    return hashlib.sha256(owner.encode()).hexdigest()[:32]


def _existing(column: bigquery.SchemaField) -> Existing:
    kind = str(GOOGLESQL_TYPES.get(column.field_type, column.field_type))
    if column.precision:  # such a column would round silently
        kind = f"{kind}({column.precision}, {column.scale or 0})"
    return Existing(column.name, f"ARRAY<{kind}>" if column.mode == "REPEATED" else kind, column.mode == "REQUIRED")
