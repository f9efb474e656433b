"""After `purge_deleted`, no byte of a DuckDB warehouse holds a deleted value, and nothing else has changed."""

import signal
import subprocess
import sys

import duckdb
import pytest

from dropload.core.errors import Outage
from dropload.core.plan import STAGED, Landed
from dropload.warehouses.duckdb import file as duckdb_file
from tests.warehouses.sites import new_id, open_site
from tests.warehouses.test_duckdb import held_by_another_program

SECRET = "Zq7Lovelace"
ERASE = f"DELETE FROM t WHERE name = '{SECRET}'"

# Purges the file, and is killed just before or after the named call.
KILLED_PURGE = """
import os, signal, sys
from pathlib import Path
from dropload.warehouses.duckdb import purge
from dropload.warehouses.duckdb.warehouse import DuckDBWarehouse

path, name, moment = sys.argv[1:]
step = getattr(purge, name)

def killed(*arguments):
    if moment == "after":
        step(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

setattr(purge, name, killed)
DuckDBWarehouse(Path(path), None).purge_deleted()
"""

MADE_BY_HAND = """
CREATE SCHEMA empty; CREATE SCHEMA hr; CREATE TYPE mood AS ENUM ('good', 'bad'); CREATE SEQUENCE hr.ids START 5;
CREATE TABLE hr.teams (
    id INT PRIMARY KEY DEFAULT nextval('hr.ids'), mood mood NOT NULL, name TEXT CHECK (name != ''), next AS (id + 1)
);
CREATE TABLE hr.agents (team INT REFERENCES hr.teams (id), login TEXT UNIQUE);
INSERT INTO hr.teams (mood, name) VALUES ('good', 'North'); INSERT INTO hr.agents VALUES (5, 'a');
CREATE INDEX names ON t (name); CREATE VIEW v AS FROM t; CREATE VIEW a_view_of_v AS FROM v;
CREATE TABLE gone (id INT); CREATE VIEW broken AS FROM gone; DROP TABLE gone; CREATE MACRO twice(n) AS n * 2;
COMMENT ON TABLE hr.teams IS 'Teams'; COMMENT ON COLUMN t.name IS 'Name'; COMMENT ON VIEW v IS 'All';
"""
CATALOGUE = {
    "databases": "tags",
    "schemas": "schema_name",
    "tables": "sql, comment",
    "columns": "table_name, column_name, comment",
    "constraints": "table_name, constraint_text",
    "indexes": "sql",
    "views": "sql, comment",
    "sequences": "sql",
    "types": "type_name",
    "functions": "function_name, macro_definition",
}


@pytest.fixture
def site(tmp_path):
    with open_site("duckdb", tmp_path) as opened:
        opened.load(opened.plan("name:STRING"), [(SECRET,), ("kept",)])
        yield opened


@pytest.fixture
def path(tmp_path):
    return tmp_path / "warehouse.duckdb"


def files_with_secret(path):
    """Look for the first eight characters, which is as much of a value as DuckDB's statistics keep."""
    files = [*path.parent.glob(f"{path.name}*"), *path.parent.glob(f"{path.name}.tmp/*")]
    return sorted(file.name for file in files if file.is_file() and SECRET[:8].encode() in file.read_bytes())


def contents(path):
    with duckdb.connect(path, read_only=True) as db:
        queries = [
            f"SELECT {columns} FROM duckdb_{kind}() WHERE database_name = 'warehouse' ORDER BY ALL"
            for kind, columns in CATALOGUE.items()
        ]
        queries += [f"FROM {name}" for name in ("a_view_of_v", "hr.teams", "hr.agents", "_dropload.tables")]
        queries += ["SELECT id, answer FROM _dropload.commits", "SELECT block_size FROM pragma_database_size()"]
        return [db.execute(query).fetchall() for query in queries]


@pytest.mark.parametrize(
    "erasure",
    [
        ERASE,
        f"UPDATE t SET name = 'other' WHERE name = '{SECRET}'",
        f"CREATE TABLE side AS SELECT * FROM t; {ERASE}; DROP TABLE side",
    ],
    ids=["deleted", "overwritten", "in a dropped table"],
)
def test_an_erased_value_leaves_the_bytes(site, path, erasure):
    site.warehouse.execute(erasure)
    rows = site.rows()
    assert files_with_secret(path) == [path.name]
    site.warehouse.purge_deleted()
    assert (files_with_secret(path), site.rows()) == ([], rows)
    assert isinstance(site.load(site.plan("name:STRING", exclusive=True), [("more",)]), Landed)


