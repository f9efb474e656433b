"""Deployments as a release left them, for today's code to carry on with.

The tests beside this file know the product only through it, so that moving a module changes none of them.
"""

import base64
import json
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import duckdb

from dropload.app import wiring
from dropload.app.run import run_once
from dropload.state.delivery_log import delivery_logs
from dropload.state.migrations import MigratingBucket
from tests.fakes.bucket import MemoryBucket, MemoryObject, Snapshot
from tests.support.faults import Faults
from tests.support.world import World

FIXTURES = Path(__file__).with_name("fixtures")


def restore(name, tmp_path, *, minutes_later=60):
    """The deployment in fixtures/NAME.json. Its killed runs were on another machine, with a lease of 20 minutes."""
    world = ReleasedWorld(tmp_path, json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8")))
    world.later(minutes=minutes_later)
    return world


class ReleasedWorld(World):
    """Its files are in `memory`, a MemoryBucket. The bucket's folder holds only locks."""

    def __init__(self, root, fixture):
        super().__init__(root)
        self.now = datetime.fromisoformat(fixture["now"])
        self.config_path.write_text(json.dumps(fixture["config"]), encoding="utf-8")
        self.mailed_by_release = fixture["mailed"]
        self._sent = []
        kind = fixture["bucket"]
        self.memory = MemoryBucket(
            versioned=kind["versioned"], dates_uploads=kind["dates_uploads"], clock=lambda: self.now
        )
        self.memory.restore(Snapshot(tuple(map(_object, fixture["objects"])), kind["last_version"]))
        if fixture["warehouse"]:
            self.sql(";".join(["BEGIN", *fixture["warehouse"], "COMMIT"]))
        if fixture["source"]:
            self.source_sql(";".join(fixture["source"]))

    @contextmanager
    def _wired(self):
        # The outbox folder overwrites an email that is sent twice, which would hide just what these tests look for.
        mailer = SimpleNamespace(send=self._sent.append)
        with patch.multiple(wiring, open_bucket=lambda place: self.memory, open_mailer=lambda config: mailer):
            yield

    def deployment(self):
        with self._wired():
            return super().deployment()

    def cli(self, *args):
        with self._wired():
            return super().cli(*args)

    @contextmanager
    def editing_config(self):
        config = json.loads(self.config_path.read_text(encoding="utf-8"))
        yield config
        self.config_path.write_text(json.dumps(config), encoding="utf-8")

    def drop(self, name, content, at=None):
        self._drops += 1
        self.memory.upload(name, content, at or self.now - timedelta(seconds=600 - self._drops / 10))

    def run_in_outage(self, call, naming=""):
        """Runs while the calls that start with `call`, such as "warehouse.commit", fail."""
        faults = Faults.on(call, naming=naming)
        self.run(faults)
        assert faults.fired

    def run_with_faults_in_migration(self, faults):
        """Unlike in `run`, the migration's own calls pass through the faults too."""
        faulty = faults.wrap(replace(self.deployment(), bucket=self.memory))
        return run_once(replace(faulty, bucket=MigratingBucket(faulty.bucket, faulty.warehouse, faulty.config)))

    def logs(self):
        """Each table's head and deliveries, oldest first, as today's code reads them."""
        logs = delivery_logs(self.deployment().bucket)
        return {log.table_name: (log.head, list(log.newest_first())[::-1]) for log in logs}

    def formats(self, *folders):
        """The formats of the documents in these folders of the state."""
        names = (name for folder in folders for name in self.files(f"_dropload/{folder}") if name.endswith(".json"))
        return {json.loads(self.text(name))["format"] for name in names if self.memory.find(name)}

    def delete_state(self, folder):
        for name in self.files(f"_dropload/{folder}"):
            self.memory.remove(name)

    def damage(self, path):
        """Returns what the document held."""
        content = self.text(f"_dropload/{path}.json")
        self.memory.upload(f"_dropload/{path}.json", content[:20], self.now)
        return content

    def warehouse_calls_of_a_run(self):
        faults = Faults()
        assert self.run(faults).ok
        return [call.removeprefix("warehouse.") for call in faults.calls if call.startswith("warehouse.")]

    def outcomes(self, *command):
        """Each file of a command, by default `run`, as (name, status, rows)."""
        return sorted((each["file"], each["status"], each["rows"]) for each in self.json(*command or ["run"])["files"])

    def history(self, *name):
        """Each file in the history, as (name, status, rows, archived name)."""
        entries = (each for each in self.json("history", *name) if "file" in each)
        return sorted((each["file"], each["status"], each["rows"], each["moved_to"]) for each in entries)

    def sql(self, script):
        """Runs DuckDB's own SQL on the warehouse, and gives the last statement's rows."""
        with _attached(self.root / "warehouse.duckdb") as db:
            result = db.sql(script)
            return [] if result is None else [tuple(row.values()) for row in result.to_arrow_table().to_pylist()]

    def rows(self, table="t"):
        try:
            return self.sql(f"SELECT * FROM {table} ORDER BY ALL")
        except duckdb.CatalogException:
            return []

    def commits(self):
        """How many commits have landed, by the release too. It shows a repeat that leaves the same rows."""
        return self.sql("SELECT COUNT(*) FROM _dropload.commits WHERE landed")[0][0]

    def source_sql(self, script):
        with closing(sqlite3.connect(self.root / "mart.db")) as db:
            db.executescript(script)

    def files(self, folder=""):
        """The names in the bucket, overwritten versions too, without the state unless `folder` is in it."""
        names = (each.name for each in self.memory.snapshot().objects if each.name.startswith(folder))
        return [name for name in names if folder or not name.startswith("_dropload/")]

    def text(self, name):
        return self.memory.get(name)[0].decode()

    def mail(self):
        """What has been sent since the restore."""
        return list(self._sent)

    def subjects(self):
        return sorted(message["Subject"].removeprefix("[dropload] ") for message in self._sent)


@cache
def _engine():
    """One for all the tests, since starting an engine takes longer than their queries."""
    return duckdb.connect(config={"threads": 1})


@contextmanager
def _attached(path):
    with _engine().cursor() as db:
        quoted = str(path).replace("'", "''")
        db.execute(f"ATTACH '{quoted}' AS warehouse; USE warehouse")
        try:
            yield db
        finally:
            db.execute("USE memory; DETACH warehouse")


def _object(written):
    if "base64" in written:
        content = base64.b64decode(written["base64"])
    elif "json" in written:
        content = json.dumps(written["json"], separators=(",", ":"), ensure_ascii=False).encode()
    else:
        content = written["text"].encode()
    uploaded = datetime.fromisoformat(written["uploaded"])
    overwritten, moved_from = written.get("overwritten", False), written.get("moved_from")
    return MemoryObject(written["name"], written["version"], uploaded, content, overwritten, moved_from)
