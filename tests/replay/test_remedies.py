"""A reload that was refused for its warehouse ends with every row, after its message is followed."""

import re

import pytest
from google.cloud import bigquery

from dropload.replay.table import TableReplay
from tests.replay.support import PAIR, by_hand, change, pairs, refusal
from tests.replay.test_bigquery import TAGS, alter, cloud, load, stored  # noqa: F401

AS_TEXT = "id:STRING, v:STRING"


@pytest.mark.on_disk
def test_a_reload_whose_side_table_was_altered_works_the_next_time(world):
    world.one(PAIR)
    world.load(pairs([1, 2]))
    world.one(AS_TEXT)
    replacement = TableReplay.replacement

    def with_a_mishap(replay, rows):
        table = replacement(replay, rows)
        by_hand(world, f"ALTER TABLE {table.name} ADD COLUMN more INT64")
        return table

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TableReplay, "replacement", with_a_mishap)
        assert refusal(world, "reload", "t")["code"] == "side-table-changed"
    change(world, "reload", "t")
    assert world.rows() == [("1", "x1"), ("2", "x2")]


@pytest.fixture
def tagged(cloud):  # noqa: F811
    """Return a deployment whose table has a policy tag, and whose config has gained a filter."""
    cloud.one(PAIR)
    load(cloud, pairs([1, 2]))
    first, *others = stored(cloud).schema
    alter(cloud, schema=[bigquery.SchemaField(first.name, first.field_type, policy_tags=TAGS), *others])
    cloud.one(PAIR, filter="id > 1")
    return cloud


@pytest.mark.cloud
@pytest.mark.on_disk
def test_a_protected_table_reloads_with_its_work_dataset_and_unmasked_values(tagged):
    error = refusal(tagged, "reload", "t")
    assert error["code"] == "no-work-dataset"
    location, name = re.search(r"bq mk --location=(\S+) \S+ [^:]+:(\w+)", error["for_operator"]).groups()
    tagged.bigquery.create_dataset(name, location)
    tagged.bigquery.sees_masked_values = True
    assert refusal(tagged, "reload", "t")["code"] == "values-masked"
    tagged.bigquery.sees_masked_values = False
    change(tagged, "reload", "t")
    assert (tagged.rows(), stored(tagged).schema[0].policy_tags) == ([(2, "x2")], TAGS)
