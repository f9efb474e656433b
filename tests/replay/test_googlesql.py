"""ZetaSQL accepts the SQL that only unusual undos and reloads send."""

import pytest

from tests.replay.support import PAIR, REPLACE, by_hand, pairs
from tests.replay.test_narrow_undo import with_staff
from tests.warehouses import test_googlesql

pytestmark = pytest.mark.cloud
world = test_googlesql.world


def equal_rows(world):
    with_staff(world, duplicates="load")
    world.load("v,team\nann,amber\n", "staff.csv")
    world.load("id,v\n1,ann\n", "t0.csv")
    world.load("id,v\n1,ann\n", "t1.csv")
    with_staff(world, duplicates="load", lineage=True)
    world.load("id,v\n1,ann\n", "t2.csv")
    world.succeeds("undo", "t1.csv")
    return 2


def lost_table(world):
    world.one(PAIR)
    world.load(pairs(range(5)), "t1.csv")
    by_hand(world, "DROP TABLE t")
    world.load(pairs(range(3)), "t2.csv")
    world.succeeds("reload", "t")
    return 5


def cast_rows(world):
    world.one("id:NUMERIC, v:STRING", **REPLACE)
    world.load(pairs([1, 2]), "t1.csv")
    world.load(pairs([3]), "t2.csv")
    world.one(PAIR, **REPLACE)
    world.succeeds("reload", "t")
    world.succeeds("undo", "t2.csv")
    return 2


@pytest.mark.parametrize("history", [equal_rows, lost_table, cast_rows])
def test_rare_statements(world, history):
    rows = history(world)
    assert world.warehouse.refused == []
    assert len(world.rows()) == rows
