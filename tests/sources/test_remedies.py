"""A pull that was refused ends with every row once, after its message is followed."""

from tests.sources.marts import UPSERT, only_error


def test_another_id_column_is_named(world, sqlite):
    sqlite.tickets([1, 2])
    sqlite.pull({"id_column": "state"})
    assert only_error(world.run()).code == "bad-id-column"
    sqlite.pull({"id_column": "id"})
    assert world.run().ok
    assert sqlite.ids() == [1, 2]


def test_the_savepoint_is_set_again(world, sqlite):
    sqlite.tickets([1])
    sqlite.pull({"id_column": "id"})
    world.run()
    sqlite.tickets([2])
    sqlite.pull({"query": "SELECT id, state, id + 10 AS serial FROM tickets", "id_column": "serial"})
    error = only_error(world.run())
    assert error.code == "other-savepoint"
    command = error.for_operator.split("`")[1].replace("VALUE", "11")
    assert world.cli(*command.split()[1:]).exit_code == 0
    assert world.run().ok
    assert sqlite.ids() == [1, 2]


def test_another_updated_column_is_named(world, sqlite):
    sqlite.tickets([1, 2])
    sqlite.pull({"updated_column": "changed"}, **UPSERT)
    assert only_error(world.run()).code == "bad-updated-column"
    sqlite.pull({"updated_column": "updated"}, **UPSERT)
    assert world.run().ok
    assert sqlite.ids() == [1, 2]
