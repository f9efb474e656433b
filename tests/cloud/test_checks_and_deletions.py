"""ZetaSQL accepts the SQL of `checks` and `delete_when`, and the BigQuery stand-in runs it."""

import pytest

from dropload.sql.names import table_sql
from tests.warehouses import test_googlesql

pytestmark = pytest.mark.cloud
world = test_googlesql.world

SCHEME = [
    {"name": "id", "type": "INTEGER"},
    {"name": "op", "type": "STRING"},
    {"name": "day", "type": "DATE"},
    {"name": "price", "type": "NUMERIC", "required": True},
]
CHECKS = {"rule": "SUM(price) < 10 AND COUNT(DISTINCT id) <= COUNT(*) AND LOGICAL_AND(id > 0)", "some": "COUNT(*) > 0"}
FEED = {"insert_strategy": "upsert", "key": "id", "delete_when": "op = 'D'"}
SHAPED = {"key": ["code", "day"], "partition_by": "day", "derive": {"code": "id * 2"}, "filter": "price > 0"}


def changes(*lines):
    return "id,op,day,price\n" + "".join("{},{},2026-08-01,{}\n".format(*line.split(",")) for line in lines)


def outcomes(world):
    return [result.errors[0].code if result.errors else result.status for result in world.run().files]


def ids(world):
    deployment = world.deployment()
    table = table_sql(deployment.config.integrations["t"].table)
    return [row["id"] for row in deployment.warehouse.query(f"SELECT id FROM {table} ORDER BY id")]


def superseded_drops(world):
    world.one(SCHEME, checks=CHECKS, insert_strategy="replace")
    for number, lines in enumerate([["1,I,1"], ["2,I,20"], ["3,I,1"]]):
        world.drop(f"t{number}.csv", changes(*lines))
    assert (outcomes(world), ids(world)) == (["superseded", "check-failed", "loaded"], [3])


def change_feed(world, **settings):
    world.one(SCHEME, checks=CHECKS, **FEED | settings)
    world.drop("t1.csv", changes("1,I,1", "2,I,2", "3,I,3"))
    world.drop("t2.csv", changes("1,D,", "2,D,", "2,I,5"))
    assert (outcomes(world), ids(world)) == (["loaded", "loaded"], [2, 3])
    world.drop("t3.csv", changes())
    world.drop("t4.csv", changes("4,I,"))
    assert outcomes(world) == ["check-failed", "missing-value"]


@pytest.mark.parametrize("settings", [{}, SHAPED | {"lineage": True}])
def test_zetasql_accepts_a_change_feed(world, settings):
    change_feed(world, **settings)
    world.succeeds("undo", "t2.csv")
    assert (ids(world), world.warehouse.refused) == ([1, 2, 3], [])


def test_zetasql_accepts_the_checks_of_a_superseded_drop(world):
    superseded_drops(world)
    assert world.warehouse.refused == []


@pytest.mark.parametrize("history", [superseded_drops, change_feed])
def test_on_the_stand_in(cloud, history):
    history(cloud)
