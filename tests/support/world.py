"""Scratch deployments, driven in this process: `World` on a folder and a DuckDB file, `MemoryWorld` on fakes."""

import json
import os
import shutil
import tempfile
import weakref
from dataclasses import replace
from datetime import timedelta
from email import message_from_bytes, policy
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from dropload.app.run import run_once
from dropload.app.wiring import deploy
from dropload.cli import main
from dropload.core.plan import Table
from dropload.pipeline.context import UNLIMITED
from tests.fakes.bucket import MemoryBucket
from tests.fakes.warehouse import MemoryWarehouse
from tests.support.configs import NOW


class World:
    def __init__(self, root):
        self.root = root
        (root / "bucket").mkdir(parents=True)
        self.config_path = root / "dropload.json"
        self.now = NOW
        self._drops = 0

    @property
    def bucket(self):
        return self.root / "bucket"

    def configure(self, integrations, **top):
        self.config_path.write_text(json.dumps({"integrations": integrations, **top}), encoding="utf-8")

    def one(self, scheme="id:INTEGER", **settings):
        """A single integration, `t`, that takes t*.csv."""
        self.configure({"t": {"file_name": "t*.csv", "scheme": scheme, "notify": ["ops@example.com"], **settings}})

    def later(self, **span):
        self.now += timedelta(**span)

    def drop(self, name, content, at=None):
        """A finished upload, by default some minutes ago and after the earlier ones."""
        self._drops += 1
        self.write(name, content, at or self.now - timedelta(seconds=600 - self._drops / 10))

    def write(self, name, content, at=None):
        """Puts text or bytes anywhere in the bucket, over whatever is there."""
        path = self.bucket / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if at:
            os.utime(path, (at.timestamp(), at.timestamp()))

    def read(self, name):
        return (self.bucket / name).read_bytes()

    def text(self, name):
        return self.read(name).decode()

    def delete(self, name):
        (self.bucket / name).unlink()

    def deployment(self):
        return deploy(str(self.config_path), lambda: self.now)

    def run(self, faults=None, limits=UNLIMITED):
        deployment = self.deployment()
        return run_once(faults.wrap(deployment) if faults else deployment, limits)

    def statuses(self, faults=None, limits=UNLIMITED):
        return {result.file: result.status for result in self.run(faults, limits).files}

    def load(self, content, name="t.csv", at=None):
        self.drop(name, content, at)
        (result,) = (result for result in self.run().files if result.file == name)
        return result

    def cli(self, *args):
        arguments = [*args, "-c", str(self.config_path), "--now", self.now.isoformat()]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def json(self, *args):
        return json.loads(self.cli(*args, "--json").stdout)

    def rows(self, table="t"):
        """The table's rows, sorted; none where it does not exist."""
        deployment = self.deployment()
        if deployment.warehouse.identity(Table(deployment.config.project, deployment.config.dataset, table)) is None:
            return []
        rows = (tuple(row.values()) for row in deployment.warehouse.query(f"SELECT * FROM {table}"))
        return sorted(rows, key=lambda row: [(value is None, value) for value in row])

    def files(self, folder=""):
        """The names in the bucket, without the state unless `folder` is in it."""
        names = (
            path.relative_to(self.bucket).as_posix() for path in (self.bucket / folder).rglob("*") if path.is_file()
        )
        return sorted(name for name in names if folder or not name.startswith("_dropload/"))

    def mail(self):
        paths = sorted((self.root / "outbox").glob("*.eml"))
        return [message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths]

    def mail_text(self):
        return "\n".join(message.get_body(("plain",)).get_content() for message in self.mail())


class MemoryWorld(World):
    """Its bucket is `memory`, which acts as a folder unless told otherwise, and its tables are in `warehouse`.

    Only the config, the outbox and the locks are under `root`, which is a temporary folder by default.
    """

    def __init__(self, root=None, *, versioned=False, dates_uploads=False):
        if root is None:
            root = Path(tempfile.mkdtemp(prefix="world-"))
            weakref.finalize(self, shutil.rmtree, root, ignore_errors=True)
        super().__init__(root)
        world = weakref.proxy(self)  # With no cycle, a finished world frees its engine for the next at once.
        self.memory = MemoryBucket(versioned=versioned, dates_uploads=dates_uploads, clock=lambda: world.now)
        self.warehouse = MemoryWarehouse(self.memory)

    @property
    def bucket(self):
        raise AttributeError("This bucket is no folder. Use read, text, write and delete, or mark the test `on_disk`.")

    def copy(self):
        """An independent world in the same state, so that a sweep need not repeat a long set-up."""
        other = MemoryWorld(versioned=self.memory.keeps_versions(), dates_uploads=self.memory.dates_uploads)
        shutil.copytree(self.root, other.root, dirs_exist_ok=True)
        other.now, other._drops = self.now, self._drops
        other.memory.restore(self.memory.snapshot())
        other.warehouse = self.warehouse.copy(other.memory)
        return other

    def stored_state(self):
        """Return all that a later run or a person could find, as a value that can be compared and hashed."""
        # The default policy would parse every header, which takes longer than the rest together.
        messages = [message_from_bytes(path.read_bytes()) for path in sorted((self.root / "outbox").glob("*.eml"))]
        parts = (part for message in messages for part in message.walk())
        mail = tuple((part["To"], part["Subject"], part.get_payload(decode=True)) for part in parts)
        return self.memory.snapshot(), self.warehouse.contents(), mail

    def write(self, name, content, at=None):
        self.memory.upload(name, content, at)

    def read(self, name):
        if not (found := self.memory.get(name)):
            raise FileNotFoundError(name)
        return found[0]

    def delete(self, name):
        self.memory.remove(name)

    def files(self, folder=""):
        names = (each.name for each in self.memory.under(f"{folder.rstrip('/')}/" if folder else ""))
        return [name for name in names if folder or not name.startswith("_dropload/")]

    def deployment(self):
        deployment = super().deployment()
        assert "://" not in deployment.config.bucket + deployment.config.warehouse, "Mark the test `on_disk`."
        return replace(deployment, bucket=self.memory, warehouse=self.warehouse)

    def cli(self, *args):
        def open_bucket(place):
            assert "://" not in place, "Mark the test `on_disk`."
            return self.memory

        with (
            patch("dropload.app.wiring.open_bucket", open_bucket),
            patch("dropload.warehouses.duckdb.warehouse.DuckDBWarehouse", lambda path, bucket: self.warehouse),
        ):
            return super().cli(*args)
