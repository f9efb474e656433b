"""After any history, a table equals that of a new deployment which was sent only the standing deliveries."""

import random
from contextlib import suppress

import pytest

from dropload.app import replay
from dropload.core.errors import Outage
from dropload.replay.table import Options
from tests.replay.support import BY_DAY, BY_FILE, REPLACE, UPSERT
from tests.support.faults import Faults, Killed
from tests.support.tiers import slow_except
from tests.support.world import MemoryWorld

STRATEGIES = [{}, {}, REPLACE, BY_FILE, BY_DAY, UPSERT, UPSERT | {"order_by": "day"}]


class History:
    """Two integrations share a table. Only what the product reports as delivered counts as standing."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.world = MemoryWorld()
        self.sent = {}  # the name and content of each delivery that stands, by its id, in order
        self.waiting = {}  # by name
        self.serial = 0
        self.is_reloaded = False
        self.choose_config()

    def choose_config(self):
        first = self.random.choice(STRATEGIES)
        # The config may not mix `replace_file` with `order_by`.
        others = [it for it in STRATEGIES if not (BY_FILE in (first, it) and "order_by" in first | it)]
        strategies = {"a": first, "b": self.random.choice([first, *others])}
        shared = {
            "table": "t",
            "scheme": f"id:{self.random.choice(['INTEGER', 'NUMERIC', 'STRING'])}, day:DATE, serial:INTEGER",
            "lineage": self.random.random() < 0.5 or BY_FILE in strategies.values(),
            "duplicates": "load",
            "allow_empty": True,
        } | self.random.choice([{}, {"filter": "MOD(serial, 5) != 0"}, {"derive": {"twice": "serial * 2"}}])
        self.config = {name: shared | each | {"file_name": f"{name}*"} for name, each in strategies.items()}
        self.world.configure(self.config)

    def content(self):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            self.serial += 1
            lines.append(f"{self.random.randint(1, 4)},2024-01-0{self.random.randint(1, 3)},{self.serial}\n")
        return "id,day,serial\n" + "".join(lines)

    def perhaps_killed(self, work):
        faults = Faults.at_call(self.random.choice([0, self.random.randint(1, 60)]), "after", Killed)
        with suppress(Killed, Outage):
            work(faults)
        assert self.world.run().ok
        return not faults.fired

    def drop(self):
        for name in self.random.sample(["a1.csv", "a2.csv", "b1.csv"], self.random.randint(1, 2)):
            self.waiting[name] = self.content()
            self.world.drop(name, self.waiting[name])
        self.perhaps_killed(self.world.run)
        self.note_deliveries()

    def fail_and_retry(self):
        failed = self.world.load("id,day,serial\n1,never,1\n", "a3.csv")
        self.waiting["a3.csv"] = self.content()
        self.world.write(failed.moved_to, self.waiting["a3.csv"])
        assert self.world.cli("retry").exit_code == 0
        self.note_deliveries()

    def note_deliveries(self):
        entries = [
            each for each in self.world.json("history", "-n", "999") if each["status"] in ("loaded", "superseded")
        ]
        new = {
            it["file"]: it["delivery"]
            for it in entries
            if it["delivery_state"] == "stands" and it["delivery"] not in self.sent
        }
        assert new.keys() == self.waiting.keys()
        self.sent |= {new[name]: (name, content) for name, content in self.waiting.items()}
        self.waiting = {}

    def undo(self):
        if not self.sent:
            return
        chosen = self.random.choice(list(self.sent))
        # A superseded file is not read by a reload, so it may come back under other settings.
        options = Options(force=self.is_reloaded and any(each.get("insert_strategy") for each in self.config.values()))
        self.perhaps_killed(lambda faults: replay.undo(faults.wrap(self.world.deployment()), chosen, options))
        if self.world.json("history", "--file", chosen)[0]["delivery_state"] == "undone":
            del self.sent[chosen]

    def reload(self):
        if self.random.random() < 0.7:
            self.choose_config()

        def work(faults):
            replay.reload(faults.wrap(self.world.deployment()), "a", Options())

        if not self.perhaps_killed(work):
            work(Faults())
        self.is_reloaded = True

    def assert_as_new(self):
        new = MemoryWorld()
        new.configure(self.config)
        for name, content in self.sent.values():
            assert new.load(content, name).status == "loaded"
        width = 4 if "derive" in self.config["a"] else 3
        assert [row[:width] for row in self.world.rows()] == [row[:width] for row in new.rows()]


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("seed", slow_except(range(14), 0))
def test_random_histories(seed):
    history = History(seed)
    steps = [history.drop] * 3 + [history.undo] * 3 + [history.reload] * 2 + [history.fail_and_retry]
    history.drop()
    for _ in range(10):
        step = history.random.choice(steps)
        step()
        if step in (history.undo, history.reload):
            history.assert_as_new()
