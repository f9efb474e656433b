import json

from dropload.state.journal_store import read_journals
from tests.support.faults import Faults

PAIR = "id:INTEGER, v:STRING"
UPSERT = {"insert_strategy": "upsert", "key": "id"}
REPLACE = {"insert_strategy": "replace"}
BY_FILE = {"insert_strategy": "replace_file"}
BY_DAY = {"insert_strategy": "replace_partitions", "partition_by": "day"}


def pairs(numbers, v="x"):
    return "id,v\n" + "".join(f"{n},{v}{n}\n" for n in numbers)


def values(world, table="t"):
    """The second column, in the order of the first."""
    return [row[1] for row in world.rows(table)]


def change(world, *command):
    """What a command that must succeed did to its one table."""
    done = world.cli(*command, "--json")
    assert done.exit_code == 0, done.output
    (table,) = json.loads(done.stdout)["tables"]
    assert not side_tables(world)
    return table


def refusal(world, *command, table="t"):
    """The error of a command that must be refused and change nothing."""
    before = world.rows(table)
    done = world.cli(*command, "--json")
    assert (done.exit_code, world.rows(table), side_tables(world)) == (1, before, []), done.output
    (error,) = json.loads(done.stdout)["errors"]
    return error


def by_hand(world, sql):
    world.deployment().warehouse.execute(sql)


def side_tables(world):
    """Those that a journal still lists."""
    journals = read_journals(world.deployment().bucket).values()
    return [table for journal in journals for tables in journal.side_tables.values() for table in tables]


def archived_files_read(world, command):
    """The names in Uploaded/ that a function of a deployment opens."""
    names = set()

    def hook(number, call, arguments, when):
        if call == "bucket.open" and arguments[0].name.startswith("Uploaded/"):
            names.add(arguments[0].name)

    command(Faults(hook).wrap(world.deployment()))
    return names


def ids(world):
    return [row[0] for row in world.rows()]
