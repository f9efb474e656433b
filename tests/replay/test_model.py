"""Random histories of loads, undos, reloads, config changes and writes by others, held against a model in plain Python.

The model keeps a timeline of deliveries and hand-made changes, and works the table out by going through it. An undo
must leave the table of that timeline without the delivery, or refuse for a cause that the history really has.
"""

import json
import random
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from unittest.mock import patch

import pytest

from dropload.app import wiring
from tests.replay.support import BY_DAY, BY_FILE, REPLACE, UPSERT, by_hand
from tests.support.faults import Faults, Killed
from tests.support.world import MemoryWorld

CHANGE_FEED = UPSERT | {"delete_when": "MOD(serial, 3) = 0"}
STRATEGIES = [{}, {}, REPLACE, BY_FILE, BY_DAY, UPSERT, CHANGE_FEED, UPSERT | {"order_by": "day"}]
FILTERS = [{}, {}, {"filter": "MOD(serial, 5) != 0"}]
PEOPLE = ["ann", "bob"]
JOIN = {"join": [{"with": "staff", "on": {"who": "who"}}]}


@dataclass(frozen=True)
class Row:
    id: int
    day: date
    serial: int  # No two rows of a history have the same.
    who: str


@dataclass
class Delivered:
    name: str
    rows: list
    settings: dict  # Those that it was last read under.
    staff: int | None  # The version of the reference that it was joined to.
    id: str = ""

    def applied_to(self, table):
        """Return the table, a list of (row, delivery), after this delivery."""
        rows = [row for row in self.rows if "filter" not in self.settings or row.serial % 5 or self.deletes(row)]
        match self.settings.get("insert_strategy"):
            case "replace":
                table = []
            case "replace_file":
                table = [(row, source) for row, source in table if not self.replaces(source)]
            case "replace_partitions":
                table = [(row, source) for row, source in table if row.day not in {new.day for new in rows}]
            case "upsert":
                if "order_by" in self.settings:
                    rows = sorted(rows, key=lambda row: row.day)
                    rows = [new for new in rows if not any(old.id == new.id and old.day > new.day for old, _ in table)]
                rows = list({row.id: row for row in rows}.values())
                table = [(old, source) for old, source in table if not any(self.beats(new, old) for new in rows)]
        return table + [(row, self) for row in rows if not self.deletes(row)]

    def deletes(self, row):
        return "delete_when" in self.settings and row.serial % 3 == 0

    def replaces(self, earlier):
        return earlier and earlier.name == self.name and earlier.settings.get("insert_strategy") == "replace_file"

    def beats(self, new, old):
        return new.id == old.id and ("order_by" not in self.settings or old.day <= new.day)


@dataclass
class ByHand:
    row: Row
    deletes: bool

    def applied_to(self, table):
        if self.deletes:
            return [(row, source) for row, source in table if row != self.row]
        return [*table, (self.row, None)]


