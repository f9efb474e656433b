"""The log of a table's deliveries, and the hashes that it stores."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from dropload.columns.arrays import arrow_type
from dropload.config.model import Strategy
from dropload.core.plan import Table
from dropload.core.scheme import ColumnType
from dropload.guards.profile import Observer
from dropload.state.deliveries import DeliveredFile, Delivery
from dropload.state.delivery_log import PAGE_SIZE, DeliveryLog
from tests.fakes.bucket import MemoryBucket
from tests.support.configs import NOW
from tests.support.faults import Faults, _Port

TABLE = Table("", "main", "t")


def delivery(number):
    files = (DeliveredFile(name=f"t{number}.csv"),)
    return Delivery(id=str(number), integration="t", strategy=Strategy.APPEND, uploaded=NOW, loaded=NOW, files=files)


def log_in(bucket):
    return DeliveryLog(bucket, "main.t", "t")


@pytest.fixture
def bucket():
    bucket = MemoryBucket()
    for start in range(0, 10 * PAGE_SIZE, 250):
        for _ in range(2):
            log_in(bucket).add(TABLE, str(start), "identity", [delivery(n) for n in range(start, start + 250)], {})
    return bucket


def test_each_delivery_is_there_once_in_order_as_it_was_last_written(bucket):
    log_in(bucket).add(TABLE, "undo", "identity", [log_in(bucket).oldest_first()[3].changed(undone=True)], {})
    logged = log_in(bucket).oldest_first()
    assert [each.id for each in logged] == [str(n) for n in range(10 * PAGE_SIZE)]
    assert [each.id for each in logged if each.undone] == ["3"]
    assert list(log_in(bucket).newest_first()) == logged[::-1]


def test_a_run_that_wakes_long_after_adds_nothing_that_counts(bucket):
    log_in(bucket).add(TABLE, "0", "identity", [delivery(0)], {})
    assert [each.id for each in log_in(bucket).oldest_first()] == [str(n) for n in range(10 * PAGE_SIZE)]


def test_the_newest_cost_one_read(bucket):
    faults = Faults()
    assert next(log_in(_Port(faults, "bucket", bucket)).newest_first()).id == "999"
    assert faults.calls == ["bucket.get"]


def test_the_hashes_of_rows_are_those_that_are_stored():
    values = {
        ColumnType.STRING: "a text of several words",
        ColumnType.INTEGER: -7,
        ColumnType.FLOAT: 0.25,
        ColumnType.BOOLEAN: True,
        ColumnType.TIMESTAMP: NOW,
        ColumnType.DATE: date(2024, 2, 29),
        ColumnType.NUMERIC: Decimal("1.5"),
        ColumnType.STRING_ARRAY: ["a", "b"],
    }
    columns = {kind.value: pa.array([value, None], arrow_type(kind)) for kind, value in values.items()}
    observer = Observer(hashes_rows=True)
    observer.add_rows(pa.record_batch(columns))
    assert observer.traits().sample.hex() == "0f95a4974097906f63ff3828a6579c85"