def test_what_a_killed_writer_left_is_purged_and_its_commits_are_kept(site, path):
    writer = "import duckdb, os, sys; db = duckdb.connect(sys.argv[1]); db.execute(sys.argv[2]); os._exit(0)"
    sql = f"INSERT INTO t VALUES ('{SECRET}'), ('late'); {ERASE}"
    subprocess.run([sys.executable, "-c", writer, path, sql], check=True)
    (spill := path.with_suffix(".duckdb.tmp")).mkdir()
    (spill / "duckdb_temp_storage_DEFAULT-0.tmp").write_text(SECRET)
    assert len(files_with_secret(path)) == 3
    site.warehouse.purge_deleted()
    assert (files_with_secret(path), site.rows()) == ([], [("kept",), ("late",)])


def test_a_refusal_stands_but_no_longer_quotes_a_cell(site, path):
    plan = site.plan(
        "name:STRING", f"INSERT INTO {{t}} (name) SELECT CAST(CAST(name AS INT64) AS STRING) FROM {STAGED}"
    )
    commit_id = new_id()
    assert SECRET in site.warehouse.commit(commit_id, plan, [site.stage(plan, [(SECRET,)])]).message
    site.warehouse.execute(ERASE)
    site.warehouse.purge_deleted()
    assert files_with_secret(path) == []
    assert site.warehouse.commit(commit_id, plan, [site.stage(plan, [("1",)])]).code == "rejected-by-warehouse"


@pytest.mark.parametrize("options", ["TYPE duckdb", "STORAGE_VERSION 'v1.2.0', BLOCK_SIZE 16384"])
def test_everything_else_in_the_file_is_kept(tmp_path, path, options):
    with duckdb.connect() as db:
        db.execute(f"ATTACH '{path}' ({options})")
    with open_site("duckdb", tmp_path) as site:
        site.load(site.plan("name:STRING"), [(SECRET,), ("kept",)])
        with duckdb.connect(path) as db:
            db.execute(f"{MADE_BY_HAND}; {ERASE}")
        path.chmod(0o640)
        before = contents(path)
        site.warehouse.purge_deleted()
    assert (contents(path), path.stat().st_mode & 0o777, files_with_secret(path)) == (before, 0o640, [])


def test_a_link_still_points_at_the_warehouse(site, path):
    site.warehouse.execute(ERASE)
    path.symlink_to(real := path.rename(path.with_name("real.duckdb")))
    site.warehouse.purge_deleted()
    assert (path.is_symlink(), files_with_secret(real), site.rows()) == (True, [], [("kept",)])


@pytest.mark.parametrize(
    ("step", "moment"), [("_copy_owner", "after"), ("_write_copy", "after"), ("sync_folder", "before")]
)
def test_a_killed_purge_loses_nothing_and_the_next_one_finishes(site, path, step, moment):
    killed = subprocess.run([sys.executable, "-c", KILLED_PURGE, path, step, moment], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert site.rows() == [(SECRET,), ("kept",)]
    site.load(site.plan("name:STRING"), [("late",)])
    site.warehouse.execute(ERASE)
    site.warehouse.purge_deleted()
    assert (files_with_secret(path), site.rows()) == ([], [("kept",), ("late",)])
    assert list(path.parent.glob("*.purged*")) == []


def test_a_file_that_another_program_has_open_is_left_alone(site, path, monkeypatch):
    monkeypatch.setattr(duckdb_file, "OTHER_PROGRAM_SECONDS", 0)
    inode = path.stat().st_ino
    with held_by_another_program(path), pytest.raises(Outage, match="Another program"):
        site.warehouse.purge_deleted()
    assert path.stat().st_ino == inode


def test_purging_creates_no_file(tmp_path):
    with open_site("duckdb", tmp_path) as site:
        site.warehouse.purge_deleted()
    assert list(tmp_path.iterdir()) == []
