import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dropload.core.errors import Outage
from dropload.core.plan import ROW_NUMBER, Field
from dropload.core.scheme import ColumnType
from dropload.pipeline.stage import parquet as parquet_rows

FIELDS = [Field("id", ColumnType.INTEGER), Field(ROW_NUMBER, ColumnType.INTEGER)]


def write(sink, sizes):
    with parquet_rows.ParquetRows(sink, FIELDS, {}, compress=True) as rows:
        for ids in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
            rows.add(pa.record_batch({"id": ids}), ids)


@pytest.mark.parametrize("group_bytes", [1, 100, 5000, 10**9])
def test_rows_keep_their_order_across_row_groups(monkeypatch, group_bytes):
    monkeypatch.setattr(parquet_rows, "_ROW_GROUP_BYTES", group_bytes)
    sink = io.BytesIO()
    write(sink, [1, 1, 7, 500, 3, 1000, 2])
    assert pq.read_table(sink).to_pydict() == {"id": list(range(1514)), ROW_NUMBER: list(range(1514))}


def test_a_fault_on_the_writing_thread_reaches_the_caller(monkeypatch):
    class Failing(io.BytesIO):
        def write(self, data):
            if self.tell() > 100:
                raise Outage("the bucket is down")
            return super().write(data)

    monkeypatch.setattr(parquet_rows, "_ROW_GROUP_BYTES", 1000)
    with pytest.raises(Outage):
        write(Failing(), [500] * 5)
