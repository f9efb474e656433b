"""The pipeline's fault scenario, through the real Google clients."""

from contextlib import suppress
from itertools import count, cycle, product

import pytest

from dropload.buckets.gcs import calls as gcs_calls
from dropload.core.errors import Outage
from dropload.serverless.logs import outages_of
from tests.cloud.world import cloud_world
from tests.pipeline.scenario import STRATEGIES, assert_settled, set_up
from tests.stand_ins import bigquery, gcs

pytestmark = [pytest.mark.cloud, pytest.mark.usefixtures("one_thread")]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(gcs_calls, "RETRY", gcs_calls.RETRY.with_delay(0.001, 0.01))


def every_other_call(fault):
    faults = cycle([fault, None])
    return lambda call: next(faults)


# Every strategy but append commits through the same calls, so those strategies share the faults.
@pytest.mark.parametrize(
    ("strategy", "fault"),
    [
        *product(["append"], ["THROTTLED", "UNAVAILABLE"]),
        ("replace", "THROTTLED"),
        ("replace_partitions", "UNAVAILABLE"),
        *product(STRATEGIES, ["LOST_REPLY"]),
    ],
)
def test_the_first_try_of_every_call_fails_and_one_run_finishes(cloud, strategy, fault):
    set_up(cloud, strategy)
    cloud.gcs.page_size = 1
    cloud.gcs.fault = every_other_call(gcs.Fault[fault])
    cloud.bigquery.fault = every_other_call(bigquery.Fault[fault])
    assert outages_of(cloud.run()) == []
    assert_settled(cloud, strategy)
    assert len(cloud.mail()) == 1


class Blackout:
    """One write takes effect and its reply is lost. Both services then refuse all calls for the rest of the run."""

    def __init__(self, cloud, wanted, bucket_writes=("upload", "rewrite", "delete")):
        self.began = False
        self._writes = count(1)
        self._wanted = wanted
        cloud.gcs.fault = lambda call: self._fault(gcs.Fault, call.operation in bucket_writes)
        cloud.bigquery.fault = lambda call: self._fault(bigquery.Fault, not call.operation.endswith(".get"))

    def _fault(self, faults, writes):
        if self.began:
            return faults.FORBIDDEN  # which, unlike a 503, the clients do not wait out
        self.began = writes and next(self._writes) == self._wanted
        return faults.LOST_REPLY if self.began else None


# The other strategies write to the bucket as append does, and to BigQuery as upsert does.
@pytest.mark.parametrize(
    ("strategy", "counted", "fewest"),
    [("append", {}, 25), ("upsert", {"bucket_writes": ()}, 5)],
    ids=["append", "upsert"],
)
@pytest.mark.parametrize("first", [1, 2, 3])
def test_a_run_cut_off_after_any_write_is_finished_by_the_next(tmp_path, monkeypatch, strategy, counted, fewest, first):
    for number in count(first, 3):
        with cloud_world(tmp_path / str(number), monkeypatch) as cloud:
            set_up(cloud, strategy)
            cloud.gcs.page_size = 2
            blackout = Blackout(cloud, number, **counted)
            with suppress(Outage):
                cloud.run()
            cloud.gcs.fault = cloud.bigquery.fault = lambda call: None
            cloud.run()
            assert_settled(cloud, strategy)
        if not blackout.began:
            break
    assert number > fewest