@dataclass
class History:
    """Two integrations, `a` and `b`, share the table `t`."""

    random: random.Random
    favoured: list = field(default_factory=list)  # These strategies are chosen more often than the others.
    world: MemoryWorld = field(default_factory=MemoryWorld)
    timeline: list = field(default_factory=list)
    undone: set = field(default_factory=set)
    serial: int = 0
    staff: int | None = None
    has_had_other_writers: bool = False

    def __post_init__(self):
        # A delete and an insert between two commits leave the count as it was, so a history has only one kind.
        self.others_delete = self.random.random() < 0.5
        self.id_type, self.lineage = "INTEGER", self.random.random() < 0.5
        # The config may not mix `replace_file` with `order_by`, so no history does.
        avoided = self.random.choice([BY_FILE, STRATEGIES[-1]])
        self.strategies = [strategy for strategy in STRATEGIES if strategy != avoided] + self.favoured
        self.joins = self.random.random() < 0.4
        self.change_config()
        if self.joins:
            self.change_staff()

    # What happens

    def change_config(self):
        first = self.random.choice(self.strategies)
        second = self.random.choice([first, self.random.choice(self.strategies)])
        self.lineage |= BY_FILE in (first, second)
        shared = {
            "table": "t",
            "scheme": f"id:{self.id_type}, day:DATE, serial:INTEGER, who:STRING",
            "lineage": self.lineage,
            "duplicates": "load",
            "allow_empty": True,
        }
        shared |= self.random.choice(FILTERS) | (JOIN if self.joins else {})
        self.config = {"a": shared | first | {"file_name": "a*"}, "b": shared | second | {"file_name": "b*"}}
        staff = {"file_name": "staff.csv", "scheme": "who:STRING, team:INTEGER"} | REPLACE
        self.world.configure(self.config | {"staff": staff})

    def change_staff(self):
        if self.joins:
            self.staff = (self.staff or 0) + 1
            self.world.load("who,team\n" + "".join(f"{who},{self.staff}\n" for who in PEOPLE), "staff.csv")

    def drop(self):
        files = [self.new_file(name) for name in self.random.sample(["a1.csv", "a2.csv", "b1.csv"], 2)]
        files = files[: self.random.randint(1, 2)]
        for file in files:
            self.world.drop(file.name, as_csv(file.rows))
        self.perhaps_killed(self.world.run)
        self.note_deliveries(files)

    def fail_and_retry(self):
        file = self.new_file("a3.csv")
        failed = self.world.load("id,day,serial,who\n1,never,1,ann\n", file.name)
        self.world.write(failed.moved_to, as_csv(file.rows))
        assert self.world.cli("retry").exit_code == 0
        self.note_deliveries([file])

    def write_by_hand(self):
        table = self.table()
        if self.others_delete and len(table) > 1:
            row, _ = self.random.choice(table)
            by_hand(self.world, f"DELETE FROM t WHERE serial = {row.serial}")
            self.timeline.append(ByHand(row, deletes=True))
        elif table and not self.others_delete:
            row = self.new_row()
            values = f"CAST({row.id} AS {SQL_TYPES[self.id_type]}), DATE '{row.day}', {row.serial}, '{row.who}'"
            by_hand(self.world, f"INSERT INTO t (id, day, serial, who) VALUES ({values})")
            self.timeline.append(ByHand(row, deletes=False))
        self.has_had_other_writers |= any(isinstance(event, ByHand) for event in self.timeline)

    def undo(self):
        if not self.deliveries():
            return
        chosen = self.random.choice(self.deliveries())
        rest = [event for event in self.timeline if event is not chosen]
        restored = [source for row, source in self.table(rest) if row not in dict(self.table())]
        allowed = {"changed-by-others"} if self.has_had_other_writers else set()
        if restored and any(delivery.staff != self.staff for delivery in self.deliveries()):
            allowed.add("would-recompute")
        if not (refused := self.command("undo", chosen.id)):
            self.timeline = rest
            self.undone.add(chosen.id)
        assert refused is None or refused in allowed

    def reload(self):
        if self.random.random() < 0.7:
            self.id_type = self.random.choice(list(SQL_TYPES))
            self.change_config()
        allowed = {"changed-by-others"} if self.has_had_other_writers else set()
        if any(delivery.staff != self.staff for delivery in self.deliveries()):
            allowed.add("would-recompute")
        inserted = [row for row, source in self.table() if source is None]
        deleted = [event.row for event in self.timeline if isinstance(event, ByHand) and event.deletes]
        accepted = []
        while refused := self.command("reload", "a", *(f"--accept={code}" for code in accepted)):
            assert refused in allowed - set(accepted)
            accepted.append(refused)
        for delivery in self.deliveries():
            delivery.settings, delivery.staff = self.config[delivery.name[0]], self.staff
        if "changed-by-others" in accepted:
            self.timeline, self.has_had_other_writers = self.deliveries(), False
        else:
            assert not inserted
            assert not set(deleted) & set(dict(self.table(self.deliveries())))
            # What others did has been overwritten, but an undo must still not bring a deleted row back.
            self.timeline = self.deliveries() + [ByHand(row, deletes=True) for row in deleted]

    # How it is done

    def new_row(self):
        self.serial += 1
        day = date(2024, 1, self.random.randint(1, 3))
        return Row(self.random.randint(1, 4), day, self.serial, self.random.choice(PEOPLE))

    def new_file(self, name):
        rows = [self.new_row() for _ in range(self.random.randint(1, 3))]
        return Delivered(name, rows, self.config[name[0]], self.staff)

    def perhaps_killed(self, work):
        faults = Faults.at_call(self.random.choice([0, self.random.randint(1, 60)]), "after", Killed)
        with suppress(Killed):
            work(faults)
        assert self.world.run().ok

    def command(self, *arguments):
        """Run it, perhaps after one try that is killed. Return the code of its refusal, if any."""
        self.perhaps_killed(lambda faults: self.cut_off(faults, arguments))
        if arguments[0] == "undo" and self.states()[arguments[1]] == "undone":
            return None
        done = self.world.cli(*arguments, "--json")
        return json.loads(done.stdout)["errors"][0]["code"] if done.exit_code else None

    def cut_off(self, faults, arguments):
        if self.random.random() < 0.3:
            deployment_for = wiring.deployment_for
            with patch.object(wiring, "deployment_for", lambda *parts: faults.wrap(deployment_for(*parts))):
                self.world.cli(*arguments)

    def note_deliveries(self, files):
        known = self.undone | {delivery.id for delivery in self.deliveries()}
        ids = {load["file"]: load["delivery"] for load in self.loads() if load["delivery"] not in known}
        assert ids.keys() == {file.name for file in files}
        for file in files:
            file.id = ids[file.name]
        self.timeline += files

    # What must hold

    def deliveries(self):
        return [event for event in self.timeline if isinstance(event, Delivered)]

    def table(self, timeline=None):
        table = []
        for event in self.timeline if timeline is None else timeline:
            table = event.applied_to(table)
        return table

    def loads(self):
        entries = self.world.json("history", "-n", "999")
        return [load for load in entries if load["status"] in ("loaded", "superseded") and load["table"] == "t"]

    def states(self):
        return {load["delivery"]: load["delivery_state"] for load in self.loads()}

    def assert_as_the_model(self):
        columns = f"CAST(id AS INT64) AS id, day, serial, who, {'team' if self.joins else 'NULL AS team'}"
        found = self.world.deployment().warehouse.query(f"SELECT {columns} FROM t ORDER BY serial")
        wanted = [vars(row) | {"team": source and source.staff} for row, source in self.table()]
        assert found == sorted(wanted, key=lambda row: row["serial"])
        standing = dict.fromkeys((delivery.id for delivery in self.deliveries()), "stands")
        assert self.states() == standing | dict.fromkeys(self.undone, "undone")
        statuses = self.world.json("status")
        for name in "ab":
            own = [delivery.name for delivery in self.deliveries() if delivery.name.startswith(name)]
            assert (statuses[name]["last_file"], statuses[name]["problems"]) == (own[-1] if own else None, [])


SQL_TYPES = {"INTEGER": "INT64", "NUMERIC": "NUMERIC", "STRING": "STRING"}


def as_csv(rows):
    return "id,day,serial,who\n" + "".join(f"{row.id},{row.day},{row.serial},{row.who}\n" for row in rows)


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("favoured", [[], [CHANGE_FEED] * 12], ids=["any", "change-feeds"])
@pytest.mark.parametrize("seed", range(5))
def test_random_histories(seed, favoured):
    history = History(random.Random(seed), favoured)
    steps = [history.drop] * 5 + [history.undo] * 5 + [history.reload] * 2
    steps += [history.fail_and_retry, history.change_config, history.change_staff, history.write_by_hand]
    history.drop()
    for _ in range(12):
        step = history.random.choice(steps)
        print(step.__name__, history.timeline, sep="\n    ")
        step()
        history.assert_as_the_model()
