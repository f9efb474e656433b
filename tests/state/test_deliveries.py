"""The log of a table's deliveries, and the hashes that it stores."""

from datetime import date, timedelta
from decimal import Decimal
from itertools import islice

import pyarrow as pa
import pytest
from msgspec.structs import replace

from dropload.columns.arrays import arrow_type
from dropload.config.model import Strategy
from dropload.core.plan import Landed, RowCounts, Table
from dropload.core.scheme import ColumnType
from dropload.guards.row_hashes import HashedRows, RowSampler
from dropload.state.deliveries import DeliveredFile, Delivery, Loss
from dropload.state.delivery_log import PAGE_SIZE, Commit, DeliveryLog
from dropload.state.effect import Effect, fates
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
            log_in(bucket).add(TABLE, [delivery(n) for n in range(start, start + 250)], {})
    return bucket


def oldest_first(bucket):
    return list(log_in(bucket).newest_first())[::-1]


def test_each_delivery_is_there_once_in_order_as_it_was_last_written(bucket):
    log_in(bucket).add(TABLE, [oldest_first(bucket)[3].changed(undone=True)], {})
    assert [record.id for record in oldest_first(bucket)] == [str(n) for n in range(10 * PAGE_SIZE)]
    assert [record.id for record in oldest_first(bucket) if record.undone] == ["3"]


def test_a_run_that_wakes_long_after_adds_nothing_that_counts(bucket):
    commit(bucket, 0, 0, 1, could_be_lost=0)
    assert [record.id for record in oldest_first(bucket)] == [str(n) for n in range(10 * PAGE_SIZE)]


def commit(bucket, number, before, after, *, identity="first", overwrites=False, could_be_lost=None):
    """Log one delivery twice, as a run does that is killed and repeated. Return whether it found a loss."""
    landed = Landed(identity, rows=RowCounts(before, after))
    record = replace(delivery(number), files=(DeliveredFile(name="t.csv", rows=after - before),))
    made = Commit(id=str(number), landed=landed, deliveries=[record], settings={}, overwrites=overwrites)
    (answer,) = {log_in(bucket).add_commit(TABLE, made, could_be_lost=could_be_lost) for _ in range(2)}
    return answer


def test_rows_that_others_add_or_delete_are_a_gap_before_the_next_overwrite():
    bucket = MemoryBucket()
    commit(bucket, 1, 7, 10, overwrites=True)
    commit(bucket, 2, 9, 12)
    commit(bucket, 3, 11, 11, overwrites=True)
    commit(bucket, 4, 11, 15, overwrites=True)
    assert [record.gap for record in oldest_first(bucket)] == [7, 0, -2, 0]


@pytest.mark.parametrize("counts", [[(10, 30), (0, 10)], [(0, 20), (0, 10)]], ids=["logged late", "counted together"])
def test_two_runs_that_append_at_once_show_neither_a_gap_nor_a_loss(counts):
    bucket = MemoryBucket()
    assert [commit(bucket, number, *pair, could_be_lost=0) for number, pair in enumerate(counts)] == [False, False]
    commit(bucket, 3, 30, 30, overwrites=True)
    assert {(record.gap, record.lost) for record in oldest_first(bucket)} == {(0, None)}


@pytest.mark.parametrize(
    ("identity", "rows_found", "loss"),
    [("second", 0, Loss.DROPPED), ("first", 0, Loss.EMPTIED), ("second", 10, None)],
    ids=["dropped", "emptied", "recreated with its rows"],
)
def test_deliveries_are_lost_only_if_the_table_is_found_empty(identity, rows_found, loss):
    bucket = MemoryBucket()
    commit(bucket, 1, 0, 10)
    assert commit(bucket, 2, rows_found, rows_found + 5, identity=identity, overwrites=True) == bool(loss)
    assert [(record.lost, record.gap) for record in oldest_first(bucket)] == [(loss, 0), (None, 0)]


def test_what_an_after_load_deletes_is_neither_a_gap_nor_a_loss(world):
    world.configure(
        {"t": {"file_name": "t*.csv", "scheme": "id:INTEGER", "after_load": "clear()"}},
        procedures={"folder": "sql"},
    )
    (world.root / "sql").mkdir()
    (world.root / "sql/clear.sql").write_text("DELETE FROM t WHERE TRUE")
    world.load("id\n1\n", "t1.csv")
    assert (world.load("id\n1\n", "t1.csv").status, world.load("id\n2\n", "t2.csv").status) == ("duplicate", "loaded")
    log = log_in(world.deployment().bucket)
    assert (world.rows(), log.head.gap, [record.lost for record in log.newest_first()]) == ([], 0, [None, None])


def test_late_deliveries_take_their_place_and_only_recent_ones_are_read():
    def at(hour):
        return NOW + timedelta(hours=hour)

    def file(number, name, uploaded, loaded, late=False):
        times = {"uploaded": at(uploaded), "loaded": at(loaded), "late": late}
        return replace(delivery(number), strategy=Strategy.REPLACE_FILE, files=(DeliveredFile(name=name),), **times)

    log = [file(0, "x", 0, 0), file(1, "y", 1, 1), file(2, "a", 5, 5), file(3, "b", 2, 6), file(4, "a.gz", 3, 7, True)]
    unread = reversed(log)
    newest = [(fate.delivery.id, fate.effect) for fate in islice(fates(unread), 3)]
    assert newest == [("3", Effect.IN_EFFECT), ("2", Effect.IN_EFFECT), ("4", Effect.REPLACED)]
    assert [record.id for record in unread] == ["0"]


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
    rows = pa.record_batch(columns)

    def hashes(*, as_in_0_2):
        sampler = RowSampler(rows.schema, rows.schema.names, "", list, as_in_0_2=as_in_0_2)
        sampler.add_first_rows(HashedRows(rows))
        return sampler.hashes.astype("<u8").tobytes().hex()

    assert hashes(as_in_0_2=True) == "0f95a4974097906f63ff3828a6579c85"
    assert hashes(as_in_0_2=False) == "19296d2a1d5ca95463ff3828a6579c85"
