"""A place in the warehouse for the tables of `doctor --full`."""

from typing import TYPE_CHECKING

from dropload.core.plan import Table
from dropload.pipeline.context import Deployment
from dropload.sql.names import name_sql

if TYPE_CHECKING:
    from dropload.warehouses.bigquery.tables import Tables


class ScratchDataset:
    """A place for trial tables.

    It is a dataset of this name or, if the account may not create one, a prefix of names in the usual dataset.
    """

    def __init__(self, deployment: Deployment, name: str) -> None:
        self._warehouse, self._config, self._name = deployment.warehouse, deployment.config, name
        self._is_own = True
        self._borrowed: set[Table] = set()

    def create(self) -> str:
        if self._config.project:  # DuckDB makes a schema with its first table
            self._is_own = self._bigquery().create_scratch_dataset(self._name)
        return self._name if self._is_own else f"not allowed, so the tables are {self._config.dataset}.{self._name}_*"

    def place_of(self, integration: str) -> dict[str, str]:
        """Return the settings that put an integration's table here."""
        if self._is_own:
            return {"dataset": self._name}
        table = Table(self._config.project, self._config.dataset, f"{self._name}_{integration}")
        self._borrowed.add(table)
        return {"table": table.name}

    def clustering_of(self, table: Table) -> list[str] | None:
        """Return the columns that the table is clustered by, or None where the warehouse clusters nothing."""
        found = self._bigquery().find(table) if self._config.project else None
        return None if found is None else found.clustering_fields or []

    def remove(self) -> None:
        if not self._is_own:
            self._warehouse.drop(list(self._borrowed))
        elif self._config.project:
            self._bigquery().delete_dataset(self._name)
        else:
            self._warehouse.execute(f"DROP SCHEMA IF EXISTS {name_sql(self._name)} CASCADE")

    def _bigquery(self) -> "Tables":
        from dropload.warehouses.bigquery.warehouse import BigQueryWarehouse

        assert isinstance(self._warehouse, BigQueryWarehouse)
        return self._warehouse.tables
