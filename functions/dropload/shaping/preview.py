"""A file's first rows as they would reach the table."""

from typing import Any

import pyarrow as pa
from sqlglot import exp

from dropload.config.model import Config, Integration
from dropload.core.errors import QueryError
from dropload.core.plan import ROW_NUMBER, STAGED, Field
from dropload.shaping.fields import input_fields
from dropload.shaping.shape import shape_of
from dropload.sql.syntax import cast, literal, render
from dropload.warehouses.port import Warehouse

_ROWS_IN_ONE_QUERY = 100


def preview(config: Config, integration: Integration, rows: pa.Table, warehouse: Warehouse) -> list[dict[str, Any]]:
    """Shape the rows, writing nothing. Raises QueryError if a reference is missing or the load would be refused."""
    for reference in config.references_of(integration):
        if warehouse.identity(reference.table) is None:
            raise QueryError(f"'{reference.name}' has loaded nothing yet, so there is no table to join.")
    shape = shape_of(config, integration, [ROW_NUMBER])
    fields = input_fields(integration)
    shaped = []
    for batch in filter(len, rows.to_batches(_ROWS_IN_ONE_QUERY)):
        constants = " UNION ALL ".join(_row(fields, row, number) for number, row in enumerate(batch.to_pylist()))
        staged = f"WITH {STAGED} AS ({constants})"
        for check in shape.checks:
            for found in warehouse.query(f"{staged} {check.sql}"):
                raise QueryError(check.refusal(*found.values()).message)
        shaped += warehouse.query(f"{staged} {render(shape.select().order_by(ROW_NUMBER))}")
    return shaped


def _row(fields: tuple[Field, ...], row: dict[str, Any], number: int) -> str:
    items = [cast(literal(row.get(field.name)), field.type.staged).as_(field.name, quoted=True) for field in fields]
    return render(exp.select(*items, literal(number).as_(ROW_NUMBER)))
